"""Finite-sample tests and limits for a column less a baseline. docs/theory.md has the proofs."""

import numpy as np

from .._engine.checks import Floats
from .._engine.formulas import evaluate
from .._engine.moments import Moments
from .limits import UPPER_LIMITS


def _wins_and_losses(sums: Moments) -> tuple[Floats, Floats]:
    """For two-valued columns, where x is 0, 1/2 or 1, so that 2 x^2 - x marks a win."""
    return (2 * sums.xx - sums.x)[sums.two_valued], (2 * sums.yy - sums.y)[sums.two_valued]


def _moment_pvalues(sums: Moments, mean: float) -> Floats:
    n = np.maximum(sums.n, 1)
    return np.exp(evaluate("moment_log_pvalue", sums.x / n, sums.xx / n, n, mean))


def _binomial_tail(successes: Floats, n: Floats, rate: float) -> Floats:
    from scipy.special import betainc

    return np.where(successes > 0, betainc(np.maximum(successes, 1), n - successes + 1, rate), 1)


def paired_pvalues(sums: Moments) -> Floats:
    """For "the column's mean is at most the baseline's": the sign test, or the moment bound."""
    n_binary = np.count_nonzero(sums.two_valued)
    pvalues = np.empty(n_binary) if n_binary == len(sums.n) else _moment_pvalues(sums, 0.5)
    if n_binary:
        wins, losses = _wins_and_losses(sums)
        pvalues[sums.two_valued] = _binomial_tail(wins, wins + losses, 0.5)
    return pvalues


def constant_pvalues(sums: Moments, mean: float) -> Floats:
    """For "the mean of x is at most `mean`"."""
    pvalues, binary = _moment_pvalues(sums, mean), sums.two_valued
    if np.count_nonzero(binary) and 0 < mean < 1:
        pvalues[binary] = _binomial_tail(sums.x[binary], sums.n[binary], mean)
    return pvalues


def paired_upper(sums: Moments, u: float) -> Floats:
    """An upper limit on x, which is half of 1 + the difference."""
    n_binary = np.count_nonzero(sums.two_valued)
    upper = np.empty(n_binary) if n_binary == len(sums.n) else UPPER_LIMITS["moment"](sums, u)
    if n_binary:
        (wins, losses), n = _wins_and_losses(sums), sums.n[sums.two_valued]
        upper[sums.two_valued] = (1 - evaluate("ternary_lower", losses / n, wins / n, u / n)) / 2
    return upper


def holm(pvalues: Floats, most: float) -> Floats:
    """Holm's step-down adjustment, counting at most `most` tests."""
    order = pvalues.argsort(kind="stable")
    adjusted = np.empty_like(pvalues)
    factors = np.minimum(np.arange(len(order), 0, -1), most)
    adjusted[order] = np.minimum(np.maximum.accumulate(factors * pvalues[order]), 1)
    return adjusted
