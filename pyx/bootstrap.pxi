# Loops of the bootstrap that are not signed sums.

cdef struct BlockJob:
    const Table* table
    Py_ssize_t n_blocks, task_blocks
    double* out
    Team* team


cdef int average_blocks(void* data, Py_ssize_t task, int worker) noexcept nogil:
    cdef const BlockJob* job = <const BlockJob*>data
    cdef const Table* table = job.table
    cdef double[BLOCK * PANEL] spare
    cdef Py_ssize_t m = table.n_columns, length = table.n_rows // job.n_blocks, longer = table.n_rows % job.n_blocks
    cdef Py_ssize_t first = task * job.task_blocks, end = min(first + job.task_blocks, job.n_blocks)
    cdef Py_ssize_t row = first * length + min(first, longer), stop = end * length + min(end, longer)
    cdef bint whole_rows = in_place(table, BLOCK)
    cdef Py_ssize_t panel, width = m if whole_rows else PANEL, n_rows, n_columns, step, i, j, block, taken, size
    cdef Py_ssize_t later_block = first, next_taken = 0
    cdef const double* tile
    cdef double* out
    cdef double share
    while row < stop:
        n_rows = min(BLOCK, stop - row)
        block, taken = later_block, next_taken
        for panel in range(ceil_div(m, width)):
            n_columns = min(width, m - panel * width)
            if whole_rows:
                tile, step = <const double*>(table.first.data + row * table.first.stride), table.first.stride // 8
            else:
                tile, step = spare, round_up(n_columns, LANES64)
                read_tile(table, row, n_rows, panel * width, n_columns, &spare[0], step)
            later_block, next_taken = block, taken
            for i in range(n_rows):
                out, size = job.out + later_block * m + panel * width, length + (later_block < longer)
                share = 1.0 / size
                if next_taken == 0:
                    memset(out, 0, 8 * n_columns)
                for j in range(n_columns):
                    out[j] += tile[i * step + j] * share
                next_taken += 1
                if next_taken == size:
                    later_block, next_taken = later_block + 1, 0
        row += n_rows
        if stopped(job.team, worker, n_rows * m):
            return STOPPED
    return OK


cdef int block_means(const Table* table, Py_ssize_t n_blocks, double* out, Team* team) noexcept nogil:
    """The means of consecutive blocks of rows. The first blocks take a spare row each."""
    cdef BlockJob job = BlockJob(table, n_blocks, ceil_div(n_blocks, 16), out, team)
    return run(team, average_blocks, &job, ceil_div(n_blocks, job.task_blocks), team_size(team))


cdef void pair_maxima(const float* sums, Py_ssize_t n_draws, Py_ssize_t n_columns, const int64_t* columns,
                      Py_ssize_t count, const float* factors, float* out) noexcept nogil:
    """out[c, k] = max_j (sums[k, j] - sums[k, columns[c]]) * factors[c, j], and at least 0."""
    cdef Py_ssize_t group, c, j, k, whole = n_columns // LANES32
    cdef const float* rows[4]
    cdef const float* factor
    cdef f32v[4] top, own
    cdef float best
    for group in range(ceil_div(n_draws, 4)):
        for k in range(4):
            rows[k] = sums + min(4 * group + k, n_draws - 1) * n_columns
        for c in range(count):
            factor = factors + c * n_columns
            for k in range(4):
                top[k], own[k] = splat_f32(0), splat_f32(rows[k][columns[c]])
            for j in range(whole):
                for k in range(4):
                    top[k] = max_f32(((<const f32v*>rows[k])[j] - own[k]) * (<const f32v*>factor)[j], top[k])
            for k in range(4):
                best = largest_f32(top[k])
                for j in range(whole * LANES32, n_columns):
                    best = max(best, (rows[k][j] - rows[k][columns[c]]) * factor[j])
                out[c * n_draws + min(4 * group + k, n_draws - 1)] = best


cdef struct SpreadJob:
    const Table* table
    const double* baseline
    const double* weights
    double* out
    Team* team


cdef inline double inverse_range(double* mean, double top, double bottom) noexcept nogil:
    """A range that is only rounding counts as none. The mean of a constant is made exact."""
    cdef double inverse = 1 / (top - bottom) if top - bottom > 1e-14 * fabs(mean[0]) + 1e-300 else 0
    if top == bottom and mean[0] == mean[0]:
        mean[0] = top
    return inverse


cdef inline void store_spread(double* out, Py_ssize_t pitch, Py_ssize_t n, double mean, double unit, double squares,
                              double cubes) noexcept nogil:
    out[0], out[pitch] = mean, sqrt(squares) * unit
    out[2 * pitch] = cubes * sqrt(n / squares) / squares if squares else 0


cdef int spread_of_panel(void* data, Py_ssize_t panel, int worker) noexcept nogil:
    """The first pass finds each mean and range; the second sums powers in units of that range."""
    cdef const SpreadJob* job = <const SpreadJob*>data
    cdef double[BLOCK * PANEL] spare
    cdef double[PANEL] mean, top, bottom, inverse, squares, cubes
    cdef Py_ssize_t n = job.table.n_rows, m = job.table.n_columns, first = panel * PANEL, count = min(PANEL, m - first)
    cdef Py_ssize_t second, block, n_rows, step, i, j
    cdef const double* tile
    cdef double base, weight, x
    for j in range(count):
        mean[j], top[j], bottom[j], squares[j], cubes[j] = 0, -INFINITY, INFINITY, 0, 0
    for second in range(2):
        for block in range(ceil_div(n, BLOCK)):
            n_rows, step = min(BLOCK, n - block * BLOCK), round_up(count, LANES64)
            tile = view_tile(job.table, block * BLOCK, n_rows, first, count, spare, &step, False)
            for i in range(n_rows):
                base, weight = job.baseline[block * BLOCK + i] if job.baseline else 0, job.weights[block * BLOCK + i]
                for j in range(0 if second else count):
                    x = tile[i * step + j] - base
                    mean[j], top[j], bottom[j] = mean[j] + weight * x, max(top[j], x), min(bottom[j], x)
                for j in range(count if second else 0):
                    x = (tile[i * step + j] - base - mean[j]) * inverse[j]
                    squares[j] += x * x
                    cubes[j] += x * x * x
            if stopped(job.team, worker, 0):
                return STOPPED
        for j in range(0 if second else count):
            inverse[j] = inverse_range(&mean[j], top[j], bottom[j])
    for j in range(count):
        store_spread(job.out + first + j, m, n, mean[j], top[j] - bottom[j], squares[j], cubes[j])
    return OK


cdef void sparse_spread(const Table* table, double* out) noexcept nogil:
    """With equal weights and no baseline, so that a column's zeros are all alike."""
    cdef double[PANEL] run
    cdef Py_ssize_t second, j, k, start, count, n = table.n_rows, m = table.n_columns
    cdef double zeros, mean, top, bottom, inverse, squares, cubes, x
    for j in range(m):
        zeros = n - (table.indptr[j + 1] - table.indptr[j])
        mean = inverse = squares = cubes = 0
        top = 0 if zeros else -INFINITY
        bottom = -top
        for second in range(2):
            start = table.indptr[j]
            while start < table.indptr[j + 1]:
                count = min(PANEL, table.indptr[j + 1] - start)
                copy_runs(&table.first, table.first.data + start * table.first.stride, 0, table.first.stride, 1, count,
                          &run[0], 0)
                for k in range(0 if second else count):
                    mean, top, bottom = mean + run[k] / n, max(top, run[k]), min(bottom, run[k])
                for k in range(count if second else 0):
                    x = (run[k] - mean) * inverse
                    squares, cubes = squares + x * x, cubes + x * x * x
                start += count
            if not second:
                inverse = inverse_range(&mean, top, bottom)
        x = -mean * inverse
        store_spread(out + j, m, n, mean, top - bottom, squares + zeros * x * x, cubes + zeros * x * x * x)


cdef int spread(const Table* table, const double* baseline, const double* weights, double* out,
                Team* team) noexcept nogil:
    """Three rows: each column's weighted mean less the baseline, its root sum of squares, and its skewness."""
    cdef SpreadJob job = SpreadJob(table, baseline, weights, out, team)
    if table.indptr != NULL and baseline == NULL:      # block means are dense, so these are rows
        sparse_spread(table, out)
        return OK
    return run(team, spread_of_panel, &job, ceil_div(table.n_columns, PANEL), team_size(team))


cdef void standardise(const Table* table, const double* baseline, const int64_t* columns, Py_ssize_t count,
                      const double* means, const double* factors, double* out) noexcept nogil:
    """out[i, c] = (table[i, columns[c]] - baseline[i] - means[c]) * factors[c]."""
    cdef double[BLOCK * PANEL] spare
    cdef Py_ssize_t block, n_rows, start, end, first, step, i, c
    cdef bint direct = in_place(table, BLOCK)
    cdef const double* tile
    cdef const double* entries
    cdef double* row
    cdef double base
    cdef bint consecutive = True
    for c in range(count):
        consecutive &= columns[c] == columns[0] + c
    for block in range(ceil_div(table.n_rows, BLOCK)):
        n_rows, start = min(BLOCK, table.n_rows - block * BLOCK), 0
        while start < count:
            if direct:
                first, end, step = 0, count, table.first.stride // 8
                tile = <const double*>table.first.data + block * BLOCK * step
            else:       # read as many of the columns as rise within one tile
                first, end = columns[start], start + 1
                while end < count and columns[end - 1] < columns[end] < min(first + PANEL, columns[end - 1] + 8):
                    end += 1
                tile, step = spare, 1 if end == start + 1 else round_up(columns[end - 1] + 1 - first, LANES64)
                if end == start + 1:
                    read_column(table, block * BLOCK, n_rows, first, &spare[0])
                else:
                    read_tile(table, block * BLOCK, n_rows, first, columns[end - 1] + 1 - first, &spare[0], step)
            for i in range(n_rows):
                base = baseline[block * BLOCK + i] if baseline else 0
                row, entries = out + (block * BLOCK + i) * count, tile + i * step + columns[start] - first
                if consecutive:
                    for c in range(start, end):
                        row[c] = (entries[c - start] - base - means[c]) * factors[c]
                else:
                    for c in range(start, end):
                        row[c] = (entries[columns[c] - columns[start]] - base - means[c]) * factors[c]
            start = end
