"""Sizes and Rademacher averages of classes, known without any data."""

import math
import sys

import numpy as np

from .._core import checks
from .._core.public import public


def _exp(logarithm: float) -> float:
    return math.exp(logarithm) if logarithm < math.log(sys.float_info.max) else math.inf


@public
def sauer(n: int, vc_dimension: int, *, log: bool = False) -> float:
    """The most ways in which a class of 0/1 functions can label `n` points, given its VC dimension.

    Parameters
    ----------
    n : int
        The number of points.
    :shared: vc_dimension, log

    Returns
    -------
    int or float
        The sum of ``C(n, i)`` for i up to `vc_dimension`: an exact integer, or infinity past the range of a float.

    Raises
    ------
    ValueError
        If `n` or `vc_dimension` is not a whole number from 0 to 10**18.

    References
    ----------
    Sauer (1972), "On the density of families of sets".

    Examples
    --------
    >>> from suprema.inequalities import sauer
    >>> sauer(10, 3)
    176
    """
    n = checks.count("n", n, 0, 10**18)
    top = min(n, checks.count("vc_dimension", vc_dimension, 0, 10**18))
    total = term = 1
    for i in range(top):
        term = term * (n - i) // (i + 1)
        total += term
        if total.bit_length() > 1023:
            return _log_sauer(n, top) if log else math.inf
    return math.log(total) if log else total


def _log_sauer(n: int, top: int) -> float:
    from scipy.special import betainc, betaln

    if top == n or top > n / 2 - 10 * math.sqrt(n):
        return n * math.log(2) + (math.log(betainc(n - top, top + 1, 0.5)) if top < n else 0)
    # The terms fall at least geometrically from the last; the series' remainder is bounded that way.
    i = top - np.arange(min(top, 10**6), dtype=np.float64)
    ratios = i / (n - i + 1)
    terms = np.cumprod(ratios)
    series = 1 + terms.sum() + terms[-1] * ratios[-1] / (1 - ratios[-1])
    return float(math.log(series) - math.log(n + 1) - betaln(n - top + 1, top + 1))


@public
def haussler(epsilon: float, vc_dimension: int, *, log: bool = False) -> float:
    """The most functions of a class that can be `epsilon` apart from one another, given its VC dimension.

    The functions must take values in [0, 1]. Distance is the root mean square difference, on any rows.

    Parameters
    ----------
    epsilon : float
        The distance, above 0.
    :shared: vc_dimension, log

    Returns
    -------
    float
        ``e (V + 1) (2 e / epsilon^2)^V`` for the dimension V, or infinity past the range of a float.

    Raises
    ------
    ValueError
        If `epsilon` is not positive, or `vc_dimension` is not a whole number of at least 0.

    References
    ----------
    Haussler (1995), "Sphere packing numbers for subsets of the Boolean n-cube with bounded Vapnik-Chervonenkis
    dimension".

    Examples
    --------
    >>> from suprema.inequalities import haussler
    >>> round(haussler(0.5, 3))
    111817
    """
    epsilon = min(checks.number("epsilon", epsilon, 0, strict=True), 1)
    v = checks.count("vc_dimension", vc_dimension, 0, 10**18)
    logarithm = 1 + math.log1p(v) + v * (1 + math.log(2) - 2 * math.log(epsilon))
    return logarithm if log else _exp(logarithm)


@public
def vc_rademacher(n: int, vc_dimension: int, *, signed: bool = False, symmetric: bool = False) -> float:
    """An upper bound on the Rademacher average of a class, from its VC dimension alone.

    It holds on any rows, so it can be the `complexity` of `margin_bound`.

    Parameters
    ----------
    n : int
        The number of rows.
    :shared: vc_dimension
    signed : bool, default False
        The functions take values in [-1, 1], not [0, 1].
    symmetric : bool, default False
        Add the negative of every function, as a vote with weights of either sign needs.

    Returns
    -------
    float
        ``K sqrt(vc_dimension / n)``. K is 2.48, or 4.96 if `signed`. If `symmetric`, these become 3.06 and 5.12.

    Raises
    ------
    ValueError
        If `n` or `vc_dimension` is not a whole number of at least 1.

    Examples
    --------
    >>> from suprema.inequalities import vc_rademacher
    >>> round(vc_rademacher(1000, 3), 4)
    0.1358
    """
    signed, symmetric = checks.flag("signed", signed), checks.flag("symmetric", symmetric)
    for_unit_range, for_signed = (3.06, 5.12) if symmetric else (2.48, 4.96)
    constant = for_signed if signed else for_unit_range
    return constant * math.sqrt(checks.count("vc_dimension", vc_dimension, 1, 10**18) / checks.count("n", n, 1, 10**18))


@public
def stump_rademacher(n: int, n_features: int) -> float:
    """An upper bound on the Rademacher average of all decision stumps, without looking at the data.

    A stump votes +1 on one side of a threshold on one feature, and -1 on the other. The bound holds on any rows with no
    missing features, so it can be the `complexity` of `margin_bound`.

    Parameters
    ----------
    n : int
        The number of rows, at most 10**10.
    n_features : int
        The number of features that training could choose from.

    Returns
    -------
    float

    Raises
    ------
    ValueError
        If `n` or `n_features` is not a whole number in its range.

    Examples
    --------
    >>> from suprema.inequalities import stump_rademacher
    >>> round(stump_rademacher(1000, 20), 4)
    0.1058
    """
    n, n_features = checks.count("n", n, 1, 10**10), checks.count("n_features", n_features)
    r = np.arange(n % 2, min(n, 20 * math.isqrt(n) + 20) + 1, 2, dtype=np.float64)  # beyond: under 1e-80
    # P(Y = r) is proportional to (r + 1)^2 C(n + 1, (n - r) / 2).
    mass = (r + 1) ** 2 * np.cumprod(np.r_[1, (n - r[:-1]) / (n + r[:-1] + 4)])
    tail = np.cumsum(mass[::-1])[::-1] / mass.sum()
    return float(np.minimum(r, 2) @ np.minimum(1, 2 * n_features * tail)) / n


@public
def tree_rademacher(n: int, n_features: int, n_leaves: int, n_classes: int = 2) -> float:
    """An upper bound on the Rademacher average of all decision trees of a given size, without looking at the data.

    Each split compares one feature with a threshold, and a tree counts as +1 where it is right and -1 elsewhere. The
    bound holds on any rows, so it can be the `complexity` of `margin_bound`.

    Parameters
    ----------
    n : int
        The number of rows.
    n_features : int
        The number of features that training could choose from.
    n_leaves : int
        The most leaves allowed, set before training; not the size of a fitted tree.
    n_classes : int, default 2
        The number of labels in the population.

    Returns
    -------
    float
        At most 1.

    Raises
    ------
    ValueError
        If an argument is not a whole number of at least 1, or `n_classes` is under 2.

    Examples
    --------
    >>> from suprema.inequalities import tree_rademacher
    >>> round(tree_rademacher(100_000, 20, 8), 4)
    0.0476
    """
    n, splits = checks.count("n", n, 1, 10**18), checks.count("n_leaves", n_leaves, 1, 2**100) - 1
    shapes = math.lgamma(2 * splits + 1) - math.lgamma(splits + 1) - math.lgamma(splits + 2)
    cuts = splits * math.log(checks.count("n_features", n_features) * max(n - 1, 1))
    labels = (splits + 1) * math.log(checks.count("n_classes", n_classes, 2))
    return min(1.0, math.sqrt(2 * (shapes + cuts + labels) / n))
