"""The simulation behind `winner`: its kernel, its law and its shortcuts."""

import math

import numpy as np
import pytest
from helpers import on_every_build
from numpy.testing import assert_array_equal
from scipy import stats

import suprema as sp
from suprema import reference
from suprema._core.parallel import Schedule
from suprema._core.table import as_table
from suprema._kernels import winner as kernels
from suprema.certify._means import winner_weights as simulated
from suprema.certify._means.winner_weights import Contest, packed_rivals


def contest_of(right, index, alpha=0.05):
    own = right[:, [index]]
    wins, losses = (own & ~right).sum(0), (~own & right).sum(0)
    return Contest(index, len(right), int((~own).sum()), 1.0 * wins, 1.0 * losses, -math.log(alpha))


def draws_of(right, index, alpha=0.05, workers=1):
    contest = contest_of(right, index, alpha)
    rivals = packed_rivals(as_table(right), contest, 1)
    return simulated.Draws(contest, rivals, np.random.default_rng(5), Schedule(workers).job(0, 1))


def played(draws, count, error_rate):
    described = draws.described(np.arange(count), error_rate)
    kernels.play(*draws.rivals, draws.seed, described, draws.job.crew())
    return described["n_beaten"]


@pytest.mark.parametrize(
    ("n", "m", "rate", "alpha"),
    [(3, 2, 0.5, 0.05), (64, 9, 0.5, 0.05), (333, 300, 0.7, 0.05), (900, 20, 0.997, 1e-80), (200, 5, 0.02, 0.05)],
)
def test_kernel_against_its_twin(build, rng, n, m, rate, alpha):
    right = rng.random((n, m)) < rate
    right[0] = True
    draws = draws_of(right, right.sum(0).argmax(), alpha, workers=3)
    for error_rate in (draws.lowest_rate, 1 - right.mean(0).max() + 1e-3):
        expected = [
            reference.rivals_beaten(*draws.rivals, draws.seed, draw)
            for draw in draws.described(np.arange(25), error_rate)
        ]
        assert_array_equal(played(draws, 25, error_rate), expected)


def test_margins_are_exact(build, rng):
    """Find the margin by bisection on the kernel. The twin must then agree to the last unit."""
    right = rng.random((1500, 2)) < [0.995, 0.7]
    draws = draws_of(right, 0, alpha=1e-70)
    bits, right_words, _ = draws.rivals
    for number in range(4):
        draw = draws.described(np.array([number]), draws.lowest_rate)
        assert draw["n_phantoms"] > 64
        met, missed = -(2**20), 2**20
        while missed - met > 1:
            trial, middle = draw.copy(), (met + missed) // 2
            kernels.play(bits, right_words, np.array([middle]), draws.seed, trial, draws.job.crew())
            met, missed = (middle, missed) if trial["n_beaten"] else (met, middle)
        assert reference.rivals_beaten(bits, right_words, np.array([met]), draws.seed, draw[0]) == 1
        assert reference.rivals_beaten(bits, right_words, np.array([missed]), draws.seed, draw[0]) == 0


def test_rounding_goes_against_the_winner(rng):
    right = rng.random((500, 3)) < 0.8
    draws, error_rate, cells = draws_of(right, 0), 0.25, np.arange(2**16)

    def exact(time):
        return np.ceil(255 * np.maximum(0, 1 - 2 * time / 500) ** 2)

    for number, draw in enumerate(draws.described(np.arange(20), error_rate)):
        lightest = exact((cells + 1) / 2**16 * draws.right_span[number] / (1 - error_rate))
        heaviest = exact(cells / 2**16 * draws.wrong_span[number] / error_rate)
        for excess in (
            lightest - reference.means.weights(cells, draw["right"]),
            reference.means.weights(cells, draw["wrong"]) - heaviest,
        ):
            assert excess.min() == 0
            assert excess.mean() < 0.001


def chance_of_winning(rng, right, j, mean, alpha, count):
    """The definition of a draw, followed to the letter."""
    (n, m), own = right.shape, right[:, j]
    k, floor = int((~own).sum()), 0.2 * alpha / m
    top, least = stats.beta.ppf([alpha, floor], n - k, k + 1)
    r0 = np.argmax(stats.binom.cdf(np.arange(n + 1), n, 1 - top) > floor)
    x, y = rng.gamma(k + 1, size=(count, 1)), rng.gamma(n - r0 + 1, size=(count, 1))
    times = rng.random((count, n)) * np.where(own, y / mean, x / (1 - mean))
    phantoms = x + np.column_stack([np.zeros(count), rng.exponential(size=(count, 30)).cumsum(1)])

    def weight(time):
        return np.ceil(255 * np.maximum(0, 1 - 2 * time / n) ** 2)

    handicap = (weight(phantoms / (1 - mean)) * (phantoms < n * (1 - least) / 2)).sum(1, keepdims=True)
    return np.mean((weight(times) @ right + handicap * (np.arange(m) != j)).argmax(1) == j)


@pytest.mark.parametrize(("n", "rate", "mean"), [(100, 0.7, 0.7), (60, 0.98, 0.9), (40, 0.2, 0.15)])
@pytest.mark.parametrize("copied", [False, True])
def test_draws_have_the_law_of_the_proof(rng, n, rate, mean, copied):
    right = rng.random((n, 4)) < rate
    j = right.sum(0).argmax()
    if copied:  # a tie goes to the first, and any phantom to the copy
        right = np.column_stack([right, right[:, j]])
    count, expected = 20_000, chance_of_winning(rng, right, j, mean, 0.05, 20_000)
    found = np.mean(played(draws_of(right, j), count, 1 - mean) == right.shape[1] - 1)
    assert expected > 0.005
    assert found == pytest.approx(expected, abs=4 * math.sqrt(2 * expected * (1 - expected) / count))


def test_shortcuts_change_no_outcome(rng):
    right = rng.random((300, 60)) < 0.7
    j = right.sum(0).argmax()
    lazy, plain = draws_of(right, j), draws_of(right, j)
    clocks = []
    for error_rate in np.linspace(lazy.lowest_rate + 0.15, lazy.lowest_rate, 4):
        won = np.flatnonzero(played(plain, simulated.MOST_DRAWS, error_rate) == 59)
        clocks.append(plain.clock[won[99]] if len(won) >= 100 else None)
        assert lazy.clock_at_last_win(error_rate) == clocks[-1]
    assert clocks[0] is None
    assert clocks[-1] is not None


def test_a_later_copy_gets_only_the_floor():
    right = np.tile(np.arange(100)[:, None] < 90, 1000)
    contest = contest_of(right, 1)
    limit = simulated.simulated_limit(contest, packed_rivals(as_table(right), contest, 1), 0, Schedule())
    assert 1 - limit == pytest.approx(0.719811247, abs=1e-9)


def test_same_limit_for_any_build_and_workers(rng):
    right = (rng.random((3000, 1)) < 0.8) ^ (rng.random((3000, 150)) < 0.02)

    def limits():
        return {sp.winner(right, higher_is_better=True, rng=7, workers=workers).lower for workers in (1, 3)}

    assert len(set.union(*on_every_build(limits))) == 1
