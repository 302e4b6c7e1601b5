# The sums of moments.pxi for a sparse table.

cdef void sparse_moments(const Table* table, double low, double high, double* out, double* row_means) noexcept nogil:
    """From the stored entries and the number of zeros, each of which has the value x0."""
    cdef Py_ssize_t j, k, i, start, count, n = table.n_rows, m = table.n_columns, second
    cdef double[PANEL] run
    cdef double[N_MOMENTS] sums
    cdef double x, y, zeros, width = high - low, x0 = -low / width, y0 = high / width, sum_g = 0
    for i in range(n if row_means else 0):
        row_means[i] = 0
    for second in range(row_means == NULL, 2):
        for j in range(m):
            zeros = n - (table.indptr[j + 1] - table.indptr[j])
            sums = [x0 * zeros, y0 * zeros, x0 * x0 * zeros, y0 * y0 * zeros, x0 * sum_g, 0,
                    0 if low <= 0 <= high else zeros]
            start = table.indptr[j]
            while start < table.indptr[j + 1]:
                count = min(PANEL, table.indptr[j + 1] - start)
                copy_runs(&table.first, table.first.data + start * table.first.stride, 0, table.first.stride, 1, count,
                          &run[0], 0)
                for k in range(0 if second else count):
                    row_means[table.indices[start + k]] += run[k]
                for k in range(count if second else 0):
                    x, y = (run[k] - low) / width, (high - run[k]) / width
                    sums[N_OUTSIDE] += (x < 0) | (y < 0)
                    if x != x:
                        sums[N_MISSING] += 1
                        continue
                    sums[SUM_X], sums[SUM_XX] = sums[SUM_X] + x, sums[SUM_XX] + x * x
                    sums[SUM_Y], sums[SUM_YY] = sums[SUM_Y] + y, sums[SUM_YY] + y * y
                    sums[SUM_XG] += (x - x0) * row_means[table.indices[start + k]] if row_means else 0
                start += count
            for k in range(N_MOMENTS if second else 0):
                out[k * m + j] = sums[k]
        for i in range(0 if second else n):
            row_means[i] = (row_means[i] / m - low) / width
            sum_g += row_means[i]
