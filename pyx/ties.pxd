# A walk on atoms meets a level exactly, so a total within rounding of the level counts as having crossed it.
from libc.math cimport INFINITY


cdef inline void lower_levels(const double* atoms, Py_ssize_t n_atoms, const double* scales, Py_ssize_t n_scales,
                              double* levels, Py_ssize_t n_levels) noexcept nogil:
    """`atoms` rise, and `scales` are those that a step can have, if they are known."""
    cdef double gap = INFINITY, smallest = INFINITY, slack
    cdef Py_ssize_t k
    for k in range(1, n_atoms):
        gap = min(gap, atoms[k] - atoms[k - 1])
    for k in range(n_scales):
        smallest = min(smallest, scales[k]) if scales[k] > 0 else smallest
    slack = 1e-9 * gap * smallest if gap < INFINITY and smallest < INFINITY else 0
    for k in range(n_levels):
        if levels[k] > 0:
            levels[k] = levels[k] * (1 - 1e-12) - min(slack, levels[k] / 2)
        else:
            levels[k] = levels[k] * (1 + 1e-12) - slack
