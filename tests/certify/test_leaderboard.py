import math
import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import multinomial

import suprema as sp
from suprema import reference
from suprema._kernels import runtime
from suprema.certify._means import leaderboard as pairs
from suprema.certify._multiple import holm, holm_threshold


def board(values, **options):
    return sp.leaderboard(values, **{"higher_is_better": True} | options)


def limits(found):
    return np.array(found._tests.intervals(np.arange(len(found._tests.pvalues)))[1:])


def misranks(found, true_means):
    """Under the tie-break by position."""
    true_rank = 1 + np.argsort(np.argsort(-np.asarray(true_means), kind="stable"))
    return bool(((true_rank < found.best_rank) | (true_rank > found.worst_rank)).any())


def test_known_answers():
    found = board([[1, 0, 0]] * 5 + [[1, 1, 0]] * 6, alpha=0.08)
    assert (found.best_rank.tolist(), found.worst_rank.tolist()) == ([1, 1, 3], [2, 2, 3])
    assert_allclose(found.pairs().pvalue, [4 / 2**5, 6 / 2**11, 5 / 2**6])  # six one-sided claims
    assert found.beats.tolist() == [[False, False, True], [False, False, True], [False] * 3]
    assert board([[1, 0, 0]] * 5 + [[1, 1, 0]] * 6, alpha=0.126).best_rank.tolist() == [1, 2, 3]
    rows = np.arange(500)
    pair = board(np.column_stack([rows < 400, (rows >= 2) & (rows < 412)]), alpha=0.1).pairs().iloc[0]
    assert (pair.model, pair.rival, pair.difference) == (1, 0, 0.02)
    assert 0.99 * 0.00607426254 < pair.lower <= 0.00607426254


@pytest.mark.parametrize(("n", "m"), [(1, 2), (63, 17), (513, 35), (17_000, 3)])
def test_sign_tests_match_their_twin(build, rng, n, m):
    right = rng.random((n, m)) < np.linspace(0.45, 0.55, m)
    tests = board(right)._tests
    assert isinstance(tests, pairs.SignTests)
    assert_allclose(tests.pvalues, reference.pair_sign_pvalues(right), rtol=1e-9)
    first, second = np.triu_indices(m, 1)
    assert_allclose(tests.difference, right.mean(0)[first] - right.mean(0)[second], atol=1e-15)


@pytest.mark.parametrize("gaps", [False, True])
def test_gaffke_tests_match_their_twin(build, rng, gaps):
    values = rng.random((30, 18)) ** np.linspace(0.3, 3, 18)
    if gaps:
        values[rng.random(values.shape) < 0.1] = np.nan
    tests = board(values, nan_policy="omit")._tests
    assert isinstance(tests, pairs.GaffkeTests)
    exact = reference.pair_gaffke_pvalues(values)
    assert (tests.pvalues >= exact).all()
    assert_allclose(tests.pvalues, exact, rtol=2e-3)


@pytest.mark.parametrize("kind", ["floats", "bools"])
def test_limits_are_just_outside_the_exact_ones(rng, kind):
    values = rng.random((25, 3)) ** [0.3, 1, 3]
    values = values if kind == "floats" else values > 0.5
    (lower, upper), exact = limits(board(values)), reference.pair_gaffke_limits(values, math.log(6 / 0.05))
    assert (lower <= exact[0]).all() and (upper >= exact[1]).all()
    assert_allclose([lower, upper], exact, atol=2e-3)


@pytest.mark.parametrize("kind", ["spread", "near-copies", "rare differences"])
def test_a_large_table_makes_the_same_decisions_from_its_sums(monkeypatch, rng, kind):
    n, m = 1700, 12
    values = {
        "spread": rng.random((n, m)) ** np.linspace(0.85, 1.15, m),
        "near-copies": 0.1 + 0.8 * rng.random((n, 1)) + 0.02 * rng.random((n, m)) + np.linspace(0, 0.01, m),
        "rare differences": np.where(rng.random((n, m)) < np.linspace(0, 0.04, m), rng.random((n, m)), 0.0),
    }[kind]
    refined = board(values)
    monkeypatch.setattr(pairs, "MOST_REFINED_ENTRIES", 0)
    quick = board(values)
    assert 0 < quick.beats.sum() < m * (m - 1) / 2
    assert_array_equal(quick.beats, refined.beats)
    widths = np.diff(limits(quick), axis=0) / np.diff(limits(refined), axis=0)
    assert 1 <= widths.min() <= widths.max() < 1.3


LONG_TABLES = {
    "spread": lambda rng, n, m: rng.random((n, m)) ** np.linspace(0.8, 1.2, m),
    "far apart": lambda rng, n, m: rng.random((n, m)) ** np.geomspace(0.02, 50, m),
    "near-copies": lambda rng, n, m: 0.9 * rng.random((n, 1)) + 0.04 * rng.random((n, m)) + np.linspace(0, 0.01, m),
    "copies": lambda rng, n, m: rng.random((n, 3))[:, np.arange(m) % 3],
    "rare differences": lambda rng, n, m: rng.random((n, m)) * (rng.random((n, m)) < np.linspace(0, 0.04, m)),
}


@pytest.mark.parametrize("kind", LONG_TABLES)
def test_four_power_sums_are_nearly_as_good_as_eight(monkeypatch, rng, kind):
    values = LONG_TABLES[kind](rng, 4100, 37)
    four = board(values)
    monkeypatch.setattr(pairs, "FOURTH_ORDER_ROWS", math.inf)
    eight = board(values)
    widths = np.diff(limits(four), axis=0) / np.diff(limits(eight), axis=0)
    assert 0.999 < widths.min() <= widths.max() < 1.01
    assert (widths != 1).any() == (kind != "rare differences")  # those all go on to eight sums
    assert_allclose(four._tests.difference, eight._tests.difference, atol=1e-14)
    assert abs(four.beats.sum() - eight.beats.sum()) <= 1


@pytest.mark.parametrize("kind", LONG_TABLES)
@pytest.mark.parametrize("low", [0, 1e6])
def test_four_power_sums_are_never_inside_the_exact_answers(monkeypatch, rng, kind, low):
    """At a high level, four sums serve for tables that are short enough for the recursion."""
    for name in "MOST_REFINED_ENTRIES", "FOURTH_ORDER_ROWS", "FOURTH_ORDER_COLUMNS":
        monkeypatch.setattr(pairs, name, 0)
    values = low + LONG_TABLES[kind](rng, 900, 4)
    tests = board(values, alpha=0.5, support=(low, low + 1))._tests
    assert (tests.pvalues >= reference.pair_gaffke_pvalues(values - low)).all()
    for first, second, lower, upper in zip(*np.triu_indices(4, 1), tests.lower, tests.upper, strict=True):
        d = values[:, first] - values[:, second]
        assert reference.gaffke_pvalue(1 + d, 1 + lower) <= 0.5 / 12 >= reference.gaffke_pvalue(1 - d, 1 - upper)


def test_four_power_sums_give_equal_bits_for_any_layout_workers_and_build(build, rng):
    values = LONG_TABLES["near-copies"](rng, 4111, 43)
    values[:, :9] = LONG_TABLES["rare differences"](rng, 4111, 9)
    found = [board(form, workers=3).pairs() for form in (values, np.asfortranarray(values), sparse.csr_array(values))]
    runtime.select(runtime.available()[0])
    expected = board(values, workers=1).pairs()
    assert all(each.equals(expected) for each in found)


@pytest.mark.parametrize("kind", ["floats", "bools"])
def test_equal_bits_for_any_layout_and_workers(build, rng, kind):
    values = rng.random((1600, 40)) ** np.linspace(0.7, 1.3, 40)
    values = values if kind == "floats" else values > 0.5
    expected = board(values, workers=1).pairs()
    for form in np.asfortranarray(values), pd.DataFrame(values), sparse.csr_array(values):
        assert board(form, workers=3).pairs().to_numpy().tolist() == expected.to_numpy().tolist()


@given(st.lists(st.sampled_from([1e-9, 0.005, 0.01, 0.0125, 0.05 / 3, 0.025, 0.05, 0.3])), st.integers(1, 3))
def test_the_threshold_is_holms_rule(pvalues, n_hidden):
    pvalues, n_tests = np.array(pvalues), max(1, len(pvalues) + n_hidden - 1)
    assert_array_equal(pvalues <= holm_threshold(pvalues, n_tests, 0.05), holm(pvalues, n_tests) <= 0.05)


def test_ranks_cover_by_enumeration():
    """Every table of seven rows, from laws on the six rows that are not constant."""
    patterns, alpha = np.array(list(product([0, 1], repeat=3))[1:-1]), 0.5
    counts = np.array([each for each in product(range(8), repeat=6) if sum(each) == 7])
    boards = [board(np.repeat(patterns, each, axis=0), alpha=alpha) for each in counts]
    laws = [np.full(6, 1 / 6), [0, 0, 0.5, 0.5, 0, 0], *np.random.default_rng(0).dirichlet(np.full(6, 3), 6)]
    misses = [multinomial.pmf(counts, 7, law) @ [misranks(each, law @ patterns) for each in boards] for law in laws]
    assert 0.05 < max(misses) <= alpha
    assert multinomial.pmf(counts, 7, laws[0]) @ [each.beats.any() for each in boards] <= alpha


@pytest.mark.parametrize("kind", ["floats", "bools"])
@pytest.mark.parametrize("law", ["equal", "near-copies", "leaders"])
def test_all_three_statements_cover(rng, law, kind):
    n, m, alpha, n_runs = 400, 6, 0.4, 250
    true_means = np.where(np.arange(m) < 2, 0.53, 0.5) if law == "leaders" else np.full(m, 0.5)
    misses = np.zeros(4)
    for _ in range(n_runs):
        noise = rng.random((n, m))
        if law == "near-copies":
            noise = np.where(rng.random((n, m)) < 0.2, noise, rng.random((n, 1)))
        values = noise < true_means if kind == "bools" else true_means + 0.9 * (noise - 0.5)
        found = board(values, alpha=alpha)
        gaps, (lower, upper) = np.subtract.outer(true_means, true_means), limits(found)
        true_gaps = gaps[np.triu_indices(m, 1)]
        misses += [
            misranks(found, true_means),
            (found.beats & (gaps <= 0)).any(),
            ((true_gaps < lower) | (true_gaps > upper)).any(),
            ((true_means < found.lower) | (true_means > found.upper)).any(),
        ]
    assert 0 < misses.min() <= misses.max() <= alpha * n_runs


def test_losses_mirror_scores(rng):
    right = rng.random((300, 6)) < np.linspace(0.3, 0.7, 6)
    scores, losses = board(right), board(~right, higher_is_better=False)
    for name in "beats", "best_rank", "worst_rank":
        assert_array_equal(getattr(scores, name), getattr(losses, name))
    assert_allclose(scores.pairs().lower, -losses.pairs().upper)
    assert (scores.pairs().difference > 0).all()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"support": (-1, 3)},
        {"groups": np.arange(200) // 2},
        {"groups": np.arange(200) % 90},
        {"strata": np.arange(200) % 70},  # small ones, for which compare has the weighted bound too
        {"nan_policy": "omit"},
        {"nan_policy": "worst-case"},
    ],
)
def test_pairs_agree_with_compare(rng, options):
    values = rng.random((200, 4)) ** [1, 0.3, 3, 1]
    values[:, 3] = values[::-1, 0]
    if "nan_policy" in options:
        values[rng.random(values.shape) < 0.03] = np.nan
    found = board(values, **options)
    assert_array_equal(found.lower, sp.simultaneous_bounds(values, **options).lower)
    assert found.beats[1, 2] and not found.beats[0, 3]
    for pair in found.pairs().itertuples():
        alone = sp.compare(values[:, pair.model], values[:, pair.rival], alpha=0.05 / 6, **options)
        assert_allclose([pair.difference, pair.lower, pair.upper], [*alone.mean, *alone.lower, *alone.upper], atol=2e-4)
        assert found.beats[pair.model, pair.rival] == (pair.pvalue <= 0.05)
        assert 0.99 * alone.pvalues[0] <= pair.pvalue <= 6.1 * alone.pvalues[0]


def test_a_long_frame_brings_its_groups(rng):
    right = np.repeat(rng.random((12, 2)) < [0.4, 0.6], 50, axis=0)
    long = pd.DataFrame(right, columns=["a", "b"]).reset_index().melt("index").assign(task=lambda x: x["index"] // 50)
    found = board(sp.from_long(long, model="variable", item="index", score="value", group="task"))
    assert found.names == ("a", "b")
    assert_allclose(limits(found), limits(board(right[::50])), atol=1e-3)


def test_n_tried_pays_for_all_the_pairs(rng):
    right = rng.random((400, 30)) < np.linspace(0.3, 0.7, 30)
    whole, shown = board(right), board(right[:, [0, 29]], n_tried=30)
    assert_allclose(limits(shown)[:, 0], limits(whole)[:, 28])
    assert_allclose(shown.pairs().pvalue, 435 * whole._tests.pvalues[28])
    assert shown.best_rank.tolist() == [2, 1]
    huge = board([[True, False]] * 1100, n_tried=10**400)
    assert not huge.beats.any() and huge.pairs().pvalue[0] == 1 and huge.pairs().lower[0] <= 0


def test_the_bootstrap_takes_unbounded_scores(rng):
    values = rng.normal([0, 0, 1], 1, (300, 3))
    values[:, 1] = values[::-1, 0]
    found = board(values, method="bootstrap", support=(-np.inf, np.inf), block_length=3, rng=0)
    assert (found.guarantee, found.best_rank.tolist()) == ("asymptotic", [2, 2, 1])


def test_one_column_and_one_with_no_entries():
    alone = board([[0.2], [0.4]])
    assert (alone.best_rank.tolist(), alone.worst_rank.tolist(), len(alone.pairs())) == ([1], [1], 0)
    found = board([[np.nan, 1, 0]] * 30, nan_policy="omit")
    assert (found.best_rank.tolist(), found.worst_rank.tolist()) == ([1, 1, 2], [3, 2, 3])
    assert found.n_rows.tolist() == [0, 30, 30]
    assert found.pairs().iloc[-1][["lower", "upper", "pvalue"]].tolist() == [-1, 1, 1]


def test_the_result_stands_alone(rng):
    values = pd.DataFrame(rng.random((40, 50)), columns=pd.MultiIndex.from_product([range(25), ["a", "b"]]))
    found = board(values)
    expected = found.pairs(top=4)
    values.iloc[:] = 0
    assert pickle.loads(pickle.dumps(found)).pairs(top=4).equals(expected) and len(expected) == 6
    assert list(found.to_frame()) == ["mean", "lower", "upper", "best_rank", "worst_rank", "n_rows"]
    assert all(str(name) in repr(found) for name in values)


def test_refusals():
    with pytest.raises(ValueError, match=r"at most 5,000; use best_set"):
        board(np.zeros((2, 5001), bool))
    assert len(sp.best_set(np.zeros((2, 5001), bool), higher_is_better=True).indices) == 5001
    for values, options, words in (
        ([[0.5, 2]], {}, "outside the support"),
        ([[0.5, np.nan]], {}, "missing"),
        ([[0.5, 1]], {"support": "binary"}, "only 0 and 1"),
        ([[0, 1]], {"n_tried": 1}, "n_tried"),
        ([[0, 1]], {"method": "anchored"}, "method"),
        ([[0, 1]], {"groups": [0], "strata": [0]}, "cannot be combined"),
    ):
        with pytest.raises(ValueError, match=words):
            board(values, **options)


@pytest.mark.parametrize("verb", [sp.winner, sp.leaderboard])
def test_averages_are_not_taken_for_one_models_rows(rng, verb):
    with pytest.raises(ValueError, match="Averages are not enough"):
        verb(pd.DataFrame(rng.random((50, 24))).mean(), higher_is_better=True)
