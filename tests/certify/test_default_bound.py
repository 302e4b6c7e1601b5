"""Gaffke's bound as the verbs use it."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import suprema as sp
from suprema import reference


def every_sample(values, n):
    """Each multiset of n of the values, as a column, and its counts."""
    picks = np.array(list(itertools.combinations_with_replacement(range(len(values)), n))).T
    return np.array(values)[picks], np.array([(picks == k).sum(0) for k in range(len(values))]).T


def one_at_a_time(verb, samples, alpha, **options):
    """A verb shares alpha among the columns, so each is given its own call."""
    return [verb(column, alpha=alpha, **options) for column in samples.T]


@pytest.mark.parametrize("alpha", [0.05, 0.3])
@pytest.mark.parametrize(("values", "n"), [([0, 0.3, 1], 12), ([0, 0.01, 0.7, 0.9], 6), ([0.1, 0.2, 1], 5)])
def test_coverage_by_enumeration(rng, values, n, alpha):
    samples, counts = every_sample(values, n)
    lower = np.array([found.lower for found in one_at_a_time(sp.mean_interval, samples, alpha, side="lower")])
    laws = rng.dirichlet(np.full(len(values), 0.4), 300)
    misses = [stats.multinomial.pmf(counts, n, law) @ (lower > law @ values) for law in laws]
    assert 0.5 * alpha < max(misses) <= alpha


def test_coverage_by_enumeration_where_the_closed_form_serves(rng):
    n, values, level = 90, [0.1, 0.4, 0.8], 1e-4
    samples, counts = every_sample(values, n)
    lower = sp.mean_interval(samples, side="lower", alpha=level * len(counts)).lower
    misses = [stats.multinomial.pmf(counts, n, law) @ (lower > law @ values) for law in rng.dirichlet([2, 2, 2], 30)]
    assert 0.05 * level < max(misses) <= level


def test_paired_coverage_by_enumeration(rng):
    n, alpha, values = 14, 0.2, [-1, 0, 1]
    samples, counts = every_sample(values, n)
    lower = np.array(
        [sp.compare(d > 0, d < 0, side="lower", alpha=alpha, prespecified=True).lower[0] for d in samples.T]
    )
    misses = [stats.multinomial.pmf(counts, n, law) @ (lower > law @ values) for law in rng.dirichlet([0.5] * 3, 300)]
    assert 0.7 * alpha < max(misses) <= alpha


def test_the_width_tends_to_that_of_the_t_interval(rng):
    x = rng.beta(2, 5, 20_000)
    found = sp.mean_interval(x)
    assert 1 < (found.upper - found.lower) / (2 * stats.t.isf(0.025, len(x) - 1) * stats.sem(x)) < 1.02


@pytest.mark.parametrize("n", [20, 500])
def test_floats_that_are_all_0_or_1_need_no_declaration(rng, n):
    right = rng.random((n, 40)) < np.linspace(0, 1, 40)
    declared, floats = sp.simultaneous_bounds(right), sp.simultaneous_bounds(1.0 * right)
    assert_array_equal([floats.mean, floats.lower, floats.upper], [declared.mean, declared.lower, declared.upper])
    assert_allclose(floats.lower, sp.mean_interval(right, method="clopper-pearson").lower, rtol=1e-10)
    assert "binary" not in repr(floats)
    declared, floats = sp.compare(right, right[:, 20].copy()), sp.compare(1.0 * right, 1.0 * right[:, 20])
    assert_allclose([floats.lower, floats.upper, floats.pvalues], [declared.lower, declared.upper, declared.pvalues])


def test_the_default_is_the_plain_union_under_each_name(rng):
    x = rng.random((200, 5))
    expected = sp.mean_interval(x, method="gaffke")
    for method in "auto", "union", "gaffke":
        assert_array_equal(sp.simultaneous_bounds(x, method=method).lower, expected.lower)
    assert (
        sp.uniform_deviation(x, side="two-sided").value
        == np.abs([expected.lower, expected.upper] - expected.mean).max()
    )
    assert_array_equal(sp.compare(x, 0.4, method="gaffke").pvalues, sp.compare(x, 0.4).pvalues)


@pytest.mark.parametrize("side", ["lower", "upper", "two-sided"])
@pytest.mark.parametrize("kind", ["pair", "bools", "constant"])
def test_one_interval_agrees_with_its_pvalue(rng, kind, side):
    """The limit's own search is too coarse to settle levels this near the p-value."""
    for n in 30, 300, 3000:
        old = rng.random(n) * 0.6 + 0.2
        new = old + (rng.random(n) - 0.5) * 0.2 + (-6 if side == "upper" else 6) / n
        new, old = {"pair": (new, old), "bools": (new > 0.5, old > 0.5), "constant": (new, old.mean())}[kind]
        new = np.clip(new, 0, 1) if kind != "bools" else new
        pvalue = sp.compare(new, old, side=side).pvalues[0]
        for alpha in pvalue * (1 - 1e-9), pvalue * (1 + 1e-9):
            if alpha < 0.5:
                found = sp.compare(new, old, side=side, alpha=alpha)
                assert (found.lower[0] > 0 or found.upper[0] < 0) == (alpha > pvalue)


def test_the_printout_says_why_holm_rejects_more():
    right = np.arange(100)[:, None] < [30, 7]
    found = sp.compare(right, np.zeros(100, bool), alpha=0.02, prespecified=True)
    assert found.pvalues[1] < 0.02
    assert found.lower[1] <= 0
    assert "1 column has a p-value of at most 0.02 but limits that include 0" in " ".join(found.notes)
    assert "Holm" not in repr(sp.compare(right, np.zeros(100, bool), prespecified=True))


def test_blocks_of_time_keep_the_moment_bound(rng):
    x = rng.random(600)
    found = sp.simultaneous_bounds(x, method="bootstrap", block_length=6, rng=0)
    assert found.lower[0] == pytest.approx(reference.moment_lower(x.reshape(100, 6).mean(1), math.log(40)))
    assert sp.simultaneous_bounds(x, method="bootstrap", rng=0).lower[0] == pytest.approx(sp.mean_interval(x).lower)


def test_a_stream_is_as_tight_as_its_table_or_the_moment_bound(rng):
    drawn = []

    def draw(n):
        drawn.append(np.column_stack([rng.random(n), rng.random(n) < 0.1, rng.random(n) ** 4000]))
        return drawn[-1]

    found = sp.progressive_sample(draw, 0.03)
    table, alpha = np.vstack(drawn), found.stages[-1].alpha
    exact, moment = sp.mean_interval(table, alpha=alpha), sp.mean_interval(table, alpha=alpha, method="moment")
    assert_allclose(found.bounds.lower[:2], exact.lower[:2], rtol=1e-8)
    assert moment.lower[2] * (1 - 1e-6) - 1e-15 <= found.bounds.lower[2] <= exact.lower[2] * 1.01
