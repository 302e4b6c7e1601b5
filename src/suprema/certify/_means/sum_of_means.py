"""Limits and tests for a weighted sum of the means of independent samples: strata, the arms of a test, a judge.

docs/theory/samples.md has the proof. A small part of alpha confines the true means to a *box* and a *ball*. The rest
goes to Gaffke's p-value for all the rows together, which the kernel bounds by one number U over those means.
"""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from ..._core import checks
from ..._core.parallel import Schedule
from ..._core.partitions import Partition
from ..._core.sums import Gaffke
from ..._core.table import Table
from ..._core.types import Array, Floats, Indices, Side
from ..._kernels import samples as kernels
from .._multiple import Share
from .limits import ROUNDING, Limits

BOX_SHARE, BALL_SHARE, TEST_SHARE = 0.04, 0.01, 0.95  # of alpha
# Of one value in its cell, and of one sample in a test; they decide only how many threads a call is worth.
SECONDS_PER_VALUE, SECONDS_PER_SAMPLE = 2e-9, 5e-7
MOST_ROWS_REREAD = 256  # a longer sample gets its box from its power sums alone, since a loose box then costs little


class Samples(NamedTuple):
    """For each of some columns, k independent samples in [0, 1]. `gaffke` has a column for each sample of each."""

    cells: Floats  # of shape (columns, k, CELLS_SIZE), laid out as in pyx/samples/api.pxd
    gaffke: Gaffke

    @classmethod
    def of(cls, values: Array, schedule: Schedule, low: float = 0.0, high: float = 1.0) -> Self:
        """`values` has the shape (columns, k, rows), and lies from `low` to `high`. NaN is skipped."""
        m, k, n = values.shape
        checks.result_fits("the samples", 8 * m * k * (n + kernels.CELLS_SIZE), "use fewer rows or strata")
        rows, schedule = np.ascontiguousarray(values, np.float64).reshape(m * k, n), schedule.quiet()
        if (low, high) != (0, 1):
            rows = rows - low
            rows /= high - low
            np.clip(rows, 0, 1, out=rows)
        cells = np.empty((m * k, kernels.CELLS_SIZE))
        with schedule.job(0, rows.size * SECONDS_PER_VALUE) as job:
            kernels.summarise(rows, cells, job.crew())
        table, gaps = Table("samples", rows.T, (n, m * k), "f"), bool(cells[:, 0].min() < n)
        gaffke = Gaffke.of_table(table, 0, 1, schedule, gaps=gaps)
        return cls(cells.reshape(m, k, -1), gaffke if n <= MOST_ROWS_REREAD else replace(gaffke, table=None))

    def take(self, columns: Indices) -> "Samples":
        """`columns` must rise."""
        m, k, _ = self.cells.shape
        if len(columns) == m:
            return self
        chosen = np.ravel(k * columns[:, None] + np.arange(k))
        table = self.gaffke.table and self.gaffke.table.take(chosen)
        summaries = self.gaffke.summaries and self.gaffke.summaries.take(chosen)
        return Samples(self.cells[columns], replace(self.gaffke, table=table, summaries=summaries))


class StrataLayout:
    """Strata of about one size go together, padded with NaN to the longest, so that a few calls serve any number."""

    def __init__(self, strata: Partition):
        by_stratum, sizes = strata.rows_by_label(), strata.sizes
        starts, octaves = sizes.cumsum() - sizes, np.ceil(np.log2(sizes))
        self._rows_and_padding = []
        for octave in np.unique(octaves):
            chosen = np.flatnonzero(octaves == octave)
            places = np.arange(sizes[chosen].max())
            rows = by_stratum.take(starts[chosen, None] + places, mode="clip")
            self._rows_and_padding.append((rows, places >= sizes[chosen, None]))

    def samples(self, entries: Floats, schedule: Schedule, low: float, high: float) -> Iterator[Samples]:
        """The strata of each column of `entries`, in no useful order."""
        columns = np.ascontiguousarray(entries.T)
        for rows, padding in self._rows_and_padding:
            values = columns.take(rows, axis=1)
            np.copyto(values, np.nan, where=padding)
            yield Samples.of(values, schedule, low, high)


def suits_strata(sizes: Indices, u: float) -> bool:
    """Whether this bound is likely to beat the weighted one at the level exp(-u). A few tiny strata widen the ball."""
    q, u = 1 / np.square(sizes, dtype=np.float64), u - math.log(BALL_SHARE)
    return len(sizes) <= 2 or bool(q.sum() + 2 * math.sqrt(u * (q @ q)) + 2 * u * q.max() <= sizes @ q / 3)


class Region:
    """The box and the ball of some columns, which hold the true means but for a small part of the level exp(-u)."""

    def __init__(self, parts: Sequence[Samples], u: float):
        self.cells = np.concatenate([part.cells for part in parts], axis=1)
        self.u, self.schedule = u, parts[0].gaffke.schedule
        m, self.k, _ = self.cells.shape
        ends = [part.gaffke.limits(u + math.log(2 * self.k / BOX_SHARE), "two-sided") for part in parts]
        self.lower, self.upper = (np.hstack([each[end].reshape(m, -1) for each in ends]) for end in (0, 1))
        self.averages = self.cells[..., 1]

    def log_pvalues(self, weights: Floats, thetas: Floats, logits: Floats) -> Floats:
        """ln(U / 0.95), for "the weighted sum is at most theta". A negative weight mirrors its sample.

        Any `logits` of lam are valid. Each NaN among them is replaced by the best that a search finds.
        """
        out, weights = np.empty(len(thetas)), np.ascontiguousarray(np.broadcast_to(weights, self.lower.shape))
        with self.schedule.job(0, weights.size * SECONDS_PER_SAMPLE) as job:
            region = self.lower, self.upper, self.u - math.log(BALL_SHARE)
            kernels.log_bounds(self.cells, weights, *region, thetas, logits, out, job.crew())
        return out - math.log(TEST_SHARE)

    def lower_limits(self, weights: Floats, u: float) -> Floats:
        """For the weighted sum, with the test at the level exp(-u)."""
        sizes, mirrored = np.abs(weights), weights < 0
        least = (sizes * np.where(mirrored, 1 - self.upper, self.lower)).sum(1) * (1 - ROUNDING * self.k)
        estimate = (sizes * np.where(mirrored, 1 - self.averages, self.averages)).sum(1)
        return greatest_rejected(partial(self.log_pvalues, weights), u, least, estimate, self.k)

    def lower_ratios(self, first: int, offset: float, u: float) -> Floats:
        """For (`offset` + the mean of sample `first`) / (`offset` + that of the other).

        A ratio r is sought as s = r / (1 + r), which stays finite.
        """

        def log_pvalues(s: Floats, logits: Floats) -> Floats:
            weights = np.column_stack([1 - s, -s] if first == 0 else [-s, 1 - s])
            return self.log_pvalues(weights, s + offset * (s - (1 - s)), logits)

        def as_s(numerator: Floats, denominator: Floats) -> Floats:
            return (offset + numerator) / np.maximum(2 * offset + numerator + denominator, math.ulp(0))

        least = as_s(self.lower[:, first], self.upper[:, 1 - first]) * (1 - 2 * ROUNDING)
        estimate = as_s(self.averages[:, first], self.averages[:, 1 - first])
        s = greatest_rejected(log_pvalues, u, least, estimate, self.k)
        return s / (1 - s) * (1 - ROUNDING)


class SumOfMeans:
    """A weighted average of the true means of each column's samples, stretched to run from `low` to `high`.

    A sample of negative weight counts as 1 minus its values, so the weights (1, -1) and the ends -1 and 1 give a
    difference. No weight may be 0. A column with an empty sample gets the mean NaN, and is never rejected.

    The two sides of an interval share a box and a ball. So the interval fails with at most twice the level asked for,
    but one of its sides, taken alone, may fail with a little more than that level.
    """

    def __init__(
        self,
        parts: Sequence[Samples],
        weights: Sequence[float] | Floats,
        low: float,
        high: float,
        side: Side,
        constant: float = 0.0,
    ):
        self.parts, self.weights = parts, np.divide(weights, np.abs(weights).sum())
        self.low, self.high, self.side, self.constant = low, high, side, constant
        self._log_sides = math.log(checks.n_sides(side))

    def limits(self, share: Share) -> Limits:
        """Minus `constant`."""
        region, low, high = Region(self.parts, share.u - self._log_sides), self.low, self.high
        width, rounding = high - low, ROUNDING * (high - low + max(abs(low), abs(high)))
        mean = low + width * (region.averages * self.weights - np.minimum(self.weights, 0)).sum(1)
        lower, upper = np.full(len(mean), float(low)), np.full(len(mean), float(high))
        if self.side != "upper":
            lower = np.maximum(lower, low + (width * region.lower_limits(self.weights, share.u) - rounding))
        if self.side != "lower":
            upper = np.minimum(upper, high - (width * region.lower_limits(-self.weights, share.u) - rounding))
        return Limits(np.clip(mean, low, high), lower, upper).minus(self.constant)

    def pvalues(self) -> Floats:
        """Of "it is `constant`". The side "lower" tests for averages above that, and "upper" for those below."""

        def log_pvalues(columns: Indices, u: float) -> Floats:
            return self._log_pvalues(Region([part.take(columns) for part in self.parts], u))

        return least_pvalues(log_pvalues, len(self.parts[0].cells))

    def _log_pvalues(self, region: Region) -> Floats:
        found = np.zeros(len(region.cells))
        for sign, end, unasked in (1, self.low, "upper"), (-1, self.high, "lower"):
            if self.side != unasked:
                theta = min(max(sign * (self.constant - end) / (self.high - self.low), -1), 1)
                thetas, logits = np.full(len(found), float(theta)), np.full(len(found), np.nan)
                found = np.minimum(found, region.log_pvalues(sign * self.weights, thetas, logits))
        return found + self._log_sides


# The search for a p-value. It needs a region at about its own level exp(-u). Levels are the rungs of a ladder, so that
# columns can share a region. The first is just under 0.05, and the last is the least float.

FIRST_U, GREATEST_U, RUNG_RATIO = -math.log(0.05) + 1e-12, -math.log(sys.float_info.min), 1.03
GUIDED_STEPS, MOST_REGIONS = 3, 11  # the other steps are enough to bisect the whole ladder


def _rung_beyond(u: Floats) -> Floats:
    rungs: Floats = np.ceil(np.log(np.clip(u, FIRST_U, GREATEST_U) / FIRST_U) / math.log(RUNG_RATIO))
    return rungs


def least_pvalues(log_pvalues: Callable[[Indices, float], Floats], m: int) -> Floats:
    """For m columns, whose `log_pvalues(columns, u)` hold unless a region fails, as it may with probability exp(-u).

    The greater of the two probabilities is a p-value, however u was chosen. As u rises the region grows, and so does
    the p-value within it: the best u is where they meet. A column tries the rung just beyond its last p-value. That
    can overshoot for ever, so it keeps a bracket, and bisects that when it must.
    """
    best, rungs, moving = np.zeros(m), np.zeros(m), np.arange(m)
    low, high = np.zeros(m), _rung_beyond(np.full(m, GREATEST_U)) + 1
    for step in range(MOST_REGIONS):
        evidence, u = np.zeros(m), FIRST_U * RUNG_RATIO**rungs
        for rung in np.unique(rungs[moving]):
            columns = moving[rungs[moving] == rung]
            evidence[columns] = -log_pvalues(columns, float(u[columns[0]]))
        best, wanted, holds = np.maximum(best, np.minimum(evidence, u)), _rung_beyond(evidence), evidence > u
        low = np.where(holds, rungs, np.maximum(low, wanted - 1))
        high = np.where(holds, np.minimum(high, wanted + 1), rungs)
        moving = moving[high[moving] - low[moving] > 1]
        if not len(moving):
            break
        rungs = np.where((step < GUIDED_STEPS) & (low < wanted) & (wanted < high), wanted, (low + high) // 2)
    return np.exp(-best)


# The search for a limit.

MOST_STEPS, SECANT_STEPS = 60, 8  # after so many steps, every other one halves the bracket
TOLERANCE = 4e-4  # of u, and so about half as much of the distance from the estimate
SMALL_MOVE = 0.1  # in the logarithm of that distance. The best logit moves about as far, and needs no new search.


def greatest_rejected(
    log_pvalues: Callable[[Floats, Floats], Floats], u: float, least: Floats, estimate: Floats, k: int
) -> Floats:
    """For each column, the greatest trial whose p-value was found to be at most exp(-u); or else `least`.

    The root of -ln p is nearly linear in the trial, and 0 at the `estimate`, so the secant method serves. A column
    that has finished is given NaN for its trial.
    """
    rejected, kept, aim = least, estimate, math.sqrt(u * (1 + TOLERANCE / 2))
    last, last_root = estimate, np.zeros(len(least))
    trial = estimate - 0.7 * (estimate - least) / math.sqrt(k)  # the box adds k errors that mostly cancel
    narrow = TOLERANCE / math.sqrt(k) * (estimate - least)
    searching, logits = np.ones(len(least), dtype=np.bool_), np.full(len(least), np.nan)
    for step in range(MOST_STEPS):
        searching &= (rejected < trial) & (trial < kept) & (kept - rejected > narrow)
        if not searching.any():
            break
        evidence = -log_pvalues(np.where(searching, trial, np.nan), logits)
        rejects = evidence >= u
        rejected, kept = np.where(rejects, trial, rejected), np.where(rejects, kept, trial)
        searching &= ~(rejects & (evidence <= u * (1 + TOLERANCE)))
        root = np.sqrt(np.maximum(evidence, 0))
        with np.errstate(all="ignore"):  # a NaN fails the tests that follow it
            secant = trial + (aim - root) * (trial - last) / (root - last_root)
            usable = (rejected < secant) & (secant < kept) & (step < SECANT_STEPS or step % 2 == 1)
            last, last_root, trial = trial, root, np.where(usable, secant, (rejected + kept) / 2)
            move = np.log((estimate - trial) / (estimate - last))
        logits = np.where(np.abs(move) < SMALL_MOVE, logits + move, np.nan)
    return rejected
