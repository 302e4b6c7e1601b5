# The cells of moments.pxi, with lanes down a column.

cdef inline const real* view_column(const Table* table, Py_ssize_t row, Py_ssize_t n_rows, Py_ssize_t column,
                                    real* spare) noexcept nogil:
    """Some rows of a column, padded with NaN to a multiple of eight."""
    cdef Column source = column_of(table, column)
    cdef Py_ssize_t k
    if n_rows % 8 == 0 and reads_as(&source, source.stride, spare):
        return <const real*>(source.data + row * source.stride)
    copy_runs(&source, source.data + row * source.stride, 0, source.stride, 1, n_rows, spare, 0)
    for k in range(n_rows, round_up(n_rows, 8)):
        spare[k] = <real>NAN
    return spare


cdef inline Fetch fetch_column(const Table* table, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    """A column, or past the last one the next rows of the first."""
    cdef Column source = column_of(table, column if column < table.n_columns else 0)
    return fetch_runs(source.data, (row + LONG_BAND * (column >= table.n_columns)) * source.stride, source.stride,
                      LONG_BAND, 0)


cdef int add_column(const MomentJob* job, Py_ssize_t row, Py_ssize_t n_rows, Py_ssize_t column, const Sides* bands,
                    real* spare, double* out, bundle tag) noexcept nogil:
    cdef Scales scales = job.scales
    cdef f64v[N_MOMENTS] sums
    cdef double[8][8] by_moment, by_cell
    cdef double[8] totals
    cdef const real* entries
    cdef Fetch fetch = fetch_column(job.table, row, column + 1)
    cdef Py_ssize_t band, size, v, k, m = job.table.n_columns
    for k in range(8):
        totals[k] = out[k * m + column] if k < N_MOMENTS else 0
    memset(by_moment[N_MOMENTS], 0, 64 * (8 - N_MOMENTS))
    for band in range(ceil_div(n_rows, MOMENT_BAND)):
        size = min(MOMENT_BAND, n_rows - band * MOMENT_BAND)
        entries = view_column(job.table, row + band * MOMENT_BAND, size, column, spare)
        for v in range(8 // LANES64):
            if ((scales.gain != 1 or size % 8
                 or sum_cell(&scales, entries, 8, size // 8, bands + band, v, &fetch, sums, tag) != OK)
                    and sum_carefully(&job.scales, entries, 8, ceil_div(size, 8), bands + band, v, sums)):
                return NOT_FINITE
            for k in range(N_MOMENTS):
                (<f64v*>by_moment[k])[v] = sums[k]
        transpose_tile(&by_moment[0][0], 8, 8, 8, &by_cell[0][0], 8)
        for k in range(8):
            for v in range(8 // LANES64):
                (<f64v*>totals)[v] += (<f64v*>by_cell[k])[v]
    for k in range(N_MOMENTS):
        out[k * m + column] = totals[k]
    return OK


cdef void sum_rows_down(const MomentJob* job, Py_ssize_t row, Py_ssize_t n_rows, double* slots, double* spare,
                        int worker) noexcept nogil:
    """The sums of the rows end up in the first of eight `slots`."""
    cdef const Table* table = job.table
    cdef Py_ssize_t slot, k, j, m = table.n_columns, padded = round_up(n_rows, 8)
    cdef Py_ssize_t n_slots = 8 if m >= 8 else 1, whole = m // n_slots
    cdef f64v* sums
    cdef Fetch fetch
    for slot in range(n_slots):
        sums = <f64v*>memset(slots + slot * LONG_BAND, 0, 8 * padded)
        for k in range(whole + (slot >= n_slots - m % n_slots)):
            j = k * n_slots + slot if k < whole else m - 8 + slot
            fetch = fetch_column(table, row, j + n_slots if k + 1 < whole or m < 8 else slot + 1)
            if fits_float32(column_of(table, j).dtype):
                add_down(&job.scales, view_column(table, row, n_rows, j, <float*>spare), padded, fetch, sums)
            else:
                add_down(&job.scales, view_column(table, row, n_rows, j, spare), padded, fetch, sums)
            if k % 1024 == 1023 and stopped(job.team, worker, 0):
                return      # the caller soon learns of it too
    while n_slots > 1:      # in the order of `sum_eight`
        n_slots //= 2
        for slot in range(n_slots):
            for k in range(padded):
                slots[slot * LONG_BAND + k] += slots[(slot + n_slots) * LONG_BAND + k]


cdef int add_bands_down(const MomentJob* job, Py_ssize_t row, Py_ssize_t n_rows, double* spare, double* out,
                        int worker, bundle tag) noexcept nogil:
    cdef Sides[8] bands
    cdef const Tally* tally = job.tally
    cdef double* side = spare + LONG_BAND
    cdef Py_ssize_t band, i, j, padded = round_up(n_rows, 8)
    cdef int status = OK
    if tally.anchor:
        sum_rows_down(job, row, n_rows, side, spare, worker)
    elif tally.baseline:
        memcpy(side, tally.baseline + row, 8 * n_rows)
    memset(side + n_rows, 0, 8 * (padded - n_rows))
    if tally.row_means:
        memcpy(tally.row_means + row, side, 8 * n_rows)
    for band in range(ceil_div(n_rows, MOMENT_BAND)):
        choose_sides(&bands[band], tally, side + band * MOMENT_BAND if tally.anchor or tally.baseline else &NO_SIDE[0])
        for j in range(8 // LANES64):
            bands[band].total[j] = splat_f64(0)
            for i in range(min(MOMENT_BAND, padded - band * MOMENT_BAND) // 8 if tally.anchor else 0):
                bands[band].total[j] += (<const f64v*>(bands[band].weights + 8 * i))[j]
    for j in range(job.table.n_columns):
        if fits_float32(column_of(job.table, j).dtype):
            status |= add_column(job, row, n_rows, j, &bands[0], <float*>spare, out, tag)
        else:
            status |= add_column(job, row, n_rows, j, &bands[0], spare, out, tag)
        if status or (j % 1024 == 1023 and stopped(job.team, worker, 0)):
            return status or STOPPED
    return OK
