# The default sequence: a mixture of constant stakes, which holds the average of the means however they drift.
# docs/theory/sequences.md has the proof.
#
# The wealth of stake s is the product of 1 + s x over the rows. After t rows a mean m is ruled out if the sum over the
# stakes of weight * wealth / (1 + s m)^t is above exp(u). The limits depend on the present state alone, so a monitor
# finds them only when they are read. Lanes run across the stakes.
from libc.stdint cimport int64_t

from common.integers cimport ceil_div
from common.lane_math cimport exp_less_one, logarithm, small_integer
from common.simd cimport LANES64, f64v, largest_f64, max_f64, splat_f64, sum_eight, u64v
from sequences.api cimport (CHUNK, MOST_UNITS, STAKES, Sequence, SequenceSettings, UNIT_ROWS, Unit, Wealth, is_uncapped,
                            unit_of, wealth_of)
from sequences.nested_limits cimport SUM_ROUNDING, certain_limits

cdef extern from * nogil:
    # Stake j is 16 / 3^j, with the weight (j + 1) / 2^(j + 2). The stored format depends on the stakes.
    """
    #define FOUR_STAKES(first) first, first / 3, first / 9, first / 27
    static const double STAKE[] = {FOUR_STAKES(16.0), FOUR_STAKES(16.0 / 81), FOUR_STAKES(16.0 / 6561),
                                   FOUR_STAKES(16.0 / 531441)};
    #define FOUR_WEIGHTS(j) (j + 1.0) / (4 << j), (j + 2.0) / (8 << j), (j + 3.0) / (16 << j), (j + 4.0) / (32 << j)
    static const double WEIGHT[] = {FOUR_WEIGHTS(0), FOUR_WEIGHTS(4), FOUR_WEIGHTS(8), FOUR_WEIGHTS(12)};
    """
    const double* STAKE
    const double* WEIGHT
    const double LN_2 "0.6931471805599453"
    # Its exponential adds nothing to a sum near 1, and is far from the subnormal numbers, which are slow.
    const double LEAST_EXPONENT "(-600.0)"
    # Each row adds a few roundings to the logarithm of a term, whose size grows by at most ln 17. This covers them.
    const double ROUNDING_PER_ROW "1e-14"
    const double UNCAPPED_ROUNDING_PER_ROW "8e-14"      # there a factor is under 17^7
    # Newton's method leaves about the square of the excess that it starts from: here a millionth of an interval.
    const double LAST_STEP_EXCESS "1.003"

cdef enum:
    STAKE_VECTORS = STAKES // LANES64
    ROWS_PER_CARRY = 64     # a factor is at most 17, so a product of so many is far from overflowing
    MOST_STEPS = 8          # a cap only: two or three are taken, and every step gives a safe limit


# The search for a lower limit, for each of up to CHUNK moments of one side.
cdef struct Searches:
    double[CHUNK][STAKES] log_term      # ln(weight * wealth) - u
    double[CHUNK] rows, limit

# The sums that turn a limit on the average of the means into one on a finite population's mean.
cdef struct Drawn:
    double rows, total, stretch, shift


cdef inline void start_wealth(Wealth* wealth) noexcept nogil:
    cdef int j
    for j in range(STAKES):
        wealth.product[j], wealth.power[j] = 1, 0


cdef inline void settle(Wealth* wealth, double x, bint carry) noexcept nogil:
    """Multiply by one row's factors. To `carry` moves a product's exponent into `power`, which rounds nothing."""
    cdef f64v product
    cdef int v
    for v in range(STAKE_VECTORS):
        product = (<f64v*>wealth.product)[v] * (splat_f64(1) + (<const f64v*>STAKE)[v] * splat_f64(x))
        if carry:
            (<f64v*>wealth.power)[v] += small_integer(<u64v>product >> 52) - splat_f64(1023)
            product = <f64v>((<u64v>product & 0x000FFFFFFFFFFFFFULL) | 0x3FF0000000000000ULL)
        (<f64v*>wealth.product)[v] = product


cdef inline void take_uncapped(Sequence* state, double x) noexcept nogil:
    cdef Unit* unit = unit_of(state)
    if unit.n_positive < UNIT_ROWS:
        unit.size = max(unit.size, x)
        unit.n_positive += x > 0
    else:
        settle(wealth_of(state, 0), min(x / unit.size, <double>MOST_UNITS), True)
        unit.n_bets += 1
    state.count += 1
    state.total += x


cdef inline void take_row(const SequenceSettings* settings, Sequence* state, double value) noexcept nogil:
    cdef double x = (value - settings.low) / (settings.high - settings.low), unseen = settings.population - state.count
    cdef bint carry = <int64_t>state.count % ROWS_PER_CARRY == ROWS_PER_CARRY - 1
    if state.count == 0:
        start_wealth(wealth_of(state, 0))
        start_wealth(wealth_of(state, 1))
    if is_uncapped(settings):
        take_uncapped(state, value - settings.low)
        return
    if settings.population:     # this row's mean is (population * mu - total) / unseen
        state.weights += settings.population / unseen
        state.weighted += state.total / unseen
    settle(wealth_of(state, 0), x, carry)
    settle(wealth_of(state, 1), 1 - x, carry)
    state.count += 1
    state.total += x


cdef inline void note_moment(const SequenceSettings* settings, const Sequence* state, Searches* searches,
                             Drawn* drawn, Py_ssize_t i) noexcept nogil:
    """Make the present state moment i of both sides' searches."""
    cdef double rounding = UNCAPPED_ROUNDING_PER_ROW if is_uncapped(settings) else ROUNDING_PER_ROW
    cdef double n_bets = unit_of(state).n_bets if is_uncapped(settings) else state.count
    cdef f64v bar = splat_f64(settings.u + rounding * (state.count + settings.u))
    cdef const Wealth* wealth
    cdef int side, v
    drawn[i] = Drawn(state.count, state.total, state.weights, state.weighted)
    for side in range(0 if settings.want_lower else 1, 2 if settings.want_upper else 1):
        wealth, searches[side].rows[i] = wealth_of(state, side), n_bets
        for v in range(STAKE_VECTORS):
            (<f64v*>searches[side].log_term[i])[v] = (
                logarithm((<const f64v*>wealth.product)[v] * (<const f64v*>WEIGHT)[v])
                + ((<const f64v*>wealth.power)[v] * splat_f64(LN_2) - bar))


cdef inline double best_single_stake(const double* log_term, double rows) noexcept nogil:
    """The largest mean that one term rules out alone. From there on no term exceeds 1, so none can overflow."""
    cdef f64v best = splat_f64(0), exponent, unused
    cdef int v
    for v in range(STAKE_VECTORS):
        exponent = max_f64((<const f64v*>log_term)[v] * splat_f64(1 / rows), splat_f64(LEAST_EXPONENT))
        best = max_f64(best, exp_less_one(exponent, &unused) / (<const f64v*>STAKE)[v])
    return largest_f64(best)


cdef inline double sum_over_stakes(f64v* terms) noexcept nogil:
    """In one order for any width of vector. It spoils the terms."""
    cdef int v
    for v in range(STAKE_VECTORS // 2):
        terms[v] += terms[v + STAKE_VECTORS // 2]
    return sum_eight(terms)


cdef inline void search(Searches* searches, Py_ssize_t count) noexcept nogil:
    """Newton's method on the logarithm of the sum, which is convex and falls, so that no step passes the root.

    Each stage runs over all the moments that are still open, so that the processor can overlap their long chains of
    arithmetic.
    """
    cdef double[CHUNK][STAKES] exponents
    cdef double[CHUNK] totals, slopes, logs
    cdef Py_ssize_t[CHUNK] open_moments
    cdef f64v[STAKES] terms, rates
    cdef Py_ssize_t i, k, v, n_open = count, n_left
    cdef f64v factor
    for i in range(count):
        searches.limit[i], open_moments[i] = best_single_stake(searches.log_term[i], searches.rows[i]), i
    for _ in range(MOST_STEPS):
        for k in range(n_open):
            i = open_moments[k]
            for v in range(STAKE_VECTORS):
                factor = splat_f64(1) + (<const f64v*>STAKE)[v] * splat_f64(searches.limit[i])
                (<f64v*>exponents[k])[v] = max_f64(
                    (<f64v*>searches.log_term[i])[v] - splat_f64(searches.rows[i]) * logarithm(factor),
                    splat_f64(LEAST_EXPONENT))
        for k in range(n_open):
            i = open_moments[k]
            for v in range(STAKE_VECTORS):
                factor = splat_f64(1) + (<const f64v*>STAKE)[v] * splat_f64(searches.limit[i])
                exp_less_one((<f64v*>exponents[k])[v], &terms[v])
                rates[v] = terms[v] * ((<const f64v*>STAKE)[v] / factor)
            totals[k], slopes[k] = sum_over_stakes(terms), searches.rows[i] * sum_over_stakes(rates)
        for k in range(n_open, ceil_div(n_open, LANES64) * LANES64):
            totals[k] = 1
        for v in range(ceil_div(n_open, LANES64)):
            (<f64v*>logs)[v] = logarithm((<f64v*>totals)[v])
        n_left = 0
        for k in range(n_open):
            i = open_moments[k]
            if totals[k] > 1:
                searches.limit[i] += logs[k] * totals[k] / slopes[k]
            open_moments[n_left] = i
            n_left += totals[k] > LAST_STEP_EXCESS
        n_open = n_left
        if n_open == 0:
            break


cdef inline void for_population(const SequenceSettings* settings, const Drawn* drawn, double* lower,
                                double* mirrored) noexcept nogil:
    """The means of the rows so far add up to stretch * mu - shift. The limits also keep the sample mean inside."""
    cdef double[2] limits
    cdef double rounding = 3 * SUM_ROUNDING * (drawn.rows + 1), mean = drawn.total / drawn.rows
    limits[0] = min((drawn.rows * lower[0] + drawn.shift) / drawn.stretch, mean) - rounding
    limits[1] = 1 - max((drawn.rows * (1 - mirrored[0]) + drawn.shift) / drawn.stretch, mean) - rounding
    certain_limits(settings, drawn.rows, drawn.total, limits)
    lower[0], mirrored[0] = limits[0], limits[1]


cdef inline void find_limits(const SequenceSettings* settings, const Sequence* state, Searches* searches,
                             const Drawn* drawn, Py_ssize_t count, double* lower, double* mirrored) noexcept nogil:
    cdef Py_ssize_t i
    if settings.want_lower:
        search(&searches[0], count)
    if settings.want_upper:
        search(&searches[1], count)
    for i in range(count):
        lower[i] = searches[0].limit[i] if settings.want_lower else 0
        mirrored[i] = searches[1].limit[i] if settings.want_upper else 0
        if settings.population:
            for_population(settings, &drawn[i], &lower[i], &mirrored[i])
        elif is_uncapped(settings):     # until the unit is set the limit is 0, so the latest unit serves every moment
            lower[i] = min(lower[i] * unit_of(state).size, drawn[i].total / drawn[i].rows)


cdef inline void mixture_steps(const SequenceSettings* settings, Sequence* state, const double* values,
                               Py_ssize_t count, double* lower, double* mirrored) noexcept nogil:
    """Take up to CHUNK values, and fill the lower limits of x and of 1 - x after each."""
    cdef Searches[2] searches
    cdef Drawn[CHUNK] drawn
    cdef Py_ssize_t i
    for i in range(count):
        take_row(settings, state, values[i])
        note_moment(settings, state, searches, drawn, i)
    find_limits(settings, state, searches, drawn, count, lower, mirrored)


cdef inline void mixture_now(const SequenceSettings* settings, const Sequence* state, double* lower,
                             double* mirrored) noexcept nogil:
    """The same limits after the last row taken. There must be one."""
    cdef Searches[2] searches
    cdef Drawn drawn
    note_moment(settings, state, searches, &drawn, 0)
    find_limits(settings, state, searches, &drawn, 1, lower, mirrored)
