"""Independent samples, against figures worked out from docs/theory/samples.md."""

import math

import numpy as np
import pytest
from scipy.stats import beta

import suprema as sp
from suprema import reference
from suprema._core.parallel import Schedule
from suprema.certify._means.sum_of_means import Region, Samples

NEW, OLD = np.arange(50) < 45, np.arange(50) < 30
STRATA = [np.arange(30) < ones for ones in range(10, 30)]


def exact_box(samples, alpha):
    """Clopper and Pearson's, for samples that have both zeros and ones."""
    ones, n, level = (
        np.array([x.sum() for x in samples]),
        np.array([len(x) for x in samples]),
        alpha / 50 / len(samples),
    )
    return np.array([beta.ppf(level, ones, n - ones + 1), beta.isf(level, ones + 1, n - ones)])


def exact_lower(samples, weights, alpha, n_sides):
    return reference.sum_of_means_lower(
        [x * 1.0 for x in samples], np.array(weights), exact_box(samples, alpha), alpha, n_sides
    )


@pytest.mark.parametrize(
    ("samples", "weights", "theta", "lam", "bound"),
    [([NEW, ~OLD], [1.0, 1.0], 1.1, 0.4, 0.02630), (STRATA, [0.05] * 20, 0.6, 0.3, 0.013943)],
)
def test_the_closed_form(samples, weights, theta, lam, bound):
    samples, weights = [x * 1.0 for x in samples], np.array(weights)
    twin = reference.sum_of_means_log_bound(samples, weights, exact_box(samples, 0.05), 0.05, theta, lam)
    region = Region([Samples.of(x[None, None], Schedule()) for x in samples], math.log(20))
    found = region.log_pvalues(weights, np.array([theta]), np.array([math.log(lam / (1 - lam))]))
    assert (math.exp(twin), 0.95 * math.exp(found[0])) == pytest.approx((bound, bound), rel=2e-4)


def test_a_difference():
    found = sp.compare_samples({"new": NEW, "old": OLD}, "old")
    assert (found.mean[0], found.lower[0], found.upper[0]) == pytest.approx((0.3, 0.0994, 0.4799), abs=1e-4)
    above = sp.compare_samples({"new": NEW, "old": OLD}, "old", side="lower", prespecified=True)
    assert above.pvalues[0] == pytest.approx(0.00134, rel=0.02)
    assert 0 <= exact_lower([NEW, ~OLD], [1.0, 1.0], found.pvalues[0], 2) - 1 < 1e-3


def test_a_lift():
    found = sp.compare_samples({"new": NEW, "old": OLD}, "old", relative=True)
    assert (found.mean[0], found.lower[0], found.upper[0]) == pytest.approx((0.5, 0.1406, 1.0643), abs=2e-4)


def test_a_lift_on_a_support_above_zero():
    """The limit r is where 1 + 4 new - r (1 + 4 old), or 4 new + 4 r (1 - old) + 1 - 5 r, has the lower limit 0."""
    r = 1 + sp.compare_samples({"new": 1 + 4 * NEW, "old": 1 + 4 * OLD}, "old", relative=True, support=(1, 5)).lower[0]
    assert 0 <= exact_lower([NEW, ~OLD], [4, 4 * r], 0.05, 2) + 1 - 5 * r < 3e-4


@pytest.mark.parametrize(
    ("side", "prespecified", "n_tests"), [("lower", True, 2), ("lower", False, 6), ("two-sided", False, 3)]
)
def test_three_samples_share_alpha(side, prespecified, n_tests):
    options, n_sides = {"side": side, "prespecified": prespecified}, 2 if side == "two-sided" else 1
    found = sp.compare_samples({"new": NEW, "same": OLD, "old": OLD}, "old", **options)
    assert 0 <= exact_lower([NEW, ~OLD], [1.0, 1.0], 0.05 / n_tests, n_sides) - 1 - found.lower[0] < 1e-4
    alone = sp.compare_samples({"new": NEW, "old": OLD}, "old", side=side, prespecified=True)
    assert found.pvalues.tolist() == pytest.approx([n_tests * alone.pvalues[0], 1, 1])


def test_strata():
    found = sp.mean_interval(np.concatenate(STRATA), strata=np.arange(600) // 30)
    assert (found.mean, found.lower, found.upper) == pytest.approx((0.65, 0.6080, 0.6909), abs=1e-4)


@pytest.mark.parametrize(("size", "method"), [(10, "weighted"), (11, "stratified")])
def test_the_ball_decides_the_bound_for_strata(size, method):
    """For k = 15 equal strata, R is 3.44 times the sum of q, since u = ln(2000). That is between 10/3 and 11/3."""
    found = sp.mean_interval(np.ones(15 * size), strata=np.arange(15 * size) % 15)
    assert found.method == method


def test_one_stratum_gets_gaffkes_bound():
    assert sp.mean_interval(NEW, strata=[0] * 50).lower == pytest.approx(beta.ppf(0.025, 45, 6))


@pytest.mark.parametrize("n_tried", [None, 5])
def test_columns_with_strata_share_alpha(n_tried):
    """The second column is all zeros, so the differences from it are the first, with the range -1 to 1."""
    table, m = np.column_stack([np.r_[NEW, OLD], np.zeros(100, bool)]), n_tried or 2
    options = {"strata": np.arange(100) // 50, "n_tried": n_tried}
    exact = exact_lower([NEW, OLD], [0.5, 0.5], 0.05 / m, 2)
    board = sp.leaderboard(table, higher_is_better=True, **options)
    for found in sp.simultaneous_bounds(table, **options), board:
        assert 0 <= exact - found.lower[0] < 5e-5

    level, halves = 0.05 / (m * (m - 1)), [(1 + NEW) / 2, (1 + OLD) / 2]
    u = math.log(100 / level)
    box = np.array([[reference.gaffke_lower(x, u), 1 - reference.gaffke_lower(1 - x, u)] for x in halves]).T
    exact = 2 * reference.sum_of_means_lower(halves, np.array([0.5, 0.5]), box, level, 1) - 1
    assert 0 <= exact - sp.compare(table, table[:, 1], side="lower", **options).lower[0] < 2e-4
    pooled = 2 * reference.weighted_lower(np.concatenate(halves), np.ones(100), -math.log(level)) - 1
    assert board.pairs().lower[0] == pytest.approx(pooled, abs=1e-5)


def test_each_side_of_a_winner_has_its_own_box():
    table = np.column_stack([np.r_[NEW, OLD], np.r_[OLD, OLD]])
    found = sp.winner(table, higher_is_better=True, strata=np.arange(100) // 50)
    assert 0 <= exact_lower([NEW, OLD], [0.5, 0.5], 0.05 / 4, 1) - found.lower < 3e-5
    assert 0 <= exact_lower([~NEW, ~OLD], [0.5, 0.5], 0.05 / 2, 1) - (1 - found.upper) < 3e-5


def test_a_judge():
    """The judge errs on every labelled row, so a label minus half the score is 1 or -1/2."""
    found = sp.corrected_mean([*NEW, *[None] * 50], [*~NEW, *OLD], side="lower")
    assert found.mean == 1  # 0.9 - 0.1 / 2 + 0.6 / 2, clipped
    assert 0 <= exact_lower([NEW, OLD], [1.5, 0.5], 0.05, 1) - 0.5 - found.lower < 1e-4
    assert found.labels_alone == pytest.approx((0.9, beta.ppf(0.05, 45, 6), 1))


def test_slices_share_alpha():
    found = sp.mean_interval(np.r_[NEW, OLD], by=np.arange(100) // 50)
    assert found.lower == pytest.approx(beta.ppf(0.05 / 4, [45, 30], [6, 21]))
    assert found.upper == pytest.approx(beta.isf(0.05 / 4, [46, 31], [5, 20]))
