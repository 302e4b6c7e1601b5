# Draws from any law, one random word to a draw. martingales/_laws/tables.py describes the tables, and
# reference/martingales.py is the twin. Nothing is fused, so every build gives the same bits.
from libc.math cimport isnan
from libc.stdint cimport int64_t, uint64_t

from common.lane_math cimport one_to_two
from common.simd cimport (
    ALL_LANES, LANES64, at_least_f64, f64v, load_rows, max_f64, min_f64, splat_f64, u64v, where_less
)
from common.streams cimport Streams, next_words


cdef enum SamplerKind:
    UNIFORM_SAMPLER, COIN_SAMPLER, QUANTILE_SAMPLER, ALIAS_SAMPLER

cdef enum:
    CELL_BITS = 6           # of the mantissa, which with the exponent pick a cell
    PLACE_BITS = 52 - CELL_BITS
    N_PARTS = 8             # of a cell that one cubic does not fit

# The rows of a quantile table that a share can pick; see martingales/_laws/tables.py.
cdef enum:
    OCTAVE_ROWS = 2 << CELL_BITS
    NEAR_ROWS = 53 * OCTAVE_ROWS            # from a word's bits
    FAR_ROWS = (53 + 32) * OCTAVE_ROWS      # with 32 more


cdef struct Sampler:
    int kind
    int slot_bits           # an alias table has 2^slot_bits rows
    const double* rows      # of four numbers each
    double low, high        # the support


cdef inline Sampler read_sampler(table) except *:
    """From a martingales.tables.Sampler, which must outlive the result."""
    cdef const double[:, ::1] rows = table.rows
    kinds = {"UNIFORM": UNIFORM_SAMPLER, "COIN": COIN_SAMPLER, "QUANTILE": QUANTILE_SAMPLER, "ALIAS": ALIAS_SAMPLER}
    return Sampler(kinds[table.kind.name], (len(table.rows) - 1).bit_length(), &rows[0, 0], table.low, table.high)


cdef inline bint is_sound_table(const Sampler* law, Py_ssize_t n_rows) noexcept nogil:
    """Whether every draw stays within the rows, and ends: a split cell must lead to later rows."""
    cdef Py_ssize_t k
    cdef double target
    if law.kind == ALIAS_SAMPLER:
        return n_rows >= 2 and n_rows == (<Py_ssize_t>1) << law.slot_bits
    if law.kind != QUANTILE_SAMPLER:
        return True
    for k in range(n_rows):
        if not isnan(law.rows[4 * k]):
            continue
        target = law.rows[4 * k + 1]
        if target > 0:
            if not max(k + 1, <Py_ssize_t>NEAR_ROWS) <= target <= n_rows - N_PARTS:
                return False
        # In the first octave, more bits could round a share up to 1, which has no cell.
        elif not (OCTAVE_ROWS <= k < NEAR_ROWS and NEAR_ROWS <= -target <= n_rows - FAR_ROWS):
            return False
    return n_rows >= NEAR_ROWS


cdef inline f64v uniform_draws(u64v words) noexcept nogil:
    """The midpoints of 2^52 equal cells of [-1, 1]: exactly symmetric."""
    return (<f64v>((words >> 12) | 0x4000000000000000ULL) - splat_f64(3)) + splat_f64(2.0 ** -52)


cdef inline f64v coin_draws(u64v words) noexcept nogil:
    return <f64v>((words << 63) ^ 0xBFF0000000000000ULL)


cdef inline f64v alias_draws(const Sampler* sampler, u64v words) noexcept nogil:
    """Walker's method. The top bits pick a row, and the rest choose between its two values."""
    cdef f64v[4] row
    cdef u64v places = (words >> (64 - sampler.slot_bits)) << 2
    load_rows(sampler.rows, <const uint64_t*>&places, row)
    return where_less(one_to_two(words << sampler.slot_bits) - splat_f64(1), row[0], row[1], row[2])


cdef inline f64v tail_shares(u64v words) noexcept nogil:
    """(j + 1/2) / 2^52 for the top 52 bits j: twice the probability beyond the draw."""
    return one_to_two(words) - splat_f64(1 - 2.0 ** -53)


cdef inline u64v cell_places(f64v shares, u64v words) noexcept nogil:
    """Where the cells start among the table's numbers. Cells count down from a share of 1; bit 0 picks the tail."""
    return (((0x3FEFFFFFFFFFFFFFULL - <u64v>shares) >> PLACE_BITS) << 3) | ((words & 1) << 2)


cdef inline f64v cell_offsets(f64v shares) noexcept nogil:
    """The rest of the mantissa, from 0 to 2^-CELL_BITS."""
    return <f64v>((<u64v>shares & ((1ULL << PLACE_BITS) - 1)) | 0x3FF0000000000000ULL) - splat_f64(1)


cdef inline f64v cubics(const Sampler* sampler, const uint64_t* places, f64v offsets) noexcept nogil:
    """NaN where a cell is split."""
    cdef f64v[4] row
    load_rows(sampler.rows, places, row)
    return row[0] + offsets * (row[1] + offsets * (row[2] + offsets * row[3]))


cdef inline f64v clipped(const Sampler* sampler, f64v draws) noexcept nogil:
    """NaN stays NaN."""
    return min_f64(splat_f64(sampler.high), max_f64(splat_f64(sampler.low), draws))


cdef inline double draw_in_split_cell(const Sampler* sampler, uint64_t word, uint64_t spare) noexcept nogil:
    """A split cell's row is NaN, then the row of its first part, or minus that of a table which reaches further."""
    cdef double share = (<double><int64_t>(word >> 12) + 0.5) * 2.0 ** -52, offset
    cdef const double* cells = sampler.rows
    cdef const double* row
    cdef uint64_t bits
    cdef int part
    while True:
        bits = (<uint64_t*>&share)[0]
        row = cells + 8 * ((0x3FEFFFFFFFFFFFFFULL - bits) >> PLACE_BITS) + 4 * (word & 1)
        if row[0] == row[0] or row[1] > 0:
            break
        # So far out that the word has few digits left: a hash of `spare` gives 32 more.
        cells = sampler.rows - 4 * <int64_t>row[1]
        offset = (<double><int64_t>((spare * 0x9E3779B97F4A7C15ULL) >> 32) + 0.5) * 2.0 ** -32
        share = (<double><int64_t>(word >> 12) + offset) * 2.0 ** -52
    offset = <double><int64_t>(bits & ((1ULL << PLACE_BITS) - 1)) * 2.0 ** -52
    while row[0] != row[0]:
        part = <int>(offset * (N_PARTS << CELL_BITS))
        offset = offset * <double>N_PARTS - part * (1.0 / (1 << CELL_BITS))
        row = sampler.rows + 4 * (<int64_t>row[1] + part)
    return row[0] + offset * (row[1] + offset * (row[2] + offset * row[3]))


cdef inline f64v mend_split_cells(const Sampler* sampler, f64v draws, u64v words, u64v spare) noexcept nogil:
    cdef double* values = <double*>&draws
    cdef int lane
    for lane in range(LANES64):
        if values[lane] != values[lane]:
            values[lane] = draw_in_split_cell(sampler, (<uint64_t*>&words)[lane], (<uint64_t*>&spare)[lane])
    return draws


cdef inline f64v quantile_draws(const Sampler* sampler, u64v words, u64v spare) noexcept nogil:
    """`spare` is any other random bits. Only the normal law reads them, once in 2^40 draws."""
    cdef f64v shares = tail_shares(words)
    cdef u64v places = cell_places(shares, words)
    cdef f64v draws = cubics(sampler, <const uint64_t*>&places, cell_offsets(shares))
    if at_least_f64(draws, draws) != ALL_LANES:
        draws = mend_split_cells(sampler, draws, words, spare)
    return clipped(sampler, draws)


cdef inline f64v draws_from_words(const Sampler* sampler, u64v words, u64v spare) noexcept nogil:
    if sampler.kind == QUANTILE_SAMPLER:
        return quantile_draws(sampler, words, spare)
    if sampler.kind == ALIAS_SAMPLER:
        return alias_draws(sampler, words)
    if sampler.kind == COIN_SAMPLER:
        return coin_draws(words)
    return uniform_draws(words)


cdef inline f64v next_draws(const Sampler* sampler, Streams* streams) noexcept nogil:
    """Advance each stream by one word. A loop runs faster on a local copy of the Sampler."""
    cdef u64v words
    next_words(streams, &words)
    return draws_from_words(sampler, words, streams.c)
