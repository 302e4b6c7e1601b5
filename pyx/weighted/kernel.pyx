# builds: baseline avx2 skylake
"""Search for the best bet against a weighted average. Every rate is valid, so the search affects only tightness."""
from libc.math cimport INFINITY, exp, fabs, log

from common.export cimport export
from common.integers cimport ceil_div
from common.status cimport OK, STOPPED
from common.team cimport Team, run, stopped, team_size
from weighted.api cimport Kernels, Samples
from weighted.wealth cimport Sample, Wealth, open_sample, payout_at, wealth_at

cdef enum:
    GOLDEN_STEPS = 16           # after the two opening points; they leave 1/2000 of the range of ln(rate)
    MOST_NEWTON_STEPS = 60
    MOST_DEPTH = 600            # of -ln(mu): further down, a factor could overflow
    UNITS_IN_TASK = 4096        # at least, so that handing out a task costs little beside it

cdef double GOLDEN = 0.6180339887498949
cdef double LEAST_STAKES = 0.01         # in total: a smaller bet cannot win enough to matter
cdef double LAST_NEWTON_STEP = 1e-7     # the error after it is about its square


# One sample's search. `score` says how good a rate is, and the search returns the highest score that it sees.
cdef struct Search:
    Sample sample
    double (*score)(Search*, double rate) noexcept nogil
    double u                    # the logarithm of the wealth that a limit needs
    double depth                # -ln(mu): the mean under test, or the last root, from which the next search starts
    Team* team
    int worker
    bint stopped

cdef struct Job:
    const Samples* samples
    double (*answer)(Search*, double argument) noexcept nogil
    double argument
    Py_ssize_t task_samples
    double* out
    Team* team


cdef inline double rounding_allowance(const Sample* sample, double log_wealth) noexcept nogil:
    """More than the error of a log wealth: a few roundings for each factor, and those of the last sum."""
    return 1e-12 + 1e-15 * (sample.n_factors + fabs(log_wealth))


cdef double limit_at(Search* search, double rate) noexcept nogil:
    """The mu at which the log wealth is u. That is convex and rising in the depth, so from any start, every Newton
    step lands at or beyond the root, where the limit is safe."""
    cdef double step, payout = payout_at(&search.sample, rate), depth = search.depth
    cdef Wealth wealth
    for _ in range(MOST_NEWTON_STEPS):
        wealth = wealth_at(&search.sample, rate, payout * exp(depth))
        if not wealth.slope > 0 or (depth == MOST_DEPTH and wealth.log < search.u):
            return 0
        step = (search.u - wealth.log) / wealth.slope
        if depth + step > MOST_DEPTH:
            depth = MOST_DEPTH
            continue
        depth += step
        if fabs(step) < LAST_NEWTON_STEP:
            search.depth = depth
            return exp(-depth) * (1 - 4e-16 * (2 + depth))      # for the roundings of the depth and of exp
    return 0


cdef double log_wealth_at(Search* search, double rate) noexcept nogil:
    return wealth_at(&search.sample, rate, payout_at(&search.sample, rate) * exp(search.depth)).log


cdef inline double score_at(Search* search, double log_rate) noexcept nogil:
    search.stopped = search.stopped or stopped(search.team, search.worker, 0)
    return 0 if search.stopped else search.score(search, exp(log_rate))


cdef double best_score(Search* search) noexcept nogil:
    """A golden-section search. Ties keep the lower rates, since high ones tie when a unit loses its whole stake."""
    cdef double low = log(LEAST_STAKES / search.sample.total_weight), top = -log(search.sample.least_weight)
    cdef double high = top, left = high - GOLDEN * (high - low), right = low + GOLDEN * (high - low)
    cdef double left_score = score_at(search, left)
    cdef double right_score = score_at(search, right)
    for _ in range(GOLDEN_STEPS):
        if left_score >= right_score:
            high, right, right_score = right, left, left_score
            left = high - GOLDEN * (high - low)
            left_score = score_at(search, left)
        else:
            low, left, left_score = left, right, right_score
            right = low + GOLDEN * (high - low)
            right_score = score_at(search, right)
    cdef double top_score = score_at(search, top)       # where nearly constant samples do best
    return max(left_score, right_score, top_score)


cdef double lower_limit(Search* search, double u) noexcept nogil:
    if search.sample.average <= exp(-MOST_DEPTH):
        return 0
    search.score, search.depth = limit_at, -log(search.sample.average)
    search.u = u + rounding_allowance(&search.sample, u)
    return best_score(search)


cdef double log_pvalue(Search* search, double mean) noexcept nogil:
    if search.sample.total_weight == 0 or search.sample.average <= mean:
        return 0
    if mean <= 0:
        return -INFINITY
    search.score, search.depth = log_wealth_at, min(-log(mean * (1 + 1e-15)) * (1 - 4e-16), MOST_DEPTH)
    cdef double log_wealth = max(best_score(search), 0.0)
    return min(rounding_allowance(&search.sample, log_wealth) - log_wealth, 0.0)


cdef int answer_some(void* context, Py_ssize_t task, int worker) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef const Samples* samples = job.samples
    cdef Search search
    cdef Py_ssize_t j
    search.team, search.worker, search.stopped = job.team, worker, False
    for j in range(task * job.task_samples, min((task + 1) * job.task_samples, samples.count)):
        open_sample(&search.sample, samples.values + j * samples.n_units, samples.weights + j * samples.weights_step,
                    samples.copies + j * samples.n_units if samples.copies != NULL else NULL, samples.n_units)
        job.out[j] = job.answer(&search, job.argument)
        if search.stopped:
            return STOPPED
    return OK


cdef int answer_all(Job job) noexcept nogil:
    return run(job.team, answer_some, &job, ceil_div(job.samples.count, job.task_samples), team_size(job.team))


cdef int lower_limits(const Samples* samples, double u, double* out, Team* team) noexcept nogil:
    return answer_all(Job(samples, lower_limit, u, ceil_div(UNITS_IN_TASK, samples.n_units), out, team))


cdef int log_pvalues(const Samples* samples, double mean, double* out, Team* team) noexcept nogil:
    return answer_all(Job(samples, log_pvalue, mean, ceil_div(UNITS_IN_TASK, samples.n_units), out, team))


cdef Kernels kernels = Kernels(lower_limits=lower_limits, log_pvalues=log_pvalues)
capsule = export(&kernels)
