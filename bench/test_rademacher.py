"""Rademacher suprema"""

import numpy as np
import pytest

import suprema as sp
from suprema import reference

SHAPE = 10_000, 2_000
TABLES = {
    "float64": (lambda r: r.random(SHAPE), np.float64, {256: 4, 1024: 5}),
    "float32": (lambda r: r.random(SHAPE, np.float32), np.float32, {256: 2, 1024: 2.5}),
    "bool": (lambda r: r.random(SHAPE) < 0.5, np.float32, {256: 5, 1024: 6}),
    "0/1 int64": (lambda r: r.integers(0, 2, SHAPE), np.float32, {256: 5, 1024: 6}),
}


@pytest.mark.parametrize("n_draws", [256, 1024])
@pytest.mark.parametrize("kind", TABLES)
def test_rademacher(race, rng, kind, n_draws):
    make, dtype, targets = TABLES[kind]
    values = make(rng)
    matrix, signs = values.astype(dtype), reference.signs(n_draws, SHAPE[0], 0).astype(dtype)
    race(
        f"10,000 x 2,000 {kind}, {n_draws:,} draws",
        lambda: sp.rademacher(values, n_draws=n_draws, rng=0, workers=1),
        {"NumPy": lambda: reference.rademacher(matrix, signs)},
        targets[n_draws],
    )


@pytest.mark.parametrize("kind", ["float64", "bool"])
def test_threads(race, rng, kind):
    values = TABLES[kind][0](rng)
    one = {"one thread": lambda: sp.rademacher(values, workers=1)}
    race(f"{kind}, 256 draws, two threads", lambda: sp.rademacher(values, workers=2), one, 1.7)


@pytest.mark.parametrize("kind", ["float64", "bool"])
def test_simultaneous_bounds(race, rng, kind):
    values = TABLES[kind][0](rng)
    rivals = {"mean and var": lambda: (values.mean(0), values.var(0))}
    race(f"simultaneous_bounds, {kind}", lambda: sp.simultaneous_bounds(values, workers=1), rivals, 0.5)
