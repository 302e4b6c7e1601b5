import itertools
import math

import numpy as np
import pytest
from helpers import on_every_build
from numpy.testing import assert_allclose, assert_array_equal

import suprema as sp
from suprema import reference
from suprema._core.parallel import Schedule
from suprema._kernels import runtime
from suprema.certify._means import weighted

U = -math.log(0.05)


def lower(z, w, u=U, workers=1):
    return weighted.lower_limits(np.atleast_2d(np.array(z, float)), np.atleast_2d(w) * 1.0, u, Schedule(workers))


def log_pvalues(z, w, mean):
    return weighted.log_pvalues(np.atleast_2d(np.array(z, float)), np.atleast_2d(w) * 1.0, mean, Schedule(1))


def test_known_answers(build):
    assert lower([1, 0.75, 0.5, 0.5], [1, 4, 2, 20])[0] == pytest.approx(0.1642275, abs=1e-7)
    assert lower(np.ones(12), np.full(12, 7))[0] == pytest.approx(0.7790778, abs=1e-7)


@pytest.mark.parametrize("n", [1, 2, 7, 8, 9, 100])
@pytest.mark.parametrize("u", [0.3, U, 40])
def test_kernel_matches_its_twin(build, rng, n, u):
    z = np.array([rng.random(n), rng.random(n) < 0.7, rng.random(n) ** 12, np.full(n, 0.9), np.zeros(n)])
    w = rng.geometric(0.2, z.shape) * (rng.random(z.shape) < 0.9) * 1.0
    w[:, 0] = 3
    expected = np.array([reference.weighted_lower(*sample, u) for sample in zip(z, w, strict=True)])
    assert_allclose(lower(z, w, u), expected, rtol=1e-7)
    expected = [reference.weighted_log_pvalue(*sample, 0.3) for sample in zip(z, w, strict=True)]
    assert_allclose(log_pvalues(z, w, 0.3), expected, atol=1e-9)


def test_same_bits_for_any_build_and_workers(build, rng):
    z, w = rng.random((150, 203)), rng.geometric(0.1, 203)
    found = lower(z, w, workers=3), log_pvalues(z, w, 0.4)
    runtime.select(runtime.available()[0])
    assert_array_equal(found, (lower(z, w), log_pvalues(z, w, 0.4)))


def test_extreme_samples():
    assert lower([0.5, 0.5], [0, 0])[0] == 0
    assert log_pvalues([0.5, 0.5], [0, 0], -1)[0] == 0
    assert lower([1e-320, 0, 1e-310], [1, 2, 3])[0] == 0
    assert 0 < lower(np.ones(1000), np.arange(1, 1001), u=5000)[0] < math.exp(-5)
    assert log_pvalues([0.5, 0], [1, 2], 0)[0] == -math.inf
    assert log_pvalues([0.5, 1], [1, 2], 1.5)[0] == 0


def test_coverage_by_enumeration_with_unequal_means(rng):
    outcomes = np.array(list(itertools.product([0.0, 1.0], repeat=8)))
    worst = 0
    for w in ([1] * 8, [1, 1, 1, 1, 2, 3, 10, 40], rng.geometric(0.3, 8)):
        limits = lower(outcomes, w, -math.log(0.3))
        for rates in rng.beta(0.5, 0.3, (400, 8)):
            chances = np.where(outcomes == 1, rates, 1 - rates).prod(1)
            worst = max(worst, chances[limits > np.average(rates, weights=w)].sum())
    assert 0.15 < worst <= 0.3


@pytest.mark.parametrize("n", [1, 8, 21])
def test_copies_stand_for_repeated_units(rng, n):
    z, w, copies = rng.integers(1, 5, n) / 4, rng.geometric(0.3, n) * 1.0, rng.integers(1, 40, n)
    z[1::5] = 0
    given, units = (z[None], w[None]), (z.repeat(copies), w.repeat(copies))

    def run():
        rest = Schedule(1), copies[None] * 1.0
        return weighted.lower_limits(*given, U, *rest)[0], weighted.log_pvalues(*given, 0.2, *rest)[0]

    (limit, log_pvalue), *others = on_every_build(run)
    assert all(other == (limit, log_pvalue) for other in others)
    assert limit == pytest.approx(reference.weighted_lower(*units, U), rel=1e-9)
    assert 0 <= log_pvalue - reference.weighted_log_pvalue(*units, 0.2) < 1e-9


@pytest.mark.parametrize(("support", "alpha"), [((0, 1), 0.05), ((-2, 5), 0.4), ((0, 1), 1e-300)])
def test_tallied_pairs_equal_those_from_rows(monkeypatch, rng, support, alpha):
    strata = rng.permutation(np.repeat(list("abcde"), [1, 4, 60, 300, 900]))
    right = rng.random((len(strata), 7)) < [0, 0.3, 0.5, 0.52, 0.9, 1, 1]
    values, against, baselines = np.where(right, *support[::-1]) * 1.0, weighted.StrataTallies.against, []

    def pairs():
        return sp.leaderboard(values, higher_is_better=True, strata=strata, support=support, alpha=alpha).pairs()

    monkeypatch.setattr(weighted.StrataTallies, "against", lambda *a: baselines.append(a[1]) or against(*a))
    tallied = pairs()
    monkeypatch.setattr(weighted, "ROWS_WORTH_TALLYING", math.inf)
    assert_allclose(tallied, pairs(), rtol=1e-8, atol=1e-11)
    assert baselines == list(range(7))


@pytest.mark.parametrize("other", [0.5, np.nan])
def test_only_ends_of_the_support_are_tallied(monkeypatch, rng, other):
    values = (rng.random((200, 3)) < 0.5) * 1.0
    values[199, 2] = other
    monkeypatch.setattr(weighted.StrataTallies, "against", lambda *_: pytest.fail("tallied"))
    sp.leaderboard(values, higher_is_better=True, strata=np.arange(200) % 2, nan_policy="omit")
