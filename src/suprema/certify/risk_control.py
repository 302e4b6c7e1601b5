"""Which settings keep the mean loss within a target."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np

from .._engine import checks
from .._engine.batches import PerColumn
from .._engine.display import Printable, Report, elided, frame, name_of
from .._engine.docstrings import with_shared_parameters
from .._engine.labels import labels_of, positions
from .._engine.schedule import Schedule
from .._engine.table import Table, as_table
from .._engine.types import Array, ColumnLike, Floats, Foreign, Integers, Names, NanPolicy, Support, TableLike
from .._engine.underflow import allows_underflow
from .._inference.notes import FINITE_SAMPLE, range_notes
from .._inference.options import Options
from .._inference.risk_tests import fallback_tests, holm_tests, loss_columns, monotone_tests

RiskMethod: TypeAlias = Literal["holm", "monotone", "fallback"]

SHARES_TOLERANCE = 1e-6  # of their sum, so that shares held as float32 pass
FIXED_ORDER = "Assumes that the order of the columns was fixed in advance too."
FIXED_SHARES = "Assumes that the order of the columns, and their shares, were fixed in advance too."
CONDITIONAL = (
    "Each risk is conditional: the mean loss among the rows where that column has an entry. "
    "Assumes that whether a row has one does not depend on the other rows."
)


@with_shared_parameters
@dataclass(frozen=True, eq=False, repr=False)
class RiskControl(Printable):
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

    @property
    def certified_columns(self) -> list[Hashable]:
        """The names of the certified columns, or their positions if they have none. You may pick any of them."""
        return [j if self.names is None else self.names[j] for j in np.flatnonzero(self.certified).tolist()]

    def _columns(self) -> dict[str, Array]:
        return {name: np.atleast_1d(getattr(self, name)) for name in ("mean", "pvalues", "certified")}

    def to_frame(self) -> Foreign:
        """A pandas frame with a row per column."""
        return frame(self._columns() | {"n_rows": self.n_rows}, self.names)

    def _report(self) -> Report:
        columns, m = self._columns(), len(self.n_rows)
        if (self.n_rows != self.n_samples).any():
            columns["rows"] = self.n_rows

        def row(j: int) -> list[object]:
            return [name_of(self.names, j), *(column[j] for column in columns.values())]

        title = (
            f"Risk at most {self.target!r} certified for {np.count_nonzero(self.certified):,} of {m:,} "
            f"column{'s' if m > 1 else ''}: {self.n_samples:,} rows, alpha={self.alpha:g} "
            f"({self.method}; {self.guarantee})"
        )
        return Report(title, elided(range(m), row), ["column", *columns], self.notes)


@allows_underflow
@with_shared_parameters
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
    options = Options(alpha=alpha, side="upper", support=support, nan_policy=nan_policy, schedule=Schedule(workers))
    checks.choice("method", method, get_args(RiskMethod))
    if shares is not None and method != "fallback":
        raise ValueError(f'shares is for method="fallback", not {method!r}; leave it out, or change the method')
    if method == "monotone" and options.omits_gaps:
        raise ValueError(
            'method="monotone" does not go with nan_policy="omit": a risk whose rows change with the setting, such as '
            'a precision, is not monotone. Use method="fallback"; or, if every column lacks the same rows, drop them'
        )
    table = as_table(losses, "losses").fitted_to(support)
    columns = loss_columns(table, options)
    sums = columns.row_sums
    target = checks.number("target", target, sums.low, sums.high, strict=True)
    notes = list(range_notes(sums.low, sums.high, gaps=False, two_valued=bool(sums.two_valued.all())))
    if method == "holm":
        tests = holm_tests(columns, target)
    elif method == "monotone":
        tests = monotone_tests(columns, target)
        notes.append(FIXED_ORDER)
    else:
        tests = fallback_tests(columns, target, _checked_shares(shares, table))
        notes.append(FIXED_SHARES)
    if options.omits_gaps:
        notes.append(CONDITIONAL)
    if tests.n_falling_rows:
        notes.append(
            f"The loss falls along {tests.n_falling_rows:,} of the rows, so their running maxima were tested. "
            "That is valid, but certifies less. The safest column should come first."
        )
    answers: list[Array] = [tests.adjusted <= options.alpha, tests.adjusted, tests.raw, columns.mean]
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
        alpha=options.alpha,
        n_samples=table.shape[0],
        n_rows=sums.n.astype(np.int64),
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
