"""Any process"""

import math

import numpy as np
import pytest
from agreement import same_mean
from racing import Calls, Job, races, sized
from scipy import stats

import suprema as sp
from suprema.martingales import Normal, trace_process
from suprema.martingales._laws.laws import sampler_of

SHOCKS = {"t(5)": stats.t(5, scale=math.sqrt(0.6)), "normal": Normal()}
GJR_START = {"variance": 1e-4, "price": 0, "peak": 0, "drawdown": 0}
CLAIM, WAIT = stats.expon(scale=0.2), stats.expon(scale=1 / 3)
SERVICE, GAP = stats.expon(scale=0.8), stats.expon()
IN_NUMBA = {"usual": ["a plain Numba loop"], "tuned": ["Numba in lanes"]}


def numba_rivals():
    pytest.importorskip("numba")
    from rivals import processes

    return processes


def gjr(shock):
    def step(s):
        change = np.sqrt(s.variance) * s.draw(shock)
        s.variance = 5e-6 + np.where(change < 0, 0.09, 0.01) * change * change + 0.9 * s.variance
        s.price = s.price + change
        s.peak = np.maximum(s.peak, s.price)
        s.drawdown = np.maximum(s.drawdown, s.peak - s.price)

    return step


def cusum(s):
    z = s.draw(Normal())
    s.high = np.maximum(0, s.high + z - 0.5)
    s.low = np.maximum(0, s.low - z - 0.5)
    return np.maximum(s.high, s.low) > 4


def sprt(s):
    s.log_ratio = s.log_ratio + s.draw(Normal()) - 0.5
    return abs(s.log_ratio) >= math.log(19)


def ruin(s):
    s.x = s.x + s.draw(CLAIM) - s.draw(WAIT)
    return s.x < -5


def autoregression(s):
    s.x = 0.9 * s.x + math.sqrt(0.19) * s.draw(Normal())


@races(
    Job(
        f"GJR-GARCH drawdown, {shock} shocks, 100,000 paths of 250 steps",
        shock,
        **IN_NUMBA,
        target=target,
        tolerated=tolerated,
    )
    for shock, target, tolerated in [("t(5)", 12, 10), ("normal", 4, 3.3)]
)
def test_gjr_garch(rng, shock):
    rivals, n_paths = numba_rivals(), sized(100_000, 2000)
    streams, rows = rivals.lane_inputs(rng, sampler_of(SHOCKS[shock]))
    rivals.plain_drawdowns(rng, True, 1, 1)  # to compile them
    rivals.lane_drawdowns(streams, rows, 1, 1)
    return Calls(
        lambda: sp.simulate_process(gjr(SHOCKS[shock]), GJR_START, 250, n_paths, rng=0, workers=1).state["drawdown"],
        lambda: rivals.plain_drawdowns(rng, shock == "t(5)", 250, n_paths),
        lambda: rivals.lane_drawdowns(streams, rows, 250, n_paths),
        agree=same_mean,
    )


@races(
    Job("CUSUM run lengths, 200,000 paths", cusum, {"high": 0, "low": 0}, 200_000, **IN_NUMBA, target=3, tolerated=2.5),
    Job("SPRT run lengths, 2,000,000 paths", sprt, {"log_ratio": 0}, 2_000_000, **IN_NUMBA, target=1.5),
)
def test_run_lengths(rng, step, start, n_paths):
    rivals, n_paths = numba_rivals(), sized(n_paths, 5000)
    streams, rows = rivals.lane_inputs(rng, sampler_of(Normal()))
    rival_step = rivals.cusum_step if step is cusum else rivals.sprt_step
    plain, in_lanes = rivals.plain_run_lengths(rival_step), rivals.lane_run_lengths(rival_step)
    plain(rng, 1)  # to compile them
    in_lanes(streams, rows, 1)
    return Calls(
        lambda: sp.simulate_process(step, start, 10**6, n_paths, rng=0, workers=1).n_steps,
        lambda: plain(rng, n_paths)[0],
        lambda: in_lanes(streams, rows, n_paths)[0],
        agree=same_mean,
    )


def summed_autoregression(s):
    autoregression(s)
    s.squares = s.squares + s.x * s.x


def walk(s):
    s.x = s.x + s.rng.standard_normal()


def queue(s):
    """Lindley's recursion for the wait of each customer, at a load of 0.8."""
    s.x = np.maximum(s.x + s.draw(SERVICE) - s.draw(GAP), 0)
    s.total = s.total + s.x


# The variances of the results are about so many times the number of steps.
@races(
    Job(f"simulate_process, one path of 10^7 steps of {what}", *job, usual=IN_NUMBA["usual"], target=0.15)
    for what, *job in [
        ("a walk", walk, "plain_walk", "x", 1),
        ("a queue", queue, "plain_queue", "total", 1300),
        ("an autoregression", summed_autoregression, "plain_autoregression", "squares", 19),
    ]
)
def test_one_long_path(rng, step, rival, compared, variance):
    """With one path, the interpreter has no lanes to spread its cost over."""
    plain, n_steps = getattr(numba_rivals(), rival), sized(10**7, 10**5)
    plain(rng, 1)  # to compile it
    return Calls(
        lambda: sp.simulate_process(step, {"x": 0, compared: 0}, n_steps, 1, rng=0, workers=1).state[compared],
        lambda: plain(rng, n_steps),
        agree=lambda ours, theirs: same_mean(ours, theirs, spread=math.sqrt(variance * n_steps)),
    )


@races(Job("Tracing the GJR-GARCH step", seconds=0.03))
def test_tracing(rng):
    return Calls(
        lambda: trace_process(gjr(Normal()), GJR_START), check=lambda traced: set(traced.names) == set(GJR_START)
    )


@races(
    Job(f"hitting_probability, {step.__name__} at {truth:.1e}, to 3%", step, max_steps, level, truth, seconds=2)
    for step, max_steps, level, truth in [(ruin, 10**6, 10, 1.23669e-9), (autoregression, 100, 6.4, 5.5293e-9)]
)
def test_rare_event(rng, step, max_steps, level, truth):
    def ours():
        return sp.hitting_probability(
            step, {"x": 0}, max_steps, lambda s: s.x, level, interval="student", rng=0, workers=1
        )

    def is_right(found):
        return found.stderr <= 0.03 * found.estimate and abs(found.estimate - truth) < 4 * found.stderr

    return Calls(ours, check=is_right)
