"""The Doob martingale of a function of independent inputs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._engine import checks
from .._engine.checks import Floats, Seed
from .._engine.display import Printable, Report, elided, frame
from .._engine.schedule import Job, Schedule
from ..inequalities import Freedman, McDiarmid

if TYPE_CHECKING:
    from concurrent.futures import Executor

Function = Callable[[Floats], Any]

MAX_TABLE = 2**24
BATCH = 2**20  # entries handed to the function at once
PREFIXES = 4  # that share one pair of values, in the variance estimate


@dataclass(frozen=True, eq=False, repr=False)
class Doob(Printable):
    """`differences[:, i]` depends on inputs i onward, and each row sums to ``function(sample) - mean``.

    `variances[:, i]` is its conditional variance given the later inputs. If `exact`, the standard errors
    are 0, and `mcdiarmid` and `freedman` bound the tail of ``function - mean``. Otherwise the variances are
    unbiased estimates, which can be negative, and those two are None: sampled constants prove nothing.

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

    def _columns(self) -> dict[str, Floats]:
        columns = {"mean variance": self.variances.mean(0), "largest difference": self.differences.max(0)}
        return columns if self.mcdiarmid is None else columns | {"McDiarmid c": self.mcdiarmid.c}

    def to_frame(self) -> Any:
        """A pandas frame with a row per input."""
        return frame(self._columns())

    def _report(self) -> Report:
        columns = self._columns()
        rows = elided(range(self.samples.shape[1]), lambda i: [i, *(column[i] for column in columns.values())])
        how, note = f"nested Monte Carlo, +- {self.mean_stderr:.2g}", "Estimates: not valid constants for a tail bound."
        if self.freedman is not None:
            how, note = (
                "exact",
                f"Freedman's constants: variance {self.freedman.variance:g}, bound {self.freedman.bound:g}.",
            )
        title = f"Doob decomposition on {len(self.samples):,} paths: mean {self.mean:.6g} ({how})"
        return Report(title, rows, ["input", *columns], ["Assumes independent inputs.", note])


def doob(
    function: Function,
    marginals: Sequence[Any],
    *,
    n_paths: int = 1000,
    n_inner: int = 32,
    method: str = "auto",
    rng: Seed = None,
    executor: "Executor | None" = None,
    progress: bool = False,
) -> Doob:
    """Split ``function(x) - E function`` into martingale differences, one for each independent input.

    Inputs are averaged out from the first to the last, so martingale time runs from the last column
    to the first.

    Parameters
    ----------
    function : callable
        Maps a (batch, n) array to (batch,).
    marginals : list of scipy.stats distributions
    n_inner : int
        Redraws for each estimate in nested Monte Carlo, which calls `function` on about
        ``3 * n_inner * n * n_paths`` rows.
    method : str
        "exact" tabulates the function, and needs finite supports with at most 2**24 points together.
        "auto" is "exact" where it can be, and otherwise "monte-carlo".
    rng, executor, progress
        See docs/conventions.md.

    Examples
    --------
    >>> import scipy.stats, suprema as sp
    >>> result = sp.doob(lambda x: x.max(1), [scipy.stats.bernoulli(0.5)] * 3, rng=0)
    >>> round(result.mean, 9), result.mcdiarmid.c
    (0.875, array([1., 1., 1.]))
    """
    checks.choice("method", method, ("auto", "exact", "monte-carlo"))
    n_paths, n_inner = checks.count("n_paths", n_paths), checks.count("n_inner", n_inner, 2 * PREFIXES, 2**20)
    if not callable(function):
        raise TypeError(f"function must be callable, not {function!r:.60}")
    if not isinstance(marginals, list | tuple) or not marginals:
        raise TypeError("marginals must be a list with one scipy.stats distribution for each input")
    checks.result_fits(f"{n_paths:,} paths", 40 * n_paths * len(marginals), "use fewer paths")
    generator, schedule = checks.generator(rng), Schedule(1, executor, progress)
    laws = [_atoms(i, marginal) for i, marginal in enumerate(marginals)]
    finite = [law for law in laws if law is not None]
    size = math.prod(len(values) for values, _ in finite)
    if method != "monte-carlo" and len(finite) == len(laws) and size <= MAX_TABLE:
        with schedule.job(size, 0) as job:
            step = max(1, BATCH // len(finite))
            tasks = ((step, 8 * step, (function, finite, k, min(k + step, size))) for k in range(0, size, step))
            return _exact(np.concatenate(list(job.each(_tabulate, tasks))), finite, n_paths, generator)
    if method == "exact":
        raise ValueError('method="exact" needs finite supports with at most 2**24 points together; use "monte-carlo"')
    with schedule.job(n_paths, 0) as job:
        return _nested(function, marginals, n_paths, n_inner, checks.draw_seed(generator), job)


def _call(function: Function, inputs: Floats) -> Floats:
    rows = np.array(inputs).reshape(-1, inputs.shape[-1])  # a copy, which the function may change
    found = checks.reals("function's result", function(rows))
    if found.shape != (len(rows),):
        raise ValueError(f"function must map shape {rows.shape} to {(len(rows),)}, not to {found.shape}")
    return found.reshape(inputs.shape[:-1])


def _atoms(i: int, marginal: Any) -> tuple[Floats, Floats] | None:
    """The values and probabilities of a finite law."""
    try:
        low, high = (float(end) for end in marginal.support())
    except (AttributeError, TypeError):
        raise TypeError(f"marginals[{i}] must be one scipy.stats distribution with its parameters set") from None
    if not low <= high:
        raise ValueError(f"marginals[{i}] has invalid parameters")
    listed = getattr(marginal, "dist", marginal)
    if hasattr(listed, "xk"):
        values, weights = listed.xk + (low - listed.xk[0]), listed.pk
    elif hasattr(marginal, "pmf") and hasattr(listed, "pmf") and high - low < MAX_TABLE:
        values = low + np.arange(round(high - low) + 1)
        weights = marginal.pmf(values)
    else:
        return None
    total, possible = float(weights.sum()), weights > 0
    return (np.asarray(values[possible], np.float64), weights[possible] / total) if abs(total - 1) <= 1e-6 else None


def _tabulate(function: Function, laws: list[tuple[Floats, Floats]], start: int, stop: int, job: Job) -> Floats:
    """The function at some points, numbered with the first input changing slowest."""
    index, inputs = np.arange(start, stop), np.empty((len(laws), stop - start))
    for i in reversed(range(len(laws))):
        index, digit = np.divmod(index, len(laws[i][0]))
        inputs[i] = laws[i][0][digit]
    job.advance(stop - start)
    return _call(function, inputs.T)


def _exact(table: Floats, laws: list[tuple[Floats, Floats]], n_paths: int, generator: "np.random.Generator") -> Doob:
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
    bounds = McDiarmid(c), Freedman(most[0], bound)
    return Doob(samples, differences, variances, float(table[0]), errors, errors, 0.0, True, *bounds)


def _nested(function: Function, marginals: Sequence[Any], n_paths: int, n_inner: int, seed: int, job: Job) -> Doob:
    step = max(1, BATCH // (len(marginals) * n_inner))
    sizes = {start: min(step, n_paths - start) for start in range(0, n_paths, step)}
    tasks = (
        (size, 0, (function, marginals, size, n_inner // PREFIXES, [seed, start])) for start, size in sizes.items()
    )
    parts = zip(*job.each(_nested_paths, tasks), strict=True)
    samples, differences, differences_stderr, variances, variances_stderr, means, spreads = map(np.concatenate, parts)
    mean, error = float(means.mean()), math.sqrt(np.square(spreads).sum()) / n_paths
    differences[:, -1] -= mean
    differences_stderr[:, -1] = np.hypot(differences_stderr[:, -1], error)
    return Doob(samples, differences, variances, mean, differences_stderr, variances_stderr, error, False)


def _nested_paths(
    function: Function, marginals: Sequence[Any], n_paths: int, n_pairs: int, seed: list[int], job: Job
) -> list[Floats]:
    """The last difference still includes the mean, which every path estimates, so that they can pool it."""
    generator, n = np.random.default_rng(seed), len(marginals)
    shape = n_paths, 1 + (2 + PREFIXES) * n_pairs
    columns = [
        law.rvs(size=shape, random_state=generator) if hasattr(law, "rvs") else law.sample(shape, rng=generator)
        for law in marginals
    ]
    samples, *pairs, fresh = np.split(
        np.stack(columns, axis=-1, dtype=np.float64), [1, 1 + n_pairs, 1 + 2 * n_pairs], axis=1
    )
    found = np.empty((4, n_paths, n))
    mixed = np.repeat(samples, PREFIXES * n_pairs, axis=1)  # redrawn before input i, and as sampled after it
    before = _call(function, samples)
    for i in range(n):
        ends = []
        for pair in pairs:
            mixed[:, :, i] = np.repeat(pair[:, :, i], PREFIXES, axis=1)
            ends.append(_call(function, mixed))
        # Given the pair, gaps with different prefixes are independent, so their products are unbiased.
        gaps = (ends[0] - ends[1]).reshape(-1, n_pairs, PREFIXES)
        found[2:, :, i] = _mean_and_error((gaps.sum(2) ** 2 - np.square(gaps).sum(2)) / (2 * PREFIXES * (PREFIXES - 1)))
        mixed[:, :, i] = fresh[:, :, i]
        after = _call(function, mixed)
        found[:2, :, i] = _mean_and_error(before - after * (i < n - 1))
        before = after
    job.advance(n_paths)
    return [samples[:, 0].copy(), *found, *_mean_and_error(before)]


def _mean_and_error(terms: Floats) -> tuple[Floats, Floats]:
    return terms.mean(1), terms.std(1, ddof=1) / math.sqrt(terms.shape[1])
