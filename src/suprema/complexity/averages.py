"""Rademacher suprema."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._engine import checks
from .._engine.checks import Floats, Integers, Seed
from .._engine.display import Printable, Report, frame
from .._engine.products import suprema
from .._engine.schedule import Schedule
from .._engine.signs import Signs
from .._engine.table import SMALL, as_table
from .classes import class_suprema, is_class

if TYPE_CHECKING:
    from concurrent.futures import Executor


@dataclass(frozen=True, eq=False, repr=False)
class RademacherResult(Printable):
    """`draws[k]` is the supremum for sign vector k, and `argmax[k]` the first column that reaches it.

    `mean` estimates the empirical Rademacher average. `stderr` is its Monte Carlo standard error,
    infinite for one draw. A function class has no columns, so its `argmax` is None.

    >>> import suprema as sp
    >>> sp.rademacher([[1, -1]], signs=[[1], [-1]]).argmax
    array([0, 1])
    """

    draws: Floats
    argmax: Integers | None
    mean: float
    stderr: float
    n_samples: int
    names: tuple[Hashable, ...] | None = None

    def to_frame(self) -> Any:
        return frame({"draw": self.draws, "argmax": self.argmax})

    def _report(self) -> Report:
        rows = [("mean", self.mean), ("stderr", self.stderr), ("draws", len(self.draws)), ("rows", self.n_samples)]
        return Report("Rademacher average", rows, notes=["A Monte Carlo estimate on these rows, not a bound."])


def rademacher(
    functions: Any,
    *,
    n_draws: int = 256,
    absolute: bool = False,
    signs: Any = None,
    rng: Seed = None,
    workers: int | None = None,
    executor: "Executor | None" = None,
    progress: bool = False,
) -> RademacherResult:
    """Draw Rademacher suprema: ``draws[k] = max_j (1/n) sum_i signs[k, i] * values[i, j]``.

    Nothing is assumed about the data. Each supremum is within 1e-12 of the largest column's mean
    absolute value, and sums of integers are exact.

    Parameters
    ----------
    functions : table or FunctionClass
        A row per observation and a column per function, or a class from `suprema.complexity`.
    n_draws : int
        How many random sign vectors to draw.
    absolute : bool
        Maximise the absolute value of the sum.
    signs : (n_draws, n_samples) array of +1 and -1, optional
        Used in place of random signs.
    rng, workers, executor, progress
        As in every heavy call; see docs/conventions.md.

    Examples
    --------
    All eight sign vectors give the exact average of the 3 x 3 identity.

    >>> import itertools, numpy as np, suprema as sp
    >>> sp.rademacher(np.eye(3), signs=list(itertools.product([-1, 1], repeat=3))).mean
    0.25
    """
    schedule = Schedule(workers, executor, progress)
    absolute = checks.flag("absolute", absolute)
    if is_class(functions):
        n = checks.count("n_samples", functions.n_samples)
        draws = class_suprema(functions, Signs.checked(n, n_draws, rng, signs), absolute, schedule)
        return RademacherResult(draws, None, *_mean_and_error(draws), n)
    table = as_table(functions, "functions")
    n = table.shape[0]
    draws, argmax = suprema(table, Signs.checked(n, n_draws, rng, signs), absolute, schedule)
    return RademacherResult(draws, argmax, *_mean_and_error(draws), n, table.names)


def _mean_and_error(draws: Floats) -> tuple[float, float]:
    k = len(draws)
    unit = math.ldexp(0.5, math.frexp(max(draws.max(), -draws.min()))[1])  # so that no square overflows or vanishes
    runs = [draws[start : start + SMALL] for start in range(0, k, SMALL)]
    mean = sum(float((run / unit).sum()) for run in runs) / k
    squares = sum(float(np.square(run / unit - mean).sum()) for run in runs)
    return mean * unit, math.sqrt(squares / (k * (k - 1))) * unit if k > 1 else math.inf
