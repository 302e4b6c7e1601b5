"""Quantiles from a density or a distribution function, for a law that has none to be trusted.

The line is cut into panels, which are halved until a polynomial follows the probability in each. Those polynomials are
inverted, so the law's own function, which may be slow, is asked for only some thousand values.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.polynomial import chebyshev

from ..._core.types import Bools, Floats
from .tables import ACCURACY, COARSE_GRAIN, GRAIN, NEGLIGIBLE_MASS, VALUE_ROUNDING, NoTable, QuantileFunctions

Function: TypeAlias = Callable[[Floats], Floats]

DEGREE = 16
NODES = -np.cos(np.arange(DEGREE + 1) * np.pi / DEGREE)  # with both ends, so that no jump can hide beside one
# Column k holds the Chebyshev series that is 1 at node k and 0 at the others.
TO_SERIES = chebyshev.chebvander(NODES, DEGREE).T * 2 / DEGREE
TO_SERIES[[0, -1]] /= 2
TO_SERIES[:, [0, -1]] /= 2
PANEL_ACCURACY = ACCURACY / 50  # of the tail probability: the table's cubics need most of the error allowed
TOTAL_ACCURACY = 1e-10  # the panels must hold a probability this close to 1
N_SEARCHES = 4  # for probability that is missing; each looks at twice the octaves, twice as closely
MAX_PANELS = 2**15  # enough for a thousand kinks
MAX_PANELS_AT_ONCE = 2**11  # more come from noise, which no halving cures, so the refusal need not wait
LARGEST_VALUE = 2.0**1000


def _values(function: Function, points: Floats) -> Floats:
    """Formulas overflow where there is next to no probability. If there is more, the total will show it."""
    values = np.asarray(function(points.ravel()), np.float64).reshape(points.shape)
    return np.where(np.isfinite(values) & (values > 0), values, 0.0)


def _series(values: Floats) -> tuple[Floats, Floats]:
    """The Chebyshev series through each column of values at the nodes, and a guess at its error."""
    # A matrix product would round differently from one BLAS to the next.
    series = (TO_SERIES[:, :, None] * values).sum(1)
    return series, np.abs(series[-3:]).sum(0)


@dataclass(frozen=True)
class Density:
    """A law, by its density."""

    pdf: Function
    grain = GRAIN

    def beyond(self, point: Floats, distance: float, upper: bool) -> Floats:
        """Roughly, the probability further out than a point at that distance."""
        return distance * _values(self.pdf, point)

    def rises(self, nodes: Floats) -> tuple[Floats, Floats]:
        """For each column of nodes, the series of the probability from the first one on, and its error."""
        series, errors = _series(_values(self.pdf, nodes) * (nodes[-1] - nodes[0]))
        return np.asarray(chebyshev.chebint(series, lbnd=-1, scl=0.5), np.float64), errors


@dataclass(frozen=True)
class Probabilities:
    """A law, by the probabilities below and above a point. Its methods are those of `Density`."""

    cdf: Function
    sf: Function
    grain = COARSE_GRAIN

    def beyond(self, point: Floats, distance: float, upper: bool) -> Floats:
        return _values(self.sf if upper else self.cdf, point)

    def rises(self, nodes: Floats) -> tuple[Floats, Floats]:
        values = _values(self.cdf, nodes)
        upper = values[0] > 0.5
        if upper.any():
            values[:, upper] = -_values(self.sf, nodes[:, upper])
        return _series(values - values[0])


class Panels(NamedTuple):
    """Intervals. Each has a series on [-1, 1] for the probability from its start, and the error of that."""

    start: Floats
    end: Floats
    series: Floats
    error: Floats

    @classmethod
    def fitted(cls, law: Density | Probabilities, start: Floats, end: Floats) -> "Panels":
        nodes = start + (end - start) * (NODES[:, None] + 1) / 2
        nodes[-1] = end
        return cls(start, end, *law.rises(nodes))

    def masses(self) -> tuple[Floats, Floats, Floats]:
        """The probability in each panel, below it and above it."""
        mass = np.maximum(self.series.sum(0), 0)
        return mass, np.r_[0, mass[:-1].cumsum()], np.r_[mass[:0:-1].cumsum()[::-1], 0]

    def are_off(self, grain: float) -> Bools:
        mass, below, above = self.masses()
        width, middle = self.end - self.start, np.abs(below - above).argmin()
        # An error that is negligible as a probability could still spoil the moments, if a wide panel put it far out.
        is_narrow = width <= np.maximum(self.start - self.start[middle], self.end[middle] - self.end)
        rounding = VALUE_ROUNDING * np.maximum(-self.start, self.end) + np.finfo(float).tiny
        allowed = PANEL_ACCURACY * np.minimum(below, above) + is_narrow * grain / 16 + mass * (rounding / width)
        off: Bools = (self.error > allowed) & (width > rounding)
        return off

    def quantiles(self, tails: Floats, *, upper: bool) -> Floats:
        mass, below, above = self.masses()
        tails = np.maximum(tails, np.finfo(float).tiny) * mass.sum()
        if upper:
            panel = len(mass) - np.searchsorted(above[::-1], tails)
            rise = mass[panel] - (tails - above[panel])
        else:
            panel = np.searchsorted(below, tails) - 1
            rise = tails - below[panel]
        series, place = self.series[:, panel], np.zeros(tails.shape)
        for halving in range(1, 53):
            place += np.copysign(2.0**-halving, rise - chebyshev.chebval(place, series, tensor=False))
        values: Floats = self.start[panel] + (self.end - self.start)[panel] * (place + 1) / 2
        return values


def _edges(law: Density | Probabilities, low: float, high: float, unit: float, search: int) -> Floats:
    """Equally many to each octave of distance from 0, or from the nearest end, as far as there is probability."""
    origin, n_octaves = min(max(0.0, low), high), 4 * 2**search
    edges = [np.array([origin])]
    for sign in -1, 1:
        reach, distance = n_octaves, unit * 2.0**n_octaves
        while low < origin + sign * distance < high and distance < LARGEST_VALUE:
            if law.beyond(np.array([origin + sign * distance]), distance, upper=sign > 0) <= NEGLIGIBLE_MASS:
                break
            reach, distance = reach + 1, 2 * distance
        distances = np.ldexp(unit, np.arange(-n_octaves, reach + 1))
        edges.append(origin + sign * np.linspace(distances[:-1], distances[1:], 2**search + 1).ravel())
    return np.unique(np.clip(np.concatenate(edges), low, high))


def _refined(law: Density | Probabilities, edges: Floats) -> Panels:
    panels = Panels.fitted(law, edges[:-1], edges[1:])
    while (off := panels.are_off(law.grain)).any():
        if len(off) > MAX_PANELS or 2 * off.sum() > MAX_PANELS_AT_ONCE:
            raise NoTable("is too rough")
        start, end = panels.start[off], panels.end[off]
        middle = start + (end - start) / 2
        halves = Panels.fitted(law, np.r_[start, middle], np.r_[middle, end])
        fields = [np.concatenate([old[..., ~off], new], axis=-1) for old, new in zip(panels, halves, strict=True)]
        order = fields[0].argsort()
        panels = Panels(*(field[..., order] for field in fields))
    return panels


def inverted(law: Density | Probabilities, low: float, high: float, unit: float) -> QuantileFunctions:
    """The quantiles of a law on the interval from `low` to `high`. The search for it starts at a scale of `unit`."""
    for search in range(N_SEARCHES):
        panels = _refined(law, _edges(law, low, high, unit, search))
        total = panels.masses()[0].sum()
        if total >= 1 - TOTAL_ACCURACY:
            break
    if not abs(total - 1) <= TOTAL_ACCURACY:
        cure = " (the rest may lie in a pole, or in a narrow peak that `loc` could bring to 0)" if total < 1 else ""
        raise NoTable(f"gives a total probability of {total:.12g}, not 1{cure}")
    return QuantileFunctions(
        partial(panels.quantiles, upper=False), partial(panels.quantiles, upper=True), low, high, law.grain
    )
