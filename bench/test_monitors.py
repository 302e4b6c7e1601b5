"""Races, A/B tests and quantile monitors"""

import copy
import math
import pickle

import numpy as np
import pytest
from agreement import close
from racing import Calls, Job, races, sized

from suprema.certify import ABMonitor, QuantileMonitor, Race

LOOK_EVERY = 100  # units between looks at an ABMonitor; ville is looked at after every unit
EVERY_ROW = "ville keeps the limits after every row, and the monitor only the last"
MOST_STORED_BYTES = 2e6  # of a QuantileMonitor: 65,535 rows as they are, and the earlier ones compacted


def experiment(rng, n):
    """Conversion rates of 4% and 5%."""
    treated = rng.random(n) < 0.5
    return 1.0 * (rng.random(n) < np.where(treated, 0.05, 0.04)), treated


def holds_its_estimate(monitor, peer):
    assert monitor.lower < peer.estimate_[-1] < monitor.upper


def our_stop(outcomes, treated):
    monitor = ABMonitor(share_treated=0.5)
    for start in range(0, len(outcomes), LOOK_EVERY):
        monitor.update(outcomes[start : start + LOOK_EVERY], treated[start : start + LOOK_EVERY])
        if monitor.lower > 0:
            return monitor.n_samples
    return math.inf


@pytest.mark.study
def test_units_to_find_an_effect(rng):
    """Not a timing: both see the same experiments, and the ratio of the median stops is printed."""
    peer, stops = pytest.importorskip("ville").BettingABTest, []
    for _ in range(101):
        units = experiment(rng, 80_000)
        stops.append((our_stop(*units), peer().fit(*units).stopping_time() or math.inf))
    ours, theirs = np.median(stops, axis=0)
    print(f"median stop: {ours:,.0f} units, against ville's {theirs:,.0f}; ratio {ours / theirs:.2f}")
    assert ours < theirs < math.inf


@races(Job("ABMonitor, 1,000 scalar updates", usual=["ville"], seconds=0.003))
def test_ab_scalar_updates(rng):
    peer = pytest.importorskip("ville").BettingABTest
    units = list(zip(*(each.tolist() for each in experiment(rng, 1000)), strict=True))

    def feed(monitor):
        for outcome, treated in units:
            monitor.update(outcome, treated)
        return monitor

    return Calls(
        lambda: feed(ABMonitor(share_treated=0.5)),
        lambda: feed(peer()),
        agree=holds_its_estimate,
        check=lambda monitor: monitor.n_samples == 1000,
    )


@races(Job("ABMonitor, 100,000 units", usual=["ville"], differs=EVERY_ROW))
def test_ab_batch(rng):
    peer, units = pytest.importorskip("ville").BettingABTest, experiment(rng, sized(100_000, 2000))

    def ours():
        monitor = ABMonitor(share_treated=0.5)
        monitor.update(*units)
        return monitor

    return Calls(ours, lambda: peer().fit(*units), agree=holds_its_estimate)


def watched(x):
    monitor = QuantileMonitor(0.5)
    monitor.update(x)
    assert monitor.lower <= monitor.upper  # the latest rows are not sorted until the limits are read
    return monitor


@races(Job("QuantileMonitor, 100,000 rows", usual=["ville"], differs=EVERY_ROW))
def test_quantile_against_ville(rng):
    peer, x = pytest.importorskip("ville").QuantileCS, rng.normal(size=sized(100_000, 2000))
    return Calls(
        lambda: watched(x).estimate,
        lambda: peer(0.5).fit(x),
        agree=lambda estimate, theirs: close(estimate, theirs.estimate_[-1], rtol=0),
    )


@races(Job("QuantileMonitor, 1,000 updates and reads after 50,000 rows", seconds=0.05))
def test_quantile_reads(rng):
    monitor, rows = watched(rng.normal(size=50_000)), rng.normal(size=1000).tolist()

    def ours():
        fed, limits = copy.deepcopy(monitor), []
        for row in rows:
            fed.update(row)
            limits.append((fed.lower, fed.upper))
        return limits

    return Calls(ours, check=lambda limits: all(-0.05 < lower < 0 < upper < 0.05 for lower, upper in limits))


STREAMS = {
    "i.i.d.": lambda rng, n: rng.normal(size=n),
    "sorted": lambda rng, n: np.arange(float(n)),
    "drifting": lambda rng, n: rng.normal(size=n) + np.linspace(0, 0.01, n),
    # Every row falls between the limits.
    "spiralling": lambda rng, n: (-1.0) ** np.arange(n) * np.arange(n, 0, -1),
}


@races(
    Job(
        f"QuantileMonitor, 10^7 {stream} rows",
        stream,
        usual=["100 calls on 10^5"],
        target=0.5 if stream == "spiralling" else 0.8,
        tolerated=None if stream == "spiralling" else 0.55,  # only a long stream has compacted runs to merge
        yardstick=True,
    )
    for stream in STREAMS
)
def test_quantile_time_is_linear(rng, stream):
    x = STREAMS[stream](rng, sized(10**7, 10**5))

    def agree(whole, parts):
        assert whole.n_samples == sum(part.n_samples for part in parts)

    return Calls(
        lambda: watched(x),
        lambda: [watched(part) for part in x.reshape(100, -1)],
        agree=agree,
        check=lambda whole: len(pickle.dumps(whole)) < MOST_STORED_BYTES,
    )


@pytest.mark.study
def test_evaluations_in_a_race(rng):
    """Not a timing: 30 classifiers that find the same items hard, against scoring all of them on every item."""
    scores = rng.logistic(size=(10_000, 30)) + 2 * rng.normal(size=(10_000, 1)) + np.linspace(2.5, 4.5, 30) > 0
    models = Race(30, higher_is_better=True, population_size=len(scores), shuffled=True)
    while not models.finished:
        models.update(scores[models.n_samples : models.n_samples + 20, models.alive])
    print(f"share of the evaluations used: {models.n_evaluations / scores.size:.2f}")
    assert scores.sum(axis=0).argmax() in models.alive
    assert models.n_evaluations <= scores.size / 3
