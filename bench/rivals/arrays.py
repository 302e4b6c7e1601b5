"""Processes with array state and draws that depend on it: a plain Numba loop for each, and NumPy across the paths.

Each takes a Generator, the numbers of steps and of paths, and the job's constants, and returns a number for each path.
"""

import math

import numba
import numpy as np


@numba.njit
def loop_thompson(rng, n_steps, n_paths, means):
    out = np.empty(n_paths)
    for path in range(n_paths):
        a, b = np.ones(len(means)), np.ones(len(means))
        for _ in range(n_steps):
            arm, best = 0, -1.0
            for k in range(len(means)):
                sample = rng.beta(a[k], b[k])
                if sample > best:
                    arm, best = k, sample
            won = rng.random() < means[arm]
            a[arm] += won
            b[arm] += not won
        out[path] = a.sum()
    return out


def numpy_thompson(rng, n_steps, n_paths, means):
    (a, b), paths = np.ones((2, n_paths, len(means))), np.arange(n_paths)
    for _ in range(n_steps):
        arm = rng.beta(a, b).argmax(1)
        won = rng.random(n_paths) < means[arm]
        a[paths, arm] += won
        b[paths, arm] += ~won
    return a.sum(1)


@numba.njit(error_model="numpy")
def loop_ucb(rng, n_steps, n_paths, means):
    out = np.empty(n_paths)
    for path in range(n_paths):
        wins, pulls = np.zeros(len(means)), np.ones(len(means))
        for t in range(1, n_steps + 1):
            arm, best, bonus = 0, -1.0, 2 * math.log(t)
            for k in range(len(means)):
                index = wins[k] / pulls[k] + math.sqrt(bonus / pulls[k])
                if index > best:
                    arm, best = k, index
            wins[arm] += rng.random() < means[arm]
            pulls[arm] += 1
        out[path] = wins.sum()
    return out


def numpy_ucb(rng, n_steps, n_paths, means):
    wins, pulls, paths = np.zeros((n_paths, len(means))), np.ones((n_paths, len(means))), np.arange(n_paths)
    for t in range(1, n_steps + 1):
        arm = (wins / pulls + np.sqrt(2 * math.log(t) / pulls)).argmax(1)
        wins[paths, arm] += rng.random(n_paths) < means[arm]
        pulls[paths, arm] += 1
    return wins.sum(1)


@numba.njit
def loop_epidemic(rng, n_steps, n_paths, people, contact, recovery):
    out = np.empty(n_paths)
    for path in range(n_paths):
        susceptible, infected = people - 10, 10
        for _ in range(n_steps):
            cases = rng.binomial(susceptible, -math.expm1(-contact * infected / people))
            susceptible, infected = susceptible - cases, infected + cases - rng.binomial(infected, recovery)
        out[path] = susceptible
    return out


def numpy_epidemic(rng, n_steps, n_paths, people, contact, recovery):
    susceptible, infected = np.full(n_paths, people - 10), np.full(n_paths, 10)
    for _ in range(n_steps):
        cases = rng.binomial(susceptible, -np.expm1(-contact * infected / people))
        susceptible, infected = susceptible - cases, infected + cases - rng.binomial(infected, recovery)
    return susceptible


@numba.njit
def _loop_chain(rng, n_steps, n_paths, sums):
    out = np.empty(n_paths)
    for path in range(n_paths):
        state = 0
        for _ in range(n_steps):
            state = np.searchsorted(sums[state], rng.random(), side="right")
        out[path] = state
    return out


def loop_chain(rng, n_steps, n_paths, matrix):
    return _loop_chain(rng, n_steps, n_paths, np.ascontiguousarray(matrix.cumsum(1)[:, :-1]))


def numpy_chain(rng, n_steps, n_paths, matrix):
    """Row i's running sums are raised by i, so that one search serves every path."""
    size = len(matrix)
    sums, state = (matrix.cumsum(1) + np.arange(size)[:, None]).ravel(), np.zeros(n_paths, np.intp)
    for _ in range(n_steps):
        state = np.searchsorted(sums, state + rng.random(n_paths), side="right") % size
    return state


@numba.njit(fastmath=True)
def loop_lms(rng, n_steps, n_paths, truth):
    out, x = np.empty(n_paths), np.empty(len(truth))
    for path in range(n_paths):
        w = np.zeros(len(truth))
        for _ in range(n_steps):
            error = 0.5 * rng.standard_normal()
            for k in range(len(w)):
                x[k] = rng.standard_normal()
            for k in range(len(w)):
                error += (truth[k] - w[k]) * x[k]
            for k in range(len(w)):
                w[k] += 0.01 * error * x[k]
        out[path] = ((w - truth) ** 2).sum()
    return out


def numpy_lms(rng, n_steps, n_paths, truth):
    w = np.zeros((n_paths, len(truth)))
    for _ in range(n_steps):
        x = rng.standard_normal(w.shape)
        x *= 0.01 * (np.einsum("ij,ij->i", truth - w, x) + 0.5 * rng.standard_normal(n_paths))[:, None]
        w += x
    return ((w - truth) ** 2).sum(1)


@numba.njit(fastmath=True)
def loop_basket(rng, n_steps, n_paths, drift, factor):
    out, z = np.empty(n_paths), np.empty(len(factor))
    for path in range(n_paths):
        prices = np.ones(len(factor))
        for _ in range(n_steps):
            for i in range(len(z)):
                z[i] = rng.standard_normal()
            for i in range(len(z)):
                change = drift
                for j in range(i + 1):
                    change += factor[i, j] * z[j]
                prices[i] *= math.exp(change)
        out[path] = prices.mean()
    return out


def numpy_basket(rng, n_steps, n_paths, drift, factor):
    prices = np.ones((n_paths, len(factor)))
    for _ in range(n_steps):
        prices *= np.exp(drift + rng.standard_normal(prices.shape) @ factor.T)
    return prices.mean(1)


def loop_draws(law):
    """The sum of a path's draws, whose parameters are its own entries of `first` and `second`."""
    draw = numba.njit(
        {
            "gamma": lambda rng, a, _: rng.standard_gamma(a),
            "beta": lambda rng, a, b: rng.beta(a, b),
            "poisson": lambda rng, rate, _: rng.poisson(rate),
            "binomial": lambda rng, n, p: rng.binomial(int(n), p),
        }[law],
        inline="always",
    )

    @numba.njit
    def run(rng, n_steps, first, second):
        out = np.zeros(len(first))
        for path in range(len(first)):
            for _ in range(n_steps):
                out[path] += draw(rng, first[path], second[path])
        return out

    return run
