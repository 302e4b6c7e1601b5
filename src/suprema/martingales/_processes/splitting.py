"""Multilevel splitting, with weighted paths. docs/theory/splitting.md describes it, and proves it unbiased."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._core import checks
from ..._core.parallel import Job, Schedule
from ..._core.types import Bools, Floats, Indices, Integers
from .graph import Graph
from .program import Ends, Program, compile_graph, path_bytes, run, seconds
from .starts import StartLike, Starts
from .state import Step
from .tracing import TracedProcess, prepared, trace_reading
from .values import Traced

# The variables that these programs have before the user's own, and their starts. The second says whether the step
# itself has stopped the path.
SCORE, ENDED, N_ADDED = 0, 1, 2
ADDED_NAMES, ADDED_STARTS = ("the score", "ended"), (-math.inf, 0.0)
# Those that a watching program has after them: the extremes of the score so far.
HIGHEST, LOWEST = -2, -1
WATCHED_NAMES, WATCHED_STARTS = ("the highest score", "the lowest score"), (-math.inf, math.inf)


@dataclass(frozen=True)
class Climb:
    """The event that the node `score` of `graph` reaches `level`. `start` has the first value of each entry."""

    process: TracedProcess
    graph: Graph
    score: int
    start: Floats
    max_steps: int
    level: float

    @classmethod
    def of(cls, step: Step | TracedProcess, start: StartLike, max_steps: int, score: Step, level: float) -> "Climb":
        process, starts = prepared(step, Starts.read(start))
        first = starts.shared()
        graph, result = trace_reading(score, "score", starts.variables, process.graph, list(process.outputs))
        if result.ndim:
            raise TypeError(f"score must return one number, not an array of shape {result.shape}; use .max() or .sum()")
        return cls(process, graph, result.place, first, max_steps, level)

    def program(self, level: float, floor: float = -math.inf, *, watching: bool = False) -> Program:
        """It also stops a path whose score reaches `level`, or falls below `floor`."""
        graph = self.graph.reopened()
        score, ended = Traced(graph, self.score), Traced(graph, self.process.stop, logical=True)
        stop = score >= level
        if self.process.can_stop:
            stop = stop | ended
        if floor > -math.inf:
            stop = stop | (score < floor)
        names = [*ADDED_NAMES, *self.process.program.names]
        variables = [graph.new_variable(), graph.new_variable(), *self.graph.variables]
        outputs = [self.score, self.process.stop, *self.process.outputs]
        if watching:
            highest, lowest = Traced(graph, graph.new_variable()), Traced(graph, graph.new_variable())
            names += WATCHED_NAMES
            variables += [highest.place, lowest.place]
            outputs += [highest.clip(min=score).place, lowest.clip(max=score).place]
        graph.variables = variables
        return compile_graph(graph, names, outputs, stop.place)

    def seconds(self, n_paths: float) -> float:
        return seconds(self.process.program, n_paths, self.max_steps)

    def job(self, n_paths: float, schedule: Schedule) -> Job:
        return schedule.job(n_paths, self.seconds(n_paths))


SHARE = 0.2  # of the paths that should pass each level: about the least variance for the work
PILOT_PATHS = 2_000  # enough to place a level so that its share is within a tenth of SHARE
# Most steps are spent on paths that have fallen far back. A floor is set below which this share of those that pass
# have been, and one path in so many is followed below it. That adds a third to a level's variance.
BELOW_FLOOR, FOLLOWED_ONE_IN = 0.02, 16
PATH_STEPS = 15  # starting and ending a path cost about as much as these steps
SMALLEST_PROBABILITY = 1e-250  # the search for levels gives up here, well before a weight underflows
MOST_LEVELS = 1_000
# The search runs its paths three times for each level. It cannot know how many it will find, so its bar allows for 20.
SEARCH_PATHS = 20 * 3 * PILOT_PATHS
# Small repeats run side by side, so that a kernel call has work for several threads, and yet stays in the cache.
TASK_PATHS, MOST_REPEATS_PER_TASK = 2**16, 10
MOST_REPEAT_BYTES = 2**23  # for the paths of one repeat; more paths than that make more repeats


class Walkers(NamedTuple):
    """Paths that have passed a level. `state` has a column for each, and a row for each variable of a program."""

    state: Floats
    n_steps: Integers
    weights: Floats
    repeats: Indices  # which of the independent runs each belongs to

    @classmethod
    def fresh(cls, climb: Climb, n_repeats: int) -> "Walkers":
        state = np.tile(np.concatenate([ADDED_STARTS, climb.start])[:, None], n_repeats)
        return cls(state, np.zeros(n_repeats, np.int64), weights=np.ones(n_repeats), repeats=np.arange(n_repeats))

    @classmethod
    def joined(cls, parts: Sequence["Walkers"]) -> "Walkers":
        return cls(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))

    def chosen(self, which: Bools) -> "Walkers":
        places = np.flatnonzero(which)
        return Walkers(
            self.state.take(places, axis=1), self.n_steps[places], self.weights[places], self.repeats[places]
        )

    def parted(self, level: float, max_steps: int) -> tuple["Walkers", "Walkers"]:
        """Those already past `level`, and those that can still move toward it."""
        past = self.state[SCORE] >= level
        return self.chosen(past), self.chosen(~past & (self.state[ENDED] == 0) & (self.n_steps < max_steps))


class Copies(NamedTuple):
    """Copies of some walkers, run on with fresh random numbers. All those of one repeat have the same weight."""

    ends: Ends
    parents: Indices
    originals: Walkers
    repeat_weights: Floats
    n_steps: int

    @classmethod
    def run(cls, walkers: Walkers, size: float, program: Program, max_steps: int, seed: int, job: Job) -> "Copies":
        """About `size` copies in each repeat. A walker's number of them is right on average for its weight."""
        generator = np.random.default_rng(seed)
        totals = np.bincount(walkers.repeats, walkers.weights)
        due = walkers.weights / totals[walkers.repeats] * size
        counts = (due + generator.random(len(due))).astype(np.intp)
        parents = np.repeat(np.arange(len(due)), counts)
        starts = [*ADDED_STARTS, *walkers.state[N_ADDED:].take(parents, axis=1), *WATCHED_STARTS][: len(program.names)]
        before = walkers.n_steps.astype(np.float64).take(parents)
        ends = run(program, starts, max_steps, checks.draw_seed(generator), 0, len(parents), job, steps_before=before)
        n_steps = int(ends.n_steps.sum() - counts @ walkers.n_steps)
        return cls(ends, parents, originals=walkers, repeat_weights=totals / size, n_steps=n_steps)

    def chosen(self, which: Bools) -> Walkers:
        places = np.flatnonzero(which)
        repeats = self.originals.repeats[self.parents[places]]
        state = self.ends.state[: len(self.originals.state)].take(places, axis=1)
        return Walkers(state, self.ends.n_steps[places], self.repeat_weights[repeats], repeats)


class Leg(NamedTuple):
    """The way up to one level. The `quick` program gives up below the floor, and the `patient` one does not."""

    level: float
    floor: float
    quick: Program
    patient: Program

    @classmethod
    def of(cls, climb: Climb, level: float, floor: float) -> "Leg":
        return cls(level, floor, quick=climb.program(level, floor), patient=climb.program(level, watching=True))

    def passed(
        self, walkers: Walkers, size: int, max_steps: int, generator: np.random.Generator, job: Job
    ) -> tuple[Walkers, int]:
        """The walkers at this level, from those at the one before; and the steps that it took."""
        past, moving = walkers.parted(self.level, max_steps)
        quick = Copies.run(moving, size, self.quick, max_steps, checks.draw_seed(generator), job)
        parts, n_steps = [past, quick.chosen(quick.ends.state[SCORE] >= self.level)], quick.n_steps
        if self.floor > -math.inf:
            few = Copies.run(moving, size / FOLLOWED_ONE_IN, self.patient, max_steps, checks.draw_seed(generator), job)
            parts.append(few.chosen((few.ends.state[SCORE] >= self.level) & (few.ends.state[LOWEST] < self.floor)))
            n_steps += few.n_steps
        return Walkers.joined(parts), n_steps


class Ladder(NamedTuple):
    """What a pilot run found. Its estimate is rough and biased, and is 0 if it never reached the goal."""

    legs: list[Leg]
    costs: list[float]  # of a path at each leg, in steps
    estimate: float
    plain_cost: float  # of a path run from the start to its end

    def sizes(self, size: int) -> list[int]:
        """At most `size` paths for each leg. If legs add equal variance, this is the best division of the work."""
        least = min(self.costs)
        return [math.ceil(size * math.sqrt(least / cost)) for cost in self.costs]

    def cost(self) -> float:
        """In steps, for each path of `size`."""
        return math.sqrt(min(self.costs)) * sum(map(math.sqrt, self.costs))


def _next_level(scouts: Copies, arrived: Walkers, last: float, goal: float) -> float:
    """The score that SHARE of the weight reached. On a lattice scores tie, and less may have climbed at all."""
    highest = np.maximum(scouts.originals.state[SCORE][scouts.parents], scouts.ends.state[HIGHEST])
    higher = np.sort(highest[highest > last])
    if not len(higher):
        return goal
    worth = float(arrived.weights.sum() / scouts.repeat_weights[0])  # of those already at the goal, in scouts
    wanted = math.ceil(SHARE * (len(highest) + worth) - worth)
    return goal if wanted <= 0 else min(goal, float(higher[max(0, len(higher) - wanted)]))


def choose_legs(climb: Climb, generator: np.random.Generator, job: Job) -> Ladder:
    """Rising levels, of which the last is the goal, and a floor for each but the first."""
    walkers, to_goal = Walkers.fresh(climb, n_repeats=1), climb.program(climb.level, watching=True)
    legs: list[Leg] = []
    costs: list[float] = []
    level, plain_cost = -math.inf, 0.0
    while level < climb.level:
        # The same seed gives the same paths, first to place the level and then the floor.
        seed = checks.draw_seed(generator)
        arrived, moving = walkers.parted(climb.level, climb.max_steps)
        scouts = Copies.run(moving, PILOT_PATHS, to_goal, climb.max_steps, seed, job)
        plain_cost = plain_cost or scouts.n_steps / PILOT_PATHS + PATH_STEPS
        if walkers.weights.sum() > SMALLEST_PROBABILITY and len(legs) + 1 < MOST_LEVELS:
            level = _next_level(scouts, arrived, level, climb.level)
        else:
            level = climb.level
        to_level = climb.program(level, watching=True)
        state = Copies.run(moving, PILOT_PATHS, to_level, climb.max_steps, seed, job).ends.state
        lowest = np.sort(state[LOWEST][state[SCORE] >= level])
        floor = min(level, float(lowest[int(BELOW_FLOOR * len(lowest))])) if legs and len(lowest) else -math.inf
        legs.append(Leg.of(climb, level, floor))
        walkers, n_steps = legs[-1].passed(walkers, PILOT_PATHS, climb.max_steps, generator, job)
        costs.append(n_steps / PILOT_PATHS + PATH_STEPS)
    return Ladder(legs, costs, estimate=float(walkers.weights.sum()), plain_cost=plain_cost)


class Replicates(NamedTuple):
    """Independent runs of splitting."""

    estimates: Floats  # one for each, unbiased
    hits: int  # over all of them, the paths that passed the last level

    @classmethod
    def joined(cls, parts: Sequence["Replicates"]) -> "Replicates":
        estimates, hits = zip(*parts, strict=True)
        return cls(np.concatenate(estimates), sum(hits))

    @property
    def relative_stderr(self) -> float:
        if not self.estimates.any():
            return math.inf
        scaled = self.estimates / self.estimates.max()  # so that squares do not underflow
        return float(scaled.std(ddof=1) / scaled.mean()) / math.sqrt(len(scaled))


def most_paths_per_repeat(climb: Climb) -> int:
    return max(1, MOST_REPEAT_BYTES // path_bytes(climb.process.program))


def _some_repeats(climb: Climb, ladder: Ladder, size: int, count: int, seed: int, job: Job) -> Replicates:
    generator, walkers = np.random.default_rng(seed), Walkers.fresh(climb, count)
    for leg, leg_size in zip(ladder.legs, ladder.sizes(size), strict=True):
        walkers, _ = leg.passed(walkers, leg_size, climb.max_steps, generator, job)
    estimates = np.bincount(walkers.repeats, walkers.weights, count).astype(np.float64)
    return Replicates(estimates, hits=len(walkers.weights))


def repeat(
    climb: Climb, ladder: Ladder, size: int, n_repeats: int, generator: np.random.Generator, schedule: Schedule
) -> Replicates:
    together, work = max(1, min(MOST_REPEATS_PER_TASK, TASK_PATHS // size)), sum(ladder.sizes(size))

    def tasks() -> Iterator[tuple[float, int, tuple[object, ...]]]:
        for first in range(0, n_repeats, together):
            count = min(together, n_repeats - first)
            yield count * work, 0, (climb, ladder, size, count, checks.draw_seed(generator))

    with climb.job(n_repeats * work, schedule) as job:
        return Replicates.joined(list(job.each(_some_repeats, tasks())))
