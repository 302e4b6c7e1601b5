# Limits or p-values for every column: from its summary, and where that is not tight from its rows.
from common.arena cimport Arena, new_arena, release, take
from common.gaffke cimport answer_from_sample, answer_from_summaries, answer_from_tile
from common.gaffke_question cimport Answer, Question, limit_question, result_of, test_question
from common.gaffke_trapezoid cimport Plan, plan_for
from common.integers cimport ceil_div, round_up
from common.sample cimport MOST_SINGLES, Sample, empty_sample, extend_by_zeros, extend_sample
from common.simd cimport LANES64, bit_count
from common.status cimport NO_MEMORY, OK, STOPPED
from common.summary cimport BAND_ROWS, N_POWERS, Summary
from common.table cimport BLOCK, Table, by_rows
from common.team cimport Team, run, stopped, team_size
from common.tiles cimport read_columns, read_tile
from gaffke.api cimport Request, Values
from gaffke.reader cimport Places, Reader, baseline_places, read_band, reader_of


cdef enum:
    TASK_COLUMNS = 16       # two cache lines of a row
    SHORT_TASK_COLUMNS = 48     # of a table that has no summaries
    MOST_PANEL_ROWS = 1 << 15   # up to here, a worker may copy all the columns of a task at once


cdef struct AnswerJob:
    const Values* values
    const Summary* summaries
    const Request* request
    Places places
    Team* team
    Py_ssize_t n_columns
    Plan plans[2]
    double* memory          # for each worker: a band, the singles of a sample, and a panel of columns
    Py_ssize_t singles_room, panel_pitch, worker_room

# The column that a worker is reading.
cdef struct Visit:
    const AnswerJob* job
    int worker
    double* band
    Reader reader
    Sample sample
    Py_ssize_t column


cdef inline bint list_band(void* source, Py_ssize_t band, Py_ssize_t* count) noexcept nogil:
    """For a column too long to hold: each pass reads it again. A stopped call has no answers, so it may end early."""
    cdef Visit* visit = <Visit*>source
    cdef Sample some = empty_sample(visit.sample.repeated[0], visit.sample.repeated[2], visit.sample.singles)
    cdef Py_ssize_t n_read
    if band == 0:
        visit.reader = reader_of(visit.job.values, visit.job.places, visit.column)
    cdef const double* values = read_band(&visit.reader, visit.band, &n_read)
    extend_sample(&some, values, n_read)
    count[0] = some.n_singles
    return n_read == BAND_ROWS and not stopped(visit.job.team, visit.worker, 0)


cdef inline void read_sample(Visit* visit, const double* copy) noexcept nogil:
    """`copy` has the column's values, or is NULL."""
    cdef const AnswerJob* job = visit.job
    cdef const Summary* summary = job.summaries + visit.column
    cdef Sample* sample = &visit.sample
    cdef const double* band
    cdef Py_ssize_t count = BAND_ROWS
    sample[0] = empty_sample(summary.least, summary.greatest, visit.band + BAND_ROWS)
    if copy != NULL:
        extend_sample(sample, copy, job.values.table.n_rows)
        return
    visit.reader = reader_of(job.values, job.places, visit.column)
    while count == BAND_ROWS:
        band = read_band(&visit.reader, visit.band, &count)
        extend_sample(sample, band, count)
        if sample.n_singles > MOST_SINGLES:
            sample.n_singles, sample.list_band, sample.source = 0, list_band, visit
        if count == BAND_ROWS and stopped(job.team, visit.worker, 0):
            return
    extend_by_zeros(sample, visit.reader.n_unread)


cdef inline double* read_panel(const Visit* visit, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    """The values of a task's columns, `panel_pitch` apart."""
    cdef const AnswerJob* job = visit.job
    cdef double* panel = visit.band + BAND_ROWS + job.singles_room
    cdef Py_ssize_t i, j, n_rows = job.values.table.n_rows
    read_columns(job.values.table, 0, n_rows, first, count, panel, job.panel_pitch)
    if job.values.baseline != NULL:
        for j in range(count):
            for i in range(n_rows):
                panel[j * job.panel_pitch + i] -= job.values.baseline[i]
    return panel


cdef inline int summarised_task(void* context, Py_ssize_t task, int worker) noexcept nogil:
    cdef const AnswerJob* job = <const AnswerJob*>context
    cdef Py_ssize_t j, v, first = task * TASK_COLUMNS, count = min(<Py_ssize_t>TASK_COLUMNS, job.n_columns - first)
    cdef Answer[2][TASK_COLUMNS] answers
    cdef unsigned[2] loose = [0, 0]     # a bit for each column
    cdef double* panel = NULL
    cdef Visit visit
    cdef int side
    for side in range(2):
        if job.request.results[side] == NULL:
            continue
        for v in range(ceil_div(count, LANES64)):
            j = v * LANES64
            answer_from_summaries(job.summaries + first + j, <int>min(<Py_ssize_t>LANES64, count - j), N_POWERS,
                                  &job.values.ends, &job.plans[side], &answers[side][j])
        for j in range(count):
            loose[side] |= (job.values.table != NULL and not answers[side][j].tight) << j
    visit.job, visit.worker, visit.band = job, worker, job.memory + worker * job.worker_room
    if job.panel_pitch > 0 and bit_count(loose[0] | loose[1]) > 2:      # their entries share cache lines
        panel = read_panel(&visit, first, count)
    for j in range(count):
        visit.column = first + j
        if (loose[0] | loose[1]) >> j & 1:
            read_sample(&visit, NULL if panel == NULL else panel + j * job.panel_pitch)
        for side in range(2):
            if loose[side] >> j & 1:
                answers[side][j] = answer_from_sample(&visit.sample, job.summaries + first + j, &job.values.ends,
                                                      &job.plans[side], answers[side][j])
            if job.request.results[side] != NULL:
                job.request.results[side][first + j] = result_of(&job.plans[side].question, answers[side][j])
    return STOPPED if stopped(job.team, worker, 0) else OK


cdef inline int short_task(void* context, Py_ssize_t task, int worker) noexcept nogil:
    cdef const AnswerJob* job = <const AnswerJob*>context
    cdef const Table* table = job.values.table
    cdef Py_ssize_t i, j, v, first = task * SHORT_TASK_COLUMNS
    cdef Py_ssize_t width = min(<Py_ssize_t>SHORT_TASK_COLUMNS, job.n_columns - first), pitch = round_up(width, LANES64)
    cdef double[BLOCK * SHORT_TASK_COLUMNS] tile
    cdef Answer[8] answers
    cdef int side, k, count
    read_tile(table, 0, table.n_rows, first, width, &tile[0], pitch)
    if job.values.baseline != NULL:
        for i in range(table.n_rows):
            for j in range(width):
                tile[i * pitch + j] -= job.values.baseline[i]
    for side in range(2):
        if job.request.results[side] == NULL:
            continue
        for v in range(ceil_div(width, LANES64)):
            j = v * LANES64
            count = <int>min(<Py_ssize_t>LANES64, width - j)
            answer_from_tile(&tile[j], table.n_rows, pitch, count, &job.plans[side], answers)
            for k in range(count):
                job.request.results[side][first + j + k] = result_of(&job.plans[side].question, answers[k])
    return STOPPED if stopped(job.team, worker, 0) else OK


cdef inline int answer(const Values* values, const Summary* summaries, Py_ssize_t n_columns, const Request* request,
                       Team* team) noexcept nogil:
    cdef Arena arena = new_arena()
    cdef Py_ssize_t n_tasks = ceil_div(n_columns, SHORT_TASK_COLUMNS if summaries == NULL else TASK_COLUMNS)
    cdef int side, n_workers = <int>min(<Py_ssize_t>team_size(team), n_tasks)
    cdef Question question
    cdef AnswerJob job
    job.values, job.summaries, job.request, job.team, job.n_columns = values, summaries, request, team, n_columns
    for side in range(2):
        if request.is_test:
            question = test_question(&values.ends, side, request.null)
        else:
            question = limit_question(&values.ends, side, request.u)
        job.plans[side] = plan_for(&question)
    if summaries == NULL:
        return run(team, short_task, &job, n_tasks, n_workers)
    job.singles_room = job.panel_pitch = 0
    if values.table != NULL:
        job.singles_room = round_up(min(values.table.n_rows, <Py_ssize_t>(MOST_SINGLES + BAND_ROWS)), 8) + 8
        if by_rows(values.table) and values.table.n_rows <= MOST_PANEL_ROWS:
            job.panel_pitch = round_up(values.table.n_rows, 16) + 8
    job.worker_room = BAND_ROWS + job.singles_room + TASK_COLUMNS * job.panel_pitch
    job.places = baseline_places(values, &arena)
    job.memory = <double*>take(&arena, n_workers * job.worker_room * sizeof(double))
    if arena.failed:
        return release(&arena, NO_MEMORY)
    return release(&arena, run(team, summarised_task, &job, n_tasks, n_workers))
