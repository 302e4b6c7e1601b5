# Fetching memory a few lines at a time, between sums.

# The lines of a panel's next blocks of rows.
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
    ahead.lines[0], ahead.step = source.data, BLOCK * source.stride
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
        prefetch_far(<const void*>(<size_t>ahead.lines[k] + ahead.shift))
    ahead.done = stop
    if stop == ahead.count:
        ahead.shift, ahead.done = ahead.shift + ahead.step, 0


# Memory that will be wanted soon, fetched in order: runs that are `pitch` apart, `step` bytes for each eight entries.
cdef struct Fetch:
    size_t place, end, step, length, pitch


cdef inline Fetch fetch_runs(const char* start, Py_ssize_t offset, Py_ssize_t stride, Py_ssize_t count,
                             Py_ssize_t pitch) noexcept nogil:
    """Runs of `count` entries that are `stride` apart, from `offset` bytes past `start`."""
    cdef size_t place = <size_t>start + offset
    return Fetch(place, place + count * stride, 8 * stride, count * stride, pitch)


cdef inline void fetch_next(Fetch* fetch) noexcept nogil:
    prefetch(<const void*>fetch.place)
    fetch.place += fetch.step
    if fetch.place >= fetch.end:
        fetch.end += fetch.pitch
        fetch.place = fetch.end - fetch.length
