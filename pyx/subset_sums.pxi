# The "Four Russians" product. All 32 signed sums of five rows are built once; a draw then pays one
# load and one addition for those rows. Lanes run across columns, and a block's tables fill 32 KB at most.

cdef enum:
    TABLE_VECTORS = 32 * N_GROUPS

ctypedef fused lanes:
    i8v
    i16v
    f64v


cdef inline void build_tables(const lanes* rows, Py_ssize_t pitch, Py_ssize_t n_groups, lanes* tables) noexcept nogil:
    """Rows are `pitch` bytes apart. Each sum runs left to right, as `signed_block` has it."""
    cdef lanes[GROUP] x
    cdef lanes[8] three
    cdef lanes four
    cdef Py_ssize_t group, k
    for group in range(n_groups):
        for k in range(GROUP):
            x[k] = (<const lanes*>(<const char*>rows + (group * GROUP + k) * pitch))[0]
        three[0] = x[0] + x[1]
        three[1] = x[1] - x[0]
        three[2] = x[0] - x[1]
        three[3] = -x[0] - x[1]
        for k in range(4):
            three[k + 4] = three[k] - x[2]
            three[k] = three[k] + x[2]
        for k in range(8):
            four = three[k] + x[3]
            tables[32 * group + k] = four + x[4]
            tables[32 * group + k + 16] = four - x[4]
            four = three[k] - x[3]
            tables[32 * group + k + 8] = four + x[4]
            tables[32 * group + k + 24] = four - x[4]


cdef inline void add_entries(const lanes* tables, uint64_t low, uint64_t high, bint both, lanes* out) noexcept nogil:
    """One draw's signed sum over the block, or unless `both` over its first half."""
    cdef const char* base = <const char*>tables
    cdef lanes total = (<const lanes*>(base + (low & 255) * LANES64))[0]
    cdef Py_ssize_t group
    for group in range(1, 8):
        total = total + (<const lanes*>(base + (low >> 8 * group & 255) * LANES64))[32 * group]
    if both:
        for group in range(8):
            total = total + (<const lanes*>(base + (high >> 8 * group & 255) * LANES64))[32 * (8 + group)]
    out[0] = total


cdef void add_strip(const lanes* rows, Py_ssize_t row_bytes, Py_ssize_t n_rows, const uint8_t* words, Py_ssize_t pitch,
                    const f32v* units, void* sums, Lookahead* ahead) noexcept nogil:
    """Add every draw's signed sum of a block, one vector wide, to `sums`.

    Bytes widen to int16. int16 lanes hold two runs of columns, and go to float32 times their `units`.
    """
    cdef char[TABLE_VECTORS * VECTOR + 64] space
    cdef lanes* tables = <lanes*>aligned64(space)
    cdef const uint64_t* low = <const uint64_t*>words
    cdef lanes total
    cdef f32v low_unit, high_unit
    cdef Py_ssize_t batch, draw
    cdef bint both = n_rows > BLOCK // 2
    build_tables(rows, row_bytes, N_GROUPS if both else N_GROUPS // 2, tables)
    if lanes is i16v:
        low_unit, high_unit = units[0], units[1]
    for batch in range(pitch // 8):
        look_ahead(ahead)
        for draw in range(8 * batch, 8 * batch + 8):
            add_entries(tables, low[draw], low[pitch + draw], both, &total)
            if lanes is f64v:
                (<f64v*>sums)[draw] += total
            elif lanes is i8v:
                (<i16v*>sums)[2 * draw] += widen_i8(total, 0)
                (<i16v*>sums)[2 * draw + 1] += widen_i8(total, 1)
            else:
                (<f32v*>sums)[2 * draw] += int_to_f32(<u32v>total << 16) * low_unit
                (<f32v*>sums)[2 * draw + 1] += int_to_f32(<u32v>total & 0xFFFF0000U) * high_unit
