"""The formulas of docs/theory that several known answers share. Values lie in [0, 1], and `a` is one limit's level."""

import numpy as np
from scipy.optimize import brentq, minimize_scalar
from scipy.special import rel_entr

SIDES = {"lower": 1, "upper": 1, "two-sided": 2}


def root(f, low=1e-12, high=1 - 1e-12):
    return brentq(f, low, high, xtol=1e-13)


def least(f, low, high):
    return min(f(high), minimize_scalar(f, bounds=(low, high), method="bounded", options={"xatol": 1e-9}).fun)


def kl(p, q):
    return rel_entr(p, q) + rel_entr(1 - p, 1 - q)


def kl_upper(p, divergence):
    return 1.0 if p > 1 - 1e-12 or kl(p, 1 - 1e-12) < divergence else root(lambda q: kl(p, q) - divergence, p)


def gaffke(x, mu):
    gains, losses = (x - mu)[x > mu].tolist(), [mu, *(mu - x)[x < mu].tolist()]
    row = [0.0] + [1.0] * len(losses)
    for gain in gains:
        for j, loss in enumerate(losses, 1):
            row[j] = (loss * row[j] + gain * row[j - 1]) / (gain + loss)
    return row[-1]


def moment(x, mu):
    c = np.mean(x * x) / x.mean()
    return np.exp(-len(x) * kl(x.mean() / c, mu / c)) if mu < x.mean() else 1.0


def lower(pvalue, x, a):
    return root(lambda mu: pvalue(x, mu) - a) if x.any() else 0.0


def holm(pvalues, n_tests, most=np.inf):
    scaled = np.array([p * min(n_tests - np.sum(pvalues < p), most) for p in pvalues])
    return np.array([min(1, scaled[pvalues <= p].max()) for p in pvalues])


def assert_limits(found, side, lowers, uppers, slack=1e-5):
    """The limits asked for are never inside the exact ones, and outside by at most `slack` of the interval."""
    room = slack * np.subtract(uppers, lowers)
    for other, excess in ("upper", np.subtract(lowers, found.lower)), ("lower", np.subtract(found.upper, uppers)):
        assert side == other or np.all((excess >= -1e-9) & (excess <= room)), (other, excess)


def assert_pvalues(found, exact, slack=1e-6):
    assert np.all((exact * (1 - 1e-9) <= found) & (found <= exact * (1 + slack))), (found, exact)
