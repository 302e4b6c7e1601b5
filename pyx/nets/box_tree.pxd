# Sorting columns of few rows into the leaves of a k-d tree, and finding the bounding box of each leaf.
#
# The tree is cut at the medians of a sample, so that outliers, clusters and copies leave the leaves about equal. Its
# shape affects only speed. Node k is cut into 2k and 2k + 1, and the leaves are numbered from `n_leaves`.
from libc.math cimport INFINITY, fabs, nextafter
from libc.stdint cimport int32_t
from libc.string cimport memset

from common.arena cimport Arena, take
from common.integers cimport ceil_div, round_up
from common.simd cimport LANES64, f64v, largest_f64, max_f64, min_f64, prefetch, splat_f64
from common.status cimport DECLINED, NO_MEMORY, OK, STOPPED
from common.table cimport PANEL
from common.team cimport stopped
from common.tiles cimport read_column, view_rows
from nets.space cimport BOX_ROWS, FAN, Box, Boxes, Space, sampled_column

cdef enum:
    LEAF_COLUMNS = 128      # at most, on average
    LEAF_SAMPLES = 8
    PLACES_AHEAD = 16       # between fetching a column's place and using it

# With entries between these sizes, or 0, a sum of squared differences is ordinary or is 0 for copies alone.
cdef extern from * nogil:
    const double LEAST_ENTRY "1e-120"
    const double MOST_ENTRY "1e140"


cdef struct Cuts:
    Py_ssize_t n, n_leaves
    const double* sample        # some columns, end to end
    double* spare               # an entry for each of them
    int32_t* row                # per node: a column goes to the second half if its entry in `row` is above `at`
    double* at


cdef inline double median(double* values, Py_ssize_t count) noexcept nogil:
    """By quickselect, which overwrites the values. It adds up truths, since no branch here can be predicted."""
    cdef Py_ssize_t k, below, above, kept, wanted = (count - 1) // 2
    cdef double value, sign, pivot
    while True:
        pivot, below, above, kept = values[count // 2], 0, 0, 0
        for k in range(count):
            below += values[k] < pivot
            above += values[k] > pivot
        if below <= wanted < count - above:
            return pivot
        sign, wanted = (-1, wanted) if wanted < below else (1, wanted - (count - above))
        for k in range(count):
            value = values[k]
            values[kept] = value
            kept += sign * value > sign * pivot
        count = kept


cdef inline void cut(const Cuts* cuts, Py_ssize_t node, int32_t* members, Py_ssize_t count) noexcept nogil:
    """Halve some `members` of the sample along the row in which they spread the most, and then each half."""
    cdef Py_ssize_t i, k, row = 0, n_first = 0
    cdef double low, high, at = INFINITY, top = 0, widest = 0
    cdef int32_t member
    if node >= cuts.n_leaves:
        return
    for i in range(cuts.n):
        low, high = INFINITY, -INFINITY
        for k in range(count):
            low = min(low, cuts.sample[members[k] * cuts.n + i])
            high = max(high, cuts.sample[members[k] * cuts.n + i])
        if high - low > widest:
            row, top, widest = i, high, high - low
    if widest > 0:
        for k in range(count):
            cuts.spare[k] = cuts.sample[members[k] * cuts.n + row]
        at = min(median(cuts.spare, count), nextafter(top, -INFINITY))      # even if most are at the top
    for k in range(count):
        member = members[k]
        members[k], members[n_first] = members[n_first], member
        n_first += not cuts.sample[member * cuts.n + row] > at
    cuts.row[node], cuts.at[node] = row, at
    cut(cuts, 2 * node, members, n_first)
    cut(cuts, 2 * node + 1, members + n_first, count - n_first)


cdef inline int find_leaves(const Space* space, const Cuts* cuts, int32_t* leaf) noexcept nogil:
    """Each column's leaf, counted from 0. The columns of a panel descend together, so that their loads overlap."""
    cdef double[BOX_ROWS * PANEL] spare
    cdef Py_ssize_t[PANEL] nodes
    cdef const double* tile
    cdef Py_ssize_t panel, count, step, i, j, n_odd = 0
    cdef double size
    for panel in range(ceil_div(space.m, PANEL)):
        count = min(PANEL, space.m - panel * PANEL)
        tile = view_rows(space.table, 0, 1, space.n, panel * PANEL, count, &spare[0], &step)
        for i in range(space.n):
            for j in range(count):
                size = fabs(tile[i * step + j])
                n_odd += (size != 0) & ((size < LEAST_ENTRY) | (not size < MOST_ENTRY))
        if n_odd:
            return DECLINED
        for j in range(count):
            nodes[j] = 1
        while nodes[0] < cuts.n_leaves:
            for j in range(count):
                nodes[j] = 2 * nodes[j] + (tile[cuts.row[nodes[j]] * step + j] > cuts.at[nodes[j]])
        for j in range(count):
            leaf[panel * PANEL + j] = nodes[j] - cuts.n_leaves
        if stopped(space.team, 0, 0):
            return STOPPED
    return OK


cdef inline double* entry_at(const Space* space, Py_ssize_t place, Py_ssize_t row) noexcept nogil:
    return <double*>(space.boxes.runs + place // LANES64 * (space.n + 2) + row) + place % LANES64


cdef inline int sort_columns(Space* space, int32_t* ends) noexcept nogil:
    """A counting sort, which turns each column's leaf into its place. `ends` gets where each leaf's columns end."""
    cdef Boxes boxes = space.boxes[0]
    cdef double[BOX_ROWS * PANEL] spare
    cdef const double* tile
    cdef double* entries
    cdef Py_ssize_t panel, count, step, i, j, leaf, place, column
    memset(ends, 0, 4 * boxes.n_leaves)
    for column in range(space.m):
        ends[boxes.place[column]] += 1
    boxes.start[0] = 0
    for leaf in range(boxes.n_leaves):
        boxes.start[leaf + 1] = boxes.start[leaf] + round_up(ends[leaf], LANES64)
        ends[leaf] = boxes.start[leaf]
    for panel in range(ceil_div(space.m, PANEL)):
        count = min(PANEL, space.m - panel * PANEL)
        tile = view_rows(space.table, 0, 1, space.n, panel * PANEL, count, &spare[0], &step)
        for j in range(count):
            column = panel * PANEL + j
            place = ends[boxes.place[min(column + PLACES_AHEAD, space.m - 1)]]
            prefetch(entry_at(space, place, 0))
            prefetch(entry_at(space, place, space.n - 1))
            prefetch(boxes.column + place)
            place = ends[boxes.place[column]]
            ends[boxes.place[column]] += 1
            boxes.place[column], boxes.column[place], entries = place, column, entry_at(space, place, 0)
            for i in range(space.n):
                entries[i * LANES64] = tile[i * step + j]
        if stopped(space.team, 0, 0):
            return STOPPED
    return OK


cdef inline void open_leaf(Space* space, Py_ssize_t leaf, Py_ssize_t end) noexcept nogil:
    """Put its columns infinitely far from any centre, and stretch every box above them to hold them."""
    cdef Boxes* boxes = space.boxes
    cdef Py_ssize_t i, place, run, node, first = boxes.start[leaf] // LANES64, last = boxes.start[leaf + 1] // LANES64
    cdef Py_ssize_t n = space.n
    cdef f64v low, high
    cdef double least, most
    cdef Box* box
    for run in range(first, last):
        boxes.runs[run * (n + 2) + n], boxes.runs[run * (n + 2) + n + 1] = splat_f64(INFINITY), splat_f64(0)
    for place in range(end, last * LANES64):        # spare lanes repeat a column, and are never the farthest
        entry_at(space, place, n)[0] = 0
        for i in range(n):
            entry_at(space, place, i)[0] = entry_at(space, end - 1, i)[0]
    for i in range(n):
        low, high = splat_f64(INFINITY), splat_f64(-INFINITY)
        for run in range(first, last):
            low, high = min_f64(low, boxes.runs[run * (n + 2) + i]), max_f64(high, boxes.runs[run * (n + 2) + i])
        least, most, node = -largest_f64(-low), largest_f64(high), boxes.n_leaves + leaf
        while node > 0:
            box = boxes.nodes + node // FAN
            box.low[i][node % FAN] = min(box.low[i][node % FAN], least)
            box.high[i][node % FAN] = max(box.high[i][node % FAN], most)
            box.distance[node % FAN] = INFINITY
            node //= FAN


cdef inline void empty_box(Box* box, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, k
    for k in range(FAN):
        box.distance[k], box.farthest[k] = 0, INFINITY
        for i in range(n):
            box.low[i][k], box.high[i][k] = INFINITY, -INFINITY


cdef inline int make_boxes(Space* space, Arena* arena) noexcept nogil:
    """DECLINED if an entry is not finite, or is so large or small that squares would have to be rescaled."""
    cdef Py_ssize_t k, n = space.n, n_leaves = 2
    while n_leaves * LEAF_COLUMNS < space.m:
        n_leaves *= 2
    cdef Py_ssize_t n_samples = LEAF_SAMPLES * n_leaves, n_places = space.m + LANES64 * n_leaves
    cdef Py_ssize_t n_nodes = ceil_div(2 * n_leaves, FAN)
    cdef double* sample = <double*>take(arena, 8 * n * n_samples)
    cdef int32_t* members = <int32_t*>take(arena, 4 * n_samples)
    cdef int32_t* ends = <int32_t*>take(arena, 4 * n_leaves)
    cdef Cuts cuts = Cuts(n=n, n_leaves=n_leaves, sample=sample, spare=<double*>take(arena, 8 * n_samples),
                          row=<int32_t*>take(arena, 4 * n_leaves), at=<double*>take(arena, 8 * n_leaves))
    cdef Boxes boxes = Boxes(
        n_leaves=n_leaves, nodes=<Box*>take(arena, n_nodes * sizeof(Box)),
        runs=<f64v*>take(arena, 8 * (n + 2) * n_places), start=<int32_t*>take(arena, 4 * (n_leaves + 1)),
        place=<int32_t*>take(arena, 4 * space.m), column=<int32_t*>take(arena, 4 * n_places), farthest=0)
    space.boxes = <Boxes*>take(arena, sizeof(Boxes))
    if arena.failed:
        return NO_MEMORY
    space.boxes[0] = boxes
    for k in range(n_samples):
        members[k] = k
        read_column(space.table, 0, n, sampled_column(space, k), sample + k * n)
    cut(&cuts, 1, members, n_samples)
    cdef int status = find_leaves(space, &cuts, boxes.place)
    if status == OK:
        status = sort_columns(space, ends)
    if status != OK:
        return status
    for k in range(n_nodes):
        empty_box(boxes.nodes + k, n)
    for k in range(n_leaves):
        if ends[k] > boxes.start[k]:
            open_leaf(space, k, ends[k])
    return OK
