# Distances between 0/1 columns, by counting the bits in which they differ.
#
# A *key* is BATCH times such a count, plus a slot. So one minimum finds the nearest centre, and the earliest of equals.
from libc.math cimport sqrt
from libc.stdint cimport int64_t, int8_t, uint64_t
from libc.stdlib cimport llabs
from libc.string cimport memset

from common.arena cimport Arena, take
from common.integers cimport ceil_div
from common.simd cimport LANES64, LANE_INDEX, VECTOR, bit_count, count_bits, splat_u64, sum_u64, total_counts, u64v
from common.status cimport DECLINED, NO_MEMORY, OK, STOPPED
from common.table cimport BLOCK, PANEL
from common.team cimport run, stopped, team_size
from common.tiles cimport read_column, read_columns
from nets.space cimport BATCH, Bits, Space, meet


cdef enum:
    WORD_ROWS = 64          # up to here a column is one word
    COUNT_VECTORS = 31      # 31 counts of 8 fit a byte, and their sum over a vector fits 16 bits


cdef inline int64_t nearest_of_four(const Bits* bits, const int64_t* order, Py_ssize_t column,
                                    const Py_ssize_t* slots) noexcept nogil:
    """Their least key. The four counts share a word, so that one sum across the lanes serves them all."""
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
        for k in range(start, min(start + COUNT_VECTORS, bits.n_vectors)):
            for j in range(4):
                counts[j] += count_bits(own[k] ^ others[j][k])
        joined = splat_u64(0)
        for j in range(4):
            joined |= total_counts(counts[j]) << (16 * j)
        fields = sum_u64(joined)
        for j in range(4):
            totals[j] += (fields >> (16 * j) & 0xFFFF) * BATCH
        start += COUNT_VECTORS
    return min(totals[0], totals[1], totals[2], totals[3])


cdef inline int pack_bits(void* context, Py_ssize_t task, int worker) noexcept nogil:
    """Eight vectors of bytes make one of bits. The order of rows within it is the same for every column."""
    cdef Space* space = <Space*>context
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
            if space.n <= WORD_ROWS:
                bits.short_columns[first + j] = sum_u64(word << ((<u64v*>LANE_INDEX)[0] * (8 // LANES64)))
            else:
                bits.packed[(first + j) * bits.n_vectors + v] = word
            bits.ones[first + j] += sum_u64(total_counts(count_bits(word)))
        if stopped(space.team, worker, 0):
            return STOPPED
    return OK


cdef inline int make_bits(Space* space, Arena* arena) noexcept nogil:
    """DECLINED unless every entry is 0 or 1."""
    cdef int8_t[BLOCK] probe
    cdef Py_ssize_t j, n_vectors = ceil_div(space.n, 8 * VECTOR)
    if read_column(space.table, 0, min(BLOCK, space.n), space.m // 2, &probe[0]):     # most tables fail here, cheaply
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


cdef inline int64_t least_key(const Bits* bits, const int64_t* order, const int64_t* ones, Py_ssize_t column,
                              Py_ssize_t first_slot, Py_ssize_t end_slot, int64_t key) noexcept nogil:
    """Lower `key` by some slots, four at a time. A centre whose count of `ones` is too different cannot lower it."""
    cdef Py_ssize_t[4] waiting
    cdef Py_ssize_t slot, n_waiting = 0
    for slot in range(first_slot, end_slot):
        if llabs(bits.ones[column] - ones[slot]) * BATCH < key:
            waiting[n_waiting] = slot
            n_waiting += 1
            if n_waiting == 4:
                key, n_waiting = min(key, nearest_of_four(bits, order, column, waiting)), 0
    if n_waiting:
        for slot in range(n_waiting, 4):
            waiting[slot] = waiting[0]
        key = min(key, nearest_of_four(bits, order, column, waiting))
    return key


cdef inline void update_bits(Space* space, const int64_t* columns, Py_ssize_t count) noexcept nogil:
    cdef Bits bits = space.bits[0]
    cdef const int64_t* order = space.net.order + space.flushed
    cdef Py_ssize_t k, column, slot, first_slot, size = space.net.n_centers - space.flushed
    cdef int64_t key
    cdef uint64_t[BATCH] centres
    cdef int64_t[BATCH] ones
    for slot in range(size):
        ones[slot] = bits.ones[order[slot]]
        if space.n <= WORD_ROWS:
            centres[slot] = bits.short_columns[order[slot]]
    for k in range(count):
        column = columns[k]
        key, first_slot = bits.nearest[column] * BATCH, space.seen[column] - space.flushed
        if space.n <= WORD_ROWS:
            for slot in range(first_slot, size):
                key = min(key, bit_count(bits.short_columns[column] ^ centres[slot]) * <int64_t>BATCH + slot)
        else:
            key = least_key(&bits, order, ones, column, first_slot, size, key)
        if key // BATCH < bits.nearest[column]:
            bits.nearest[column] = key // BATCH
            meet(space, column, space.flushed + key % BATCH, sqrt(<double>bits.nearest[column] / space.divisor))
