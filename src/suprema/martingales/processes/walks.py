"""The walk of `crossing_probability` as a traced process, so that its paths can be split."""

from dataclasses import dataclass

import numpy as np

from ..._engine.schedule import Schedule
from ..._engine.types import Floats
from ..._kernels.paths import Rule
from ..model import Model
from ..samplers import sampler_of
from ..scales import PythonRule
from .climbs import Climb
from .hitting import Hitting, IntervalKind, estimate_hitting
from .tracing import State, Value

CROSSED = 1.0  # the score of a path that has crossed; that of any other is at most 0
LEAST_SQUARES = 1e-300  # keeps the score finite where no variance is left


def _at(values: Floats, step: Value) -> Value:
    """From one number, or one for each step."""
    return float(values.item()) if values.size == 1 else np.take(values.ravel(), step - 1)


@dataclass
class _Walk:
    """Its variables are the `total`, the `variance` so far, and the `square` of the next scale under GARCH."""

    model: Model
    levels: Floats
    trend: Floats  # the mean of the total after each step, or one 0
    squares: Floats | None  # the running sum of the squared scales, if they vary by step alone

    def scale(self, s: State) -> Value:
        model = self.model
        if model.scale is not None:
            return _at(model.scale, s.step)
        if model.settings is None:
            return model.callback.rule(s.step, s.total, s.variance)
        if model.rule == Rule.GARCH:
            return np.sqrt(s.square)
        thresholds, scales = np.split(model.settings, [len(model.settings) // 2])
        scale = scales[0]
        for threshold, above in zip(thresholds, scales[1:], strict=True):
            scale = np.where(s.total < threshold, scale, above)
        return scale

    def step(self, s: State) -> None:
        model, scale = self.model, self.scale(s)
        change = s.draw(sampler_of(model.increments)) * scale
        s.total = s.total + (change if model.drift is None else change + _at(model.drift, s.step))
        if model.callback is not None:
            # The root of a negative scale is NaN, which is refused.
            s.variance = s.variance + scale * scale * model.variance + 0 * np.sqrt(scale)
        elif model.rule == Rule.GARCH and model.settings is not None:
            omega, a, b, _ = model.settings
            s.square = omega + a * change * change + b * s.square

    def squares_until(self, s: State, later: Value) -> Value:
        """Roughly the sum of the squared scales up to a later step. It counts this step too, so that it is not 0."""
        model, n_steps = self.model, later - s.step + 1
        if self.squares is not None:
            return _at(self.squares, later) - _at(self.squares, s.step) + self.squares[-1] / model.n_steps
        if model.rule == Rule.GARCH and model.settings is not None:
            # The present scale lasts for about 1 / (1 - persistence) steps.
            _, a, b, usual = model.settings
            persistence = min(b + (a * model.variance if a else 0), 1 - 1 / (model.n_steps + 1))
            lasting = np.minimum(n_steps, 1 / (1 - persistence))
            return lasting * s.square + (n_steps - lasting) * usual
        return n_steps

    def look_aheads(self, sign: int) -> list[int]:
        """How far off the likeliest crossing may be: at the horizon, unless the boundary recedes."""
        n_steps = self.model.n_steps
        distances = self.levels - sign * self.trend
        if (distances[1:] <= distances[:-1]).all():
            return [n_steps]
        return [2**k for k in range(n_steps.bit_length() + 1)]

    def score(self, s: State) -> Value:
        """Minus the standard deviations from here to the boundary, at the later step where they are fewest."""
        nearest, crossed = -np.inf, np.False_
        for sign in {"upper": [1], "lower": [-1], "two-sided": [1, -1]}[self.model.side]:
            crossed = crossed | (sign * s.total >= _at(self.levels, s.step))
            distances, height = self.levels - sign * self.trend, sign * (s.total - _at(self.trend, s.step))
            for ahead in self.look_aheads(sign):
                last = self.model.n_steps
                later = last if ahead >= last else np.minimum(s.step + ahead, last)
                deviation = np.sqrt(self.squares_until(s, later) + LEAST_SQUARES)
                nearest = np.maximum(nearest, (height - _at(distances, later)) / deviation)
        return np.where(crossed, CROSSED, np.minimum(nearest, 0))


def crossing_by_splitting(
    model: Model, n_paths: int, interval: IntervalKind, alpha: float, seed: int, schedule: Schedule
) -> Hitting:
    if model.levels is None or not (model.callback is None or isinstance(model.callback, PythonRule)):
        raise ValueError(
            'method="splitting" takes no compiled scale rule, and no curve of a variance that depends on the path; '
            "write the step for hitting_probability"
        )
    # The trend only guides the score, so where it is unknown 0 will do.
    trend = model.trend()
    squares = model.running(np.square(model.scale)) if model.scale is not None and model.scale.size > 1 else None
    walk = _Walk(model, model.levels.ravel(), np.zeros(1) if trend is None else trend, squares)
    start = {"total": 0.0}
    if model.callback is not None:
        start["variance"] = 0.0
    elif model.rule == Rule.GARCH and model.settings is not None:
        start["square"] = float(model.settings[-1])
    climb = Climb.of(walk.step, start, model.n_steps, walk.score, CROSSED)
    return estimate_hitting(climb, n_paths, "splitting", interval, alpha, seed, schedule)
