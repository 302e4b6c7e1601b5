# Two cheap lower bounds on a distance, so that few distances need be taken exactly.
#
# Projection onto a few directions spanned by sample columns never lengthens a difference, and settles
# most pairs of a smooth class. The pairs left are multiplied in int16, where each column's distance
# from its rounded self is known. Both work on columns less `origin`, times `gain`.
# A bound that comes out NaN rules nothing out.
from libc.math cimport NAN, fabs, frexp, isfinite, ldexp, sqrt
from libc.stdint cimport int16_t, uint32_t
from libc.string cimport memset

from common.arena cimport Arena, take
from common.dots cimport add_products, dot
from common.integers cimport ceil_div, round_up
from common.simd cimport (
    LANES16, LANES64, f64v, largest_f64, max_f64, rough_fma_f64, splat_f64, splat_u64, sum_f64, u64v,
)
from common.status cimport NOT_FINITE, NO_MEMORY, OK, STOPPED
from common.table cimport BLOCK, by_rows
from common.team cimport run, stopped, team_size
from common.tiles cimport read_column, read_columns, reads_as_floats
from common.unroll cimport FOUR
from nets.distances cimport STRETCH, ordinary
from nets.space cimport BATCH, MAX_DIRECTIONS, SHORT_ROWS, Sketch, Sketches, Space, sampled_column


cdef enum:
    PACK_COLUMNS = 64           # most columns sketched by one task
    SHORT_PITCH = 1024          # longer columns come 16 to a task, so that a task's copies stay in the cache
    COLUMNS_PER_DIRECTION = 32  # with fewer, finding a direction would cost more than it saves
    GAIN_SAMPLES = 4            # columns that set `gain`
    TRIAL_DIRECTIONS = 8        # if each of these is mostly new, the class has no low dimension to find
    PROJECTION_ROWS = 512       # of the basis, that serve every column of a task while they are in the cache
    PAIRED_ROWS = 512           # up to here, products are taken with lanes across the centres
    LONGEST_ROUNDED = 32700     # under 32,767 by more than rounding can add
    MAX_COPY = 1 << 29          # bytes of columns that may be copied to make them contiguous
    MAX_WORKER_ROWS = 1 << 20   # over all workers, so that their scratch stays within 128 MiB

cdef extern from * nogil:
    const double LENGTH_MARGIN "1e-5"               # relative: far above the float32 rounding of a projected length
    const double DEPENDENT "1e-20"                  # a column that keeps less of its squared length is all rounding
    const double MOST_SQUARE "1e30"                 # squared lengths must fit a float32, with room to add them
    const double FLOAT32_ROUNDING "3e-7"            # relative, of a place and of the later sums on it
    const double FLOAT32_UNDERFLOW "1e-18"          # a length whose square a float32 may lose
    const double ROUNDER "6755399441055744.0"       # 1.5 * 2^52: adding it leaves the nearest integer in the low bits


cdef inline void shift_column(const Space* space, const double* column, double* out) noexcept nogil:
    cdef const double* origin = space.sketches.origin
    cdef double gain = space.sketches.gain
    cdef Py_ssize_t i
    for i in range(space.n):
        out[i] = (column[i] - origin[i]) * gain
    memset(out + space.n, 0, 8 * (space.pitch - space.n))


cdef inline void read_sample(Space* space, Py_ssize_t k) noexcept nogil:
    read_column(space.table, 0, space.n, sampled_column(space, k), space.sketches.basis + k * space.pitch)


cdef inline int find_basis(Space* space) noexcept nogil:
    """Orthonormalise columns spread over the table, twice over for accuracy. A dependent one becomes 0."""
    cdef Sketches* sketches = space.sketches
    cdef Py_ssize_t k, j, i, _round, pitch = space.pitch
    cdef double* vector
    cdef double before, after, along, largest = 0
    cdef int exponent, novel = 0
    for k in range(GAIN_SAMPLES):
        read_sample(space, k)
        for i in range(space.n):
            largest = max(largest, fabs(sketches.basis[k * pitch + i] - sketches.origin[i]))
    # A power of two rounds nothing. A size that it could not undo is left as it is.
    frexp(largest if 1e-290 < largest < 1e290 else 1, &exponent)
    sketches.gain = ldexp(1, -exponent)
    sketches.to_length = sketches.gain * sqrt(space.divisor) * (1 + LENGTH_MARGIN)
    for k in range(sketches.n_directions):
        vector = sketches.basis + k * pitch
        if k >= GAIN_SAMPLES:
            read_sample(space, k)
        shift_column(space, vector, vector)
        before = dot(vector, vector, pitch)
        for _round in range(2):
            for j in range(k):
                along = dot(vector, sketches.basis + j * pitch, pitch)
                for i in range(pitch):
                    vector[i] -= along * sketches.basis[j * pitch + i]
        after = dot(vector, vector, pitch)
        if ordinary(after) and after > DEPENDENT * before:
            along = 1 / sqrt(after)
            for i in range(pitch):
                vector[i] *= along
        else:
            memset(vector, 0, 8 * pitch)
        if stopped(space.team, 0, 0):
            return STOPPED
        if after > 0.5 * before:
            novel += 1
        if novel == k + 1 == TRIAL_DIRECTIONS:
            sketches.n_directions = 4       # the fewest that `add_products` takes
            break
    return OK


cdef inline bint round_column(const double* shifted, Py_ssize_t pitch, int16_t* out, Sketch* sketch) noexcept nogil:
    """False if the column is too large, or not finite.

    What an int32 lane meets is never longer than 32,767, so no sum of products overflows. With lanes across the
    centres that is the whole column, and otherwise a share of a stretch.
    """
    cdef Py_ssize_t k, i, start
    cdef double total = 0, longest = 1e-200     # not 0, since it divides
    cdef f64v x, scaled, biased, whole, rounder = splat_f64(ROUNDER)
    cdef f64v[4] squares, errors
    cdef u64v packed
    for start in range(ceil_div(pitch, STRETCH)):
        for k in range(4):
            squares[k] = splat_f64(0)
        for i in range(start * STRETCH // LANES16, min(pitch, (start + 1) * STRETCH) // LANES16):
            for k in range(4):
                x = (<const f64v*>shifted)[4 * i + k]
                squares[k] = rough_fma_f64(squares[k], x, x)
        total += sum_f64(squares[0] + squares[1] + squares[2] + squares[3])
        longest = max(longest, largest_f64(max_f64(squares[0] + squares[1], squares[2] + squares[3])))
    if not total < MOST_SQUARE:
        memset(out, 0, 2 * pitch)
        sketch.place_error = sketch.error = sketch.square = sketch.unit = NAN
        return False
    cdef double unit = sqrt(max(longest, total) if pitch <= PAIRED_ROWS else longest) / <double>LONGEST_ROUNDED
    cdef f64v inverse = splat_f64(1 / unit)
    for k in range(4):
        squares[k] = errors[k] = splat_f64(0)
    for i in range(pitch // LANES16):
        packed = splat_u64(0)
        for k in range(4):      # the order of rows within a vector is the same for every column
            scaled = (<const f64v*>shifted)[4 * i + k] * inverse
            biased = scaled + rounder
            whole = biased - rounder
            squares[k] = rough_fma_f64(squares[k], whole, whole)
            errors[k] = rough_fma_f64(errors[k], scaled - whole, scaled - whole)
            packed |= (<u64v>biased & 0xFFFF) << (16 * k)
        (<u64v*>out)[i] = packed
    sketch.unit = unit
    sketch.square = sum_f64(squares[0] + squares[1] + squares[2] + squares[3]) * unit * unit
    sketch.place_error = FLOAT32_ROUNDING * sqrt(total) + FLOAT32_UNDERFLOW
    sketch.error = sqrt(sum_f64(errors[0] + errors[1] + errors[2] + errors[3])) * unit + sketch.place_error
    return True


cdef inline void place_columns(const Space* space, const double* shifted, Py_ssize_t count, float* out) noexcept nogil:
    """Project some columns, a few hundred rows at a time, so that each part of the basis serves them all."""
    cdef const Sketches* sketches = space.sketches
    cdef double[PACK_COLUMNS][MAX_DIRECTIONS] places
    cdef const f64v* left[4]
    cdef const f64v* right[4]
    cdef Py_ssize_t start, i, j, k, n_vectors = space.pitch // LANES64, step = PROJECTION_ROWS // LANES64
    memset(places, 0, round_up(count, 4) * sizeof(places[0]))
    for start in range(ceil_div(n_vectors, step)):
        for j in range(ceil_div(count, 4)):
            for i in range(sketches.n_directions // 4):
                for k in range(4):
                    left[k] = <const f64v*>(shifted + min(4 * j + k, count - 1) * space.pitch)
                    right[k] = <const f64v*>(sketches.basis + (4 * i + k) * space.pitch)
                add_products(&left[0], &right[0], start * step, min(n_vectors, (start + 1) * step),
                             &places[4 * j][4 * i], MAX_DIRECTIONS, <const f64v*>NULL, FOUR)
    for j in range(count):
        for k in range(sketches.n_directions):
            out[j * sketches.n_directions + k] = <float>places[j][k]


cdef inline int sketch_columns(void* context, Py_ssize_t task, int worker) noexcept nogil:
    cdef Space* space = <Space*>context
    cdef Sketches* sketches = space.sketches
    cdef Py_ssize_t first = task * sketches.width, count = min(sketches.width, space.m - first), pitch = space.pitch
    cdef double* shifted = sketches.spare + worker * sketches.width * pitch
    cdef double* columns = space.copy + first * pitch if space.copy else shifted
    cdef Py_ssize_t j, i
    read_columns(space.table, 0, space.n, first, count, columns, pitch)
    for j in range(count):
        if space.narrow_copy != NULL:
            for i in range(space.n):
                space.narrow_copy[(first + j) * pitch + i] = <float>columns[j * pitch + i]
        shift_column(space, columns + j * pitch, shifted + j * pitch)
        if not round_column(shifted + j * pitch, pitch, sketches.rounded + (first + j) * pitch,
                            sketches.of + first + j):       # its place will rule nothing out, so the room is free
            read_column(space.table, 0, space.n, first + j, shifted + j * pitch)
            for i in range(space.n):
                if not isfinite(shifted[j * pitch + i]):
                    return NOT_FINITE
    if sketches.n_directions:
        place_columns(space, shifted, count, sketches.places + first * sketches.n_directions)
    return STOPPED if stopped(space.team, worker, 0) else OK


cdef inline double middle(double a, double b, double c) noexcept nogil:
    return max(min(a, b), min(max(a, b), c))


cdef inline void find_origin(const Space* space) noexcept nogil:
    """Subtracting it removes offsets, and what near-copies share. It is Tukey's ninther, row by row: the median of
    three medians of three columns, which a few outliers cannot move far."""
    cdef double[9][BLOCK] x
    cdef Py_ssize_t block, i, k, n_rows
    for block in range(ceil_div(space.n, BLOCK)):
        n_rows = min(BLOCK, space.n - block * BLOCK)
        for k in range(9):
            read_column(space.table, block * BLOCK, n_rows, sampled_column(space, k), &x[k][0])
        for i in range(n_rows):
            space.sketches.origin[block * BLOCK + i] = middle(
                middle(x[0][i], x[1][i], x[2][i]), middle(x[3][i], x[4][i], x[5][i]), middle(x[6][i], x[7][i], x[8][i]))


cdef inline int make_sketches(Space* space, Arena* arena) noexcept nogil:
    cdef Py_ssize_t pitch = space.pitch
    cdef Sketches* sketches = <Sketches*>take(arena, sizeof(Sketches))
    cdef int n_workers = max(1, min(team_size(space.team), MAX_WORKER_ROWS // pitch))
    if arena.failed:
        return NO_MEMORY
    memset(sketches, 0, sizeof(Sketches))
    space.sketches = sketches
    if space.n <= SHORT_ROWS:       # products then cost little more than projections
        space.batch = <double*>take(arena, 8 * BATCH * space.n)
    else:
        sketches.n_directions = round_up(min(MAX_DIRECTIONS, space.m // COLUMNS_PER_DIRECTION), 4)
    sketches.width = PACK_COLUMNS if pitch <= SHORT_PITCH else 16
    space.at_least = <double*>take(arena, 8 * space.m)
    sketches.of = <Sketch*>take(arena, space.m * sizeof(Sketch))
    sketches.places = <float*>take(arena, 4 * space.m * sketches.n_directions)
    sketches.rounded = <int16_t*>take(arena, 2 * space.m * pitch)
    sketches.origin = <double*>take(arena, 8 * space.n)
    sketches.basis = <double*>take(arena, 8 * max(sketches.n_directions, GAIN_SAMPLES) * pitch)
    sketches.spare = <double*>take(arena, 8 * n_workers * sketches.width * pitch)
    if pitch <= PAIRED_ROWS:
        sketches.batch_pairs = <uint32_t*>take(arena, 2 * BATCH * pitch)
    if reads_as_floats(space.table) and 4 * pitch * space.m <= MAX_COPY:
        space.narrow_copy = <float*>take(arena, 4 * pitch * space.m)
    elif by_rows(space.table) and 8 * pitch * space.m <= MAX_COPY:
        space.copy = <double*>take(arena, 8 * pitch * round_up(space.m, 16))
    if arena.failed:
        return NO_MEMORY
    memset(space.at_least, 0, 8 * space.m)
    if sketches.batch_pairs != NULL:
        memset(sketches.batch_pairs, 0, 2 * BATCH * pitch)
    find_origin(space)
    cdef int status = find_basis(space)
    if status != OK:
        return status
    return run(space.team, sketch_columns, space, ceil_div(space.m, sketches.width), n_workers)
