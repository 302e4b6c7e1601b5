# A closed form U that is at least Gaffke's p-value K(mu), for any tilt lam between 0 and 1, from a column's summary.
#
# docs/theory/gaffke.md proves it, and uses the same letters. With v = lam (x / mu - 1) and b = v / (1 + v),
# A sums ln(1 + v), and G, B and C sum b, b^2 and b^4. U stays valid if A or B is lowered or C is raised.
from libc.math cimport INFINITY, M_PI

from common.gaffke_question cimport (
    UNIT_ROUNDOFF, Answer, Evidence, Question, clamp, each, rough_exp, least_limit, pick, rounding_allowance,
)
from common.lane_math cimport logarithm
from common.simd cimport LANES64, abs_f64, at_least_f64, f64v, max_f64, min_f64, splat_f64, sqrt_f64, where_less
from common.summary cimport N_POWERS, SHIFT_ROUNDINGS


cdef extern from * nogil:
    # The next two are shares of u = ln(1 / level). A width changes by about half as much.
    const double TIGHT_SLACK "0.006"        # what the closed form may lose and still be final
    const double SEARCH_TOLERANCE "0.001"
    const double TILT_TOLERANCE "5e-5"      # what a p-value may lose to its tilt, in its logarithm
    const double GREATEST_TILT "0.999"      # also the best for nearly constant columns
    const double ZERO_PVALUE "746"          # exp(-u) is 0 from here on, so no more work could lower it
    const double SUM_ERROR "1e-13"      # what the rounding guard allows for, relative to the magnitudes of the terms
    const double LEAST_MEAN_FOR_SUMS "1e-30"    # below it, powers that underflowed could matter

cdef enum:
    MOST_EVALUATIONS = 30


# A summary in each lane, on the scale of x.
cdef struct PowerSums:
    Evidence evidence
    int order               # how many of the sums are known: 8, or 4
    f64v pivot, radius, roundings
    f64v sums[N_POWERS]

# The rows' part of the sums.
cdef struct Terms:
    f64v A, B, C, G
    f64v B_high             # B without its rounding down; it only steers
    f64v A_loss             # how far A may have been lowered
    unsigned valid          # the lanes where the rounding guard holds

cdef struct Evaluation:
    f64v log_bound          # ln U; infinite if void
    # Estimates of how far ln U is above ln K, for three reasons. They affect tightness only.
    f64v sums_loss, shape_loss, tilt_loss
    f64v next_tilt


cdef inline Terms terms_at(const PowerSums* column, f64v mu, f64v lam) noexcept nogil:
    """Taylor's polynomials in v, each with its remainder at its worst."""
    cdef f64v[N_POWERS + 1] V
    cdef f64v s = lam / mu, offset = column.pivot - mu, t = s * (column.radius + abs_f64(offset))
    cdef f64v power = s, zero = splat_f64(0), squares
    cdef Terms terms
    cdef int first, k
    V[0] = column.evidence.n
    for k in range(N_POWERS):
        V[k + 1] = column.sums[k] * power
        power *= s
    for first in range(N_POWERS):       # as in `shift_sums`
        for k in range(N_POWERS, first, -1):
            V[k] += (s * offset) * V[k - 1]

    # The rounding guard. V[k] errs by at most `guard` t^k; the scaling above rounds no more often than a shift.
    cdef f64v guard = V[0] * max_f64((column.roundings + 2 * SHIFT_ROUNDINGS) * UNIT_ROUNDOFF, splat_f64(SUM_ERROR))
    cdef f64v t4 = (t * t) * (t * t), of_logs = 10 * guard * (t + t4 * t4), of_squares = 100 * guard * (t * t + t4 * t4)
    cdef f64v last = V[8] + guard * (t4 * t4) if column.order == 8 else V[4] + guard * t4
    cdef f64v least = min_f64(s * (column.evidence.least - mu), zero)
    cdef f64v greatest = max_f64(s * (column.evidence.top - mu), zero)
    cdef f64v reach
    if column.order == 4:       # such summaries do not keep the extremes
        reach = sqrt_f64(sqrt_f64(last))
        least, greatest = max_f64(least, -reach), min_f64(greatest, reach)
    cdef f64v y = 1 / (1 + least), z = 1 / (1 + greatest)

    terms.A, squares, terms.G = V[1] - V[2] / 2 + V[3] / 3, V[2] - 2 * V[3], V[1] - V[2] + V[3]
    if column.order == 8:
        terms.A += -V[4] / 4 + V[5] / 5 - V[6] / 6 + V[7] / 7
        squares += 3 * V[4] - 4 * V[5] + 5 * V[6] - 6 * V[7]
        terms.G += -V[4] + V[5] - V[6] + V[7]
        terms.C = V[4] - 4 * V[5] + 10 * V[6] - 20 * V[7] + last * y * (20 + y * (10 + y * (4 + y))) + of_squares
    else:
        terms.C = last * (y * y) * (y * y) + of_squares
    cdef double order = column.order
    terms.A -= last * y * (1 / order) + of_logs
    terms.B = max_f64(zero, squares + last * z * (order - 2 + z) - of_squares)
    terms.G -= last * y
    terms.B_high = max_f64(terms.B, squares + last * y * (order - 2 + y))
    terms.A_loss = last * (y - z) * (1 / order) + of_logs
    terms.valid = at_least_f64(splat_f64(4), t) & at_least_f64(mu, splat_f64(LEAST_MEAN_FOR_SUMS))
    return terms


cdef inline Evaluation closed_form(const PowerSums* column, f64v mu, f64v lam, bint tilt_moves) noexcept nogil:
    cdef Terms rows = terms_at(column, mu, lam)
    # Two more b join those of the rows: 1, and -odds.
    cdef f64v odds = lam / (1 - lam), square = odds * odds
    cdef f64v G = rows.G + 1 - odds, B = rows.B + 1 + square, C = rows.C + 1 + square * square
    cdef f64v B_high = rows.B_high + 1 + square
    cdef f64v spread = max_f64(2 * M_PI * (1 - lam) * (1 - lam) * (B - 1.5 * C / B), splat_f64(1))
    cdef unsigned valid = rows.valid & at_least_f64(splat_f64(1e300), abs_f64(rows.A + B + C))
    cdef Evaluation found
    found.log_bound = pick(valid, rounding_allowance(column.evidence.n) - rows.A - 0.5 * logarithm(spread),
                           splat_f64(INFINITY))
    found.sums_loss = rows.A_loss + 0.5 * logarithm(B_high / B)
    if tilt_moves:
        found.shape_loss, found.tilt_loss = (C - 1) / (B * B), G * G / (2 * B_high)
    else:       # with a tilt of 1, exp(-A) is K but for the chance that the rows' sum of b E is negative
        found.shape_loss, found.tilt_loss = rough_exp(-rows.G / sqrt_f64(rows.B_high)), (1 - lam) * abs_f64(rows.G)
    found.next_tilt = clamp(lam * (1 + G / B_high), lam / 2, min_f64((1 + lam) / 2, splat_f64(GREATEST_TILT)))
    found.next_tilt = pick(valid, found.next_tilt, 0.7 * lam) if tilt_moves else lam
    return found


cdef inline void keep_better(Answer* answers, unsigned lanes, f64v value, const Evaluation* found, f64v spare,
                             f64v u) noexcept nogil:
    cdef f64v sums_loss = found.sums_loss + found.tilt_loss     # poor sums also keep the tilt from its best
    cdef f64v slack = sums_loss + found.shape_loss + spare
    cdef unsigned tight = at_least_f64(TIGHT_SLACK * u, slack)
    cdef int k
    for k in range(LANES64):
        if lanes >> k & 1 and each(&value)[k] > answers[k].value:
            answers[k] = Answer(each(&value)[k], each(&slack)[k], each(&sums_loss)[k],
                                answers[k].tight or tight >> k & 1)


cdef inline void search_closed_form(const PowerSums* column, double u, bint tilt_moves, unsigned searching,
                                    Answer* answers) noexcept nogil:
    cdef const Evidence* evidence = &column.evidence
    cdef f64v least = least_limit(evidence, u), lam = splat_f64(GREATEST_TILT), one = splat_f64(1), spare, step
    # A normal approximation, in the logarithm of the mean.
    cdef f64v mu = max_f64(evidence.mean * rough_exp(-sqrt_f64(2 * u * (evidence.scatter + 1)) / evidence.n), least)
    cdef Evaluation found
    cdef unsigned proved, valid
    cdef int _evaluation
    if tilt_moves:
        lam = min_f64(mu / evidence.mean * sqrt_f64(splat_f64(2 * u) / (evidence.scatter + 1)), splat_f64(0.5))
    for _evaluation in range(MOST_EVALUATIONS):
        found = closed_form(column, mu, lam, tilt_moves)
        spare = -u - found.log_bound
        proved, valid = at_least_f64(spare, splat_f64(0)), at_least_f64(spare, splat_f64(-1e300))
        keep_better(answers, searching & proved, mu, &found, spare, splat_f64(u))
        searching &= ~(proved & at_least_f64(splat_f64(SEARCH_TOLERANCE * u),
                                             spare + found.tilt_loss if tilt_moves else spare))
        if not tilt_moves:
            searching &= valid
        if not searching:
            return
        step = (spare - SEARCH_TOLERANCE / 2 * u) / (evidence.n * lam)
        mu, lam = pick(valid, max_f64(mu * rough_exp(clamp(step, -one, one)), least), mu), found.next_tilt


cdef inline void test_closed_form(const PowerSums* column, f64v mu, bint tilt_moves, unsigned searching,
                                  Answer* answers) noexcept nogil:
    cdef f64v n = column.evidence.n, ratio = mu / column.evidence.mean, lam = splat_f64(GREATEST_TILT), u
    cdef f64v squares = column.evidence.scatter + n * (1 - ratio) * (1 - ratio) + ratio * ratio
    cdef Evaluation found
    cdef unsigned settled
    cdef int _evaluation
    if tilt_moves:
        lam = min_f64(ratio * (n * (1 - ratio) + sqrt_f64(squares)) / squares, splat_f64(0.5))
    for _evaluation in range(MOST_EVALUATIONS):
        found = closed_form(column, mu, lam, tilt_moves)
        u = -found.log_bound
        keep_better(answers, searching, u, &found, splat_f64(0),
                    where_less(u, splat_f64(ZERO_PVALUE), u, splat_f64(INFINITY)))
        settled = at_least_f64(splat_f64(TILT_TOLERANCE), found.tilt_loss) & at_least_f64(u, splat_f64(-1e300))
        settled |= at_least_f64(u, splat_f64(ZERO_PVALUE)) | at_least_f64(splat_f64(0), abs_f64(found.next_tilt - lam))
        searching &= ~settled
        if not searching:
            return
        lam = found.next_tilt


cdef inline void ask_closed_form(const PowerSums* column, const Question* question, unsigned lanes,
                                 Answer* answers) noexcept nogil:
    """Improve the answers of these lanes: at the best tilt, and for nearly constant columns at the greatest."""
    cdef const Evidence* evidence = &column.evidence
    cdef f64v mu = splat_f64(question.mu), u = splat_f64(question.u)
    cdef bint tilt_moves
    cdef int k
    if question.is_test:
        u = evidence.n * (1 - mu / evidence.mean)
    for tilt_moves in (True, False):
        if lanes and question.is_test:
            test_closed_form(column, mu, tilt_moves, lanes, answers)
        elif lanes:
            search_closed_form(column, question.u, tilt_moves, lanes, answers)
        lanes &= at_least_f64(2 * u, evidence.scatter)
        for k in range(LANES64):
            lanes &= ~(answers[k].tight << k)
