# Time-uniform boundaries at one point. The first argument is the accumulated variance; none of them falls as it grows.

cdef double linear_boundary(const double* x) noexcept nogil:
    return in_lanes("linear_boundary", x, 3)


cdef double stitched_boundary(const double* x) noexcept nogil:
    return in_lanes("stitched_boundary", x, 7)


cdef double normal_boundary(const double* x) noexcept nogil:
    return in_lanes("normal_boundary", x, 3)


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
    cdef double growth = log1p(v / rho) if v < 1e300 * rho else log(v) - log(rho)
    cdef double level = x[3] + growth / 2 + x[4] - error + stirling_error(rho / c / c)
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
