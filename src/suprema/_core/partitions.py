"""A label for each row, from whichever container, as numbers."""

import sys
from collections.abc import Hashable, Iterable, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from itertools import chain, zip_longest
from typing import TypeAlias

import numpy as np

from .entries import copy_fits, decoded, is_arrow_column
from .labels import is_dict, is_instance, refuse_dask, without_xarray
from .parallel import cached_property
from .types import Array, Foreign, Indices, Names, SupportsArray

RowLabels: TypeAlias = SupportsArray | Sequence[Hashable]

NOT_A_TIME = -(2**63)  # the ticks of NumPy's NaT


@dataclass(frozen=True)
class Partition:
    """Row i has the label `labels[codes[i]]`. They are in order of first appearance, so names change no result."""

    codes: Indices
    labels: Names

    @cached_property
    def sizes(self) -> Indices:
        return np.bincount(self.codes)

    def rows_by_label(self) -> Indices:
        """The rows of the first label, then those of the second, and so on, each in their own order."""
        narrow = self.codes.astype(np.min_scalar_type(len(self.labels)))  # NumPy sorts short integers by counting
        return np.argsort(narrow, kind="stable")

    def label_of(self, row: int) -> Hashable:
        return self.labels[int(self.codes[row])]


def partition(labels: Foreign, argument: str) -> Partition:
    """Refuses anything but one label for each row, with none missing."""
    refuse_dask(labels, argument)
    labels = without_xarray(labels)
    if isinstance(labels, str | bytes | Set) or is_dict(labels) or not _has_length(labels):
        raise TypeError(
            f"{argument} must be a list, array or series with a label for each row, not {labels!r:.60}; "
            "pass the column of labels itself"
        )
    if len(getattr(labels, "shape", ())) > 1:
        raise ValueError(f"{argument} must be 1-D, with a label for each row, but has shape {labels.shape}")
    copy_fits(argument, len(labels))
    if _pandas_can_compare(labels):
        codes, distinct = sys.modules["pandas"].Index(labels).factorize(use_na_sentinel=False)
        result = Partition(codes, tuple(distinct.tolist()))
    elif type(labels) is np.ndarray and labels.dtype.kind in "biuf":
        result = _of_numbers(labels)
    else:
        result = _of_objects(_objects(labels), argument)
    for code, label in enumerate(result.labels):
        if _is_missing(label):
            row = int(np.argmax(result.codes == code))
            raise ValueError(f"{argument} has a missing label at row {row}; give that row a label, or drop it")
    _refuse_two_spellings(result.labels, argument)
    return result


def crossed(parts: Sequence[Partition]) -> Partition:
    """Rows stay together only if they are together in each of `parts`. Several parts give tuples for labels."""
    if len(parts) == 1:
        return parts[0]
    codes = parts[0].codes
    for part in parts[1:]:
        codes = _of_numbers(codes * len(part.labels) + part.codes).codes
    first_rows = np.unique(codes, return_index=True)[1].tolist()
    return Partition(codes, tuple(tuple(part.label_of(row) for part in parts) for row in first_rows))


def _has_length(labels: object) -> bool:
    return hasattr(labels, "__len__") and getattr(labels, "ndim", 1) > 0


def _pandas_can_compare(labels: Foreign) -> bool:
    """Whether this is a pandas column, other than one of objects that may need `_by_value`."""
    if not any(is_instance(labels, "pandas", name) for name in ("Series", "Index", "Categorical")):
        return False
    return bool(labels.dtype != object or sys.modules["pandas"].api.types.infer_dtype(labels) == "string")


def _of_numbers(labels: Foreign) -> Partition:
    if labels.dtype.kind in "biu" and len(labels) and 0 <= labels.min() <= labels.max() < len(labels):
        # Such labels can index a table, which is several times quicker than a sort.
        keys, n = labels.astype(np.intp, copy=False), len(labels)
        firsts = np.full(keys.max() + 1, n)
        np.minimum.at(firsts, keys, np.arange(n))
        order = np.argsort(firsts)
        return Partition(np.argsort(order)[keys], tuple(labels[firsts[order[firsts[order] < n]]].tolist()))
    distinct, first_rows, codes = np.unique(labels, return_index=True, return_inverse=True)
    order = np.argsort(first_rows)
    return Partition(np.argsort(order)[codes], tuple(distinct[order].tolist()))


def _objects(labels: Foreign) -> Sequence[Hashable]:
    """As Python objects that are equal exactly if they stand for the same label."""
    labels = decoded(labels)
    times = _nanosecond_times(labels)
    if times is not None and (times.view(np.int64) % 1000).any():  # Python's own times stop at microseconds
        return list(times)
    method = next((name for name in ("to_pylist", "to_list", "tolist") if hasattr(labels, name)), None)
    objects = list(labels) if method is None else getattr(labels, method)()
    return objects if _all_compare_by_value(objects) else [_by_value(label) for label in objects]


def _nanosecond_times(labels: Foreign) -> Array | None:
    """A polars or Arrow column of dates, durations or times of day as NumPy's, if its unit is the nanosecond."""
    if is_arrow_column(labels) and getattr(labels.type, "unit", None) == "ns":
        ticks, dated = labels.cast("int64"), hasattr(labels.type, "tz")
    elif is_instance(labels, "polars", "Series") and (
        getattr(labels.dtype, "time_unit", None) == "ns" or is_instance(labels.dtype, "polars", "Time")
    ):
        ticks, dated = labels.to_physical(), hasattr(labels.dtype, "time_zone")
    else:
        return None
    return np.asarray(ticks.fill_null(NOT_A_TIME)).view("datetime64[ns]" if dated else "timedelta64[ns]")


def _all_compare_by_value(labels: Sequence[Foreign]) -> bool:
    """A quick test, mostly of the types alone, which spares the usual labels a call each."""
    types = set(map(type, labels))
    if types == {tuple}:
        return _all_compare_by_value(list(chain.from_iterable(labels)))
    if types == {datetime}:
        return not any(label.fold for label in labels)
    return not any(
        issubclass(each, tuple | datetime) or hasattr(each, "as_py") or _is_array_type(each) for each in types
    )


def _is_array_type(kind: type) -> bool:
    return hasattr(kind, "ndim") and not issubclass(kind, np.generic)


def _by_value(label: Foreign) -> Foreign:
    """Tensors hash by identity, and Arrow's scalars differ by type. An array becomes a list, which is no label."""
    if isinstance(label, tuple):
        return tuple(map(_by_value, label))
    if is_instance(label, "pyarrow", "Scalar"):
        label = label.as_py()
    elif _is_array_type(type(label)):
        label = label.tolist() if hasattr(label, "tolist") else np.asarray(label).tolist()
    # Python takes the two passes of the hour that repeats in autumn for equal, if they have the same zone.
    if type(label) is datetime and label.fold and (offset := label.utcoffset()) is not None:
        return label.replace(tzinfo=timezone(offset), fold=0)
    return label


def _refuse_two_spellings(labels: Sequence[Foreign], argument: str) -> None:
    """Files that were read apart can give one id both as a number and as text. It would count as two."""
    types = set(map(type, labels))
    if all(issubclass(each, tuple) for each in types):
        for field in zip_longest(*labels):
            _refuse_two_spellings(list(set(field) - {None}), argument)
    elif len(types) > 1:
        others = {label: label for label in labels if not isinstance(label, str)}
        others |= {each.decode(errors="replace") if isinstance(each, bytes) else str(each): each for each in others}
        for text in (label for label in labels if isinstance(label, str)):
            twin = others.get(text)
            with suppress(ValueError):
                twin = others.get(float(text), twin)
            if twin is not None:
                raise ValueError(
                    f"{argument} has both {twin!r:.60} and {text!r:.60}, which would count as different labels; "
                    "convert them all to one type"
                )


def _of_objects(labels: Iterable[Hashable], argument: str) -> Partition:
    places: dict[Hashable, int] = {}
    try:
        codes = np.fromiter((places.setdefault(label, len(places)) for label in labels), np.intp)
    except TypeError as error:
        raise TypeError(f"{argument} must hold labels such as numbers, strings or tuples ({error})") from None
    return Partition(codes, tuple(places))


def _is_missing(label: Hashable) -> bool:
    if isinstance(label, tuple):
        return any(map(_is_missing, label))
    if label is None or label is getattr(sys.modules.get("pandas"), "NA", None):
        return True
    return bool(label != label)
