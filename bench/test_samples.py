"""Independent samples, strata, slices and judges"""

import numpy as np
import pytest
from agreement import close
from racing import Calls, Job, races, sized
from rivals.samples import prediction_powered, stratified_intervals
from scipy import stats

import suprema as sp
from suprema import reference

ASYMPTOTIC = {"differs": "the rival's interval is asymptotic"}
DRAWS = {
    "bool": lambda rng, n: rng.random(n) < 0.7,
    "uniform": lambda rng, n: rng.random(n),
    "lognormal": lambda rng, n: np.minimum(rng.lognormal(0, 1.5, n) / 100, 1),
}


def welch(a, b):
    return stats.ttest_ind(1.0 * a, 1.0 * b, equal_var=False).confidence_interval()


def like(ours, theirs):
    """Each is a mean and its two limits."""
    close(ours[0], theirs[0], atol=1e-12)
    assert 0.9 < np.median((ours[2] - ours[1]) / (theirs[2] - theirs[1])) < 2.5


def benchmark_with_strata(rng, k, fewest, most, m):
    strata = np.repeat(np.arange(k), rng.integers(fewest, most + 1, k))
    return rng.random((len(strata), m)) < rng.uniform(0.3, 0.9, k)[strata, None], strata


def judged(rng, n, n_labels, rate=0.6, agreement=0.8):
    """The judge copies the label on a share of the rows, and guesses on the others."""
    truth = rng.random(n) < rate
    judge = np.where(rng.random(n) < agreement, truth, rng.random(n) < 0.5)
    return np.where(np.arange(n) < n_labels, truth, np.nan), 1.0 * judge


@races(
    Job(f"compare_samples, 2 x {n:,} {draw}", n, draw, usual=["Welch's t test"], seconds=seconds, **ASYMPTOTIC)
    for n, seconds in [(1000, 0.005), (10**6, 0.05)]
    for draw in DRAWS
)
def test_two_samples(rng, n, draw):
    n = sized(n, 1000)
    a, b = DRAWS[draw](rng, n), DRAWS[draw](rng, n)
    a[: int(2 * n**0.5)] = np.quantile(1.0 * a, 0.99)  # a small p-value takes the longest
    return Calls(
        lambda: sp.compare_samples({"a": a, "b": b}, "b", workers=1),
        lambda: welch(a, b),
        agree=lambda ours, theirs: like([ours.mean[0], ours.lower[0], ours.upper[0]], [np.mean(theirs), *theirs]),
    )


@races(Job("mean_interval, 20 strata of 500 rows", twin=True))
def test_twin(rng):
    right, strata = benchmark_with_strata(rng, 20, *sized((500, 500), (50, 50)), 1)

    def twin():
        samples = list(1.0 * right.reshape(20, -1))
        ones, n, level = np.sum(samples, 1), len(samples[0]), 0.05 / 50 / 20
        box = np.nan_to_num(
            [stats.beta.ppf(level, ones, n - ones + 1), stats.beta.isf(level, ones + 1, n - ones)], nan=1
        )
        return reference.sum_of_means_lower(samples, np.full(20, 1 / 20), box, 0.05, 1)

    return Calls(
        lambda: sp.mean_interval(right, strata=strata, side="lower", workers=1),
        twin,
        agree=lambda ours, theirs: close(ours.lower, theirs, atol=1e-4),
    )


@races(
    Job(
        f"simultaneous_bounds, {m:,} columns, {k} strata of {fewest:,} to {most:,} rows",
        (k, fewest, most, m),
        usual=["stratified normal intervals"],
        seconds=0.5,
        **ASYMPTOTIC,
    )
    for k, fewest, most, m in [(57, 100, 400, 100), (10, 50, 150, 2000), (100, 8, 12, 200)]
)
def test_strata(rng, shape):
    right, strata = benchmark_with_strata(rng, *shape[:3], sized(shape[3], 5))
    return Calls(
        lambda: sp.simultaneous_bounds(right, strata=strata, workers=1),
        lambda: stratified_intervals(right, strata),
        agree=lambda ours, theirs: like([ours.mean, ours.lower, ours.upper], theirs),
    )


@races(
    Job(f"corrected_mean, {labels:,} labels in {n:,} rows", n, labels, usual=["the normal interval"], **ASYMPTOTIC)
    for n, labels in [(2000, 100), (10**6, 10**4)]
)
def test_judge(rng, n, n_labels):
    labels, judge = judged(rng, *sized((n, n_labels), (2000, 100)))
    return Calls(
        lambda: sp.corrected_mean(labels, judge, workers=1),
        lambda: prediction_powered(labels, judge),
        agree=lambda ours, theirs: like([ours.mean, ours.lower, ours.upper], theirs),
    )


@races(
    Job(f"mean_interval, {n:,} rows in {k} slices", n, k, usual=["pandas and t intervals"], **ASYMPTOTIC)
    for n, k in [(1000, 5), (10**6, 100)]
)
def test_slices(rng, n, k):
    import pandas as pd

    x = pd.Series(rng.random(sized(n, 50 * k)))
    by = pd.Series(rng.integers(k, size=len(x)))

    def usual():
        found = x.groupby(by, sort=False).agg(["mean", "sem", "count"])
        return found["mean"].to_numpy(), *stats.t.interval(
            1 - 0.05 / k, found["count"] - 1, found["mean"], found["sem"]
        )

    return Calls(
        lambda: sp.mean_interval(x, by=by, workers=1),
        usual,
        agree=lambda ours, theirs: like([ours.mean, ours.lower, ours.upper], theirs),
    )


@pytest.mark.study
def test_widths(rng):
    for draw, n in ((draw, n) for draw in DRAWS for n in (100, 1000, 10**4)):
        pairs = [(DRAWS[draw](rng, n), DRAWS[draw](rng, n)) for _ in range(200)]
        found = [sp.compare_samples(dict(enumerate(pair)), 1) for pair in pairs]
        ratio = np.median(
            [(r.upper[0] - r.lower[0]) / np.ptp(welch(*pair)) for r, pair in zip(found, pairs, strict=True)]
        )
        print(f"two {draw} samples of {n:,} rows: {ratio:.2f} of Welch's width")
        assert ratio > 1
    for shape in (57, 100, 1500), (10, 50, 150), (100, 8, 12):
        ratios = []
        for right, strata in (benchmark_with_strata(rng, *shape, 1) for _ in range(50)):
            found = sp.mean_interval(right, strata=strata)
            ratios.append((found.upper - found.lower) / np.ptp(stratified_intervals(right, strata)))
        print("{} strata of {:,} to {:,} rows:".format(*shape), f"{np.median(ratios):.2f} of the normal width")
    for rate, agreement in (0.5, 0.8), (0.5, 0), (0.95, 0):
        found = [sp.corrected_mean(*judged(rng, 20_000, 200, rate, agreement)) for _ in range(50)]
        ratio = np.median([(each.upper - each.lower) / np.ptp(each.labels_alone) for each in found])
        print(f"labels that are {rate:.0%} ones, a judge that copies {agreement:.0%}: {ratio:.2f} of their own width")
