"""Numbers as printed: few digits, and every bound rounded so that it stays true."""

import math
from collections.abc import Iterable
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal

DOWN, NEAREST, UP = ROUND_FLOOR, ROUND_HALF_EVEN, ROUND_CEILING

DIGITS = 4  # significant ones: sampling error hides the rest
WIDTH_DIGITS = 2  # of the narrowest interval in a table, which may take more than DIGITS of its limits
FLOAT_DIGITS = 17  # the most that a float has
LEAST_PLAIN, GREATEST_PLAIN = 1e-4, 1e12  # outside these sizes, an exponent is easier to read than the zeros


def _decimal(value: float) -> Decimal:
    """The shortest decimal that reads back as `value`, so that rounding 0.1 up leaves it alone."""
    return Decimal(repr(float(value) + 0.0))  # the sum turns -0 into 0


def _leading_place(size: float) -> int:
    """The power of ten of the first digit. One counts as 0.99..., like the scores below it."""
    return math.ceil(math.log10(size)) - 1


def significant(value: float, rounding: str = NEAREST, digits: int = DIGITS) -> str:
    """`value` to so many significant digits, without trailing zeros."""
    if not math.isfinite(value):
        return str(float(value))
    context = Context(digits, rounding)
    rounded = context.normalize(_decimal(value))
    return f"{rounded:f}" if value == 0 or LEAST_PLAIN <= abs(value) < GREATEST_PLAIN else f"{rounded:e}"


def at_most(value: float) -> str:
    """An upper bound, for a sentence."""
    return significant(value, UP)


def pvalue(value: float) -> str:
    if 0 < value < LEAST_PLAIN:
        return f"{Context(WIDTH_DIGITS, UP).plus(_decimal(value)):.1e}"
    return Scale([1.0]).text(value, UP)


class Scale:
    """One layout for `values` that are read together. It also shows the `widths` of the intervals among them.

    An estimate prints as 0 only if it is small beside those widths.
    """

    def __init__(self, values: Iterable[float], widths: Iterable[float] = ()) -> None:
        largest = max((abs(value) for value in values if math.isfinite(value)), default=0.0) or 1.0
        self.narrowest = min((width for width in widths if width > 0), default=0.0)
        hidden = _leading_place(largest) - _leading_place(min(self.narrowest or largest, largest))
        self.digits = min(max(DIGITS, hidden + WIDTH_DIGITS), FLOAT_DIGITS)
        self.plain = LEAST_PLAIN <= largest < GREATEST_PLAIN
        self.decimals = max(0, self.digits - 1 - _leading_place(largest))

    def text(self, value: float, rounding: str = NEAREST) -> str:
        if not math.isfinite(value):
            return str(float(value))
        if not self.plain:
            rounded = Context(self.digits, rounding).plus(_decimal(value))
            return f"{rounded:.{self.digits - 1}e}" if value else "0"
        context = Context(2 * FLOAT_DIGITS, rounding)
        rounded = context.quantize(_decimal(value), Decimal(f"1e-{self.decimals}"))
        if value and not rounded and rounding == NEAREST and 2 * abs(value) >= self.narrowest:
            return f"{Context(WIDTH_DIGITS).plus(_decimal(value)):.1e}"
        return f"{rounded if rounded else rounded.copy_abs():f}"
