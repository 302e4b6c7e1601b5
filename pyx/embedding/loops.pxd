# The two loops over a table: Rademacher suprema, and the farthest-first traversal.
from libc.math cimport isfinite, sqrt
from libc.stdint cimport int8_t, int64_t, uint64_t

cimport nets.api as nets
cimport sums.api as sums
cimport suprema.capi as capi
from common.arena cimport Arena, new_arena, release, take
from common.table cimport Table
from embedding.checks cimport LARGEST_SIZE, is_size, make_table, with_cause
from embedding.kernels cimport AllKernels
from embedding.wide_integers cimport has_false_copy, may_share_offset, move_rows_toward_zero


cdef inline int rademacher(const AllKernels* kernels, const void* values, int dtype, Py_ssize_t n_rows,
                           Py_ssize_t n_columns, Py_ssize_t row_stride, Py_ssize_t column_stride, const int8_t* signs,
                           uint64_t seed, Py_ssize_t n_draws, int absolute, double* draws,
                           int64_t* argmax) noexcept nogil:
    cdef Table table, given
    cdef int status = make_table(&table, kernels.entries, values, dtype, n_rows, n_columns, row_stride, column_stride)
    if status != capi.OK:
        return status
    if not is_size(n_draws):
        return capi.BAD_SIZE
    if draws == NULL or argmax == NULL:
        return capi.NULL_POINTER
    cdef sums.Signs source = sums.Signs(seed, 0, n_draws, sums.batch_size_for(n_rows, n_draws), NULL, 0)
    cdef sums.Suprema out = sums.Suprema(absolute != 0, draws, argmax, NULL)
    if signs != NULL:
        make_table(&given, kernels.entries, signs, capi.INT8, n_draws, n_rows, n_rows, 1)
        source.given, source.batch_size = &given, 1
    return with_cause(kernels.sums.rademacher(&table, &source, &out, NULL), &table, capi.OVERFLOW)


cdef inline int farthest_first(const AllKernels* kernels, const void* values, int dtype, Py_ssize_t n_rows,
                               Py_ssize_t n_columns, Py_ssize_t row_stride, Py_ssize_t column_stride,
                               Py_ssize_t start, Py_ssize_t max_centers, double radius, int64_t* order, double* radii,
                               Py_ssize_t* n_centers, double* level_sum) noexcept nogil:
    cdef Table given
    cdef int status = make_table(&given, kernels.entries, values, dtype, n_rows, n_columns, row_stride, column_stride)
    if status != capi.OK:
        return status
    if <double>n_rows * n_columns > LARGEST_SIZE or max_centers < 1:
        return capi.BAD_SIZE
    if not 0 <= start < n_columns:
        return capi.BAD_START
    if not radius >= 0:
        return capi.BAD_RADIUS
    if order == NULL or radii == NULL or n_centers == NULL:
        return capi.NULL_POINTER

    cdef Arena arena = new_arena()
    cdef double* distance = <double*>take(&arena, n_columns * sizeof(double))
    cdef int64_t* nearest = <int64_t*>take(&arena, n_columns * sizeof(int64_t))
    cdef double* moved = NULL
    if may_share_offset(&given):
        moved = <double*>take(&arena, n_rows * n_columns * sizeof(double))
    if arena.failed:
        return release(&arena, capi.NO_MEMORY)
    cdef Table table = given
    if moved != NULL:
        move_rows_toward_zero(&given, moved)
        make_table(&table, kernels.entries, moved, capi.FLOAT64, n_rows, n_columns, sizeof(double),
                   n_rows * sizeof(double))

    cdef int64_t first = start
    cdef nets.Net net = nets.Net(&first, 1, min(max_centers, n_columns), radius, False, order, radii, nearest, distance,
                                 NULL, NULL, 0, 0)
    status = with_cause(kernels.nets.traverse(&table, &net, NULL), &table, capi.OVERFLOW)
    n_centers[0] = net.n_centers
    if status == capi.OK and has_false_copy(&given, radii, net.n_centers, nearest, distance):
        status = capi.LOST_DIGITS
    if status == capi.OK and level_sum != NULL:
        level_sum[0] = kernels.nets.level_sum(radii, net.n_centers, distance, n_columns) / sqrt(n_rows)
        if level_sum[0] < 0:
            status = capi.NO_MEMORY
        elif not isfinite(level_sum[0]):
            status = capi.OVERFLOW
    return release(&arena, status)
