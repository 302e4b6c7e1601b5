# The predictable bets of Waudby-Smith and Ramdas (2024), for a chunk of values. They are worked out in vector lanes
# across time, and no result depends on where the chunks start.
#
# The running mean and variance start from one imagined value, with mean 1/2 and variance 1/4.
from common.integers cimport ceil_div
from common.lane_math cimport logarithm
from common.simd cimport COUNTING, LANES64, f64v, min_f64, splat_f64, sqrt_f64
from sequences.api cimport CHUNK, Sequence, SequenceSettings
from suprema._kernels.sequences cimport EMPIRICAL_BERNSTEIN, HOEFFDING


cdef struct Bets:
    double[CHUNK] x, before, size, penalty      # `before` sums the earlier x
    double[CHUNK] residual, squares             # each x's squared error, and the sum of the earlier ones


cdef inline void size_bets(const SequenceSettings* settings, Sequence* state, const double* values, Py_ssize_t count,
                           Bets* bets) noexcept nogil:
    cdef double total = state.total, running = state.squares
    cdef Py_ssize_t i, v, n_vectors = ceil_div(count, LANES64)
    cdef f64v step, size, error, squares, one = splat_f64(1), half = splat_f64(0.5)
    cdef double low = settings.low, width = settings.high - settings.low
    for i in range(count):
        bets.x[i] = (values[i] - low) / width
    for i in range(count):
        bets.before[i] = total
        total += bets.x[i]
    for i in range(count, n_vectors * LANES64):     # the spare lanes of the last vector
        bets.x[i] = bets.before[i] = bets.squares[i] = 0
    if settings.method != HOEFFDING:
        for v in range(n_vectors):
            step = splat_f64(state.count + 1 + v * LANES64) + (<f64v*>COUNTING)[0]
            error = (<f64v*>bets.x)[v] - (half + (<f64v*>bets.before)[v] + (<f64v*>bets.x)[v]) / (step + one)
            (<f64v*>bets.residual)[v] = error * error
        for i in range(count):
            bets.squares[i] = running
            running += bets.residual[i]
    for v in range(n_vectors):
        step = splat_f64(state.count + 1 + v * LANES64) + (<f64v*>COUNTING)[0]
        if settings.method == HOEFFDING:
            size = min_f64(sqrt_f64(splat_f64(8 * settings.u) / (step * logarithm(step + one))), one)
            (<f64v*>bets.penalty)[v] = size * size * splat_f64(0.125)
        else:
            squares = splat_f64(0.25) + (<f64v*>bets.squares)[v]
            size = sqrt_f64(splat_f64(2 * settings.u) / (logarithm(step + one) * squares))
        if settings.method == EMPIRICAL_BERNSTEIN:
            size = min_f64(size, half)
            error = (<f64v*>bets.x)[v] - (half + (<f64v*>bets.before)[v]) / step
            (<f64v*>bets.penalty)[v] = error * error * (-logarithm(one - size) - size)
        (<f64v*>bets.size)[v] = size
    state.total, state.squares = total, running
