"""The settings of a confidence sequence, and the state per column that its kernel advances.

A pickled `ConfidenceSequence` names `Settings` in this module.
"""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from .._engine import checks
from .._engine.display import Report, elided, name_of
from .._engine.types import Floats, Names, Side, Support
from .._inference import spending
from .._inference.notes import FINITE_SAMPLE
from .._kernels.sequences import COUNT, TOTAL, Method, Sequences, state_size

SequenceMethod: TypeAlias = Literal["mixture", "betting", "empirical-bernstein", "hoeffding"]
METHODS = {
    "mixture": Method.MIXTURE,
    "betting": Method.BETTING,
    "empirical-bernstein": Method.EMPIRICAL_BERNSTEIN,
    "hoeffding": Method.HOEFFDING,
}


@dataclass(frozen=True)
class Settings:
    alpha: float
    side: Side
    low: float
    high: float
    method: SequenceMethod
    population_size: int | None

    @classmethod
    def checked(
        cls, alpha: float, side: Side, support: Support, method: SequenceMethod, population_size: int | None
    ) -> "Settings":
        checks.n_sides(side)
        size = None if population_size is None else checks.count("population_size", population_size)
        return cls(
            checks.any_level(alpha),
            side,
            *checks.support_ends(support),
            checks.choice("method", method, METHODS),
            size,
        )

    @property
    def state_size(self) -> int:
        """The floats in one column's state."""
        return state_size(METHODS[self.method])

    def kernel(self, states: Floats, latest: Floats) -> Sequences:
        """`states` and `latest` have a row for each column: its state, and its two limits."""
        u = spending.equally(self.alpha, checks.n_sides(self.side) * len(states)).u
        wanted = self.side != "upper", self.side != "lower"
        return Sequences(
            METHODS[self.method], *wanted, u, self.low, self.high, self.population_size or 0, states, latest
        )

    def start(self, n_columns: int) -> Sequences:
        return self.kernel(np.zeros((n_columns, self.state_size)), np.tile([self.low, self.high], (n_columns, 1)))

    def report(
        self, n: int, columns: list[Floats], names: Names | None, empty_at: int | None, drift_at: int | None
    ) -> Report:
        order = np.argsort(-columns[0], kind="stable")
        rows = elided(order, lambda j: [name_of(names, j), *("empty" if math.isnan(c[j]) else c[j] for c in columns)])
        title = (
            f"Confidence sequence after {n:,} rows: alpha={self.alpha:g}, {self.side} ({self.method}; {FINITE_SAMPLE})"
        )
        if self.population_size is not None:
            holds = f". Assumes rows drawn in random order from {self.population_size:,}, and"
        elif self.method == "mixture":
            holds = ", for the average of the rows' means so far, which may drift. Assumes"
        else:
            holds = ". Assumes rows with one conditional mean (i.i.d. rows have), and"
        notes = [f"Holds at every step{holds} values in [{self.low:g}, {self.high:g}]."]
        if drift_at is not None:
            notes.insert(0, self._drift_note(drift_at))
        if empty_at is not None:
            notes.insert(
                0,
                f"The interval is empty from row {empty_at:,}: no mean fits. Did the rows drift, or get sorted?",
            )
        return Report(title, rows if n else [], ["column", "mean", "lower", "upper"], notes)

    def _drift_note(self, drift_at: int) -> str:
        seen = f"The rows seem to drift: at row {drift_at:,} a running mean left its limits."
        if self.population_size is None:
            return f"{seen} From there they are widened, to hold the average of the means so far, not the latest mean."
        return f"{seen} From there they are widened, to hold for rows in any order. Shuffle the rows and start again."

    def mean(self, states: Floats) -> Floats:
        return self.low + (self.high - self.low) * (states[:, TOTAL] / max(states[0, COUNT], 1))


def first_row(states: Floats, event: int) -> int | None:
    """The first row, counted from 0, at which EMPTY_AFTER or DRIFT_AFTER was set in any column."""
    steps = states[:, event]
    return int(steps[steps > 0].min()) - 1 if np.count_nonzero(steps) else None
