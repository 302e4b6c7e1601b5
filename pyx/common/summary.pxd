# What one pass keeps of a column for Gaffke's bound: its extremes, and its first eight power sums about a pivot.
#
# To make one: `empty_summary`, then `add_values` or `add_repeated` any number of times. `merge` joins two.
# A kernel that holds eight columns side by side can use `Lanes` directly.
from libc.math cimport INFINITY, NAN, fabs, frexp, ldexp, sqrt
from libc.string cimport memcpy, memset

from common.fetch cimport Fetch, fetch_next
from common.simd cimport LANES64, at_least_f64, f64v, max_f64, min_f64, splat_f64, where_equal


cdef enum:
    N_POWERS = 8
    PIVOT_ROWS = 32         # a good pivot is the mean of so many
    TILE_ROWS = 32          # entries that each lane takes between loading and storing its sums
    CELL_ROWS = 512         # the most that a lane may take before `add_lane`
    BAND_ROWS = 8 * CELL_ROWS
    TERM_ROUNDINGS = 16     # in an eighth power: one in the deviation, which counts eight times, and seven products
    SHIFT_ROUNDINGS = 32    # that `shift_sums` adds to a term, with those of the shift itself


# The known range of the values. Deviations are multiplied by `gain`, a power of two, so that no power overflows.
cdef struct Range:
    double low, high, gain

# All its fields are doubles, so Python holds summaries as the rows of an array.
cdef struct Summary:
    double n, least, greatest
    double counts[3]        # of the low end, the middle and the high end. They total n only if nothing else occurs.
    double pivot
    double sums[N_POWERS]   # of the powers 1 to 8 of (value - pivot) * gain
    # The error of the sum of k-th powers is at most roundings * 2^-53 * n * (magnitude / n)^(k / 8).
    double magnitude, roundings


cdef inline Range range_of(double low, double high) noexcept nogil:
    cdef int exponent
    frexp(high / 2 - low / 2, &exponent)
    return Range(low, high, ldexp(1, min(-exponent - 1, 1023)))


cdef inline double counted_value(const Range* ends, int which) noexcept nogil:
    """The value that `counts[which]` counts."""
    if which == 1:
        return ends.low / 2 + ends.high / 2
    return ends.low if which == 0 else ends.high


cdef inline bint is_counted(const Summary* summary) noexcept nogil:
    """Whether `counts` describes the column in full."""
    return summary.counts[0] + summary.counts[1] + summary.counts[2] == summary.n


cdef inline double mean_of(const Summary* summary, const Range* ends) noexcept nogil:
    """NaN if there are no values. Equal counts give equal means, whatever the pivots."""
    cdef double mean
    if summary.n == 0:
        return NAN
    if is_counted(summary):
        mean = ends.low + (ends.high - ends.low) * ((summary.counts[1] / 2 + summary.counts[2]) / summary.n)
    else:
        mean = (summary.pivot * ends.gain * summary.n + summary.sums[0]) / summary.n / ends.gain
    return min(max(mean, summary.least), summary.greatest)


cdef inline Summary empty_summary(double pivot) noexcept nogil:
    """Any pivot is safe. One near the mean is tight."""
    cdef Summary summary
    memset(&summary, 0, sizeof(summary))
    summary.least, summary.greatest, summary.pivot = INFINITY, -INFINITY, pivot
    summary.roundings = TERM_ROUNDINGS + CELL_ROWS
    return summary


cdef inline double pivot_of(const double* values, Py_ssize_t count, const Range* ends) noexcept nogil:
    """The mean of the first few values that are not NaN."""
    cdef double total = 0, n = 0
    cdef Py_ssize_t i
    for i in range(min(count, <Py_ssize_t>PIVOT_ROWS)):
        if values[i] == values[i]:
            total += values[i] * ends.gain
            n += 1
    return total / n / ends.gain if n > 0 else counted_value(ends, 1)


cdef inline void add_repeated(Summary* summary, const Range* ends, double value, double count) noexcept nogil:
    cdef double deviation = (value - summary.pivot) * ends.gain, term = count
    cdef int k
    if count == 0:
        return
    for k in range(3):
        if value == counted_value(ends, k):
            summary.counts[k] += count
            break
    for k in range(N_POWERS):
        term *= deviation
        summary.sums[k] += term
    summary.least, summary.greatest = min(summary.least, value), max(summary.greatest, value)
    summary.n += count
    summary.magnitude += term
    summary.roundings += 1


cdef inline void shift_sums(double* sums, double n, double shift) noexcept nogil:
    """From the power sums of n numbers to those of the numbers plus `shift`, by Pascal's triangle."""
    cdef int first, k
    for first in range(N_POWERS):
        for k in range(N_POWERS - 1, first - 1, -1):
            sums[k] += shift * (sums[k - 1] if k > 0 else n)


cdef inline double radius(const Summary* summary) noexcept nogil:
    return sqrt(sqrt(sqrt(summary.magnitude / summary.n)))


cdef inline double eighth_power(double x) noexcept nogil:
    x *= x
    x *= x
    return x * x


cdef inline void merge(Summary* summary, const Summary* other, const Range* ends) noexcept nogil:
    """Add `other` to `summary`. The one with fewer rows moves to the pivot of the other, so no row moves often."""
    cdef Summary smaller = other[0]
    cdef double shift
    cdef int k
    if other.n > summary.n:
        smaller = summary[0]
        summary[0] = other[0]
    if smaller.n == 0:
        return
    shift = (smaller.pivot - summary.pivot) * ends.gain
    if shift != 0:
        shift_sums(smaller.sums, smaller.n, shift)
        smaller.magnitude = smaller.n * eighth_power(radius(&smaller) + fabs(shift))     # Minkowski's inequality
        smaller.roundings += SHIFT_ROUNDINGS
    for k in range(N_POWERS):
        summary.sums[k] += smaller.sums[k]
    for k in range(3):
        summary.counts[k] += smaller.counts[k]
    summary.least, summary.greatest = min(summary.least, smaller.least), max(summary.greatest, smaller.greatest)
    summary.n += smaller.n
    summary.magnitude += smaller.magnitude
    summary.roundings = max(summary.roundings, smaller.roundings) + 1


# Eight running summaries. A *cell* is what one lane takes: every eighth row of a *band* of one column. The lanes may
# hold the cells of one column or a cell each of eight columns, and the bits come out the same.
cdef struct Lanes:
    double pivot[8]
    double n[8]
    double least[8]
    double greatest[8]
    double counts[3][8]
    double sums[N_POWERS][8]


cdef inline void start_lane(Lanes* lanes, int lane, const Summary* summary) noexcept nogil:
    cdef int k
    lanes.pivot[lane], lanes.n[lane] = summary.pivot, 0
    lanes.least[lane], lanes.greatest[lane] = INFINITY, -INFINITY
    for k in range(3):      # a count that starts short stops the counting
        lanes.counts[k][lane] = 0 if is_counted(summary) else -1
    for k in range(N_POWERS):
        lanes.sums[k][lane] = 0


cdef inline void add_lane(Summary* summary, const Lanes* lanes, int lane) noexcept nogil:
    cdef int k
    for k in range(N_POWERS):
        summary.sums[k] += lanes.sums[k][lane]
    for k in range(3):
        summary.counts[k] += lanes.counts[k][lane]
    summary.least = min(summary.least, lanes.least[lane])
    summary.greatest = max(summary.greatest, lanes.greatest[lane])
    summary.n += lanes.n[lane]
    summary.magnitude += lanes.sums[N_POWERS - 1][lane]
    summary.roundings += 1
    if not is_counted(summary):     # when the counting stopped depends on the other lanes
        memset(summary.counts, 0, sizeof(summary.counts))


cdef inline void count_tile(Lanes* lanes, int v, const double* rows, Py_ssize_t step, Py_ssize_t n_rows,
                            const Range* ends) noexcept nogil:
    """Count the ends and the middle in vector `v`, unless each of its lanes has met some other value."""
    cdef f64v[3] counts
    cdef f64v value
    cdef Py_ssize_t i
    cdef int k
    for k in range(3):
        counts[k] = (<f64v*>lanes.counts[k])[v]
    if not at_least_f64(counts[0] + counts[1] + counts[2], (<f64v*>lanes.n)[v]):
        return
    cdef f64v low = splat_f64(ends.low), high = splat_f64(ends.high), middle = splat_f64(counted_value(ends, 1))
    cdef f64v one = splat_f64(1), zero = splat_f64(0)
    if not ends.low < counted_value(ends, 1) < ends.high:       # neighbouring floats: count no value twice
        middle = splat_f64(NAN)
    for i in range(n_rows):
        value = (<const f64v*>(rows + i * step))[v]
        counts[0] += where_equal(value, low, one, zero)
        counts[1] += where_equal(value, middle, one, zero)
        counts[2] += where_equal(value, high, one, zero)
    for k in range(3):
        (<f64v*>lanes.counts[k])[v] = counts[k]


cdef inline void add_powers(f64v* sums, f64v first) noexcept nogil:
    """In an order that keeps few powers at a time, since the sums nearly fill the registers of AVX2."""
    cdef f64v second = first * first, fourth = second * second, third
    sums[0] += first
    sums[4] += fourth * first
    third = second * first
    sums[1] += second
    sums[5] += fourth * second
    sums[2] += third
    sums[6] += fourth * third
    sums[3] += fourth
    sums[7] += fourth * fourth


cdef inline void add_tile(Lanes* lanes, const double* rows, Py_ssize_t step, Py_ssize_t n_rows, const Range* ends,
                          bint gaps, Fetch* upcoming) noexcept nogil:
    """Add rows of eight values, `step` apart. A NaN is skipped if `gaps`, and otherwise makes the sums NaN."""
    cdef f64v[N_POWERS] sums
    cdef f64v value, pivot, least, greatest, n, gain = splat_f64(ends.gain), zero = splat_f64(0)
    cdef Fetch fetch = upcoming[0]
    cdef Py_ssize_t i
    cdef int v, k
    for v in range(8 // LANES64):
        pivot, n = (<f64v*>lanes.pivot)[v], (<f64v*>lanes.n)[v]
        least, greatest = (<f64v*>lanes.least)[v], (<f64v*>lanes.greatest)[v]
        for k in range(N_POWERS):
            sums[k] = (<f64v*>lanes.sums[k])[v]
        if gaps:
            for i in range(n_rows):
                if v == 0:
                    fetch_next(&fetch)
                value = (<const f64v*>(rows + i * step))[v]
                least, greatest = min_f64(value, least), max_f64(value, greatest)
                n += where_equal(value, value, splat_f64(1), zero)
                add_powers(sums, where_equal(value, value, (value - pivot) * gain, zero))
        else:
            n += splat_f64(n_rows)
            for i in range(n_rows):
                if v == 0:
                    fetch_next(&fetch)
                value = (<const f64v*>(rows + i * step))[v]
                least, greatest = min_f64(value, least), max_f64(value, greatest)
                add_powers(sums, (value - pivot) * gain)
        for k in range(N_POWERS):
            (<f64v*>lanes.sums[k])[v] = sums[k]
        count_tile(lanes, v, rows, step, n_rows, ends)
        (<f64v*>lanes.n)[v], (<f64v*>lanes.least)[v], (<f64v*>lanes.greatest)[v] = n, least, greatest
    upcoming.place, upcoming.end = fetch.place, fetch.end


cdef inline void add_values(Summary* summary, const Range* ends, const double* values, Py_ssize_t count,
                            bint gaps) noexcept nogil:
    """Add contiguous values. `gaps` says whether to skip NaN."""
    cdef Lanes lanes
    cdef double[8] last
    cdef Py_ssize_t n_rows, stop, done = 0
    cdef size_t ahead = <size_t>values + 2048       # bytes: two or three times the latency of memory
    cdef Fetch fetch = Fetch(ahead, <size_t>-1, 64, 0, 0)
    cdef int lane
    while done < count:
        stop = min(done + BAND_ROWS, count)
        for lane in range(8):
            start_lane(&lanes, lane, summary)
        while done + 8 <= stop:
            n_rows = min(<Py_ssize_t>TILE_ROWS, (stop - done) // 8)
            add_tile(&lanes, values + done, 8, n_rows, ends, gaps, &fetch)
            done += 8 * n_rows
        if done < stop:
            for lane in range(8):
                last[lane] = NAN
            memcpy(last, values + done, (stop - done) * sizeof(double))
            add_tile(&lanes, last, 8, 1, ends, True, &fetch)
            done = stop
        for lane in range(8):
            add_lane(summary, &lanes, lane)
