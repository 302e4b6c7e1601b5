# Tail bounds that need a root or a sum. Each takes its arguments as an array, in the order given.

cdef double bennett_log_tail(const double* x) noexcept nogil:
    """t, variance, bound."""
    cdef double t = x[0], v = x[1], b = x[2], ratio
    if t <= 0:
        return 0
    if v == 0 or t == INFINITY:
        return -INFINITY
    ratio = b * (t / v) if b > 0 else 0
    if ratio < 1e-100:
        return -t * (t / v) / 2
    if ratio > 1e100:
        return -t / b * (log(b) + log(t) - log(v) - 1)
    return -t * (t / v) * (bennett_h(ratio) / (ratio * ratio))


cdef double bennett_quantile(const double* x) noexcept nogil:
    """ln(1 / alpha), variance, bound. Newton's steps fall from Bernstein's quantile, and stay above the root."""
    cdef double u = x[0], v = x[1], b = x[2], step, ratio
    cdef double[3] at = [b * u / 3 + hypot(b * u / 3, sqrt(2 * u) * sqrt(v)), v, b]
    cdef int _iteration
    if v == 0 or u == 0:
        return 5e-324 * (u > 0)
    for _iteration in range(100 if b * (at[0] / v) > 1e-15 else 0):
        ratio = b * (at[0] / v)
        step = (-bennett_log_tail(at) - u) * b / (log1p(ratio) if ratio < 1e100 else log(b) + log(at[0]) - log(v))
        if not step > 1e-15 * at[0]:
            break
        at[0] -= step
    return at[0] * (1 + 1e-14)


cdef double bentkus_log_tail(const double* x) noexcept nogil:
    """t, n, variance, bound. In units where the comparison sum is a binomial X, and t is `level`."""
    cdef double t = x[0], n = x[1]
    cdef double[3] bennett = [t, n * x[2], x[3]]
    cdef double odds = x[2] / x[3] / x[3], p = odds / (1 + odds), rest = 1 / (1 + odds)
    if t <= 0:
        return 0
    if t > n * x[3]:
        return -INFINITY
    if not 1e-100 < odds < 1e100:
        return bennett_log_tail(bennett)
    cdef double level = min(n, n * p + t / x[3] * rest), start = ceil(level)
    cdef double j = start, mass = 1, m0 = 0, m1 = 0, m2 = 0
    if level == n:
        return log_binomial_pmf(n, n, p, rest)
    # m_k sums (j - level)^k P(X = j) / P(X = start), over the j above the hinge.
    while j <= n and mass > 1e-20 * m0:
        m0, m1, m2 = m0 + mass, m1 + mass * (j - level), m2 + mass * (j - level) * (j - level)
        mass *= (n - j) * odds / (j + 1)
        j += 1
    j, mass = start, 1
    while j > 0 and mass > 1e-20 * m0 and not (m1 < 0 and m2 <= -m1 * (level - j + 1)):
        mass *= j / ((n - j + 1) * odds)
        j -= 1
        m0, m1, m2 = m0 + mass, m1 + mass * (j - level), m2 + mass * (j - level) * (j - level)
    if m1 >= 0:
        return 0
    return min(0.0, log_binomial_pmf(start, n, p, rest) + log(hinge_square(start, j, level, -m2 / m1, n, odds)))


cdef double hinge_square(double start, double lowest, double level, double gap, double n,
                         double odds) noexcept nogil:
    """E(X - a)+^2 / gap^2 / P(X = start) at a = level - gap, as a sum of positive terms."""
    cdef double j = start, mass = 1, total = 0, rise
    while j <= n and mass > 1e-22 * total:
        rise = 1 + (j - level) / gap
        total += mass * rise * rise
        mass *= (n - j) * odds / (j + 1)
        j += 1
    j, mass = start, 1
    while j > lowest:
        mass *= j / ((n - j + 1) * odds)
        j -= 1
        rise = max(0.0, 1 + (j - level) / gap)
        total += mass * rise * rise
    return total


cdef double bentkus_quantile(const double* x) noexcept nogil:
    """ln(1 / alpha), n, variance, bound. Bisection below Bennett's quantile."""
    cdef double[3] bennett = [x[0], x[1] * x[2], x[3]]
    cdef double[4] at = [0, x[1], x[2], x[3]]
    cdef double low = 0, high = min(bennett_quantile(bennett), x[1] * x[3] * (1 + 1e-15))
    cdef int _iteration
    for _iteration in range(46):
        at[0] = (low + high) / 2
        if bentkus_log_tail(at) <= -x[0]:
            high = at[0]
        else:
            low = at[0]
    return high


cdef double linear_rate(const double* x) noexcept nogil:
    """epsilon, bound: the positive root of phi(lam b) = epsilon lam b^2, or just below it."""
    cdef double target = x[0] * x[1], y, low, high
    cdef int _iteration
    if target < 1e-17:
        return 2 * x[0] * (1 - 1e-15)
    low, high = 2 * target / (1 + 2 * target), min(2 * target, 709.0)
    for _iteration in range(64):
        y = (low + high) / 2
        if phi(y) <= target * y:
            low = y
        else:
            high = y
    return low / x[1] * (1 - 1e-14)
