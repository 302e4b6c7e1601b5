"""A race means nothing unless the rival does the same job."""

import importlib
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import suprema as sp
from suprema import reference
from suprema.martingales import Rademacher


@pytest.fixture
def rivals(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "bench")
    return importlib.import_module("rivals")


@pytest.mark.parametrize("two_valued", [False, True])
def test_bounds(rivals, rng, two_valued):
    values = rng.random((300, 8)) * np.linspace(0.6, 1, 8)
    if two_valued:
        values = 1.0 * (values > 0.5)
        ours = sp.mean_interval(values, support="binary")
        assert_allclose(rivals.clopper_pearson_limits(values), [ours.mean, ours.lower, ours.upper], rtol=1e-7)
    assert_allclose(rivals.t_limits(values)[1:], stats.ttest_1samp(values, 0).confidence_interval(1 - 0.05 / 8))
    paired = stats.ttest_rel(values[:, 1:], values[:, :1])
    _, *limits, pvalues = rivals.paired_t(values[:, 1:], values[:, 0], two_valued)
    assert_allclose(limits, paired.confidence_interval(1 - 0.05 / 7))
    assert pvalues.min() == pytest.approx(7 * paired.pvalue.min(), rel=1e-6, abs=0)
    kept = rivals.best_set(values, two_valued)
    assert values.mean(0).argmax() in kept and 0 not in kept


@pytest.mark.parametrize("gram", [False, True])
def test_nets(rivals, rng, gram):
    values = rng.random((50, 30))
    assert_allclose(rivals.farthest_first_by_products(values, gram=gram), reference.farthest_first(values))
    assert rivals.massart(values) == pytest.approx(reference.massart(values))


def test_stumps(rivals, rng):
    X, signs = rng.random((300, 2)), reference.signs(20, 300, 0)
    assert_array_equal(rivals.stumps_in_blocks(X, [signs.T]), reference.stumps(X, signs))


def test_coin_walks(rivals, rng):
    ours, (total, maximum) = sp.simulate(Rademacher(), 70, 20_000, rng=0), rivals.coin_walks(rng, 70, 20_000)
    assert min(stats.ks_2samp(ours.maximum, maximum).pvalue, stats.ks_2samp(ours.total, total).pvalue) > 1e-3
    assert rivals.coin_crossing(70, 9) == pytest.approx(sp.crossing_probability(Rademacher(), 70, 9).estimate)


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
def test_batched_suprema(rivals, rng, container):
    values, generator = rng.normal(size=(600, 700)), np.random.default_rng(1)
    batches = [(1 - 2 * generator.integers(2, size=600), generator.integers(128, size=600)) for _ in range(3)]
    signs = np.vstack([reference.expand_batch(*batch, 128) for batch in batches])[:300]
    assert_allclose(rivals.batched_suprema(container(values), 300, 1), reference.rademacher(values, signs)[0])


def test_holm_over_directed_claims(rivals):
    """Three pairs make six claims. Holm over the pairs alone would accept 0.024 too."""
    holm_count = importlib.import_module("rivals.leaderboard").holm_count
    assert holm_count(np.array([0.016, 0.024, 0.9]), 0.05) == 1
    assert holm_count(np.array([0.016, 0.019, 0.9]), 0.05) == 2


def test_stratified_t_test(rivals, rng):
    """With two strata, the average of their mean differences is Welch's statistic for one against minus the other."""
    told_apart = importlib.import_module("rivals.leaderboard").stratified_t_tests_told_apart
    values, strata = rng.normal([0, 0.1], size=(1000, 2)), np.repeat([0, 1], [300, 700])
    first, second = np.split(values[:, 0] - values[:, 1], [300])
    pvalue = 2 * stats.t.sf(abs(stats.ttest_ind(first, -second, equal_var=False).statistic), 998)
    assert [told_apart(values, strata, share * pvalue) for share in (0.999, 1.001)] == [0, 1]
