"""Comparisons"""

import numpy as np
import pytest

import suprema as sp

RETURNS = {"method": "bootstrap", "support": (-np.inf, np.inf), "block_length": 10, "n_draws": 1000, "side": "lower"}


def strategies(rng, correlated):
    """Daily returns of rules that are independent, or that are all long or short one market."""
    if not correlated:
        return rng.normal(0, 0.01, (5000, 5000))
    return np.sign(rng.normal(size=(5000, 4)) @ rng.normal(size=(4, 5000))) * rng.normal(0, 0.01, (5000, 1))


@pytest.mark.parametrize("correlated", [False, True])
def test_compare_against_numpy(race, rng, correlated):
    returns = strategies(rng, correlated)

    def reality_check():
        blocks = returns.reshape(500, 10, -1).sum(1).astype(np.float32)
        mean = blocks.mean(0)
        blocks -= mean
        return np.mean((rng.choice(np.float32([-1, 1]), (1000, 500)) @ blocks).max(1) >= 500 * mean.max())

    label = f"compare, 5,000 x 5,000 {'correlated' if correlated else 'independent'} strategies"
    race(label, lambda: sp.compare(returns, 0, workers=1, **RETURNS), {"NumPy": reality_check}, 1)


def test_compare_against_arch(race, rng):
    peer, returns = pytest.importorskip("arch.bootstrap"), strategies(rng, False)
    losses = -returns
    rivals = {"arch": lambda: peer.SPA(np.zeros(5000), losses, block_size=10, reps=1000, studentize=False).compute()}
    race("compare, 5,000 x 5,000, against SPA", lambda: sp.compare(returns, 0, workers=1, **RETURNS), rivals, 50)


@pytest.mark.parametrize("method", ["auto", "bootstrap"])
def test_best_set(race, rng, method):
    peer = pytest.importorskip("arch.bootstrap")
    wrong = rng.normal(size=(1500, 1)) + 0.2 * rng.normal(size=(1500, 2000)) > 1.9 - 0.6 * rng.random(2000) ** 3
    losses = wrong.astype(float)
    rivals = {"arch": lambda: peer.MCS(losses, 0.05, reps=100, block_size=1, method="max").compute()}
    race(
        f"best_set ({method}), 1,500 x 2,000, against MCS",
        lambda: sp.best_set(wrong, higher_is_better=False, method=method, workers=1),
        rivals,
        10,
    )
