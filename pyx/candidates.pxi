# Exact sums of single (draw, column) pairs, in the order of exact_sums.pxi.

cdef struct Candidate:
    int32_t draw, column    # within the panel
    double reach            # its sum is at most this


# Up to LANES64 candidates, whose columns lie within one vector of a row.
cdef struct Gang:
    u64v places
    u64v[2] words
    int32_t[LANES64] draws
    Py_ssize_t start, first, count      # the vector's column, and which candidates these are


cdef double[32 * 8] SIGN_FACTORS
for _entry in range(32 * 8):
    SIGN_FACTORS[_entry] = -1.0 if _entry // 8 >> _entry % 8 & 1 else 1.0


cdef inline double signed_block(const real* x, Py_ssize_t step, const uint8_t* words, Py_ssize_t pitch,
                                Py_ssize_t draw) noexcept nogil:
    cdef double five, total = 0
    cdef const double* factors
    cdef Py_ssize_t group, k
    for group in range(N_GROUPS):
        factors = &SIGN_FACTORS[sign_code(words, pitch, draw, group)]
        five = factors[0] * x[0]
        for k in range(1, GROUP):
            five = add_exact_product(five, factors[k], x[k * step])
        total += five
        x += GROUP * step
    return total


cdef void add_singly(Bench* bench, Py_ssize_t row, Py_ssize_t n_rows, Py_ssize_t column, const Candidate* chosen,
                     Py_ssize_t count, const uint8_t* words) noexcept nogil:
    cdef const Table* table = bench.table
    cdef Py_ssize_t k, line, pitch = bench.draws.pitch
    cdef const char* x
    cdef bint whole = n_rows == BLOCK and table.indptr == NULL
    cdef Column source
    memset(bench.tile + n_rows, 0, 8 * (BLOCK - n_rows))
    for k in range(count):
        source = column_of(table, column + chosen[k].column)
        x = source.data + row * source.stride
        for line in range(ceil_div(BLOCK * source.stride, 64) if whole and source.stride <= 8 else 0):
            prefetch(<const void*>(<size_t>x + BLOCK * source.stride + 64 * line))
        if whole and plain_doubles(&source):
            bench.part[k] += signed_block(<const double*>x, source.stride // 8, words, pitch, chosen[k].draw)
        elif whole and plain_floats(&source):
            bench.part[k] += signed_block(<const float*>x, source.stride // 4, words, pitch, chosen[k].draw)
        else:
            if k == 0 or chosen[k].column != chosen[k - 1].column:
                read_column(table, row, n_rows, column + chosen[k].column, bench.tile)
            bench.part[k] += signed_block(bench.tile, 1, words, pitch, chosen[k].draw)


cdef Py_ssize_t form_gangs(const Candidate* chosen, Py_ssize_t count, Gang* gangs) noexcept nogil:
    cdef Py_ssize_t k, start, n_gangs = 0
    cdef Gang* gang = NULL
    for k in range(count):
        start = chosen[k].column // LANES64 * LANES64
        if gang == NULL or gang.start != start or gang.count == LANES64:
            gang = <Gang*>memset(gangs + n_gangs, 0, sizeof(Gang))
            gang.start, gang.first = start, k
            n_gangs += 1
        (<uint64_t*>&gang.places)[gang.count], gang.draws[gang.count] = chosen[k].column - start, chosen[k].draw
        gang.count += 1
    return n_gangs


cdef void add_gangs(Bench* bench, const real* tile, Py_ssize_t step, Gang* gangs, Py_ssize_t n_gangs,
                    const uint64_t* words) noexcept nogil:
    cdef Py_ssize_t k, lane, half, group, i
    cdef const real* x
    cdef f64v five, term, total
    cdef u64v places, bits
    for k in range(n_gangs):
        for lane in range(LANES64):
            for half in range(2):
                (<uint64_t*>&gangs[k].words[half])[lane] = words[half * bench.draws.pitch + gangs[k].draws[lane]]
    for k in range(n_gangs):
        x, places, total = tile + gangs[k].start, gangs[k].places, splat_f64(0)
        for half in range(2):
            bits = gangs[k].words[half]
            for group in range(N_GROUPS // 2):
                five = splat_f64(0)
                for i in range(GROUP):
                    prefetch(<const void*>(<size_t>(x + i * step + LANES64 - 1) + BLOCK * step * sizeof(real)))
                    prefetch(<const void*>(<size_t>(x + i * step) + BLOCK * step * sizeof(real)))
                    term = <f64v>(<u64v>pick_f64(as_doubles(x + i * step), places)
                                  ^ ((bits << (60 - i)) & 0x8000000000000000ULL))
                    five = five + term if i else term
                total += five
                x, bits = x + GROUP * step, bits >> 8
        for lane in range(gangs[k].count):
            bench.part[gangs[k].first + lane] += (<double*>&total)[lane]


cdef int sum_candidates(Bench* bench, Py_ssize_t column, Py_ssize_t n_columns, const Candidate* chosen,
                        Py_ssize_t count) noexcept nogil:
    """Sum and offer pairs that are sorted by column. Enough of them repay reading the whole panel by rows."""
    cdef const Table* table = bench.table
    cdef Py_ssize_t block, row, n_rows, step, k
    cdef Gang* gangs = <Gang*>aligned64(bench.part + count)
    cdef bint together = count >= (6 if by_rows(table) else 640 // LANES64)
    cdef Py_ssize_t n_gangs = form_gangs(chosen, count, gangs) if together else 0
    cdef const uint8_t* words
    cdef const float* narrow
    cdef const double* tile
    bench.reader.block = 0
    memset(bench.part, 0, count * 8)
    for block in range(ceil_div(table.n_rows, BLOCK)):
        row, n_rows, step = block * BLOCK, min(BLOCK, table.n_rows - block * BLOCK), round_up(n_columns, LANES64)
        words = next_signs(&bench.reader)
        if not together:
            add_singly(bench, row, n_rows, column, chosen, count, words)
        elif reads_as_floats(table) and n_rows == BLOCK and step == n_columns:
            narrow = view_rows(table, row, 1, BLOCK, column, n_columns, <float*>bench.tile, &step)
            add_gangs(bench, narrow, step, gangs, n_gangs, <const uint64_t*>words)
        else:
            tile = view_tile(table, row, n_rows, column, n_columns, bench.tile, &step, True)
            add_gangs(bench, tile, step, gangs, n_gangs, <const uint64_t*>words)
        if ends_stage(bench, block):
            close_stage(bench, block, count)
        if stopped(bench.team, bench.worker, 0):
            return STOPPED
    for k in range(count):
        if not isfinite(bench.part[k]):
            return NOT_FINITE
        offer(bench, chosen[k].draw, column + chosen[k].column,
              fabs(bench.part[k]) if bench.absolute else bench.part[k])
    return OK
