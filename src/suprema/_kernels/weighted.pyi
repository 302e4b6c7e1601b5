import numpy as np
from numpy.typing import NDArray

from .runtime import Crew

_Floats = NDArray[np.float64]

def lower_limits(
    values: _Floats, weights: _Floats, copies: _Floats | None, u: float, out: _Floats, crew: Crew
) -> None: ...
def log_pvalues(
    values: _Floats, weights: _Floats, copies: _Floats | None, mean: float, out: _Floats, crew: Crew
) -> None: ...
