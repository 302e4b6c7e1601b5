# The sums of moments.pxi for contiguous 0/1 bytes. Every term is then exact, so integers give the same bits.
#
# Until the end, SUM_X counts a column's ones, and SUM_XG weighs them by the row's count or by its baseline.

cdef enum:
    BYTE_ROWS = 128         # of a table that lies by rows; their counts fit a byte


cdef bint suits_bytes(const Table* table, const Tally* tally) noexcept nogil:
    cdef Py_ssize_t k
    cdef int other = 0
    if tally.low != 0 or tally.high != 1 or table.n_columns >= 1 << 21:     # a band's weighted count fits 32 bits
        return False
    for k in range(table.n_columns if table.columns else 1):
        other |= ITEMSIZE[column_of(table, k).dtype] != 1
        other |= (table.column_stride if by_rows(table) else column_of(table, k).stride) != 1
    for k in range(table.n_rows if tally.baseline and not other else 0):
        other |= (tally.baseline[k] != 0) & (tally.baseline[k] != 1)
    return not other and (table.n_columns if by_rows(table) else table.n_rows) >= 24


cdef inline uint32_t count_ones(const uint8_t* run, Py_ssize_t count, uint64_t* seen) noexcept nogil:
    """`seen` gains every bit that is set in some byte."""
    cdef u64v bits = splat_u64(0), total = bits
    cdef uint64_t word
    cdef uint32_t rest = 0
    cdef Py_ssize_t k
    for k in range(count // VECTOR):
        bits |= (<const u64v*>run)[k]
        total += sum_bytes((<const u64v*>run)[k])
    for k in range(LANES64 if count >= VECTOR else 0):
        seen[0] |= (<uint64_t*>&bits)[k]
    for k in range(count // VECTOR * LANES64, count // 8):
        memcpy(&word, run + 8 * k, 8)
        seen[0], rest = seen[0] | word, rest + (word * 0x0101010101010101ULL >> 56)
    for k in range(count // 8 * 8, count):
        seen[0], rest = seen[0] | run[k], rest + run[k]
    return rest + sum_u64(total)


cdef void weigh_rows(const uint8_t* rows, Py_ssize_t step, Py_ssize_t n_rows, Py_ssize_t m, const uint32_t* weights,
                     const char* end, double* out) noexcept nogil:
    """A 32-bit lane holds four columns, and each of the four has its own sum. Nothing is read from `end` on."""
    cdef uint8_t[VECTOR] ones, last
    cdef uint32_t[4][LANES32] weighted
    cdef u32v[4] sums
    cdef u32v x, total
    cdef const uint8_t* run
    cdef Py_ssize_t v, i, c, j
    memset(last, 0, VECTOR)
    for v in range(ceil_div(m, VECTOR)):
        total = sums[0] = sums[1] = sums[2] = sums[3] = splat_u32(0)
        for i in range(n_rows):
            run = rows + i * step + v * VECTOR
            prefetch(<const void*>(<size_t>run + n_rows * step))
            if end - <const char*>run < VECTOR:
                run = <uint8_t*>memcpy(last, run, end - <const char*>run)
            x = (<const u32v*>run)[0]
            total = <u32v>add_bytes(<u64v>total, <u64v>x)
            for c in range(4):
                sums[c] += ((x >> (8 * c)) & 1U) * splat_u32(weights[i])
        (<u32v*>ones)[0] = total
        for c in range(4):
            (<u32v*>weighted[c])[0] = sums[c]
        for j in range(min(VECTOR, m - v * VECTOR)):
            out[SUM_X * m + v * VECTOR + j] += ones[j]
        for j in range(ceil_div(min(VECTOR, m - v * VECTOR), 4)):
            for c in range(4):
                if v * VECTOR + 4 * j + c < m:
                    out[SUM_XG * m + v * VECTOR + 4 * j + c] += weighted[c][j]


cdef int add_bytes_of_band(const Table* table, const Tally* tally, Py_ssize_t row, Py_ssize_t n_rows,
                           uint32_t* weights, double* out) noexcept nogil:
    """DECLINED if a byte is neither 0 nor 1."""
    cdef Py_ssize_t i, j, start, count, m = table.n_columns, step = table.first.stride
    cdef const uint8_t* run
    cdef uint64_t seen = 0
    cdef uint32_t total
    memset(weights, 0, 4 * n_rows)
    for i in range(n_rows if tally.baseline else 0):
        weights[i] = <int32_t>tally.baseline[row + i]
    if by_rows(table):
        for j in range(ceil_div(n_rows, BYTE_ROWS)):
            start, count = j * BYTE_ROWS, min(BYTE_ROWS, n_rows - j * BYTE_ROWS)
            run = <const uint8_t*>table.first.data + (row + start) * step
            for i in range(count):
                weights[start + i] += count_ones(run + i * step, m, &seen) * tally.anchor
            weigh_rows(run, step, count, m, weights + start,
                       table.first.data + max(0, (table.n_rows - 1) * step) + m, out)
    else:
        for j in range(m):
            run = <const uint8_t*>column_of(table, j).data + row
            out[SUM_X * m + j] += count_ones(run, n_rows, &seen)
            for i in range(n_rows if tally.anchor else 0):
                weights[i] += run[i]
        for j in range(m if tally.anchor or tally.baseline else 0):
            run, total = <const uint8_t*>column_of(table, j).data + row, 0
            for i in range(n_rows):
                total += run[i] * weights[i]
            out[SUM_XG * m + j] += total
    for i in range(n_rows if tally.row_means else 0):
        tally.row_means[row + i] = weights[i]
    return DECLINED if seen & 0xFEFEFEFEFEFEFEFEULL else OK


cdef void moments_from_counts(const Table* table, const Tally* tally) noexcept nogil:
    cdef Py_ssize_t j, n = table.n_rows, m = table.n_columns, base = 0
    cdef double* out = tally.out
    cdef double wins, losses, draws = 0
    for j in range(n if tally.baseline else 0):
        base += tally.baseline[j] != 0
    for j in range(m):
        wins, losses = out[SUM_X * m + j], n - out[SUM_X * m + j]
        if tally.baseline:
            wins, losses = wins - out[SUM_XG * m + j], base - out[SUM_XG * m + j]
            draws, out[SUM_XG * m + j] = n - wins - losses, 0
        out[N_PRESENT * m + j], out[SUM_X * m + j], out[SUM_Y * m + j] = n, wins + draws / 2, losses + draws / 2
        out[SUM_XX * m + j], out[SUM_YY * m + j] = wins + draws / 4, losses + draws / 4
