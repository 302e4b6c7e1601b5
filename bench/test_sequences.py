"""Confidence sequences"""

import pytest
from agreement import close
from racing import Calls, Job, races, sized
from runs import OURS

import suprema as sp

OWN_BETS = "each picks its own bets"
IN_PARTS = "100 calls on 10^5"


def overlaps(lower, upper, peer):
    """Bets differ, so the last limits agree only roughly."""
    assert max(lower, peer.lower_[-1]) < min(upper, peer.upper_[-1])
    assert 0.5 < (upper - lower) / (peer.upper_[-1] - peer.lower_[-1]) < 2


@races(
    Job(
        f"confidence_sequence, {method}, 100,000 rows",
        method,
        name,
        usual=[f"ville's {name}"],
        target=target,
        differs=OWN_BETS,
    )
    for method, name, target in [
        ("mixture", "BettingCS", 5),
        ("betting", "BettingCS", 10),
        ("empirical-bernstein", "EmpiricalBernsteinCS", 2),
        ("hoeffding", "GaussianMixtureCS", 2),
    ]
)
def test_against_ville(rng, method, name):
    """Both sides give the limits after every row."""
    peer, x = getattr(pytest.importorskip("ville"), name), rng.beta(2, 5, sized(100_000, 5000))
    options = {"sigma": 0.5} if method == "hoeffding" else {}
    return Calls(
        lambda: sp.confidence_sequence(x, method=method, workers=1),
        lambda: peer(**options).fit(x),
        agree=lambda ours, theirs: overlaps(ours.lower[-1], ours.upper[-1], theirs),
    )


@races(
    Job(f"confidence_sequence, {method}, 10^7 rows", method, usual=[IN_PARTS], target=0.8, yardstick=True, once=once)
    for method, once in [("mixture", [OURS, IN_PARTS]), ("betting", [])]
)
def test_time_is_linear(rng, method):
    x = rng.beta(2, 5, sized(10**7, 10**5))
    return Calls(
        lambda: sp.confidence_sequence(x, method=method, workers=1),
        lambda: [sp.confidence_sequence(part, method=method, workers=1) for part in x.reshape(100, -1)],
        agree=lambda whole, parts: close(whole.lower[: len(x) // 100], parts[0].lower, atol=1e-6),
    )


@races(
    Job(f"MeanMonitor, {method}, 1,000 scalar updates", method, usual=["ville's BettingCS"], differs=OWN_BETS)
    for method in ("mixture", "betting")
)
def test_scalar_updates(rng, method):
    peer, x = pytest.importorskip("ville").BettingCS, rng.beta(2, 5, 1000).tolist()

    def feed(monitor):
        for value in x:
            monitor.update(value)
        return monitor

    return Calls(
        lambda: feed(sp.certify.MeanMonitor(method=method)),
        lambda: feed(peer()),
        agree=lambda ours, theirs: overlaps(ours.lower, ours.upper, theirs),
    )
