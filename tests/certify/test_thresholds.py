import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import suprema as sp


def scored(rng, n):
    labels = rng.random(n) < 0.4
    return labels, rng.normal(2.0 * labels)


@pytest.mark.parametrize("decimals", [0, 1, 9])
@pytest.mark.parametrize("n", [40, 400, 10_000])
@pytest.mark.parametrize("scale", [np.asarray, special.expit])
def test_precision_agrees_with_a_plain_binomial_test_of_each_threshold(rng, n, decimals, scale):
    labels, scores = scored(rng, n)
    scores, n_ranks = scale(scores - 1).round(decimals), max(50, math.isqrt(n))

    def pvalue(t):
        return stats.binom.cdf((~labels[scores > t]).sum(), (scores > t).sum(), 0.3)

    first = math.ceil(math.log(0.075 / n_ranks) / math.log(0.7))
    ranks = np.rint(np.linspace(first**0.5, (n - 1) ** 0.5, n_ranks) ** 2).astype(int)
    certified, level = {t for t in np.sort(scores)[::-1][ranks] if pvalue(t) <= 0.075 / n_ranks}, 0
    for t in np.arange(100)[::-1] / 100:
        level += 0.025 / 100
        if pvalue(t) <= level:
            certified.add(t)
        else:
            level = 0
    result = sp.choose_threshold(labels, scores, "precision", 0.7, alpha=0.1)
    assert set(result.to_frame().query("certified").threshold) == certified
    assert result.threshold == min(certified, default=None)
    assert certified or n <= 400
    if certified:
        accepted = result.predict(scores)
        assert (result.precision, result.recall) == (labels[accepted].mean(), accepted[labels].mean())


def test_known_ranks_for_a_recall():
    # 0.95^59 < 0.05 < 0.95^58, and P(Binomial(100, 0.1) < 5) = 0.024 while P(... < 6) = 0.058.
    assert sp.choose_threshold(np.ones(59), np.arange(1, 60), "recall", 0.95).threshold == 0
    assert sp.choose_threshold(np.ones(58), np.arange(1, 59), "recall", 0.95).threshold == -np.inf
    assert sp.choose_threshold(np.ones(100), np.arange(1.0, 101), "recall", 0.9).threshold == np.nextafter(5, 0)


@pytest.mark.parametrize("chances", [[0.31, 0.2, 0.49], [0.05, 0.26, 0.69], [0.1, 0.8, 0.1]])
def test_recall_coverage_by_enumeration_with_ties(chances):
    values, rates = np.float32([0.1, 0.2, 0.3]), []
    for n in (1, 3, 8, 12):
        rates.append(0.0)
        for drawn in itertools.combinations_with_replacement(range(3), n):
            result = sp.choose_threshold(np.ones(n), values[list(drawn)], "recall", 0.7, alpha=0.35)
            if (values > result.threshold) @ np.array(chances) < 0.7:
                rates[-1] += stats.multinomial.pmf(np.bincount(drawn, minlength=3), n, chances)
    assert max(rates) <= 0.35
    assert max(rates) > 0.3 or chances[1] == 0.8


@pytest.mark.parametrize(("n", "n_values"), [(12, 3), (150, 4), (150, 1000)])
def test_precision_coverage_when_every_threshold_falls_just_short(rng, n, n_values):
    def certifies():
        labels, scores = rng.random(n) < 0.499, rng.integers(n_values, size=n) / n_values
        return sp.choose_threshold(labels, scores, "precision", 0.5, alpha=0.5).threshold is not None

    # Neighbouring tests are correlated, so the rate is far below alpha. A limit of alpha itself would miss faults.
    assert np.mean([certifies() for _ in range(300)]) <= 0.15


def test_a_precision_that_falls_at_the_top_is_not_certified_there():
    scores = np.arange(2000)
    result = sp.choose_threshold((scores >= 500) & (scores < 1900), scores, "precision", 0.8)
    assert result.curve.certified.any() and not result.curve.certified[-1]


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f4", "f8", np.longdouble, "u1", "i1", "i8", "u8", "?"])
def test_the_recall_threshold_keeps_tied_scores_in_their_own_dtype(dtype):
    kind = np.dtype(dtype).kind
    if kind == "f":
        values = [0, np.dtype(dtype).type(1) / 10, np.finfo("f8" if dtype is np.longdouble else dtype).min]
    else:
        values = [0, 1] if kind == "b" else [np.iinfo(dtype).min, np.iinfo(dtype).max]
    for value in values:
        scores = np.full(100, value, dtype)
        result = sp.choose_threshold(np.ones(100), scores, "recall", 0.9)
        assert (scores > result.threshold).all() and result.predict(scores).all()
        assert f"score > {result.threshold}" in repr(result)
        if kind == "f" and value == 0:
            assert not result.predict(scores - 0.001).any()


def test_predict_does_not_round_the_threshold():
    result = sp.choose_threshold(np.ones(100), np.full(100, 0.5), "recall", 0.9)
    assert result.predict(np.float32([0.5, 0.4])).tolist() == [True, False]


def test_empty_classes_and_constant_scores_do_not_stop_the_call():
    assert sp.choose_threshold(np.zeros(99), range(99), "precision", 0.5).threshold is None
    assert sp.choose_threshold(np.ones(99), range(99), "precision", 0.5).threshold == 0
    assert sp.choose_threshold([1], [3], "precision", 0.5).to_frame().empty
    trivial = sp.choose_threshold(np.zeros(99), range(99), "recall", 0.5)
    assert trivial.threshold == -np.inf and trivial.predict([-1e300]).all() and "every row" in repr(trivial)
    nothing = sp.choose_threshold(np.ones(99), np.zeros(99), "precision", 0.5)  # no candidate accepts a row
    assert nothing.threshold is None and "None could be certified" in repr(nothing)
    with pytest.raises(ValueError, match="no threshold was certified"):
        nothing.predict([1.0])


def test_text_labels_are_matched_by_index_and_the_scores_are_untouched(rng):
    labels, scores = scored(rng, 500)
    before, text = scores.copy(), pd.Series(np.where(labels, "spam", "ham")).sample(frac=1, random_state=0)
    expected = sp.choose_threshold(labels, scores, "precision", 0.8).threshold
    assert expected is not None
    assert (
        sp.choose_threshold(text, pd.Series(scores).rename_axis("id"), "precision", 0.8, positive="spam").threshold
        == expected
    )
    np.testing.assert_array_equal(scores, before)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": [0, 1, 2]}, "say which class"),
        ({"scores": [0, np.nan, 1]}, "NaN or missing entry at row 1"),
        ({"scores": np.ones((3, 2))}, "predict_proba"),
        ({"target": 1}, "target must be above 0 and below 1"),
        ({"metric": "f1"}, "metric must be one of"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        sp.choose_threshold(**{"labels": [0, 1, 1], "scores": [1, 2, 3], "metric": "recall", "target": 0.5} | options)


def test_predict_refuses_a_missing_score():
    with pytest.raises(ValueError, match="NaN or missing"):
        sp.choose_threshold([1], [1], "recall", 0.5).predict([np.nan])


@pytest.mark.parametrize(("metric", "n"), [("precision", 500), ("recall", 500), ("precision", 5)])
def test_plot_marks_the_threshold_chosen(rng, metric, n):
    from matplotlib.figure import Figure

    result = sp.choose_threshold(*scored(rng, n), metric, 0.8)
    ax = sp.plot.precision_recall(result, ax=Figure().subplots())
    stars = [line.get_xydata().tolist() for line in ax.lines if line.get_marker() == "*"]
    assert stars == ([[[result.recall, result.precision]]] if n > 5 else [])


@pytest.mark.parametrize("n_lowest", [3, 50])
def test_a_recall_counts_the_positives_that_score_minus_infinity(n_lowest):
    scores = np.append(np.full(n_lowest, -np.inf), np.arange(200.0))
    rule = sp.choose_threshold(np.ones(len(scores)), scores, "recall", 0.9)
    twin = sp.choose_threshold(np.ones(len(scores)), np.maximum(scores, -9), "recall", 0.9)
    assert (rule.predict(scores) == twin.predict(np.maximum(scores, -9))).all()
    assert rule.recall == rule.predict(scores).mean() > 0.9
    assert rule.curve.n_accepted.tolist() == twin.curve.n_accepted.tolist()
    assert rule.curve.certified.tolist() == twin.curve.certified.tolist()
    assert ("or equal" in repr(rule)) == (n_lowest == 50)


def test_a_precision_may_reject_only_minus_infinity():
    scores = np.repeat([-np.inf, -1, np.inf], 100)
    rule = sp.choose_threshold(scores > -np.inf, scores, "precision", 0.8)
    assert rule.predict([-np.inf, -1, np.inf]).tolist() == [False, True, True]
    assert "every row" not in repr(rule)
