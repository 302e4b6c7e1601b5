from enum import IntEnum
from typing import SupportsFloat

import numpy as np
from numpy.typing import NDArray

from .runtime import Crew, Source

_Floats = NDArray[np.float64]

COUNT: int
EMPTY_AFTER: int
DRIFT_AFTER: int
TOTAL: int

class Method(IntEnum):
    BETTING = ...
    EMPIRICAL_BERNSTEIN = ...
    HOEFFDING = ...
    MIXTURE = ...

def state_size(method: Method) -> int: ...

class Sequences:
    states: _Floats
    def __init__(
        self,
        method: Method,
        want_lower: bool,
        want_upper: bool,
        u: float,
        low: float,
        high: float,
        population: float,
        states: _Floats,
        latest: _Floats,
    ) -> None: ...
    def possible(self) -> bool: ...
    def limits(self) -> _Floats: ...
    def copy(self) -> Sequences: ...
    def push(self, number: SupportsFloat) -> bool: ...
    def extend(self, values: Source, crew: Crew) -> None: ...
    def observe(self, values: Source, lower: _Floats, upper: _Floats, crew: Crew) -> None: ...
