import itertools
import math

import numpy as np
import pandas as pd
import pytest
from helpers import assert_rate_at_most, multisets
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import metrics

import suprema as sp
from suprema import reference
from suprema.certify._classifiers import metrics as auc

RNG = np.random.default_rng(0)
PEERS = {
    "precision": metrics.precision_score,
    "recall": metrics.recall_score,
    "f1": metrics.f1_score,
    "auc": metrics.roc_auc_score,
}


def limits(result):
    return np.array([result.estimate, result.lower, result.upper])


def auc_of(positives, negatives, **options):
    labels = np.arange(len(positives) + len(negatives)) < len(positives)
    return sp.metric_interval(labels, np.concatenate([positives, negatives]), "auc", **options)


def test_known_answers():
    labels, predicted = np.repeat([[1, 0, 1, 0], [1, 1, 0, 0]], [80, 10, 20, 55], axis=1)
    assert_allclose(limits(sp.metric_interval(labels, predicted, "f1"))[1:], [0.776076, 0.893701], atol=1e-6)
    assert auc_of(np.arange(10) + 20, range(15), side="lower").lower == pytest.approx(0.05**0.1)
    assert_allclose(limits(auc_of(range(10, 30), range(20), alpha=0.1))[1:], [0.714867, 0.957949], atol=1e-6)


@pytest.mark.parametrize("metric", PEERS)
@pytest.mark.parametrize("share", [0.2, 0.7])
def test_estimates_are_scikit_learns_and_models_share_alpha(metric, share):
    labels = pd.Series(RNG.random(300) < share).rename_axis("id")
    scores = pd.DataFrame({k: (RNG.normal(size=300) + k * labels).round() for k in (-9, 0, 1, 3)})
    scores = scores if metric == "auc" else scores > 0
    together = sp.metric_interval(labels.sample(frac=1, random_state=0), scores, metric)
    assert_allclose(together.estimate, [PEERS[metric](labels, scores[k]) for k in scores])
    alone = [limits(sp.metric_interval(labels, scores[k], metric, alpha=0.05 / 4)) for k in scores]
    assert_allclose(together.to_frame().loc[list(scores)], alone, atol=1e-8)


@pytest.mark.parametrize("metric", ["precision", "recall", "f1"])
@pytest.mark.parametrize("n", [1, 7])
def test_coverage_of_rates_by_enumeration(metric, n):
    samples, counts = multisets(4, n)
    _, lower, upper = np.transpose([limits(sp.metric_interval(x // 2, x % 2, metric, alpha=0.5)) for x in samples])
    for masses in RNG.dirichlet([1] * 4, 100):
        (_, fp, fn, tp), chances = masses, stats.multinomial.pmf(counts, n, masses)
        truth = tp / (tp + {"precision": fp, "recall": fn, "f1": (fp + fn) / 2}[metric])
        assert max(chances[lower > truth].sum(), chances[upper < truth].sum()) <= 0.3


@pytest.mark.parametrize(("n_positive", "n_negative"), [(1, 1), (2, 5), (4, 3)])
def test_coverage_of_auc_by_enumeration_with_ties(n_positive, n_negative):
    (positives, positive_counts), (negatives, negative_counts) = multisets(3, n_positive), multisets(3, n_negative)
    table = np.transpose([np.concatenate(pair) for pair in itertools.product(positives, negatives)])
    level, m = 0.4, table.shape[1]
    ordered = [(np.sign(x[:n_positive, None] - x[n_positive:]) + 1) / 2 for x in table.T]
    wins = np.sort([each.sum(axis=int(n_positive <= n_negative)) for each in ordered])
    lower, worst = auc.auc_lower_limits(wins, max(n_positive, n_negative), -math.log(level)), 0
    assert lower[m // 2] == pytest.approx(
        auc_of(*np.split(table[:, m // 2], [n_positive]), alpha=level, side="lower").lower
    )
    for p, q in RNG.dirichlet([0.4] * 3, (300, 2)):
        chances = np.outer(
            stats.multinomial.pmf(positive_counts, n_positive, p), stats.multinomial.pmf(negative_counts, n_negative, q)
        )
        worst = max(worst, chances.ravel()[lower > p @ (np.cumsum(q) - q / 2)].sum())
    assert level / 3 < worst <= level


def test_coverage_of_auc_for_continuous_scores():
    scores = RNG.normal(size=(2000, 30, 1)) * 2 + 2 > RNG.normal(size=(2000, 1, 50))
    wins, truth = np.sort(scores.sum(axis=2)).astype(float), stats.norm.cdf(2 / math.sqrt(5))
    assert_rate_at_most(auc.auc_lower_limits(wins, 50, -math.log(0.4)) > truth, 0.4)
    assert_rate_at_most(1 - auc.auc_lower_limits(50 - wins[:, ::-1], 50, -math.log(0.4)) < truth, 0.4)


@pytest.mark.parametrize(("n_positive", "n_negative", "shift"), [(12, 30, 1), (40, 9, 2), (150, 200, 1), (200, 200, 4)])
def test_auc_against_the_twin(n_positive, n_negative, shift):
    positives, negatives = (RNG.normal(size=n_positive) + shift).round(1), RNG.normal(size=n_negative).round(1)
    result, tried = auc_of(positives, negatives), np.unique(np.geomspace(0.9, 40_000, 40).astype(int))
    tried = np.union1d(tried, n_positive + np.arange(-20, 20, 2)).clip(0)  # few wins need about a dummy for each row
    lower = max(reference.auc_lower(positives, negatives, 0.025, x) for x in tried)
    upper = 1 - max(reference.auc_lower(-positives, -negatives, 0.025, x) for x in tried)
    assert_allclose([result.lower, result.upper], [lower, upper], atol=0.01 * (upper - lower))


def test_cutting_the_law_of_partners_changes_nothing(monkeypatch):
    scores = RNG.normal(size=(2, 3000)) + np.array([[3], [0]])
    cut = limits(auc_of(*scores))
    monkeypatch.setattr(auc, "TAIL_REACH", 1000)
    assert_allclose(cut, limits(auc_of(*scores)), atol=1e-10)


def test_auc_keeps_large_integers_apart():
    positives, negatives = np.arange(10, 30), np.arange(20)
    assert_array_equal(limits(auc_of(positives + 2**62, negatives + 2**62)), limits(auc_of(positives, negatives)))


@pytest.mark.parametrize("alpha", [1e-300, 0.5])
def test_extreme_levels(alpha):
    estimate, lower, upper = limits(auc_of(RNG.random(900) + 0.5, RNG.random(900), alpha=alpha, side="lower"))
    assert 0 < lower <= estimate < upper == 1


@pytest.mark.parametrize(
    ("labels", "metric"), [([0, 0], "auc"), ([1, 1], "auc"), ([0, 0], "recall"), ([0, 1], "precision"), ([0, 0], "f1")]
)
def test_an_undefined_metric_gets_the_trivial_interval(labels, metric):
    result = sp.metric_interval(labels, [0, 0], metric)
    assert_array_equal(limits(result), [np.nan, 0, 1])
    assert "there is no estimate" in repr(result)


def test_infinite_scores_are_ranked_like_any_others():
    labels, scores = np.arange(60) % 2, np.random.default_rng(0).integers(-3, 4, 60)
    infinite = np.where(abs(scores) == 3, np.copysign(np.inf, scores), scores)
    assert_array_equal(*(limits(sp.metric_interval(labels, each, "auc")) for each in (infinite, scores)))
    with pytest.raises(ValueError, match="missing entry at row 1"):
        sp.metric_interval([0, 1], [-np.inf, np.nan], "auc")
