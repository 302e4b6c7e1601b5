# Gaffke's test and limits for every pair of columns. A task pairs two *panels* of columns, and summarises their
# differences a band of rows at a time. The powers are taken of the differences themselves: expanded into products
# of the columns, they would cancel.
#
# A pair takes up to three steps, until its answers are good enough: four power sums, eight, and its rows.
from libc.math cimport NAN, exp, isnan

from common.arena cimport Arena, new_arena, release, take
from common.gaffke cimport answer_from_sample, answer_from_summaries
from common.gaffke_question cimport Answer, Question, limit_question, result_of, test_question
from common.gaffke_trapezoid cimport Plan, plan_for
from common.integers cimport ceil_div, round_up
from common.sample cimport MOST_SINGLES, Sample, empty_sample, extend_sample
from common.simd cimport LANES64
from common.status cimport NO_MEMORY, OK, STOPPED
from common.summary cimport N_POWERS, Range, Summary, add_values, empty_summary, mean_of, pivot_of, range_of
from common.table cimport BLOCK
from common.team cimport Team, run, stopped, team_size
from common.tiles cimport read_column, read_columns
from pairs.api cimport Pairs, Request, place_of
from pairs.fourth_order cimport WIDE_PANEL, FourthOrder, add_block, summary_of_pair


cdef extern from * nogil:
    const double FOURTH_ORDER_SLACK "0.01"      # the share of u that a limit may seem to lose to having only four sums

cdef enum:
    PANEL_COLUMNS = 16      # so that reading a column is shared among sixteen pairs
    BAND_ROWS = 1536        # the bands of two panels then fit a second-level cache of 512 KB
    TEST = 2                # a pair's answers are its lower limit, its upper limit and its test


cdef struct Workspace:
    double bands[2][PANEL_COLUMNS][BAND_ROWS]
    double differences[BAND_ROWS]
    FourthOrder fourth_order
    Summary summaries[PANEL_COLUMNS * PANEL_COLUMNS]

cdef struct PairJob:
    const Pairs* pairs
    const Request* request
    Team* team
    Range ends              # of a difference
    Plan limits[2]
    Plan tests[2]
    Workspace* workspaces
    double* singles         # of a sample, for each worker
    Py_ssize_t singles_room

cdef struct Pair:
    Py_ssize_t first, second


cdef inline void subtract(const double* first, const double* second, Py_ssize_t count, double* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = first[i] - second[i]


cdef inline bint read_sample(const PairJob* job, int worker, Pair pair, const Summary* summary,
                             Sample* sample) noexcept nogil:
    """False if there are too many singles to hold, or the call was stopped."""
    cdef Workspace* space = job.workspaces + worker
    cdef Py_ssize_t band, row, count, n = job.pairs.table.n_rows
    sample[0] = empty_sample(summary.least, summary.greatest, job.singles + worker * job.singles_room)
    for band in range(ceil_div(n, BAND_ROWS)):
        row = band * BAND_ROWS
        count = min(<Py_ssize_t>BAND_ROWS, n - row)
        read_column(job.pairs.table, row, count, pair.first, &space.bands[0][0][0])
        read_column(job.pairs.table, row, count, pair.second, &space.bands[1][0][0])
        subtract(space.bands[0][0], space.bands[1][0], count, space.differences)
        extend_sample(sample, space.differences, count)
        if sample.n_singles > MOST_SINGLES or stopped(job.team, worker, 0):
            return False
    return True


cdef inline bint is_undecided(const Request* request, Answer test) noexcept nogil:
    """Whether a better p-value might change what Holm's rule decides."""
    return (not test.tight and exp(-test.value) > request.surely_significant
            and exp(-test.value - test.slack) < request.never_significant)


cdef inline bint answer_pair(const PairJob* job, int worker, Pair pair, const Summary* summary, int order,
                             Answer* answers) noexcept nogil:
    """Record the answers that the summary gave, after any improvement from the rows. False if it needs more sums."""
    cdef const Request* request = job.request
    cdef Py_ssize_t place = place_of(pair.first, pair.second, job.pairs.table.n_columns)
    cdef double mean = mean_of(summary, &job.ends)
    cdef const Plan* plans[3]
    cdef unsigned loose = is_undecided(request, answers[TEST]) << TEST
    cdef Sample sample
    cdef int k
    plans[0] = &job.limits[0]
    plans[1] = &job.limits[1]
    plans[TEST] = &job.tests[not mean > 0]
    for k in range(3):
        if order < N_POWERS:
            loose |= (k != TEST and not answers[k].sums_loss <= FOURTH_ORDER_SLACK * request.u) << k
        elif request.refine_all:
            loose |= (not answers[k].tight) << k
    if loose and order < N_POWERS:
        job.pairs.pvalues[place] = NAN
        return False
    if loose and read_sample(job, worker, pair, summary, &sample):
        for k in range(3):
            if loose >> k & 1:
                answers[k] = answer_from_sample(&sample, summary, &job.ends, plans[k], answers[k])
    job.pairs.difference[place] = mean
    job.pairs.pvalues[place] = result_of(&plans[TEST].question, answers[TEST])
    for k in range(2):
        request.limits[k][place] = result_of(&plans[k].question, answers[k])
    return True


cdef inline Py_ssize_t answer_pairs(const PairJob* job, int worker, const Pair* pairs, const Summary* summaries,
                                    Py_ssize_t n_pairs, int order) noexcept nogil:
    """Returns how many were settled."""
    cdef Answer[2][8] limits, tests
    cdef Answer[3] answers
    cdef Py_ssize_t group, first, n_settled = 0
    cdef int side, k, count
    for group in range(ceil_div(n_pairs, LANES64)):
        first = group * LANES64
        count = <int>min(<Py_ssize_t>LANES64, n_pairs - first)
        for side in range(2):
            answer_from_summaries(summaries + first, count, order, &job.ends, &job.limits[side], limits[side])
            answer_from_summaries(summaries + first, count, order, &job.ends, &job.tests[side], tests[side])
        for k in range(count):
            answers[0], answers[1] = limits[0][k], limits[1][k]
            answers[TEST] = tests[not mean_of(summaries + first + k, &job.ends) > 0][k]
            n_settled += answer_pair(job, worker, pairs[first + k], summaries + first + k, order, answers)
    return n_settled


cdef inline Pair corner_of(Py_ssize_t task, Py_ssize_t n_columns, Py_ssize_t width) noexcept nogil:
    """The first columns of a task's two panels."""
    cdef Py_ssize_t n_panels = ceil_div(n_columns, width)
    return Pair(task // n_panels * width, task % n_panels * width)


cdef inline int fourth_order_task(void* context, Py_ssize_t task, int worker) noexcept nogil:
    cdef const PairJob* job = <const PairJob*>context
    cdef Workspace* space = job.workspaces + worker
    cdef Py_ssize_t i, j, block, count, n = job.pairs.table.n_rows, m = job.pairs.table.n_columns
    cdef Pair corner = corner_of(task, m, WIDE_PANEL)
    cdef Pair[WIDE_PANEL] pairs
    if corner.second < corner.first:
        return OK
    for block in range(ceil_div(n, BLOCK)):
        add_block(&space.fourth_order, job.pairs.table, &job.ends, block * BLOCK, corner.first, corner.second)
        if block % 64 == 63 and stopped(job.team, worker, 0):
            return STOPPED
    for i in range(corner.first, min(corner.first + WIDE_PANEL, m)):
        count = 0
        for j in range(max(i + 1, corner.second), min(corner.second + WIDE_PANEL, m)):
            pairs[count] = Pair(i, j)
            space.summaries[count] = summary_of_pair(&space.fourth_order, &job.ends, n, i - corner.first,
                                                     j - corner.second)
            count += 1
        if stopped(job.team, worker, n * answer_pairs(job, worker, pairs, space.summaries, count, 4)):
            return STOPPED
    return OK


cdef inline int pair_task(void* context, Py_ssize_t task, int worker) noexcept nogil:
    cdef const PairJob* job = <const PairJob*>context
    cdef Workspace* space = job.workspaces + worker
    cdef Py_ssize_t i, j, k, band, row, count, n_pairs = 0, n = job.pairs.table.n_rows, m = job.pairs.table.n_columns
    cdef Pair corner = corner_of(task, m, PANEL_COLUMNS)
    cdef Py_ssize_t n_firsts = min(<Py_ssize_t>PANEL_COLUMNS, m - corner.first)
    cdef Py_ssize_t n_seconds = min(<Py_ssize_t>PANEL_COLUMNS, m - corner.second)
    cdef Pair[PANEL_COLUMNS * PANEL_COLUMNS] pairs
    for i in range(corner.first, corner.first + n_firsts):
        for j in range(max(i + 1, corner.second), corner.second + n_seconds):
            if not job.request.fourth_order or isnan(job.pairs.pvalues[place_of(i, j, m)]):
                pairs[n_pairs] = Pair(i, j)
                n_pairs += 1
    if n_pairs == 0:
        return OK
    for band in range(ceil_div(n, BAND_ROWS)):
        row = band * BAND_ROWS
        count = min(<Py_ssize_t>BAND_ROWS, n - row)
        read_columns(job.pairs.table, row, count, corner.first, n_firsts, &space.bands[0][0][0], BAND_ROWS)
        read_columns(job.pairs.table, row, count, corner.second, n_seconds, &space.bands[1][0][0], BAND_ROWS)
        for k in range(n_pairs):
            subtract(space.bands[0][pairs[k].first - corner.first], space.bands[1][pairs[k].second - corner.second],
                     count, space.differences)
            if row == 0:
                space.summaries[k] = empty_summary(pivot_of(space.differences, count, &job.ends))
            add_values(&space.summaries[k], &job.ends, space.differences, count, job.request.gaps)
        if stopped(job.team, worker, n_pairs * count):
            return STOPPED
    answer_pairs(job, worker, pairs, space.summaries, n_pairs, N_POWERS)
    return STOPPED if stopped(job.team, worker, 0) else OK


cdef inline int gaffke_tests(const Pairs* pairs, const Request* request, Team* team) noexcept nogil:
    cdef Arena arena = new_arena()
    cdef Py_ssize_t n_panels = ceil_div(pairs.table.n_columns, PANEL_COLUMNS)
    cdef Py_ssize_t n_wide_panels = ceil_div(pairs.table.n_columns, WIDE_PANEL)
    cdef int side, status = OK, n_workers = <int>min(<Py_ssize_t>team_size(team), n_panels * (n_panels + 1) // 2)
    cdef Question question
    cdef PairJob job
    job.pairs, job.request, job.team = pairs, request, team
    job.ends = range_of(pairs.low - pairs.high, pairs.high - pairs.low)
    for side in range(2):
        question = limit_question(&job.ends, side, request.u)
        job.limits[side] = plan_for(&question)
        question = test_question(&job.ends, side, 0)
        job.tests[side] = plan_for(&question)
    job.singles_room = round_up(min(pairs.table.n_rows, <Py_ssize_t>(MOST_SINGLES + BAND_ROWS)), 8) + 8
    job.workspaces = <Workspace*>take(&arena, n_workers * sizeof(Workspace))
    job.singles = <double*>take(&arena, n_workers * job.singles_room * sizeof(double))
    if arena.failed:
        return release(&arena, NO_MEMORY)
    if request.fourth_order:
        status = run(team, fourth_order_task, &job, n_wide_panels * n_wide_panels, n_workers)
    if status == OK:
        status = run(team, pair_task, &job, n_panels * n_panels, n_workers)
    return release(&arena, status)
