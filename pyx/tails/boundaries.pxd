# Time-uniform boundaries (Howard, Ramdas, McAuliffe and Sekhon, 2021); inequalities/boundaries.py states them.
#
# v is the accumulated variance, and u is ln(1 / alpha). No boundary falls as v grows, which the simulator relies on.
from libc.math cimport INFINITY, M_PI, erfc, exp, fabs, log, sqrt

from common.lane_math cimport log_of_any
from common.simd cimport f64v, max_f64, splat_f64, sqrt_f64
from common.special cimport log1p_gap, log_growth, stirling_error
from tails.functions cimport hypotenuse, log_growths


cdef enum:
    MOST_GAMMA_STEPS = 100      # a guard: Newton's method needs a handful

# SciPy's regularised lower incomplete gamma function. The last argument is Cython's own, and is 0.
ctypedef double (*IncompleteGamma)(double a, double x, int skip_dispatch) noexcept nogil


cdef inline f64v linear_boundary(f64v v, f64v slope, f64v intercept) noexcept nogil:
    return slope * v + intercept


cdef inline f64v log_one_plus_ratio(f64v v, f64v unit) noexcept nogil:
    """ln(1 + v / unit)."""
    return log_growths(splat_f64(1), v, unit, v / unit)


cdef inline f64v stitched_boundary(f64v v, f64v v_min, f64v log_eta, f64v s, f64v first_level, f64v k1,
                                   f64v k2_c) noexcept nogil:
    """`first_level` is ln(zeta(s) / (alpha ln(eta)^s))."""
    v = max_f64(v_min, v)
    cdef f64v level = s * log_of_any(log_eta + log_one_plus_ratio(v - v_min, v_min)) + first_level
    return hypotenuse(k2_c * level, k1 * sqrt_f64(v) * sqrt_f64(level)) + k2_c * level


cdef inline f64v normal_boundary(f64v v, f64v rho, f64v u) noexcept nogil:
    return sqrt_f64(v + rho) * sqrt_f64(log_one_plus_ratio(v, rho) + 2 * u)


cdef inline double gamma_boundary(double v, double rho, double c, double u, double log_prior_mass,
                                  IncompleteGamma gammainc) noexcept nogil:
    """`log_prior_mass` is ln gammainc(r, r), for r = rho / c^2.

    The unknown is y, the boundary times c / (v + rho). The mixture is log-convex, so Newton's steps end above the root.
    """
    cdef double a = min((v + rho) / c / c, 1e100), error = stirling_error(a)
    cdef double level = u + log_growth(1, v, rho) / 2 + log_prior_mass - error + stirling_error(rho / c / c)
    cdef double y = sqrt(2 * max(level, 1.0) / a) + 2 * max(level, 1.0) / (3 * a), gap, mass, step
    cdef int _step
    if v + rho == INFINITY:
        return INFINITY
    for _step in range(MOST_GAMMA_STEPS):
        gap = a * log1p_gap(y)
        if a > 1e8:     # a (1 + y) would lose y's digits, and the normal limit with one correction is within 1e-14
            mass = 1 - erfc(sqrt(gap)) / 2 + exp(-gap) / (3 * sqrt(2 * M_PI * a)) * (1 - y / 4)
        elif gap < 40:
            mass = gammainc(a, a * (1 + y), 0)
        else:           # it is within e^-40 of 1
            mass = 1
        step = (gap + log(mass) - level) * (1 + y) / (a * y + sqrt(a / (2 * M_PI)) * exp(-gap - error) / mass)
        y -= step
        if fabs(step) < 1e-6 * y:
            break
    return y * sqrt(a) * sqrt(v + rho) * (1 + 1e-11)        # covers the error left by a last step of 1e-6
