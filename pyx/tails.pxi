# Tail bounds that need a sum or a search. Each takes its arguments as an array, in the order given.

cdef double bentkus_log_tail(const double* x) noexcept nogil:
    """t, n, variance, bound. In units where the comparison sum is a binomial X, and t is `level`."""
    cdef double t = x[0], n = x[1]
    cdef double[3] bennett = [t, n * x[2], x[3]]
    cdef double odds = x[2] / x[3] / x[3], p = odds / (1 + odds), rest = 1 / (1 + odds)
    if t <= 0:
        return 0
    if t > n * x[3] or t == INFINITY:
        return -INFINITY
    if not 1e-100 < odds < 1e100:
        return in_lanes("bennett_log_tail", bennett, 3)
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
    """alpha, n, variance, bound. Bisection below Bennett's quantile."""
    cdef double[3] bennett = [x[0], x[1] * x[2], x[3]]
    cdef double[4] at = [0, x[1], x[2], x[3]]
    cdef double low = 0, high = min(in_lanes("bennett_quantile", bennett, 3), x[1] * x[3] * (1 + 1e-15))
    cdef int _iteration
    for _iteration in range(46):
        at[0] = (low + high) / 2
        if bentkus_log_tail(at) <= log(x[0]):
            high = at[0]
        else:
            low = at[0]
    return max(high, 5e-324 * (x[0] < 1))


cdef double linear_rate(const double* x) noexcept nogil:
    """epsilon, bound: the positive root of phi(lam b) = epsilon lam b^2, or just below it."""
    cdef double target = min(x[0] * x[1], 1e300), y, low, high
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
