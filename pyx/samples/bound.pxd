# A closed form U that is at least Gaffke's p-value at all the means that the hypothesis, the box and the ball allow.
#
# docs/theory/samples.md proves it, derives the rounding guard, and uses the same letters. A sample's value x, at the
# trial mean t, has v = c (x - t) and b = v / (1 + v). A sums ln(1 + v), and B and C sum b^2 and b^4.
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, M_PI, fabs, log, sqrt
from libc.string cimport memset

from common.integers cimport ceil_div
from common.lane_math cimport log_one_plus
from common.simd cimport LANES64, f64v, max_f64, min_f64, splat_f64, sum_eight
from samples.api cimport Cells, Tests

cdef enum:
    RUN = 8             # totals, which take the cells in turn, so that every build adds in the same order
    MOST_PARTS = 4      # vectors in a run, for the narrowest build
    GUARD_FACTOR = 64
    MOST_PRICES = 40

cdef enum:              # the sums over a sample's cells
    AT_L, AT_H, AT_AVERAGE, SLOPE, CURVATURE, WITHIN_CELLS, P, P_D, P_DD, FOURTH_POWERS, SENSITIVITY, N_SUMS

cdef enum:              # the lines that stand for A in a sample
    CHORD, TANGENT


# One sample, mirrored if its weight was negative: a value x of its cells is read as end + sign x.
cdef struct Term:
    const Cells* cells
    double end, sign
    double weight, a
    double l, h, average, least, greatest
    double[2] at_l, at_h        # of each line

cdef struct Hypothesis:
    Term* terms
    Py_ssize_t k
    double room, m, R
    double excess, variance     # of the estimate over theta; they only steer the search

# A choice of l or h for every sample: the total of the lines there, and the room that it takes beyond what there is.
cdef struct Corner:
    double total, overspent


cdef inline void open_hypothesis(Hypothesis* null, const Tests* tests, Py_ssize_t column) noexcept nogil:
    """`null.terms` must have space for k samples. `excess` is NaN if one of them is empty."""
    cdef double theta = tests.thetas[column], u = tests.ball_exponent
    cdef double total_weight = 0, q, sum_q = 0, sum_qq = 0, max_q = 0
    cdef Py_ssize_t s, place
    cdef Term* term
    null.k, null.room, null.excess, null.variance, null.m = tests.k, theta, -theta, 0, 0
    for s in range(null.k):
        term, place = &null.terms[s], column * null.k + s
        term.cells, term.weight = &tests.cells[place], fabs(tests.weights[place])
        term.l, term.h = tests.box_lower[place], tests.box_upper[place]
        term.end, term.sign, term.least, term.greatest = 0, 1, term.cells.least, term.cells.greatest
        if tests.weights[place] < 0:
            term.end, term.sign, term.least, term.greatest = 1, -1, 1 - term.greatest, 1 - term.least
            term.l, term.h = (1 - term.h) * (1 - DBL_EPSILON), (1 - term.l) * (1 + DBL_EPSILON)
        term.a, term.average = term.weight / term.cells.n, term.end + term.sign * term.cells.average
        total_weight += term.weight
        null.room -= term.weight * term.l
        null.excess += term.weight * term.average
        null.variance += term.a * term.a * term.cells.scatter
        q = term.a * term.a / 4
        sum_q, sum_qq, max_q = sum_q + q, sum_qq + q * q, max(max_q, q)
    null.R = sum_q + 2 * sqrt(u * sum_qq) + 2 * u * max_q
    null.room += DBL_EPSILON * (4 * null.k + 16) * (fabs(theta) + total_weight)
    for s in range(null.k):
        term = &null.terms[s]
        term.h = min(term.h, (term.l + null.room / term.weight) * (1 + 2 * DBL_EPSILON))
        null.m = max(null.m, term.a * term.h * (1 + 2 * DBL_EPSILON))


cdef inline void sum_cells(const Term* term, double c, double reach, bint tangents, double* sums) noexcept nogil:
    """`reach` is the greatest t at which the sample is read."""
    cdef f64v[N_SUMS][MOST_PARTS] lanes
    cdef f64v one = splat_f64(1), rate = splat_f64(c), end = splat_f64(term.end), sign = splat_f64(term.sign)
    cdef f64v count, mean, scatter, first, last, least, greatest, d, y, p, v, b_high, b_low, b_squared
    cdef const Cells* cells = term.cells
    cdef Py_ssize_t part, i
    for i in range(N_SUMS):
        memset(lanes[i], 0, RUN * sizeof(double))
    for i in range(ceil_div(<Py_ssize_t>cells.n_occupied, LANES64)):
        part = i % (RUN // LANES64)
        count, mean = (<const f64v*>cells.counts)[i], end + sign * (<const f64v*>cells.means)[i]
        first, last = end + sign * (<const f64v*>cells.leasts)[i], end + sign * (<const f64v*>cells.greatests)[i]
        least, greatest = min_f64(first, last), max_f64(first, last)
        scatter, d = rate * rate * (<const f64v*>cells.scatters)[i], rate * (mean - splat_f64(term.average))

        # For A, a cell's values stand at their mean. Taylor's theorem bounds what that gains.
        lanes[AT_L][part] += count * log_one_plus(rate * (mean - splat_f64(term.l)))
        lanes[AT_H][part] += count * log_one_plus(rate * (mean - splat_f64(term.h)))
        y = one / (one + rate * (least - splat_f64(reach)))
        lanes[WITHIN_CELLS][part] += scatter * y * y
        y = max_f64(y, one)
        lanes[SENSITIVITY][part] += count * (y * y) * (y * y) * y
        if tangents:
            lanes[AT_AVERAGE][part] += count * log_one_plus(d)
            lanes[SLOPE][part] += count / (one + d)
            y = one + rate * (mean - splat_f64(reach))
            lanes[CURVATURE][part] += count / (y * y)

        v = rate * (greatest - splat_f64(term.l))
        y = one / (one + v)
        p, b_high = y * y, v * y
        lanes[P][part] += p * count
        lanes[P_D][part] += p * count * d
        lanes[P_DD][part] += p * (count * d * d + scatter)
        v = rate * (least - splat_f64(term.h))
        b_low = v / (one + v)
        b_squared = max_f64(b_low * b_low, b_high * b_high)
        lanes[FOURTH_POWERS][part] += count * b_squared * b_squared
    for i in range(N_SUMS):
        sums[i] = sum_eight(lanes[i])


cdef inline Corner cheapest_corner(const Hypothesis* null, int line, double price) noexcept nogil:
    """If room could be bought at `price`."""
    cdef Corner corner = Corner(0, -null.room)
    cdef const Term* term
    cdef double needed
    cdef bint buys
    cdef Py_ssize_t s
    for s in range(null.k):
        term = &null.terms[s]
        needed = term.weight * (term.h - term.l)
        buys = term.at_h[line] + price * needed < term.at_l[line]
        corner.total += term.at_h[line] if buys else term.at_l[line]
        corner.overspent += needed if buys else 0
    return corner


cdef inline double least_total(const Hypothesis* null, int line) noexcept nogil:
    """At most the least total of the lines within the room: by duality, any price gives a lower bound.

    The next price is that at which the last corners on either side of the room cost the same.
    """
    cdef Corner found, over = cheapest_corner(null, line, 0), under = cheapest_corner(null, line, INFINITY)
    cdef double price, bound = over.total
    if over.overspent <= 0:
        return bound
    for _ in range(MOST_PRICES):
        price = max(0.0, (under.total - over.total) / (over.overspent - under.overspent))
        found = cheapest_corner(null, line, price)
        bound = found.total + price * found.overspent
        if bound > under.total + price * under.overspent - 1e-7:
            break
        if found.overspent > 0:
            over = found
        else:
            under = found
    return bound


cdef inline double log_bound_at(Hypothesis* null, double lam) noexcept nogil:
    """ln U, or infinity if rounding could matter. The room must be positive."""
    cdef double[N_SUMS] sums
    cdef double c, reach, V, n, rate = lam / null.m, within_cells = 0, rho = 0, B = 0, C = 0, guard = 0
    cdef bint tangents = null.k > 2
    cdef Term* term
    cdef Py_ssize_t s
    for s in range(null.k):     # a factor near 0 at the average would void the chords too, through the guard
        term = &null.terms[s]
        tangents = tangents and rate * term.a * (term.average - term.least) < 0.99
    for s in range(null.k):
        term = &null.terms[s]
        c, n, reach = rate * term.a, term.cells.n, max(term.h, term.average) if tangents else term.h
        sum_cells(term, c, reach, tangents, sums)
        term.at_l[CHORD], term.at_h[CHORD] = sums[AT_L], sums[AT_H]
        term.at_l[TANGENT] = sums[AT_AVERAGE] - c * sums[SLOPE] * (term.l - term.average)
        term.at_h[TANGENT] = sums[AT_AVERAGE] - c * sums[SLOPE] * (term.h - term.average)
        within_cells += sums[WITHIN_CELLS] / 2
        rho = max(rho, sums[CURVATURE] / n)
        B += (sums[P] * sums[P_DD] - sums[P_D] * sums[P_D]) / n
        C += sums[FOURTH_POWERS]
        V = c * max(term.greatest, term.h)
        guard += (DBL_EPSILON * (null.k + 32) * (1 + V) + c * term.cells.blur) * (1 + V) ** 2 * sums[SENSITIVITY]
    guard *= GUARD_FACTOR
    if not guard < 1:
        return INFINITY

    cdef double A = least_total(null, CHORD), g = lam / (1 - lam)
    if tangents:
        A = max(A, least_total(null, TANGENT) - rho * null.R * rate * rate / 2 * (1 + guard))
    A -= within_cells + guard
    B, C = max(0.0, B - guard) + 1 + g * g, C + guard + 1 + (g * g) * (g * g)
    return -A - log(max(1.0, 2 * M_PI * (1 - lam) * (1 - lam) * (B - 1.5 * C / B))) / 2
