# Reading a rectangle of any table, as float64 or as 0/1 bytes.

cdef enum:
    BLOCK = 80      # most rows in a tile
    PANEL = 128     # most columns in a tile

ctypedef fused stored:
    double
    float
    int8_t
    uint8_t
    int16_t
    uint16_t
    int32_t
    uint32_t
    int64_t
    uint64_t

ctypedef fused real:
    double
    float

ctypedef fused cell:
    double
    int8_t

cdef int[13] ITEMSIZE = [8, 4, 1, 1, 1, 2, 2, 4, 4, 8, 8, 2, sizeof(long double)]


cdef inline Column column_of(const Table* table, Py_ssize_t column) noexcept nogil:
    if table.columns != NULL:
        return table.columns[column]
    cdef Column found = table.first
    found.data += column * table.column_stride
    return found


cdef inline void native_bytes(const Column* source, const char* place, char* out) noexcept nogil:
    cdef int k, size = min(16, ITEMSIZE[source.dtype])
    for k in range(size):
        out[k] = place[size - 1 - k if source.swapped else k]


cdef inline bint is_integer(int dtype) noexcept nogil:
    return BOOL <= dtype <= UINT64


cdef int128 read_integer(const Column* source, const char* place) noexcept nogil:
    cdef uint64_t[2] raw = [0, 0]
    cdef int spare = 64 - 8 * ITEMSIZE[source.dtype]
    native_bytes(source, place, <char*>raw)
    if source.dtype in (INT8, INT16, INT32, INT64):
        return <int64_t>(raw[0] << spare) >> spare
    if source.dtype == BOOL:
        return raw[0] != 0
    return raw[0]


cdef double read_any(const Column* source, const char* place) noexcept nogil:
    """One entry of any dtype and byte order: the slow path."""
    cdef long double raw = 0
    cdef int bits, exponent
    cdef double size
    if is_integer(source.dtype):
        return <double>read_integer(source, place)
    native_bytes(source, place, <char*>&raw)
    if source.dtype == FLOAT64:
        return (<double*>&raw)[0]
    if source.dtype == FLOAT32:
        return (<float*>&raw)[0]
    if source.dtype == LONG_DOUBLE:
        return <double>raw
    bits = (<uint16_t*>&raw)[0]
    exponent = bits >> 10 & 31
    if exponent == 31:
        return NAN
    size = ((bits & 1023) + 1024 * (exponent > 0)) * <double>(1 << max(exponent, 1)) / 33554432.0
    return -size if bits >> 15 else size


cdef inline void put(stored value, cell* out, bint flag, stored* other) noexcept nogil:
    """Store one entry, a bool if `flag`. Make `other` nonzero if a byte cannot hold it as 0 or 1."""
    if cell is double:
        out[0] = <double>(value != 0) if flag else <double>value
    elif stored is double or stored is float:
        out[0] = value != 0
        if value != 0 and value != 1:
            other[0] = 1
    elif flag:
        out[0] = value != 0
    else:
        out[0] = <int8_t>value
        other[0] |= value & ~1


cdef inline bint convert(const stored* data, Py_ssize_t outer, Py_ssize_t inner, Py_ssize_t n_outer,
                         Py_ssize_t n_inner, cell* out, Py_ssize_t pitch, bint flag) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef const char* run
    cdef stored value, other = 0
    for i in range(n_outer):
        run = <const char*>data + i * outer
        if inner == sizeof(stored):
            for j in range(n_inner):
                memcpy(&value, run + j * sizeof(stored), sizeof(stored))
                put(value, out + i * pitch + j, flag, &other)
        else:
            for j in range(n_inner):
                memcpy(&value, run + j * inner, sizeof(stored))
                put(value, out + i * pitch + j, flag, &other)
    return other != 0


cdef bint copy_runs(const Column* source, const char* data, Py_ssize_t outer, Py_ssize_t inner,
                    Py_ssize_t n_outer, Py_ssize_t n_inner, cell* out, Py_ssize_t pitch) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef double other = 0
    cdef int dtype = -1 if source.swapped else source.dtype
    if dtype == FLOAT64:
        return convert(<const double*>data, outer, inner, n_outer, n_inner, out, pitch, False)
    if dtype == FLOAT32:
        return convert(<const float*>data, outer, inner, n_outer, n_inner, out, pitch, False)
    if dtype == BOOL:
        return convert(<const uint8_t*>data, outer, inner, n_outer, n_inner, out, pitch, True)
    if dtype == UINT8:
        return convert(<const uint8_t*>data, outer, inner, n_outer, n_inner, out, pitch, False)
    if dtype == INT8:
        return convert(<const int8_t*>data, outer, inner, n_outer, n_inner, out, pitch, False)
    if dtype == INT16:
        return convert(<const int16_t*>data, outer, inner, n_outer, n_inner, out, pitch, False)
    if dtype == UINT16:
        return convert(<const uint16_t*>data, outer, inner, n_outer, n_inner, out, pitch, False)
    if dtype == INT32:
        return convert(<const int32_t*>data, outer, inner, n_outer, n_inner, out, pitch, False)
    if dtype == UINT32:
        return convert(<const uint32_t*>data, outer, inner, n_outer, n_inner, out, pitch, False)
    if dtype == INT64:
        return convert(<const int64_t*>data, outer, inner, n_outer, n_inner, out, pitch, False)
    if dtype == UINT64:
        return convert(<const uint64_t*>data, outer, inner, n_outer, n_inner, out, pitch, False)
    for i in range(n_outer):
        for j in range(n_inner):
            put(read_any(source, data + i * outer + j * inner), out + i * pitch + j, False, &other)
    return other != 0


cdef inline void transpose(const cell* square, Py_ssize_t step, cell* out, Py_ssize_t pitch) noexcept nogil:
    """Transpose LANES64 x LANES64 doubles or 16 x 16 bytes, by rounds of interleaving."""
    cdef f64v[8] a, b
    cdef i8x16[16] c, d
    cdef int k, _round
    if cell is double:
        for k in range(LANES64):
            a[k] = (<const f64v*>(square + k * step))[0]
        for _round in range(1 + (LANES64 > 2) + (LANES64 > 4)):
            for k in range(LANES64 // 2):
                b[2 * k] = zip_low_f64(a[k], a[k + LANES64 // 2])
                b[2 * k + 1] = zip_high_f64(a[k], a[k + LANES64 // 2])
            for k in range(LANES64):
                a[k] = b[k]
        for k in range(LANES64):
            (<f64v*>(out + k * pitch))[0] = a[k]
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


cdef inline bint by_rows(const Table* table) noexcept nogil:
    """Whether the entries of a row lie closer together than those of a column."""
    return (table.columns == NULL and table.indptr == NULL and table.n_columns > 1
            and fabs(table.column_stride) <= fabs(table.first.stride))


cdef bint read_tile(const Table* table, Py_ssize_t row, Py_ssize_t n_rows, Py_ssize_t column,
                    Py_ssize_t n_columns, cell* out, Py_ssize_t pitch) noexcept nogil:
    """Fill BLOCK rows of `pitch` cells (a whole number of vectors), padding with zeros.

    True if bytes cannot hold the entries.
    """
    cdef cell[16 * BLOCK] runs
    cdef Py_ssize_t i, j, k, count, side = LANES64 if cell is double else 16
    cdef Column source = column_of(table, column)
    cdef bint other = False
    if n_rows < BLOCK or n_columns < pitch:
        memset(out, 0, BLOCK * pitch * sizeof(cell))
    if by_rows(table):
        return copy_runs(&source, source.data + row * source.stride, source.stride, table.column_stride,
                         n_rows, n_columns, out, pitch)
    for j in range(ceil_div(n_columns, side)):
        count = min(side, n_columns - j * side)
        if n_rows < BLOCK or count < side:
            memset(runs, 0, side * BLOCK * sizeof(cell))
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
            tile = view_tile(table, row + block * BLOCK, count, column, n_columns, spare, &step)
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


cdef inline bint in_place(const Table* table, Py_ssize_t n_rows) noexcept nogil:
    return n_rows == BLOCK and table.column_stride == 8 and by_rows(table) and plain_doubles(&table.first)


cdef inline const double* view_tile(const Table* table, Py_ssize_t row, Py_ssize_t n_rows, Py_ssize_t column,
                                    Py_ssize_t n_columns, double* spare, Py_ssize_t* pitch) noexcept nogil:
    """`read_tile` into `spare`, unless the table already holds that tile; then `pitch` changes."""
    if n_columns == pitch[0] and in_place(table, n_rows):
        pitch[0] = table.first.stride // 8
        return <const double*>table.first.data + row * pitch[0] + column
    read_tile(table, row, n_rows, column, n_columns, spare, pitch[0])
    return spare


# The cache lines of a panel's next block of rows, fetched a few at a time between sums.
cdef struct Lookahead:
    const char* lines[BLOCK * ((PANEL >> 3) + 2)]
    Py_ssize_t count, done, pace, shift, step


cdef void plan_lookahead(Lookahead* ahead, const Table* table, Py_ssize_t column, Py_ssize_t n_columns,
                         Py_ssize_t n_calls) noexcept nogil:
    """Prepare to fetch each block over `n_calls` calls of `look_ahead`."""
    cdef Column source = column_of(table, column)
    cdef bint rows = by_rows(table)
    cdef Py_ssize_t i, j, inner = table.column_stride if rows else source.stride
    cdef Py_ssize_t length = inner * (n_columns if rows else BLOCK)
    ahead.count = ahead.done = ahead.shift = 0
    ahead.step = BLOCK * source.stride
    if table.indptr == NULL and 0 < inner <= 8 and table.n_rows > BLOCK:
        for i in range(BLOCK if rows else n_columns):
            for j in range(ceil_div(length, 64) + rows):
                ahead.lines[ahead.count] = (
                    source.data + i * source.stride if rows else column_of(table, column + i).data
                ) + min(64 * j, length - 1)
                ahead.count += 1
    ahead.pace = ceil_div(ahead.count, n_calls)


cdef inline void next_block(Lookahead* ahead) noexcept nogil:
    ahead.shift += ahead.step
    ahead.done = 0


cdef inline void look_ahead(Lookahead* ahead) noexcept nogil:
    cdef Py_ssize_t k, stop = min(ahead.done + ahead.pace, ahead.count)
    for k in range(ahead.done, stop):
        prefetch(<const void*>(<size_t>ahead.lines[k] + ahead.shift))
    ahead.done = stop
