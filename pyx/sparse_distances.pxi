# Distances between sparse columns. A new centre's products with all columns come from the rows that it
# touches; they settle every pair but the near-equal ones.

cdef struct SparseRows:
    double* entries             # by column, as float64
    double* squares             # per column
    Py_ssize_t* start           # the same entries by row
    Py_ssize_t* columns
    double* by_row
    double* products            # per column, with the newest centre


cdef int make_sparse_rows(Space* space, Arena* arena) noexcept nogil:
    cdef const Table* table = space.table
    cdef Py_ssize_t j, k, place, count = table.indptr[space.m]
    space.rows = <SparseRows*>take(arena, sizeof(SparseRows))
    cdef SparseRows rows = SparseRows(
        <double*>take(arena, 8 * count), <double*>take(arena, 8 * space.m), <Py_ssize_t*>take(arena, 8 * space.n + 16),
        <Py_ssize_t*>take(arena, 8 * count), <double*>take(arena, 8 * count), <double*>take(arena, 8 * space.m))
    if arena.failed:
        return NO_MEMORY
    space.rows[0] = rows
    copy_runs(&table.first, table.first.data, 0, table.first.stride, 1, count, rows.entries, 0)
    memset(rows.start, 0, 8 * space.n + 16)
    for k in range(count):
        if not isfinite(rows.entries[k]):
            return NOT_FINITE
        rows.start[table.indices[k] + 2] += 1
    for k in range(space.n):
        rows.start[k + 2] += rows.start[k + 1]
    for j in range(space.m):
        rows.squares[j] = 0
        for k in range(table.indptr[j], table.indptr[j + 1]):
            rows.squares[j] += rows.entries[k] * rows.entries[k]
            place = rows.start[table.indices[k] + 1]
            rows.start[table.indices[k] + 1] += 1
            rows.columns[place], rows.by_row[place] = j, rows.entries[k]
    return OK


cdef void multiply_centre(Space* space, Py_ssize_t centre) noexcept nogil:
    cdef const Table* table = space.table
    cdef SparseRows rows = space.rows[0]
    cdef Py_ssize_t k, place
    memset(rows.products, 0, 8 * space.m)
    for k in range(table.indptr[centre], table.indptr[centre + 1]):
        for place in range(rows.start[table.indices[k]], rows.start[table.indices[k] + 1]):
            rows.products[rows.columns[place]] += rows.entries[k] * rows.by_row[place]


cdef double merged_distance(const Space* space, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
    cdef const Table* table = space.table
    cdef const double* entries = space.rows.entries
    cdef Py_ssize_t i, j, row_i, row_j, careful
    cdef SafeSquares safe = SafeSquares(0, 0)
    cdef double a, b, total = 0
    for careful in range(2):
        i, j = table.indptr[first], table.indptr[second]
        while i < table.indptr[first + 1] or j < table.indptr[second + 1]:
            row_i = table.indices[i] if i < table.indptr[first + 1] else space.n
            row_j = table.indices[j] if j < table.indptr[second + 1] else space.n
            a, b = entries[i] if row_i <= row_j else 0, entries[j] if row_j <= row_i else 0
            i, j = i + (row_i <= row_j), j + (row_j <= row_i)
            if careful:
                add_square(&safe, a, b)
            total += (a - b) * (a - b)
        if not careful and ordinary(total):
            return sqrt(total / space.n)
    return safe.size * sqrt(safe.sum / space.n)


cdef void update_sparse(Space* space, const int64_t* columns, Py_ssize_t count) noexcept nogil:
    """The batch is always one centre."""
    cdef SparseRows rows = space.rows[0]
    cdef Py_ssize_t k, j, rank = space.net.n_centers - 1, centre = space.net.order[rank]
    cdef double both, square, nearest, rounding = 1e-15 * space.n
    for k in range(count):
        j = columns[k]
        both, nearest = rows.squares[j] + rows.squares[centre], space.net.distance[j]
        square = both - 2 * rows.products[j]
        if ordinary(both) and square - rounding * both > nearest * nearest * space.n:
            continue
        # Where little cancels, the products are as accurate as the differences would be.
        meet(space, j, rank, sqrt(square / space.n) if ordinary(both) and square > both / 8
             else merged_distance(space, j, centre))
