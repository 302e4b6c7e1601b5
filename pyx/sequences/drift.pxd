# Noticing that the mean drifts, and limits that hold all the same.
from libc.math cimport log, sqrt
from libc.stdint cimport int64_t

from common.simd cimport COUNTING, LANES64, at_least_f64, f64v, max_f64, splat_f64
from sequences.api cimport SequenceSettings
from sequences.bets cimport Bets
from sequences.nested_limits cimport certain_limits
from suprema._kernels.sequences cimport HOEFFDING

cdef extern from * nogil:
    # A running mean this many standard errors outside the limits is taken for drift. With fewer, sound streams are
    # flagged more often than alpha; with more, slow drifts pass.
    const double DRIFT_ERRORS "1.5"
    # The normal mixture's rho. Any value fixed in advance is valid; this one is tightest near 1,000 rows.
    const double MIXTURE_RHO "25.0"

cdef enum:
    # The mixture's boundary rises with time, so its value at the end of this many steps serves for them all.
    MIXTURE_STEPS = 64


cdef inline Py_ssize_t first_drift(const SequenceSettings* settings, double seen, const Bets* bets, Py_ssize_t count,
                                   const double* lower, const double* mirrored) noexcept nogil:
    """The first of `count` steps whose running mean is too far outside its limits, or else `count`.

    It compares sums, not means, which needs no division: the variance of the sum is about `squares`.
    """
    cdef Py_ssize_t i, v = 0
    cdef f64v steps, totals, gaps
    cdef double step, total, gap, squares
    while v < count // LANES64:         # skip the steps whose mean is inside, as nearly all are
        steps = splat_f64(seen + 1 + v * LANES64) + (<f64v*>COUNTING)[0]
        totals = (<const f64v*>bets.before)[v] + (<const f64v*>bets.x)[v]
        gaps = max_f64((<const f64v*>lower)[v] * steps - totals,
                       (<const f64v*>mirrored)[v] * steps - (steps - totals))
        if at_least_f64(gaps, splat_f64(0)):
            break
        v += 1
    for i in range(v * LANES64, count):
        step, total = seen + 1 + i, bets.before[i] + bets.x[i]
        gap = max(lower[i] * step - total, mirrored[i] * step - (step - total))
        if gap <= 0:
            continue
        if settings.method == HOEFFDING:        # it keeps no squares, so take the most that this mean allows
            squares = total * (step - total) / step
        else:
            squares = bets.squares[i] + bets.residual[i]
        if gap * gap > DRIFT_ERRORS * DRIFT_ERRORS * (0.25 + squares):      # the bets' prior: never a variance of 0
            return i
    return count


cdef inline void widen_for_drift(const SequenceSettings* settings, double seen, const Bets* bets, Py_ssize_t start,
                                 Py_ssize_t end, double* lower, double* mirrored) noexcept nogil:
    """Take in a normal-mixture interval about the running mean. docs/theory/sequences.md has the proof."""
    cdef Py_ssize_t i, stop
    cdef int64_t last_step
    cdef double proxy, boundary, share, total
    # The boundary is two-sided, so it may spend the alpha of both sides.
    cdef double u = settings.u - log(2) if settings.want_lower and settings.want_upper else settings.u
    while start < end:
        last_step = ((<int64_t>seen + start) // MIXTURE_STEPS + 1) * MIXTURE_STEPS
        proxy = last_step / 4.0
        boundary = sqrt((proxy + MIXTURE_RHO) * (log(1 + proxy / MIXTURE_RHO) + 2 * u))
        stop = min(end, last_step - <int64_t>seen)
        for i in range(start, stop):
            share, total = 1 / (seen + 1 + COUNTING[i]), bets.before[i] + bets.x[i]
            lower[i] = min(lower[i], (total - boundary) * share)
            mirrored[i] = min(mirrored[i], 1 - (total + boundary) * share)
        start = stop


cdef inline void widen_for_any_order(const SequenceSettings* settings, double seen, const Bets* bets, Py_ssize_t start,
                                     Py_ssize_t end, double* lower, double* mirrored) noexcept nogil:
    """Rows of a population that are not in random order say nothing of the others: keep only what is certain."""
    cdef Py_ssize_t i
    cdef double[2] limits
    for i in range(start, end):
        limits[0] = limits[1] = 0
        certain_limits(settings, seen + i + 1, bets.before[i] + bets.x[i], limits)
        lower[i], mirrored[i] = limits[0], limits[1]
