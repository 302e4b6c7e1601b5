import numpy as np
import pandas as pd
import pytest
from helpers import FORMS, assert_rate_at_most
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
    found = sp.compare(*pair(12, 2, 500), side="lower")
    assert (found.lower[0], found.pvalues[0]) == (pytest.approx(0.002816, abs=5e-7), pytest.approx(0.0064697266))
    found = sp.compare(np.tile([0.8, 0.4], 100), np.full(200, 0.5), side="lower")
    assert (found.lower[0], found.pvalues[0]) == (pytest.approx(0.054396594), pytest.approx(4.5727375e-5))


@given(st.integers(0, 40), st.integers(0, 40), st.integers(1, 300))
def test_two_valued_bound_is_the_best_bet(wins, losses, ties):
    n = wins + losses + ties
    new, old = pair(wins, losses, n)
    lower = sp.compare(new, old, side="lower").lower[0]
    assert lower >= sp.compare(1.0 * new, 1.0 * old, side="lower").lower[0] - 1e-12
    bets = np.linspace(0, 1 - 1e-12, 20_001)[:, None]
    wealth = np.log(1 - bets + bets * np.arange(3) / (1 + lower)) @ [losses, ties, wins]
    assert wealth.max() == pytest.approx(np.log(20), abs=1e-3)
    assert sp.compare(old, new, side="upper").upper[0] == pytest.approx(-lower, abs=1e-12)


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
    assert_allclose([other.lower, other.pvalues], [clean.lower[order], clean.pvalues[order]], rtol=rounding)
    kept = [sp.best_set(v, higher_is_better=True, rng=0, **options).indices for v in (values, moved)]
    assert_array_equal(kept[0], np.sort(order[kept[1]]))


def test_gaps_are_paired_row_by_row(rng):
    values = rng.random((100, 3))
    values[:20, 0] = values[50:60, 1] = values[20:, 2] = np.nan
    found = sp.compare(values[:, 1], values[:, 0], nan_policy="omit")
    assert_allclose(found.lower, sp.compare(*values[np.r_[20:50, 60:100], 1::-1].T).lower)
    assert len(sp.best_set(values, higher_is_better=True, nan_policy="omit").indices) == 3
    with pytest.raises(ValueError, match="no entry in column 2"):
        sp.compare(values, values[:, 0], nan_policy="omit")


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
        (frame, frame["a"][::-1], "index differs"),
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
    common, high = rng.random((400, 1)), 1 if two_valued else 3
    values = high * np.clip(common + 0.2 * rng.normal(size=(400, 90)) + np.linspace(-0.2, 0.2, 90), 0, 1)
    values, baseline = (values > 0.5, common[:, 0] > 0.5) if two_valued else (values, high * common[:, 0])
    found = sp.compare(values, baseline, support=(0, high))
    lower, upper, pvalues = reference.paired_bounds(1.0 * values, 1.0 * baseline, 0.05, high, two_valued)
    assert_allclose(found.pvalues, pvalues, rtol=1e-8)
    # The twin has only the moment bound, which the ternary one improves on.
    assert_allclose([found.lower, found.upper], [lower, upper], atol=0.03 if two_valued else 1e-9)
    assert ((found.lower >= lower - 1e-9) & (found.upper <= upper + 1e-9)).all()
    kept = sp.best_set(values, higher_is_better=True, support=(0, high)).indices
    assert 1 < len(kept) < 90
    assert_array_equal(kept, reference.best_set(1.0 * values, 0.05, high, two_valued))


def test_equal_counts_share_their_limits(rng):
    """There are more distinct counts here than the table that groups them has slots."""
    rates = rng.random(9000)
    right, baseline = rng.random((300, 9000)) < rates, rng.random(300) < 0.5
    together = sp.compare(right, baseline, alpha=0.09)
    for j in rng.integers(0, 9000, 40):
        alone = sp.compare(right[:, j], baseline, alpha=0.09 / 9000)
        assert_allclose([together.lower[j], together.upper[j]], np.r_[alone.lower, alone.upper], rtol=1e-12)
