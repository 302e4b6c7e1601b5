# The cache lines of a panel's next blocks of rows, fetched a few at a time between sums.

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


cdef inline void look_from(Lookahead* ahead, Py_ssize_t block) noexcept nogil:
    ahead.shift, ahead.done = block * ahead.step, 0


cdef inline void look_ahead(Lookahead* ahead) noexcept nogil:
    cdef Py_ssize_t k, stop = min(ahead.done + ahead.pace, ahead.count)
    for k in range(ahead.done, stop):
        prefetch(<const void*>(<size_t>ahead.lines[k] + ahead.shift))
    ahead.done = stop
    if stop == ahead.count:
        ahead.shift, ahead.done = ahead.shift + ahead.step, 0


cdef inline void fetch_strip(const Table* table, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    """Start fetching a block of the 8 columns from `column`, for loops that take too many panels to plan for."""
    cdef Column source = column_of(table, column)
    cdef Py_ssize_t i, j
    if table.indptr != NULL or row + BLOCK > table.n_rows:
        return
    if by_rows(table):
        for i in range(BLOCK if column * ITEMSIZE[source.dtype] % 64 == 0 and table.n_columns >= 32 else 0):
            prefetch(source.data + (row + i) * source.stride)
        return
    for j in range(column, min(column + 8, table.n_columns)):
        source = column_of(table, j)
        for i in range(ceil_div(BLOCK * ITEMSIZE[source.dtype], 64)):
            prefetch(source.data + row * source.stride + 64 * i)
