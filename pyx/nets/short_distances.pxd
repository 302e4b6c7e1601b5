# Distances from a short column to the whole batch, with lanes across the centres. Rows add in turn.
#
# This is for small batches, and for columns that the sketches cannot tell apart, as in tight clusters.
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport uint64_t

from common.integers cimport ceil_div, round_up
from common.simd cimport LANES64, at_least_f64, f64v, largest_f64, lowest_bit, min_f64, splat_f64
from common.tiles cimport read_column
from common.unroll cimport FOUR, ONE, how_many, one_or_four
from nets.distances cimport LEAST_ORDINARY, SQUARING_ERROR, exact_distance, ordinary, stretch_of
from nets.space cimport BATCH, SHORT_ROWS, Space, meet


cdef enum:
    ROWS_PER_CHECK = 16     # between looks at whether a sum is already too large


cdef inline void place_centre(Space* space, Py_ssize_t rank) noexcept nogil:
    """It also fills the slots after its own, up to a whole vector."""
    cdef double[SHORT_ROWS] entries
    cdef Py_ssize_t i, slot, first = rank - space.flushed
    read_column(space.table, 0, space.n, space.net.order[rank], &entries[0])
    for i in range(space.n):
        for slot in range(first, round_up(first + 1, LANES64)):
            space.batch[i * BATCH + slot] = entries[i]


cdef inline f64v add_squares(const double* centres, const double* entries, Py_ssize_t n, f64v reach, f64v* squares,
                             one_or_four n_vectors) noexcept nogil:
    """Fill one or four vectors of `squares`, and return their least. It gives up once all are past `reach`."""
    cdef f64v[4] sums
    cdef f64v gap, least = reach, entry
    cdef Py_ssize_t start, i, v
    for v in range(how_many(n_vectors)):
        sums[v] = splat_f64(0)
    for start in range(ceil_div(n, ROWS_PER_CHECK)):
        for i in range(ROWS_PER_CHECK * start, min(n, ROWS_PER_CHECK * (start + 1))):
            entry = splat_f64(entries[i])
            for v in range(how_many(n_vectors)):
                gap = (<const f64v*>(centres + i * BATCH))[v] - entry
                sums[v] += gap * gap
        least = sums[0]
        for v in range(1, how_many(n_vectors)):
            least = min_f64(least, sums[v])
        if n > 2 * ROWS_PER_CHECK and not at_least_f64(reach, least):
            break
    for v in range(how_many(n_vectors)):
        squares[v] = sums[v]
    return least


cdef inline void meet_batch(Space* space, Py_ssize_t column) noexcept nogil:
    """The column's distance must be exact."""
    cdef double[SHORT_ROWS] spare
    cdef double[BATCH] squares
    cdef Py_ssize_t slot, n = space.n, size = space.net.n_centers - space.flushed
    cdef Py_ssize_t first = (space.seen[column] - space.flushed) // LANES64, end = ceil_div(size, LANES64), v = first
    cdef const double* entries = stretch_of(space, column, 0, n, spare)
    cdef double square = space.net.distance[column] ** 2 * space.divisor
    cdef f64v reach = splat_f64(max(square * (1 + SQUARING_ERROR), LEAST_ORDINARY)), least = splat_f64(INFINITY)
    while v + 4 <= end:
        least = min_f64(least, add_squares(space.batch + v * LANES64, entries, n, reach, <f64v*>squares + v, FOUR))
        v += 4
    for v in range(v, end):
        least = min_f64(least, add_squares(space.batch + v * LANES64, entries, n, reach, <f64v*>squares + v, ONE))
    if not at_least_f64(reach, least):
        return
    cdef double smallest = -largest_f64(-least)
    cdef uint64_t nearest = 0
    if ordinary(smallest):
        reach = min_f64(reach, splat_f64(smallest * (1 + SQUARING_ERROR)))      # these may round to one distance
        for v in range(first, end):
            nearest |= <uint64_t>at_least_f64(reach, (<f64v*>squares)[v]) << (v * LANES64)
        nearest &= ~0ULL >> (BATCH - size)
        while nearest:
            slot, nearest = lowest_bit(nearest), nearest & (nearest - 1)
            meet(space, column, space.flushed + slot, sqrt(squares[slot] / space.divisor))
        return
    for slot in range(first * LANES64, size):
        if not ordinary(squares[slot]):
            meet(space, column, space.flushed + slot,
                 exact_distance(space, column, space.net.order[space.flushed + slot]))
