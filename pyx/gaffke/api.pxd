# Gaffke's bound for the columns of a table: what kernel.pyx offers, and the structs that it takes.
# The mathematics is in common/gaffke.pxd.
from common.summary cimport Range, Summary
from common.table cimport Table
from common.team cimport Team


# The *values* of a column are its entries, minus the baseline's if there is one. A NaN is a gap.
cdef struct Values:
    const Table* table          # NULL if only summaries are left
    const double* baseline      # or NULL
    Range ends                  # of the values

# Limits that each fail with probability at most exp(-u); or else p-values against the mean `null`.
cdef struct Request:
    bint is_test
    double u, null
    double* results[2]          # for the lower and the upper side; NULL if not wanted


cdef struct Kernels:
    # NOT_FINITE if a value is outside its range, or missing without `gaps`.
    int (*summarise)(const Values*, bint gaps, Summary* out, Team*) noexcept nogil
    # `summaries` may be NULL only for a table of up to FEW_ROWS rows.
    int (*answer)(const Values*, const Summary* summaries, Py_ssize_t n_columns, const Request*, Team*) noexcept nogil
