# Distances between 0/1 columns, by counting the bits in which they differ.

cdef struct Bits:
    u64v* packed
    Py_ssize_t n_vectors        # per column
    int64_t* ones               # per column; two columns differ in at least the difference of these
    uint64_t* short_columns     # per column, if one word holds it
    int64_t* nearest            # per column, the count to its nearest centre


cdef inline int64_t nearest_of_four(const Bits* bits, const int64_t* order, Py_ssize_t column,
                                    const Py_ssize_t* slots) noexcept nogil:
    """The least of BATCH times the count of differences, plus the slot."""
    cdef const u64v* own = bits.packed + column * bits.n_vectors
    cdef const u64v* others[4]
    cdef u64v[4] counts
    cdef int64_t[4] totals
    cdef u64v joined
    cdef uint64_t fields
    cdef Py_ssize_t j, k, start = 0
    for j in range(4):
        others[j], totals[j] = bits.packed + order[slots[j]] * bits.n_vectors, slots[j]
    while start < bits.n_vectors:
        for j in range(4):
            counts[j] = splat_u64(0)
        for k in range(start, min(start + 31, bits.n_vectors)):     # 31 counts of 8 fit a byte, and their sum 16 bits
            for j in range(4):
                counts[j] += count_bits(own[k] ^ others[j][k])
        joined = splat_u64(0)
        for j in range(4):
            joined |= total_counts(counts[j]) << (16 * j)
        fields = sum_u64(joined)
        for j in range(4):
            totals[j] += (fields >> (16 * j) & 0xFFFF) * BATCH
        start += 31
    return min(totals[0], totals[1], totals[2], totals[3])


cdef int pack_bits(void* job, Py_ssize_t task, int worker) noexcept nogil:
    """Eight vectors of bytes make one of bits. The order of rows within it is the same for every column."""
    cdef Space* space = <Space*>job
    cdef Bits* bits = space.bits
    cdef int8_t[PANEL * 8 * VECTOR] columns
    cdef Py_ssize_t first = task * PANEL, count = min(PANEL, space.m - first), v, j, k, n_rows
    cdef u64v word
    memset(bits.ones + first, 0, 8 * count)
    for v in range(bits.n_vectors):
        n_rows = min(8 * VECTOR, space.n - v * 8 * VECTOR)
        if n_rows < 8 * VECTOR:
            memset(columns, 0, count * 8 * VECTOR)
        if read_columns(space.table, v * 8 * VECTOR, n_rows, first, count, &columns[0], 8 * VECTOR):
            return DECLINED
        for j in range(count):
            word = splat_u64(0)
            for k in range(8):
                word |= (<u64v*>columns)[8 * j + k] << k
            if space.n <= 64:
                bits.short_columns[first + j] = sum_u64(word << ((<u64v*>LANE_INDEX)[0] * (8 // LANES64)))
            else:
                bits.packed[(first + j) * bits.n_vectors + v] = word
            bits.ones[first + j] += sum_u64(total_counts(count_bits(word)))
        if stopped(space.team, worker, 0):
            return STOPPED
    return OK


cdef int make_bits(Space* space, Arena* arena) noexcept nogil:
    """DECLINED unless every entry is 0 or 1."""
    cdef int8_t[BLOCK] probe
    cdef Py_ssize_t j, n_vectors = ceil_div(space.n, 8 * VECTOR)
    if read_column(space.table, 0, min(BLOCK, space.n), space.m // 2, &probe[0]):
        return DECLINED
    space.bits = <Bits*>take(arena, sizeof(Bits))
    cdef Bits bits = Bits(<u64v*>take(arena, space.m * n_vectors * VECTOR), n_vectors,
                          <int64_t*>take(arena, 8 * space.m), <uint64_t*>take(arena, 8 * space.m),
                          <int64_t*>take(arena, 8 * space.m))
    if arena.failed:
        return NO_MEMORY
    space.bits[0] = bits
    for j in range(space.m):
        bits.nearest[j] = space.n + 1
    return run(space.team, pack_bits, space, ceil_div(space.m, PANEL), team_size(space.team))


cdef void update_bits(Space* space, const int64_t* columns, Py_ssize_t count) noexcept nogil:
    """One minimum finds a count and its slot, as in `nearest_of_four`."""
    cdef Bits bits = space.bits[0]
    cdef const int64_t* order = space.net.order + space.flushed
    cdef Py_ssize_t k, column, slot, n_waiting, size = space.net.n_centers - space.flushed
    cdef Py_ssize_t[4] waiting
    cdef int64_t found
    cdef uint64_t[BATCH] centres
    cdef int64_t[BATCH] ones
    for slot in range(size):
        centres[slot], ones[slot] = bits.short_columns[order[slot]] if space.n <= 64 else 0, bits.ones[order[slot]]
    for k in range(count):
        column, n_waiting = columns[k], 0
        found = bits.nearest[column] * BATCH
        for slot in range(space.seen[column] - space.flushed, size if space.n <= 64 else 0):
            found = min(found, bit_count(bits.short_columns[column] ^ centres[slot]) * <int64_t>BATCH + slot)
        for slot in range(space.seen[column] - space.flushed, size if space.n > 64 else 0):
            if llabs(bits.ones[column] - ones[slot]) * BATCH < found:
                waiting[n_waiting] = slot
                n_waiting += 1
                if n_waiting == 4:
                    found, n_waiting = min(found, nearest_of_four(&bits, order, column, waiting)), 0
        if n_waiting:
            for slot in range(n_waiting, 4):
                waiting[slot] = waiting[0]
            found = min(found, nearest_of_four(&bits, order, column, waiting))
        if found // BATCH < bits.nearest[column]:
            bits.nearest[column] = found // BATCH
            meet(space, column, space.flushed + found % BATCH, sqrt(<double>bits.nearest[column] / space.n))
