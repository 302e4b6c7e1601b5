"""Confidence sequences for [0, 1] data. Each function gives lower limits; upper ones are those of 1 - x.

Time runs along the last axis.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import betaincc, betaln, logsumexp

from .streams import Floats


def mixture_sequence(x: Floats, u: float, population: int | None = None) -> Floats:
    """Of one stream. Newton's method runs on all the steps at once, from the limit of the best single stake."""
    j, t = np.arange(16)[:, None], np.arange(1, len(x) + 1)
    stakes = 16 / 3.0**j
    log_terms = np.log((j + 1) / 2.0 ** (j + 2)) + np.log1p(stakes * x).cumsum(1) - u
    lower: Floats = np.maximum((np.expm1(log_terms / t) / stakes).max(0), 0)
    for _ in range(4):
        terms = np.exp(np.maximum(log_terms - t * np.log1p(stakes * lower), -600))
        total, slope = terms.sum(0), t * (terms * stakes / (1 + stakes * lower)).sum(0)
        lower += np.maximum(np.log(total), 0) * total / slope
    if population is None:
        return lower
    stretch, shift, certain = _remaining(x, population)
    mean = np.minimum((t * lower + np.cumsum(shift)) / np.cumsum(stretch), x.cumsum() / t)
    return np.asarray(np.maximum(mean, certain), np.float64)


def _bets(x: Floats, u: float) -> tuple[Floats, Floats]:
    """Each step's bet, and the guess at the mean made before it."""
    i = np.arange(1, x.shape[-1] + 1)
    guesses = (0.5 + x.cumsum(-1)) / (i + 1)
    variances = (0.25 + _delayed(np.square(x - guesses).cumsum(-1), 0)) / i
    return np.sqrt(2 * u / (i * np.log1p(i) * variances)), _delayed(guesses, 0.5)


def _delayed(x: Floats, first: float) -> Floats:
    return np.concatenate([np.full_like(x[..., :1], first), x[..., :-1]], -1)


def _remaining(x: Floats, population: int | None) -> tuple[Floats | float, Floats | float, Floats | float]:
    """Step i has the mean `stretch * mu - shift`, and `certain` is a sure lower limit after it."""
    if population is None:
        return 1.0, 0.0, 0.0
    left = population - np.arange(x.shape[-1])
    return population / left, (x.cumsum(-1) - x) / left, x.cumsum(-1) / population


def closed_form_sequence(x: Floats, u: float, method: str, population: int | None = None) -> Floats:
    if method == "hoeffding":
        i = np.arange(1, x.shape[-1] + 1)
        bets = np.minimum(1, np.sqrt(8 * u / (i * np.log1p(i))))
        penalties = bets * bets / 8
    else:
        bets, guesses = _bets(x, u)
        bets = np.minimum(bets, 0.5)
        penalties = np.square(x - guesses) * (-np.log1p(-bets) - bets)
    stretch, shift, certain = _remaining(x, population)
    lower = (np.cumsum(bets * (x + shift) - penalties, -1) - u) / np.cumsum(bets * stretch, -1)
    nested: Floats = np.maximum.accumulate(np.maximum(lower, certain), -1)
    return nested


def betting_limit(x: Floats, u: float, population: int | None = None) -> float:
    """The exact limit after the last step, by bisection."""
    bets, (stretch, shift, certain) = _bets(x, u)[0], _remaining(x, population)
    low, high = 0.0, 1.0
    for _ in range(50):
        mu = (low + high) / 2
        means = np.clip(stretch * mu - shift, 1e-300, 1)
        ruled_out = np.log1p(np.minimum(bets, 0.5 / means) * (x - means)).cumsum().max() >= u
        low, high = (mu, high) if ruled_out else (low, mu)
    return max(low, float(np.max(certain)))


def widened_for_drift(
    x: Floats, lower: Floats, upper: Floats, alpha: float, method: str, population: int | None = None
) -> tuple[Floats, Floats, int | None]:
    """The two-sided nested limits of one stream, widened from the first step that shows drift; and that step."""
    i = np.arange(1, len(x) + 1)
    mean = x.cumsum() / i
    squares = i * mean * (1 - mean) if method == "hoeffding" else np.square(x - (0.5 + x.cumsum()) / (i + 1)).cumsum()
    outside = np.maximum(lower - mean, mean - upper) > 1.5 * np.sqrt(0.25 + squares) / i
    drifting = np.logical_or.accumulate(outside & (lower <= upper))
    if population is None:
        proxy, rho = 64 * np.ceil(i / 64) / 4, 25
        radius = np.sqrt((proxy + rho) * (np.log1p(proxy / rho) - 2 * np.log(alpha))) / i
        low, high = np.maximum(mean - radius, 0), np.minimum(mean + radius, 1)
    else:
        low, high = x.cumsum() / population, 1 - (1 - x).cumsum() / population
    return (
        np.where(drifting, np.minimum(lower, low), lower),
        np.where(drifting, np.maximum(upper, high), upper),
        int(drifting.argmax()) if drifting.any() else None,
    )


# Twins of the kernels behind ABMonitor and QuantileMonitor.


def beta_binomial_log_ratio(hits: Floats, rows: int, chance: float, strength: float, one_sided: bool = False) -> Floats:
    """The likelihood ratio against `chance`, mixed over a beta prior, or over the part of it above `chance`."""
    a, b = strength * chance, strength * (1 - chance)
    found: Floats = betaln(a + hits, b + rows - hits) - betaln(a, b)
    found -= hits * np.log(chance) + (rows - hits) * np.log1p(-chance)
    if one_sided:
        with np.errstate(divide="ignore"):
            found += np.log(betaincc(a + hits, b + rows - hits, chance) / betaincc(a, b, chance))
    return found


def quantile_sequence_ranks(rows: int, q: float, u: float, strength: float, one_sided: bool = False) -> tuple[int, int]:
    """The ranks of the two limits, from 0 to rows + 1. If `one_sided`, each alone is wrong with chance exp(-u)."""
    counts = np.arange(rows + 1.0)
    above, below = (beta_binomial_log_ratio(counts, rows, p, strength, one_sided) < u for p in (1 - q, q))
    return rows - int(counts[above].max()), int(counts[below].max()) + 1


def quantile_sequence(x: Floats, q: float, u: float, strength: float, one_sided: bool = False) -> tuple[Floats, Floats]:
    """The limits after each row."""
    limits = np.empty((len(x), 2))
    for t in range(1, len(x) + 1):
        ordered = np.concatenate([[-np.inf], np.sort(x[:t]), [np.inf]])
        limits[t - 1] = ordered[list(quantile_sequence_ranks(t, q, u, strength, one_sided))]
    return limits[:, 0], limits[:, 1]


def effect_lower(y: Floats, treated: Floats, share: float, u: float) -> float:
    """The lower limit on the average effect, after all the units. Outcomes lie in [0, 1]."""
    j, t = np.arange(24)[:, None], np.arange(1, len(y) + 1)
    stakes, weights = 0.8 * 2 ** (-j / 2), (j + 1) * 0.7**j
    guesses = np.clip((0.5 + np.cumsum(y) - y) / t, 1 - 0.9 * (1 - share) / stakes, 0.9 * share / stakes)
    estimates = np.where(treated, (y - guesses) / share, -(y - guesses) / (1 - share))
    log_wealth = np.log1p(stakes * estimates).sum(axis=1, keepdims=True)

    def excess(effect: float) -> float:
        return float(logsumexp(log_wealth - len(y) * np.log1p(stakes * effect), b=weights / weights.sum())) - u

    if excess(-1) <= 0:
        return -1.0
    return 1.0 if excess(1) >= 0 else float(brentq(excess, -1, 1, xtol=1e-14))
