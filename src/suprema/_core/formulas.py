"""Compiled formulas over arrays, and checked inverses."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.gaffke import binomial_uppers
from .types import Floats, Foreign

# A root is kept if its tail probability is this close to the level, relatively. That adds under 0.01% to a width.
ROOT_TOLERANCE = 1e-4
ROUNDING_MARGIN = 1 + 1e-13  # moves a root past the rounding error of the function that checks it
STRIDED_RUN = 2**16  # points: enough to hide the cost of a call from Python


def evaluate(formula: Callable[..., None], *arguments: ArrayLike, strided: bool = False) -> Floats:
    """A compiled formula of `_kernels.limits` or `_kernels.tails`, with NumPy's broadcasting.

    The formula is given a contiguous run of each argument, and one to fill. If it takes `strided` arguments, a
    constant need not be written out for every point.
    """
    arrays = [np.asarray(argument, np.float64) for argument in arguments]
    out = np.empty(np.broadcast(*arrays).shape)
    # NumPy's stubs do not allow for a list of flags for each operand.
    read = ["readonly", "aligned"] if strided else ["readonly", "aligned", "contig"]
    access: Foreign = [read] * len(arrays) + [["writeonly", "contig"]]
    flags: Foreign = ["external_loop", "buffered", "zerosize_ok"]
    with np.nditer([*arrays, out], flags, access, buffersize=STRIDED_RUN if strided else 0) as runs:
        for run in runs:
            formula(*run)
    return out


def checked_root(tail: Callable[..., Floats], level: float, guess: Floats, top: float, *shapes: Floats) -> Floats:
    """An x from 0 to `top` at which the falling function ``tail(*shapes, x)`` is at most `level`, and close to it.

    `guess` comes from a library's inverse, which can be far off: SciPy 1.17's `betainccinv` is, when a shape is
    exactly 1000. Where the forward function does not confirm it, bisection replaces it. All arrays are 1-D.
    """
    root = np.clip(guess * ROUNDING_MARGIN, 0, top)
    reached = tail(*shapes, root)
    confirmed = (reached <= level) & (reached >= level * (1 - ROOT_TOLERANCE))  # false for NaN
    if confirmed.all():
        return root
    shapes = tuple(shape[~confirmed] for shape in shapes)
    # Non-negative floats are in the order of their bits, so 63 halvings reach neighbouring floats at any scale.
    safe = np.full(np.count_nonzero(~confirmed), float(top)).view(np.int64)
    unsafe = np.zeros_like(safe)
    while (safe - unsafe > 1).any():
        middle = unsafe + (safe - unsafe) // 2
        holds = tail(*shapes, middle.view(np.float64)) <= level
        safe, unsafe = np.where(holds, middle, safe), np.where(holds, unsafe, middle)
    root[~confirmed] = np.minimum(safe.view(np.float64) * ROUNDING_MARGIN, top)
    return root


def binomial_upper(successes: Floats, n: Floats, u: float) -> Floats:
    """The Clopper-Pearson limit, for whole counts. It fails with probability at most exp(-u)."""
    upper = np.empty(len(successes))
    binomial_uppers(np.asarray(successes, np.float64), np.asarray(n, np.float64), u, upper)
    return upper


def student_quantile(degrees: float, level: float) -> float:
    """The value, at least 0, that Student's t exceeds with probability at most `level`."""
    from scipy.special import stdtr, stdtrit

    guess = np.array([-stdtrit(degrees, level)])
    return float(checked_root(lambda t: stdtr(degrees, -t), level, guess, math.inf)[0])
