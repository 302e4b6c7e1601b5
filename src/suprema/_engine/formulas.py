"""Compiled formulas, over arrays."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .._kernels import scalars
from .checks import Floats


def evaluate(name: str, *arguments: ArrayLike) -> Floats:
    """A compiled formula, with NumPy's broadcasting."""
    out = np.empty(np.broadcast(*arguments).shape)
    shape, flat = out.shape, list(arguments)
    for k, each in enumerate(arguments):
        if type(each) is not float:
            array = np.asarray(each, np.float64)
            if array.shape != shape and array.size > 1:
                array = np.broadcast_to(array, shape)
            flat[k] = array.item() if array.size == 1 else array.ravel()
    scalars.evaluate(name, flat, out.ravel())
    return out


def binomial_upper(successes: Floats, n: Floats, u: float) -> Floats:
    """The Clopper-Pearson limit."""
    from scipy.special import betainccinv

    if u > 200:  # SciPy's inverse loses accuracy this deep in the tail; the hinge limit is a little wider
        return evaluate("hinge_upper", successes, n, u)
    upper = betainccinv(successes + 1, np.maximum(n - successes, 1), math.exp(-u)) * (1 + 1e-13)
    return np.where(successes < n, upper, 1.0)
