import itertools

import numpy as np
import pytest
from helpers import assert_rate_at_most
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import suprema as sp
from suprema import reference
from suprema.certify._cdf_band import band_edge

RNG = np.random.default_rng(0)
QUARTIC = ((np.arange(1000) + 0.5) / 1000) ** 4


def limits(result):
    return np.array([result.estimate, result.lower, result.upper])


def test_known_answers():
    assert sp.shortfall_interval(QUARTIC, 0.1, side="upper").upper == pytest.approx(0.892563, abs=1e-6)
    assert sp.shortfall_interval(QUARTIC, 0.1, side="lower").lower == pytest.approx(0.749568, abs=1e-6)
    assert reference.shortfall_by_bet(QUARTIC, 0.1, 0.05) == pytest.approx(0.902702, abs=1e-6)


def test_against_the_twin():
    winners = set()
    for n, share, shape in itertools.product([1, 7, 400], [0.03, 0.5, 1], [(1, 1), (2, 30), (0.2, 0.2)]):
        x = np.sort(RNG.beta(*shape, n).round(2))
        by_band = reference.shortfall(np.append(x, 1), np.diff(band_edge(n, 0.025), append=1), share)
        by_bet = reference.shortfall_by_bet(x, share, 0.1)
        lower = reference.shortfall(np.append(x[::-1], 0), np.diff(band_edge(n, 0.1), append=1), share)
        expected = [reference.shortfall(x, np.full(n, 1 / n), share), lower, min(by_band, by_bet)]
        assert_allclose(limits(sp.shortfall_interval(RNG.permutation(x), share, alpha=0.2)), expected, atol=1e-8)
        winners.add(np.sign(round(by_band - by_bet, 6)))
    assert winners >= {-1, 1}


@pytest.mark.parametrize(("values", "n"), [((0.0, 0.3, 1.0), 1), ((0.1, 0.2, 0.9), 16), ((0, 1), 30)])
@pytest.mark.parametrize("share", [0.1, 0.6])
def test_coverage_by_enumeration(values, n, share):
    picks = np.array(list(itertools.combinations_with_replacement(range(len(values)), n)))
    counts = np.array([np.bincount(each, minlength=len(values)) for each in picks])
    _, lower, upper = np.transpose(
        [limits(sp.shortfall_interval(x, share, alpha=0.5)) for x in np.array(values)[picks]]
    )
    for masses in RNG.dirichlet([0.6] * len(values), 60):
        truth, chances = reference.shortfall(np.array(values), masses, share), stats.multinomial.pmf(counts, n, masses)
        assert chances[lower > truth + 1e-12].sum() <= 0.4
        assert chances[upper < truth - 1e-12].sum() <= 0.4


def test_coverage_of_a_continuous_law():
    found = np.array([limits(sp.shortfall_interval(x, 0.3, alpha=0.5)) for x in RNG.random((400, 300))])
    assert_rate_at_most(found[:, 1] > 0.85, 0.45)
    assert_rate_at_most(found[:, 2] < 0.85, 0.45)


@pytest.mark.parametrize(("side", "mirrored"), [("two-sided",) * 2, ("lower", "upper"), ("upper", "lower")])
def test_the_lower_tail_and_other_supports(side, mirrored):
    ours = sp.shortfall_interval(5 - 8 * QUARTIC, 0.2, tail="lower", support=(-3, 5), side=side)
    assert_allclose(limits(ours)[[0, 2, 1]], 5 - 8 * limits(sp.shortfall_interval(QUARTIC, 0.2, side=mirrored)))


def test_declared_two_valued_data_gets_the_binomial_limits():
    x = np.arange(500) < 20
    mean = sp.mean_interval(x)
    assert_allclose(limits(sp.shortfall_interval(x, 0.1)), np.array([mean.mean, mean.lower, mean.upper]) / 0.1)
    assert sp.shortfall_interval(1.0 * x, 0.1).upper > mean.upper / 0.1 + 0.01


def test_columns_and_gaps():
    x = RNG.random((300, 3))
    x[::3, 0] = x[:, 2] = np.nan
    alone = [limits(sp.shortfall_interval(each[~np.isnan(each)], 0.2, alpha=0.05 / 3)) for each in x.T[:2]]
    assert_array_equal(limits(sp.shortfall_interval(x, 0.2, nan_policy="omit")).T, [*alone, [np.nan, 0, 1]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"share": share}, "share") for share in (0, -0.1, 5, np.nan)),
        ({"support": (0, np.inf)}, "use quantile_interval"),
        ({"x": [0.5, 2]}, "outside the support"),
        ({"x": [0.5, np.nan]}, "missing entry at row 1"),
        ({"tail": "left"}, "tail"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        sp.shortfall_interval(**{"x": [0.5], "share": 0.1} | options)
