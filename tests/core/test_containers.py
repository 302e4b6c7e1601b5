"""Data as users hold it gives the clean array's result, in about its memory, or an error that names the cause."""

import array
import io
import sqlite3
import tracemalloc
from collections import deque, namedtuple
from contextlib import closing
from decimal import Decimal
from fractions import Fraction

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import suprema as sp
from suprema._core import checks, containers
from suprema._core.entries import result_fits
from suprema._core.labels import aligned
from suprema._core.table import as_table
from suprema.certify._streams.base import as_batch

NAMES = ("a", "b", "c")
FLOATS = np.array([[0.5, 0, 1], [0, 0.25, 0], [0.75, 0, 0], [0, 0, 0.125], [1, 0.5, 0]])
CLEAN = {"float": FLOATS, "int": (FLOATS > 0.3).astype(np.int64), "bool": FLOATS > 0.3}
GAPS = np.eye(5, 3, -1, dtype=bool)
Row = namedtuple("Row", NAMES)


def columns(values):
    """Lists of Python numbers, with None where `values` is masked."""
    return dict(zip(NAMES, values.T.tolist(), strict=True))


def records(values):
    return [dict(zip(NAMES, row, strict=True)) for row in values.tolist()]


def arrow_table(values, change=lambda column: column):
    return pa.table({name: change(pa.array(column)) for name, column in columns(values).items()})


def sqlite_rows(values):
    with closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = sqlite3.Row
        database.execute("create table t (a, b, c)")
        database.executemany("insert into t values (?, ?, ?)", values.tolist())
        return database.execute("select * from t").fetchall()


def relation(values):
    return duckdb.from_arrow(arrow_table(values))


def structured(values):
    return np.ma.array(
        [tuple(row) for row in np.ma.getdata(values)],
        [(name, values.dtype) for name in NAMES],
        mask=[tuple(row) for row in np.ma.getmaskarray(values)],
    )


def every_other_reversed(parts):
    return [dict(reversed(part.items())) if k % 2 else part for k, part in enumerate(parts)]


class ArrayLike:
    """What NumPy sees of a tensor or of another library's frame."""

    def __init__(self, values, columns=None):
        self.values, self.columns = values, columns

    def __array__(self, dtype=None, copy=None):
        return self.values


# These can hold gaps.
NAMED = {
    "dict of lists": columns,
    "dict of dicts": lambda v: dict(
        zip(NAMES, every_other_reversed([dict(enumerate(c)) for c in v.T.tolist()]), strict=True)
    ),
    "dict of series": lambda v: {
        name: pd.Series(pd.array(c), list("vwxyz"))[:: -1 if name == "b" else 1] for name, c in columns(v).items()
    },
    "list of dicts": lambda v: every_other_reversed(records(v)),
    "list of series": lambda v: [pd.Series(row, dtype=object) for row in every_other_reversed(records(v))],
    "named tuples": lambda v: [Row(*row) for row in v.tolist()],
    "sqlite": sqlite_rows,
    "structured": structured,
    "arrow": arrow_table,
    "arrow batch": lambda v: arrow_table(v).to_batches()[0],
    "arrow chunks": lambda v: arrow_table(v, lambda c: pa.chunked_array([c[:2], c[2:]])),
    "arrow dictionary": lambda v: arrow_table(v, lambda c: c.dictionary_encode()),
    "arrow dictionary of nulls": lambda v: arrow_table(v, lambda c: c.dictionary_encode("encode")),
    "arrow runs": lambda v: arrow_table(v, lambda c: pa.RunEndEncodedArray.from_arrays(range(1, 6), c)),
    "arrow with index": lambda v: pa.table(
        arrow_table(v).to_pandas(types_mapper=pd.ArrowDtype).set_axis([9, 1, 4, 2, 0])
    ),
    "pandas arrow": lambda v: arrow_table(v).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas arrow dictionary": lambda v: arrow_table(v, lambda c: c.dictionary_encode()).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
    "pandas nullable": lambda v: pd.DataFrame({name: pd.array(c) for name, c in columns(v).items()}),
    "pandas categorical": lambda v: pd.DataFrame({name: pd.Categorical(c) for name, c in columns(v).items()}),
    "pandas object": lambda v: pd.DataFrame(columns(v), dtype=object),
    "polars": lambda v: pl.DataFrame(columns(v)),
    "duckdb relation": relation,
    "duckdb numpy": lambda v: relation(v).fetchnumpy(),
    "duckdb pandas": lambda v: relation(v).df(),
}
UNNAMED = {
    "masked": lambda v: v,
    "masked objects": lambda v: v.astype(object),
    "masked rows": list,
    "deque of masked rows": deque,
    "values of a dict": lambda v: dict(enumerate(v.tolist())).values(),
    "arrow rows": lambda v: [pa.chunked_array([pa.array(row).dictionary_encode()]) for row in v.tolist()],
    "arrow scalars": lambda v: [list(pa.array(row)) for row in v.tolist()],
    "polars rows": lambda v: [pl.Series(row) for row in v.tolist()],
    "duckdb rows": lambda v: relation(v).fetchall(),
}


def assert_same_bounds(given, clean, **options):
    found, expected = (sp.simultaneous_bounds(each, **options) for each in (given, clean))
    assert_allclose([found.mean, found.lower, found.upper], [expected.mean, expected.lower, expected.upper], 1e-12)
    return found


@pytest.mark.parametrize("form", NAMED | UNNAMED)
@pytest.mark.parametrize("kind", CLEAN)
@pytest.mark.parametrize("gaps", [False, True])
def test_tables(form, kind, gaps):
    clean = np.ma.array(CLEAN[kind], mask=GAPS & gaps)
    given = (NAMED | UNNAMED)[form](clean)
    assert_array_equal(as_table(given).dense(), clean.astype(float).filled(np.nan))
    assert assert_same_bounds(given, clean, nan_policy="omit").names == (NAMES if form in NAMED else None)
    if gaps:
        with pytest.raises(ValueError, match="missing entry at row 1, column 0"):
            sp.simultaneous_bounds(given)


ONE_COLUMN = {
    "deque": deque,
    "array": lambda x: array.array("d", x),
    "memoryview": lambda x: memoryview(np.repeat(x, 2))[::2],
    "array-like": lambda x: ArrayLike(np.array(x)),
    "decimals": lambda x: [Decimal(str(each)) for each in x],
    "fractions": lambda x: [Fraction(each) for each in x],
    "0-d arrays": lambda x: np.array([*map(np.array, x), None])[:-1],
    "index": pd.Index,
    "categorical": pd.Categorical,
    "extension array": pd.array,
    "pandas sparse": lambda x: pd.Series(pd.arrays.SparseArray(x, fill_value=0.3)),
    "arrow": pa.array,
    "arrow decimal": lambda x: pa.array([Decimal(str(each)) for each in x], pa.decimal128(38, 18)),
    "polars decimal": lambda x: pl.Series([Decimal(str(each)) for each in x], dtype=pl.Decimal(38, 30)),
    "duckdb decimal": lambda x: [d for (d,) in duckdb.execute("select unnest(?)::decimal(9, 3)", [x]).fetchall()],
}


@pytest.mark.parametrize("form", ONE_COLUMN)
def test_one_column(form):
    x = [0.3, 0.7, 0.0, 0.3]
    table = as_table(ONE_COLUMN[form](x))
    assert table.flat
    assert table.column(0).tolist() == checks.reals("x", ONE_COLUMN[form](x)).tolist() == x


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (range(9, 0, -4), [9, 5, 1]),
        (range(2**60, 2**60 + 2), [2**60, 2**60 + 1]),
        (pd.RangeIndex(2), [0, 1]),
        (bytearray([0, 1]), [0, 1]),
        (np.array([2**60 + 1, 0], object), [2**60 + 1, 0]),
        ([2**70, 0], [2**70, 0]),
        (pl.Series([0, 1], dtype=pl.Int128), [0, 1]),
    ],
)
def test_integers_stay_exact_and_declared(given, expected):
    table = as_table(given)
    assert table.kinds in "iu"
    assert table.native_column(0).tolist() == expected


@pytest.mark.filterwarnings("error")
def test_the_entries_of_a_masked_array():
    table = as_table(list(np.ma.array([True, True, False], mask=[0, 1, 0])))
    assert table.kinds == "b"
    assert_array_equal(table.column(0), [1, np.nan, 0])


def test_another_librarys_frame_keeps_its_names():
    assert assert_same_bounds(ArrayLike(FLOATS, list(NAMES)), FLOATS).names == NAMES


def strided_csr(values):
    rows, places = np.nonzero(values)
    starts = np.searchsorted(rows, np.arange(len(values) + 1))
    stored = (np.repeat(each, 2)[::2] for each in (values[rows, places], places, starts))
    return scipy.sparse.csr_array(tuple(stored), values.shape)


SPARSE = {
    **{
        f"{form}_{kind}": getattr(scipy.sparse, f"{form}_{kind}")
        for form in ("bsr", "coo", "csc", "csr", "dia", "dok", "lil")
        for kind in ("array", "matrix")
    },
    "strided csr": strided_csr,
    "strided csc": lambda v: strided_csr(v.T).T,
    "sparse rows": lambda v: list(scipy.sparse.csr_matrix(v)),
    "pandas": lambda v: pd.DataFrame(v).astype(pd.SparseDtype(v.dtype, v.dtype.type(0).item())),
    "matrix": lambda v: scipy.sparse.csr_matrix(v).todense(),
}


@pytest.mark.parametrize("form", SPARSE)
@pytest.mark.parametrize("kind", CLEAN)
def test_sparse_tables(form, kind):
    clean = np.vstack([CLEAN[kind], np.zeros((60, 3), CLEAN[kind].dtype)])
    given = SPARSE[form](clean)
    assert as_table(given).sparse == (form != "matrix")
    assert_same_bounds(given, clean)
    assert_allclose(*(sp.rademacher(each, n_draws=9, rng=0).draws for each in (given, clean)))
    assert_allclose(*(sp.farthest_first(each).radii for each in (given, clean)))
    assert_array_equal(checks.reals("x", given), clean)


def test_absent_entries_of_a_pandas_sparse_column_are_its_fill_value():
    clean = np.zeros((100, 4))
    clean[:, 2], clean[:5, 3], clean[7] = 1, np.nan, 0.5
    frame = pd.DataFrame(clean).astype({j: pd.SparseDtype(float, fill) for j, fill in enumerate([0, 0, 1, np.nan])})
    wide = pd.concat([frame, *[frame[[0]]] * 9, pd.Series(clean[:, 0] > 0)], axis=1)
    assert as_table(wide).sparse
    for given in (frame, wide):
        assert_array_equal(as_table(given).dense(), given.to_numpy(float))
    assert as_table(wide).kinds[-2:] == "fb"


def test_columns_are_read_where_they_lie(rng):
    x = rng.random(100)
    for given in ({"a": x, "b": x}, pa.table({"a": x, "b": x}), pa.array(x), memoryview(x), ArrayLike(x)):
        assert np.shares_memory(as_table(given).native_column(0), x)


@pytest.mark.parametrize(
    ("make", "bytes_per_entry"),
    [
        (range, 8),
        (lambda n: pd.Series(pd.array([True, None] * (n // 2))), 8),
        (lambda n: pl.Series([True, None] * (n // 2)), 8),
        (lambda n: pa.array([True, None] * (n // 2)), 8),
        (lambda n: pd.Series([True, None] * (n // 2), dtype="category"), 8),
        (lambda n: pd.get_dummies(np.arange(n // 50) % 50, sparse=True, dtype=float), 2),
    ],
)
def test_no_detour_through_python_objects_or_zeros(make, bytes_per_entry):
    n = 500_000
    given = make(n)
    as_table(make(100))  # so that imports are not counted
    tracemalloc.start()
    try:
        as_table(given)
        assert tracemalloc.get_traced_memory()[1] < 1.1 * bytes_per_entry * n
    finally:
        tracemalloc.stop()


DASH = ["0.5"] * 50 + ["-", "1"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (pl.DataFrame({"s": [{"x": 0.5, "y": 1.0}]}), r"column 0 \('s'\) is a Struct"),
        (pl.Series([{"x": 0.5, "y": 1.0}]), "is a Struct"),
        (pl.DataFrame({"v": pl.Series([[0.5, 1]], dtype=pl.Array(pl.Float64, 2)), "w": [1]}), "is a Array"),
        (pl.Series([[0.5]]), "is a List"),
        (pa.table({"s": [{"x": 0.5}]}), "is a struct"),
        (pd.Series([[0.5]], dtype=pd.ArrowDtype(pa.list_(pa.float64(), 1))), "is a fixed_size_list"),
        (np.zeros(2, [("v", float, 2)]), "one number in each row of column 0"),
        ([np.complex64(0.5), None], "0.5.* at row 0"),
        ([0.5, 1j], "1j at row 1"),
        ([None, np.timedelta64(1, "ns")], "timedelta64.* at row 1"),
        (pa.array([1], pa.duration("ns")), "timedelta64.* at row 0"),
        *(
            (form(DASH), "'-' at row 50")
            for form in (list, np.array, pd.Series, pd.Categorical, pl.Series, pa.array, pd.DataFrame)
        ),
        ([0.5, None, "1"], "'1' at row 2; it is text"),
        (pd.DataFrame({"a": ["TRUE", "false"]}), "'TRUE' at row 0.*convert it to bools"),
        (pl.Series(["0.5", " 50%"]), "'0.5' at row 0; it is text"),
        (["50%", "20%"], r"'50%' at row 0.*rstrip.*/ 100"),
        (["TRUE", "50%", "n/a"], "'n/a' at row 2; correct it"),
        (pl.LazyFrame({"a": [1]}), r"\.collect\(\)"),
        (duckdb.connect().execute("select 1"), r"\.fetchnumpy\(\)"),
        (pa.table({"a": [1]}).to_reader(), r"\.read_all\(\)"),
        (iter([1]), r"pass list\(x\)"),
        ({0, 1}, "drops repeated values"),
        ({"a": 1, "b": 0}, r"pass \[x\] for one row"),
        (object(), "real numbers"),
    ],
)
def test_what_is_not_a_table_of_numbers(given, message):
    with pytest.raises(TypeError, match=message):
        sp.mean_interval(given)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([{"a": 1, "b": 0}, {"a": 1, "c": 0}], "row 1 of x .*missing: 'b'; not expected: 'c'"),
        ([pd.Series([1, 0]), pd.Series([1, 0], [1, 2])], "missing: 0; not expected: 2"),
        ([{"a": 1, "b": 0}, {"b": 1, "a": 0}, [1, 0]], "label them all"),
        ({"a": pd.Series([1, 0]), "b": pd.Series([1, 0], [1, 2])}, "column 1 of x"),
        ({"a": [1, 0], "b": [1]}, r"column 1 \('b'\) has 1 rows"),
        ([10**400], "too large"),
    ],
)
def test_parts_that_do_not_fit_together(given, message):
    with pytest.raises(ValueError, match=message):
        sp.mean_interval(given)


def test_a_dict_of_series_is_aligned_like_a_frame():
    model = pd.Series([0, 0], ["x", "y"])
    given = {"a": pd.Series([1, 2], ["y", "x"])}
    assert aligned(given, model, "")["a"].tolist() == [2, 1]
    assert aligned(pd.Series([3, 4], ["x", "y"]), given, "").tolist() == [4, 3]


@pytest.mark.parametrize(
    "given",
    [
        [np.ma.array([1, 2], mask=[0, 1])],
        pa.chunked_array([pa.array([1.0, None]).dictionary_encode()]),
        pd.array([True, None]),
        [Decimal(1), None],
        np.ma.masked,
    ],
)
def test_gaps_in_small_arrays(given):
    with pytest.raises(ValueError, match="missing"):
        sp.inequalities.Azuma(1, n=2).sf(given)


def test_counts():
    assert checks.count("n", 1e6) == 10**6
    assert checks.count("n", Decimal(10**30 + 1), 1, np.inf) == 10**30 + 1
    assert checks.count("n", 10**400, 1, np.inf) == 10**400
    almost_one = Decimal("1.00000000000000000001")
    for wrong in (2.5, np.nan, np.inf, True, "1", None, almost_one, np.timedelta64(3), np.ma.array(3, mask=True)):
        with pytest.raises(TypeError, match="n must be an integer"):
            checks.count("n", wrong)


@pytest.mark.parametrize("wrong", [np.ma.array(0.5, mask=True), pa.scalar(None, pa.float64()), pd.NA, 10**400])
def test_a_missing_or_vast_number_is_not_finite(wrong):
    with pytest.raises(ValueError, match="x must be finite"):
        checks.number("x", wrong)


@pytest.mark.parametrize("wrong", [{0: 5, 1: 9}, b"01", "01", range(1, 6), (None, 1), (0, np.complex64(1))])
def test_what_is_not_a_support(wrong):
    with pytest.raises(TypeError, match=r"support must be \(low, high\)"):
        checks.support_ends(wrong)


def test_the_cure_for_an_infinite_support_works(rng):
    x = rng.exponential(size=200)
    with pytest.raises(ValueError, match="call simultaneous_bounds") as caught:
        sp.mean_interval(x, support=(0, np.inf))
    options = eval(f"dict({str(caught.value).split(' with ')[-1]})")
    assert sp.simultaneous_bounds(x, **options, rng=0).lower < x.mean()
    with pytest.raises(ValueError, match=r"a finite range or \(-inf, inf\)"):
        sp.simultaneous_bounds(x, **options | {"support": (0, np.inf)})


@pytest.mark.parametrize(
    ("names", "shown"),
    [
        (["run/" * 30 + "seed=1", "run/" * 30 + "seed=2"], ["/seed=1", "/seed=2"]),
        (["x" * 40 + "lr=1" + "y" * 40, "x" * 40 + "lr=2" + "y" * 40], ["lr=1", "lr=2"]),
        (["big\xa0model", "a\u202eb"], ["big\xa0model", "a\\u202eb"]),
    ],
)
def test_printed_names_can_be_told_apart(names, shown):
    printed = repr(sp.simultaneous_bounds(pd.DataFrame(FLOATS[:, :2], columns=names)))
    assert all(each in printed for each in shown)


@pytest.mark.parametrize("library", ["polars", "pandas"])
def test_a_frame_of_plain_columns_is_read_at_once_as_it_would_be_one_by_one(library, monkeypatch):
    dtypes = "bool", "int8", "int64", "uint8", "uint64", "float32", "float64"
    columns = {dtype: np.array([0, 1, 1], dtype) for dtype in dtypes}
    frame = pytest.importorskip(library).DataFrame(columns)
    one_by_one = containers.read({name: frame[name] for name in columns}, "values")
    monkeypatch.setattr(containers, "_from_columns", None)
    at_once = containers.read(frame, "values")
    assert (at_once.shape, at_once.kinds, at_once.names) == (one_by_one.shape, one_by_one.kinds, one_by_one.names)
    for column, expected in zip(at_once.data, one_by_one.data, strict=True):
        np.testing.assert_array_equal(column, expected, strict=True)


@pytest.mark.parametrize("text", [["TRUE", "FALSE"], ["100%", "0%"]])
def test_the_cure_for_text_works(text):
    with pytest.raises(TypeError) as caught:
        sp.mean_interval(text)
    cure = str(caught.value).partition("as with ")[2].removesuffix(" in pandas")
    assert sp.mean_interval(eval(cure, {"column": pd.Series(text)})).mean == 0.5


def test_a_refused_size_or_entry_never_reads_as_within_the_limit():
    with pytest.raises(ValueError, match=r"16\.01 GiB, above the limit of 16 GiB"):
        result_fits("it", 2**34 + 1, "")
    with pytest.raises(ValueError, match=r"1234568\.0 at row 0, outside the support \(0, 1234567\)"):
        sp.mean_interval([1234568], support=(0, 1234567))


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv, pyarrow.csv.read_csv])
@pytest.mark.parametrize("rows", [[0, 1, 2, 3, 4], [4, 0, 2]])
@pytest.mark.parametrize("support", [(0, 1), (0, 100)])
def test_an_index_saved_in_a_file_is_no_model(read, rows, support):
    saved = pd.DataFrame(FLOATS, columns=NAMES).iloc[rows].to_csv().encode()
    with pytest.raises(ValueError, match=r"column 0 .* numbers the rows.*index_col=0"):
        sp.winner(read(io.BytesIO(saved)), higher_is_better=True, support=support)
    assert as_table(pd.read_csv(io.BytesIO(saved), index_col=0)).names == NAMES


def test_only_row_numbers_are_taken_for_an_index():
    with pytest.raises(ValueError, match="numbers the rows"):
        as_table(pd.DataFrame(FLOATS).reset_index())
    for name, column in (
        ("Unnamed: 0", [0, 1, 1]),
        ("Unnamed: 0", [0.1, 0.5, 0.2]),
        ("index", [7, 3, 9]),
        ("n", range(3)),
    ):
        assert as_table({name: column, "b": [0, 1, 0]}).names == (name, "b")


@pytest.mark.skipif(not duckdb.__version__.startswith("1."), reason="later relations keep no place in their rows")
def test_a_relation_is_read_from_its_first_row_whatever_was_fetched():
    given = duckdb.sql("select i % 2 as a from range(5000) t(i)")
    given.fetchone()
    assert sp.mean_interval(given).n_samples == 5000


def test_a_dict_of_numbers_is_one_row_of_a_batch():
    row = as_batch({"b": 0.5, "a": True}, "rows", one_column=False)
    assert (row.names, row.dense().tolist()) == (("b", "a"), [[0.5, 1]])
    race, twin = (sp.certify.Race(["a", "b"], higher_is_better=True) for _ in range(2))
    for _ in range(40):
        race.update({"b": 0, "a": 1})
        twin.update([1, 0])
    assert race.dropped_after == twin.dropped_after != {}
    with pytest.raises(ValueError, match="missing entry"):
        race.update({"a": None})


def test_an_xarray_dataset_in_memory_is_a_dict_of_columns():
    xarray = pytest.importorskip("xarray")
    given = xarray.Dataset({name: ("row", column) for name, column in zip(NAMES, FLOATS.T, strict=True)})
    assert assert_same_bounds(given, FLOATS).names == NAMES
    assert as_batch(given.isel(row=0), "rows", one_column=False).dense().tolist() == FLOATS[:1].tolist()
    with pytest.raises(TypeError, match=r"\.compute\(\)"):
        as_table(given.chunk())
