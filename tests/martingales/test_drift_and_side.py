import itertools
import math

import numpy as np
import pandas as pd
import pytest
from helpers import assert_rate_at_most
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import suprema as sp
from suprema import reference
from suprema.inequalities import NormalMixture, Stitched
from suprema.martingales import Bernoulli, Continuous, Discrete, Garch, Normal, Rademacher, Switching, Uniform

SIDES = ["upper", "lower", "two-sided"]
SKEWED = Discrete([-1, 0, 3], [0.6, 0.3, 0.1], centred=False)


def wavy(variance):
    return 4.01 + np.sin(variance) + np.sqrt(variance) / 2


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("scale", [1.0, 0.7, Switching([0.123], [1.3, 0.4]), lambda k, s, v: 1 / (1 + abs(s) / 9)])
def test_matches_twin(build, side, scale):
    for law, drift in (Rademacher(), 0), (Rademacher(), -0.0123), (Normal(), np.linspace(-0.1, 0.1, 131)), (SKEWED, 0):
        draws = reference.draws(law, 131, 37, 3)
        for boundary in 6.2832, Stitched(0, 0.5), wavy:
            expected = reference.simulate(draws.__getitem__, law.variance, 131, 37, scale, boundary, drift, side)
            found = sp.simulate(law, 131, 37, scale=scale, drift=drift, boundary=boundary, side=side, rng=3)
            for name, values in expected.items():
                assert_allclose(getattr(found, name), values, rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("drift", [0, 0.3, -0.1, np.arange(8) / 10 - 0.2])
def test_every_method_against_enumeration(side, drift):
    scale, level = np.array([1, 2, 1, 1, 2, 1, 1, 1]), 6
    choices = np.array(list(itertools.product(range(3), repeat=8)))
    totals = (SKEWED.values[choices] * scale + drift).cumsum(1)
    heights = {"upper": totals, "lower": -totals, "two-sided": np.abs(totals)}[side]
    exact = SKEWED.probabilities[choices].prod(1) @ (heights >= level - 1e-9).any(1)
    for method in "exact", "plain", "tilted":
        options = {"scale": scale, "drift": drift, "side": side, "method": method, "alpha": 1e-4}
        found = sp.crossing_probability(SKEWED, 8, level, **options, rng=0)
        assert found.lower <= exact * (1 + 1e-12) <= found.upper * (1 + 2e-12)
        assert found.estimate == pytest.approx(exact, rel=1e-12 if method == "exact" else 0.05)


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("law", [SKEWED, Discrete(np.arange(30) ** 2 // 100), Bernoulli(0.9)])
def test_tilting_reaches_rare_crossings_on_any_side(law, side):
    options = {"drift": -law.mean + 0.01, "side": side, "n_paths": 20_000, "alpha": 1e-4, "rng": 0}
    level = 6 * math.sqrt(400 * law.variance)
    exact = sp.crossing_probability(law, 400, level, method="exact", **options)
    found = sp.crossing_probability(law, 400, level, method="tilted", **options)
    assert found.lower < exact.estimate < found.upper < min(1.5 * exact.estimate, found.bound, 1e-6)


def test_gamblers_ruin():
    unfair = Discrete([-1, 1], [0.6, 0.4], centred=False)
    found = sp.crossing_probability(unfair, 5000, 20)
    assert found.estimate == pytest.approx((2 / 3) ** 20, rel=1e-9)
    assert found.bound == pytest.approx((2 / 3) ** 20, rel=0.01)  # Lundberg's bound, which is exact here
    assert sp.crossing_probability(Discrete([-1, 1], [0.6, 0.4]), 5000, 20, drift=-0.2).estimate == pytest.approx(
        found.estimate
    )


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("scale", [1.0, Switching([0], [1, 0.5])])
@pytest.mark.parametrize("boundary", [12.0, Stitched(1), NormalMixture.tuned(50)])
def test_a_promise_holds_for_its_side_and_drift(side, scale, boundary):
    laws = [Uniform(), Bernoulli(0.98), Bernoulli(0.1, centred=False), Discrete([-9, 0.1], [0.011, 0.989])]
    if not isinstance(boundary, NormalMixture):
        laws.append(Continuous(stats.expon()))
    for law, drift in itertools.product(laws, [0, -0.1, 0.1]):
        options = {"scale": scale, "drift": drift, "side": side, "rng": 0}
        bound = sp.crossing_probability(law, 300, boundary, n_paths=2, method="plain", **options).bound
        if bound < 1:
            assert_rate_at_most(sp.simulate(law, 300, 2000, boundary=boundary, **options).crossed_at >= 0, bound)


def test_which_promises_survive_a_drift():
    def promised(**options):
        return sp.crossing_probability(Rademacher(), 50, n_paths=9, **options).bound

    assert promised(boundary=Stitched(1), drift=-0.1) == 0.05
    assert promised(boundary=Stitched(1), drift=-0.1, side="lower") == 1
    assert promised(boundary=Stitched(1), side="two-sided") == 0.1
    assert promised(boundary=NormalMixture(5)) == 0.05
    assert promised(boundary=NormalMixture(5), drift=0.1) == 1
    assert sp.crossing_probability(Continuous(stats.cauchy(), centred=False), 5, 9, n_paths=9).inequality is None


def test_normal_mixture_counts_both_sides():
    walks = sp.simulate(Normal(), 200, 5000, boundary=NormalMixture(5, 0.5), keep_paths=True, rng=0)
    assert_array_equal(walks.crossed_at > 0, (np.abs(walks.paths[:, 1:]) >= walks.levels).any(1))
    assert "either side" in repr(walks)
    both, upper = (sp.crossing_probability(Rademacher(), 200, NormalMixture(5), side=side) for side in (None, "upper"))
    assert both.estimate == pytest.approx(2 * upper.estimate, rel=1e-3)


def test_a_negative_level_needs_the_lower_side():
    with pytest.raises(ValueError, match='side="lower"'):
        sp.crossing_probability(Rademacher(), 10, -4)
    with pytest.raises(ValueError, match='side="lower"'):
        sp.simulate(Rademacher(), 10, 5, boundary=-4, side="two-sided")
    for level in -4, 4, np.full(10, 4):
        assert sp.crossing_probability(Rademacher(), 10, level, side="lower").estimate == 232 / 1024


def test_results_say_that_a_drift_was_taken_away():
    for centred in True, False:
        law = Discrete([-1, 1], [0.6, 0.4], centred=centred)
        for result in sp.simulate(law, 5, 5), sp.crossing_probability(law, 5, 2):
            assert ("its mean, -0.2," in repr(result)) == centred
    assert "centred" not in repr(sp.simulate(Discrete([-0.1, 0.4], [0.8, 0.2]), 5, 5))
    assert "centred" not in repr(sp.simulate(stats.t(5), 5, 5))


def test_no_crossing_points_to_splitting():
    assert '"splitting"' in repr(sp.crossing_probability(stats.t(5), 3, 1e6, n_paths=9))


def test_drift_is_matched_by_label():
    drift, boundary = pd.Series({"mon": 0, "tue": 1}), pd.Series({"tue": 3, "mon": 9})
    assert sp.crossing_probability(Rademacher(), 2, boundary, drift=drift).estimate == 0.25


@pytest.mark.parametrize("scale", [1.0, Garch(0.1, 0.1, 0.8)])
@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"boundary": lambda v: v * np.nan}, ValueError, "nan at a variance of 1"),
        ({"boundary": lambda v: v[1:]}, ValueError, "one for each of"),
        ({"boundary": lambda v: None}, ValueError, "real number"),
        ({"boundary": math.sqrt}, TypeError, "np.sqrt"),
        ({"boundary": [-1, -2, -3], "side": "lower"}, ValueError, "pass -boundary"),
        ({"side": "both"}, ValueError, "two-sided"),
        ({"drift": [1, 2]}, ValueError, "each of the 3 steps"),
        ({"drift": np.inf}, ValueError, "drift is inf"),
    ],
)
def test_bad_input(scale, options, error, message):
    with pytest.raises(error, match=message):
        sp.simulate(Normal(), 3, 5, scale=scale, **options)
