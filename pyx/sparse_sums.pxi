# Signed sums of sparse columns, in the order of exact_sums.pxi, with lanes across draws.

cdef enum:
    SPARSE_VECTORS = 8
    SPARSE_DRAWS = 8 * LANES64


cdef inline void sum_entries(const double* entries, const Py_ssize_t* rows, Py_ssize_t count,
                             const uint8_t* bits, Py_ssize_t row_bytes, double* out) noexcept nogil:
    """The sums of one stage of one column, for SPARSE_DRAWS draws."""
    cdef f64v[SPARSE_VECTORS] five, block, stage
    cdef Py_ssize_t k, v, group, next_group
    cdef uint64_t signs
    for v in range(SPARSE_VECTORS):
        five[v] = block[v] = stage[v] = splat_f64(0)
    for k in range(count):
        memcpy(&signs, bits + rows[k] * row_bytes, 8)
        for v in range(SPARSE_VECTORS):
            five[v] += <f64v>(<u64v>splat_f64(entries[k]) ^ from_top_bits(<unsigned>(signs >> (v * LANES64))))
        group = <size_t>rows[k] // GROUP
        next_group = <size_t>rows[k + 1] // GROUP if k + 1 < count else -1
        if next_group != group:
            for v in range(SPARSE_VECTORS):
                block[v] += five[v]
                five[v] = splat_f64(0)
            if next_group >> 4 != group >> 4:
                for v in range(SPARSE_VECTORS):
                    stage[v] += block[v]
                    block[v] = splat_f64(0)
    for v in range(SPARSE_VECTORS):
        (<f64v*>out)[v] = stage[v]


cdef int sum_sparse(Bench* bench, const uint8_t* bits, Py_ssize_t column, Py_ssize_t n_columns) noexcept nogil:
    """Sum and offer a panel, given its signs from `signs_by_row`. `part` holds three padded rows of draws."""
    cdef const Table* table = bench.table
    cdef Py_ssize_t j, start, stop, draw, k, width = round_up(bench.draws.pitch, SPARSE_DRAWS)
    cdef double* total = bench.part + width
    cdef double* carry = total + width
    cdef double value
    cdef bint bad = False, better
    cdef bint absolute = bench.absolute
    cdef double* best = bench.best
    cdef int64_t* argmax = bench.argmax
    for j in range(column, column + n_columns):
        memset(total, 0, 2 * width * 8)
        start = table.indptr[j]
        while start < table.indptr[j + 1]:
            stop = first_entry(table, j, round_up(table.indices[start] + 1, STAGE * BLOCK))
            copy_runs(&table.first, table.first.data + start * table.first.stride, 0, table.first.stride, 1,
                      stop - start, bench.tile, 0)
            for k in range(stop - start):
                bench.tile[k] *= bench.scale
            for k in range(width // SPARSE_DRAWS):
                sum_entries(bench.tile, table.indices + start, stop - start, bits + k * LANES64,
                            bench.draws.pitch // 8, bench.part + k * SPARSE_DRAWS)
            for draw in range(width):
                add_compensated(total + draw, carry + draw, bench.part[draw])
            start = stop
            if stopped(bench.team, bench.worker, 0):
                return STOPPED
        for draw in range(bench.draws.count if bench.sums else 0):
            bench.sums[draw * table.n_columns + j] = total[draw] + carry[draw]
        # A worker meets its columns in rising order, so ties need no test.
        for draw in range(bench.draws.count):
            value = total[draw] + carry[draw]
            bad |= value - value != 0
            value = fabs(value) if absolute else value
            better = value > best[draw]
            argmax[draw] = j if better else argmax[draw]
            best[draw] = value if better else best[draw]
    if stopped(bench.team, bench.worker, table.n_rows * n_columns * bench.draws.count):
        return STOPPED
    return NOT_FINITE if bad else OK
