"""Matching labelled inputs by label, never by position."""

import sys
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from .results import shortened
from .scores import Scores
from .types import Foreign, Indices

SHOWN_LABELS = 5


def is_instance(value: object, module: str, name: str) -> bool:
    """An isinstance test that imports nothing: if the module is not loaded, no such value can exist."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def needs_compute(argument: str, reason: str = "this call needs all its rows in one place") -> TypeError:
    return TypeError(f"{argument} is a dask collection, and {reason}; pass its .compute(), if that fits in memory")


def refuse_dask(value: Foreign, argument: str) -> None:
    """NumPy would gather a dask collection, or an xarray object that holds one, whatever its size."""
    if hasattr(type(value), "__dask_graph__"):
        of_xarray = any(is_instance(value, "xarray", name) for name in ("DataArray", "Dataset", "Variable"))
        if not of_xarray or value.__dask_graph__() is not None:
            raise needs_compute(argument)


def is_dict(value: object) -> bool:
    """Whether `value` maps labels to values. SciPy's DOK matrices are dicts too, but of positions."""
    return isinstance(value, Mapping) and not hasattr(value, "nnz")


def without_xarray(value: Foreign) -> Foreign:
    """A 1-D or 2-D xarray array as the pandas object with its labels and memory; anything else as it is."""
    if not is_instance(value, "xarray", "DataArray") or value.ndim not in (1, 2):
        return value
    labelled = value.to_pandas()
    if value.dims[0] not in value.coords:  # xarray names its default index after the dimension
        labelled.index = labelled.index.rename(None)
    return labelled


def index_of(value: Foreign) -> Foreign:
    """The index of a pandas series or frame, or of the first in a dict of columns. Without row labels, None."""
    if is_dict(value):
        return next((index for index in map(index_of, value.values()) if index is not None), None)
    if isinstance(value, Scores) and "pandas" in sys.modules:  # without pandas, nothing has an index to match
        return sys.modules["pandas"].Index(list(value.items))
    value = without_xarray(value)
    labelled = is_instance(value, "pandas", "Series") or is_instance(value, "pandas", "DataFrame")
    return value.index if labelled else None


def labels_of(record: Foreign) -> Sequence[Hashable] | None:
    """The labels of the entries of a series, a dict, a named tuple or a database's row. Otherwise None."""
    if is_instance(record, "pandas", "Series"):
        return _index_labels(record.index)
    if is_dict(record) or is_instance(record, "sqlite3", "Row"):
        return tuple(record.keys())
    return getattr(record, "_fields", None)


def _index_labels(index: Foreign) -> Sequence[Hashable]:
    """A range stands for the index that pandas makes up when it is given none."""
    if is_instance(index, "pandas", "RangeIndex") and index.name is None:
        return range(index.start, index.stop, index.step)
    return tuple(index.tolist())


def listed(labels: Sequence[Hashable]) -> str:
    more = ", ..." if len(labels) > SHOWN_LABELS else ""
    return ", ".join(shortened(repr(label)) for label in labels[:SHOWN_LABELS]) + more


def positions(given: Sequence[Hashable], wanted: Sequence[Hashable], what: str) -> Indices | None:
    """Where each `wanted` label stands among the `given` ones, or None if the two are already in one order.

    Pass a pandas index as it is, not as a list, so that a default index can be recognised.
    `what` starts the error for labels that cannot be matched, as in "the columns of x and of earlier batches".
    """
    given, wanted = (_index_labels(each) if is_instance(each, "pandas", "Index") else each for each in (given, wanted))
    if tuple(given) == tuple(wanted):
        return None
    place, known = {label: k for k, label in enumerate(given)}, set(wanted)
    problems = []
    if missing := [label for label in wanted if label not in place]:
        problems.append(f"missing: {listed(missing)}")
    if extra := [label for label in given if label not in known]:
        problems.append(f"not expected: {listed(extra)}")
    if problems:
        raise ValueError(f"{what} must have the same labels ({'; '.join(problems)}); rename or select them to match")
    if len(place) < len(given) or len(known) < len(wanted):
        raise ValueError(f"{what} are in different orders, and a label repeats; make the labels unique")
    if isinstance(given, range) or isinstance(wanted, range):
        raise ValueError(
            f"{what} are in different orders, but one is pandas' default index, which may only count the rows, as in "
            "pd.Series(model.predict(X)). To pair them by position, pass .to_numpy(). To match them by label, call "
            '.sort_index() on both, or name the default index, as with .rename_axis("id")'
        )
    return np.array([place[label] for label in wanted], dtype=np.intp)


def aligned(value: Foreign, model: object, what: str) -> Foreign:
    """`value` with its rows in the order of `model`'s, if both have an index; otherwise `value` as it is."""
    if is_dict(value):
        return {name: aligned(column, model, what) for name, column in value.items()}
    if isinstance(value, Scores) and (isinstance(model, Scores) or index_of(model) is not None):
        wanted = model.items if isinstance(model, Scores) else index_of(model)
        order = positions(value.items, wanted, what)
        return value if order is None else value._in_order(order)
    given, wanted = index_of(value), index_of(model)
    if given is None or wanted is None or given.equals(wanted):
        return value
    order = positions(given, wanted, what)
    return value if order is None else without_xarray(value).iloc[order]
