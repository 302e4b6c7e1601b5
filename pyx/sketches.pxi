# Two cheap lower bounds on a distance, so that few distances need be taken exactly.
#
# Projection onto a few directions spanned by sample columns never lengthens a difference, and settles
# most pairs of a smooth class. The pairs left are multiplied in int16, where each column's distance
# from its rounded self is known. Both work on centred columns times `gain`, in Euclidean length.
# A bound that comes out NaN rules nothing out.

cdef enum:
    MAX_DIRECTIONS = 32
    PACK_COLUMNS = 64

ctypedef fused factor:
    i16v
    f64v


cdef struct Sketch:
    float[MAX_DIRECTIONS] place
    double drift                # error of `place`
    double unit, square, error  # of the rounded column: its step, its squared length, its distance from the column


cdef struct Sketches:
    Sketch* of
    int16_t* rounded
    double* centre
    double* basis
    double gain, to_length      # the second turns a distance into a length
    Py_ssize_t n_directions, width
    double* spare               # per worker: `width` columns, and four more
    float[MAX_DIRECTIONS * BATCH] batch_places
    float[BATCH] batch_drift
    double[BATCH] batch_unit, batch_square, batch_error


cdef inline void add_products(const factor** left, const factor** right, Py_ssize_t start, Py_ssize_t stop,
                              double* out, Py_ssize_t pitch, const factor* upcoming, bundle _tag) noexcept nogil:
    """out[pitch i + j] += left[i] . right[j] over some vectors, for 1 or 4 left columns and 4 right ones."""
    cdef f64v[16] real
    cdef i32v[16] whole
    cdef Py_ssize_t k, i, j, part, at
    cdef Py_ssize_t across = 2 if VECTOR < 64 and sizeof(bundle) > 1 else 4     # as the registers allow
    for part in range(4 // across):
        for at in range(<int>sizeof(bundle) * across):
            real[at], whole[at] = splat_f64(0), <i32v>splat_u32(0)
        for k in range(start, stop):
            if upcoming != NULL:
                prefetch(upcoming + k)
            for i in range(<int>sizeof(bundle)):
                for j in range(across):
                    at = i * across + j
                    if factor is f64v:
                        real[at] = rough_fma_f64(real[at], left[i][k], right[part * across + j][k])
                    else:
                        whole[at] = add_pair_products(whole[at], left[i][k], right[part * across + j][k])
        for i in range(<int>sizeof(bundle)):
            for j in range(across):
                if factor is f64v:
                    out[pitch * i + part * across + j] += sum_f64(real[i * across + j])
                else:
                    out[pitch * i + part * across + j] += sum_i32(whole[i * across + j])


cdef double dot(const double* a, const double* b, Py_ssize_t count) noexcept nogil:
    """`count` is a multiple of 32."""
    cdef f64v[4] sums
    cdef Py_ssize_t i, k
    for k in range(4):
        sums[k] = splat_f64(0)
    for i in range(count // LANES64 // 4):
        for k in range(4):
            sums[k] = rough_fma_f64(sums[k], (<const f64v*>a)[4 * i + k], (<const f64v*>b)[4 * i + k])
    return sum_f64((sums[0] + sums[1]) + (sums[2] + sums[3]))


cdef void centre_column(const Space* space, const double* column, double* out) noexcept nogil:
    cdef const double* centre = space.sketches.centre
    cdef double gain = space.sketches.gain
    cdef Py_ssize_t i
    for i in range(space.n):
        out[i] = (column[i] - centre[i]) * gain
    memset(out + space.n, 0, 8 * (space.pitch - space.n))


cdef int find_basis(Space* space) noexcept nogil:
    """Orthonormalise columns spread over the table, twice over for accuracy. A dependent one becomes 0."""
    cdef Sketches* sketches = space.sketches
    cdef Py_ssize_t k, j, i, _round, pitch = space.pitch
    cdef double* vector
    cdef double before, after, along, largest = 0
    cdef int exponent
    for k in range(sketches.n_directions):
        vector = sketches.basis + k * pitch
        read_column(space.table, 0, space.n, <Py_ssize_t>((0.6180339887 * (k + 1)) % 1 * space.m), vector)
        for i in range(space.n if k < 4 else 0):
            largest = max(largest, fabs(vector[i] - sketches.centre[i]))
    frexp(largest if 1e-290 < largest < 1e290 else 1, &exponent)
    sketches.gain = ldexp(1, -exponent)
    sketches.to_length = sketches.gain * sqrt(space.n) * (1 + 1e-5)
    for k in range(sketches.n_directions):
        vector = sketches.basis + k * pitch
        centre_column(space, vector, vector)
        before = dot(vector, vector, pitch)
        for _round in range(2):
            for j in range(k):
                along = dot(vector, sketches.basis + j * pitch, pitch)
                for i in range(pitch):
                    vector[i] -= along * sketches.basis[j * pitch + i]
        after = dot(vector, vector, pitch)
        if ordinary(after) and after > 1e-20 * before:
            along = 1 / sqrt(after)
            for i in range(pitch):
                vector[i] *= along
        else:
            memset(vector, 0, 8 * pitch)
        if stopped(space.team, 0, 0):
            return STOPPED
    return OK


cdef bint round_column(const double* centred, Py_ssize_t pitch, int16_t* out, Sketch* sketch) noexcept nogil:
    """No stretch of the rounded column is longer than 32,767, so no int32 sum of products overflows.

    False if the column is too large, or not finite.
    """
    cdef Py_ssize_t k, i
    cdef double part, total = 0, longest = 1e-200
    cdef f64v scaled, shifted, whole, magic = splat_f64(6755399441055744.0)     # 1.5 * 2^52
    cdef f64v[4] squares, errors
    cdef u64v packed
    for k in range(ceil_div(pitch, STRETCH)):
        part = dot(centred + k * STRETCH, centred + k * STRETCH, min(STRETCH, pitch - k * STRETCH))
        total, longest = total + part, max(longest, part)
    if not total < 1e30:
        memset(out, 0, 2 * pitch)
        sketch.drift = sketch.error = sketch.square = sketch.unit = NAN
        return False
    sketch.unit = sqrt(longest) / 32700
    cdef f64v inverse = splat_f64(1 / sketch.unit)
    for k in range(4):
        squares[k] = errors[k] = splat_f64(0)
    for i in range(pitch // LANES16):
        packed = splat_u64(0)
        for k in range(4):      # the order of rows within a vector is the same for every column
            scaled = (<const f64v*>centred)[4 * i + k] * inverse
            shifted = scaled + magic
            whole = shifted - magic
            squares[k] = rough_fma_f64(squares[k], whole, whole)
            errors[k] = rough_fma_f64(errors[k], scaled - whole, scaled - whole)
            packed |= (<u64v>shifted & 0xFFFF) << (16 * k)
        (<u64v*>out)[i] = packed
    sketch.square = sum_f64(squares[0] + squares[1] + squares[2] + squares[3]) * sketch.unit * sketch.unit
    sketch.drift = 3e-7 * sqrt(total) + 1e-18       # float32 rounding and underflow, here and in later sums
    sketch.error = sqrt(sum_f64(errors[0] + errors[1] + errors[2] + errors[3])) * sketch.unit + sketch.drift
    return True


cdef int sketch_columns(void* job, Py_ssize_t task, int worker) noexcept nogil:
    cdef Space* space = <Space*>job
    cdef Sketches* sketches = space.sketches
    cdef Py_ssize_t first = task * sketches.width, count = min(sketches.width, space.m - first), pitch = space.pitch
    cdef double* centred = sketches.spare + worker * (sketches.width + 4) * pitch
    cdef double* columns = space.copy + first * pitch if space.copy else centred + 4 * pitch
    cdef const f64v* left[4]
    cdef const f64v* right[4]
    cdef double[16] found
    cdef Py_ssize_t group, j, k, i, size
    read_columns(space.table, 0, space.n, first, count, columns, pitch)
    for group in range(ceil_div(count, 4)):
        size = min(4, count - 4 * group)
        for k in range(size):
            j = 4 * group + k
            centre_column(space, columns + j * pitch, centred + k * pitch)
            if not round_column(centred + k * pitch, pitch, sketches.rounded + (first + j) * pitch, sketches.of + first + j):
                for i in range(space.n):
                    if not isfinite(columns[j * pitch + i]):
                        return NOT_FINITE
        for k in range(4):
            left[k] = <f64v*>(centred + min(k, size - 1) * pitch)
        for i in range(sketches.n_directions // 4):
            for k in range(4):
                right[k] = <f64v*>(sketches.basis + (4 * i + k) * pitch)
            memset(found, 0, sizeof(found))
            add_products(&left[0], &right[0], 0, pitch // LANES64, found, 4, <const f64v*>NULL, <int32_t>0)
            for k in range(4 * size):
                sketches.of[first + 4 * group + k // 4].place[4 * i + k % 4] = <float>found[k]
    return STOPPED if stopped(space.team, worker, 0) else OK


cdef int make_sketches(Space* space, Arena* arena) noexcept nogil:
    cdef Py_ssize_t pitch = space.pitch
    cdef Sketches* sketches = <Sketches*>take(arena, sizeof(Sketches))
    cdef int size = max(1, min(team_size(space.team), (1 << 20) // pitch))
    if arena.failed:
        return NO_MEMORY
    memset(sketches, 0, sizeof(Sketches))
    space.sketches = sketches
    sketches.n_directions = round_up(min(MAX_DIRECTIONS, space.n, space.m // 32), 4)
    sketches.width = PACK_COLUMNS if pitch <= 8192 else 16
    sketches.of = <Sketch*>take(arena, space.m * sizeof(Sketch))
    sketches.rounded = <int16_t*>take(arena, 2 * space.m * pitch)
    sketches.centre = <double*>take(arena, 8 * round_up(space.n, BLOCK))
    sketches.basis = <double*>take(arena, 8 * sketches.n_directions * pitch)
    sketches.spare = <double*>take(arena, 8 * size * (sketches.width + 4) * pitch)
    if by_rows(space.table) and 8 * pitch * space.m <= MAX_COPY:
        space.copy = <double*>take(arena, 8 * pitch * round_up(space.m, 16))
    if arena.failed:
        return NO_MEMORY
    find_centre(space.table, sketches.centre)
    return find_basis(space) or run(space.team, sketch_columns, space, ceil_div(space.m, sketches.width), size)


cdef void sketch_centre(Space* space, Py_ssize_t rank) noexcept nogil:
    cdef Sketches* sketches = space.sketches
    cdef const Sketch* sketch = sketches.of + space.net.order[rank]
    cdef Py_ssize_t k, slot = rank - space.flushed
    for k in range(sketches.n_directions):
        sketches.batch_places[k * BATCH + slot] = sketch.place[k]
    sketches.batch_drift[slot] = <float>sketch.drift
    sketches.batch_unit[slot], sketches.batch_square[slot] = sketch.unit, sketch.square
    sketches.batch_error[slot] = sketch.error


cdef uint64_t project(const Space* space, Py_ssize_t column, float* squares) noexcept nogil:
    """Which unseen centres of the batch may be nearest, and their squared projected lengths."""
    cdef const Sketches* sketches = space.sketches
    cdef const Sketch* sketch = sketches.of + column
    cdef Py_ssize_t unseen = space.seen[column] - space.flushed, size = space.net.n_centers - space.flushed
    cdef uint64_t wanted = ~0ULL >> (BATCH - size) >> unseen << unseen
    cdef f32v[16] sums
    cdef f32v gap, reach = splat_f32(<float>(space.net.distance[column] * sketches.to_length + sketch.drift))
    cdef Py_ssize_t v, k, start = 0, stop = min(8, sketches.n_directions)
    for v in range(BATCH // LANES32):
        sums[v] = splat_f32(0)
    while wanted and start < stop:
        for k in range(start, stop):
            for v in range(BATCH // LANES32):
                gap = (<const f32v*>&sketches.batch_places[k * BATCH])[v] - splat_f32(sketch.place[k])
                sums[v] = rough_fma_f32(sums[v], gap, gap)
        for v in range(BATCH // LANES32):
            gap = reach + (<const f32v*>sketches.batch_drift)[v]
            wanted &= ~(<uint64_t>at_least_f32(sums[v], gap * gap) << (v * LANES32))
        start, stop = stop, sketches.n_directions
    for v in range(BATCH // LANES32):
        (<f32v*>squares)[v] = sums[v]
    return wanted


# A column, the centres of the batch that may be nearest to it, and a lower bound on the length to each.
cdef struct Query:
    Py_ssize_t column
    uint64_t wanted
    double[BATCH] lengths


cdef void tighten(const Space* space, Query* queries, const int64_t* upcoming, Py_ssize_t n_upcoming,
                  bundle tag) noexcept nogil:
    """Raise the bounds of 1 or 4 queries by products of rounded columns, while fetching those of the next."""
    cdef const Sketches* sketches = space.sketches
    cdef const int64_t* centres = space.net.order + space.flushed
    cdef const i16v* left[4]
    cdef const i16v* right[BATCH]
    cdef const i16v* ahead
    cdef Py_ssize_t[BATCH] slots
    cdef double[4 * BATCH] found
    cdef double[BATCH] products
    cdef const Sketch* sketch
    cdef uint64_t wanted = 0
    cdef Py_ssize_t i, j, k, count = 0, n_vectors = space.pitch // LANES16, step = STRETCH // LANES16
    cdef f64v square
    for i in range(<int>sizeof(bundle)):
        wanted |= queries[i].wanted
        left[i] = <const i16v*>(sketches.rounded + queries[i].column * space.pitch)
    while wanted or count % 4:
        slots[count] = lowest_bit(wanted) if wanted else slots[0]
        right[count] = <const i16v*>(sketches.rounded + centres[slots[count]] * space.pitch)
        wanted, count = wanted & (wanted - 1), count + 1
    memset(found, 0, 8 * BATCH * sizeof(bundle))
    memset(products, 0, sizeof(products))
    for k in range(ceil_div(n_vectors, step)):
        for j in range(count // 4):
            ahead = NULL
            if j % 4 == 3 and j // 4 < n_upcoming:
                ahead = <const i16v*>(sketches.rounded + upcoming[j // 4] * space.pitch)
            add_products(&left[0], &right[4 * j], k * step, min(n_vectors, (k + 1) * step), &found[4 * j], BATCH,
                         ahead, tag)
    for i in range(<int>sizeof(bundle)):
        sketch = sketches.of + queries[i].column
        for j in range(count):
            products[slots[j]] = found[i * BATCH + j]
        for j in range(BATCH // LANES64):
            square = ((<const f64v*>sketches.batch_square)[j] + splat_f64(sketch.square)) * splat_f64(1 - 1e-14) - (
                (<const f64v*>sketches.batch_unit)[j] * splat_f64(2 * sketch.unit) * (<f64v*>products)[j])
            (<f64v*>queries[i].lengths)[j] = max_f64(
                sqrt_f64(square) - (<const f64v*>sketches.batch_error)[j] - splat_f64(sketch.error),
                (<f64v*>queries[i].lengths)[j])


cdef void measure_wanted(Space* space, Query* query) noexcept nogil:
    """Measure the centre with the least bound, until no other can be nearest."""
    cdef uint64_t rest, wanted = query.wanted
    cdef Py_ssize_t v, slot, best
    cdef f64v reach
    while True:
        reach = splat_f64(space.net.distance[query.column] * space.sketches.to_length + 1e-300)
        for v in range(BATCH // LANES64):
            wanted &= ~(<uint64_t>at_least_f64((<f64v*>query.lengths)[v], reach) << (v * LANES64))
        if not wanted:
            return
        rest, best = wanted, lowest_bit(wanted)
        while rest:
            slot, rest = lowest_bit(rest), rest & (rest - 1)
            if query.lengths[slot] < query.lengths[best]:
                best = slot
        wanted &= ~(1ULL << best)
        meet(space, query.column, space.flushed + best,
             exact_distance(space, query.column, space.net.order[space.flushed + best]))


cdef void update_sketched(Space* space, const int64_t* columns, Py_ssize_t count) noexcept nogil:
    cdef Query[4] queue
    cdef Query* query
    cdef float[BATCH] squares
    cdef Py_ssize_t k, i, slot, waiting = 0
    cdef float drift, length
    for k in range(count):
        query = &queue[waiting]
        query.column, query.wanted = columns[k], project(space, columns[k], squares)
        if not query.wanted:
            continue
        drift = <float>space.sketches.of[columns[k]].drift
        for slot in range(BATCH):
            length = sqrtf(squares[slot]) - drift - space.sketches.batch_drift[slot]
            query.lengths[slot] = length if length > 0 else 0
        if bit_count(query.wanted) <= 2:
            measure_wanted(space, query)
            continue
        if bit_count(query.wanted) >= 12:
            waiting += 1
        else:
            settle(space, query, NULL, 0, <int8_t>0)
        if waiting == 4:
            settle(space, &queue[0], columns + k + 1, count - k - 1, <int32_t>0)
            waiting = 0
    for i in range(waiting):
        settle(space, &queue[i], NULL, 0, <int8_t>0)


cdef void settle(Space* space, Query* queries, const int64_t* upcoming, Py_ssize_t n_upcoming,
                  bundle tag) noexcept nogil:
    cdef Py_ssize_t i
    tighten(space, queries, upcoming, n_upcoming, tag)
    for i in range(<int>sizeof(bundle)):
        measure_wanted(space, queries + i)
