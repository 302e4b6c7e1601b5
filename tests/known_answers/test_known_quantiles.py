"""Quantiles, shortfall and risk control: quantiles.md and risk.md."""

import numpy as np
import pytest
from scipy.stats import beta, binom
from theory import SIDES, assert_limits, assert_pvalues, gaffke, holm, kl, lower, moment, root

import suprema as sp

N, ALPHA, RNG = 200, 0.1, np.random.default_rng(8)
X = np.sort(RNG.beta([2, 0.3], [8, 0.3], (N, 2)), 0)
every_side = pytest.mark.parametrize("side", SIDES)


def low(q, a):
    return np.sum(binom.cdf(np.arange(N), N, q) <= a)


def edge(a):
    i = np.arange(1, N + 1)

    def crossing(heights):
        steps = np.append(np.minimum.accumulate(np.diff(heights)[::-1])[::-1], 0)
        return binom.pmf(i, N, heights) @ (1 - (N - i) * steps / (1 - heights))

    return np.append(0, beta.ppf(root(lambda g: crossing(beta.ppf(g, i, N + 1 - i)) - a, a / N, a), i, N + 1 - i))


def test_a_quantile_at_a_level_below_the_binomial_tail_uses_chernoffs_bound():
    rank = np.sum(2000 * kl(np.arange(1000) / 2000, 0.5) >= np.log(2e100))
    found = sp.quantile_interval(np.arange(1, 2001), 0.5, alpha=1e-100)
    assert (found.lower, found.upper) == (rank, 2001 - rank)


@every_side
@pytest.mark.parametrize("share", [0.05, 0.7])
def test_a_shortfall_splits_its_upper_level_among_band_bracket_and_bet(side, share):
    a, padded = ALPHA / SIDES[side] / 2, np.pad(X, ((1, 1), (0, 0)), constant_values=(0, 1))
    lowers, by_band = (np.minimum(1, s / share) @ np.diff(padded, axis=0) for s in (edge(a)[::-1], 1 - edge(a / 4)))
    bracket = padded[[low(1 - share, 0.075 * a), N + 1 - low(share, 0.075 * a)]].T

    def bet(x, c):
        return c + (1 - c - lower(moment, 1 - np.maximum(x, c), 0.6 * a)) / share if c < 1 else 1

    uppers = np.minimum(by_band, [max(bet(x, c) for c in cuts) for x, cuts in zip(X.T, bracket, strict=True)])
    assert_limits(sp.shortfall_interval(X, share, alpha=ALPHA, side=side), side, lowers, uppers)


def test_risk_control_adjusts_gaffkes_pvalues():
    losses = X[::5, :1] + np.array([0, 0.02, 0.04])
    p = np.array([gaffke(1 - loss, 0.68) for loss in losses.T])
    given = sp.control_risk(losses, 0.32, method="fallback", shares=[0.2, 0.3, 0.5])
    assert_pvalues(given.pvalues, p / [0.2, 0.5, 1], 0.01)
    # The p-values rise so fast that each column inherits all the shares before it.
    for method, exact in ("holm", holm(p, 3)), ("monotone", p), ("fallback", p * 3 / np.arange(1, 4)):
        assert_pvalues(sp.control_risk(losses, 0.32, method=method).pvalues, exact, 0.01)
        for alpha, certified in (0.99 * exact[1], [0]), (1.02 * exact[1], [0, 1]):
            assert sp.control_risk(losses, 0.32, method=method, alpha=alpha).certified_columns == certified
