import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

import suprema as sp

TABLE_CALLS = [
    sp.rademacher,
    sp.simultaneous_bounds,
    sp.uniform_deviation,
    sp.mean_interval,
    sp.farthest_first,
    sp.chaining_bound,
    sp.confidence_sequence,
    partial(sp.compare, baseline=0.5),
    partial(sp.best_set, higher_is_better=True),
]


@pytest.mark.parametrize("call", TABLE_CALLS)
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, scipy.sparse.csc_array, pl.DataFrame])
@pytest.mark.parametrize(("bad", "word"), [(np.nan, "NaN"), (np.inf, "infinite"), (-np.inf, "infinite")])
@pytest.mark.parametrize("density", [0.02, 1])
def test_first_bad_entry_is_named(call, form, bad, word, density, rng):
    values = rng.random((200, 300)) * (rng.random((200, 300)) < density)
    values[170, 4] = values[93, 257] = bad
    with pytest.raises(ValueError, match=f"{word}.* row 93, column 257"):
        call(form(values))


@pytest.mark.parametrize("call", TABLE_CALLS)
@pytest.mark.parametrize(
    ("values", "error", "message"),
    [
        ([], ValueError, "empty"),
        (np.empty((4, 0)), ValueError, "empty"),
        (pd.DataFrame(), ValueError, "empty"),
        (0.5, ValueError, "1-D or 2-D"),
        (None, TypeError, "1-D or 2-D"),
        (np.zeros((2, 2, 2)), ValueError, "1-D or 2-D"),
        ([[0, 1], [0]], ValueError, "rectangular"),
        ([[0, 1], [0, "1"]], TypeError, "row 1, column 1"),
        (np.ones((2, 2), complex), TypeError, "real numbers"),
        ([[0, 1], [None, 0]], ValueError, "missing entry at row 1, column 0"),
        (np.ma.array([[0, 1], [1, 0]], mask=[[0, 1], [0, 0]]), ValueError, "missing entry at row 0, column 1"),
        (pd.DataFrame({"a": [0, 1], "id": ["1", "0"]}), TypeError, "'id'"),
        (pd.DataFrame({"when": pd.to_datetime(["2020-01-01"])}), TypeError, "'when'"),
        (pd.DataFrame({"a": pd.array([True, None])}), ValueError, "missing entry at row 1, column 0 .'a'"),
        (pl.DataFrame({"a": [1, 0], "b": [True, None]}), ValueError, "missing entry at row 1, column 1 .'b'"),
    ],
)
def test_bad_tables(call, values, error, message):
    with pytest.raises(error, match=message):
        call(values)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 0}, "alpha"),
        ({"alpha": np.nan}, "alpha"),
        ({"alpha": "0.05"}, "alpha"),
        ({"side": "both"}, "side"),
        ({"method": "Union"}, "method"),
        ({"support": (1, 0)}, "low < high"),
        ({"support": 1}, "support"),
        ({"support": (-np.inf, np.inf)}, "bootstrap"),
        ({"support": (0, 0.4)}, "0.5 at row 1, column 0, outside"),
        ({"support": "binary"}, "0.5 at row 1, column 0"),
        ({"workers": 0}, "workers"),
        ({"executor": 4}, "executor"),
        ({"block_length": 5}, "independent rows"),
        ({"nan_policy": "omit", "method": "anchored"}, "complete rows"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sp.simultaneous_bounds([[0, 0], [0.5, 0]], **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"signs": [[1, -1, 0]]}, "0 at row 0, column 2"),
        ({"signs": [[1, 1, 1], [np.nan, 1, 1]]}, "nan at row 1, column 0"),
        ({"signs": [[1, -1]]}, r"shape \(n_draws, 3\)"),
        ({"n_draws": 0}, "at least 1"),
        ({"n_draws": 10**13}, "limit"),
    ],
)
def test_bad_draws(options, message):
    with pytest.raises(ValueError, match=message):
        sp.rademacher(np.eye(3), **options)


def test_implicit_zeros_can_be_outside_the_support():
    with pytest.raises(ValueError, match=r"0\.0 at row 0, column 1"):
        sp.simultaneous_bounds(scipy.sparse.eye_array(3), support=(1, 2))


def test_names_stay_text():
    name = "<script>$x$\x1b[2J\n"
    result = pickle.loads(pickle.dumps(sp.simultaneous_bounds(pd.DataFrame({name: [0.5, 1], "b": [0, 1]}))))
    assert result.names == (name, "b") == tuple(result.to_frame().index)
    assert "&lt;script&gt;" in result._repr_html_()
    assert "<script>" not in result._repr_html_()
    assert "\\x1b[2J\\n" in repr(result)
    with pytest.raises(AttributeError):
        result.lower = 0


@pytest.mark.parametrize("kind", [scipy.sparse.csr_array, scipy.sparse.csc_array])
def test_repeated_sparse_entries_are_added(kind):
    matrix = kind(([0.25, 0.5, 0.125, 0.5], [0, 1, 2, 1], [0, 0, 3, 4, 4]), shape=(4, 4))
    assert matrix.has_canonical_format
    matrix.indices[:3] = [2, 0, 2]
    assert sp.simultaneous_bounds(matrix).upper == pytest.approx(sp.simultaneous_bounds(matrix.toarray()).upper)
    assert matrix.indices.tolist() == [2, 0, 2, 1]


def test_too_many_sparse_rows_are_refused():
    tall = scipy.sparse.csc_array(([0.5], [0], [0, 1, 1]), shape=(2**39, 2))
    with pytest.raises(ValueError, match='method="union"'):
        sp.simultaneous_bounds(tall, method="anchored")
    assert sp.simultaneous_bounds(tall, method="union").mean[0] == 2.0**-40
