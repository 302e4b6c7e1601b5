# Distances between 0/1 columns, by counting the bits in which they differ.

cdef struct Bits:
    u64v* packed
    Py_ssize_t n_vectors        # per column
    int64_t* ones               # per column; two columns differ in at least the difference of these
    uint64_t* short_columns     # per column, if one word holds it
    int64_t* nearest            # per column, the count to its nearest centre


cdef inline int64_t count_differences(const u64v* a, const u64v* b, Py_ssize_t n_vectors) noexcept nogil:
    cdef u64v counts, total = splat_u64(0)
    cdef Py_ssize_t k, start = 0
    while start < n_vectors:
        counts = splat_u64(0)
        for k in range(start, min(start + 31, n_vectors)):      # 31 counts of 8 fit a byte
            counts += count_bits(a[k] ^ b[k])
        total += total_counts(counts)
        start += 31
    return sum_u64(total)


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
    cdef Bits bits = space.bits[0]
    cdef const int64_t* order = space.net.order
    cdef Py_ssize_t k, column, rank, best_rank
    cdef int64_t best, found, apart
    cdef uint64_t[BATCH] centres
    for rank in range(space.flushed, space.net.n_centers if space.n <= 64 else 0):
        centres[rank - space.flushed] = bits.short_columns[order[rank]]
    for k in range(count):
        column, best_rank = columns[k], -1
        best = bits.nearest[column]
        if space.n <= 64:
            found = best << 32      # the count, then the rank, so that one minimum finds both
            for rank in range(space.seen[column], space.net.n_centers):
                apart = bit_count(bits.short_columns[column] ^ centres[rank - space.flushed])
                found = min(found, apart << 32 | rank)
            if found >> 32 < best:
                best, best_rank = found >> 32, found & 0xFFFFFFFFLL
        for rank in range(space.seen[column], space.net.n_centers if space.n > 64 else 0):
            if llabs(bits.ones[column] - bits.ones[order[rank]]) < best:
                found = count_differences(bits.packed + column * bits.n_vectors,
                                          bits.packed + order[rank] * bits.n_vectors, bits.n_vectors)
                if found < best:
                    best, best_rank = found, rank
        if best_rank >= 0:
            bits.nearest[column] = best
            meet(space, column, best_rank, sqrt(<double>best / space.n))
