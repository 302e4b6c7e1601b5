# The arithmetic of moments.pxi, in an order that no layout or dtype changes.
#
# A cell is up to DEEP entries of one column. It is summed as differences from its first entry, so that three sums give
# all five, and none loses accuracy near either end of the support.
#
# A row has eight running sums. Columns take them in turn, but those after the last whole eight take the last ones, and
# fewer than eight columns share the first.

cdef enum:
    DEEP = 64


cdef struct Scales:
    double low, high
    double origin, top      # of an entry less its baseline
    double scale            # one over their difference
    double gain             # a power of two that keeps squares in range
    double one              # hidden from the compiler, so that the multipliers take some of the additions
    bint paired


# What goes with the entries of a cell, eight lanes to each. Whichever is not in use holds zeros.
cdef struct Sides:
    const double* baseline
    const double* weights
    f64v[4] total           # of the weights


cdef inline int sum_cell(const Scales* scales, const real* entries, Py_ssize_t step, Py_ssize_t count,
                         const Sides* sides, Py_ssize_t v, Fetch* fetch, f64v* sums, height _tag) noexcept nogil:
    """Sum vector `v` of eight cells.

    The shortest tag reads the weights, the next the baseline, and both are DECLINED at any bad entry. The longest
    reads both, skips NaN and applies the gain.
    """
    cdef bint careful = sizeof(height) == 6, weighted = sizeof(height) != 4
    cdef bint paired = sizeof(height) != 1 and scales.paired
    cdef const f64v* baseline = <const f64v*>sides.baseline + v
    cdef const f64v* weights = <const f64v*>sides.weights + v
    cdef f64v zero = splat_f64(0), one = splat_f64(scales.one), minus = -one, x, pivot
    cdef f64v first = zero, second = zero, mixed = zero, present = splat_f64(0 if careful else count)
    cdef f64v high = splat_f64(scales.high + 0.0), from_low = splat_f64(0.0 - scales.low)
    cdef f64v least = high, most = -from_low
    cdef bint from_zero = scales.low == 0
    cdef u64v outside = splat_u64(0)
    cdef Py_ssize_t i
    entries += v * LANES64
    pivot = splat_f64(scales.low)
    for i in range(count - 1 if careful else 0, -1, -1):
        x = as_doubles(entries + i * step) - baseline[i * (8 // LANES64)]
        pivot = where_equal(x, x, x, pivot) if careful else x
    for i in range(count):
        if v == 0 and not careful:
            fetch_next(fetch)
        x = as_doubles(entries + i * step)
        if careful:
            least, most = min_f64(x, least), max_f64(x, most)
        elif from_zero:
            outside |= <u64v>x | <u64v>rough_fma_f64(high, x, minus)
        else:
            outside |= <u64v>rough_fma_f64(from_low, x, one) | <u64v>rough_fma_f64(high, x, minus)
        if paired:
            x = rough_fma_f64(x, baseline[i * (8 // LANES64)], minus)
        x = rough_fma_f64(x, pivot, minus)
        if careful:
            present += where_equal(x, x, one, zero)
            x = where_equal(x, x, x * splat_f64(scales.gain), zero)
        first += x
        second += x * x
        if weighted:
            mixed += x * weights[i * (8 // LANES64)]
    if careful and at_least_f64(least, -from_low) & at_least_f64(high, most) != ALL_LANES:
        return NOT_FINITE
    if top_bits(outside) or at_least_f64(second, zero) != ALL_LANES:
        return DECLINED
    if careful:
        pivot = where_equal(present, zero, splat_f64(scales.origin), pivot)
    cdef f64v unit = splat_f64(scales.scale / scales.gain if careful else scales.scale)
    cdef f64v x0 = (pivot - splat_f64(scales.origin)) * splat_f64(scales.scale)
    cdef f64v y0 = (splat_f64(scales.top) - pivot) * splat_f64(scales.scale)
    first, second = first * unit, second * (unit * unit)
    sums[N_PRESENT], sums[SUM_X], sums[SUM_Y] = present, present * x0 + first, present * y0 - first
    sums[SUM_XX], sums[SUM_YY] = x0 * (sums[SUM_X] + first) + second, y0 * (sums[SUM_Y] - first) + second
    sums[SUM_XG] = x0 * sides.total[v] + mixed * unit
    return OK


cdef inline f64v add_entry(f64v total, const Scales* scales, const real* entries) noexcept nogil:
    if scales.low == 0 and scales.gain == 1:
        return rough_fma_f64(total, as_doubles(entries), splat_f64(scales.one))
    return rough_fma_f64(total, rough_fma_f64(as_doubles(entries), splat_f64(-scales.low), splat_f64(scales.one)),
                         splat_f64(scales.gain))


cdef inline void add_across(const Scales* given, const real* rows, Py_ssize_t step, Py_ssize_t n_columns, f64v* slots,
                            bundle _tag) noexcept nogil:
    """Add eight or more columns of one or four rows to their running sums."""
    cdef Scales scales = given[0]
    cdef f64v[4] running
    cdef Py_ssize_t v, i, j
    for v in range(8 // LANES64):
        for i in range(<int>sizeof(bundle)):
            running[i] = slots[i * (8 // LANES64) + v]
        for j in range(n_columns // 8):
            for i in range(<int>sizeof(bundle)):
                running[i] = add_entry(running[i], &scales, rows + i * step + 8 * j + v * LANES64)
        for i in range(<int>sizeof(bundle)):
            slots[i * (8 // LANES64) + v] = where_less(
                (<f64v*>COUNTING)[v], splat_f64(8 - n_columns % 8), running[i],
                add_entry(running[i], &scales, rows + i * step + n_columns - 8 + v * LANES64))


cdef void add_down(const Scales* given, const real* column, Py_ssize_t count, Fetch fetch, f64v* slot) noexcept nogil:
    """Add `count` rows of a column, a multiple of eight, to one of their running sums."""
    cdef Scales scales = given[0]
    cdef Py_ssize_t i, v
    for i in range(count // 8):
        fetch_next(&fetch)
        for v in range(i * (8 // LANES64), (i + 1) * (8 // LANES64)):
            slot[v] = add_entry(slot[v], &scales, column + v * LANES64)
