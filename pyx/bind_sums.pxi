# Signed sums and moments of a table. Callers check the input and allocate the output.
from abi cimport Signs


cdef inline Signs signs_of(source, Py_ssize_t first, Py_ssize_t count) except *:
    """`source` is a seed, or a Source with a row per draw."""
    if isinstance(source, Source):
        return Signs(0, first, count, &(<Source>source).table)
    return Signs(<uint64_t>source, first, count, NULL)


def rademacher(Source values not None, source, bint absolute, double[::1] draws not None,
               int64_t[::1] argmax not None, double[:, ::1] sums, Crew crew not None):
    cdef Signs signs = signs_of(source, 0, draws.shape[0])
    cdef double* all_sums = NULL if sums is None else &sums[0, 0]
    cdef int status
    with nogil:
        status = kernels.rademacher(&values.table, &signs, absolute, &draws[0], &argmax[0], all_sums,
                                    &crew.shared.team)
    crew.check(status)


def expand_signs(source, Py_ssize_t first, int8_t[:, ::1] out not None):
    cdef Signs signs = signs_of(source, first, out.shape[0])
    cdef int status
    with nogil:
        status = kernels.expand_signs(&signs, out.shape[1], &out[0, 0])
    check(status)


def moments(Source values not None, double low, double high, const double[::1] baseline,
            double[:, ::1] out not None, double[::1] row_means, Crew crew not None):
    cdef const double* base = optional(baseline)
    cdef double* means = NULL if row_means is None else &row_means[0]
    cdef int status
    with nogil:
        status = kernels.moments(&values.table, low, high, base, &out[0, 0], means, &crew.shared.team)
    crew.check(status)
