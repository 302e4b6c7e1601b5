"""A race among models: each is dropped once a bet that the leaders beat it has won enough.

docs/theory/racing.md has the proof. A batch is a few array operations, so there is no kernel.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._engine import checks
from .._engine.stored import Stored, require_possible, stored_array
from .._engine.types import Floats, Indices, Integers, Support

SHARPNESS = 3  # a model one standard error behind the leader has exp(-3) of its weight in the rival
LARGEST_STAKE = 0.75  # no row can cost more than this share of the wealth
TIE = 1e-12  # totals this close, per row, may differ by rounding alone


@dataclass(frozen=True)
class Standings:
    """Per model. Scores are rescaled to [0, 1], with higher better. A dropped model's entries stay as they were."""

    n_rows: int
    totals: Floats
    spreads: Floats  # 1 plus the squared differences from the rival
    log_wealth: Floats
    dropped_after: Integers  # the number of rows at which it was dropped, or 0

    @classmethod
    def start(cls, n_models: int) -> Self:
        return cls(0, np.zeros(n_models), np.ones(n_models), np.zeros(n_models), np.zeros(n_models, np.int64))

    @property
    def live(self) -> Indices:
        return np.flatnonzero(self.dropped_after == 0)

    @property
    def rows_seen(self) -> Integers:
        return np.where(self.dropped_after == 0, self.n_rows, self.dropped_after)

    def to_stored(self) -> Stored:
        arrays = ("totals", "spreads", "log_wealth", "dropped_after")
        return {"n_rows": self.n_rows} | {key: getattr(self, key).tolist() for key in arrays}

    @classmethod
    def from_stored(cls, stored: Stored, n_models: int, population_size: int | None) -> Self:
        n = checks.count("n_rows", stored["n_rows"], 0, population_size or 2**53)
        totals, spreads, log_wealth, dropped_after = (
            stored_array(stored, key, (n_models,)) for key in ("totals", "spreads", "log_wealth", "dropped_after")
        )
        require_possible(((dropped_after >= 0) & (dropped_after <= n) & (dropped_after % 1 == 0)).all())
        standings = cls(n, totals, spreads, log_wealth, dropped_after.astype(np.int64))
        rows = standings.rows_seen * (1 + 1e-9)  # with room for rounding
        require_possible(len(standings.live) > 0)
        require_possible(((totals >= 0) & (totals <= rows) & (spreads >= 1) & (spreads <= 1 + rows)).all())
        largest_gain = math.log1p(LARGEST_STAKE * (1 + n if population_size else 1))
        require_possible(
            ((log_wealth >= rows * math.log1p(-LARGEST_STAKE)) & (log_wealth <= rows * largest_gain)).all()
        )
        return standings


@dataclass(frozen=True)
class RaceSettings:
    higher_is_better: bool
    alpha: float
    low: float
    high: float
    population_size: int | None

    @classmethod
    def checked(cls, higher_is_better: bool, alpha: float, support: Support, population_size: int | None) -> Self:
        size = None if population_size is None else checks.count("population_size", population_size)
        return cls(
            checks.flag("higher_is_better", higher_is_better),
            checks.any_level(alpha),
            *checks.support_ends(support),
            size,
        )

    def scores(self, values: Floats) -> Floats:
        """In rows, whatever the layout of `values`, so that sums are rounded in one way."""
        gain = values - self.low if self.higher_is_better else self.high - values
        return np.ascontiguousarray(gain / (self.high - self.low))

    def means(self, standings: Standings) -> Floats:
        gain = (self.high - self.low) * (standings.totals / np.maximum(standings.rows_seen, 1))
        return self.low + gain if self.higher_is_better else self.high - gain

    def after_batch(self, before: Standings, bands: Iterable[Floats]) -> Standings:
        """The standings after one batch, which comes as runs of rows with a column for each live model.

        The bets are fixed for the whole batch, so the order of the rows within it cannot matter.
        """
        live, n = before.live, before.n_rows
        totals, spreads, log_wealth = before.totals[live], before.spreads[live], before.log_wealth[live]
        rival, stakes, handicaps = self._bets(totals, spreads, n)
        for band in bands:
            scores = self.scores(band)
            behind = (scores * rival).sum(axis=1, keepdims=True) - scores
            log_wealth += np.log1p(stakes * (behind + handicaps)).sum(axis=0)
            totals += scores.sum(axis=0)
            spreads += np.square(behind).sum(axis=0)
            n += len(band)

        dropped = totals < totals.max() - TIE * n  # a leader always stays
        if n != self.population_size:
            dropped &= log_wealth >= -math.log(self.alpha)
        after = Standings(
            n, before.totals.copy(), before.spreads.copy(), before.log_wealth.copy(), before.dropped_after.copy()
        )
        after.totals[live], after.spreads[live], after.log_wealth[live] = totals, spreads, log_wealth
        after.dropped_after[live[dropped]] = n
        return after

    def _bets(self, totals: Floats, spreads: Floats, n: int) -> tuple[Floats, Floats, Floats]:
        """The weights of the rival that every model faces, and each model's stake and handicap."""
        rival = np.exp(SHARPNESS * (totals - totals.max()) / math.sqrt(np.median(spreads)))
        rival /= rival.sum()
        deficits = (rival * totals).sum() - totals
        stakes, handicaps = deficits / spreads, np.zeros(len(totals))
        if self.population_size is not None:  # to win the whole table, a model must make up its deficit in the rest
            unseen = self.population_size - n
            stakes *= self.population_size / unseen
            handicaps = deficits / unseen
        return rival, stakes.clip(0, LARGEST_STAKE), handicaps
