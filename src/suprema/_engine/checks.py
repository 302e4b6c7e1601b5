"""Checks on scalar arguments and small arrays."""

import math
import numbers
import sys
from collections.abc import Collection
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._kernels import scalars

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Side: TypeAlias = Literal["two-sided", "upper", "lower"]
Support: TypeAlias = tuple[float, float] | Literal["binary"]
Seed: TypeAlias = "int | np.random.Generator | np.random.SeedSequence | np.random.BitGenerator | None"

MAX_RESULT_BYTES = 2**34


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf, *, strict: bool = False) -> float:
    """A finite real number from `low` to `high`, the ends excluded if `strict`."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, float | numbers.Real):
        raise TypeError(f"{name} must be a real number, not {value!r:.60}")
    result = float(value)
    if not math.isfinite(result):
        raise ValueError(f"{name} must be finite, not {value!r}")
    if not (low < result < high if strict else low <= result <= high):
        wanted = f"{'above' if strict else 'at least'} {low:g}"
        if high < math.inf:
            wanted += f" and {'below' if strict else 'at most'} {high:g}"
        raise ValueError(f"{name} must be {wanted}, not {value!r}")
    return result


def count(name: str, value: Any, low: int = 1, high: float = 2**53) -> int:
    """An integer from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise TypeError(f"{name} must be an integer, not {value!r:.60}")
    if value < low:
        raise ValueError(f"{name} must be at least {low}, not {value}")
    if value > high:
        raise ValueError(f"{name} must be at most {high:,}, not {value:,}")
    return int(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r:.60}")
    return bool(value)


def choice(name: str, value: Any, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r:.60}")
    return value


def level(alpha: Any) -> float:
    result = number("alpha", alpha, 0, 1, strict=True)
    return number("alpha", result, 1e-300)


def n_sides(side: Any) -> int:
    return 2 if choice("side", side, ("two-sided", "upper", "lower")) == "two-sided" else 1


def support_ends(support: Any, *, unbounded: bool = False) -> tuple[float, float]:
    """The declared range. `(-inf, inf)` passes only if `unbounded`."""
    if isinstance(support, str) and support == "binary":
        return 0.0, 1.0
    try:
        low, high = (end + 0.0 for end in support)
        low, high = float(low), float(high)
    except (TypeError, ValueError):
        raise TypeError(f'support must be (low, high) or "binary", not {support!r:.60}') from None
    if not low < high:
        raise ValueError(f"support must have low < high, not {support!r}")
    if high - low < 1e-300:
        raise ValueError(f"support must be at least 1e-300 wide, not {support!r}; rescale the data")
    if not math.isfinite(2 * (high - low)) and not (unbounded and low == -high == -math.inf):
        raise ValueError(
            f"support must be a finite range, not {support!r}: no finite-sample bound on a mean exists "
            'without one. Only method="bootstrap", which is asymptotic, takes (-inf, inf)'
        )
    return low, high


def reals(name: str, value: Any, low: float = -math.inf, high: float = math.inf, *, finite: bool = True) -> Floats:
    """A float64 array of any shape with no NaN, from `low` to `high`. It may be the caller's own."""
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    array = array.astype(np.float64, copy=False)
    largest = sys.float_info.max if finite else math.inf
    masked = type(value) is not np.ndarray and hasattr(value, "filled")
    entries = np.where(np.ma.getmaskarray(value), math.nan, array) if masked else array
    first = scalars.first_outside(entries.ravel(), max(low, -largest), min(high, largest))
    if first >= 0:
        at = np.unravel_index(first, array.shape)
        place = f"[{', '.join(map(str, at))}]" if at else ""
        limits = f" from {low:g} to {high:g}" if (low, high) != (-math.inf, math.inf) else ""
        raise ValueError(
            f"{name}{place} is {np.asanyarray(value)[at]}; it must be a {'finite ' * finite}number{limits}"
        )
    return array


def all_finite(array: Floats) -> bool:
    return scalars.first_outside(array.ravel(), -sys.float_info.max, sys.float_info.max) < 0


def result_fits(what: str, n_bytes: float, cure: str) -> None:
    if n_bytes > MAX_RESULT_BYTES:
        raise ValueError(
            f"{what} would take {n_bytes / 2**30:,.0f} GiB, above the limit of {MAX_RESULT_BYTES >> 30} GiB; {cure}"
        )


def generator(rng: Seed) -> "np.random.Generator":
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise type(error)(f"rng must be None, an integer from 0 or a numpy.random.Generator, not {rng!r:.60}") from None


def draw_seed(rng: Seed) -> int:
    """The 64-bit key of a call's random streams."""
    return int(generator(rng).integers(2**64, dtype=np.uint64))
