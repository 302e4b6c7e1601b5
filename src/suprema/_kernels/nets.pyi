from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from .runtime import Crew, Source

_Floats = NDArray[np.float64]
_Integers = NDArray[np.int64]

NODE_SIZE: int

class Route(IntEnum):
    ALL_PAIRS = ...
    SKETCHED = ...
    BOXES = ...
    BITS = ...
    SPARSE_ROWS = ...

def traverse(
    values: Source,
    start: _Integers,
    radius: float,
    order: _Integers,
    radii: _Floats,
    nearest: _Integers,
    distance: _Floats,
    scales: _Integers | None,
    euclidean: bool,
    crew: Crew,
) -> tuple[int, int]: ...
def path_products(
    values: Source, parent: _Integers, leaf: _Integers, offset: _Integers, gain: float, out: _Floats, crew: Crew
) -> None: ...
def level_sum(radii: _Floats, distance: _Floats) -> float: ...
def grow_tree(
    columns: _Integers,
    link: _Integers,
    column_level: _Integers,
    leaf: _Integers,
    parent: _Integers,
    level: _Integers,
    offset: _Integers,
) -> int: ...
def nested_bound(
    parent: _Integers,
    level: _Integers,
    offset: _Integers,
    products: _Floats,
    rates: _Floats,
    gradient: _Floats,
    scratch: _Floats,
) -> float: ...
