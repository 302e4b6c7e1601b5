"""The usual normal intervals for strata and for a judge. They are asymptotic."""

import numpy as np
import scipy.sparse
from scipy.stats import norm


def stratified_intervals(values, strata, alpha=0.05):
    """For each column's macro-average, with Bonferroni's correction."""
    values, sizes = np.asarray(values, float).reshape(len(strata), -1), np.bincount(strata)
    averaging = scipy.sparse.csr_array((1 / sizes[strata], (strata, np.arange(len(strata)))))
    means = averaging @ values
    variances = (averaging @ values**2 - means**2) / (sizes[:, None] - 1)
    mean, margin = means.mean(0), norm.isf(alpha / 2 / values.shape[1]) * np.sqrt(variances.sum(0)) / len(sizes)
    return mean, mean - margin, mean + margin


def prediction_powered(labels, judge, weight=0.5, alpha=0.05):
    labelled = ~np.isnan(labels)
    terms = labels[labelled] - weight * judge[labelled], weight * judge[~labelled]
    mean = sum(each.mean() for each in terms)
    margin = norm.isf(alpha / 2) * np.sqrt(sum(each.var(ddof=1) / len(each) for each in terms))
    return mean, mean - margin, mean + margin
