"""The call to the kernel."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..._engine import costs
from ..._engine.schedule import Job
from ..._engine.types import Bools, Floats, Integers
from ..._kernels import process
from .program import Program


class Ends(NamedTuple):
    """How some paths ended. The first axis of `state` and of `history` is the variable."""

    state: Floats
    n_steps: Integers
    stopped: Bools
    history: Floats | None

    @classmethod
    def empty(cls, n_variables: int, count: int, history_length: int) -> "Ends":
        numbers = np.empty((n_variables + 1, count))  # one allocation reaches huge pages sooner than two
        history = np.empty((n_variables, count, history_length)) if history_length else None
        return cls(numbers[:-1], numbers[-1].view(np.int64), np.empty(count, np.bool_), history)

    def part(self, start: int, stop: int) -> "Ends":
        history = None if self.history is None else self.history[:, start:stop]
        return Ends(self.state[:, start:stop], self.n_steps[start:stop], self.stopped[start:stop], history)


def path_bytes(program: Program, history_length: int) -> int:
    return 8 * len(program.names) * (1 + history_length) + 9


def seconds(program: Program, n_paths: float, steps_per_path: float) -> float:
    per_step = costs.INSTRUCTION * (len(program.instructions) + 1) + costs.TABLE_DRAW * len(program.laws)
    return n_paths * (costs.REFILL_LANE + steps_per_path * per_step)


def run(
    program: Program,
    starts: Sequence[ArrayLike],
    max_steps: int,
    seed: int,
    first: int,
    count: int,
    job: Job,
    *,
    steps_before: ArrayLike = 0,
    history_length: int = 0,
) -> Ends:
    """Paths `first` to `first + count - 1` of the streams of `seed`. Each start is a number or one per path."""
    ends = Ends.empty(len(program.names), count, history_length)
    if count == 0:
        return ends
    columns = [np.ascontiguousarray(start, np.float64) for start in (*starts, steps_before)]
    state, n_steps, stopped, history = ends
    fault = process.run(
        program, columns, max_steps, seed, first, state, n_steps, stopped.view(np.uint8), history, job.crew()
    )
    if fault is None:
        return ends
    cause, which, path, step, index = fault
    place = f"in path {first + path} at step {int(step)}"
    if cause == process.Cause.NAN_STATE:
        raise ValueError(
            f"{program.names[which]!r} became NaN {place}. Look for 0 / 0, inf - inf, 0 * inf, or the root or "
            "logarithm of a negative number, and guard it with np.where or np.maximum"
        )
    size = len(program.arrays[which])
    raise IndexError(
        f"np.take got the index {index:.15g} {place}, but needs a whole number from {-size} to {size - 1}. "
        's.step counts from 1, so the first entry is s.step - 1; mode="clip" repeats the last'
    )
