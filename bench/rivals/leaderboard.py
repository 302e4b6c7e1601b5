"""All pairs by Holm's rule, as a competent user writes it in NumPy and SciPy."""

import numpy as np
from scipy import special


def holm_count(pvalues, alpha):
    """How many pairs are told apart. A two-sided p-value stands for two directed claims, of which one can be proved."""
    rising = np.sort(pvalues) / 2
    return int(np.append(rising * (2 * len(rising) - np.arange(len(rising))) > alpha, True).argmax())


def sign_tests_told_apart(right, alpha=0.05):
    """From one Gram product. `right` is float32."""
    both = right.T @ right
    wins = both.diagonal()[:, None] - both
    first, second = np.triu_indices(len(both), 1)
    wins, losses = wins[first, second].astype(np.int64), wins[second, first].astype(np.int64)
    keys, inverse = np.unique(np.minimum(wins, losses) << 32 | (wins + losses), return_inverse=True)
    return holm_count(2 * special.bdtr(keys >> 32, keys & 0xFFFFFFFF, 0.5)[inverse], alpha)


def _t_count(mean, covariance, freedom, alpha):
    """`covariance` is that of the means."""
    first, second = np.triu_indices(len(mean), 1)
    variance = covariance[first, first] + covariance[second, second] - 2 * covariance[first, second]
    return holm_count(2 * special.stdtr(freedom, -np.abs(mean[first] - mean[second]) / np.sqrt(variance)), alpha)


def t_tests_told_apart(values, alpha=0.05):
    """Asymptotic, so it needs only the covariances."""
    return _t_count(values.mean(0), np.cov(values, rowvar=False) / len(values), len(values) - 1, alpha)


def stratified_t_tests_told_apart(values, strata, alpha=0.05):
    """The same for the average of the strata's means. `strata` counts from 0, and is sorted."""
    parts = np.split(values, np.bincount(strata).cumsum()[:-1])
    means, covariance = [part.mean(0) for part in parts], 0
    for part, mean in zip(parts, means, strict=True):
        centred = part - mean
        covariance += centred.T @ centred / (len(part) * (len(part) - 1))
    return _t_count(np.mean(means, 0), covariance / len(parts) ** 2, len(values) - len(parts), alpha)
