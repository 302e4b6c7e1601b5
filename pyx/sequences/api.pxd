# Confidence sequences: what kernel.pyx offers, and the structs that it takes.
#
# Values are rescaled to x in [0, 1]. Each *side* finds a lower limit: side 0 for x, and side 1 for the *mirrored*
# value 1 - x, which gives the upper limit for x.
from libc.math cimport INFINITY

from common.table cimport Table
from common.team cimport Team
from suprema._kernels.sequences cimport MIXTURE

cdef struct SequenceSettings:
    int method
    bint want_lower, want_upper
    double u                # ln(1 / alpha) for one side of one column
    double low, high        # a mixture's lower limit alone, with replacement, may have an infinite `high`
    double population       # 0: with replacement

cdef enum:
    NODES = 128             # candidate means whose wealth is tracked; part of the stored format
    STAKES = 16             # of the mixture; part of the stored format
    CHUNK = 64      # values taken at once: enough to fill the lanes, and few enough to keep their arrays on the stack

# One side of a mixture sequence. The wealth of stake j is product[j] * 2^power[j]. See mixture.pxd.
cdef struct Wealth:
    double[STAKES] product, power

# One side of a betting sequence. See betting.pxd.
cdef struct Bettor:
    double origin, spacing      # node k is the mean origin + k * spacing
    # The wealth at the present limit is `watched` times exp(watched_log + u). It reaches exp(u) at `watched_bar`.
    double watched, watched_log, watched_bar
    double[NODES] product, log_wealth, sag      # the wealth at a node is product * exp(log_wealth)

# All doubles, and all 0 at the start. Pickled monitors hold this: a change needs a new format version.
cdef struct Sequence:
    double count, empty_after, drift_after, total, squares      # `_after`: that many rows, or 0 for not yet
    double weighted, weights, penalty                           # the sums of the closed forms
    double[2] limits        # the nested ones, before any widening for drift
    Bettor[2] bettors       # a mixture has two of Wealth here, and its state ends with them

# With no upper end, the first positive values set the unit that stands in for the width of the support. The bets start
# after them. `total` then adds up values that are not rescaled, and this takes the place of the closed forms' sums.
cdef struct Unit:
    double size, n_positive, n_bets

cdef enum:
    UNIT_ROWS = 8           # with fewer, a skewed stream too often gets a unit that is far too small
    MOST_UNITS = 1 << 24    # a larger value is lowered to this, so that no product overflows


cdef inline bint is_uncapped(const SequenceSettings* settings) noexcept nogil:
    return settings.high == INFINITY


cdef inline double largest_entry(const SequenceSettings* settings) noexcept nogil:
    """With no upper end, one that keeps `total` finite."""
    return 1e290 if is_uncapped(settings) else settings.high


cdef inline Unit* unit_of(const Sequence* state) noexcept nogil:
    return <Unit*>&state.weighted


cdef inline Wealth* wealth_of(const Sequence* state, int side) noexcept nogil:
    return <Wealth*>state.bettors + side


cdef inline Py_ssize_t state_bytes(int method) noexcept nogil:
    return sizeof(Sequence) - 2 * (sizeof(Bettor) - sizeof(Wealth)) if method == MIXTURE else sizeof(Sequence)


# A monitor keeps `latest`, its lower and upper limit. `take` and `take_table` leave a mixture's for `refresh` to find.
cdef struct Kernels:
    void (*take)(const SequenceSettings*, Sequence*, const double* x, Py_ssize_t count, double* latest) noexcept nogil
    int (*take_table)(const SequenceSettings*, Sequence*, const Table*, double* latest, Team*) noexcept nogil
    void (*refresh)(const SequenceSettings*, const Sequence*, double* latest) noexcept nogil
    int (*observe_table)(const SequenceSettings*, Sequence*, const Table*, double* lower, double* upper,
                         Team*) noexcept nogil
