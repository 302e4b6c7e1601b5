"""The usual asymptotic intervals for ratios, differences of F1, audits and grouped quantiles."""

import numpy as np
from scipy import stats

Z = stats.norm.isf(0.025)


def delta_method(y, x):
    """Limits on the ratio for each column of `y`."""
    ratio = y.sum(0) / x.sum()
    margin = Z * (y - np.multiply.outer(x, ratio)).std(0, ddof=1) / x.mean() / np.sqrt(len(x))
    return ratio - margin, ratio + margin


def f1_gap(t, p, q, axis=-1):
    return 2 * ((t & p).sum(axis) / (t.sum(axis) + p.sum(axis)) - (t & q).sum(axis) / (t.sum(axis) + q.sum(axis)))


def f1_delta_method(t, p, q):
    def influence(predicted):
        hits, total = 2.0 * (t & predicted), 1.0 * t + predicted
        return (hits - hits.sum() / total.sum() * total) / total.mean()

    margin = Z * stats.sem(influence(p) - influence(q))
    return f1_gap(t, p, q) - margin, f1_gap(t, p, q) + margin


def f1_bootstrap(t, p, q, rng):
    """A paired percentile bootstrap of 999 resamples."""
    gaps = [f1_gap(t[rows], p[rows], q[rows]) for rows in (rng.integers(len(t), size=len(t)) for _ in range(999))]
    return np.quantile(gaps, [0.025, 0.975])


def hypergeometric_limits(x, size):
    """By bisection on SciPy's tail."""

    def fewest(seen):
        low, high = seen - 1, size
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if stats.hypergeom.sf(seen - 1, size, middle, len(x)) > 0.025 else (middle, high)
        return high

    ones = np.count_nonzero(x)
    return fewest(ones) / size, (size - fewest(len(x) - ones)) / size


def cluster_bootstrap(x, q, groups, rng):
    """Percentile limits from 999 resamples of the groups. The rows are sorted once, and then reweighed."""
    order, n_groups = x.argsort(), groups.max() + 1
    ordered, owners, found = x[order], groups[order], []
    for _ in range(999):
        below = np.bincount(rng.integers(n_groups, size=n_groups), minlength=n_groups)[owners].cumsum()
        found.append(ordered[below.searchsorted(q * below[-1])])
    return np.quantile(found, [0.025, 0.975])
