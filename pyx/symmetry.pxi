# How far a square table is from its transpose.

cdef int asymmetry(const Table* table, double* diagonal, Mismatch* worst, Team* team) noexcept nogil:
    """Also copies the `diagonal`."""
    cdef double[BLOCK * BLOCK] spare, mirror
    cdef const double* tile
    cdef Py_ssize_t down, across, n_rows, n_columns, step, i, j, n = table.n_rows
    cdef f64v gap, top, poison
    worst[0] = Mismatch(0, 0, 0)
    for down in range(ceil_div(n, BLOCK)):
        for across in range(down, ceil_div(n, BLOCK)):
            n_rows, n_columns, step = min(BLOCK, n - down * BLOCK), min(BLOCK, n - across * BLOCK), BLOCK
            if n_columns < BLOCK:
                memset(mirror, 0, sizeof(mirror))
            read_columns(table, across * BLOCK, n_columns, down * BLOCK, n_rows, &mirror[0], BLOCK)
            tile = view_tile(table, down * BLOCK, n_rows, across * BLOCK, n_columns, spare, &step, False)
            top = poison = splat_f64(0)
            for i in range(n_rows):
                for j in range(BLOCK // LANES64):
                    gap = (<const f64v*>(tile + i * step))[j] - (<f64v*>&mirror[i * BLOCK])[j]
                    top, poison = max_f64(top, abs_f64(gap)), <f64v>(<u64v>poison | <u64v>(gap - gap))
            if finite_unless(poison) != OK:
                return NOT_FINITE
            for i in range(n_rows if largest_f64(top) > worst.gap else 0):
                for j in range(n_columns):
                    if fabs(tile[i * step + j] - mirror[i * BLOCK + j]) > worst.gap:
                        worst[0] = Mismatch(fabs(tile[i * step + j] - mirror[i * BLOCK + j]), down * BLOCK + i,
                                            across * BLOCK + j)
            for i in range(n_rows if across == down else 0):
                diagonal[down * BLOCK + i] = tile[i * step + i]
        if stopped(team, 0, 0):
            return STOPPED
    return OK
