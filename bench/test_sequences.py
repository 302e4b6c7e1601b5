"""Confidence sequences"""

import pytest

import suprema as sp


@pytest.mark.parametrize(
    ("method", "name", "target"),
    [
        ("betting", "BettingCS", 10),
        ("empirical-bernstein", "EmpiricalBernsteinCS", 2),
        ("hoeffding", "GaussianMixtureCS", 2),
    ],
)
def test_against_ville(race, rng, method, name, target):
    peer, x = getattr(pytest.importorskip("ville"), name), rng.beta(2, 5, 100_000)
    options = {"sigma": 0.5} if method == "hoeffding" else {}
    race(
        f"{method}, 100,000 rows, against {name}",
        lambda: sp.confidence_sequence(x, method=method),
        {"ville": lambda: peer(**options).fit(x)},
        target,
    )


def test_time_is_linear(race, rng):
    x = rng.beta(2, 5, 10**7)
    rivals = {"100 calls on 10^5": lambda: [sp.confidence_sequence(part) for part in x.reshape(100, -1)]}
    race("betting, 10^7 rows", lambda: sp.confidence_sequence(x), rivals, 0.8)


def test_scalar_updates(race, rng):
    peer, x = pytest.importorskip("ville").BettingCS, rng.beta(2, 5, 1000).tolist()

    def feed(monitor):
        for value in x:
            monitor.update(value)

    race("1,000 scalar updates", lambda: feed(sp.certify.MeanMonitor()), {"ville": lambda: feed(peer())})
