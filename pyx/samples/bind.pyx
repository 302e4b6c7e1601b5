"""The test of a weighted sum of means. Callers check the input and allocate the output."""
from samples.api cimport Cells, Kernels, Tests
from suprema._kernels.runtime cimport Crew, attach

cdef const Kernels* kernels
attach("samples", <const void**>&kernels)

CELLS_SIZE = sizeof(Cells) // sizeof(double)


def summarise(const double[:, ::1] values not None, double[:, ::1] out not None, Crew crew not None):
    """Each row of `values` is a sample, in which NaN is skipped. It gets a row of CELLS_SIZE in `out`."""
    cdef int status
    with nogil:
        status = kernels.summarise(&values[0, 0], values.shape[0], values.shape[1], <Cells*>&out[0, 0], &crew.team)
    crew.check(status)


def log_bounds(const double[:, :, ::1] cells not None, const double[:, ::1] weights not None,
               const double[:, ::1] box_lower not None, const double[:, ::1] box_upper not None, double ball_exponent,
               const double[::1] thetas not None, double[::1] logits not None, double[::1] out not None,
               Crew crew not None):
    """For each column, ln U at its theta and its logit of lam; see api.pxd. A NaN theta costs nothing, and gets 0."""
    cdef Tests tests = Tests(<const Cells*>&cells[0, 0, 0], &weights[0, 0], &box_lower[0, 0], &box_upper[0, 0],
                             &thetas[0], &logits[0], cells.shape[0], cells.shape[1], ball_exponent)
    cdef int status
    with nogil:
        status = kernels.log_bounds(&tests, &out[0], &crew.team)
    crew.check(status)
