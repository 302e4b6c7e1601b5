# The cells of moments.pxi, with lanes across columns.

cdef int add_strips(const MomentJob* job, const real* rows, Py_ssize_t step, Py_ssize_t count, Py_ssize_t n_columns,
                    const Sides* sides, Fetch fetch, double* out, bundle tag) noexcept nogil:
    """Add a cell to each of eight or more columns. The last strip overlaps the one before."""
    cdef Scales scales = job.scales
    cdef f64v[N_MOMENTS] sums
    cdef Py_ssize_t strip, start, v, k, m = job.table.n_columns
    for strip in range(ceil_div(n_columns, 8)):
        start = min(8 * strip, n_columns - 8)
        for v in range(8 // LANES64):
            if ((scales.gain != 1 or sum_cell(&scales, rows + start, step, count, sides, v, &fetch, sums, tag) != OK)
                    and sum_carefully(&job.scales, rows + start, step, count, sides, v, sums) != OK):
                return NOT_FINITE
            for k in range(N_MOMENTS):
                if start < 8 * strip:
                    sums[k] = where_less((<f64v*>COUNTING)[v], splat_f64(8 * strip - start), splat_f64(0), sums[k])
                (<f64v*>(out + k * m + start))[v] += sums[k]
    return OK


cdef int add_rows(const MomentJob* job, const Table* table, Py_ssize_t row, Py_ssize_t count, Py_ssize_t band,
                  Py_ssize_t ahead, real* spare, double* out) noexcept nogil:
    """Add the cells that start at `row`, and fetch those `ahead` rows on. `table` holds the rows from `band` on."""
    cdef double[8 * DEEP] side
    cdef Sides sides
    cdef const Tally* tally = job.tally
    cdef const real* rows = NULL
    cdef Py_ssize_t m = table.n_columns, width = SHEET // (DEEP if job.n_cells == 1 else MOMENT_BAND // 8)
    cdef Py_ssize_t second, panel, n_columns, i, v, step = 0, n_panels = max(1, m // width)
    cdef double value, total = 0
    cdef Py_ssize_t stride = job.table.first.stride, inner = job.table.column_stride
    cdef Fetch fetch
    memset(side, 0, 64 * count)
    memset(&sides, 0, sizeof(sides))
    choose_sides(&sides, tally, side)
    for second in range(not tally.anchor, 2):
        for i in range(count if second else 0):
            if tally.anchor:
                value = sum_eight(<f64v*>&side[8 * i])
                total += value
                if tally.row_means:
                    tally.row_means[row + i * job.n_cells] = value
            else:
                value = tally.baseline[row + i * job.n_cells] if tally.baseline else 0
            for v in range(8 // LANES64):
                (<f64v*>&side[8 * i])[v], sides.total[v] = splat_f64(value), splat_f64(total)
        for panel in range(n_panels):
            n_columns = width if panel < n_panels - 1 else m - panel * width
            if n_panels > 1 or rows == NULL:
                rows = view_rows(table, row - band, job.n_cells, count, panel * width, n_columns, spare, &step)
            if second:
                fetch = fetch_runs(job.table.first.data + row * stride,
                                   ahead * stride + (panel + (ahead == 0)) * width * inner,
                                   inner, n_columns, job.n_cells * stride)
                if (add_strips(job, rows, step, count, n_columns, &sides, fetch, out + panel * width, <int8_t>0)
                        if tally.anchor else
                        add_strips(job, rows, step, count, n_columns, &sides, fetch, out + panel * width, <int32_t>0)):
                    return NOT_FINITE
                continue
            for i in range(count // 4):
                add_across(&job.scales, rows + 4 * i * step, step, n_columns, <f64v*>&side[32 * i], <int32_t>0)
            for i in range(count // 4 * 4, count):
                add_across(&job.scales, rows + i * step, step, n_columns, <f64v*>&side[8 * i], <int8_t>0)
    return OK


cdef int add_band_across(const MomentJob* job, Py_ssize_t row, Py_ssize_t n_rows, real* spare, double* out,
                         int worker) noexcept nogil:
    cdef Table table = job.table[0]
    cdef Py_ssize_t cell, step, band = 0, m = table.n_columns, ahead = MOMENT_BAND
    if m <= 64 and job.n_cells > 1:     # short rows are converted a band at a time
        table.first.data = <const char*>view_rows(job.table, row, 1, n_rows, 0, m, spare, &step)
        table.first.stride, table.column_stride, band = step * <int>sizeof(real), sizeof(real), row
        table.first.dtype, table.first.swapped = FLOAT32 if real is float else FLOAT64, False
    for cell in range(min(job.n_cells, n_rows)):
        if m > 64:
            ahead = 1 if cell < job.n_cells - 1 else MOMENT_BAND - cell
        if add_rows(job, &table, row + cell, ceil_div(n_rows - cell, job.n_cells), band,
                    ahead * (job.n_cells > 1), spare, out) != OK:
            return NOT_FINITE
        if m > SHEET and stopped(job.team, worker, 0):
            return STOPPED
    return OK
