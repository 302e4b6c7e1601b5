import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from helpers import FORMS, on_every_build
from numpy.testing import assert_allclose, assert_array_equal

import suprema as sp
from suprema import reference
from suprema._core.parallel import Schedule
from suprema._core.sums import moments
from suprema._core.table import as_table

SHAPES = [(1, 1), (5, 3), (64, 8), (30, 2500), (65, 9), (79, 70), (1000, 261), (270, 4100), (30_001, 1), (9_003, 27)]
NAMES = ["n", "x", "y", "xx", "yy"]


def sums_of(values, support=(0, 1), workers=1, **options):
    found = moments(as_table(values), support, Schedule(workers), **options)
    sums = {name: getattr(found, name) for name in NAMES}
    return sums | {"xg": found.xg, "g": found.g.column(0)} if options.get("row_means") else sums


def assert_match(found, expected, **tolerances):
    for name in expected.keys() & found.keys():
        assert_allclose(found[name], expected[name], err_msg=name, **{"rtol": 1e-12} | tolerances)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("form", ["read-only", "fortran", "csr", "csc"])
def test_moments_match_twin(build, rng, shape, form):
    values = rng.uniform(-2, 3, shape) * (rng.random(shape) < 0.6)
    assert_match(sums_of(FORMS[form](values), (-2, 3), row_means=True), reference.moments(values, -2, 3))


@pytest.mark.parametrize("shape", SHAPES[1:])
@pytest.mark.parametrize("form", ["read-only", "fortran", "csr", "csc"])
def test_differences_and_gaps_match_twin(rng, shape, form):
    values, baseline = rng.uniform(-2, 3, shape) * (rng.random(shape) < 0.6), rng.uniform(-2, 3, shape[0])
    values[rng.random(shape) < 0.1] = baseline[rng.random(shape[0]) < 0.1] = np.nan
    x = (5 + values - baseline[:, None]) / 10
    expected = dict(zip(NAMES, np.nansum([x == x, x, 1 - x, x * x, (1 - x) ** 2], 1), strict=True))
    assert_match(
        sums_of(FORMS[form](values), (-2, 3), baseline=as_table(baseline), nan_policy="omit"), expected, atol=1e-13
    )


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "float16", "float32"])
def test_no_layout_dtype_or_build_changes_a_bit(rng, shape, dtype):
    high = {"int16": 999}.get(dtype, 1)
    values = (rng.random(shape) * high if dtype[0] in "fi" else rng.random(shape) < 0.7).astype(dtype)
    columns = pd.DataFrame({j: values[:, j].copy() for j in range(shape[1])}, copy=False) if shape[1] < 300 else values
    forms = [values, columns, *(FORMS[form](values) for form in ("fortran", "reversed", "strided", "big-endian"))]
    for options in {"row_means": True}, {"baseline": as_table(values[:, 0].astype(float))}:
        expected = sums_of(values.astype(float), (0, high), **options)
        for found in [sums_of(form, (0, high), 3, **options) for form in forms] + on_every_build(
            lambda options=options: sums_of(np.asfortranarray(values), (0, high), **options)
        ):
            for name in expected:
                assert_array_equal(found[name], expected[name], err_msg=name)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("width", [1e-290, 1e-12, 1, 1e300])
def test_sums_stay_accurate_near_either_end(rng, order, width):
    near = 1e-9 * rng.random((1000, 20))
    near[0, ::2] = 1
    for values, low, high in (near * width, 0, width), (-near * width, -width, 0):
        found = sums_of(np.asarray(values, order=order), (low, high), row_means=True)
        assert_match(found, reference.moments(values, low, high))


@pytest.mark.parametrize("order", "CF")
def test_bytes_other_than_zero_and_one(build, rng, order):
    counts = np.asarray(rng.random((300, 70)) < 0.5, np.uint8, order=order)
    counts[299, 69] = 2
    assert_match(sums_of(counts.view(bool), row_means=True), reference.moments(1.0 * (counts > 0)))
    with pytest.raises(ValueError, match="row 299, column 69"):
        sums_of(counts)


def test_sparse_moments_need_no_memory_for_empty_rows():
    n = 2**36
    values = scipy.sparse.csc_array(([0.5, 1.0], np.array([3, n - 1]), np.array([0, 2, 2])), shape=(n, 2))
    assert_match(sums_of(values), {"n": [n, n], "x": [1.5, 0], "y": [n - 1.5, n], "xx": [1.25, 0]})


RETURNS = {"method": "bootstrap", "support": (-np.inf, np.inf)}
WIDE, TALL = np.broadcast_to(0.5, (20, 2**31)), np.broadcast_to(0.5, (2**36, 2))


@pytest.mark.parametrize(
    "call",
    [
        lambda: sp.mean_interval(np.broadcast_to(0.5, (2, 2**36))),
        lambda: sp.mean_interval(WIDE),
        lambda: sp.simultaneous_bounds(WIDE),
        lambda: sp.simultaneous_bounds(WIDE, block_length="auto", **RETURNS),
        lambda: sp.compare(WIDE, 0.5),
        lambda: sp.compare(WIDE, WIDE[:, 0]),
        lambda: sp.compare(WIDE, 0.5, block_length=1, **RETURNS),
        lambda: sp.best_set(WIDE, higher_is_better=True),
        lambda: sp.best_set(WIDE, higher_is_better=True, block_length=1, **RETURNS),
        lambda: sp.mean_interval(TALL, method="betting"),
        lambda: sp.simultaneous_bounds(TALL, block_length=1, **RETURNS),
        lambda: sp.simultaneous_bounds(TALL, block_length="auto", **RETURNS),
        lambda: sp.compare(TALL, TALL[:, 0]),
        lambda: sp.best_set(TALL, higher_is_better=True),
    ],
)
def test_size_limits_come_before_any_large_array(call):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="above the limit of 16 GiB"):
            call()
        assert tracemalloc.get_traced_memory()[1] < 2**26
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("form", ["csr", "csc"])
@pytest.mark.parametrize("support", [(0, 1), (-1, 3)])
def test_a_sparse_table_of_ones_needs_only_its_counts(rng, form, support):
    values = 1.0 * (rng.random((50, 6)) < [0, 0.1, 0.3, 0.5, 0.9, 1])
    dense, found = (moments(as_table(each), support, Schedule(1)) for each in (values, FORMS[form](values)))
    for name in "n", "x", "y", "xx", "yy":
        assert_allclose(getattr(found, name), getattr(dense, name), rtol=1e-14)
    with pytest.raises(ValueError, match="support"):
        moments(as_table(FORMS[form](values)), (0, 0.5), Schedule(1))
