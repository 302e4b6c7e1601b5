"""What the objects that take rows over time share: a lock, a stored form, named columns, and an order of rows."""

import os
import threading
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, replace
from typing import ClassVar, Self
from weakref import WeakSet

import numpy as np

from .._engine import checks
from .._engine.batches import PerColumn
from .._engine.display import Printable, frame
from .._engine.stored import Stored, opening, stored_names
from .._engine.types import Floats, Foreign, Indices, Names, Seed
from .._inference.notes import FINITE_SAMPLE

LOWER, UPPER = range(2)
BYTES_PER_DRAWN_ROW = 256  # twice as many are drawn as were asked for, each through a dict
SHUFFLED_BY_USER: Stored = {"shuffled": True, "key": None, "n_handed": 0}  # a stored RowOrder


class Monitor(Printable, ABC):
    """An update changes a copy of the state, and puts it in place in one statement.

    So an error, a Ctrl-C or a fork never leaves half an update behind.
    """

    guarantee = FINITE_SAMPLE
    _format: ClassVar[int]  # the number of the stored format that is written; all earlier ones are read
    _settings: Foreign  # a frozen dataclass of plain values, with `alpha`

    def __init__(self) -> None:
        self._lock = threading.RLock()  # re-entrant, so that a signal handler can store the monitor
        _monitors.add(self)

    @property
    def alpha(self) -> float:
        """The largest probability that the answer is ever wrong."""
        return float(self._settings.alpha)

    @property
    @abstractmethod
    def n_samples(self) -> int:
        """The number of rows so far."""

    @abstractmethod
    def _stored(self) -> Stored:
        """All but the settings, as plain Python values."""

    @abstractmethod
    def _restore(self, stored: Stored) -> None:
        """From any format. It must check whatever a kernel would trust."""

    def __getstate__(self) -> Stored:
        with self._lock:
            return {"version": self._format, "settings": asdict(self._settings)} | self._stored()

    def __setstate__(self, stored: Stored) -> None:
        with opening(stored, self._format, type(self).__name__):
            self._restore(stored)
        Monitor.__init__(self)


_monitors: WeakSet[Monitor] = WeakSet()


def _renew_locks() -> None:
    """A child process has no other threads, so a lock that one of them held would never be released."""
    for monitor in _monitors:
        monitor._lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_locks)


class ColumnMonitor(Monitor):
    """A monitor with an interval for each of its columns."""

    _columns_shown: ClassVar[tuple[str, ...]]  # the properties that make its frame
    _n_columns: int
    _names: Names | None = None

    @abstractmethod
    def _limits(self, end: int) -> Floats:
        """Each column's limit at the end LOWER or UPPER. The caller holds the lock."""

    def _per_column(self, values: Floats) -> PerColumn:
        return values.item() if self._n_columns == 1 else values.copy()

    def _columns(self) -> dict[str, Floats]:
        """All at one moment. A property that is still None becomes NaN."""
        with self._lock:
            return {key: np.full(self._n_columns, getattr(self, key), np.float64) for key in self._columns_shown}

    def _stored(self) -> Stored:
        return {"names": None if self._names is None else list(self._names)}

    def _restore_columns(self, stored: Stored, n_columns: int) -> None:
        self._n_columns, self._names = n_columns, stored_names(stored, n_columns)

    @property
    def names(self) -> Names | None:
        """The columns of the first batch that had names, in the order of `lower` and `upper`."""
        return self._names

    @property
    def lower(self) -> PerColumn:
        """The lower confidence limit: a float, or an array for several columns."""
        with self._lock:
            return self._per_column(self._limits(LOWER))

    @property
    def upper(self) -> PerColumn:
        """The upper confidence limit: a float, or an array for several columns."""
        with self._lock:
            return self._per_column(self._limits(UPPER))

    def to_frame(self) -> Foreign:
        """A pandas frame with a row for each column."""
        with self._lock:
            return frame(self._columns(), self._names)


@dataclass(frozen=True)
class RowOrder:
    """Who puts a finite population's rows in random order: the user, who says `shuffled`, or the monitor.

    The monitor's order follows from `key` alone. It has handed out the rows up to `n_handed`, and `drawn` caches the
    start of the order.
    """

    population_size: int | None
    shuffled: bool
    key: int | None
    n_handed: int = 0
    drawn: tuple[int, ...] = ()

    @classmethod
    def checked(cls, population_size: int | None, shuffled: bool, rng: Seed) -> Self:
        shuffled = checks.flag("shuffled", shuffled)
        draws = population_size is not None and not shuffled
        return cls(population_size, shuffled, checks.draw_seed(rng) if draws else None)

    def stored(self) -> Stored:
        return {"shuffled": self.shuffled, "key": self.key, "n_handed": self.n_handed}

    @classmethod
    def restored(cls, stored: Stored, population_size: int | None) -> Self:
        shuffled = checks.flag("shuffled", stored["shuffled"])
        key, n_handed = stored["key"], checks.count("n_handed", stored["n_handed"], 0, population_size or 0)
        draws = population_size is not None and not shuffled
        return cls(population_size, shuffled, checks.count("key", key, 0, 2**64 - 1) if draws else None, n_handed)

    def handing_out(self, n_seen: int, n: int) -> Self:
        """The order once the next `n` rows, or all that are left, have been asked for."""
        if self.population_size is None or self.key is None:
            raise ValueError(
                "next_rows draws from a finite population, so it needs population_size, and not shuffled=True"
            )
        n_handed = min(n_seen + checks.count("n", n), self.population_size)
        checks.result_fits(f"an order of {n_handed:,} rows", BYTES_PER_DRAWN_ROW * n_handed, "ask for fewer")
        if n_handed <= len(self.drawn):
            return replace(self, n_handed=n_handed)
        n_drawn = min(max(n_handed, 2 * len(self.drawn)), self.population_size)
        return replace(self, n_handed=n_handed, drawn=_start_of_shuffle(self.population_size, n_drawn, self.key))

    def waiting(self, n_seen: int) -> Indices:
        """The rows that were handed out and have not come back, in the order in which they were drawn."""
        cached = self if self.n_handed <= len(self.drawn) else self.handing_out(0, self.n_handed)  # after loading
        return np.array(cached.drawn[n_seen : self.n_handed], np.intp)

    def check_batch(self, n_seen: int, n_rows: int) -> None:
        if self.population_size is not None and n_seen + n_rows > self.population_size:
            raise ValueError(f"{n_seen + n_rows:,} rows would exceed population_size={self.population_size:,}")
        if self.key is None or n_seen + n_rows == self.n_handed:
            return
        if self.n_handed > n_seen:
            raise ValueError(
                f"next_rows handed out {self.n_handed - n_seen:,} rows, but this batch has {n_rows:,}; pass the scores "
                "of all of them together, or ask next_rows for fewer"
            )
        raise ValueError(
            "with population_size the rows must come in random order, and files seldom are. Score the rows that "
            "next_rows(n) hands out before each update; or shuffle them yourself, and pass shuffled=True"
        )


class SamplingMonitor(Monitor):
    """A monitor that can draw the rows of a finite population."""

    _order: RowOrder

    def next_rows(self, n: int) -> Indices:
        """Draw the rows of the population to score next, at random among those not yet seen.

        Pass all their scores to the next `update`, together. Until then, asking again gives the same rows.

        Parameters
        ----------
        n : int
            How many rows you want. There are fewer at the end of the population.

        Returns
        -------
        ndarray
            Their positions, counted from 0, in rising order.

        Raises
        ------
        ValueError
            Without `population_size`, or with ``shuffled=True``.
        """
        with self._lock:
            self._order = self._order.handing_out(self.n_samples, n)
            return np.sort(self._order.waiting(self.n_samples))

    @property
    def shuffled(self) -> bool:
        """Whether you vouch for the order of the rows."""
        return self._order.shuffled


def _start_of_shuffle(population_size: int, n: int, key: int) -> tuple[int, ...]:
    """The first `n` steps of Fisher and Yates's shuffle, in memory that does not grow with the population.

    It reads raw words, since NumPy may change what `Generator` makes of them, and a stored key must keep its order.
    """
    moved: dict[int, int] = {}
    drawn = []
    for step, word in enumerate(np.random.SFC64(key).random_raw(n).tolist()):
        place = step + (word * (population_size - step) >> 64)
        drawn.append(moved.get(place, place))
        moved[place] = moved.pop(step, step)
    return tuple(drawn)
