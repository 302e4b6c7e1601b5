"""The bound on a weighted sum of means: its kernel, its rounding, and its coverage."""

import itertools
import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from helpers import multisets, on_every_build
from numpy.testing import assert_array_equal
from scipy.optimize import differential_evolution
from scipy.special import softmax
from scipy.stats import multinomial

import suprema as sp
from suprema import reference
from suprema._core.parallel import Schedule
from suprema.certify._means.sum_of_means import Region, Samples, SumOfMeans
from suprema.certify._multiple import equally

ALPHA = 0.05
DRAWS = {
    "coins": lambda rng, n: 1.0 * (rng.random(n) < rng.random()),
    "tenths": lambda rng, n: rng.binomial(10, rng.random(), n) / 10,
    "uniform": lambda rng, n: rng.random(n),
    "skewed": lambda rng, n: rng.random(n) ** 12,
    "near 1": lambda rng, n: 1 - 1e-9 * rng.random(n),
}
EXACT_CELLS = ["coins", "tenths"]  # no cell has two different values


def region_of(samples, alpha=ALPHA):
    return Region([Samples.of(x[None, None], Schedule(1)) for x in samples], -math.log(alpha))


def log_bound(region, weights, theta, logit=math.nan):
    return region.log_pvalues(weights, np.array([theta]), np.array([logit]))[0] + math.log(0.95)


def lower_limits(samples, weights, alpha):
    """A sample has a column for each problem."""
    parts = [Samples.of(x.T[:, None], Schedule(1)) for x in samples]
    return SumOfMeans(parts, weights, 0, sum(weights), "lower").limits(equally(alpha, 1)).lower


def mirrored(samples, weights, region):
    """The same problem with positive weights."""
    lower, upper = region.lower[0], region.upper[0]
    box = np.where(weights < 0, [1 - upper, 1 - lower], [lower, upper])
    return [x if w > 0 else 1 - x for x, w in zip(samples, weights, strict=True)], np.abs(weights), box


def problem(rng, draw, k, most_rows):
    samples = [DRAWS[draw](rng, rng.integers(1, most_rows)) for _ in range(k)]
    weights, region = rng.uniform(0.2, 1, k) * rng.choice([-1, 1], k), region_of(samples)
    values, sizes, box = mirrored(samples, weights, region)
    least, estimate = sizes @ box[0], sizes @ [x.mean() for x in values]
    return samples, weights, region, estimate - rng.uniform(0.2, 0.9) * (estimate - least) / math.sqrt(k)


@pytest.mark.parametrize("draw", DRAWS)
@pytest.mark.parametrize("k", [1, 2, 3, 12])
def test_the_kernel_matches_its_twin(rng, build, draw, k):
    for _ in range(8):
        samples, weights, region, theta = problem(rng, draw, k, 300)
        if draw == "near 1" and (weights < 0).all():  # its sum is then within the absolute allowance for rounding
            continue
        logit = rng.uniform(-4, -1)
        found = log_bound(region, weights, theta, logit)
        twin = reference.sum_of_means_log_bound(
            *mirrored(samples, weights, region), ALPHA, theta, 1 / (1 + math.exp(-logit))
        )
        slack = 1e-7 if draw in EXACT_CELLS else 0.2
        assert min(twin, 0) - 1e-12 <= found <= min(twin, 0) + slack


@pytest.mark.parametrize("draw", ["coins", "tenths", "uniform", "skewed"])
@pytest.mark.parametrize("k", [1, 2, 3, 12])
@pytest.mark.parametrize("alpha", [ALPHA, 0.5])
def test_the_searches_come_near_the_twin(rng, draw, k, alpha):
    samples, weights, *_ = problem(rng, draw, k, 200)
    region = region_of(samples, alpha)
    values, sizes, box = mirrored(samples, weights, region)
    twin = reference.sum_of_means_lower(values, sizes, box, alpha, 1)
    loss = (twin - region.lower_limits(weights, -math.log(alpha))[0]) / (sizes @ [x.mean() for x in values] - twin)
    if alpha == ALPHA:
        assert -1e-4 < loss < (0.002 if draw in EXACT_CELLS else 0.02)
    else:  # so near the estimate U has two minima in lam, and the twin may find the worse
        assert loss < 0.06


def test_every_build_and_any_threads_give_the_same_bits(rng):
    values, strata = rng.random((3000, 40)) ** 3, rng.integers(0, 12, 3000)

    def found(workers=1):
        result = sp.compare(values, 0.23, strata=strata, workers=workers)
        return [result.lower, result.upper, result.pvalues]

    for other in [*on_every_build(found), found(workers=3)]:
        assert_array_equal(other, found())


def exact_gaffke(rows, m):
    """P(sum of E y <= m E), by the recursion in docs/theory/gaffke.md."""
    gains, losses = [y for y in rows if y > 0], [m, *(-y for y in rows if y < 0)]
    cells = [0] + [1] * len(losses)
    for gain in gains:
        for j, loss in enumerate(losses, 1):
            cells[j] = (loss * cells[j] + gain * cells[j - 1]) / (gain + loss)
    return cells[-1]


@pytest.mark.parametrize("draw", ["coins", "uniform", "skewed"])
@pytest.mark.parametrize(("k", "most_rows"), [(2, 8), (2, 60), (3, 40), (12, 25)])
def test_the_bound_is_above_gaffkes_pvalue_at_all_the_means_allowed(rng, draw, k, most_rows):
    """The worst means are sought among those on the hypothesis's boundary, in the box and the ball."""
    samples, weights, region, theta = problem(rng, draw, k, most_rows)
    found, (values, sizes, box) = log_bound(region, weights, theta), mirrored(samples, weights, region)
    n, averages = np.array([len(x) for x in values]), np.array([x.mean() for x in values])
    q, u = (sizes / n) ** 2 / 4, math.log(100 / ALPHA)
    radius = q.sum() + 2 * math.sqrt(u * (q @ q)) + 2 * u * q.max() if k > 2 else math.inf

    def pvalue(means):
        if ((means < box[0]) | (means > box[1])).any() or 4 * (n * q) @ (averages - means) ** 2 > radius:
            return 0
        rows = np.concatenate([w * (x - mean) / len(x) for x, w, mean in zip(values, sizes, means, strict=True)])
        return exact_gaffke(rows.tolist(), (sizes / n * means).max())

    means = box[0] + (averages - box[0]) * (theta - sizes @ box[0]) / (sizes @ (averages - box[0]))
    worst = pvalue(means)
    for _ in range(40):
        step = rng.normal(0, 0.3, k) * (box[1] - box[0]) * (rng.random(k) < 2 / k)
        moved = means + step - (sizes @ step) * (step != 0) / max(sizes @ (step != 0), 1e-9)
        worst, means = max((worst, means), (pvalue(moved), moved), key=lambda pair: pair[0])
    assert 0 < worst <= math.exp(found)


def precise_log_bound(samples, weights, region, theta, logit):
    """The theory's U, with 60 digits. A sample is a list of (value, count)."""
    number, terms = mpmath.mpf, []
    lam, theta = number(1 / (1 + math.exp(-logit))), number(theta)
    for atoms, w, *ends in zip(samples, weights.tolist(), region.lower[0], region.upper[0], strict=True):
        read, n = (number if w > 0 else lambda x: 1 - number(x)), sum(count for _, count in atoms)
        terms.append(([(read(x), count) for x, count in atoms], n, number(abs(w)), *sorted(map(read, ends))))
    room = theta - sum(w * low for _, _, w, low, _ in terms)
    terms = [(atoms, n, w, low, min(high, low + room / w)) for atoms, n, w, low, high in terms]
    m = max(w / n * high for _, n, w, _, high in terms)
    chords, tangents, rho, B, C = [], [], 0, 1 + (lam / (1 - lam)) ** 2, 1 + (lam / (1 - lam)) ** 4
    for atoms, n, w, low, high in terms:
        c, average = lam * w / n / m, sum(x * count for x, count in atoms) / n

        def total(function, t, atoms=atoms, c=c):
            return sum(count * function(1 + c * (x - t)) for x, count in atoms)

        chords.append((total(mpmath.log, low), total(mpmath.log, high), w * (high - low)))
        if all(1 + c * (x - average) > 0 for x, _ in atoms):
            at_average, slope = total(mpmath.log, average), -c * total(lambda f: 1 / f, average)
            tangents.append((*(at_average + slope * (t - average) for t in (low, high)), w * (high - low)))
            rho = max(rho, total(lambda f: f**-2, max(high, average)) / n)
        B += total(lambda f: (1 - 1 / f) ** 2, low) - total(lambda f: 1 - 1 / f, low) ** 2 / n
        C += sum(count * max((1 - 1 / (1 + c * (x - t))) ** 4 for t in (low, high)) for x, count in atoms)

    def least_total(lines):
        found, left = sum(first for first, _, _ in lines), room
        for first, last, needed in sorted(lines, key=lambda line: (line[1] - line[0]) / line[2]):
            found, left = found - max(first - last, 0) * min(left / needed, 1), max(left - needed, 0)
        return found

    A = least_total(chords)
    if len(tangents) == len(terms) > 2:
        q, u = [(w / n) ** 2 / 4 for _, n, w, _, _ in terms], mpmath.log(100 / number(ALPHA))
        radius = sum(q) + 2 * mpmath.sqrt(u * sum(each**2 for each in q)) + 2 * u * max(q)
        A = max(A, least_total(tangents) - rho * radius * (lam / m) ** 2 / 2)
    return -A - mpmath.log(max(1, 2 * mpmath.pi * (1 - lam) ** 2 * (B - 1.5 * C / B))) / 2


@pytest.mark.parametrize("most_count", [3, 1000, 100_000])
@pytest.mark.parametrize("k", [1, 2, 5])
@pytest.mark.parametrize("narrow_box", [False, True])
def test_rounding_never_lowers_the_bound(rng, k, most_count, narrow_box):
    """Values that differ in their last digits share a cell, whose sums round, but it loses nothing else.

    With a narrow box the room is not used up, so its allowance cannot stand in for the guard.
    """
    n_informative = 0
    for _ in range(12):
        scale, end = 10.0 ** rng.choice([0, 0, -3, -7]), rng.integers(2)
        places = [abs(end - scale * rng.choice(10, rng.integers(1, 4), replace=False) / 9.1) for _ in range(k)]
        atoms = [[(x * (1 - e), int(rng.integers(1, most_count))) for x in xs for e in (0, 1e-15)] for xs in places]
        region = region_of([np.repeat(*zip(*each, strict=True)) for each in atoms])
        weights, logits = rng.uniform(0.2, 1, k) * rng.choice([-1, 1], k), np.array([np.nan])
        theta = region.lower_limits(weights, -math.log(ALPHA))
        if narrow_box:
            weights, region.upper = np.abs(weights), np.maximum((region.lower + region.averages) / 2, 1e-12)
            theta = (region.upper + region.averages) @ weights / 2
        region.log_pvalues(weights, theta, logits)
        for logit in np.nan_to_num([logits[0], logits[0] - 1, 4, 21]).tolist():
            if -math.inf < (found := log_bound(region, weights, theta[0], logit)) < 0:
                with mpmath.workdps(60):
                    assert found >= precise_log_bound(atoms, weights, region, theta[0], logit)
                n_informative += 1
    assert n_informative >= 12


def test_a_limit_is_rejected_in_exact_arithmetic():
    """For a constant sample U is K itself, so nothing but rounding separates them."""
    for n, value in itertools.product([1, 2, 10, 40], [1.0, 0.3, 1e-5]):
        mean = Fraction(lower_limits([np.full((n, 1), value)], [0.7], ALPHA)[0]) / Fraction(0.7)
        assert 0.047 < exact_gaffke([Fraction(value) - mean] * n, mean) <= Fraction(95, 100) * Fraction(ALPHA)


# Coverage: every outcome is enumerated, and the chance of a miss is maximised over the laws.


def outcomes(values, sizes):
    """Every combination of sorted samples, and the counts of each sample's values."""
    samples, counts = zip(*(multisets(len(values), n) for n in sizes), strict=True)
    return list(itertools.product(*(np.asarray(values)[each] for each in samples))), counts


def worst_chance(counts, misses, laws_of=lambda laws: laws):
    """Of the outcomes that `misses(laws)` marks, with a law for each sample."""
    ways = [multinomial.pmf(each, each[0].sum(), np.full(each.shape[1], 1 / each.shape[1])) for each in counts]

    def chance(logits):
        laws, chances = laws_of(softmax(logits.reshape(len(counts), -1), axis=1)), np.ones(1)
        for way, each, law in zip(ways, counts, laws, strict=True):
            chances = np.outer(chances, way * np.prod((len(law) * law) ** each, axis=1)).ravel()
        return -chances @ misses(laws)

    bounds = [(-5, 5)] * (len(counts) * counts[0].shape[1])
    return -differential_evolution(chance, bounds, maxiter=25, popsize=8, tol=0, polish=False, seed=0).fun


@pytest.mark.parametrize(("values", "sizes"), [([0, 1], (6, 9)), ([0, 1], (1, 25)), ([0, 0.3, 1], (3, 4))])
@pytest.mark.parametrize("side", ["lower", "two-sided"])
@pytest.mark.parametrize("relative", [False, True])
def test_coverage_of_two_samples(values, sizes, side, relative):
    pairs, counts = outcomes(values, sizes)
    options = {"alpha": 0.3, "side": side, "relative": relative, "prespecified": True}
    results = [sp.compare_samples(dict(enumerate(pair)), 1, **options) for pair in pairs]
    lower, upper, pvalues = np.array([[each.lower[0], each.upper[0], each.pvalues[0]] for each in results]).T

    def misses(laws):
        first, second = laws @ values
        target = first / second - 1 if relative else first - second
        return (target < lower) | (target > upper)

    assert 0.04 < worst_chance(counts, misses) <= 0.3
    assert_array_equal(pvalues <= 0.3, (lower > 0) | (upper < 0))
    for level in 0.02, 0.1, 0.3:
        assert worst_chance(counts, lambda _, level=level: pvalues <= level, lambda laws: laws[[0, 0]]) <= level


@pytest.mark.parametrize(("values", "sizes"), [([0, 1], (14, 14, 14)), ([0, 1], (2, 5, 30)), ([0, 0.6, 1], (2, 3, 4))])
def test_coverage_of_three_samples(values, sizes):
    triples, counts = outcomes(values, sizes)
    weights, columns = [0.3, 0.3, 0.4], [np.array(each).T for each in zip(*triples, strict=True)]
    lower = lower_limits(columns, weights, 0.3)
    assert 0.08 < worst_chance(counts, lambda laws: weights @ (laws @ values) < lower) <= 0.3


def test_coverage_of_many_strata(rng):
    """Here only the tangents and the ball give a useful limit."""
    rates, strata = rng.uniform(0.1, 0.9, 30), np.arange(1500) % 30
    right = rng.random((1500, 1000)) < rates[strata, None]
    lower = lower_limits([right[strata == s] for s in range(30)], [1 / 30] * 30, 0.3)
    assert 0.1 < np.mean(lower > rates.mean()) <= 0.3


def test_coverage_of_a_judge():
    pairs = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])  # a label and a score
    (labelled, n_pairs), (others, n_scores) = multisets(4, 4), multisets(2, 6)
    results = [
        sp.corrected_mean([*pairs[rows, 0], *[None] * 6], [*pairs[rows, 1], *scores], alpha=0.3, side="lower")
        for rows, scores in itertools.product(labelled, others)
    ]
    lower = np.array([each.lower for each in results])

    def laws_of(laws):
        return laws[0], np.array([laws[0, 0] + laws[0, 2], laws[0, 1] + laws[0, 3]])

    assert 0.1 < worst_chance([n_pairs, n_scores], lambda laws: laws[0] @ pairs[:, 0] < lower, laws_of) <= 0.3
