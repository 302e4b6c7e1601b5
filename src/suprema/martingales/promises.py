"""What the inequalities promise about a crossing."""

import math
from collections.abc import Sequence

import numpy as np

from .._engine.formulas import evaluate
from .._kernels.tails import bennett_log_tail
from ..inequalities import NormalMixture
from .model import Model
from .tilting import Tilting

BOUND_ROUNDING = 1 + 1e-12  # a largest step that equals a boundary's bound may exceed it by rounding
LEAST_SQUARE = 1e-300  # a smaller square may have underflowed, and raising one keeps a bound valid
NO_PROMISE = None, 1.0


def promise(sides: Sequence[Model], tiltings: Sequence[Tilting | None]) -> tuple[str | None, float]:
    """The best inequality for each of `Model.upward_sides`, added up. A tilting, if known, gives Chernoff's."""
    names, bounds = zip(*map(_upward, sides, tiltings), strict=True)
    if None in names:
        return NO_PROMISE
    # The normal mixture's alpha covers both sides. Each has its promise only if nothing drifts toward it.
    bound = max(bounds) if isinstance(sides[0].curve, NormalMixture) else min(sum(bounds), 1.0)
    return " + ".join(dict.fromkeys(names)), bound


def _upward(model: Model, tilting: Tilting | None) -> tuple[str | None, float]:
    """The total is a martingale plus its trend, so the martingale must reach the boundary minus the trend."""
    law, scales, trend = model.increments, model.scales(), model.trend()
    if trend is None:
        return NO_PROMISE
    largest = math.inf if scales is None else float(scales.max())
    rise = law.upper - law.mean
    if model.curve is not None:
        # Sub-Gaussian steps meet the condition behind every boundary.
        step_bound = getattr(model.curve, "bound", math.inf)
        holds = (law.sub_gaussian and law.proxy <= law.variance) or rise * largest <= step_bound * BOUND_ROUNDING
        return (type(model.curve).__name__, model.curve.alpha) if holds and trend.max() <= 0 else NO_PROMISE
    if scales is None or model.levels is None:
        return NO_PROMISE
    by_step = model.scale is not None and model.scale.ndim > 1
    squares = float(np.square(scales).sum()) if by_step else model.n_steps * largest**2
    level = float((model.levels.ravel() - trend - model.trend_rounding()).min())

    def tail(variance: float, bound: float) -> float:
        """Bennett's form, which with a bound of 0 is the sub-Gaussian one. `variance` is that of one draw."""
        total = max(max(squares, LEAST_SQUARE) * max(variance, LEAST_SQUARE), LEAST_SQUARE)
        return math.exp(evaluate(bennett_log_tail, level, total, bound)) if level > 0 else 1.0

    promises = {}
    if law.sub_gaussian:
        promises["Azuma"] = tail(law.proxy, 0)
    if rise < math.inf and law.variance < math.inf:
        promises["Freedman"] = tail(law.variance, max(rise, 0) * largest)
    if tilting is not None:
        promises["Chernoff"] = math.exp(tilting.best.log_top)
    return min(promises.items(), key=lambda each: each[1]) if promises else NO_PROMISE
