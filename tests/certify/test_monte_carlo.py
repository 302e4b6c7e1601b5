import math

import numpy as np
import pytest
from helpers import assert_rate_at_most

import suprema as sp
from suprema._core.parallel import Schedule
from suprema._core.signs import Signs, suprema
from suprema._core.table import as_table
from suprema.certify._learning.symmetrisation import MonteCarloError
from suprema.complexity import Linear


def test_known_answers():
    error = MonteCarloError(4 * 0.25, 2 * 0.25, math.log(400))
    assert error.margin(Signs(2048, batch_size=128), 1000) == pytest.approx(0.00986976, abs=1e-8)
    assert error.margin(Signs(256, batch_size=128), 1000) == pytest.approx(0.02791589, abs=1e-8)
    assert MonteCarloError(1, 2, 720).margin(Signs(2048, batch_size=128), 90) == pytest.approx(1)
    assert Signs(40, batch_size=16).effective_batches == pytest.approx(1600 / (256 + 256 + 64))


def test_the_margin_covers_a_batch_in_which_two_rows_share_a_bucket():
    # The class +-(1, -1, 0, ...) has the average 1 / n. One batch in 256 never sees the two signs differ.
    n, repeats, size, u = 50, 40_000, 128, math.log(400)
    column = np.r_[1.0, -1.0, np.zeros(n - 2)]
    draws = suprema(as_table(column), Signs(repeats * size, 5, size), True, Schedule())[0]
    shortfalls, error = 1 / n - draws.reshape(repeats, size).mean(1), MonteCarloError(4 * 2 / n, 2 * 2 / n, u)
    assert_rate_at_most(shortfalls > error.margin(Signs(size, batch_size=size), n), 1 / 400)
    with pytest.raises(AssertionError):  # the margin for independent draws would not do
        assert_rate_at_most(shortfalls > error.margin(Signs(size), n), 1 / 400)


@pytest.mark.parametrize("n", [5000, 1500, 200])
@pytest.mark.parametrize("alpha", [0.2, 0.05, 0.01, 1e-6])
def test_default_signs_are_16_batches_or_independent_and_nearly_as_accurate(n, alpha):
    error = MonteCarloError(4, 2, math.log(20 / alpha))
    signs = error.signs(n, None, 256, True, 0)
    assert signs.effective_batches >= 16
    assert error.margin(signs, n) <= 1.15 * error.margin(Signs(256), n)
    if alpha >= 0.05 and n >= 1024:
        assert signs.batch_size >= 128


@pytest.mark.parametrize("side", ["upper", "two-sided"])
@pytest.mark.parametrize("method", ["mcdiarmid", "variance"])
def test_batches_widen_a_bound_by_under_5_percent(rng, method, side):
    values = rng.random((20_000, 4)) < 0.3
    found = sp.uniform_deviation(values, method=method, side=side, rng=0).value
    # Fewer than 256 draws are independent. Several seeds average out their noise.
    before = [sp.uniform_deviation(values, method=method, side=side, n_draws=255, rng=k).value for k in range(20)]
    assert 0.95 < found / np.mean(before) < 1.05


def test_bounds_pay_for_their_batches(rng):
    X = rng.random((5000, 3)) / 2
    found = sp.uniform_deviation(X, method="mcdiarmid", rng=0).terms["confidence"]
    assert found == pytest.approx(math.sqrt(2 * math.log(20) * (1 + 1 / 16) / 5000))
    voters = Linear(X, feature_bound=1)
    average = sp.rademacher(voters, n_draws=16_384, rng=0).mean
    found = sp.margin_bound(np.ones(5000), voters, margin=1, rng=0).terms["complexity"]
    assert found == pytest.approx(2 * (average + math.sqrt(2 * 79 / (5000 * 16_384))))


@pytest.mark.parametrize("offset", [2.0**30, 2.0**52, -(2.0**52)])
def test_rounding_at_a_large_offset_never_narrows_a_bound(rng, offset):
    values = rng.random((20_000, 3)) < 0.5
    plain = sp.uniform_deviation(values, method="mcdiarmid", rng=0).value
    moved = sp.uniform_deviation(values + offset, support=(offset, offset + 1), method="mcdiarmid", rng=0).value
    assert plain <= moved <= plain + 3e-12 * abs(offset)
