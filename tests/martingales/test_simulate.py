import ctypes
from functools import partial

import numpy as np
import pytest
from helpers import on_every_build
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import LowLevelCallable, stats

import suprema as sp
from suprema import reference
from suprema.inequalities import GammaExponentialMixture, LinearBoundary, NormalMixture, Stitched
from suprema.martingales import Bernoulli, Discrete, Garch, Normal, Rademacher, Switching, Uniform

N = 151
LAWS = {
    "rademacher": Rademacher(),
    "uniform": Uniform(),
    "normal": Normal(),
    "bernoulli": Bernoulli(0.3),
    "five": Discrete([3, -1, 0, 0.5, 2], [0.1, 0.4, 0.2, 0.2, 0.1]),
    "many": Discrete(np.sqrt(np.arange(41)), np.arange(1, 42) / 861),
}
SCALES = {
    "one": 1.0,
    "constant": 0.7,
    "per-step": np.linspace(1.5, 0, N),
    "switching": Switching([-1.2345, 2.0987], [1.3, 0.9, 0.4]),
    "garch": Garch(0.1, 0.15, 0.7),
    "callback": lambda step, total, variance: 1 / (1 + abs(total) / 9 + variance / 90) + step / 1000,
}
BOUNDARIES = [
    None,
    3.1415,
    2.0101 + np.sqrt(np.arange(N) / np.e),
    GammaExponentialMixture(1, 0.1, 0.5),
    Stitched(0, 0.5),
]
FIELDS = ("total", "variance", "maximum", "crossed_at")


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("law", LAWS)
def test_matches_twin(build, law, scale):
    law, scale = LAWS[law], SCALES[scale]
    draws = reference.draws(law, N, 107, 3)
    for boundary in BOUNDARIES:
        expected = reference.simulate(draws.__getitem__, law.variance, N, 107, scale, boundary)
        for keep in False, True:
            result = sp.simulate(law, N, 107, scale=scale, boundary=boundary, keep_paths=keep, rng=3)
            for name in FIELDS:
                assert_allclose(getattr(result, name), expected[name], rtol=1e-11, atol=1e-11)
    assert_array_equal(result.paths[:, [0, -1]].T, [np.zeros(107), result.total])
    assert_array_equal(result.paths.max(1), result.maximum)


@given(st.integers(1, 300), st.integers(1, 70), st.floats(-70, 90), st.floats(-3.5, 1.5), st.integers(0, 9))
def test_coin_walks_cross_any_boundary_where_their_paths_do(n_steps, n_paths, start, slope, jitter):
    boundary = np.round(start + slope * np.arange(n_steps)) + np.random.default_rng(0).integers(0, jitter + 1, n_steps)
    kept = sp.simulate(Rademacher(), n_steps, n_paths, keep_paths=True, rng=1)
    for level in boundary, 1 + abs(round(start)) * jitter:
        above = kept.paths[:, 1:] >= level
        for fast in on_every_build(partial(sp.simulate, Rademacher(), n_steps, n_paths, boundary=level, rng=1)):
            assert_array_equal(fast.crossed_at, np.where(above.any(1), above.argmax(1) + 1, -1))
            assert_array_equal([fast.total, fast.maximum], [kept.total, kept.maximum])


@pytest.mark.parametrize("scale", ["constant", "garch"])
@pytest.mark.parametrize("law", LAWS)
def test_same_bits_for_any_workers_and_build(law, scale):
    def run(workers=1):
        return sp.simulate(LAWS[law], 400, 50_003, scale=SCALES[scale], boundary=Stitched(1), rng=0, workers=workers)

    first, *others = [*on_every_build(run), run(2), run(3)]
    for other in others:
        for name in FIELDS:
            assert_array_equal(getattr(other, name), getattr(first, name))


def test_reflection_principle():
    walks = sp.simulate(Rademacher(), 200, 400_000, rng=0)
    ends = stats.binom(200, 0.5)
    at_least = np.array([ends.sf((199 + a) // 2) + ends.sf((200 + a) // 2) for a in range(41)])
    counts = np.bincount(np.minimum(walks.maximum, 40).astype(int))
    assert stats.chisquare(counts, -np.diff(at_least, append=0) * 400_000).pvalue > 1e-3


@pytest.mark.parametrize(("law", "exact"), [(Normal(), stats.norm()), (Uniform(), stats.uniform(-1, 2))])
def test_goodness_of_fit_and_independence(law, exact):
    steps = np.diff(sp.simulate(law, 4, 250_000, keep_paths=True, rng=1).paths)
    for column in steps.T:
        assert stats.kstest(column, exact.cdf).pvalue > 1e-4
    features = np.hstack([steps[1:], np.abs(steps[1:]), steps[:-1]])
    assert np.abs(np.corrcoef(features.T) - np.eye(12)).max() < 0.01


def test_normal_far_tail():
    found = sp.crossing_probability(Normal(), 1, 4.8, n_paths=40_000_000, method="plain", alpha=1e-3, rng=0)
    assert 0 < found.lower < stats.norm.sf(4.8) < found.upper


def test_a_level_met_exactly_is_crossed():
    for law, scale in (Rademacher(), 0.1), (Discrete([-1, 1], [0.5, 0.5]), 0.1), (Rademacher(), np.full(30, 0.1)):
        walks = sp.simulate(law, 30, 5000, scale=scale, boundary=0.8, rng=0)
        assert_array_equal(walks.crossed_at >= 0, walks.maximum > 0.75)
    assert (sp.simulate(Normal(), 5, 9, boundary=0).crossed_at == 0).all()


def test_switching_intervals_are_closed_on_the_left():
    assert (sp.simulate(Rademacher(), 1, 9, scale=Switching([0], [5, 2])).variance == 4).all()


@pytest.mark.parametrize("scale", [1.0, Switching([0], [1, 1])])
def test_normal_mixture_is_fed_the_proxy(scale):
    walks = sp.simulate(Bernoulli(0.001), 2000, 5000, scale=scale, boundary=NormalMixture(0.01), rng=0)
    assert (walks.crossed_at >= 0).mean() < 0.05


def test_compiled_rule_gets_its_data():
    signature = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64, ctypes.c_double, ctypes.c_double, ctypes.c_void_p)
    rule = signature(lambda step, total, variance, data: (total < 0) + step / (9 + variance) + data)
    options = {"boundary": LinearBoundary(0.1, 1), "rng": 0}
    compiled = sp.simulate(Uniform(), 70, 40, scale=LowLevelCallable(rule, ctypes.c_void_p(2)), **options)
    python = sp.simulate(Uniform(), 70, 40, scale=lambda k, s, v: (s < 0) + k / (9 + v) + 2, **options)
    assert_array_equal([compiled.total, compiled.crossed_at], [python.total, python.crossed_at])
    with pytest.raises(TypeError, match="int64_t"):
        sp.simulate(Uniform(), 1, 1, scale=LowLevelCallable(ctypes.CFUNCTYPE(ctypes.c_double)(float)))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"scale": -1}, ValueError, "scale is -1"),
        ({"scale": [1, np.nan, 1]}, ValueError, r"scale\[1\] is nan"),
        ({"scale": lambda *_: -1.0}, ValueError, "negative"),
        ({"scale": lambda k, s, v: s * np.nan}, ValueError, "NaN"),
        ({"scale": lambda k, s, v: s[1:]}, ValueError, "each of 5 paths"),
        ({"scale": lambda *_: {}["mine"]}, KeyError, "mine"),
        ({"scale": Garch(1, 1e200, 1e200, initial=1)}, ValueError, "overflowed"),
        ({"boundary": [1, 2]}, ValueError, "each of the 3 steps"),
        ({"boundary": np.nan}, ValueError, "boundary is nan"),
        ({"n_paths": 10**6, "n_steps": 10**6, "keep_paths": True}, ValueError, "keep_paths"),
        ({"n_paths": 10**6, "n_steps": 10**15}, ValueError, "limit"),
        ({"n_steps": 0}, ValueError, "n_steps"),
        ({"increments": Normal}, TypeError, "law"),
    ],
)
def test_bad_input(options, error, message):
    with pytest.raises(error, match=message):
        sp.simulate(**{"increments": Normal(), "n_steps": 3, "n_paths": 5} | options)


def test_bad_laws_and_rules():
    for make, message in [
        (lambda: Discrete([0, 1], [0.5, 0.6]), "sum to 1"),
        (lambda: Discrete([0, 1], [1]), "equally long"),
        (lambda: Bernoulli(1.5), "p must"),
        (lambda: Switching([1, 0], [1, 1, 1]), "increasing"),
        (lambda: Switching([0], [1]), "one entry more"),
        (lambda: Garch(1, -1, 0), "a must"),
    ]:
        with pytest.raises(ValueError, match=message):
            make()


@pytest.mark.parametrize("terms", [(0, 0.06, 0.94), (1e-7, 0.06, 0.94), (0.1, 0.5, 0.9), (0, 0.05, 0.9)])
def test_garch_without_a_stationary_variance_needs_a_start(terms):
    with pytest.raises(ValueError, match="initial="):
        sp.simulate(Normal(), 3, 5, scale=Garch(*terms))
    assert (sp.simulate(Normal(), 1, 5, scale=Garch(*terms, initial=4)).variance == 4).all()


def test_garch_is_stationary_or_not_by_the_variance_of_its_law():
    assert_allclose(sp.simulate(Uniform(), 1, 5, scale=Garch(0.04, 0.06, 0.94)).variance, 1 / 3)
