"""What the `update` of a stateful object is given: a value, a row or a table."""

from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from .containers import has_single_entries
from .labels import is_dict, labels_of, positions, refuse_dask, without_xarray
from .table import Table, as_table
from .types import Entry, Foreign, Indices, Names, RowLike, TableLike

BatchLike: TypeAlias = Entry | RowLike | TableLike
PerColumn: TypeAlias = Any  # a float for one column and an array for several, which a type checker cannot know
NUMBERS = (float, int, np.floating, np.integer, np.bool_)  # for isinstance, where a tuple is quicker than a union


def as_batch(x: Foreign, argument: str, *, one_column: bool) -> Table | None:
    """`x` as a table, or None for a batch of no rows. A 1-D `x` is a column if `one_column`, and otherwise a row.

    A dict of numbers is always a row.
    """
    refuse_dask(x, argument)
    shape = getattr(x, "shape", None)
    container = any(hasattr(x, method) for method in ("__iter__", "__getitem__", "__array__"))
    if shape == () or isinstance(x, str | bytes) or not container or (is_dict(x) and has_single_entries(x)):
        x = [x]
    elif _has_no_rows(x):
        return None
    table = as_table(x, argument)
    if not table.flat:
        return table
    if one_column:  # a series' name often tells which batch it is, not which stream
        return replace(table, names=None)
    labels = labels_of(without_xarray(x))
    return replace(as_table(table.data.T, argument), names=None if labels is None else tuple(labels))


def _has_no_rows(x: Foreign) -> bool:
    shape = getattr(x, "shape", None)
    if shape:  # a sparse matrix has a shape but no length
        return bool(shape[0] == 0)
    return hasattr(x, "__len__") and len(x) == 0


def column_order(batch: Table, names: Names | None, n_columns: int) -> Indices | None:
    """Where each of a monitor's columns stands in `batch`, or None if they are in order already."""
    order = None
    if batch.names is not None and names is not None:
        order = positions(batch.names, names, f"the columns of {batch.argument} and of earlier batches")
    if batch.shape[1] != n_columns:
        raise ValueError(f"{batch.argument} must have {n_columns} columns, as n_columns says, not {batch.shape[1]}")
    return order
