"""The kernels of Gaffke's bound, against the recursion in extended precision."""

import math
from fractions import Fraction
from functools import reduce

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, special, stats

from suprema import reference
from suprema._core.parallel import Schedule
from suprema._core.sums import Gaffke, Summaries
from suprema._core.table import as_table
from suprema._kernels import runtime

U = math.log(20)
HUNDRED = np.arange(1, 101) / 100
LOSS = 0.005  # the share of the width that the trapezoid rule may lose, for alpha up to 0.05
PIVOT, SUMS, MAGNITUDE, ROUNDINGS = 6, slice(7, 15), 15, 16  # places in a summary


def bound(x, low=0.0, high=1.0, workers=1, **options):
    return Gaffke.of_table(as_table(x), low, high, Schedule(workers), **options)


def summaries(x, low=0.0, high=1.0, **options):
    return Summaries.of_table(as_table(x), low, high, Schedule(1), **options)


def lower(x, u=U):
    return bound(x).limits(u, "lower")[0][0]


def assert_safe_and_within(x, limit, u, share):
    """The exact limit is at least `limit`, and nearer the mean by at most `share` of the width."""
    assert reference.gaffke_pvalue(x, limit) <= math.exp(-u)
    assert reference.gaffke_pvalue(x, limit + share * (x.mean() - limit)) > math.exp(-u)


def test_known_answers(build):
    assert reference.gaffke_lower(np.array([0.2, 0.5, 0.9]), U) == pytest.approx(0.165096362, abs=1e-9)
    assert reference.gaffke_pvalue(HUNDRED, 0.4) == pytest.approx(2.50656230e-4, rel=1e-8)
    assert reference.gaffke_closed_form(HUNDRED, 0.4, 0.5) == pytest.approx(2.563423e-4, rel=1e-6)
    assert 2.50656230e-4 < reference.gaffke_trapezoid(HUNDRED, 0.4, 0.3, 0.15, 16) < 2.50656230e-4 * (1 + 1e-6)
    assert 0.1640 < lower([0.2, 0.5, 0.9]) <= 0.165096362
    assert 0.4520 < lower(HUNDRED) <= 0.452510140
    assert 3.77e-4 < lower(HUNDRED, 300 * math.log(10)) <= 3.79926894e-4
    assert 2.50656230e-4 <= bound(HUNDRED).pvalues(0.4, "lower")[0] < 2.57e-4
    counts = Summaries.of_counts(-1, 1, [2], [486], [12])
    assert 0.00603 < Gaffke.of_summaries(counts, Schedule(1)).limits(U, "lower")[0][0] <= 0.00607426254


def test_the_beta_shortcut_is_not_taken():
    assert 0.9653 < lower([1] * 99 + [0.2], math.log(10)) <= 0.965429


SHAPES = {
    "uniform": lambda rng, n: rng.random(n),
    "skewed": lambda rng, n: rng.random(n) ** 12,
    "near the top": lambda rng, n: 1 - rng.random(n) ** 12,
    "tenths": lambda rng, n: rng.binomial(10, rng.beta(0.3, 0.5, n)) / 10,
    "three values": lambda rng, n: np.append(rng.choice([0, 0.5, 1], n - 1, p=[0.01, 0.96, 0.03]), 0.5),
    "an outlier": lambda rng, n: np.append(rng.random(n - 1) * 1e-6, 1),
    "nearly constant": lambda rng, n: 0.3 + 1e-9 * rng.random(n),
    "mostly zeros": lambda rng, n: np.append(np.zeros(n - 3), rng.random(3)),
    "tiny": lambda rng, n: rng.random(n) * 1e-200,
    "many scales": lambda rng, n: 10 ** -rng.uniform(0, 30, n),
    "near-ties": lambda rng, n: 0.5 + np.append(np.zeros(n - 3), rng.uniform(-0.5, 0.5, 3)),
    "hardly varying": lambda rng, n: 0.3 + 3 * rng.random(n) / (n + 2),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n", [3, 24, 64, 65, 500])
def test_limits_and_pvalues_against_the_recursion(rng, shape, n):
    x = SHAPES[shape](rng, n)
    for u in U, 14, 70:
        low, high = (limit[0] for limit in bound(x).limits(u, "two-sided"))
        share = LOSS if n <= 64 else 0.012  # a longer column may get the closed form
        assert_safe_and_within(x, low, u, share)
        assert_safe_and_within(1 - x, 1 - high, u, share)
        exact = reference.gaffke_pvalue(x, low)
        assert exact <= bound(x).pvalues(low, "lower")[0] <= exact * (1.002 if n <= 64 else math.exp(0.02 * u))


def by_rows_alone(x):
    """With a guard so wide that the closed form is of no use, which forces the trapezoid rule."""
    found = bound(x)
    if found.summaries is not None:
        found.summaries.data[:, ROUNDINGS] = 1e300
    return found


@pytest.mark.parametrize("shape", [shape for shape in SHAPES if shape != "tiny"])
@pytest.mark.parametrize("n", [4, 65, 300, 1500])
def test_the_trapezoid_rule_at_every_level(rng, shape, n):
    x = SHAPES[shape](rng, n)
    found = by_rows_alone(x)
    for alpha in [0.05, 1e-8, 1e-300] if n < 1000 else [0.05]:
        limit = found.limits(-math.log(alpha), "lower")[0][0]
        assert_safe_and_within(x, limit, -math.log(alpha), LOSS)
        exact = reference.gaffke_pvalue(x, limit)
        assert exact <= found.pvalues(limit, "lower")[0] <= 1.006 * exact


@pytest.mark.parametrize("x", [[0.4], [0.4, 0.4], [0.1, 0.7], [0.69, 0.7]])
@pytest.mark.parametrize("alpha", [0.05, 1e-5, 1e-200])
def test_one_row_or_two(x, alpha):
    assert_safe_and_within(np.array(x), lower(x, -math.log(alpha)), -math.log(alpha), LOSS)


def test_a_limit_that_is_subnormal_in_units_of_the_support_is_not_rounded_up():
    assert bound(np.array([500.0]), high=1e289).limits(37 * math.log(10), "lower")[0][0] <= 5e-35


@pytest.mark.parametrize("n", [1, 30, 300])
def test_rows_near_the_null_get_a_pvalue_within_a_hundredth(rng, n):
    found, exact = np.transpose(
        [
            (bound(x).pvalues(0.5, "lower")[0], reference.gaffke_pvalue(x, 0.5))
            for x in 0.5 + np.geomspace(1e-9, 0.03, 40)[:, None] * abs(rng.normal(size=(40, n)) + 1) / n
        ]
    )
    assert found[0] == 1 > exact[0]
    assert ((exact <= found) & (found <= 1.011 * exact)).all()


COLUMNS = st.lists(st.floats(0, 1) | st.sampled_from([0, 0.5, 1]), min_size=1, max_size=90)


@given(COLUMNS, st.floats(0.01, 690))
def test_no_limit_is_above_the_exact_one(x, u):
    limit = lower(x, u)
    assert limit == 0 or reference.gaffke_pvalue(np.array(x), limit) <= math.exp(-u)


@given(COLUMNS, st.floats(1e-300, 1))
def test_no_pvalue_is_below_the_exact_one(x, mu):
    assert bound(x).pvalues(mu, "lower")[0] >= reference.gaffke_pvalue(np.array(x), mu) * (1 - 1e-15) - 1e-320


@given(COLUMNS, st.floats(0.01, 1), st.floats(0.01, 10), st.floats(0.01, 3), st.integers(2, 40))
def test_the_trapezoid_rule_holds_for_any_choice(x, mu, c, h, m):
    x = np.array(x[:12])
    rounding = 1e-12 * np.prod((mu + c) / (np.append(x, 0) + c))
    assert reference.gaffke_trapezoid(x, mu, c, h, m) >= reference.gaffke_pvalue(x, mu) - rounding


def test_long_runs_of_equal_values(rng):
    """A count is raised to its power by squaring, whether it is of the least value, of zero or of the greatest."""
    for repeated in -1, 0, 1:
        d = np.append(np.full(3000, repeated), [-1, 1, *rng.uniform(-1, 1, 12)])
        limit = bound(d, -1).limits(U, "lower")[0][0]
        assert_safe_and_within(1 + d, 1 + limit, U, LOSS)


def log_pvalue_of_two_values(low, high, n_low, n_high, mu):
    """K by quadrature, for low < mu < high. The lows' exponentials make one gamma variable, and the highs' another."""
    lows = n_low + math.sqrt(n_low) * np.linspace(-12, 12, 4001)
    weights = np.exp((n_low - 1) * np.log(lows / n_low) - (lows - n_low))
    # Each gain's clock that outlasts the lows must still lose to mu's, which it does with the chance mu / high.
    beaten = np.arange(n_high)[:, None]
    start = (mu - low) * lows / (high - mu)
    beyond = stats.poisson.pmf(beaten, start) * (mu / high) ** (n_high - beaten)
    return math.log(np.average(special.gammainc(n_high, start) + beyond.sum(0), weights=weights))


@pytest.mark.parametrize(("n", "n_high", "low"), [(10**6, 1, 1e-7), (10**6, 40, 1e-5), (2_200_000, 3, 1e-6)])
def test_millions_of_rows(n, n_high, low):
    """Outliers void the power sums. The longest column is too long to hold, and is read again for each pass."""
    x = np.append(np.full(n - n_high, low), np.ones(n_high))
    x[0] *= 1 - 1e-15  # so that the others are not the least value, and are listed one by one
    limit = lower(x)
    exact = log_pvalue_of_two_values(low, 1, n - n_high, n_high, limit)
    assert exact <= -U < log_pvalue_of_two_values(low, 1, n - n_high, n_high, limit + LOSS * (x.mean() - limit))
    assert exact <= math.log(bound(x).pvalues(limit, "lower")[0]) <= exact + 0.01


def test_a_million_nearly_constant_rows(rng):
    """With no row under mu, K is the product of mu / x."""
    x = 0.3 + 1e-9 * rng.random(10**6)
    for u in U, 300 * math.log(10):
        exact = math.exp(math.fsum(np.log(x)) / len(x) - u / len(x))
        for found in bound(x), by_rows_alone(x), Gaffke.of_summaries(summaries(x), Schedule(1)):
            assert exact - LOSS * (x.mean() - exact) < found.limits(u, "lower")[0][0] <= exact


def test_huge_counts_with_few_differences():
    """With so many ties the sum of their exponentials is n, so n times the limit is a quantile of Gamma_W - Gamma_1."""
    for n in 1e9, 1e12:
        found = Gaffke.of_summaries(Summaries.of_counts(-1, 1, [0], [n], [12]), Schedule(1)).limits(U, "lower")[0][0]
        tail = stats.expon.expect(lambda e, limit=n * found: stats.gamma.cdf(limit + e, 12))
        assert 0.049 < tail <= 0.05


@pytest.mark.parametrize("n", [20, 300])
def test_nan_certifies_nothing(rng, n):
    x = rng.random((n, 9)) ** np.arange(1, 10)
    x[:, 0], x[:, 1] = rng.choice([0, 0.5, 1], n), 0.3 + 1e-9 * x[:, 1]
    for u in math.nan, math.inf:
        assert np.array(bound(x).limits(u, "two-sided")).tolist() == [[0] * 9, [1] * 9]
    assert (bound(x).pvalues(math.nan, "two-sided") == 1).all()
    for place in range(PIVOT, MAGNITUDE + 1):
        spoiled = summaries(x[:, 1:])
        spoiled.data[:, place] = math.nan
        found = Gaffke.of_summaries(spoiled, Schedule(1))
        assert np.array(found.limits(U, "two-sided")).tolist() == [[0] * 8, [1] * 8]
        assert (found.pvalues(0.01, "lower") == 1).all()


@pytest.mark.parametrize("n", [5, 40, 200])
def test_a_column_does_not_depend_on_its_neighbours(rng, build, n):
    x = np.column_stack([shape(rng, n) for shape in SHAPES.values()] * 2 + [np.zeros(n), np.full(n, np.nan)])
    x[:, len(SHAPES) :][rng.random((n, len(SHAPES) + 2)) < 0.2] = np.nan

    def answers(table):
        found = bound(table, gaps=True)
        return np.array([*found.limits(9, "two-sided"), found.pvalues(0.2, "two-sided")])

    assert answers(x).T.tolist() == [answers(column)[:, 0].tolist() for column in x.T]


@pytest.mark.parametrize("n", [30, 200])
def test_gaps_are_as_if_their_rows_were_dropped(rng, n):
    x = np.where(rng.random(n) < 0.3, np.nan, rng.random(n) ** 12)
    assert_safe_and_within(x[~np.isnan(x)], bound(x, gaps=True).limits(U, "lower")[0][0], U, LOSS)


@pytest.mark.parametrize("n", [20, 300])
def test_two_values_give_clopper_pearson_and_the_sign_test(n):
    x = (np.arange(n) < 7).astype(float)
    assert lower(x) == pytest.approx(stats.beta.ppf(0.05, 7, n - 6), rel=1e-10)
    assert bound(x).pvalues(0.01, "lower") == pytest.approx(stats.binom.sf(6, n, 0.01), rel=1e-10)
    baseline = (np.arange(n) >= n - 2).astype(float)
    assert bound(x, -1, 1, baseline=baseline).pvalues(0, "two-sided") == pytest.approx(stats.binom.cdf(2, 9, 0.5))


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize(("n", "m"), [(30, 11), (101, 3), (4301, 21), (70, 531)])
def test_layout_workers_and_build_change_no_bit(rng, build, n, m, paired):
    x = (rng.random((n, m)) ** rng.integers(1, 30, m)).astype(np.float32)
    x[:, 1], x[rng.random((n, m)) < 0.02 * paired] = x[:, 1] > 0.1, np.nan
    options = {"low": -1.0, "baseline": rng.random(n).round(), "gaps": True} if paired else {}

    def answers(table, workers=1):
        found = bound(table, workers=workers, **options)
        sums = [] if found.summaries is None else found.summaries.data.T
        return np.array([*found.limits(5, "two-sided"), found.pvalues(0.1, "two-sided"), *sums])

    found = [answers(table, 3) for table in (x, np.asfortranarray(x, float), pd.DataFrame(x), x.astype(">f8"))]
    runtime.select(runtime.available()[0])
    expected = answers(x.astype(float))
    for each in found:
        np.testing.assert_array_equal(each, expected)


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("n", [40, 9000])
def test_sparse_tables_match_dense_ones(rng, n, paired):
    x = rng.random((n, 6)) * (rng.random((n, 6)) < [0, 0.002, 0.05, 0.3, 0.7, 1])
    x[3, 2] = np.nan
    options = {"low": -1.0, "gaps": True, "baseline": x[:, 3].copy() if paired else None}
    dense, stored = bound(x, **options), bound(sparse.csr_array(x), **options)
    np.testing.assert_allclose(stored.limits(U, "two-sided"), dense.limits(U, "two-sided"), atol=1e-10)
    np.testing.assert_allclose(stored.pvalues(0.02, "two-sided"), dense.pvalues(0.02, "two-sided"), rtol=1e-6)


@pytest.mark.parametrize("n", [31, 1000, 20_000])
def test_sparse_differences_have_the_same_sums(rng, build, n):
    """Their extremes may be wider, and their guard must cover the subtraction."""
    x = rng.random((n, 5)) * (rng.random((n, 5)) < [0, 0.002, 0.02, 0.3, 1])
    for baseline in rng.random(n), x[:, 3].copy(), np.zeros(n), 1e-3 * rng.random(n) + 0.9 * x[:, 2]:
        found = summaries(sparse.csc_array(x), -1, baseline=baseline).data
        for d, summary in zip((x.T - baseline), found, strict=True):
            assert summary[0] == n and summary[1] <= d.min() and summary[2] >= d.max()
            allowed = summary[ROUNDINGS] * 2**-53 * n * (summary[MAGNITUDE] / n) ** (np.arange(1, 9) / 8)
            assert (np.abs(summary[SUMS] - reference.power_sums(d / 4, 0)) <= allowed).all()
            assert summary[ROUNDINGS] < 2000


def test_sparse_differences_against_the_recursion(rng):
    x = rng.random((400, 4)) * (rng.random((400, 4)) < [0, 0.01, 0.03, 0.1])
    for baseline in rng.random(400) ** 20, 1.0 * (rng.random(400) < 0.3), x[:, 3].copy():
        found = bound(sparse.csc_array(x), -1, baseline=baseline)
        for d, low, high in zip(x.T - baseline, *found.limits(U, "two-sided"), strict=True):
            assert_safe_and_within(1 + d, 1 + low, U, 0.012)
            assert_safe_and_within(1 - d, 1 - high, U, 0.012)


def test_equal_sparse_differences_keep_their_true_extremes():
    """The only difference that is above the low end is at a gap, so the data cannot rule that end out."""
    x, baseline = np.zeros((200, 1)), np.ones(200)
    x[0], baseline[0] = np.nan, 0.3
    assert bound(sparse.csc_array(x), -1, baseline=baseline, gaps=True).pvalues(-1, "lower") == 1


def test_power_sums_match_their_twin(rng, build):
    x = rng.random((5000, 9))
    for column, summary in zip(x.T, summaries(x).data, strict=True):
        assert summary[:3].tolist() == [5000, column.min(), column.max()]
        halves = 0.5 ** np.arange(1, 9)  # the range is scaled to be under 1 wide
        assert summary[SUMS] == pytest.approx(reference.power_sums(column, summary[PIVOT]) * halves, rel=1e-10)


@pytest.mark.parametrize("n_pieces", [1, 3000])
def test_the_rounding_guard_covers_long_columns(n_pieces):
    """Equal terms round the same way each time, which is the worst case for running totals."""
    values, counts = [0.1, 0.9, 0.7], [32, 5, 3_000_000 // n_pieces]
    first, second = (summaries(np.repeat(values[::step], counts[::step])) for step in (1, -1))
    summary = reduce(Summaries.merged, [first, second] * n_pieces).data[0]
    n, pivot = summary[0], Fraction(summary[PIVOT])
    for k, found in enumerate(summary[SUMS], 1):
        exact = 2 * n_pieces * sum(c * ((Fraction(v) - pivot) / 2) ** k for v, c in zip(values, counts, strict=True))
        assert abs(Fraction(found) - exact) <= summary[ROUNDINGS] * 2**-53 * n * (summary[MAGNITUDE] / n) ** (k / 8)


def test_a_far_pivot_is_safe():
    """The limit of a constant c is c alpha^(1/n), and lowering some rows cannot raise it."""
    x = np.append(np.zeros(32), np.full(4_000_000, 0.7))
    exact = 0.7 * stats.beta.ppf(0.05, 4_000_000, 33)
    assert Gaffke.of_summaries(summaries(x), Schedule(1)).limits(U, "lower")[0][0] <= exact
    assert lower(x) == pytest.approx(exact, rel=1e-12)


def test_merged_summaries_serve_as_the_whole(rng):
    x = np.column_stack([np.sort(rng.random(3000)), rng.random(3000) < 0.01, np.full(3000, np.nan)])
    merged = reduce(Summaries.merged, [summaries(part, gaps=True) for part in np.split(x, [1, 40, 2000])])
    found = Gaffke.of_summaries(merged, Schedule(1)).limits(U, "two-sided")
    np.testing.assert_allclose(found, bound(x, gaps=True).limits(U, "two-sided"), rtol=1e-8)
    assert (found[0][2], found[1][2]) == (0, 1)
    with pytest.raises(ValueError, match="same columns"):
        merged.merged(summaries(x[:, :2]))


@pytest.mark.parametrize("entry", [np.nan, np.inf, -0.1])
def test_bad_entries_are_reported(entry):
    for n in 1, 100, 103:
        with pytest.raises(runtime.BadEntry):
            summaries(np.append(np.full(n - 1, 0.3), entry))


@pytest.mark.parametrize("scale", [2.0**-990, 2.0**1000])
def test_the_scale_does_not_matter(rng, scale):
    x = rng.random(500).round(3)
    expected = np.array(bound(x).limits(U, "two-sided"))
    np.testing.assert_allclose(np.array(bound(x * scale, 0, scale).limits(U, "two-sided")) / scale, expected)
