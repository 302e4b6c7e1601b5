import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import suprema as sp

KEYS = {"model": "model", "item": "item", "score": "score"}
FOUR = KEYS | {"repeats": 4}


def long(scores, **more):
    """`scores` is indexed by item, model and repeat."""
    item, model, _ = np.indices(scores.shape).reshape(3, -1)
    return pd.DataFrame({"model": np.array(list("abcdefgh"))[model], "item": item, "score": scores.ravel()}).assign(
        **more
    )


@pytest.fixture
def right(rng):
    return rng.random((60, 3, 4)) < np.array([0.9, 0.7, 0.3])[:, None]


@pytest.mark.parametrize(
    "form",
    [
        lambda frame: frame,
        lambda frame: frame.set_index(["model", "item"]),
        lambda frame: frame.astype({"model": "category"}),
        lambda frame: frame.to_dict("list"),
        lambda frame: frame.to_dict("records"),
        lambda frame: frame.to_records(),
        lambda frame: dict(frame.rename_axis("id")) | {"score": frame.score.rename_axis("id")[::-1]},
        pl.from_pandas,
        pa.Table.from_pandas,
    ],
)
def test_any_frame(right, form):
    scores = sp.from_long(form(long(right)), **FOUR)
    assert_array_equal(scores.values, right.mean(2))
    assert (scores.models, scores.items) == (("a", "b", "c"), tuple(range(60)))
    assert sp.from_long(form(long(right[:, :, :1])), **KEYS).values.dtype == bool


def test_repeats_are_one_row(right):
    scores = pickle.loads(pickle.dumps(sp.from_long(long(right), **FOUR)))
    assert "3 models on 60 items" in repr(scores)
    assert_array_equal(scores.to_frame()["b"], right[:, 1].mean(1))
    assert_array_equal(
        sp.simultaneous_bounds(scores, support="binary").lower, sp.simultaneous_bounds(right.mean(2)).lower
    )
    assert sp.compare(scores, "b").names == ("a", "b", "c")
    assert_array_equal(sp.quantile_interval(scores, 0.5).lower, sp.quantile_interval(right.mean(2), 0.5).lower)


def test_absent_pairs_are_gaps_and_bools_stay_two_valued(right):
    scores = sp.from_long(long(right[:, :, :1]).drop(4), **KEYS)
    with pytest.raises(ValueError, match=r"missing entry at row 1, column 1 \('b'\)"):
        sp.mean_interval(scores)
    result = sp.mean_interval(scores, nan_policy="omit")
    assert result.n_rows.tolist() == [60, 59, 60]
    assert "only the values 0 and 1" in result.notes[0]


def test_support_applies_to_the_raw_scores():
    scores = sp.from_long(long(np.array([[[0.5, 0.5]], [[-0.2, 1.0]]])), **KEYS, repeats=2)
    with pytest.raises(ValueError, match=r"score of -0.2, at row 2"):
        sp.mean_interval(scores)
    with pytest.raises(ValueError, match=r"score of 0.5, at row 2 .* 'binary'"):
        sp.mean_interval(sp.from_long(long(np.array([[[0, 1]], [[0.5, 0.5]]])), **KEYS, repeats=2), support="binary")


def test_nan_policy_applies_to_the_raw_scores(rng, right):
    raw = np.where(rng.random(right.shape) < 0.05, np.nan, right)
    scores = sp.from_long(long(raw), **FOUR)
    with pytest.raises(ValueError, match="planned scores of model"):
        sp.mean_interval(scores)
    with pytest.raises(ValueError, match="missing entry"):
        sp.confidence_sequence(scores)
    assert_allclose(sp.mean_interval(scores, nan_policy="omit").lower, sp.mean_interval(np.nanmean(raw, 2)).lower)
    low, high = (np.nan_to_num(raw, nan=end).mean(2) for end in (0, 1))
    result = sp.mean_interval(scores, nan_policy="worst-case")
    assert_allclose([result.lower, result.upper], [sp.mean_interval(low).lower, sp.mean_interval(high).upper])
    paired = sp.compare(scores, "c", nan_policy="worst-case", prespecified=True)
    assert_allclose(paired.lower[:2], sp.compare(low[:, :2], high[:, 2], prespecified=True).lower)


def test_groups_travel_with_the_scores(right):
    scores = sp.from_long(long(right, repo=lambda frame: frame.item % 7), group="repo", **FOUR)
    expected = sp.simultaneous_bounds(right.mean(2), groups=np.arange(60) % 7)
    assert_array_equal(sp.simultaneous_bounds(scores).lower, expected.lower)
    assert sp.winner(scores, higher_is_better=True).lower == expected.lower[0]
    with pytest.raises(ValueError, match="carries its own groups"):
        sp.mean_interval(scores, groups=np.arange(60))
    with pytest.raises(ValueError, match="cannot be combined"):
        sp.mean_interval(scores, strata=np.arange(60))


@pytest.mark.parametrize(
    "call",
    [
        sp.confidence_sequence,
        sp.uniform_deviation,
        sp.rademacher,
        sp.cdf_band,
        lambda scores: sp.shortfall_interval(scores, 0.5),
        lambda scores: sp.metric_interval(np.arange(60) < 30, scores, "auc"),
        lambda scores: sp.compare(np.ones(60), scores),
        lambda scores: sp.certify.MeanMonitor().update(scores),
        lambda scores: sp.certify.QuantileMonitor(0.5).update(scores),
    ],
)
def test_calls_that_cannot_honour_groups_refuse_them(right, call):
    with pytest.raises(ValueError, match=r"has groups of dependent rows.*changes quantiles"):
        call(sp.from_long(long(right[:, :1], repo=lambda frame: frame.item % 7), group="repo", **FOUR))


def test_labelled_inputs_are_matched_to_the_items(right):
    frame = long(right)
    scores, subjects = sp.from_long(frame, **FOUR), pd.Series(np.arange(60) // 25).rename_axis("item")
    assert_array_equal(
        sp.mean_interval(scores, strata=subjects[::-1]).lower, sp.mean_interval(scores, strata=subjects).lower
    )
    backwards = sp.from_long(frame[frame.model == "b"][::-1], **FOUR)
    for baseline in (backwards, scores.to_frame().rename_axis("item")["b"][::-1]):
        assert_array_equal(sp.compare(scores, baseline).upper, sp.compare(scores, right[:, 1].mean(1)).upper)


def test_several_columns_make_one_label(right):
    frame = long(right, task=lambda frame: frame.item // 10, number=lambda frame: frame.item % 10)
    scores = sp.from_long(frame, model="model", item=["task", "number"], score="score", group="task", repeats=4)
    assert_array_equal(scores.values, right.mean(2))
    assert (scores.items[23], scores.groups[23]) == ((2, 3), 2)
    with pytest.raises(ValueError, match="item 0 is in two groups, 0 and 1"):
        sp.from_long(frame, model="model", item="number", score="score", group="task", repeats=4)


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_a_duplicate_is_not_taken_for_a_repeat(form):
    log = {"model": ["a"] * 4, "item": [0, 0, 1, 1], "filter": ["strict", "loose"] * 2, "score": [0.1, 0.8] * 2}
    with pytest.raises(ValueError, match=r"model 'a' on item 0 has 2 scores, but 1 planned; they differ in 'filter'\."):
        sp.from_long(form(log | {"answer": [[1], [1], [2], [2]]}), **KEYS)
    with pytest.raises(ValueError, match=r"no other column tells them apart.*repeats="):
        sp.from_long(form(log | {"filter": ["strict"] * 4}), **KEYS)


def test_ids_that_restart_in_each_task_are_refused(right):
    frame = long(right, task=lambda frame: frame.item // 10, number=lambda frame: frame.item % 10).drop(columns="item")
    with pytest.raises(ValueError, match="has 24 scores, but 4 planned; they differ in 'task'"):
        sp.from_long(frame, model="model", item="number", score="score", repeats=4)


def test_runs_that_left_no_row_are_missing(rng):
    """Only the passes were logged, beside the first try."""
    tries = rng.random((400, 2, 4)) < 0.5
    scores = sp.from_long(long(tries)[(tries | (np.arange(4) == 0)).ravel()], **FOUR)
    with pytest.raises(ValueError, match=r"of the 4 planned scores.*mapping by model.*worst-case.*omit"):
        sp.mean_interval(scores)
    found = sp.mean_interval(scores, nan_policy="worst-case")
    assert (found.lower < 0.5).all() and (found.upper > 0.5).all()
    for table in scores.values, scores.to_frame(), np.asarray(scores):
        assert_array_equal(np.isnan(table), ~tries[:, :, 1:].all(2))


def test_repeats_may_differ_by_model_or_by_item(right):
    frame = long(right, run=np.tile(range(4), 180))
    by_model = {"a": 4, "b": 1, "c": 2, "unused": 9}
    for repeats in by_model, pd.Series(by_model):
        scores = sp.from_long(frame[frame.run < frame.model.map(by_model)], **KEYS, repeats=repeats)
        assert_array_equal(scores.values.T, [right[:, j, :k].mean(1) for j, k in enumerate([4, 1, 2])])
    frame["planned"] = 1 + frame.item % 4
    scores = sp.from_long(frame[frame.run < frame.planned], **KEYS, repeats="planned")
    assert_array_equal(scores.values, [right[i, :, : 1 + i % 4].mean(1) for i in range(60)])


@pytest.mark.parametrize(
    ("repeats", "message"),
    [
        (0, "repeats must be at least 1"),
        (2.5, "repeats must be an integer"),
        (True, "repeats must be an integer"),
        ({"a": 4}, "no number for model 'b'"),
        (dict.fromkeys("abc", -1), r"repeats\['a'\] must be at least 1"),
        ("n", "repeats='n' is not a column"),
        ([4], "repeats must be the name of a column"),
        ("run", "another number for the same model and item"),
        ("half", "whole number"),
        ("model", "repeats column 'model' must hold real numbers"),
    ],
)
def test_bad_repeats(right, repeats, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sp.from_long(long(right, run=np.tile(range(4, 8), 180), half=4.5), **KEYS, repeats=repeats)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": ["a", None]}, "the model column 'model' has a missing label at row 1"),
        ({"item": [1]}, "has 1 rows, but there are 2 scores"),
        ({"score": [1, np.inf]}, "infinite entry"),
        ({"score": ["pass", "fail"]}, "must hold real numbers"),
        ({"score": []}, "is empty"),
    ],
)
def test_bad_columns(change, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sp.from_long({"model": ["a", "a"], "item": [1, 2], "score": [1, 0]} | change, **KEYS)


def test_bad_frames(right):
    with pytest.raises(ValueError, match="item='id' is not a column of frame; its columns are 'model', 'item'"):
        sp.from_long(long(right), model="model", item="id", score="score")
    with pytest.raises(TypeError, match="run a lazy query first"):
        sp.from_long(pl.from_pandas(long(right)).lazy(), **KEYS)


@pytest.mark.parametrize(
    "form", [pd.DataFrame, pl.from_pandas, lambda frame: frame.to_dict("records"), lambda frame: frame.assign(model=1)]
)
def test_a_long_frame_passed_as_a_table_names_from_long(right, form):
    with pytest.raises((TypeError, ValueError), match="from_long"):
        sp.simultaneous_bounds(form(long(right)))


@pytest.mark.parametrize(
    "call", [lambda scores: sp.winner(scores, higher_is_better=True), lambda scores: sp.quantile_interval(scores, 0.95)]
)
def test_the_advice_to_omit_an_absent_item_states_its_condition(call):
    runs = pd.DataFrame({"model": ["a", "a", "b"], "item": [0, 1, 0], "score": [True, False, True]})
    with pytest.raises(ValueError, match=r"if being missing does not depend on the value.*omit"):
        call(sp.from_long(runs, model="model", item="item", score="score"))


def test_repeats_clipped_in_a_narrow_type(rng):
    narrow = np.float32(np.minimum(rng.random((50, 2, 4)), 0.3))
    found = sp.mean_interval(sp.from_long(long(narrow), **FOUR), support=(0, 0.3))
    assert_allclose(found.lower, sp.mean_interval(np.minimum(narrow.mean(2, float), 0.3), support=(0, 0.3)).lower)
