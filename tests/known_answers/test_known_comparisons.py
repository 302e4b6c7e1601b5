"""Every call on means, on every kind of row: means.md, groups.md, comparisons.md, ranks.md and winner.md."""

import functools
import itertools
import pickle

import numpy as np
import pytest
from scipy.stats import beta
from theory import SIDES, assert_limits, assert_pvalues, gaffke, holm, least, lower

import suprema as sp

ALPHA, SLACK = 0.1, 0.01  # the slack is for what computing a bound from above may lose
REAL = np.random.default_rng(1).beta([12, 4, 2], [2, 3, 5], (80, 3))
GAPS = np.where(np.arange(120).reshape(40, 3) % 29 == 3, np.nan, REAL[:40])
EQUAL, UNEQUAL = np.arange(40) // 2, np.arange(40) * 7 // 10
STRATA = np.arange(40) % 15  # so small that they get the weighted bound; test_known_samples.py has the other
every_side = pytest.mark.parametrize("side", SIDES)


def weighted(z, w, mu):
    def minus_log_wealth(log_rate):
        stakes = np.minimum(1, np.exp(log_rate) * w)
        return -np.log(1 - stakes + stakes.sum() * w * z / (w.sum() * mu)).sum()

    rates = np.log([0.01 / w.sum(), *np.unique(1 / w)])  # the wealth has a corner wherever a stake reaches 1
    return np.exp(min(least(minus_log_wealth, *ends) for ends in itertools.pairwise(rates)))


def group_means(x, groups):
    return np.bincount(groups, x) / np.bincount(groups)


class Route:
    def __init__(self, values, pvalue=gaffke, **options):
        self.values, self.pvalue, self.options = values, pvalue, options
        self.worst = options.get("nan_policy") == "worst-case"
        self.limits, self.lead = functools.cache(self.limits), functools.cache(self.lead)

    def column(self, j, gap):
        return np.nan_to_num(1.0 * self.values[:, j], nan=gap if self.worst else np.nan)

    def limits(self, a):
        lowers = [lower(self.pvalue, self.column(j, 0), a) for j in range(3)]
        return np.array([lowers, [1 - lower(self.pvalue, 1 - self.column(j, 1), a) for j in range(3)]])

    def lead(self, i, j, a):
        """The lower limit on column i minus column j."""
        return 2 * lower(self.pvalue, (1 + self.column(i, 0) - self.column(j, 1)) / 2, a) - 1

    def ahead(self, i, j):
        """The p-value of the claim that column i is ahead of column j."""
        return self.pvalue((1 + self.column(i, 0) - self.column(j, 1)) / 2, 0.5)

    def call(self, verb, *args, alpha=ALPHA, **options):
        return verb(self.values, *args, alpha=alpha, **self.options, **options)


ROUTES = {
    "short": Route(REAL[:40]),
    "long": Route(REAL),
    "two-valued": Route(REAL[:40] > 0.6),
    "omit": Route(GAPS, lambda x, mu: gaffke(x[~np.isnan(x)], mu), nan_policy="omit"),
    "worst-case": Route(GAPS, nan_policy="worst-case"),
    "equal groups": Route(REAL[:40], lambda x, mu: gaffke(group_means(x, EQUAL), mu), groups=EQUAL),
    "groups": Route(
        REAL[:40], lambda x, mu: weighted(group_means(x, UNEQUAL), np.bincount(UNEQUAL), mu), groups=UNEQUAL
    ),
    "strata": Route(REAL[:40], lambda x, mu: weighted(x, 1 / np.bincount(STRATA)[STRATA], mu), strata=STRATA),
}
every_route = pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
picked_or_not = pytest.mark.parametrize("n_tried", [None, 5])


@every_route
@every_side
@picked_or_not
def test_means_share_alpha_among_sides_and_candidates(route, side, n_tried):
    exact = route.limits(ALPHA / SIDES[side] / (n_tried or 3))
    for verb, method in (sp.mean_interval, "auto"), (sp.simultaneous_bounds, "auto"), (sp.simultaneous_bounds, "union"):
        assert_limits(route.call(verb, side=side, n_tried=n_tried, method=method), side, *exact, SLACK)


def test_repeats_are_averaged_after_the_missing_ones_are_filled():
    long = {"model": ["a"] * 40, "item": EQUAL, "score": GAPS[:, 0]}
    scores = sp.certify.from_long(long, model="model", item="item", score="score", repeats=2)
    low, high = (group_means(np.nan_to_num(GAPS[:, 0], nan=end), EQUAL) for end in (0, 1))
    found = sp.mean_interval(scores, nan_policy="worst-case")
    assert_limits(found, "two-sided", lower(gaffke, low, 0.025), 1 - lower(gaffke, 1 - high, 0.025), SLACK)


@every_route
@every_side
@pytest.mark.parametrize(("prespecified", "n_tried"), [(True, None), (False, None), (True, 5), (False, 5)])
def test_a_baseline_column_pays_for_its_rivals_or_for_all_ordered_pairs(route, side, prespecified, n_tried):
    m = n_tried or 3
    n_limits = (m - 1) * (SIDES[side] if prespecified else m)
    found = route.call(sp.compare, route.values[:, 1], side=side, prespecified=prespecified, n_tried=n_tried)
    rows, a = found.to_frame().iloc[[0, 2]].to_records(), ALPHA / n_limits
    assert_limits(rows, side, [route.lead(j, 1, a) for j in (0, 2)], [-route.lead(1, j, a) for j in (0, 2)], SLACK)
    above, below = np.array([[route.ahead(j, 1), route.ahead(1, j)] for j in (0, 2)]).T
    raw = {"lower": above, "upper": below, "two-sided": 2 * np.minimum(above, below)}[side]
    assert_pvalues(rows.pvalue, holm(raw, n_limits / SIDES[side]), 0.1)


@every_route
@every_side
def test_a_constant_baseline_pays_for_the_columns(route, side):
    found = route.call(sp.compare, 0.55, side=side)
    assert_limits(found, side, *route.limits(ALPHA / SIDES[side] / 3) - 0.55, SLACK)
    above = np.array([route.pvalue(route.column(j, 0), 0.55) for j in range(3)])
    below = np.array([route.pvalue(1 - route.column(j, 1), 0.45) for j in range(3)])
    raw = {"lower": above, "upper": below, "two-sided": 2 * np.minimum(above, below)}[side]
    assert_pvalues(found.pvalues, holm(raw, 3), 0.2)


def test_candidates_too_many_for_a_float_are_all_paid_for():
    a, ones = ALPHA / 2 / 1e30, np.ones(500, bool)
    assert sp.mean_interval(ones, alpha=ALPHA, n_tried=10**30).lower == pytest.approx(a ** (1 / 500))
    found = sp.compare(ones, 0.5, alpha=ALPHA, n_tried=10**30)
    assert_limits(found, "two-sided", a ** (1 / 500) - 0.5, 0.5)
    assert_pvalues(found.pvalues, 2e30 * 0.5**500)


@every_route
@pytest.mark.parametrize(("factor", "told_apart"), [(0.999, False), (1.1, True)])
def test_two_columns_are_told_apart_once_their_share_of_alpha_reaches_the_pvalue(route, factor, told_apart):
    a = factor * route.ahead(0, 1)
    assert (1 not in route.call(sp.best_set, higher_is_better=True, alpha=2 * a).indices) == told_apart
    assert (route.call(sp.compare, route.values[:, 1], alpha=6 * a).lower[0] > 0) == told_apart
    assert (route.call(sp.leaderboard, higher_is_better=True, alpha=6 * a).pairs().lower[0] > 0) == told_apart


@every_route
@picked_or_not
def test_a_leaderboard_pays_for_both_claims_of_every_pair(route, n_tried):
    m, pairs = n_tried or 3, [(0, 1), (0, 2), (1, 2)]
    found, a = route.call(sp.leaderboard, higher_is_better=True, n_tried=n_tried), ALPHA / (m * (m - 1))
    assert_limits(found, "two-sided", *route.limits(ALPHA / 2 / m), SLACK)
    rows, adjusted = found.pairs().to_records(), holm(np.array([route.ahead(*pair) for pair in pairs]), m * (m - 1))
    exact = [route.lead(i, j, a) for i, j in pairs], [-route.lead(j, i, a) for i, j in pairs]
    assert_limits(rows, "two-sided", *exact, SLACK)
    assert_pvalues(rows.pvalue, adjusted, 0.1)
    for alpha in np.outer(adjusted[adjusted < 0.4], [0.999, 1.1]).flat:
        found = route.call(sp.leaderboard, higher_is_better=True, n_tried=n_tried, alpha=alpha)
        for board in found, pickle.loads(pickle.dumps(found)):
            assert [board.beats[pair] for pair in pairs] == (adjusted <= alpha).tolist()


@every_route
@every_side
@picked_or_not
def test_the_winner_pays_on_its_flattered_side_and_on_both_if_picked(route, side, n_tried):
    a = ALPHA / SIDES[side]
    found = route.call(sp.winner, higher_is_better=True, method="union", side=side, n_tried=n_tried)
    cautious = route.limits(a / (n_tried or 3))[0, 0]
    assert_limits(found, side, cautious, max(route.limits(a / (n_tried or 1))[1]), SLACK)


@every_route
@pytest.mark.parametrize(("n_tried", "n_limits"), [(None, 2), (5, 20)])
def test_the_regret_pays_for_the_rivals_or_for_all_pairs_if_picked(route, n_tried, n_limits):
    exact = max(-route.lead(0, j, 1e-9 / n_limits) for j in (1, 2))  # at so low a level that it is positive
    found = route.call(sp.winner, higher_is_better=True, n_tried=n_tried, alpha=1e-9)
    assert 0 < exact <= found.regret <= exact + 0.004


def test_a_simulated_winner_that_wins_every_draw_has_the_weight_99_over_the_clock():
    class SteadyClock(np.random.Generator):
        def standard_exponential(self, size):
            return np.full(size, 2.0)

    right = np.column_stack([np.arange(200) >= 2, np.zeros(200, bool)])
    found = sp.winner(right, higher_is_better=True, method="simulated", rng=SteadyClock(np.random.PCG64(0)))
    assert found.lower == pytest.approx(beta.ppf(0.025 * (0.2 / 2 + 0.8 * 99 / 200), 198, 3), abs=1e-9)
