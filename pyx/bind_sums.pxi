# Signed sums and moments of a table. Callers check the input and allocate the output.
from libc.stdint cimport uint32_t

from abi cimport Mismatch, Signs, Suprema, Tally


cdef inline Signs signs_of(source, Py_ssize_t first, Py_ssize_t count) except *:
    """`source` is a seed, a Source with a row per draw, or a C-ordered array of generator states."""
    if isinstance(source, Source):
        return Signs(0, first, count, &(<Source>source).table, NULL)
    if isinstance(source, int):
        return Signs(<uint64_t>source, first, count, NULL, NULL)
    return Signs(0, first, count, NULL, <const uint64_t*>describe(source).data)


def rademacher(Source values not None, source, bint absolute, double[::1] draws not None,
               int64_t[::1] argmax not None, double[::1] peaks, double[:, ::1] sums, bint add,
               Crew crew not None):
    cdef Signs signs = signs_of(source, 0, draws.shape[0])
    cdef Suprema out = Suprema(absolute, &draws[0], &argmax[0], <double*>optional(peaks), NULL, add)
    cdef int status
    if sums is not None:
        out.sums = &sums[0, 0]
    with nogil:
        status = kernels.rademacher(&values.table, &signs, &out, &crew.shared.team)
    crew.check(status)


def add_stage(double[::1] total not None, double[::1] carry not None, const double[::1] stage not None):
    kernels.add_stage(&total[0], &carry[0], &stage[0], total.shape[0])


def skip_signs(source, Py_ssize_t first, Py_ssize_t n_rows, uint64_t[:, ::1] states not None):
    cdef Signs signs = signs_of(source, first, states.shape[0])
    check(kernels.skip_signs(&signs, n_rows, &states[0, 0]))


def expand_signs(source, Py_ssize_t first, int8_t[:, ::1] out not None):
    cdef Signs signs = signs_of(source, first, out.shape[0])
    cdef int status
    with nogil:
        status = kernels.expand_signs(&signs, out.shape[1], &out[0, 0])
    check(status)


def moments(Source values not None, bint transposed, double low, double high, const double[::1] baseline, bint anchor,
            bint gaps, double[:, ::1] out not None, double[::1] row_means, Crew crew not None):
    cdef Tally tally = Tally(low, high, optional(baseline), anchor, gaps, transposed, &out[0, 0],
                             <double*>optional(row_means))
    cdef int status
    with nogil:
        status = kernels.moments(&values.table, &tally, &crew.shared.team)
    crew.check(status)


def scan_thresholds(const uint32_t[:, ::1] order not None, int mode, source, double[::1] draws not None,
                    Crew crew not None):
    cdef Signs signs = signs_of(source, 0, draws.shape[0])
    cdef int status
    with nogil:
        status = kernels.scan_thresholds(&order[0, 0], order.shape[0], order.shape[1], mode, &signs, &draws[0],
                                         &crew.shared.team)
    crew.check(status)


def asymmetry(Source values not None, double[::1] diagonal not None, Crew crew not None):
    """The largest gap between an entry and its mirror, and its row and column."""
    cdef Mismatch worst
    cdef int status
    with nogil:
        status = kernels.asymmetry(&values.table, &diagonal[0], &worst, &crew.shared.team)
    crew.check(status)
    return worst.gap, worst.row, worst.column


def block_means(Source values not None, double[:, ::1] out not None, Crew crew not None):
    cdef int status
    with nogil:
        status = kernels.block_means(&values.table, out.shape[0], &out[0, 0], &crew.shared.team)
    crew.check(status)


def pair_maxima(const float[:, ::1] sums not None, const int64_t[::1] columns not None,
                const float[:, ::1] factors not None, float[:, ::1] out not None):
    with nogil:
        kernels.pair_maxima(&sums[0, 0], sums.shape[0], sums.shape[1], &columns[0], columns.shape[0],
                            &factors[0, 0], &out[0, 0])


def spread(Source values not None, const double[::1] baseline, const double[::1] weights not None,
           double[:, ::1] out not None, Crew crew not None):
    cdef const double* base = optional(baseline)
    cdef int status
    with nogil:
        status = kernels.spread(&values.table, base, &weights[0], &out[0, 0], &crew.shared.team)
    crew.check(status)


def standardise(Source values not None, const double[::1] baseline, const int64_t[::1] columns not None,
                const double[::1] means not None, const double[::1] factors not None, double[:, ::1] out not None):
    cdef const double* base = optional(baseline)
    with nogil:
        kernels.standardise(&values.table, base, &columns[0], columns.shape[0], &means[0], &factors[0], &out[0, 0])


def count_step_down(const double[:, ::1] sums not None, bint absolute, const double[::1] statistics not None,
                    double[::1] maxima not None, int64_t[::1] counts not None):
    """Add the columns to each draw's running maximum in turn, and count the draws that reach each statistic."""
    cdef Py_ssize_t draw, j
    cdef double top
    counts[:] = 0
    with nogil:
        for draw in range(sums.shape[0]):
            top = maxima[draw]
            for j in range(sums.shape[1]):
                top = max(top, abs(sums[draw, j]) if absolute else sums[draw, j])
                counts[j] += top >= statistics[j]
            maxima[draw] = top
