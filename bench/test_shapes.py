"""Other shapes and containers"""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from test_classes import random_signs

import suprema as sp
from suprema import reference

N, M = 6000, 900


def mapped(rng, folder):
    np.save(folder / "table.npy", rng.random((N, M)))
    return np.load(folder / "table.npy", mmap_mode="r")


TABLES = {
    "tiny, 48 x 7": lambda r, _: r.random((48, 7)),
    "small, 400 x 60": lambda r, _: r.random((400, 60)),
    "one column, 10^6 rows": lambda r, _: r.random((10**6, 1)),
    "tall, 500,000 x 12": lambda r, _: r.random((500_000, 12)),
    "tall bool, 500,000 x 12": lambda r, _: r.random((500_000, 12)) < 0.5,
    "wide, 24 x 200,000": lambda r, _: r.random((24, 200_000)),
    "wide bool, 24 x 200,000": lambda r, _: r.random((24, 200_000)) < 0.5,
    "Fortran order": lambda r, _: np.asfortranarray(r.random((N, M))),
    "bool": lambda r, _: r.random((N, M)) < 0.8,
    "float32": lambda r, _: r.random((N, M), np.float32),
    "0/1 as float64": lambda r, _: 1.0 * (r.random((N, M)) < 0.8),
    "float16": lambda r, _: r.random((N, M)).astype(np.float16),
    "big-endian": lambda r, _: r.random((N, M)).astype(">f8"),
    "int16 ratings": lambda r, _: r.integers(0, 6, (N, M), np.int16),
    "int64 counts": lambda r, _: r.integers(0, 1000, (N, M)),
    "pandas": lambda r, _: pd.DataFrame(r.random((N, M))),
    "polars": lambda r, _: pl.DataFrame(r.random((N, M))),
    "memmap": mapped,
    "sparse, 0.2%": lambda r, _: scipy.sparse.random_array((40_000, 3000), density=0.002, format="csr", rng=r),
    "near-duplicates": lambda r, _: r.random((N, 1)) / 2 + 1e-9 * r.random((N, M)),
    "six distinct columns": lambda r, _: r.random((N, 6)).take(np.arange(M) % 6, 1),
    "heavy tails": lambda r, _: np.abs(r.standard_cauchy((N, M))),
}


def for_numpy(values):
    """The table as NumPy would have it, in its best dtype, before the clock starts."""
    if scipy.sparse.issparse(values):
        return values
    array = np.asarray(values)
    return array.astype(np.float64 if array.dtype.itemsize == 8 else np.float32)


def rival(matrix, call):
    return {"SciPy" if scipy.sparse.issparse(matrix) else "NumPy": call}


def race_draws(race, rng, label, values, n_draws):
    matrix = for_numpy(values)

    def numpy():
        step = max(1, 2**22 // max(matrix.shape))
        for first in range(0, n_draws, step):
            reference.rademacher(
                matrix, random_signs(rng, min(step, n_draws - first), matrix.shape[0]).astype(matrix.dtype)
            )

    def at_once():
        reference.rademacher(matrix, random_signs(rng, n_draws, matrix.shape[0]).astype(matrix.dtype))

    rivals = rival(matrix, at_once)
    rivals[f"{next(iter(rivals))}, in batches"] = numpy
    race(f"rademacher, {label}", lambda: sp.rademacher(values, n_draws=n_draws, rng=rng, workers=1), rivals)


@pytest.mark.parametrize("name", TABLES)
def test_rademacher(race, rng, tmp_path, name):
    race_draws(race, rng, name, TABLES[name](rng, tmp_path), 200)


@pytest.mark.parametrize("n_draws", [1, 4, 16, 20_000])
@pytest.mark.parametrize("name", ["small, 400 x 60", "Fortran order", "float32"])
def test_draws(race, rng, name, n_draws):
    race_draws(race, rng, f"{name}, {n_draws:,} draw{'s' * (n_draws > 1)}", TABLES[name](rng, None), n_draws)


def test_ten_times_the_rows(race, rng):
    race_draws(race, rng, "100,000 x 2,000", rng.random((100_000, 2000)), 256)


@pytest.mark.parametrize("name", TABLES)
def test_bounds(race, rng, tmp_path, name):
    values = TABLES[name](rng, tmp_path)
    matrix = for_numpy(values)
    support = (0, float(max(1, matrix.max())))
    rivals = rival(matrix, lambda: reference.union_bounds(matrix, 0.05, support[1], "bool" in name))
    race(f"simultaneous_bounds, {name}", lambda: sp.simultaneous_bounds(values, support=support, workers=1), rivals)


@pytest.mark.parametrize("name", [name for name in TABLES if not name.startswith("one")])
def test_traversal(race, rng, tmp_path, name):
    values = TABLES[name](rng, tmp_path)
    matrix = for_numpy(values)
    size = 100 if matrix.shape[1] > 5000 else None
    rivals = rival(matrix, lambda: reference.farthest_first_by_products(matrix, size, gram=not size))
    race(f"farthest_first, {name}", lambda: sp.farthest_first(values, max_centers=size, workers=1), rivals)
