"""Comparisons"""

import numpy as np
import pytest
import rivals
from agreement import close
from inputs import NO_GUARANTEE, TABLES
from racing import Calls, Job, races, sized

import suprema as sp

RETURNS = {
    "method": "bootstrap",
    "support": (-np.inf, np.inf),
    "block_length": 10,
    "n_draws": 1000,
    "side": "lower",
    "rng": 0,
}
ONE_PVALUE = "the rival gives one p-value, and no limits"


def same_pvalue(comparison, theirs):
    """Of "no strategy beats the baseline". Ours divides by each spread and theirs does not, so they are only near."""
    assert abs(comparison.pvalues.min() - theirs) < 0.25


def strategies(rng, correlated):
    """Daily returns of rules that are independent, or that are all long or short one market."""
    n, m = sized((5000, 5000), (5000, 100))
    if not correlated:
        return rng.normal(0, 0.01, (n, m))
    return np.sign(rng.normal(size=(n, 4)) @ rng.normal(size=(4, m))) * rng.normal(0, 0.01, (n, 1))


@races(
    Job(f"compare, 5,000 x 5,000 {kind} strategies", kind == "correlated", usual=["NumPy"], differs=ONE_PVALUE)
    for kind in ("independent", "correlated")
)
def test_compare_against_numpy(rng, correlated):
    returns = strategies(rng, correlated)
    n_blocks = len(returns) // 10

    def reality_check():
        blocks = returns.reshape(n_blocks, 10, -1).sum(1).astype(np.float32)
        mean = blocks.mean(0)
        blocks -= mean
        return np.mean((rng.choice(np.float32([-1, 1]), (1000, n_blocks)) @ blocks).max(1) >= n_blocks * mean.max())

    return Calls(lambda: sp.compare(returns, 0, workers=1, **RETURNS), reality_check, agree=same_pvalue)


@races(Job("compare, 5,000 x 5,000, against SPA", usual=["arch"], target=50, differs=ONE_PVALUE, once=["arch"]))
def test_compare_against_arch(rng):
    peer, returns = pytest.importorskip("arch.bootstrap"), strategies(rng, False)
    losses = -returns

    def spa():
        test = peer.SPA(np.zeros(len(losses)), losses, block_size=10, reps=1000, studentize=False, seed=0)
        test.compute()
        return test.pvalues["upper"]

    return Calls(lambda: sp.compare(returns, 0, workers=1, **RETURNS), spa, agree=same_pvalue)


@races(Job("compare, 40,000 x 3,000 sparse floats", usual=["SciPy"], target=0.15, differs=NO_GUARANTEE))
def test_sparse_compare(rng):
    values = TABLES["sparse, 0.2%"](rng)
    baseline = rng.random(values.shape[0])
    return Calls(
        lambda: sp.compare(values, baseline, prespecified=True, workers=1),
        lambda: rivals.paired_t(values, baseline, False),
        agree=lambda ours, theirs: close(ours.upper - ours.lower, theirs[2] - theirs[1], rtol=0.02),
    )


@races(
    Job(
        f"best_set ({method}), 1,500 x 2,000, against MCS",
        method,
        usual=["arch"],
        target=10,
        differs="another test, which keeps another set",
        once=["arch"],
    )
    for method in ("auto", "bootstrap")
)
def test_best_set(rng, method):
    peer, m = pytest.importorskip("arch.bootstrap"), sized(2000, 100)
    wrong = rng.normal(size=(1500, 1)) + 0.2 * rng.normal(size=(1500, m)) > 1.9 - 0.6 * rng.random(m) ** 3
    losses = wrong.astype(float)

    def mcs():
        models = peer.MCS(losses, 0.05, reps=100, block_size=1, method="max", seed=0)
        models.compute()
        return models.included

    def both_keep_the_leaders(ours, theirs):
        leaders = set(losses.mean(0).argsort()[:10])
        assert leaders <= set(ours.indices) & set(theirs)
        assert max(len(ours.indices), len(theirs)) < m

    return Calls(
        lambda: sp.best_set(wrong, higher_is_better=False, method=method, workers=1), mcs, agree=both_keep_the_leaders
    )
