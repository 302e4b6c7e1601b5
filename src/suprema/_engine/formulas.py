"""Scalar root finders, over arrays."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .._kernels import scalars
from .checks import Floats


def evaluate(name: str, *arguments: ArrayLike) -> Floats:
    shape = np.broadcast(*arguments).shape
    stacked = np.empty((*shape, len(arguments)))
    for k, argument in enumerate(arguments):
        stacked[..., k] = argument
    out = np.empty(shape)
    scalars.evaluate(name, stacked.reshape(-1, len(arguments)), out.reshape(-1))
    return out


def binomial_upper(successes: Floats, n: Floats, u: float) -> Floats:
    """The Clopper-Pearson limit."""
    from scipy.special import betainccinv

    if u > 200:  # SciPy's inverse loses accuracy this deep in the tail; the hinge limit is a little wider
        return evaluate("hinge_upper", successes, n, u)
    inverse: slice | np.ndarray = slice(None)
    if len(successes) > 32 and n.min() == n.max():  # columns with equal counts share one root
        counts = (successes - successes.min()).astype(np.intp)
        if counts.max() < 100 * len(counts):
            present = np.bincount(counts) > 0
            successes, n, inverse = np.flatnonzero(present) + successes.min(), n[:1], (present.cumsum() - 1)[counts]
    upper = betainccinv(successes + 1, np.maximum(n - successes, 1), math.exp(-u)) * (1 + 1e-13)
    return np.where(successes < n, upper, 1.0)[inverse]
