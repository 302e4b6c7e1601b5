"""Other shapes and containers"""

import numpy as np
import pytest
import rivals
from agreement import like_usual_limits, same_mean, same_radii
from inputs import LARGE, TABLES, for_numpy, library_for, random_signs, usual_limits, usual_limits_call
from racing import Calls, Job, races, sized

import suprema as sp
from suprema import reference

pytestmark = pytest.mark.sweep

SIGNS_AT_ONCE = 2**24  # or sums: more than this only fills the memory
TWO_THREADS = ["tall, 500,000 x 12", "wide, 24 x 200,000", "bool", "float32", "pandas"]
# The end of a label, the table, and the threads of each side
CASES = [(name, name, 1) for name in TABLES] + [(f"{name}, two threads each", name, 2) for name in TWO_THREADS]


def draws(rng, values, n_draws, workers=1):
    matrix = for_numpy(values)
    spread = sp.rademacher(values, rng=1).draws.std()

    def product():
        step, draws = max(1, SIGNS_AT_ONCE // max(matrix.shape)), []
        for first in range(0, n_draws, step):
            signs = random_signs(rng, min(step, n_draws - first), matrix.shape[0]).astype(matrix.dtype)
            draws.append(reference.rademacher(matrix, signs)[0])
        return np.concatenate(draws)

    return Calls(
        lambda: sp.rademacher(values, n_draws=n_draws, rng=rng, workers=workers),
        product,
        agree=lambda ours, theirs: same_mean(ours.draws, theirs, spread),
    )


@races(
    (
        Job(
            f"rademacher, {label}",
            name,
            200 if threads == 1 else 256,
            threads,
            usual=library_for(name),
            threads=threads,
        )
        for label, name, threads in CASES
    ),
    (
        Job(f"rademacher, {name}, {n_draws:,} draw{'s' * (n_draws > 1)}", name, n_draws, 1, usual=["NumPy"])
        for name in ("small, 400 x 60", "memmap", "Fortran order", "float32", "bool")
        for n_draws in (1, 16, 5000)
    ),
)
def test_draws(rng, name, n_draws, workers):
    return draws(rng, TABLES[name](rng), n_draws, workers)


@races(Job("rademacher, 100,000 x 2,000", usual=["NumPy"]))
def test_ten_times_the_rows(rng):
    return draws(rng, rng.random(sized((100_000, 2000), (5000, 100))), 256)


@races(
    Job(f"simultaneous_bounds, {label}", name, threads, **usual_limits("bool" in name), threads=threads)
    for label, name, threads in CASES
)
def test_bounds(rng, name, workers):
    values = TABLES[name](rng)
    matrix = for_numpy(values)
    support = (0, float(max(1, matrix.max())))
    return Calls(
        lambda: sp.simultaneous_bounds(values, support=support, workers=workers),
        usual_limits_call(matrix, "bool" in name),
        agree=like_usual_limits,
    )


def both_tiny(traversal, theirs):
    """Products cannot tell near-equal columns apart, so there the two can only agree that the radii are tiny."""
    assert max(traversal.radii[1], *theirs[1][1:2], 0) < 1e-6


@races(
    Job(
        f"farthest_first, {label}",
        name,
        threads,
        usual=library_for(name),
        differs="the rival's distances are lost to rounding" if name == "near-duplicates" else "",
        threads=threads,
    )
    for label, name, threads in CASES
    if name not in ("one column, 10^6 rows", LARGE)  # test_nets.py has the large table
)
def test_traversal(rng, name, workers):
    values = TABLES[name](rng)
    matrix, size = for_numpy(values), 100 if "wide" in name else None
    return Calls(
        lambda: sp.farthest_first(values, max_centers=size, workers=workers),
        lambda: rivals.farthest_first_by_products(matrix, size, gram=not size),
        agree=both_tiny if name == "near-duplicates" else same_radii,
    )
