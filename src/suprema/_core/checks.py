"""Checks on scalar arguments and small arrays."""

import math
import sys
from collections.abc import Collection, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import TypeVar

import numpy as np

from .containers import read_dense
from .entries import MAX_RESULT_BYTES as MAX_RESULT_BYTES
from .entries import as_float, real_number
from .entries import result_fits as result_fits
from .labels import is_dict, is_instance
from .types import Floats, Foreign, Seed, Side

LARGEST_COUNT = 2**53  # up to here, floats hold every integer
LEAST_ALPHA = 1e-300  # which leaves room to share it among columns before it underflows
LARGEST_ALPHA = 0.5  # a larger one is a confidence level, passed by mistake
LEAST_WIDTH = 1e-300  # of a support: the kernels multiply by its inverse
BOOLS = bool, np.bool_

Option = TypeVar("Option", bound=str)


def number(name: str, value: object, low: float = -math.inf, high: float = math.inf, *, strict: bool = False) -> float:
    """A finite real number from `low` to `high`, the ends excluded if `strict`."""
    real = real_number(value)
    if value is None or real is None or isinstance(real, BOOLS):
        raise TypeError(f"{name} must be a real number, not {value!r:.60}")
    result = as_float(real)
    if not math.isfinite(result):
        raise ValueError(f"{name} must be finite, not {value!r:.60}")
    if not (low < result < high if strict else low <= result <= high):
        wanted = f"{'above' if strict else 'at least'} {low:g}"
        if high < math.inf:
            wanted += f" and {'below' if strict else 'at most'} {high:g}"
        raise ValueError(f"{name} must be {wanted}, not {value!r}")
    return result


def count(name: str, value: object, low: int = 1, high: float = LARGEST_COUNT) -> int:
    """A whole number from `low` to `high`. It may be written as a float, such as 1e6, so use what is returned."""
    real = real_number(value)
    if real is None or isinstance(real, BOOLS) or not -math.inf < real < math.inf:
        raise TypeError(f"{name} must be an integer, not {value!r:.60}")
    # A Decimal or a Fraction may have more digits than the float that stands for it.
    exact = value if isinstance(value, Decimal | Fraction) else real
    result = int(exact)
    if result != exact:
        raise TypeError(f"{name} must be an integer, not {value!r:.60}")
    if result < low:
        raise ValueError(f"{name} must be at least {low}, not {result!s:.60}")
    if result > high:
        raise ValueError(f"{name} must be at most {high:,}, not {f'{result:,}':.60}")
    return result


def flag(name: str, value: object) -> bool:
    if not isinstance(value, BOOLS):
        raise TypeError(f"{name} must be True or False, not {value!r:.60}")
    return bool(value)


def choice(name: str, value: Option, options: Collection[str]) -> Option:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r:.60}")
    return value


def level(alpha: object) -> float:
    """The `alpha` of a new call."""
    result = any_level(alpha)
    if result > LARGEST_ALPHA:
        raise ValueError(
            f"alpha is the probability of being wrong, and must be at most {LARGEST_ALPHA}, not {result:g}; "
            f"for {100 * result:g}% confidence pass alpha={1 - result:g}"
        )
    return result


def any_level(alpha: object) -> float:
    """Any probability under 1, as a stored object may have, or a tail bound be asked for."""
    result = number("alpha", alpha, 0, 1, strict=True)
    if result < LEAST_ALPHA:
        raise ValueError(f"alpha must be at least {LEAST_ALPHA:g}, not {result!r}")
    return result


def n_sides(side: Side) -> int:
    if isinstance(side, str) and side in ("greater", "less"):
        ours = "lower" if side == "greater" else "upper"
        raise ValueError(f"side names the confidence limit that you want, so for {side!r} pass side={ours!r}")
    return 2 if choice("side", side, ("two-sided", "upper", "lower")) == "two-sided" else 1


def any_support(support: object) -> tuple[float, float]:
    """The declared range, for a quantile: either end may be infinite."""
    if isinstance(support, str) and support == "binary":
        return 0.0, 1.0
    low, high = _two_ends(support)
    if not low < high:
        raise ValueError(f"support must have low < high, not {support!r}")
    return low, high


def support_ends(support: object, *, unbounded: bool = False) -> tuple[float, float]:
    """The declared range. `(-inf, inf)` passes only if `unbounded`."""
    low, high = any_support(support)
    if high - low < LEAST_WIDTH:
        raise ValueError(f"support must be at least 1e-300 wide, not {support!r}; rescale the data")
    if math.isfinite(2 * (high - low)) or (unbounded and low == -high == -math.inf):
        return low, high
    if math.isfinite(low) and math.isfinite(high):
        raise ValueError(f"support must be a finite range at most 8e307 wide, not {support!r}; rescale the data")
    if unbounded:
        raise ValueError(f"the bootstrap's support must be a finite range or (-inf, inf), not {support!r}")
    raise ValueError(
        f"support must be a finite range, not {support!r}: without both ends, no finite-sample interval for a mean "
        "exists. Pass a range that the values cannot leave. For a lower limit alone, mean_interval, ratio_interval, "
        'confidence_sequence and MeanMonitor take support=(0, np.inf) with side="lower". For asymptotic limits, pass '
        'mean_interval method="bootstrap" and support=(-np.inf, np.inf), or call simultaneous_bounds, compare or '
        'best_set with method="bootstrap", support=(-np.inf, np.inf), block_length=1'
    )


def uncapped_ends(support: object, side: Side) -> tuple[float, float] | None:
    """The declared range, if it has no upper end and only a lower limit is wanted, which needs none."""
    low, high = any_support(support)
    return (low, high) if side == "lower" and high == math.inf and math.isfinite(low) else None


def _two_ends(support: Foreign) -> tuple[float, float]:
    wrong = 'support must be (low, high) or "binary", not {!r:.60}'
    ends = support
    if not isinstance(support, tuple):
        if isinstance(support, bytes | Mapping):  # these would unpack as character codes, or as keys
            raise TypeError(wrong.format(support))
        if is_instance(support, "pandas", "Interval"):
            ends = support.left, support.right
    try:
        first, second = ends
    except (TypeError, ValueError):
        raise TypeError(wrong.format(support)) from None
    low, high = real_number(first), real_number(second)
    if first is None or second is None or low is None or high is None:
        raise TypeError(wrong.format(support))
    return as_float(low) + 0.0, as_float(high) + 0.0  # adding 0 turns -0.0 into 0.0


def reals(name: str, value: object, low: float = -math.inf, high: float = math.inf, *, finite: bool = True) -> Floats:
    """A float64 array of any shape with no NaN, from `low` to `high`. It may be the caller's own."""
    if type(value) is float or type(value) is int:
        array = np.array(as_float(value))
    elif value is None or is_dict(value):
        raise TypeError(f"{name} must be a real number or an array of real numbers, not {value!r:.60}")
    else:
        array = read_dense(value, name).astype(np.float64, copy=False)
    largest = sys.float_info.max if finite else math.inf
    least, most = max(low, -largest), min(high, largest)
    if not all_within(array, least, most):
        at = np.unravel_index(np.argmin((array >= least) & (array <= most)), array.shape)
        place = f"[{', '.join(map(str, at))}]" if at else ""
        entry = "nan or missing" if math.isnan(array[at]) else str(array[at]).removesuffix(".0")
        limits = f" from {low:g} to {high:g}" if (low, high) != (-math.inf, math.inf) else ""
        wanted = "finite number" if finite else "number"
        raise ValueError(f"{name}{place} is {entry}; it must be a {wanted}{limits}")
    return array


def all_within(array: Floats, low: float, high: float) -> bool:
    """False if any entry is NaN."""
    return array.size == 0 or bool(low <= array.min() and array.max() <= high)


def all_finite(array: Floats) -> bool:
    return all_within(array, -sys.float_info.max, sys.float_info.max)


def generator(rng: Seed) -> "np.random.Generator":
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise type(error)(f"rng must be None, an integer from 0 or a numpy.random.Generator, not {rng!r:.60}") from None


def draw_seed(rng: Seed) -> int:
    """The 64-bit key of a call's random streams."""
    return int(generator(rng).integers(2**64, dtype=np.uint64))
