# The least q with kl(p, q) <= c, in z = ln(q / p). The divergence is convex in z, so Newton's steps from below
# never pass the root. Each lane stops by itself, and the loops are short so that their chains overlap.

cdef enum:
    ROOTS = 64


# Up to ROOTS problems, with rest = 1 - p, 0 < p <= 1 and 0 <= c < inf; and their answers, q / p and 1 - q / p.
cdef struct Roots:
    f64v[ROOTS >> 1] p, rest, c, ratio, gap


cdef void kl_roots(Roots* roots, Py_ssize_t n_vectors) noexcept nogil:
    """Rounding errs toward a lower q."""
    cdef f64v[ROOTS >> 1] z, active
    cdef f64v share, other, level, width, step, zero = splat_f64(0), one = splat_f64(1), lowest = splat_f64(-700)
    cdef Py_ssize_t v
    cdef unsigned any_active
    cdef int _iteration
    for v in range(n_vectors):
        share, other, level = roots.p[v], roots.rest[v], roots.c[v]
        # Three lower bounds on the divergence give three safe starts. With no `other` the first is exact.
        z[v] = (other * (logarithm(max_f64(other, splat_f64(1e-300))) - splat_f64(2e-16)) - level) / share
        width = min_f64(sqrt_f64((share + share) * level), sqrt_f64((other + other) * level) + (level + level)) / share
        z[v] = max_f64(where_less(width, one, log_one_plus(-min_f64(width, splat_f64(1 - 2e-16))), z[v]), z[v])
        active[v] = where_less(lowest, z[v], where_less(splat_f64(1e-300), other, one, zero), zero)
    for _iteration in range(100):
        for v in range(n_vectors):
            roots.gap[v] = -roots.p[v] * exp_less_one(max_f64(z[v], lowest), &roots.ratio[v])
        any_active = 0
        for v in range(n_vectors):
            other = roots.rest[v]
            step = -roots.p[v] * z[v] - other * log_one_plus(roots.gap[v] / other) - roots.c[v]
            step = step * (other + roots.gap[v]) / roots.gap[v]
            step = where_less(zero, step, where_less(step, -z[v], step * active[v], zero), zero)
            z[v] += step
            active[v] = where_less(z[v] * splat_f64(-1e-7), step, one, zero)
            any_active |= at_least_f64(active[v], one)
        if not any_active:
            break
    for v in range(n_vectors):
        z[v] = z[v] * splat_f64(1 + 1e-13) - splat_f64(6e-16) * roots.rest[v]
        roots.gap[v] = -exp_less_one(max_f64(z[v], lowest), &roots.ratio[v])
        roots.ratio[v] = where_less(lowest, z[v], roots.ratio[v], zero)
