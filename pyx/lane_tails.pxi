# Tail bounds and boundaries in closed form. Each is a LaneFormula; see formulas.pxi.
# A log tail's first argument is t, a quantile's is alpha, and a boundary's is the accumulated variance.

cdef inline f64v as_log_tail(f64v t, f64v found) noexcept nogil:
    found = where_less(t, splat_f64(INFINITY), min_f64(found, splat_f64(0)), splat_f64(-INFINITY))
    return where_less(splat_f64(0), t, found, splat_f64(0))


cdef inline f64v as_quantile(f64v alpha, f64v found) noexcept nogil:
    """A sum that is surely 0 still reaches t = 0, so the level stays above it. An overflow errs upward."""
    found = max_f64(min_f64(found, splat_f64(INFINITY)), splat_f64(5e-324))
    return where_less(alpha, splat_f64(1), found, splat_f64(0))


cdef void gaussian_log_tails(const f64v** x, Py_ssize_t n_vectors, f64v* out) noexcept nogil:
    """length, offset: offset - 2 (t / length)^2."""
    cdef f64v ratio
    cdef Py_ssize_t v
    for v in range(n_vectors):
        ratio = x[0][v] / x[1][v]
        out[v] = as_log_tail(x[0][v], x[2][v] - splat_f64(2) * ratio * ratio)


cdef void gaussian_quantiles(const f64v** x, Py_ssize_t n_vectors, f64v* out) noexcept nogil:
    cdef Py_ssize_t v
    for v in range(n_vectors):
        out[v] = as_quantile(x[0][v], x[1][v] * sqrt_f64((x[2][v] - any_logarithm(x[0][v])) * splat_f64(0.5)))


cdef void bernstein_log_tails(const f64v** x, Py_ssize_t n_vectors, f64v* out) noexcept nogil:
    """variance, bound."""
    cdef Py_ssize_t v
    for v in range(n_vectors):
        out[v] = as_log_tail(x[0][v], x[0][v] / (x[1][v] / x[0][v] + x[2][v] * splat_f64(1.0 / 3)) * splat_f64(-0.5))


cdef void bernstein_quantiles(const f64v** x, Py_ssize_t n_vectors, f64v* out) noexcept nogil:
    cdef f64v u, linear
    cdef Py_ssize_t v
    for v in range(n_vectors):
        u = -any_logarithm(x[0][v])
        linear = x[2][v] * (u * splat_f64(1.0 / 3))
        out[v] = as_quantile(x[0][v], linear + hypotenuse(linear, sqrt_f64(u + u) * sqrt_f64(x[1][v])))


cdef void bousquet_quantiles(const f64v** x, Py_ssize_t n_vectors, f64v* out) noexcept nogil:
    cdef f64v u
    cdef Py_ssize_t v
    for v in range(n_vectors):
        u = -any_logarithm(x[0][v])
        out[v] = as_quantile(x[0][v], sqrt_f64((u + u) * x[1][v]) + x[2][v] * (u * splat_f64(1.0 / 3)))


cdef inline f64v log_growth(f64v a, f64v b, f64v c) noexcept nogil:
    """ln(1 + a b / c), even if the ratio overflows."""
    cdef f64v ratio = a * (b / c), found = log_one_plus(ratio), huge = splat_f64(1e100)
    if at_least_f64(ratio, huge):
        return where_less(ratio, huge, found, any_logarithm(a) + any_logarithm(b) - any_logarithm(c))
    return found


cdef inline f64v bennett_log_tail(f64v t, f64v variance, f64v bound, f64v* growth) noexcept nogil:
    cdef f64v slope = t / variance, ratio = where_less(splat_f64(0), bound, bound * slope, splat_f64(0))
    growth[0] = log_growth(bound, t, variance)
    return where_less(ratio, splat_f64(0.01), -t * slope * bennett_series(ratio),
                      t / bound * (splat_f64(1) - growth[0] - where_less(ratio, splat_f64(1e100), growth[0] / ratio,
                                                                         splat_f64(0))))


cdef void bennett_log_tails(const f64v** x, Py_ssize_t n_vectors, f64v* out) noexcept nogil:
    """variance, bound."""
    cdef f64v growth
    cdef Py_ssize_t v
    for v in range(n_vectors):
        out[v] = as_log_tail(x[0][v], where_less(splat_f64(0), x[1][v],
                                                 bennett_log_tail(x[0][v], x[1][v], x[2][v], &growth),
                                                 splat_f64(-INFINITY)))


cdef void bennett_quantiles(const f64v** x, Py_ssize_t n_vectors, f64v* out) noexcept nogil:
    """Newton's steps fall from Bernstein's quantile, and stay above the root."""
    cdef f64v[ROOTS] u
    cdef f64v step, growth, zero = splat_f64(0)
    cdef Py_ssize_t v
    cdef unsigned moved
    cdef int _iteration
    bernstein_quantiles(x, n_vectors, out)
    for v in range(n_vectors):
        u[v] = -any_logarithm(x[0][v])
    for _iteration in range(100):
        moved = 0
        for v in range(n_vectors):
            step = (-bennett_log_tail(out[v], x[1][v], x[2][v], &growth) - u[v]) * x[2][v]
            step = where_less(splat_f64(1e-15), growth, step / growth, zero)
            step = where_less(out[v] * splat_f64(1e-15), step, where_less(step, out[v], step, zero), zero)
            out[v] -= step
            moved |= at_least_f64(step, splat_f64(5e-324))
        if not moved:
            break
    for v in range(n_vectors):
        out[v] = as_quantile(x[0][v], where_less(zero, x[1][v], out[v] * splat_f64(1 + 1e-14), zero))


cdef void cantelli_log_tails(const f64v** x, Py_ssize_t n_vectors, f64v* out) noexcept nogil:
    """variance."""
    cdef Py_ssize_t v
    for v in range(n_vectors):
        out[v] = as_log_tail(x[0][v], -log_growth(x[0][v], x[0][v], x[1][v]))


cdef void cantelli_quantiles(const f64v** x, Py_ssize_t n_vectors, f64v* out) noexcept nogil:
    cdef Py_ssize_t v
    for v in range(n_vectors):
        out[v] = as_quantile(x[0][v], sqrt_f64(x[1][v] * (splat_f64(1) - x[0][v])) / sqrt_f64(x[0][v]))


cdef void exponential_log_tails(const f64v** x, Py_ssize_t n_vectors, f64v* out) noexcept nogil:
    """rate."""
    cdef Py_ssize_t v
    for v in range(n_vectors):
        out[v] = as_log_tail(x[0][v], -x[1][v] * x[0][v])


cdef void exponential_quantiles(const f64v** x, Py_ssize_t n_vectors, f64v* out) noexcept nogil:
    cdef Py_ssize_t v
    for v in range(n_vectors):
        out[v] = as_quantile(x[0][v], -any_logarithm(x[0][v]) / x[1][v])


cdef void linear_boundaries(const f64v** x, Py_ssize_t n_vectors, f64v* out) noexcept nogil:
    """slope, intercept."""
    cdef Py_ssize_t v
    for v in range(n_vectors):
        out[v] = x[1][v] * x[0][v] + x[2][v]


cdef void stitched_boundaries(const f64v** x, Py_ssize_t n_vectors, f64v* out) noexcept nogil:
    """v_min, ln eta, s, ln(zeta(s) / (alpha ln(eta)^s)), k1, k2 c."""
    cdef f64v w, level
    cdef Py_ssize_t v
    for v in range(n_vectors):
        w = max_f64(x[0][v], x[1][v])
        out[v] = x[2][v] + log_growth(splat_f64(1), w - x[1][v], x[1][v])
    for v in range(n_vectors):
        w, level = max_f64(x[0][v], x[1][v]), x[3][v] * any_logarithm(out[v]) + x[4][v]
        out[v] = hypotenuse(x[5][v] * sqrt_f64(w) * sqrt_f64(level), x[6][v] * level) + x[6][v] * level


cdef void normal_boundaries(const f64v** x, Py_ssize_t n_vectors, f64v* out) noexcept nogil:
    """rho, ln(1 / alpha)."""
    cdef Py_ssize_t v
    for v in range(n_vectors):
        out[v] = log_growth(splat_f64(1), x[0][v], x[1][v]) + splat_f64(2) * x[2][v]
    for v in range(n_vectors):
        out[v] = sqrt_f64(x[0][v] + x[1][v]) * sqrt_f64(out[v])
