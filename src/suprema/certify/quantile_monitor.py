"""Limits on a quantile that hold at every moment of a stream. Users' pickles name `QuantileMonitor` in this module."""

import copy
import math

import numpy as np

from .._engine import checks
from .._engine.batches import NUMBERS, BatchLike, PerColumn, as_batch, column_order
from .._engine.display import Report, elided, name_of
from .._engine.docstrings import with_shared_parameters
from .._engine.entries import as_float
from .._engine.stored import Stored, stored_settings
from .._engine.types import Floats, Side, Support
from .._inference.order_statistics import EXACT_INTEGERS
from .._inference.quantile_ranks import sample_rank
from .._inference.quantile_sequence import DOWN, UP, KeptRows, MostRowsBeyond, QuantileSettings
from .column_monitor import LOWER, ColumnMonitor


@with_shared_parameters
class QuantileMonitor(ColumnMonitor):
    """Confidence limits on a quantile, such as a p95 latency, that you may look at after every row.

    For i.i.d. rows they fail with probability at most `alpha`, over all rows and columns together, so you may stop
    whenever you like. The rows may have ties, and need no known range. The limits are values that were seen.

    If the rows drift, the limits follow the quantile of all the rows so far, not of the latest. That they then keep
    their coverage is measured, not proved.

    Up to 65,535 rows are kept as they are. Earlier ones are compacted, which can only widen the limits, so that memory
    grows about as the square root of the number of rows. Threads may share a monitor, and it can be pickled.

    Parameters
    ----------
    q : float
        Which quantile, between 0 and 1: 0.5 is the median. It is the smallest value with at least this share of
        the population at or below it.
    :shared: alpha, side
    support : (low, high), default (-inf, inf)
        The range that values can take. A limit is an end of it until there are enough rows. Either may be infinite.
    typical_rows : int, default 1000
        The number of rows at which the limits are tightest, compared with those for a fixed sample. They are valid
        at every number, and change little if this is ten times too large or too small.
    n_columns : int, default 1
        How many streams to watch at once. They share `alpha`.

    Attributes
    ----------
    estimate, lower, upper : float, or array for several columns
    n_samples : int
    names : tuple or None

    Raises
    ------
    ValueError, TypeError
        If an option is out of range or of the wrong type.

    References
    ----------
    Howard and Ramdas (2022), "Sequential estimation of quantiles with applications to A/B testing and best-arm
    identification", arXiv:1906.09712.

    Examples
    --------
    >>> import numpy as np
    >>> from suprema.certify import QuantileMonitor
    >>> monitor = QuantileMonitor(0.95)
    >>> monitor.update(np.random.default_rng(0).exponential(100, 10_000))
    >>> monitor.update(250.0)
    >>> round(monitor.lower), round(monitor.estimate), round(monitor.upper)
    (287, 301, 317)
    """

    _format = 2
    _columns_shown = ("estimate", "lower", "upper")
    _settings: QuantileSettings

    def __init__(
        self,
        q: float,
        *,
        alpha: float = 0.05,
        side: Side = "two-sided",
        support: Support = (-math.inf, math.inf),
        typical_rows: int = 1000,
        n_columns: int = 1,
    ):
        super().__init__()
        settings = QuantileSettings.checked(q, checks.level(alpha), side, support, typical_rows, n_columns)
        self._begin(settings, KeptRows(settings.q, np.empty((settings.n_columns, 0))))

    def _begin(self, settings: QuantileSettings, rows: KeptRows) -> None:
        self._settings, self._rows, self._n_columns = settings, rows, settings.n_columns
        self._above, self._below = MostRowsBeyond(settings, above=True), MostRowsBeyond(settings, above=False)

    def update(self, x: BatchLike) -> None:
        """Take more rows. How they are split into batches makes no difference.

        Parameters
        ----------
        x : number, row or table
            One value or a batch; with several columns, one row or a table. The first frame, or labelled row, names
            the columns, and later ones are matched to it by name. Input without names is in the order of `names`.
            A timeout may be given as infinity.

        Raises
        ------
        ValueError, TypeError
            If an entry is missing, not a number or outside the support, or the columns do not match.
            Nothing has then changed.
        """
        low, high = self._settings.low, self._settings.high
        if isinstance(x, NUMBERS) and self._n_columns == 1 and low <= (value := as_float(x)) <= high:
            with self._lock:
                if self._rows.push(value):
                    return
        batch = as_batch(x, "x", one_column=self._n_columns == 1)
        if batch is None:
            return
        batch = batch.fitted_to((low, high))
        with self._lock:
            order, rows = column_order(batch, self._names, self._n_columns), copy.copy(self._rows)
            for _, band in batch.bands():
                if not checks.all_within(band, low, high):
                    raise batch.bad_entry(low, high, infinite=True)
                rows.extend(band if order is None else band[:, order])
            self._rows, self._names = rows, self._names or batch.names

    def _limits(self, end: int) -> Floats:
        settings, n = self._settings, self.n_samples
        if end == LOWER:
            rank = 0 if settings.side == "upper" else n - self._above.among(n)
            direction, support_end = DOWN, settings.low
        else:
            rank = n + 1 if settings.side == "lower" else self._below.among(n) + 1
            direction, support_end = UP, settings.high
        if not 1 <= rank <= n:
            return np.full(self._n_columns, support_end)
        limits = self._rows.of_rank(rank, direction)
        # So large a float may stand for an integer that was rounded inward.
        rounded = (np.abs(limits) >= EXACT_INTEGERS) & np.isfinite(limits)
        return np.nextafter(limits, support_end, out=limits, where=rounded)

    @property
    def q(self) -> float:
        """Which quantile is watched."""
        return self._settings.q

    @property
    def n_samples(self) -> int:
        """The number of rows so far."""
        return self._rows.n_rows

    @property
    def estimate(self) -> PerColumn:
        """The sample quantile, or a row near it if that one was compacted. None before the first row."""
        with self._lock:
            if self.n_samples == 0:
                return None
            rank = sample_rank(self.n_samples, self.q)
            down, up = (self._rows.of_rank(rank, way) for way in (DOWN, UP))
            # Rows that a stored monitor of format 1 only counted are rounded to an end of the support.
            estimate = np.where(up == self._settings.high, down, up)
            for j in np.flatnonzero((down == self._settings.low) & (up == self._settings.high)).tolist():
                estimate[j] = self._rows.largest_below(self._settings.high, j)
        return self._per_column(estimate)

    @property
    def empty_at(self) -> None:
        """Always None: the interval is never empty."""
        return None

    def _report(self) -> Report:
        settings = self._settings
        with self._lock:
            n, columns = self.n_samples, self._columns().values()
        rows = elided(range(self._n_columns), lambda j: [name_of(self._names, j), *(column[j] for column in columns)])
        title = (
            f"Quantile {settings.q:g} after {n:,} rows: alpha={settings.alpha:g}, {settings.side} ({self.guarantee})"
        )
        notes = [
            "Holds at every step. Assumes i.i.d. rows. Under drift it follows all the rows so far, without a proof."
        ]
        return Report(title, rows if n else [], ["column", "estimate", "lower", "upper"], notes)

    def _stored(self) -> Stored:
        return super()._stored() | self._rows.stored()

    def _restore(self, stored: Stored) -> None:
        settings = QuantileSettings.checked(**stored_settings(stored))
        read = KeptRows.from_format_1 if stored["version"] == 1 else KeptRows.restored
        self._begin(settings, read(stored, settings))
        self._restore_columns(stored, settings.n_columns)
