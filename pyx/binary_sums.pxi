# Signed sums of 0/1 columns: by subset-sum tables in byte lanes, or, where the processor counts bits in vectors,
# as the number of ones less twice the number that meet a minus sign. A block's 80 rows then go into three
# 32-bit words, with lanes across columns.

cdef enum:
    BIT_BLOCKS = 4                  # that stay in registers while the draws go by
    BIT_WORDS = 3 * BIT_BLOCKS


cdef inline void fold_words(const u32v* four, u32v* three) noexcept nogil:
    """Each byte uses only its top five bits, so the last word fits in the spare bits of the first two."""
    three[0] = four[0] | ((four[3] >> 5) & 0x07070707U)
    three[1] = four[1] | ((four[3] >> 3) & 0x03030303U)
    three[2] = four[2]


cdef void pack_rows(const int8_t* tile, Py_ssize_t pitch, u32v* out) noexcept nogil:
    """A block of one strip of bytes, with bits placed as the signs have them. out[BIT_WORDS c + w] is word w of
    every fourth column from c."""
    cdef u32v[N_GROUPS] codes
    cdef u32v[4] four
    cdef Py_ssize_t group, bit, c, w, byte
    for group in range(N_GROUPS):
        codes[group] = splat_u32(0)
        for bit in range(GROUP):
            codes[group] |= (<const u32v*>(tile + (GROUP * group + bit) * pitch))[0] << (3 + bit)
    for c in range(4):
        for w in range(4):
            four[w] = splat_u32(0)
            for byte in range(4):
                four[w] |= ((codes[4 * w + byte] >> (8 * c)) & 0xFFU) << (8 * byte)
        fold_words(four, out + BIT_WORDS * c)


cdef void pack_minuses(const uint8_t* words, Py_ssize_t pitch, uint64_t* out) noexcept nogil:
    """Words 0 and 1 of a draw go to out[draw], and word 2 to out[pitch + draw]."""
    cdef u32v[4] four
    cdef u32v[3] three
    cdef Py_ssize_t k, n_vectors = pitch // LANES64
    for k in range(n_vectors):
        four[0], four[2] = (<const u32v*>words)[k], (<const u32v*>words)[n_vectors + k]
        four[1], four[3] = <u32v>(<u64v>four[0] >> 32), <u32v>(<u64v>four[2] >> 32)
        fold_words(four, three)
        (<u64v*>out)[k] = (<u64v>three[0] & 0xFFFFFFFFU) | (<u64v>three[1] << 32)
        (<u32v*>out)[n_vectors + k] = three[2]


cdef void count_minuses(const u32v* packed, const uint64_t* minuses, Py_ssize_t pitch, i16v* sums,
                        Lookahead* ahead) noexcept nogil:
    """Add BIT_BLOCKS blocks of one strip to `sums`, which holds the even columns and then the odd ones."""
    cdef u32v[2 * BIT_WORDS] bits
    cdef u32v[2] counts
    cdef u32v minus, ones
    cdef const uint32_t* pair
    cdef Py_ssize_t half, c, w, batch, draw
    for half in range(2):
        ones = splat_u32(0)
        for c in range(2):
            for w in range(BIT_WORDS):
                bits[c * BIT_WORDS + w] = packed[(half + 2 * c) * BIT_WORDS + w]
                ones += count_bits_u32(bits[c * BIT_WORDS + w]) << (16 * c)
        for batch in range(pitch // 4):
            look_ahead(ahead)
            for draw in range(4 * batch, 4 * batch + 4):
                counts[0] = counts[1] = splat_u32(0)
                for w in range(BIT_WORDS):
                    pair = <const uint32_t*>(minuses + (w // 3 * 2 + (w % 3 == 2)) * pitch + draw)
                    minus = splat_u32(pair[w % 3 == 1])
                    for c in range(2):
                        counts[c] += count_bits_u32(bits[c * BIT_WORDS + w] & minus)
                sums[2 * draw + half] += <i16v>ones - <i16v>((counts[0] << 1) + (counts[1] << 17))


cdef void widen_counts(Bench* bench, Py_ssize_t n_columns, bint interleaved) noexcept nogil:
    """From `counts` to `part`. `interleaved` counts hold the even columns of a strip, then the odd ones."""
    cdef Py_ssize_t k, draw, pitch = bench.draws.pitch
    cdef const int16_t* counts
    cdef f64v even, odd
    for k in range(ceil_div(n_columns, LANES64)):
        for draw in range(pitch):
            counts = bench.counts + (k // 8 * pitch + draw) * VECTOR
            if interleaved:
                even, odd = i16_to_f64(counts + k % 8 // 2 * LANES64), i16_to_f64(counts + (4 + k % 8 // 2) * LANES64)
                (<f64v*>bench.part)[k * pitch + draw] = zip_high_f64(even, odd) if k % 2 else zip_low_f64(even, odd)
            else:
                (<f64v*>bench.part)[k * pitch + draw] = i16_to_f64(counts + k % 8 * LANES64)


cdef int sum_binary(Bench* bench, Py_ssize_t column, Py_ssize_t n_columns) noexcept nogil:
    """Sum a panel into `part` by counting bits, or by tables in byte lanes, if it holds only 0 and 1."""
    cdef Py_ssize_t pitch = bench.draws.pitch, n_strips = ceil_div(n_columns, VECTOR)
    cdef Py_ssize_t block, row, n_rows, strip, n_blocks = ceil_div(bench.table.n_rows, BLOCK)
    cdef Column source = column_of(bench.table, column)
    # Wide entries take long enough to read that fetching must go on meanwhile.
    cdef bint row_by_row = by_rows(bench.table) and ITEMSIZE[source.dtype] >= 4 and n_columns >= 64
    cdef bint by_bits = COUNTS_BITS and n_blocks > 1
    cdef int8_t* tile = <int8_t*>bench.tile
    cdef u32v* packed = <u32v*>(tile + BLOCK * PANEL)
    cdef uint64_t* minuses = <uint64_t*>bench.part      # which is free until the stage ends
    cdef const uint8_t* words
    bench.reader.block = 0
    for block in range(n_blocks):
        n_rows = min(BLOCK, bench.table.n_rows - block * BLOCK)
        if row_by_row and block > 0 and n_rows == BLOCK:
            for row in range(BLOCK):
                look_ahead(bench.ahead)
                if copy_runs(&source, source.data + (block * BLOCK + row) * source.stride, 0, bench.table.column_stride,
                             1, n_columns, tile + row * n_strips * VECTOR, 0):
                    return DECLINED
        elif read_tile(bench.table, block * BLOCK, n_rows, column, n_columns, tile, n_strips * VECTOR):
            return DECLINED
        if block == 0:
            plan_lookahead(bench.ahead, bench.table, column, n_columns, n_strips * pitch // 8 + BLOCK * row_by_row)
            look_from(bench.ahead, 1)
        if block % STAGE == 0:
            memset(bench.counts, 0, n_strips * pitch * VECTOR * 2)
        words = next_signs(&bench.reader)
        if by_bits:
            if block % BIT_BLOCKS == 0:
                memset(packed, 0, n_strips * 4 * BIT_WORDS * VECTOR)
                memset(minuses, 0, 16 * BIT_BLOCKS * pitch * (block + BIT_BLOCKS > n_blocks))
            pack_minuses(words, pitch, minuses + 2 * (block % BIT_BLOCKS) * pitch)
            for strip in range(n_strips):
                pack_rows(tile + strip * VECTOR, n_strips * VECTOR,
                          packed + 4 * BIT_WORDS * strip + 3 * (block % BIT_BLOCKS))
            if block % BIT_BLOCKS == BIT_BLOCKS - 1 or block == n_blocks - 1:
                look_from(bench.ahead, block + 1)
                for strip in range(n_strips):
                    count_minuses(packed + 4 * BIT_WORDS * strip, minuses, pitch,
                                  <i16v*>bench.counts + 2 * strip * pitch, bench.ahead)
        else:
            look_from(bench.ahead, block + 1)
            for strip in range(n_strips):
                add_strip(<i8v*>tile + strip, n_strips * VECTOR, n_rows, words, pitch, NULL,
                          bench.counts + strip * pitch * VECTOR, bench.ahead)
        if ends_stage(bench, block):
            widen_counts(bench, n_columns, by_bits)
            close_stage(bench, block, round_up(n_columns, LANES64) * pitch)
        if stopped(bench.team, bench.worker, n_rows * n_columns * bench.draws.count):
            return STOPPED
    return OK
