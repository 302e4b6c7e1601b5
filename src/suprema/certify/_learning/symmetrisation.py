"""Bounds on sup (Ef - mean f) for a class of [0, 1] functions. docs/theory/rademacher.md has the proofs."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from ..._core.parallel import Schedule
from ..._core.signs import FEWEST_BATCHES, LARGEST_SHARED_BATCH, TAIL_DRAWS, Signs, signed_sums, suprema
from ..._core.sums import Moments
from ..._core.table import Part, Table, added
from ..._core.types import Floats, Seed, Side
from ..._kernels.limits import kl_upper, variance_upper
from ...complexity.classes import FunctionClass, class_support, class_suprema

DeviationMethod: TypeAlias = Literal["auto", "classical", "mcdiarmid", "variance"]
Terms: TypeAlias = dict[str, float]

INDEPENDENT_DRAWS = 256  # whose accuracy the default signs match
SUM_ERROR = 1e-12  # of a supremum, relative to the size of the entries
# For near-copies the mean square distance from the anchor is a difference that cancels, and a square root follows.
# So its rounding is added, and it is kept above a floor.
SQUARE_ROUNDING, LEAST_SQUARE = 1e-15, 1e-10


# Bousquet's bound keeps this much of its level for the deviation itself. The rest bounds four quantities whose errors
# are of second order: the error of the draws, the Rademacher average, the largest variance and the largest mean.
DEVIATION_SHARE, NUISANCE_SHARE = 0.8, 0.2 / 4
HALF = math.log(2)  # added to u, it halves a level


def _error_of_draws(square_distance: float, u: float) -> "MonteCarloError":
    return MonteCarloError(4 * square_distance, 2 * square_distance, u)


def signs_for_bound(method: DeviationMethod, u: float, n: int, n_draws: int | None, batched: bool, rng: Seed) -> Signs:
    """The signs for `Complexity.terms(method, u)`."""
    if n_draws is None and batched and method in ("classical", "mcdiarmid"):
        # These pay only for the number of batches, and 16 cost 3% of one term.
        n_draws = min(TAIL_DRAWS, FEWEST_BATCHES * Signs.largest_batch(n))
    u_nuisance = (u + HALF if method == "auto" else u) - math.log(NUISANCE_SHARE)
    return _error_of_draws(1, u_nuisance).signs(n, n_draws, INDEPENDENT_DRAWS, batched, rng)


def _anchor_totals(signs: Signs, part: Part) -> Floats:
    """The sums over all draws of the anchor's signed sum and of the signs; and the anchor's sum of squares."""
    anchor = part.table.column(0)
    sums = signed_sums(
        np.column_stack([anchor, np.ones(len(anchor))]), replace(signs, first_row=part.start), part.schedule
    )
    return np.append(sums.sum(0), np.square(anchor).sum())


@dataclass
class Complexity:
    """What the Rademacher bounds read from a sample: averages of suprema under `signs`, about three centres.

    `square_distance` is the largest mean square distance from the anchor, and `variance` the largest sample
    variance. `means` has the largest sample mean of f and of 1 - f. Upper bounds serve for all three.
    """

    n: int
    signs: Signs
    about_zero: float
    about_half: float
    about_anchor: float
    square_distance: float
    variance: float
    means: tuple[float, float]

    @classmethod
    def of_table(cls, table: Table, sums: Moments, signs: Signs, schedule: Schedule) -> "Complexity":
        assert sums.g is not None
        n = table.shape[0]
        draws, _ = suprema(table, signs, False, schedule)
        width = sums.high - sums.low
        totals = sums.g.reduce(partial(_anchor_totals, signs), added, schedule.quiet(), numbered=True)
        anchor, sign = (totals[:2] / (n * signs.count)).tolist()
        average = float((draws / width).sum()) / signs.count - sums.low / width * sign
        average += SUM_ERROR * max(0, sums.low, -sums.high) / width  # an offset was summed too, and rounded
        largest_squares = float((sums.xx - 2 * sums.xg).max() + totals[2])
        return cls(
            n,
            signs,
            about_zero=average,
            about_half=average - sign / 2,
            about_anchor=average - anchor,
            square_distance=max(largest_squares / n + SQUARE_ROUNDING, LEAST_SQUARE),
            variance=float(sums.variance.max()),
            means=(float(sums.x.max()) / n, float(sums.y.max()) / n),
        )

    @classmethod
    def of_class(cls, functions: FunctionClass, signs: Signs, schedule: Schedule) -> "Complexity":
        """The members cannot be listed, so the anchor is 1/2 and the moments are their worst."""
        n, (low, high) = functions.n_samples, class_support(functions)
        sign = signed_sums(np.broadcast_to(1.0, n), signs, schedule).mean() / n
        average = float(class_suprema(functions, signs, False, schedule).mean() - low * sign) / (high - low)
        about_half = average - sign / 2
        return cls(
            n,
            signs,
            about_zero=average,
            about_half=about_half,
            about_anchor=about_half,
            square_distance=0.25,
            variance=0.5,
            means=(1, 1),
        )

    def classical(self, u: float) -> Terms:
        """The deviation, and the Rademacher average, each have half of the level for their own concentration."""
        return {"complexity": 2 * self.about_zero, "confidence": 5 * math.sqrt(2 * (u + HALF) / self.n)}

    def mcdiarmid(self, u: float) -> Terms:
        confidence = math.sqrt(2 * u * (1 + 1 / self.signs.effective_batches) / self.n)
        return {"complexity": 2 * self.about_half, "confidence": confidence}

    def bousquet(self, u: float, side: Side) -> Terms:
        n, u_deviation, u = self.n, u - math.log(DEVIATION_SHARE), u - math.log(NUISANCE_SHARE)
        # Four upper bounds, each at the level exp(-u): on the Rademacher average given the rows, then over the rows
        # too; on the largest variance; and on the largest mean.
        average = max(0, self.about_anchor + _error_of_draws(self.square_distance, u).margin(self.signs, n))
        average += (u + math.sqrt(u * u + 4 * n * average * u)) / (2 * n)
        variance = variance_upper(self.variance, 1, n, u)
        mean = kl_upper({"upper": self.means[0], "lower": self.means[1], "two-sided": max(self.means)}[side], u / n)
        confidence = math.sqrt(2 * u_deviation * (variance + 4 * mean * average) / n) + mean * u_deviation / (3 * n)
        return {"complexity": 2 * average, "confidence": confidence}

    def terms(self, method: DeviationMethod, u: float, side: Side) -> tuple[str, Terms]:
        """The name and terms of one method at the level exp(-u), or for "auto" of the smaller of two at half each."""
        if method == "auto":
            both = self.terms("mcdiarmid", u + HALF, side), self.terms("variance", u + HALF, side)
            return min(both, key=lambda named: sum(named[1].values()))
        if method == "variance":
            return method, self.bousquet(u, side)
        return method, self.classical(u) if method == "classical" else self.mcdiarmid(u)


# The price of estimating a Rademacher average from random signs, and the signs that keep it low.

# By default, batches may make this one term 15% larger than independent draws would. It is seldom more than a
# quarter of a whole bound.
TOLERANCE = 1.15
LARGEST_EXPONENT = 700  # that `math.expm1` takes


@dataclass(frozen=True)
class MonteCarloError:
    """How far the average of the drawn suprema can fall below its expectation, except with probability exp(-u).

    Both fields are for one draw, times the number of rows: the variance factor of its sub-Gaussian generating
    function, and its variance. docs/theory/rademacher.md has the proof.
    """

    variance_factor: float
    variance: float
    u: float

    def margin(self, signs: Signs, n_samples: int) -> float:
        """The smaller of two bounds on the same event. The choice ignores the signs, so it costs no alpha."""
        # By Jensen's inequality a batch is as concentrated as one draw, and the batches are independent.
        square = 2 * self.variance_factor * self.u / signs.effective_batches
        if self.u < LARGEST_EXPONENT:
            # Draws are independent in pairs, so the variance falls with their number; then Cantelli's inequality.
            square = min(square, self.variance * math.expm1(self.u) / signs.count)
        return math.sqrt(square / n_samples)

    def signs(self, n_samples: int, n_draws: int | None, n_independent: int, batched: bool, rng: Seed) -> Signs:
        """`n_draws` signs; by default the smallest 16 batches about as accurate as `n_independent` independent draws.

        Where the rows are too few or alpha too small for that, those independent draws are the cheaper way.
        The choice depends on the number of rows, never on their values.
        """
        if not batched:
            return Signs.independent(n_independent if n_draws is None else n_draws, rng)
        if n_draws is not None:
            return Signs.for_tails(n_samples, n_draws, rng)
        independent = Signs.independent(n_independent, rng)
        size = LARGEST_SHARED_BATCH
        while size <= Signs.largest_batch(n_samples):
            batches = replace(independent, count=FEWEST_BATCHES * size, batch_size=size)
            if self.margin(batches, n_samples) <= TOLERANCE * self.margin(independent, n_samples):
                return batches
            size *= 2
        return independent
