# The state of a traversal, and exact distances between columns. Distances are taken from differences,
# never from products, and are root mean squares.

cdef enum:
    BATCH = 64              # centres that join before every column is compared with them
    STRETCH = 2048          # rows that are summed before the running total is touched
    MAX_COPY = 1 << 29      # bytes of columns that may be copied to make them contiguous
    FEW_COLUMNS = 96

cdef enum Metric:
    ALL_PAIRS, SKETCHED, SHORT, BITS, SPARSE_ROWS


cdef struct Space:
    const Table* table
    Net* net
    Team* team
    Metric metric
    Py_ssize_t n, m, pitch      # `pitch` is n rounded up to 32
    # Columns that are neither centres nor copies of one, and how many centres each has met.
    Py_ssize_t n_open
    int64_t* open
    int64_t* seen
    int64_t* rank               # per column, the place in `order` of its nearest centre
    Py_ssize_t flushed          # every open column has met this many
    double* copy                # contiguous columns, or NULL; likewise the next
    float* narrow_copy
    double* pairs               # ALL_PAIRS
    double* batch               # SHORT: the centres of the batch, a row to every BATCH entries
    double* at_least            # SKETCHED: per column, 0 if its distance is exact, and otherwise a lower bound
    Sketches* sketches
    Bits* bits
    SparseRows* rows


cdef inline void meet(Space* space, Py_ssize_t column, Py_ssize_t rank, double distance) noexcept nogil:
    """Of two centres equally near, the earlier wins, in whichever order they are met."""
    cdef double* nearest = space.net.distance + column
    if distance < nearest[0] or (distance == nearest[0] and rank < space.rank[column]):
        nearest[0], space.rank[column] = distance, rank


cdef double square_distance(const real* a, const real* b, Py_ssize_t count) noexcept nogil:
    """Row i adds to running sum i mod 32, whatever the vector width."""
    cdef f64v[16] sums
    cdef f64v gap
    cdef Py_ssize_t i, k
    cdef double rest = 0
    for k in range(32 // LANES64):
        sums[k] = splat_f64(0)
    for i in range(count // 32):
        for k in range(32 // LANES64):
            gap = as_doubles(a + 32 * i + k * LANES64) - as_doubles(b + 32 * i + k * LANES64)
            sums[k] += gap * gap
    for i in range(count // 32 * 32, count):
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
    return 1e-280 < square < 1e300


cdef double exact_distance(const Space* space, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
    cdef double[2 * STRETCH] spare
    cdef SafeSquares safe = SafeSquares(0, 0)
    cdef const double* a
    cdef const double* b
    cdef Py_ssize_t k, i, count, careful
    cdef double total = 0
    if space.narrow_copy != NULL:       # whose squares are always ordinary, or 0
        for k in range(ceil_div(space.n, STRETCH)):
            total += square_distance(space.narrow_copy + first * space.pitch + k * STRETCH,
                                     space.narrow_copy + second * space.pitch + k * STRETCH,
                                     min(STRETCH, space.n - k * STRETCH))
        return sqrt(total / space.n)
    for careful in range(2):
        for k in range(ceil_div(space.n, STRETCH)):
            count = min(STRETCH, space.n - k * STRETCH)
            a = stretch_of(space, first, k * STRETCH, count, spare)
            b = stretch_of(space, second, k * STRETCH, count, &spare[STRETCH])
            if not careful:
                total += square_distance(a, b, count)
            elif memcmp(a, b, 8 * count):
                for i in range(count):
                    add_square(&safe, a[i], b[i])
        if ordinary(total):
            return sqrt(total / space.n)
    return safe.size * sqrt(safe.sum / space.n)


cdef inline bint make_exact(Space* space, Py_ssize_t column) noexcept nogil:
    """Until it is needed, a distance may be only an upper bound. The nearest centre is right all the same."""
    if space.at_least == NULL or space.at_least[column] == 0:
        return False
    space.net.distance[column] = exact_distance(space, column, space.net.order[space.rank[column]])
    space.at_least[column] = 0
    return True


cdef int measure_all_pairs(Space* space, Arena* arena) noexcept nogil:
    """For few columns: one pass over the table, a band of rows at a time."""
    cdef Py_ssize_t band, count, a, b, m = space.m, pitch = min(space.pitch, 4 * BLOCK)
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
            for b in range(a + (a == 0)):       # column 0 meets itself, so that a lone NaN is noticed
                space.pairs[a * m + b] += square_distance(columns + a * pitch, columns + b * pitch, count)
        if stopped(space.team, 0, 0):
            return STOPPED
    for a in range(m):
        for b in range(a):
            total = space.pairs[a * m + b]
            total = sqrt(total / space.n) if ordinary(total) else exact_distance(space, a, b)
            space.pairs[a * m + b] = space.pairs[b * m + a] = total
            if not isfinite(total):
                return NOT_FINITE
    return OK if space.pairs[0] == 0 else NOT_FINITE
