import numpy as np
import pytest
from helpers import all_signs, assert_rate_at_most
from scipy import stats

import suprema as sp
from suprema import reference
from suprema.inequalities import GammaExponentialMixture, LinearBoundary, NormalMixture, Stitched
from suprema.martingales import Bernoulli, Discrete, Garch, Normal, Rademacher, Switching, Uniform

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
    found = sp.crossing_probability(Normal(), 10, 50, n_paths=1000, method="plain")
    assert found.upper == pytest.approx(1 - 0.025**0.001)
    assert "upper limit" in repr(found)
    assert "Azuma" in repr(found)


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
    assert found.lower <= found.bound


def test_no_promise_without_its_assumptions():
    assert sp.crossing_probability(Bernoulli(0.01), 99, Stitched(0.1), n_paths=9).inequality is None
    assert sp.crossing_probability(Normal(), 99, 5, scale=Garch(1, 0.1, 0.1), n_paths=9).inequality is None


@pytest.mark.parametrize(("n_steps", "level"), [(1, 1), (10, 4), (501, 60)])
def test_recursion_matches_twin(n_steps, level):
    found = sp.crossing_probability(Rademacher(), n_steps, level, method="exact")
    assert found.estimate == pytest.approx(reference.coin_crossing(n_steps, level), rel=1e-11)
