# Summaries with only four power sums, for the differences of two panels of columns. They cost a quarter as much as
# those with eight, and on a long table they are nearly always enough. docs/theory/ranks.md has their rounding guard.
#
# Lanes run across the second panel, so every build adds a pair's rows in the same order. There must be no gaps.
from libc.string cimport memset

from common.integers cimport ceil_div, round_up
from common.simd cimport LANES64, f64v, splat_f64
from common.summary cimport TERM_ROUNDINGS, Range, Summary, eighth_power, empty_summary
from common.table cimport BLOCK, Table
from common.tiles cimport read_column, view_tile


cdef enum:
    WIDE_PANEL = 32         # columns
    PITCH = WIDE_PANEL + 8  # so that the rows of a tile spread over all the sets of the cache
    FIRSTS_AT_ONCE = 4      # their sums fill the registers of AVX2


# A block of a panel's entries, less an origin and times the gain, and the totals of all its blocks so far.
cdef struct Panel:
    double tile[BLOCK][PITCH]
    double totals[WIDE_PANEL]

cdef struct FourthOrder:
    Panel firsts, seconds
    double sums[WIDE_PANEL][3][WIDE_PANEL]      # by first column, power from 2 to 4, and second column
    double spare[BLOCK * WIDE_PANEL]


cdef inline void read_block(const Table* table, const Range* ends, Py_ssize_t row, Py_ssize_t n_rows, Py_ssize_t column,
                            Py_ssize_t width, Panel* panel, double* spare) noexcept nogil:
    cdef Py_ssize_t i, v, pitch = round_up(width, LANES64)
    cdef const double* entries = view_tile(table, row, n_rows, column, width, spare, &pitch, False)
    cdef double origin      # near the data, so that the totals keep the digits of a difference
    cdef f64v value, total
    read_column(table, 0, 1, 0, &origin)
    for v in range(ceil_div(width, LANES64)):
        total = splat_f64(0)
        for i in range(n_rows):
            value = ((<const f64v*>(entries + i * pitch))[v] - origin) * ends.gain
            (<f64v*>panel.tile[i])[v] = value
            total += value
        (<f64v*>panel.totals)[v] += total


cdef inline void add_differences(FourthOrder* space, Py_ssize_t first, Py_ssize_t v, Py_ssize_t n_rows) noexcept nogil:
    """Of some columns from `first` on, and vector `v` of the second panel."""
    cdef f64v[FIRSTS_AT_ONCE][3] sums
    cdef f64v second, difference, square
    cdef Py_ssize_t i
    cdef int j, k
    for j in range(FIRSTS_AT_ONCE):
        for k in range(3):
            sums[j][k] = splat_f64(0)
    for i in range(n_rows):
        second = (<const f64v*>space.seconds.tile[i])[v]
        for j in range(FIRSTS_AT_ONCE):
            difference = splat_f64(space.firsts.tile[i][first + j]) - second
            square = difference * difference
            sums[j][0] += square
            sums[j][1] += square * difference
            sums[j][2] += square * square
    for j in range(FIRSTS_AT_ONCE):
        for k in range(3):
            (<f64v*>space.sums[first + j][k])[v] += sums[j][k]


cdef inline void add_block(FourthOrder* space, const Table* table, const Range* ends, Py_ssize_t row, Py_ssize_t first,
                           Py_ssize_t second) noexcept nogil:
    """For the panels that start at these columns. Row 0 starts the sums."""
    cdef Py_ssize_t group, v, start, n_rows = min(<Py_ssize_t>BLOCK, table.n_rows - row)
    cdef Py_ssize_t n_firsts = min(<Py_ssize_t>WIDE_PANEL, table.n_columns - first)
    cdef Py_ssize_t n_seconds = min(<Py_ssize_t>WIDE_PANEL, table.n_columns - second)
    if row == 0:
        memset(space, 0, sizeof(FourthOrder))
    read_block(table, ends, row, n_rows, first, n_firsts, &space.firsts, space.spare)
    read_block(table, ends, row, n_rows, second, n_seconds, &space.seconds, space.spare)
    for group in range(ceil_div(n_firsts, FIRSTS_AT_ONCE)):
        start = group * FIRSTS_AT_ONCE
        for v in range((start + 1) // LANES64 if first == second else 0, ceil_div(n_seconds, LANES64)):
            add_differences(space, start, v, n_rows)


cdef inline Summary summary_of_pair(const FourthOrder* space, const Range* ends, Py_ssize_t n_rows, Py_ssize_t first,
                                    Py_ssize_t second) noexcept nogil:
    """The columns are counted within their panels. The whole range stands in for the extremes."""
    cdef Summary summary = empty_summary(0)
    cdef int k
    summary.n, summary.least, summary.greatest = n_rows, ends.low, ends.high
    summary.sums[0] = space.firsts.totals[first] - space.seconds.totals[second]
    for k in range(3):
        summary.sums[k + 1] = space.sums[first][k][second]
    summary.magnitude = n_rows * eighth_power(ends.high * ends.gain)
    summary.roundings = TERM_ROUNDINGS + 2 * (BLOCK + ceil_div(n_rows, BLOCK))
    return summary
