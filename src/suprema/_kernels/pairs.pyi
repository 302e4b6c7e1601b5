import numpy as np
from numpy.typing import NDArray

from .runtime import Crew, Source

_Floats = NDArray[np.float64]

def sign_tests(
    table: Source, low: float, high: float, difference: _Floats, pvalues: _Floats, disagreements: _Floats, crew: Crew
) -> bool: ...
def gaffke_tests(
    table: Source,
    low: float,
    high: float,
    gaps: bool,
    u: float,
    surely_significant: float,
    never_significant: float,
    refine_all: bool,
    fourth_order: bool,
    difference: _Floats,
    pvalues: _Floats,
    lower: _Floats,
    upper: _Floats,
    crew: Crew,
) -> None: ...
