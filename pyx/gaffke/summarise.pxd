# The summary of every column, in one pass. A task is a *panel* of columns and a *part* of the rows.
#
# Lanes run across the columns or down them, whichever way the table lies. Both add the same cells in the same order
# (see common/summary.pxd), and the parts depend only on the shape, so neither layout nor workers change a bit.
from common.arena cimport Arena, new_arena, release, take
from common.fetch cimport Fetch, fetch_runs
from common.integers cimport ceil_div, round_up
from common.status cimport NO_MEMORY, NOT_FINITE, OK, STOPPED
from common.summary cimport (
    BAND_ROWS, PIVOT_ROWS, TILE_ROWS, Lanes, Summary, add_lane, add_repeated, add_tile, add_values, empty_summary,
    merge, pivot_of, start_lane,
)
from common.table cimport Table, by_rows
from common.team cimport Team, run, stopped, team_size
from common.tiles cimport read_column, view_rows
from gaffke.api cimport Values
from gaffke.reader cimport Places, Reader, baseline_places, read_band, reader_of
from gaffke.sparse_differences cimport summarise_differences, summary_without_entries


cdef enum:
    PANEL_STRIPS = 64       # of eight columns
    PANEL_COLUMNS = 8 * PANEL_STRIPS    # 4 KB of a row: memory is slower to give shorter runs
    MOST_PARTS = 64
    TASKS_WANTED = 16       # rows are cut into parts only until there are so many


cdef struct Workspace:
    Lanes lanes[PANEL_STRIPS]
    double spare[TILE_ROWS * PANEL_COLUMNS]

cdef struct SummaryJob:
    const Values* values
    Places places           # this and the next are only for a sparse table with a baseline
    Summary without_entries
    bint gaps
    Team* team
    Py_ssize_t n_panels, part_rows
    Summary* out            # of the first part
    Summary* later_parts
    Workspace* workspaces


cdef inline double pivot_of_column(const Values* values, Py_ssize_t column) noexcept nogil:
    cdef double[PIVOT_ROWS] first
    cdef Py_ssize_t i, count = min(<Py_ssize_t>PIVOT_ROWS, values.table.n_rows)
    cdef const Py_ssize_t* starts = values.table.indptr
    if starts != NULL and 2 * (starts[column + 1] - starts[column]) < values.table.n_rows:
        return 0        # the zeros then add nothing, and a tiny mean keeps its digits
    read_column(values.table, 0, count, column, &first[0])
    if values.baseline != NULL:
        for i in range(count):
            first[i] -= values.baseline[i]
    return pivot_of(first, count, &values.ends)


cdef inline int sum_down(const SummaryJob* job, Py_ssize_t column, Py_ssize_t row, Py_ssize_t stop, Summary* summary,
                         int worker) noexcept nogil:
    cdef Reader reader = reader_of(job.values, job.places, column)
    cdef bint sparse = job.values.table.indptr != NULL
    cdef const double* band
    cdef Py_ssize_t count = BAND_ROWS
    if not sparse:
        reader.next, reader.stop = row, stop
    while count == BAND_ROWS:
        band = read_band(&reader, job.workspaces[worker].spare, &count)
        add_values(summary, &job.values.ends, band, count, job.gaps)
        if count == BAND_ROWS and stopped(job.team, worker, 0):
            return STOPPED
    if sparse:
        add_repeated(summary, &job.values.ends, 0, reader.n_unread)
    return OK


cdef inline int sum_differences(const SummaryJob* job, Py_ssize_t column, Summary* summary, int worker) noexcept nogil:
    """Of a sparse column. Reading it beside the baseline is as quick, if that is about as sparse."""
    cdef const Table* table = job.values.table
    if 2 * (table.indptr[column + 1] - table.indptr[column]) < job.places.count and summarise_differences(
            job.values, &job.without_entries, column, summary, job.workspaces[worker].spare):
        return OK
    summary[0] = empty_summary(0)
    return sum_down(job, column, 0, table.n_rows, summary, worker)


cdef inline void sum_cells_across(const SummaryJob* job, Py_ssize_t column, Py_ssize_t width, Py_ssize_t row,
                                  Py_ssize_t stop, Summary* summaries, Workspace* space) noexcept nogil:
    """Add every eighth row from `row` on to at least eight columns. The last eight overlap those before."""
    cdef const Table* table = job.values.table
    cdef const double* baseline = job.values.baseline
    cdef const double* rows
    cdef Py_ssize_t strip, start, i, j, count, step, ahead, n_strips = ceil_div(width, 8), first_row = row
    cdef int lane
    cdef Fetch fetch
    for strip in range(n_strips):
        for lane in range(8):
            start_lane(&space.lanes[strip], lane, summaries + min(8 * strip, width - 8) + lane)
    while row < stop:
        count = min(<Py_ssize_t>TILE_ROWS, ceil_div(stop - row, 8))
        rows = view_rows(table, row, 8, count, column, width, &space.spare[0], &step)
        if baseline != NULL:
            for i in range(count):
                for j in range(width):
                    space.spare[i * width + j] = rows[i * step + j] - baseline[row + 8 * i]
            rows, step = space.spare, width
        row += 8 * count
        ahead = row if row < stop else first_row + 1
        fetch = fetch_runs(table.first.data, ahead * table.first.stride + column * table.column_stride,
                           table.column_stride, width, 8 * table.first.stride)
        for strip in range(n_strips):
            add_tile(&space.lanes[strip], rows + min(8 * strip, width - 8), step, count, &job.values.ends, job.gaps,
                     &fetch)
    for strip in range(n_strips):
        start = min(8 * strip, width - 8)
        for lane in range(8 * strip - start, 8):
            add_lane(summaries + start + lane, &space.lanes[strip], lane)


cdef inline int summarise_task(void* context, Py_ssize_t task, int worker) noexcept nogil:
    cdef const SummaryJob* job = <const SummaryJob*>context
    cdef const Table* table = job.values.table
    cdef Py_ssize_t j, cell, band_stop, m = table.n_columns, part = task // job.n_panels, panel = task % job.n_panels
    cdef Py_ssize_t column = panel * m // job.n_panels, width = (panel + 1) * m // job.n_panels - column
    cdef Py_ssize_t row = part * job.part_rows, stop = min(row + job.part_rows, table.n_rows)
    cdef Summary* summaries = (job.out if part == 0 else job.later_parts + (part - 1) * m) + column
    if table.indptr != NULL and job.values.baseline != NULL:
        for j in range(width):
            if sum_differences(job, column + j, summaries + j, worker) != OK:
                return STOPPED
            if stopped(job.team, worker, table.n_rows):
                return STOPPED
        return OK
    for j in range(width):
        summaries[j] = empty_summary(pivot_of_column(job.values, column + j))
    if width < 8 or not by_rows(table):
        for j in range(width):
            if sum_down(job, column + j, row, stop, summaries + j, worker) != OK:
                return STOPPED
        return STOPPED if stopped(job.team, worker, (stop - row) * width) else OK
    while row < stop:
        band_stop = min(row + BAND_ROWS, stop)
        for cell in range(8):
            sum_cells_across(job, column, width, row + cell, band_stop, summaries, &job.workspaces[worker])
        if stopped(job.team, worker, (band_stop - row) * width):
            return STOPPED
        row = band_stop
    return OK


cdef inline int summarise(const Values* values, bint gaps, Summary* out, Team* team) noexcept nogil:
    cdef Arena arena = new_arena()
    cdef Py_ssize_t part, j, n = values.table.n_rows, m = values.table.n_columns, n_parts = 1
    cdef SummaryJob job
    job.values, job.gaps, job.team, job.out = values, gaps, team, out
    job.n_panels = ceil_div(m, PANEL_COLUMNS)
    if values.table.indptr == NULL:
        n_parts = ceil_div(TASKS_WANTED, job.n_panels) if job.n_panels > 1 else MOST_PARTS
    job.part_rows = round_up(ceil_div(n, n_parts), BAND_ROWS)
    n_parts = ceil_div(n, job.part_rows)
    cdef int n_workers = <int>min(<Py_ssize_t>team_size(team), n_parts * job.n_panels)
    job.places = baseline_places(values, &arena)
    job.later_parts = <Summary*>take(&arena, (n_parts - 1) * m * sizeof(Summary))
    job.workspaces = <Workspace*>take(&arena, n_workers * sizeof(Workspace))
    if arena.failed:
        return release(&arena, NO_MEMORY)
    if job.places.count > 0:
        job.without_entries = summary_without_entries(values, job.workspaces[0].spare)
    cdef int status = run(team, summarise_task, &job, n_parts * job.n_panels, n_workers)
    if status != OK:
        return release(&arena, status)
    for j in range(m):
        for part in range(n_parts - 1):
            merge(out + j, job.later_parts + part * m + j, &values.ends)
        if out[j].least < values.ends.low or out[j].greatest > values.ends.high:
            status = NOT_FINITE
        if out[j].sums[0] != out[j].sums[0] or (out[j].n < n and not gaps):
            status = NOT_FINITE
    return release(&arena, status)
