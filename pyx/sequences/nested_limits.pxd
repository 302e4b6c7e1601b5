# The running intersection of a sequence's intervals, by a closed form or by betting.
from libc.stdint cimport int64_t

from sequences.api cimport CHUNK, Sequence, SequenceSettings
from sequences.bets cimport Bets
from sequences.betting cimport fold_products, forget_watched, narrow_nodes, place_bet, raise_limit, start_bettor

cdef extern from * nogil:
    const double SUM_ROUNDING "2e-16"       # the relative error that each addition can leave in a total

cdef enum:
    FOLD_STEPS = 64     # between folds of a bettor's products, which can neither overflow nor vanish in so few


cdef inline void certain_limits(const SequenceSettings* settings, double step, double total,
                                double* limits) noexcept nogil:
    """Without replacement, the rows seen bound the mean outright. The factors cover the rounding of `total`."""
    limits[0] = max(limits[0], total * (1 - SUM_ROUNDING * step) / settings.population)
    limits[1] = max(limits[1], (step - total * (1 + SUM_ROUNDING * step)) / settings.population - 2 * SUM_ROUNDING)


cdef inline Py_ssize_t closed_form_steps(const SequenceSettings* settings, Sequence* state, Bets* bets,
                                         Py_ssize_t count, double* lower, double* mirrored) noexcept nogil:
    """Fill the lower limits of x and of 1 - x. Returns how many steps left the interval non-empty."""
    cdef double[CHUNK] weights, terms, masses
    cdef double[2] limits = [state.limits[0], state.limits[1]]
    cdef double weighted = state.weighted, mass = state.weights, penalty = state.penalty, unseen, inverse
    cdef double u = settings.u, population = settings.population
    cdef bint want_lower = settings.want_lower, want_upper = settings.want_upper
    cdef Py_ssize_t i
    for i in range(count):
        terms[i], weights[i] = bets.size[i] * bets.x[i], bets.size[i]
    if population:
        for i in range(count):
            unseen = population - state.count - i
            terms[i] += bets.size[i] * bets.before[i] / unseen
            weights[i] *= population / unseen
    # The running sums have a loop of their own, so that the loops on either side can use vectors.
    for i in range(count):
        weighted, mass, penalty = weighted + terms[i], mass + weights[i], penalty + bets.penalty[i]
        lower[i], mirrored[i], masses[i] = weighted - (u + penalty), weighted + (u + penalty), mass
    for i in range(count):
        inverse = 1 / masses[i]
        lower[i] = lower[i] * inverse if want_lower else 0
        mirrored[i] = 1 - mirrored[i] * inverse if want_upper else 0
    state.weighted, state.weights, state.penalty = weighted, mass, penalty
    for i in range(count):
        limits[0], limits[1] = max(limits[0], lower[i]), max(limits[1], mirrored[i])
        if population:
            certain_limits(settings, state.count + i + 1, bets.before[i] + bets.x[i], limits)
        if limits[0] > 1 - limits[1]:
            return i
        lower[i], mirrored[i] = limits[0], limits[1]
    state.limits[0], state.limits[1] = limits[0], limits[1]
    return count


cdef inline Py_ssize_t betting_steps(const SequenceSettings* settings, Sequence* state, Bets* bets, Py_ssize_t count,
                                     double* lower, double* mirrored) noexcept nogil:
    """As `closed_form_steps`. Without replacement, the mean of the unseen rows is stretch * mu - shift."""
    cdef double* limits = state.limits
    cdef double[2] old
    cdef double stretch = 1, shift = 0, unseen, x, seen = state.count
    cdef Py_ssize_t i, side, first_side = 0 if settings.want_lower else 1, end_side = 2 if settings.want_upper else 1
    cdef bint moved
    if seen == 0:
        for side in range(first_side, end_side):
            start_bettor(&state.bettors[side], settings.u)
    for i in range(count):
        moved = settings.population != 0        # the certain limits move with every row
        for side in range(first_side, end_side):
            if settings.population:
                unseen = settings.population - seen
                stretch = settings.population / unseen
                shift = (seen - bets.before[i] if side else bets.before[i]) / unseen
            x = 1 - bets.x[i] if side else bets.x[i]
            if place_bet(&state.bettors[side], limits[side], x, bets.size[i], stretch, shift):
                limits[side], moved = raise_limit(&state.bettors[side], limits[side], settings.u), True
        seen += 1
        if moved:
            old[0], old[1] = limits[0], limits[1]
            if settings.population:
                certain_limits(settings, seen, bets.before[i] + bets.x[i], limits)
            if limits[0] > 1 - limits[1]:
                return i
            for side in range(first_side, end_side):
                if limits[side] != old[side]:
                    forget_watched(&state.bettors[side])
                narrow_nodes(&state.bettors[side], limits[side], 1 - limits[1 - side])
        if <int64_t>seen % FOLD_STEPS == 0:
            for side in range(first_side, end_side):
                fold_products(&state.bettors[side])
        lower[i], mirrored[i] = limits[0], limits[1]
    return count
