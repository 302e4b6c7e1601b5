"""The results that several calls share: limits on means, and limits on other quantities."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np

from .._core.public import public
from .._core.results import FINITE_SAMPLE, TabularResult, best_first
from .._core.table import Table
from .._core.types import Array, Floats, Indices, Integers, Names, PerColumn

Number = TypeVar("Number")


@public
@dataclass(frozen=True, eq=False, repr=False)
class Bounds(TabularResult, Generic[Number]):
    """Confidence limits on means. With probability at least 1 - `alpha`, they hold for all the columns at once.

    Attributes
    ----------
    mean : float or ndarray
        Each column's sample mean; NaN for a column with no entries.
    lower, upper : float or ndarray
        The confidence limits on its true mean.
    n_rows : ndarray or None
        Each column's number of entries, if `nan_policy` allows gaps.
    :fields: names, method, guarantee, alpha, side, n_samples, notes

    Examples
    --------
    >>> import suprema as sp
    >>> sp.mean_interval([0.2, 0.4]).guarantee
    'finite-sample'
    """

    mean: Number
    lower: Number
    upper: Number
    names: Names | None
    method: str
    guarantee: str
    alpha: float
    side: str
    n_samples: int
    notes: tuple[str, ...]
    n_rows: Integers | None = field(default=None, kw_only=True)

    _example_test = "np.all(result.lower > 0.9)"

    def _columns(self) -> dict[str, Array]:
        return {name: np.atleast_1d(getattr(self, name)) for name in ("mean", "lower", "upper")}

    def _order(self, columns: dict[str, Array]) -> Indices:
        return best_first(columns["mean"], higher_is_better=True)

    def _subject(self, m: int) -> str:
        return "Bounds on the mean" if m == 1 else f"Bounds on {m:,} means at once"

    def _title(self) -> str:
        return (
            f"{self._subject(np.size(np.asarray(self.mean)))}: {self.n_samples:,} rows, alpha={self.alpha:g}, "
            f"{self.side} ({self.method}; {self.guarantee})"
        )


@public
@dataclass(frozen=True, eq=False, repr=False)
class Estimates(TabularResult, Generic[Number]):
    """Confidence limits on a quantile, a shortfall, a ratio or a metric, for all the columns at once.

    Attributes
    ----------
    estimate : float or ndarray
        The sample's own value: a number for one column, and an array for several. For a list of quantiles it has a
        first axis with an entry for each. NaN for a column with no rows.
    lower, upper : float or ndarray
        Confidence limits on the true value, in the same shape.
    quantity : str
        What was estimated, in words.
    q : float, ndarray or None
        The quantiles asked for.
    n_rows : ndarray
        The number of rows that each column's confidence limits rest on.
    pvalues : ndarray or None
        For differences from a baseline, as in a `Comparison`: already adjusted, so compare them with `alpha` itself.
    :fields: names, method, guarantee, alpha, side, n_samples, notes

    Examples
    --------
    >>> import suprema as sp
    >>> sp.quantile_interval(range(100), 0.5).quantity
    '0.5 quantile'
    """

    estimate: Number
    lower: Number
    upper: Number
    quantity: str
    names: Names | None
    method: str
    guarantee: str
    alpha: float
    side: str
    n_samples: int
    n_rows: Integers
    notes: tuple[str, ...]
    q: float | Floats | None = None
    pvalues: Floats | None = None

    _example_test = "np.all(result.upper < 300)"

    def _columns(self) -> dict[str, Array]:
        """An entry for each column, or for each quantile of each column in turn."""
        columns = {name: np.ravel(getattr(self, name), order="F") for name in ("estimate", "lower", "upper")}
        if self.pvalues is not None:
            columns["pvalue"] = self.pvalues
        return {"q": np.tile(self.q, len(self.n_rows))} | columns if isinstance(self.q, np.ndarray) else columns

    def _owners(self) -> list[int]:
        """The column of the data that each entry of `_columns` is about."""
        n_each = len(self.q) if isinstance(self.q, np.ndarray) else 1
        return [j for j in range(len(self.n_rows)) for _ in range(n_each)]

    def _labels(self) -> list[Hashable]:
        names = range(len(self.n_rows)) if self.names is None else self.names
        return [names[j] for j in self._owners()]

    def _printed_columns(self) -> dict[str, Array]:
        has_gaps = (self.n_rows != self.n_samples).any()
        return self._columns() | ({"rows": self.n_rows[self._owners()]} if has_gaps else {})

    def _title(self) -> str:
        m = len(self.n_rows)
        columns = f" of {m:,} columns at once" if m > 1 and self.pvalues is None else ""
        return (
            f"Limits on the {self.quantity}{columns}: {self.n_samples:,} rows, "
            f"alpha={self.alpha:g}, {self.side} ({self.method}; {self.guarantee})"
        )


def estimates(limits: Array, table: Table, n_rows: Integers, **fields: Any) -> Estimates[PerColumn]:
    """`limits` has the estimates, lower limits and upper limits. Its last axis is dropped if there is one column."""
    if limits.shape[-1] == 1:
        limits = limits[:, 0].tolist() if limits.ndim == 2 else limits[..., 0]
    fields |= {"names": table.names, "guarantee": FINITE_SAMPLE, "n_samples": table.shape[0], "n_rows": n_rows}
    return Estimates(*limits, **fields)
