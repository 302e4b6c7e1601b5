import itertools
import math

import numpy as np
import pytest

from suprema._engine.table import as_table
from suprema._inference import calibrations, spending
from suprema._inference.baselines import NO_BASELINE, Baseline
from suprema._inference.options import METHODS, Options
from suprema._inference.plan import plan
from suprema._inference.rademacher_bounds import shares_of_bound

SIDES = ["two-sided", "lower", "upper"]
UNBOUNDED = {"support": (-np.inf, np.inf), "block_length": 1}


def assert_spends(shares, alpha):
    """All of alpha: more would void the bound, and less would waste it."""
    assert spending.total(shares) == pytest.approx(alpha, rel=1e-11, abs=0)
    for share in shares:
        assert share.level == pytest.approx(math.exp(-share.u), rel=1e-9, abs=0)


def every_plan(alpha, side, m):
    values = np.random.default_rng(0).random((40, m)) < np.linspace(0.1, 0.9, m)
    table = as_table(values)
    baselines = [
        Baseline.of(given, values, table, False, (0, 1)) for given in (0.5, values[:, m // 2], np.ones(40, bool))
    ]
    for goal, methods in METHODS.items():
        if goal == "best" and side == "two-sided":
            continue
        for method, baseline in itertools.product(methods, baselines if goal == "compare" else [NO_BASELINE]):
            if method != "bootstrap":
                yield plan(goal, Options(alpha=alpha, side=side, method=method), table, baseline)
            elif alpha > 0.01:
                for more in {}, {"block_length": 2}, UNBOUNDED:
                    yield plan(goal, Options(alpha=alpha, side=side, method=method, **more), table, baseline)


@pytest.mark.parametrize("m", [1, 2, 50])
@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("alpha", [0.5, 0.05, 1e-300])
def test_every_calibration_spends_alpha_and_no_more(alpha, side, m):
    for _, calibration in every_plan(alpha, side, m):
        assert_spends(calibration.spending, alpha)


def test_those_plans_reach_every_calibration():
    reached = {type(calibration).__name__ for _, calibration in every_plan(0.05, "lower", 50)}
    assert reached == set(calibrations.__all__) - {"Calibration", "TestingCalibration"}


@pytest.mark.parametrize(("side", "of_one", "of_all_pairs"), [("two-sided", 18, 90), ("lower", 9, 90)])
def test_a_union_pays_for_every_limit_that_could_be_reported(side, of_one, of_all_pairs):
    values = np.arange(40)[:, None] < np.arange(10, 40, 3)
    table = as_table(values)
    for prespecified, n_limits in (True, of_one), (False, of_all_pairs):
        baseline = Baseline.of(values[:, 5], values, table, prespecified, (0, 1))
        (share,) = plan("compare", Options(alpha=0.05, side=side), table, baseline)[1].spending
        assert share.n_events == n_limits


@pytest.mark.parametrize("alpha", [0.5, 0.05, 1e-300])
def test_the_other_bounds_spend_alpha_and_no_more(alpha):
    for method in "auto", "classical", "mcdiarmid", "variance":
        assert_spends(shares_of_bound(method, spending.on_maximum(alpha, 2)), alpha)
    assert_spends(spending.margins_and_draws(alpha, 32), alpha)
    for n_stages in 1, 2, 40:
        assert sum(spending.over_stages(alpha, n_stages)) == pytest.approx(alpha, rel=1e-11, abs=0)
    votes = np.repeat([2.0, 4.0, 8.0], [2, 4, 8])
    assert np.exp(-spending.votes_and_thresholds(alpha, 3, votes)).sum() == pytest.approx(alpha, rel=1e-11, abs=0)
