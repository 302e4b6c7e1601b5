import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
from numpy.testing import assert_array_equal

from suprema.certify._classifiers.class_labels import read_predictions, read_scores

TRUTH = np.array([True, False, False, True, True])
SCORES = np.array([0.9, 0.1, 0.6, 0.4, 0.8])
PREDICTED = SCORES > 0.5
COLUMNS = [list, np.array, pd.Series, lambda v: pd.Series(v, dtype="category"), pl.Series, pa.array, pd.DataFrame]
CODINGS = [
    (True, False, None),
    (1, 0, None),
    (1.0, -1.0, None),
    (0, 1, 0),
    (2, 1, 2),
    (1, 2, 1),
    ("spam", "ham", "spam"),
]


def coded(flags, yes, no):
    return [yes if flag else no for flag in flags]


@pytest.mark.parametrize("form", COLUMNS)
@pytest.mark.parametrize(("yes", "no", "positive"), CODINGS)
def test_every_coding_in_every_container(form, yes, no, positive):
    labels = form(coded(TRUTH, yes, no))
    assert_array_equal(read_scores(labels, SCORES, positive)[0], TRUTH)
    is_positive, table = read_predictions(labels, form(coded(PREDICTED, yes, no)), positive)
    assert_array_equal(is_positive, TRUTH)
    assert_array_equal(table.native_column(0), PREDICTED)


@pytest.mark.parametrize(("yes", "no", "positive"), [(1, -1, None), (2, 1, 2), ("spam", "ham", "spam")])
def test_true_predicts_the_positive_class(yes, no, positive):
    assert_array_equal(read_predictions(coded(TRUTH, yes, no), PREDICTED, positive)[1].native_column(0), PREDICTED)


@pytest.mark.parametrize("form", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_tables_of_text_keep_their_names(form):
    predictions = form({"a": coded(PREDICTED, "y", "n"), "b": TRUTH})
    table = read_predictions(coded(TRUTH, "y", "n"), predictions, "y")[1]
    assert table.names == ("a", "b")
    assert_array_equal(table.data.T, [PREDICTED, TRUTH])


def test_rows_are_matched_by_index():
    labels, scores = pd.Series(coded(TRUTH, "y", "n"), list("abcde")), pd.Series(SCORES, list("abcde"))
    assert_array_equal(read_scores(labels.iloc[[2, 0, 1, 4, 3]], scores, "y")[0], TRUTH)
    is_positive, table = read_predictions(labels[::-1], {"a": labels, "b": labels[::-1]}, "y")
    assert_array_equal([is_positive, *table.data.T], [TRUTH] * 3)
    with pytest.raises(ValueError, match="missing: 'e'"):
        read_scores(labels[:4], scores, "y")


@pytest.mark.parametrize(("labels", "positive", "n"), [([0, 0], None, 0), ([1, 1], None, 2), (["n", "n"], "y", 0)])
def test_a_class_may_be_empty(labels, positive, n):
    assert read_scores(labels, [0.1, 0.2], positive)[0].sum() == n


@pytest.mark.parametrize(
    ("labels", "scores", "positive", "message"),
    [
        ([0, 1, 2], [1, 1, 1], None, "labels has 0, 1, 2; say which class"),
        ([0, 1, -1], [1, 1, 1], None, "positive="),
        ([1, 2], [1, 1], None, "positive="),
        (["y", "n"], [1, 1], None, "positive="),
        (["y", "n"], [1, 1], "Y", "positive is 'Y', but labels has 'y', 'n'"),
        (["n", "n"], [1, 1], 1, "positive is 1"),
        (["y", np.nan], [1, 1], "y", "nan among its text at row 1"),
        (np.ma.array(["y", "n"], mask=[0, 1]), [1, 1], "y", "None among its text at row 1"),
        ([1, None], [1, 1], None, "labels has a NaN or missing entry at row 1"),
        ([1, 0], [1, np.nan], None, "scores has a NaN or missing entry at row 1"),
        ([1, 0], [1, 1, 0], None, "labels has 2 rows and scores has 3"),
        (np.eye(2), [1, 1], None, "one column"),
    ],
)
@pytest.mark.parametrize("read", [read_scores, read_predictions])
def test_bad_input(read, labels, scores, positive, message):
    with pytest.raises(ValueError, match=message):
        read(labels, scores, positive)


@pytest.mark.parametrize(
    ("labels", "scores", "positive"),
    [([1, 0], [0.7, 0.2], None), ([1, 1], [0.7, 0.7], None), (["y", "n"], ["y", "N"], "y"), ([2, 1], [0, 1], 2)],
)
def test_predictions_must_be_classes(labels, scores, positive):
    with pytest.raises(ValueError, match="scores > threshold"):
        read_predictions(labels, scores, positive)


def through_parquet(labels):
    file = io.BytesIO()
    pd.DataFrame({"y": pd.Categorical(labels)}).to_parquet(file)
    return pyarrow.parquet.read_table(pa.BufferReader(file.getvalue()))


@pytest.mark.parametrize(
    "form",
    [
        through_parquet,
        lambda v: through_parquet(v)["y"],
        lambda v: through_parquet(v).to_batches()[0],
        lambda v: through_parquet(v).to_pandas(types_mapper=pd.ArrowDtype),
        lambda v: through_parquet(v).to_pandas(types_mapper=pd.ArrowDtype)["y"],
        lambda v: pa.chunked_array([pa.array(v).dictionary_encode("encode")]),
        lambda v: pa.table({"y": pl.Series(v, dtype=pl.Categorical).to_arrow(compat_level=pl.CompatLevel.newest())}),
    ],
)
def test_a_null_in_dictionary_encoded_text_is_no_class(form):
    whole, gap = ["y", "n", "n", "y"], ["y", "n", None, "y"]
    is_positive, predicted = read_predictions(form(whole), form(whole), "y")
    assert is_positive.tolist() == predicted.native_column(0).tolist() == [True, False, False, True]
    for labels, scores in (form(gap), whole), (whole, form(gap)):
        with pytest.raises(ValueError, match="among its text at row 2"):
            read_predictions(labels, scores, "y")


PROBABILITIES = np.column_stack([1 - SCORES, SCORES])


@pytest.mark.parametrize(
    "scores",
    [
        PROBABILITIES,
        PROBABILITIES.astype(np.float16),
        PROBABILITIES.round(),
        pd.DataFrame(PROBABILITIES, columns=["ham", "spam"], dtype=np.float32),
        np.log(PROBABILITIES),
        np.column_stack([PROBABILITIES / 2, np.full(5, 0.5)]),
    ],
)
@pytest.mark.parametrize("read", [read_scores, read_predictions])
def test_all_the_probabilities_of_one_model_are_not_several_models(read, scores):
    with pytest.raises(ValueError, match=r"predict_proba.*\[:, 1\]"):
        read(TRUTH, scores, None)


def test_models_may_add_up_to_one_by_chance():
    nearly = np.tile(PROBABILITIES, (10, 1))
    nearly[-1, 0] += 0.001
    for scores in nearly, np.tile([0.0, 1.0], (50, 1)):
        assert read_scores(np.tile(TRUTH, 10), scores, None)[1].shape == (50, 2)
