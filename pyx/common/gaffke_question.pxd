# What the ways of bounding Gaffke's K share: a question, what is known of a column, and an answer.
#
# They search for several columns at once, one in each lane of a vector. A set of lanes is an `unsigned` with a bit for
# each. A lane's result is recorded only while it is in the set `searching`, so its neighbours cannot change it.
from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, exp, fabs

from common.lane_math cimport exp_less_one
from common.sample cimport View, seen, view_from
from common.simd cimport f64v, from_top_bits, max_f64, min_f64, splat_f64, u64v, where_less
from common.summary cimport Range


cdef extern from * nogil:
    "typedef double f64_lane __attribute__((aligned(1)));"
    ctypedef double f64_lane                # like a vector, it may lie at any address

    const double LEAST_MEAN "1e-290"        # x / mu must not overflow
    const double OUTWARD "4e-16"            # covers the rounding of a difference of entries, and of a limit
    const double UNIT_ROUNDOFF "1.2e-16"    # 2^-53, and room for the products of errors


# One side of a column: its limit at the level exp(-u), or else its p-value.
cdef struct Question:
    View view
    bint is_test
    double u                # for a limit
    double mu               # for a test: the mean of x under the null hypothesis

# Of the x in each lane. It steers the searches.
cdef struct Evidence:
    f64v n, mean, least, top
    f64v scatter            # the sum of (x / mean - 1)^2

cdef struct Answer:
    double value            # the limit on the mean of x, or minus the logarithm of the p-value: higher is tighter
    double slack            # roughly how much was lost in the logarithm of the p-value
    double sums_loss        # the part of that which more power sums could win back
    bint tight


cdef inline Question limit_question(const Range* ends, bint upper, double u) noexcept nogil:
    return Question(view_from(ends, upper), False, u, 0)


cdef inline Question test_question(const Range* ends, bint upper, double null) noexcept nogil:
    """Of "the mean is at most `null`", or with `upper` "at least"."""
    cdef View view = view_from(ends, upper)
    cdef double mu = seen(view, null)
    return Question(view, True, 0, max(mu, LEAST_MEAN) if fabs(null - view.end) > 0 and mu >= 0 else mu)


cdef inline Answer no_answer() noexcept nogil:
    """The end of the range, or the p-value 1."""
    return Answer(0, INFINITY, INFINITY, False)


cdef inline Answer final_answer(double value) noexcept nogil:
    return Answer(value, 0, 0, True)


cdef inline double result_of(const Question* question, Answer answer) noexcept nogil:
    """The p-value, or the limit on the data's own scale, rounded outward."""
    if question.is_test:
        return min(1.0, exp(-answer.value))
    cdef View view = question.view
    # A subnormal value has too few digits for its rounding to be covered.
    cdef double limit = view.end + (answer.value if answer.value >= DBL_MIN else 0) / view.scale
    cdef double margin = OUTWARD * max(fabs(view.end), fabs(limit)) + 5e-324
    return max(view.end, limit - margin) if view.scale > 0 else min(view.end, limit + margin)


cdef inline f64v rounding_allowance(f64v n) noexcept nogil:
    """Added to every ln U. It covers relative errors of 1e-15 in x or mu, as ln K changes by at most n times those."""
    return 1e-8 + 1e-15 * n


cdef inline f64v least_limit(const Evidence* evidence, double u) noexcept nogil:
    """The largest row alone gives a limit above this."""
    return max_f64(exp(-u) * evidence.top / (2 * evidence.n), splat_f64(LEAST_MEAN))


cdef inline f64_lane* each(const f64v* vector) noexcept nogil:
    """Its lanes, as an array."""
    return <f64_lane*>vector


cdef inline f64v pick(unsigned lanes, f64v yes, f64v no) noexcept nogil:
    """`yes` in these lanes, and `no` in the others."""
    return where_less(<f64v>(from_top_bits(lanes) | <u64v>splat_f64(1)), splat_f64(0), yes, no)


cdef inline f64v clamp(f64v x, f64v low, f64v high) noexcept nogil:
    """NaN becomes `low`."""
    return min_f64(max_f64(x, low), high)


cdef inline f64v rough_exp(f64v z) noexcept nogil:
    """It only steers, so it may be wrong where e^z is not a float."""
    cdef f64v result
    exp_less_one(clamp(z, splat_f64(-700), splat_f64(700)), &result)
    return result
