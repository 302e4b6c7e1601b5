"""From a frame with a row per score to a table with a column per model."""

from collections.abc import Hashable, Mapping
from operator import length_hint
from typing import Any, TypeAlias

import numpy as np

from .._core import checks
from .._core.entries import held_as, is_arrow_table, real_number
from .._core.labels import aligned, is_dict, is_instance, refuse_dask
from .._core.partitions import Partition, crossed, partition
from .._core.public import public
from .._core.scores import Repeats, Scores
from .._core.table import Table, as_table
from .._core.types import Array, Floats, Foreign, Indices, Integers, Names

Key: TypeAlias = Hashable | list[Hashable]  # a column's name, or several that make a label together

BYTES_PER_CELL = 64  # the averages, the counts, and the arrays that they are made from
LISTED_COLUMNS = 12
COMPARED_ROWS = 100  # of one item, for an error's message


@public
def from_long(
    frame: Foreign,
    *,
    model: Key,
    item: Key,
    score: Hashable,
    repeats: int | Mapping[Any, int] | str = 1,
    group: Key | None = None,
) -> Scores:
    """Turn a frame with a row per score into a table with a row per item and a column per model.

    Repeated scores of one model on one item, such as ten samples of a question, are averaged. They are not ten
    independent rows, and confidence limits that took them for such would be far too narrow.

    Parameters
    ----------
    frame : pandas, polars or Arrow frame, dict of columns, list of dicts or structured array
        A row for each score.
    model, item : column name, or list of names
        The columns that say which model was scored, and on what. Several names give tuples for labels.
    score : column name
        The column of scores: numbers or bools.
    repeats : int, mapping or column name, default 1
        How many scores of a model on an item were planned: one number, a number for each model, or a column that gives
        it in each row. More scores than that are refused, and fewer leave missing entries.
    group : column name or list of names, optional
        The column that says which items belong together, such as questions on one passage. It has the meaning of
        ``groups=`` in `mean_interval`, and travels with the result.

    Returns
    -------
    Scores
        A table that any call takes. A model's absent items are missing entries. Without repeats, bools and integers
        keep their type, and so their tighter limits. With repeats, the calls that bound means apply `support` and
        `nan_policy` to the raw scores.

    Raises
    ------
    ValueError
        If a column is not in `frame`, a label is missing, a score is infinite, an item is in two groups, or a model has
        more scores on an item than `repeats` says.

    Notes
    -----
    The number of repeats must be settled before their scores are seen: retrying until a pass turns a rate of 0.5 into
    0.67. If you did retry, keep only the first try of each item. Every item counts equally, however many repeats it
    has.

    Examples
    --------
    >>> import suprema as sp
    >>> runs = [
    ...     {"model": model, "question": q, "right": (q + sample) % 10 < skill}
    ...     for model, skill in [("old", 6), ("new", 8)] for q in range(200) for sample in range(5)
    ... ]
    >>> scores = sp.from_long(runs, model="model", item="question", score="right", repeats=5)
    >>> scores.shape, scores.models
    ((200, 2), ('old', 'new'))
    >>> sp.best_set(scores, higher_is_better=True).names
    ('new',)
    """
    frame = _by_columns(frame)
    raw = as_table(_column(frame, score, "score"), f"the score column {score!r}")
    if raw.shape[1] != 1:
        raise ValueError(f"the score column {score!r} must have one number in each row, not shape {raw.shape}")
    if np.isinf(raw.native_column(0)).any():
        raise raw.bad_entry(gaps=True)
    models, items = _labels(frame, model, "model", raw), _labels(frame, item, "item", raw)
    groups = None if group is None else _group_of_each(items, _labels(frame, group, "group", raw))

    shape = len(items.labels), len(models.labels)
    checks.result_fits(
        f"a table of {shape[0]:,} items by {shape[1]:,} models",
        BYTES_PER_CELL * shape[0] * shape[1],
        "check that model and item name the right columns",
    )
    cells = items.codes * shape[1] + models.codes
    planned = _planned(repeats, frame, models.labels, cells, shape)
    for cell in np.flatnonzero(np.bincount(cells, minlength=planned.size) > planned.ravel())[:1].tolist():
        which = f"model {models.labels[cell % shape[1]]!r} on item {items.labels[cell // shape[1]]!r}"
        raise _too_many(which, np.flatnonzero(cells == cell), planned.item(cell), frame, score)
    if planned.max() == 1:
        values, kind, behind = _placed(raw.native_column(0), cells, shape), raw.kinds, None
    else:
        (values, behind), kind = _averaged(raw.column(0), cells, planned), "f"
        behind = behind._replace(held_as=held_as(raw.native_column(0).dtype))
    values.flags.writeable = False
    return Scores(values=values, models=models.labels, items=items.labels, groups=groups, kind=kind, repeats=behind)


def _planned(
    repeats: Foreign, frame: dict[Hashable, Foreign], models: Names, cells: Indices, shape: tuple[int, int]
) -> Integers:
    """The number of scores that each item and model should have. `cells` gives each row's place in that table."""
    if real_number(repeats) is not None:
        return np.broadcast_to(checks.count("repeats", repeats), shape)
    if is_dict(repeats) or is_instance(repeats, "pandas", "Series"):
        for model in models:
            if model not in repeats:
                raise ValueError(f"repeats has no number for model {model!r}; give one for every model")
        return np.broadcast_to([checks.count(f"repeats[{model!r}]", repeats[model]) for model in models], shape)
    what = f"the repeats column {repeats!r}"
    given = checks.reals(what, _column(frame, repeats, "repeats"), 1, checks.LARGEST_COUNT)
    if given.shape != cells.shape or (given % 1).any():
        raise ValueError(f"{what} must have a whole number for each of the {len(cells):,} scores")
    planned = np.ones(shape, np.int64)
    planned.reshape(-1)[cells] = given
    for row in np.flatnonzero(planned.reshape(-1)[cells] != given)[:1].tolist():
        raise ValueError(f"{what} has {given[row]:g} at row {row}, and another number for the same model and item")
    return planned


def _too_many(which: str, rows: Indices, n_planned: int, frame: dict[Hashable, Foreign], score: Hashable) -> ValueError:
    """What tells the rows apart shows whether they are repeats at all."""

    def differs(column: Foreign) -> bool:
        entries: Foreign = getattr(column, "iloc", column)
        return len({repr(entries[row]) for row in rows[:COMPARED_ROWS].tolist()}) > 1

    names = [
        name for name, column in frame.items() if name != score and length_hint(column) > rows[-1] and differs(column)
    ]
    differences = f"they differ in {_listed(names)}" if names else "no other column tells them apart"
    return ValueError(
        f"{which} has {len(rows):,} scores, but {n_planned:,} planned; {differences}. If they are different items or "
        "measures, add that column to item=[...] or model=[...], or keep one of its values. If they are repeated "
        "samples, give their planned number as repeats=. If failures were retried, keep only the first try"
    )


def _averaged(raw: Floats, cells: Indices, planned: Integers) -> tuple[Floats, Repeats]:
    """The mean of the scores in each cell of the table, or NaN if one is missing; and what that mean hides."""
    observed = ~np.isnan(raw)
    n_observed = np.bincount(cells[observed], minlength=planned.size).reshape(planned.shape)
    totals = np.bincount(cells[observed], raw[observed], minlength=planned.size).reshape(planned.shape)
    means, witnesses = totals / np.where(n_observed > 0, n_observed, np.nan), []
    if observed.any():
        lowest, highest = int(np.nanargmin(raw)), int(np.nanargmax(raw))
        np.clip(means, raw[lowest], raw[highest], out=means)  # rounding can carry a mean just past the support
        fractional = np.flatnonzero(observed & (raw != 0) & (raw != 1))[:1].tolist()
        witnesses = [(row, float(raw[row])) for row in (lowest, highest, *fractional)]
    partial = (n_observed > 0) & (n_observed < planned)  # a cell with no score at all is an ordinary gap
    repeats = Repeats(counts=planned, missing_shares=None, witnesses=tuple(witnesses))
    if not partial.any():
        return means, repeats
    missing_shares = np.where(partial, 1 - n_observed / planned, 0)
    return np.where(partial, np.nan, means), repeats._replace(missing_shares=missing_shares, observed_means=means)


def _listed(names: list[Hashable]) -> str:
    return ", ".join(map(repr, names[:LISTED_COLUMNS])) + (", ..." if len(names) > LISTED_COLUMNS else "")


def _by_columns(frame: Foreign) -> dict[Hashable, Foreign]:
    refuse_dask(frame, "frame")
    if is_dict(frame):
        return aligned(frame, frame, "the indexes of the columns of frame")  # type: ignore[no-any-return]
    if is_instance(frame, "pandas", "DataFrame"):
        # A level of the index serves as a column too, as it does in pandas' own groupby.
        levels = {name: frame.index.get_level_values(name) for name in frame.index.names if name is not None}
        return levels | {name: frame[name] for name in frame.columns}
    if is_instance(frame, "polars", "DataFrame"):
        return {name: frame[name] for name in frame.columns}
    if is_arrow_table(frame):
        return {name: frame[name] for name in frame.schema.names}
    if isinstance(frame, np.ndarray) and frame.dtype.names:
        return {name: frame[name] for name in frame.dtype.names}
    if isinstance(frame, list | tuple) and frame and all(map(is_dict, frame)):
        names = dict.fromkeys(name for record in frame for name in record)
        return {name: [record.get(name) for record in frame] for name in names}
    raise TypeError(
        "frame must be a pandas, polars or Arrow frame, a dict of columns, a list of dicts or a structured array, "
        f"not this {type(frame).__name__}; run a lazy query first"
    )


def _column(frame: dict[Hashable, Foreign], name: Hashable, argument: str) -> Foreign:
    if not isinstance(name, Hashable):
        raise TypeError(f"{argument} must be the name of a column of frame, not a {type(name).__name__}")
    if name not in frame:
        raise ValueError(f"{argument}={name!r} is not a column of frame; its columns are {_listed(list(frame))}")
    return frame[name]


def _labels(frame: dict[Hashable, Foreign], key: Key, argument: str, raw: Table) -> Partition:
    names = key if isinstance(key, list) else [key]
    if not names:
        raise ValueError(f"{argument} must name at least one column of frame")
    parts = []
    for name in names:
        what = f"the {argument} column {name!r}"
        parts.append(partition(_column(frame, name, argument), what))
        if len(parts[-1].codes) != raw.shape[0]:
            raise ValueError(f"{what} has {len(parts[-1].codes):,} rows, but there are {raw.shape[0]:,} scores")
    return crossed(parts)


def _group_of_each(items: Partition, groups: Partition) -> Names:
    first_rows = np.unique(items.codes, return_index=True)[1]
    codes = groups.codes[first_rows]
    strays = np.flatnonzero(groups.codes != codes[items.codes])
    if len(strays):
        row = int(strays[0])
        raise ValueError(
            f"item {items.label_of(row)!r} is in two groups, {groups.labels[codes[items.codes[row]]]!r} and "
            f"{groups.label_of(row)!r}; if items are numbered within their groups, pass both columns as item=[...]"
        )
    return tuple(groups.labels[code] for code in codes.tolist())


def _placed(raw: Array, cells: Indices, shape: tuple[int, int]) -> Array:
    """Each score in its own cell, and NaN in the others."""
    if len(raw) == shape[0] * shape[1]:
        values = np.empty(shape, raw.dtype)
    else:
        values = np.full(shape, np.nan, np.promote_types(raw.dtype, np.float32))
    values.reshape(-1)[cells] = raw
    return values
