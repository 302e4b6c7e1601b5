# builds: baseline avx2 skylake
"""Search for the lam that gives the least U. Every lam is valid, so the search affects only tightness."""
from libc.math cimport INFINITY, exp, fabs, isnan, log, sqrt

from common.arena cimport Arena, new_arena, release, take
from common.export cimport export
from common.integers cimport ceil_div
from common.status cimport NO_MEMORY, OK, STOPPED
from common.team cimport Team, run, stopped, team_size
from samples.api cimport Cells, Kernels, Tests
from samples.bound cimport Hypothesis, Term, log_bound_at, open_hypothesis
from samples.cells cimport summarise_sample

cdef enum:
    # At least, so that handing out a task costs little beside it.
    VALUES_IN_TASK = 16384
    SAMPLES_IN_TASK = 128
    MOST_REFINEMENTS = 12

# The search is over the logit of lam.
cdef double LEAST_LOGIT = -32, GREATEST_LOGIT = 8, FIRST_STEP = 0.2
cdef double TRUSTED_BRACKET = 1         # within this, a parabola predicts the gain
cdef double LEAST_GAIN = 5e-5           # that is worth another step, as a share of ln U
cdef double CONSTANT_LOGIT = 21         # constant samples do best with lam as near 1 as this


cdef struct Trial:
    double logit, log_bound

cdef struct Summarising:
    const double* values
    Py_ssize_t count, length, task_samples
    Cells* out
    Team* team

cdef struct Testing:
    const Tests* tests
    Py_ssize_t task_columns
    double* out
    Team* team


cdef Trial trial_at(Hypothesis* null, double logit) noexcept nogil:
    return Trial(logit, log_bound_at(null, 1 / (1 + exp(-logit))))


cdef Trial refined(Hypothesis* null, Trial left, Trial best, Trial right) noexcept nogil:
    """Steps to the foot of the parabola through the three, or into the wider gap if that promises nothing."""
    cdef double below, above, slope, curvature, step
    cdef Trial found
    for _ in range(MOST_REFINEMENTS):
        below, above = best.logit - left.logit, right.logit - best.logit
        slope = (right.log_bound - best.log_bound) / above
        curvature = (slope - (best.log_bound - left.log_bound) / below) / (below + above)
        step = (above - slope / curvature) / 2
        if not curvature * step * step > LEAST_GAIN * (1 + fabs(best.log_bound)):
            if below + above < TRUSTED_BRACKET:
                break
            step = above / 3 if above > below else -below / 3
        found = trial_at(null, best.logit + step)
        if found.log_bound < best.log_bound:
            left, best, right = (best, found, right) if step > 0 else (left, found, best)
        elif step > 0:
            right = found
        else:
            left = found
    return best


cdef Trial best_trial(Hypothesis* null) noexcept nogil:
    """From the saddle point for a normal estimate, walk downhill in growing steps until U rises."""
    cdef double variance = null.variance + (null.R if null.k > 2 else 0)
    cdef double rate = (null.excess + sqrt(null.excess * null.excess + 4 * variance)) / (2 * variance)
    cdef double start = min(max(log(rate * null.m), LEAST_LOGIT), 2.0), step = FIRST_STEP
    cdef Trial left = trial_at(null, start - step), best = trial_at(null, start), right = best
    if best.log_bound < left.log_bound:
        right = trial_at(null, start + step)
    while left.log_bound <= best.log_bound and best.logit > LEAST_LOGIT:
        step *= 2
        left, best, right = trial_at(null, left.logit - step), left, best
    while right.log_bound < best.log_bound and best.logit < GREATEST_LOGIT:
        step *= 2
        left, best, right = best, right, trial_at(null, right.logit + step)
    if best.log_bound < left.log_bound and best.log_bound <= right.log_bound:
        best = refined(null, left, best, right)
    if best.logit > 0:
        right = trial_at(null, CONSTANT_LOGIT)
    return right if right.log_bound < best.log_bound else best


cdef double log_bound(Hypothesis* null, double* logit) noexcept nogil:
    if not null.excess > 0:
        return 0
    if null.room <= 0:
        return -INFINITY if null.room < 0 else 0
    cdef Trial found = best_trial(null) if isnan(logit[0]) else trial_at(null, min(logit[0], CONSTANT_LOGIT))
    logit[0] = found.logit
    return min(0.0, found.log_bound)


cdef int test_some(void* context, Py_ssize_t task, int worker) noexcept nogil:
    cdef const Testing* job = <const Testing*>context
    cdef Arena arena = new_arena()
    cdef Hypothesis null
    cdef Py_ssize_t j
    null.terms = <Term*>take(&arena, job.tests.k * sizeof(Term))
    if arena.failed:
        return release(&arena, NO_MEMORY)
    for j in range(task * job.task_columns, min((task + 1) * job.task_columns, job.tests.count)):
        job.out[j] = 0
        if not isnan(job.tests.thetas[j]):
            open_hypothesis(&null, job.tests, j)
            job.out[j] = log_bound(&null, &job.tests.logits[j])
    return release(&arena, STOPPED if stopped(job.team, worker, 0) else OK)


cdef int log_bounds(const Tests* tests, double* out, Team* team) noexcept nogil:
    cdef Testing job = Testing(tests, ceil_div(SAMPLES_IN_TASK, tests.k), out, team)
    return run(team, test_some, &job, ceil_div(tests.count, job.task_columns), team_size(team))


cdef int summarise_some(void* context, Py_ssize_t task, int worker) noexcept nogil:
    cdef const Summarising* job = <const Summarising*>context
    cdef Py_ssize_t s
    for s in range(task * job.task_samples, min((task + 1) * job.task_samples, job.count)):
        summarise_sample(job.values + s * job.length, job.length, &job.out[s])
    return STOPPED if stopped(job.team, worker, 0) else OK


cdef int summarise(const double* values, Py_ssize_t count, Py_ssize_t length, Cells* out, Team* team) noexcept nogil:
    cdef Summarising job = Summarising(values, count, length, ceil_div(VALUES_IN_TASK, length), out, team)
    return run(team, summarise_some, &job, ceil_div(count, job.task_samples), team_size(team))


cdef Kernels kernels = Kernels(summarise=summarise, log_bounds=log_bounds)
capsule = export(&kernels)
