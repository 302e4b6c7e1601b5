"""Any process"""

import math

import numpy as np
import pytest
from agreement import same_mean
from scipy import stats

import suprema as sp
from suprema.martingales import Normal, trace_process
from suprema.martingales.samplers import sampler_of

SHOCKS = {"t(5)": stats.t(5, scale=math.sqrt(0.6)), "normal": Normal()}
GJR_START = {"variance": 1e-4, "price": 0, "peak": 0, "drawdown": 0}
CLAIM, WAIT = stats.expon(scale=0.2), stats.expon(scale=1 / 3)
PLAIN, IN_LANES = "a plain Numba loop", "Numba in lanes"


@pytest.fixture
def in_numba():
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


@pytest.mark.parametrize(("shock", "target"), [("t(5)", 12), ("normal", 4)])
def test_gjr_garch(race, in_numba, rng, shock, target):
    streams, rows = in_numba.lane_inputs(rng, sampler_of(SHOCKS[shock]))
    in_numba.plain_drawdowns(rng, True, 1, 1)  # to compile them
    in_numba.lane_drawdowns(streams, rows, 1, 1)
    race(
        f"GJR-GARCH drawdown, {shock} shocks, 100,000 paths of 250 steps",
        lambda: sp.simulate_process(gjr(SHOCKS[shock]), GJR_START, 250, 100_000, rng=0, workers=1).state["drawdown"],
        {PLAIN: lambda: in_numba.plain_drawdowns(rng, shock == "t(5)", 250, 100_000)},
        target,
        tuned={IN_LANES: lambda: in_numba.lane_drawdowns(streams, rows, 250, 100_000)},
        agree=same_mean,
    )


@pytest.mark.parametrize(
    ("step", "start", "n_paths", "target"),
    [(cusum, {"high": 0, "low": 0}, 200_000, 3), (sprt, {"log_ratio": 0}, 2_000_000, 1.5)],
    ids=["cusum", "sprt"],
)
def test_run_lengths(race, in_numba, rng, step, start, n_paths, target):
    streams, rows = in_numba.lane_inputs(rng, sampler_of(Normal()))
    rival_step = in_numba.cusum_step if step is cusum else in_numba.sprt_step
    plain, in_lanes = in_numba.plain_run_lengths(rival_step), in_numba.lane_run_lengths(rival_step)
    plain(rng, 1)  # to compile them
    in_lanes(streams, rows, 1)
    race(
        f"{step.__name__.upper()} run lengths, {n_paths:,} paths",
        lambda: sp.simulate_process(step, start, 10**6, n_paths, rng=0, workers=1).n_steps,
        {PLAIN: lambda: plain(rng, n_paths)[0]},
        target,
        tuned={IN_LANES: lambda: in_lanes(streams, rows, n_paths)[0]},
        agree=same_mean,
    )


def test_tracing(timed):
    timed(
        "Tracing the GJR-GARCH step",
        lambda: trace_process(gjr(Normal()), GJR_START),
        check=lambda traced: set(traced.names) == set(GJR_START),
        seconds=0.03,
    )


@pytest.mark.parametrize(
    ("step", "max_steps", "level", "truth"),
    [(ruin, 10**6, 10, 1.23669e-9), (autoregression, 100, 6.4, 5.5293e-9)],
    ids=["ruin", "ar"],
)
def test_rare_event(timed, step, max_steps, level, truth):
    def ours():
        return sp.hitting_probability(
            step, {"x": 0}, max_steps, lambda s: s.x, level, interval="student", rng=0, workers=1
        )

    def is_right(found):
        return found.stderr <= 0.03 * found.estimate and abs(found.estimate - truth) < 4 * found.stderr

    timed(f"hitting_probability, {step.__name__} at {truth:.1e}, to 3%", ours, check=is_right, seconds=2)
