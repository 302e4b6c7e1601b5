"""Monitors, stages and plans: sequences.md, racing.md and the last part of winner.md."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import betaincc, betaln
from scipy.stats import norm
from theory import SIDES, assert_limits, gaffke, lower, moment, root

import suprema as sp

N, ALPHA, RNG = 300, 0.1, np.random.default_rng(10)
X = RNG.beta(2, [3, 5], (N, 2))
every_side = pytest.mark.parametrize("side", SIDES)


def mixture(x, a):
    j = np.arange(16)
    stakes, weights = 16 / 3.0**j, (j + 1) / 2.0 ** (j + 2)
    return root(lambda m: weights @ np.prod((1 + stakes * x[:, None]) / (1 + stakes * m), 0) - 1 / a, 0.1)


@every_side
def test_a_sequence_shares_alpha_among_sides_and_columns(side):
    a, monitor = ALPHA / SIDES[side] / 2, sp.certify.MeanMonitor(n_columns=2, alpha=ALPHA, side=side)
    monitor.update(X)
    for found in monitor, sp.confidence_sequence(X, alpha=ALPHA, side=side):
        last = SimpleNamespace(lower=np.atleast_2d(found.lower)[-1], upper=np.atleast_2d(found.upper)[-1])
        assert_limits(last, side, [mixture(x, a) for x in X.T], [1 - mixture(1 - x, a) for x in X.T], 1e-4)


@every_side
def test_a_live_quantile_shares_alpha_among_columns_and_mixes_over_its_sides(side):
    n, a, s = 5000, ALPHA / 2, np.arange(5001)
    u = np.log(1 / a if side == "two-sided" else 1 / (2 * a))
    k = 1000 / (2 * u + np.log1p(2 * u)) - 1

    def most_hits(p):
        def log_integral(a, b):
            return betaln(a, b) + (0 if side == "two-sided" else np.log(np.maximum(betaincc(a, b, p), 1e-300)))

        log_ratio = log_integral(k * p + s, k * (1 - p) + n - s) - log_integral(k * p, k * (1 - p))
        return s[log_ratio - s * np.log(p) - (n - s) * np.log1p(-p) < np.log(1 / a)].max()

    monitor = sp.certify.QuantileMonitor(0.7, alpha=ALPHA, side=side, n_columns=2)
    monitor.update(np.column_stack([s[1:], s[1:]]))
    assert_limits(monitor, side, n - most_hits(0.3), most_hits(0.7) + 1, 0)


@every_side
@pytest.mark.parametrize("two_valued", [True, False])
@pytest.mark.parametrize(("epsilon", "shares"), [(0.091, [1 / 8] * 4 + [1 / 2]), (0.05, [1])])
def test_the_last_stage_has_half_of_alpha_and_the_others_share_the_rest(side, two_valued, epsilon, shares, rng):
    drawn = []

    def draw(n):
        drawn.append(rng.random((n, 2)) < 0.3 if two_valued else rng.beta(2, 3, (n, 2)))
        return drawn[-1]

    found = sp.progressive_sample(draw, epsilon, alpha=ALPHA, side=side, max_samples=60)
    assert [stage.alpha / ALPHA for stage in found.stages] == pytest.approx(shares[: len(found.stages)])
    x, a = 1.0 * np.vstack(drawn), found.stages[-1].alpha / SIDES[side] / 2
    exact, widest = (np.array([[lower(p, c, a), 1 - lower(p, 1 - c, a)] for c in x.T]).T for p in (gaffke, moment))
    assert_limits(found.bounds, side, *exact, 1e-5 if two_valued else np.max(abs(widest - exact) / np.ptp(exact, 0)))
    gaps = {"lower": x.mean(0) - found.bounds.lower, "upper": found.bounds.upper - x.mean(0)}
    assert found.width == pytest.approx(np.max(gaps.get(side, list(gaps.values()))))


@every_side
def test_sample_sizes_pay_for_sides_and_functions(side):
    a, options = ALPHA / SIDES[side] / 3, {"alpha": ALPHA, "side": side}
    assert sp.sample_size(0.05, n_functions=3, **options) == np.ceil(np.log(1 / a) / (2 * 0.05**2))
    n = sp.sample_size(0.002, n_functions=3, support="binary", **options) - np.arange(2)
    assert (norm.isf(a) / (2 * np.sqrt(n)) + 1 / n <= 0.002).tolist() == [True, False]  # a bound on the binomial width
    fixed = sp.progressive_sample(lambda n: RNG.random((n, 3)), 0.05, **options).stages
    sizes = [np.ceil(np.log(2 / a) / (2 * 0.05**2))]  # the last stage suffices for any data, at half of alpha
    while sizes[-1] // 1.15 >= np.log(3 / ALPHA) / 0.05:
        sizes.append(int(sizes[-1] / 1.15))
    assert [stage.n_samples for stage in fixed] == sizes[::-1][: len(fixed)]


@pytest.mark.parametrize(
    ("side", "prespecified", "n_limits"), [("lower", True, 3), ("two-sided", True, 6), ("upper", False, 12)]
)
def test_a_plan_from_real_scores_is_the_least_size_that_rejects_at_the_level_of_compare(side, prespecified, n_limits):
    a, sd = ALPHA / n_limits, np.std(X[:, 0] - X[:, 1], ddof=1)

    def pvalue(n):
        mean = (0.05 - norm.ppf(0.8) * sd / np.sqrt(n)) / 1.01
        total, s = n * mean, np.sqrt(n * (sd**2 + mean**2))
        return norm.cdf(-total / s) + np.exp(s * s / 2 - total) * norm.cdf(total / s - s)

    options = {"n_comparisons": 3, "prespecified": prespecified, "alpha": ALPHA, "side": side}
    n = sp.rows_to_detect(0.05, pilot=X, **options)
    assert pvalue(n) <= a < pvalue(n - 1)
