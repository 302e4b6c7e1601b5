import numpy as np
from numpy.typing import NDArray

from .runtime import Crew

_Floats = NDArray[np.float64]

CELLS_SIZE: int

def summarise(values: _Floats, out: _Floats, crew: Crew) -> None: ...
def log_bounds(
    cells: _Floats,
    weights: _Floats,
    box_lower: _Floats,
    box_upper: _Floats,
    ball_exponent: float,
    thetas: _Floats,
    logits: _Floats,
    out: _Floats,
    crew: Crew,
) -> None: ...
