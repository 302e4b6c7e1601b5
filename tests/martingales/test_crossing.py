from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from helpers import all_signs, assert_rate_at_most
from scipy import stats

import suprema as sp
from suprema import reference
from suprema.inequalities import GammaExponentialMixture, LinearBoundary, NormalMixture, Stitched
from suprema.martingales import Bernoulli, Continuous, Discrete, Garch, Normal, Rademacher, Switching, Uniform

SKEWED, LINE = Discrete([-1, 4], [0.8, 0.2]), 150 + 0.5 * np.arange(1, 201)


def only_at_the_end(n, level):
    return np.r_[np.full(n - 1, np.inf), level]


def test_exact_known_answers():
    for law, n, boundary, expected in [
        (Rademacher(), 10, 4, 232 / 1024),
        (Rademacher(), 100, 20, 0.04604406692934),
        (SKEWED, 200, LINE, 3.923861975891e-15),
        (Rademacher(), 10, 11, 0),
        (Bernoulli(1), 10, 1, 0),
        (Rademacher(), 20_000, 1001, 2 * stats.binom.sf(10_500, 20_000, 0.5)),
    ]:
        found = sp.crossing_probability(law, n, boundary)
        assert (found.method, found.estimate) == ("exact", pytest.approx(expected, rel=1e-10, abs=0))
        assert found.lower <= found.estimate <= found.upper <= found.bound


def test_exact_with_a_scale_per_step(rng):
    scale, boundary = rng.integers(0, 5, 12) / 10, rng.integers(3, 12, 12) / 10
    expected = (np.cumsum(all_signs(12) * scale, 1) >= boundary - 1e-9).any(1).mean()
    assert sp.crossing_probability(Rademacher(), 12, boundary, scale=scale, method="exact").estimate == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    ("law", "n", "boundary", "scale", "exact"),
    [
        (SKEWED, 200, LINE, 1, 3.923861975891e-15),
        (Rademacher(), 1000, 251, 1, 2 * stats.binom.sf(625, 1000, 0.5)),
        (Normal(), 100, only_at_the_end(100, 80), 1, stats.norm.sf(8)),
        (Normal(), 2, only_at_the_end(2, 40), [3, 4], stats.norm.sf(8)),
        (Uniform(), 12, only_at_the_end(12, 11.4), 1, 0.3**12 / 479001600),
        (Uniform(), 3, only_at_the_end(3, 5.9), [1, 2, 3], 0.1**3 / 6 / 48),
    ],
)
def test_tilting_reaches_tiny_probabilities(law, n, boundary, scale, exact):
    found = sp.crossing_probability(law, n, boundary, scale=scale, method="tilted", alpha=1e-3, rng=0)
    assert found.lower < exact < found.upper < 1.2 * exact
    assert found.stderr < 0.02 * exact


@pytest.mark.parametrize("method", ["plain", "tilted"])
def test_intervals_cover(method, rng):
    process = {"increments": Bernoulli(0.1), "n_steps": 40, "boundary": 4.2, "scale": np.tile([1, 0.5], 20)}
    exact = sp.crossing_probability(**process, method="exact").estimate
    runs = [sp.crossing_probability(**process, n_paths=300, alpha=0.2, method=method, rng=rng) for _ in range(300)]
    assert_rate_at_most([not run.lower <= exact <= run.upper for run in runs], 0.2)
    assert np.mean([run.estimate for run in runs]) == pytest.approx(exact, rel=0.1)


def test_hits_do_not_depend_on_workers():
    runs = [
        sp.crossing_probability(Rademacher(), 10, 4, n_paths=1_000_003, method="plain", rng=0, workers=w)
        for w in (1, 2, 3)
    ]
    assert len({run.hits for run in runs}) == 1
    assert runs[0].hits == (sp.simulate(Rademacher(), 10, 1_000_003, boundary=4, rng=0).crossed_at > 0).sum()
    assert runs[0].estimate == pytest.approx(232 / 1024, abs=0.002)


def test_no_hits_gives_an_upper_limit():
    found = sp.crossing_probability(Normal(), 10, 50, scale=Garch(1, 0, 0), n_paths=1000, method="plain")
    assert found.upper == pytest.approx(1 - 0.025**0.001)
    assert "upper limit" in repr(found)
    promised = sp.crossing_probability(Normal(), 10, 50, n_paths=1000, method="plain")
    assert promised.upper == pytest.approx(np.exp(-125), rel=1e-9, abs=0)
    assert "Azuma" in repr(promised)


def test_choice_of_method():
    bold = Switching([0], [2, 1])
    assert sp.crossing_probability(Normal(), 100, 50, n_paths=9).method == "tilted"
    assert sp.crossing_probability(Normal(), 100, 5, n_paths=9).method == "plain"
    assert sp.crossing_probability(Rademacher(), 100, 50, scale=bold, n_paths=9).method == "plain"
    with pytest.raises(ValueError, match="depend on the path"):
        sp.crossing_probability(Normal(), 9, 5, scale=bold, method="tilted")
    with pytest.raises(ValueError, match="lattice"):
        sp.crossing_probability(Discrete([0, 1, np.pi], [0.5, 0.25, 0.25]), 9, 5, method="exact")


@pytest.mark.parametrize("scale", [1.0, Switching([0], [1, 0.3])])
@pytest.mark.parametrize("law", [Rademacher(), Uniform(), Normal(), Bernoulli(0.02)])
@pytest.mark.parametrize(
    "boundary",
    [
        12.0,
        LinearBoundary(0.2, 1),
        LinearBoundary(0.2, 1, form="simple"),
        Stitched(1),
        NormalMixture.tuned(50),
        GammaExponentialMixture.tuned(50, 1),
    ],
)
def test_every_promise_holds(law, scale, boundary):
    found = sp.crossing_probability(law, 1000, boundary, scale=scale, n_paths=10_000, alpha=1e-3, rng=0)
    assert found.inequality is not None
    # The limits are cut at the promise, so the evidence has to come from the paths themselves.
    walks = sp.simulate(law, 1000, 10_000, scale=scale, boundary=boundary, rng=0)
    assert_rate_at_most(walks.crossed_at >= 0, found.bound)
    assert found.lower <= found.estimate <= found.upper <= found.bound


def test_no_promise_without_its_assumptions():
    assert sp.crossing_probability(Bernoulli(0.01), 99, Stitched(0.1), n_paths=9).inequality is None
    assert sp.crossing_probability(Normal(), 99, 5, scale=Garch(1, 0.1, 0.1), n_paths=9).inequality is None


@pytest.mark.parametrize(("n_steps", "level"), [(1, 1), (10, 4), (501, 60)])
def test_recursion_matches_twin(n_steps, level):
    found = sp.crossing_probability(Rademacher(), n_steps, level, method="exact")
    twin = reference.lattice_crossing(np.array([-1, 1]), np.full(2, 0.5), [1] * n_steps, [level] * n_steps)
    assert found.estimate == pytest.approx(twin, rel=1e-11)


@pytest.mark.parametrize(
    ("law", "n", "boundary", "scale", "exact"),
    [
        (Bernoulli(1e-12), 100, 2.5, 1, 1.617e-31),
        (Bernoulli(1e-12), 100, 2.5e-9, 1e-9, 1.617e-31),
        (Bernoulli(1e-12), 100, np.full(100, 2.5), np.ones(100), 1.617e-31),
        (Bernoulli(1e-90), 100, 2.5, 1, 1.617e-265),
        (Bernoulli(1e-300), 100, 0.5, 1, 1e-298),
        (Discrete([-1, 1, 1.001], [0.5, 0.5, 1e-30]), 3, 3.0005, 1, 0.75e-30),
    ],
)
def test_tilting_finds_very_rare_outcomes(law, n, boundary, scale, exact):
    found = sp.crossing_probability(law, n, boundary, scale=scale, method="tilted", n_paths=20_000, alpha=1e-3, rng=0)
    assert found.estimate == pytest.approx(exact, rel=0.05, abs=0)
    assert found.lower < exact < found.upper


@pytest.mark.parametrize("method", ["plain", "tilted"])
def test_no_limit_exceeds_the_promise(method):
    found = sp.crossing_probability(Bernoulli(1e-12), 100, 2.5, n_paths=2, method=method, rng=0)
    assert 1.617e-31 <= found.upper <= found.bound < 1e-24
    beyond_floats = sp.crossing_probability(Normal(), 1, 50, n_paths=9, method=method, rng=0)
    assert 0 < beyond_floats.upper <= beyond_floats.bound


@pytest.mark.parametrize("offset", [1e3, 1e5, 1e7, -1e7, 1.7e9, 1e12])
def test_an_offset_in_the_values_moves_no_tie(offset):
    law = Discrete([offset + 0.3, offset + 0.4], [0.7, 0.3])
    assert sp.crossing_probability(law, 2, 0.14).estimate == pytest.approx(0.09)
    near, far = (Discrete(np.array([0.1, 0.2, 0.4]) + shift, [0.5, 0.25, 0.25]) for shift in (0, offset))
    assert sp.crossing_probability(far, 300, 3, method="exact").estimate == pytest.approx(
        sp.crossing_probability(near, 300, 3, method="exact").estimate, rel=1e-9
    )
    walks = [sp.simulate(each, 300, 200, boundary=3, rng=0).crossed_at.tolist() for each in (near, far)]
    assert walks[0] == walks[1]


@pytest.mark.parametrize(
    ("values", "probabilities", "gap"),
    [
        (np.array([2**60, 2**60 + 100]), [0.7, 0.3], 100),
        (np.array([2**64 - 2, 2**64 - 1], np.uint64), [0.7, 0.3], 1),
        (np.array([-(2**63), 1 - 2**63]), [0.7, 0.3], 1),
        (1 / np.finfo(np.longdouble).eps + np.arange(2), [0.7, 0.3], 1),
        ([1e15, 1e15 + 1], [0.7, 0.3], 1),
        *[([1e7, 1e7 + gap], [0.7, 0.3], gap) for gap in (2 / 3, 1 / 7, 2**0.5, 3**0.5, 5**0.5)],
        (np.float32([0.3, 0.4]), np.float32([0.7, 0.3]), 0.1),
    ],
)
def test_the_top_level_is_met_and_no_higher_one(values, probabilities, gap):
    law = Discrete(values, probabilities)
    assert sp.crossing_probability(law, 2, 1.4 * gap).estimate == pytest.approx(0.09)
    assert sp.crossing_probability(law, 2, 1.4001 * gap).estimate == 0


def as_given(values, probabilities=None):
    return Discrete(values, probabilities, centred=False)


@pytest.mark.parametrize(("fall", "side"), [(-1e14, "upper"), (-1e100, "upper"), (1e14, "lower")])
def test_a_huge_step_does_not_hide_the_small_ones(fall, side):
    found = sp.crossing_probability(as_given([fall, -1, 1], [0.01, 0.495, 0.495]), 100, 10, side=side)
    twin = reference.lattice_crossing(np.array([-1, 1]), np.full(2, 0.495), [1] * 100, [10] * 100)
    assert (found.method, found.estimate) == ("exact", pytest.approx(twin, rel=1e-12))
    assert round(twin, 4) == 0.1929


@pytest.mark.parametrize(
    ("law", "n", "boundary", "options", "truth"),
    [
        (Bernoulli(0.3, centred=False), 20_000, 100, {"drift": -0.3}, 0.122590),
        (Bernoulli(0.3, centred=False), 20_000, 100, {"drift": np.full(20_000, -0.3)}, 0.122590),
        (as_given([-1e14, 1], [0.01, 0.99]), 10, 10, {}, 0.99**10),
        (as_given(np.float32([-1e9, 1.5])), 4, 6, {}, 1 / 16),
        (Rademacher(), 4, only_at_the_end(4, 5), {"scale": 1e10, "drift": 1}, 5 / 16),
        (Bernoulli(1e-12), 100, 2e-10, {"side": "lower"}, 0),
        (Rademacher(), 1, 1e-200, {"scale": 1e-200}, 0.5),
        (as_given([-1e-200, 1e-200]), 1, 1e-200, {}, 0.5),
    ],
)
def test_rounding_moves_no_exact_answer(law, n, boundary, options, truth):
    found = sp.crossing_probability(law, n, boundary, **options)
    assert (found.method, found.estimate) == ("exact", pytest.approx(truth, rel=5e-6))


@pytest.mark.parametrize(
    ("law", "n", "level", "side", "truth"),
    [
        (as_given([-1e14, -1, 1]), 2, 2, "two-sided", 7 / 9),
        (as_given([-1e14, -1, 1, 1e14]), 2, 2, "upper", 7 / 16),
        (as_given([1e12, 1e12 + 1], [0.7, 0.3]), 7, 7e12 + 7, "upper", 0.3**7),
        (as_given([1e15, 1e15 + 1], [0.7, 0.3]), 7, 7e15 + 7, "upper", 0.3**7),
        (Rademacher(), 100, 1e-15, "upper", 1 - stats.binom.pmf(50, 100, 0.5)),
    ],
)
def test_what_rounding_leaves_open_is_not_called_exact(law, n, level, side, truth):
    found = sp.crossing_probability(law, n, level, side=side, alpha=1e-3, rng=0)
    assert found.method != "exact"
    assert 0 < found.lower < truth < found.upper < 3 * truth
    with pytest.raises(ValueError, match="rounding leaves it open"):
        sp.crossing_probability(law, n, level, side=side, method="exact")


def test_walks_in_decimals_match_their_walks_in_whole_numbers(rng):
    for _ in range(100):
        n, tick = rng.integers(1, 30), Fraction(1, 10) ** int(rng.integers(4))
        jumps, multiples = rng.choice(np.arange(-9, 10), 3, replace=False), rng.integers(0, 4, n)
        drifts, levels = rng.integers(-3, 4, n), rng.integers(-2, 25, n)
        values, drift, boundary = ([float(int(k) * tick) for k in each] for each in (jumps, drifts, levels))
        found = sp.crossing_probability(as_given(values), n, boundary, scale=multiples, drift=drift, method="exact")
        twin = reference.lattice_crossing(jumps, np.full(3, 1 / 3), multiples, levels - drifts.cumsum())
        assert found.estimate == pytest.approx(twin, rel=1e-12, abs=1e-300)


def test_tilting_serves_every_step_of_a_curve():
    truth = 2.606e-14  # by quadrature, a step at a time
    found = sp.crossing_probability(Normal(), 100, lambda v: 8 * np.sqrt(v), alpha=1e-3, rng=0)
    assert found.estimate == pytest.approx(truth, rel=0.02, abs=0)
    assert 0.95 * truth < found.lower < truth < found.upper < 1.05 * truth
    assert found.stderr < 0.01 * truth


LOOKS = np.arange(1, 401)


@pytest.mark.parametrize(
    ("law", "boundary", "options"),
    [
        (Rademacher(), 7 * np.sqrt(LOOKS), {}),
        (Bernoulli(0.1), 4 * np.sqrt(LOOKS), {"side": "two-sided", "scale": 1 + LOOKS % 2}),
        (as_given([-3, 0, 1]), 6 * np.sqrt(LOOKS) + LOOKS, {"side": "lower", "drift": -0.3}),
        (Rademacher(), np.where(np.isin(LOOKS, [40, 390]), 6 * np.sqrt(LOOKS), np.inf), {}),
    ],
)
def test_a_mixture_of_tilts_agrees_with_the_recursion(law, boundary, options):
    truth = sp.crossing_probability(law, 400, boundary, method="exact", **options).estimate
    found = sp.crossing_probability(law, 400, boundary, method="tilted", n_paths=20_000, alpha=1e-3, rng=0, **options)
    assert 0.8 * truth < found.lower < truth < found.upper < 1.2 * truth


def test_a_mixture_of_tilts_is_unbiased_with_fewer_paths_than_tilts(rng):
    boundary = np.where(np.isin(LOOKS, [1, 20, 400]), 6 * np.sqrt(LOOKS), np.inf)
    truth = 3 * stats.norm.sf(6)  # crossing at two of the looks is rarer by a factor of 1e-6
    runs = [sp.crossing_probability(Normal(), 400, boundary, n_paths=2, alpha=0.5, rng=rng) for _ in range(600)]
    assert np.mean([run.estimate for run in runs]) == pytest.approx(truth, rel=0.25, abs=0)
    assert_rate_at_most([not run.lower <= truth <= run.upper for run in runs], 0.5)


def test_tilting_gives_no_standard_error_where_its_limits_disagree():
    few, many = (sp.crossing_probability(Normal(), 100, 70, n_paths=n, rng=0) for n in (50, 5000))
    assert few.upper > 2 * few.lower and few.stderr == np.inf
    assert many.upper < 2 * many.lower and many.stderr < 0.1 * many.estimate
    asked = sp.crossing_probability(Normal(), 100, 70, n_paths=50, interval="student", rng=0)
    assert (asked.lower, asked.upper) == (few.lower, few.upper) and asked.stderr < asked.estimate


def test_each_limit_of_each_tilted_side_spends_a_quarter_of_alpha():
    # Tilted, every path of one step goes to its own side and has the greatest weight, so the moment bound is known.
    found = sp.crossing_probability(Rademacher(), 1, 1, side="two-sided", method="tilted", n_paths=20, alpha=0.2, rng=0)
    assert found.hits == 20
    assert found.lower == pytest.approx((0.2 / 4) ** (1 / 10), rel=1e-3)


@pytest.mark.parametrize("law", [stats.expon(), stats.norm(-0.5), stats.pareto(1.5), stats.poisson(3)])
def test_a_bare_distribution_with_a_mean_is_refused(law):
    kind = "Discrete" if hasattr(law, "pmf") else "Continuous"
    for call in sp.simulate, sp.crossing_probability:
        with pytest.raises(ValueError, match=rf"not 0.*{kind}\(distribution, centred=False\).*{kind}\(distribution\)"):
            call(law, 10, 10)


@pytest.mark.parametrize("law", [stats.expon(loc=-1), stats.skellam(3, 3), stats.poisson(1e6, loc=-1e6)])
def test_a_bare_distribution_with_the_mean_zero_is_drawn(law):
    assert stats.ttest_1samp(sp.simulate(law, 1, 10_000, rng=0).total, 0).pvalue > 1e-3


def test_ruin_with_claims_drawn_as_they_are():
    found = sp.crossing_probability(Continuous(stats.expon(), centred=False), 1000, 10, drift=-1.2, alpha=1e-3, rng=0)
    assert found.lower < 0.0298 < found.upper


@pytest.mark.parametrize(
    ("law", "options"),
    [
        (stats.norm(), {}),
        (stats.norm(scale=2), {"scale": 2}),
        (Continuous(stats.norm(5, 2)), {"scale": 2}),
        (Continuous(stats.norm(0.5, 2), centred=False), {"scale": 2, "drift": 0.5}),
        *([(stats.Normal(sigma=2), {"scale": 2})] if hasattr(stats, "Normal") else []),
    ],
)
@pytest.mark.parametrize("side", ["upper", "lower"])
def test_scipys_normal_law_is_tilted_like_ours(law, options, side):
    ours = sp.crossing_probability(Normal(), 100, 150, side=side, n_paths=5000, rng=0, **options)
    theirs = sp.crossing_probability(law, 100, 150, side=side, n_paths=5000, rng=0)
    assert theirs.method == "tilted"
    assert (theirs.estimate, theirs.bound) == pytest.approx((ours.estimate, ours.bound), rel=0.2, abs=0)


def test_series_are_matched_by_label():
    values, probabilities = pd.Series({"loss": -1, "win": 4}), pd.Series({"win": 0.2, "loss": 0.8})
    assert Discrete(values, probabilities).probabilities.tolist() == [0.8, 0.2]
    with pytest.raises(ValueError, match="missing: 'win'"):
        Discrete(values, probabilities.rename({"win": "draw"}))
    scale, boundary = pd.Series({"mon": 1, "tue": 2}), pd.Series({"tue": 3, "mon": 9})
    assert sp.crossing_probability(Rademacher(), 2, boundary, scale=scale).estimate == 0.25
