"""Leaderboards"""

import numpy as np
import pandas as pd
import pytest
from agreement import close
from inputs import NO_GUARANTEE
from racing import Calls, Job, races, sized
from rivals import leaderboard as rivals

import suprema as sp

N, BOOL_COLUMNS, FLOAT_COLUMNS = sized((10_000, 2000, 200), (10_000, 100, 40))
# 64 MB of working memory, and the size of the result.
BOOL_BUDGET, FLOAT_BUDGET = {"seconds": 1, "megabytes": 64 + 54}, {"seconds": 1, "megabytes": 64 + 1}
T_TESTS = {"usual": ["t tests by BLAS (asymptotic)"], "differs": NO_GUARANTEE}
EVALCI = ["evalci", "evalci (McNemar)"]
RATES = {"equal columns": (0.8, 0.8), "spread columns": (0.5, 0.9)}
FLOATS = {
    "uniform scores": lambda rng, m: rng.random((N, m)) ** np.linspace(0.8, 1.2, m),
    "pass rates": lambda rng, m: rng.binomial(10, rng.beta(0.3, 0.3, (N, 1)) * np.linspace(0.9, 1, m)) / 10,
    "near-copies": lambda rng, m: 0.9 * rng.random((N, 1)) + 0.04 * rng.random((N, m)) + np.linspace(0, 0.02, m),
}


def board(values, **options):
    return sp.leaderboard(values, higher_is_better=True, workers=1, **options)


def none_beats_the_leader(values):
    return lambda result: not result.beats[:, values.mean(0).argmax()].any()


@races(
    Job(f"leaderboard, 10,000 x 2,000 bool, {table}", table, usual=["BLAS and SciPy"], **BOOL_BUDGET) for table in RATES
)
def test_leaderboard_of_bools(rng, table):
    right = rng.random((N, BOOL_COLUMNS), np.float32) < np.linspace(*RATES[table], BOOL_COLUMNS)
    floats = right.astype(np.float32)
    return Calls(
        lambda: board(right),
        lambda: rivals.sign_tests_told_apart(floats),
        agree=lambda ours, count: close(ours.beats.sum(), count, rtol=0),
        check=none_beats_the_leader(right),
    )


@races(Job("leaderboard, 10,000 x 200 floats", target=0.33, **T_TESTS, **FLOAT_BUDGET))
def test_leaderboard_of_floats(rng):
    values = FLOATS["uniform scores"](rng, FLOAT_COLUMNS)
    return Calls(
        lambda: board(values),
        lambda: rivals.t_tests_told_apart(values),
        agree=lambda ours, count: close(ours.beats.sum(), count, rtol=0.02),
        check=none_beats_the_leader(values),
    )


@races(Job(f"leaderboard, 10,000 x 200 {table}", table, **FLOAT_BUDGET) for table in ("pass rates", "near-copies"))
def test_leaderboard_of_harder_floats(rng, table):
    values = FLOATS[table](rng, FLOAT_COLUMNS)
    return Calls(lambda: board(values), check=none_beats_the_leader(values))


@races(Job("leaderboard with strata, 14,000 x 100 bool in 57 strata", **T_TESTS, seconds=1))
def test_leaderboard_with_strata(rng):
    """Subjects of unequal sizes and difficulties, each of which weighs the same."""
    n, m = 14_000, sized(100, 12)
    shares = rng.lognormal(0, 0.5, 57)
    strata = np.sort(rng.choice(57, n, p=shares / shares.sum()))
    ease = rng.normal(0, 0.7, 57)[strata] + rng.normal(size=n)
    right = rng.logistic(size=(n, m)) < ease[:, None] + np.linspace(-1, 2, m)
    floats = right.astype(np.float32)
    return Calls(
        lambda: board(right, strata=strata),
        lambda: rivals.stratified_t_tests_told_apart(floats, strata),
        agree=lambda ours, count: close(ours.beats.sum(), count, rtol=0.1),
    )


@races(Job("leaderboard with all pairs, 500 x 24, from a long frame", usual=EVALCI, target=50, once=EVALCI))
def test_leaderboard_against_evalci(rng):
    """On a table with the shape and the spread of SWE-bench Verified. Both read a long frame, and give all pairs."""
    evalci, m = pytest.importorskip("evalci"), sized(24, 4)
    right = rng.logistic(size=(500, m)) < rng.normal(0, 3, (500, 1)) + np.linspace(-4, 2.5, m)
    long = pd.DataFrame(right.astype(int), columns=[f"m{j}" for j in range(m)]).rename_axis("item_id").reset_index()
    long = long.melt("item_id", var_name="model", value_name="score")
    return Calls(
        lambda: board(sp.from_long(long, model="model", item="item_id", score="score")).pairs(),
        lambda: evalci.multi_compare(long, method="permutation", random_state=0),
        lambda: evalci.multi_compare(long, method="mcnemar", random_state=0),
        agree=lambda pairs, theirs: close((pairs.pvalue <= 0.05).sum(), theirs.significant.sum(), rtol=0.1),
    )
