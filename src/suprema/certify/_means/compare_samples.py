"""Independent samples against one of them: the arms of an A/B test, or the slices of a test set."""

import math
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..._core import checks
from ..._core.labels import is_dict
from ..._core.parallel import Schedule
from ..._core.partitions import RowLabels
from ..._core.public import public
from ..._core.results import FINITE_SAMPLE, IGNORABLE_GAPS, name_of
from ..._core.sums import check_column_copy_fits
from ..._core.types import Floats, MeanNanPolicy, Names, Side, Support, TableLike
from .._multiple import Share, holm
from .bounds import WORST_CASE
from .compare import Comparison, baseline_notes, position_of, step_down_notes
from .limits import ROUNDING, Limits
from .sample import Baseline, Sample, read_sample, read_slices, sliced
from .sum_of_means import Region, Samples, SumOfMeans


@public
def compare_samples(
    samples: Mapping[Any, TableLike] | TableLike,
    baseline: Hashable,
    *,
    by: RowLabels | None = None,
    relative: bool = False,
    alpha: float = 0.05,
    side: Side = "two-sided",
    support: Support = (0, 1),
    prespecified: bool = False,
    nan_policy: MeanNanPolicy = "raise",
    workers: int | None = None,
) -> Comparison:
    """Compare the means of independent samples with that of one of them, as in a finished A/B test.

    The limits and the adjusted p-values are theorems at any sample sizes and for any distributions.

    Parameters
    ----------
    samples : dict of columns, or one column
        A column of any length for each name; or one column, which `by` cuts into samples.
    baseline : name
        The key, or the label in `by`, of the sample to compare with.
    by : array or series, optional
        A label for each row of `samples`. A pandas series is matched to the rows by its index.
    relative : bool, default False
        True gives the lift: the ratio of the means, minus 1. The support must then have no negative values.
    :shared: alpha
    side : {"two-sided", "lower", "upper"}
        "lower" gives lower confidence limits and tests "above the baseline"; "upper" is the reverse.
    :shared: support
    prespecified : bool, default False
        True declares that the baseline was chosen before the rows were seen, which gives narrower limits.
    :shared: nan_policy/means, workers

    Returns
    -------
    Comparison
        `mean`, `lower`, `upper`, `pvalues` and `n_rows`, with an entry per sample. The baseline's own difference is 0.

    Raises
    ------
    ValueError
        If an entry is missing or outside `support`, if `baseline` names no sample, if `by` does not match the rows,
        or if there are not two samples.

    See Also
    --------
    compare : For models that were scored on the same rows.
    ABMonitor : For a test that you watch as it runs.

    Notes
    -----
    Each row must be an independent draw from its sample's population, so no user or item may have two rows. The
    sizes must not depend on the values: a test that was stopped because it looked good is not covered.

    Examples
    --------
    >>> import suprema as sp
    >>> arms = {"old": [1] * 30 + [0] * 20, "new": [1] * 45 + [0] * 5}
    >>> result = sp.compare_samples(arms, "old")
    >>> result.lower.round(3), result.upper.round(3)
    (array([0.   , 0.099]), array([0.  , 0.48]))
    """
    relative, prespecified = checks.flag("relative", relative), checks.flag("prespecified", prespecified)
    options = {"alpha": alpha, "side": side, "support": support, "nan_policy": nan_policy}
    names, read = _read_samples(samples, by, schedule=Schedule(workers), **options)
    if not isinstance(baseline, Hashable):
        raise TypeError('baseline must be a name; pass both columns as samples, as in ({"a": a, "b": b}, "a")')
    own, sums = position_of(baseline, names), [each.moments() for each in read]
    low, high = min(each.low for each in sums), max(each.high for each in sums)  # bools narrow the support
    if relative and low < 0:
        raise ValueError(f"relative=True needs a support with no negative values, not {support!r}")

    # Alpha is shared as among the columns of a table, one for each sample.
    subtracted = Baseline(f"sample {name_of(names, own)}", table=read[own].table, own=own, prespecified=prespecified)
    family = read[own]._replace(baseline=subtracted, n_tried=len(names))
    share, base = family.union_level(), Arm.of(read[own], low, high)
    lower, upper, pvalues = np.zeros((3, len(names)))
    for j, sample in enumerate(read):
        if j != own:
            lower[j], upper[j], pvalues[j] = _against(Arm.of(sample, low, high), base, side, share, relative)
    means = np.concatenate([each.mean for each in sums])
    with np.errstate(all="ignore"):  # a baseline of zeros gets a note
        difference = means / means[own] - 1 if relative else means - means[own]
    difference[own] = 0
    limits = Limits.holding(difference, lower, upper)
    if not share.underflows:
        limits = limits.agreeing_with(pvalues <= family.n_sides * share.level, side)
    pvalues = holm(pvalues, family.n_tests, untested=own)
    return Comparison(
        *limits,
        names=names,
        method="two-sample",
        guarantee=FINITE_SAMPLE,
        alpha=family.alpha,
        side=side,
        n_samples=sum(each.table.shape[0] for each in read),
        notes=(
            f"Assumes independent samples of i.i.d. rows, sizes that ignore the values, and values in "
            f"[{low:g}, {high:g}].",
            *{"raise": (), "omit": (IGNORABLE_GAPS,), "worst-case": (WORST_CASE,)}[nan_policy],
            *(
                ["The baseline's values are all 0, so no lift can be estimated."]
                if relative and means[own] == 0
                else []
            ),
            *baseline_notes(family, "samples"),
            *step_down_notes(limits, pvalues, family),
        ),
        n_rows=np.concatenate([each.n for each in sums]).astype(np.int64),
        pvalues=pvalues,
        block_length=1,
        baseline=subtracted.description,
        all_pairs=family.all_pairs,
        relative=relative,
    )


def read_column(values: TableLike, argument: str, **options: Any) -> Sample:
    """One column of i.i.d. rows. `options` go to `read_sample`."""
    sample = read_sample(values, argument, takes_dask=False, groups=None, strata=None, **options)
    if sample.table.shape[1] != 1:
        raise ValueError(f"{argument} must be one column, but has {sample.table.shape[1]:,}; make a call for each")
    if sample.groups is not None:
        raise ValueError(f"{argument} has groups, which this call cannot allow for; average each group into one row")
    check_column_copy_fits(sample.table)
    return sample


def _read_samples(samples: Any, by: RowLabels | None, **options: Any) -> tuple[Names, list[Sample]]:
    if isinstance(by, str):  # pandas' habit; the frame would be refused first, for its column of labels
        raise TypeError(
            f"by must be the labels themselves, as in compare_samples(frame[...], ..., by=frame[{by!r:.60}])"
        )
    if by is not None:
        whole = read_column(samples, "samples", **options)
        slices = read_slices(by, samples, whole)
        names, read = slices.labels, list(sliced(whole, slices))
    elif is_dict(samples):
        names = tuple(samples)
        read = [read_column(samples[name], f"samples[{name!r}]", **options) for name in names]
    else:
        raise TypeError(
            "samples must be a dict with a column for each name, or one column with a label for each row in by=. "
            "For the columns of a table, which share their rows, use compare"
        )
    if len(names) < 2:
        raise ValueError(f"a comparison needs at least two samples, but there {'is one' if names else 'are none'}")
    return names, read


class Arm(NamedTuple):
    """One sample, with worst-case gaps filled by the `low` end of the support, and by the `high` one."""

    least: Samples
    greatest: Samples
    low: float
    high: float

    @classmethod
    def of(cls, sample: Sample, low: float, high: float) -> "Arm":
        def summarised(column: Floats) -> Samples:
            return Samples.of(column.reshape(1, 1, -1), sample.schedule, low, high)

        if sample.nan_policy == "worst-case":
            entries = sample.table.dense()
            least, greatest = (summarised(sample.filled(entries, [0], end)) for end in (low, high))
        else:
            least = greatest = summarised(sample.table.column(0))
        return cls(least, greatest, low, high)


def _against(arm: Arm, base: Arm, side: Side, share: Share, relative: bool) -> tuple[float, float, float]:
    """The two limits and the p-value. Equal means have the ratio 1, so a lift has the p-value of a difference."""
    if side == "two-sided" and arm.least is not arm.greatest:  # each side fills the gaps in its own way
        lower, _, above = _against(arm, base, "lower", share, relative)
        _, upper, below = _against(arm, base, "upper", share, relative)
        return lower, upper, 2 * min(above, below)
    pair, width = [arm.greatest, base.least] if side == "upper" else [arm.least, base.greatest], arm.high - arm.low
    difference = SumOfMeans(pair, [1, -1], -width, width, side)
    if relative:
        lower, upper = _lift(Region(pair, share.u - math.log(checks.n_sides(side))), arm.low / width, side, share.u)
    else:
        _, lower, upper = (part.item() for part in difference.limits(share))
    return lower, upper, difference.pvalues().item()


def _lift(region: Region, offset: float, side: Side, u: float) -> tuple[float, float]:
    """The upper limit on a ratio is 1 over the lower limit on its inverse."""
    ratio = 0 if side == "upper" else region.lower_ratios(0, offset, u).item()
    inverse = 0 if side == "lower" else region.lower_ratios(1, offset, u).item()
    return max(ratio - 1 - ROUNDING, -1), (1 + ROUNDING) / inverse - 1 + ROUNDING if inverse > 0 else math.inf
