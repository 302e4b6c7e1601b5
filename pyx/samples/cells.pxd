# A sample of any length is reduced to a few cells, so that the searches never read its rows.
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, NAN
from libc.string cimport memset

from common.simd cimport LANES64, f64v, largest_f64, splat_f64, where_less
from samples.api cimport N_CELLS, Cells


# The values in one cell. The sums are of their distances from the cell's lower edge.
cdef struct Tally:
    double count, total, squares, least, greatest, edge


cdef inline void find_extremes(const double* values, Py_ssize_t length, Cells* cells) noexcept nogil:
    """A comparison with NaN is false, so gaps are skipped."""
    cdef f64v x, least = splat_f64(INFINITY), greatest = splat_f64(-INFINITY)
    cdef Py_ssize_t i
    for i in range(length // LANES64):
        x = (<const f64v*>values)[i]
        least, greatest = where_less(x, least, x, least), where_less(greatest, x, x, greatest)
    cells.least, cells.greatest = -largest_f64(-least), largest_f64(greatest)
    for i in range(length // LANES64 * LANES64, length):
        if values[i] < cells.least:
            cells.least = values[i]
        if values[i] > cells.greatest:
            cells.greatest = values[i]


cdef inline void summarise_sample(const double* values, Py_ssize_t length, Cells* cells) noexcept nogil:
    cdef Tally[N_CELLS] tallies
    cdef Tally* tally
    cdef double x, distance
    cdef Py_ssize_t i
    memset(cells, 0, sizeof(Cells))
    find_extremes(values, length, cells)
    if cells.least > cells.greatest:
        cells.average = NAN
        return
    cdef double width = max(cells.greatest - cells.least, 1e-100) / N_CELLS, cells_per_unit = 1 / width
    for i in range(N_CELLS):
        tallies[i] = Tally(0, 0, 0, INFINITY, -INFINITY, cells.least + i * width)
    for i in range(length):
        x = values[i]
        if x == x:
            tally = &tallies[min(<int>((x - cells.least) * cells_per_unit), N_CELLS - 1)]
            distance = x - tally.edge
            tally.count += 1
            tally.total += distance
            tally.squares += distance * distance
            tally.least, tally.greatest = min(tally.least, x), max(tally.greatest, x)
    fill_cells(cells, tallies, width)


cdef inline void fill_cells(Cells* cells, const Tally* tallies, double width) noexcept nogil:
    cdef Tally tally
    cdef double total = 0, most_summed = 0
    cdef int i, j = 0
    for i in range(N_CELLS):    # an empty cell gets a value that occurs, so that its terms are finite
        cells.means[i] = cells.leasts[i] = cells.greatests[i] = cells.least
    for i in range(N_CELLS):
        tally = tallies[i]
        if tally.count == 0:
            continue
        cells.counts[j], cells.leasts[j], cells.greatests[j] = tally.count, tally.least, tally.greatest
        cells.means[j] = min(max(tally.edge + tally.total / tally.count, tally.least), tally.greatest)
        if tally.least < tally.greatest:    # otherwise the cell is exact
            cells.scatters[j] = max(0.0, tally.squares - tally.total * tally.total / tally.count)
            most_summed = max(most_summed, tally.count)
        cells.n += tally.count
        total += tally.count * cells.means[j]
        j += 1
    cells.n_occupied, cells.average = j, min(max(total / cells.n, cells.least), cells.greatest)
    cells.blur = DBL_EPSILON * (most_summed * width + 2 * N_CELLS * cells.greatest)
    for i in range(j):
        cells.scatter += cells.scatters[i] + cells.counts[i] * (cells.means[i] - cells.average) ** 2
