"""Confidence limits for the mean of one column of [0, 1] data, from its sums.

Each method gives an upper limit that fails with probability at most exp(-u). Lower limits are
upper limits for 1 - x.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from .._engine.checks import Floats
from .._engine.formulas import binomial_upper, evaluate
from .._engine.moments import Moments
from .._kernels.scalars import scale_limits


def _hoeffding(sums: Moments, u: float) -> Floats:
    return sums.x / sums.n + np.sqrt(u / 2 / sums.n)


def _kl(sums: Moments, u: float) -> Floats:
    return evaluate("kl_upper", sums.x / sums.n, u / sums.n)


def _clopper_pearson(sums: Moments, u: float) -> Floats:
    return binomial_upper(sums.x, sums.n, u)


def _hoeffding_bentkus(sums: Moments, u: float) -> Floats:
    return np.minimum(_kl(sums, u), binomial_upper(np.ceil(sums.x), sums.n, u + 1))


def _hinge(sums: Moments, u: float) -> Floats:
    return evaluate("hinge_upper", sums.x, sums.n, u)


def _empirical_bernstein(sums: Moments, u: float) -> Floats:
    # With one row the last term alone exceeds 1, so the limit is trivial, as it must be.
    u += math.log(2)
    width: Floats = np.sqrt(2 * u * sums.variance / sums.n) + 7 * u / (3 * np.maximum(sums.n - 1, 1))
    return sums.x / sums.n + width


def _moment(sums: Moments, u: float) -> Floats:
    return 1 - evaluate("moment_lower", sums.y / sums.n, sums.yy / sums.n, u / sums.n)


def _auto(sums: Moments, u: float) -> Floats:
    binary = sums.two_valued
    n_binary = np.count_nonzero(binary)
    if n_binary == len(binary):
        return _clopper_pearson(sums, u)
    upper = _moment(sums, u)
    if n_binary:
        upper[binary] = binomial_upper(sums.x[binary], sums.n[binary], u)
    return upper


UPPER_LIMITS: dict[str, Callable[[Moments, float], Floats]] = {
    "auto": _auto,
    "hoeffding": _hoeffding,
    "kl": _kl,
    "clopper-pearson": _clopper_pearson,
    "hoeffding-bentkus": _hoeffding_bentkus,
    "hinge": _hinge,
    "empirical-bernstein": _empirical_bernstein,
    "moment": _moment,
}


def auto_name(sums: Moments) -> str:
    n_binary = np.count_nonzero(sums.two_valued)
    return "moment" if n_binary == 0 else "clopper-pearson" + " and moment" * int(n_binary < len(sums.n))


def limits(sums: Moments, side: str, upper_limit: Callable[[Moments], Floats]) -> tuple[Floats, Floats, Floats]:
    """The mean and both limits on the data's own scale. A limit not asked for is the end of the support."""
    out = np.empty((3, len(sums.n)))
    of_rest, of_x = (
        None if side == "upper" else upper_limit(sums.mirrored()),
        None if side == "lower" else upper_limit(sums),
    )
    scale_limits(sums.x, sums.n, of_rest, of_x, sums.low, sums.high, out)
    return out[0], out[1], out[2]


def around(mean: Floats, found: Sequence[Floats]) -> list[Floats]:
    """The result of `limits` with another mean, widened to hold it."""
    return [mean, np.minimum(found[1], mean), np.maximum(found[2], mean)]
