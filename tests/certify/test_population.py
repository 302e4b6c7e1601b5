"""mean_interval for zeros and ones that were drawn without replacement."""

import math
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import suprema as sp
from suprema.certify._means import population


def counted(seen, n, size, **options):
    found = sp.mean_interval(np.arange(n) < seen, population_size=size, **options)
    return round(found.lower * size), round(found.upper * size)


def exact_tail(seen, n, ones, size):
    ways = sum(math.comb(ones, k) * math.comb(size - ones, n - k) for k in range(seen, min(n, ones) + 1))
    return Fraction(ways, math.comb(size, n))


def test_known_answers():
    found = sp.mean_interval(np.arange(500) < 30, population_size=1000)
    assert (found.lower, found.mean, found.upper, found.method) == (0.047, 0.06, 0.077, "hypergeometric")
    assert "at random from 1,000" in repr(found)
    assert counted(0, 5, 10, side="upper") == (0, 3)


@pytest.mark.parametrize(("n", "size"), [(1, 1), (1, 7), (5, 10), (9, 9), (12, 13), (17, 60), (40, 1003)])
@pytest.mark.parametrize("alpha", [0.4321, 0.0123, 1e-9])
def test_limits_are_exact_and_cover_every_population(n, size, alpha):
    limits = [counted(seen, n, size, alpha=alpha) for seen in range(n + 1)]
    assert limits == [(size - upper, size - lower) for lower, upper in reversed(limits)]
    for seen, (lower, _) in enumerate(limits):
        assert exact_tail(seen, n, lower, size) > alpha / 2
        assert lower == 0 or exact_tail(seen, n, lower - 1, size) <= alpha / 2
    (lower, upper), ones = np.transpose(limits), np.arange(size + 1)[:, None]
    chances = stats.hypergeom.pmf(np.arange(n + 1), size, ones, n)
    assert (chances * ((ones < lower) | (ones > upper))).sum(axis=1).max() <= alpha


@pytest.mark.parametrize(("n", "size"), [(7, 20), (900, 2000), (400, 2**53), (1999, 2000)])
def test_the_tail_is_rounded_up(rng, n, size):
    for seen in rng.integers(1, n + 1, 6).tolist():
        ones = max(seen, int(size * seen / n * rng.uniform(0.5, 1)))
        if ones * n < seen * size:
            exact = exact_tail(seen, n, ones, size)
            assert 1e-15 < population._log_tail(seen, n, ones, size) - math.log(exact or 1) < 1e-7


def test_terms_beyond_reach_are_allowed_for(monkeypatch):
    monkeypatch.setattr(population, "REACH", 0.1)
    assert population._log_tail(110, 200, 500, 1000) > math.log(exact_tail(110, 200, 500, 1000))


def test_a_huge_population_gives_clopper_and_pearsons_limits():
    x = np.arange(10**6) < 1234
    found, binomial = sp.mean_interval(x, population_size=2**53), sp.mean_interval(x)
    assert_allclose([found.lower, found.upper], [binomial.lower, binomial.upper], rtol=1e-5)


def test_a_column_with_no_entries_gets_the_whole_support():
    found = sp.mean_interval([np.nan] * 3, population_size=4, support=(0, 5), nan_policy="worst-case")
    assert (found.lower, found.upper) == (0, 5)


def test_columns_share_alpha_and_gaps_follow_the_policy():
    x = np.repeat([[1, 1], [np.nan, 1], [0, 0]], [30, 10, 160], axis=0)
    options = {"support": "binary", "population_size": 400, "alpha": 0.1}
    omitted, worst = (sp.mean_interval(x, nan_policy=policy, **options) for policy in ("omit", "worst-case"))
    assert_array_equal(omitted.n_rows, [190, 200])
    assert_allclose(400 * omitted.to_frame()[["lower", "upper"]], [counted(30, 190, 400), counted(40, 200, 400)])
    assert_allclose([400 * worst.lower[0], 400 * worst.upper[0]], [counted(30, 200, 400)[0], counted(40, 200, 400)[1]])
    picked = sp.mean_interval(x[:, 1], n_tried=2, **options)
    assert (picked.lower, picked.upper) == (omitted.lower[1], omitted.upper[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": [0.0, 1.0]}, "zeros and ones"),
        ({"population_size": 1}, "more than population_size=1"),
        ({"method": "kl"}, "cannot be combined"),
        *(({option: [0, 0]}, "cannot be combined") for option in ("groups", "strata", "by")),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        sp.mean_interval(**{"x": [0, 1], "population_size": 9} | options)
