# Signs, a block of rows at a time. A draw spends two 64-bit words on a block. Each of their 16 bytes
# serves five rows with its top five bits; a set bit is a minus sign. With the low bits cleared, a
# byte is the offset of an entry in a table of subset sums.

cdef enum:
    GROUP = 5
    N_GROUPS = 16


# Some consecutive draws. The second word of a draw lies `pitch` words after the first.
cdef struct Draws:
    Py_ssize_t count, pitch
    Streams* start          # seeded, or
    uint64_t* packed        # the words of given signs, for every block


cdef struct SignReader:
    const Draws* draws
    Streams* state
    Py_ssize_t block


cdef int pack_signs(const Table* given, Py_ssize_t first, Draws* draws) noexcept nogil:
    cdef double[BLOCK] signs
    cdef Py_ssize_t draw, block, i, n_rows, n_blocks = ceil_div(given.n_columns, BLOCK)
    cdef uint8_t[N_GROUPS] codes
    cdef int group, bit, code, bad = 0
    memset(draws.packed, 0, n_blocks * draws.pitch * 16)
    for draw in range(draws.count):
        for block in range(n_blocks):
            n_rows = min(BLOCK, given.n_columns - block * BLOCK)
            copy_runs(&given.first,
                      given.first.data + (first + draw) * given.first.stride + block * BLOCK * given.column_stride,
                      0, given.column_stride, 1, n_rows, &signs[0], 0)
            for i in range(n_rows, BLOCK):
                signs[i] = 1
            for i in range(BLOCK):
                bad |= fabs(signs[i]) != 1
            for group in range(N_GROUPS):
                code = 0
                for bit in range(GROUP):
                    code |= (<uint64_t*>signs)[GROUP * group + bit] >> 63 << (3 + bit)
                codes[group] = code
            memcpy(draws.packed + 2 * block * draws.pitch + draw, codes, 8)
            memcpy(draws.packed + (2 * block + 1) * draws.pitch + draw, &codes[8], 8)
    return BAD_SIGN if bad else OK


cdef int open_draws(Draws* draws, const Signs* signs, Py_ssize_t first, Py_ssize_t count,
                    Arena* arena) noexcept nogil:
    cdef Py_ssize_t k
    draws[0] = Draws(count, round_up(count, 8), NULL, NULL)
    if signs.given != NULL:
        draws.packed = <uint64_t*>take(arena, ceil_div(signs.given.n_columns, BLOCK) * draws.pitch * 16)
        return NO_MEMORY if arena.failed else pack_signs(signs.given, signs.first + first, draws)
    draws.start = <Streams*>take(arena, draws.pitch * 32)
    if arena.failed:
        return NO_MEMORY
    for k in range(draws.pitch // LANES64):
        seed_streams(draws.start + k, signs.seed, signs.first + first + k * LANES64)
    for k in range(4 * count if signs.states else 0):
        state_word(draws.start, k)[0] = signs.states[4 * (signs.first + first) + k]
    return OK


cdef inline uint64_t* state_word(Streams* streams, Py_ssize_t k) noexcept nogil:
    """Word k % 4 of draw k // 4."""
    return <uint64_t*>(streams + k // 4 // LANES64) + k % 4 * LANES64 + k // 4 % LANES64


cdef inline void open_reader(SignReader* reader, const Draws* draws, Arena* arena) noexcept nogil:
    reader.draws = draws
    reader.state = <Streams*>take(arena, draws.pitch * 48)
    reader.block = 0


cdef inline const uint8_t* next_signs(SignReader* reader) noexcept nogil:
    """The words of the next block. Set `block` to 0 to start again."""
    cdef const Draws* draws = reader.draws
    cdef Py_ssize_t k, n_vectors = draws.pitch // LANES64
    cdef const Streams* source = reader.state if reader.block else draws.start
    cdef u64v* words = <u64v*>(reader.state + n_vectors)
    cdef Streams state
    cdef u64v low, high
    reader.block += 1
    if draws.packed != NULL:
        return <const uint8_t*>(draws.packed + 2 * (reader.block - 1) * draws.pitch)
    for k in range(n_vectors):
        state = source[k]
        next_words(&state, &low)
        next_words(&state, &high)
        reader.state[k] = state
        words[k] = low & 0xF8F8F8F8F8F8F8F8ULL
        words[n_vectors + k] = high & 0xF8F8F8F8F8F8F8F8ULL
    return <const uint8_t*>words


cdef inline unsigned sign_code(const uint8_t* words, Py_ssize_t pitch, Py_ssize_t draw,
                               Py_ssize_t group) noexcept nogil:
    """The five sign bits of a group of rows, times 8."""
    return words[8 * (draw + (group >> 3) * pitch) + (group & 7)]


cdef inline int sign_at(const uint8_t* words, Py_ssize_t pitch, Py_ssize_t draw, Py_ssize_t row) noexcept nogil:
    return 1 - 2 * <int>(sign_code(words, pitch, draw, row // GROUP) >> (3 + row % GROUP) & 1)


cdef void signs_by_row(SignReader* reader, Py_ssize_t n_rows, uint8_t* out) noexcept nogil:
    """A bit per draw, `pitch` bits per row, for `n_rows` rounded up to whole blocks."""
    cdef Py_ssize_t block, byte, pitch = reader.draws.pitch
    cdef const uint64_t* words
    cdef int group, bit, part
    cdef unsigned bits
    cdef u64v[4] rest
    for block in range(ceil_div(n_rows, BLOCK)):
        words = <const uint64_t*>next_signs(reader)
        for byte in range(pitch // 8):
            for group in range(N_GROUPS):
                for part in range(8 // LANES64):
                    rest[part] = (<const u64v*>(words + (group >> 3) * pitch + 8 * byte))[part] << (
                        56 - 8 * (group & 7))
                for bit in range(GROUP):
                    bits = 0
                    for part in range(8 // LANES64):
                        bits |= top_bits(rest[part] << (GROUP - 1 - bit)) << (part * LANES64)
                    out[(block * BLOCK + group * GROUP + bit) * (pitch // 8) + byte] = bits


cdef int expand_signs(const Signs* signs, Py_ssize_t n_rows, int8_t* out) noexcept nogil:
    """Write the signs as a (count, n_rows) array of +1 and -1."""
    cdef Arena arena = new_arena()
    cdef Draws draws
    cdef SignReader reader
    cdef const uint8_t* words
    cdef int8_t[BLOCK + 8] run
    cdef uint64_t spread
    cdef Py_ssize_t block, draw, group
    cdef int status = open_draws(&draws, signs, 0, signs.count, &arena)
    open_reader(&reader, &draws, &arena)
    if status != OK or arena.failed:
        return release(&arena, status or NO_MEMORY)
    for block in range(ceil_div(n_rows, BLOCK)):
        words = next_signs(&reader)
        for draw in range(draws.count):
            for group in range(N_GROUPS):
                # The product moves bit k to byte k; then 0 becomes 0x01 and 1 becomes 0xFF.
                spread = (sign_code(words, draws.pitch, draw, group) >> 3) * 0x10204081ULL & 0x0101010101ULL
                spread = spread * 254 + 0x0101010101ULL
                memcpy(&run[GROUP * group], &spread, 8)
            memcpy(out + draw * n_rows + block * BLOCK, run, min(BLOCK, n_rows - block * BLOCK))
    return release(&arena, OK)


cdef int skip_signs(const Signs* signs, Py_ssize_t n_rows, uint64_t* states) noexcept nogil:
    """The states of the generators after `n_rows`, a whole number of blocks."""
    cdef Arena arena = new_arena()
    cdef Draws draws
    cdef u64v word
    cdef Py_ssize_t k, _word
    cdef int status = open_draws(&draws, signs, 0, signs.count, &arena)
    for _word in range(2 * n_rows // BLOCK if status == OK else 0):
        for k in range(draws.pitch // LANES64):
            next_words(draws.start + k, &word)
    for k in range(4 * signs.count if status == OK else 0):
        states[k] = state_word(draws.start, k)[0]
    return release(&arena, status)
