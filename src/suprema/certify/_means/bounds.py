"""Limits and p-values for each column of a sample, one at a time. `bound_for` picks the bound that is proved for it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from ..._core import checks
from ..._core.parallel import cached_property
from ..._core.results import IID_ROWS, NOT_A_THEOREM, assumes
from ..._core.sums import (
    Gaffke,
    Moments,
    Summaries,
    check_column_copy_fits,
    check_columns_fit,
    declared,
    moments,
    worth_summarising,
)
from ..._core.table import Part, Table
from ..._core.types import Bools, Floats, Foreign, Integers, Side, Support
from ..._kernels.runtime import BadEntry
from ..._kernels.samples import CELLS_SIZE
from .._multiple import Share, equally
from .blocks import Units, bootstrap_units
from .limits import Limits, SumsBound
from .resampling import Spread
from .sample import Baseline, Sample
from .sum_of_means import StrataLayout, SumOfMeans, suits_strata
from .weighted import Strata, WeightedMeans

# With this many rows, the spread of two-valued columns comes from their counts, which saves a pass over the table.
MANY_ROWS = 256
SLAB_ENTRIES = 2**19  # 4 MB as floats, of which up to eight copies exist at once
CONSTANT_RANGE = 1e-10  # of the values' size: a range under this may be nothing but rounding
WORST_CASE = "The limits hold whatever the missing entries are. The means shown leave them out."
OBSERVED_SIZES = (
    "Each group counts by its observed entries, so a row's place in its group must say nothing of its score."
)


def bound_for(sample: Sample, *, wants_limits: bool = True) -> "Bound":
    """The entries are checked as they are read. A caller who `wants_limits` has them prepared in the same pass."""
    check_columns_fit(sample.table)
    if sample.resamples and math.isinf(checks.support_ends(sample.support, unbounded=True)[0]):
        return StudentBound(sample)
    return RowBound(sample, wants_limits=wants_limits) if sample.plain_rows else SlabBound(sample)


class Bound(ABC):
    """For each column of `sample`: its true mean, minus that of the baseline."""

    low = -math.inf  # the support
    high = math.inf
    n_entries: Floats  # for each column, the rows that it shares with the baseline
    mean: Floats  # of those rows; NaN if there are none
    same_law = True  # whether the units are identically distributed, as Gaffke's bound needs
    two_valued = False  # whether the bound uses a declaration that every column has two values

    def __init__(self, sample: Sample):
        self.sample = sample

    @abstractmethod
    def _limits(self, share: Share) -> Limits: ...

    @abstractmethod
    def pvalues(self) -> Floats:
        """For each column alone, of "it is 0". The side "lower" tests for means above 0, and "upper" below."""

    @abstractmethod
    def pvalues_against(self, column: int) -> Floats:
        """The same for each column's difference from `column`, on the sample's one side."""

    @abstractmethod
    def _assumptions(self) -> tuple[str, ...]: ...

    def limits(self, share: Share) -> Limits:
        """A column's limits fail with probability at most `share.level`, times the number of sides."""
        return self._with_own_column_zero(self._limits(share))

    def limits_alone(self, side: str, share: Share) -> Floats:
        """The "lower" or the "upper" limits, of which each fails with probability at most `share.level`."""
        limits = self.limits(share)
        return limits.lower if side == "lower" else limits.upper

    def _with_own_column_zero(self, limits: Limits) -> Limits:
        """In place. A column's difference from itself is known."""
        if self.sample.baseline.own is not None:
            for part in limits:
                part[self.sample.baseline.own] = 0
        return limits

    @property
    def _limits_invert_tests(self) -> bool:
        return False

    def limits_and_pvalues(self, share: Share) -> tuple[Limits, Floats]:
        limits, pvalues = self.limits(share), self.pvalues()
        if self._limits_invert_tests and not share.underflows:
            limits = limits.agreeing_with(pvalues <= self.sample.n_sides * share.level, self.sample.side)
        return limits, pvalues

    def assured_means(self, direction: int) -> Floats | None:
        """How good each column surely is, signed to rise. None if its mean serves as well, as with equal rows.

        These only rank the columns, and no answer relies on them, so they cost no alpha.
        """
        return None

    def notes(self) -> tuple[str, ...]:
        """What the limits and p-values rely on, in words."""
        return (*self._assumptions(), NOT_A_THEOREM) if self.sample.resamples else self._assumptions()

    @property
    def informative(self) -> Bools:
        """The columns whose sample says anything of their mean."""
        return self.n_entries > 0

    @property
    def n_rows(self) -> Integers | None:
        """The rows used for each column, if gaps are allowed."""
        return None if self.sample.nan_policy == "raise" else self.n_entries.astype(np.int64)

    @property
    def name(self) -> str:
        """For the title of an interval."""
        return "bootstrap" if self.sample.resamples else "gaffke" if self.same_law else "weighted"

    @property
    def paired_method(self) -> str:
        """The `method` that asks a call on differences for this bound. Those for unequal laws have none."""
        return "bootstrap" if self.sample.resamples else "gaffke" if self.same_law else "auto"

    @cached_property
    def units(self) -> Units:
        """For the bootstrap, as is `spread`."""
        return bootstrap_units(self.sample, (self.low, self.high))

    @cached_property
    def spread(self) -> Spread:
        return Spread.of_units(self.units, self.sample.schedule)

    @property
    def block_length(self) -> int:
        return self.units.block_length if self.sample.resamples else 1


class RowBound(Bound):
    """The default bound on a finite support, for rows as they stand, or for the bootstrap's blocks of them."""

    def __init__(self, sample: Sample, *, wants_limits: bool = True):
        super().__init__(sample)
        # Gaffke's summaries give the means too, so with them the moments wait until they are wanted.
        self._summaries = _summaries_in_one_pass(sample) if wants_limits else None
        read = self._summaries or self.sums
        self.low, self.high, self.n_entries = read.low, read.high, read.n
        self.sample_mean = read.mean  # before a constant baseline is subtracted
        self.same_law = self.block_length == 1
        self.two_valued = self.same_law and self._summaries is None and bool(self.sums.two_valued.all())

    @cached_property
    def mean(self) -> Floats:
        return self.sample_mean - self.sample.baseline.constant

    @cached_property
    def sums(self) -> Moments:
        return self.sample.moments()

    @cached_property
    def _default(self) -> Gaffke | SumsBound:
        sample = self.sample
        if not self.same_law:  # a bound on the rows would ignore their dependence
            return self._default_of_blocks(self.units.baseline)
        if self._summaries is not None:
            return Gaffke(self.low, self.high, self._summaries, sample.table, baseline=None, schedule=sample.schedule)
        return _default_of_rows(sample, self.sums)

    def _default_of_blocks(self, baseline: Table | None) -> SumsBound:
        sums = moments(self.units.table, (self.low, self.high), self.sample.schedule, baseline=baseline)
        return SumsBound(sums, same_law=False)

    def _limits(self, share: Share) -> Limits:
        limits = Limits.holding(self.sample_mean.copy(), *self._default.limits(share.u, self.sample.side))
        return limits.minus(self.sample.baseline.constant)

    def pvalues(self) -> Floats:
        return self.sample.n_sides * self._default.pvalues(self.sample.baseline.constant, self.sample.side)

    def pvalues_against(self, column: int) -> Floats:
        if not self.same_law:
            return self._default_of_blocks(self.units.table.only(column)).pvalues(0, self.sample.side)
        paired = self.sample.against(column)
        return _default_of_rows(paired, paired.moments()).pvalues(0, paired.side)

    @property
    def _limits_invert_tests(self) -> bool:
        return self.same_law

    def assured_means(self, direction: int) -> Floats | None:
        if self.n_entries.min() == self.sample.table.shape[0]:
            return None
        moment_bound, u = SumsBound(self.sums, same_law=False), equally(self.sample.alpha, len(self.mean)).u
        return moment_bound.limits(u, "lower")[0] if direction > 0 else -moment_bound.limits(u, "upper")[1]

    @cached_property
    def spread(self) -> Spread:
        if self.two_valued and self.low == 0 and self.sample.table.shape[0] >= MANY_ROWS:
            return Spread.of_counts(self.sums)
        return Spread.of_units(self.units, self.sample.schedule)

    def _assumptions(self) -> tuple[str, ...]:
        rows = IID_ROWS if self.same_law else self.units.description
        return self.sample.notes(self.low, self.high, two_valued=self.two_valued, rows=rows)


def _summaries_in_one_pass(sample: Sample) -> Summaries | None:
    """None where the moments must be read anyway, or are all that is needed."""
    if sample.baseline.table is not None or sample.resamples or sample.table.kinds == "b":
        return None
    low, high, two_valued = declared(sample.table, sample.support)
    if worth_summarising(sample.table) and not two_valued.all():
        with suppress(BadEntry):  # the moments meet it too, and say where it is
            return Summaries.of_table(sample.table, low, high, sample.schedule, gaps=sample.nan_policy == "omit")
    return None


def _default_of_rows(sample: Sample, sums: Moments) -> Gaffke | SumsBound:
    table, baseline = sample.table, sample.baseline.table
    if sums.two_valued.all() or not table.in_memory:
        return SumsBound(sums, same_law=True)
    column, gaps = None if baseline is None else baseline.column(0), bool(sums.n.min() < table.shape[0])
    return Gaffke.of_table(table, *sums.ends, sample.schedule.quiet(), baseline=column, gaps=gaps)


class SlabBound(Bound):
    """For a finite support, when the rows as they stand are not what a bound may read.

    Gaps may have to be filled with an end of the support, and rows averaged by group or weighed by stratum. That makes
    a new table, so it is made for one slab of columns at a time. Where its rows are i.i.d., a `RowBound` bounds them.
    """

    def __init__(self, sample: Sample):
        super().__init__(sample)
        check_column_copy_fits(sample.table)
        sums, groups, self.labels = sample.moments(), sample.groups, sample.groups or sample.strata
        self.low, self.high, self.n_entries = sums.low, sums.high, sums.n
        self.two_valued = self.labels is None and bool(sums.two_valued.all())
        self.complete = bool(sums.n.min() == sample.table.shape[0])
        self.fills = sample.nan_policy == "worst-case" and not (self.complete and sample.missing_shares is None)
        self.omits = not self.complete and not self.fills
        # Filled gaps give each side a table of its own. The two sides of a sum of means share a box, so for strata the
        # choice must not depend on whether there are gaps, which may depend on the values.
        self.sides_apart = self.fills or (sample.nan_policy == "worst-case" and sample.strata is not None)
        if self.omits and groups is not None and not groups.equal:
            raise ValueError(
                'nan_policy="omit" would reweigh groups of unequal sizes, differently for each column; drop the rows '
                'that have gaps, or pass nan_policy="worst-case"'
            )
        # Omitted gaps leave equal groups unequal.
        self.same_law = self.labels is None or (groups is not None and groups.equal and not self.omits)
        if sample.method == "gaffke" and not self.same_law:
            raise ValueError('method="gaffke" is not proved with groups of unequal sizes; use method="auto"')
        self.mean = (
            sums.mean if sample.strata is None else self._macro_average(sample.strata)
        ) - sample.baseline.constant

    @cached_property
    def _layout(self) -> StrataLayout | None:
        """Of strata that are bounded as a sum of means. The choice must not look at the values."""
        sample, strata = self.sample, self.sample.strata
        if strata is None or sample.quick_strata:
            return None
        u = sample.union_level().u - math.log(sample.n_sides)
        return StrataLayout(strata.partition) if suits_strata(strata.partition.sizes, u) else None

    @property
    def name(self) -> str:
        return super().name if self._layout is None else "stratified"

    def _macro_average(self, strata: Strata) -> Floats:
        base = None if self.sample.baseline.table is None else self.sample.baseline.table.dense()
        slabs = (slab.dense() if base is None else slab.dense() - base for _, slab in self._slabs(base))
        mean = np.concatenate([strata.weighted(entries).average() for entries in slabs])
        return np.clip(mean, self.low, self.high) if base is None else mean

    def _limits(self, share: Share) -> Limits:
        return Limits.holding(self.mean.copy(), *self._limits_on(self.sample.side, share))

    def limits_alone(self, side: str, share: Share) -> Floats:
        """The two sides of a sum of means share part of their level, so one that stands alone is found anew."""
        if side == "lower":
            return np.fmin(self._limits_on("lower", share)[0], self.mean)
        return np.fmax(self._limits_on("upper", share)[1], self.mean)

    def _limits_on(self, side: Side, share: Share) -> tuple[Floats, Floats]:
        if self.sides_apart and side == "two-sided":
            return self._limits_on("lower", share)[0], self._limits_on("upper", share)[1]
        parts = [part.limits(share) for part in self._parts(side, self.sample.baseline)]
        return np.concatenate([part.lower for part in parts]), np.concatenate([part.upper for part in parts])

    def pvalues(self) -> Floats:
        return self._pvalues(self.sample.side, self.sample.baseline)

    def pvalues_against(self, column: int) -> Floats:
        return self._pvalues(self.sample.side, self.sample.against(column).baseline)

    def _pvalues(self, side: Side, baseline: Baseline) -> Floats:
        if self.sides_apart and side == "two-sided":
            return 2 * np.minimum(self._pvalues("lower", baseline), self._pvalues("upper", baseline))
        return np.concatenate([part.pvalues() for part in self._parts(side, baseline)])

    @property
    def _limits_invert_tests(self) -> bool:
        """Filled gaps can give a macro-average another sign than `mean`, which hides the side that was rejected."""
        return not (self.fills and self.sample.strata is not None)

    def _parts(self, side: Side, baseline: Baseline) -> Iterator[RowBound | WeightedMeans | SumOfMeans]:
        """What bounds each slab on `side`. A gap counts against the column, so as the other end in the baseline."""
        end, other_end = (self.low, self.high) if side == "lower" else (self.high, self.low)
        base = None if baseline.table is None else baseline.table.dense()
        if self.fills and base is not None:
            base = self.sample.filled(base, None if baseline.own is None else [baseline.own], other_end)
        with self.sample.schedule.job(self.sample.table.shape[1], 0) as job:
            for columns, slab in self._slabs(base):
                entries = slab.data if self._stays_sparse(base) else slab.dense()
                if self.fills:
                    entries = self.sample.filled(entries, columns, end)
                if self.same_law:
                    yield self._plain_part(entries, slab.kinds, base, baseline, side)
                else:
                    yield self._weighted_part(entries, base, baseline.constant, side, columns.start)
                job.advance(slab.shape[1])

    def _stays_sparse(self, base: Floats | None) -> bool:
        """Whether a sparse table can be bounded, or summed by group, without filling in its zeros."""
        plain_sums = self.complete and not self.fills and (base is None or self.same_law)
        return self.sample.table.sparse and self.sample.strata is None and plain_sums

    def _slabs(self, base: Floats | None) -> Iterator[tuple[slice, Table]]:
        table, groups = self.sample.table, self.sample.groups
        height = groups.count if groups and self._stays_sparse(base) else table.shape[0]
        if self.sample.strata is not None and self._layout is not None:
            height = max(height, CELLS_SIZE * self.sample.strata.count)
        step = max(1, SLAB_ENTRIES // height)
        for start in range(0, table.shape[1], step):
            yield slice(start, start + step), table.take(slice(start, start + step))

    def _plain_part(
        self, entries: Foreign, kinds: str, base: Floats | None, baseline: Baseline, side: Side
    ) -> RowBound:
        sample = self.sample
        if base is not None and baseline.table is not None:
            baseline = baseline._replace(table=self._table_of_units(base, baseline.table.kinds), own=None)
        support: Support = (
            "binary" if isinstance(sample.support, str) and self.labels is None else (self.low, self.high)
        )
        table, schedule = self._table_of_units(entries, kinds), sample.schedule.quiet()
        return RowBound(
            Sample(table, baseline=baseline, alpha=sample.alpha, side=side, support=support, schedule=schedule)
        )

    def _table_of_units(self, entries: Foreign, kinds: str) -> Table:
        if self.sample.groups is not None:
            # Rounding can carry a mean just past the support.
            entries, kinds = np.clip(self.sample.groups.weighted(entries).values, self.low, self.high), "f"
        # Bools would narrow the support of a slab that has no other columns.
        return Table(self.sample.table.argument, entries, entries.shape, kinds.replace("b", "u"))

    def _weighted_part(
        self, entries: Foreign, base: Floats | None, constant: float, side: Side, first_column: int
    ) -> WeightedMeans | SumOfMeans:
        assert self.labels is not None
        low, high = self.low, self.high
        if base is not None:
            entries, low, high = entries - base, low - high, high - low
        if self.omits and self.sample.strata is not None:
            self.sample.strata.refuse_empty(entries, self.sample.table, first_column)
        if self._layout is not None:
            parts = list(self._layout.samples(entries, self.sample.schedule, low, high))
            return SumOfMeans(parts, np.ones(self.labels.count), low, high, side, constant)
        return WeightedMeans(self.labels.weighted(entries), low, high, constant, side, self.sample.schedule)

    def assured_means(self, direction: int) -> Floats | None:
        if not self.fills and not self.omits:
            return None
        share = equally(self.sample.alpha, len(self.mean))
        return self._limits_on("lower", share)[0] if direction > 0 else -self._limits_on("upper", share)[1]

    def _assumptions(self) -> tuple[str, ...]:
        sample, rows = self.sample, IID_ROWS if self.labels is None else self.labels.description
        notes = list(sample.notes(self.low, self.high, two_valued=self.two_valued, rows=rows))
        if sample.strata is not None:
            notes.append("Each mean is a macro-average: every stratum counts equally.")
        elif self.omits and sample.groups is not None:
            notes.append(OBSERVED_SIZES)
        elif not self.same_law:
            notes.append("The limits are for the row average at these group sizes; other sizes may have another.")
        if sample.nan_policy == "worst-case":
            notes.append(WORST_CASE)
        return tuple(notes)


class StudentBound(Bound):
    """With no declared support: Student's t, with an allowance for skew. All that it gives is asymptotic.

    Nothing bounds what has not been seen yet, so a constant column says nothing about its mean: its limits are
    infinite, and no test rejects.
    """

    @cached_property
    def spread(self) -> Spread:
        return self._spread_of(self.units)

    @cached_property
    def mean(self) -> Floats:
        return self.spread.mean - self.sample.baseline.constant

    def _limits(self, share: Share) -> Limits:
        return self.limits_at(self.spread.critical_value(share.level))

    @np.errstate(over="ignore")  # an infinite limit is valid
    def limits_at(self, critical_value: float) -> Limits:
        mean, side = self.spread.mean.copy(), self.sample.side
        lower, upper = np.full(len(mean), -math.inf), np.full(len(mean), math.inf)
        if side != "upper":
            lower = mean - self.spread.margin(critical_value, 1)
        if side != "lower":
            upper = mean + self.spread.margin(critical_value, -1)
        return self._with_own_column_zero(Limits(mean, lower, upper).minus(self.sample.baseline.constant))

    def statistics(self) -> Floats:
        """For each column, the critical value at which its interval just reaches 0."""
        return replace(self.spread, mean=self.mean).statistics(self.sample.side)

    def pvalues(self) -> Floats:
        return self.sample.n_sides * self.spread.tail(self.statistics())

    def pvalues_against(self, column: int) -> Floats:
        spread = self._spread_of(self.units._replace(baseline=self.units.table.only(column)))
        return spread.tail(spread.statistics(self.sample.side))

    @property
    def informative(self) -> Bools:
        return self.spread.root > 0

    def _assumptions(self) -> tuple[str, ...]:
        return (assumes(self.units.description, "finite variances"),)

    @np.errstate(over="ignore", under="ignore")
    def _spread_of(self, units: Units) -> Spread:
        """With a root of 0 for columns that seem to vary, although they or their differences are constant."""
        schedule = self.sample.schedule.quiet()
        spread, baseline_size, baseline_root = Spread.of_units(units, schedule), 0.0, 0.0
        if units.baseline is not None:
            baseline_root = Spread.of_units(units._replace(table=units.baseline, baseline=None), schedule).root[0]
            baseline_size = np.abs(units.baseline.reduce(partial(_extremes, [0]), _larger, schedule)).max()
        # A constant difference has a root near 0, and a constant column has the baseline's. Only those are read.
        slack = 2 * CONSTANT_RANGE * math.sqrt(spread.n) * (np.abs(spread.mean) + baseline_size)
        suspects = np.flatnonzero(
            (spread.root > 0) & (np.minimum(spread.root, np.abs(spread.root - baseline_root)) <= slack)
        )
        if len(suspects):
            extremes = units.table.reduce(partial(_extremes, suspects.tolist()), _larger, schedule, units.baseline)
            size = np.abs(extremes[:, :2]).max(1)
            constant = extremes[:, 0] + extremes[:, 1] <= CONSTANT_RANGE * size
            constant_difference = extremes[:, 2] + extremes[:, 3] <= CONSTANT_RANGE * np.maximum(size, baseline_size)
            spread.root[suspects[constant | constant_difference]] = 0
        return spread


@np.errstate(over="ignore")
def _extremes(columns: list[int], part: Part) -> Floats:
    """A row for each of `columns`: the largest of x, of -x, of x minus the baseline, and of the baseline minus x."""
    extremes, baseline = np.empty((len(columns), 4)), part.baseline
    for k, j in enumerate(columns):
        column = part.table.column(j)
        differences = column if baseline is None else column - baseline
        extremes[k] = column.max(), -column.min(), differences.max(), -differences.min()
    return extremes


def _larger(a: Floats, b: Floats) -> Floats:
    return np.maximum(a, b)
