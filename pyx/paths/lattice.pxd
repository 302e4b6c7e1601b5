# The exact law of a walk on the integers, a step at a time.
from libc.stdint cimport int64_t
from libc.string cimport memset

cdef extern from * nogil:
    const double LEAST_MASS "1e-300"        # less would soon be subnormal, on which arithmetic is very slow


# The paths that have not crossed: `mass[k]` is the probability of the total `lowest + k`, for k below `size`.
cdef struct Lattice:
    double* mass
    Py_ssize_t lowest, size
    double* current         # the buffer that `mass` points into
    double* spare
    Py_ssize_t capacity     # of each buffer
    double crossed, dropped


cdef inline void drop_lowest(Lattice* lattice) noexcept nogil:
    lattice.dropped += lattice.mass[0]
    lattice.mass += 1
    lattice.lowest += 1
    lattice.size -= 1


cdef inline void convolve(Lattice* lattice, const int64_t* jumps, const double* probabilities, Py_ssize_t n_jumps,
                          int64_t multiple) noexcept nogil:
    """Add `multiple` times one of the rising `jumps`, the first of which is 0."""
    cdef Py_ssize_t k, i, growth = jumps[n_jumps - 1] * multiple
    cdef double* target
    cdef double probability
    while lattice.size + growth > lattice.capacity:
        drop_lowest(lattice)
    memset(lattice.spare, 0, (lattice.size + growth) * sizeof(double))
    cdef const double* mass = lattice.mass
    for k in range(n_jumps):
        target, probability = lattice.spare + jumps[k] * multiple, probabilities[k]
        for i in range(lattice.size):
            target[i] += probability * mass[i]
    lattice.current, lattice.spare = lattice.spare, lattice.current
    lattice.mass = lattice.current
    lattice.size += growth


cdef inline void absorb(Lattice* lattice, double level, double floor, double error, double share) noexcept nogil:
    """Take away the mass that has risen to `level` or fallen to `floor`, and the negligible mass at either end.

    A total t is known only to within `error + share * t`. Mass that this leaves on either side of a line is dropped.
    """
    cdef Py_ssize_t top
    cdef double total
    while lattice.size > 0:
        top = lattice.size - 1
        total = lattice.lowest + top
        if total * (1 - share) - error >= level:
            lattice.crossed += lattice.mass[top]
        elif total * (1 + share) + error >= level or lattice.mass[top] < LEAST_MASS:
            lattice.dropped += lattice.mass[top]
        else:
            break
        lattice.size -= 1
    while lattice.size > 0:
        total = lattice.lowest
        if total * (1 + share) + error <= floor:
            lattice.crossed += lattice.mass[0]
            lattice.mass[0] = 0
        elif total * (1 - share) - error > floor and lattice.mass[0] >= LEAST_MASS:
            break
        drop_lowest(lattice)
