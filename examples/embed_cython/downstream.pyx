"""A Cython module that runs suprema's bounds and kernels, none of which needs the GIL."""
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport free, malloc

cimport suprema.capi as capi


cdef check(int status):
    if status != capi.OK:
        raise ValueError(capi.message(status).decode())


def complexity(const double[:, :] values not None, uint64_t seed):
    """The first Rademacher supremum, the mean of 256, and a chaining bound from 64 centres."""
    cdef double[256] draws, radii
    cdef int64_t[256] argmax, order
    cdef const double* data = &values[0, 0]
    cdef Py_ssize_t n_centers, n = values.shape[0], m = values.shape[1]
    cdef double bound
    cdef int status
    with nogil:
        status = capi.rademacher_v2(data, capi.FLOAT64, n, m, values.strides[0], values.strides[1], NULL, seed, 256,
                                    False, draws, argmax)
        status = status or capi.farthest_first_v2(data, capi.FLOAT64, n, m, values.strides[0], values.strides[1], 0,
                                                  64, 0, order, radii, &n_centers, &bound)
    check(status)
    return draws[0], sum(draws) / 256, bound


def crossings(Py_ssize_t n_steps, double level, uint64_t seed):
    """How many of 1,000 normal walks reach the level."""
    cdef double[1000] total, variance, maximum
    cdef int64_t[1000] crossed_at
    cdef double scale = 1
    cdef int status
    with nogil:
        status = capi.simulate_v2(capi.NORMAL, NULL, NULL, 0, capi.FIXED, &scale, 1, &level, 1, n_steps, seed, 0, 1000,
                                  total, variance, maximum, crossed_at, NULL)
    check(status)
    return sum([step >= 0 for step in crossed_at])


def watch(const double[:] scores not None):
    """The limits on the mean of the scores, valid wherever their stream was stopped."""
    cdef double[3] interval
    cdef Py_ssize_t i
    cdef void* monitor = malloc(capi.monitor_size())
    if monitor == NULL:
        raise MemoryError
    try:
        check(capi.monitor_init(monitor, capi.monitor_size(), capi.MIXTURE, 0, 1, 0.05, capi.TWO_SIDED, 0))
        for i in range(scores.shape[0]):
            check(capi.monitor_update(monitor, scores[i]))
        check(capi.monitor_read(monitor, interval, NULL))
    finally:
        free(monitor)
    return interval[1], interval[2]
