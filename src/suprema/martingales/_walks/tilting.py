"""Importance sampling for rare crossings. docs/theory/tilting.md has the method and its proofs."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._core import checks
from ..._core.types import Floats, Indices
from .model import Batch, Model

# Where a point costs few terms, NumPy's overhead is the cost, and a few rounds of a fine grid are the quicker.
FEW_TERMS = 16
COARSE_GRID, FINE_GRID = (np.arange(1, size)[:, None] / size for size in (5, 128))
# The greatest tilt tried. An unbounded law is normal, and 40 deviations leave less probability than a float holds.
# A bounded law may need far more, to tell its top value from a near and much likelier one.
MAX_TILT_BY_DEVIATION, MAX_TILT_BY_TOP = 40.0, 1e6
TILT_TOLERANCE = 2e-4  # relative
BYTES_PER_TERM = 128  # a few temporary arrays, with four points of the grid in each
QUICK_TERMS = 10**7  # the search holds arrays of so many terms, over 1 GiB of them beyond this
UNBOUNDED = 1e100  # stands for infinity where it may be multiplied by 0
REACH_ROUNDING = 1 + 1e-9  # a level that only the top path meets must not seem out of reach
MAX_LOG = 700.0  # its exponential is still finite
LEAST_GAIN = math.log(2)  # a further tilt must halve the greatest weight at its step
MOST_TILTS, MOST_CUMULANTS = 64, 2**27  # in a mixture, which holds a cumulant for each tilt and step: 1 GiB


class Tilt(NamedTuple):
    """Under it, a path that crosses upward weighs at most exp(log_top). That is Chernoff's bound on a crossing too."""

    theta: float
    log_top: float


class Tilting:
    """The tilts of a walk toward its upper boundary, among them the `best` one to serve all steps alone."""

    @staticmethod
    def is_quick(model: Model) -> bool:
        """Whether a tilt exists, and can be found without being asked for."""
        if model.scale is None or not model.increments.sub_gaussian:
            return False
        atoms = 1 if model.atoms is None else len(model.atoms)
        return max(model.n_steps, atoms * model.scale.size) <= QUICK_TERMS

    def __init__(self, model: Model):
        trend = model.trend()
        assert model.scale is not None
        assert model.levels is not None
        assert trend is not None
        self.model, self.law, self.scales, self.trend = model, model.increments, model.scale.ravel(), trend
        self.n_terms = len(self.scales) * (1 if model.atoms is None else len(model.atoms))
        checks.result_fits("tilting", BYTES_PER_TERM * (model.n_steps + self.n_terms), 'use method="plain"')
        self.rise = self.law.upper - self.law.mean
        self.deviation = math.sqrt(self.law.proxy) * float(self.scales.max())

        # The steps at which a path can cross, counted from 0, and the levels that its martingale part must reach there.
        self.rounding = model.trend_rounding()
        distances = model.levels.ravel() - trend - self.rounding
        reach = model.running(self.scales) * (min(self.rise, UNBOUNDED) * REACH_ROUNDING)
        steps = (distances <= reach).nonzero()[0]
        # Under one level the last step is the worst for any tilt, since the cumulants only grow.
        self.steps, self.levels = (steps[-1:], distances) if len(distances) == 1 else (steps, distances[steps])
        if len(steps) == 0:
            self.best = Tilt(theta=0.0, log_top=-math.inf)
        elif self.deviation == 0 or self.levels.min() <= 0:
            self.best = Tilt(theta=0.0, log_top=0.0)
        else:
            self.best = self._least_top(self.steps, self.levels)

    def _log_tops(self, thetas: Floats, steps: Indices, levels: Floats) -> Floats:
        """The greatest log-weight of a crossing, for each of a column of tilts and each step."""
        terms = self.law.log_mgf(thetas * self.scales[: steps[-1] + 1])
        cumulants = terms.cumsum(1)[:, steps] if len(self.scales) > 1 else terms * (steps + 1.0)
        log_tops: Floats = cumulants - thetas * levels
        return log_tops

    def _least_top(self, steps: Indices, levels: Floats) -> Tilt:
        """The tilt whose greatest weight, over crossings at these steps, is least."""
        # The objective is convex, so a grid can close in on its least. It runs over asinh, to cover every size of tilt.
        # Its unit comes from the proxy: by the variance, a very rare outcome would put the least below the first point.
        root_n = math.sqrt(self.model.n_steps)
        unit, greatest = 1 / (self.deviation * root_n), MAX_TILT_BY_DEVIATION
        if 0 < self.rise < math.inf:
            greatest = MAX_TILT_BY_TOP * min(math.sqrt(self.law.proxy) / self.rise, UNBOUNDED)
        start, length = 0.0, math.asinh(greatest * root_n)
        grid = FINE_GRID if self.n_terms + len(steps) <= FEW_TERMS else COARSE_GRID
        while length > TILT_TOLERANCE:
            thetas = unit * np.sinh(start + length * grid)
            bounds, length = self._log_tops(thetas, steps, levels).max(1), length / (len(grid) + 1)
            k = int(bounds.argmin())
            start, length = start + k * length, 2 * length
        return Tilt(float(thetas[k, 0]), float(bounds[k])) if bounds[k] < 0 else Tilt(theta=0.0, log_top=0.0)

    def _tops_by_step(self, theta: float) -> Floats:
        tops: Floats = self._log_tops(np.array([[theta]]), self.steps, self.levels)[0]
        return tops

    def _tilts_for_all_steps(self) -> tuple[Floats, Floats]:
        """Some tilts, and for each the greatest log-weight among the steps that it serves best.

        The step that is served worst gets a tilt of its own, until that would gain little.
        """
        thetas, tops = [self.best.theta], self._tops_by_step(self.best.theta)
        served_by = np.zeros(len(tops), np.intp)
        while len(thetas) < min(MOST_TILTS, MOST_CUMULANTS // self.model.n_steps):
            worst = int(tops.argmax())
            own = self._least_top(self.steps[worst : worst + 1], self.levels[worst : worst + 1])
            if own.log_top > tops[worst] - LEAST_GAIN:
                break
            candidates = self._tops_by_step(own.theta)
            served_by[candidates < tops] = len(thetas)
            tops = np.minimum(tops, candidates)
            thetas.append(own.theta)
        used = np.unique(served_by)
        return np.array(thetas)[used], np.array([tops[served_by == i].max() for i in used])

    def mixture(self) -> "Mixture":
        """Several tilts where crossings at different steps need them, and otherwise the best one alone."""
        thetas, log_shares, log_top = np.array([self.best.theta]), np.zeros(1), self.best.log_top
        if len(self.steps) > 1 and self.deviation > 0 and self.levels.min() > 0:
            several, tops = self._tilts_for_all_steps()
            total = float(np.logaddexp.reduce(tops))
            if total < log_top:
                thetas, log_shares, log_top = several, tops - total, total
        cumulants = [self.model.running(self.law.log_mgf(theta * self.scales)) + theta * self.trend for theta in thetas]
        # A weight's logarithm has the rounding of the trend, and as much again from products of that size.
        log_error = min(2 * float(thetas.max() * self.rounding[-1]), MAX_LOG)
        return Mixture(thetas=thetas, log_shares=log_shares, cumulants=cumulants, log_top=log_top, log_error=log_error)


@dataclass
class Mixture:
    """A path takes one of `thetas`, with the probabilities exp(log_shares). If it crosses upward at step k, it weighs

        1 / sum(exp(log_shares + thetas * S_k - cumulants[k - 1])),

    whichever it took. That is at most exp(log_top), and rounding changes it by a factor of at most exp(log_error).
    """

    thetas: Floats
    log_shares: Floats
    cumulants: list[Floats]  # for each tilt, one for each step
    log_top: float
    log_error: float

    def weights(self, batch: Batch, *, two_sided: bool) -> Floats:
        """Those of the paths that first crossed upward, over their greatest possible value."""
        assert batch.at_crossing is not None
        hit = batch.crossed_at > 0
        if two_sided:
            hit &= batch.at_crossing > 0
        steps, totals = batch.crossed_at[hit] - 1, batch.at_crossing[hit]
        ratios = np.zeros(len(steps))
        with np.errstate(over="ignore"):  # the weight is then 0
            for theta, log_share, cumulants in zip(self.thetas, self.log_shares, self.cumulants, strict=True):
                ratios += np.exp(theta * totals - cumulants[steps] + (log_share + self.log_top))
        return 1 / np.maximum(ratios, 1)
