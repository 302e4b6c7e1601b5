"""Array state, and draws that depend on the state"""

import math

import numpy as np
import pytest
from agreement import same_mean
from racing import Calls, Job, races, sized

import suprema as sp
from suprema.martingales import Array, trace_process

IS_WIDE = sp.instruction_set() in ("skylake", "avx512")
RIVALS = ["a plain Numba loop", "NumPy across the paths"]
MEANS = np.linspace(0.3, 0.6, 10)
PEOPLE, CONTACT, RECOVERY = 10_000, 0.3, 0.1
MATRIX = np.random.default_rng(0).dirichlet(np.ones(50), 50)
TRUTH = np.full(50, math.sqrt(1 / 50))
MONTHLY = 0.2**2 / 12 * 0.9 ** abs(np.subtract.outer(range(100), range(100)))
DRIFT = (0.05 - 0.2**2 / 2) / 12


def thompson(s):
    arm = s.rng.beta(s.a, s.b).argmax()
    won = s.rng.random() < np.take(MEANS, arm)
    s.a[arm] += won
    s.b[arm] += ~won


def ucb(s):
    arm = (s.wins / s.pulls + np.sqrt(2 * np.log(s.step) / s.pulls)).argmax()
    s.wins[arm] += s.rng.random() < np.take(MEANS, arm)
    s.pulls[arm] += 1


def epidemic(s):
    cases = s.rng.binomial(s.susceptible, -np.expm1(-CONTACT * s.infected / PEOPLE))
    s.susceptible, s.infected = s.susceptible - cases, s.infected + cases - s.rng.binomial(s.infected, RECOVERY)


def chain(s):
    s.state = s.rng.choice(50, p=np.take(MATRIX, s.state, axis=0))


def lms(s):
    x = s.rng.standard_normal(50)
    s.w += 0.01 * ((TRUTH - s.w) @ x + 0.5 * s.rng.standard_normal()) * x


def basket(s):
    s.prices *= np.exp(s.rng.multivariate_normal(np.full(100, DRIFT), MONTHLY))


ONES, PRICES = Array(np.ones(10)), {"prices": Array(np.ones(100))}
# For each step: its start, the number for each path that is compared, and the rivals' constants.
JOBS = {
    thompson: ({"a": ONES, "b": ONES}, lambda x: x["a"].sum(1), [MEANS]),
    ucb: ({"wins": Array(np.zeros(10)), "pulls": ONES}, lambda x: x["wins"].sum(1), [MEANS]),
    epidemic: ({"susceptible": PEOPLE - 10, "infected": 10}, lambda x: x["susceptible"], [PEOPLE, CONTACT, RECOVERY]),
    chain: ({"state": 0}, lambda x: x["state"], [MATRIX]),
    lms: ({"w": Array(np.zeros(50))}, lambda x: ((x["w"] - TRUTH) ** 2).sum(1), [TRUTH]),
    basket: (PRICES, lambda x: x["prices"].mean(1), [DRIFT, np.linalg.cholesky(MONTHLY)]),
}


def numba_rivals():
    pytest.importorskip("numba")
    from rivals import arrays

    return arrays


@races(
    Job(
        f"{label}, {n_paths:,} paths of {n_steps} steps",
        step,
        n_steps,
        n_paths,
        usual=RIVALS,
        target=2.5 if IS_WIDE else 1.8,
    )
    for label, step, n_steps, n_paths in [
        ("Thompson sampling, 10 arms", thompson, 200, 10_000),
        ("UCB, 10 arms", ucb, 500, 20_000),
        ("Chain-binomial SIR", epidemic, 100, 50_000),
        ("A Markov chain of 50 states", chain, 200, 100_000),
        ("LMS in 50 dimensions", lms, 200, 10_000),
        ("A basket of 100 assets", basket, 12, 50_000),
    ]
)
def test_jobs(rng, step, n_steps, n_paths):
    rivals, n_paths, (start, compared, constants) = numba_rivals(), sized(n_paths, 200), JOBS[step]
    loop, across = (getattr(rivals, f"{kind}_{step.__name__}") for kind in ("loop", "numpy"))
    loop(rng, 1, 1, *constants)  # to compile it
    return Calls(
        lambda: compared(sp.simulate_process(step, start, n_steps, n_paths, rng=0, workers=1).state),
        lambda: loop(rng, n_steps, n_paths, *constants),
        lambda: across(rng, n_steps, n_paths, *constants),
        agree=same_mean,
    )


@races(
    Job(f"10^7 {law} draws, {what} {low:g} to {high:,}", law, low, high, usual=RIVALS, target=2.5 if IS_WIDE else 1.5)
    for law, what, ranges in [
        ("gamma", "shapes", [(0.05, 1), (1, 10), (10, 10**6)]),
        ("beta", "shapes", [(1, 1000)]),
        ("poisson", "means", [(1, 10), (10, 100), (100, 10**6)]),
        ("binomial", "means", [(1, 10), (10, 100), (100, 10**6)]),
    ]
    for low, high in ranges
)
def test_draws(rng, law, low, high):
    """Each path has parameters of its own, spread evenly over the logarithms of the range."""
    n_steps, n_paths = 100, sized(100_000, 500)
    first, second = np.exp(rng.uniform(math.log(low), math.log(high), (2, n_paths)))
    if law == "binomial":
        second = rng.uniform(0.02, 0.5, n_paths)
        first = np.ceil(first / second)
    n_parameters = 1 if law in ("gamma", "poisson") else 2
    loop, parameters = numba_rivals().loop_draws(law), [first.astype(int) if law == "binomial" else first, second]
    loop(rng, 1, first, second)  # to compile it

    def step(s):
        s.total += getattr(s.rng, law)(*[s.first, s.second][:n_parameters])

    def across():
        return sum(getattr(rng, law)(*parameters[:n_parameters]) for _ in range(n_steps))

    start = {"total": 0, "first": first, "second": second}
    return Calls(
        lambda: sp.simulate_process(step, start, n_steps, n_paths, rng=0, workers=1).state["total"],
        lambda: loop(rng, n_steps, first, second),
        across,
        agree=lambda ours, theirs: same_mean(ours / theirs, theirs / ours),
    )


@races(Job("Tracing a step of 100 assets", seconds=1))
def test_tracing(rng):
    return Calls(lambda: trace_process(basket, PRICES), check=lambda traced: traced.shapes == ((100,),))


@races(Job("expected_value of a call on 100 assets, to 0.5%", seconds=2, megabytes=100))
def test_expected_value(rng):
    def year(s):
        s.logs += s.rng.multivariate_normal(np.full(100, 12 * DRIFT), 12 * MONTHLY)

    def payoff(s):
        return math.exp(-0.05) * np.maximum(100 * np.exp(s.logs.mean()) - 100, 0)

    start, rtol = {"logs": Array(np.zeros(100))}, sized(0.005, 0.05)
    return Calls(
        lambda: sp.expected_value(year, start, 1, payoff, rtol=rtol, rng=0, workers=1),
        check=lambda found: found.converged and abs(found.estimate - 5.074059) < 4 * found.stderr,
    )
