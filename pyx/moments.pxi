# The column sums behind every bound on a mean, in one pass that also checks the range.
#
# Every eighth row of a band makes a cell, and a column adds its cells in turn. Lanes run across columns or down them,
# whichever way the table lies. A table of up to DEEP rows has one cell to a column.

cdef enum:
    MOMENT_BAND = 256
    LONG_BAND = 8 * MOMENT_BAND     # rows that are read at once down a column
    MAX_PARTS = 16          # runs of rows, summed apart and then in order, so workers change no bit
    SHEET = 1 << 16         # entries that a worker converts at once; the last panel of a row may take twice this


cdef struct MomentJob:
    const Table* table
    const Tally* tally
    Team* team
    Scales scales
    Py_ssize_t n_cells, part_rows       # cells to a band
    bint across, binary
    double* parts           # all but the first, which is the result
    double* sheets          # per worker
    Py_ssize_t sheet_size


cdef double[8 * DEEP] NO_SIDE


cdef inline void choose_sides(Sides* sides, const Tally* tally, double* side) noexcept nogil:
    sides.baseline = &NO_SIDE[0] if tally.anchor else side
    sides.weights = side if tally.anchor else &NO_SIDE[0]


cdef int sum_carefully(const Scales* scales, const real* entries, Py_ssize_t step, Py_ssize_t count, const Sides* sides,
                       Py_ssize_t v, f64v* sums) noexcept nogil:
    cdef Six six
    memset(&six, 0, sizeof(six))
    return sum_cell(scales, entries, step, count, sides, v, NULL, sums, six)


cdef int moments_of_part(void* data, Py_ssize_t part, int worker) noexcept nogil:
    cdef const MomentJob* job = <const MomentJob*>data
    cdef const Table* table = job.table
    cdef double* out = job.parts + (part - 1) * N_MOMENTS * table.n_columns if part else job.tally.out
    cdef double* spare = job.sheets + worker * job.sheet_size
    cdef Py_ssize_t n_rows, row = part * job.part_rows, stop = min(row + job.part_rows, table.n_rows)
    cdef Py_ssize_t unreported = 0, band = MOMENT_BAND if job.across and not job.binary else LONG_BAND
    cdef int status = OK
    memset(out, 0, 8 * N_MOMENTS * table.n_columns)
    while row < stop and status == OK:
        n_rows = min(band, stop - row)
        if job.binary:
            status = add_bytes_of_band(table, job.tally, row, n_rows, <uint32_t*>spare, out)
        elif not job.across and job.tally.anchor:
            status = add_bands_down(job, row, n_rows, spare, out, worker, <int8_t>0)
        elif not job.across:
            status = add_bands_down(job, row, n_rows, spare, out, worker, <int32_t>0)
        elif table.columns == NULL and fits_float32(table.first.dtype):
            status = add_band_across(job, row, n_rows, <float*>spare, out, worker)
        else:
            status = add_band_across(job, row, n_rows, spare, out, worker)
        row, unreported = row + n_rows, unreported + n_rows * table.n_columns
        if unreported >= SHEET or row == stop:
            status, unreported = status or STOPPED * stopped(job.team, worker, unreported), 0
    return status


cdef int dense_moments(MomentJob* job) noexcept nogil:
    cdef Arena arena = new_arena()
    cdef Py_ssize_t part, k, n = job.table.n_rows, m = job.table.n_columns
    cdef Py_ssize_t n_parts = 1
    while 2 * n_parts <= min(MAX_PARTS, n * m // (4 * SHEET), max(2, 2 * n // LONG_BAND), (1 << 19) // m):
        n_parts *= 2
    job.part_rows = round_up(ceil_div(n, n_parts), MOMENT_BAND)
    n_parts = ceil_div(n, job.part_rows)
    job.sheet_size = 2 * SHEET if job.across and n * m > 9 * LONG_BAND else 9 * LONG_BAND
    cdef int width = min(team_size(job.team), n_parts)
    job.parts = <double*>take(&arena, 8 * (n_parts - 1) * N_MOMENTS * m)
    job.sheets = <double*>take(&arena, 8 * width * job.sheet_size)
    cdef int status = NO_MEMORY if arena.failed else run(job.team, moments_of_part, job, n_parts, width)
    for part in range(n_parts - 1 if status == OK else 0):
        for k in range(N_MOMENTS * m):
            job.tally.out[k] += job.parts[part * N_MOMENTS * m + k]
    return release(&arena, status)


cdef int moments(const Table* table, const Tally* tally, Team* team) noexcept nogil:
    """NOT_FINITE if an entry is outside the support, or missing where that is not allowed."""
    cdef Py_ssize_t k, n = table.n_rows, m = table.n_columns
    cdef double width = tally.high - tally.low
    cdef int exponent, missing = 0, status = DECLINED
    cdef bint shallow = n <= DEEP and m >= 8
    cdef MomentJob job
    frexp(width, &exponent)
    job.table, job.tally, job.team = table, tally, team
    job.scales = Scales(tally.low, tally.high, -width if tally.baseline else tally.low,
                        width if tally.baseline else tally.high, (0.5 if tally.baseline else 1) / width,
                        1 if 1e-10 < width < 1e100 else ldexp(1, -exponent), width / width,
                        tally.baseline != NULL)
    if table.indptr != NULL:
        return sparse_moments(table, tally, &job.scales)
    job.n_cells, job.across = 1 if shallow else 8, shallow or (m >= 8 and by_rows(table))
    job.binary = suits_bytes(table, tally)
    if job.binary:
        status = dense_moments(&job)
        if status == OK:
            moments_from_counts(table, tally)
    if status == DECLINED:
        job.binary = False
        status = dense_moments(&job)
    for k in range(0 if job.binary or tally.gaps else m):
        missing |= tally.out[N_PRESENT * m + k] != n
    width = 1 / (width * job.scales.gain * m)
    for k in range(m if tally.anchor else 0):
        tally.out[SUM_XG * m + k] *= width
    for k in range(n if tally.row_means else 0):
        tally.row_means[k] *= width
    return status or NOT_FINITE * missing
