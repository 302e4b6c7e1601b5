"""A dask array or frame gives the answer of the same table in memory, however it is cut, and is never gathered."""

from dataclasses import fields, replace
from functools import partial

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import suprema as sp
from suprema import reference
from suprema._core import dask as dask_parts
from suprema._core import signs as products
from suprema._core.parallel import Schedule
from suprema._core.signs import Signs
from suprema.certify._means import resampling as dask_resampler

N, NAMES = 1503, list("abcdef")
RNG = np.random.default_rng(0)
SCORES = 0.6 * RNG.random((N, 1)) + 0.3 * RNG.random((N, 6)) + [0.03, 0.04, 0.032, 0.02, 0.03, 0.0]
RIGHT = SCORES > 0.5
FRAME = pd.DataFrame(SCORES, columns=NAMES)
HEIGHTS = (1, 0, 78, 3, 700, 721)
UNBOUNDED = {"method": "bootstrap", "support": (-np.inf, np.inf), "rng": 0}
best_set = partial(sp.best_set, higher_is_better=True)


@pytest.fixture(autouse=True)
def synchronous():
    with dask.config.set(scheduler="synchronous"):
        yield


def array(values, width=-1):
    return da.from_array(values, chunks=(HEIGHTS, width)[: values.ndim])


def unknown(values, width=-1):
    return array(values, width)[array(np.ones(N, bool))]


def frame(values):
    return dd.from_pandas(pd.DataFrame(values, columns=NAMES), npartitions=5)


def assert_close(found, expected, atol=1e-11):
    for field in fields(expected):
        a, b = getattr(found, field.name), getattr(expected, field.name)
        if isinstance(b, float) or (isinstance(b, np.ndarray) and b.dtype.kind == "f"):
            assert_allclose(a, b, rtol=1e-9, atol=atol, err_msg=field.name)
        elif isinstance(b, dict):
            assert a == pytest.approx(b)
        else:
            assert_array_equal(a, b, err_msg=field.name)


CALLS = {
    "moment": partial(sp.mean_interval, method="moment"),
    "anchored": partial(sp.simultaneous_bounds, method="anchored"),
    "rademacher bound": partial(sp.simultaneous_bounds, method="rademacher", rng=0),
    "deviation": partial(sp.uniform_deviation, method="variance", rng=0),
    "batches": partial(sp.rademacher, absolute=True, rng=0),
    "independent": partial(sp.rademacher, n_draws=20, independent=True, rng=0),
    "given signs": partial(sp.rademacher, signs=reference.signs(3, N, 0)),
    "max-t": partial(sp.compare, baseline=0.48, block_length=1, **UNBOUNDED),
    "max-t of blocks": partial(sp.compare, baseline=SCORES[::-1, 0], block_length=40, **UNBOUNDED),
    "best of blocks": partial(best_set, block_length=7, **UNBOUNDED),
    "bounded blocks": partial(sp.simultaneous_bounds, method="bootstrap", block_length=170, rng=0),
    # Partitions yield Gaffke's summaries too, which blocks must not use: they need not have one law.
    "many bounded blocks": partial(sp.simultaneous_bounds, method="bootstrap", block_length=4, rng=0),
}
DEFAULTS = {
    "means": sp.mean_interval,
    "bounds": partial(sp.simultaneous_bounds, side="lower", n_tried=50),
    "constant": partial(sp.compare, baseline=0.47),
    "paired": partial(sp.compare, baseline=RIGHT[::-1, 0]),
    "best": best_set,
    "deviation": sp.uniform_deviation,
    "bootstrap": partial(sp.simultaneous_bounds, method="bootstrap", rng=0),
    "best by bootstrap": partial(best_set, method="bootstrap", rng=0),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_same_method_agrees_to_rounding(name):
    assert_close(CALLS[name](array(SCORES)), CALLS[name](SCORES))


@pytest.mark.parametrize("name", DEFAULTS)
def test_default_bounds_agree(name):
    call = DEFAULTS[name]
    assert_close(call(array(RIGHT)), call(RIGHT))
    found, expected = call(array(SCORES)), call(SCORES)
    if hasattr(expected, "pvalues"):  # the rows allow an exact recursion, which the sums bound from above
        assert_allclose(found.pvalues, expected.pvalues, rtol=0.5)
        found = replace(found, pvalues=expected.pvalues, notes=expected.notes)
    if hasattr(expected, "terms"):
        found = replace(found, terms=expected.terms)
    assert_close(found, expected, atol=2e-4)


@pytest.mark.parametrize(
    "form", [partial(array, width=4), unknown, partial(unknown, width=3), partial(unknown, width=1), frame]
)
def test_any_chunking(form, monkeypatch):
    monkeypatch.setattr(dask_parts, "PARTITION_BYTES", 1)
    local = FRAME if form is frame else SCORES
    for name in "moment", "batches", "max-t of blocks":
        assert_close(CALLS[name](form(SCORES)), CALLS[name](local))


def test_chunks_of_whole_columns_are_not_joined_into_one_partition(monkeypatch):
    monkeypatch.setattr(dask_parts, "PARTITION_BYTES", 1)
    _, lengths = dask_parts.partitions_of(da.from_array(SCORES, chunks=(N, 1)))
    assert max(lengths) * 6 <= N == sum(lengths)


def test_sparse_and_masked_chunks_and_one_column():
    sparse = array(RIGHT * SCORES).map_blocks(scipy.sparse.csr_array, meta=scipy.sparse.csr_array((0, 0)))
    assert_close(CALLS["batches"](sparse), CALLS["batches"](RIGHT * SCORES))
    masked, omitting = np.ma.array(RIGHT, mask=SCORES > 0.8), partial(sp.mean_interval, nan_policy="omit")
    assert_close(omitting(array(masked)), omitting(masked))
    assert_close(CALLS["moment"](frame(SCORES)["b"]), CALLS["moment"](FRAME["b"]))


@pytest.mark.parametrize("batch_size", [1, 16])
@pytest.mark.parametrize("first_row", [1, 79, 80, 163, 1500])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csc_array, lambda x: x.astype(np.int64) << 52])
def test_signs_from_any_row(build, form, first_row, batch_size):
    signs, rows = Signs(32, 5, batch_size), form(RIGHT[first_row:])
    found = products.signed_sums(rows, replace(signs, first_row=first_row), Schedule())
    assert_array_equal(found, signs.expanded(range(N))[:, first_row:].astype(float) @ rows)


def test_sums_in_several_passes(monkeypatch):
    monkeypatch.setattr(products, "SUMS_PER_PASS", 5000)
    monkeypatch.setattr(dask_resampler, "SUMS_PER_PASS", 5000)
    wide = np.tile(SCORES, 2)
    for call in partial(sp.rademacher, n_draws=2100, rng=0), CALLS["max-t"], CALLS["best of blocks"]:
        assert_close(call(array(wide)), call(wide))


def test_the_bootstrap_of_pairs_and_of_constant_columns():
    values = np.column_stack([SCORES, SCORES[:, 2], np.full(N, 0.1), SCORES[:, 0] + 0.1])
    for length in 1, 9:
        lazy, call = array(values), partial(sp.compare, block_length=length, prespecified=True, **UNBOUNDED)
        assert_close(call(lazy, lazy[:, 0]), call(values, values[:, 0]))
    graded = SCORES[:, :1] + RNG.normal(size=(N, 30)) * 0.1 + np.linspace(0, 0.02, 30)
    call = partial(best_set, block_length=1, **UNBOUNDED)
    assert_close(call(array(graded)), call(graded))


@pytest.mark.parametrize("n", [1, 9, 200])
def test_short_and_skewed_columns_lie_between_the_exact_and_the_moment_limits(n):
    values = SCORES[:n] ** np.array([1, 2, 5, 20, 80, 300])
    found = sp.mean_interval(da.from_array(values, chunks=(70, 6)))
    exact, moment = sp.mean_interval(values), sp.mean_interval(values, method="moment")
    slack = 0.01 * (exact.upper - exact.lower)  # the local search stops within this of the exact limit
    assert ((moment.lower - 1e-12 <= found.lower) & (found.lower <= exact.lower + slack)).all()
    assert ((exact.upper - slack <= found.upper) & (found.upper <= moment.upper + 1e-12)).all()


def test_gaps():
    values = np.where(RNG.random(SCORES.shape) < 0.2, np.nan, SCORES)
    values[:800, 1] = values[:, 4] = np.nan
    for call in sp.simultaneous_bounds, best_set:
        assert_close(call(frame(values), nan_policy="omit"), call(frame(values).compute(), nan_policy="omit"), 5e-4)
    found, expected = (sp.compare(x, "b", nan_policy="omit") for x in (frame(values), frame(values).compute()))
    assert_array_equal(found.n_rows, expected.n_rows)
    assert_allclose(found.mean, expected.mean, atol=1e-12)
    assert_allclose(found.lower, expected.lower, atol=3e-3)  # about 500 rows, where the recursion is tighter
    assert (found.lower <= expected.lower).all()


def test_every_form_of_baseline():
    local, lazy, chunked = pd.DataFrame(RIGHT, columns=NAMES), frame(RIGHT), array(RIGHT)
    for baseline in "c", lazy["c"]:
        assert_close(sp.compare(lazy, baseline), sp.compare(local, "c"))
    assert_close(sp.compare(chunked, chunked[:, 2]), sp.compare(RIGHT, RIGHT[:, 2]))
    other = pd.Series(RIGHT[::-1, 0].copy(), name="old")
    swapped = other.iloc[[1, 0, *range(2, N)]]
    assert_close(sp.compare(lazy.map_partitions(pd.DataFrame.rename_axis, "id"), swapped), sp.compare(local, other))
    for baseline in other, dd.from_pandas(other, npartitions=3):
        assert_close(sp.compare(lazy, baseline), sp.compare(local, other))
    for baseline in da.from_array(other.to_numpy(), chunks=500), unknown(other.to_numpy()), other.tolist():
        assert_close(sp.compare(unknown(RIGHT), baseline), sp.compare(RIGHT, other.to_numpy()))
    with pytest.raises(ValueError, match="same index within each partition"):
        sp.compare(lazy, other[::-1])
    with pytest.raises(ValueError, match="each of the 1,503 rows"):
        sp.compare(lazy, chunked[1:, 0])


@pytest.mark.parametrize(
    "call", [sp.mean_interval, sp.simultaneous_bounds, sp.uniform_deviation, partial(sp.compare, baseline="a")]
)
@pytest.mark.parametrize("values", [SCORES, RIGHT])
def test_default_bounds_read_each_partition_once(call, values):
    starts, local = [], pd.DataFrame(values, columns=NAMES)

    def read(start):
        starts.append(start)
        return local[start : start + 400]

    call(dd.from_map(read, range(0, N, 400), meta=local[:0]))
    assert sorted(starts) == [0, 400, 800, 1200]


@pytest.mark.parametrize("name", ["moment", "batches", "max-t", "max-t of blocks", "best of blocks"])
@pytest.mark.parametrize("entry", [np.nan, np.inf])
def test_errors_name_the_row_in_the_whole_table(name, entry):
    values = SCORES.copy()
    values[[1234, 1502], [4, 0]] = entry
    with pytest.raises(ValueError, match=r"at row 1234, column 4 \('e'\);"):
        CALLS[name](frame(values))


def test_other_bad_input():
    bad = SCORES[:, 0].copy()
    bad[900] = np.nan
    for options in {}, {"block_length": 1, **UNBOUNDED}, {"block_length": 5, **UNBOUNDED}:
        with pytest.raises(ValueError, match=r"baseline has a NaN or missing entry at row 900;"):
            sp.compare(unknown(SCORES), bad, **options)
    text = SCORES.astype(object)
    text[1000, 1] = "-"
    with pytest.raises(TypeError, match="'-' at row 1000, column 1"):
        sp.mean_interval(unknown(text))
    with pytest.raises(ValueError, match="is empty"):
        sp.mean_interval(frame(SCORES).query("a > 9"))
    with pytest.raises(ValueError, match="3 dimensions"):
        sp.mean_interval(da.ones((2, 2, 2)))
    with pytest.raises(ValueError, match=r"signs has 0\.0 at row 0, column 1502"):
        sp.rademacher(array(SCORES), signs=[np.append(np.ones(N - 1), 0)])
    with pytest.raises(ValueError, match="overflow"):
        sp.rademacher(da.full((64, 1), 1e308, chunks=1), signs=np.ones((1, 64)))


def test_a_dtype_or_a_length_that_the_partitions_contradict():
    with pytest.raises(ValueError, match="says bools or integers"):
        sp.mean_interval(array(SCORES).map_blocks(np.copy, dtype=int))
    with pytest.raises(ValueError, match="number of rows that it declared"):
        sp.rademacher(array(SCORES).map_blocks(lambda block: block[1:], dtype=float))


@pytest.mark.parametrize(
    "call",
    [
        partial(sp.winner, higher_is_better=True),
        partial(sp.quantile_interval, q=0.5),
        partial(sp.mean_interval, method="betting"),
        partial(sp.mean_interval, groups=np.arange(N)),
        partial(sp.mean_interval, strata=np.arange(N) % 2),
        partial(sp.mean_interval, nan_policy="worst-case"),
        partial(sp.simultaneous_bounds, method="bootstrap", block_length="auto"),
        sp.cdf_band,
        sp.confidence_sequence,
        sp.farthest_first,
        sp.complexity.Stumps,
        lambda x: sp.certify.MeanMonitor().update(x),
        lambda x: sp.mean_interval(SCORES, groups=x),
        lambda x: sp.compare(SCORES, x),
        lambda x: sp.mean_interval({"a": x}),
        lambda x: sp.mean_interval([x, x]),
        lambda x: sp.from_long(x, model="a", item="b", score="c"),
    ],
)
def test_other_calls_ask_for_compute_and_read_nothing(call):
    def unread(_):
        raise AssertionError("a partition was read")

    lazy = dd.from_map(unread, [0, 1], meta=FRAME[:0])
    for values in lazy, lazy["a"], da.ones((N, 2)).map_blocks(unread, meta=SCORES[:0]):
        with pytest.raises(TypeError, match=r"\.compute\(\)"):
            call(values)


@pytest.mark.parametrize(
    "pick",
    [
        lambda merged: (merged["a"], merged["b"]),
        lambda merged: (merged[["a"]], merged["b"].fillna(0)),
        lambda merged: (merged[merged.a > 0.2].a, merged[merged.b > 0.2].b),
        lambda merged: (merged.a.repartition(npartitions=2), merged.b),
    ],
)
def test_columns_of_one_merge_are_paired_row_by_row(pick):
    left = FRAME[["a"]].assign(key=range(N))
    right = left.sample(frac=1, random_state=0, ignore_index=True).rename(columns={"a": "b"})
    merged = dd.from_pandas(left, npartitions=4).merge(dd.from_pandas(right, npartitions=3), on="key")
    with dask.config.set(scheduler="threads"):
        found = sp.compare(*pick(merged))
    same = np.zeros(found.n_samples)
    assert_allclose(found.upper, sp.compare(same, same.copy()).upper, rtol=0.05)


def test_values_and_baseline_clipped_in_a_narrow_type():
    narrow = np.clip(SCORES.astype(np.float32), 0, np.float32(0.3))
    wide = np.minimum(narrow.astype(float), 0.3)
    found, expected = (sp.compare(array(x), array(x[::-1, 0]), support=(0, 0.3)) for x in (narrow, wide))
    assert_close(found, expected)
