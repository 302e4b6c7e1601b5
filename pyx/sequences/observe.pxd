# Advancing a sequence through values, by the mixture or by one of the methods whose intervals are nested.
from libc.math cimport NAN, fabs

from common.integers cimport ceil_div
from common.status cimport NOT_FINITE, OK, STOPPED
from common.table cimport Table
from common.team cimport Team, run, stopped, team_size
from common.tiles cimport read_column
from sequences.api cimport CHUNK, Sequence, SequenceSettings, is_uncapped, largest_entry, state_bytes
from sequences.bets cimport Bets, size_bets
from sequences.drift cimport first_drift, widen_for_any_order, widen_for_drift
from sequences.mixture cimport mixture_now, mixture_steps, take_row
from sequences.nested_limits cimport betting_steps, closed_form_steps
from suprema._kernels.sequences cimport BETTING, MIXTURE

cdef enum:
    CHUNKS_PER_TICK = 256       # between looks for Ctrl-C: a few milliseconds at most

cdef extern from * nogil:
    const double SCALE_ROUNDING "4e-16"     # relative: covers the return from [0, 1] to the support


cdef inline Py_ssize_t nested_steps(const SequenceSettings* settings, Sequence* state, const double* x,
                                    Py_ssize_t count, double* lower, double* mirrored) noexcept nogil:
    """Size the bets, intersect the intervals, and widen them after drift. Returns the steps before they are empty."""
    cdef Bets bets
    cdef Py_ssize_t alive = 0, nested = 0       # steps before the interval is empty, and before drift shows
    size_bets(settings, state, x, count, &bets)
    if not state.empty_after:
        if settings.method == BETTING:
            alive = betting_steps(settings, state, &bets, count, lower, mirrored)
        else:
            alive = closed_form_steps(settings, state, &bets, count, lower, mirrored)
        if alive < count:
            state.empty_after = state.count + alive + 1
        if not state.drift_after:
            nested = first_drift(settings, state.count, &bets, alive, lower, mirrored)
            if nested < alive:
                state.drift_after = state.count + nested + 1
        if settings.population:
            widen_for_any_order(settings, state.count, &bets, nested, alive, lower, mirrored)
        else:
            widen_for_drift(settings, state.count, &bets, nested, alive, lower, mirrored)
    state.count += count
    return alive


cdef inline void to_support(const SequenceSettings* settings, Py_ssize_t count, double* lower,
                            double* upper) noexcept nogil:
    """In place, from lower limits of x and of 1 - x to the two limits on the data's own scale."""
    cdef double low = settings.low, high = settings.high
    cdef double lower_width = high - low if settings.want_lower else 0
    cdef double upper_width = high - low if settings.want_upper else 0
    cdef double margin = SCALE_ROUNDING * max(fabs(low), fabs(high))
    cdef Py_ssize_t i
    if is_uncapped(settings):   # the limits are on the data's scale already; the last term is for an underflow
        for i in range(count):
            lower[i] = max(low, low + lower[i] - (2 * SCALE_ROUNDING * (fabs(low) + lower[i]) + 5e-324))
            upper[i] = high
        return
    for i in range(count):
        lower[i] = max(low, low + lower_width * lower[i] - margin)
        upper[i] = min(high, high - upper_width * upper[i] + margin)


cdef inline void observe(const SequenceSettings* settings, Sequence* state, const double* x, Py_ssize_t count,
                         double* lower, double* upper) noexcept nogil:
    """Take up to CHUNK values, all within the support, and write the limits after each."""
    cdef Py_ssize_t i, alive = count
    if settings.method == MIXTURE:
        mixture_steps(settings, state, x, count, lower, upper)
    else:
        alive = nested_steps(settings, state, x, count, lower, upper)
    to_support(settings, alive, lower, upper)
    for i in range(alive, count):
        lower[i] = upper[i] = NAN


cdef inline void take(const SequenceSettings* settings, Sequence* state, const double* x, Py_ssize_t count,
                      double* latest) noexcept nogil:
    """As `observe`, for a monitor."""
    cdef double[CHUNK] lower, upper
    cdef Py_ssize_t i
    if settings.method == MIXTURE:
        for i in range(count):
            take_row(settings, state, x[i])
    else:
        observe(settings, state, x, count, lower, upper)
        latest[0], latest[1] = lower[count - 1], upper[count - 1]


cdef inline void refresh(const SequenceSettings* settings, const Sequence* state, double* latest) noexcept nogil:
    if settings.method == MIXTURE and state.count > 0:
        mixture_now(settings, state, latest, latest + 1)
        to_support(settings, 1, latest, latest + 1)


# Either `latest` is given, with two limits for each column, or `lower` and `upper`, with one for each entry.
cdef struct SequenceJob:
    const SequenceSettings* settings
    Sequence* states
    const Table* table
    double* latest
    double* lower
    double* upper
    Team* team


cdef inline int advance_column(void* context, Py_ssize_t column, int worker) noexcept nogil:
    cdef const SequenceJob* job = <const SequenceJob*>context
    cdef Sequence* state = <Sequence*>(<char*>job.states + column * state_bytes(job.settings.method))
    cdef double[CHUNK] x
    cdef Py_ssize_t chunk, count, i, n = job.table.n_rows
    cdef double low = job.settings.low, high = largest_entry(job.settings)
    cdef bint good = True
    for chunk in range(ceil_div(n, CHUNK)):
        count = min(CHUNK, n - chunk * CHUNK)
        read_column(job.table, chunk * CHUNK, count, column, &x[0])
        for i in range(count):
            good &= (x[i] >= low) & (x[i] <= high)
        if not good:
            return NOT_FINITE
        if job.latest != NULL:
            take(job.settings, state, x, count, job.latest + 2 * column)
        else:
            observe(job.settings, state, x, count, job.lower + column * n + chunk * CHUNK,
                    job.upper + column * n + chunk * CHUNK)
        if (chunk + 1) % CHUNKS_PER_TICK == 0 and stopped(job.team, worker, CHUNKS_PER_TICK * CHUNK):
            return STOPPED
    return STOPPED if stopped(job.team, worker, n % (CHUNKS_PER_TICK * CHUNK)) else OK


cdef inline int take_table(const SequenceSettings* settings, Sequence* states, const Table* table, double* latest,
                           Team* team) noexcept nogil:
    """A state per column."""
    cdef SequenceJob job = SequenceJob(settings, states, table, latest, NULL, NULL, team)
    return run(team, advance_column, &job, table.n_columns, team_size(team))


cdef inline int observe_table(const SequenceSettings* settings, Sequence* states, const Table* table, double* lower,
                              double* upper, Team* team) noexcept nogil:
    """A state per column. The limits are written a column at a time."""
    cdef SequenceJob job = SequenceJob(settings, states, table, NULL, lower, upper, team)
    return run(team, advance_column, &job, table.n_columns, team_size(team))
