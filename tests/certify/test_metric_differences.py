"""metric_interval with a baseline, and with several classes."""

from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import multisets, worst_miss
from known_answers.theory import gaffke
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.optimize import brentq
from sklearn import metrics

import suprema as sp
from suprema._core.parallel import Schedule
from suprema.certify._classifiers.differences import Pair
from suprema.certify._classifiers.rates import rate_limits

KINDS = np.array([[k >> 2, k >> 1 & 1, k & 1] for k in range(8)], bool)  # the label, the model and the baseline
COUNTS = [50, 5, 5, 5, 5, 2, 12, 30]


def limits(result):
    return np.array([result.estimate, result.lower, result.upper])


def paired(counts, metric="f1", **options):
    t, p, q = np.repeat(KINDS, counts, axis=0).T
    return sp.metric_interval(t, {"new": p, "old": q}, metric, baseline="old", **options)


def f1_gap(law):
    t, p, q = KINDS.T * 1
    return 2 * (law @ (t * p)) / (law @ (t + p)) - 2 * (law @ (t * q)) / (law @ (t + q))


def by_the_theorem(counts, alpha, n_sides):
    """The p-value of "the difference is at most r", as a function of r, with the range for `alpha`."""
    t, p, q = KINDS.T * 1
    rates = [stats.binomtest((t & each) @ counts, (t | each) @ counts) for each in (p, q)]
    ends = np.array([rate.proportion_ci(1 - 2 * alpha / 100) for rate in rates])
    cuts = np.linspace(*(2 * ends / (1 + ends)).mean(axis=0), 33)
    numerators = (t - cuts[:, None] / 2) * (p - q)
    pieces = np.minimum(numerators[1:], numerators[:-1])

    def pvalue(r):
        gaps = pieces - r * (2 * t + p + q) / 4
        return max(gaffke(np.repeat(gap - gap.min(), counts), -gap.min()) for gap in gaps) * n_sides / 0.96

    return pvalue


def test_known_answers():
    assert_allclose(limits(paired([0] * 7 + [20])), [[0, 0], [-0.1055, 0], [0.1055, 0]], atol=1e-3)
    assert_allclose(limits(paired(COUNTS))[:, 0], [0.1284, 0.0009, 0.2781], atol=1e-3)


@pytest.mark.parametrize(("side", "n_sides"), [("lower", 1), ("two-sided", 2)])
@pytest.mark.parametrize("counts", [[3, 1, 0, 2, 1, 0, 9, 6], [0, 5, 1, 0, 0, 1, 2, 3]])
def test_limit_and_pvalue_are_those_of_the_theorem(counts, side, n_sides):
    found = paired(counts, alpha=0.3, side=side, prespecified=True)
    pvalue = by_the_theorem(np.array(counts), 0.3, n_sides)
    exact = brentq(lambda r: pvalue(r) - 0.3, -0.5, found.estimate[0], xtol=1e-9)
    assert 0 <= exact - found.lower[0] <= 0.007 * (found.estimate[0] - exact)
    # A p-value P must exceed that for the range at P. It is near the least such number, or uses the range at 0.05.
    assert 0.9 <= by_the_theorem(np.array(counts), min(found.pvalues[0], 0.05), n_sides)(0) / found.pvalues[0] <= 1


def test_every_piece_is_searched(monkeypatch):
    """Even where the least limit is not at an end."""
    expected, numerators = limits(paired(COUNTS)), Pair._numerators
    monkeypatch.setattr(Pair, "_numerators", lambda self, u: np.roll(numerators(self, u), 9, axis=0))
    assert_allclose(limits(paired(COUNTS)), expected, atol=1e-3)


def test_the_pieces_hold_the_range_in_exact_arithmetic(rng):
    t, p, q = KINDS.T * 1
    for counts in rng.integers(1, 99, (30, 8)):
        _, *ends = rate_limits((t & [p, q]) @ counts, (t | [p, q]) @ counts, "recall", 3 - np.log(0.01), "two-sided")
        numerators = Pair(counts, Schedule())._numerators(3)
        for rates, piece in zip(ends, numerators[[0, -1]], strict=True):
            f = sum(Fraction(rate) / (1 + Fraction(rate)) for rate in rates)
            assert (piece.astype(object) <= (t.astype(object) - f / 2) * (p - q)).all()


def test_coverage_by_enumeration():
    """Without rows that no model and no label calls positive, which change nothing."""
    counts = np.insert(multisets(7, 4)[1], 0, 0, axis=1)
    results = [paired(each, alpha=0.4, side="lower", prespecified=True) for each in counts]
    lower, pvalues = np.array([(each.lower[0], each.pvalues[0]) for each in results]).T
    assert_array_equal(lower > 0, pvalues <= 0.4)
    assert 0.15 < worst_miss(counts[:, 1:], lambda law: lower > f1_gap(np.append(0, law))) <= 0.4
    assert_array_equal(limits(paired([0, *COUNTS[1:]])), limits(paired(COUNTS)))


@pytest.mark.parametrize("side", ["lower", "upper", "two-sided"])
def test_interval_and_pvalue_agree(rng, side):
    for counts in rng.integers(0, 15, (25, 8)):
        for alpha in 0.3, *(min(0.5, paired(counts, side=side).pvalues[0] * step) for step in (0.9999, 1.0001)):
            found = paired(counts, alpha=alpha, side=side)
            assert (found.pvalues[0] <= alpha) == (found.lower[0] > 0 or found.upper[0] < 0)


def test_a_clear_lead_on_few_positives_gets_a_small_pvalue():
    found = paired([0, 990, 0, 0, 0, 0, 0, 10])
    assert found.pvalues[0] < 1e-10
    assert found.lower[0] == pytest.approx(0.592, abs=2e-3)


def test_swapping_the_models_negates_the_interval():
    t, p, q = np.repeat(KINDS, COUNTS, axis=0).T
    found, swapped = paired(COUNTS), sp.metric_interval(t, {"new": q, "old": p}, "f1", baseline="old")
    assert_array_equal(limits(swapped), -limits(found)[[0, 2, 1]])
    assert_array_equal(swapped.pvalues, found.pvalues)


@pytest.mark.parametrize(
    ("side", "prespecified", "n_pairs"),
    [("two-sided", True, 2), ("two-sided", False, 3), ("lower", True, 2), ("lower", False, 6)],
)
def test_alpha_is_shared_as_in_compare(side, prespecified, n_pairs):
    t, p, q = np.repeat(KINDS, COUNTS, axis=0).T
    models, options = {"new": p, "old": q, "none": ~t}, {"side": side, "prespecified": prespecified}
    found = sp.metric_interval(t, models, "f1", baseline="old", **options)
    alone = paired(COUNTS, alpha=0.05 / n_pairs, side=side, prespecified=True)
    assert_allclose(limits(found)[:, :2], limits(alone), atol=1e-9)
    assert found.pvalues[0] == pytest.approx(alone.pvalues[0] * (n_pairs - (side == "two-sided")))  # Holm's step
    recall = sp.metric_interval(t, models, "recall", baseline="old", **options)
    expected = sp.compare({name: column[t] for name, column in models.items()}, "old", **options)
    assert_array_equal(recall.to_frame(), expected.to_frame())


@pytest.mark.parametrize("metric", ["f1", "recall"])
def test_no_positive_rows(metric):
    found = paired([5, 0, 0, 0, 0, 0, 0, 0], metric)
    assert_array_equal(found.to_frame(), [[np.nan, -1, 1, 1], [0, 0, 0, 1]])
    assert "no estimate" in repr(found)


def test_prints_and_plots():
    found = paired(COUNTS)
    assert repr(found).startswith("Limits on the F1 minus that of column old: 114 rows")
    assert [0, 0] in [list(line.get_xdata()) for line in sp.plot.intervals(found).lines if line.get_linestyle() == "--"]


# Several classes.

PEERS = {"precision": metrics.precision_score, "recall": metrics.recall_score, "f1": metrics.f1_score}
NAMES = np.array(["cat", "dog", "eel", "fox"])


def classified(rng, n=300):
    labels = rng.choice(4, n, p=[0.1, 0.2, 0.3, 0.4])
    return labels, np.where(rng.random((n, 2)) < [0.9, 0.6], labels[:, None], rng.integers(4, size=(n, 2)))


@pytest.mark.parametrize("metric", PEERS)
@pytest.mark.parametrize("positive", range(4))
def test_one_class_against_the_rest(rng, metric, positive):
    labels, predicted = classified(rng)
    expected = limits(sp.metric_interval(labels == positive, predicted == positive, metric))
    for given in (labels, predicted, positive), (labels, predicted == positive, positive):
        assert_array_equal(limits(sp.metric_interval(*given[:2], metric, positive=given[2])), expected)
    found = sp.metric_interval(NAMES[labels], NAMES[predicted], metric, positive=NAMES[positive])
    assert_array_equal(limits(found), expected)


@pytest.mark.parametrize("metric", PEERS)
def test_macro_estimates_are_scikit_learns_in_any_coding(rng, metric):
    labels, predicted = classified(rng)
    found = sp.metric_interval(labels, predicted, metric, average="macro")
    assert_allclose(found.estimate, [PEERS[metric](labels, each, average="macro") for each in predicted.T])
    frame = pd.DataFrame(NAMES[predicted], columns=["a", "b"]).rename_axis("id")
    for given in (
        (pd.Series(NAMES[labels], dtype="category").rename_axis("id")[::-1], frame),
        (pl.Series(NAMES[labels], dtype=pl.Enum(NAMES)), pl.DataFrame(frame.to_dict("list"))),
        (NAMES[labels].tolist(), NAMES[predicted]),
        (pd.Series(10 - labels, dtype="category"), 10.0 - predicted),
    ):
        assert_allclose(limits(sp.metric_interval(*given, metric, average="macro")), limits(found), atol=1e-4)


@pytest.mark.parametrize("side", ["lower", "upper", "two-sided"])
def test_macro_limits_are_those_of_strata_or_of_a_union(rng, side):
    labels, predicted = classified(rng)
    macro = {key: limits(sp.metric_interval(labels, predicted, key, average="macro", side=side))[:, 0] for key in PEERS}
    for metric, strata in ("recall", labels), ("precision", predicted[:, 0]):
        expected = sp.mean_interval(labels == predicted[:, 0], strata=strata, side=side, alpha=0.025)
        assert_allclose(macro[metric], [expected.mean, expected.lower, expected.upper], atol=1e-4)
    each = [sp.metric_interval(labels, predicted, "f1", positive=k, side=side, alpha=0.05 / 4) for k in range(4)]
    assert_allclose(macro["f1"], np.mean([limits(one)[:, 0] for one in each], axis=0))


def test_a_class_with_no_rows_could_have_any_recall(rng):
    labels, predicted = classified(rng)
    predicted = np.where(predicted[:, 0] == labels, labels, 4)
    declared = sp.metric_interval(pd.Series(labels, dtype="category"), predicted, "recall", average="macro")
    assert declared.estimate == pytest.approx(np.mean([np.mean(predicted[labels == k] == k) for k in range(4)]))
    for given in labels, pd.Series(pd.Categorical(labels, range(5))):
        found = sp.metric_interval(given, predicted, "recall", average="macro")
        assert_allclose(limits(found), [declared.estimate, 0.8 * declared.lower, 0.8 * declared.upper + 0.2])
        assert "undefined" in repr(found)
    assert sp.metric_interval([True] * 99, [True] * 99, "recall", average="macro").lower < 0.5
    never = sp.metric_interval(pd.Series(labels, dtype="category"), labels + 9, "precision", average="macro")
    assert_array_equal(limits(never), [np.nan, 0, 1])


@pytest.mark.parametrize("metric", PEERS)
def test_macro_coverage_by_enumeration(metric):
    samples, counts = multisets(4, 7)
    given = ((pd.Series(pd.Categorical(each // 2, [0, 1])), each % 2) for each in samples)
    _, lower, upper = np.transpose(
        [limits(sp.metric_interval(*each, metric, average="macro", alpha=0.5)) for each in given]
    )

    def misses(law):
        matrix = law.reshape(2, 2)
        totals = {"precision": matrix.sum(0), "recall": matrix.sum(1), "f1": (matrix.sum(0) + matrix.sum(1)) / 2}
        truth = np.mean(matrix.diagonal() / totals[metric])
        return (lower > truth) | (upper < truth)

    assert 0.02 < worst_miss(counts, misses) <= 0.5


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        ({"a": [0, 1, 2], "b": [0, 1, 1]}, {"baseline": "c", "positive": 1}, "the columns are 'a', 'b'"),
        ({"a": [0, 1, 2], "b": [0, 1, 1]}, {"baseline": "a", "positive": 1, "metric": "precision"}, "no theorem"),
        ({"a": [0, 1, 2], "b": [0, 1, 1]}, {"baseline": "a", "average": "macro"}, "cannot be combined"),
        ({"a": [0, 1, 2], "b": [0, 1, 1]}, {"baseline": np.ones(3), "positive": 1}, "the name of one of"),
        ([0, 1, 2], {"baseline": 0, "positive": 1}, "the name of one of"),
        ([0, 1, 2], {"prespecified": True, "positive": 1}, "name one with baseline="),
        ([0, 1, 2], {"average": "macro", "positive": 1}, "cannot be combined"),
        ([0, 1, 2], {"average": "macro", "metric": "auc"}, "cannot be combined"),
        ([0, 1, 2], {"average": "micro"}, "average must be one of"),
        ([0.2, 1, 2], {"average": "macro"}, "written like the labels"),
        ([True, True, False], {"average": "macro"}, "written like the labels"),
        ([0, 1, 2], {"average": "macro", "labels": ["a", "b", "c"]}, "written like the labels"),
        ([0, 1, 2], {"positive": "a", "labels": ["a", "b", "c"]}, "written like the labels"),
        ([0.2, 1, 2], {"positive": 2}, "scores > threshold"),
        ([0, 1, 2], {"positive": 3}, "positive is 3"),
    ],
)
def test_refusals(scores, options, message):
    with pytest.raises(ValueError, match=message):
        sp.metric_interval(**{"labels": [0, 1, 2], "scores": scores, "metric": "f1"} | options)
