import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import FORMS
from numpy.testing import assert_array_equal
from scipy import stats

import suprema as sp

RNG = np.random.default_rng(0)


def limits(result):
    return [result.estimate, result.lower, result.upper]


@pytest.mark.parametrize("n", [1, 2, 9, 100, 5001])
@pytest.mark.parametrize(("side", "alternative"), [("two-sided",) * 2, ("upper", "less"), ("lower", "greater")])
def test_limits_are_scipys(n, side, alternative):
    x = RNG.normal(size=n).round(2)
    for q in (0.01, 0.5, 0.9):
        ours, peer = sp.quantile_interval(x, q, side=side), stats.quantile_test(x, p=q, alternative=alternative)
        low, high = peer.confidence_interval()
        assert (ours.lower, ours.upper) == (-np.inf if np.isnan(low) else low, np.inf if np.isnan(high) else high)
        assert ours.estimate == np.quantile(x, q, method="inverted_cdf")


@pytest.mark.parametrize("n", [1, 2, 6])
@pytest.mark.parametrize("masses", [(0.5, 0.25, 0.25), (0.1, 0.8, 0.1), (0.49, 0.02, 0.49)])
def test_coverage_by_enumeration_with_ties(n, masses):
    samples = np.array(list(itertools.product(range(3), repeat=n)))
    chances, level = np.array(masses)[samples].prod(axis=1), 0.3
    for q in (0.1, 0.5, 0.75):
        truth = np.searchsorted(np.cumsum(masses), q)
        for j, side in enumerate(("lower", "upper")):
            found = [
                limits(sp.quantile_interval(x, q, alpha=level, side=side))[1 + j]
                for x in np.unique(np.sort(samples), axis=0)
            ]
            each = np.array(found)[np.unique(np.sort(samples), axis=0, return_inverse=True)[1].ravel()]
            assert chances[each > truth if side == "lower" else each < truth].sum() <= level


@pytest.mark.parametrize("shares", [[0.9], [0.99, 0.5, 0.5, 0.02], np.linspace(0.1, 0.9, 9)])
def test_columns_and_quantiles_share_alpha(shares):
    x = RNG.random((9000, 31))  # several blocks
    for workers in (1, 3):
        together = sp.quantile_interval(x, shares, workers=workers)
        assert together.lower.shape == (len(shares), 31)
        for (k, q), j in itertools.product(enumerate(shares), (0, 14, 30)):
            alone = sp.quantile_interval(x[:, j], q, alpha=0.05 / 31 / len(shares))
            assert [each[k, j] for each in limits(together)] == limits(alone)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint64, np.float32])
def test_any_container(form, dtype):
    x = RNG.integers(0, 5, (40, 3)).astype(dtype)
    before, found = x.copy(), limits(sp.quantile_interval(form(x), 0.4))
    assert_array_equal(found, limits(sp.quantile_interval(x.astype(float), 0.4)))
    assert_array_equal(x, before)


@pytest.mark.parametrize(("dtype", "start"), [(np.int64, 2**62), (np.int64, -(2**63)), (np.uint64, 2**64 - 101)])
def test_large_integers_are_exact(dtype, start):
    x = RNG.permutation(np.array([start + k for k in range(1, 101)], dtype))
    assert limits(sp.quantile_interval(x, 0.9)) == [start + 90, start + 84, start + 96]
    mixed = sp.quantile_interval(pd.DataFrame({"a": x, "b": np.arange(100) / 2}), [0.9, 0.999], alpha=0.2)
    assert mixed.upper.tolist() == [[start + 96, 47.5], [np.inf, np.inf]]


def test_integers_rounded_by_a_gap_stay_inside_the_limits():
    result = sp.quantile_interval(pd.array([2**62 + 1] * 20 + [None], "Int64"), 0.5, nan_policy="omit")
    assert result.lower < 2**62 + 1 < result.upper


def test_gaps():
    x = RNG.random((200, 3))
    x[::3, 0] = x[:, 2] = np.nan
    result = sp.quantile_interval(x, 0.5, nan_policy="omit", support=(0, np.inf))
    assert result.n_rows.tolist() == [133, 200, 0]
    alone = sp.quantile_interval(x[~np.isnan(x[:, 0]), 0], 0.5, alpha=0.05 / 3)
    assert_array_equal(np.transpose(limits(result))[[0, 2]], [limits(alone), [np.nan, 0, np.inf]])


def test_says_how_many_rows_it_lacks():
    assert "about 59." in repr(sp.quantile_interval(range(58), 0.95, side="upper"))
    assert sp.quantile_interval(range(59), 0.95, side="upper").upper == 58


def test_result():
    result = pickle.loads(pickle.dumps(sp.quantile_interval({"<a>": range(99), "b": range(1, 100)}, [0.25, 0.5])))
    assert result.to_frame().loc["b", ["q", "estimate"]].to_numpy().tolist() == [[0.25, 25], [0.5, 50]]
    assert "&lt;a&gt;" in result._repr_html_()


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        *(([1], {"q": q}, "q") for q in (0, 1, 95, np.nan, [], [0.5, 1], [[0.5]])),
        ([1, np.nan], {}, "missing entry at row 1"),
        ([np.inf, np.nan], {}, "missing entry at row 1"),
        ([np.nan, -np.inf], {"nan_policy": "omit", "support": (0, np.inf)}, "-inf at row 1, outside the support"),
        ([1, -2], {"support": (0, np.inf)}, "outside the support"),
        ([0, 0.5], {"support": "binary"}, "only 0 and 1"),
        (np.pad([[np.nan]], ((9000, 0), (40, 9))), {"workers": 3}, "row 9000, column 40"),
    ],
)
def test_bad_input(x, options, message):
    with pytest.raises(ValueError, match=message):
        sp.quantile_interval(x, **{"q": 0.5} | options)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_timeout_may_be_infinite(sign):
    finite = sign * np.minimum(np.arange(1000.0), 900)
    shares = [0.03, 0.1, 0.5, 0.9, 0.97]
    found = sp.quantile_interval(np.where(abs(finite) == 900, sign * np.inf, finite), shares)
    expected = np.array(limits(sp.quantile_interval(finite, shares)))
    assert_array_equal(limits(found), np.where(abs(expected) == 900, sign * np.inf, expected))
    assert "inf" in repr(found) and "Too few rows" not in repr(found)
