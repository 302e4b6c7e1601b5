"""Floats with few digits are read exactly, and their rounding neither refuses good data nor changes a rule."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import suprema as sp
from suprema._core.entries import FOREIGN_FLOATS, rounded_to
from suprema._core.table import as_table

SCORES = np.random.default_rng(0).random((200, 2))


class Bfloat16Tensor:
    """What suprema uses of a tensor of PyTorch's, which NumPy cannot read."""

    dtype = "torch.bfloat16"

    def __init__(self, values):
        bits = np.asarray(values, np.float32).view(np.uint32)
        self.values = np.asarray((bits + 0x7FFF + (bits >> 16 & 1)) >> 16 << 16, np.uint32).view(np.float32)
        self.ndim, self.shape = self.values.ndim, self.values.shape

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Got unsupported ScalarType BFloat16")

    def __iter__(self):
        return map(Bfloat16Tensor, self.values)

    def detach(self):
        return self

    def float(self):
        return self.values


def test_a_tensor_of_bfloat16_whole_or_in_parts():
    tensor = Bfloat16Tensor(SCORES)
    for given in tensor, list(tensor):
        assert_array_equal(as_table(given).dense(), tensor.values)
    assert_array_equal(as_table(list(Bfloat16Tensor(SCORES[:, 0]))).column(0), tensor.values[:, 0])
    assert_array_equal(rounded_to("bfloat16", SCORES), tensor.values)


@pytest.mark.parametrize("name", FOREIGN_FLOATS)
def test_the_floats_of_ml_dtypes(name):
    dtype = getattr(pytest.importorskip("ml_dtypes"), name)
    spread = np.geomspace(1e-6, 400, 999, dtype=np.float32)
    assert_array_equal(rounded_to(name, spread), spread.astype(dtype).astype(float))
    narrow = SCORES.astype(dtype)
    expected = sp.mean_interval(narrow.astype(np.float32)).lower
    for given in narrow, list(narrow), narrow.astype(object), {"a": narrow[:, 0], "b": list(narrow[:, 1])}:
        assert_array_equal(sp.mean_interval(given).lower, expected)
    assert sp.mean_interval(narrow, support=(dtype(0), dtype(1))).lower[0] == expected[0]


NARROW = {
    "float32": np.float32,
    "float16": np.float16,
    "bfloat16": Bfloat16Tensor,
    "rows of bfloat16": lambda x: list(Bfloat16Tensor(x)),
    "pandas": partial(pd.DataFrame, dtype=np.float32),
    "polars": lambda x: pl.DataFrame(np.float32(x)),
    "masked float16": lambda x: np.ma.array(x, np.float16, mask=np.zeros(x.shape)),
    "sparse": lambda x: scipy.sparse.csr_array(np.float32(x)),
}
CALLS = {
    "means": lambda x, **options: sp.mean_interval(x, **options).upper,
    "winner": lambda x, **options: sp.winner(x, higher_is_better=True, **options).lower,
    "quantiles": lambda x, **options: sp.quantile_interval(x, [0.01, 0.99], **options).estimate,
    "shortfall": lambda x, **options: sp.shortfall_interval(x, 0.9, **options).lower,
    "ratios": lambda x, **options: sp.ratio_interval(x, SCORES, denominator_support=(0, 1), **options).upper,
    "slices": lambda x, **options: sp.mean_interval(x, by=np.arange(len(SCORES)) % 2, **options).upper,
    "risk": lambda x, **options: sp.control_risk(x, 0.25, **options).pvalues,
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("form", NARROW)
def test_values_clipped_to_the_support_in_a_narrow_type(form, call):
    given = NARROW[form](np.clip(SCORES - 0.4, -0.3, 0.3))
    before = as_table(given).dense().copy()
    assert before.max() > 0.3
    expected = CALLS[call](np.clip(before, -0.3, 0.3), support=(-0.3, 0.3))
    np.testing.assert_allclose(CALLS[call](given, support=(-0.3, 0.3)), expected, rtol=1e-9)
    assert_array_equal(as_table(given).dense(), before)


def test_only_the_rounded_end_itself_is_let_in():
    end = np.float32(0.3)
    assert sp.cdf_band(np.float32([0.1, end]), support=(0, 0.3)).points[-1] == 0.3
    assert sp.mean_interval(np.float32([np.nan, end]), support=(0, 0.3), nan_policy="omit").n_rows == 1
    for given in np.float32([end, np.nextafter(end, np.float32(1))]), [0.3, float(end)], np.float32([end, 0.30078125]):
        with pytest.raises(ValueError, match="at row 1, outside the support"):
            sp.mean_interval(given, support=(0, 0.3))
    with pytest.raises(ValueError, match="infinite entry"):
        sp.mean_interval(np.float16([np.inf]), support=(0, 1e5))


def tied(middle):
    """A precision of 0.8 needs the middle score rejected, and a recall of 0.9 needs it accepted."""
    scores = np.repeat([0.05, middle, 0.9], [500, 400, 1000])
    return np.arange(1900) % 20 < np.repeat([1, 10, 17], [500, 400, 1000]), scores


TYPES = [np.float64, np.float32, np.float16, Bfloat16Tensor]


@pytest.mark.parametrize(("metric", "target"), [("precision", 0.8), ("recall", 0.9)])
@pytest.mark.parametrize("middle", [0.3, 0.7, 0.5, 0.1 + 0.2, 0.123456])
@pytest.mark.parametrize("chosen_on", TYPES)
def test_a_threshold_accepts_the_same_rows_in_any_type_or_refuses(metric, target, middle, chosen_on):
    labels, scores = tied(middle)
    rule = pickle.loads(pickle.dumps(sp.choose_threshold(labels, chosen_on(scores), metric, target)))
    expected = scores > (middle if metric == "precision" else 0.05)
    for given in TYPES:
        try:
            assert_array_equal(rule.predict(given(scores)), expected)
        except ValueError as error:
            assert "either side of the threshold" in str(error)
            assert given not in (chosen_on, np.float64)
        assert rule.predict(given([0.05, 0.9])).tolist() == [False, True]


def test_a_threshold_on_integers_applied_to_floats():
    labels, scores = tied(0.3)
    small = (100 * scores).astype(int)
    assert_array_equal(sp.choose_threshold(labels, small, "precision", 0.8).predict(np.float32(small)), small > 30)
    with pytest.raises(ValueError, match="either side"):
        sp.choose_threshold(labels, small + 2**60, "precision", 0.8).predict(np.float64(small + 2**60))


def test_a_threshold_stored_without_its_type():
    labels, scores = tied(0.3)
    wide, narrow = (sp.choose_threshold(labels, each(scores), "precision", 0.8) for each in TYPES[:2])
    for rule in wide, narrow:
        del vars(rule)["dtype"]
    assert_array_equal([wide.predict(scores), narrow.predict(np.float32(scores))], [scores > 0.3] * 2)
    with pytest.raises(ValueError, match="either side"):
        wide.predict(np.float32(scores))


@pytest.mark.parametrize("middle", [0.3, 0.7])
@pytest.mark.parametrize(("sample", "t"), [(np.float32, float), (np.float64, np.float32), (Bfloat16Tensor, float)])
def test_a_band_holds_at_a_tie_that_is_rounded_on_one_side_only(middle, sample, t):
    band = sp.cdf_band(sample(tied(middle)[1]))
    lower, upper = band.at(t(middle))
    assert lower < 900 / 1900 < upper
    assert band.at(t(0.8)) == (band.lower[1], band.upper[1])


def fed(monitor, *batch):
    monitor.update(*batch)
    return repr(monitor)


@pytest.mark.parametrize(
    "call",
    [
        lambda x, **options: sp.compare(x, x[::-1, 0], **options),
        lambda x, **options: sp.rows_to_detect(0.05, pilot=x, **options),
        sp.uniform_deviation,
        sp.confidence_sequence,
        lambda x, **options: fed(sp.certify.MeanMonitor(**options), x.max()),
        lambda x, **options: fed(sp.certify.QuantileMonitor(0.9, n_columns=2, **options), x),
        lambda x, **options: fed(sp.certify.Race(["a", "b"], higher_is_better=True, **options), x),
    ],
)
def test_baselines_pilots_and_streams_clipped_in_a_narrow_type(call):
    narrow = np.float32(np.minimum(SCORES, 0.3))
    wide = np.minimum(narrow.astype(float), 0.3)
    assert repr(call(narrow, support=(0, 0.3))) == repr(call(wide, support=(0, 0.3)))
