# Signed sums in the order of exact_sums.pxi, for too few draws to repay building tables. Rows are read five at a time
# across a wide panel, or a narrow one is read down its columns, so that memory streams.

cdef enum:
    FEW_DRAWS = 16
    WIDE_PANEL = 2048       # five such rows fill a tile


cdef Py_ssize_t direct_width(const Table* table, Py_ssize_t n_draws, int n_workers) noexcept nogil:
    """A block's sums stay in the nearest cache."""
    if not by_rows(table):
        return 8 if n_draws == 1 and not fits_float32(table.first.dtype) else 32
    return round_up(ceil_div(table.n_columns, max(n_workers, ceil_div(table.n_columns * n_draws, WIDE_PANEL))), 32)


cdef inline void add_fives(const real* rows, Py_ssize_t step, const double** factors, Py_ssize_t n_draws, f64v* sums,
                           bundle _tag) noexcept nogil:
    """Add a group of rows, one or four vectors wide, to sums that are laid out [vector][draw]."""
    cdef f64v[4][GROUP] x
    cdef f64v[4] five
    cdef f64v factor
    cdef Py_ssize_t v, k, draw
    for v in range(<int>sizeof(bundle)):
        for k in range(GROUP):
            x[v][k] = as_doubles(rows + k * step + v * LANES64)
    for draw in range(n_draws):
        for k in range(GROUP):
            factor = splat_f64(factors[draw][k])
            for v in range(<int>sizeof(bundle)):
                five[v] = rough_fma_f64(five[v], x[v][k], factor) if k else x[v][k] * factor    # the product is exact
        for v in range(<int>sizeof(bundle)):
            sums[v * n_draws + draw] += five[v]


cdef inline void add_tile(const double* tile, Py_ssize_t step, Py_ssize_t n_groups, const Draws* draws,
                          const uint8_t* words, f64v* part, bundle _tag) noexcept nogil:
    """Add a block, one or four vectors wide, to sums that are laid out as a bench's."""
    cdef f64v[4] five, total
    cdef const double* factors
    cdef f64v x
    cdef Py_ssize_t draw, group, k, v
    for draw in range(draws.count):
        for v in range(<int>sizeof(bundle)):
            total[v] = splat_f64(0)
        for group in range(n_groups):
            factors = &SIGN_FACTORS[sign_code(words, draws.pitch, draw, group)]
            for k in range(GROUP):
                for v in range(<int>sizeof(bundle)):
                    x = (<const f64v*>(tile + (GROUP * group + k) * step))[v]
                    five[v] = rough_fma_f64(five[v], x, splat_f64(factors[k])) if k else x * splat_f64(factors[0])
            for v in range(<int>sizeof(bundle)):
                total[v] += five[v]
        for v in range(<int>sizeof(bundle)):
            part[v * draws.pitch + draw] += total[v]


cdef void add_group(const real* rows, Py_ssize_t step, Py_ssize_t n_vectors, const Draws* draws, const uint8_t* words,
                    Py_ssize_t group, f64v* sums) noexcept nogil:
    cdef const double* factors[FEW_DRAWS]
    cdef Py_ssize_t v, draw, count = draws.count, fours = n_vectors // 4 if VECTOR == 64 else 0
    cdef Py_ssize_t _line, pitch = step * <int>sizeof(real)
    cdef Fetch fetch = fetch_runs(<const char*>rows, GROUP * pitch, sizeof(real), n_vectors * LANES64, pitch)
    fetch.step = 64
    for draw in range(count):
        factors[draw] = &SIGN_FACTORS[sign_code(words, draws.pitch, draw, group)]
    for v in range(fours):
        for _line in range(<int>(GROUP * sizeof(real) // 2)):
            fetch_next(&fetch)
        add_fives(rows + 4 * v * LANES64, step, factors, count, sums + 4 * v * count, <int32_t>0)
    for v in range(4 * fours, n_vectors):
        for _line in range(ceil_div(GROUP * LANES64 * sizeof(real), 64)):
            fetch_next(&fetch)
        add_fives(rows + v * LANES64, step, factors, count, sums + v * count, <int8_t>0)


cdef int sum_directly(Bench* bench, Py_ssize_t column, Py_ssize_t n_columns, bint wary) noexcept nogil:
    """Sum a panel into `part`. If `wary`, it is DECLINED at an entry whose sums float64 might round."""
    cdef const Table* table = bench.table
    cdef const Draws* draws = bench.draws
    cdef Py_ssize_t n_strips = ceil_div(n_columns, LANES64), count = draws.count
    cdef Py_ssize_t block, row, n_rows, start, width, step, group, n_groups, strip, draw
    cdef f64v* part = <f64v*>bench.part
    cdef f64v* sums = <f64v*>bench.counts
    cdef const uint8_t* words
    cdef const float* narrow
    cdef const double* tile
    bench.reader.block = 0
    start_part(bench, column, n_columns)
    memset(sums, 0, n_strips * count * VECTOR)
    for block in range(ceil_div(table.n_rows, BLOCK)):
        row, n_rows, words = block * BLOCK, min(BLOCK, table.n_rows - block * BLOCK), next_signs(&bench.reader)
        start = n_columns // LANES64 * LANES64 if by_rows(table) and n_rows == BLOCK and n_columns >= 32 else 0
        for group in range(N_GROUPS if start else 0):
            if reads_as_floats(table):
                narrow = view_rows(table, row + GROUP * group, 1, GROUP, column, start, <float*>bench.tile, &step)
                add_group(narrow, step, start // LANES64, draws, words, group, sums)
                continue
            tile = view_rows(table, row + GROUP * group, 1, GROUP, column, start, bench.tile, &step)
            if wary and too_large(tile, GROUP * start, table):
                return DECLINED
            add_group(tile, step, start // LANES64, draws, words, group, sums)
        for strip in range(start // LANES64):
            for draw in range(count):
                part[strip * draws.pitch + draw] += sums[strip * count + draw]
                sums[strip * count + draw] = splat_f64(0)
        while start < n_columns:
            width = 4 * LANES64 if n_columns - start > 3 * LANES64 else LANES64
            step, strip, n_groups = width, start // LANES64, ceil_div(n_rows, GROUP)
            tile = view_tile(table, row, n_rows, column + start, min(width, n_columns - start), bench.tile, &step, True)
            if wary and too_large(tile, BLOCK * step, table):
                return DECLINED
            if width > LANES64:
                add_tile(tile, step, n_groups, draws, words, part + strip * draws.pitch, <int32_t>0)
            else:
                add_tile(tile, step, n_groups, draws, words, part + strip * draws.pitch, <int8_t>0)
            start += width
        if ends_stage(bench, block):
            close_stage(bench, block, n_strips * draws.pitch * LANES64)
        if (block % 16 == 15 or row + n_rows == table.n_rows) and stopped(
                bench.team, bench.worker, (block % 16 * BLOCK + n_rows) * n_columns * count):
            return STOPPED
    return OK
