"""Which settings keep the mean loss within a target. docs/theory/risk.md has the proofs."""

import heapq
import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np

from .._core import checks
from .._core.labels import labels_of, positions
from .._core.parallel import Schedule
from .._core.public import public
from .._core.results import FINITE_SAMPLE, TabularResult, range_notes
from .._core.sums import declared
from .._core.table import Table, as_table
from .._core.types import Array, ColumnLike, Floats, Integers, Names, NanPolicy, PerColumn, Support, TableLike
from ._means.bounds import RowBound
from ._means.sample import Baseline, Sample
from ._multiple import holm

RiskMethod: TypeAlias = Literal["holm", "monotone", "fallback"]

SHARES_TOLERANCE = 1e-6  # of their sum, so that shares held as float32 pass
FIXED_ORDER = "Assumes that the order of the columns was fixed in advance too."
FIXED_SHARES = "Assumes that the order of the columns, and their shares, were fixed in advance too."
CONDITIONAL = (
    "Each risk is conditional: the mean loss among the rows where that column has an entry. "
    "Assumes that whether a row has one does not depend on the other rows."
)


@public
@dataclass(frozen=True, eq=False, repr=False)
class RiskControl(TabularResult):
    """The columns whose true mean loss is certified to be at most `target`, from `control_risk`.

    With probability at least 1 - `alpha`, that is true of every certified column.

    Attributes
    ----------
    certified : bool or ndarray
        Whether each column is certified. This and the next three are single values for 1-D losses.
    pvalues : float or ndarray
        Adjusted for all the columns, so a column is certified if its p-value is at most `alpha`.
    raw_pvalues : float or ndarray
        The p-value of each test alone.
    mean : float or ndarray
        Each column's mean loss in the sample; NaN with no rows.
    target : float
        The largest acceptable mean loss.
    n_rows : ndarray
        Each column's number of entries.
    :fields: names, method, guarantee, alpha, n_samples, notes

    Examples
    --------
    >>> from suprema import control_risk
    >>> control_risk({"strict": [0] * 100, "lax": [0, 1] * 50}, 0.1).certified_columns
    ['strict']
    """

    certified: PerColumn
    pvalues: PerColumn
    raw_pvalues: PerColumn
    mean: PerColumn
    target: float
    names: Names | None
    method: str
    guarantee: str
    alpha: float
    n_samples: int
    n_rows: Integers
    notes: tuple[str, ...]

    _example_test = "np.all(result.certified)"

    @property
    def certified_columns(self) -> list[Hashable]:
        """The names of the certified columns, or their positions if they have none. You may pick any of them."""
        return [j if self.names is None else self.names[j] for j in np.flatnonzero(self.certified).tolist()]

    def _columns(self) -> dict[str, Array]:
        return {name: np.atleast_1d(getattr(self, name)) for name in ("mean", "pvalues", "certified", "n_rows")}

    def _title(self) -> str:
        m = len(self.n_rows)
        return (
            f"Risk at most {self.target!r} certified for {np.count_nonzero(self.certified):,} of {m:,} "
            f"column{'s' if m > 1 else ''}: {self.n_samples:,} rows, alpha={self.alpha:g} "
            f"({self.method}; {self.guarantee})"
        )


@public
def control_risk(
    losses: TableLike,
    target: float,
    *,
    method: RiskMethod = "holm",
    shares: ColumnLike | None = None,
    alpha: float = 0.05,
    support: Support = (0, 1),
    nan_policy: NanPolicy = "raise",
    workers: int | None = None,
) -> RiskControl:
    """Find the settings whose risk, the true mean loss, is at most `target`.

    With probability at least 1 - `alpha`, all the certified settings meet the target, so you may pick any of them, by
    any criterion. One that is not certified may still be safe. This holds at any sample size, if the rows are
    independent draws from the population, and the settings and their order were chosen without them.

    Parameters
    ----------
    losses : table
        A row per example and a column per setting, such as a threshold, a prompt or a model. Lower is better.
    target : float
        The largest acceptable mean loss, strictly inside the support.
    method : {"holm", "monotone", "fallback"}
        "holm" is for settings in no order. The other two want the safest setting first. "monotone" is for losses
        that never fall along a row, and then any number of settings costs no more than one; where a loss does fall,
        the row's running maximum is tested in its place. "fallback" is for a risk that only tends to rise, such as a
        conditional one: each setting has a share of `alpha`, and passes its level to the next if it is certified.
    shares : array, optional
        For "fallback": each column's share of `alpha`, fixed in advance, with sum 1. By default they are equal. A
        pandas series is matched to named columns by label.
    :shared: alpha, support
    nan_policy : {"raise", "omit"}
        "omit" makes each risk conditional: the mean loss among the rows where that column has an entry, such as the
        error rate on the questions that a model chose to answer. A column with no entries is not certified.
    :shared: workers

    Returns
    -------
    RiskControl
        Per column `certified`, `pvalues` and `mean`; and `certified_columns`, a list of names.

    Raises
    ------
    ValueError
        If a loss is missing or outside the support, `target` or `shares` is out of range, or "monotone" is combined
        with "omit", which no theorem covers.
    TypeError
        If `losses` does not hold numbers.

    References
    ----------
    Angelopoulos, Bates, Candès, Jordan and Lei (2025). Learn then test: calibrating predictive algorithms to achieve
    risk control. Annals of Applied Statistics 19(2).

    Wiens (2003). A fixed sequence Bonferroni procedure for testing multiple endpoints. Pharmaceutical Statistics 2(3).

    Examples
    --------
    >>> import numpy as np, suprema as sp
    >>> wrong = np.arange(1000)[:, None] < [50, 83, 95, 120]
    >>> sp.control_risk(wrong, 0.1).certified
    array([ True, False, False, False])
    >>> sp.control_risk(wrong, 0.1, method="monotone").certified
    array([ True,  True, False, False])
    """
    checks.choice("nan_policy", nan_policy, get_args(NanPolicy))
    alpha, schedule = checks.level(alpha), Schedule(workers)
    checks.choice("method", method, get_args(RiskMethod))
    if shares is not None and method != "fallback":
        raise ValueError(f'shares is for method="fallback", not {method!r}; leave it out, or change the method')
    if method == "monotone" and nan_policy == "omit":
        raise ValueError(
            'method="monotone" does not go with nan_policy="omit": a risk whose rows change with the setting, such as '
            'a precision, is not monotone. Use method="fallback"; or, if every column lacks the same rows, drop them'
        )
    table = as_table(losses, "losses").fitted_to(support)
    low, high, _ = declared(table, support)
    target = checks.number("target", target, low, high, strict=True)
    baseline = Baseline("the target", constant=target)
    bound = RowBound(
        Sample(
            table,
            baseline=baseline,
            alpha=alpha,
            side="upper",
            support=support,
            nan_policy=nan_policy,
            schedule=schedule,
        )
    )
    notes = list(range_notes(low, high, gaps=False, two_valued=bound.two_valued))
    n_falling = _count_falling_rows(table) if method == "monotone" else 0
    # "monotone" needs losses that never fall along a row. A row's running maximum never does, and is at least its loss.
    raw = (RowBound(bound.sample._replace(table=_running_maxima(table))) if n_falling else bound).pvalues()
    if method == "holm":
        adjusted = holm(raw, len(raw))
    elif method == "monotone":  # each column has all of alpha, and vouches for those before it
        adjusted = np.minimum.accumulate(raw[::-1])[::-1].copy()
        notes.append(FIXED_ORDER)
    else:
        adjusted = fallback(raw, _checked_shares(shares, table))
        notes.append(FIXED_SHARES)
    if nan_policy == "omit":
        notes.append(CONDITIONAL)
    if n_falling:
        notes.append(
            f"The loss falls along {n_falling:,} of the rows, so their running maxima were tested. "
            "That is valid, but certifies less. The safest column should come first."
        )
    answers: list[Array] = [adjusted <= alpha, adjusted, raw, bound.sample_mean]
    certified, pvalues, raw_pvalues, mean = (each.item() if table.flat else each for each in answers)
    return RiskControl(
        certified,
        pvalues,
        raw_pvalues,
        mean,
        target=target,
        names=table.names,
        method=method,
        guarantee=FINITE_SAMPLE,
        alpha=alpha,
        n_samples=table.shape[0],
        n_rows=bound.n_entries.astype(np.int64),
        notes=tuple(notes),
    )


def _checked_shares(shares: ColumnLike | None, table: Table) -> Floats:
    m = table.shape[1]
    if shares is None:
        return np.full(m, 1 / m)
    values = checks.reals("shares", shares, 0, 1)
    if values.shape != (m,):
        raise ValueError(
            f"shares must have one entry for each of the {m:,} columns of losses, not shape {values.shape}"
        )
    total = math.fsum(values)
    if abs(total - 1) > SHARES_TOLERANCE:
        raise ValueError(f"shares must add up to 1, not {total:.7g}; divide them by their sum")
    labels = labels_of(shares)
    if labels is not None and table.names is not None:
        order = positions(labels, table.names, "shares and the columns of losses")
        values = values if order is None else values[order]
    return values / total


def _count_falling_rows(table: Table) -> int:
    return sum(int(np.count_nonzero((rows[:, 1:] < rows[:, :-1]).any(axis=1))) for _, rows in table.chunks())


def _running_maxima(table: Table) -> Table:
    (n, m), dtype = table.shape, np.dtype(np.bool_ if table.kinds == "b" else np.float64)
    checks.result_fits("the running maxima of losses", n * m * dtype.itemsize, 'use method="fallback"')
    maxima = np.empty((n, m), dtype)
    for start, chunk in table.chunks():
        maxima[start : start + len(chunk)] = np.maximum.accumulate(chunk, axis=1)
    return as_table(maxima, table.argument)


def fallback(pvalues: Floats, shares: Floats) -> Floats:
    """Wiens's (2003) procedure, as adjusted p-values: for each test, the least alpha that rejects it, or 1.

    A test's level is alpha times its share, plus the level of the test before it if that one is rejected. So let alpha
    rise from 0: whenever a test is rejected, all that it holds passes to the next that is still open.
    """
    m, raw, held = len(pvalues), pvalues.tolist(), shares.tolist()
    # The open tests form a linked list. Place m stands for both of its ends.
    after, before = [*range(1, m + 1), 0], [m, *range(m)]
    adjusted, is_open, alpha = np.ones(m), [True] * m, 0.0
    queue = [(raw[j] / held[j], j) for j in range(m) if held[j] > 0]  # the level 0 rejects nothing
    heapq.heapify(queue)
    while queue and queue[0][0] < 1:
        needed, j = heapq.heappop(queue)
        if not is_open[j]:  # queued before its level last rose
            continue
        alpha = max(alpha, needed)
        adjusted[j], is_open[j], heir = alpha, False, after[j]
        after[before[j]], before[heir] = heir, before[j]
        if heir < m:
            held[heir] += held[j]
            heapq.heappush(queue, (raw[heir] / held[heir], heir))
    return adjusted
