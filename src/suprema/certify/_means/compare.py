"""Every column against one baseline."""

import numbers
from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TypeAlias, cast

import numpy as np

from ..._core import checks
from ..._core.dask import DaskTable, as_any_table, own_column
from ..._core.entries import real_number
from ..._core.labels import aligned, index_of, is_dict, is_instance, refuse_dask, without_xarray
from ..._core.parallel import Schedule
from ..._core.partitions import RowLabels
from ..._core.public import public
from ..._core.results import name_of
from ..._core.sums import check_column_copy_fits, moments
from ..._core.table import Table, as_table
from ..._core.types import Array, Floats, Foreign, Integers, MeanNanPolicy, Names, Seed, Side, Support, TableLike
from .._multiple import holm, spelled_count
from .._results import Bounds
from .bootstrap import bootstrap_signs, bootstrap_tests
from .bounds import Bound, bound_for
from .limits import Limits
from .sample import Baseline, BlockLength, PairedMethod, Sample, no_row_in_common, read_sample

BaselineLike: TypeAlias = Hashable | TableLike  # a column's name or a constant; or one value per row

IF_INDEPENDENT = "this call pairs the rows, so for independent samples use compare_samples"
LISTED_NAMES = 8
SEARCHED_NAMES = 50_000  # for a suggestion; more would delay the error by seconds
COPIES_SOUGHT = 8  # among the columns that have the baseline's mean; it serves only a note


@public
@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Bounds[Floats]):
    """Each column's mean minus the baseline's, with confidence limits and p-values.

    It comes from `compare`, or from `compare_samples`, whose samples are its columns.

    The confidence limits are one statement at level `alpha`, and the p-values another.

    Attributes
    ----------
    mean : ndarray
        Each column's sample mean minus the baseline's.
    lower, upper : ndarray
        Confidence limits on the true differences, for all the columns at once.
    pvalues : ndarray
        Already adjusted for all the comparisons, so compare them with `alpha` itself. A small two-sided one shows that
        a column differs from the baseline. Only limits that exclude 0 also prove in which direction.
    baseline : str
        What was subtracted, in words.
    all_pairs : bool
        True if `alpha` was also shared with pairs that are not shown, so that the baseline may be picked by its score.
    block_length : int
        How many consecutive rows the bootstrap kept together.
    n_rows : ndarray or None
        The number of rows in each comparison, if `nan_policy` allows gaps; or that in each independent sample.
    relative : bool
        True if `mean` and the limits are lifts: ratios to the baseline's mean, minus 1.
    :fields: names, method, guarantee, alpha, side, n_samples, notes

    Examples
    --------
    >>> import suprema as sp
    >>> sp.compare([True] * 5, [False] * 5, side="lower", prespecified=True).pvalues
    array([0.03125])
    """

    pvalues: Floats
    block_length: int
    baseline: str = "the baseline"
    all_pairs: bool = False
    relative: bool = False

    _example_test = "np.all(result.lower > 0)"

    def _columns(self) -> dict[str, Array]:
        return super()._columns() | {"pvalue": self.pvalues}

    def _subject(self, m: int) -> str:
        return f"Lifts over {self.baseline}" if self.relative else f"Differences from {self.baseline}"


@public
def compare(
    values: TableLike,
    baseline: BaselineLike,
    *,
    alpha: float = 0.05,
    side: Side = "two-sided",
    support: Support = (0, 1),
    method: PairedMethod = "auto",
    prespecified: bool = False,
    nan_policy: MeanNanPolicy = "raise",
    groups: RowLabels | None = None,
    strata: RowLabels | None = None,
    n_tried: int | None = None,
    block_length: BlockLength = None,
    n_draws: int | None = None,
    rng: Seed = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = False,
) -> Comparison:
    """Give confidence limits on every column's mean minus a baseline's, all at once, with adjusted p-values.

    Rows are paired, so models that rarely disagree are told apart early.

    Parameters
    ----------
    values : table
        A row per example and a column per model.
    baseline : name, array or number
        A column's name, one value per row, or a constant. A number is never a position, and one that is
        also a column's label is refused. A pandas series is matched to the rows of `values` by its index.
    :shared: alpha
    side : {"two-sided", "lower", "upper"}
        "lower" gives lower confidence limits and tests "above the baseline"; "upper" is the reverse.
    :shared: support
    method : {"auto", "gaffke", "bootstrap"}
        "auto" is a finite-sample theorem: "gaffke", whose p-value on 0/1 scores is the sign test's, or another
        bound for `strata` and unequal `groups`. "bootstrap" is asymptotic; it gains from correlated columns, and takes
        `support=(-inf, inf)` and `block_length`, but no missing entries, `strata` or `n_tried`.
    prespecified : bool, default False
        True declares that the baseline was chosen before the rows were seen, which gives narrower limits.
    :shared: nan_policy/means, groups, strata, n_tried, block_length
    n_draws : int, default 2048
        Sign vectors for the bootstrap to draw.
    :shared: rng, workers, executor, progress

    Returns
    -------
    Comparison
        `mean`, `lower`, `upper` and `pvalues`, with an entry per column. The limits are one statement at level
        `alpha`, and the p-values another.

    Raises
    ------
    ValueError
        If an entry is missing or outside `support`, if `baseline` is no column or does not match the rows, if the
        labels do not match them, or if no theorem covers the options together.

    See Also
    --------
    best_set : The columns that could be the best.
    compare_samples : For samples that do not share their rows.

    Notes
    -----
    The rows must be independent draws from one population, unless `groups`, `strata` or `block_length` say otherwise.
    The columns must be fixed before the rows were seen.

    By default the baseline may be picked by its score, provided that `values` holds all that it was picked from. For
    that, alpha is shared among all ordered pairs of models. Two models on two sides pay nothing for it.

    Examples
    --------
    >>> import numpy as np, suprema as sp
    >>> rows = np.arange(500)
    >>> old, new = rows < 400, (2 <= rows) & (rows < 412)  # 12 wins, 2 losses
    >>> result = sp.compare(new, old, side="lower", prespecified=True)
    >>> result.lower.round(4), result.pvalues.round(4)
    (array([0.0061]), array([0.0065]))
    """
    if is_dict(values):
        _refuse_independent(list(cast("Mapping[Hashable, Foreign]", values).values()))
    sample = read_sample(
        values,
        methods=PairedMethod,
        takes_dask=True,
        alpha=alpha,
        side=side,
        support=support,
        method=method,
        nan_policy=nan_policy,
        groups=groups,
        strata=strata,
        n_tried=n_tried,
        block_length=block_length,
        n_draws=n_draws,
        rng=rng,
        schedule=Schedule(workers, executor, progress),
    )
    subtracted = _read_baseline(baseline, values, sample.table, checks.flag("prespecified", prespecified), support)
    if subtracted.table is not None and isinstance(sample.support, str):
        sample.moments()  # only to check: differences cannot show that a column is binary
    sample = sample._replace(baseline=subtracted)
    bound = bound_for(sample)
    _refuse_unpaired(sample, bound.n_rows)
    signs = bootstrap_signs(bound) if sample.resamples else None
    if signs is None or sample.all_pairs:  # the draws would show only the pairs with this baseline
        limits, pvalues = bound.limits_and_pvalues(sample.union_level())
        pvalues = holm(pvalues, sample.n_tests, untested=subtracted.own)
    else:
        limits, pvalues = bootstrap_tests(bound, signs)
    return Comparison(
        *limits,
        names=sample.table.names,
        method=bound.paired_method,
        guarantee=sample.guarantee,
        alpha=sample.alpha,
        side=side,
        n_samples=sample.table.shape[0],
        notes=(
            *bound.notes(),
            *baseline_notes(sample, "models"),
            *_copy_notes(bound),
            *step_down_notes(limits, pvalues, sample),
        ),
        n_rows=bound.n_rows,
        pvalues=pvalues,
        block_length=bound.block_length,
        baseline=subtracted.description,
        all_pairs=sample.all_pairs,
    )


def step_down_notes(limits: Limits, pvalues: Floats, sample: Sample) -> tuple[str, ...]:
    count = np.count_nonzero((pvalues <= sample.alpha) & (limits.lower <= 0) & (limits.upper >= 0))
    if count == 0 or len(pvalues) == 1:
        return ()
    which = "1 column has" if count == 1 else f"{count:,} columns have"
    direction = " Such a p-value shows a difference, but not its direction." if sample.n_sides == 2 else ""
    return (
        f"{which} a p-value of at most {sample.alpha:g} but limits that include 0. The p-values step down (Holm): "
        f"each rejection frees its share of alpha for the others. Limits cannot reuse alpha in that way.{direction}",
    )


def baseline_notes(sample: Sample, things: str) -> tuple[str, ...]:
    if sample.all_pairs:
        return (
            f"Alpha is shared among all pairs of the {spelled_count(sample.n_compared + 1)} {things}, in case the "
            "baseline was picked for its score. If it was chosen before looking, pass prespecified=True.",
        )
    if sample.baseline.table is None or sample.baseline.prespecified:
        return ("Assumes that the baseline was chosen before looking.",)
    return ()


def _copy_notes(bound: Bound) -> tuple[str, ...]:
    """Say why a copy of a column gives larger p-values than the column itself."""
    table, baseline = bound.sample.table, bound.sample.baseline
    if baseline.table is None or baseline.own is not None or not table.in_memory or table.shape[1] == 1:
        return ()
    for j in np.flatnonzero(bound.mean == 0)[:COPIES_SOUGHT].tolist():
        if np.array_equal(table.native_column(j), baseline.table.native_column(0), equal_nan=True):
            return (
                f"Column {name_of(table.names, j)} has the baseline's values, but counts as another model, since two "
                "models can agree on a sample. If it is the baseline, pass its name, or the column and not a copy.",
            )
    return ()


def _refuse_unpaired(sample: Sample, n_shared: Integers | None) -> None:
    """`n_shared` counts each column's rows in common with the baseline. An empty column may pass."""
    table, baseline = sample.table, sample.baseline
    if baseline.table is None or n_shared is None or n_shared.all():
        return
    n_entries, n_own = (
        moments(each, sample.support, Schedule(), nan_policy="omit").n for each in (table, baseline.table)
    )
    for j in np.flatnonzero((n_shared == 0) & (n_entries > 0) & (n_own > 0))[:1].tolist():
        raise no_row_in_common(f"column {name_of(table.names, j)}", baseline.description)


def _refuse_independent(columns: Sequence[Foreign]) -> None:
    """The columns of a dict may be the arms of a test. Those that are plainly not paired get their own advice."""
    lengths = {len(column) for column in columns if _has_rows_at_hand(column)}
    indexes = [index for index in map(index_of, columns) if index is not None]
    if any(_share_no_label(index, indexes[0]) for index in indexes[1:]):
        raise no_row_in_common("one column of values", "another")
    if len(lengths) > 1:
        raise ValueError(
            f"values must be rectangular, but has columns of {min(lengths):,} and {max(lengths):,} rows; "
            f"{IF_INDEPENDENT}"
        )


def _has_rows_at_hand(column: Foreign) -> bool:
    return hasattr(column, "__len__") and getattr(column, "ndim", 1) == 1 and not hasattr(column, "dask")


def _share_no_label(index: Foreign, other: Foreign) -> bool:
    return index is not None and other is not None and not index.equals(other) and set(index).isdisjoint(other)


def _read_baseline(
    baseline: BaselineLike, values: TableLike, table: Table, prespecified: bool, support: Support
) -> Baseline:
    """`table` is `values`, as it was read."""
    if baseline is not None and real_number(baseline) is not None:
        constant = checks.number("baseline", baseline)
        if not isinstance(baseline, np.ndarray):
            _refuse_label(baseline, table)
        return Baseline(f"the constant {constant:.12g}", constant)
    check_column_copy_fits(table)
    own: int | None
    if _is_name(baseline, table):
        own = position_of(baseline, table.names or ())
        column = table.only(own)
    elif isinstance(table, DaskTable):
        own = own_column(baseline, values)
        column = _beside_partitions(baseline, table) if own is None else table.only(own)
    else:
        refuse_dask(baseline, "baseline")
        if _share_no_label(index_of(baseline), index_of(values)):
            raise no_row_in_common("baseline", "values")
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
    return Baseline(description, table=column, own=own, prespecified=prespecified)


def _check_shape(column: Table, table: Table) -> None:
    if (shape := tuple(column.shape)) != (table.shape[0], 1):
        cure = f"; {IF_INDEPENDENT}" if shape[1] == 1 else ""
        raise ValueError(
            f"baseline must have one value for each of the {table.shape[0]:,} rows, not shape {shape}{cure}"
        )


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


def position_of(name: object, names: Names) -> int:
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
