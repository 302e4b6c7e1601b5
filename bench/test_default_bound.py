"""The default bound on a mean"""

import math

import numpy as np
from agreement import SINGLE, close
from inputs import for_numpy, usual_limits, usual_limits_call
from racing import Calls, Job, races, sized
from scipy import special

import suprema as sp
from suprema._core.formulas import binomial_upper

N, M = 10_000, sized(2000, 50)
TABLES = {
    "10,000 x 2,000 floats": lambda rng: rng.random((N, M)),
    "10,000 x 2,000 floats, all 0 or 1": lambda rng: 1.0 * (rng.random((N, M)) < rng.uniform(0.3, 0.9, M)),
    "10,000 x 2,000 bool": lambda rng: rng.random((N, M)) < rng.uniform(0.3, 0.9, M),
    "24 x 200,000 floats": lambda rng: rng.random((24, 100 * M)),
    "1,000 x 2,000 skewed floats": lambda rng: rng.random((1000, M)) ** 30,
}
TARGETS = {"24 x 200,000 floats": 0.045, "1,000 x 2,000 skewed floats": 0.04}  # these need the trapezoid rule


@races(
    Job(f"simultaneous_bounds, {name}", name, target=TARGETS.get(name), **usual_limits("bool" in name))
    for name in TABLES
)
def test_default_bounds(rng, name):
    values = TABLES[name](rng)

    def agree(ours, theirs):
        mean, lower, upper = theirs
        close(ours.mean, mean, rtol=SINGLE)
        if len(values) == N:  # with fewer rows, or with skew, the t interval is too narrow
            close(ours.upper - ours.lower, upper - lower, rtol=1e-6 if values.dtype == bool else 0.02)

    usual = usual_limits_call(for_numpy(values), "bool" in name)
    return Calls(lambda: sp.simultaneous_bounds(values, workers=1), usual, agree=agree)


@races(Job(f"10,000 Clopper-Pearson limits, n = {n:,}", n, usual=["SciPy"], target=2) for n in (10**4, 10**9))
def test_clopper_pearson(rng, n):
    successes = rng.integers(1, n, sized(10_000, 500)).astype(float)
    rows = np.full_like(successes, n)

    def agree(limits, theirs):
        assert np.median(np.abs(limits / theirs - 1)) < 1e-9  # at large n SciPy misses a few roots

    return Calls(
        lambda: binomial_upper(successes, rows, math.log(40)),
        lambda: special.betainccinv(successes + 1, rows - successes, 0.025),
        agree=agree,
    )
