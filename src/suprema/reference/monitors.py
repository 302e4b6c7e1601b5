"""Twins of the kernels behind ABMonitor and QuantileMonitor."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import betaincc, betaln, logsumexp

from .arrays import Floats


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
