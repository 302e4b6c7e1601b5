"""Stop evaluating the models that are clearly behind."""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..._core import checks
from ..._core.labels import positions
from ..._core.public import allows_underflow, public
from ..._core.results import Report, elided, frame, name_of
from ..._core.table import Table
from ..._core.types import Floats, Foreign, Indices, Integers, Names, Seed, Support
from .base import (
    SHUFFLED_BY_USER,
    BatchLike,
    RowOrder,
    SamplingMonitor,
    Stored,
    as_batch,
    require_possible,
    stored_array,
    stored_settings,
)

BYTES_PER_MODEL = 300  # its name, its standing, and their copies during an update


@public
class Race(SamplingMonitor):
    """Find the best model with fewer evaluations, by dropping models as soon as they are clearly behind.

    Score the models in `alive` on a small batch of new rows, pass the scores to `update`, and repeat. With
    probability at least 1 - `alpha` a best model stays in `alive` for ever, so you may stop whenever you like.

    To race on a fixed set of items, give their number as `population_size`, and score those that `next_rows` hands out.
    Otherwise the rows must be i.i.d. Choose each batch's size before you see its scores. Models that tie for best are
    not all kept, and are seldom all separated, so set a budget. The survivors' means are flattered by having survived.

    Threads may share a race, and it can be pickled. Its memory is proportional to the number of models.

    Parameters
    ----------
    models : sequence or int
        The models' names, or their number, which names them 0, 1, 2 and so on.
    :shared: higher_is_better, alpha, support
    population_size : int, optional
        The number of rows of a fixed table. "Best" then means best on that table, which takes fewer rows to settle.
        After its last row only the leaders remain.
    :shared: shuffled, rng/order

    Attributes
    ----------
    alive : list
        The names of the models still in the race, in the order of `models`.
    finished : bool
    leader : name
    dropped_after : dict
    n_samples, n_evaluations : int

    Raises
    ------
    ValueError, TypeError
        If there are no models, a name repeats, or an option is out of range or of the wrong type.

    Examples
    --------
    >>> import numpy as np
    >>> from suprema import Race
    >>> rng, accuracy = np.random.default_rng(0), {"small": 0.6, "medium": 0.7, "large": 0.8}
    >>> solved = {name: rng.random(1000) < p for name, p in accuracy.items()}  # stands for running the models
    >>> race = Race(list(accuracy), higher_is_better=True, population_size=1000, rng=rng)
    >>> while not race.finished:
    ...     items = race.next_rows(20)
    ...     race.update({name: solved[name][items] for name in race.alive})
    >>> race.alive
    ['large']
    """

    _format = 2
    _settings: "RaceSettings"

    def __init__(
        self,
        models: Collection[Hashable] | int,
        *,
        higher_is_better: bool,
        alpha: float = 0.05,
        support: Support = (0, 1),
        population_size: int | None = None,
        shuffled: bool = False,
        rng: Seed = None,
    ):
        super().__init__()
        self._settings = RaceSettings.checked(higher_is_better, checks.level(alpha), support, population_size)
        self._models = _as_names(models)
        self._order = RowOrder.checked(self._settings.population_size, shuffled, rng)
        self._standings = Standings.start(len(self._models))  # replaced whole, so that a reader needs no lock

    @allows_underflow
    def update(self, rows: BatchLike) -> None:
        """Take one batch of scores, and drop the models that are then clearly behind.

        The order of the rows within a batch does not matter. A batch counts only against models that earlier
        batches put behind, so use many small batches, of about 10 to 50 rows.

        Parameters
        ----------
        rows : table or row
            A column for each model in `alive`; 1-D input is one row. Named columns are matched by name. Without
            names they are in the order of `alive`, or of `models` if all are given. Columns of dropped models are
            ignored, and may have gaps.

        Raises
        ------
        ValueError, TypeError
            If a live model has no column, a column is not one of the models, a live model's score is missing or
            outside the support, or the batch is not the one that `next_rows` handed out. Nothing has then changed.
        """
        batch = as_batch(rows, "rows", one_column=False)
        if batch is None:
            return
        batch = batch.fitted_to((self._settings.low, self._settings.high))
        with self._lock:
            self._order.check_batch(self.n_samples, batch.shape[0])
            chunks = self._checked_chunks(batch, self._live_columns(batch))
            self._standings = self._settings.after_batch(self._standings, chunks)

    def _live_columns(self, batch: Table) -> Indices:
        """Where each live model stands in `batch`."""
        live = self._standings.live
        if batch.names is not None:
            dropped = self.dropped_after
            kept = np.array([j for j, name in enumerate(batch.names) if name not in dropped], dtype=np.intp)
            order = positions([batch.names[j] for j in kept], self.alive, "the columns of rows and the live models")
            return kept if order is None else kept[order]
        if batch.shape[1] == len(self._models):
            return live
        if batch.shape[1] != len(live):
            raise ValueError(
                f"rows must have a column for each of the {len(live):,} models in alive, not {batch.shape[1]:,}; "
                "read alive again before each batch, or name the columns"
            )
        return np.arange(len(live))

    def _checked_chunks(self, batch: Table, columns: Indices) -> Iterator[Floats]:
        low, high = self._settings.low, self._settings.high
        for _, chunk in batch.take(columns).chunks():
            if not (low <= chunk.min() and chunk.max() <= high):  # NaN fails too
                # The error counts columns as the caller does, and must not blame a dropped model.
                blameless, live = np.broadcast_to(low, batch.shape[0]), set(columns.tolist())
                data = [batch.native_column(j) if j in live else blameless for j in range(batch.shape[1])]
                raise replace(batch, data=data).bad_entry(low, high, gap_cure="every live model needs a score")
            yield chunk

    @property
    def models(self) -> list[Hashable]:
        """All the names, dropped or not."""
        return list(self._models)

    @property
    def alive(self) -> list[Hashable]:
        """The names of the models still in the race, in the order of `models`. It is never empty."""
        return [self._models[j] for j in self._standings.live]

    @property
    def dropped_after(self) -> dict[Hashable, int]:
        """For each dropped model, the number of rows that it was scored on."""
        rows = self._standings.dropped_after.tolist()
        return {name: after for name, after in zip(self._models, rows, strict=True) if after}

    @property
    def leader(self) -> Hashable | None:
        """The live model with the best mean so far, which need not be the best. None before the first row."""
        standings = self._standings
        return self._models[standings.live[standings.totals[standings.live].argmax()]] if standings.n_rows else None

    @property
    def finished(self) -> bool:
        """Whether one model is left, or the whole population has been seen."""
        standings = self._standings
        return len(standings.live) == 1 or standings.n_rows == self._settings.population_size

    @property
    def n_samples(self) -> int:
        """The number of rows so far."""
        return self._standings.n_rows

    @property
    def n_evaluations(self) -> int:
        """The scores used: each batch's rows times the models then alive."""
        return int(self._standings.rows_seen.sum())

    @allows_underflow
    def to_frame(self) -> Foreign:
        """A pandas frame with a row for each model: whether it is alive, its rows, and its mean on those."""
        standings = self._standings
        mean = self._settings.means(standings) if standings.n_rows else np.nan
        return frame({"alive": standings.dropped_after == 0, "n_rows": standings.rows_seen, "mean": mean}, self._models)

    @allows_underflow
    def _report(self) -> Report:
        settings, standings = self._settings, self._standings
        means, seen, dropped = settings.means(standings), standings.rows_seen, standings.dropped_after > 0

        def row(j: int) -> list[object]:
            mean = means[j] if standings.n_rows else "-"
            return [name_of(self._models, j), "dropped" if dropped[j] else "alive", seen[j], mean]

        title = (
            f"Race after {standings.n_rows:,} rows: {len(standings.live):,} of {len(seen):,} models alive, "
            f"{'higher' if settings.higher_is_better else 'lower'} is better, "
            f"alpha={settings.alpha:g} ({self.guarantee})"
        )
        rows_are = "i.i.d. rows"
        if settings.population_size is not None:
            rows_are = f"rows drawn in random order from {settings.population_size:,}"
        notes = [
            "At every step the live models include a best one. Models that tie for best may not all be kept.",
            f"Assumes {rows_are}, batch sizes chosen before their scores were seen, "
            f"and values in [{settings.low:g}, {settings.high:g}].",
            "The survivors' means are flattered by having survived.",
        ]
        if standings.n_rows and not standings.log_wealth.any() and not self.finished:
            notes.insert(0, "No evidence yet: a batch counts only against models that earlier batches put behind.")
        order = np.lexsort((-standings.totals, -seen, dropped))
        return Report(title, elided(order, row), ["model", "status", "rows", "mean"], notes)

    def _stored(self) -> Stored:
        return {"models": self.models} | self._standings.to_stored() | self._order.stored()

    def _restore(self, stored: Stored) -> None:
        if stored["version"] == 1:  # it handed out no rows
            stored = stored | SHUFFLED_BY_USER
        self._settings, self._models = RaceSettings.checked(**stored_settings(stored)), _as_names(stored["models"])
        self._standings = Standings.from_stored(stored, len(self._models), self._settings.population_size)
        self._order = RowOrder.restored(stored, self._settings.population_size)


def _as_names(models: Collection[Hashable] | int) -> Names:
    if isinstance(models, str | bytes | set | frozenset | Iterator):
        raise TypeError(f"models must be a list of names, or their number, not {models!r:.60}")
    if not isinstance(models, Collection) or getattr(models, "ndim", 1) == 0:
        models = range(checks.count("models", models))
    if getattr(models, "ndim", 1) != 1:
        raise TypeError("models must be a list of names, not a table; pass its columns")
    checks.result_fits("a race of so many models", BYTES_PER_MODEL * len(models), "race fewer models")
    names = tuple(models.tolist() if hasattr(models, "tolist") else models)  # plain Python values
    try:
        counts = Counter(names)
    except TypeError as error:
        raise TypeError(f"models must be names, such as strings or numbers ({error})") from None
    if not names:
        raise ValueError("models is empty; name at least one")
    if len(counts) < len(names):
        raise ValueError(f"models has {counts.most_common(1)[0][0]!r:.60} more than once; make the names unique")
    return names


# A race among models: each is dropped once a bet that the leaders beat it has won enough.
#
# docs/theory/racing.md has the proof. A batch is a few array operations, so there is no kernel.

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

    def after_batch(self, before: Standings, chunks: Iterable[Floats]) -> Standings:
        """The standings after one batch, which comes as runs of rows with a column for each live model.

        The bets are fixed for the whole batch, so the order of the rows within it cannot matter.
        """
        live, n = before.live, before.n_rows
        totals, spreads, log_wealth = before.totals[live], before.spreads[live], before.log_wealth[live]
        rival, stakes, handicaps = self._bets(totals, spreads, n)
        for chunk in chunks:
            scores = self.scores(chunk)
            behind = (scores * rival).sum(axis=1, keepdims=True) - scores
            log_wealth += np.log1p(stakes * (behind + handicaps)).sum(axis=0)
            totals += scores.sum(axis=0)
            spreads += np.square(behind).sum(axis=0)
            n += len(chunk)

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
