"""Compiled formulas, over arrays."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .._kernels import scalars
from .checks import Floats


def evaluate(name: str, *arguments: ArrayLike) -> Floats:
    """A compiled formula, with NumPy's broadcasting."""
    out = np.empty(np.broadcast(*arguments).shape)
    scalars.evaluate(
        name, [each if type(each) is float else _flat(each, out.shape) for each in arguments], out.reshape(-1)
    )
    return out


def _flat(argument: ArrayLike, shape: tuple[int, ...]) -> float | Floats:
    array = np.asarray(argument, dtype=np.float64)
    if array.size == 1:
        return float(array.item())
    return (array if array.shape == shape else np.broadcast_to(array, shape)).ravel()


def binomial_upper(successes: Floats, n: Floats, u: float) -> Floats:
    """The Clopper-Pearson limit."""
    from scipy.special import betainccinv

    if u > 200:  # SciPy's inverse loses accuracy this deep in the tail; the hinge limit is a little wider
        return evaluate("hinge_upper", successes, n, u)
    upper = betainccinv(successes + 1, np.maximum(n - successes, 1), math.exp(-u)) * (1 + 1e-13)
    return np.where(successes < n, upper, 1.0)
