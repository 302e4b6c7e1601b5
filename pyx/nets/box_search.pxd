# Columns of few rows meet each centre at once, except in the boxes that are too far from it to be affected.
#
# The gap to a box is summed by the same operations as a distance. Rounding is monotone, so no column in the box comes
# out nearer than that gap, and skipping it changes no bit.
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t, uint64_t

from common.simd cimport (
    LANES64, at_least_f64, f64v, largest_f64, lowest_bit, max_f64, min_f64, prefetch, splat_f64, sqrt_f64,
    where_equal, where_less,
)
from common.tiles cimport read_column
from nets.box_tree cimport PLACES_AHEAD, entry_at
from nets.distances cimport SQUARING_ERROR
from nets.space cimport BOX_ROWS, FAN, Box, Boxes, Space


# The column of a box that is farthest from the centres. Ties go to the lowest.
cdef struct Farthest:
    double distance, column


cdef inline Farthest farthest_in_leaf(const Space* space, Py_ssize_t first_run, double top) noexcept nogil:
    """`top` is its largest sum of squares. One just under that can round to the same distance, and so tie."""
    cdef double distance = sqrt(top / space.divisor), square
    cdef f64v near_top = splat_f64(top * (1 - SQUARING_ERROR))
    cdef Py_ssize_t place, run = first_run
    cdef uint64_t lanes
    while True:
        lanes = at_least_f64(space.boxes.runs[run * (space.n + 2) + space.n], near_top)
        while lanes:
            place, lanes = run * LANES64 + lowest_bit(lanes), lanes & (lanes - 1)
            square = entry_at(space, place, space.n)[0]
            if square == top or sqrt(square / space.divisor) == distance:
                return Farthest(distance, space.boxes.column[place])
        run += 1


cdef inline f64v where_nearer(const Space* space, f64v square, f64v known, f64v yes, f64v no) noexcept nogil:
    """Whether one sum of squares gives a smaller distance than another. Only close calls need their roots."""
    if at_least_f64(square, known * splat_f64(1 - SQUARING_ERROR)) & ~at_least_f64(square, known):
        square, known = sqrt_f64(square / splat_f64(space.divisor)), sqrt_f64(known / splat_f64(space.divisor))
    return where_less(square, known, yes, no)


cdef inline Farthest meet_leaf(const Space* space, const double* centre, Py_ssize_t leaf,
                               Py_ssize_t next_leaf) noexcept nogil:
    cdef const Boxes* boxes = space.boxes
    cdef Py_ssize_t i, k, n = space.n, first = boxes.start[leaf] // LANES64
    cdef Py_ssize_t ahead = (boxes.start[next_leaf] // LANES64 - first) * (n + 2) * sizeof(f64v)
    cdef f64v* run = boxes.runs + first * (n + 2)
    cdef f64v gap, square, top = splat_f64(0), rank = splat_f64(space.net.n_centers - 1)
    for k in range(first, boxes.start[leaf + 1] // LANES64):
        prefetch(boxes.column + k * LANES64)
        square = splat_f64(0)
        for i in range(n):
            prefetch(<const void*>(<size_t>(run + i) + ahead))
            gap = run[i] - splat_f64(centre[i])
            square += gap * gap
        prefetch(<const void*>(<size_t>(run + n) + ahead))
        prefetch(<const void*>(<size_t>(run + n + 1) + ahead))
        run[n + 1] = where_nearer(space, square, run[n], rank, run[n + 1])
        run[n] = min_f64(square, run[n])
        top = max_f64(top, run[n])
        run += n + 2
    return farthest_in_leaf(space, first, largest_f64(top))


cdef inline uint64_t parts_in_reach(const Space* space, const double* centre, const Box* box) noexcept nogil:
    """A bit for each part that may hold a column that is nearer to `centre` than to any other."""
    cdef f64v gap, square, entry, reach
    cdef Py_ssize_t i, v
    cdef uint64_t beyond = 0
    for v in range(FAN // LANES64):
        square, reach = splat_f64(0), (<const f64v*>box.distance)[v]
        for i in range(space.n):
            entry = splat_f64(centre[i])
            gap = min_f64(max_f64(entry, (<const f64v*>box.low[i])[v]), (<const f64v*>box.high[i])[v]) - entry
            square += gap * gap
        reach = reach * reach * splat_f64(space.divisor * (1 + SQUARING_ERROR))
        beyond |= <uint64_t>at_least_f64(square, reach) << (v * LANES64)
    return ~beyond & ((1ULL << FAN) - 1)


cdef inline Farthest farthest_in_box(const Box* box) noexcept nogil:
    cdef f64v top = splat_f64(0), column = splat_f64(INFINITY)
    cdef Py_ssize_t v
    for v in range(FAN // LANES64):
        top = max_f64(top, (<const f64v*>box.distance)[v])
    cdef double distance = largest_f64(top)
    for v in range(FAN // LANES64):
        column = min_f64(column, where_equal((<const f64v*>box.distance)[v], splat_f64(distance),
                                             (<const f64v*>box.farthest)[v], column))
    return Farthest(distance, -largest_f64(-column))


cdef inline Farthest meet_box(const Space* space, const double* centre, Py_ssize_t node) noexcept nogil:
    cdef Box* box = space.boxes.nodes + node
    cdef uint64_t parts = parts_in_reach(space, centre, box)
    cdef Py_ssize_t part, first_leaf = FAN * node - space.boxes.n_leaves
    cdef Farthest found
    while parts:
        part, parts = lowest_bit(parts), parts & (parts - 1)
        if first_leaf + part < 0:
            found = meet_box(space, centre, FAN * node + part)
        else:
            found = meet_leaf(space, centre, first_leaf + part, first_leaf + (lowest_bit(parts) if parts else part))
        box.distance[part], box.farthest[part] = found.distance, found.column
    return farthest_in_box(box)


cdef inline void meet_boxes(Space* space, Py_ssize_t column) noexcept nogil:
    """Let every column meet the newest centre."""
    cdef double[BOX_ROWS] centre
    read_column(space.table, 0, space.n, column, &centre[0])
    space.boxes.farthest = <Py_ssize_t>meet_box(space, centre, 0).column


cdef inline void update_boxed(Space* space, const int64_t* columns, Py_ssize_t count) noexcept nogil:
    """They have met every centre already, so this only copies out what was found."""
    cdef const double* square
    cdef Py_ssize_t k, column
    for k in range(count):
        square = entry_at(space, space.boxes.place[columns[min(k + PLACES_AHEAD, count - 1)]], space.n)
        prefetch(square)
        prefetch(square + LANES64)
        column = columns[k]
        square = entry_at(space, space.boxes.place[column], space.n)
        space.net.distance[column], space.rank[column] = sqrt(square[0] / space.divisor), <int64_t>square[LANES64]
