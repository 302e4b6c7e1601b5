"""Broadcasting for the scalar root finders in `_kernels.scalars`."""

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
