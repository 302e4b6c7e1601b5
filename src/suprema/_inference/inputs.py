"""Reading a table together with what is known of its rows: their groups or strata, and their repeats."""

from dataclasses import replace

import numpy as np

from .._engine import checks
from .._engine.dask_table import DaskTable, as_any_table
from .._engine.entries import overshot_ends
from .._engine.labels import aligned, is_instance, needs_compute
from .._engine.partitions import Labels, Partition, partition
from .._engine.scores import Repeats, Scores
from .._engine.table import Table, as_table
from .._engine.types import Foreign, TableLike
from .options import Options


def read_rows(
    values: TableLike,
    options: Options,
    groups: Labels | None,
    strata: Labels | None,
    argument: str = "values",
    *,
    takes_dask: bool = False,
) -> tuple[Table, Options]:
    """The table, and `options` with the labels matched to its rows. Every verb that honours groups starts here."""
    if isinstance(values, Scores):
        if values.groups is not None:
            if groups is not None:
                raise ValueError(f"{argument} carries its own groups, from from_long; do not pass groups= as well")
            groups = values.groups
        table = Table(argument, values._observed_means(), values.shape, values.kind, values.models)
        if values.repeats is not None:
            table, options = _for_averages(values, values.repeats, table, options)
    else:
        table = as_any_table(values, argument, options.schedule.executor) if takes_dask else as_table(values, argument)
    table = table.fitted_to(options.support)
    if isinstance(table, DaskTable):
        for used, option in (
            (groups is not None, "groups="),
            (strata is not None, "strata="),
            (options.nan_policy == "worst-case", 'nan_policy="worst-case"'),
            (options.method == "betting", 'method="betting"'),
            (isinstance(options.block_length, str), 'block_length="auto", unlike a given length,'),
        ):
            if used:
                raise needs_compute(argument, f"{option} needs all its rows in one place")
    if groups is not None:
        options = replace(options, groups=_of_rows(groups, "groups", values, table))
    if strata is not None:
        options = replace(options, strata=_of_rows(strata, "strata", values, table))
        _refuse_unused_categories(strata)
    return table, options


def refuse_one_score_each(table: Table, options: Options) -> None:
    """A call that ranks models would read their averages, passed by mistake, as the rows of a single model."""
    if table.flat and options.n_tried is None:  # with n_tried, one column is the model that was kept
        raise ValueError(
            f"{table.argument} is 1-D, but this needs a row per example and a column per model. Averages are not "
            "enough: pass the scores that they came from. For a single model, use mean_interval"
        )


def _of_rows(labels: Labels, name: str, values: TableLike, table: Table) -> Partition:
    found = partition(aligned(labels, values, f"the indexes of {name} and {table.argument}"), name)
    if len(found.codes) != table.shape[0]:
        raise ValueError(
            f"{name} has {len(found.codes):,} labels, but {table.argument} has {table.shape[0]:,} rows; "
            "give one label for each row"
        )
    return found


def _refuse_unused_categories(strata: Foreign) -> None:
    """A stratum with no rows would silently drop out of the macro-average."""
    dtype = getattr(strata, "dtype", None)
    if is_instance(dtype, "pandas", "CategoricalDtype") or is_instance(dtype, "polars", "Enum"):
        used = set(strata.unique())
        for category in strata.dtype.categories:
            if category not in used:
                raise ValueError(
                    f"stratum {category!r} has no rows, so nothing is known of its mean; if it is no part of the "
                    "average, remove it from the categories of strata"
                )


def _for_averages(scores: Scores, repeats: Repeats, table: Table, options: Options) -> tuple[Table, Options]:
    """Check the raw scores against `support` and `nan_policy`, and suit the table and options to their averages."""
    low, high = checks.support_ends(options.support, unbounded=True)
    argument, binary = table.argument, isinstance(options.support, str)
    rounded_ends = overshot_ends(low, high).get(repeats.held_as, {})
    for row, score in repeats.witnesses:
        if score in rounded_ends:
            table = replace(table, data=np.clip(table.data, low, high))
        elif not low <= score <= high or (binary and score not in (0, 1)):
            raise ValueError(
                f"{argument} averages a score of {score!r}, at row {row} of its long frame, outside the support "
                f"{options.support!r}; pass the known range of the raw scores as support=(low, high)"
            )
    if repeats.missing_shares is not None and options.nan_policy == "raise":
        i, j = np.argwhere(repeats.missing_shares)[0]
        n_missing = round(repeats.missing_shares[i, j] * repeats.counts[i, j])
        raise ValueError(
            f"{argument} lacks {n_missing:,} of the {repeats.counts[i, j]:,} planned scores of model "
            f"{scores.models[j]!r} on item {scores.items[i]!r}. If the plan differs by model or by item, give "
            'from_long a mapping by model, or a column, as repeats=. Otherwise pass nan_policy="worst-case"; or '
            '"omit", if being missing does not depend on the score'
        )
    # An average of zeros and ones is no longer one or the other.
    return table, replace(options, support=(low, high), missing_shares=repeats.missing_shares)
