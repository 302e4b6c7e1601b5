# Gaffke's confidence limit and p-value for the mean of i.i.d. values in a known range. See docs/theory/gaffke.md.
#
# Short columns go to `answer_from_tile`. For others, ask `answer_from_summaries` first. If an answer is not `tight`
# and the rows can be read again, pass it on to `answer_from_sample`. Every answer is valid: a limit is always a mean at
# which a bound on K was evaluated as at most the level, so safety never depends on a search.
from libc.math cimport INFINITY, sqrt

from common.binomial cimport binomial_lower, log_binomial_tail
from common.gaffke_closed_form cimport PowerSums, ask_closed_form
from common.gaffke_products cimport Rows, row_of, rows_of_tile
from common.gaffke_question cimport LEAST_MEAN, Answer, Evidence, Question, each, final_answer, no_answer
from common.gaffke_trapezoid cimport Plan, values_from_rows
from common.sample cimport Sample, View, sample_of_counts, seen, top_of
from common.simd cimport ALL_LANES, LANES64, f64v, max_f64, min_f64, splat_f64, sqrt_f64, where_equal
from common.summary cimport N_POWERS, Range, Summary, counted_value, is_counted


cdef enum:
    FEW_ROWS = 64           # up to here the rows are cheap, and the closed form seldom tight


cdef inline bint is_nearly_one(const Evidence* evidence, int lane, double mu) noexcept nogil:
    """Whether to give the p-value 1: the mean is at most mu, or every x is so near mu that K is over 0.99.

    The trapezoid rule would take all its nodes to show that. With S the sum of E (x / mu - 1), K is the mean of
    exp(-max(S, 0)). So -ln K is at most the mean of S, plus half of its standard deviation.
    """
    cdef double mean = each(&evidence.mean)[lane], n = each(&evidence.n)[lane], lead = mean / mu - 1
    return mean <= mu or n * lead + (sqrt(each(&evidence.scatter)[lane]) * mean / mu + sqrt(n) * lead) / 2 < 0.01


cdef inline Answer ask_plainly(const Evidence* evidence, int lane, const Question* question) noexcept nogil:
    """Tight in the cases that need no work: no rows, no x above 0, or a test whose outcome is plain."""
    cdef double top = each(&evidence.top)[lane]
    if each(&evidence.n)[lane] == 0:
        return final_answer(0)
    if question.is_test and (question.mu < 0 or (question.mu == 0 and top > 0)):
        return final_answer(INFINITY)
    if top <= LEAST_MEAN or (question.is_test and is_nearly_one(evidence, lane, question.mu)):
        return final_answer(0)
    return no_answer()


cdef inline Answer ask_binomial(double n, double largest, double wins, double zeros,
                                const Question* question) noexcept nogil:
    """K is a binomial tail if every x is 0 or the largest. A test may drop those that equal mu."""
    if not question.is_test:
        return final_answer(largest * binomial_lower(wins, n, question.u))
    cdef double rate = question.mu / largest
    if rate >= 1:
        return final_answer(0)
    cdef double log_bound = log_binomial_tail(zeros, wins + zeros, 1 - rate, rate)
    # A rate of 1/2, which is the sign test's, was not rounded.
    return final_answer(-log_bound - (0 if rate == 0.5 else 1e-15 * n))


cdef inline Answer ask_if_binomial(const Sample* sample, const Question* question) noexcept nogil:
    cdef int k, top = top_of(sample, question.view)
    cdef double x, zeros = 0
    if sample.counts[0] + sample.counts[1] + sample.counts[2] < sample.n:
        return no_answer()
    for k in range(3):
        x = seen(question.view, sample.repeated[k])
        if k == top or sample.counts[k] == 0 or (question.is_test and x == question.mu):
            continue
        if x != 0:
            return no_answer()
        zeros += sample.counts[k]
    return ask_binomial(sample.n, seen(question.view, sample.repeated[top]), sample.counts[top], zeros, question)


cdef inline void ask_rows(const Rows* rows, const Evidence* evidence, const Plan* plan, unsigned lanes,
                          Answer* answers) noexcept nogil:
    if not lanes:
        return
    cdef f64v values = values_from_rows(rows, evidence, plan, lanes)
    cdef int k
    for k in range(LANES64):
        if lanes >> k & 1:
            answers[k] = final_answer(each(&values)[k])


cdef inline void answer_from_tile(const double* tile, Py_ssize_t n_rows, Py_ssize_t pitch, int count, const Plan* plan,
                                  Answer* answers) noexcept nogil:
    """For up to LANES64 columns, of at most FEW_ROWS rows that are `pitch` apart."""
    cdef const Question* question = &plan.question
    cdef Rows rows = rows_of_tile(question.view, tile, n_rows, pitch)
    cdef f64v zero = splat_f64(0), one = splat_f64(1), n = zero, total = zero, least = splat_f64(INFINITY), top = zero
    cdef f64v x, share, squares = zero, wins = zero, zeros = zero, plain = zero
    cdef f64v tie = splat_f64(question.mu if question.is_test else 0)
    cdef unsigned lanes = 0
    cdef Py_ssize_t i
    cdef int k
    for i in range(n_rows):
        x = row_of(&rows, i)
        n += where_equal(x, x, one, zero)
        total += max_f64(x, zero)
        least, top = min_f64(x, least), max_f64(x, top)
    cdef f64v unit = n / total
    for i in range(n_rows):
        x = row_of(&rows, i)
        share = x * unit - 1
        squares += max_f64(share * share, zero)
        wins += where_equal(x, top, one, zero)
        zeros += where_equal(x, zero, one, zero)
        plain += where_equal(x, tie, one, zero)
    plain = wins + zeros + (plain if question.is_test else zero)
    cdef Evidence evidence = Evidence(n, min_f64(total / n, top), least, top, squares)
    for k in range(count):
        answers[k] = ask_plainly(&evidence, k, question)
        if not answers[k].tight and each(&plain)[k] == each(&n)[k]:
            answers[k] = ask_binomial(each(&n)[k], each(&top)[k], each(&wins)[k], each(&zeros)[k], question)
        lanes |= (not answers[k].tight) << k
    ask_rows(&rows, &evidence, plan, lanes, answers)


cdef inline void load_summaries(PowerSums* columns, const Summary* summaries, int count, const Range* ends,
                                View view) noexcept nogil:
    """Lanes past `count` repeat the last."""
    cdef Evidence* evidence = &columns.evidence
    cdef const Summary* summary
    cdef double first, last, total
    cdef int j, k
    for k in range(LANES64):
        summary = summaries + min(k, count - 1)
        first, last = seen(view, summary.least), seen(view, summary.greatest)
        each(&evidence.n)[k], each(&columns.pivot)[k] = summary.n, seen(view, summary.pivot)
        each(&evidence.least)[k], each(&evidence.top)[k] = min(first, last), max(first, last)
        each(&columns.radius)[k], each(&columns.roundings)[k] = summary.magnitude, summary.roundings
        for j in range(N_POWERS):
            each(&columns.sums[j])[k] = -summary.sums[j] if view.scale < 0 and j % 2 == 0 else summary.sums[j]
        each(&evidence.mean)[k] = each(&columns.pivot)[k] + each(&columns.sums[0])[k] / summary.n
        if is_counted(summary):     # so that a tie with the null is seen as one
            total = 0
            for j in range(3):
                total += summary.counts[j] * seen(view, counted_value(ends, j))
            each(&evidence.mean)[k] = total / summary.n
    columns.radius = sqrt_f64(sqrt_f64(sqrt_f64(columns.radius / evidence.n)))
    # A mean far below the pivot is lost to rounding, but it cannot be less than the top's share.
    evidence.mean = max_f64(evidence.mean, evidence.top / evidence.n)
    cdef f64v squares = max_f64(columns.sums[1] - columns.sums[0] * columns.sums[0] / evidence.n, splat_f64(0))
    evidence.scatter = min_f64(squares / evidence.mean / evidence.mean, evidence.n * evidence.n)


cdef inline Answer answer_from_sample(const Sample* sample, const Summary* summary, const Range* ends, const Plan* plan,
                                      Answer best) noexcept nogil:
    """The best that can be done, and at least `best`, which the summary gave."""
    cdef Rows rows = rows_of_tile(plan.question.view, NULL, 0, 0)
    cdef Answer[8] found
    cdef PowerSums column
    cdef int j
    found[0] = ask_if_binomial(sample, &plan.question)
    if not found[0].tight:
        rows.sample, rows.n_repeated = sample, 3
        for j in range(3):
            rows.repeated[j] = splat_f64(seen(rows.view, sample.repeated[j]))
            rows.counts[j] = splat_f64(sample.counts[j])
        load_summaries(&column, summary, 1, ends, rows.view)
        ask_rows(&rows, &column.evidence, plan, ALL_LANES, found)       # the lanes share the rows, so all must search
    return final_answer(max(found[0].value, best.value))


cdef inline void answer_from_summaries(const Summary* summaries, int count, int order, const Range* ends,
                                       const Plan* plan, Answer* answers) noexcept nogil:
    """For up to LANES64 summaries, whose first `order` power sums are known. `answers` has room for LANES64.

    If an answer is not tight and the rows are gone, the moment bound may be better; the better of the two is valid.
    """
    cdef const Question* question = &plan.question
    cdef PowerSums columns
    cdef Rows rows = rows_of_tile(question.view, NULL, 0, 0)
    cdef Sample sample
    cdef unsigned counted = 0, others = 0
    cdef int j, k
    columns.order, rows.n_repeated = order, 3
    load_summaries(&columns, summaries, count, ends, question.view)
    for j in range(3):
        rows.repeated[j], rows.counts[j] = splat_f64(seen(question.view, counted_value(ends, j))), splat_f64(0)
    for k in range(LANES64):
        answers[k] = ask_plainly(&columns.evidence, k, question) if k < count else final_answer(0)
        if answers[k].tight:
            continue
        if not is_counted(summaries + k):
            others |= 1 << k
            continue
        sample = sample_of_counts(summaries + k, ends)
        answers[k] = ask_if_binomial(&sample, question)
        counted |= (not answers[k].tight) << k
        for j in range(3):
            each(&rows.counts[j])[k] = summaries[k].counts[j]
    ask_rows(&rows, &columns.evidence, plan, counted, answers)
    ask_closed_form(&columns, question, others, answers)
    for k in range(count):
        if others >> k & 1 and summaries[k].n <= FEW_ROWS:
            answers[k].tight = False
