# The wealth of a bet against "the weighted average of the units' means is at most mu"; see docs/theory/groups.md.
#
# At the rate s, a unit of weight w stakes b = min(1, s w). The stakes are pooled, and paid out by weight:
# the unit's factor is 1 - b + (sum of b) w z / (mu sum of w). The wealth is the product of the factors.
# Units that are alike may be given once, with their number of *copies*.
from libc.math cimport INFINITY, M_LN2, log
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset

from common.lane_math cimport logarithm
from common.simd cimport (
    LANES64, abs_f64, f64v, largest_f64, max_f64, min_f64, splat_f64, splat_u64, sum_eight, sum_u64, u64v,
    where_less,
)

cdef enum:
    RUN = 8             # units taken at once, each into its own total, so that every build adds in the same order
    MOST_PARTS = 4      # vectors in a run, for the narrowest build
    EXPONENT_BIAS = 1023
    FRACTION_BITS = 52

cdef extern from * nogil:
    const double LEAST_FACTOR "1e-300"      # a subnormal number has no exponent to take out; calling it 0 is safe


cdef struct Sample:
    const double* values
    const double* weights
    const double* copies
    Py_ssize_t n_runs
    double[RUN] last_values, last_weights, last_copies      # the last run, filled up with absent units
    double n_factors, total_weight, least_weight, average

cdef struct Wealth:
    double log          # -INFINITY if a factor is 0
    double slope        # of `log` in -ln(mu)


cdef inline const f64v* values_of(const Sample* sample, Py_ssize_t run) noexcept nogil:
    if run == sample.n_runs - 1:
        return <const f64v*>sample.last_values
    return <const f64v*>(sample.values + run * RUN)


cdef inline const f64v* weights_of(const Sample* sample, Py_ssize_t run) noexcept nogil:
    if run == sample.n_runs - 1:
        return <const f64v*>sample.last_weights
    return <const f64v*>(sample.weights + run * RUN)


cdef inline f64v times_copies(const Sample* sample, Py_ssize_t run, Py_ssize_t part, f64v x) noexcept nogil:
    if sample.copies == NULL:
        return x
    if run == sample.n_runs - 1:
        return x * (<const f64v*>sample.last_copies)[part]
    return x * (<const f64v*>(sample.copies + run * RUN))[part]


cdef inline void open_sample(Sample* sample, const double* values, const double* weights, const double* copies,
                             Py_ssize_t n_units) noexcept nogil:
    cdef Py_ssize_t run, part, last = (n_units - 1) // RUN * RUN
    cdef f64v[MOST_PARTS] total, weighted
    cdef f64v weight, least = splat_f64(INFINITY)
    sample.values, sample.weights, sample.copies, sample.n_runs = values, weights, copies, last // RUN + 1
    memset(sample.last_values, 0, sizeof(sample.last_values))
    memset(sample.last_weights, 0, sizeof(sample.last_weights))
    memcpy(sample.last_values, values + last, (n_units - last) * sizeof(double))
    memcpy(sample.last_weights, weights + last, (n_units - last) * sizeof(double))
    sample.n_factors = n_units
    if copies != NULL:
        memset(sample.last_copies, 0, sizeof(sample.last_copies))
        memcpy(sample.last_copies, copies + last, (n_units - last) * sizeof(double))
        for part in range(n_units):
            sample.n_factors += copies[part] - 1
    for part in range(RUN // LANES64):
        total[part] = weighted[part] = splat_f64(0)
    for run in range(sample.n_runs):
        for part in range(RUN // LANES64):
            weight = weights_of(sample, run)[part]
            total[part] += times_copies(sample, run, part, weight)
            weighted[part] += times_copies(sample, run, part, weight * values_of(sample, run)[part])
            least = min_f64(least, where_less(splat_f64(0), weight, weight, least))
    sample.total_weight, sample.least_weight = sum_eight(total), -largest_f64(-least)
    sample.average = sum_eight(weighted) / sample.total_weight if sample.total_weight > 0 else 0


cdef inline double payout_at(const Sample* sample, double rate) noexcept nogil:
    """The pooled stakes for each unit of weight. It is lowered by the most that its two sums can have erred."""
    cdef f64v[MOST_PARTS] stakes
    cdef f64v stake
    cdef Py_ssize_t run, part
    for part in range(RUN // LANES64):
        stakes[part] = splat_f64(0)
    for run in range(sample.n_runs):
        for part in range(RUN // LANES64):
            stake = min_f64(splat_f64(1), splat_f64(rate) * weights_of(sample, run)[part])
            stakes[part] += times_copies(sample, run, part, stake)
    return sum_eight(stakes) / sample.total_weight * (1 - 2.3e-16 * (sample.n_runs + RUN))


cdef inline f64v factors_at(const Sample* sample, Py_ssize_t run, Py_ssize_t part, double rate, double payout_over_mu,
                            f64v* slope) noexcept nogil:
    """It adds the slopes of their logarithms to `slope`."""
    cdef f64v weight = weights_of(sample, run)[part], one = splat_f64(1)
    cdef f64v winnings = splat_f64(payout_over_mu) * weight * values_of(sample, run)[part]
    cdef f64v factor = (one - min_f64(one, splat_f64(rate) * weight)) + winnings
    slope[0] += times_copies(sample, run, part, winnings / factor)
    return factor


cdef inline Wealth wealth_of_copies(const Sample* sample, double rate, double payout_over_mu) noexcept nogil:
    """A sum of logarithms. Its terms cancel, so it is lowered by the most that they and their sum can have erred."""
    cdef f64v[MOST_PARTS] logs, sizes, slopes
    cdef f64v factor, term, negated_least = splat_f64(-1)
    cdef Py_ssize_t run, part
    for part in range(RUN // LANES64):
        logs[part] = sizes[part] = slopes[part] = splat_f64(0)
    for run in range(sample.n_runs):
        for part in range(RUN // LANES64):
            factor = factors_at(sample, run, part, rate, payout_over_mu, &slopes[part])
            negated_least = max_f64(negated_least, -factor)
            term = times_copies(sample, run, part, logarithm(factor))
            logs[part] += term
            sizes[part] += abs_f64(term)
    if -largest_f64(negated_least) < LEAST_FACTOR:
        return Wealth(-INFINITY, 0)
    return Wealth(sum_eight(logs) - 1.2e-16 * (sample.n_runs + 2 * RUN) * sum_eight(sizes), sum_eight(slopes))


cdef inline Wealth wealth_at(const Sample* sample, double rate, double payout_over_mu) noexcept nogil:
    """A logarithm for each factor would take most of the time. So the factors are multiplied, and after each the
    product's binary exponent is moved to an integer total, which keeps the product from 1 to 2."""
    cdef f64v[MOST_PARTS] fractions, slopes
    cdef f64v factor, one = splat_f64(1), negated_least = splat_f64(-1)
    cdef u64v bits, exponents = splat_u64(0)
    cdef uint64_t fraction_mask = (<uint64_t>1 << FRACTION_BITS) - 1
    cdef Py_ssize_t run, part
    if sample.copies != NULL:
        return wealth_of_copies(sample, rate, payout_over_mu)
    for part in range(RUN // LANES64):
        fractions[part], slopes[part] = one, splat_f64(0)
    for run in range(sample.n_runs):
        for part in range(RUN // LANES64):
            factor = factors_at(sample, run, part, rate, payout_over_mu, &slopes[part])
            negated_least = max_f64(negated_least, -factor)
            bits = <u64v>(fractions[part] * factor)
            exponents += bits >> FRACTION_BITS
            fractions[part] = <f64v>((bits & fraction_mask) | <u64v>one)
    if -largest_f64(negated_least) < LEAST_FACTOR:
        return Wealth(-INFINITY, 0)

    cdef double[RUN] lanes
    cdef double fraction = 1
    cdef int64_t exponent = sum_u64(exponents) - EXPONENT_BIAS * RUN * sample.n_runs
    memcpy(lanes, fractions, sizeof(lanes))
    for part in range(RUN):
        fraction *= lanes[part]
    return Wealth(log(fraction) + M_LN2 * exponent, sum_eight(slopes))
