# Limits and tests for a weighted average of independent units with different laws: what kernel.pyx offers.
from common.team cimport Team


# A row of `n_units` values in [0, 1] for each sample. A unit of weight 0 is absent.
cdef struct Samples:
    const double* values
    const double* weights
    const double* copies        # or NULL. Like `values`: how many independent units each stands for, from 1
    Py_ssize_t count, n_units
    Py_ssize_t weights_step     # from one sample's weights to the next: 0 if all share them

cdef struct Kernels:
    int (*lower_limits)(const Samples*, double u, double* out, Team*) noexcept nogil
    int (*log_pvalues)(const Samples*, double mean, double* out, Team*) noexcept nogil
