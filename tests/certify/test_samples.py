"""compare_samples, corrected_mean, and the slices and the bootstrap of mean_interval."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import suprema as sp

UNBOUNDED = {"method": "bootstrap", "support": (-np.inf, np.inf), "rng": 0}


def figures(result):
    return np.array(
        [result.mean, result.lower, result.upper, *([result.pvalues] if hasattr(result, "pvalues") else [])]
    )


@pytest.fixture
def arms(rng):
    return {"a": rng.random(300), "b": rng.random(200) ** 0.7, "c": rng.random(90)}


def long_form(arms):
    return pd.DataFrame([(name, x) for name, column in arms.items() for x in column], columns=["arm", "x"])


@pytest.mark.parametrize("relative", [False, True])
def test_a_dict_and_labels_give_one_result(arms, relative):
    expected, rows = sp.compare_samples(arms, "a", relative=relative), long_form(arms).rename_axis("id")
    for found in (
        sp.compare_samples(rows["x"], "a", by=rows["arm"].sample(frac=1, random_state=0), relative=relative),
        sp.compare_samples(pl.Series(rows["x"]), "a", by=rows["arm"].tolist(), relative=relative),
        sp.compare_samples({name: pd.Series(x) for name, x in arms.items()}, "a", relative=relative),
    ):
        assert_array_equal(figures(found), figures(expected))
        assert repr(pickle.loads(pickle.dumps(found))) == repr(expected)
    assert expected.to_frame().index.tolist() == ["a", "b", "c"]
    assert (expected.n_rows.tolist(), expected.n_samples) == ([300, 200, 90], 590)
    assert figures(expected)[:, 0].tolist() == [0, 0, 0, 1]
    assert repr(expected).startswith("Lifts over sample a" if relative else "Differences from sample a")


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64])
def test_small_integer_labels_are_in_the_order_in_which_they_appear(rng, dtype):
    x, by = rng.random(60), rng.choice([7, 0, 3], 60).astype(dtype)
    found, expected = sp.mean_interval(x, by=by), sp.mean_interval(x, by=by.tolist())
    assert found.names == expected.names == tuple(dict.fromkeys(by.tolist()))
    assert_array_equal(figures(found), figures(expected))


def test_the_support_only_rescales(arms):
    found = sp.compare_samples({name: 7 * x - 3 for name, x in arms.items()}, "a", support=(-3, 4))
    assert_allclose(figures(found), figures(sp.compare_samples(arms, "a")) * [[7], [7], [7], [1]], rtol=1e-6)
    for scale in 1e-290, 1e290:
        scaled = sp.compare_samples({k: scale * x for k, x in arms.items()}, "a", support=(0, scale), relative=True)
        assert_allclose(figures(scaled), figures(sp.compare_samples(arms, "a", relative=True)), rtol=1e-6)


def test_swapping_two_samples_mirrors_the_result(arms):
    del arms["c"]
    ahead, behind = sp.compare_samples(arms, "a"), sp.compare_samples(arms, "b")
    assert_allclose(
        [ahead.lower[1], ahead.upper[1], ahead.pvalues[1]], [-behind.upper[0], -behind.lower[0], behind.pvalues[0]]
    )
    ahead, behind = (sp.compare_samples(arms, name, relative=True) for name in "ab")
    assert (1 + ahead.lower[1]) * (1 + behind.upper[0]) == pytest.approx(1)


column = st.lists(st.sampled_from([0, 1, 0.5, 1e-300, 1 - 2**-53]) | st.floats(0, 1), min_size=1, max_size=30)


@given(column, column, st.booleans(), st.sampled_from([0.5, 0.05, 1e-300]), st.sampled_from(["lower", "two-sided"]))
def test_limits_hold_the_estimate_and_agree_with_the_pvalue(a, b, relative, alpha, side):
    found = sp.compare_samples({"a": a, "b": b}, "b", relative=relative, alpha=alpha, side=side, prespecified=True)
    mean, lower, upper, pvalue = figures(found)[:, 0]
    assert -1 <= lower <= upper <= (np.inf if relative else 1)
    assert lower <= mean <= upper or "no lift can be estimated" in repr(found)
    assert (pvalue <= alpha) == (lower > 0 or upper < 0)


@pytest.mark.parametrize("n", [20, 1000])
def test_the_limit_reaches_zero_where_alpha_is_the_pvalue(rng, n):
    arms = {"a": rng.random(n) / 2, "b": rng.random(n) / 2 + 2.5 / n**0.75}
    pvalue = sp.compare_samples(arms, "a").pvalues[1]
    assert pvalue < 0.2
    found = sp.compare_samples(arms, "a", alpha=pvalue)
    assert abs(found.lower[1]) < 0.01 * found.mean[1]


@pytest.mark.parametrize(("ones", "sizes"), [((25, 2), (50, 50)), ((20, 0), (50, 50)), ((5, 0), (5, 300))])
def test_samples_whose_boxes_are_far_apart_get_a_small_pvalue(ones, sizes):
    arms = {name: np.arange(n) < k for name, k, n in zip("ab", ones, sizes, strict=True)}
    found = sp.compare_samples(arms, "b")
    assert found.pvalues[0] < 1e-4 and found.lower[0] > 0.2
    assert sp.compare_samples(arms, "b", alpha=found.pvalues[0] * 2).lower[0] > 0


def test_worst_case_strata_spend_alpha_alike_with_no_gaps():
    options = {"x": np.arange(40) % 20 < 12, "strata": np.arange(40) // 20}
    found = sp.mean_interval(**options, nan_policy="worst-case")
    assert (
        found.lower == sp.mean_interval(**options, side="lower", alpha=0.025).lower < sp.mean_interval(**options).lower
    )


def test_a_baseline_of_zeros_has_no_upper_limit_on_the_lift():
    found = sp.compare_samples({"old": [0] * 200, "new": [1, 0] * 100, "none": [0] * 9}, "old", relative=True)
    assert found.lower[1] > 5
    assert (found.lower[2], *found.upper[1:]) == (-1, np.inf, np.inf)
    assert "no lift can be estimated" in repr(found)


def test_gaps(arms):
    gappy = {name: np.r_[x, [np.nan] * 4] for name, x in arms.items()}
    omitted = sp.compare_samples(gappy | {"d": [np.nan]}, "a", nan_policy="omit", prespecified=True)
    expected = sp.compare_samples(arms, "a", prespecified=True, alpha=0.05 * 2 / 3)
    assert_allclose(figures(omitted)[:3, :3], figures(expected)[:3], rtol=1e-3)
    assert (omitted.n_rows[3], omitted.pvalues[3]) == (0, 1)
    assert omitted.lower[3] < -arms["a"].mean() and omitted.upper[3] > 1 - arms["a"].mean()
    worst = sp.compare_samples(gappy, "a", nan_policy="worst-case", prespecified=True)
    assert_allclose(worst.mean, expected.mean)
    for side, end in ("lower", 0), ("upper", 1):
        filled = {name: np.nan_to_num(x, nan=1 - end if name == "a" else end) for name, x in gappy.items()}
        cautious = sp.compare_samples(filled, "a", side=side, alpha=0.025, prespecified=True)
        assert_allclose(getattr(worst, side), getattr(cautious, side))


GROUPED = {"q": [1, 2], "x": [1, 0], "g": [1, 1], "m": ["a", "a"]}


@pytest.mark.parametrize(
    ("samples", "baseline", "options", "message"),
    [
        (np.eye(3), 0, {}, "must be a dict.*use compare$"),
        ({"a": [1]}, "a", {}, "at least two samples"),
        ({}, "a", {}, "at least two samples"),
        ({"old": [1], "new": [0]}, "Old", {}, "did you mean 'old'"),
        ({"a": [1], "b": [0]}, np.ones(2), {}, "baseline must be a name"),
        ({"a": [1], "b": []}, "a", {}, r"samples\['b'\] is empty"),
        ({"a": [1], "b": [0, 2]}, "a", {}, r"samples\['b'\] has 2.0 at row 1, outside the support"),
        ({"a": [1], "b": [0, None]}, "a", {}, "missing entry at row 1"),
        ({"a": [1], "b": np.eye(2)}, "a", {}, "must be one column"),
        ({"a": [1], "b": [0.5]}, "a", {"support": "binary"}, "allows only 0 and 1"),
        ({"a": [1], "b": [0]}, "a", {"support": (-1, 1), "relative": True}, "no negative values"),
        ({"a": [1], "b": [0]}, "a", {"support": (0, np.inf), "side": "lower"}, "finite range"),
        (pd.DataFrame({"x": [1, 0], "arm": ["a", "b"]}), "a", {"by": "arm"}, r"by=frame\['arm'\]"),
        ([1, 0, 2], "a", {"by": list("aab")}, "2.0 at row 2"),
        ([1, 0, 1], "a", {"by": list("ab")}, "by has 2 labels"),
        ([1, 0, 1], "a", {"by": ["a", None, "b"]}, "missing label at row 1"),
    ],
)
def test_bad_samples(samples, baseline, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sp.compare_samples(samples, baseline, **options)


def test_scores_with_groups_are_refused():
    scores = sp.from_long(GROUPED, model="m", item="q", score="x", group="g")
    for call in (
        lambda: sp.compare_samples({"a": scores, "b": [1]}, "a"),
        lambda: sp.corrected_mean(scores, [1, 0]),
        lambda: sp.mean_interval(scores, by=[1, 2]),
    ):
        with pytest.raises(ValueError, match="groups"):
            call()


def test_compare_names_compare_samples():
    x = pd.Series(np.arange(10) % 2)
    for values, baseline, options in (
        ({"a": [1, 0], "b": [1]}, "a", {}),
        ({"a": x[:5], "b": x[5:]}, "a", {}),
        ({"a": x[:4], "b": x[4:]}, "a", {}),
        ([1, 0, 1], [1, 0], {}),
        (x[:5], x[5:], {}),
        ({"a": [1, None], "b": [None, 1]}, "a", {"nan_policy": "omit"}),
    ):
        with pytest.raises(ValueError, match="use compare_samples"):
            sp.compare(values, baseline, **options)


# A judge


@pytest.fixture
def judged(rng):
    truth = rng.random(4000)
    return np.where(rng.random(4000) < 0.05, truth, np.nan), 0.2 + 0.8 * truth


def test_a_biased_judge_narrows_the_interval(judged):
    found, alone = sp.corrected_mean(*judged, weight=1), sp.mean_interval(judged[0], nan_policy="omit")
    assert found.lower < 0.5 < found.upper < found.lower + 0.7 * (alone.upper - alone.lower)
    assert found.labels_alone == (alone.mean, alone.lower, alone.upper)
    assert "labels alone" in repr(found) and "taking the narrower" in found._repr_html_()
    assert found.to_frame().to_numpy().tolist() == [figures(found).tolist()]


def test_the_judge_is_matched_by_label_and_rescaled(judged):
    labels, judge = (pd.Series(1 + 9 * each).rename_axis("id") for each in judged)
    found = sp.corrected_mean(labels, judge[::-1], support=(1, 10))
    assert_allclose(figures(found), 1 + 9 * figures(sp.corrected_mean(*judged)), rtol=1e-6)


def test_a_judge_with_nothing_to_add_leaves_the_labels_alone(judged):
    for found in sp.corrected_mean(*judged, weight=0), sp.corrected_mean(judged[1] / 2, judged[1]):
        assert (*figures(found), found.method) == (*found.labels_alone, "labels alone")


@pytest.mark.parametrize(
    ("labels", "judge", "options", "message"),
    [
        ([1, None], [1, None], {}, "judge has a NaN or missing entry at row 1; drop or fill it$"),
        ([1, None], [1, 2], {}, "judge has 2.0 at row 1"),
        ([3, None], [1, 1], {}, "labels has 3.0 at row 0"),
        ([1], [1, 0], {}, "judge has 2 rows, but labels has 1"),
        ([np.nan, np.nan], [1, 0], {}, "every entry of labels is missing"),
        ([1, None], np.eye(2), {}, "judge must be one column"),
        ([1, None], [1, 0], {"weight": -1}, "weight"),
    ],
)
def test_bad_labels_and_scores(labels, judge, options, message):
    with pytest.raises(ValueError, match=message):
        sp.corrected_mean(labels, judge, **options)


# Slices, and the bootstrap


@pytest.mark.parametrize(
    "options",
    [{}, {"method": "betting"}, {"nan_policy": "omit"}, {"nan_policy": "worst-case"}, {"n_tried": 7}, UNBOUNDED],
)
def test_each_slice_gets_its_share_of_alpha(rng, options):
    table, by = pd.DataFrame(rng.random((300, 2)), columns=["x", "y"]), rng.choice(list("abc"), 300)
    if "nan_policy" in options:
        table.iloc[::9, 0] = np.nan
    found = sp.mean_interval(table, by=by, **options)
    for label in "abc":
        alone = sp.mean_interval(table[by == label], alpha=0.05 / 3, **options)
        assert_allclose(found.to_frame().loc[[(label, "x"), (label, "y")]], alone.to_frame())
        assert found.n_rows[found.names.index((label, "x"))] == table["x"][by == label].count()
    assert (found.alpha, found.n_samples) == (0.05, 300)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([1, 0, 1], {"groups": [1, 2, 3]}, "by cannot be combined"),
        ([1, 0, 1], {"strata": [1, 2, 3]}, "by cannot be combined"),
        ([1, 0, 2], {}, "^x has 2.0 at row 2"),
        ([1, 0, np.inf], UNBOUNDED, "^x has an infinite entry .* at row 2"),
        ([1, 0, 1], UNBOUNDED, "in the slice 'a', .*bootstrap"),
    ],
)
def test_bad_slices(x, options, message):
    with pytest.raises(ValueError, match=message):
        sp.mean_interval(x, by=list("aab"), **options)


def test_the_bootstrap_of_one_mean(rng):
    x = rng.normal(50, 10, 2000)
    found = sp.mean_interval(x, **UNBOUNDED)
    assert (found.method, found.guarantee) == ("bootstrap", "asymptotic")
    assert found.upper - found.lower == pytest.approx(2 * 1.96 * x.std() / np.sqrt(2000), rel=0.06)
    groups = np.arange(2000) // 4
    expected = sp.simultaneous_bounds(x, groups=groups, **UNBOUNDED)
    assert_array_equal(figures(sp.mean_interval(x, groups=groups, **UNBOUNDED)), figures(expected)[:, 0])
    for option in {"nan_policy": "omit"}, {"n_tried": 5}, {"strata": groups}:
        with pytest.raises(ValueError, match="method='bootstrap'"):
            sp.mean_interval(x, **option, **UNBOUNDED)
