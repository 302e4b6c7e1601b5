"""Each call on a small input, a large one, and ten times that"""

import functools

import numpy as np
import pandas as pd
import pytest
from racing import Calls, Job, races, sized
from test_processes import GJR_START, autoregression, gjr

import suprema as sp
from suprema.certify import ABMonitor, MeanMonitor, QuantileMonitor, Race
from suprema.martingales import Normal

pytestmark = pytest.mark.sweep

ROWS, COLUMNS, VALUES = (200, 5000, 50_000), (20, 500, 5000), (1000, 300_000, 3_000_000)
# These look at every pair of columns, so they get fewer.
IN_PAIRS, FEWER_COLUMNS = ("leaderboard", "best_set (bootstrap)"), (20, 150, 1500)
BEST = {"higher_is_better": True, "workers": 1}


def scores(rng, n, m):
    """Close models that find the same items hard."""
    return 1 / (1 + np.exp(rng.normal(size=(n, 1)) + rng.normal(size=(n, m)) - np.linspace(1, 1.2, m)))


def right(rng, n, m):
    return scores(rng, n, m) > 0.5


def labelled(rng, n):
    labels = rng.random(n) < 0.3
    return labels, rng.normal(2.0 * labels)


def long_frame(rng, n):
    return pd.DataFrame({"model": np.arange(n) % 20, "item": np.arange(n) // 20, "score": rng.random(n)})


def fed(monitor, *data):
    monitor.update(*data)
    return monitor


def raced(table):
    models = Race(table.shape[1], higher_is_better=True)
    while models.n_samples < len(table) and not models.finished:
        models.update(table[models.n_samples : models.n_samples + 100, models.alive])
    return models


def ordered(result):
    return np.all(result.lower <= result.upper)


def keeps_a_good_one(result):
    return result.indices.max() >= result.n_columns // 2  # the later columns are the better


# name: the call on a table, and a check of its result
ON_TABLES = {
    "simultaneous_bounds": (lambda x: sp.simultaneous_bounds(x, workers=1), ordered),
    "simultaneous_bounds, groups of 10": (
        lambda x: sp.simultaneous_bounds(x, groups=np.arange(len(x)) // 10, workers=1),
        ordered,
    ),
    "simultaneous_bounds, unequal groups": (
        lambda x: sp.simultaneous_bounds(x, groups=np.sqrt(20 * np.arange(len(x))).astype(int), workers=1),
        ordered,
    ),
    "simultaneous_bounds, 5 strata": (
        lambda x: sp.simultaneous_bounds(x, strata=np.arange(len(x)) % 5, workers=1),
        ordered,
    ),
    "compare": (lambda x: sp.compare(x[:, 1:], x[:, 0], prespecified=True, workers=1), ordered),
    "best_set": (lambda x: sp.best_set(x, **BEST), keeps_a_good_one),
    "best_set (bootstrap)": (lambda x: sp.best_set(x, method="bootstrap", rng=0, **BEST), keeps_a_good_one),
    "winner": (lambda x: sp.winner(x, rng=0, **BEST), ordered),
    "leaderboard": (lambda x: sp.leaderboard(x, **BEST), lambda board: not (board.beats & board.beats.T).any()),
    "control_risk": (lambda x: sp.control_risk(x, 0.99, workers=1), lambda result: result.certified.any()),
    "quantile_interval": (lambda x: sp.quantile_interval(x, 0.9, workers=1), ordered),
    "shortfall_interval": (lambda x: sp.shortfall_interval(x, 0.1, workers=1), ordered),
    "Race, 100 rows an update": (raced, lambda models: len(models.alive) > 0),
}
# name: the input of a size, the call on it, and a check of its result
ON_VALUES = {
    "mean_interval": (lambda r, n: r.beta(2, 5, n), lambda x: sp.mean_interval(x, workers=1), ordered),
    "cdf_band, calibrated before": (lambda r, n: r.lognormal(size=n), sp.cdf_band, ordered),
    "metric_interval, AUC": (labelled, lambda x: sp.metric_interval(*x, "auc", workers=1), ordered),
    "choose_threshold": (
        labelled,
        lambda x: sp.choose_threshold(*x, "precision", 0.7),
        lambda result: result.precision >= 0.7,
    ),
    "from_long": (
        long_frame,
        functools.partial(sp.from_long, model="model", item="item", score="score"),
        lambda result: result.values.shape[1] == 20,
    ),
    "MeanMonitor": (lambda r, n: r.random(n), lambda x: fed(MeanMonitor(), x), ordered),
    "QuantileMonitor": (lambda r, n: r.normal(size=n), lambda x: fed(QuantileMonitor(0.9), x), ordered),
    "ABMonitor": (
        lambda r, n: (r.random(n), r.random(n) < 0.5),
        lambda x: fed(ABMonitor(share_treated=0.5), *x),
        ordered,
    ),
    "simulate_process, paths of 50 steps": (
        lambda _, n: n,
        lambda n: sp.simulate_process(gjr(Normal()), GJR_START, 50, n, rng=0, workers=1),
        lambda result: result.state["drawdown"].mean() > 0,
    ),
    "hitting_probability, paths of 20 steps": (
        lambda _, n: n,
        lambda n: sp.hitting_probability(autoregression, {"x": 0}, 20, lambda s: s.x, 3, n_paths=n, rng=0, workers=1),
        ordered,
    ),
}


def three_sizes(labelled_sizes, *arguments):
    """The third size is ten times the second. With --small, each job gets the first."""
    labels, sizes = zip(*labelled_sizes, strict=True)
    for label, size, tenth in zip(labels, sizes, (None, None, labels[1]), strict=True):
        yield Job(label, sized(size, sizes[0]), *arguments, tenth=tenth)


def table_jobs():
    for name in ON_TABLES:
        columns = FEWER_COLUMNS if name in IN_PAIRS else COLUMNS
        for kind, make in ("floats", scores), ("bool", right):
            for shapes in [(n, 50) for n in ROWS], [(500, m) for m in columns]:
                yield from three_sizes([(f"{name}, {n:,} x {m:,} {kind}", (n, m)) for n, m in shapes], name, make)


@races(table_jobs())
def test_on_tables(rng, shape, name, make):
    call, check = ON_TABLES[name]
    return Calls(functools.partial(call, make(rng, *shape)), check=check)


@races(*(three_sizes([(f"{name}, n = {n:,}", n) for n in VALUES], name) for name in ON_VALUES))
def test_on_values(rng, n, name):
    make, call, check = ON_VALUES[name]
    return Calls(functools.partial(call, make(rng, n)), check=check)


@races(three_sizes((f"rows_to_detect, a difference of {gap}", gap) for gap in (0.1, 0.01, 0.0032)))
def test_planning(rng, gap):
    return Calls(lambda: sp.rows_to_detect(gap, disagreement=0.2), check=lambda rows: rows > 10)
