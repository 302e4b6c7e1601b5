import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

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
