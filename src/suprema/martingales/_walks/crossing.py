"""How often a martingale crosses a boundary."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from ..._core import checks
from ..._core.formulas import evaluate
from ..._core.parallel import Job, Schedule
from ..._core.public import public
from ..._core.results import Report, Result, at_most
from ..._core.types import Floats, Foreign, Seed, Side
from ..._kernels.limits import moment_lowers
from ..._kernels.paths import Rule
from ..._kernels.tails import bennett_log_tail
from ...inequalities import NormalMixture
from .._laws.laws import Law, sampler_of
from .._processes.hitting import (
    Estimate,
    Hitting,
    IntervalKind,
    counted,
    estimate_hitting,
    reported_stderr,
    splitting_notes,
)
from .._processes.splitting import Climb
from .._processes.state import State
from .._processes.values import Value
from .lattice import Lattice
from .model import SIDE_WORDS, AnyBoundary, Model, centring_notes, check_work
from .scales import PythonRule, Scale
from .tilting import Mixture, Tilting

CrossingMethod = Literal["auto", "exact", "plain", "tilted", "splitting"]

# A batch has at most 10 MiB of results and, where paths enough for every thread allow it, about a second of work.
MAX_BATCH_PATHS, MIN_BATCH_PATHS, BATCH_STEPS = 2**18, 2**10, 2**32
AUTO_EXACT_COST, MAX_EXACT_COST = 1e9, 1e12  # multiplications: under a second, and some minutes
RARE = 0.2  # "auto" tilts if no path can weigh more than this; a commoner crossing is as well counted
UNSEEN_SHARE, UNSEEN_MASS = 1e-4, 1e-280  # a limit this close to an exact estimate would print the same
SQUARE_ROUNDING = 1e-15  # raises a mean square that was found by cancellation, which keeps the moment bound valid
LEAST_FLOAT = 5e-324  # an upper limit that underflows is rounded up to this


@public
@dataclass(frozen=True, eq=False, repr=False)
class Crossing(Result):
    """The probability that a walk crosses a boundary, from `crossing_probability`.

    Attributes
    ----------
    estimate : float
        The estimated probability.
    stderr : float
        Its standard error, which is a guide and not a bound. Under tilting and splitting it is infinite if `upper` is
        over twice `lower`, unless ``interval="student"``.
    lower, upper : float
        Confidence limits on the probability. If `method` is "exact", they hold with certainty.
    inequality : str or None
        The name of a theorem that bounds the probability, if one applies.
    bound : float
        What that theorem promises, or 1. The estimate and its confidence limits never exceed it.
    n_paths, hits : int
        How many paths were simulated, and how many of them crossed.
    side : str
        Which crossings were counted.
    shift : float
        The mean that centring took away from the law.
    :fields: method, alpha, guarantee

    Examples
    --------
    >>> import suprema as sp
    >>> sp.crossing_probability(sp.martingales.Rademacher(), 2, 2).estimate
    0.25
    """

    estimate: float
    stderr: float
    lower: float
    upper: float
    method: str
    n_paths: int
    hits: int
    alpha: float
    inequality: str | None
    bound: float
    guarantee: str = "finite-sample"
    side: str = "upper"
    shift: float = 0.0

    _example_test = "result.upper < 0.01"

    def _report(self) -> Report:
        rows = [(name, getattr(self, name)) for name in ("estimate", "stderr", "lower", "upper")]
        evidence = f"{self.hits:,} of {self.n_paths:,} paths crossed, alpha={self.alpha:g}; {self.guarantee}"
        notes = []
        if self.method == "exact":
            evidence = "by recursion"
            if _agree(self.estimate, self.upper):
                rows = rows[:1]
            else:
                rows = [rows[0], *rows[2:]]
                notes.append("Far tails that were left out may matter here, so only the limits are sure.")
        elif self.method == "splitting":
            evidence = f"{self.n_paths:,} paths a level, alpha={self.alpha:g}; {self.guarantee}"
            notes += splitting_notes(self.guarantee, self.hits)
        elif not self.hits:
            notes.append(
                f"No path crossed: all that is known is the upper limit, {at_most(self.upper)}. "
                'For an estimate of so rare an event, use method="splitting".'
            )
        if self.inequality is None:
            notes.append("No inequality applies to these steps and this boundary.")
        else:
            rows.append((f"{self.inequality} promises", at_most(self.bound)))
        title = f"Crossing probability{SIDE_WORDS[self.side]} ({self.method}, {evidence})"
        return Report(title, rows, notes=[*notes, *centring_notes(self.shift)])


@public
def crossing_probability(
    increments: Law | Foreign,
    n_steps: int,
    boundary: AnyBoundary,
    *,
    n_paths: int = 100_000,
    scale: Scale = 1.0,
    drift: ArrayLike = 0.0,
    side: Side | None = None,
    alpha: float = 0.05,
    method: CrossingMethod = "auto",
    interval: IntervalKind = "finite-sample",
    rng: Seed = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = False,
) -> Crossing:
    """The probability that a walk reaches `boundary` within `n_steps`, beside what an inequality promises.

    The process and the boundary are those of `simulate`. Memory does not grow with `n_paths`.

    Parameters
    ----------
    increments, n_steps, boundary, scale, drift, side
        The walk, its boundary and the crossings that count, as in `simulate`.
    n_paths : int
        How many paths to simulate, if the method needs any.
    method : str
        "plain" counts crossings, with Clopper-Pearson limits. "exact" is a recursion for discrete steps on a lattice.
        "tilted" draws steps that lean toward the boundary and weighs each path by its likelihood ratio; its limits
        are the moment bound's. Its scales must not depend on the path, and a `Continuous` law must be normal.
        "auto" takes "exact" if that is quick, "tilted" if the crossing is provably rare, and otherwise "plain".
        "splitting" is that of `hitting_probability`, for rare crossings that cannot be tilted; "auto" never takes
        it. A Python rule for the scale must then be one that can be traced.
    interval : {"finite-sample", "student"}
        The confidence limits of splitting, as in `hitting_probability`: theorems, or narrow and asymptotic.
    :shared: alpha, rng, workers, executor, progress

    Returns
    -------
    Crossing
        The `estimate`, its confidence limits, and the `bound` that an `inequality` promises for this side and drift.

    Raises
    ------
    ValueError
        If `method` does not apply to the walk, or `simulate` would refuse it.

    Examples
    --------
    >>> import suprema as sp
    >>> sp.crossing_probability(sp.martingales.Rademacher(), 1000, 180)
    Crossing probability (exact, by recursion)
      estimate        1.168e-8
      Azuma promises  9.214e-8
    """
    schedule = Schedule(workers, executor, progress)
    alpha, n_paths = checks.level(alpha), checks.count("n_paths", n_paths)
    checks.choice("method", method, get_args(CrossingMethod))
    checks.choice("interval", interval, get_args(IntervalKind))
    if boundary is None:
        raise TypeError("boundary must be a number, one number per step, a Boundary or a function of the variance")
    if method in ("plain", "tilted", "splitting"):  # "auto" may yet need no paths
        check_work(n_paths, checks.count("n_steps", n_steps))
    model, seed = Model(increments, n_steps, scale, boundary, drift, side), checks.draw_seed(rng)
    if method == "tilted":
        _check_tiltable(model, n_paths)
    if model.levels is not None and model.levels.ndim == 1 and model.levels[0] <= 0:
        return _crossed_at_start(model, alpha)

    sides = model.upward_sides()
    # Chernoff's promise can beat the others only where the martingale part faces a level that moves.
    moving = (
        model.drift is not None or model.increments.mean != 0 or (model.levels is not None and model.levels.size > 1)
    )
    wanted = moving and model.curve is None and Tilting.is_quick(model)
    tiltings = [Tilting(each) if wanted else None for each in sides]
    inequality, bound = _promise(sides, tiltings)
    # Everything here is about the law as it was cut, from which a path differs with at most this probability.
    omitted = model.n_steps * model.increments._omitted
    bound = min(max(bound, LEAST_FLOAT) + omitted, 1.0)

    found: Estimate | Hitting
    guarantee = "finite-sample"
    exact = _by_recursion(sides[0], insist=method == "exact") if method in ("auto", "exact") else None
    if exact is not None:
        found, used, n_paths = exact, "exact", 0
    elif method == "splitting":
        found = _by_splitting(model, n_paths, interval, alpha, seed, schedule)
        used, guarantee = "splitting", found.guarantee
    else:
        mixtures = _mixtures_to_use(method, sides, tiltings, n_paths)
        used = "tilted" if mixtures else "plain"
        with model.start_job(n_paths, schedule) as job:
            if mixtures:
                found = _by_tilting(sides, mixtures, seed, n_paths, alpha, job)
            else:
                hits, _, _ = _sums(model, seed, range(n_paths), job, mixture=None)
                found = counted(int(hits), n_paths, alpha)
    # The inequality holds surely, so cutting the interval there costs no confidence.
    estimate, lower = min(found.estimate, bound), min(found.lower * max(1 - omitted, 0), bound)
    upper = min(found.upper + omitted, bound)
    weighted = used in ("tilted", "splitting")
    return Crossing(
        estimate=estimate,
        stderr=reported_stderr(found.stderr, lower, upper, interval) if weighted else found.stderr,
        lower=lower,
        upper=upper,
        method=used,
        n_paths=n_paths,
        hits=found.hits,
        alpha=alpha,
        inequality=inequality,
        bound=bound,
        guarantee=guarantee,
        side=model.side,
        shift=model.increments.shift,
    )


def _crossed_at_start(model: Model, alpha: float) -> Crossing:
    return Crossing(
        estimate=1.0,
        stderr=0.0,
        lower=1.0,
        upper=1.0,
        method="exact",
        n_paths=0,
        hits=0,
        alpha=alpha,
        inequality=None,
        bound=1.0,
        side=model.side,
        shift=model.increments.shift,
    )


def _agree(estimate: float, upper: float) -> bool:
    return upper <= estimate * (1 + UNSEEN_SHARE) + UNSEEN_MASS


def _by_recursion(model: Model, *, insist: bool) -> Estimate | None:
    """The exact probability, if there is a quick way to it. With `insist`, any way, or else an error."""
    lattice = Lattice.of(model)
    if lattice is None:
        need = "discrete steps on a lattice, with scales that do not depend on the path"
    elif lattice.cost > (MAX_EXACT_COST if insist else AUTO_EXACT_COST):
        need = "a smaller lattice"
    else:
        estimate, lower, upper = lattice.crossing()
        if _agree(estimate, upper):
            return Estimate(estimate=estimate, stderr=0.0, lower=lower, upper=upper, hits=0)
        need = "steps and levels of like sizes: here rounding leaves it open whether some paths cross"
    if insist:
        raise ValueError(f'method="exact" needs {need}; use "tilted" or "plain"')
    return None


def _check_tiltable(model: Model, n_paths: int) -> None:
    if model.scale is None:
        raise ValueError('tilting needs scales that do not depend on the path; use method="plain"')
    model.increments.log_mgf(np.zeros(1))  # a law that has none says so
    if not _sides_are_apart(model, n_paths):
        raise ValueError('tilting toward two sides needs two paths or more, and levels above 0; use method="plain"')


def _sides_are_apart(model: Model, n_paths: int) -> bool:
    """Whether each side can have paths of its own, and a crossing belongs to one side alone."""
    return model.side != "two-sided" or (n_paths >= 2 and model.levels is not None and bool(model.levels.min() > 0))


def _mixtures_to_use(
    method: CrossingMethod, sides: list[Model], known: list[Tilting | None], n_paths: int
) -> list[Mixture]:
    """One for each side, or none to count crossings plainly. `known` holds the tiltings that were made already."""
    if method == "plain" or (
        method == "auto" and not (Tilting.is_quick(sides[0]) and _sides_are_apart(sides[0], n_paths))
    ):
        return []
    mixtures = [(tilting or Tilting(side)).mixture() for side, tilting in zip(sides, known, strict=True)]
    return mixtures if method == "tilted" or sum(math.exp(each.log_top) for each in mixtures) <= RARE else []


def _by_tilting(
    sides: list[Model], mixtures: list[Mixture], seed: int, n_paths: int, alpha: float, job: Job
) -> Estimate:
    """A first crossing is on one side only, so the sides' probabilities add. They share the paths and alpha."""
    generator, parts, first = np.random.default_rng(seed), [], 0
    for k, (side, mixture) in enumerate(zip(sides, mixtures, strict=True)):
        n = (k + 1) * n_paths // len(sides) - first
        # The limits need paths that all have one law, so each takes its tilt at random, and not by a quota.
        shares = np.exp(mixture.log_shares)
        counts, sums = generator.multinomial(n, shares / shares.sum()).tolist(), np.zeros(3)
        for theta, count in zip(mixture.thetas, counts, strict=True):
            if count:
                sums += _sums(side.tilted_by(theta), seed, range(first, first + count), job, mixture)
            first += count
        parts.append(_from_weights(sums, n, mixture, alpha / len(sides)))
    estimates, stderrs, lowers, uppers, hits = zip(*parts, strict=True)
    return Estimate(sum(estimates), math.hypot(*stderrs), sum(lowers), sum(uppers), sum(hits))


def _sums(model: Model, seed: int, paths: range, job: Job, mixture: Mixture | None) -> Floats:
    """The crossings among some paths, and the sums of their weights and squared weights."""
    # Weights are summed batch by batch, so the batches depend on the problem alone.
    size = min(MAX_BATCH_PATHS, max(MIN_BATCH_PATHS, BATCH_STEPS // model.n_steps))
    return sum(model.in_batches(_batch_sums, seed, paths, size, job, mixture), np.zeros(3))


def _batch_sums(model: Model, seed: int, first: int, count: int, mixture: Mixture | None, job: Job) -> Floats:
    batch = model.run(seed, first, count, keep_paths=False, job=job)
    if mixture is None:
        return np.full(3, float(np.count_nonzero(batch.crossed_at >= 0)))
    weights = mixture.weights(batch, two_sided=model.side == "two-sided")
    return np.array([len(weights), weights.sum(), np.square(weights).sum()])


def _from_weights(sums: Floats, n: int, mixture: Mixture, alpha: float) -> Estimate:
    """The weights lie from 0 to 1, so they and their distances below 1 each take the moment bound."""
    mean, square = float(sums[1]) / n, float(sums[2]) / n
    stderr = math.sqrt(max(square - mean * mean, 0) / max(n - 1, 1))
    squares = [square, 1 - 2 * mean + square + SQUARE_ROUNDING]
    lower, rest = evaluate(moment_lowers, [mean, 1 - mean], squares, 1.0, math.log(2 / alpha) / n).tolist()
    top, error = math.exp(mixture.log_top), math.exp(mixture.log_error)
    upper = max((1 - rest) * top * error, LEAST_FLOAT)
    return Estimate(estimate=mean * top, stderr=stderr * top, lower=lower * top / error, upper=upper, hits=int(sums[0]))


# What the inequalities promise about a crossing.

BOUND_ROUNDING = 1 + 1e-12  # a largest step that equals a boundary's bound may exceed it by rounding
LEAST_SQUARE = 1e-300  # a smaller square may have underflowed, and raising one keeps a bound valid
NO_PROMISE = None, 1.0


def _promise(sides: Sequence[Model], tiltings: Sequence[Tilting | None]) -> tuple[str | None, float]:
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


# The walk of `crossing_probability` as a traced process, so that its paths can be split.

CROSSED = 1.0  # the score of a path that has crossed; that of any other is at most 0
SCORE_PADDING = 1e-300  # keeps the score finite where no variance is left


def _at(values: Floats, step: Value) -> Value:
    """From one number, or one for each step."""
    return float(values.item()) if values.size == 1 else np.take(values.ravel(), step - 1)


@dataclass
class _TracedWalk:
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
                deviation = np.sqrt(self.squares_until(s, later) + SCORE_PADDING)
                nearest = np.maximum(nearest, (height - _at(distances, later)) / deviation)
        return np.where(crossed, CROSSED, np.minimum(nearest, 0))


def _by_splitting(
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
    walk = _TracedWalk(model, model.levels.ravel(), np.zeros(1) if trend is None else trend, squares)
    start = {"total": 0.0}
    if model.callback is not None:
        start["variance"] = 0.0
    elif model.rule == Rule.GARCH and model.settings is not None:
        start["square"] = float(model.settings[-1])
    climb = Climb.of(walk.step, start, model.n_steps, walk.score, CROSSED)
    return estimate_hitting(climb, n_paths, "splitting", interval, alpha, seed, schedule)
