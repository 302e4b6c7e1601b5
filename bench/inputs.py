"""Tables in the shapes, dtypes and containers that users have."""

import tempfile

import numpy as np
import pandas as pd
import polars as pl
import rivals
import scipy.sparse
from racing import sized

N, M = sized((6000, 900), (300, 40))
TALL, WIDE = sized((500_000, 200_000), (5000, 2000))
SPARSE = sized((40_000, 3000), (4000, 100))
LARGE = "large, 60,000 x 900"
NO_GUARANTEE = "t intervals have no finite-sample guarantee"


def mapped(rng):
    with tempfile.TemporaryFile() as file:  # the map outlives the handle
        rng.random((N, M)).tofile(file)
        return np.memmap(file, np.float64, "r", shape=(N, M))


def baskets(rng):
    """A stand-in for the Retail market baskets: 88,162 by 16,470, with 908,576 ones.

    Five items are in a sixth to over half of the baskets, and the rest follow Zipf's law. Items are independent.
    """
    n, m, n_ones = sized((88_162, 16_470, 908_576), (4000, 800, 40_000))
    leaders = (n * np.array([0.57, 0.48, 0.18, 0.17, 0.17])).astype(int)
    weights = 1 / (27 + np.arange(m - len(leaders)))  # the offset puts the sixth item in 5% of the baskets
    counts = np.concatenate([leaders, rng.multinomial(n_ones - leaders.sum(), weights / weights.sum())])
    rows = np.concatenate([rng.choice(n, count, replace=False) for count in counts]).astype(np.int32)
    columns = np.repeat(rng.permutation(m), counts).astype(np.int32)
    return scipy.sparse.csr_array((np.ones(n_ones, np.float32), (rows, columns)), (n, m))


TABLES = {
    "tiny, 48 x 7": lambda r: r.random((48, 7)),
    "small, 400 x 60": lambda r: r.random((400, 60)),
    "medium, 2,000 x 200": lambda r: r.random((2000, 200)),
    "one column, 10^6 rows": lambda r: r.random((2 * TALL, 1)),
    "tall, 500,000 x 12": lambda r: r.random((TALL, 12)),
    "tall bool, 500,000 x 12": lambda r: r.random((TALL, 12)) < 0.5,
    "tall pandas, 500,000 x 3": lambda r: pd.DataFrame(r.random((TALL, 3))),
    "wide, 24 x 200,000": lambda r: r.random((24, WIDE)),
    "wide bool, 24 x 200,000": lambda r: r.random((24, WIDE)) < 0.5,
    LARGE: lambda r: r.random((10 * N, M)),
    "Fortran order": lambda r: np.asfortranarray(r.random((N, M))),
    "bool": lambda r: r.random((N, M)) < 0.8,
    "Fortran bool": lambda r: np.asfortranarray(r.random((N, M)) < 0.8),
    "Fortran float32": lambda r: np.asfortranarray(r.random((N, M), np.float32)),
    "every other column": lambda r: r.random((N, 2 * M))[:, ::2],
    "float32": lambda r: r.random((N, M), np.float32),
    "0/1 as float64": lambda r: 1.0 * (r.random((N, M)) < 0.8),
    "float16": lambda r: r.random((N, M)).astype(np.float16),
    "big-endian": lambda r: r.random((N, M)).astype(">f8"),
    "int16 ratings": lambda r: r.integers(0, 6, (N, M), np.int16),
    "int64 counts": lambda r: r.integers(0, 1000, (N, M)),
    "pandas": lambda r: pd.DataFrame(r.random((N, M))),
    "polars": lambda r: pl.DataFrame(r.random((N, M))),
    "memmap": mapped,
    "sparse, 0.2%": lambda r: scipy.sparse.random_array(SPARSE, density=0.002, format="csr", rng=r),
    "near-duplicates": lambda r: r.random((N, 1)) / 2 + 1e-9 * r.random((N, M)),
    "six distinct columns": lambda r: r.random((N, 6)).take(np.arange(M) % 6, 1),
    "heavy tails": lambda r: np.abs(r.standard_cauchy((N, M))),
}


def for_numpy(values):
    """The table as NumPy would have it, in its best dtype, before the clock starts."""
    if scipy.sparse.issparse(values):
        return values
    array = np.asarray(values)
    if not array.flags.forc:  # a view with gaps costs both sides the same memory traffic
        return array
    return array.astype(np.float64 if array.dtype.itemsize == 8 else np.float32)


def library_for(table):
    """The name of the rival on one of TABLES."""
    return ["SciPy" if "sparse" in table else "NumPy"]


def usual_limits(two_valued):
    """The arguments of `Job` for the usual limits on means."""
    if two_valued:
        return {"usual": ["Bonferroni over Clopper-Pearson"]}
    return {"usual": ["Bonferroni over t"], "differs": NO_GUARANTEE}


def usual_limits_call(matrix, two_valued):
    return lambda: rivals.clopper_pearson_limits(matrix) if two_valued else rivals.t_limits(matrix)


def random_signs(rng, rows, columns):
    return 1 - 2 * np.unpackbits(
        np.frombuffer(rng.bytes(-(-rows * columns // 8)), np.uint8), count=rows * columns
    ).view(np.int8).reshape(rows, columns)
