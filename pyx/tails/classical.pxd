# The classical tail bounds, as functions of plain numbers. inequalities/tails.py states each theorem.
#
# A *log tail* is the logarithm of a bound on P(S >= t). A *quantile* is a t at which that bound is at most alpha.
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, hypot, isnan, log, sqrt

from common.special cimport log_growth, phi


cdef enum:
    MOST_BENNETT_STEPS = 100    # a guard: Newton's method needs a handful, and its every step is a valid answer
    RATE_HALVINGS = 64          # enough to reach neighbouring floats


cdef inline double as_log_tail(double t, double log_bound) noexcept nogil:
    """Settle the ends, where a formula may give NaN or a bound above 1."""
    if t <= 0:
        return 0
    if t == INFINITY:
        return -INFINITY
    return log_bound if log_bound < 0 else 0


cdef inline double as_quantile(double alpha, double t) noexcept nogil:
    """A sum that is surely 0 still reaches t = 0, so the quantile stays above it. An overflow errs upward."""
    if alpha >= 1:
        return 0
    if isnan(t):
        return INFINITY
    return max(t, 5e-324)


cdef inline double gaussian_log_tail(double t, double length, double log_factor) noexcept nogil:
    """The bound is factor * exp(-2 (t / length)^2)."""
    cdef double ratio = t / length
    return as_log_tail(t, log_factor - 2 * ratio * ratio)


cdef inline double gaussian_quantile(double alpha, double length, double log_factor) noexcept nogil:
    return as_quantile(alpha, length * sqrt((log_factor - log(alpha)) / 2))


cdef inline double bernstein_log_tail(double t, double variance, double bound) noexcept nogil:
    return as_log_tail(t, -t / (variance / t + bound / 3) / 2)


cdef inline double bernstein_quantile(double alpha, double variance, double bound) noexcept nogil:
    cdef double u = -log(alpha), linear = bound * (u / 3)
    return as_quantile(alpha, linear + hypot(linear, sqrt(2 * u) * sqrt(variance)))


cdef inline double bousquet_quantile(double alpha, double variance, double bound) noexcept nogil:
    cdef double u = -log(alpha)
    return as_quantile(alpha, sqrt(2 * u) * sqrt(variance) + bound * (u / 3))


cdef inline double bennett_exponent(double t, double variance, double bound) noexcept nogil:
    """variance h(x) / bound^2 at x = bound t / variance, arranged so that nothing cancels or overflows."""
    cdef double slope = t / variance, growth, series = 0
    cdef double x = bound * slope if bound > 0 else 0
    cdef int k
    if x < 0.01:
        for k in range(8, 0, -1):       # h(x) / x^2, to full precision
            series = 1.0 / (k * (k + 1)) - series * x
        return t * slope * series
    growth = log_growth(bound, t, variance)
    if x < 1e100:
        return t / bound * (growth - 1 + growth / x)
    return t / bound * (growth - 1)


cdef inline double bennett_log_tail(double t, double variance, double bound) noexcept nogil:
    if variance == 0:
        return as_log_tail(t, -INFINITY)
    return as_log_tail(t, -bennett_exponent(t, variance, bound))


cdef inline double bennett_quantile(double alpha, double variance, double bound) noexcept nogil:
    """The exponent is convex, so Newton's steps fall from Bernstein's quantile and stay above the root."""
    cdef double t = bernstein_quantile(alpha, variance, bound), u = -log(alpha), growth, step
    cdef int _step
    if variance == 0:
        return as_quantile(alpha, 0)
    for _step in range(MOST_BENNETT_STEPS):
        growth = log_growth(bound, t, variance)     # the exponent's slope, times the bound
        if not growth > 1e-15:                      # Bennett's bound is then Bernstein's
            break
        step = (bennett_exponent(t, variance, bound) - u) * bound / growth
        if not 1e-15 * t < step < t:
            break
        t -= step
    return as_quantile(alpha, t * (1 + 1e-14))      # covers the rounding of the last step


cdef inline double cantelli_log_tail(double t, double variance) noexcept nogil:
    return as_log_tail(t, -log_growth(t, t, variance))


cdef inline double cantelli_quantile(double alpha, double variance) noexcept nogil:
    return as_quantile(alpha, sqrt(variance) * sqrt(1 - alpha) / sqrt(alpha))


cdef inline double exponential_log_tail(double t, double rate) noexcept nogil:
    return as_log_tail(t, -rate * t)


cdef inline double exponential_quantile(double alpha, double rate) noexcept nogil:
    return as_quantile(alpha, -log(alpha) / rate)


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
