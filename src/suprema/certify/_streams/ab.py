"""An A/B test that may be watched while it runs."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from ..._core import checks
from ..._core.labels import aligned
from ..._core.parallel import cached_property
from ..._core.public import public
from ..._core.results import Report, elided, name_of
from ..._core.table import Table
from ..._core.types import ColumnLike, Entry, Floats, PerColumn, Side, Support
from ..._kernels.monitors import Effects, WrongShare
from ..._kernels.runtime import BadEntry
from .base import (
    NUMBERS,
    BatchLike,
    BetaBinomial,
    ColumnMonitor,
    Stored,
    as_batch,
    column_order,
    require_possible,
    stored_array,
    stored_settings,
)

if TYPE_CHECKING:
    from ..._kernels.monitors import Assignments, Bets, Share

PIECE = 2**13  # entries given to the kernel at once: under a millisecond of work, between looks for Ctrl-C


@public
class ABMonitor(ColumnMonitor):
    """Confidence limits on the effect of a treatment, treated minus control, that you may look at after every unit.

    They fail with probability at most `alpha`, over all units and columns together, so you may stop as soon as they
    exclude 0. They hold the average effect on the units so far. The baseline and the effect may both drift, and so
    the limits can move outward as well as inward.

    Two things must be true. Each unit is treated with probability `share_treated`, independently of everything
    else. And **units come in the order in which they were assigned, each once its outcome is final**. In the order
    in which outcomes arrive, an arm that merely converts sooner looks better. The limits are widened to hold
    `estimate` well inside, which undoes that once all the outcomes are in, but not before.

    Threads may share a monitor, and it can be pickled.

    Parameters
    ----------
    share_treated : float
        The probability with which the experiment treats a unit, from its design and not from the data.
    :shared: alpha, side, support
    n_columns : int, default 1
        How many outcomes each unit has. They share `alpha`.

    Attributes
    ----------
    estimate, lower, upper : float, or array for several columns
        The effect lies between minus and plus the width of the support, which are the limits at the start.
    mean_control, mean_treated : float, or array for several columns
    n_samples, n_treated : int
    names : tuple or None

    Raises
    ------
    ValueError, TypeError
        If an option is out of range or of the wrong type.

    Examples
    --------
    >>> import numpy as np
    >>> from suprema import ABMonitor
    >>> rng = np.random.default_rng(0)
    >>> treated = rng.random(20_000) < 0.5
    >>> bought = rng.random(20_000) < np.where(treated, 0.06, 0.04)
    >>> monitor = ABMonitor(share_treated=0.5)
    >>> monitor.update(bought, treated)
    >>> monitor.update(0, True)
    >>> round(monitor.lower, 3), round(monitor.upper, 3)
    (0.004, 0.025)
    """

    _format = 1
    _columns_shown = ("mean_control", "mean_treated", "estimate", "lower", "upper")
    _settings: "ABSettings"

    def __init__(
        self,
        *,
        share_treated: float,
        alpha: float = 0.05,
        side: Side = "two-sided",
        support: Support = (0, 1),
        n_columns: int = 1,
    ):
        super().__init__()
        self._settings = ABSettings.checked(share_treated, checks.level(alpha), side, support, n_columns)
        self._state, self._n_columns = self._settings.start(), self._settings.n_columns

    def update(self, outcomes: BatchLike, treated: Entry | ColumnLike) -> None:
        """Take the next units, in the order of their assignment. How they are split into batches makes no difference.

        Parameters
        ----------
        outcomes : number, row or table
            One outcome or a batch; with several columns, one row or a table. The first frame, or labelled row, names
            the columns, and later ones are matched to it by name. Input without names is in the order of `names`.
        treated : bool or column
            For each unit, True or 1 if it was treated, and False or 0 if it was a control. If both arguments have a
            pandas index they are matched by it, and the order is that of `outcomes`.

        Raises
        ------
        ValueError, TypeError
            If an entry is missing, not a number or out of range, or the lengths or columns do not match. Also if the
            number treated contradicts `share_treated` at any unit, as when units are sorted by arm; a sound
            experiment is refused at most once in a million, however long it runs. Nothing has then changed.
        """
        if isinstance(outcomes, NUMBERS) and isinstance(treated, NUMBERS):
            with self._lock:
                if self._state.push(outcomes, treated):
                    return
        one_column = self._n_columns == 1
        batch = as_batch(outcomes, "outcomes", one_column=one_column)
        if one_column or getattr(outcomes, "ndim", None) != 1:  # the index of one row has columns, not units
            treated = aligned(treated, outcomes, "the rows of treated and of outcomes")
        arms = _as_arms(treated, 0 if batch is None else batch.shape[0])
        if batch is None or arms is None:
            return
        batch = batch.fitted_to((self._settings.low, self._settings.high))
        try:
            with self._lock:
                self._take(batch, arms)
        except BadEntry:
            raise batch.bad_entry(self._settings.low, self._settings.high) from None
        except WrongShare as refusal:
            n_units, n_treated = refusal.args
            raise ValueError(
                f"treated contradicts share_treated={self.share_treated:g}: {n_treated:,} of the first {n_units:,} "
                "units would be treated, and chance alone leads to this refusal in at most one experiment in a "
                "million. Check the share, that no units were lost, and that they come in the order of "
                "assignment, not sorted by arm. Do not skip units to get past this"
            ) from None

    def _take(self, batch: Table, arms: Table) -> None:
        order, step = column_order(batch, self._names, self._n_columns), max(1, PIECE // self._n_columns)
        # The kernel takes one piece whole or not at all, so only a longer batch needs a copy to fall back from.
        state = self._state if batch.shape[0] <= step else self._state.copy()
        for start, chunk in batch.chunks():
            for k in range(0, len(chunk), step):
                piece = chunk[k : k + step] if order is None else chunk[k : k + step, order]
                treated = arms.rows(slice(start + k, start + k + len(piece))).column(0)
                state.extend(np.require(piece, requirements="A"), np.array(treated))
        self._state, self._names = state, self._names or batch.names

    def _limits(self, end: int) -> Floats:
        return np.array([self._settings.limits(self._state, j)[end] for j in range(self._n_columns)])

    def _mean(self, arm: int) -> PerColumn:
        low, high = self._settings.low, self._settings.high
        with self._lock:
            n = self.n_treated if arm == TREATED else self.n_samples - self.n_treated
            return self._per_column(low + (high - low) * (self._state.totals[:, arm] / n)) if n else None

    @property
    def share_treated(self) -> float:
        """The probability with which a row is treated."""
        return self._settings.share_treated

    @property
    def n_samples(self) -> int:
        """The units in both arms together."""
        return self._state.seen["n_units"]

    @property
    def n_treated(self) -> int:
        """The number of treated rows so far."""
        return self._state.seen["n_treated"]

    @property
    def mean_control(self) -> PerColumn:
        """None before the first control."""
        return self._mean(CONTROL)

    @property
    def mean_treated(self) -> PerColumn:
        """None before the first treated unit."""
        return self._mean(TREATED)

    @property
    def estimate(self) -> PerColumn:
        """`mean_treated` minus `mean_control`. None until both arms have a unit."""
        with self._lock:
            return self.mean_treated - self.mean_control if 0 < self.n_treated < self.n_samples else None

    def _report(self) -> Report:
        settings = self._settings
        with self._lock:
            n, n_treated, columns = self.n_samples, self.n_treated, self._columns().values()

        def row(j: int) -> list[object]:
            return [name_of(self._names, j), *("-" if np.isnan(column[j]) else column[j] for column in columns)]

        rows = elided(range(self._n_columns), row) if n else []
        title = (
            f"Treated minus control after {n:,} units, {n_treated:,} treated: "
            f"alpha={settings.alpha:g}, {settings.side} ({self.guarantee})"
        )
        notes = [
            "Holds at every step, for the average effect on the units so far. The baseline may drift.",
            f"Assumes that each unit is treated independently with probability {settings.share_treated:g}, that units "
            "come in the order of assignment (not of their outcomes' arrival), and final outcomes in "
            f"[{settings.low:g}, {settings.high:g}].",
        ]
        return Report(title, rows, ["column", "control", "treated", "estimate", "lower", "upper"], notes)

    def _stored(self) -> Stored:
        return super()._stored() | self._settings.to_stored(self._state)

    def _restore(self, stored: Stored) -> None:
        self._settings = ABSettings.checked(**stored_settings(stored))
        self._state = self._settings.from_stored(stored)
        self._restore_columns(stored, self._settings.n_columns)


def _as_arms(treated: object, n_units: int) -> Table | None:
    """`treated` as one column of 0 and 1, with an entry for each unit; None if there are no units."""
    cure = "pass True or 1 for a treated unit and False or 0 for a control, as in treated=(arm == 'B')"
    try:
        arms = as_batch(treated, "treated", one_column=True)
    except TypeError as error:
        raise TypeError(f"{str(error).partition('; ')[0]}; {cure}") from None
    shape = (0, 1) if arms is None else arms.shape
    if shape != (n_units, 1):
        raise ValueError(
            f"treated must have one entry for each of the {n_units:,} units in outcomes, not shape {shape}; "
            "pass the units of both arms together, in the order of assignment"
        )
    for start, chunk in arms.chunks() if arms is not None else ():
        if (bad := np.flatnonzero((chunk != 0) & (chunk != 1))).size:
            value = chunk.item(bad[0], 0)
            found = "a missing entry" if np.isnan(value) else f"{value:g}"
            raise ValueError(f"treated has {found} at row {start + bad[0]}; {cure}")
    return arms


# A confidence sequence for a treatment's effect: its bets, its limits and its stored state.
#
# docs/theory/racing.md has the proof.

# The best stake falls like one over the root of the units, so each of these serves twice as many as the one before.
# Most of the weight is on the first ten. The stored format depends on both arrays.
STAKES = 0.8 * 2 ** (-np.arange(24) / 2)
WEIGHTS = np.arange(1, 25) * 0.7 ** np.arange(24)
LARGEST_LOSS = 0.9  # the share of a stake's wealth that one unit can cost

# The bets depend on the order of the units, and the difference of the means does not. So each limit is kept this share
# of the width from that difference: about two standard errors. In the order of assignment it is further anyway.
LEAST_MARGIN = 1 / 3

FALSE_REFUSAL = 1e-6  # the chance that assignments drawn with the declared share are ever refused
SHARE_PRIOR_STRENGTH = 10  # a weak prior, so that a grossly wrong share is refused within about thirty units
RATIO_ROUNDING = 1e-3  # of the logarithm of a stored ratio, which was multiplied up unit by unit
MOST_EXTREME_SHARE = 1e-9  # UNITS_PER_LOG in pyx/monitors/effects.pxd relies on it
BYTES_PER_COLUMN = 8 * (4 * len(STAKES) + 2)
CONTROL, TREATED = range(2)  # the places of their totals
LOGARITHM, RECENT = range(2)  # the parts of the struct Wealth


@dataclass(frozen=True)
class ABSettings:
    share_treated: float
    alpha: float
    side: Side
    low: float
    high: float
    n_columns: int

    @classmethod
    def checked(cls, share_treated: float, alpha: float, side: Side, support: Support, n_columns: int) -> Self:
        share = checks.number("share_treated", share_treated, 0, 1, strict=True)
        if not MOST_EXTREME_SHARE <= share <= 1 - MOST_EXTREME_SHARE:
            raise ValueError(f"share_treated must be at least {MOST_EXTREME_SHARE:g} from 0 and from 1, not {share!r}")
        checks.n_sides(side)
        m = checks.count("n_columns", n_columns)
        checks.result_fits(f"a monitor with n_columns={m:,}", BYTES_PER_COLUMN * m, "watch fewer columns")
        return cls(share, checks.any_level(alpha), side, *checks.support_ends(support), m)

    @cached_property
    def _u(self) -> float:
        return math.log(checks.n_sides(self.side) * self.n_columns) - math.log(self.alpha)

    def _state(self, seen: "Assignments", totals: Floats, wealth: Floats) -> Effects:
        bets: Bets = {
            "stakes": STAKES,
            "log_weights": np.log(WEIGHTS / WEIGHTS.sum()),
            "least_guess": 1 - LARGEST_LOSS * (1 - self.share_treated) / STAKES,
            "most_guess": LARGEST_LOSS * self.share_treated / STAKES,
        }
        share: Share = {
            "treated": self.share_treated,
            "control": 1 - self.share_treated,
            "strength": SHARE_PRIOR_STRENGTH,
            "threshold": 1 / FALSE_REFUSAL,
        }
        return Effects(share, bets, self.low, self.high, seen, totals, wealth)

    def start(self) -> Effects:
        wealth = np.zeros((self.n_columns, 2, 2, len(STAKES)))
        wealth[:, :, RECENT] = 1
        return self._state({"n_units": 0, "n_treated": 0, "ratio": 1.0}, np.zeros((self.n_columns, 2)), wealth)

    def limits(self, state: Effects, column: int) -> tuple[float, float]:
        # If they have crossed, one of them has missed, and swapping them only loosens both.
        lower, upper = sorted(state.limits(column, self._u))
        n_units, n_treated = state.seen["n_units"], state.seen["n_treated"]
        if 0 < n_treated < n_units:
            totals = state.totals[column].tolist()
            estimate = totals[TREATED] / n_treated - totals[CONTROL] / (n_units - n_treated)
            margin = LEAST_MARGIN * (upper - lower)
            lower, upper = min(lower, estimate - margin), max(upper, estimate + margin)
        lower = -1.0 if self.side == "upper" else max(lower, -1.0)
        upper = 1.0 if self.side == "lower" else min(upper, 1.0)
        return lower * (self.high - self.low), upper * (self.high - self.low)

    def to_stored(self, state: Effects) -> Stored:
        return {**state.seen, "totals": state.totals.tolist(), "wealth": state.wealth.tolist()}

    def from_stored(self, stored: Stored) -> Effects:
        n, n_treated = (checks.count(key, stored[key], 0) for key in ("n_units", "n_treated"))
        ratio = checks.number("ratio", stored["ratio"])
        require_possible(n_treated <= n and 0 < ratio < 1 / FALSE_REFUSAL)
        mixture = BetaBinomial(hit=self.share_treated, miss=1 - self.share_treated, strength=SHARE_PRIOR_STRENGTH)
        require_possible(abs(math.log(ratio) - mixture.log_ratio(n_treated, n)) <= RATIO_ROUNDING + mixture.rounding(n))
        totals = stored_array(stored, "totals", (self.n_columns, 2))
        require_possible(((totals >= 0) & (totals <= [n - n_treated, n_treated])).all())
        wealth = stored_array(stored, "wealth", (self.n_columns, 2, 2, len(STAKES)))
        require_possible((wealth[:, :, RECENT] > 0).all())
        log_wealth = wealth[:, :, LOGARITHM] + np.log(wealth[:, :, RECENT])
        largest_gain = np.log1p(STAKES / min(self.share_treated, 1 - self.share_treated))
        # One more unit than were seen leaves room for rounding.
        least, most = (n + 1) * math.log1p(-LARGEST_LOSS), (n + 1) * largest_gain
        require_possible(((least <= log_wealth) & (log_wealth <= most)).all())
        return self._state({"n_units": n, "n_treated": n_treated, "ratio": ratio}, totals, wealth)
