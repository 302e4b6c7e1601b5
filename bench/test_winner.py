"""The winner"""

import numpy as np
from agreement import close
from racing import Calls, Job, races, sized
from rivals import winner as rivals

import suprema as sp

N, M = sized((10_000, 2000), (3000, 20))
MOST_SECONDS = {"softmax": 0.05, "simulated": 0.5}
NO_REGRET = "the rival leaves out the regret"
TABLES = {
    "equal independent columns": lambda rng: rng.random((N, M)) < 0.8,
    "near-copies": lambda rng: (rng.random((N, 1)) < 0.8) ^ (rng.random((N, M)) < 0.01),
    "a few leaders": lambda rng: rng.random((N, M)) < np.where(np.arange(M) % 400 == 7, 0.815, 0.8),
    "one clear leader": lambda rng: rng.random((N, M)) < np.where(np.arange(M) == 7, 0.9, 0.5),
}


@races(
    Job(
        f"winner ({method}), 10,000 x 2,000, {table}",
        method,
        table,
        tuned=["NumPy"],
        seconds=seconds,
        megabytes=64,
        differs=NO_REGRET,
        once=["NumPy"] if method == "simulated" else [],
    )
    for method, seconds in MOST_SECONDS.items()
    for table in TABLES
)
def test_winner(rng, method, table):
    right = TABLES[table](rng)
    score = right.mean(0).max()
    rival = rivals.softmax_lower if method == "softmax" else rivals.simulated_lower

    def same_margin(ours, theirs):
        close(score - ours, score - theirs, rtol=0.08)

    return Calls(
        lambda: sp.winner(right, higher_is_better=True, side="lower", method=method, rng=0, workers=1).lower,
        lambda: rival(right),
        agree=close if method == "softmax" else same_margin,
        check=lambda lower: 0 < score - lower < 0.03,
    )
