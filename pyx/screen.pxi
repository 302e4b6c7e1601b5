# Ruling columns out in int16 lanes, with a proven error bound.
#
# Each row is centred, which removes offsets and whatever near-duplicate columns share. Each column
# of each block then gets its own unit, so an outlier coarsens 80 entries and no more. No signed sum
# of the rounded entries can overflow, and none is further from the truth than the sum of the
# rounding errors. Where float32 cannot hold the data the bound is infinite or NaN, and the panel
# is summed exactly instead.

cdef struct Centre:
    double* rows            # per row, padded with zeros to whole blocks
    double* sums            # their signed sum, per draw
    double size             # the sum of their absolute values
    double slack            # covers float64 rounding in those sums and in the exact ones


cdef struct Shortlist:
    Candidate* entries
    Py_ssize_t count        # or -1: sum the whole panel
    Py_ssize_t capacity


cdef double find_centre(const Table* table, double* rows) noexcept nogil:
    """Take the median of three columns, and return the sum of its sizes."""
    cdef double[BLOCK] a, b, c
    cdef Py_ssize_t block, i, n_rows
    cdef double size = 0
    memset(rows, 0, round_up(table.n_rows, BLOCK) * 8)
    for block in range(ceil_div(table.n_rows, BLOCK)):
        n_rows = min(BLOCK, table.n_rows - block * BLOCK)
        read_column(table, block * BLOCK, n_rows, 0, &a[0])
        read_column(table, block * BLOCK, n_rows, table.n_columns // 2, &b[0])
        read_column(table, block * BLOCK, n_rows, table.n_columns - 1, &c[0])
        for i in range(n_rows):
            rows[block * BLOCK + i] = max(min(a[i], b[i]), min(max(a[i], b[i]), c[i]))
        for i in range(n_rows):
            size += fabs(rows[block * BLOCK + i])
    return size


cdef inline f32v centre_lanes(const real* entries, double centre) noexcept nogil:
    if real is float:       # the centre is then an entry too, so it is a float32
        return (<const f32v*>entries)[0] - splat_f32(<float>centre)
    else:
        return narrow_f64((<const f64v*>entries)[0] - splat_f64(centre),
                          (<const f64v*>entries)[1] - splat_f64(centre))


cdef inline void quantise(const real* tile, Py_ssize_t step, const double* centre, u32v* out, f32v* units,
                          f32v* errors, float rounding) noexcept nogil:
    """Round a block of LANES16 columns to int16, and add its error bound to `errors`."""
    cdef f32v[2 * BLOCK] centred
    cdef f32v[2] size, inverse, error
    cdef u32v[2] whole
    cdef f32v scaled, shifted, magic = splat_f32(12582912.0)    # adding 1.5 * 2^23 rounds to an integer
    cdef Py_ssize_t i, half
    for half in range(2):
        size[half] = splat_f32(1e-25)       # covers underflow, and keeps the unit above zero
        error[half] = splat_f32(rounding)
    for i in range(BLOCK):
        for half in range(2):
            centred[2 * i + half] = centre_lanes(tile + i * step + half * LANES32, centre[i])
            size[half] += abs_f32(centred[2 * i + half])
    for half in range(2):
        inverse[half] = splat_f32(32700) / size[half]       # rounding adds at most BLOCK / 2
    for i in range(BLOCK):
        for half in range(2):
            scaled = centred[2 * i + half] * inverse[half]
            shifted = scaled + magic
            error[half] += abs_f32(scaled - (shifted - magic))
            whole[half] = <u32v>shifted
        out[i] = (whole[0] & 0xFFFFU) | (whole[1] << 16)
    for half in range(2):
        size[half] = size[half] / splat_f32(32700)
        errors[half] += error[half] * size[half]
        units[half] = size[half] * splat_f32(1.0 / 65536)


cdef int estimate(Bench* bench, const Centre* centre, Py_ssize_t column, Py_ssize_t n_columns, f32v* sums,
                  f32v* errors) noexcept nogil:
    """Add each draw's centred sums to `sums`, and a bound for each column to `errors`."""
    cdef const Table* table = bench.table
    cdef Py_ssize_t pitch = bench.draws.pitch, n_strips = ceil_div(n_columns, LANES16)
    cdef Py_ssize_t block, n_rows, strip, step, row, first, width, n_blocks = ceil_div(table.n_rows, BLOCK)
    cdef u32v[BLOCK] rounded
    cdef f32v[2] units
    cdef const float* narrow
    cdef const double* tile
    cdef const uint8_t* words
    # A float32 operation on a block's sum errs by at most 32767 * 2^-24 < 0.002 units. There are under 20
    # of them, and one more for each block that is added afterwards. Summing the errors rounds too.
    cdef float rounding = 0.1 + 0.0025 * n_blocks
    bench.reader.block = 0
    plan_lookahead(bench.ahead, table, column, n_columns, n_strips * pitch // 8)
    for block in range(n_blocks):
        row, n_rows, words = block * BLOCK, min(BLOCK, table.n_rows - block * BLOCK), next_signs(&bench.reader)
        look_from(bench.ahead, block + 1)
        for strip in range(n_strips):
            first, width, step = column + strip * LANES16, min(LANES16, n_columns - strip * LANES16), LANES16
            if reads_as_floats(table) and n_rows == BLOCK and width == LANES16:
                narrow = view_rows(table, row, 1, BLOCK, first, width, <float*>bench.tile, &step)
                quantise(narrow, step, centre.rows + row, rounded, units, errors + 2 * strip, rounding)
            else:
                tile = view_tile(table, row, n_rows, first, width, bench.tile, &step, True)
                quantise(tile, step, centre.rows + row, rounded, units, errors + 2 * strip, rounding)
            add_strip(<i16v*>rounded, VECTOR, n_rows, words, pitch, units, sums + 2 * strip * pitch, bench.ahead)
        if stopped(bench.team, bench.worker, n_rows * n_columns * bench.draws.count):
            return STOPPED
    return OK


cdef int screen(Bench* bench, const Centre* centre, Py_ssize_t column, Py_ssize_t n_columns, double* floor,
                Shortlist* shortlist) noexcept nogil:
    """List the pairs whose sums may reach `floor`, a lower bound per draw that this raises."""
    cdef float[PANEL] errors
    cdef Py_ssize_t k, pitch = bench.draws.pitch
    cdef Py_ssize_t width = PANEL // 2 if pitch > 600 else PANEL        # so that the sums leave room in the cache
    cdef int status = OK
    memset(errors, 0, sizeof(errors))
    memset(bench.part, 0, round_up(n_columns, LANES16) * pitch * 4)
    for k in range(ceil_div(n_columns, width)):
        status = status or estimate(bench, centre, column + k * width, min(width, n_columns - k * width),
                                    <f32v*>(<float*>bench.part + k * width * pitch), <f32v*>&errors[k * width])
    shortlist.count = list_candidates(bench, centre, n_columns, errors, floor, shortlist)
    return status


cdef Py_ssize_t list_candidates(Bench* bench, const Centre* centre, Py_ssize_t n_columns, float* errors,
                                double* floor, Shortlist* shortlist) noexcept nogil:
    cdef Py_ssize_t draw, k, j, count = 0, pitch = bench.draws.pitch, n_vectors = ceil_div(n_columns, LANES32)
    cdef float[PANEL] penalty
    cdef const f32v* sums
    cdef f32v x, sure, negated
    cdef double offset, reach, up, down
    cdef unsigned hits
    for j in range(n_vectors * LANES32):
        if j < n_columns and not errors[j] < 1e30:
            return -1
        penalty[j] = errors[j] if j < n_columns else INFINITY
    for draw in range(bench.draws.count):
        sums = <const f32v*>bench.part + 2 * draw
        sure = negated = splat_f32(-INFINITY)
        for k in range(n_vectors):
            x = sums[(k >> 1) * 2 * pitch + (k & 1)]
            sure = max_f32(x - (<f32v*>penalty)[k], sure)
            negated = max_f32(-x - (<f32v*>penalty)[k], negated)
        offset = centre.sums[draw]
        floor[draw] = max(floor[draw], largest_f32(sure) + offset - centre.slack)
        if bench.absolute:
            floor[draw] = max(floor[draw], largest_f32(negated) - offset - centre.slack)
        up = floor[draw] - offset - centre.slack
        down = floor[draw] + offset - centre.slack if bench.absolute else INFINITY
        for k in range(n_vectors):
            # Rounding to float32 is monotone, so it cannot hide a pair.
            x = sums[(k >> 1) * 2 * pitch + (k & 1)]
            hits = (at_least_f32(x + (<f32v*>errors)[k], splat_f32(<float>up))
                    | at_least_f32((<f32v*>errors)[k] - x, splat_f32(<float>down)))
            while hits:
                j = k * LANES32 + lowest_bit(hits)
                hits &= hits - 1
                if j >= n_columns:
                    break
                if count == shortlist.capacity:
                    return -1
                reach = (<const float*>(sums + (k >> 1) * 2 * pitch))[j % LANES16] + offset
                reach = (fabs(reach) if bench.absolute else reach) + errors[j] + centre.slack
                shortlist.entries[count] = Candidate(<int32_t>draw, <int32_t>j, reach)
                count += 1
    return count


cdef Py_ssize_t survivors(const Shortlist* shortlist, const double* floor, Candidate* out) noexcept nogil:
    """The candidates that reach the final `floor`, sorted by column."""
    cdef Py_ssize_t[PANEL + 1] start
    cdef Py_ssize_t k
    cdef const Candidate* entries = shortlist.entries
    memset(start, 0, sizeof(start))
    for k in range(shortlist.count):
        start[entries[k].column + 1] += entries[k].reach >= floor[entries[k].draw]
    for k in range(PANEL):
        start[k + 1] += start[k]
    for k in range(shortlist.count):
        if entries[k].reach >= floor[entries[k].draw]:
            out[start[entries[k].column]] = entries[k]
            start[entries[k].column] += 1
    return start[PANEL]
