# The screen's estimates when there are too few draws to repay building tables: plain products.

cdef enum:
    FEW_DRAWS = 16
    COLUMN_BAND = 16 * BLOCK


cdef void write_signs(const uint8_t* words, Py_ssize_t pitch, Py_ssize_t count, real* out,
                      Py_ssize_t step) noexcept nogil:
    """A block of each draw, `step` apart. Three spare entries after each are overwritten."""
    cdef Py_ssize_t draw, group, k
    cdef const double* factors
    for draw in range(count):
        for group in range(N_GROUPS):
            factors = &SIGN_FACTORS[sign_code(words, pitch, draw, group)]
            for k in range(8):
                out[draw * step + GROUP * group + k] = <real>factors[k]


cdef inline void multiply_strip(const real* tile, Py_ssize_t step, const double* centre, const float* signs,
                                f32v* sums, f32v* sizes, bundle _tag) noexcept nogil:
    """Add a block of LANES16 centred columns to 1 or 4 draws, and their absolute values to `sizes`."""
    cdef f32v[8] totals
    cdef f32v[2] size
    cdef f32v x
    cdef Py_ssize_t i, half, draw
    size[0] = size[1] = splat_f32(0)
    for i in range(2 * <int>sizeof(bundle)):
        totals[i] = splat_f32(0)
    for i in range(BLOCK):
        for half in range(2):
            x = centre_lanes(tile + i * step + half * LANES32, centre[i])
            size[half] += abs_f32(x)
            for draw in range(<int>sizeof(bundle)):
                totals[2 * draw + half] = rough_fma_f32(totals[2 * draw + half], x,
                                                        splat_f32(signs[draw * 2 * BLOCK + i]))
    for i in range(2 * <int>sizeof(bundle)):
        sums[i] += totals[i]
    sizes[0], sizes[1] = size[0], size[1]


cdef void multiply_block(const real* tile, Py_ssize_t step, const double* centre, const float* signs,
                         Py_ssize_t count, f32v* sums, f32v* errors, Py_ssize_t n_blocks) noexcept nogil:
    """Each float32 addition, within the block and after it, errs by at most 2^-24 of the absolute sum."""
    cdef f32v[2] sizes
    cdef Py_ssize_t k
    sizes[0] = sizes[1] = splat_f32(0)
    if count == 1:
        multiply_strip(tile, step, centre, signs, sums, sizes, <int8_t>0)
    else:
        for k in range(ceil_div(count, 4)):
            multiply_strip(tile, step, centre, signs + 8 * k * BLOCK, sums + 8 * k, sizes, <int32_t>0)
    for k in range(2):
        errors[k] += sizes[k] * splat_f32(7e-8 * (BLOCK + 10 + n_blocks)) + splat_f32(1e-35)


cdef int estimate_by_columns(Bench* bench, const Centre* centre, Py_ssize_t column, Py_ssize_t n_columns,
                             float* errors) noexcept nogil:
    """For columns that are contiguous: float64 products down each one."""
    cdef Py_ssize_t n = bench.table.n_rows, count = bench.draws.count, pitch = bench.draws.pitch
    cdef Py_ssize_t band, n_rows, padded, block, j, k, group, step = COLUMN_BAND + 8
    cdef double[FEW_DRAWS * PANEL] sums
    cdef double[PANEL] squares
    cdef double* signs = bench.tile + 4 * COLUMN_BAND
    cdef const f64v* left[FEW_DRAWS]
    cdef const f64v* right[4]
    cdef Column source
    memset(sums, 0, 8 * round_up(count, 4) * PANEL)
    memset(squares, 0, sizeof(squares))
    for k in range(FEW_DRAWS):
        left[k] = <f64v*>(signs + min(k, count - 1) * step)
    for band in range(ceil_div(n, COLUMN_BAND)):
        n_rows = min(COLUMN_BAND, n - band * COLUMN_BAND)
        padded = round_up(n_rows, 32)
        for block in range(ceil_div(n_rows, BLOCK)):
            write_signs(next_signs(&bench.reader), pitch, count, signs + block * BLOCK, step)
        for k in range(count):
            memset(signs + k * step + n_rows, 0, 8 * (padded - n_rows))
        for group in range(ceil_div(n_columns, 4)):
            for k in range(4):
                j = column + min(4 * group + k, n_columns - 1)
                source = column_of(bench.table, j)
                right[k] = <f64v*>(bench.tile + k * COLUMN_BAND)
                if n_rows == padded and bench.table.indptr == NULL and source.stride == 8 and plain_doubles(&source):
                    right[k] = <const f64v*>(source.data + 8 * band * COLUMN_BAND)
                else:
                    read_column(bench.table, band * COLUMN_BAND, n_rows, j, <double*>right[k])
                    memset(<double*>right[k] + n_rows, 0, 8 * (padded - n_rows))
            if count == 1:
                add_products(&left[0], &right[0], 0, padded // LANES64, &sums[4 * group], PANEL, <const f64v*>NULL,
                             <int8_t>0)
            for k in range(ceil_div(count, 4) if count > 1 else 0):
                add_products(&left[4 * k], &right[0], 0, padded // LANES64, &sums[4 * k * PANEL + 4 * group], PANEL,
                             <const f64v*>NULL, <int32_t>0)
            for k in range(4):
                squares[4 * group + k] += dot(<double*>right[k], <double*>right[k], padded)
        if stopped(bench.team, bench.worker, n_rows * n_columns * count):
            return STOPPED
    for j in range(n_columns):
        errors[j] = <float>(3e-7 * (sqrt(squares[j] * n) + centre.size) + 1e-35)    # of rounding the sum to float32
        for k in range(count):
            (<float*>bench.part)[(j // LANES16 * pitch + k) * LANES16 + j % LANES16] = <float>(
                sums[k * PANEL + j] - centre.sums[k])
    return OK
