"""Testing every column against the few that are likeliest to beat it."""

from functools import partial

import numpy as np

from .._engine.dask_table import DaskTable, Part
from .._engine.display import name_of
from .._engine.moments import paired_moments
from .._engine.schedule import Schedule
from .._engine.table import Table
from .._engine.types import Array, Bools, Floats, Indices
from .baselines import no_row_in_common
from .families import Family

# Each challenger costs a pass over the table, so their number is limited, and so are the entries that they read
# between them: a large table gets one pass. Columns that tie for a place share it, up to the limit on their number.
MOST_CHALLENGERS = 64
CHALLENGED_ENTRIES = 2**24
TIE_TOLERANCE = 1e-13  # relative: equal columns can get unequal means, by the order of their additions


def pvalues_against_challengers(family: Family, direction: int, progress: bool) -> Floats:
    """Each column's least p-value for being no worse than a challenger; 1 for those with the best mean.

    `direction` is 1 if higher is better, and otherwise -1. The choice of challengers may use the data, because the
    level pays for every column as one.
    """
    table = family.units.rows
    n, m = table.shape
    challengers = leaders = _highest(direction * family.mean, family.informative, 1)
    ranks = np.zeros(m)  # the leaders are all as promising
    assured = family.assured_means(direction)
    if assured is not None:  # the leader may have too few rows to beat anything
        count = min(max(CHALLENGED_ENTRIES // (n * m), 1), MOST_CHALLENGERS)
        challengers, ranks = _highest(assured, family.informative, count), -assured
    groups = first_distinct(table, challengers, ranks, MOST_CHALLENGERS)
    pvalues = np.ones(m)
    with Schedule(progress=progress).job(len(groups), 0) as job:
        for group in groups:
            np.minimum(pvalues, family.pvalues_against(group[0]), out=pvalues)
            job.advance(1)
    pvalues[leaders] = 1
    return pvalues


def refuse_unpaired_survivors(family: Family, kept: Indices) -> None:
    """A column that shares no row with the most fully scored survivor was not found to tie with it."""
    table, options, n_rows = family.units.rows, family.options, family.n_rows
    if n_rows is None or n_rows[kept].max(initial=0) in (0, table.shape[0]):
        return
    fullest = int(kept[n_rows[kept].argmax()])
    n_shared = paired_moments(table, table.only(fullest), options.support, options.schedule, "omit").n
    for j in kept[(n_shared[kept] == 0) & (n_rows[kept] > 0)][:1].tolist():
        raise no_row_in_common(*(f"column {name_of(table.names, k)}" for k in (j, fullest)))


def _highest(scores: Floats, eligible: Bools, count: int) -> Indices:
    """The `count` eligible columns with the highest scores, and those that tie with them."""
    ranked = scores[eligible]
    if len(ranked) <= count:
        return np.flatnonzero(eligible)
    last = ranked.max() if count == 1 else np.partition(ranked, -count)[-count]
    return np.flatnonzero(eligible & (scores >= last - TIE_TOLERANCE * abs(last)))


def first_distinct(table: Table, columns: Indices, ranks: Floats, count: int) -> list[list[int]]:
    """The `count` distinct `columns` with the lowest `ranks`, each with its copies, which need no test of their own.

    Ties go by a hash of the entries, so that the choice does not depend on the order of the columns.
    """
    if len(columns) == 1:
        return [columns.tolist()]
    copies: dict[tuple[bytes, str], list[int]] = {}
    for j, digest in zip(columns.tolist(), _digests(table, columns), strict=True):
        copies.setdefault((digest, table.kind(j)), []).append(j)
    keys = sorted(copies, key=lambda key: (ranks[copies[key]].min(), key))
    return [copies[key] for key in keys[:count]]


def _digests(table: Table, columns: Indices) -> list[bytes]:
    """Of each column's entries. Those of a dask table also depend on where its parts begin."""
    if isinstance(table, DaskTable):
        return table.reduce(partial(_digests_of_part, columns), _chained)
    return [_digest(table.native_column(j)) for j in columns.tolist()]


def _digests_of_part(columns: Indices, part: Part) -> list[bytes]:
    return _digests(part.table, columns)


def _chained(first: list[bytes], second: list[bytes]) -> list[bytes]:
    from hashlib import sha256

    return [sha256(a + b).digest() for a, b in zip(first, second, strict=True)]


def _digest(column: Array) -> bytes:
    """Equal for equal numbers, whatever their type, and whatever the sign of a zero or a NaN."""
    from hashlib import sha256

    nonzero = column != 0
    digest = sha256(np.packbits(nonzero).data)
    entries = column[nonzero]
    if (entries != 1).any():  # a 0/1 column is known already
        digest.update(np.where(np.isnan(entries), np.nan, entries).astype(np.float64, copy=False).data)
    return digest.digest()
