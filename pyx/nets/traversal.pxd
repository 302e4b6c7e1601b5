# Farthest-first traversal. A column's distance only falls, so between batches just the column at the top
# of a heap is brought up to date, until one stays there.
from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memset

from common.arena cimport Arena, new_arena, release, take
from common.integers cimport ceil_div, round_up
from common.status cimport DECLINED, NO_MEMORY, OK, STOPPED
from common.table cimport Table, mostly_zeros
from common.team cimport Team, run, stopped, team_size
from nets.api cimport Net
from nets.bit_distances cimport make_bits, update_bits
from nets.box_search cimport meet_boxes, update_boxed
from nets.box_tree cimport make_boxes
from nets.distances cimport make_exact, measure_all_pairs, update_all_pairs
from nets.sketch_search cimport MANY_CENTRES, QUEUE, sketch_centre, update_sketched
from nets.sketches cimport make_sketches
from nets.space cimport BATCH, BOX_ROWS, ROW_GROUP, Space
from nets.sparse_distances cimport make_sparse_rows, multiply_centre, update_sparse
from suprema._kernels.nets cimport ALL_PAIRS, BITS, BOXES, SKETCHED, SPARSE_ROWS

cdef enum:
    FEW_COLUMNS = 96                # up to here, measuring every pair in one pass over the table is the quickest
    FLAT_ROWS = 8                   # up to here, boxes rule out most columns
    MOST_BOXED = 1 << 30            # columns, whose places must fit an int32
    # A task of a flush takes whole queues of columns: enough of them to hide its own cost, and few enough to share.
    TASK_ENTRIES = 1 << 17          # for each place in the queue
    MAX_TASK_QUEUES = 512
    SPARSE_TASK_COLUMNS = 1 << 16   # each costs a few operations, however long it is
    MEETING_OVERHEAD = 32           # in vector operations, beside those on the rows
    THREADED_WORK = 3_000_000       # vector operations: a smaller flush ends about as soon as a thread could join it
    BATCH_GROWTH = 15               # the first centres lower most distances, so the batches start at 1 and 16
    BAR_SAMPLES = 256               # at most: running out of leaders forces a flush, which costs more with more columns
    NEAR_TOP = 15                   # the first four rows of the heap, whose columns will soon be wanted
    MAX_LEVELS = 24                 # of chaining; a scale under 2^-24 of the first adds nothing that shows


cdef inline void update(Space* space, const int64_t* columns, Py_ssize_t count) noexcept nogil:
    """Let some columns meet the centres that they have not."""
    cdef Py_ssize_t k
    if space.route == SKETCHED:
        update_sketched(space, columns, count)
    elif space.route == BOXES:
        update_boxed(space, columns, count)
    elif space.route == BITS:
        update_bits(space, columns, count)
    elif space.route == SPARSE_ROWS:
        update_sparse(space, columns, count)
    else:
        update_all_pairs(space, columns, count)
    for k in range(count):
        space.seen[columns[k]] = space.net.n_centers


cdef inline Py_ssize_t update_size(const Space* space) noexcept nogil:
    if space.route == SPARSE_ROWS:
        return SPARSE_TASK_COLUMNS
    return QUEUE * max(1, min(MAX_TASK_QUEUES, TASK_ENTRIES // space.n))


cdef inline int update_some(void* context, Py_ssize_t task, int worker) noexcept nogil:
    cdef Space* space = <Space*>context
    cdef Py_ssize_t first = task * update_size(space), count = min(update_size(space), space.n_open - first)
    update(space, space.open + first, count)
    return STOPPED if stopped(space.team, worker, 0) else OK


cdef inline bint farther(const double* distance, int64_t a, int64_t b) noexcept nogil:
    """Ties go to the lowest index. It and its callers add up truths, since a branch here cannot be predicted."""
    return (distance[a] > distance[b]) | ((distance[a] == distance[b]) & (a < b))


cdef inline void sift_down(const double* distance, int64_t* heap, Py_ssize_t size, Py_ssize_t place) noexcept nogil:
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


cdef inline int flush(Space* space, Leaders* leaders) noexcept nogil:
    """Bring every open column up to date, close those at distance 0, and pick the leaders afresh."""
    cdef const double* distance = space.net.distance
    cdef int64_t* kept = space.open
    cdef int64_t column
    cdef Py_ssize_t meetings = space.n_open * (space.net.n_centers - space.flushed)
    cdef Py_ssize_t rows_at_once = 64 if space.route == BITS else 8
    cdef int status, n_workers = team_size(space.team)
    for column in space.open[:space.n_open]:
        if distance[column] > 0:
            kept[0] = column
            kept += 1
    space.n_open = kept - space.open
    if space.route == ALL_PAIRS or meetings * (space.n // rows_at_once + MEETING_OVERHEAD) < THREADED_WORK:
        n_workers = 1
    if space.flushed < space.net.n_centers:
        status = run(space.team, update_some, space, ceil_div(space.n_open, update_size(space)), n_workers)
        if status != OK:
            return status
    space.flushed = space.net.n_centers
    if space.route != BOXES:
        pick_leaders(space, leaders)
    return OK


cdef inline void pick_leaders(Space* space, Leaders* leaders) noexcept nogil:
    """A heap of every open column would cost more to build than a batch uses of it, so a sample sets a bar."""
    cdef const double* distance = space.net.distance
    cdef int64_t column
    cdef Py_ssize_t k, step = 2 if space.route == SPARSE_ROWS else max(8 * BATCH, space.n_open // BAR_SAMPLES)
    leaders.bar, leaders.size = -1, 0
    if space.n_open > 4 * step:     # about `step` columns pass the bar, so with few more it saves nothing
        for k in range(space.n_open // step):
            leaders.bar = max(leaders.bar, distance[space.open[k * step]])
    for column in space.open[:space.n_open]:
        if distance[column] >= leaders.bar:
            leaders.heap[leaders.size] = column
            leaders.size += 1
    for k in range(leaders.size // 2 - 1, -1, -1):
        sift_down(distance, leaders.heap, leaders.size, k)


cdef inline void add_centre(Space* space, Py_ssize_t column) noexcept nogil:
    cdef Net* net = space.net
    cdef Py_ssize_t rank = net.n_centers
    net.order[rank], net.radii[rank] = column, net.distance[column]
    net.distance[column], space.rank[column] = 0, rank
    net.n_centers += 1
    if space.route == SKETCHED:
        sketch_centre(space, rank)
    elif space.route == BOXES:
        meet_boxes(space, column)
    elif space.route == SPARSE_ROWS:
        multiply_centre(space, column)


cdef inline bint suits_boxes(const Space* space) noexcept nogil:
    """Beyond FLAT_ROWS they rule out little, but a few passes over them still cost less than making sketches."""
    if space.table.indptr != NULL or space.m > MOST_BOXED:
        return False
    return space.n <= FLAT_ROWS or (space.n <= BOX_ROWS and space.net.max_centers <= BATCH)


cdef inline int choose_route(Space* space, Arena* arena) noexcept nogil:
    cdef int status
    if mostly_zeros(space.table):
        space.route = SPARSE_ROWS
        return make_sparse_rows(space, arena)
    space.route = BITS
    status = make_bits(space, arena)
    if status != DECLINED:
        return status
    if space.m <= FEW_COLUMNS:
        space.route = ALL_PAIRS
        return measure_all_pairs(space, arena)
    if suits_boxes(space):
        space.route = BOXES
        status = make_boxes(space, arena)
        if status != DECLINED:
            return status
    space.route = SKETCHED
    return make_sketches(space, arena)


cdef inline int measure_some(void* context, Py_ssize_t task, int worker) noexcept nogil:
    cdef Space* space = <Space*>context
    cdef Py_ssize_t k, size = update_size(space)
    for k in range(task * size, min((task + 1) * size, space.n_open)):
        make_exact(space, space.open[k])
    return STOPPED if stopped(space.team, worker, 0) else OK


cdef inline bint refresh_leader(Space* space, Leaders* leaders) noexcept nogil:
    """Bring the farthest column nearer to its true distance. False if it has that already.

    Products are quicker for six columns at once, so other leaders that are far behind come along.
    """
    cdef int64_t[QUEUE] chosen
    cdef int64_t column, top = leaders.heap[0], behind = space.net.n_centers - MANY_CENTRES
    cdef Py_ssize_t place = 1, count = 1
    chosen[0] = top
    if space.seen[top] < space.net.n_centers and space.net.distance[top] > 0:
        if space.route == SKETCHED and space.seen[top] <= behind:
            while place < min(leaders.size, NEAR_TOP) and count < QUEUE:
                column = leaders.heap[place]
                if space.seen[column] <= behind and space.net.distance[column] > 0:
                    chosen[count] = column
                    count += 1
                place += 1
        update(space, chosen, count)
    elif not make_exact(space, top):
        return False
    for place in range(place - 1, -1, -1):
        sift_down(space.net.distance, leaders.heap, leaders.size, place)
    return True


cdef inline void link_open_columns(Space* space, int64_t level) noexcept nogil:
    cdef Py_ssize_t k, column
    for k in range(space.n_open):
        column = space.open[k]
        space.net.link[column], space.net.level[column] = space.net.order[space.rank[column]], level


cdef inline int start_finer_level(Space* space, Leaders* leaders, int64_t column, int64_t level,
                                  double* scale) noexcept nogil:
    """Link the open columns to the net so far, and halve `scale` until `column`, the next centre, is beyond it."""
    cdef int status = flush(space, leaders)
    cdef double distance = space.net.distance[column]
    link_open_columns(space, level)
    scale[0] = min(scale[0], distance)
    while distance <= scale[0] < INFINITY:
        scale[0] /= 2
    return status


cdef inline bint needs_flush(const Space* space, const Leaders* leaders) noexcept nogil:
    cdef const Net* net = space.net
    cdef Py_ssize_t in_batch = net.n_centers - space.flushed, capacity = 1 if space.route == SPARSE_ROWS else BATCH
    if in_batch >= min(capacity, BATCH_GROWTH * space.flushed + 1):
        return True
    if net.n_centers < net.n_start:     # a start is given, so it needs no leader
        return False
    if net.n_centers == net.n_start and in_batch > 0:
        return True
    if leaders.size > 0 and not net.distance[leaders.heap[0]] < leaders.bar:
        return False
    # The farthest column may be outside the heap, unless it was just filled with every open column.
    return in_batch > 0 or leaders.bar >= 0


cdef inline int grow_net(Space* space, Leaders* leaders) noexcept nogil:
    cdef Net* net = space.net
    cdef int64_t column, level = 0
    cdef double scale = INFINITY
    cdef int status
    while net.n_centers < net.max_centers:
        if space.route == BOXES:        # which know the farthest column, and have no batches
            leaders.heap[0], leaders.size = space.boxes.farthest, 1
        elif needs_flush(space, leaders):
            status = flush(space, leaders)
            if status != OK:
                return status
            continue
        if net.n_centers < net.n_start:
            column = net.start[net.n_centers]
            if space.seen[column] < net.n_centers and net.distance[column] > 0:
                update(space, &column, 1)
            make_exact(space, column)
        elif leaders.size == 0:
            break
        elif refresh_leader(space, leaders):
            if stopped(space.team, 0, 0):
                return STOPPED
            continue
        else:
            column = leaders.heap[0]
            if net.distance[column] <= net.radius:
                break
            if net.link != NULL and net.distance[column] <= scale and level < MAX_LEVELS - 1:
                level += 1
                status = start_finer_level(space, leaders, column, level, &scale)
                if status != OK:
                    return status
            leaders.size -= 1
            leaders.heap[0] = leaders.heap[leaders.size]
            sift_down(net.distance, leaders.heap, leaders.size, 0)
        add_centre(space, column)
        if stopped(space.team, 0, space.m - net.n_centers):
            return STOPPED
    status = flush(space, leaders)
    if status == OK and space.at_least != NULL:
        status = run(space.team, measure_some, space, ceil_div(space.n_open, update_size(space)), team_size(space.team))
    if status == OK and net.link != NULL:
        link_open_columns(space, level + 1)
    return status


cdef inline int traverse(const Table* table, Net* net, Team* team) noexcept nogil:
    """The starts must be distinct columns, and no more than `max_centers`."""
    cdef Arena arena = new_arena()
    cdef Py_ssize_t j, m = table.n_columns
    cdef int64_t* lists = <int64_t*>take(&arena, 8 * (3 * m + 1))
    cdef Space space
    if arena.failed:
        return NO_MEMORY
    memset(&space, 0, sizeof(space))
    space.table, space.net, space.team = table, net, team
    space.n, space.m, space.pitch, space.n_open = table.n_rows, m, round_up(table.n_rows, ROW_GROUP), m
    space.divisor = 1 if net.euclidean else space.n
    space.open, space.seen, space.rank = lists, lists + m, net.nearest
    cdef Leaders leaders = Leaders(lists + 2 * m, 0, -1)
    net.n_centers = 0
    for j in range(m):
        space.open[j], space.seen[j], space.rank[j], net.distance[j] = j, 0, 0, INFINITY
    cdef int status = choose_route(&space, &arena)
    net.route = space.route
    if status == OK:
        status = grow_net(&space, &leaders)
    if status == OK:
        for j in range(m):
            net.nearest[j] = net.order[space.rank[j]]
    return release(&arena, status)
