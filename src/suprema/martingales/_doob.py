"""The Doob martingale of a function of independent inputs."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from .._core import checks
from .._core.entries import minus, outgrows_float64, shared_offset
from .._core.parallel import Job, Schedule, Task
from .._core.public import public
from .._core.results import Report, Result, at_most, elided, frame
from .._core.types import Array, Floats, Foreign, Seed
from ..inequalities import Freedman, McDiarmid
from ._laws.distributions import Atoms, Marginal, joint_atoms

Function = Callable[[Floats], ArrayLike]
DoobMethod = Literal["auto", "exact", "monte-carlo"]

BATCH = 2**20  # entries handed to the function at once
PREFIXES = 4  # that share one pair of values, in the variance estimate
PATH_BYTES = 40  # per input: the five arrays of the result
REDRAW_BYTES = 40  # per input and inner draw: 1.5 draws, listed and then stacked, and two copies of the mixed rows


@public
@dataclass(frozen=True, eq=False, repr=False)
class Doob(Result):
    """A function's deviation from its mean, split by `doob` into one martingale step for each input.

    Attributes
    ----------
    samples : (n_paths, n_inputs) ndarray
        The inputs drawn.
    differences : (n_paths, n_inputs) ndarray
        The steps. Column i depends only on the inputs from i onward, and each row sums to the function minus `mean`.
    variances : (n_paths, n_inputs) ndarray
        Each step's variance given the later inputs. If not `exact`, unbiased estimates, which can be negative.
    mean : float
        The function's expectation.
    differences_stderr, variances_stderr, mean_stderr : ndarray or float
        The standard errors of those three; 0 if `exact`.
    exact : bool
        Whether every combination of inputs was listed.
    mcdiarmid, freedman : McDiarmid or Freedman, or None
        Tail bounds on the function minus `mean`. None unless `exact`, since estimated constants prove nothing.

    Examples
    --------
    >>> import suprema as sp
    >>> import scipy.stats
    >>> sp.doob(lambda x: x.sum(1), [scipy.stats.bernoulli(0.5)] * 2).variances[0].round(9)
    array([0.25, 0.25])
    """

    samples: Floats
    differences: Floats
    variances: Floats
    mean: float
    differences_stderr: Floats
    variances_stderr: Floats
    mean_stderr: float
    exact: bool
    mcdiarmid: McDiarmid | None = None
    freedman: Freedman | None = None

    _example_test = "result.mean > 0"

    def _columns(self) -> dict[str, Floats]:
        columns = {"mean variance": self.variances.mean(0), "largest difference": self.differences.max(0)}
        return columns if self.mcdiarmid is None else columns | {"McDiarmid c": self.mcdiarmid.c}

    def to_frame(self) -> Foreign:
        """A pandas frame with a row per input."""
        return frame(self._columns())

    def _report(self) -> Report:
        columns = self._columns()
        rows = elided(range(self.samples.shape[1]), lambda i: [i, *(column[i] for column in columns.values())])
        if self.freedman is None:
            method = f"nested Monte Carlo, +- {self.mean_stderr:.2g}"
            note = "Estimates: not valid constants for a tail bound."
        else:
            method = "exact"
            variance, bound = at_most(self.freedman.variance), at_most(self.freedman.bound)
            note = f"Freedman's constants: variance {variance}, bound {bound}."
        title = f"Doob decomposition on {len(self.samples):,} paths: mean {self.mean:.6g} ({method})"
        return Report(title, rows, ["input", *columns], ["Assumes independent inputs.", note])


@public
def doob(
    function: Function,
    marginals: Sequence[Foreign],
    *,
    n_paths: int = 1000,
    n_inner: int = 32,
    method: DoobMethod = "auto",
    rng: Seed = None,
    executor: Executor | None = None,
    progress: bool = False,
) -> Doob:
    """Find how much each independent input adds to the randomness of a function, and bound the function's tail.

    It splits the function minus its mean into martingale steps, one for each input. Inputs are averaged out from the
    first to the last, so the martingale reveals them from the last to the first.

    Parameters
    ----------
    function : callable
        Maps an array with a row per case and a column per input to one number per row.
    marginals : list of scipy.stats distributions
        The distribution of each input.
    n_paths : int, default 1000
        How many sets of inputs to draw and split.
    n_inner : int, default 32
        How many redraws go into each Monte Carlo estimate. `function` then gets about
        ``3 * n_inner * len(marginals) * n_paths`` rows.
    method : {"auto", "exact", "monte-carlo"}
        "exact" lists every combination of inputs, of which there may be at most 2**24. "auto" is "exact" where it can
        be, and otherwise "monte-carlo".
    :shared: rng, executor, progress

    Returns
    -------
    Doob
        The steps, their variances and, if exact, the tail bounds `mcdiarmid` and `freedman`.

    Raises
    ------
    TypeError
        If `function` is not callable, or `marginals` is not a list of distributions.
    ValueError
        If `function` returns the wrong shape or a value that is not finite, or "exact" has too many combinations.

    Notes
    -----
    The inputs are drawn independently. Monte Carlo results are estimates, and are not valid constants for a tail bound.

    Examples
    --------
    >>> import scipy.stats, suprema as sp
    >>> result = sp.doob(lambda x: x.max(1), [scipy.stats.bernoulli(0.5)] * 3, rng=0)
    >>> round(result.mean, 9), result.mcdiarmid.c
    (0.875, array([1., 1., 1.]))
    """
    checks.choice("method", method, get_args(DoobMethod))
    n_paths, n_inner = checks.count("n_paths", n_paths), checks.count("n_inner", n_inner, 2 * PREFIXES, 2**20)
    if not callable(function):
        raise TypeError(f"function must be callable, not {function!r:.60}")
    if not isinstance(marginals, list | tuple) or not marginals:
        raise TypeError("marginals must be a list with one scipy.stats distribution for each input")
    checks.result_fits(f"{n_paths:,} paths", PATH_BYTES * n_paths * len(marginals), "use fewer paths")
    generator, schedule = checks.generator(rng), Schedule(workers=1, executor=executor, progress=progress)
    inputs = [Marginal(f"marginals[{i}]", marginal) for i, marginal in enumerate(marginals)]
    laws = None if method == "monte-carlo" else joint_atoms(inputs)
    if laws is not None:
        size = math.prod(len(values) for values, _ in laws)
        with schedule.job(size, 0) as job:
            step = max(1, BATCH // len(laws))
            tasks = ((step, 8 * step, (function, laws, k, min(k + step, size))) for k in range(0, size, step))
            return _exact(np.concatenate(list(job.each(_tabulate, tasks))), laws, n_paths, generator)
    if method == "exact":
        raise ValueError('method="exact" needs finite supports with at most 2**24 points together; use "monte-carlo"')
    checks.result_fits("the redraws of one path", REDRAW_BYTES * n_inner * len(inputs), "use a smaller n_inner")
    with schedule.job(n_paths, 0) as job:
        return _nested(function, inputs, n_paths, n_inner, checks.draw_seed(generator), job)


def _call(function: Function, inputs: Floats) -> Array:
    """The function's results: as float64, unless that could round them."""
    rows = np.array(inputs).reshape(-1, inputs.shape[-1])  # a copy, which the function may change
    result = function(rows)
    results = checks.reals("function's result", result)
    if results.shape != (len(rows),):
        raise ValueError(f"function must map shape {rows.shape} to {(len(rows),)}, not to {results.shape}")
    unrounded = np.asarray(result)
    if unrounded.dtype.kind in "iuf" and outgrows_float64(unrounded.dtype):
        results = unrounded.copy()  # the function may use its buffer again
    return results.reshape(inputs.shape[:-1])


def _tabulate(function: Function, laws: list[Atoms], start: int, stop: int, job: Job) -> Array:
    """The function at some points, numbered with the first input changing slowest."""
    index, inputs = np.arange(start, stop), np.empty((len(laws), stop - start))
    for i in reversed(range(len(laws))):
        index, digit = np.divmod(index, len(laws[i][0]))
        inputs[i] = laws[i][0][digit]
    job.advance(stop - start)
    return _call(function, inputs.T)


def _exact(results: Array, laws: list[Atoms], n_paths: int, generator: "np.random.Generator") -> Doob:
    offset = float(shared_offset(results.min(), results.max()))
    table = minus(results, offset)
    samples, differences, variances = np.empty((3, n_paths, len(laws)))
    sizes = [len(values) for values, _ in laws]
    c = [np.ptp(table.reshape(math.prod(sizes[:i]), size, -1), axis=1).max() for i, size in enumerate(sizes)]
    index = np.zeros(n_paths, dtype=np.int64)
    for i, (values, weights) in enumerate(laws):
        digit = weights[:-1].cumsum().searchsorted(generator.random(n_paths), "right")
        samples[:, i], index = values[digit], index * len(values) + digit
    bound, most = 0.0, np.zeros(len(table))  # the largest sum of variances so far, given the later inputs
    for i, (values, weights) in enumerate(laws):
        rows = table.reshape(len(values), -1)
        table = weights @ rows
        steps = rows - table
        variance = weights @ np.square(steps)
        differences[:, i] = steps.ravel()[index]
        index %= len(table)
        variances[:, i] = variance[index]
        bound, most = max(bound, steps.max()), most.reshape(rows.shape).max(0) + variance
    errors = np.zeros(samples.shape)
    return Doob(
        samples=samples,
        differences=differences,
        variances=variances,
        mean=offset + float(table[0]),
        differences_stderr=errors,
        variances_stderr=errors,
        mean_stderr=0.0,
        exact=True,
        mcdiarmid=McDiarmid(c),
        freedman=Freedman(variance=most[0], bound=bound),
    )


class SampledPaths(NamedTuple):
    """A row for each path. The last difference still includes the mean, so that the paths can pool their `means`.

    Both are measured from the path's entry of `offsets`.
    """

    samples: Floats
    differences: Floats
    differences_stderr: Floats
    variances: Floats
    variances_stderr: Floats
    means: Floats
    means_stderr: Floats
    offsets: Floats


def _nested(function: Function, marginals: Sequence[Marginal], n_paths: int, n_inner: int, seed: int, job: Job) -> Doob:
    step = max(1, BATCH // (len(marginals) * n_inner))
    n_pairs = n_inner // PREFIXES

    def task(start: int, size: int) -> Task:
        # Drawn here, since many of SciPy's laws cannot be pickled for an executor.
        generator, shape = np.random.default_rng([seed, start]), (size, 1 + (2 + PREFIXES) * n_pairs)
        draws = np.stack([marginal.draw(shape, generator) for marginal in marginals], axis=-1)
        return size, draws.nbytes, (function, draws, n_pairs)

    tasks = (task(start, min(step, n_paths - start)) for start in range(0, n_paths, step))
    parts = zip(*job.each(_nested_paths, tasks), strict=True)
    paths = SampledPaths(*map(np.concatenate, parts))
    offset = float(shared_offset(paths.offsets.min(), paths.offsets.max()))
    shifts = paths.offsets - offset
    excess = float((paths.means + shifts).mean())
    mean_stderr = math.sqrt(np.square(paths.means_stderr).sum()) / n_paths
    paths.differences[:, -1] += shifts - excess
    paths.differences_stderr[:, -1] = np.hypot(paths.differences_stderr[:, -1], mean_stderr)
    return Doob(
        samples=paths.samples,
        differences=paths.differences,
        variances=paths.variances,
        mean=offset + excess,
        differences_stderr=paths.differences_stderr,
        variances_stderr=paths.variances_stderr,
        mean_stderr=mean_stderr,
        exact=False,
    )


def _nested_paths(function: Function, draws: Floats, n_pairs: int, job: Job) -> SampledPaths:
    """For each path, `draws` holds the inputs, then `n_pairs` redraws twice, then PREFIXES times as many."""
    n_paths, _, n = draws.shape
    samples, *pairs, fresh = np.split(draws, [1, 1 + n_pairs, 1 + 2 * n_pairs], axis=1)
    differences, differences_stderr, variances, variances_stderr = np.empty((4, n_paths, n))
    mixed = np.repeat(samples, PREFIXES * n_pairs, axis=1)  # redrawn before input i, and as sampled after it
    results = _call(function, samples)
    offset = float(shared_offset(results.min(), results.max()))
    before = minus(results, offset)
    for i in range(n):
        ends = []
        for pair in pairs:
            mixed[:, :, i] = np.repeat(pair[:, :, i], PREFIXES, axis=1)
            ends.append(minus(_call(function, mixed), offset))
        # Given the pair, gaps with different prefixes are independent, so their products are unbiased.
        gaps = (ends[0] - ends[1]).reshape(-1, n_pairs, PREFIXES)
        products = (gaps.sum(2) ** 2 - np.square(gaps).sum(2)) / (2 * PREFIXES * (PREFIXES - 1))
        variances[:, i], variances_stderr[:, i] = _mean_and_error(products)
        mixed[:, :, i] = fresh[:, :, i]
        after = minus(_call(function, mixed), offset)
        subtracted = after if i < n - 1 else np.zeros_like(after)  # the caller subtracts the pooled mean from the last
        differences[:, i], differences_stderr[:, i] = _mean_and_error(before - subtracted)
        before = after
    job.advance(n_paths)
    means, means_stderr = _mean_and_error(before)
    offsets = np.full(n_paths, offset)
    return SampledPaths(
        samples[:, 0].copy(), differences, differences_stderr, variances, variances_stderr, means, means_stderr, offsets
    )


def _mean_and_error(terms: Floats) -> tuple[Floats, Floats]:
    return terms.mean(1), terms.std(1, ddof=1) / math.sqrt(terms.shape[1])
