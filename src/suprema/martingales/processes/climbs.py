"""A process with a score, and the programs that stop its paths at a level."""

import math
from dataclasses import dataclass

import numpy as np

from ..._engine.schedule import Job, Schedule
from ..._engine.types import Floats
from .graph import Graph
from .program import Program, compile_graph
from .running import seconds
from .starts import StartLike, Starts
from .tracing import Step, TracedProcess, prepared, trace_score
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
    """The event that the node `score` of `graph` reaches `level`. `start` has the first value of each variable."""

    process: TracedProcess
    graph: Graph
    score: int
    start: Floats
    max_steps: int
    level: float

    @classmethod
    def of(cls, step: Step | TracedProcess, start: StartLike, max_steps: int, score: Step, level: float) -> "Climb":
        starts = Starts.read(start)
        for name, values in zip(starts.names, starts.values, strict=True):
            if values.ndim:
                raise ValueError(f"start[{name!r}] must be one number; for a random start, draw it where s.step == 1")
        process, starts = prepared(step, starts)
        return cls(process, *trace_score(process, score), np.array(starts.values), max_steps, level)

    def program(self, level: float, floor: float = -math.inf, *, watching: bool = False) -> Program:
        """It also stops a path whose score reaches `level`, or falls below `floor`."""
        graph = self.graph.reopened()
        score, ended = Traced(graph, self.score), Traced(graph, self.process.stop, logical=True)
        stop = score >= level
        if self.process.can_stop:
            stop = stop | ended
        if floor > -math.inf:
            stop = stop | (score < floor)
        names = [*ADDED_NAMES, *self.process.names]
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
