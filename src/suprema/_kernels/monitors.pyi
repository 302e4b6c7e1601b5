from typing import SupportsFloat, TypedDict, type_check_only

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

@type_check_only
class Share(TypedDict):
    treated: float
    control: float
    strength: float
    threshold: float

@type_check_only
class Bets(TypedDict):
    stakes: _Floats
    log_weights: _Floats
    least_guess: _Floats
    most_guess: _Floats

@type_check_only
class Assignments(TypedDict):
    n_units: int
    n_treated: int
    ratio: float

class WrongShare(ValueError): ...

class Effects:
    seen: Assignments
    totals: _Floats
    wealth: _Floats
    def __init__(
        self, share: Share, bets: Bets, low: float, high: float, seen: Assignments, totals: _Floats, wealth: _Floats
    ) -> None: ...
    def push(self, number: SupportsFloat, arm: SupportsFloat) -> bool: ...
    def extend(self, outcomes: _Floats, treated: _Floats) -> None: ...
    def limits(self, column: int, u: float) -> tuple[float, float]: ...
    def copy(self) -> Effects: ...

def merge_sorted(rows: _Floats, n_sorted: int, new: _Floats) -> int: ...
def order_statistic(values: _Floats, ranks: NDArray[np.int64], others: _Floats, rank: int) -> float: ...
