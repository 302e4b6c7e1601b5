"""Bounds inside Numba loops, with no build step. Run it with Python, after `python -m pip install numba`."""

import numpy as np
from numba import njit

from suprema import capi, ffi
from suprema.inequalities import NormalMixture
from suprema.martingales import Normal, trace_process


@njit
def check(status):
    if status != ffi.OK:
        raise ValueError(ffi.MESSAGES[status])


@njit(nogil=True)
def pass_rate(passes, runs):
    """Clopper and Pearson's 95% limits."""
    interval = np.empty(3)
    check(ffi.clopper_pearson(passes, runs, 0.05, ffi.TWO_SIDED, interval.ctypes))
    return interval[1], interval[2]


@njit(nogil=True)
def rows_until_above(scores, target):
    """Watch scores in [0, 1] until their mean is certified above the target. Returns the rows used, or -1."""
    monitor, interval = np.empty(ffi.monitor_size(), np.uint8), np.empty(3)
    check(ffi.monitor_init(monitor.ctypes, monitor.size, ffi.MIXTURE, 0.0, 1.0, 0.05, ffi.LOWER, 0))
    for row, score in enumerate(scores):
        check(ffi.monitor_update(monitor.ctypes, score))
        check(ffi.monitor_read(monitor.ctypes, interval.ctypes, ffi.NULL))
        if interval[1] > target:
            return row + 1
    return -1


@njit(nogil=True)
def first_crossing(steps, formula, constants):
    """The first count at which a walk with steps of variance 1 reaches a boundary, or -1."""
    total, level = 0.0, np.empty(1)
    for k, step in enumerate(steps):
        total += step
        check(ffi.boundary(formula, constants.ctypes, constants.size, k + 1.0, level.ctypes))
        if total >= level[0]:
            return k + 1
    return -1


@njit(nogil=True)
def mean_run_length(process, starts, n_paths, seed):
    state = np.empty((starts.size, n_paths))
    n_steps, stopped = np.empty(n_paths, np.int64), np.empty(n_paths, np.bool_)
    status = ffi.simulate_process(
        process, starts.ctypes, starts.size, 10**6, seed, 0, n_paths,
        state.ctypes, n_steps.ctypes, stopped.ctypes, ffi.NULL, ffi.NULL,
    )  # fmt: skip
    check(status)
    return n_steps.mean()


def cusum(s):
    s.high = np.maximum(0, s.high + s.draw(Normal()) - 0.5)
    return s.high > 4


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    print("90 passes in 100 runs: from {:.3f} to {:.3f}".format(*pass_rate(90, 100)))
    print("Rows to certify a mean above 0.7:", rows_until_above(rng.beta(8, 2, 10_000), 0.7))
    boundary = capi.constants_for(NormalMixture.tuned(1000))
    print("Steps to notice a drift of 0.1:", first_crossing(rng.normal(0.1, 1, 10_000), *boundary))
    chart = capi.Process(trace_process(cusum, {"high": 0}))
    print("Steps to a false alarm:", mean_run_length(chart.address, np.zeros(1), 10_000, capi.seed_for(0)))
