# Limits and p-values for a mean, for up to ROOTS columns at once. Each is a LaneFormula; see formulas.pxi.

cdef void kl_uppers(const f64v** x, Py_ssize_t n_vectors, f64v* out) noexcept nogil:
    """p, c: the largest q with kl(p, q) <= c."""
    cdef Roots roots
    cdef f64v one = splat_f64(1)
    cdef Py_ssize_t v
    for v in range(n_vectors):
        roots.p[v], roots.rest[v] = where_less(x[0][v], one, one - x[0][v], one), x[0][v]
        roots.c[v] = min_f64(x[1][v], splat_f64(1e200))
    kl_roots(&roots, n_vectors)
    for v in range(n_vectors):
        out[v] = where_less(x[0][v], one, min_f64(x[0][v] + roots.p[v] * roots.gap[v], one), one)


cdef inline f64v moment_share(f64v total, f64v squares, f64v n) noexcept nogil:
    """The squared mean over the mean square, which it is always valid to raise. 1 where squares underflow."""
    cdef f64v share = min_f64(total * total / (n * squares * splat_f64(1 + 1e-13)), splat_f64(1))
    return where_less(total, n * splat_f64(1e-140), splat_f64(1), share)


cdef void moment_lowers(const f64v** x, Py_ssize_t n_vectors, f64v* out) noexcept nogil:
    """The sum, the sum of squares, n, ln(1 / alpha): the moment bound on the mean of non-negative data."""
    cdef Roots roots
    cdef f64v mean
    cdef Py_ssize_t v
    for v in range(n_vectors):
        roots.p[v], roots.c[v] = moment_share(x[0][v], x[1][v], x[2][v]), x[3][v] / x[2][v]
        roots.rest[v] = splat_f64(1) - roots.p[v]
    kl_roots(&roots, n_vectors)
    for v in range(n_vectors):
        mean = x[0][v] / x[2][v]
        out[v] = where_less(mean, splat_f64(1e-140), splat_f64(0), mean * roots.ratio[v])


cdef void moment_log_pvalues(const f64v** x, Py_ssize_t n_vectors, f64v* out) noexcept nogil:
    """The sum, the sum of squares, n, mu: for "the mean of this non-negative data is at most mu"."""
    cdef f64v mean, mu, p, q, found, zero = splat_f64(0), one = splat_f64(1), never = splat_f64(-INFINITY)
    cdef Py_ssize_t v
    for v in range(n_vectors):
        mean, mu, p = x[0][v] / max_f64(x[2][v], one), x[3][v], moment_share(x[0][v], x[1][v], x[2][v])
        q = max_f64(p * mu / mean, splat_f64(1e-300))
        found = -x[2][v] * (q * bennett_h((p - q) / q) + (one - q) * bennett_h((q - p) / (one - q)))
        found = where_less(mean, splat_f64(1e-140), zero, min_f64(found, zero))
        out[v] = where_less(mu, mean, where_less(zero, mu, found, never), zero)


cdef void ternary_lowers(const f64v** x, Py_ssize_t n_vectors, f64v* out) noexcept nogil:
    """Wins, losses, n, ln(1 / alpha): a lower bound on the mean of a difference in {-1, 0, 1}.

    The best bet's log-wealth is convex in mu, so Newton's steps up from the moment bound stay valid.
    """
    cdef f64v[ROOTS] totals, squares, safe, next_mu
    cdef const f64v* shifted[4]
    cdef f64v wins, losses, draws, mean, mu, a, b, bet, excess
    cdef f64v zero = splat_f64(0), one = splat_f64(1), two = splat_f64(2)
    cdef Py_ssize_t v
    cdef unsigned active
    cdef int _iteration
    for v in range(n_vectors):
        draws = x[2][v] - x[0][v] - x[1][v]
        totals[v], squares[v] = two * x[0][v] + draws, splat_f64(4) * x[0][v] + draws
    shifted[0], shifted[1], shifted[2], shifted[3] = &totals[0], &squares[0], x[2], x[3]
    moment_lowers(shifted, n_vectors, safe)
    memcpy(next_mu, safe, n_vectors * VECTOR)
    for _iteration in range(50):        # a lane that has stopped holds 0
        active = 0
        for v in range(n_vectors):
            wins, losses, mean, mu = x[0][v] / x[2][v], x[1][v] / x[2][v], totals[v] / x[2][v], next_mu[v]
            draws = max_f64(one - wins - losses, zero)
            a = -mu * (one - mu) * (two - mu)
            b = ((one - mu) * (two - mu) * (one - losses) - mu * (two - mu) * (one - draws)
                 - mu * (one - mu) * (one - wins))
            bet = two * (mean - mu) / (sqrt_f64(max_f64(b * b - splat_f64(4) * a * (mean - mu), zero)) - b)
            bet = where_less(zero, bet, min_f64(bet, one / mu), one / mu)
            excess = (wins * log_one_plus(bet * (two - mu)) + draws * log_one_plus(bet * (one - mu)) - x[3][v] / x[2][v]
                      + where_less(zero, losses, losses * log_one_plus(max_f64(-bet * mu, -one)), zero))
            excess = where_less(splat_f64(1e-300), mu, max_f64(excess, -one), -one)
            safe[v] = where_less(excess, zero, safe[v], mu)
            next_mu[v] = where_less(splat_f64(1e-11) * bet, excess, mu + excess / bet * splat_f64(1 - 1e-4), zero)
            active |= at_least_f64(next_mu[v], splat_f64(1e-300))
        if not active:
            break
    for v in range(n_vectors):
        out[v] = safe[v] - one
