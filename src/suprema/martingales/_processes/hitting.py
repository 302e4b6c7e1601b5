"""How often a process's score reaches a level."""

import math
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, get_args

import numpy as np

from ..._core import checks
from ..._core.formulas import binomial_upper, evaluate, student_quantile
from ..._core.parallel import Job, Schedule
from ..._core.public import public
from ..._core.results import DOWN, Report, Result, at_most, significant
from ..._core.types import Floats, Integers, Seed
from ..._kernels.limits import moment_lowers
from .._walks.model import check_work
from .program import Program, path_bytes, run
from .splitting import (
    ADDED_STARTS,
    ENDED,
    PATH_STEPS,
    PILOT_PATHS,
    SCORE,
    SEARCH_PATHS,
    Climb,
    Ladder,
    Replicates,
    choose_legs,
    most_paths_per_repeat,
    repeat,
)
from .starts import StartLike
from .state import Step
from .tracing import TracedProcess

HittingMethod = Literal["auto", "plain", "splitting"]
IntervalKind = Literal["finite-sample", "student"]

WANTED_ERROR = 0.03  # the standard error over the estimate, by default
AIMED_ERROR = 0.022  # a pilot knows the variance only roughly, so the run is sized for this
GROWTH = 0.25  # if splitting still misses WANTED_ERROR, it adds this share of repeats at a time
DEFAULT_STEPS = 4e9  # by default a run stays within about this many steps, which is some seconds
QUICK_STEPS = 2e8  # "auto" takes this many, under a second, for the sake of finite-sample limits
RARE = 0.01  # "auto" counts any commoner event plainly, since splitting would gain little
PILOT_HITS = 100  # the count of hits is then known to a tenth
BATCH_BYTES = 2**23  # of plain paths at a time
N_REPEATS = 100  # their estimates are skewed, so a standard error needs many
PILOT_REPEATS, PILOT_SIZE = 50, 200
PILOT_ERROR = 0.15  # a pilot grows until it is this precise, so that its spread can size the run
FEWEST_SPLIT_PATHS = 10 * N_REPEATS  # with fewer, a repeat would seldom get past a level


@public
@dataclass(frozen=True, eq=False, repr=False)
class Hitting(Result):
    """The probability that a process reaches a level, from `hitting_probability`.

    Attributes
    ----------
    estimate, stderr : float
        The estimated probability, and its standard error. For "splitting" that is infinite if `upper` is over twice
        `lower`, unless ``interval="student"``.
    lower, upper : float
        Confidence limits on it. They are theorems, unless `guarantee` is "asymptotic".
    finite_sample_lower : float
        A lower confidence limit that is always a theorem, at `alpha` / 2.
    method : {"plain", "splitting"}
        The method used.
    n_paths, hits : int
        How many paths were simulated, and how many reached the level.
    n_unfinished : int
        For "plain", how many paths were cut off by `max_steps`.
    max_steps : int
        As given in the call.
    n_repeats : int
        For "splitting", the number of independent runs.
    levels : tuple
        For "splitting", the levels at which paths were copied.
    :fields: guarantee, alpha

    Examples
    --------
    >>> import suprema as sp
    >>> sp.hitting_probability(lambda s: None, {"x": 0}, 5, lambda s: s.step, 3, n_paths=100).estimate
    1.0
    """

    estimate: float
    stderr: float
    lower: float
    upper: float
    method: str
    guarantee: str
    n_paths: int
    hits: int
    alpha: float
    max_steps: int
    finite_sample_lower: float
    n_unfinished: int = 0
    n_repeats: int = 1
    levels: tuple[float, ...] = ()

    _example_test = "result.upper < 0.01"

    def _report(self) -> Report:
        rows = [(name, getattr(self, name)) for name in ("estimate", "stderr", "lower", "upper")]
        notes = []
        if self.method == "plain":
            evidence = f"{self.hits:,} of {self.n_paths:,} paths hit"
        else:
            evidence = f"{self.n_repeats:,} repeats over {len(self.levels):,} levels"
            notes += splitting_notes(self.guarantee, self.hits)
        if self.guarantee == "asymptotic":
            rows.append(("finite-sample lower", significant(self.finite_sample_lower, DOWN)))
        if self.n_unfinished:
            notes.append(f"{self.n_unfinished:,} paths were cut off by max_steps, and count as not hitting.")
        if not self.hits:
            notes.append(f"No path hit: all that is known is the upper limit, {at_most(self.upper)}.")
        elif WANTED_ERROR * self.estimate < self.stderr < math.inf:
            notes.append(f"The standard error is {self.stderr / self.estimate:.0%} of the estimate; raise n_paths.")
        title = f"Probability of hitting within {self.max_steps:,} steps"
        return Report(f"{title} ({self.method}, {evidence}, alpha={self.alpha:g}; {self.guarantee})", rows, notes=notes)


def splitting_notes(guarantee: str, hits: int) -> list[str]:
    if not hits:
        return []
    risk = "Splitting can miss a route to the event, such as one large jump."
    if guarantee == "asymptotic":
        return [f"{risk} These limits assume that it did not; otherwise they are too low."]
    return [f'{risk} The limits allow for that; interval="student" gives narrow ones that do not.']


def reported_stderr(stderr: float, lower: float, upper: float, interval: IntervalKind) -> float:
    """The spread of weighted paths is blind to a route that none took, so it counts only where the limits agree."""
    return math.inf if interval != "student" and upper > 2 * lower else stderr


@public
def hitting_probability(
    step: Step | TracedProcess,
    start: StartLike,
    max_steps: int,
    score: Step,
    level: float,
    *,
    n_paths: int | None = None,
    method: HittingMethod = "auto",
    interval: IntervalKind = "finite-sample",
    alpha: float = 0.05,
    rng: Seed = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = False,
) -> Hitting:
    """The probability that a process's score reaches a level, even if that is very rare.

    The event is ``score(s) >= level`` after some step from 1 to `max_steps`, no later than the step that stops the
    path. The start itself does not count. Memory does not grow with `n_paths`.

    Parameters
    ----------
    step : callable or TracedProcess
        One step in NumPy, as for `simulate_process`. Stopping paths that have no hope left saves much time.
    start : dict
        The first value of every variable, the same for all paths.
    max_steps : int
        The horizon.
    score : callable
        A function of the state, such as ``lambda s: s.loss``, written like a step. Splitting is efficient if
        states with equal scores are about equally likely to go on to the level. It may use ``s.step``.
    level : float
        The score to rise to. For a fall, negate the score and the level.
    n_paths : int, optional
        How many paths; for splitting, the most at any level. The estimate is then exactly unbiased. By default
        there are enough for a standard error of 3% of the estimate, within about 4e9 steps in all.
    method : {"auto", "plain", "splitting"}
        "plain" counts the paths that hit. "splitting" sets rising levels, and restarts paths from those that
        passed the last. "auto" is plain where that is quick enough.
    interval : {"finite-sample", "student"}
        The confidence limits of splitting. By default they are theorems, and the upper one comes from counting plain
        paths, so it lies far above a very small probability. "student" gives narrow, asymptotic limits. They are too
        low if the event has a route that the score does not lead to, as with heavy tails.
    :shared: alpha, rng, workers, executor, progress

    Returns
    -------
    Hitting
        `estimate`, `stderr`, `lower`, `upper`, and the `method` with its `guarantee`.

    Raises
    ------
    TypeError, ValueError, AttributeError, IndexError
        As `simulate_process` does, for the step and for the score. ValueError if the score starts above `level`.

    Examples
    --------
    A gambler who wins 40% of his bets turns 1 into 40 with probability 4.5e-8:

    >>> import suprema as sp
    >>> bet = sp.martingales.Discrete([-1, 1], [0.6, 0.4], centred=False)
    >>> def play(s):
    ...     s.wealth = s.wealth + s.draw(bet)
    ...     return s.wealth <= 0
    >>> found = sp.hitting_probability(play, {"wealth": 1}, 10**6, lambda s: s.wealth, 40, rng=0)
    >>> found.method, 4e-8 < found.estimate < 5e-8
    ('splitting', True)
    """
    schedule = Schedule(workers, executor, progress)
    max_steps, level, alpha = checks.count("max_steps", max_steps), checks.number("level", level), checks.level(alpha)
    n_paths = None if n_paths is None else checks.count("n_paths", n_paths)
    checks.choice("method", method, get_args(HittingMethod))
    checks.choice("interval", interval, get_args(IntervalKind))
    climb = Climb.of(step, start, max_steps, score, level)
    if (first := _first_score(climb, score)) > level:
        raise ValueError(
            f"the score starts at {first:g}, already above the level {level:g}, and only a rise to the level counts. "
            "For a fall, negate the score and the level. If being above it after a step is what you mean, "
            "return np.minimum(score, level) as the score"
        )
    found = estimate_hitting(climb, n_paths, method, interval, alpha, checks.draw_seed(rng), schedule)
    if found.method == "plain":
        return found
    return replace(found, stderr=reported_stderr(found.stderr, found.lower, found.upper, interval))


def estimate_hitting(
    climb: Climb,
    n_paths: int | None,
    method: HittingMethod,
    interval: IntervalKind,
    alpha: float,
    seed: int,
    schedule: Schedule,
) -> Hitting:
    """The result, with the sample's own standard error, which has yet to go through `reported_stderr`."""
    if method == "splitting" and n_paths is not None and n_paths < FEWEST_SPLIT_PATHS:
        raise ValueError(f"splitting needs n_paths of at least {FEWEST_SPLIT_PATHS:,}, not {n_paths}")
    if not climb.process.can_stop:
        check_work(n_paths or PILOT_PATHS, climb.max_steps)
    # A generator of our own, so that the caller's moves on by one draw however long the pilots take.
    generator = np.random.default_rng(seed)

    if method != "plain":
        with schedule.job(SEARCH_PATHS, climb.seconds(PILOT_PATHS)) as job:
            ladder = choose_legs(climb, generator, job)
        if method == "splitting" or _needs_splitting(ladder, n_paths):
            return _by_splitting(climb, ladder, n_paths, interval, alpha, generator, schedule)
    n_paths = n_paths or _enough_plain_paths(climb, generator, schedule)
    hits, n_unfinished, _ = _count_hits(climb, n_paths, generator, schedule)
    found = counted(hits, n_paths, alpha)
    return Hitting(
        **found._asdict(),
        method="plain",
        guarantee="finite-sample",
        n_paths=n_paths,
        alpha=alpha,
        max_steps=climb.max_steps,
        finite_sample_lower=found.lower,
        n_unfinished=n_unfinished if climb.process.can_stop else 0,
    )


def _first_score(climb: Climb, score: Step) -> float:
    """The score after a first step that changes nothing, or NaN if the start has none."""
    start = {each.name: each.as_start(climb.start[each.span]) for each in climb.process._variables}
    still = Climb.of(lambda s: None, start, max_steps=1, score=score, level=climb.level)
    program, job = still.program(climb.level), Schedule(workers=1).job(work=0, seconds=0)
    try:
        ends = run(program, [*ADDED_STARTS, *still.start], max_steps=1, seed=0, first=0, count=1, job=job)
    except (ValueError, IndexError):  # such as a ratio of two sums that start at 0
        return math.nan
    return float(ends.state[SCORE, 0])


def _needs_splitting(ladder: Ladder, n_paths: int | None) -> bool:
    if len(ladder.legs) == 1 or not 0 < ladder.estimate < RARE:  # at 0, the score offers no way up
        return False
    if n_paths is not None:
        return n_paths * ladder.estimate < PILOT_HITS and n_paths >= FEWEST_SPLIT_PATHS
    return ladder.plain_cost / (ladder.estimate * AIMED_ERROR**2) > QUICK_STEPS


class Estimate(NamedTuple):
    estimate: float
    stderr: float
    lower: float
    upper: float
    hits: int


def counted(hits: int, n_paths: int, alpha: float) -> Estimate:
    """The share of plain paths that hit, with Clopper and Pearson's limits, each at alpha / 2."""
    share, counts = hits / n_paths, np.array([hits, n_paths - hits], np.float64)
    stderr = math.sqrt(share * (1 - share) / max(n_paths - 1, 1))
    upper, rest = binomial_upper(counts, np.full(2, float(n_paths)), math.log(2 / alpha)).tolist()
    return Estimate(estimate=share, stderr=stderr, lower=max(1 - rest, 0.0), upper=min(upper, 1.0), hits=hits)


def _tally(climb: Climb, program: Program, seed: int, first: int, count: int, job: Job) -> Integers:
    ends = run(program, [*ADDED_STARTS, *climb.start], climb.max_steps, seed, first, count, job)
    hit = ends.state[SCORE] >= climb.level
    return np.array([np.count_nonzero(hit), np.count_nonzero(~hit & (ends.state[ENDED] == 0)), ends.n_steps.sum()])


def _count_hits(climb: Climb, n_paths: int, generator: np.random.Generator, schedule: Schedule) -> list[int]:
    """How many plain paths hit, how many were cut off, and the steps of them all."""
    program, seed = climb.program(climb.level), checks.draw_seed(generator)
    with climb.job(n_paths, schedule) as job:
        size = max(1, BATCH_BYTES // path_bytes(program))
        if schedule.executor is not None:
            size = min(size, job.task_size(n_paths, seconds=0, n_bytes=0))
        runs = ((first, min(size, n_paths - first)) for first in range(0, n_paths, size))
        tallies = job.each(_tally, ((count, 0, (climb, program, seed, first, count)) for first, count in runs))
        return [int(total) for total in sum(tallies, np.zeros(3, np.int64))]


def _enough_plain_paths(climb: Climb, generator: np.random.Generator, schedule: Schedule) -> int:
    """Pilots are discarded: a count that stopped when it had enough hits would have no binomial law."""
    n_paths = PILOT_PATHS
    while True:
        hits, _, n_steps = _count_hits(climb, n_paths, generator, schedule)
        affordable = max(PILOT_PATHS, DEFAULT_STEPS / (n_steps / n_paths + PATH_STEPS))
        needed = (n_paths - hits) / hits / AIMED_ERROR**2 if hits else math.inf
        # With too few hits in this share of what is affordable, all of that will be needed.
        if hits >= PILOT_HITS or n_paths / AIMED_ERROR**2 >= PILOT_HITS * affordable:
            return math.ceil(max(PILOT_PATHS, min(needed, affordable)))
        n_paths *= 2


def _enough_split_paths(climb: Climb, ladder: Ladder, generator: np.random.Generator, schedule: Schedule) -> int:
    """From pilots, which are discarded. They grow until their own spread means something."""
    size, affordable = PILOT_SIZE, DEFAULT_STEPS / ladder.cost()
    while True:
        pilot = repeat(climb, ladder, size, PILOT_REPEATS, generator, schedule)
        n_paths = size * PILOT_REPEATS
        if ladder.estimate == 0 and not pilot.hits:  # neither pilot found a way up, and more paths seldom would
            return n_paths
        hopeless = n_paths * (PILOT_ERROR / AIMED_ERROR) ** 2 >= affordable or 4 * size > most_paths_per_repeat(climb)
        if pilot.relative_stderr <= PILOT_ERROR or hopeless:
            needed = n_paths * (pilot.relative_stderr / AIMED_ERROR) ** 2
            return math.ceil(max(n_paths, min(needed, affordable)))
        size *= 4


def _moment_lower(estimates: Floats, alpha: float) -> float:
    """A finite-sample lower limit on the mean of a fixed number of non-negative estimates, at alpha / 2."""
    top = float(estimates.max())
    if top == 0:
        return 0.0
    scaled = estimates / top  # so that squares do not underflow
    rate = math.log(2 / alpha) / len(scaled)
    return top * float(evaluate(moment_lowers, scaled.mean(), np.square(scaled).mean(), 1.0, rate))


def _paths_for_upper_limit(ladder: Ladder, n_paths: int, *, may_exceed: bool) -> int:
    """`n_paths`, within the work of the splitting itself; or enough for a close limit, if that is quick."""
    n_plain = n_paths * min(1, ladder.cost() / ladder.plain_cost)
    if may_exceed and PILOT_HITS * ladder.plain_cost <= QUICK_STEPS * ladder.estimate:
        n_plain = max(n_plain, PILOT_HITS / ladder.estimate)
    return math.ceil(n_plain)


def _by_splitting(
    climb: Climb,
    ladder: Ladder,
    wanted: int | None,
    interval: IntervalKind,
    alpha: float,
    generator: np.random.Generator,
    schedule: Schedule,
) -> Hitting:
    n_paths = wanted or _enough_split_paths(climb, ladder, generator, schedule)
    n_repeats = max(N_REPEATS, math.ceil(n_paths / most_paths_per_repeat(climb)))
    size = math.ceil(n_paths / n_repeats)
    repeats = repeat(climb, ladder, size, n_repeats, generator, schedule)
    # This limit needs a number of repeats that was fixed beforehand, so it uses only these.
    sure_lower = _moment_lower(repeats.estimates, alpha)

    while wanted is None and repeats.hits and repeats.relative_stderr > WANTED_ERROR:
        more = math.ceil(GROWTH * n_repeats)
        if (n_repeats + more) * size * ladder.cost() > DEFAULT_STEPS:
            break
        repeats = Replicates.joined([repeats, repeat(climb, ladder, size, more, generator, schedule)])
        n_repeats += more

    mean, error = float(repeats.estimates.mean()), repeats.relative_stderr
    estimate = min(mean, 1.0)
    sure_lower = min(sure_lower, estimate)
    if interval == "student" and mean > 0:
        # The estimates lean to the right, and an interval for the logarithm leans with them.
        reach = error * student_quantile(n_repeats - 1, alpha / 2)
        lower, upper = min(mean * math.exp(-reach), 1.0), math.exp(min(math.log(mean) + reach, 0))
        guarantee = "asymptotic"
    else:
        # No spread of repeats can rule out a route that none took, but a count of plain paths can.
        n_plain = _paths_for_upper_limit(ladder, n_paths, may_exceed=wanted is None)
        plain_hits, _, _ = _count_hits(climb, n_plain, generator, schedule)
        lower, upper = sure_lower, max(counted(plain_hits, n_plain, alpha).upper, estimate)
        guarantee = "finite-sample"
    return Hitting(
        estimate=estimate,
        stderr=mean * error if mean > 0 else 0.0,
        lower=lower,
        upper=upper,
        method="splitting",
        guarantee=guarantee,
        n_paths=n_repeats * size,
        hits=repeats.hits,
        alpha=alpha,
        max_steps=climb.max_steps,
        finite_sample_lower=sure_lower,
        n_repeats=n_repeats,
        levels=tuple(leg.level for leg in ladder.legs),
    )
