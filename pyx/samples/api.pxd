# The test of a weighted sum of the means of independent samples: what kernel.pyx offers.
from common.team cimport Team

cdef enum:
    N_CELLS = 16


# A sample of values in [0, 1], whose range is cut into equal cells. A scatter is a sum of squares about the mean.
cdef struct Cells:
    double n, average           # Python reads these two
    double scatter, least, greatest
    double blur                 # more than the rounding error of `average`, and of any of `means`
    double n_occupied           # those cells come first; the others have a count of 0
    double[N_CELLS] counts, means, scatters, leasts, greatests

# For each of `count` columns, the hypothesis that the weighted sum of its k samples' means is at most theta.
# A negative weight stands for its absolute value, on 1 minus the sample.
cdef struct Tests:
    const Cells* cells          # this and the next three have k entries for each column
    const double* weights
    const double* box_lower
    const double* box_upper
    const double* thetas
    double* logits              # of lam. NaN asks for a search, and is replaced by the best that was found.
    Py_ssize_t count, k
    double ball_exponent        # the ball may fail with probability exp(-ball_exponent)

cdef struct Kernels:
    int (*summarise)(const double* values, Py_ssize_t count, Py_ssize_t length, Cells* out, Team*) noexcept nogil
    int (*log_bounds)(const Tests*, double* out, Team*) noexcept nogil
