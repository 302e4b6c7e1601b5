import numpy as np
import pandas as pd
import pytest
from helpers import FORMS, assert_just_outside, assert_rate_at_most
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import suprema as sp
from suprema import reference

METHODS = ["auto", "bootstrap"]


def pair(wins, losses, n):
    rows = np.arange(n)
    return rows < wins, (wins <= rows) & (rows < wins + losses)


def test_known_answers():
    found = sp.compare(*pair(12, 2, 500), side="lower", prespecified=True)
    assert 0.00607426 - 0.005 * (0.02 - 0.00607426) < found.lower[0] < 0.00607426
    assert found.pvalues[0] == pytest.approx(0.0064697266)
    found = sp.compare(np.tile([0.8, 0.4], 100), np.full(200, 0.5), side="lower", prespecified=True)
    exact = reference.gaffke_pvalue(np.tile([1.3, 0.9], 100), 1)
    assert exact <= found.pvalues[0] <= 1.1 * exact


@given(st.integers(0, 40), st.integers(0, 40), st.integers(1, 300))
def test_two_valued_bound_is_gaffkes(wins, losses, ties):
    n = wins + losses + ties
    new, old = pair(wins, losses, n)
    lower = sp.compare(new, old, side="lower", alpha=0.1).lower[0]
    assert lower == pytest.approx(sp.compare(1.0 * new, 1.0 * old, side="lower", alpha=0.1).lower[0], abs=1e-12)
    exact = reference.gaffke_lower(1.0 + new - old, np.log(20)) - 1
    assert exact - 0.012 * ((wins - losses) / n - exact) - 1e-12 <= lower <= exact + 1e-12
    assert sp.compare(old, new, side="upper", alpha=0.1).upper[0] == pytest.approx(-lower, abs=1e-12)


@pytest.mark.parametrize("dtype", [bool, float])
def test_exact_coverage_and_size(rng, dtype):
    n = 25
    counts = np.array([(w, ell, n - w - ell) for w in range(n + 1) for ell in range(n + 1 - w)])
    found = [sp.compare(*np.array(pair(w, ell, n), dtype), side="lower", alpha=0.1) for w, ell, _ in counts]
    lower, pvalues = np.array([(each.lower[0], each.pvalues[0]) for each in found]).T
    for law in rng.dirichlet([0.5] * 3, 200):
        assert stats.multinomial.pmf(counts, n, law)[lower > law[0] - law[1]].sum() <= 0.1
        even = (1 - law[2]) / 2
        assert stats.multinomial.pmf(counts, n, [even, even, law[2]])[pvalues <= 0.1].sum() <= 0.1


def test_constant_baseline_and_holm():
    successes = np.array([70, 50, 62, 62])
    values = np.arange(100)[:, None] < successes
    found, raw = sp.compare(values, 0.5, side="lower"), stats.binom.sf(successes - 1, 100, 0.5)
    assert_allclose(found.pvalues, raw * [4, 1, 3, 3])
    assert_allclose(found.lower, sp.simultaneous_bounds(values, side="lower", method="union").lower - 0.5)
    assert_allclose(sp.compare(~values, 0.5, side="upper").pvalues, found.pvalues)
    for constant, expected in (-1, 0), (0, 0), (1, 1), (2, 1):
        assert (sp.compare(values, constant, side="lower").pvalues == expected).all()


@pytest.mark.parametrize("method", METHODS)
def test_the_baselines_own_column(rng, method):
    values = (rng.random((300, 3)) < 0.7)[:, [0, 1, 2, 1]]
    frame, options = pd.DataFrame(values, columns=list("abcd")), {"method": method, "rng": 0}
    named = sp.compare(frame, "b", **options)
    assert (named.lower[1], named.upper[1], named.pvalues[1]) == (0, 0, 1)
    assert named.lower[3] < named.mean[3] == 0 < named.upper[3]  # a copy on this sample may differ elsewhere
    for other in sp.compare(values, values[:, 1], **options), sp.compare(frame, frame["b"], **options):
        assert_array_equal([other.lower, other.pvalues], [named.lower, named.pvalues])
    assert_array_equal(sp.compare(values[:, [0, 2, 3]], values[:, 1], **options).lower, named.lower[[0, 2, 3]])
    assert sp.compare(frame[["b"]], "b", **options).pvalues == 1


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "options", [{}, {"method": "bootstrap"}, {"method": "bootstrap", "support": (-np.inf, np.inf), "block_length": 3}]
)
def test_containers_and_column_order(rng, form, options):
    values, baseline, order = (
        rng.random((200, 12)) * np.linspace(0.6, 1, 12),
        0.7 * rng.random(200),
        rng.permutation(12),
    )
    moved = FORMS[form](values[:, order])
    clean, other = sp.compare(values, baseline, rng=0, **options), sp.compare(moved, baseline, rng=0, **options)
    rounding = 1e-12 if form in ("csr", "csc", "coo") else 0  # sparse tables add their zeros all at once
    assert_allclose(other.lower, clean.lower[order], rtol=rounding, atol=rounding / 1000)
    assert_allclose(other.pvalues, clean.pvalues[order], rtol=rounding)
    kept = [sp.best_set(v, higher_is_better=True, rng=0, **options).indices for v in (values, moved)]
    assert_array_equal(kept[0], np.sort(order[kept[1]]))


def test_gaps_are_paired_row_by_row(rng):
    values = rng.random((100, 3))
    values[:20, 0] = values[50:60, 1] = values[20:, 2] = np.nan
    found = sp.compare(values[:, 1], values[:, 0], nan_policy="omit")
    assert_allclose(found.lower, sp.compare(*values[np.r_[20:50, 60:100], 1::-1].T).lower)
    values[:, 2] = np.nan
    assert len(sp.best_set(values, higher_is_better=True, nan_policy="omit").indices) == 3
    found = sp.compare(values, values[:, 0], nan_policy="omit")
    assert_array_equal(found.n_rows, [80, 70, 0])
    assert_array_equal([found.mean[2], found.lower[2], found.upper[2], found.pvalues[2]], [np.nan, -1, 1, 1])
    found = sp.compare(np.full(5, np.nan), 0.25, nan_policy="omit")
    assert_array_equal([found.lower, found.upper, found.pvalues], [[-0.25], [0.75], [1]])


@pytest.mark.parametrize("method", METHODS)
def test_family_wise_error(rng, method):
    false_finds, dropped = [], []
    for _ in range(200):
        values = rng.random((150, 1)) + 0.3 * rng.normal(size=(150, 12)) < np.repeat([0.6, 0.2], [9, 3])
        options = {"alpha": 0.2, "method": method, "n_draws": 200, "rng": rng}
        false_finds.append((sp.compare(values, values[:, 0], **options).pvalues[:9] <= 0.2).any())
        kept = sp.best_set(values, higher_is_better=True, **options).indices
        dropped.append(0 not in kept)
        assert kept.max() < 9
    assert_rate_at_most(false_finds, 0.2)
    assert_rate_at_most(dropped, 0.2)


@pytest.mark.parametrize("method", METHODS)
def test_best_set_edges(method):
    def kept(values, higher=True):
        return sp.best_set(values, higher_is_better=higher, method=method, rng=0).indices.tolist()

    tied = np.tile(np.array([[1, 1, 0, 1], [1, 0, 1, 1], [0, 0, 1, 0]]).T, (20, 1))
    assert (kept(tied), kept(tied, False), kept(tied[:, 0]), kept(np.ones((20, 3)))) == ([0, 1], [2], [0], [0, 1, 2])


def test_bad_baselines():
    frame = pd.DataFrame({"a": [0, 1, 1], "b": [1, 0, 1]})
    for values, baseline, message in [
        (frame, "c", "'a', 'b'"),
        (frame.to_numpy(), "a", "no names"),
        (frame, frame["a"].set_axis([0, 1, 7]), "missing: 2; not expected: 7"),
        (frame.add_prefix("forest_"), "Forrest_b", "did you mean 'forest_b'"),
        (frame.set_axis(["a", "a"], axis=1), "a", "2 columns have that name"),
        (frame, [0, 1], "each of the 3 rows"),
        (frame, [0, np.nan, 1], "baseline has a NaN or missing entry at row 1"),
        (frame, [0, 7, 1], "baseline has 7.0"),
        (frame, np.nan, "finite"),
    ]:
        with pytest.raises(ValueError, match=message):
            sp.compare(values, baseline)
    with pytest.raises(ValueError, match="binary"):
        sp.compare([0.5, 1], [0, 1], support="binary")


@pytest.mark.parametrize("two_valued", [False, True])
def test_matches_twins(rng, two_valued):
    common, high = rng.random((100, 1)), 1 if two_valued else 3
    values = high * np.clip(common + 0.2 * rng.normal(size=(100, 8)) + np.linspace(-0.15, 0.15, 8), 0, 1)
    values, baseline = (values > 0.5, common[:, 0] > 0.5) if two_valued else (values, high * common[:, 0])
    found = sp.compare(values, baseline, support=(0, high), prespecified=True)
    lower, upper, pvalues = reference.paired_bounds(1.0 * values, 1.0 * baseline, 0.05, high)
    assert (found.pvalues >= pvalues * (1 - 1e-12)).all()
    assert_allclose(found.pvalues, pvalues, rtol=1e-8 if two_valued else 0.15)
    assert_just_outside(found, lower, upper, 0.012)
    kept = sp.best_set(values, higher_is_better=True, support=(0, high)).indices
    assert 1 < len(kept) < 8
    assert_array_equal(kept, reference.best_set(1.0 * values, 0.05, high))


def test_equal_counts_share_their_limits(rng):
    """There are more distinct counts here than the table that groups them has slots."""
    rates = rng.random(9000)
    right, baseline = rng.random((300, 9000)) < rates, rng.random(300) < 0.5
    together = sp.compare(right, baseline, alpha=0.09, prespecified=True)
    for j in rng.integers(0, 9000, 40):
        alone = sp.compare(right[:, j], baseline, alpha=0.09 / 9000)
        assert_allclose([together.lower[j], together.upper[j]], np.r_[alone.lower, alone.upper], rtol=1e-12)


def test_a_shared_name_does_not_make_a_column_the_baseline():
    y, p = pd.Series([1, 0, 1, 1, 0], name="y"), np.array([1, 0, 1, 0, 0])
    expected = sp.compare((y == p).to_numpy(), (y == p).to_numpy().copy())
    assert expected.upper[0] == pytest.approx(0.52, abs=0.01)
    for values in y == p, (y == p).to_frame():
        found = sp.compare(values, y == p.copy())
        assert_array_equal([found.lower, found.upper], [expected.lower, expected.upper])
    assert sp.compare(pd.DataFrame({"y": y == p, "z": y > 0}), y == p).upper[0] > 0.5


def test_nearby_memory_does_not_make_a_column_the_baseline(rng):
    x = rng.random(101)
    found = sp.compare(np.broadcast_to(x[:-1, None], (100, 10)), x[1:])
    assert (found.upper == found.upper[0]).all()
    assert found.upper[0] > found.lower[0]


@pytest.mark.parametrize("dtypes", [(float, float), (bool, float), ("boolean", "Float64")])
def test_a_frames_own_series_is_the_baseline(rng, dtypes):
    frame = pd.DataFrame(rng.random((50, 2)) < 0.5, columns=["a", "b"]).astype(dict(zip("ab", dtypes, strict=True)))
    assert sp.compare(frame, frame["a"]).upper[0] == 0


def test_a_number_that_is_a_label_is_refused(rng):
    frame = pd.DataFrame(rng.random((50, 2)))
    for number in 0, np.int64(0):
        with pytest.raises(ValueError, match=r"0\.0 for the constant.*frame\[0\]"):
            sp.compare(frame, number)
    assert_array_equal(sp.compare(frame, 0.0).lower, sp.compare(frame.to_numpy(), 0).lower)
    assert_allclose(sp.compare(frame[0], 0).mean, frame[0].mean())
    frame.columns = [0.1, 0.5]
    with pytest.raises(ValueError, match=r"np.array\(0.5\) for the constant"):
        sp.compare(frame, 0.5)
    assert_allclose(sp.compare(frame, np.array(0.5)).mean, frame.mean() - 0.5)


def test_the_baseline_is_printed(rng):
    frame = pd.DataFrame(rng.random((50, 2)), columns=["a", "b"])
    for baseline, words in [
        (0.25, "the constant 0.25"),
        ("b", "column b"),
        (frame["b"], "column b"),
        (pd.Series(rng.random(50), name="old"), "the series old"),
        (rng.random(50), "the array given"),
    ]:
        assert repr(sp.compare(frame, baseline)).startswith(f"Differences from {words}:")


def test_a_labelled_baseline_is_matched_by_label(rng):
    frame, baseline = pd.DataFrame(rng.random((50, 2))).rename_axis("id"), pd.Series(rng.random(50))
    assert_array_equal(sp.compare(frame, baseline.sample(50, random_state=0)).lower, sp.compare(frame, baseline).lower)


UNBOUNDED = {"method": "bootstrap", "support": (-np.inf, np.inf), "block_length": 1}


@pytest.mark.parametrize("options", [{}, {"method": "bootstrap"}, UNBOUNDED])
@pytest.mark.parametrize(("rank", "removed"), [(-1, False), (-1, True), (-2, False), (0, False)])
def test_a_baseline_picked_for_its_score(rng, options, rank, removed):
    misses = []
    for _ in range(60):
        values = rng.random((300, 200)) < 0.5
        j = values.mean(0).argsort()[rank]
        found = sp.compare(np.delete(values, j, 1) if removed else values, values[:, j], alpha=0.2, **options)
        assert found.all_pairs
        misses.append(((found.lower > 0) | (found.upper < 0)).any())
    assert_rate_at_most(misses, 0.2)


@pytest.mark.parametrize(("side", "n_tests"), [("two-sided", 10), ("upper", 20)])
@pytest.mark.parametrize("baseline", [0, 2])
def test_a_baseline_of_any_rank_pays_for_every_pair(rng, side, n_tests, baseline):
    values = rng.random((400, 5)) < [0.9, 0.7, 0.6, 0.5, 0.1]
    found, column = sp.compare(values, values[:, baseline], side=side), values[:, baseline]
    alone = sp.compare(values[:, 4], column, side=side, alpha=0.05 / n_tests, prespecified=True)
    assert_allclose([found.upper[4], found.pvalues[4]], [alone.upper[0], n_tests * alone.pvalues[0]])
    assert "all pairs of the 5 models" in " ".join(found.notes)
    assert_array_equal(sp.compare(values, column, side=side, method="bootstrap").upper, found.upper)
    declared = sp.compare(values, column, side=side, prespecified=True)
    alone = sp.compare(values[:, 4], column, side=side, alpha=0.05 / 4, prespecified=True)
    assert_allclose(declared.upper[4], alone.upper[0])
    assert found.all_pairs and not declared.all_pairs and not sp.compare(values, 0.99, side=side).all_pairs


def test_two_models_pay_for_the_choice_only_on_one_side():
    new, old = pair(12, 2, 500)
    both, one = sp.compare(new, old), sp.compare(new, old, side="lower")
    assert repr(both).count("baseline") == 0 and not both.all_pairs
    assert both.lower == one.lower == sp.compare(new, old, prespecified=True).lower
    assert one.all_pairs and "prespecified=True" in repr(one)


def test_the_best_of_some_columns_as_the_baseline(rng):
    truth, misses = np.repeat([0.8, 0.9], [200, 20]), []
    for _ in range(60):
        values = rng.random((1000, 220)) < truth
        found = sp.compare(values, values[:, values[:, :200].mean(0).argmax()])
        misses.append(((found.lower > truth - 0.8) | (found.upper < truth - 0.8)).any())
    assert_rate_at_most(misses, 0.05)


@pytest.mark.parametrize("nan_policy", ["omit", "worst-case"])
@pytest.mark.parametrize("n_models", [2, 4])
@pytest.mark.parametrize(
    "call",
    [
        lambda values, **options: sp.compare(values, "a", **options),
        lambda values, **options: sp.best_set(values, higher_is_better=True, **options),
        lambda values, **options: sp.leaderboard(values, higher_is_better=True, **options),
    ],
)
def test_models_with_no_row_in_common_are_not_called_tied(rng, call, n_models, nan_policy):
    values = pd.DataFrame(1.0 * (rng.random((400, 4)) < [0.9, 0.1, 0.8, 0.2]), columns=list("abcd")).iloc[:, :n_models]
    values.iloc[200:, ::2] = values.iloc[:200, 1::2] = np.nan
    with pytest.raises(ValueError, match="pair their rows"):
        call(values)
    with pytest.raises(ValueError, match=r"column . and column . have no row in common.*simultaneous_bounds"):
        call(values, nan_policy=nan_policy)


def test_all_pairs_on_an_unbounded_support_are_t_intervals(rng):
    half = rng.normal(size=(50, 4))
    values = np.r_[half, -half] + np.array([1, 0.5, 0.2, 0])  # no skew
    found, test = sp.compare(values, values[:, 0], **UNBOUNDED), stats.ttest_rel(values[:, 3], values[:, 0])
    assert_allclose([found.lower[3], found.upper[3]], test.confidence_interval(1 - 0.05 / 6))
    assert found.pvalues[3] == pytest.approx(6 * test.pvalue)


@pytest.mark.parametrize("higher", [True, False])
@pytest.mark.parametrize("n_entries", [0, 2])
@pytest.mark.parametrize("n", [500, 3_000_000])  # the larger table gets one challenger
def test_a_barely_evaluated_model_shields_no_other(rng, higher, n_entries, n):
    values = (rng.random((n, 4), np.float32) < [0.75, 0.1, 0.1, 1]).astype(np.float32)
    values[n_entries:, 3] = np.nan
    found = sp.best_set(values if higher else 1 - values, higher_is_better=higher, nan_policy="omit")
    assert_array_equal([found.indices, found.n_rows], [[0, 3], [n, n_entries]])
    assert repr(found).splitlines()[1].split() == ["column", "mean", "rows"]


def test_a_column_that_does_not_lead_may_beat_another(rng):
    values = 1.0 * (rng.random((600, 3)) < [0.9, 0.6, 0.1])
    values[301:, 0] = values[:300, 1:] = np.nan
    assert_array_equal(sp.best_set(values, higher_is_better=True, nan_policy="omit").indices, [0, 1])
    assert_array_equal(sp.best_set(values * np.nan, higher_is_better=True, nan_policy="omit").indices, [0, 1, 2])


def test_best_set_coverage_with_gaps(rng):
    dropped = []
    for _ in range(300):
        values = np.where(rng.random((80, 5)) < [0.9, 1, 0.6, 0.3, 0.03], rng.random((80, 5)) < 0.5, np.nan)
        values[0] = rng.random(5) < 0.5  # so that every pair has a row in common
        kept = sp.best_set(values, higher_is_better=True, nan_policy="omit", support="binary", alpha=0.5).indices
        dropped.append(0 not in kept)
    assert_rate_at_most(dropped, 0.5)


def test_unknown_means_are_plotted(rng):
    ax = pytest.importorskip("matplotlib.figure").Figure().subplots()
    sp.plot.intervals(sp.simultaneous_bounds(np.c_[np.full(50, 9), rng.normal(size=50)], **UNBOUNDED), ax=ax)
    endless, finite = (segment[:, 0] for segment in ax.collections[0].get_segments())
    assert -np.inf < endless[0] < finite[0] < 9 < endless[1] < np.inf
    ax.clear()
    sp.plot.intervals(sp.mean_interval([[0.5, np.nan]], nan_policy="omit", side="lower"), ax=ax)
    assert_array_equal(ax.collections[0].get_segments()[1][:, 0], [0, 1])


def test_gaps_do_not_hide_that_the_baseline_is_the_winner(rng):
    values = 1.0 * (rng.random((400, 300)) < 0.5)
    values[10:, :200] = np.nan  # many of these are ahead of the winner on their ten rows
    winner = values[:, 200 + values[:, 200:].mean(0).argmax()]
    assert sp.compare(values, winner, nan_policy="omit").all_pairs
    assert not sp.compare(values, winner, nan_policy="omit", prespecified=True).all_pairs
