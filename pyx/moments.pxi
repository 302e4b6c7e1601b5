# The column sums behind every bound on a mean, in one pass that also checks the range.

cdef enum:
    MAX_PARTS = 16      # runs of rows, summed apart and then in order, so workers change no bit
    MAX_KEPT = 64


cdef struct MomentJob:
    const Table* table
    Team* team
    double low, high
    const double* baseline
    double* row_means
    double* parts           # [part][moment][pitch]
    Py_ssize_t pitch, part_rows
    double* tiles           # per worker, room for `n_kept` tiles: every panel of a block, or one
    Py_ssize_t n_kept


cdef inline bint add_moments(const MomentJob* job, const double* tile, Py_ssize_t step, Py_ssize_t n_rows,
                             const double* baseline, const double* means, double* out, unsigned used,
                             bundle _careful) noexcept nogil:
    """Add one vector of columns. With a baseline, x is half of 1 + the difference.

    The short tag takes no care of NaN or of the range; if a `used` lane needs it, it adds nothing and is False.
    """
    cdef f64v[N_MOMENTS] sums
    cdef f64v value, x, y, zero = splat_f64(0), one = splat_f64(1), least = zero
    cdef f64v low = splat_f64(job.low), high = splat_f64(job.high)
    cdef f64v scale = splat_f64((1 if baseline == NULL else 0.5) / (job.high - job.low))
    cdef bint careful = sizeof(bundle) > 1, unit = job.low == 0 and job.high == 1 and baseline == NULL
    cdef Py_ssize_t i, k
    for k in range(N_MOMENTS):
        sums[k] = zero
    for i in range(n_rows):
        value = (<const f64v*>(tile + i * step))[0]
        x, y = value if unit else value - low, high - value
        if careful:
            sums[N_OUTSIDE] += where_less(min_f64(x, y), zero, one, zero)
        else:
            least = min_f64(least, min_f64(x, y))
        if baseline != NULL:
            value = value - splat_f64(baseline[i])
            x, y = (high - low) + value, (high - low) - value
        if not unit:
            x, y = x * scale, y * scale
        if careful:
            sums[N_MISSING] += where_equal(value, value, zero, one)
            x, y = max_f64(x, zero), max_f64(y, zero)       # NaN becomes 0
        sums[SUM_X] += x
        sums[SUM_Y] += y
        sums[SUM_XX] += x * x
        sums[SUM_YY] += y * y
        sums[SUM_XG] += x * splat_f64(means[i])
    if not careful and used & ~(at_least_f64(least, zero) & at_least_f64(sums[SUM_X], zero)):
        return False
    for k in range(N_MOMENTS if careful else N_MISSING):
        (<f64v*>(out + k * job.pitch))[0] += sums[k]
    return True


cdef inline void add_rows(const double* tile, Py_ssize_t step, Py_ssize_t n_rows, Py_ssize_t n_columns, double low,
                          double* sums) noexcept nogil:
    """Column j adds to a row's running sum j mod 8, whatever the vector width."""
    cdef f64v[4] running
    cdef Py_ssize_t i, j, k
    for i in range(n_rows):
        for k in range(8 // LANES64):
            running[k] = (<f64v*>(sums + 8 * i))[k]
        for j in range(n_columns // 8):
            for k in range(8 // LANES64):
                running[k] += (<const f64v*>(tile + i * step + 8 * j))[k] - splat_f64(low)
        for k in range(8 // LANES64 if n_columns % 8 else 0):
            j = n_columns // 8 * 8 + k * LANES64
            running[k] += where_less((<f64v*>COUNTING)[0], splat_f64(n_columns - j),
                                     (<const f64v*>(tile + i * step + j))[0] - splat_f64(low), splat_f64(0))
        for k in range(8 // LANES64):
            (<f64v*>(sums + 8 * i))[k] = running[k]


cdef void add_block(const MomentJob* job, Py_ssize_t row, Py_ssize_t n_rows, double* spare,
                    double* out) noexcept nogil:
    """A block of rows is gone through twice, for its row means and then for the sums."""
    cdef const double* tiles[MAX_KEPT]
    cdef Py_ssize_t[MAX_KEPT] steps
    cdef double[BLOCK] no_means
    cdef double[8 * BLOCK] row_sums
    cdef double* means = job.row_means + row if job.row_means else &no_means[0]
    cdef const double* baseline = job.baseline + row if job.baseline else job.baseline
    cdef Py_ssize_t panel, kept, n_columns, strip, j, i, second, m = job.table.n_columns
    cdef unsigned used
    memset(no_means, 0, sizeof(no_means))
    memset(row_sums, 0, 64 * n_rows)
    for second in range(job.row_means == NULL, 2):
        for panel in range(ceil_div(m, PANEL)):
            n_columns, kept = min(PANEL, m - panel * PANEL), panel if job.n_kept > 1 else 0
            if not (second and job.row_means != NULL and job.n_kept * PANEL >= m):
                steps[kept] = round_up(n_columns, 8)
                tiles[kept] = view_tile(job.table, row, n_rows, panel * PANEL, n_columns, spare + kept * BLOCK * PANEL,
                                        &steps[kept], False)
            if not second:
                add_rows(tiles[kept], steps[kept], n_rows, n_columns, job.low, row_sums)
            for strip in range(ceil_div(n_columns, LANES64) if second else 0):
                j, used = strip * LANES64, (1U << min(LANES64, n_columns - strip * LANES64)) - 1
                if j % 8 == 0:
                    fetch_strip(job.table, row + BLOCK, panel * PANEL + j)
                if not add_moments(job, tiles[kept] + j, steps[kept], n_rows, baseline, means,
                                   out + panel * PANEL + j, used, <int8_t>0):
                    add_moments(job, tiles[kept] + j, steps[kept], n_rows, baseline, means,
                                out + panel * PANEL + j, used, <int32_t>0)
        for i in range(0 if second else n_rows):
            means[i] = sum_eight(<f64v*>&row_sums[8 * i]) / ((job.high - job.low) * m)


cdef void add_counts(const MomentJob* job, const int8_t* tile, Py_ssize_t n_rows, Py_ssize_t n_columns,
                     const uint32_t* row_counts, double* out) noexcept nogil:
    """Add a panel of 0/1 bytes, for which x^2 is x."""
    cdef uint8_t[PANEL] ones
    cdef uint32_t[4][PANEL >> 2] weighted       # every fourth column
    cdef u32v[4] sums
    cdef u32v x, total
    cdef Py_ssize_t v, i, c, j, pitch = job.pitch
    cdef double share = 1.0 / job.table.n_columns
    for v in range(ceil_div(n_columns, VECTOR)):
        total = sums[0] = sums[1] = sums[2] = sums[3] = splat_u32(0)
        for i in range(n_rows):
            x = (<const u32v*>(tile + i * PANEL))[v]
            total += x
            for c in range(4):
                sums[c] += ((x >> (8 * c)) & 1U) * splat_u32(row_counts[i])
        (<u32v*>ones)[v] = total
        for c in range(4):
            (<u32v*>weighted[c])[v] = sums[c]
    for c in range(4):
        for j in range(n_columns):
            out[c * pitch + j] += n_rows - ones[j] if c == SUM_Y or c == SUM_YY else ones[j]
    for j in range(n_columns):
        out[SUM_XG * pitch + j] += weighted[j & 3][j >> 2] * share


cdef bint add_binary_block(const MomentJob* job, Py_ssize_t row, Py_ssize_t n_rows, int8_t* spare,
                           double* out) noexcept nogil:
    """`add_block` in integers. False, with nothing added, unless every entry is 0 or 1."""
    cdef uint32_t[BLOCK] row_counts
    cdef Py_ssize_t panel, n_columns, i, v, second, m = job.table.n_columns
    cdef bint kept = 8 * job.n_kept * PANEL >= m
    cdef int8_t* tile
    cdef u64v counts
    memset(row_counts, 0, sizeof(row_counts))
    for second in range(2):
        for panel in range(ceil_div(m, PANEL)):
            n_columns, tile = min(PANEL, m - panel * PANEL), spare + kept * panel * BLOCK * PANEL
            if not (second and kept) and read_tile(job.table, row, n_rows, panel * PANEL, n_columns, tile, PANEL):
                return False
            if second:
                for v in range(ceil_div(n_columns, 8)):
                    fetch_strip(job.table, row + BLOCK, panel * PANEL + 8 * v)
                add_counts(job, tile, n_rows, n_columns, row_counts, out + panel * PANEL)
            for i in range(n_rows if job.row_means != NULL and not second else 0):
                counts = splat_u64(0)
                for v in range(PANEL // VECTOR):
                    counts += (<u64v*>(tile + i * PANEL))[v]
                row_counts[i] += <uint64_t>sum_u64(counts) * 0x0101010101010101ULL >> 56
    for i in range(n_rows if job.row_means else 0):
        job.row_means[row + i] = <double>row_counts[i] / m
    return True


cdef int moments_of_part(void* data, Py_ssize_t part, int worker) noexcept nogil:
    cdef MomentJob* job = <MomentJob*>data
    cdef double* out = job.parts + part * N_MOMENTS * job.pitch
    cdef double* spare = job.tiles + worker * job.n_kept * BLOCK * PANEL
    cdef Py_ssize_t n_rows, row = part * job.part_rows, stop = min(row + job.part_rows, job.table.n_rows)
    cdef bint binary = job.low == 0 and job.high == 1 and job.baseline == NULL and 24 <= job.table.n_columns < 1 << 25
    memset(out, 0, N_MOMENTS * job.pitch * 8)
    while row < stop:
        n_rows = min(BLOCK, stop - row)
        binary = binary and add_binary_block(job, row, n_rows, <int8_t*>spare, out)
        if not binary:
            add_block(job, row, n_rows, spare, out)
        row += n_rows
        if stopped(job.team, worker, n_rows * job.table.n_columns):
            return STOPPED
    return OK


cdef int moments(const Table* table, double low, double high, const double* baseline, double* out,
                 double* row_means, Team* team) noexcept nogil:
    """Fill the (N_MOMENTS, n_columns) array `out`. SUM_XG is 0 unless `row_means` is asked for."""
    if table.indptr != NULL and baseline == NULL:
        sparse_moments(table, low, high, out, row_means)
        return OK
    cdef Arena arena = new_arena()
    cdef Py_ssize_t part, k, j, m = table.n_columns, pitch = round_up(m, 8)
    cdef Py_ssize_t n_parts = max(1, min(MAX_PARTS, table.n_rows // (4 * BLOCK), (1 << 19) // pitch))
    cdef Py_ssize_t n_kept = ceil_div(m, PANEL) if row_means != NULL and m <= MAX_KEPT * PANEL else 1
    cdef int width = min(team_size(team), n_parts, 512 // n_kept)
    cdef MomentJob job = MomentJob(table, team, low, high, baseline, row_means,
                                   <double*>take(&arena, n_parts * N_MOMENTS * pitch * 8), pitch,
                                   round_up(ceil_div(table.n_rows, n_parts), BLOCK),
                                   <double*>take(&arena, 8 * width * n_kept * BLOCK * PANEL), n_kept)
    if arena.failed:
        return release(&arena, NO_MEMORY)
    cdef int status = run(team, moments_of_part, &job, n_parts, width)
    memset(out, 0, N_MOMENTS * m * 8)
    for part in range(n_parts if status == OK else 0):
        for k in range(N_MOMENTS):
            for j in range(m):
                out[k * m + j] += job.parts[(part * N_MOMENTS + k) * pitch + j]
    return release(&arena, status)
