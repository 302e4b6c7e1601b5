# Signed sums in their one defined order, so that every route gives the same bits: five rows left to
# right, 16 such groups to a block, 256 blocks to a stage, and the stages with compensation.

cdef enum:
    STAGE = 256             # blocks; a stage of 0/1 rows fits an int16


# What one worker needs in order to sum a panel of columns for some draws, and its best so far.
cdef struct Bench:
    const Table* table
    const Draws* draws
    Team* team
    int worker
    bint absolute
    double scale            # a power of two, against overflow
    SignReader reader
    Lookahead* ahead
    double* tile
    double* part            # the sums of a stage, laid out [strip][draw][lane]
    double* total           # these two only if there are several stages
    double* carry
    int16_t* counts
    double* best
    int64_t* argmax
    double* sums            # if not NULL, all sums go here, by draw and column
    bint add


cdef inline bint several_stages(const Table* table) noexcept nogil:
    return table.n_rows > STAGE * BLOCK


cdef inline bint ends_stage(const Bench* bench, Py_ssize_t block) noexcept nogil:
    return (block + 1) % STAGE == 0 or (block + 1) * BLOCK >= bench.table.n_rows


cdef inline void add_compensated(double* total, double* carry, double part) noexcept nogil:
    cdef double after = total[0] + part
    cdef double taken = after - total[0]
    carry[0] += (total[0] - (after - taken)) + (part - taken)
    total[0] = after


cdef void add_stage(double* total, double* carry, const double* stage, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(size):
        add_compensated(total + k, carry + k, stage[k])


cdef int exchange_sums(Bench* bench, Py_ssize_t column, Py_ssize_t n_columns, bint fetch) noexcept nogil:
    """Add the caller's sums to `part`, or store `part` in them."""
    cdef Py_ssize_t draw, j, whole = n_columns // LANES64, pitch = bench.draws.pitch
    cdef double* sums
    cdef f64v* part
    cdef f64v poison = splat_f64(0)
    for draw in range(bench.draws.count):
        sums, part = bench.sums + draw * bench.table.n_columns + column, <f64v*>bench.part + draw
        for j in range(whole):
            if fetch:
                part[j * pitch] += (<f64v*>sums)[j]
            else:
                (<f64v*>sums)[j] = part[j * pitch]
                poison = <f64v>(<u64v>poison | <u64v>(part[j * pitch] - part[j * pitch]))
        for j in range(whole * LANES64, n_columns):
            if fetch:
                (<double*>(part + whole * pitch))[j % LANES64] += sums[j]
            else:
                sums[j] = (<double*>(part + whole * pitch))[j % LANES64]
                poison = <f64v>(<u64v>poison | <u64v>splat_f64(sums[j] - sums[j]))
    return finite_unless(poison)


cdef void start_part(Bench* bench, Py_ssize_t column, Py_ssize_t n_columns) noexcept nogil:
    memset(bench.part, 0, ceil_div(n_columns, LANES64) * bench.draws.pitch * VECTOR)
    if bench.add:
        exchange_sums(bench, column, n_columns, True)


cdef void close_stage(Bench* bench, Py_ssize_t block, Py_ssize_t size) noexcept nogil:
    """Fold `part` into the totals. After the last block it holds the whole sums."""
    cdef Py_ssize_t k
    cdef bint last = (block + 1) * BLOCK >= bench.table.n_rows
    if not several_stages(bench.table):
        return
    if block < STAGE:
        memset(bench.total, 0, size * 8)
        memset(bench.carry, 0, size * 8)
    add_stage(bench.total, bench.carry, bench.part, size)
    for k in range(size):
        bench.part[k] = bench.total[k] + bench.carry[k] if last else 0


cdef inline void offer(Bench* bench, Py_ssize_t draw, Py_ssize_t column, double value) noexcept nogil:
    if value > bench.best[draw] or (value == bench.best[draw] and column < bench.argmax[draw]):
        bench.best[draw] = value
        bench.argmax[draw] = column


cdef int offer_panel(Bench* bench, Py_ssize_t column, Py_ssize_t n_columns) noexcept nogil:
    """Offer each draw's largest sum in `part`, or store them all if that is asked."""
    cdef Py_ssize_t draw, strip, j, pitch = bench.draws.pitch, n_strips = ceil_div(n_columns, LANES64)
    cdef f64v* part = <f64v*>bench.part
    cdef f64v x, top, poison = splat_f64(0)
    cdef double largest
    cdef double* last
    cdef unsigned hits
    if bench.sums != NULL:
        return exchange_sums(bench, column, n_columns, False)
    for draw in range(bench.draws.count):
        last = <double*>(part + (n_strips - 1) * pitch + draw)
        for j in range(n_columns - (n_strips - 1) * LANES64, LANES64):
            last[j] = last[0]
        top = splat_f64(-INFINITY)
        for strip in range(n_strips):
            x = part[strip * pitch + draw]
            poison = <f64v>(<u64v>poison | <u64v>(x - x))
            top = max_f64(top, abs_f64(x) if bench.absolute else x)
        largest = largest_f64(top)
        if largest < bench.best[draw]:
            continue
        for strip in range(n_strips):
            x = part[strip * pitch + draw]
            hits = at_least_f64(abs_f64(x) if bench.absolute else x, splat_f64(largest))
            if hits:
                offer(bench, draw, column + strip * LANES64 + lowest_bit(hits), largest)
                break
    return finite_unless(poison)


cdef int sum_dense(Bench* bench, const Table* table, Py_ssize_t column, Py_ssize_t n_columns,
                   bint report) noexcept nogil:
    """Sum a panel in float64 lanes into `part`."""
    cdef Py_ssize_t pitch = bench.draws.pitch, n_strips = ceil_div(n_columns, LANES64)
    cdef Py_ssize_t block, n_rows, strip, k, step
    cdef const double* tile
    cdef const uint8_t* words
    bench.reader.block = 0
    plan_lookahead(bench.ahead, table, column, n_columns, n_strips * pitch // 8)
    start_part(bench, column, n_columns)
    for block in range(ceil_div(table.n_rows, BLOCK)):
        n_rows = min(BLOCK, table.n_rows - block * BLOCK)
        step = n_strips * LANES64
        tile = bench.tile
        if bench.scale == 1:
            tile = view_tile(table, block * BLOCK, n_rows, column, n_columns, bench.tile, &step, True)
        else:
            read_tile(table, block * BLOCK, n_rows, column, n_columns, bench.tile, step)
            for k in range(BLOCK * step):
                bench.tile[k] *= bench.scale
        words = next_signs(&bench.reader)
        look_from(bench.ahead, block + 1)
        for strip in range(n_strips):
            add_strip(<const f64v*>tile + strip, step * 8, n_rows, words, pitch, NULL,
                      bench.part + strip * pitch * LANES64, bench.ahead)
        if ends_stage(bench, block):
            close_stage(bench, block, n_strips * pitch * LANES64)
        if stopped(bench.team, bench.worker, report * n_rows * n_columns * bench.draws.count):
            return STOPPED
    return OK


cdef inline bint may_round(const Table* table, int dtype) noexcept nogil:
    """Whether float64 might round a sum of integers of this dtype."""
    return is_integer(dtype) and ldexp(table.n_rows, 8 * ITEMSIZE[dtype]) > ldexp(1, 53)


cdef bint too_large(const double* entries, Py_ssize_t count, const Table* table) noexcept nogil:
    """Whether it might round a sum of these, a whole number of vectors."""
    cdef f64v top = splat_f64(0)
    cdef Py_ssize_t k
    for k in range(count // LANES64):
        top = max_f64(top, abs_f64((<const f64v*>entries)[k]))
    return largest_f64(top) * table.n_rows >= ldexp(1, 53)


cdef bint holds_wide_integers(Bench* bench, Py_ssize_t column, Py_ssize_t n_columns) noexcept nogil:
    """Whether a panel is all integers, whose sums float64 might round."""
    cdef const Table* table = bench.table
    cdef Py_ssize_t j, block, step = round_up(n_columns, LANES64)
    cdef bint wary = False
    for j in range(column, column + n_columns):
        if not is_integer(column_of(table, j).dtype):
            return False
        wary |= may_round(table, column_of(table, j).dtype)
    for block in range(ceil_div(table.n_rows, BLOCK) if wary else 0):
        read_tile(table, block * BLOCK, min(BLOCK, table.n_rows - block * BLOCK), column, n_columns,
                  bench.tile, step)
        if too_large(bench.tile, BLOCK * step, table):
            return True
        if stopped(bench.team, bench.worker, 0):
            break
    return False


cdef int sum_wide(Bench* bench, Py_ssize_t column, Py_ssize_t n_columns) noexcept nogil:
    """Sum a panel of integers in 128 bits into `part`."""
    cdef const Table* table = bench.table
    cdef Py_ssize_t j, row, draw, k, pitch = bench.draws.pitch
    cdef int128* totals = <int128*>bench.tile
    cdef const uint8_t* words = NULL
    cdef Column source
    cdef int128 value
    for j in range(n_columns):
        source = column_of(table, column + j)
        memset(totals, 0, pitch * sizeof(int128))
        bench.reader.block = 0
        k = 0 if table.indptr == NULL else table.indptr[column + j]
        for row in range(table.n_rows):
            if row % BLOCK == 0:
                words = next_signs(&bench.reader)
                if stopped(bench.team, bench.worker, 0):
                    return STOPPED
            if table.indptr == NULL or (k < table.indptr[column + j + 1] and table.indices[k] == row):
                value = read_integer(&source, source.data + k * source.stride)
                k += 1
                for draw in range(pitch):
                    totals[draw] += sign_at(words, pitch, draw, row % BLOCK) * value
        for draw in range(pitch):
            bench.part[(j // LANES64 * pitch + draw) * LANES64 + j % LANES64] = <double>totals[draw]
    return OK
