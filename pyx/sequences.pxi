# Confidence sequences. A chunk's bets are worked out in vector lanes across time; no result depends on
# where the chunks start.

cdef struct Bets:
    double[CHUNK] x, before, size, penalty      # `before` sums the earlier x


cdef void size_bets(const SequenceSettings* settings, Sequence* state, const double* values, Py_ssize_t count,
                    Bets* bets) noexcept nogil:
    cdef double[CHUNK] residual, squares
    cdef double total = state.total, running = state.squares
    cdef Py_ssize_t i, v, n_vectors = ceil_div(count, LANES64)
    cdef f64v step, size, error, one = splat_f64(1), half = splat_f64(0.5)
    cdef double low = settings.low, width = settings.high - settings.low
    for i in range(count):
        bets.x[i] = (values[i] - low) / width
    for i in range(count):
        bets.before[i] = total
        total += bets.x[i]
    for i in range(count, n_vectors * LANES64):
        bets.x[i] = bets.before[i] = squares[i] = 0
    if settings.method != HOEFFDING:
        for v in range(n_vectors):
            step = splat_f64(state.count + 1 + v * LANES64) + (<f64v*>COUNTING)[0]
            error = (<f64v*>bets.x)[v] - (half + (<f64v*>bets.before)[v] + (<f64v*>bets.x)[v]) / (step + one)
            (<f64v*>residual)[v] = error * error
        for i in range(count):
            squares[i] = running
            running += residual[i]
    for v in range(n_vectors):
        step = splat_f64(state.count + 1 + v * LANES64) + (<f64v*>COUNTING)[0]
        if settings.method == HOEFFDING:
            size = min_f64(sqrt_f64(splat_f64(8 * settings.u) / (step * logarithm(step + one))), one)
            (<f64v*>bets.penalty)[v] = size * size * splat_f64(0.125)
        else:
            error = splat_f64(0.25) + (<f64v*>squares)[v]
            size = sqrt_f64(splat_f64(2 * settings.u) / (logarithm(step + one) * error))
        if settings.method == EMPIRICAL_BERNSTEIN:
            size = min_f64(size, half)
            error = (<f64v*>bets.x)[v] - (half + (<f64v*>bets.before)[v]) / step
            (<f64v*>bets.penalty)[v] = error * error * (-logarithm(one - size) - size)
        (<f64v*>bets.size)[v] = size
    state.total, state.squares = total, running


cdef inline void certain_limits(const SequenceSettings* settings, double step, double total,
                                double* limits) noexcept nogil:
    """Without replacement, the rows seen bound the mean outright. The factors cover the rounding of `total`."""
    limits[0] = max(limits[0], total * (1 - 2e-16 * step) / settings.population)
    limits[1] = max(limits[1], (step - total * (1 + 2e-16 * step)) / settings.population - 4e-16)


cdef Py_ssize_t closed_form_steps(const SequenceSettings* settings, Sequence* state, Bets* bets, Py_ssize_t count,
                                  double* lower, double* rest) noexcept nogil:
    """Fill the lower limits of x and of 1 - x. Returns how many steps left the interval non-empty."""
    cdef double[CHUNK] weights, terms, masses
    cdef double[2] limits = [state.limits[0], state.limits[1]]
    cdef double weighted = state.weighted, mass = state.weights, penalty = state.penalty, left
    cdef double u = settings.u, population = settings.population
    cdef bint want_lower = settings.want_lower, want_upper = settings.want_upper
    cdef Py_ssize_t i
    for i in range(count):
        terms[i], weights[i] = bets.size[i] * bets.x[i], bets.size[i]
    for i in range(count if population else 0):
        left = population - state.count - i
        terms[i] += bets.size[i] * bets.before[i] / left
        weights[i] *= population / left
    for i in range(count):
        weighted, mass, penalty = weighted + terms[i], mass + weights[i], penalty + bets.penalty[i]
        lower[i], rest[i], masses[i] = weighted - (u + penalty), weighted + (u + penalty), mass
    for i in range(count):
        left = 1 / masses[i]
        lower[i], rest[i] = lower[i] * left if want_lower else 0, 1 - rest[i] * left if want_upper else 0
    state.weighted, state.weights, state.penalty = weighted, mass, penalty
    for i in range(count):
        limits[0], limits[1] = max(limits[0], lower[i]), max(limits[1], rest[i])
        if population:
            certain_limits(settings, state.count + i + 1, bets.before[i] + bets.x[i], limits)
        if limits[0] > 1 - limits[1]:
            return i
        lower[i], rest[i] = limits[0], limits[1]
    state.limits[0], state.limits[1] = limits[0], limits[1]
    return count


cdef Py_ssize_t betting_steps(const SequenceSettings* settings, Sequence* state, Bets* bets, Py_ssize_t count,
                              double* lower, double* rest) noexcept nogil:
    cdef double* limits = state.limits
    cdef double[2] old
    cdef double stretch = 1, left, shift = 0, seen = state.count
    cdef Py_ssize_t i, side, first_side = not settings.want_lower, end_side = 1 + settings.want_upper
    cdef bint moved
    for side in range(first_side, end_side if seen == 0 else 0):
        start_bettor(&state.bettors[side], settings.u)
    for i in range(count):
        moved = settings.population != 0
        for side in range(first_side, end_side):
            if settings.population:
                left = settings.population - seen
                stretch, shift = settings.population / left, (seen - bets.before[i] if side else bets.before[i]) / left
            if place_bet(&state.bettors[side], limits[side], 1 - bets.x[i] if side else bets.x[i], bets.size[i],
                         stretch, shift):
                limits[side], moved = raise_limit(&state.bettors[side], limits[side], settings.u), True
        seen += 1
        if moved:
            old[0], old[1] = limits[0], limits[1]
            if settings.population:
                certain_limits(settings, seen, bets.before[i] + bets.x[i], limits)
            if limits[0] > 1 - limits[1]:
                return i
            for side in range(first_side, end_side):
                if limits[side] != old[side]:       # the wealth there is unknown, so look at the next step
                    state.bettors[side].watched_log, state.bettors[side].watched_bar = 1000, 0
                narrow_nodes(&state.bettors[side], limits[side], 1 - limits[1 - side])
        for side in range(first_side, end_side if <int64_t>seen % CHUNK == 0 else 0):
            fold_products(&state.bettors[side])
        lower[i], rest[i] = limits[0], limits[1]
    return count


cdef void observe(const SequenceSettings* settings, Sequence* state, const double* x, Py_ssize_t count,
                  double* lower, double* upper) noexcept nogil:
    """Take up to CHUNK values, all within the support, and write the limits after each."""
    cdef Bets bets
    cdef Py_ssize_t i, alive = 0
    cdef double low = settings.low, high = settings.high
    cdef double lower_width = (high - low) * settings.want_lower, upper_width = (high - low) * settings.want_upper
    cdef double margin = 4e-16 * max(fabs(low), fabs(high))
    size_bets(settings, state, x, count, &bets)
    if not state.empty_after:
        if settings.method == BETTING:
            alive = betting_steps(settings, state, &bets, count, lower, upper)
        else:
            alive = closed_form_steps(settings, state, &bets, count, lower, upper)
        if alive < count:
            state.empty_after = state.count + alive + 1
    state.count += count
    for i in range(alive):
        lower[i] = max(low, low + lower_width * lower[i] - margin)
        upper[i] = min(high, high - upper_width * upper[i] + margin)
    for i in range(alive, count):
        lower[i] = upper[i] = NAN


cdef struct SequenceJob:
    const SequenceSettings* settings
    Sequence* states
    const Table* table
    double* lower
    double* upper
    Team* team


cdef int observe_column(void* data, Py_ssize_t column, int worker) noexcept nogil:
    cdef const SequenceJob* job = <const SequenceJob*>data
    cdef double[CHUNK] x
    cdef Py_ssize_t chunk, count, i, n = job.table.n_rows
    cdef double low = job.settings.low, high = job.settings.high
    cdef int good = True
    for chunk in range(ceil_div(n, CHUNK)):
        count = min(CHUNK, n - chunk * CHUNK)
        read_column(job.table, chunk * CHUNK, count, column, &x[0])
        for i in range(count):
            good &= (x[i] >= low) & (x[i] <= high)
        if not good:
            return NOT_FINITE
        observe(job.settings, job.states + column, x, count, job.lower + column * n + chunk * CHUNK,
                job.upper + column * n + chunk * CHUNK)
        if chunk % 256 == 255 and stopped(job.team, worker, 256 * CHUNK):
            return STOPPED
    return STOPPED * stopped(job.team, worker, n % (256 * CHUNK))


cdef int observe_table(const SequenceSettings* settings, Sequence* states, const Table* table, double* lower,
                       double* upper, Team* team) noexcept nogil:
    """A state per column. The limits are written a column at a time."""
    cdef SequenceJob job = SequenceJob(settings, states, table, lower, upper, team)
    return run(team, observe_column, &job, table.n_columns, team_size(team))
