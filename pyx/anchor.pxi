# The sums of squares that the anchored bound reads, from the sums of moments.pxi.

cdef inline f64v next_columns(const double* sums, Py_ssize_t start, Py_ssize_t m, double filler) noexcept nogil:
    cdef f64v found = splat_f64(filler)
    if start + LANES64 <= m:
        return (<const f64v*>(sums + start))[0]
    memcpy(&found, sums + min(start, m), 8 * max(0, m - start))
    return found


cdef double anchor_squares(const double* x, const double* xx, const double* xg, Py_ssize_t m, double n,
                           const double* shares, double* largest) noexcept nogil:
    """The sum of squares of g about its mean, and for each share t the `largest` of any column less (1 - t) g."""
    cdef f64v[4] sum_g, sum_gg
    cdef f64v[N_SHARES] top
    cdef f64v total, squares, products
    cdef Py_ssize_t j, v, level
    for v in range(8 // LANES64):
        sum_g[v] = sum_gg[v] = splat_f64(0)
    for j in range(ceil_div(m, 8)):
        for v in range(8 // LANES64):
            sum_g[v] += next_columns(x, 8 * j + v * LANES64, m, 0)
            sum_gg[v] += next_columns(xg, 8 * j + v * LANES64, m, 0)
    cdef double mean = sum_eight(sum_g) / m / n, own = max(0.0, sum_eight(sum_gg) / m - n * mean * mean)
    for level in range(N_SHARES):
        top[level] = splat_f64(-INFINITY)
    for v in range(ceil_div(m, LANES64)):
        total = next_columns(x, v * LANES64, m, 0)
        squares = next_columns(xx, v * LANES64, m, -INFINITY) - total * total * splat_f64(1 / n)
        products = splat_f64(2) * (next_columns(xg, v * LANES64, m, 0) - total * splat_f64(mean))
        for level in range(N_SHARES):
            top[level] = max_f64(top[level], squares - splat_f64(1 - shares[level]) * products)
    for level in range(N_SHARES):
        largest[level] = largest_f64(top[level]) + (1 - shares[level]) * (1 - shares[level]) * own
    return own
