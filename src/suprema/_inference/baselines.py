"""What `compare` measures the columns against."""

import numbers
from collections.abc import Hashable
from dataclasses import dataclass
from typing import TypeAlias, cast

import numpy as np

from .._engine import checks, dask_parts
from .._engine.dask_table import Column, DaskTable, as_any_table
from .._engine.display import name_of
from .._engine.entries import real_number
from .._engine.labels import aligned, index_of, is_dict, is_instance, refuse_dask, without_xarray
from .._engine.moments import check_column_copy_fits, moments
from .._engine.schedule import Schedule
from .._engine.table import Table, as_table
from .._engine.types import Array, Foreign, Integers, Names, Support, TableLike
from .intervals import Intervals

BaselineLike: TypeAlias = Hashable | TableLike  # a column's name or a constant; or one value per row

LISTED_NAMES = 8
SEARCHED_NAMES = 50_000  # for a suggestion; more would delay the error by seconds


@dataclass(frozen=True)
class Baseline:
    """A `constant`, or a `table` of one column, which is column `own` of the values if that is certain.

    `prespecified` is the user's word that it was chosen before the rows were seen.
    """

    description: str
    constant: float = 0.0
    table: Table | None = None
    own: int | None = None
    prespecified: bool = False

    @classmethod
    def of(
        cls, baseline: BaselineLike, values: TableLike, table: Table, prespecified: bool, support: Support
    ) -> "Baseline":
        """`table` is `values`, as it was read."""
        if baseline is not None and real_number(baseline) is not None:
            constant = checks.number("baseline", baseline)
            if not isinstance(baseline, np.ndarray):
                _refuse_label(baseline, table)
            return cls(f"the constant {constant:.12g}", constant)
        check_column_copy_fits(table)
        own: int | None
        if _is_name(baseline, table):
            own = _position(baseline, table.names or ())
            column = table.only(own)
        elif isinstance(table, DaskTable):
            own = dask_parts.own_column(baseline, values)
            column = _beside_partitions(baseline, table) if own is None else table.only(own)
        else:
            refuse_dask(baseline, "baseline")
            rows = aligned(cast("TableLike", baseline), values, "the indexes of baseline and values")
            column = as_table(rows, "baseline")
            _check_shape(column, table)
            own = _own_column(rows, column, values, table)
            column = column.fitted_to(support)
        if own is not None:
            description = f"column {name_of(table.names, own)}"
        elif column.names:
            description = f"the series {name_of(column.names, 0)}"
        else:
            description = "the array given"
        return cls(description, table=column, own=own, prespecified=prespecified)

    def rows(self) -> "Column | None":
        if self.table is None:
            return None
        if isinstance(self.table, DaskTable):  # each pass checks what it reads
            return self.table
        rows = self.table.column(0)
        if not checks.all_finite(rows):
            raise self.table.bad_entry()
        return rows

    def refuse_unpaired(self, table: Table, n_shared: Integers | None, support: Support) -> None:
        """`n_shared` counts each column's rows in common with the baseline. An empty column may pass."""
        if self.table is None or n_shared is None or n_shared.all():
            return
        n_entries, n_own = (moments(each, support, Schedule(), nan_policy="omit").n for each in (table, self.table))
        for j in np.flatnonzero((n_shared == 0) & (n_entries > 0) & (n_own > 0))[:1].tolist():
            raise no_row_in_common(f"column {name_of(table.names, j)}", self.description)

    def with_own_column_zero(self, intervals: Intervals) -> Intervals:
        """In place. A column's difference from itself is known."""
        if self.own is not None:
            for part in intervals:
                part[self.own] = 0
        return intervals


NO_BASELINE = Baseline("nothing")


def no_row_in_common(first: str, second: str) -> ValueError:
    """Such models would look tied, however far apart their scores."""
    return ValueError(
        f"{first} and {second} have no row in common, and this call compares models row by row. Score them on the same "
        'rows, or drop one; or see whether their intervals overlap in simultaneous_bounds(values, nan_policy="omit")'
    )


def _check_shape(column: Table, table: Table) -> None:
    if (shape := tuple(column.shape)) != (table.shape[0], 1):
        raise ValueError(f"baseline must have one value for each of the {table.shape[0]:,} rows, not shape {shape}")


def _beside_partitions(baseline: Foreign, table: DaskTable) -> DaskTable:
    column = as_any_table(baseline, "baseline", table.partitions.client)
    _check_shape(column, table)
    if isinstance(column, DaskTable):
        return table.beside(baseline, column)
    rows = without_xarray(next(iter(baseline.values())) if is_dict(baseline) else baseline)
    return table.beside(column.native_column(0) if index_of(rows) is None else rows, column)


def _is_name(baseline: object, table: Table) -> bool:
    if isinstance(baseline, tuple):  # the columns of a pandas MultiIndex have tuples for names
        return len(baseline) != table.shape[0]
    return isinstance(baseline, str) or not hasattr(baseline, "__len__")


def _refuse_label(number: Foreign, table: Table) -> None:
    """Refuse a number that could mean a constant or a column. Among integer labels, a float is plainly a constant."""
    if table.flat or table.names is None:  # nobody means to compare a series with itself
        return
    label = {name: name for name in table.names}.get(number)
    if label is None or isinstance(label, bool):
        return
    if isinstance(label, numbers.Integral):
        if not isinstance(number, numbers.Integral):
            return
        constant = f"{float(number)}"
    else:
        constant = f"np.array({float(number)})"
    raise ValueError(
        f"baseline {number} is both a number and a column's label; "
        f"pass {constant} for the constant, or the column itself, as frame[{label}]"
    )


def _position(name: object, names: Names) -> int:
    from difflib import get_close_matches

    if names.count(name) == 1:
        return names.index(name)
    if not names:
        cure = "values has no names, so pass the column itself, as values[:, j]"
    elif name in names:
        cure = f"{names.count(name)} columns have that name, so rename them"
    else:
        cure = f"the columns are {', '.join(map(repr, names[:LISTED_NAMES]))}"
        if len(names) > LISTED_NAMES:
            cure += ", ..."
        spellings = {str(known).casefold(): known for known in names[:SEARCHED_NAMES]}
        if close := get_close_matches(str(name).casefold(), spellings, n=1):
            cure = f"did you mean {spellings[close[0]]!r}? Otherwise, {cure}"
    raise ValueError(f"baseline {name!r} must name exactly one column; {cure}")


def _own_column(baseline: Foreign, column: Table, values: Foreign, table: Table) -> int | None:
    """The one column that has the baseline's very memory.

    Equal names and equal values do not show that a column is the baseline: two models can agree on a sample,
    and series made from the same labels inherit their name.
    """
    part = column.native_column(0)
    if column.names and table.names and table.names.count(column.names[0]) == 1:
        own = table.names.index(column.names[0])
        whole = table.native_column(own)
        if is_instance(values, "pandas", "DataFrame") and is_instance(baseline, "pandas", "Series"):
            series = values.iloc[:, own]  # the table may hold a converted copy
            if series.array is baseline.array:
                return own
            whole = series.to_numpy()
        return own if _same_memory(whole, part) else None
    if not isinstance(table.data, np.ndarray):
        return None
    own, step = 0, table.data.strides[1]
    if table.shape[1] > 1:
        if step == 0:  # broadcast columns: none is the baseline more than the others are
            return None
        own = (part.ctypes.data - table.data.ctypes.data) // step
    return own if 0 <= own < table.shape[1] and _same_memory(table.data[:, own], part) else None


def _same_memory(a: Array, b: Array) -> bool:
    return (a.ctypes.data, a.strides, a.dtype) == (b.ctypes.data, b.strides, b.dtype)
