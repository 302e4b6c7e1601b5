"""The tables that turn one random word into one draw. pyx/common/samplers.pxd reads them."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from .._engine.types import Floats
from .._kernels.paths import alias_rows, can_be_drawn

MAX_ATOMS = 2**20  # their table takes 32 MiB
NEGLIGIBLE_MASS = 2.0**-56  # a tail that is left out: less than any word stands for
CACHE_LINE = 64


class Kind(IntEnum):  # the kernels and their twin go by the names; only pickles hold the numbers
    UNIFORM = 0
    COIN = 1
    QUANTILE = 2
    ALIAS = 3


@dataclass(frozen=True, eq=False)
class Sampler:
    """A law as the kernels see it: `rows` of four numbers, and the support from `low` to `high`.

    A row of an alias table is a share, the value drawn with that share, the value drawn otherwise, and padding.
    A row of a quantile table is a cubic; see quantiles.py. The uniform law and the coin have one unused row.
    """

    kind: Kind
    rows: Floats
    low: float
    high: float

    def __post_init__(self) -> None:
        if self.rows.shape[1:] != (4,):
            raise ValueError(f"this law's table is damaged: its rows have the shape {self.rows.shape}")
        # A row that straddled two cache lines would cost two loads. Tables are cached, so they are read-only.
        space = np.empty(self.rows.size + CACHE_LINE // 8)
        rows = space[-space.ctypes.data % CACHE_LINE // 8 :][: self.rows.size].reshape(-1, 4)
        rows[:] = self.rows
        rows.flags.writeable = False
        object.__setattr__(self, "rows", rows)
        if not (len(rows) and can_be_drawn(self)):  # it may come from a file, and the kernels trust it
            raise ValueError("this law's table is damaged; make the law, or trace the step, again")

    def __reduce__(self) -> tuple[type["Sampler"], tuple[Kind, Floats, float, float]]:
        return Sampler, (self.kind, self.rows, self.low, self.high)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sampler) or (self.kind, self.low, self.high) != (other.kind, other.low, other.high):
            return False
        return self is other or np.array_equal(self.rows, other.rows, equal_nan=True)

    def __hash__(self) -> int:
        return hash((self.kind, len(self.rows), self.low, self.high))


UNIFORM_SAMPLER = Sampler(Kind.UNIFORM, np.zeros((1, 4)), -1.0, 1.0)
COIN_SAMPLER = Sampler(Kind.COIN, np.zeros((1, 4)), -1.0, 1.0)


def alias_table(values: Floats, probabilities: Floats) -> Sampler:
    """Walker's alias table. It resolves a probability to 2^-53 or better."""
    if len(values) > MAX_ATOMS:
        raise ValueError(f"a law may have {MAX_ATOMS:,} different values, not {len(values):,}; round them")
    rows = alias_rows(np.ascontiguousarray(values), np.ascontiguousarray(probabilities))
    return Sampler(Kind.ALIAS, rows, float(values.min()), float(values.max()))
