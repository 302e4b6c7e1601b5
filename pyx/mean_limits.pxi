# Limits on a mean or a variance, and the anchored width.

cpdef double kl_upper(double p, double c) noexcept nogil:
    """The largest q with kl(p, q) <= c."""
    cdef double[8] share, rest, level, ratio, gap
    cdef Py_ssize_t k
    if p >= 1 or c == INFINITY:
        return 1
    for k in range(8):
        share[k], rest[k], level[k] = 1 - p, p, c
    kernels[0].kl_roots(share, rest, level, 1, ratio, gap)
    return min(1.0, p + (1 - p) * gap[0])


cdef void moment_lowers(const double* rows, Py_ssize_t count, double* out) noexcept nogil:
    """The moment bound on the mean of non-negative data, for up to ROOTS rows of (mean, mean square, c).

    Raising the mean square is always valid.
    """
    cdef double[ROOTS] share, rest, level, ratio, gap
    cdef const double* row
    cdef Py_ssize_t k
    for k in range((count + 7) // 8 * 8):
        row = rows + 3 * min(k, count - 1)
        share[k] = min(1.0, row[0] * row[0] / (row[1] * (1 + 1e-13))) if row[0] >= 1e-140 else 1   # squares underflow
        rest[k], level[k] = 1 - share[k], row[2]
    kernels[0].kl_roots(share, rest, level, count, ratio, gap)
    for k in range(count):
        out[k] = rows[3 * k] * ratio[k] if rows[3 * k] >= 1e-140 else 0


cdef double log_hinge(double total, double n, double q, double* slope) noexcept nogil:
    """ln of the least E(a - X)+ / (a - total), for binomial X, and its derivative in q."""
    cdef double top = floor(total), a = top + 1, odds = q / (1 - q)
    cdef double j = top, mass = 1, s0 = 0, s1 = 0, s2 = 0
    # s_k sums (a - j)^k P(X = j) / P(X = top) over j < a.
    while j >= 0 and mass * (a - j) > 1e-18 * s1:
        s0 += mass
        s1 += mass * (a - j)
        s2 += mass * (a - j) * (a - j)
        mass *= j / ((n - j + 1) * odds)
        j -= 1
    mass = 1
    while a < n:
        mass *= (n - a + 1) * odds / a
        if (s1 + s0 + mass) * (a - total) >= s1 * (a + 1 - total):
            break
        s0 += mass
        s2 += 2 * s1 + s0
        s1 += s0
        a += 1
    slope[0] = (a - n * q - s2 / s1) / (q * (1 - q))
    return log_binomial_pmf(top, n, q, 1 - q) + log(s1 / (a - total)) + 1e-12


cdef double hinge_upper(double total, double n, double u) noexcept nogil:
    """Newton's steps down from the kl bound, keeping only points that are shown to be valid."""
    cdef double slope, excess, safe = kl_upper(total / n, u / n), q = min(safe, 1 - 1e-15), step
    cdef int _iteration
    if total >= n:
        return 1
    for _iteration in range(60):
        excess = log_hinge(total, n, q, &slope) + u
        if not excess <= 0:
            break
        safe = q
        step = excess / slope
        if not 1e-13 * q < step < q - total / n:
            break
        q -= step * (1 - 1e-4)
    return safe


cpdef double variance_upper(double sample_variance, double width, double n, double u) noexcept nogil:
    """An upper bound on the variance of values in an interval of length `width`."""
    cdef double half_square = width * width / 2
    if n < 2:
        return half_square / 2
    return half_square * min(0.5, kl_upper(max(0.0, sample_variance) / half_square, u / floor(n / 2)))


cdef double least_chernoff(double level, double w0, double w1, double rate) noexcept nogil:
    """min over lam of (level + w0 phi(lam) + w1 phi(rate lam)) / lam. Any lam is valid."""
    cdef double x, step, lam = min(sqrt(2 * level / (w0 + w1 * rate * rate)), (1 + log1p(level / w1)) / rate)
    cdef int _iteration
    for _iteration in range(50):
        x = rate * lam
        step = (w0 * (lam * expm1(lam) - phi(lam)) + w1 * (x * expm1(x) - phi(x)) - level) / (
            w0 * lam * exp(lam) + w1 * rate * x * exp(x))
        lam -= step
        if step < 1e-5 * lam:
            break
    return (level + w0 * phi(lam) + w1 * phi(rate * lam)) / lam


def anchored_width(const double[::1] variances, const double[::1] covariances, double anchor_variance,
                   double n, double log_m, double u0, double u1):
    """The anchored bound, failing with probability exp(-u0) + exp(-u1)."""
    cdef double t, b, largest, best = INFINITY, u = u1 + log(12)
    cdef double anchor = variance_upper(anchor_variance, 1, n, u)
    cdef Py_ssize_t j, level
    for level in range(11):
        t = 2 ** (-level / 2.0)
        b = 2 - t
        largest = -INFINITY
        for j in range(variances.shape[0]):
            largest = max(largest, variances[j] - 2 * (1 - t) * covariances[j])
        largest = variance_upper(largest + (1 - t) * (1 - t) * anchor_variance, b, n, u)
        best = min(best, least_chernoff((u0 + t * log_m) / n, (1 - t) * anchor, t * largest / (b * b), b / t))
    return best


cdef double kl_upper_of(const double* x) noexcept nogil:
    return kl_upper(x[0], x[1])


cdef double hinge_upper_of(const double* x) noexcept nogil:
    return hinge_upper(x[0], x[1], x[2])


cdef double moment_log_pvalue(const double* x) noexcept nogil:
    """mean, mean square, n, mu: ln of the p-value for "the mean of this non-negative data is at most mu"."""
    if x[3] < 0 or (x[3] == 0 and x[0] > 0):
        return -INFINITY
    if x[0] <= x[3] or x[0] < 1e-140:
        return 0
    cdef double p = min(1.0, x[0] * x[0] / (x[1] * (1 + 1e-13))), q = p * x[3] / x[0]
    if q < 1e-300:
        return -x[2] * max(0.0, p * (log(x[0]) - log(x[3]) - 1))
    return -x[2] * (q * bennett_h((p - q) / q) + (1 - q) * bennett_h((q - p) / (1 - q)))


cdef double ternary_lower(const double* x) noexcept nogil:
    """Shares of wins and of losses, ln(1 / alpha) / n: a lower bound on the mean of a difference in {-1, 0, 1}.

    The best bet's log-wealth is convex in mu, so Newton's steps up from the moment bound stay valid.
    """
    cdef double wins = x[0], losses = x[1], draws = max(0.0, 1 - wins - losses), mean = 2 * wins + draws
    cdef double[3] moments = [mean, 4 * wins + draws, x[2]]
    cdef double mu, safe, a, b, bet, excess
    cdef int _iteration
    moment_lowers(moments, 1, &mu)
    safe = mu
    for _iteration in range(50 if mu > 1e-300 else 0):
        a = -mu * (1 - mu) * (2 - mu)
        b = (1 - mu) * (2 - mu) * (1 - losses) - mu * (2 - mu) * (1 - draws) - mu * (1 - mu) * (1 - wins)
        bet = 2 * (mean - mu) / (sqrt(max(0.0, b * b - 4 * a * (mean - mu))) - b)
        bet = bet if 0 < bet < 1 / mu else 1 / mu
        excess = wins * log1p(bet * (2 - mu)) + draws * log1p(bet * (1 - mu)) - x[2]
        if losses > 0:
            excess += losses * log1p(-bet * mu)
        if not excess >= 0:
            break
        safe = mu
        if excess < 1e-11 * bet:
            break
        mu += excess / bet * (1 - 1e-4)
    return safe - 1


def scale_limits(const double[::1] total not None, const double[::1] n not None, const double[::1] of_rest,
                 const double[::1] of_x, double low, double high, double[:, ::1] out not None):
    """Fill rows of means, lower and upper limits, from upper limits for 1 - x and for x; None is no limit."""
    cdef double mean, width = high - low
    cdef double margin = 4e-16 * max(fabs(low), fabs(high))     # covers the rounding of these lines
    cdef Py_ssize_t j
    for j in range(total.shape[0]):
        out[0, j] = mean = min(low + width * (total[j] / n[j]), high)
        out[1, j] = low if of_rest is None else min(max(high - (width * of_rest[j] + margin), low), mean)
        out[2, j] = high if of_x is None else max(min(low + (width * of_x[j] + margin), high), mean)
