# The sums of moments.pxi for a sparse table: those of its stored entries, and those of its zeros all at once.
#
# A column's sums lie side by side in eight lanes, in the order of a Tally's rows, and then the entries stored.

cdef enum:
    N_STORED = N_MOMENTS


# An entry's term in each lane is (slope * entry + offset) * scale, times itself, the row mean or 1.
cdef struct Terms:
    f64v[4] slope, offset, scale, squared, weighed


cdef Terms plan_terms(const Scales* scales) noexcept nogil:
    cdef Terms terms
    cdef double unit = scales.scale
    cdef double[8] slope = [0, 1, -1, 1, -1, 1, 0, 0], scale = [1, unit, unit, unit, unit, unit, 1, 0]
    cdef double[8] offset = [1, -scales.origin, scales.top, -scales.origin, scales.top, 0, 1, 0]
    cdef double[8] squared = [0, 0, 0, 1, 1, 0, 0, 0], weighed = [0, 0, 0, 0, 0, 1, 0, 0]
    memset(&terms, 0, sizeof(terms))
    memcpy(terms.slope, slope, 64)
    memcpy(terms.offset, offset, 64)
    memcpy(terms.scale, scale, 64)
    memcpy(terms.squared, squared, 64)
    memcpy(terms.weighed, weighed, 64)
    return terms


cdef inline void add_terms(double* sums, const Terms* terms, double value, double row_mean) noexcept nogil:
    cdef f64v term, zero = splat_f64(0)
    cdef Py_ssize_t v
    if value != value:
        sums[N_STORED] += 1
        return
    for v in range(8 // LANES64):
        term = (terms.slope[v] * splat_f64(value) + terms.offset[v]) * terms.scale[v]
        (<f64v*>sums)[v] += term * where_less(zero, terms.squared[v], term,
                                              where_less(zero, terms.weighed[v], splat_f64(row_mean), splat_f64(1)))


cdef inline double sum_first(const double* sixteen, Py_ssize_t count, double scale) noexcept nogil:
    cdef f64v[8] kept
    cdef Py_ssize_t v
    for v in range(16 // LANES64):
        kept[v] = where_less((<f64v*>COUNTING)[v], splat_f64(count), (<const f64v*>sixteen)[v] * splat_f64(scale),
                             splat_f64(0))
    for v in range(8 // LANES64):
        kept[v] += kept[v + 8 // LANES64]
    return sum_eight(kept)


cdef double sparse_row_means(const Table* table, bint turned, const double* entries, const Scales* scales,
                             double* means) noexcept nogil:
    """Returns their sum."""
    cdef Py_ssize_t k, row, size = table.indptr[table.n_columns]
    cdef Py_ssize_t n = table.n_columns if turned else table.n_rows, m = table.n_rows if turned else table.n_columns
    cdef double running, total = 0, share = 1.0 / m, scale = scales.scale, x0 = -scales.origin * scale
    memset(means, 0, 8 * n)
    for k in range(0 if turned else size):
        means[table.indices[k]] += entries[k] * scale
    for row in range(n):
        running = means[row]
        if turned and table.indptr[row] + 16 <= size:   # short rows end unpredictably, so lanes take their start
            k = min(table.indptr[row + 1] - table.indptr[row], 16)
            running = sum_first(entries + table.indptr[row], k, scale)
        else:
            k = 0
        for k in range(table.indptr[row] + k if turned else 0, table.indptr[row + 1] if turned else 0):
            running += entries[k] * scale
        means[row] = running * share + x0
        total += means[row]
    return total


cdef int sparse_moments(const Table* table, const Tally* tally, const Scales* scales) noexcept nogil:
    cdef bint turned = tally.transposed
    cdef Py_ssize_t n = table.n_columns if turned else table.n_rows, m = table.n_rows if turned else table.n_columns
    cdef Py_ssize_t outer, k, j, row, size = table.indptr[table.n_columns]
    cdef Arena arena = new_arena()
    cdef const double* baseline = tally.baseline
    cdef const double* entries = <const double*>table.first.data
    cdef double* g = tally.row_means if tally.row_means or not tally.anchor else <double*>take(&arena, 8 * n)
    # After the sums of the stored entries come, with a baseline, those that zeros in their places would have.
    cdef double* sums = <double*>take(&arena, 64 * m * (1 + (baseline != NULL)))
    cdef Terms terms = plan_terms(scales)
    cdef double[8] zeros
    cdef double sum_g = 0, rest, n_zeros, low = tally.low, high = tally.high
    cdef int bad = 0
    if not (plain_doubles(&table.first) and table.first.stride == 8):
        entries = <double*>take(&arena, 8 * size)
        copy_runs(&table.first, table.first.data, 0, table.first.stride, 1, 0 if arena.failed else size,
                  <double*>entries, 0)
    if arena.failed:
        return release(&arena, NO_MEMORY)
    for k in range(size):
        bad |= (entries[k] < low) | (entries[k] > high)
    memset(sums, 0, 64 * m * (1 + (baseline != NULL)))
    memset(zeros, 0, sizeof(zeros))
    for row in range(n if baseline else 1):
        add_terms(zeros, &terms, -baseline[row] if baseline else 0, 0)
    if tally.anchor:
        sum_g = sparse_row_means(table, turned, entries, scales, g)
    for outer in range(table.n_columns):
        for k in range(table.indptr[outer], table.indptr[outer + 1]):
            row, j = outer if turned else table.indices[k], table.indices[k] if turned else outer
            if baseline:
                add_terms(sums + 8 * j, &terms, entries[k] - baseline[row], 0)
                add_terms(sums + 8 * (m + j), &terms, -baseline[row], 0)
            else:
                add_terms(sums + 8 * j, &terms, entries[k], g[row] if g else 0)
    for j in range(m):
        n_zeros = n - sums[8 * j + N_STORED]
        for k in range(N_MOMENTS):
            rest = max(0.0, zeros[k] - sums[8 * (m + j) + k]) if baseline else zeros[k] * n_zeros
            tally.out[k * m + j] = sums[8 * j + k] + (rest if n_zeros else 0)
        tally.out[SUM_XG * m + j] -= scales.origin * scales.scale * sum_g
        bad |= (n_zeros > 0 and not low <= 0 <= high) or (tally.out[N_PRESENT * m + j] < n and not tally.gaps)
    return release(&arena, NOT_FINITE if bad else OK)
