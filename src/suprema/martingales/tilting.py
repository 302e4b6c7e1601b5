"""Importance sampling for rare crossings."""

import math
from dataclasses import dataclass

import numpy as np

from .._engine import checks
from .._engine.checks import Floats
from .model import Batch, Model


@dataclass
class Tilt:
    """A path that crosses at step k weighs exp(cumulants[k - 1] - theta S_k), which is at most exp(log_top)."""

    theta: float
    cumulants: Floats
    log_top: float

    @classmethod
    def best(cls, model: Model) -> "Tilt":
        """The tilt with the least `log_top`, which is a Chernoff bound on the crossing probability too."""
        from scipy.optimize import minimize_scalar

        assert model.scale is not None
        assert model.levels is not None
        law, scales = model.increments, model.scale.ravel()
        atoms = 1 if model.atoms is None else len(model.atoms)
        checks.result_fits("tilting", 32 * (model.n_steps + atoms * len(scales)), 'use method="plain"')
        levels = np.broadcast_to(model.levels.ravel(), model.n_steps)
        reach = model.running(scales) * min(law.upper, 1e100)
        steps = np.flatnonzero(levels <= reach * (1 + 1e-9))
        spread = math.sqrt(law.variance) * float(scales.max())
        if len(steps) == 0 or spread == 0 or levels.min() == -math.inf:
            return cls(0.0, np.zeros(model.n_steps), 0.0 if len(steps) else -math.inf)
        if model.levels.size == 1:
            steps = steps[-1:]  # the cumulants only grow
        levels = levels[steps]

        def log_top(theta: float) -> float:
            terms = law.log_mgf(theta * scales)
            return float(np.max((np.cumsum(terms)[steps] if len(terms) > 1 else terms * (steps + 1)) - theta * levels))

        # The objective is convex, and the search runs over asinh so as to cover every size of tilt.
        unit = 1 / (spread * math.sqrt(model.n_steps))
        found = minimize_scalar(
            lambda x: log_top(unit * math.sinh(x)),
            bounds=(0, math.asinh(40 * math.sqrt(model.n_steps))),
            method="bounded",
            options={"xatol": 1e-4},
        )
        theta = unit * math.sinh(found.x) if found.fun < 0 else 0.0
        return cls(theta, model.running(law.log_mgf(theta * scales)), log_top(theta))

    def weights(self, batch: Batch) -> Floats:
        """Those of the paths that crossed, over their greatest possible value."""
        assert batch.at_crossing is not None
        hit = batch.crossed_at > 0
        logs = self.cumulants[batch.crossed_at[hit] - 1] - self.theta * batch.at_crossing[hit]
        result: Floats = np.exp(np.minimum(logs - self.log_top, 0))
        return result
