"""Limits and tests for weighted averages. Callers check the input and allocate the output."""
from suprema._kernels.runtime cimport Crew, attach
from weighted.api cimport Kernels, Samples

cdef const Kernels* kernels
attach("weighted", <const void**>&kernels)


cdef Samples samples_of(const double[:, ::1] values, const double[:, ::1] weights,
                        const double[:, ::1] copies) noexcept:
    cdef Py_ssize_t weights_step = 0 if weights.shape[0] == 1 else weights.shape[1]
    cdef const double* first_copies = NULL
    if copies is not None:
        first_copies = &copies[0, 0]
    return Samples(&values[0, 0], &weights[0, 0], first_copies, values.shape[0], values.shape[1], weights_step)


def lower_limits(const double[:, ::1] values not None, const double[:, ::1] weights not None,
                 const double[:, ::1] copies, double u, double[::1] out not None, Crew crew not None):
    cdef Samples samples = samples_of(values, weights, copies)
    cdef int status
    with nogil:
        status = kernels.lower_limits(&samples, u, &out[0], &crew.team)
    crew.check(status)


def log_pvalues(const double[:, ::1] values not None, const double[:, ::1] weights not None,
                const double[:, ::1] copies, double mean, double[::1] out not None, Crew crew not None):
    cdef Samples samples = samples_of(values, weights, copies)
    cdef int status
    with nogil:
        status = kernels.log_pvalues(&samples, mean, &out[0], &crew.team)
    crew.check(status)
