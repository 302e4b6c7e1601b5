# Tail bounds and boundaries in closed form: what kernel.pyx offers.


# The formulas of classical.pxd and boundaries.pxd that work in lanes.
cdef enum ClosedForm:
    GAUSSIAN_LOG_TAIL, GAUSSIAN_QUANTILE
    BERNSTEIN_LOG_TAIL, BERNSTEIN_QUANTILE
    BENNETT_LOG_TAIL, BENNETT_QUANTILE, BOUSQUET_QUANTILE
    CANTELLI_LOG_TAIL, CANTELLI_QUANTILE
    EXPONENTIAL_LOG_TAIL, EXPONENTIAL_QUANTILE
    LINEAR_BOUNDARY, STITCHED_BOUNDARY, NORMAL_BOUNDARY

# Its value at point i is `values[i * step]`, so a constant has the step 0.
cdef struct Argument:
    const double* values
    Py_ssize_t step

cdef struct Kernels:
    void (*fill)(ClosedForm, const Argument*, int n_arguments, bint exponentiate, Py_ssize_t count,
                 double* out) noexcept nogil
