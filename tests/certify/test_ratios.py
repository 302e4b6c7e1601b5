import itertools
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from helpers import FORMS, multisets, worst_miss
from known_answers.theory import gaffke
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.optimize import brentq

import suprema as sp
from suprema._core.parallel import Schedule
from suprema.certify import _ratios

RANGES = {"support": (0, 30), "denominator_support": (1, 30)}


def limits(result):
    return np.array([result.estimate, result.lower, result.upper])


def errors_and_words(rng, n, m=1):
    words = rng.integers(1, 31, n)
    return rng.binomial(words[:, None], rng.beta(2, 6, (n, m))), words


def exact_pvalue(y, x, r, possible):
    """K(y - r x, m(r)) in rational arithmetic, where m is the most that a `possible` row can lose."""
    r = Fraction(r)
    gaps = [Fraction(a) - r * Fraction(b) for a, b in zip(y, x, strict=True)]
    depth = max(0, *(r * Fraction(b) - Fraction(a) for a, b in possible))
    losses = [each for each in (depth, *(-gap for gap in gaps)) if each > 0]
    row = [Fraction(0)] + [Fraction(1)] * len(losses)
    for gain in (gap for gap in gaps if gap > 0):
        for j, loss in enumerate(losses, 1):
            row[j] = (loss * row[j] + gain * row[j - 1]) / (gain + loss)
    return row[-1]


def test_known_answer():
    """Ten gains of 1 - r against one loss of 2 r give K = (2 r / (1 + r))^10."""
    found = sp.ratio_interval([1] * 10, [1] * 10, support=(0, np.inf), denominator_support=(0, 2), side="lower")
    exact = 0.05**0.1 / (2 - 0.05**0.1)
    assert exact == pytest.approx(0.58873, abs=1e-5)
    assert exact - 3e-3 <= found.lower <= exact
    assert (found.estimate, found.upper) == (1, np.inf)


@pytest.mark.parametrize("part_of_whole", [False, True])
@pytest.mark.parametrize(("side", "n_limits"), [("lower", 3), ("upper", 3), ("two-sided", 6)])
def test_limits_are_the_roots_of_the_theorem(rng, side, n_limits, part_of_whole):
    y, x = errors_and_words(rng, 40, 3)
    y = np.minimum(y, 20)
    found = sp.ratio_interval(y, x, **RANGES | {"support": (0, 20)}, part_of_whole=part_of_whole, side=side, alpha=0.1)
    a, b = np.array([(a, b) for a in range(21) for b in range(1, 31) if a <= b or not part_of_whole]).T

    def root(y, sign, start, stop):
        def pvalue(r):
            depth = np.max(sign * (r * b - a))
            return gaffke(sign * (y - r * x) + depth, depth)

        return brentq(lambda r: pvalue(r) - 0.1 / n_limits, start, stop)

    for column, (estimate, lower, upper) in zip(y.T, limits(found).T, strict=True):
        assert estimate == column.sum() / x.sum()
        exact = 0 if side == "upper" else root(column, 1, 1e-9, estimate)
        assert -1e-12 <= exact - lower <= 0.007 * (estimate - exact) * (side != "upper")
        exact = (a / b).max() if side == "lower" else root(column, -1, estimate, 0.999)
        assert -1e-12 <= upper - exact <= (1e-12 if side == "lower" else 0.007 * (exact - estimate))


def test_a_denominator_of_one_gives_the_mean(rng):
    y = rng.beta(1, 3, 300) * 7 - 2
    found, mean = sp.ratio_interval(y, np.ones(300), support=(-2, 5), denominator_support=(1 - 1e-9, 1)), y.mean()
    expected = sp.mean_interval(y, support=(-2, 5))
    assert_allclose(limits(found)[1:] - mean, [expected.lower - mean, expected.upper - mean], rtol=0.01)


@pytest.mark.parametrize(
    ("y_range", "x_range", "part_of_whole"),
    [((0, 1), (0, 1), False), ((0, 2), (0, 3), True), ((-1, 2), (1, 3), False), ((-2, -1), (0, 2), False)],
)
@pytest.mark.parametrize("side", ["lower", "upper"])
def test_coverage_by_enumeration(y_range, x_range, part_of_whole, side):
    """All samples of six rows from the corners and the centre, against the worst law that a search finds."""
    rows = [(min(y, x) if part_of_whole else y, x) for y in y_range for x in x_range]
    y, x = np.array([*rows, np.mean(rows, axis=0)]).T
    (samples, counts), sign = multisets(5, 6), 1 if side == "lower" else -1
    options = {"support": y_range, "denominator_support": x_range, "part_of_whole": part_of_whole, "side": side}
    found = np.array([getattr(sp.ratio_interval(y[k], x[k], alpha=0.3, **options), side) for k in samples])
    assert 0.25 < worst_miss(counts, lambda law: sign * found > sign * (law @ y) / (law @ x)) <= 0.3


@pytest.mark.parametrize("offset", [0, 1e6, -1e9, 1e12])
@pytest.mark.parametrize("alpha", [0.3, 1e-12])
def test_a_limit_is_ruled_out_in_exact_arithmetic(rng, offset, alpha):
    """A large offset makes y - r x cancel, so that its rounding is a fair share of its spread."""
    for n in (1, 3, 12) * 6:
        y_range, x_range = (offset, offset + 0.01), (1 / 3, (1 + 0.01 / max(abs(offset), 1)) / 3)
        y, x = (np.clip(rng.uniform(*ends, n), *ends) for ends in (y_range, x_range))
        found = sp.ratio_interval(y, x, support=y_range, denominator_support=x_range, alpha=alpha)
        for sign, limit in (1, found.lower), (-1, -found.upper):
            possible = [(sign * a, b) for a in y_range for b in x_range]
            least = min(Fraction(a) / Fraction(b) for a, b in possible)
            assert limit <= least or exact_pvalue(sign * y, x, limit, possible) <= alpha / 2


def test_the_excess_is_rounded_down(rng):
    """One row has K = m / (y - r x + m), so the excess is at most level * (y - r x + m) - m."""
    level, u = Fraction(1, 2), np.nextafter(np.log(2), 1)
    x, r = rng.uniform(1, 2, (300, 1)), rng.uniform(1e15, 2e15, 300)
    y_low = r[:, None] * x - rng.uniform(0, 2, (300, 1))
    y = y_low + rng.uniform(0, 4, (300, 1))
    excess = _ratios.Ratios(y, x, y_low, x).excess(r, np.arange(300), u, Schedule(1))
    for found, *row in zip(excess, y.flat, y_low.flat, x.flat, r, strict=True):
        y, y_low, x, r = map(Fraction, row)
        depth = max(0, r * x - y_low)
        assert found <= level * (y - r * x + depth) - depth


def test_denominators_that_are_all_zero():
    """Then K = (r / (1 + r))^10, so ten ones over zeros show that the ratio is large."""
    found = sp.ratio_interval([[1, 0]] * 10, [0] * 10, support="binary", denominator_support="binary", alpha=0.2)
    assert_allclose(limits(found), [[np.nan] * 2, [0.05**0.1 / (1 - 0.05**0.1), 0], [np.inf] * 2], rtol=0.01)
    assert "no estimate" in repr(found)


def test_a_tiny_alpha_keeps_its_digits():
    found = sp.ratio_interval([1] * 50, [1] * 50, support=(0, 1), denominator_support=(0, 1), alpha=2e-300)
    assert_allclose(limits(found), [1, 1e-6, 1e6], rtol=0.01)


def test_the_search_takes_few_tests(rng, monkeypatch):
    tested, excess = [], _ratios.Ratios.excess
    monkeypatch.setattr(_ratios.Ratios, "excess", lambda self, r, *rest: tested.append(r) or excess(self, r, *rest))
    sp.ratio_interval(*errors_and_words(rng, 5000, 30), **RANGES)
    assert sum(map(len, tested)) <= 2 * 30 * 3.5


@pytest.mark.parametrize("form", FORMS)
def test_any_container(rng, form):
    y, x = errors_and_words(rng, 90, 3)
    x = np.column_stack([x, x + 0, np.full(90, 30)])
    found = sp.ratio_interval(FORMS[form](y), FORMS[form](x), **RANGES, part_of_whole=True)
    assert_array_equal(limits(found), limits(sp.ratio_interval(y, x, **RANGES, part_of_whole=True)))


def test_rows_and_columns_are_matched_by_label(rng):
    y, x = (pd.DataFrame(rng.integers(1, 9, (50, 2)) * [1, 3], columns=["a", "b"]).rename_axis("id") for _ in "yx")
    found = sp.ratio_interval(y, x.sample(frac=1, random_state=0)[["b", "a"]], **RANGES)
    assert_array_equal(limits(found), limits(sp.ratio_interval(y.to_numpy(), x.to_numpy(), **RANGES)))
    assert_allclose(found.to_frame()["estimate"][["a", "b"]], y.sum() / x.sum())
    assert sp.plot.intervals(found).get_xlabel().startswith("ratio")


def test_columns_in_several_slabs(rng):
    y, x = errors_and_words(rng, 2**18, 5)
    together = sp.ratio_interval(y, np.tile(x[:, None], 5), **RANGES, alpha=0.25)
    assert_allclose(limits(together)[:, -1], limits(sp.ratio_interval(y[:, -1], x, **RANGES)), rtol=1e-4)


def test_width_at_a_thousand_rows(rng):
    y, x = errors_and_words(rng, 1000)
    found = sp.ratio_interval(y, x, **RANGES, part_of_whole=True)
    delta_method = 2 * stats.norm.isf(0.025) * stats.sem(y[:, 0] - found.estimate * x) / x.mean()
    assert 1 < (found.upper - found.lower) / delta_method < 1.15


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"denominator": [1, 31]}, r"denominator has 31.0 at row 1, outside the denominator_support \(1, 30\)"),
        ({"numerator": [1, np.nan]}, "numerator has a NaN or missing entry at row 1"),
        ({"numerator": [1, np.inf], "support": (0, np.inf), "side": "lower"}, "numerator has an infinite entry"),
        ({"numerator": [1, 3], "part_of_whole": True}, "exceeds denominator at row 1"),
        ({"denominator": [1, 2, 3]}, "a denominator for each row"),
        ({"denominator": np.ones((2, 2))}, "a denominator for each row"),
        ({"support": (0, np.inf)}, 'side="lower"'),
        ({"support": (0, 1e101)}, "within 1e100"),
        *(({"denominator_support": ends}, "denominator_support must") for ends in [(-1, 9), (0, np.inf), (2, 1)]),
    ],
)
def test_refusals(changed, message):
    with pytest.raises(ValueError, match=message):
        sp.ratio_interval(**{"numerator": [1, 2], "denominator": [2, 2]} | RANGES | changed)


def test_corners_span_the_possible_rows():
    for y_range, x_range in itertools.product([(-2, 1), (0, 3), (2, 9), (0, np.inf)], [(0, 2), (1, 5), (4, 5)]):
        y, x = _ratios._corners(y_range, x_range, part_of_whole=True)
        grid = np.array([(a, b) for b in range(x_range[0], x_range[1] + 1) for a in range(y_range[0], b + 1)])
        grid = grid[grid[:, 0] <= y_range[1]]
        for direction in itertools.product([-1, 1], np.linspace(-3, 3, 13)):
            assert (direction @ np.array([y, x])).max() == (grid @ direction).max()
