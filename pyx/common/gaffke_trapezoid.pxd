# A number U just above Gaffke's p-value K(mu), by the trapezoid rule, in time that is linear in the rows.
#
# docs/theory/gaffke.md proves it, and uses the same letters. Only `log_chernoff` and `log_trapezoid` bear on validity,
# and they hold for any positive mu, c and h. The rest chooses those three, so that U is close to K after few passes.
from libc.math cimport INFINITY, M_1_PI, M_PI, log, sqrt

from common.gaffke_products cimport NODES_AT_ONCE, Point, Products, Ratios, Rows, multiply_row, products_at, ratios_at
from common.gaffke_question cimport (
    LEAST_MEAN, UNIT_ROUNDOFF, Evidence, Question, clamp, rough_exp, least_limit, pick, rounding_allowance,
)
from common.lane_math cimport logarithm
from common.simd cimport abs_f64, at_least_f64, f64v, max_f64, min_f64, splat_f64, sqrt_f64, where_less


cdef extern from * nogil:
    # What ln U may lose, as shares of a budget that grows with u = ln(1 / level). A p-value's budget is 1.
    const double ALIASING_SHARE "0.0005"
    const double TAIL_SHARE "0.001"
    const double SEARCH_SHARE "0.0015"
    const double NEAR_SADDLE "0.15"     # standard deviations of the tilted sum
    const double LEAST_C "1e-303"

cdef enum:
    MOST_NODES = 256
    MOST_STEPS = 40         # towards the saddle; most take two
    MOST_ATTEMPTS = 12      # to meet the level; most take one


# A question, and how closely to answer it.
cdef struct Plan:
    Question question
    double tail, tolerance  # what ln U may lose to the nodes left out, and to those and the search together
    double deviations, scales       # the period 2 pi / h spans so many of each; see `step_for`

# The mean for which c is the saddle point, and what the rows' ratios say of K near it.
cdef struct Saddle:
    f64v c, mu
    f64v logarithms         # the sum of ln(c / (x + c))
    f64v B, D, C            # the sums of the squares, cubes and fourth powers of the b and 1
    f64v log_estimate       # of K
    # Moving mu by `unit` moves the tilted sum by 1, and ln K by `slope`.
    f64v unit, slope


cdef inline Plan plan_for(const Question* question) noexcept nogil:
    cdef double budget = 1 if question.is_test else min(max(1.5 * (question.u - 1), 1.0), 100.0)
    cdef double depth = -log(ALIASING_SHARE * budget), deviations = sqrt(2 * depth + 1.4)
    cdef Plan plan = Plan(question[0], TAIL_SHARE * budget, (TAIL_SHARE + SEARCH_SHARE) * budget, deviations,
                          max(0.7, depth + 0.3 - deviations))
    plan.question.u = max(question.u, 0.1)      # K has no saddle where it is 1; such a limit is above the mean anyway
    return plan


cdef inline f64v log_chernoff(f64v logarithms, f64v n_terms, f64v mu, f64v c) noexcept nogil:
    """The logarithm of the product of (mu + c) / (x + c), rounded up; or infinity, if mu or c is unfit."""
    cdef f64v g = (mu + c) / c, of_mean = n_terms * logarithm(g)
    cdef f64v bound = logarithms + of_mean + 1e-15 * (n_terms - logarithms + of_mean) + rounding_allowance(n_terms)
    cdef unsigned valid = (at_least_f64(mu, splat_f64(LEAST_C)) & at_least_f64(c, splat_f64(LEAST_C))
                           & at_least_f64(splat_f64(1e305), g))
    return pick(valid, bound, splat_f64(INFINITY))


cdef inline f64v log_trapezoid(const Rows* rows, f64v n, const Saddle* saddle, f64v mu, f64v h, double tolerance,
                               unsigned summing, f64v* loss) noexcept nogil:
    """ln U, or infinity. Each lane takes nodes until the `loss`, which the rest add to it, is within `tolerance`."""
    cdef f64v error = (16 * (n + 2) + MOST_NODES) * UNIT_ROUNDOFF, total = splat_f64(0.5), best = splat_f64(INFINITY)
    cdef f64v[NODES_AT_ONCE] squares    # of |phi|
    cdef f64v q, p, tail
    cdef Products products
    cdef Point point
    cdef unsigned valid
    cdef double m = 0
    cdef int k
    point.c, point.mu = saddle.c, mu
    while summing and m < MOST_NODES:
        for k in range(NODES_AT_ONCE):
            m += 1
            point.nodes[k] = m * h
        products = products_at(rows, &point)
        multiply_row(&products, splat_f64(1), &point)
        multiply_row(&products, -mu / saddle.c, &point)
        for k in range(NODES_AT_ONCE):
            squares[k] = 1 / (products.real[k] * products.real[k] + products.imaginary[k] * products.imaginary[k])
            total += products.real[k] * squares[k]
        q = sqrt_f64(squares[NODES_AT_ONCE - 1] / squares[NODES_AT_ONCE - 2]) + 2 * error
        p = 2 * (m - 1) * (1 - q) / (1 + q)
        tail = m * sqrt_f64(squares[NODES_AT_ONCE - 1]) * (1 + error) / (p - 1)
        summing &= at_least_f64(squares[NODES_AT_ONCE - 1], splat_f64(1e-300))      # or else a product overflowed
        valid = summing & at_least_f64(p, splat_f64(1.01))
        best = pick(valid, total + tail + m * error, best)
        loss[0] = pick(valid, tail / total, loss[0])
        summing &= ~(valid & at_least_f64(tolerance * total, tail))
    best *= h * M_1_PI
    valid = at_least_f64(best, splat_f64(1e-300)) & at_least_f64(splat_f64(1e300), best)
    return pick(valid, log_chernoff(saddle.logarithms, n + 1, mu, saddle.c) + logarithm(best), splat_f64(INFINITY))


cdef inline Saddle saddle_at(const Rows* rows, f64v n, f64v c) noexcept nogil:
    """There the b and 1 sum to 0, and b = 1 - g r. The ratio of x_0 is 1."""
    cdef Point point
    point.c = c
    cdef Ratios ratios = ratios_at(rows, &point)
    cdef f64v count = n + 2, g = count / (ratios.powers[0] + 1), g2 = g * g
    cdef f64v second = g2 * (ratios.powers[1] + 1), third = g2 * g * (ratios.powers[2] + 1)
    cdef f64v B = second - count, D = 3 * second - third - 2 * count
    cdef f64v C = 6 * second - 4 * third + g2 * g2 * (ratios.powers[3] + 1) - 3 * count
    cdef f64v inverse = 1 / B, skew = D * inverse * inverse
    cdef f64v log_estimate = (ratios.logarithms + (n + 1) * logarithm(g) - 0.5 * logarithm(2 * M_PI * B)
                              + 0.75 * C * inverse * inverse - 5.0 / 6 * skew * skew * B)
    return Saddle(c, c * (g - 1), ratios.logarithms, B, D, C, log_estimate, c * g / count,
                  max_f64(n / count - skew, splat_f64(0.05)))


cdef inline f64v first_c(const Evidence* evidence, f64v mu) noexcept nogil:
    """A guess at the saddle point for mu. It is right for a long column, and for a constant one."""
    cdef f64v lead = evidence.n * (1 - mu / evidence.mean)
    cdef f64v unit = 2 / (lead + sqrt_f64(lead * lead + 4 * (evidence.scatter + 1))), ratio = evidence.scatter * unit
    return mu * (ratio * ratio / (ratio + 2) + unit)


cdef inline Saddle find_saddle(const Rows* rows, const Evidence* evidence, const Question* question,
                               unsigned searching) noexcept nogil:
    """One near the test's mean, or near the limit. Newton's steps in ln c are kept in a bracket, for outliers' sake."""
    cdef f64v n = evidence.n, mu = splat_f64(question.mu), low = mu, high = mu, shift, step, depth, guess
    cdef double u = question.u, z = sqrt(2 * u) - 0.7       # roughly the normal quantile
    cdef Saddle saddle
    cdef int _step
    if not question.is_test:
        low, high = least_limit(evidence, u), evidence.top
        mu = max_f64(evidence.mean * rough_exp(-sqrt_f64(z * z * evidence.scatter + u * u) / n), low)
    low, high = max_f64(low / (n + 2), splat_f64(LEAST_C)), high * (n + 2)
    cdef f64v c = clamp(first_c(evidence, mu), low, high)
    for _step in range(MOST_STEPS):
        saddle = saddle_at(rows, n, c)
        shift = (mu - saddle.mu) / saddle.unit if question.is_test else (-u - saddle.log_estimate) / saddle.slope
        searching &= ~at_least_f64(NEAR_SADDLE * NEAR_SADDLE * saddle.B, shift * shift)
        if not searching:
            break
        if question.is_test:
            step = logarithm(mu / saddle.mu) * saddle.mu / saddle.unit
        else:       # this depth is close to a power of c
            depth = max_f64(0.3 - saddle.log_estimate, splat_f64(0.1))
            step = logarithm(depth / splat_f64(0.3 + u)) * depth / saddle.slope
        guess = c * rough_exp(step * (saddle.mu + c) / (c * saddle.B))
        low, high = where_less(shift, splat_f64(0), low, c), where_less(shift, splat_f64(0), c, high)
        if searching & (at_least_f64(low, guess) | at_least_f64(guess, high)):
            guess = pick(at_least_f64(low, guess) | at_least_f64(guess, high), sqrt_f64(low) * sqrt_f64(high), guess)
        c = pick(searching, guess, c)
    return saddle


cdef inline f64v step_for(const Saddle* saddle, const Plan* plan) noexcept nogil:
    """h, such that the tilted sum's density is small a period away: past its normal middle and its exponential tail."""
    cdef f64v deviation = sqrt_f64(saddle.B)
    cdef f64v scale = min_f64(sqrt_f64(sqrt_f64(saddle.C)), (abs_f64(saddle.D) + saddle.C / deviation) / saddle.B)
    cdef f64v period = (plan.deviations + NEAR_SADDLE) * deviation + plan.scales * max_f64(scale, splat_f64(0))
    return splat_f64(2 * M_PI) / period


cdef inline f64v by_trapezoid(const Rows* rows, const Evidence* evidence, const Plan* plan,
                              unsigned searching) noexcept nogil:
    """The value of each lane's answer."""
    cdef Saddle saddle = find_saddle(rows, evidence, &plan.question, searching)
    cdef f64v h = step_for(&saddle, plan), zero = splat_f64(0), best = zero, loss = zero, mu = saddle.mu
    if plan.question.is_test:
        mu = splat_f64(plan.question.mu)
        return max_f64(-log_trapezoid(rows, evidence.n, &saddle, mu, h, plan.tail, searching, &loss), zero)

    # Newton's steps in mu, at this c. The first starts from the estimate, and allows for the curvature of ln K.
    cdef f64v spare = -plan.question.u - saddle.log_estimate, shift = spare / saddle.slope, room
    cdef f64v aim = splat_f64(0.6 * plan.tolerance)     # the estimate has no loss, so U is mostly above it
    cdef unsigned proved
    cdef int _attempt
    spare += shift * shift / 2 * (1 / saddle.B + 1 / (evidence.n + 2))
    for _attempt in range(MOST_ATTEMPTS):
        mu = clamp(mu + (spare - aim) / saddle.slope * saddle.unit, mu / 2, 2 * mu)
        spare = -plan.question.u - log_trapezoid(rows, evidence.n, &saddle, mu, h, plan.tail, searching, &loss)
        proved = searching & at_least_f64(spare, zero)
        best = pick(proved, max_f64(mu, best), best)
        room = plan.tolerance - min_f64(loss, splat_f64(plan.tail))
        searching &= ~(proved & at_least_f64(room, spare))
        aim = room / 2
        if not searching:
            break
    return best


cdef inline f64v by_product(const Rows* rows, const Evidence* evidence, const Question* question,
                            f64v shrinking) noexcept nogil:
    """Each lane's value, from K <= prod (mu + c) / (x + c). With a tiny c and no x under mu, that is K."""
    cdef f64v n = evidence.n, zero = splat_f64(0), mu = splat_f64(question.mu)
    cdef Point point
    point.c = max_f64(1e-9 * (mu if question.is_test else evidence.least * shrinking), splat_f64(LEAST_C))
    cdef f64v logarithms = ratios_at(rows, &point).logarithms
    if question.is_test:
        return max_f64(-log_chernoff(logarithms, n, mu, point.c), zero)
    cdef f64v aim = -question.u - 2 * rounding_allowance(n - 2 * logarithms)
    mu = point.c * (rough_exp((aim - logarithms) / n) - 1)
    return pick(at_least_f64(splat_f64(-question.u), log_chernoff(logarithms, n, mu, point.c)), mu, zero)


cdef inline f64v values_from_rows(const Rows* rows, const Evidence* evidence, const Plan* plan,
                                  unsigned lanes) noexcept nogil:
    """The value of the answer in these lanes. The trapezoid rule would need many nodes where no x is under mu."""
    cdef const Question* question = &plan.question
    cdef f64v shrinking = rough_exp(splat_f64(-question.u) / evidence.n), values = splat_f64(0)
    cdef f64v highest = splat_f64(question.mu) if question.is_test else evidence.mean * shrinking
    cdef unsigned all_above = lanes & at_least_f64(evidence.least, max_f64(highest, splat_f64(LEAST_MEAN)))
    if lanes & ~all_above:
        values = by_trapezoid(rows, evidence, plan, lanes & ~all_above)
    if all_above:
        values = pick(all_above, by_product(rows, evidence, question, shrinking), values)
    return values
