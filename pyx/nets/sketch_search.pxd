# Finding a column's nearest centre in the batch, by way of the sketches: project, then multiply, then measure.
from libc.math cimport sqrt
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memset

from common.dots cimport add_products
from common.integers cimport ceil_div, round_up
from common.simd cimport (
    LANES16, LANES32, VECTOR, add_pair_products, at_least_f32, bit_count, f32v, i16v, i32v, int_to_f32, lowest_bit,
    prefetch_far, rough_fma_f32, splat_f32, splat_u32, u32v,
)
from common.unroll cimport ONE, SIX, how_many, one_four_or_six
from nets.distances cimport STRETCH, exact_distance, make_exact
from nets.short_distances cimport meet_batch, place_centre
from nets.space cimport BATCH, Sketch, Sketches, Space, is_short, meet

cdef enum:
    QUEUE = 6               # columns multiplied at once: with four centres, or vectors of them, they fill the registers
    MANY_CENTRES = 12       # with this many still in question, a column waits for the queue to fill
    FIRST_DIRECTIONS = 8    # these often rule out the whole batch, and the others are then skipped
    # Measuring so few centres, over so few rows, costs less than multiplying first.
    FEW_CENTRES = 2
    FEW_ROWS = 512
    # A short column is measured against the whole batch at once if that takes few squares, or many calls are close.
    FEW_SQUARES = 300
    MANY_CLOSE_CALLS = 4

cdef extern from * nogil:
    # Of a squared length from a product, over the columns' two squares: 14 roundings to float32, and a margin.
    const float PRODUCT_ERROR "1e-6f"
    const double UPPER_MARGIN "3e-5"        # relative: more than undoes the LENGTH_MARGIN that `to_length` holds
    const double LEAST_BOUND "1e-290"       # a smaller lower bound may be rounded by more than those margins


# A column, and the centres of the batch that may be nearest to it.
cdef struct Query:
    float[BATCH] squares    # the squared length from its sketch to each centre's, or just under
    Py_ssize_t column
    uint64_t wanted


cdef inline void sketch_centre(Space* space, Py_ssize_t rank) noexcept nogil:
    cdef Sketches* sketches = space.sketches
    cdef Py_ssize_t k, slot = rank - space.flushed, column = space.net.order[rank]
    cdef const Sketch* sketch = sketches.of + column
    for k in range(sketches.n_directions):
        sketches.batch_places[k * BATCH + slot] = sketches.places[column * sketches.n_directions + k]
    sketches.batch_place_error[slot], sketches.batch_error[slot] = sketch.place_error, sketch.error
    sketches.batch_unit[slot], sketches.batch_square[slot] = sketch.unit, sketch.square
    if is_short(space):
        place_centre(space, rank)
    if sketches.batch_pairs != NULL:
        for k in range(space.pitch // 2):
            sketches.batch_pairs[k * BATCH + slot] = (<const uint32_t*>(sketches.rounded + column * space.pitch))[k]


cdef inline void rule_out(const Space* space, Query* query, float error, const float* errors) noexcept nogil:
    """Drop the centres that are too far to be nearest, if the column's sketch errs by `error`, and theirs likewise."""
    cdef f32v gap, reach = splat_f32(<float>(space.net.distance[query.column] * space.sketches.to_length + error))
    cdef uint64_t beyond = 0
    cdef Py_ssize_t v
    for v in range(BATCH // LANES32):
        gap = reach + (<const f32v*>errors)[v]
        beyond |= <uint64_t>at_least_f32((<const f32v*>query.squares)[v], gap * gap) << (v * LANES32)
    query.wanted &= ~beyond


cdef inline void project(const Space* space, Query* query) noexcept nogil:
    cdef const Sketches* sketches = space.sketches
    cdef const float* place = sketches.places + query.column * sketches.n_directions
    cdef f32v[16] sums
    cdef f32v gap
    cdef Py_ssize_t v, k, start = 0, stop = min(FIRST_DIRECTIONS, sketches.n_directions)
    for v in range(BATCH // LANES32):
        sums[v] = splat_f32(0)
    while query.wanted and start < stop:
        for k in range(start, stop):
            for v in range(BATCH // LANES32):
                gap = (<const f32v*>&sketches.batch_places[k * BATCH])[v] - splat_f32(place[k])
                sums[v] = rough_fma_f32(sums[v], gap, gap)
        for v in range(BATCH // LANES32):
            (<f32v*>query.squares)[v] = sums[v]
        rule_out(space, query, sketches.of[query.column].place_error, sketches.batch_place_error)
        start, stop = stop, sketches.n_directions


# Two ways to put the products of 1 or 6 rounded columns with the centres in their `squares`.

cdef inline void multiply_batch(const Space* space, Query* queries, one_four_or_six n_queries) noexcept nogil:
    """With lanes across all the centres. That saves summing across lanes, which for few rows is most of the work."""
    cdef const Sketches* sketches = space.sketches
    cdef const uint32_t* pairs[QUEUE]
    cdef const i16v* centres
    cdef i32v[24] sums
    cdef Py_ssize_t part, k, i, j, across = 2 if VECTOR < 64 and how_many(n_queries) > 1 else 4     # as registers allow
    for i in range(how_many(n_queries)):
        pairs[i] = <const uint32_t*>(sketches.rounded + queries[i].column * space.pitch)
    cdef size_t upcoming = <size_t>pairs[how_many(n_queries) - 1] + 2 * QUEUE * space.pitch
    for part in range(ceil_div(space.net.n_centers - space.flushed, across * LANES32)):
        for j in range(how_many(n_queries) * across):
            sums[j] = <i32v>splat_u32(0)
        for k in range(round_up(space.n, LANES16) // 2):
            prefetch_far(<const void*>(upcoming + 4 * how_many(n_queries) * k))
            centres = <const i16v*>(sketches.batch_pairs + k * BATCH) + part * across
            for i in range(how_many(n_queries)):
                for j in range(across):
                    sums[i * across + j] = add_pair_products(sums[i * across + j], <i16v>splat_u32(pairs[i][k]),
                                                             centres[j])
        for i in range(how_many(n_queries)):
            for j in range(across):
                (<f32v*>queries[i].squares)[part * across + j] = int_to_f32(<u32v>sums[i * across + j])


cdef inline void multiply_wanted(const Space* space, Query* queries, const int64_t* upcoming, Py_ssize_t n_upcoming,
                                 one_four_or_six n_queries) noexcept nogil:
    """With lanes along the rows, for the centres in question alone, while fetching the `upcoming` columns."""
    cdef const Sketches* sketches = space.sketches
    cdef const int64_t* centres = space.net.order + space.flushed
    cdef const i16v* left[QUEUE]
    cdef const i16v* right[BATCH]
    cdef const i16v* ahead
    cdef Py_ssize_t[BATCH] slots
    cdef double[QUEUE * BATCH] products
    cdef uint64_t wanted = 0
    cdef Py_ssize_t i, j, k, count = 0, n_vectors = space.pitch // LANES16, step = STRETCH // LANES16
    for i in range(how_many(n_queries)):
        wanted |= queries[i].wanted
        left[i] = <const i16v*>(sketches.rounded + queries[i].column * space.pitch)
    while wanted or count % 4:      # centres go four at a time, so the first pads the list
        slots[count] = lowest_bit(wanted) if wanted else slots[0]
        right[count] = <const i16v*>(sketches.rounded + centres[slots[count]] * space.pitch)
        wanted, count = wanted & (wanted - 1), count + 1
    memset(products, 0, 8 * BATCH * how_many(n_queries))
    for k in range(ceil_div(n_vectors, step)):
        for j in range(count // 4):
            ahead = NULL
            if j % 2 and j // 2 < min(QUEUE, n_upcoming):
                ahead = <const i16v*>(sketches.rounded + upcoming[j // 2] * space.pitch)
            add_products(&left[0], &right[4 * j], k * step, min(n_vectors, (k + 1) * step), &products[4 * j], BATCH,
                         ahead, n_queries)
    for i in range(how_many(n_queries)):
        for j in range(count):
            queries[i].squares[slots[j]] = <float>products[i * BATCH + j]


cdef inline void products_to_squares(const Sketches* sketches, Query* query) noexcept nogil:
    """The units multiply one at a time, since their own product could underflow."""
    cdef Sketch sketch = sketches.of[query.column]
    cdef f32v* squares = <f32v*>query.squares
    cdef Py_ssize_t v
    for v in range(BATCH // LANES32):
        squares[v] = rough_fma_f32(
            ((<const f32v*>sketches.batch_square)[v] + splat_f32(sketch.square)) * splat_f32(1 - PRODUCT_ERROR),
            squares[v] * (<const f32v*>sketches.batch_unit)[v], splat_f32(-2 * sketch.unit))


cdef inline Py_ssize_t take_likeliest(Query* query) noexcept nogil:
    """Remove and return the wanted slot with the least square."""
    cdef Py_ssize_t slot, best = lowest_bit(query.wanted)
    cdef uint64_t others = query.wanted & (query.wanted - 1)
    cdef float least = query.squares[best]
    while others:
        slot, others = lowest_bit(others), others & (others - 1)
        best = slot if query.squares[slot] < least else best
        least = min(least, query.squares[slot])
    query.wanted &= ~(1ULL << best)
    return best


cdef inline void measure(Space* space, Py_ssize_t column, Py_ssize_t slot) noexcept nogil:
    make_exact(space, column)
    meet(space, column, space.flushed + slot, exact_distance(space, column, space.net.order[space.flushed + slot]))


cdef inline bint meet_unmeasured(Space* space, const Query* query, Py_ssize_t slot) noexcept nogil:
    """If its product shows that a centre is the nearest so far, record it with bounds on its distance."""
    cdef const Sketches* sketches = space.sketches
    cdef const Sketch* sketch = sketches.of + query.column
    cdef double square = max(0.0, <double>query.squares[slot]), errors = sketch.error + sketches.batch_error[slot]
    cdef double doubt = 2.0 * PRODUCT_ERROR * (sketch.square + sketches.batch_square[slot])
    cdef double to_distance = 1 / sketches.to_length, low = (sqrt(square) - errors) * to_distance
    cdef double high = (sqrt(square + doubt) + errors) * (1 + UPPER_MARGIN) * to_distance
    cdef Py_ssize_t column = query.column
    if low > LEAST_BOUND and high < (space.at_least[column] or space.net.distance[column]):
        space.net.distance[column], space.at_least[column], space.rank[column] = high, low, space.flushed + slot
        return True
    return False


cdef inline void meet_wanted(Space* space, Query* query) noexcept nogil:
    """Take the likeliest centre, until no other can be nearest. Only close calls are measured."""
    cdef const Sketches* sketches = space.sketches
    cdef Py_ssize_t slot, column = query.column
    while True:
        rule_out(space, query, sketches.of[column].error, sketches.batch_error)
        if not query.wanted:
            return
        slot = take_likeliest(query)
        if meet_unmeasured(space, query, slot):
            pass
        elif make_exact(space, column):     # which may rule that centre out
            query.wanted |= 1ULL << slot
        elif is_short(space) and bit_count(query.wanted) >= MANY_CLOSE_CALLS:
            meet_batch(space, column)
            return
        else:
            measure(space, column, slot)


cdef inline void settle(Space* space, Query* queries, const int64_t* upcoming, Py_ssize_t n_upcoming,
                        one_four_or_six n_queries) noexcept nogil:
    cdef Py_ssize_t i
    if is_short(space) or (space.sketches.batch_pairs != NULL and how_many(n_queries) == QUEUE):
        multiply_batch(space, queries, n_queries)
    else:
        multiply_wanted(space, queries, upcoming, n_upcoming, n_queries)
    for i in range(how_many(n_queries)):
        products_to_squares(space.sketches, queries + i)
    for i in range(how_many(n_queries)):
        meet_wanted(space, queries + i)


cdef inline bint is_blurred(const Space* space, Py_ssize_t column) noexcept nogil:
    """Whether its nearest centre is within the error of a product, which could then tell no neighbours apart."""
    cdef double length = space.net.distance[column] * space.sketches.to_length
    return length * length < PRODUCT_ERROR * space.sketches.of[column].square


cdef inline void update_sketched(Space* space, const int64_t* columns, Py_ssize_t count) noexcept nogil:
    cdef Query[QUEUE] queue
    cdef Query* query
    cdef Py_ssize_t k, i, unseen, waiting = 0, size = space.net.n_centers - space.flushed
    cdef uint64_t batch = ~0ULL >> (BATCH - size)
    memset(queue, 0, min(count, QUEUE) * sizeof(Query))
    for k in range(count):
        query, unseen = &queue[waiting], space.seen[columns[k]] - space.flushed
        if unseen == BATCH:
            continue
        if is_short(space) and (size * space.n <= FEW_SQUARES or is_blurred(space, columns[k])):
            make_exact(space, columns[k])
            meet_batch(space, columns[k])
            continue
        query.column, query.wanted = columns[k], batch >> unseen << unseen
        project(space, query)
        if not query.wanted:
            continue
        if is_short(space) or bit_count(query.wanted) >= MANY_CENTRES:
            waiting += 1
        elif bit_count(query.wanted) > FEW_CENTRES or space.n > FEW_ROWS:
            settle(space, query, NULL, 0, ONE)
        else:
            while query.wanted:
                measure(space, query.column, take_likeliest(query))
        if waiting == QUEUE:
            settle(space, &queue[0], columns + k + 1, count - k - 1, SIX)
            waiting = 0
    for i in range(waiting):
        settle(space, &queue[i], NULL, 0, ONE)
