"""Each family of kernels against its NumPy twin"""

import math
from unittest import mock

import numpy as np
import rivals
from agreement import close
from racing import Calls, Job, races, sized
from rivals.leaderboard import holm_count
from runs import TWIN
from test_processes import GJR_START, gjr

import suprema as sp
from suprema import reference
from suprema._kernels import winner as winner_kernels
from suprema.martingales import Normal
from suprema.martingales._laws.laws import sampler_of

ALPHA = 0.05
SAME_DRAWS = "the twin makes the very same draws, in NumPy"


def penalty(n_limits):
    """The twins' `u`, when so many limits share alpha."""
    return math.log(n_limits / ALPHA)


@races(Job("bootstrap p-values, 2,000 x 2,000, 1,000 draws", twin=True, differs="the twin gives no limits"))
def test_bootstrap(rng):
    n, m = 2000, sized(2000, 100)
    values = rng.normal(size=(n, m)) + np.linspace(0, 5 / math.sqrt(n), m)
    options = {"method": "bootstrap", "support": (-np.inf, np.inf), "block_length": 2, "side": "lower", "n_draws": 1000}

    def twin():
        blocks = reference.block_means(values, 2)
        statistics = blocks.mean(0) / blocks.std(0) * math.sqrt(len(blocks))
        return reference.step_down(blocks, reference.signs(1000, len(blocks), 1), statistics, False)

    return Calls(
        lambda: sp.compare(values, 0, **options, rng=0, workers=1),
        twin,
        agree=lambda ours, theirs: close(ours.pvalues, theirs, atol=0.1),  # their signs differ
    )


@races(Job("Gaffke's limits, 100 x 10", twin=True))
def test_gaffke(rng):
    values = rng.beta(2, 5, (100, sized(10, 2)))

    def just_outside(ours, theirs):
        slack = np.array([theirs[0] - ours.lower, ours.upper - theirs[1]]) / (ours.upper - ours.lower)
        assert np.all((slack >= -1e-9) & (slack < 0.012))

    return Calls(
        lambda: sp.simultaneous_bounds(values, workers=1),
        lambda: reference.union_bounds(values, ALPHA, 1),
        agree=just_outside,
    )


@races(Job("KL limits, 20 x 5,000", twin=True))
def test_limits(rng):
    values = rng.random((20, sized(5000, 100)))
    n, m = values.shape
    return Calls(
        lambda: sp.mean_interval(values, side="upper", method="kl", workers=1),
        lambda: [reference.kl_upper(mean, penalty(m) / n) for mean in values.mean(0).tolist()],
        agree=lambda ours, theirs: close(ours.upper, theirs, rtol=1e-8),
    )


@races(Job("Column sums for KL limits, 10,000 x 500", twin=True, differs="the twin finds more sums, and no limits"))
def test_moments(rng):
    values = rng.random((sized(10_000, 200), 500))
    return Calls(
        lambda: sp.mean_interval(values, method="kl", workers=1),
        lambda: reference.moments(values),
        agree=lambda ours, sums: close(ours.mean, sums["x"] / len(values)),
    )


@races(Job("ABMonitor, a lower limit after 100,000 units", twin=True))
def test_monitors(rng):
    treated = rng.random(sized(100_000, 20_000)) < 0.5
    outcomes = rng.beta(1 + treated, 3)

    def ours():
        monitor = sp.certify.ABMonitor(share_treated=0.5)
        monitor.update(outcomes, treated)
        return monitor.lower

    return Calls(ours, lambda: reference.effect_lower(outcomes, treated, 0.5, penalty(2)), agree=close)


@races(Job("farthest_first, 1,000 x 1,000 unstructured, all centres", usual=["NumPy, Gram"], twin=True, once=[TWIN]))
def test_nets(rng):
    values = rng.random(sized((1000, 1000), (100, 100)))
    return Calls(
        lambda: sp.farthest_first(values, workers=1),
        lambda: rivals.farthest_first_by_products(values, gram=True),
        lambda: reference.farthest_first(values),
        agree=lambda ours, theirs: close([ours.order, ours.radii], theirs),
    )


@races(Job("leaderboard, 5,000 x 100 bool", twin=True))
def test_pairs(rng):
    m = sized(100, 15)
    right = rng.random((5000, m)) < np.linspace(0.7, 0.8, m)
    return Calls(
        lambda: sp.leaderboard(right, higher_is_better=True, workers=1),
        lambda: holm_count(reference.pair_sign_pvalues(right), ALPHA),
        agree=lambda ours, count: close(ours.beats.sum(), count, rtol=0),
    )


@races(Job("simulate, Normal, 2,000 paths of 1,000 steps", twin=True, differs=SAME_DRAWS))
def test_paths(rng):
    n_steps, n_paths = 1000, sized(2000, 50)

    def twin():
        return reference.simulate(reference.draws(Normal(), n_steps, n_paths, 0).__getitem__, 1, n_steps, n_paths)

    return Calls(
        lambda: sp.simulate(Normal(), n_steps, n_paths, rng=0, workers=1),
        twin,
        agree=lambda ours, theirs: close(ours.maximum, theirs["maximum"]),
    )


@races(Job("simulate_process, GJR-GARCH, 2,000 paths of 250 steps, kept", twin=True, differs=SAME_DRAWS))
def test_process(rng):
    job = gjr(Normal()), GJR_START, 250, sized(2000, 50)
    return Calls(
        lambda: sp.simulate_process(*job, keep_paths=True, rng=0, workers=1),
        lambda: reference.simulate_process(*job, 0, sampler_of),
        agree=lambda ours, theirs: close(ours.paths["drawdown"], theirs[0]["drawdown"], rtol=0),
    )


@races(Job("confidence_sequence, mixture, 50,000 rows", twin=True))
def test_sequences(rng):
    x = rng.beta(2, 5, sized(50_000, 2000))
    return Calls(
        lambda: sp.confidence_sequence(x, workers=1),
        lambda: [reference.mixture_sequence(each, penalty(2)) for each in (x, 1 - x)],
        agree=lambda ours, theirs: close([ours.lower, 1 - ours.upper], theirs, atol=1e-5),
    )


@races(Job("rademacher, 5,000 x 1,000, 256 draws", twin=True, differs=SAME_DRAWS))
def test_sums(rng):
    values = rng.random(sized((5000, 1000), (500, 50)))
    batch_size = sp.rademacher(values, n_draws=256).batch_size
    return Calls(
        lambda: sp.rademacher(values, n_draws=256, rng=0, workers=1),
        lambda: reference.rademacher(values, reference.signs(256, len(values), 0, batch_size))[0],
        agree=lambda ours, theirs: close(ours.draws, theirs, atol=1e-13),
    )


@races(Job("Bentkus, 200 points", twin=True))
def test_tails(rng):
    points, arguments = rng.uniform(0.5, 15, sized(200, 10)), (200, 0.2, 1.0)
    return Calls(
        lambda: sp.inequalities.Bentkus(*arguments).logsf(points),
        lambda: [reference.bentkus_log_tail(point, *arguments) for point in points],
        agree=lambda ours, theirs: close(ours, theirs, rtol=1e-8),
    )


@races(Job("Limits for 100 unequal groups, 1,000 x 20", twin=True, differs="the twin is handed the groups' means"))
def test_weighted(rng):
    values, groups = rng.random((1000, sized(20, 2))), rng.integers(0, 100, 1000)
    sizes = np.bincount(groups)
    means = [np.bincount(groups, column) / sizes for column in values.T]
    return Calls(
        lambda: sp.simultaneous_bounds(values, groups=groups, side="lower", workers=1),
        lambda: [reference.weighted_lower(column, sizes, penalty(len(means))) for column in means],
        agree=lambda ours, theirs: close(ours.lower, theirs, rtol=1e-6),
    )


@races(Job("winner (simulated), 1,000 x 20", twin=True))
def test_winner(rng):
    """The twin plays one draw of a search that has no twin, so it takes the kernel's place in the same call."""
    right = rng.random((1000, sized(20, 3))) < 0.8

    def ours():
        return sp.winner(right, higher_is_better=True, side="lower", method="simulated", rng=0, workers=1).lower

    def play(disagreements, right_words, margins_needed, seed, draws, crew):
        rivals = disagreements, right_words, margins_needed
        draws["n_beaten"] = [reference.rivals_beaten(*rivals, seed, draw) for draw in draws]

    def twin():
        with mock.patch.object(winner_kernels, "play", side_effect=play) as played:
            lower = ours()
        assert played.called
        return lower

    return Calls(ours, twin, agree=close)
