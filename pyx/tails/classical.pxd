# The classical tail bounds, a point to a lane. inequalities/tails.py states each theorem.
#
# A *log tail* is the logarithm of a bound on P(S >= t). A *quantile* is a t at which that bound is at most alpha.
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY

from common.lane_math cimport log_of_any
from common.simd cimport at_least_f64, f64v, max_f64, min_f64, splat_f64, sqrt_f64, where_equal, where_less
from common.special cimport phi
from tails.functions cimport hypotenuse, log_growths


cdef enum:
    MOST_BENNETT_STEPS = 100    # a guard: Newton's method needs a handful, and its every step is a valid answer
    BENNETT_TERMS = 14          # of a series, for full precision up to 0.1
    RATE_HALVINGS = 64          # enough to reach neighbouring floats


cdef inline f64v as_log_tail(f64v t, f64v log_bound) noexcept nogil:
    """Settle the ends, where a formula may give NaN or a bound above 1."""
    cdef f64v zero = splat_f64(0)
    return where_less(zero, t, where_equal(t, splat_f64(INFINITY), -t, min_f64(log_bound, zero)), zero)


cdef inline f64v as_quantile(f64v alpha, f64v t) noexcept nogil:
    """A sum that is surely 0 still reaches t = 0, so the quantile stays above it. An overflow, or NaN, errs upward."""
    return where_less(alpha, splat_f64(1), max_f64(min_f64(t, splat_f64(INFINITY)), splat_f64(5e-324)), splat_f64(0))


cdef inline f64v gaussian_log_tail(f64v t, f64v length, f64v log_factor) noexcept nogil:
    """The bound is factor * exp(-2 (t / length)^2)."""
    cdef f64v ratio = t / length
    return as_log_tail(t, log_factor - 2 * ratio * ratio)


cdef inline f64v gaussian_quantile(f64v alpha, f64v length, f64v log_factor) noexcept nogil:
    return as_quantile(alpha, length * sqrt_f64((log_factor - log_of_any(alpha)) / 2))


cdef inline f64v bernstein_log_tail(f64v t, f64v variance, f64v bound) noexcept nogil:
    return as_log_tail(t, -t / (variance / t + bound / 3) / 2)


cdef inline f64v bernstein_quantile(f64v alpha, f64v variance, f64v bound) noexcept nogil:
    cdef f64v u = -log_of_any(alpha), linear = bound * (u / 3)
    return as_quantile(alpha, linear + hypotenuse(linear, sqrt_f64(2 * u) * sqrt_f64(variance)))


cdef inline f64v bousquet_quantile(f64v alpha, f64v variance, f64v bound) noexcept nogil:
    cdef f64v u = -log_of_any(alpha)
    return as_quantile(alpha, sqrt_f64(2 * u) * sqrt_f64(variance) + bound * (u / 3))


cdef inline f64v bennett_exponent(f64v t, f64v variance, f64v bound, f64v* growth) noexcept nogil:
    """variance h(x) / bound^2 at x = bound t / variance, arranged so that nothing cancels or overflows.

    `growth` gets ln(1 + x), which is the exponent's slope times the bound.
    """
    cdef f64v zero = splat_f64(0), small = splat_f64(0.1), series = zero
    cdef f64v slope = t / variance, x = where_less(zero, bound, bound * slope, zero)
    cdef int k
    growth[0] = log_growths(bound, t, variance, x)
    cdef f64v found = t / bound * (growth[0] - 1 + growth[0] / x)
    if at_least_f64(small, x):
        for k in range(BENNETT_TERMS, 0, -1):       # h(x) / x^2
            series = splat_f64(1.0 / (k * (k + 1))) - series * x
        found = where_less(x, small, t * slope * series, found)
    return found


cdef inline f64v bennett_log_tail(f64v t, f64v variance, f64v bound) noexcept nogil:
    cdef f64v growth, exponent = bennett_exponent(t, variance, bound, &growth)
    return as_log_tail(t, where_equal(variance, splat_f64(0), splat_f64(-INFINITY), -exponent))


cdef inline f64v bennett_quantile(f64v alpha, f64v variance, f64v bound) noexcept nogil:
    """The exponent is convex, so Newton's steps fall from Bernstein's quantile and stay above the root."""
    cdef f64v zero = splat_f64(0), t = bernstein_quantile(alpha, variance, bound), u = -log_of_any(alpha), growth, step
    cdef f64v going = splat_f64(1)      # 0 in a lane that has stopped
    cdef int _step
    for _step in range(MOST_BENNETT_STEPS):
        step = going * (bennett_exponent(t, variance, bound, &growth) - u) * bound
        step = where_less(splat_f64(1e-15), growth, step / growth, zero)        # or else the bound is Bernstein's
        step = where_less(zero, step, where_less(step, t, step, zero), zero)
        t -= step
        going = where_less(1e-8 * t, step, going, zero)                         # the error left is about its square
        if not at_least_f64(going, splat_f64(1)):
            break
    t *= 1 + 1e-14      # covers the rounding of the last step
    return as_quantile(alpha, where_equal(variance, zero, zero, t))


cdef inline f64v cantelli_log_tail(f64v t, f64v variance) noexcept nogil:
    return as_log_tail(t, -log_growths(t, t, variance, t * (t / variance)))


cdef inline f64v cantelli_quantile(f64v alpha, f64v variance) noexcept nogil:
    return as_quantile(alpha, sqrt_f64(variance) * sqrt_f64(1 - alpha) / sqrt_f64(alpha))


cdef inline f64v exponential_log_tail(f64v t, f64v rate) noexcept nogil:
    return as_log_tail(t, -rate * t)


cdef inline f64v exponential_quantile(f64v alpha, f64v rate) noexcept nogil:
    return as_quantile(alpha, -log_of_any(alpha) / rate)


cdef inline double linear_rate(double epsilon, double bound) noexcept nogil:
    """The positive root of phi(rate bound) = epsilon rate bound^2, or just below it, by bisection in rate * bound."""
    cdef double target = min(epsilon * bound, 1e300), middle, low, high
    cdef int _step
    if target < 1e-17:      # the root is 2 epsilon, to within rounding
        return min(2 * epsilon, DBL_MAX) * (1 - 1e-15)
    low, high = 2 * target / (1 + 2 * target), min(2 * target, 709.0)       # e^710 overflows
    for _step in range(RATE_HALVINGS):
        middle = (low + high) / 2
        if phi(middle) <= target * middle:
            low = middle
        else:
            high = middle
    return low / bound * (1 - 1e-14)
