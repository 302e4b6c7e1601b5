# Farthest-first traversal. A column's distance only falls, so between batches just the column at the top
# of a heap is brought up to date, until one stays there.

cdef enum:
    UPDATE_COLUMNS = 256
    MAX_LEVELS = 24


cdef void update(Space* space, const int64_t* columns, Py_ssize_t count) noexcept nogil:
    """Let some columns meet the centres that they have not."""
    cdef Py_ssize_t k, rank
    if space.metric == SKETCHED:
        update_sketched(space, columns, count)
    elif space.metric == SHORT:
        update_short(space, columns, count)
    elif space.metric == BITS:
        update_bits(space, columns, count)
    elif space.metric == SPARSE_ROWS:
        update_sparse(space, columns, count)
    for k in range(count):
        if space.metric == ALL_PAIRS:
            for rank in range(space.seen[columns[k]], space.net.n_centers):
                meet(space, columns[k], rank, space.pairs[columns[k] * space.m + space.net.order[rank]])
        space.seen[columns[k]] = space.net.n_centers


cdef inline Py_ssize_t update_size(const Space* space) noexcept nogil:
    if space.metric == SPARSE_ROWS:
        return 1 << 16
    return 6 * max(1, min(512, (UPDATE_COLUMNS << 9) // space.n))


cdef int update_some(void* job, Py_ssize_t task, int worker) noexcept nogil:
    cdef Space* space = <Space*>job
    cdef Py_ssize_t first = task * update_size(space), count = min(update_size(space), space.n_open - first)
    update(space, space.open + first, count)
    return STOPPED if stopped(space.team, worker, 0) else OK


cdef inline bint farther(const double* distance, int64_t a, int64_t b) noexcept nogil:
    return (distance[a] > distance[b]) | ((distance[a] == distance[b]) & (a < b))


cdef void sift_down(const double* distance, int64_t* heap, Py_ssize_t size, Py_ssize_t place) noexcept nogil:
    cdef int64_t column = heap[place]
    cdef Py_ssize_t child = 2 * place + 1
    while child < size:
        child += child + 1 < size and farther(distance, heap[child + 1], heap[child])
        if not farther(distance, heap[child], column):
            break
        heap[place], place, child = heap[child], child, 2 * child + 1
    heap[place] = column


# The farthest open columns. Every other one is behind `bar`, which is -1 if there is no other.
cdef struct Leaders:
    int64_t* heap
    Py_ssize_t size
    double bar


cdef int flush(Space* space, Leaders* leaders) noexcept nogil:
    """Bring every open column up to date, close those at distance 0, and pick the leaders afresh."""
    cdef const double* distance = space.net.distance
    cdef Py_ssize_t k, kept = 0, work = space.n_open * (space.net.n_centers - space.flushed)
    cdef int status, size = team_size(space.team)
    for k in range(space.n_open):
        space.open[kept] = space.open[k]
        kept += distance[space.open[k]] > 0
    space.n_open = kept
    if space.metric == ALL_PAIRS or work * (space.n // (64 if space.metric == BITS else 8) + 32) < 3_000_000:
        size = 1
    if space.flushed < space.net.n_centers:
        status = run(space.team, update_some, space, ceil_div(space.n_open, update_size(space)), size)
        if status != OK:
            return status
    space.flushed = space.net.n_centers
    pick_leaders(space, leaders)
    return OK


cdef void pick_leaders(Space* space, Leaders* leaders) noexcept nogil:
    """A heap of every open column would cost more to build than a batch uses of it, so a sample sets a bar."""
    cdef const double* distance = space.net.distance
    cdef Py_ssize_t k, step = 2 if space.metric == SPARSE_ROWS else 8 * BATCH
    leaders.bar, leaders.size = -1, 0
    for k in range(space.n_open // step if space.n_open > 4 * step else 0):
        leaders.bar = max(leaders.bar, distance[space.open[k * step]])
    for k in range(space.n_open):
        leaders.heap[leaders.size] = space.open[k]
        leaders.size += distance[space.open[k]] >= leaders.bar
    for k in range(leaders.size // 2 - 1, -1, -1):
        sift_down(distance, leaders.heap, leaders.size, k)


cdef void add_centre(Space* space, Py_ssize_t column) noexcept nogil:
    cdef Net* net = space.net
    cdef Py_ssize_t rank = net.n_centers
    net.order[rank], net.radii[rank] = column, net.distance[column]
    net.distance[column], space.rank[column] = 0, rank
    net.n_centers += 1
    if space.metric == SKETCHED:
        sketch_centre(space, rank)
    elif space.metric == SHORT:
        place_centre(space, rank)
    elif space.metric == SPARSE_ROWS:
        multiply_centre(space, column)


cdef int open_space(Space* space, Arena* arena) noexcept nogil:
    cdef int status
    space.metric = SPARSE_ROWS
    if mostly_zeros(space.table):
        return make_sparse_rows(space, arena)
    space.metric = BITS
    status = make_bits(space, arena)
    if status != DECLINED:
        return status
    space.metric = ALL_PAIRS if space.m <= FEW_COLUMNS else SHORT if space.n <= SHORT_ROWS else SKETCHED
    if space.metric == ALL_PAIRS:
        return measure_all_pairs(space, arena)
    return open_short(space, arena) if space.metric == SHORT else make_sketches(space, arena)


cdef int measure_some(void* job, Py_ssize_t task, int worker) noexcept nogil:
    cdef Space* space = <Space*>job
    cdef Py_ssize_t k, size = update_size(space)
    for k in range(task * size, min((task + 1) * size, space.n_open)):
        make_exact(space, space.open[k])
    return STOPPED * stopped(space.team, worker, 0)


cdef bint refresh_leader(Space* space, Leaders* leaders) noexcept nogil:
    """Bring the farthest column nearer to its true distance. False if it has that already.

    Products are quicker for six columns at once, so other leaders that are far behind come along.
    """
    cdef int64_t[6] chosen
    cdef int64_t top = leaders.heap[0], behind = space.net.n_centers - MANY_CENTRES
    cdef Py_ssize_t place = 1, count = 1
    chosen[0] = top
    if space.seen[top] < space.net.n_centers and space.net.distance[top] > 0:
        while space.metric == SKETCHED and space.seen[top] <= behind and place < min(leaders.size, 15) and count < 6:
            chosen[count] = leaders.heap[place]
            count += space.seen[chosen[count]] <= behind and space.net.distance[chosen[count]] > 0
            place += 1
        update(space, chosen, count)
    elif not make_exact(space, top):
        return False
    for place in range(place - 1, -1, -1):
        sift_down(space.net.distance, leaders.heap, leaders.size, place)
    return True


cdef void start_level(Space* space, int64_t level) noexcept nogil:
    cdef Py_ssize_t k, column
    for k in range(space.n_open):
        column = space.open[k]
        space.net.link[column], space.net.level[column] = space.net.order[space.rank[column]], level


cdef int grow_net(Space* space, Leaders* leaders) noexcept nogil:
    cdef Net* net = space.net
    cdef Py_ssize_t batch = 1 if space.metric == SPARSE_ROWS else BATCH
    cdef int64_t column, level = 0
    cdef double scale = INFINITY
    cdef int status = OK
    cdef bint forced, stale, full, beaten
    while net.n_centers < net.max_centers and status == OK:
        forced = net.n_centers < net.n_start
        stale = net.n_centers > space.flushed
        full = net.n_centers - space.flushed >= min(batch, 15 * space.flushed + 1)
        beaten = not forced and (leaders.size == 0 or net.distance[leaders.heap[0]] < leaders.bar)
        if full or (stale and (beaten or net.n_centers == net.n_start)) or (beaten and leaders.bar >= 0):
            status = flush(space, leaders)
            continue
        if not forced and leaders.size == 0:
            break
        column = net.start[net.n_centers] if forced else leaders.heap[0]
        if forced:
            if space.seen[column] < net.n_centers and net.distance[column] > 0:
                update(space, &column, 1)
            make_exact(space, column)
        elif refresh_leader(space, leaders):
            status = STOPPED * stopped(space.team, 0, 0)
            continue
        if not forced:
            if net.distance[column] <= net.radius:
                break
            if net.link != NULL and net.distance[column] <= scale and level < MAX_LEVELS - 1:
                status = flush(space, leaders)
                level += 1
                start_level(space, level)
                scale = min(scale, net.distance[column])
                while scale >= net.distance[column] and scale < INFINITY:
                    scale /= 2
            leaders.size -= 1
            leaders.heap[0] = leaders.heap[leaders.size]
            sift_down(net.distance, leaders.heap, leaders.size, 0)
        add_centre(space, column)
        status = status or STOPPED * stopped(space.team, 0, space.m - net.n_centers)
    status = status or flush(space, leaders)
    if space.at_least != NULL and status == OK:
        status = run(space.team, measure_some, space, ceil_div(space.n_open, update_size(space)), team_size(space.team))
    if net.link != NULL and status == OK:
        start_level(space, level + 1)
    return status


cdef int traverse(const Table* table, Net* net, Team* team) noexcept nogil:
    """The starts must be distinct columns, and no more than `max_centers`."""
    cdef Arena arena = new_arena()
    cdef Py_ssize_t j, m = table.n_columns
    cdef int64_t* lists = <int64_t*>take(&arena, 8 * (3 * m + 1))
    cdef Space space
    if arena.failed:
        return NO_MEMORY
    memset(&space, 0, sizeof(space))
    space.table, space.net, space.team = table, net, team
    space.n, space.m, space.pitch, space.n_open = table.n_rows, m, round_up(table.n_rows, 32), m
    space.open, space.seen, space.rank = lists, lists + m, net.nearest
    cdef Leaders leaders = Leaders(lists + 2 * m, 0, -1)
    net.n_centers = 0
    for j in range(m):
        space.open[j], space.seen[j], space.rank[j], net.distance[j] = j, 0, 0, INFINITY
    cdef int status = open_space(&space, &arena) or grow_net(&space, &leaders)
    for j in range(m if status == OK else 0):
        net.nearest[j] = net.order[space.rank[j]]
    return release(&arena, status)
