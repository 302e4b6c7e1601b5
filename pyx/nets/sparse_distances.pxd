# Distances between sparse columns. A new centre's products with all columns come from the rows that it
# touches; they settle every pair but the near-equal ones.
from libc.math cimport isfinite, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memset

from common.arena cimport Arena, take
from common.entries cimport copy_runs
from common.status cimport NOT_FINITE, NO_MEMORY, OK
from common.table cimport Table
from nets.distances cimport SafeSquares, add_square, ordinary
from nets.space cimport Space, SparseRows, meet

cdef extern from * nogil:
    const double ROW_ROUNDING "1e-15"       # the most that each row adds to the relative error of a sum of products

cdef enum:
    MOST_CANCELLATION = 8       # three bits: up to here, products are as accurate as differences would be


cdef inline int make_sparse_rows(Space* space, Arena* arena) noexcept nogil:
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
    # A counting sort. Row i is counted two places on, and its start advances one place on, so it ends up in place.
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


cdef inline void multiply_centre(Space* space, Py_ssize_t centre) noexcept nogil:
    cdef const Table* table = space.table
    cdef SparseRows rows = space.rows[0]
    cdef Py_ssize_t k, place
    memset(rows.products, 0, 8 * space.m)
    for k in range(table.indptr[centre], table.indptr[centre + 1]):
        for place in range(rows.start[table.indices[k]], rows.start[table.indices[k] + 1]):
            rows.products[rows.columns[place]] += rows.entries[k] * rows.by_row[place]


cdef inline double merged_distance(const Space* space, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
    """From differences, by merging the rows of the two columns: plainly, and if that fails, with rescaling."""
    cdef const Table* table = space.table
    cdef const double* entries = space.rows.entries
    cdef Py_ssize_t i, j, row_i, row_j, rescale
    cdef SafeSquares safe = SafeSquares(0, 0)
    cdef double a, b, total = 0
    for rescale in range(2):
        i, j = table.indptr[first], table.indptr[second]
        while i < table.indptr[first + 1] or j < table.indptr[second + 1]:
            row_i = table.indices[i] if i < table.indptr[first + 1] else space.n
            row_j = table.indices[j] if j < table.indptr[second + 1] else space.n
            a, b = entries[i] if row_i <= row_j else 0, entries[j] if row_j <= row_i else 0
            i, j = i + (row_i <= row_j), j + (row_j <= row_i)
            if rescale:
                add_square(&safe, a, b)
            total += (a - b) * (a - b)
        if not rescale and ordinary(total):
            return sqrt(total / space.divisor)
    return safe.size * sqrt(safe.sum / space.divisor)


cdef inline void update_sparse(Space* space, const int64_t* columns, Py_ssize_t count) noexcept nogil:
    """The batch is always one centre."""
    cdef SparseRows rows = space.rows[0]
    cdef Py_ssize_t k, j, rank = space.net.n_centers - 1, centre = space.net.order[rank]
    cdef double both, square, nearest, rounding = ROW_ROUNDING * space.n
    for k in range(count):
        j = columns[k]
        both, nearest = rows.squares[j] + rows.squares[centre], space.net.distance[j]
        square = both - 2 * rows.products[j]
        if ordinary(both) and square - rounding * both > nearest * nearest * space.divisor:
            continue
        if ordinary(both) and square > both / <double>MOST_CANCELLATION:
            meet(space, j, rank, sqrt(square / space.divisor))
        else:
            meet(space, j, rank, merged_distance(space, j, centre))
