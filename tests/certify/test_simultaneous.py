import itertools
import math

import numpy as np
import pandas as pd
import pytest
from helpers import FORMS, assert_just_outside, assert_rate_at_most, on_every_build
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import beta, multinomial

import suprema as sp
from suprema import reference
from suprema._core.parallel import Schedule
from suprema._core.signs import Signs
from suprema._core.sums import moments
from suprema._core.table import as_table
from suprema._kernels.limits import variance_upper
from suprema.certify._learning.symmetrisation import Complexity
from suprema.certify._means.simultaneous_bounds import anchored_width

METHODS = ["auto", "union", "anchored", "rademacher"]
U = math.log(20)


def test_known_answers():
    assert variance_upper(0.09, 1, 100, U) == pytest.approx(0.1674437316819, rel=1e-10)
    assert variance_upper(0.01, 1.5, 1001, U) == pytest.approx(0.02628411080451, rel=1e-10)
    for n, m, shared, expected in (10_000, 10_000, 0.126, 0.01405473785873), (1000, 100, 0.01, 0.05355478992027):
        # Sums for a mean of 1/2, a variance of 0.1275, and a covariance with the average column of `shared`.
        x, xx, xg = (np.full(m, each) for each in (n / 2, n / 4 + (n - 1) * 0.1275, n / 4 + (n - 1) * shared))
        width = anchored_width(x, xx, xg, n, math.log(25), math.log(100 * 12))
        assert width == pytest.approx(expected, rel=1e-9)
    small = Complexity(1000, Signs(100), 0.02, 0.02, 0.02, 0.05, 0.16, (0.2, 0.9))
    large = Complexity(100_000, Signs(100), 0, 0, 0.001, 0.01, 0.09, (0.1, 0.9))
    for sample, method, expected in [
        (small, "classical", 0.4694694083467),
        (small, "mcdiarmid", 0.117790611211),
        (small, "variance", 0.1202712286947),
        (large, "variance", 0.005497789347534),
    ]:
        assert sum(sample.terms(method, -np.log(0.05), "upper")[1].values()) == pytest.approx(expected, rel=1e-10)
    union = sp.simultaneous_bounds(
        np.broadcast_to(np.arange(1000)[:, None] < 150, (1000, 10_000)), side="upper", method="union"
    )
    assert union.upper[0] == pytest.approx(0.204932913403, rel=1e-10)


def test_complexity_uses_the_stated_centres(rng):
    unit = rng.random((60, 7))
    table = as_table(3 + 2 * unit)
    found = Complexity.of_table(
        table, moments(table, (3, 5), Schedule(), row_means=True), Signs.for_tails(60, 300, 1), Schedule()
    )
    signs, anchor = reference.signs(300, 60, 1, 16), unit.mean(1, keepdims=True)
    for average, centre in (found.about_zero, 0), (found.about_half, 0.5), (found.about_anchor, anchor):
        assert average == pytest.approx(reference.rademacher(unit - centre, signs)[0].mean())
    assert found.square_distance == pytest.approx(((unit - anchor) ** 2).mean(0).max())


POPULATIONS = {
    "tiny n": lambda r: (r.random((2, 5)) < 0.5, 0.5),
    "one row": lambda r: (r.random((1, 3)), 0.5),
    "rare": lambda r: (r.random((200, 40)) < 0.004, 0.004),
    "rare, undeclared": lambda r: (1.0 * (r.random((200, 40)) < 0.004), 0.004),
    "independent": lambda r: (r.random((300, 30)) < 0.4, 0.4),
    "duplicates": lambda r: (np.tile(r.beta(2, 6, (2000, 1)), 60), 0.25),
    "thresholds": lambda r: (r.random((500, 1)) < np.linspace(0, 1, 50), np.linspace(0, 1, 50)),
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("population", POPULATIONS)
def test_coverage(rng, method, population):
    misses = []
    for _ in range(400):
        values, truth = POPULATIONS[population](rng)
        bounds = sp.simultaneous_bounds(values, alpha=0.5, method=method, n_draws=16, rng=rng)
        misses.append(((bounds.lower > truth) | (bounds.upper < truth)).any())
    assert_rate_at_most(misses, 0.6)


@pytest.mark.parametrize("method", ["auto", "union", "anchored"])
@pytest.mark.parametrize("side", ["upper", "two-sided"])
def test_exact_coverage_of_two_coins(method, side):
    """The limits depend only on how often each of the four rows occurs, so every sample can be listed."""
    n, alpha, rows = 16, 0.1, np.array([[0, 0], [0, 1], [1, 0], [1, 1]], bool)
    counts = np.array([(*c, n - sum(c)) for c in itertools.product(range(n + 1), repeat=3) if sum(c) <= n])
    found = [sp.simultaneous_bounds(rows.repeat(c, axis=0), alpha=alpha, side=side, method=method) for c in counts]
    lower, upper = np.array([(each.lower, each.upper) for each in found]).transpose(1, 0, 2)
    for p in np.unique(upper[upper < 1].round(9)) + 1e-9:  # the miss rate peaks just above a limit
        missed = ((lower > p) | (upper < p)).any(1)
        for both in max(0, 2 * p - 1), p * p, p:  # opposed, independent and equal coins
            law = np.maximum([1 - 2 * p + both, p - both, p - both, both], 0)
            assert multinomial.pmf(counts[missed], n, law).sum() <= alpha


@pytest.mark.parametrize("method", ["auto", "classical", "mcdiarmid", "variance"])
@pytest.mark.parametrize("population", POPULATIONS)
def test_deviation_coverage(rng, method, population):
    misses = []
    for _ in range(150):
        values, truth = POPULATIONS[population](rng)
        bound = sp.uniform_deviation(values, alpha=0.2, method=method, n_draws=16, rng=rng)
        misses.append((truth - values.mean(0)).max() > bound.value)
    assert_rate_at_most(misses, 0.2)


@pytest.mark.parametrize("alpha", [0.5, 0.1, 0.05, 1e-6])
@pytest.mark.parametrize(("n", "m"), [(1, 4), (5, 2), (40, 2), (40, 3000), (20_000, 2), (2000, 300)])
@pytest.mark.parametrize("side", ["upper", "two-sided"])
def test_default_is_within_a_tenth_of_bonferroni(rng, n, m, alpha, side):
    values = rng.random((n, m)) < np.linspace(0, 0.6, m)
    k, level = values.sum(0), alpha / m / (1 if side == "upper" else 2)
    bonferroni = np.nan_to_num(beta.isf(level, k + 1, n - k), nan=1) - k / n
    bounds = sp.simultaneous_bounds(values, alpha=alpha, side=side)
    assert (bounds.upper - bounds.mean <= 1.1 * bonferroni + 1e-12).all()


def test_anchored_gains_on_near_duplicates(rng):
    values = np.broadcast_to(rng.random((50_000, 1)) < 0.3, (50_000, 5000))
    anchored, union = (sp.simultaneous_bounds(values, method=method) for method in ("anchored", "union"))
    assert (anchored.upper - anchored.lower)[0] < 0.9 * (union.upper - union.lower)[0]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("binary", [False, True])
def test_containers_and_order_do_not_matter(rng, form, binary):
    values = rng.random((200, 20)) < 0.2 if binary else rng.random((200, 20))
    rows, columns = rng.permutation(200), rng.permutation(20)
    for method in "auto", "anchored":
        clean = sp.simultaneous_bounds(values, method=method)
        other = sp.simultaneous_bounds(FORMS[form](values[rows][:, columns]), method=method)
        assert_allclose([other.lower, other.upper], [clean.lower[columns], clean.upper[columns]], rtol=1e-12)


def test_same_bits_for_any_workers_layout_and_build(rng):
    values = rng.random((9000, 301))
    results = on_every_build(lambda: sp.simultaneous_bounds(values, method="anchored", workers=1))
    results.append(sp.simultaneous_bounds(np.asfortranarray(values), method="anchored", workers=3))
    for other in results:
        assert_array_equal(other.upper, results[0].upper)


def test_ties_get_equal_bounds():
    bounds = sp.simultaneous_bounds(np.array([[1, 1, 0, 1], [1, 0, 1, 1], [0, 0, 1, 0]]).T)
    assert bounds.lower[0] == bounds.lower[1] > bounds.lower[2]


def test_gaps_use_each_columns_own_rows_and_type():
    frame = pd.DataFrame({"a": pd.array([True, None, False, True] * 9), "b": [0.5, 0.25, np.nan, np.nan] * 9})
    bounds = sp.simultaneous_bounds(frame, nan_policy="omit")
    alone = [sp.mean_interval(frame[name].dropna(), alpha=0.025) for name in frame]
    assert [each.method for each in alone] == ["clopper-pearson", "gaffke"]
    assert_allclose(bounds.lower, [each.lower for each in alone])
    assert_array_equal(bounds.n_rows, [27, 18])
    assert [line.split()[-1] for line in repr(bounds).splitlines()[1:4]] == ["rows", "27", "18"]
    wider = sp.simultaneous_bounds(frame.assign(c=np.nan), nan_policy="omit", support=(0, 1), alpha=0.075)
    assert_allclose(
        [wider.mean, wider.lower, wider.upper], np.c_[[bounds.mean, bounds.lower, bounds.upper], [np.nan, 0, 1]]
    )


@pytest.mark.parametrize("two_valued", [False, True])
def test_union_matches_twin(rng, two_valued):
    values = rng.random((80, 6)) < np.linspace(0, 1, 6) if two_valued else 3 * rng.beta(2, 5, (80, 6))
    high = 1 if two_valued else 3
    found = sp.simultaneous_bounds(values, support=(0, high), method="union")
    assert_just_outside(found, *reference.union_bounds(1.0 * values, 0.05, high), 1e-9 if two_valued else 0.012)
