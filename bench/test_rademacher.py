"""Rademacher suprema and the bootstrap"""

import functools
import timeit

import numpy as np
import pandas as pd
import rivals
from agreement import close, same_draws
from inputs import baskets, random_signs
from racing import Calls, Job, races, sized

import suprema as sp
from suprema import reference

N, M = SHAPE = sized((10_000, 2000), (2000, 200))
PRODUCT, BATCHES = "`(signs @ values).max(1)`", "batches in NumPy"
OVER_BATCHES = 1.5  # the target against our own method in NumPy
WITH_THE_TWIN = [("float64", 1024), ("bool", 1024)]  # the rows of the README
# The table, the dtype in which NumPy multiplies it fastest, and the target for each number of draws.
TABLES = {
    "float64": (lambda r: r.random(SHAPE), np.float64, {256: 15, 1024: 40}),
    "float32": (lambda r: r.random(SHAPE, np.float32), np.float32, {256: 10, 1024: 25}),
    "bool": (lambda r: r.random(SHAPE, np.float32) < 0.5, np.float32, {256: 40, 1024: 100}),
    "pandas": (lambda r: pd.DataFrame(r.random(SHAPE)), np.float64, {256: 8, 1024: 20}),
    "Fortran order": (lambda r: r.random((M, N)).T, np.float64, {256: 8, 1024: 20}),
}


def reader(*arrays):
    """The quickest way that NumPy has to look at every byte."""
    as_bytes = [array.ravel("K").view(np.uint8) for array in arrays]
    as_words = [view[: len(view) // 8 * 8].view(np.uint64) for view in as_bytes]
    ways = [
        lambda: [view.max() for view in as_bytes],
        lambda: [view.max() for view in as_words],
        lambda: [np.bitwise_or.reduce(view) for view in as_words],
    ]
    return min(ways, key=lambda way: min(timeit.repeat(way, number=1, repeat=3)))


@races(
    Job(
        f"rademacher, 10,000 x 2,000 {kind}, {n_draws:,} draws",
        kind,
        n_draws,
        usual=[PRODUCT],
        target=target,
        tuned=[BATCHES],
        tuned_target=OVER_BATCHES,
        twin=(kind, n_draws) in WITH_THE_TWIN,
        read=True,
    )
    for kind, (_, _, targets) in TABLES.items()
    for n_draws, target in targets.items()
)
def test_tables(rng, kind, n_draws):
    make, dtype, _ = TABLES[kind]
    values = make(rng)
    matrix, signs = np.ascontiguousarray(values, dtype), random_signs(rng, n_draws, N).astype(dtype)
    others = [lambda: (signs @ matrix).max(1) / N, lambda: rivals.batched_suprema(matrix, n_draws, 1)]
    if (kind, n_draws) in WITH_THE_TWIN:
        others.append(lambda: reference.rademacher(matrix, random_signs(rng, n_draws, N).astype(dtype))[0])
    return Calls(
        lambda: sp.rademacher(values, n_draws=n_draws, rng=0, workers=1),
        *others,
        reader(np.asarray(values)),
        agree=same_draws,
    )


@races(
    Job(
        f"rademacher, sparse baskets, 88,162 x 16,470, {n_draws:,} draws",
        n_draws,
        usual=["SciPy's sparse product"],
        target=target,
        tolerated=tolerated,
        tuned=[BATCHES],
        tuned_target=OVER_BATCHES,
        read=True,
    )
    for n_draws, target, tolerated in [(256, 4, 3.3), (1024, 10, None)]
)
def test_sparse(rng, n_draws):
    values = baskets(rng)
    n = values.shape[0]
    # SciPy is fastest with the sparse matrix on the left, and a row of signs for each row of the table.
    signs = random_signs(rng, n, n_draws).astype(np.float32)
    return Calls(
        lambda: sp.rademacher(values, n_draws=n_draws, rng=0, workers=1),
        lambda: (values.T @ signs).max(0) / n,
        lambda: rivals.batched_suprema(values, n_draws, 1),
        reader(values.data, values.indices, values.indptr),
        agree=same_draws,
    )


@races(
    Job(
        f"bootstrap, 10,000 x 2,000 {kind}, 2,048 draws",
        kind,
        usual=[PRODUCT],
        target=target,
        tolerated=tolerated,
        tuned=[BATCHES],
        read=True,
        differs="the rivals are handed standardised columns",
    )
    for kind, target, tolerated in [("float64", 10, None), ("bool", 25, 18)]
)
def test_bootstrap(rng, kind):
    make, dtype, _ = TABLES[kind]
    values, signs = make(rng), random_signs(rng, 2048, N).astype(dtype)
    mean, deviation = values.mean(0), values.std(0)
    standardised = ((values - mean) / deviation).astype(dtype)

    def same_margin(bounds, maxima):
        close(np.median((mean - bounds.lower) / deviation), np.quantile(maxima, 0.95), rtol=0.05)

    return Calls(
        lambda: sp.simultaneous_bounds(values, method="bootstrap", side="lower", n_draws=2048, rng=0, workers=1),
        lambda: (signs @ standardised).max(1) / N,
        lambda: rivals.batched_suprema(standardised, 2048, 1),
        reader(values),
        agree=same_margin,
    )


@races(
    Job(f"rademacher, 10,000 x 2,000 float64, {n_draws:,} given rows of signs", n_draws, usual=[PRODUCT], target=2)
    for n_draws in (256, 1024)
)
def test_given_signs(rng, n_draws):
    values, signs = rng.random(SHAPE), random_signs(rng, n_draws, N)
    as_floats = signs.astype(np.float64)
    return Calls(
        lambda: sp.rademacher(values, signs=signs, workers=1),
        lambda: (as_floats @ values).max(1) / N,
        agree=lambda ours, theirs: close(ours.draws, theirs, atol=1e-13),
    )


@races(
    Job(
        f"rademacher, 10,000 x 2,000 {kind}, 1,024 draws, two threads",
        kind,
        usual=["one thread"],
        target=1.6,
        tolerated=1.2,
        read=True,
        yardstick=True,
    )
    for kind in ("float64", "bool")
)
def test_two_threads(rng, kind):
    """The target is waived at the speed of memory, so the distance from a read by one thread is shown."""
    values = TABLES[kind][0](rng)
    draws = functools.partial(sp.rademacher, values, n_draws=1024, rng=0)
    return Calls(
        lambda: draws(workers=2),
        lambda: draws(workers=1),
        reader(values),
        agree=lambda two, one: close(two.draws, one.draws, rtol=0),
    )


@races(Job("rademacher, 10,000 x 2,000 float64, 16,384 draws", megabytes=64))
def test_working_memory(rng):
    values = rng.random(SHAPE)
    return Calls(
        lambda: sp.rademacher(values, n_draws=16_384, rng=0, workers=1),
        check=lambda result: 0 < result.mean < np.sqrt(2 * np.log(M) / N),  # Massart's bound
    )
