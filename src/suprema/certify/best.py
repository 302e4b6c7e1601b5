"""The columns that could be the best."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .._engine import checks
from .._engine.display import Printable, Report, best_first, elided, frame, name_of
from .._engine.docstrings import with_shared_parameters
from .._engine.moments import check_column_copy_fits
from .._engine.partitions import Labels
from .._engine.schedule import Schedule
from .._engine.types import Floats, Foreign, Indices, Integers, MeanNanPolicy, Names, Seed, Support, TableLike
from .._engine.underflow import allows_underflow
from .._inference.challengers import pvalues_against_challengers, refuse_unpaired_survivors
from .._inference.inputs import read_rows
from .._inference.options import BlockLength, Options, PairedMethod
from .._inference.plan import plan

if TYPE_CHECKING:
    from concurrent.futures import Executor


@with_shared_parameters
@dataclass(frozen=True, eq=False, repr=False)
class BestSet(Printable):
    """The columns that could have the best true mean, from `best_set`.

    With probability at least 1 - `alpha`, the best is among them. If true means tie, each is kept with that
    probability.

    Attributes
    ----------
    indices : ndarray
        The positions of the columns kept, in rising order.
    names : tuple or None
        Their names, if the table had any.
    mean : ndarray
        Their sample means.
    n_rows : ndarray or None
        Their numbers of entries, if `nan_policy` allows gaps.
    n_columns : int
        The number of columns in the whole table.
    all_means, all_names
        Those of every column, kept or not, for `suprema.plot.best_set`.
    :fields: higher_is_better, method, guarantee, alpha, notes

    Examples
    --------
    >>> import suprema as sp
    >>> sp.best_set([[True, False]] * 20, higher_is_better=True).mean
    array([1.])
    """

    indices: Indices
    names: Names | None
    mean: Floats
    n_columns: int
    higher_is_better: bool
    method: str
    guarantee: str
    alpha: float
    notes: tuple[str, ...]
    n_rows: Integers | None = None
    all_means: Floats | None = None
    all_names: Names | None = None

    def to_frame(self) -> Foreign:
        """A pandas frame with a row per column kept."""
        return frame({"column": self.indices, "mean": self.mean}, self.names)

    def _report(self) -> Report:
        order = best_first(self.mean, self.higher_is_better)
        columns: dict[str, Floats | Integers] = {"mean": self.mean}
        if self.n_rows is not None:
            columns["rows"] = self.n_rows

        def row(k: int) -> list[object]:
            name = name_of(self.names, k) if self.names else str(self.indices[k])
            return [name, *(column[k] for column in columns.values())]

        best = "highest" if self.higher_is_better else "lowest"
        title = (
            f"{len(order):,} of {self.n_columns:,} columns could have the {best} "
            f"mean, alpha={self.alpha:g} ({self.method}; {self.guarantee})"
        )
        return Report(title, elided(order, row), ["column", *columns], self.notes)


@allows_underflow
@with_shared_parameters
def best_set(
    values: TableLike,
    *,
    higher_is_better: bool,
    alpha: float = 0.05,
    support: Support = (0, 1),
    method: PairedMethod = "auto",
    nan_policy: MeanNanPolicy = "raise",
    groups: Labels | None = None,
    strata: Labels | None = None,
    n_tried: int | None = None,
    block_length: BlockLength = None,
    n_draws: int | None = None,
    rng: Seed = None,
    workers: int | None = None,
    executor: "Executor | None" = None,
    progress: bool = False,
) -> BestSet:
    """Find a set of columns that holds the one with the best true mean, with probability at least 1 - `alpha`.

    Parameters
    ----------
    values : table
        A row per example and a column per model.
    :shared: higher_is_better, alpha, support
    method : {"auto", "gaffke", "bootstrap"}
        "auto" is a finite-sample theorem: "gaffke", or a weighted bound for `strata` and unequal `groups`.
        "bootstrap" is asymptotic: it tests each column at the level that `compare` would use with that column as the
        baseline. It takes `support=(-inf, inf)` and `block_length`, but no missing entries or `strata`.
    :shared: nan_policy/means, groups, strata
    n_tried : None
        Any number is refused, since the best column may be among those that are not shown.
    :shared: block_length
    n_draws : int, default 2048
        Sign vectors for the bootstrap to draw.
    :shared: rng, workers, executor, progress

    Returns
    -------
    BestSet
        The `indices`, `names` and `mean` of the columns that were not shown to be worse than another.

    Raises
    ------
    ValueError
        If an entry is missing or outside `support`, if the labels do not match the rows, or if no theorem covers the
        options together.

    See Also
    --------
    winner : Confidence limits on the mean of the column that scored best.

    Notes
    -----
    The rows must be independent draws from one population, unless `groups`, `strata` or `block_length` say otherwise.
    The columns must be fixed before the rows were seen.

    A column is dropped when a column with the best sample mean beats it in a paired test at level
    ``alpha / (m - 1)``, which pays for picking that leader afterwards. That level lets any column beat another. So
    with missing entries, where the leader may have few rows, the columns with the best confidence limits are tried.

    Examples
    --------
    >>> import numpy as np, suprema as sp
    >>> right = np.arange(1000)[:, None] < [900, 898, 890]
    >>> sp.best_set(right, higher_is_better=True).indices
    array([0, 1])
    """
    direction = 1 if checks.flag("higher_is_better", higher_is_better) else -1
    options = Options(
        alpha=alpha,
        side="upper" if higher_is_better else "lower",  # the limit that shows a column to be behind
        support=support,
        method=method,
        nan_policy=nan_policy,
        n_tried=n_tried,
        block_length=block_length,
        n_draws=n_draws,
        rng=rng,
        schedule=Schedule(workers, executor),
    )
    table, options = read_rows(values, options, groups, strata, takes_dask=True)
    check_column_copy_fits(table)
    family, calibration = plan("best", options, table)
    kept = np.flatnonzero(~calibration.beaten(pvalues_against_challengers(family, direction, progress)))
    refuse_unpaired_survivors(family, kept)
    n_rows = family.n_rows
    return BestSet(
        indices=kept,
        names=None if table.names is None else tuple(table.names[j] for j in kept.tolist()),
        mean=family.mean[kept],
        n_columns=family.n_members,
        higher_is_better=higher_is_better,
        method="paired" if calibration.name == "union" else calibration.name,
        guarantee=calibration.guarantee,
        alpha=options.alpha,
        notes=calibration.notes(),
        n_rows=None if n_rows is None else n_rows[kept],
        all_means=family.mean,
        all_names=table.names,
    )
