import contextlib
import itertools
import math

import numpy as np
import pandas as pd
import pytest
from helpers import assert_rate_at_most
from numpy.testing import assert_allclose

from suprema import reference
from suprema.certify import ABMonitor


def fed(outcomes, treated, share=0.5, **options):
    monitor = ABMonitor(share_treated=share, **options)
    monitor.update(outcomes, treated)
    return monitor


def test_known_answer():
    t = np.arange(1, 201)
    monitor = fed((t % 4 == 0) | (t % 3 == 0), t % 4 == 0, 0.25, alpha=0.1)
    assert_allclose([monitor.lower, monitor.upper], [0.475016, 0.877453], atol=1e-6)
    assert (monitor.n_samples, monitor.n_treated, monitor.mean_treated) == (200, 50, 1)
    assert_allclose([monitor.mean_control, monitor.estimate], [1 / 3, 2 / 3])


@pytest.mark.parametrize("share", [1e-9, 0.02, 0.5, 0.9])
@pytest.mark.parametrize(("n", "alpha"), [(1, 0.5), (31, 0.3), (32, 0.05), (700, 1e-300), (20_000, 0.05)])
def test_limits_match_the_twin(rng, n, alpha, share):
    treated = rng.random(n) < share
    y, u = rng.beta(1 + treated, 3), math.log(2 / alpha)
    monitor = fed(y, treated, share, alpha=alpha)
    twin = reference.effect_lower(y, treated, share, u), -reference.effect_lower(1 - y, treated, share, u)
    if monitor.estimate is not None:
        margin = (twin[1] - twin[0]) / 3
        twin = np.clip([min(twin[0], monitor.estimate - margin), max(twin[1], monitor.estimate + margin)], -1, 1)
    assert_allclose([monitor.lower, monitor.upper], twin, atol=1e-10)


def test_support_side_and_columns(rng):
    treated, y = rng.random(500) < 0.5, rng.random((500, 2))
    plain, scaled = fed(y[:, 1], treated, alpha=0.1), fed(10 * y - 3, treated, alpha=0.2, support=(-3, 7), n_columns=2)
    for key in ("lower", "estimate", "upper"):
        assert_allclose(getattr(scaled, key)[1], 10 * getattr(plain, key))
    assert_allclose(scaled.mean_treated, 10 * y[treated].mean(axis=0) - 3)
    lower, upper = (fed(y[:, 1], treated, side=side) for side in ("lower", "upper"))
    assert_allclose([lower.lower, lower.upper, upper.lower, upper.upper], [plain.lower, 1, -1, plain.upper])


def test_before_both_arms_have_a_unit():
    monitor = ABMonitor(share_treated=0.5, support=(0, 5))
    assert (monitor.lower, monitor.upper, monitor.estimate) == (-5, 5, None)
    monitor.update(2, True)
    assert (monitor.mean_treated, monitor.mean_control, monitor.estimate) == (2, None, None)
    assert "nan" not in repr(monitor)


def test_coverage_by_enumeration():
    """Ten units with fixed outcomes under each arm, and every assignment. The effect changes from unit to unit."""
    outcomes = np.array([[0, 0, 1, 0, 1, 1, 0, 0, 1, 1], [0, 1, 1, 0, 0, 1, 0, 0, 1, 1]])
    truth, missed = np.cumsum(outcomes[1] - outcomes[0]) / np.arange(1, 11), 0
    for arms in itertools.product([0, 1], repeat=10):
        monitor = ABMonitor(share_treated=0.5, alpha=0.5, side="lower")
        for t, arm in enumerate(arms):
            monitor.update(outcomes[arm, t], arm)
            if monitor.lower > truth[t]:
                missed += 1
                break
    assert 0.02 < missed / 2**10 <= 0.5


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_coverage_while_baseline_and_effect_drift(rng, share):
    n, misses = 2000, []
    baseline, effect = np.repeat([0.05, 0.7, 0.3, 0.6], n // 4), np.linspace(0.2, -0.2, n)
    truth = np.cumsum(effect) / np.arange(1, n + 1)
    for _ in range(200):
        treated = rng.random(n) < share
        y, monitor, missed = (
            rng.random(n) < baseline + effect * treated,
            ABMonitor(share_treated=share, alpha=0.4),
            False,
        )
        for stop in range(100, n + 1, 100):
            monitor.update(y[stop - 100 : stop], treated[stop - 100 : stop])
            missed |= not monitor.lower <= truth[stop - 1] <= monitor.upper
        misses.append(missed)
    assert_rate_at_most(misses, 0.4)
    assert monitor.upper - monitor.lower < 0.25


def first_refusal(treated, share):
    monitor = ABMonitor(share_treated=share)
    for arm in treated:
        try:
            monitor.update(0, arm)
        except ValueError as error:
            assert "contradicts share_treated" in str(error)
            return monitor.n_samples + 1
    return None


@pytest.mark.parametrize(
    ("actual", "declared", "within"), [(1, 0.5, 40), (0.1, 0.5, 120), (0.5, 0.01, 30), (0.45, 0.5, 9000)]
)
def test_a_wrong_share_is_refused_where_the_twin_says(rng, actual, declared, within):
    treated, t = rng.random(within) < actual, np.arange(1, within + 1)
    refuted = reference.beta_binomial_log_ratio(np.cumsum(treated), t, declared, 10) >= math.log(10**6)
    assert first_refusal(treated, declared) == t[refuted][0]


def test_a_batch_sorted_by_arm_is_refused_whole():
    monitor = ABMonitor(share_treated=0.5)
    with pytest.raises(ValueError, match="sorted by arm"):
        monitor.update(np.zeros(200), np.repeat([0, 1], 100))
    assert monitor.n_samples == 0


def test_an_unlucky_start_is_not_refused():
    """One sound experiment in 260,000 starts with 18 treated units."""
    assert first_refusal([1] * 18 + [0, 1] * 100, 0.5) is None


def test_equal_arms_with_unequal_delays_are_not_told_apart(rng):
    """Users come over 14 days. A buyer is fed on buying, and any other after 7 days."""
    told_apart = []
    for _ in range(200):
        treated, bought = rng.random(5000) < 0.5, rng.random(5000) < 0.1
        delay = np.where(bought, rng.exponential(np.where(treated, 0.3, 5)), 7)
        arrival, monitor = np.argsort(np.linspace(0, 14, 5000) + delay), ABMonitor(share_treated=0.5)
        with contextlib.suppress(ValueError):  # the check on the share sees about half of these orders
            monitor.update(bought[arrival], treated[arrival])
            assert monitor.lower < monitor.estimate < monitor.upper
            told_apart.append(not monitor.lower <= 0 <= monitor.upper)
    assert len(told_apart) > 50
    assert_rate_at_most(told_apart, 0.05)


def test_units_are_matched_by_index(rng):
    units = pd.DataFrame({"y": rng.random(100), "z": rng.random(100), "treated": rng.random(100) < 0.5})
    units.index.name = "id"
    shuffled = units.treated.sample(frac=1, random_state=0)
    assert fed(units.y, shuffled).lower == fed(units.y.to_numpy(), units.treated.to_numpy()).lower
    assert fed(units[["y", "z"]], shuffled, n_columns=2, alpha=0.1).lower[0] == pytest.approx(
        fed(units.y, shuffled).lower
    )
    assert fed(units[["y", "z"]].iloc[0], units.treated[:1], n_columns=2).names == ("y", "z")
    with pytest.raises(ValueError, match="same labels"):
        fed(units.y[:50], units.treated[50:])


@pytest.mark.parametrize(
    ("outcomes", "treated", "words"),
    [
        ([0, 1], [1, 2], "treated has 2 at row 1"),
        (1, 0.5, "treated has 0.5"),
        (1, 10**400, "treated"),
        ([0, 1], [None, 1], "missing entry at row 0"),
        ([0, 1], ["A", "B"], "arm == 'B'"),
        ([0, 1], True, "each of the 2 units"),
        ([], [1], "each of the 0 units"),
        ([1], [], "each of the 1 units"),
        ([0, 1], [[0, 1], [1, 0]], "each of the 2 units"),
        (1.5, True, "outside the support"),
    ],
)
def test_bad_units(outcomes, treated, words):
    with pytest.raises((ValueError, TypeError), match=words):
        fed(outcomes, treated)


@pytest.mark.parametrize("share", [0, 1, 50, -0.5, np.nan, 1e-12])
def test_share_out_of_range(share):
    with pytest.raises(ValueError, match="share_treated must"):
        ABMonitor(share_treated=share)
