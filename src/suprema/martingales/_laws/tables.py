"""The tables that turn one random word into one draw. pyx/common/samplers.pxd reads them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from statistics import NormalDist
from typing import NamedTuple, TypeAlias

import numpy as np

from ..._core.types import Bools, Floats
from ..._kernels.paths import alias_rows, can_be_drawn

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
    A row of a quantile table is a cubic; see below. The uniform law and the coin have one unused row.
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


# Tables of cubics that follow a quantile function, as closely in the far tails as in the middle.
#
# A word gives a tail, and a share u from 2^-53 to 1; the draw has probability u / 2 beyond it. Each halving of u is an
# octave of 64 cells. Row 2k is cell k of the lower tail, counted from the median, and row 2k + 1 that of the upper.
# A row holds a cubic in the offset within its cell, which runs from 0 to 1/64. Where no cubic fits, as at a kink or a
# gap, the row is NaN and the number of the first of eight rows that split the cell equally.

Quantile: TypeAlias = Callable[[Floats], Floats]  # from the probability in one tail to the value

CELLS, N_OCTAVES, N_PARTS = 64, 53, 8
ACCURACY = 1e-9  # of the tail probability
CHECKED_ACCURACY = 0.8 * ACCURACY  # the error may peak a little to one side of a point checked
GRAIN = 2.0**-51  # four of the steps in which tail probabilities are drawn, and in which floats hold 1 - p
COARSE_GRAIN = 1e-12  # allows for a formula that cancels in a tail
VALUE_ROUNDING = 8 * np.finfo(float).eps  # of a quantile and its cubic together
MAX_ROWS = 2**18  # 8 MiB: enough for a histogram of some thousand bins
MAX_CELLS_AT_ONCE = 2**15  # more come from noise, which no splitting cures, so the refusal need not wait
# The normal law's cells beyond the first of these octaves lead to a second table, of the second many, which 32 more
# random bits index. Its last cell lies 10.6 deviations out.
NEAR_OCTAVES, FAR_OCTAVES = 40, N_OCTAVES + 32
# A moment's convergence is judged at three octaves, so far apart, of which the last is that far above the law's grain.
OCTAVE_GAP, OCTAVES_ABOVE_GRAIN = 10, 9
STILL_SLOWING = 0.99  # a growth from octave to octave that falls by more is no power law's
SLOWEST_DECAY = 0.999  # from octave to octave; slower cannot be told from the constant terms of Cauchy's mean

# Chebyshev's four points are fitted. The error of such a cubic peaks at the five points between and around them.
POINTS = (1 - np.cos(np.arange(9) * np.pi / 8)) / 2
FITTED, CHECKED = slice(1, None, 2), slice(0, None, 2)
# Row k holds the coefficients of the cubic that is 1 at fitted point k and 0 at the others.
LAGRANGE = np.array(
    [
        np.poly(np.delete(POINTS[FITTED], k))[::-1] / np.prod(point - np.delete(POINTS[FITTED], k))
        for k, point in enumerate(POINTS[FITTED])
    ]
)
PROBED = np.array([0.4])  # none of those points
TO_OFFSETS = float(CELLS) ** np.arange(4)  # turns a cubic on [0, 1] into one on [0, 1/64]


class NoTable(ValueError):
    """One of a law's functions gives no table. The message says why, and follows that function's name."""


class TooRough(NoTable):
    """No table of a fair size follows these quantiles."""


class Cells(NamedTuple):
    """Intervals of tail probability, each in the lower or the `upper` tail."""

    start: Floats
    width: Floats
    upper: Bools

    @classmethod
    def of_octaves(cls, n_octaves: int) -> "Cells":
        octave, cell = np.divmod(np.arange(2 * CELLS * n_octaves) // 2, CELLS)
        width = np.ldexp(1 / (4 * CELLS), -octave)
        return cls((2 * CELLS - 1 - cell) * width, width, np.arange(len(width)) % 2 == 1)

    def where(self, chosen: Bools) -> "Cells":
        return Cells(self.start[chosen], self.width[chosen], self.upper[chosen])

    def parts(self) -> "Cells":
        width = self.width / N_PARTS
        start = self.start[:, None] + width[:, None] * np.arange(N_PARTS)
        return Cells(start.ravel(), width.repeat(N_PARTS), self.upper.repeat(N_PARTS))

    def tails(self, points: Floats) -> Floats:
        """The tail probabilities at `points` of each cell, with a column for each cell."""
        return self.start + self.width * points[:, None]


@dataclass(frozen=True)
class QuantileFunctions:
    """A continuous law to be tabulated. Its two functions are right to within `grain` in probability."""

    lower: Quantile
    upper: Quantile
    low: float
    high: float
    grain: float = GRAIN

    def at(self, tails: Floats, cells: Cells) -> Floats:
        values = np.empty_like(tails)
        for quantile, columns in ((self.lower, ~cells.upper), (self.upper, cells.upper)):
            if columns.any():
                values[:, columns] = quantile(tails[:, columns])
        return values


class TableMoments(NamedTuple):
    """Those of a table, and for each a guess at the share that lies beyond its last octave: infinite if it diverges."""

    median: float
    mean: float
    variance: float
    deviation: float  # the mean distance from the median
    mean_missed: float
    variance_missed: float
    mean_beyond: float  # what the missed share would add to the mean


class Probes(NamedTuple):
    """A value from each cubic of a table, and the probability that it should have in the lower or the `upper` tail."""

    values: Floats
    tails: Floats
    upper: Bools
    split: Bools  # whether the cubic is that of a part of a cell

    def where(self, chosen: Bools) -> "Probes":
        return Probes(self.values[chosen], self.tails[chosen], self.upper[chosen], self.split[chosen])


class QuantileFit(NamedTuple):
    """A table, and what was learned of the law in making it. It follows the quantiles to within `grain`."""

    sampler: Sampler
    moments: TableMoments
    probes: Probes
    grain: float


def _fit(values: Floats) -> Floats:
    """The cubics through the fitted points. Differences keep a large location from costing digits."""
    # A matrix product would round differently from one BLAS to the next.
    cubics: Floats = (LAGRANGE[1:, :, None] * (values[1:, None] - values[0])).sum(0)
    cubics[0] += values[0]
    return cubics


def _evaluate(cubics: Floats, points: Floats) -> Floats:
    t = points[:, None]
    values: Floats = cubics[0] + t * (cubics[1] + t * (cubics[2] + t * cubics[3]))
    return values


def _fit_and_check(law: QuantileFunctions, cells: Cells) -> tuple[Floats, Bools]:
    """Each cell's cubic, and whether it is too far off."""
    values = law.at(cells.tails(POINTS), cells)
    if not np.isfinite(values).all():
        tail = cells.tails(POINTS)[~np.isfinite(values)].max()
        raise NoTable(
            f"has no finite quantile at a tail probability of {tail:.3g} (truncate it, or draw its logarithm)"
        )
    cubics = _fit(values[FITTED])
    fitted = _evaluate(cubics, POINTS[CHECKED])
    rounding = VALUE_ROUNDING * np.abs(values).max(0) + np.finfo(float).tiny
    # The least slope in the cell turns an error in the value into one in probability, on the safe side.
    slope = (np.abs(np.diff(values, axis=0)) / np.diff(POINTS)[:, None]).min(0)
    allowed = CHECKED_ACCURACY * cells.start / cells.width * slope + rounding
    off = ~(np.abs(fitted - values[CHECKED]).max(0) <= allowed)

    # In a cell narrower than the error allowed, any of its values will do, and a constant falls in no gap.
    narrow = off & (cells.width <= ACCURACY * cells.start + law.grain)
    cubics[0, narrow], cubics[1:, narrow] = values[len(POINTS) // 2, narrow], 0
    off &= ~narrow
    if off.any():  # ask directly: does the value lie between the quantiles of the probabilities allowed?
        doubtful = cells.where(off)
        tails = doubtful.tails(POINTS[CHECKED])
        slack = CHECKED_ACCURACY * tails + law.grain
        ends = law.at(tails - slack, doubtful), law.at(tails + slack, doubtful)
        outside = np.maximum(np.minimum(*ends) - fitted[:, off], fitted[:, off] - np.maximum(*ends))
        off[off] = ~(outside.max(0) <= rounding[off])
    return cubics, off


def quantile_table(law: QuantileFunctions) -> QuantileFit:
    """Fit every cell, and split those that are off until none is."""
    cells, n_rows = Cells.of_octaves(N_OCTAVES), 0
    blocks, leaves = [], []
    while len(cells.start):
        n_rows += len(cells.start)
        if n_rows > MAX_ROWS or len(cells.start) > MAX_CELLS_AT_ONCE:
            raise TooRough("is too rough")
        with np.errstate(all="ignore"):  # a cubic that overflows is off
            cubics, off = _fit_and_check(law, cells)
            rows = cubics.T * TO_OFFSETS
        if not np.isfinite(rows).all():
            raise NoTable("has values that are too large (truncate it, or draw its logarithm)")
        rows[off] = np.nan, 0, 0, 0
        rows[off, 1] = n_rows + N_PARTS * np.arange(off.sum())
        blocks.append(rows)
        leaves.append((cubics[:, ~off], *cells.where(~off)))
        cells = cells.where(off).parts()
    cubics, starts, widths, upper = (np.concatenate(each, axis=-1) for each in zip(*leaves, strict=True))
    moments = _moments(cubics, starts, widths, law.grain)
    probes = Probes(_evaluate(cubics, PROBED)[0], starts + widths * PROBED, upper, split=starts > 2 * CELLS * widths)
    return QuantileFit(Sampler(Kind.QUANTILE, np.concatenate(blocks), law.low, law.high), moments, probes, law.grain)


def _moments(cubics: Floats, starts: Floats, widths: Floats, grain: float) -> TableMoments:
    """Gauss's rule of four points is exact for a cubic and for its square."""
    points, weights = np.polynomial.legendre.leggauss(4)
    masses = weights[:, None] / 2 * widths
    median = cubics[0, starts.argmax()]
    values = _evaluate(cubics, (points + 1) / 2) - median
    mean = math.fsum((values * masses).sum(0).tolist())
    octaves, last = -1 - np.frexp(starts)[1], -math.frexp(grain)[1] - OCTAVES_ABOVE_GRAIN
    with np.errstate(all="ignore"):
        variance = np.bincount(octaves, ((values - mean) ** 2 * masses).sum(0)).sum()
        # From the median, since the mean of a table whose law has none may outweigh all but the last octaves.
        deviations, squares = (
            np.bincount(octaves, (np.abs(values) ** power * masses).sum(0)).astype(np.float64) for power in (1, 2)
        )
        mean_missed, lean = _missed(deviations, last), (values * masses)[:, octaves == last].sum() / deviations[last]
        return TableMoments(
            median=float(median),
            mean=float(median + mean),
            variance=float(variance),
            deviation=float(deviations.sum()),
            mean_missed=mean_missed,
            variance_missed=_missed(squares, last),
            mean_beyond=float(lean * mean_missed * deviations.sum()) if 0 < mean_missed < 1 else 0.0,
        )


def _missed(by_octave: Floats, last: int) -> float:
    """The share of a sum that octaves beyond the table would add, if they shrank as those before `last` do."""
    near, middle, far = by_octave[[last - 2 * OCTAVE_GAP, last - OCTAVE_GAP, last]]
    if far == 0:
        return 0.0
    earlier, ratio = (middle / near) ** (1 / OCTAVE_GAP), (far / middle) ** (1 / OCTAVE_GAP)
    if ratio < SLOWEST_DECAY:
        return float(far / by_octave.sum() * ratio ** (N_OCTAVES - last) / (1 - ratio))
    return 1.0 if ratio < STILL_SLOWING * earlier else math.inf  # a wide lognormal's terms turn further out


def moved(table: Sampler, shift: float, sign: int = 1) -> Sampler:
    """The quantile table of ``sign * X + shift``."""
    if sign == 1 and not shift:
        return table
    rows = table.rows.copy()
    cubics = ~np.isnan(rows[:, 0])
    rows[cubics] *= sign
    rows[cubics, 0] += shift
    low, high = sorted([sign * table.low + shift, sign * table.high + shift])
    return Sampler(table.kind, rows, low, high)


@cache
def normal_table() -> Sampler:
    """The standard normal law. Every cubic fits, and the standard library spares the import of SciPy."""
    cells = Cells.of_octaves(FAR_OCTAVES)
    tails = cells.where(cells.upper).tails(POINTS[FITTED])
    values = np.reshape(list(map(NormalDist().inv_cdf, tails.ravel().tolist())), tails.shape)
    lower = _fit(values).T * TO_OFFSETS
    far = np.stack([lower, -lower], axis=1).reshape(-1, 4)
    near = far[: 2 * CELLS * N_OCTAVES].copy()
    near[2 * CELLS * NEAR_OCTAVES :] = np.nan, -len(near), 0, 0
    return Sampler(Kind.QUANTILE, np.concatenate([near, far]), -math.inf, math.inf)
