# The passes over the rows that the trapezoid rule makes. docs/theory/gaffke.md uses the same letters.
#
# Short columns lie side by side, one in each lane. A long one is dealt to eight lanes, whatever the build, and its
# result then fills every lane. So it must be asked about the same point in every lane. NaN is a gap.
from libc.math cimport M_LN2

from common.gaffke_question cimport pick
from common.integers cimport ceil_div
from common.lane_math cimport logarithm, small_integer
from common.sample cimport Sample, View
from common.simd cimport (
    LANES64, at_least_f64, f64v, max_f64, min_f64, splat_f64, splat_u64, sum_eight, top_bits, u64v, where_equal,
)


cdef enum:
    NODES_AT_ONCE = 4
    ROWS_AT_ONCE = 512      # a product of so many mantissas cannot overflow


cdef struct Rows:
    View view
    const Sample* sample    # the singles of one long column; or NULL, and then the columns lie in a tile
    const double* tile
    Py_ssize_t n_rows, pitch
    int n_repeated          # besides those, each lane has so many x that come with their counts
    f64v repeated[3]
    f64v counts[3]

# Of r = c / (x + c), over the rows.
cdef struct Ratios:
    f64v powers[4]          # the sums of r to r^4
    f64v logarithms         # the sum of ln r

# The product of 1 + i b t over the rows, at each of some nodes t.
cdef struct Products:
    f64v real[NODES_AT_ONCE]
    f64v imaginary[NODES_AT_ONCE]

cdef struct Point:
    f64v c, mu
    f64v nodes[NODES_AT_ONCE]

# Eight running results for each of eight lanes.
cdef struct Partials:
    double of[8][8]

# It updates vector `v` of the partials.
ctypedef void (*Pass)(Partials* partials, int v, const Rows* rows, const Point* point) noexcept nogil


cdef inline Rows rows_of_tile(View view, const double* tile, Py_ssize_t n_rows, Py_ssize_t pitch) noexcept nogil:
    cdef Rows rows
    rows.view, rows.sample, rows.tile, rows.n_rows, rows.pitch, rows.n_repeated = view, NULL, tile, n_rows, pitch, 0
    return rows


cdef inline void sweep(const Rows* rows, Pass add, const Point* point, Partials* partials) noexcept nogil:
    """All the rows but the repeated ones."""
    cdef const Sample* sample = rows.sample
    if sample == NULL:
        add(partials, 0, rows, point)
        return
    cdef Rows some = rows_of_tile(rows.view, NULL, 0, 8)
    cdef Py_ssize_t chunk, band = 0, count = sample.n_singles
    cdef bint more = True
    cdef int v
    while more:
        more = sample.list_band != NULL and sample.list_band(sample.source, band, &count)
        band += 1
        for chunk in range(ceil_div(count, 8 * ROWS_AT_ONCE)):
            some.n_rows = min(<Py_ssize_t>ROWS_AT_ONCE, ceil_div(count, 8) - chunk * ROWS_AT_ONCE)
            for v in range(8 // LANES64):
                some.tile = sample.singles + 8 * ROWS_AT_ONCE * chunk + LANES64 * v
                add(partials, v, &some, point)


cdef inline f64v row_of(const Rows* rows, Py_ssize_t i) noexcept nogil:
    return ((<const f64v*>(rows.tile + i * rows.pitch))[0] - rows.view.end) * rows.view.scale


cdef inline f64v mantissa(f64v x) noexcept nogil:
    return <f64v>((<u64v>x & 0x000FFFFFFFFFFFFFULL) | 0x3FF0000000000000ULL)


cdef inline void add_ratios(Partials* partials, int v, const Rows* rows, const Point* point) noexcept nogil:
    """The partials are the four sums, and then the product of the r as a mantissa and an exponent."""
    cdef f64v[4] sums
    cdef f64v r, square, factor, c = point.c, product = (<f64v*>partials.of[4])[v]
    cdef u64v exponents = splat_u64(0)
    cdef Py_ssize_t i
    cdef int k
    for k in range(4):
        sums[k] = splat_f64(0)
    for i in range(rows.n_rows):
        r = c / (row_of(rows, i) + c)
        r, factor = max_f64(r, splat_f64(0)), min_f64(r, splat_f64(1))      # so a gap adds 0, and multiplies by 1
        square = r * r
        sums[0] += r
        sums[1] += square
        sums[2] += square * r
        sums[3] += square * square
        product *= mantissa(factor)
        exponents += <u64v>factor >> 52
    for k in range(4):
        (<f64v*>partials.of[k])[v] += sums[k]
    (<f64v*>partials.of[4])[v] = mantissa(product)
    (<f64v*>partials.of[5])[v] += small_integer(exponents + (<u64v>product >> 52)) - 1023.0 * (rows.n_rows + 1)


cdef inline f64v total_of(const Rows* rows, const double* partials) noexcept nogil:
    return (<const f64v*>partials)[0] if rows.sample == NULL else splat_f64(sum_eight(<const f64v*>partials))


cdef inline Ratios ratios_at(const Rows* rows, const Point* point) noexcept nogil:
    """For c of at least 1e-303, so that every r is a normal float."""
    cdef int j, k, v, n_vectors = 1 if rows.sample == NULL else 8 // LANES64
    cdef Partials partials
    cdef Ratios ratios
    cdef f64v r, term
    for k in range(6):
        for v in range(n_vectors):
            (<f64v*>partials.of[k])[v] = splat_f64(k == 4)
    sweep(rows, add_ratios, point, &partials)
    for v in range(n_vectors):
        (<f64v*>partials.of[4])[v] = logarithm((<f64v*>partials.of[4])[v]) + M_LN2 * (<f64v*>partials.of[5])[v]
    for k in range(4):
        ratios.powers[k] = total_of(rows, partials.of[k])
    ratios.logarithms = total_of(rows, partials.of[4])
    for j in range(rows.n_repeated):
        r, term = point.c / (rows.repeated[j] + point.c), rows.counts[j]
        ratios.logarithms += term * logarithm(r)
        for k in range(4):
            term *= r
            ratios.powers[k] += term
    return ratios


cdef inline void multiply_row(Products* products, f64v b, const Point* point) noexcept nogil:
    cdef f64v y, real
    cdef int k
    for k in range(NODES_AT_ONCE):
        y, real = b * point.nodes[k], products.real[k]
        products.real[k] -= products.imaginary[k] * y
        products.imaginary[k] += real * y


cdef inline void multiply_rows(Partials* partials, int v, const Rows* rows, const Point* point) noexcept nogil:
    """The partials are the real parts, and then the imaginary ones."""
    cdef Products products
    cdef f64v x
    cdef Py_ssize_t i
    cdef int k
    for k in range(NODES_AT_ONCE):
        products.real[k] = (<f64v*>partials.of[k])[v]
        products.imaginary[k] = (<f64v*>partials.of[NODES_AT_ONCE + k])[v]
    for i in range(rows.n_rows):
        x = row_of(rows, i)
        multiply_row(&products, where_equal(x, x, (x - point.mu) / (x + point.c), splat_f64(0)), point)
    for k in range(NODES_AT_ONCE):
        (<f64v*>partials.of[k])[v] = products.real[k]
        (<f64v*>partials.of[NODES_AT_ONCE + k])[v] = products.imaginary[k]


cdef inline void multiply(Products* products, Products other) noexcept nogil:
    cdef f64v real
    cdef int k
    for k in range(NODES_AT_ONCE):
        real = products.real[k]
        products.real[k] = real * other.real[k] - products.imaginary[k] * other.imaginary[k]
        products.imaginary[k] = real * other.imaginary[k] + products.imaginary[k] * other.real[k]


cdef inline void multiply_repeated(Products* products, f64v b, f64v count, const Point* point) noexcept nogil:
    """By squaring, which keeps sparse columns and near-copies cheap at any n."""
    cdef u64v bits = <u64v>(count + 4503599627370496.0)     # adding 2^52 leaves the count in the low bits
    cdef Products power, more
    cdef unsigned lanes
    cdef int k, bit = 0
    for k in range(NODES_AT_ONCE):
        power.real[k], power.imaginary[k] = splat_f64(1), b * point.nodes[k]
    while at_least_f64(count, splat_f64(1ULL << bit)):
        if bit > 0:
            multiply(&power, power)
        lanes, more = top_bits(bits << (63 - bit)), products[0]
        bit += 1
        if lanes:
            multiply(&more, power)
            for k in range(NODES_AT_ONCE):
                products.real[k] = pick(lanes, more.real[k], products.real[k])
                products.imaginary[k] = pick(lanes, more.imaginary[k], products.imaginary[k])


cdef inline Products products_of(const Partials* partials, int lane) noexcept nogil:
    """Of one lane, in every lane."""
    cdef Products products
    cdef int k
    for k in range(NODES_AT_ONCE):
        products.real[k] = splat_f64(partials.of[k][lane])
        products.imaginary[k] = splat_f64(partials.of[NODES_AT_ONCE + k][lane])
    return products


cdef inline Products products_at(const Rows* rows, const Point* point) noexcept nogil:
    cdef int j, k, v
    cdef Partials partials
    cdef Products products
    cdef f64v x
    for k in range(2 * NODES_AT_ONCE):
        for v in range(1 if rows.sample == NULL else 8 // LANES64):
            (<f64v*>partials.of[k])[v] = splat_f64(k < NODES_AT_ONCE)
    sweep(rows, multiply_rows, point, &partials)
    if rows.sample == NULL:
        for k in range(NODES_AT_ONCE):
            products.real[k] = (<f64v*>partials.of[k])[0]
            products.imaginary[k] = (<f64v*>partials.of[NODES_AT_ONCE + k])[0]
    else:
        products = products_of(&partials, 0)
        for j in range(1, 8):
            multiply(&products, products_of(&partials, j))
    for j in range(rows.n_repeated):
        x = rows.repeated[j]
        multiply_repeated(&products, (x - point.mu) / (x + point.c), rows.counts[j], point)
    return products
