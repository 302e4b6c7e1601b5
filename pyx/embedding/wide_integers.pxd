# Distances between columns of 64-bit integers, which float64 may round. complexity/nets.py does this for Python.
from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from common.table cimport INT64, UINT64, Table


cdef extern from * nogil:
    const double SAFE_WHOLE "0x1p52"        # the sum of two whole numbers below this is exact in float64
    const uint64_t SPARE_BITS "2047ULL"     # a 64-bit integer has 11 bits more than float64 holds


cdef inline bint is_wide(const Table* table) noexcept nogil:
    return table.first.dtype == INT64 or table.first.dtype == UINT64


cdef inline uint64_t bits_at(const Table* table, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    cdef uint64_t bits = 0
    memcpy(&bits, table.first.data + row * table.first.stride + column * table.column_stride, sizeof(bits))
    return bits


cdef inline double rounded(const Table* table, uint64_t bits) noexcept nogil:
    return <double><int64_t>bits if table.first.dtype == INT64 else <double>bits


cdef inline bint may_share_offset(const Table* table) noexcept nogil:
    """An offset that a whole row shares shows in any one column, so ordinary integers cost no pass over the table."""
    cdef Py_ssize_t row
    if is_wide(table):
        for row in range(table.n_rows):
            if fabs(rounded(table, bits_at(table, row, 0))) >= SAFE_WHOLE:
                return True
    return False


cdef inline void move_rows_toward_zero(const Table* table, double* moved) noexcept nogil:
    """Into a column-major copy, rounding after the subtraction. Moving a row changes no distance."""
    cdef Py_ssize_t row, column
    cdef double value, least, greatest, offset
    cdef uint64_t bits
    for row in range(table.n_rows):
        least = greatest = rounded(table, bits_at(table, row, 0))
        for column in range(1, table.n_columns):
            value = rounded(table, bits_at(table, row, column))
            least, greatest = min(least, value), max(greatest, value)
        offset = min(max(0.0, least), greatest)
        for column in range(table.n_columns):
            bits = bits_at(table, row, column)
            value = rounded(table, bits & ~SPARE_BITS) - offset
            moved[column * table.n_rows + row] = value + <double>(bits & SPARE_BITS)


cdef inline bint has_false_copy(const Table* table, const double* radii, Py_ssize_t n_centers, const int64_t* nearest,
                                const double* distance) noexcept nogil:
    """Whether a column that was found at distance 0 from its centre differs from it."""
    cdef Py_ssize_t row, column
    cdef double extent = 0      # no column is further than this from the first centre
    if not is_wide(table):
        return False
    for column in range(table.n_columns):
        extent = max(extent, distance[column])
    if n_centers > 1:
        extent += radii[1]
    if 2 * extent * sqrt(table.n_rows) < SAFE_WHOLE:
        return False
    for column in range(table.n_columns):
        if distance[column] == 0:
            for row in range(table.n_rows):
                if bits_at(table, row, column) != bits_at(table, row, nearest[column]):
                    return True
    return False
