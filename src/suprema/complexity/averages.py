"""Rademacher suprema."""

import math
from collections.abc import Hashable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import cast

import numpy as np

from .._core import checks
from .._core.containers import SMALL
from .._core.dask import as_any_table
from .._core.parallel import Schedule
from .._core.public import public
from .._core.results import Report, Result, frame
from .._core.signs import Signs, suprema
from .._core.types import Floats, Foreign, Integers, Seed, TableLike
from .classes import FunctionClass, class_suprema, is_class, takes_batches


@public
@dataclass(frozen=True, eq=False, repr=False)
class RademacherResult(Result):
    """The suprema that `rademacher` drew, and their average.

    Attributes
    ----------
    draws : ndarray
        The supremum for each draw of signs.
    argmax : ndarray or None
        For each draw, the first column that reaches it. None for a function class, which has no columns.
    mean : float
        The average of `draws`. It estimates the Rademacher average on these rows, and is not a bound.
    stderr : float
        The standard error of `mean` that comes from the random signs; infinite for one draw.
    :fields: n_samples, names
    batch_size : int
        How many consecutive draws share their random bits. 1 means independent draws, or signs that you gave.

    Examples
    --------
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
    batch_size: int = 1

    _example_test = "result.mean < 0.1"

    def to_frame(self) -> Foreign:
        """A pandas frame with a row per draw."""
        return frame({"draw": self.draws, "argmax": self.argmax})

    def _report(self) -> Report:
        rows = [("mean", self.mean), ("stderr", self.stderr), ("draws", len(self.draws)), ("rows", self.n_samples)]
        notes = ["A Monte Carlo estimate on these rows, not a bound."]
        if self.batch_size > 1:
            notes.append(f"Draws come in batches of {self.batch_size:,}, within which any three are independent.")
        return Report("Rademacher average", rows, notes=notes)


@public
def rademacher(
    functions: TableLike | FunctionClass,
    *,
    n_draws: int = 256,
    absolute: bool = False,
    independent: bool = False,
    signs: TableLike | None = None,
    rng: Seed = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = False,
) -> RademacherResult:
    """Measure how well a class of functions can fit pure noise: its Rademacher average.

    Each draw gives every row a random sign, +1 or -1, and finds the function that agrees with the signs best:
    ``draws[k] = max_j mean(signs[k] * functions[:, j])``. A class with a small average cannot overfit much.

    Parameters
    ----------
    functions : table or FunctionClass
        A row per observation and a column per function, or a class such as `suprema.complexity.Stumps`.
    n_draws : int, default 256
        How many times to draw the signs.
    absolute : bool, default False
        Maximise the absolute value of the signed mean.
    independent : bool, default False
        Make all the draws independent, which is much slower. Ask for this if you apply a tail bound or an exact test of
        your own to `draws`.
    signs : (n_draws, n_samples) array of +1 and -1, optional
        Used in place of random signs.
    :shared: rng, workers, executor, progress

    Returns
    -------
    RademacherResult
        The `draws`, their `mean` and its `stderr`, and the column `argmax` that won each.

    Raises
    ------
    ValueError
        If the table is empty or has a missing or infinite entry, or `signs` has the wrong shape or values.

    See Also
    --------
    uniform_deviation : Turns the average into a bound on overfitting.
    chaining_bound : An upper bound on the average that draws no signs.

    Notes
    -----
    Nothing is assumed about the data.

    One pass over a table gives a batch of up to 1,024 draws. Each draw is exactly uniform and any three are
    independent, so `mean` and the share of draws past a level have the expectation and variance that they would have
    with independent draws.

    Sums of integers are exact. For floats, a draw differs from its exact value by at most
    ``1e-12 * abs(functions).mean(0).max()``.

    References
    ----------
    Bartlett and Mendelson (2002), "Rademacher and Gaussian complexities: risk bounds and structural results".

    Examples
    --------
    All eight sign vectors give the exact average of the 3 x 3 identity.

    >>> import itertools, numpy as np, suprema as sp
    >>> sp.rademacher(np.eye(3), signs=list(itertools.product([-1, 1], repeat=3))).mean
    0.25
    """
    schedule = Schedule(workers, executor, progress)
    absolute = checks.flag("absolute", absolute)
    independent = checks.flag("independent", independent)

    def signs_for(n: int, *, batched: bool) -> Signs:
        if signs is not None:
            return Signs.of_user(signs, n)
        return Signs.for_average(n, n_draws, rng) if batched and not independent else Signs.independent(n_draws, rng)

    if is_class(functions):
        n = checks.count("n_samples", functions.n_samples)
        used = signs_for(n, batched=takes_batches(functions))
        draws, argmax, names = class_suprema(functions, used, absolute, schedule), None, None
    else:
        table = as_any_table(cast("TableLike", functions), "functions", executor)
        n, names = table.shape[0], table.names
        used = signs_for(n, batched=True)
        draws, argmax = suprema(table, used, absolute, schedule)
    mean, stderr = _mean_and_error(draws)
    return RademacherResult(
        draws=draws, argmax=argmax, mean=mean, stderr=stderr, n_samples=n, names=names, batch_size=used.batch_size
    )


def _mean_and_error(draws: Floats) -> tuple[float, float]:
    k = len(draws)
    unit = math.ldexp(0.5, math.frexp(max(draws.max(), -draws.min()))[1])  # so that no square overflows or vanishes
    runs = [draws[start : start + SMALL] for start in range(0, k, SMALL)]
    mean = sum(float((run / unit).sum()) for run in runs) / k
    squares = sum(float(np.square(run / unit - mean).sum()) for run in runs)
    return mean * unit, math.sqrt(squares / (k * (k - 1))) * unit if k > 1 else math.inf
