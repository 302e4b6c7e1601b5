# A column held in full, for the steps of Gaffke's bound that its summary cannot serve.
from libc.math cimport NAN

from common.simd cimport LANES64, abs_f64, at_least_f64, f64v, max_f64, min_f64, splat_f64
from common.summary cimport Range, Summary, counted_value


cdef enum:
    MOST_SINGLES = 1 << 21      # that a worker holds


# The values that most often repeat are kept as counts. The others, the *singles*, are listed.
cdef struct Sample:
    double n
    double repeated[3]      # the least value, one between (zero, if it is), and the greatest
    double counts[3]
    double* singles         # NaN follows them, up to a multiple of eight
    Py_ssize_t n_singles
    # NULL, unless there are too many singles to hold. Then each pass calls it for the bands 0, 1, 2 and so on. It lists
    # that band's `count` singles, and says whether more bands follow.
    bint (*list_band)(void* source, Py_ssize_t band, Py_ssize_t* count) noexcept nogil
    void* source

# Gaffke's bound is a lower limit for non-negative x. A view makes x = (value - end) * scale, from either end.
cdef struct View:
    double end, scale


cdef inline View view_from(const Range* ends, bint upper) noexcept nogil:
    """The view that gives a lower limit, or with `upper` an upper one."""
    return View(ends.high, -ends.gain) if upper else View(ends.low, ends.gain)


cdef inline double seen(View view, double value) noexcept nogil:
    return (value - view.end) * view.scale


cdef inline Sample empty_sample(double least, double greatest, double* singles) noexcept nogil:
    """For values from `least` to `greatest`. `singles` must have room for all that will be listed, and eight more."""
    cdef Sample sample
    cdef int k
    sample.n, sample.singles, sample.n_singles, sample.list_band, sample.source = 0, singles, 0, NULL, NULL
    sample.repeated[0], sample.repeated[1], sample.repeated[2] = least, min(max(0.0, least), greatest), greatest
    for k in range(3):
        sample.counts[k] = 0
    return sample


cdef inline void sort_out(Sample* sample, const double* values, Py_ssize_t count) noexcept nogil:
    """Count or list each value, skipping NaN."""
    cdef double value, least = sample.repeated[0], greatest = sample.repeated[2]
    cdef Py_ssize_t i, listed = sample.n_singles, n_least = 0, n_greatest = 0, n_zeros = 0
    cdef bint between
    for i in range(count):      # without branches, which would be unpredictable
        value = values[i]
        between = (least < value) & (value < greatest)
        n_least += (value <= least) & (value < greatest)
        n_greatest += value >= greatest
        n_zeros += between & (value == 0)
        sample.singles[listed] = value
        listed += between & (value != 0)
    sample.counts[0] += n_least
    sample.counts[1] += n_zeros
    sample.counts[2] += n_greatest
    sample.n += n_least + n_zeros + n_greatest + listed - sample.n_singles
    sample.n_singles = listed


cdef inline void extend_sample(Sample* sample, const double* values, Py_ssize_t count) noexcept nogil:
    """Add values, skipping NaN. In most columns nearly all are singles, and those are copied a vector at a time."""
    cdef f64v value, gap, zero = splat_f64(0)
    cdef Py_ssize_t done = 0, run
    while done < count:
        run = 0
        while done + run + LANES64 <= count:
            value = (<const f64v*>(values + done + run))[0]
            gap = min_f64(min_f64(value - sample.repeated[0], sample.repeated[2] - value), abs_f64(value))
            if at_least_f64(zero, max_f64(gap, zero)):
                break
            (<f64v*>(sample.singles + sample.n_singles + run))[0] = value
            run += LANES64
        sample.n, sample.n_singles, done = sample.n + run, sample.n_singles + run, done + run
        run = min(count - done, 16 if run > 0 else 128)
        sort_out(sample, values + done, run)
        done += run
    for run in range(8):
        sample.singles[sample.n_singles + run] = NAN


cdef inline void extend_by_zeros(Sample* sample, double count) noexcept nogil:
    if sample.repeated[2] == 0:
        sample.counts[2] += count
    elif sample.repeated[0] == 0:
        sample.counts[0] += count
    else:
        sample.counts[1] += count
    sample.n += count


cdef inline Sample sample_of_counts(const Summary* summary, const Range* ends) noexcept nogil:
    """For a summary that `is_counted`."""
    cdef Sample sample = empty_sample(summary.least, summary.greatest, NULL)
    cdef double value
    cdef int k
    sample.n = summary.n
    for k in range(3):
        value = counted_value(ends, k)
        if value == summary.greatest:
            sample.counts[2] += summary.counts[k]
        elif value == summary.least:
            sample.counts[0] += summary.counts[k]
        elif summary.counts[k] > 0:
            sample.repeated[1], sample.counts[1] = value, summary.counts[k]
    return sample


cdef inline int top_of(const Sample* sample, View view) noexcept nogil:
    """Which repeated value is the largest x."""
    return 0 if view.scale < 0 and sample.counts[0] > 0 else 2
