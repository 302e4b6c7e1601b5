# Exact distances between columns. They are taken from differences, since products would cancel for near-copies.
from libc.math cimport INFINITY, fabs, isfinite, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcmp, memset

from common.arena cimport Arena, take
from common.entries cimport as_doubles, real
from common.integers cimport ceil_div, round_up
from common.simd cimport LANES64, f64v, splat_f64, sum_eight
from common.status cimport NOT_FINITE, NO_MEMORY, OK, STOPPED
from common.table cimport BLOCK, Column, column_of, plain_doubles
from common.team cimport stopped
from common.tiles cimport read_column, read_columns
from nets.space cimport Space, is_short, meet


cdef enum:
    STRETCH = 2048          # rows that are summed before the running total is touched; two fit the nearest cache
    PAIR_ROWS = 4 * BLOCK   # rows held at once when all pairs are measured: 240 kB at most, for the second cache

# Between these, a sum of squares has neither overflowed nor lost digits to underflow.
cdef extern from * nogil:
    const double LEAST_ORDINARY "1e-280"
    const double MOST_ORDINARY "1e300"
    const double SQUARING_ERROR "1e-15"     # relative, of a sum of squares that is recovered from its distance


cdef inline double square_distance(const real* a, const real* b, Py_ssize_t count, bint in_turn) noexcept nogil:
    """Unless `in_turn`, row i adds to running sum i mod 32, whatever the vector width, so every build rounds alike."""
    cdef f64v[16] sums
    cdef f64v gap
    cdef Py_ssize_t i, k, n_groups = 0 if in_turn else count // 32
    cdef double rest = 0
    for k in range(32 // LANES64):
        sums[k] = splat_f64(0)
    for i in range(n_groups):
        for k in range(32 // LANES64):
            gap = as_doubles(a + 32 * i + k * LANES64) - as_doubles(b + 32 * i + k * LANES64)
            sums[k] += gap * gap
    for i in range(32 * n_groups, count):
        rest += (<double>a[i] - b[i]) * (<double>a[i] - b[i])
    for k in range(8 // LANES64):
        sums[k] = (sums[k] + sums[k + 8 // LANES64]) + (sums[k + 16 // LANES64] + sums[k + 24 // LANES64])
    return sum_eight(sums) + rest


cdef inline const double* stretch_of(const Space* space, Py_ssize_t column, Py_ssize_t row, Py_ssize_t count,
                                     double* spare) noexcept nogil:
    cdef Column source = column_of(space.table, column)
    if space.copy != NULL:
        return space.copy + column * space.pitch + row
    if space.table.indptr == NULL and source.stride == 8 and plain_doubles(&source):
        return <const double*>source.data + row
    read_column(space.table, row, count, column, spare)
    return spare


# A sum of squares as size^2 times `sum`, for when plain squares would overflow or vanish.
cdef struct SafeSquares:
    double size, sum


cdef inline void add_square(SafeSquares* squares, double a, double b) noexcept nogil:
    cdef double gap = fabs(a - b), weight = 1
    if gap == INFINITY:
        gap, weight = fabs(a / 2 - b / 2), 4
    if gap > squares.size:
        squares.sum = weight + squares.sum * (squares.size / gap) * (squares.size / gap)
        squares.size = gap
    elif gap != 0:
        squares.sum += weight * (gap / squares.size) * (gap / squares.size)


cdef inline bint ordinary(double square) noexcept nogil:
    return LEAST_ORDINARY < square < MOST_ORDINARY


cdef inline double rescaled_distance(const Space* space, Py_ssize_t first, Py_ssize_t second,
                                     double* spare) noexcept nogil:
    """Slow, but right at any size. Copies come here too, since their sum of 0 may have been an underflow."""
    cdef SafeSquares safe = SafeSquares(0, 0)
    cdef const double* a
    cdef const double* b
    cdef Py_ssize_t k, i, count
    for k in range(ceil_div(space.n, STRETCH)):
        count = min(STRETCH, space.n - k * STRETCH)
        a = stretch_of(space, first, k * STRETCH, count, spare)
        b = stretch_of(space, second, k * STRETCH, count, spare + <int>STRETCH)
        if memcmp(a, b, count * sizeof(double)) != 0:
            for i in range(count):
                add_square(&safe, a[i], b[i])
    return safe.size * sqrt(safe.sum / space.divisor)


cdef inline double exact_distance(const Space* space, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
    cdef double[2 * STRETCH] spare
    cdef const double* a
    cdef const double* b
    cdef Py_ssize_t k, count
    cdef double total = 0
    if space.narrow_copy != NULL:       # whose squares are always ordinary, or 0
        for k in range(ceil_div(space.n, STRETCH)):
            total += square_distance(space.narrow_copy + first * space.pitch + k * STRETCH,
                                     space.narrow_copy + second * space.pitch + k * STRETCH,
                                     min(STRETCH, space.n - k * STRETCH), is_short(space))
        return sqrt(total / space.divisor)
    for k in range(ceil_div(space.n, STRETCH)):
        count = min(STRETCH, space.n - k * STRETCH)
        a = stretch_of(space, first, k * STRETCH, count, spare)
        b = stretch_of(space, second, k * STRETCH, count, &spare[STRETCH])
        total += square_distance(a, b, count, is_short(space))
    return sqrt(total / space.divisor) if ordinary(total) else rescaled_distance(space, first, second, spare)


cdef inline bint make_exact(Space* space, Py_ssize_t column) noexcept nogil:
    """Until it is needed, a distance may be only an upper bound. The nearest centre is right all the same."""
    if space.at_least == NULL or space.at_least[column] == 0:
        return False
    space.net.distance[column] = exact_distance(space, column, space.net.order[space.rank[column]])
    space.at_least[column] = 0
    return True


cdef inline int measure_all_pairs(Space* space, Arena* arena) noexcept nogil:
    """For few columns: one pass over the table, a band of rows at a time."""
    cdef Py_ssize_t band, count, a, b, m = space.m, pitch = min(space.pitch, PAIR_ROWS)
    cdef double* columns = <double*>take(arena, 8 * pitch * round_up(m, 16))
    cdef double total
    space.pairs = <double*>take(arena, 8 * m * m)
    if arena.failed:
        return NO_MEMORY
    memset(space.pairs, 0, 8 * m * m)
    for band in range(ceil_div(space.n, pitch)):
        count = min(pitch, space.n - band * pitch)
        read_columns(space.table, band * pitch, count, 0, m, columns, pitch)
        for a in range(m):
            for b in range(max(a, 1)):      # column 0 meets itself, so that a lone NaN is noticed
                space.pairs[a * m + b] += square_distance(columns + a * pitch, columns + b * pitch, count, False)
        if stopped(space.team, 0, 0):
            return STOPPED
    for a in range(m):
        for b in range(a):
            total = space.pairs[a * m + b]
            total = sqrt(total / space.divisor) if ordinary(total) else exact_distance(space, a, b)
            space.pairs[a * m + b] = space.pairs[b * m + a] = total
            if not isfinite(total):
                return NOT_FINITE
    return OK if space.pairs[0] == 0 else NOT_FINITE


cdef inline void update_all_pairs(Space* space, const int64_t* columns, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t k, rank
    for k in range(count):
        for rank in range(space.seen[columns[k]], space.net.n_centers):
            meet(space, columns[k], rank, space.pairs[columns[k] * space.m + space.net.order[rank]])
