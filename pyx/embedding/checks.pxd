# The checks that several functions of the C interface share. They accept what _core/checks.py does.
from libc.math cimport isfinite, log

cimport suprema.capi as capi
from common.table cimport Column, Converters, Table
from common.tiles cimport read_column


cdef extern from * nogil:
    const long long LARGEST_SIZE "(1LL << 40)"      # of any array; sizes in bytes then cannot overflow
    const long long LARGEST_COUNT "(1LL << 53)"     # up to here, floats hold every integer
    const double LEAST_ALPHA "1e-300"
    const double LEAST_WIDTH "1e-300"               # of a support: the kernels multiply by its inverse

cdef enum:
    SCAN_ROWS = 256     # converted at a time, on the stack


cdef inline bint is_size(Py_ssize_t size) noexcept nogil:
    return 1 <= size <= LARGEST_SIZE


cdef inline bint all_within(const double* x, Py_ssize_t count, double low, double high) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(count):
        if not low <= x[k] <= high:
            return False
    return True


cdef inline int make_table(Table* table, const Converters* converters, const void* values, int dtype,
                           Py_ssize_t n_rows, Py_ssize_t n_columns, Py_ssize_t row_stride,
                           Py_ssize_t column_stride) noexcept nogil:
    if values == NULL:
        return capi.NULL_POINTER
    if not capi.FLOAT64 <= dtype <= capi.UINT64:
        return capi.BAD_DTYPE
    if not (is_size(n_rows) and is_size(n_columns)):
        return capi.BAD_SIZE
    cdef Column first = Column(<const char*>values, row_stride, dtype, False, converters)
    table[0] = Table(n_rows, n_columns, first, column_stride, NULL, NULL, NULL)
    return capi.OK


cdef inline int with_cause(int status, const Table* table, int if_finite) noexcept nogil:
    """A kernel says NOT_FINITE for a bad result or range too. If no entry is to blame, this returns `if_finite`."""
    cdef double[SCAN_ROWS] entries
    cdef Py_ssize_t i, column, count, row = 0
    if status != capi.NOT_FINITE:
        return status
    while row < table.n_rows:
        count = min(<Py_ssize_t>SCAN_ROWS, table.n_rows - row)
        for column in range(table.n_columns):
            read_column(table, row, count, column, &entries[0])
            for i in range(count):
                if not isfinite(entries[i]):
                    return capi.NOT_FINITE
        row += count
    return if_finite


cdef inline int check_interval(double low, double high, double alpha, int side) noexcept nogil:
    if not (high - low >= LEAST_WIDTH and isfinite(2 * (high - low))):
        return capi.BAD_SUPPORT
    if not LEAST_ALPHA <= alpha < 1:
        return capi.BAD_ALPHA
    if not capi.TWO_SIDED <= side <= capi.UPPER:
        return capi.BAD_SIDE
    return capi.OK


cdef inline double exponent_of(double alpha, int side, Py_ssize_t n_columns) noexcept nogil:
    """ln(1 / level) for each limit, with alpha shared as by `spending.equally`."""
    cdef double n_limits = 2 * n_columns if side == capi.TWO_SIDED else n_columns
    return log(n_limits) - log(alpha)
