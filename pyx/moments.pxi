# The column sums behind every bound on a mean, in one pass that also checks the range.

cdef enum:
    MAX_PARTS = 16      # runs of rows, summed apart and then in order, so workers change no bit


cdef struct MomentJob:
    const Table* table
    Team* team
    double low, high
    const double* baseline
    double* row_means
    double* parts           # [part][moment][pitch]
    Py_ssize_t pitch, part_rows


cdef inline void add_moments(const MomentJob* job, const double* tile, Py_ssize_t step, Py_ssize_t n_rows,
                             const double* baseline, const double* means, double* out) noexcept nogil:
    """Add one vector of columns. With a baseline, x is half of 1 + the difference."""
    cdef f64v[N_MOMENTS] sums
    cdef f64v value, x, y, zero = splat_f64(0), one = splat_f64(1)
    cdef f64v low = splat_f64(job.low), high = splat_f64(job.high)
    cdef f64v width = splat_f64((job.high - job.low) * (1 if baseline == NULL else 2))
    cdef bint unit = job.high - job.low == 1 and baseline == NULL
    cdef Py_ssize_t i, k
    for k in range(N_MOMENTS):
        sums[k] = zero
    for i in range(n_rows):
        value = (<const f64v*>(tile + i * step))[0]
        x, y = value - low, high - value
        sums[N_OUTSIDE] += where_less(min_f64(x, y), zero, one, zero)
        if baseline != NULL:
            value = value - splat_f64(baseline[i])
            x, y = (high - low) + value, (high - low) - value
        if not unit:
            x, y = x / width, y / width
        sums[N_MISSING] += where_equal(value, value, zero, one)
        x, y = max_f64(x, zero), max_f64(y, zero)       # NaN becomes 0
        sums[SUM_X] += x
        sums[SUM_Y] += y
        sums[SUM_XX] += x * x
        sums[SUM_YY] += y * y
        sums[SUM_XG] += x * splat_f64(means[i])
    for k in range(N_MOMENTS):
        (<f64v*>(out + k * job.pitch))[0] += sums[k]


cdef void mean_of_rows(const MomentJob* job, Py_ssize_t row, Py_ssize_t n_rows, double* spare,
                       double* means) noexcept nogil:
    """Column j adds to running sum j mod 8, whatever the vector width."""
    cdef double[8 * BLOCK] sums
    cdef const double* tile
    cdef Py_ssize_t panel, i, j, k, n_columns, step, m = job.table.n_columns
    cdef f64v low = splat_f64(job.low)
    cdef f64v[4] running
    memset(sums, 0, sizeof(sums))
    for panel in range(ceil_div(m, PANEL)):
        n_columns = min(PANEL, m - panel * PANEL)
        step = round_up(n_columns, 8)
        tile = view_tile(job.table, row, n_rows, panel * PANEL, n_columns, spare, &step)
        for i in range(n_rows):
            for k in range(8 // LANES64):
                running[k] = (<f64v*>&sums[8 * i])[k]
            for j in range(n_columns // 8):
                for k in range(8 // LANES64):
                    running[k] += (<const f64v*>(tile + i * step + 8 * j))[k] - low
            for k in range(8 // LANES64):
                (<f64v*>&sums[8 * i])[k] = running[k]
            for j in range(n_columns // 8 * 8, n_columns):
                sums[8 * i + j % 8] += tile[i * step + j] - job.low
    for i in range(n_rows):
        for k in range(1, 8):
            sums[8 * i] += sums[8 * i + k]
        means[i] = sums[8 * i] / (job.high - job.low) / m


cdef int moments_of_part(void* data, Py_ssize_t part, int worker) noexcept nogil:
    cdef MomentJob* job = <MomentJob*>data
    cdef double[BLOCK * PANEL] spare
    cdef double[BLOCK] no_means
    cdef double* means = no_means
    cdef double* out = job.parts + part * N_MOMENTS * job.pitch
    cdef const double* tile
    cdef Py_ssize_t row = part * job.part_rows, stop = min(row + job.part_rows, job.table.n_rows)
    cdef Py_ssize_t n_rows, panel, n_columns, step, strip, m = job.table.n_columns
    memset(no_means, 0, sizeof(no_means))
    memset(out, 0, N_MOMENTS * job.pitch * 8)
    while row < stop:
        n_rows = min(BLOCK, stop - row)
        if job.row_means != NULL:
            means = job.row_means + row
            mean_of_rows(job, row, n_rows, spare, means)
        for panel in range(ceil_div(m, PANEL)):
            n_columns = min(PANEL, m - panel * PANEL)
            step = round_up(n_columns, LANES64)
            tile = view_tile(job.table, row, n_rows, panel * PANEL, n_columns, spare, &step)
            for strip in range(ceil_div(n_columns, LANES64)):
                add_moments(job, tile + strip * LANES64, step, n_rows,
                            job.baseline + row if job.baseline else NULL, means,
                            out + panel * PANEL + strip * LANES64)
        row += n_rows
        if stopped(job.team, worker, n_rows * m):
            return STOPPED
    return OK


cdef void sparse_moments(const Table* table, double low, double high, double* out, double* row_means) noexcept nogil:
    """From the stored entries and the number of zeros, each of which has the value x0."""
    cdef Py_ssize_t j, k, i, start, count, n = table.n_rows, m = table.n_columns, second
    cdef double[PANEL] run
    cdef double[N_MOMENTS] sums
    cdef double x, y, zeros, width = high - low, x0 = -low / width, y0 = high / width, sum_g = 0
    for i in range(n if row_means else 0):
        row_means[i] = 0
    for second in range(row_means == NULL, 2):
        for j in range(m):
            zeros = n - (table.indptr[j + 1] - table.indptr[j])
            sums = [x0 * zeros, y0 * zeros, x0 * x0 * zeros, y0 * y0 * zeros, x0 * sum_g, 0, 0 if low <= 0 <= high else zeros]
            start = table.indptr[j]
            while start < table.indptr[j + 1]:
                count = min(PANEL, table.indptr[j + 1] - start)
                copy_runs(&table.first, table.first.data + start * table.first.stride, 0, table.first.stride, 1, count, &run[0], 0)
                for k in range(0 if second else count):
                    row_means[table.indices[start + k]] += run[k]
                for k in range(count if second else 0):
                    x, y = (run[k] - low) / width, (high - run[k]) / width
                    sums[N_OUTSIDE] += (x < 0) | (y < 0)
                    if x != x:
                        sums[N_MISSING] += 1
                        continue
                    sums[SUM_X], sums[SUM_XX] = sums[SUM_X] + x, sums[SUM_XX] + x * x
                    sums[SUM_Y], sums[SUM_YY] = sums[SUM_Y] + y, sums[SUM_YY] + y * y
                    sums[SUM_XG] += (x - x0) * row_means[table.indices[start + k]] if row_means else 0
                start += count
            for k in range(N_MOMENTS if second else 0):
                out[k * m + j] = sums[k]
        for i in range(0 if second else n):
            row_means[i] = (row_means[i] / m - low) / width
            sum_g += row_means[i]


cdef int moments(const Table* table, double low, double high, const double* baseline, double* out,
                 double* row_means, Team* team) noexcept nogil:
    """Fill the (N_MOMENTS, n_columns) array `out`. SUM_XG is 0 unless `row_means` is asked for."""
    if table.indptr != NULL and baseline == NULL:
        sparse_moments(table, low, high, out, row_means)
        return OK
    cdef Arena arena = new_arena()
    cdef Py_ssize_t part, k, j, m = table.n_columns, pitch = round_up(m, 8)
    cdef Py_ssize_t n_parts = max(1, min(MAX_PARTS, table.n_rows // (4 * BLOCK), (1 << 19) // pitch))
    cdef MomentJob job = MomentJob(table, team, low, high, baseline, row_means,
                                   <double*>take(&arena, n_parts * N_MOMENTS * pitch * 8), pitch,
                                   round_up(ceil_div(table.n_rows, n_parts), BLOCK))
    if arena.failed:
        return NO_MEMORY
    cdef int status = run(team, moments_of_part, &job, n_parts, team_size(team))
    memset(out, 0, N_MOMENTS * m * 8)
    for part in range(n_parts if status == OK else 0):
        for k in range(N_MOMENTS):
            for j in range(m):
                out[k * m + j] += job.parts[(part * N_MOMENTS + k) * pitch + j]
    return release(&arena, status)
