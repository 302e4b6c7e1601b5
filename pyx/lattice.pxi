# The exact crossing probability of a walk on the integers.
from libc.stdint cimport int64_t


def lattice_crossing(const int64_t[::1] jumps not None, const double[::1] probabilities not None,
                     const int64_t[:] multiples not None, const double[:] limits not None,
                     double[:, ::1] space not None):
    """Step k adds `multiples[k]` times one of the rising `jumps`, the first of which is 0.

    Returns the mass that reached `limits`, and the mass dropped for being under 1e-300 or out of `space`.
    """
    cdef double* mass = &space[0, 0]
    cdef double* moved = &space[1, 0]
    cdef double* target
    cdef double crossed = 0, dropped = 0, weight
    cdef Py_ssize_t step, k, i, grown, low = 0, size = 1, origin = 0    # mass[low] is the state `origin`
    mass[0] = 1
    for step in range(limits.shape[0]):
        with nogil:
            grown = jumps[jumps.shape[0] - 1] * multiples[step]
            while size + grown > space.shape[1]:
                dropped += mass[low]
                low, origin, size = low + 1, origin + 1, size - 1
            for i in range(size + grown):
                moved[i] = 0
            for k in range(jumps.shape[0]):
                target, weight = moved + jumps[k] * multiples[step], probabilities[k]
                for i in range(size):
                    target[i] += weight * mass[low + i]
            mass, moved, low, size = moved, mass, 0, size + grown
            while size > 0 and (origin + size - 1 >= limits[step] or mass[size - 1] < 1e-300):
                size -= 1
                if origin + size >= limits[step]:
                    crossed += mass[size]
                else:
                    dropped += mass[size]
            while size > 0 and mass[low] < 1e-300:
                dropped += mass[low]
                low, origin, size = low + 1, origin + 1, size - 1
        if size == 0:
            break
        PyErr_CheckSignals()
    return crossed, dropped


def allow_for_ties(const double[::1] atoms not None, const double[::1] scales not None, double[::1] levels not None):
    lower_levels(&atoms[0], atoms.shape[0], &scales[0], scales.shape[0], &levels[0], levels.shape[0])
