"""The true classes of a classifier's rows, with its scores or its predictions for them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np

from ..._core.entries import copy_fits, decoded, held_as, is_arrow_table, real_number, result_fits
from ..._core.labels import SHOWN_LABELS, index_of, is_dict, is_instance, listed, positions
from ..._core.sums import check_column_copy_fits, check_columns_fit
from ..._core.table import Table, as_table
from ..._core.types import Array, Bools, ColumnLike, Foreign, Indices, TableLike

Class: TypeAlias = str | float  # a bool or an integer counts as a float
LabelsLike: TypeAlias = ColumnLike | Sequence[str]

# How far from 1 a row of probabilities may sum: in 32 bits or more, and in fewer.
SUM_ERROR, COARSE_SUM_ERROR = 1e-6, 1e-2
FIRST_ROWS = 16  # enough to see at once that most tables are not a classifier's probabilities


@dataclass
class Classes:
    """`negative` is None if no row has that class, or if there are `several` besides the positive one."""

    is_positive: Bools
    positive: Class
    negative: Class | None
    several: bool


def read_scores(labels: LabelsLike, scores: TableLike | LabelsLike, positive: Class | None) -> tuple[Bools, Table]:
    """Which rows are positive, in the order of the rows of `scores`; and the scores, which may be infinite."""
    is_positive = _read_labels(labels, positive).is_positive
    table = _sized_table(scores, "scores")
    is_positive = _in_order_of(scores, table.shape[0], labels, is_positive)
    _check_entries(table, infinite=True)
    _refuse_class_probabilities(table)
    return is_positive, table


def read_predictions(labels: LabelsLike, scores: TableLike | LabelsLike, positive: Class | None) -> tuple[Bools, Table]:
    """As `read_scores`, for predicted classes. They come back as bools, True where the prediction is positive."""
    truth = _read_labels(labels, positive)
    if isinstance(truth.positive, str):
        scores = _without_text(scores, partial(_equals_positive, truth=truth))
    is_positive, table = _beside_predictions(labels, truth.is_positive, scores, entry_bytes=1)
    predicted = np.empty(table.shape, np.bool_, order="F")
    for j in range(table.shape[1]):
        predicted[:, j] = _predicts_positive(table.native_column(j), table.kind(j), truth)
    return is_positive, Table("scores", predicted, table.shape, kinds="b", names=table.names, flat=table.flat)


def read_classes(labels: LabelsLike, scores: TableLike | LabelsLike) -> tuple[Indices, Table, list[Class]]:
    """Labels and predictions as positions in a list of the classes, and that list.

    Bool and categorical labels declare their classes, and any other prediction gets a position past the end.
    Otherwise every class that occurs counts, even if it is only predicted.
    """
    column = _label_column(labels)
    declared: list[Class] = [False, True] if column.dtype == np.bool_ else _categories(labels)
    places = {each: k for k, each in enumerate(declared)}
    truth, is_text = _positions_in(places, column), column.dtype == object
    n_labelled, n_converted = len(places), 0

    def converted(text: Array) -> Indices:
        nonlocal n_converted
        n_converted += text.size
        return _positions_in(places, text)

    scores = _without_text(scores, converted) if is_text else scores
    truth, table = _beside_predictions(labels, truth, scores, entry_bytes=8)
    columns = (table.native_column(j) for j in range(table.shape[1]))
    predicted = np.array([each if is_text else _positions_in(places, each) for each in columns], np.intp).T
    if is_text:
        are_classes = n_converted == predicted.size
    else:
        are_classes = _all_whole(list(places)[n_labelled:]) and ("b" not in table.kinds or set(places) <= {0, 1})
    if not are_classes:
        raise ValueError(
            'with average="macro", scores must hold predicted classes that are written like the labels; for one class, '
            "pass positive= instead"
        )
    return truth, Table("scores", predicted, table.shape, "i", table.names, table.flat), declared or list(places)


def _positions_in(places: dict[Class, int], values: Array) -> Indices:
    """The position of each value's class. A new class is added to `places`."""
    if values.dtype == object:
        codes = np.fromiter((places.setdefault(each, len(places)) for each in values.flat), np.intp)
        return codes.reshape(values.shape)
    if values.dtype.kind in "iu" and 0 <= values.min() <= values.max() < len(values):  # a table beats a search
        occurs = np.bincount(values.astype(np.intp, copy=False)) > 0
        distinct, which = np.flatnonzero(occurs), (occurs.cumsum() - 1)[values]
    else:
        distinct, which = np.unique(values, return_inverse=True)
    found: Indices = _positions_in(places, distinct.astype(object))[which]
    return found


def _categories(labels: Foreign) -> list[Class]:
    dtype: Foreign = getattr(labels, "dtype", None)
    is_declared = is_instance(dtype, "pandas", "CategoricalDtype") or is_instance(dtype, "polars", "Enum")
    return list(dtype.categories) if is_declared else []


def _beside_predictions(labels: LabelsLike, truth: Array, scores: Foreign, entry_bytes: int) -> tuple[Array, Table]:
    """`truth`, which has an entry for each label, in the order of the rows of `scores`; and those, checked."""
    table = _sized_table(scores, "scores")
    truth = _in_order_of(scores, table.shape[0], labels, truth)
    _check_entries(table, infinite=False)
    _refuse_class_probabilities(table)
    result_fits("the predictions in scores", entry_bytes * table.shape[0] * table.shape[1], "use fewer columns")
    return truth, table


def unlabelled_scores(scores: TableLike) -> Table:
    """Scores that come without labels, checked as in `read_scores`."""
    table = _sized_table(scores, "scores")
    _check_entries(table, infinite=True)
    return table


def _sized_table(values: Foreign, argument: str) -> Table:
    table = as_table(values, argument)
    check_columns_fit(table)
    check_column_copy_fits(table)
    return table


def _check_entries(table: Table, *, infinite: bool) -> None:
    for _, slab in table.slabs():
        if np.isnan(slab.dense()).any() if infinite else not np.isfinite(slab.dense()).all():
            raise table.bad_entry(infinite=infinite)


def _refuse_class_probabilities(table: Table) -> None:
    """All the columns of one model's `predict_proba`, or `predict_log_proba`, would be taken for as many models."""
    if table.shape[1] == 1 or table.kinds != "f":
        return
    first_column = table.only(0).native_column(0)
    tolerance = SUM_ERROR if held_as(first_column.dtype) in ("float32", "float64") else COARSE_SUM_ERROR

    def add_up_to_one(rows: Table, logs: bool) -> bool:
        with np.errstate(over="ignore", invalid="ignore"):
            chunks = (np.exp(chunk) if logs else chunk for _, chunk in rows.chunks())
            return all(chunk.min() >= 0 and np.abs(chunk.sum(axis=1) - 1).max() <= tolerance for chunk in chunks)

    for logs in False, True:
        found = add_up_to_one(table.rows(slice(FIRST_ROWS)), logs) and add_up_to_one(table, logs)
        if found and first_column.min() < first_column.max():  # constant models may add up to 1 by chance
            raise ValueError(
                "scores needs a column for each model, but each of its rows holds probabilities that add up to 1; "
                "from predict_proba, pass the positive class's column, such as [:, 1]"
            )


def _in_order_of(scores: TableLike | LabelsLike, n_rows: int, labels: LabelsLike, truth: Array) -> Array:
    given, wanted = index_of(labels), index_of(scores)
    if given is not None and wanted is not None and not given.equals(wanted):
        order = positions(given, wanted, "the indexes of labels and scores")
        truth = truth if order is None else truth[order]
    if len(truth) != n_rows:
        raise ValueError(
            f"labels has {len(truth):,} rows and scores has {n_rows:,}; "
            "pass a row for each example in both, and a column of scores for each model"
        )
    return truth


def _read_labels(labels: LabelsLike, positive: Class | None) -> Classes:
    column = _label_column(labels)
    classes = _classes(column)
    if positive is None:
        if not (set(classes) <= {0, 1} or set(classes) <= {-1, 1}):
            cure = ', or ask metric_interval for average="macro"' if len(classes) > 2 else ""
            raise ValueError(f"labels has {listed(classes)}; say which class is the positive one with positive={cure}")
        positive = 1
    positive = _checked_class(positive)
    is_positive = _equal(column, positive)
    if isinstance(positive, str) != isinstance(classes[0], str) or (len(classes) > 1 and not is_positive.any()):
        raise ValueError(f"positive is {listed([positive])}, but labels has {listed(classes)}; pass one of those")
    others = [each for each in classes if each != positive]
    return Classes(is_positive, positive, negative=others[0] if len(others) == 1 else None, several=len(others) > 1)


def _equal(values: Array, wanted: Class) -> Bools:
    if isinstance(wanted, str) != (values.dtype == object):
        return np.zeros(values.shape, np.bool_)
    is_equal: Bools = values == np.array([wanted])  # a plain number would be rounded to the type of the values
    return is_equal


def _all_whole(numbers: Foreign) -> bool:
    return not np.any(np.asarray(numbers, np.float64) % 1)


def _label_column(labels: LabelsLike) -> Array:
    text = _text(labels, "labels")
    if text is not None:
        _check_one_column(text.size // len(text))
        return text.ravel()
    table = _sized_table(labels, "labels")
    _check_one_column(table.shape[1])
    _check_entries(table, infinite=False)
    return table.native_column(0)


def _check_one_column(n_columns: int) -> None:
    if n_columns != 1:
        raise ValueError(f"labels must be one column, with the true class of each row, not {n_columns:,} columns")


def _checked_class(positive: object) -> Class:
    if isinstance(positive, str):
        return str(positive)
    number = real_number(positive)
    if number is None or number != number:
        raise TypeError(f"positive must be one of the values of labels, not {positive!r:.60}")
    return number.item() if isinstance(number, np.generic) else number


def _classes(values: Array) -> list[Class]:
    """The distinct values in order of appearance, stopping once there are more than an error would show."""
    rest, found = values.ravel(), list[Class]()
    while len(rest) and len(found) <= SHOWN_LABELS:
        found.append(rest[:1].tolist()[0])
        rest = rest[rest != rest[:1]]
    return found


def _text(values: Foreign, argument: str) -> Array | None:
    """`values` as an array of strings. None if it holds no text, which leaves it to the reader of numbers."""
    if isinstance(values, list | tuple):
        array = np.fromiter(values, object, len(values))  # `asarray` would spell a NaN as "nan"
    elif is_arrow_table(values) and values.num_columns == 1:
        return _text(values.column(0), argument)
    elif hasattr(values, "__array__") and not _declared_numeric(values):
        copy_fits(argument, int(np.prod(getattr(values, "shape", ()), dtype=float)))
        array = np.asarray(decoded(values))
    else:
        return None
    if array.dtype.kind not in "OUT" or array.ndim not in (1, 2) or array.size == 0:
        return None
    array = array.astype(object)
    if is_instance(values, "numpy.ma", "MaskedArray"):
        array[np.ma.getmaskarray(values)] = None
    is_text = [issubclass(each, str) for each in set(map(type, array.flat))]
    if not any(is_text):
        return None
    if not all(is_text):
        at, entry = next((k, entry) for k, entry in enumerate(array.flat) if not isinstance(entry, str))
        row = at // (array.size // len(array))
        raise ValueError(f"{argument} has {entry!r:.40} among its text at row {row}; drop that row, or give its class")
    return array


def _declared_numeric(values: Foreign) -> bool:
    """Whether the type alone shows that there is no text, so that nothing need be converted to find out."""
    dtype = getattr(values, "dtype", None)
    return getattr(dtype, "kind", "O") not in "OUT" or getattr(dtype, "is_floating_point", None) is True


def _without_text(scores: Foreign, convert: Callable[[Array], Array]) -> Foreign:
    """Predictions with each column of text converted to numbers, under the same names and row labels."""
    if is_dict(scores):
        return {name: _without_text(column, convert) for name, column in scores.items()}
    if is_instance(scores, "pandas", "DataFrame"):
        return scores.apply(_without_text, args=(convert,))
    if is_instance(scores, "polars", "DataFrame"):
        return _without_text(scores.to_dict(), convert)
    if is_arrow_table(scores):
        return _without_text(dict(zip(scores.column_names, scores.columns, strict=True)), convert)
    text = _text(scores, "scores")
    if text is None:
        return scores
    if is_instance(scores, "pandas", "Series"):
        return type(scores)(convert(text), scores.index, name=scores.name)
    return convert(text)


def _predicts_positive(column: Array, kind: str, truth: Classes) -> Bools:
    """Numbers are classes, as in the labels. Where that cannot be meant, 1 or True stands for the positive class."""
    bools_are_classes = truth.positive == 0 and not truth.several
    yes_or_no = isinstance(truth.positive, str) or truth.positive == 1 or (kind == "b" and not bools_are_classes)
    if yes_or_no and ((column == 0) | (column == 1)).all():
        return column.astype(np.bool_)
    return _equals_positive(column, truth)


def _equals_positive(predictions: Array, truth: Classes) -> Bools:
    classes = _classes(predictions)
    others = [each for each in classes if each != truth.positive]
    if truth.several:  # a class may be predicted that no row has
        known = predictions.dtype == object if isinstance(truth.positive, str) else _all_whole(predictions)
    elif truth.negative is not None:
        known = others in ([], [truth.negative])
    elif isinstance(truth.positive, str):  # the labels do not show the other class, so any one name may be it
        known = len(others) <= 1 and all(isinstance(each, str) for each in others)
    else:
        known = len(others) <= 1 and _all_whole(others)
    if not known:
        raise ValueError(
            f"scores must hold predicted classes for this metric, as bools or written like the labels, but has "
            f"{listed(classes)}; to turn scores into predictions, pass scores > threshold"
        )
    return _equal(predictions, truth.positive)
