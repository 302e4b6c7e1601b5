# Time-uniform boundaries. The first argument is the accumulated variance; none of them falls as it grows.

cdef double linear_boundary(const double* x) noexcept nogil:
    """v, slope, intercept."""
    return x[1] * x[0] + x[2]


cdef double stitched_boundary(const double* x) noexcept nogil:
    """v, v_min, ln eta, s, ln(zeta(s) / (alpha ln(eta)^s)), k1, k2 c."""
    cdef double w = max(x[0], x[1]), level = x[3] * log(x[2] + (log(w) - log(x[1]))) + x[4]
    return hypot(x[5] * sqrt(w) * sqrt(level), x[6] * level) + x[6] * level


cdef inline double log_growth(double v, double rho) noexcept nogil:
    return log1p(v / rho) if v < 1e300 * rho else log(v) - log(rho)


cdef double normal_boundary(const double* x) noexcept nogil:
    """v, rho, ln(1 / alpha)."""
    return sqrt(x[0] + x[1]) * sqrt(log_growth(x[0], x[1]) + 2 * x[2])


cdef double (*incomplete_gamma)(double, double, int) noexcept nogil


cdef load_incomplete_gamma():
    global incomplete_gamma
    if incomplete_gamma == NULL:
        from scipy import LowLevelCallable
        from scipy.special import cython_special
        found = LowLevelCallable.from_cython(cython_special, "gammainc").function
        incomplete_gamma = <double (*)(double, double, int) noexcept nogil>PyCapsule_GetPointer(
            found, PyCapsule_GetName(found))


cdef double gamma_boundary(const double* x) noexcept nogil:
    """v, rho, c, ln(1 / alpha), ln P(r, r). The mixture is log-convex, so Newton's steps end above the root."""
    cdef double v = x[0], rho = x[1], c = x[2]
    cdef double a = min((v + rho) / c / c, 1e100), error = stirling_error(a)
    cdef double level = x[3] + log_growth(v, rho) / 2 + x[4] - error + stirling_error(rho / c / c)
    cdef double y = sqrt(2 * max(level, 1.0) / a) + 2 * max(level, 1.0) / (3 * a), gap, mass, step
    cdef int _iteration
    if v + rho == INFINITY:
        return INFINITY
    for _iteration in range(100):
        gap = a * log1p_gap(y)
        if a > 1e8:     # a (1 + y) would lose y's digits, and the normal limit with one correction is within 1e-14
            mass = 1 - erfc(sqrt(gap)) / 2 + exp(-gap) / (3 * sqrt(2 * M_PI * a)) * (1 - y / 4)
        else:
            mass = incomplete_gamma(a, a * (1 + y), 0) if gap < 40 else 1
        step = (gap + log(mass) - level) * (1 + y) / (a * y + sqrt(a / (2 * M_PI)) * exp(-gap - error) / mass)
        y -= step
        if fabs(step) < 1e-6 * y:
            break
    return y * sqrt(a) * sqrt(v + rho) * (1 + 1e-11)
