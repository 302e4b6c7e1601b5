"""`suprema.martingales` against the formulas of docs/theory and of its docstrings."""

from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import rel_entr

import suprema as sp
from suprema.inequalities import Stitched
from suprema.martingales import Bernoulli, Continuous, Discrete, Garch, Normal, Rademacher, Switching, Uniform

ALPHA, SIDES = 0.1, ["upper", "lower", "two-sided"]
crossing = partial(sp.crossing_probability, alpha=ALPHA, rng=0)


def step(s):
    s.x = s.x + s.draw(Normal())


def walk_to(level, side, **options):
    """Twenty normal steps; as a process if there is no side. No inequality cuts the limits under a GARCH scale."""
    if side is None:
        return sp.hitting_probability(step, {"x": 0}, 20, lambda s: s.x, level, alpha=ALPHA, rng=0, **options)
    return crossing(Normal(), 20, level, scale=Garch(1, 0, 0), side=side, **options)


def kl(p, q):
    return rel_entr(p, q) + rel_entr(1 - p, 1 - q)


def moment_lower(mean, stderr, n, level):
    c = (mean**2 + (n - 1) * stderr**2) / mean
    return mean * optimize.brentq(lambda x: n * kl(mean / c, x * mean / c) + np.log(level), 1e-9, 1)


@pytest.mark.parametrize("side", [*SIDES, None])
def test_counted_paths_get_clopper_pearson_limits_at_half_of_alpha(side):
    found = walk_to(6, side, method="plain", n_paths=500)
    k = found.hits
    assert_allclose([found.estimate, found.stderr], [k / 500, stats.sem(np.arange(500) < k)])
    assert_allclose(found.lower, stats.beta.ppf(ALPHA / 2, k, 501 - k), rtol=1e-4)
    assert_allclose(found.upper, stats.beta.isf(ALPHA / 2, k + 1, 500 - k), rtol=1e-4)


@pytest.mark.parametrize("side", [*SIDES, None])
def test_each_limit_of_splitting_spends_half_of_alpha(side):
    run = partial(walk_to, 25, side, method="splitting", n_paths=5000)
    sure, student = run(), run(interval="student")
    mean, stderr, t = student.estimate, student.stderr, stats.t.isf(ALPHA / 2, 99)  # from 100 repeats
    assert_allclose([student.lower, student.upper], mean * np.exp([-t * stderr / mean, t * stderr / mean]))
    assert_allclose(sure.lower, moment_lower(mean, stderr, 100, ALPHA / 2), rtol=1e-4)
    assert_allclose(sure.upper, 1 - (ALPHA / 2) ** (1 / 5000), rtol=1e-4)  # no plain path gets so far
    assert side or student.finite_sample_lower == sure.finite_sample_lower == sure.lower


def test_splitting_at_one_level_has_the_error_of_counting():
    found, p = crossing(Normal(), 1, 0.5, method="splitting", n_paths=10_000, alpha=1e-9), stats.norm.sf(0.5)
    stderr = np.sqrt(p * (1 - p) / 10_000)
    assert_allclose(found.stderr, stderr, rtol=0.2)
    assert_allclose(found.upper, p + stats.norm.isf(1e-9 / 2) * stderr, atol=3 * stderr)


@pytest.mark.parametrize("p", [0.1, 0.9])
@pytest.mark.parametrize("n_sides", [1, 2])
def test_tilting_takes_the_moment_bound_on_the_weights_and_on_their_distance_from_the_greatest(p, n_sides):
    # Only one side is within reach, but the other still takes its share of the paths and of alpha.
    side = "two-sided" if n_sides == 2 else "upper" if p < 0.5 else "lower"
    found = crossing(Bernoulli(p), 20, 4, side=side, method="tilted", n_paths=1000)
    top, n, level = np.exp(-20 * kl(0.3, 0.1)), 1000 // n_sides, ALPHA / 2 / n_sides
    assert_allclose(found.lower, moment_lower(found.estimate, found.stderr, n, level), rtol=1e-4)
    assert_allclose(found.upper, top - moment_lower(top - found.estimate, found.stderr, n, level), rtol=1e-4)


def test_tilted_sides_add_their_limits_and_their_variances():
    # Every tilted path takes the one value that crosses, and weighs that value's probability.
    found = crossing(Discrete([-1, 0, 1], [0.1, 0.8, 0.1]), 1, 1, side="two-sided", method="tilted", n_paths=40)
    assert_allclose([found.lower, found.upper], [0.2 * (ALPHA / 4) ** (1 / 20), 0.2], rtol=1e-4)
    found = crossing(Normal(), 1, 3, side="two-sided", method="tilted", n_paths=40_000)
    variance = np.exp(9) * stats.norm.sf(6) - stats.norm.sf(3) ** 2
    assert_allclose(found.stderr, np.sqrt(2 * variance / 20_000), rtol=0.03)


def test_a_standard_error_is_withheld_once_the_upper_limit_is_twice_the_lower():
    runs = [crossing(Normal(), 1, 3, method="tilted", n_paths=n) for n in range(40, 400, 40)]
    assert {run.stderr == np.inf for run in runs} == {True, False}
    assert all((run.stderr == np.inf) == (run.upper > 2 * run.lower) for run in runs)


def test_the_limits_of_the_recursion_hold_the_rational_answer():
    found = crossing(Discrete([0, 1, 2], centred=False), 30, 60, method="exact")
    assert Fraction(found.lower) < Fraction(1, 3**30) < Fraction(found.upper) < found.lower * (1 + 1e-12)


def bennett(t, v, b):
    return np.exp(t / b - (v / b**2 + t / b) * np.log1p(b * t / v))


@pytest.mark.parametrize(
    ("law", "boundary", "options", "name", "bound"),
    [
        (Normal(), 30, {"scale": np.tile([1, 2], 25)}, "Azuma", np.exp(-900 / 250)),
        (Normal(), 30, {"scale": 2, "side": "two-sided"}, "Azuma", 2 * np.exp(-900 / 400)),
        (Normal(), 40, {"scale": Switching([0], [1, 2]), "drift": 0.2}, "Azuma", np.exp(-900 / 400)),
        (Bernoulli(0.1, centred=False), 25, {"scale": Switching([0], [1, 2])}, "Freedman", bennett(15, 18, 1.8)),
        (Continuous(stats.expon()), 15, {"side": "lower"}, "Freedman", bennett(15, 50, 1)),
        (Bernoulli(0.1, centred=False), 15, {}, "Chernoff", np.exp(-50 * kl(0.3, 0.1))),
        (Bernoulli(0.25), Stitched(1.5, 0.02), {"scale": 2, "side": "two-sided"}, "Stitched", 0.04),
        (Bernoulli(0.25), Stitched(1.4, 0.02), {"scale": 2}, None, 1),
    ],
)
def test_the_promise_is_the_named_inequality(law, boundary, options, name, bound):
    found = crossing(law, 50, boundary, method="plain", n_paths=2, **options)
    assert (found.inequality, found.bound) == (name, pytest.approx(bound, rel=1e-5))


def test_each_step_of_a_law_that_was_cut_widens_both_limits():
    cut, whole = Discrete(stats.geom(0.5), centred=False), Discrete([1, 2], centred=False)
    assert_allclose(crossing(cut, 10, 1000, method="exact").upper, 10 * 2.0**-56)
    lower, uncut = (crossing(law, 10**5, 1, method="plain", n_paths=2).lower for law in (cut, whole))
    assert_allclose(1 - lower / uncut, 10**5 * 2.0**-56, rtol=1e-3)


@pytest.mark.parametrize(
    ("law", "exact", "proxy"),
    [
        (Normal(), stats.norm(), 1),
        (Uniform(), stats.uniform(-1, 2), 1 / 3),
        (Rademacher(), stats.rv_discrete(values=([-1, 1], [0.5, 0.5]))(), 1),
        (Bernoulli(0.2), stats.bernoulli(0.2), 1 / 4),
        (Discrete(stats.binom(3, 0.2), centred=False), stats.binom(3, 0.2), 9 / 4),
    ],
)
def test_a_law_has_the_constants_of_its_distribution(law, exact, proxy):
    mean, (low, high), t = exact.mean(), exact.support(), np.array([0.005, 0.5, 2])
    found = law.mean + law.shift, law.variance, law.upper + law.shift, law.proxy
    assert_allclose(found, [mean, exact.var(), high, proxy])
    mgf = [exact.expect(lambda x, s=s: np.exp(s * (x - mean)), lb=max(low, -20), ub=min(high, 20)) for s in t]
    assert_allclose(law.log_mgf(t), np.log(mgf), rtol=1e-6)


def test_a_simulation_calls_its_boundary_on_the_accumulated_variance():
    found = sp.simulate(Bernoulli(0.2), 3, 4, scale=[1, 2, 3], boundary=np.sqrt, rng=0)
    assert_allclose(found.levels, np.sqrt(0.16 * np.array([1, 5, 14])))
    assert_allclose(found.to_frame()["variance"], 0.16 * 14)
    assert Garch(0.3, 0.1, 0.5).start(variance=2) == pytest.approx(0.3 / (1 - 0.2 - 0.5))


def test_doobs_constants_are_the_worst_case_over_the_inputs():
    # The steps of x0 x1 are (x0 - 0.2) x1 and 0.2 (x1 - 0.5).
    found = sp.doob(lambda x: x.prod(1), [stats.bernoulli(0.2), stats.bernoulli(0.5)], method="exact", rng=0)
    assert_allclose([found.mean, found.freedman.variance, found.freedman.bound], [0.1, 0.16 + 0.01, 0.8])
    assert_allclose(found.to_frame()[["largest difference", "McDiarmid c"]], [[0.8, 1], [0.1, 1]])


def test_the_mean_of_a_nested_doob_has_the_error_of_all_its_redraws():
    found = sp.doob(lambda x: x[:, 0], [stats.norm(0, 3)], method="monte-carlo", n_paths=200, n_inner=32, rng=0)
    assert_allclose(np.r_[found.mean_stderr, found.differences_stderr[:, 0]], 3 / np.sqrt(200 * 32), rtol=0.03)
