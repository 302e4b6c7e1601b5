# Tests and limits for every pair of columns: what kernel.pyx offers, and the structs that it takes.
#
# A pair is (first, second) with first < second, and its difference is the first column minus the second.
# Results lie in the order (0, 1), (0, 2), ..., (1, 2), ...
from common.table cimport Table
from common.team cimport Team


cdef struct Pairs:
    const Table* table
    double low, high        # the support. The caller has checked the entries.
    double* difference      # its mean; NaN if the pair shares no row
    double* pvalues         # one-sided, for the direction of the difference

cdef struct Request:
    bint gaps
    double u                # each limit fails with probability at most exp(-u)
    # Without `refine_all`, the rows are read again only for a p-value that could then lie between these two.
    double surely_significant, never_significant
    bint refine_all
    bint fourth_order       # try four power sums before eight; not with `gaps`
    double* limits[2]       # lower, upper


cdef struct Kernels:
    # `disagreements` starts at zero. DECLINED if an entry is not an end of the support.
    int (*sign_tests)(const Pairs*, double* disagreements, Team*) noexcept nogil
    int (*gaffke_tests)(const Pairs*, const Request*, Team*) noexcept nogil


cdef inline Py_ssize_t place_of(Py_ssize_t first, Py_ssize_t second, Py_ssize_t n_columns) noexcept nogil:
    return first * (2 * n_columns - first - 1) // 2 + second - first - 1
