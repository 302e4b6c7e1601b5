# The summary of a sparse column minus a baseline, in time that follows the column's stored entries.
#
# It is the summary for a column of zeros, with the rows of the stored entries taken out and put back with their true
# differences. All share the pivot 0, so no merge shifts anything. The extremes may be those of a row taken out, which
# only widens the bounds that use them.
from common.entries cimport copy_runs
from common.integers cimport ceil_div
from common.summary cimport BAND_ROWS, N_POWERS, Summary, add_values, empty_summary, is_counted, merge
from common.table cimport Table
from gaffke.api cimport Values


cdef extern from * nogil:
    const double LEAST_SPREAD "1e-9"    # of the sums of squares that were subtracted: less may be only their rounding


cdef inline Summary summary_without_entries(const Values* values, double* spare) noexcept nogil:
    """Gaps are skipped. `spare` holds BAND_ROWS."""
    cdef Summary summary = empty_summary(0)
    cdef Py_ssize_t band, i, count
    for band in range(ceil_div(values.table.n_rows, BAND_ROWS)):
        count = min(<Py_ssize_t>BAND_ROWS, values.table.n_rows - band * BAND_ROWS)
        for i in range(count):
            spare[i] = 0 - values.baseline[band * BAND_ROWS + i]
        add_values(&summary, &values.ends, spare, count, True)
    return summary


cdef inline void take_out(Summary* summary, const Summary* part) noexcept nogil:
    """The terms of `part` still count toward the rounding guard, which now rests on fewer rows."""
    cdef double n_terms = summary.n + part.n
    cdef bint counted = is_counted(summary)
    cdef int k
    for k in range(N_POWERS):
        summary.sums[k] -= part.sums[k]
    for k in range(3):
        summary.counts[k] = summary.counts[k] - part.counts[k] if counted else 0
    summary.n -= part.n
    summary.magnitude += part.magnitude
    summary.roundings = (max(summary.roundings, part.roundings) + 1) * n_terms / summary.n


cdef inline bint summarise_differences(const Values* values, const Summary* without_entries, Py_ssize_t column,
                                       Summary* summary, double* spare) noexcept nogil:
    """False if the differences may all be equal, when their true extremes are needed. `spare` holds 2 BAND_ROWS."""
    cdef const Table* table = values.table
    cdef Summary old = empty_summary(0), new = empty_summary(0)
    cdef Py_ssize_t i, count, start = table.indptr[column], stop = table.indptr[column + 1]
    cdef double* differences = spare + BAND_ROWS
    summary[0] = without_entries[0]
    if start == stop:
        return True
    while start < stop:
        count = min(<Py_ssize_t>BAND_ROWS, stop - start)
        copy_runs(&table.first, table.first.data + start * table.first.stride, 0, table.first.stride, 1, count,
                  differences, 0)
        for i in range(count):
            spare[i] = 0 - values.baseline[table.indices[start + i]]
            differences[i] += spare[i]
        add_values(&old, &values.ends, spare, count, True)
        add_values(&new, &values.ends, differences, count, True)
        start += count
    merge(summary, &new, &values.ends)
    take_out(summary, &old)
    return summary.sums[1] - summary.sums[0] * summary.sums[0] / summary.n > LEAST_SPREAD * without_entries.sums[1]
