"""Simulated martingale paths."""

from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..._core import checks
from ..._core.parallel import Schedule
from ..._core.public import public
from ..._core.results import Report, Result, frame
from ..._core.types import Array, Floats, Foreign, Integers, Seed, Side
from .._laws.laws import Law
from .model import PATH_BYTES, SIDE_WORDS, AnyBoundary, Batch, Model, centring_notes, check_work
from .scales import Scale

PATHS_PER_BUNDLE = 32  # the most that a kernel walks side by side: a task of whole bundles wastes no lane

SUMMARY_HEADER = ("", "mean", "stderr", "least", "greatest")


def summary_row(name: str, values: Array) -> tuple[object, ...]:
    """One path gives no standard error."""
    with np.errstate(all="ignore"):  # a value may be infinite
        stderr = values.std(ddof=1) / np.sqrt(len(values)) if len(values) > 1 else np.inf
        return name, values.mean(), np.nan_to_num(stderr, nan=np.inf, posinf=np.inf), values.min(), values.max()


@public
@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Result):
    """The walks that `simulate` ran. Each array has an entry per path.

    Attributes
    ----------
    total : ndarray
        The sum of all the steps.
    variance : ndarray
        The sum of the steps' variances, each given the steps before it.
    maximum : ndarray
        The highest running total, counting the start at 0.
    crossed_at : ndarray
        The first step at or beyond the boundary, or -1.
    paths : (n_paths, n_steps + 1) ndarray or None
        The running totals, with ``keep_paths=True``.
    n_steps : int
        The length of a path.
    levels : ndarray or None
        The boundary, as one number or one per step, unless it differs from path to path.
    side : str
        Which crossings were counted.
    shift : float
        The mean that centring took away from the law.

    Examples
    --------
    >>> import suprema as sp
    >>> sp.simulate(sp.martingales.Normal(), 4, 2, scale=3).variance
    array([36., 36.])
    """

    total: Floats
    variance: Floats
    maximum: Floats
    crossed_at: Integers
    paths: Floats | None
    n_steps: int
    levels: Floats | None
    side: str = "upper"
    shift: float = 0.0

    _example_test = "np.all(result.crossed_at < 0)"

    def to_frame(self) -> Foreign:
        """A pandas frame with a row per path."""
        return frame({name: getattr(self, name) for name in ("total", "variance", "maximum", "crossed_at")})

    def _report(self) -> Report:
        columns = {"total": self.total, "variance": self.variance, "maximum": self.maximum}
        rows = [summary_row(name, values) for name, values in columns.items()]
        crossed = np.count_nonzero(self.crossed_at >= 0)
        title = f"{len(self.total):,} paths of {self.n_steps:,} steps"
        if crossed:
            title += f"; {crossed:,} crossed{SIDE_WORDS[self.side]}"
        return Report(title, rows, SUMMARY_HEADER, centring_notes(self.shift))


@public
def simulate(
    increments: Law | Foreign,
    n_steps: int,
    n_paths: int,
    *,
    scale: Scale = 1.0,
    drift: ArrayLike = 0.0,
    boundary: AnyBoundary | None = None,
    side: Side | None = None,
    keep_paths: bool = False,
    rng: Seed = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = False,
) -> Simulation:
    """Simulate independent walks that start at 0. Each step is a draw from `increments`, times `scale`, plus `drift`.

    With a centred law and no drift, the walks are martingales.

    Parameters
    ----------
    increments : Law or scipy.stats distribution
        A law from `suprema.martingales`, or a distribution whose mean is 0. Wrap any other in `Continuous` or
        `Discrete`, which take its mean away, or keep it with ``centred=False``.
    n_steps, n_paths : int
        The length of a path, and how many to simulate.
    scale : number, array, Switching, Garch, callable or scipy.LowLevelCallable
        One number, one per step, or a rule. A Python rule is called as ``rule(step, total, variance)``
        with the step (from 1) and the state before it of a block of paths, and returns their scales.
        A compiled rule is ``double (int64_t step, double total, double variance, void *data)``.
    drift : number or array
        One number or one per step. It is not scaled. The totals, and so the boundary and the rules, include it.
    boundary : number, array, Boundary or callable, optional
        One level, one for each of steps 1..n, a curve from `suprema.inequalities`, or any function from an array
        of accumulated variances to their levels. A single level of 0 is crossed at step 0. Paths go on after crossing.
    side : {"upper", "lower", "two-sided"}, optional
        Whether a crossing is a rise to the boundary, a fall to minus the boundary, or either. The default is
        "upper", but "two-sided" for `NormalMixture`. With "lower", a single level may be given with its minus sign.
    keep_paths : bool
        Also return every running total.
    :shared: rng, workers, executor, progress

    Returns
    -------
    Simulation
        Per path: `total`, `variance`, `maximum` and `crossed_at`.

    Raises
    ------
    ValueError
        If a single level is negative without ``side="lower"``, a distribution's mean is not 0, or a path overflows.

    Examples
    --------
    >>> import suprema as sp
    >>> walks = sp.simulate(sp.martingales.Rademacher(), 10, 1_000_000, boundary=4, rng=0)
    >>> print(round((walks.crossed_at >= 0).mean(), 2))  # exactly 232 / 1024
    0.23
    """
    schedule = Schedule(workers, executor, progress)
    n_paths, keep_paths = checks.count("n_paths", n_paths), checks.flag("keep_paths", keep_paths)
    n_steps = checks.count("n_steps", n_steps)
    if keep_paths:
        path_bytes, cure = PATH_BYTES + 8 * (n_steps + 1), "use keep_paths=False or fewer paths"
    else:
        path_bytes, cure = PATH_BYTES, "use fewer paths, or crossing_probability"
    checks.result_fits(f"{n_paths:,} paths", n_paths * path_bytes, cure)
    check_work(n_paths, n_steps)
    model, seed = Model(increments, n_steps, scale, boundary, drift, side), checks.draw_seed(rng)
    with model.start_job(n_paths, schedule) as job:
        if executor is None:
            batch = model.run(seed, first=0, count=n_paths, keep_paths=keep_paths, job=job)
        else:
            size = job.task_size(n_paths, model.seconds(n_paths), n_paths * path_bytes, PATHS_PER_BUNDLE)
            batch = Batch.joined(model.in_batches(Model.run, seed, range(n_paths), size, job, keep_paths))
    return Simulation(
        total=batch.total,
        variance=batch.variance,
        maximum=batch.maximum,
        crossed_at=batch.crossed_at,
        paths=batch.paths,
        n_steps=n_steps,
        levels=None if model.levels is None else model.levels.ravel(),
        side=model.side,
        shift=model.increments.shift,
    )
