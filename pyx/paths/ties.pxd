# A walk on atoms meets a level exactly, so a total within rounding of the level counts as having crossed it.
from libc.math cimport INFINITY, fabs

# A total is rounded relative to its own size, and near 0 relative to the steps that made it. Both allowances are
# far above that rounding. Each is capped by the other's length, so that a level far above the steps, or a step far
# above the level, cannot pass off a real shortfall as rounding.
cdef extern from * nogil:
    const double SHARE_OF_LEVEL "1e-12"
    const double MOST_OF_RANGE "1e-3"
    const double SHARE_OF_GAP "1e-9"
    const double MOST_OF_LEVEL "1e-6"


cdef inline void lower_levels(const double* atoms, Py_ssize_t n_atoms, const double* scales, Py_ssize_t n_scales,
                              double* levels, Py_ssize_t n_levels) noexcept nogil:
    """`atoms` rise, and `scales` are those that a step can have, if they are known."""
    cdef double gap = INFINITY, smallest = INFINITY, largest = 0, for_steps = 0, most = INFINITY, least_size = 0, size
    cdef double bottom = atoms[0], top = atoms[n_atoms - 1]
    cdef Py_ssize_t k
    for k in range(1, n_atoms):
        gap = min(gap, atoms[k] - atoms[k - 1])
    for k in range(n_scales):
        if scales[k] > 0:
            smallest, largest = min(smallest, scales[k]), max(largest, scales[k])
    if gap < INFINITY and largest > 0:
        for_steps, most = SHARE_OF_GAP * gap * smallest, MOST_OF_RANGE * (top - bottom) * largest
        least_size = (top - bottom if bottom == 0 or top == 0 else min(fabs(bottom), fabs(top))) * smallest
    for k in range(n_levels):
        # A level at 0 has no size to go by, so a step's stands in. One above 0 stays there, or every path would start
        # crossed.
        size = levels[k] if levels[k] > 0 else max(-levels[k], least_size)
        if size < INFINITY:
            levels[k] -= min(SHARE_OF_LEVEL * fabs(levels[k]), most) + min(for_steps, MOST_OF_LEVEL * size)
