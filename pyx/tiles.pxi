# Reading a rectangle of any table, as float64 or as 0/1 bytes.

cdef inline void store_transposed(f64v* rows, double* out, Py_ssize_t pitch) noexcept nogil:
    cdef f64v[8] zipped
    cdef int k, _round
    for _round in range(1 + (LANES64 > 2) + (LANES64 > 4)):
        for k in range(LANES64 // 2):
            zipped[2 * k] = zip_low_f64(rows[k], rows[k + LANES64 // 2])
            zipped[2 * k + 1] = zip_high_f64(rows[k], rows[k + LANES64 // 2])
        for k in range(LANES64):
            rows[k] = zipped[k]
    for k in range(LANES64):
        (<f64v*>(out + k * pitch))[0] = rows[k]


cdef inline bint turn_block(const Table* table, Py_ssize_t row, Py_ssize_t column, double* out, Py_ssize_t pitch,
                            const real* kind) noexcept nogil:
    """Transpose a block of LANES64 columns from where they lie. False unless all are contiguous and of this `kind`."""
    cdef const real* starts[8]
    cdef f64v[8] rows
    cdef Column source
    cdef Py_ssize_t i, k
    for k in range(LANES64):
        source = column_of(table, column + k)
        if not reads_as(&source, source.stride, kind):
            return False
        starts[k] = <const real*>source.data + row
    for i in range(BLOCK // LANES64):
        for k in range(LANES64):
            prefetch(<const void*>(<size_t>(starts[k] + i * LANES64) + 2 * BLOCK * sizeof(real)))
            rows[k] = as_doubles(starts[k] + i * LANES64)
        store_transposed(rows, out + i * LANES64 * pitch, pitch)
    return True


cdef inline void transpose(const cell* square, Py_ssize_t step, cell* out, Py_ssize_t pitch) noexcept nogil:
    """Transpose LANES64 x LANES64 doubles or 16 x 16 bytes, by rounds of interleaving."""
    cdef f64v[8] a
    cdef i8x16[16] c, d
    cdef int k, _round
    if cell is double:
        for k in range(LANES64):
            a[k] = (<const f64v*>(square + k * step))[0]
        store_transposed(a, out, pitch)
    else:
        for k in range(16):
            c[k] = (<const i8x16*>(square + k * step))[0]
        for _round in range(4):
            for k in range(8):
                d[2 * k] = zip_low_i8(c[k], c[k + 8])
                d[2 * k + 1] = zip_high_i8(c[k], c[k + 8])
            for k in range(16):
                c[k] = d[k]
        for k in range(16):
            (<i8x16*>(out + k * pitch))[0] = c[k]


cdef inline Py_ssize_t first_entry(const Table* table, Py_ssize_t column, Py_ssize_t row) noexcept nogil:
    """Where a sparse column's entries at or after `row` start."""
    cdef Py_ssize_t middle, low = table.indptr[column], high = table.indptr[column + 1]
    while low < high:
        middle = (low + high) // 2
        if table.indices[middle] < row:
            low = middle + 1
        else:
            high = middle
    return low


cdef bint read_column(const Table* table, Py_ssize_t row, Py_ssize_t n_rows, Py_ssize_t column,
                      cell* out) noexcept nogil:
    """Any number of rows of one column. True if bytes cannot hold them."""
    cdef Column source = column_of(table, column)
    cdef Py_ssize_t k
    cdef bint other = False
    if table.indptr == NULL:
        return copy_runs(&source, source.data + row * source.stride, 0, source.stride, 1, n_rows, out, 0)
    memset(out, 0, n_rows * sizeof(cell))
    for k in range(first_entry(table, column, row), table.indptr[column + 1]):
        if table.indices[k] >= row + n_rows:
            break
        other |= copy_runs(&source, source.data + k * source.stride, 0, 0, 1, 1,
                           out + table.indices[k] - row, 0)
    return other


cdef inline bint mostly_zeros(const Table* table) noexcept nogil:
    """Whether a table is sparse enough that working on its stored entries beats working on tiles."""
    return table.indptr != NULL and 16.0 * table.indptr[table.n_columns] <= <double>table.n_rows * table.n_columns


cdef inline bint by_rows(const Table* table) noexcept nogil:
    """Whether the entries of a row lie closer together than those of a column."""
    return (table.columns == NULL and table.indptr == NULL and table.n_columns > 1
            and llabs(table.column_stride) <= llabs(table.first.stride))


cdef inline bint read_tile(const Table* table, Py_ssize_t row, Py_ssize_t n_rows, Py_ssize_t column,
                           Py_ssize_t n_columns, cell* out, Py_ssize_t pitch) noexcept nogil:
    """`copy_tile`, with zeros in all the other cells."""
    if n_columns < pitch:
        memset(out, 0, BLOCK * pitch * sizeof(cell))
    else:
        memset(out + n_rows * pitch, 0, (BLOCK - n_rows) * pitch * sizeof(cell))
    return copy_tile(table, row, n_rows, column, n_columns, out, pitch)


cdef bint copy_tile(const Table* table, Py_ssize_t row, Py_ssize_t n_rows, Py_ssize_t column,
                    Py_ssize_t n_columns, cell* out, Py_ssize_t pitch) noexcept nogil:
    """Copy into BLOCK rows of `pitch` cells, a whole number of vectors. True if bytes cannot hold the entries."""
    cdef cell[16 * BLOCK] runs
    cdef Py_ssize_t i, j, k, count, side = LANES64 if cell is double else 16
    cdef Column source = column_of(table, column)
    cdef bint other = False
    if by_rows(table):
        return copy_runs(&source, source.data + row * source.stride, source.stride, table.column_stride,
                         n_rows, n_columns, out, pitch)
    for j in range(ceil_div(n_columns, side)):
        count = min(side, n_columns - j * side)
        if n_rows < BLOCK or count < side:
            memset(runs, 0, side * BLOCK * sizeof(cell))
        elif cell is double:
            if table.indptr == NULL and (
                    turn_block(table, row, column + j * side, out + j * side, pitch, <const double*>NULL)
                    or turn_block(table, row, column + j * side, out + j * side, pitch, <const float*>NULL)):
                continue
        if table.columns == NULL and table.indptr == NULL:
            other |= copy_runs(&source, source.data + row * source.stride + j * side * table.column_stride,
                               table.column_stride, source.stride, count, n_rows, &runs[0], BLOCK)
        else:
            for k in range(count):
                other |= read_column(table, row, n_rows, column + j * side + k, &runs[k * BLOCK])
        for i in range(ceil_div(n_rows, side)):
            transpose(&runs[i * side], BLOCK, out + (i * pitch + j) * side, pitch)
    return other


cdef bint read_columns(const Table* table, Py_ssize_t row, Py_ssize_t n_rows, Py_ssize_t column,
                       Py_ssize_t n_columns, cell* out, Py_ssize_t pitch) noexcept nogil:
    """Any number of rows of up to PANEL columns, a column every `pitch` cells.

    `out` has room for both counts rounded up to 16, and rows up to there become 0. True if bytes cannot
    hold the entries.
    """
    cdef cell[BLOCK * PANEL] spare
    cdef const cell* tile = spare
    cdef Py_ssize_t block, count, i, j, step, side = LANES64 if cell is double else 16
    if not by_rows(table):
        for j in range(n_columns):
            memset(out + j * pitch + n_rows, 0, (-n_rows & 15) * sizeof(cell))
            if read_column(table, row, n_rows, column + j, out + j * pitch):
                return True
        return False
    for block in range(ceil_div(n_rows, BLOCK)):
        count, step = min(BLOCK, n_rows - block * BLOCK), round_up(n_columns, side)
        if cell is double:
            tile = view_tile(table, row + block * BLOCK, count, column, n_columns, spare, &step, count % 16 != 0)
        elif read_tile(table, row + block * BLOCK, count, column, n_columns, &spare[0], step):
            return True
        for j in range(ceil_div(n_columns, side)):
            for i in range(round_up(count, 16) // side):
                transpose(tile + (i * step + j) * side, step, out + (j * pitch + i) * side + block * BLOCK, pitch)
    return False


cdef inline bint plain_doubles(const Column* source) noexcept nogil:
    return source.dtype == FLOAT64 and not source.swapped and (<size_t>source.data | source.stride) % 8 == 0


cdef inline bint plain_floats(const Column* source) noexcept nogil:
    return source.dtype == FLOAT32 and not source.swapped and (<size_t>source.data | source.stride) % 4 == 0


cdef inline bint reads_as(const Column* source, Py_ssize_t stride, const real* _kind) noexcept nogil:
    return stride == sizeof(real) and (plain_floats(source) if real is float else plain_doubles(source))


cdef inline bint reads_as_floats(const Table* table) noexcept nogil:
    return by_rows(table) and fits_float32(table.first.dtype)


cdef const real* view_rows(const Table* table, Py_ssize_t row, Py_ssize_t every, Py_ssize_t count, Py_ssize_t column,
                           Py_ssize_t n_columns, real* spare, Py_ssize_t* step) noexcept nogil:
    """Some rows, `every` apart, where they are or converted. `step` gets the distance from one to the next."""
    cdef Column source = column_of(table, column)
    cdef Py_ssize_t j
    step[0] = n_columns
    if table.columns != NULL:
        for j in range(n_columns):
            source = column_of(table, column + j)
            copy_runs(&source, source.data + row * source.stride, every * source.stride, 0, count, 1, spare + j,
                      n_columns)
    elif reads_as(&source, table.column_stride, spare):
        step[0] = every * source.stride // <int>sizeof(real)
        return <const real*>(source.data + row * source.stride)
    elif every * source.stride == n_columns * table.column_stride:
        copy_runs(&source, source.data + row * source.stride, 0, table.column_stride, 1, count * n_columns, spare, 0)
    else:
        copy_runs(&source, source.data + row * source.stride, every * source.stride, table.column_stride, count,
                  n_columns, spare, n_columns)
    return spare


cdef inline bint in_place(const Table* table, Py_ssize_t n_rows) noexcept nogil:
    return n_rows == BLOCK and table.column_stride == 8 and by_rows(table) and plain_doubles(&table.first)


cdef inline const double* view_tile(const Table* table, Py_ssize_t row, Py_ssize_t n_rows, Py_ssize_t column,
                                    Py_ssize_t n_columns, double* spare, Py_ssize_t* pitch,
                                    bint padded) noexcept nogil:
    """`read_tile` into `spare`, unless the table already holds that tile; then `pitch` changes.

    Rows past `n_rows` are zeros only if `padded`.
    """
    if n_columns == pitch[0] and in_place(table, n_rows if padded else BLOCK):
        pitch[0] = table.first.stride // 8
        return <const double*>table.first.data + row * pitch[0] + column
    if (n_columns == table.n_columns < 32 and n_rows == BLOCK and row + BLOCK + 32 <= table.n_rows and by_rows(table)
            and table.first.stride == n_columns * table.column_stride):
        # Short rows lie end to end, so they are read as one run. Spare lanes then see the next row, not zeros.
        pitch[0] = n_columns
        if in_place(table, BLOCK):
            return <const double*>table.first.data + row * n_columns
        copy_runs(&table.first, table.first.data + row * table.first.stride, 0, table.column_stride, 1,
                  BLOCK * n_columns + 32, spare, 0)
        return spare
    if padded or n_columns < pitch[0]:
        read_tile(table, row, n_rows, column, n_columns, spare, pitch[0])
    else:
        copy_tile(table, row, n_rows, column, n_columns, spare, pitch[0])
    return spare
