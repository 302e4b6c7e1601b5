# Limits on a mean or a variance, and the anchored width.

cpdef double kl_upper(double p, double c) noexcept nogil:
    """The largest q with kl(p, q) <= c."""
    cdef double[2] arguments = [p, c]
    return in_lanes("kl_upper", arguments, 2)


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


def anchored_width(const double[::1] x not None, const double[::1] xx not None, const double[::1] xg not None, double n,
                   double u0, double u1):
    """The anchored bound from the sums of each column, failing with probability exp(-u0) + exp(-u1)."""
    cdef Py_ssize_t level, m = x.shape[0]
    cdef double[N_SHARES] shares, largest
    cdef double t, b, squares, divisor = max(n - 1, 1), best = INFINITY, u = u1 + log(N_SHARES + 1)
    for level in range(N_SHARES):
        shares[level] = 2 ** (-level / 2.0)
    squares = kernels[0].anchor_squares(&x[0], &xx[0], &xg[0], m, n, shares, largest)
    cdef double anchor = variance_upper(squares / divisor, 1, n, u)
    for level in range(N_SHARES):
        t, b = shares[level], 2 - shares[level]
        squares = variance_upper(largest[level] / divisor, b, n, u)
        best = min(best, least_chernoff((u0 + t * log(m)) / n, (1 - t) * anchor, t * squares / (b * b), b / t))
    return best


cdef double hinge_upper_of(const double* x) noexcept nogil:
    return hinge_upper(x[0], x[1], x[2])


def scale_limits(const double[::1] total not None, const double[::1] n not None, const double[::1] of_rest,
                 const double[::1] of_x, double below, double above, double low, double high,
                 double[:, ::1] out not None):
    """Fill rows of means, lower and upper limits, from upper limits for 1 - x and for x; None is no limit.

    The limits on x also lie within `below` and `above` of its mean.
    """
    cdef double mean, lower, upper, width = high - low
    cdef double margin = 4e-16 * max(fabs(low), fabs(high))     # covers the rounding of these lines
    cdef bint has_lower = of_rest is not None, has_upper = of_x is not None
    cdef Py_ssize_t j
    for j in range(total.shape[0]):
        mean = total[j] / n[j]
        lower = min(of_rest[j] if has_lower else INFINITY, 1 - mean + below)
        upper = min(of_x[j] if has_upper else INFINITY, mean + above)
        out[0, j] = mean = min(low + width * mean, high)
        out[1, j] = min(max(high - (width * lower + margin), low), mean)
        out[2, j] = max(min(low + (width * upper + margin), high), mean)
