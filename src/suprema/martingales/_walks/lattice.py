"""Exact crossing probabilities, for walks whose steps are whole multiples of one length plus a drift."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ..._core.types import Floats, Integers
from ..._kernels.paths import lattice_crossing
from .._laws.laws import Discrete
from .model import SUM_ROUNDING, Model

MAX_MULTIPLE = 10_000  # a finer lattice is more likely an accident of rounding than meant
RATIO_ROUNDING = 1e-13  # how far a ratio of lengths may be from the fraction that it is taken for
# By Hoeffding, all but 1e-300 of the mass is within sqrt(ln(1e300) / 2) = 18.6 root sums of squared spans, each way.
WIDTH_IN_SPANS = 38
MAX_STATES = 2**26  # or steps: 512 MiB for each array
STEP_OVERHEAD = 200  # what a step costs on however few states, in multiplications
TERM_ROUNDING = 3e-16  # relative, of each product and sum in the recursion


def common_unit(lengths: Floats) -> float | None:
    """The longest length of which all `lengths` (none negative) are small whole multiples."""
    top, denominator = float(lengths.max()), 1
    if top == 0:
        return 1.0
    ratios = lengths / top
    while True:
        off = np.abs(ratios * denominator - np.rint(ratios * denominator)) > RATIO_ROUNDING * denominator
        if not off.any():
            return top / denominator
        finer = math.lcm(denominator, Fraction(ratios[off.argmax()]).limit_denominator(MAX_MULTIPLE).denominator)
        if finer == denominator or finer > MAX_MULTIPLE:
            return None
        denominator = finer


def _whole_multiples(lengths: Floats, unit: float) -> tuple[Integers, float]:
    """The nearest ones, and the largest share by which a length differs from its multiple, where that is not 0."""
    multiples = np.rint(lengths / unit)
    mismatch = np.abs(lengths / unit - multiples) / np.maximum(multiples, 1)
    return multiples.astype(np.int64), float(mismatch.max(where=multiples > 0, initial=0))


def _first_survivable(model: Model, values: Floats, scales: Floats) -> int:
    """The place of the least value after which a path could still cross. Lower ones need not lie on the lattice."""
    assert model.levels is not None
    if model.side != "upper":
        return 0
    rise = max(values[-1], 0) * scales.max() + (0 if model.drift is None else max(model.drift.max(), 0))
    fatal_fall = 2 * (model.n_steps * rise + abs(model.levels.min()))  # twice, to be clear of any rounding
    return int(np.count_nonzero(values[:-1] * scales.min() < -fatal_fall))


@dataclass
class Lattice:
    """Step k adds `multiples[k] * jumps[j]` units to what the `least` value would. `width` states carry all but 1e-300
    of the mass.

    A path's sum of those may differ from the walk's own by the share `mismatch` of itself, and by `stray` a step.
    """

    model: Model
    least: float
    jumps: Integers
    probabilities: Floats
    multiples: Integers
    unit: float
    width: int
    mismatch: float
    stray: float

    @classmethod
    def of(cls, model: Model) -> "Lattice | None":
        """For the first of `Model.upward_sides`."""
        law = model.increments
        if not isinstance(law, Discrete) or model.scale is None:
            return None
        scales = model.scale.ravel()
        first = _first_survivable(model, law.values, scales)
        rises = law.values[first:] - law.values[first]
        rise_unit, scale_unit = common_unit(rises), common_unit(scales)
        if rise_unit is None or scale_unit is None:
            return None
        jumps, rise_mismatch = _whole_multiples(rises, rise_unit)
        multiples, scale_mismatch = _whole_multiples(scales, scale_unit)
        # A length that was taken for 0 is off by all of itself.
        lost_rise, lost_scale = rises[jumps == 0].max(), scales.max(where=multiples == 0, initial=0)
        spans = multiples * float(jumps[-1])
        n = model.n_steps
        width = min(n * spans.mean(), WIDTH_IN_SPANS * math.sqrt(n * np.square(spans).mean())) + spans.max() + 2
        return cls(
            model=model,
            least=float(law.values[first]),
            jumps=jumps,
            probabilities=law.probabilities[first:],
            multiples=multiples,
            unit=rise_unit * scale_unit,
            width=int(width),
            mismatch=rise_mismatch + scale_mismatch + 3 * SUM_ROUNDING,  # and the rounding of both, and of a level
            stray=float(lost_rise * scales.max() + lost_scale * rises[-1]),
        )

    @property
    def cost(self) -> float:
        """Roughly, multiplications; infinite where the memory would be too great."""
        if max(self.width, self.model.n_steps) > MAX_STATES:
            return math.inf
        return self.model.n_steps * (self.width * (len(self.jumps) + 1) / 2 + STEP_OVERHEAD)

    def crossing(self) -> tuple[float, float, float]:
        """The probability, and limits that cover rounding and the mass dropped.

        Paths are dropped where rounding leaves it open whether they crossed, so the limits may be far apart.
        """
        model, n = self.model, self.model.n_steps
        assert model.levels is not None
        assert model.scale is not None
        # The lattice counts from the total that the least value would give at every step.
        steps = model.scale * self.least
        origins = model.running(steps if model.drift is None else steps + model.drift)
        errors = model.rounding(np.abs(steps)) + self.stray * np.arange(1, n + 1)
        levels = model.levels.ravel()
        crossed, dropped = lattice_crossing(
            self.jumps,
            self.probabilities,
            np.broadcast_to(self.multiples, n),
            (levels - origins) / self.unit,
            np.broadcast_to(-math.inf, n) if model.side == "upper" else (-levels - origins) / self.unit,
            errors / self.unit,
            self.mismatch,
            np.empty((2, self.width)),
        )
        # A step has a product and a sum for each jump, and a sum for each state that crosses.
        rounding = TERM_ROUNDING * n * (len(self.jumps) + 2 + float(self.multiples.max() * self.jumps[-1]))
        return min(crossed, 1.0), min(crossed * (1 - rounding), 1.0), min((crossed + dropped) * (1 + rounding), 1.0)
