"""The stand-in for a number in a step. NumPy hands it every operation, and it writes them into a graph."""

import math
import sys
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache
from itertools import repeat
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from ..._core.entries import as_float, real_number
from ..._core.types import Floats
from ..._kernels.process import Operation
from .graph import Graph

# To its user a traced value is a number or an array, which NumPy's own annotations would not take it for.
Value: TypeAlias = Any
DType: TypeAlias = np.dtype[np.generic]

LARGEST_MULTIPLIED_POWER = 8  # up to here a few products are as accurate as the kernel's power, and far quicker
BOOL, INTEGER, FLOAT = np.dtype(np.bool_), np.dtype(np.int64), np.dtype(np.float64)
FIXED_LAWS = "For a law whose parameters depend on the state, use s.rng, as in s.rng.poisson(s.rate)"


class StandIn(NDArrayOperatorsMixin):
    """What traced numbers and traced arrays share."""

    graph: Graph

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: object, **options: object) -> Value:
        if method == "__call__" and not options and are_numbers(inputs):
            return on_numbers(ufunc, *[lift(self.graph, x) for x in inputs])
        from .functions import call_ufunc  # which is built on this file

        return call_ufunc(self.graph, ufunc, method, inputs, options)

    def __array_function__(
        self, function: Callable[..., object], types: object, arguments: Sequence[object], options: dict[str, object]
    ) -> Value:
        from .functions import call_function

        return call_function(self.graph, function, arguments, options)

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a step runs on many paths at once, so Python's if, while, and, or, not, min, max and a < x < b cannot "
            "test its values; use np.where(condition, a, b), the operators & | ~, np.minimum and np.maximum"
        )

    def __float__(self) -> NoReturn:
        raise TypeError(
            "a value in a step differs from path to path, so it is no Python number. Use NumPy's functions, not "
            "math's, with x.astype(int) for int(x) and np.round for round. Look entries up with np.take(array, index), "
            f"and collect values in np.zeros_like(s.w), not in a constant array. {FIXED_LAWS}"
        )

    __int__ = __index__ = __round__ = __floor__ = __ceil__ = __trunc__ = __float__

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise TypeError(
            "a value in a step cannot go into np.array, np.float64 or a function of SciPy's, and cannot index a "
            "constant array. For np.array([a, b]) write np.stack([a, b]); for table[i], np.take(table, i, axis=0); for "
            "table[i, j], np.take(table, i, axis=0)[j]; and for an array to write into, np.zeros_like(s.w) or "
            f"np.zeros_like(s.x, shape=3). {FIXED_LAWS}"
        )


def _in_place(ufunc: np.ufunc) -> Callable[["Traced", object], "Traced"]:
    """`s.x += 1` makes a new value, so another name for the old one keeps it, as with Python's numbers."""

    def update(old: "Traced", other: object) -> "Traced":
        new: Traced = old.__array_ufunc__(ufunc, "__call__", old, other)
        if isinstance(new, Traced) and old.graph.value_of(new.place) is None:  # a constant would look unused
            old.update = new.place
        return new

    return update


class Traced(StandIn):
    """One number for each path, not yet known.

    The kernel holds a float. `logical` and `integer` say that NumPy would hold bools or integers, whose arithmetic
    has rules of its own.
    """

    shape, ndim, size = (), 0, 1

    def __init__(self, graph: Graph, place: int, logical: bool = False, integer: bool = False):
        self.graph, self.place, self.logical, self.integer = graph, place, logical, integer
        self.update: int | None = None  # the node that += or the like made from this value

    @property
    def dtype(self) -> DType:
        return BOOL if self.logical else INTEGER if self.integer else FLOAT

    def _as(self, dtype: DType) -> "Traced":
        return typed(self.graph, self.place, dtype)

    __iadd__, __isub__, __imul__, __itruediv__ = map(_in_place, (np.add, np.subtract, np.multiply, np.divide))
    __ifloordiv__, __imod__, __ipow__ = map(_in_place, (np.floor_divide, np.remainder, np.power))
    __iand__, __ior__, __ixor__ = map(_in_place, (np.bitwise_and, np.bitwise_or, np.bitwise_xor))

    def astype(self, dtype: DTypeLike) -> "Traced":
        value, wanted = lift(self.graph, self), np.dtype(dtype)
        if wanted not in (BOOL, INTEGER, FLOAT):
            raise TypeError(f"astype takes float, int or bool in a step, not {wanted}")
        if wanted == BOOL:
            value = truth(value)
        elif wanted == INTEGER and not value.logical:
            value = _unsigned_zero(_trunc(value))
        return value._as(wanted)

    def clip(self, min: Value = None, max: Value = None) -> Value:
        return clip(self, min, max)

    def copy(self) -> "Traced":
        return lift(self.graph, self)._as(self.dtype)

    def __getitem__(self, *_: object) -> NoReturn:
        raise TypeError(
            "this value is one number on each path, so it cannot be indexed or looped over. To choose, use "
            'np.where(condition, a, b); for a vector, start the variable as {"w": sp.martingales.Array(values)}'
        )

    __setitem__ = __len__ = __iter__ = __getitem__

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"a number in a step has no .{name}; use NumPy's elementwise functions on it")

    def __repr__(self) -> str:
        return f"<a traced {'condition' if self.logical else 'number'}>"


SINGLE_NUMBERS = Traced, float, int, np.generic


def are_numbers(values: Sequence[object]) -> bool:
    return all(map(isinstance, values, repeat(SINGLE_NUMBERS)))


def typed(graph: Graph, place: int, dtype: DType) -> Traced:
    return Traced(graph, place, dtype.kind == "b", dtype.kind in "iu")


def check_current(graph: Graph, value: StandIn) -> None:
    if value.graph is not graph or graph.closed:
        raise ValueError("a value was kept from an earlier call of the step; keep what must last in the state")


def lift(graph: Graph, value: object) -> Traced:
    """A traced value as it is, and a number as a constant."""
    if isinstance(value, Traced):
        check_current(graph, value)
        if value.update is not None:
            graph.passed_over.add(value.update)
        return value
    if type(value) is float:
        return Traced(graph, graph.constant(value))
    if isinstance(value, bool | np.bool_):
        return Traced(graph, graph.constant(float(value)), logical=True)
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return lift(graph, value[()])
    number = None if value is None else real_number(value)
    if number is None:
        raise TypeError(f"a step works with real numbers and arrays of them, not {value!r:.60}")
    return Traced(graph, graph.constant(as_float(number)), integer=isinstance(number, int | np.integer))


def library_name(function: Callable[..., object]) -> str | None:
    """Its name in NumPy or scipy.special. A user's own function may have such a name and do anything."""
    name = function.__name__
    libraries = np, np.linalg, sys.modules.get("scipy.special")
    return name if any(getattr(library, name, None) is function for library in libraries) else None


def on_numbers(ufunc: np.ufunc, *operands: Traced) -> Traced:
    graph, (rule, dtype, folds) = operands[0].graph, _rule_for(ufunc, *[x.dtype for x in operands])
    # The rules in the tables are written for floats, except where conditions give a condition.
    floats = [Traced(graph, x.place) if x.integer or (x.logical and dtype.kind != "b") else x for x in operands]
    if folds and graph.value_of(operands[0].place) is not None:
        known = [graph.value_of(x.place) for x in operands]
        if None not in known:
            numbers = (bool(value) if x.logical else value for x, value in zip(floats, known, strict=True))
            with np.errstate(all="ignore"):
                return lift(graph, ufunc(*numbers))._as(dtype)
    return typed(graph, rule(*floats).place, dtype)


@cache
def _rule_for(ufunc: np.ufunc, *dtypes: DType) -> tuple[Callable[..., Traced], DType, bool]:
    """The rule, the type of its result, and whether NumPy gives the same on constants that are held as floats."""
    name = library_name(ufunc)
    if name not in UFUNCS:
        from .functions import unsupported

        raise unsupported(ufunc)
    dtype = _result_type(ufunc, *dtypes)
    if dtype.kind == "i" and name in INTEGER_UFUNCS:
        return INTEGER_UFUNCS[name], dtype, False
    return UFUNCS[name], dtype, True


def _result_type(ufunc: np.ufunc, *dtypes: DType) -> DType:
    """What NumPy makes of arrays of these types, unless it refuses them or the kernel would not do the same."""
    name = ufunc.__name__
    if name.startswith(("bitwise", "invert")) and set(dtypes) != {BOOL}:
        raise TypeError(
            "& | ^ and ~ need conditions, not numbers. Put comparisons in brackets, as in (a > 0) & (b > 0), "
            "and start a true-or-false variable at False or True"
        )
    try:
        result: DType = ufunc.resolve_dtypes((*dtypes, None))[-1]
    except TypeError:
        problem = "is not defined for conditions"
    else:
        if result.kind == "f" and result != FLOAT:
            problem = f"turns a condition into {result}"
        elif result.kind == "i" and name == "reciprocal":
            problem = "rounds to an integer for conditions and for integers, such as s.step"
        else:
            return result
    raise TypeError(f"{name} {problem}; convert with .astype(float) first")


def _apply(operation: Operation, *operands: object, logical: bool = False) -> Traced:
    graph = next(x.graph for x in operands if isinstance(x, Traced))
    return Traced(graph, graph.apply(operation, *(lift(graph, x).place for x in operands)), logical)


def _number(operation: Operation) -> Callable[..., Traced]:
    return lambda *operands: Traced(operands[0].graph, operands[0].graph.apply(operation, *[x.place for x in operands]))


def _condition(operation: Operation) -> Callable[..., Traced]:
    return lambda a, b: Traced(a.graph, a.graph.apply(operation, a.place, b.place), logical=True)


def _number_or_condition(for_numbers: Operation, for_conditions: Operation) -> Callable[..., Traced]:
    """In NumPy the sum of two bools is their `or`, and so on."""

    def function(a: Traced, b: Traced) -> Traced:
        logical = a.logical and b.logical
        return Traced(a.graph, a.graph.apply(for_conditions if logical else for_numbers, a.place, b.place), logical)

    return function


def truth(x: Traced) -> Traced:
    return x if x.logical else _apply(Operation.NOT_EQUAL, x, 0.0, logical=True)


def _logical(operation: Operation) -> Callable[..., Traced]:
    return lambda a, b: _apply(operation, truth(a), truth(b), logical=True)


def _logical_not(x: Traced) -> Traced:
    return _apply(Operation.EQUAL, x, 0.0, logical=True)


def where(condition: Traced, yes: object, no: object) -> Traced:
    graph = condition.graph
    a, b = lift(graph, yes), lift(graph, no)
    place = graph.apply(Operation.WHERE, truth(condition).place, a.place, b.place)
    return typed(graph, place, np.promote_types(a.dtype, b.dtype))


def clip(a: Value, a_min: Value = None, a_max: Value = None, *, min: Value = None, max: Value = None) -> Value:
    for ufunc, limit in (np.maximum, a_min), (np.maximum, min), (np.minimum, a_max), (np.minimum, max):
        if limit is not None:
            a = ufunc(a, limit)
    return a


def _power(base: Traced, exponent: Traced) -> Traced:
    known = base.graph.value_of(exponent.place)
    if known == 0.5:
        return _apply(Operation.SQRT, base)
    if known is None or not known.is_integer() or not 1 <= abs(known) <= LARGEST_MULTIPLIED_POWER:
        return _apply(Operation.POWER, base, exponent)
    result = base
    for bit in bin(abs(int(known))).removeprefix("0b1"):
        result = result * result * base if bit == "1" else result * result
    return result if known > 0 else 1.0 / result


def _floor_divide(a: Traced, b: Traced) -> Traced:
    """By way of the remainder, with NumPy's own roundings: 1 // 0.1 is 9, though 1 / 0.1 rounds to 10."""
    quotient = a / b
    rest = _apply(Operation.COPY_SIGN, abs(a) % abs(b), a)  # C's fmod
    nearly = (a - rest) / b - where(b < 0, rest > 0, rest < 0)
    whole = _apply(Operation.FLOOR, nearly)
    return where(b == 0, quotient, _apply(Operation.COPY_SIGN, whole + (nearly - whole > 0.5), quotient))


def _unsigned_zero(x: Traced) -> Traced:
    """An integer has no -0."""
    unsigned: Traced = x + 0.0
    return unsigned


def _trunc(x: Traced) -> Traced:
    return _apply(Operation.COPY_SIGN, _apply(Operation.FLOOR, abs(x)), x)


def rounded(a: Traced, decimals: int = 0) -> Traced:
    if a.integer and decimals >= 0:
        return a.copy()
    _result_type(np.rint, a.dtype)  # refuses a condition
    factor = 10.0 ** abs(decimals)
    if decimals >= 0:
        return _apply(Operation.DIVIDE, _apply(Operation.RINT, a * factor), factor)
    return _apply(Operation.MULTIPLY, _apply(Operation.RINT, a / factor), factor).astype(a.dtype)


def _tanh(x: Traced) -> Traced:
    small = _apply(Operation.EXPM1, -2.0 * abs(x))
    return _apply(Operation.COPY_SIGN, small / (small + 2.0), x)


def _logaddexp(a: Traced, b: Traced) -> Traced:
    gap = where(a == b, 0.0, -abs(a - b))  # equal infinities have no difference
    excess = _apply(Operation.LOG1P, _apply(Operation.EXP, gap))
    return _apply(Operation.ADD, _apply(Operation.MAXIMUM, a, b), excess)


def _hypot(a: Traced, b: Traced) -> Traced:
    large, small = _apply(Operation.MAXIMUM, abs(a), abs(b)), _apply(Operation.MINIMUM, abs(a), abs(b))
    ratio = where(large == small, 1.0, small / large)  # squares of a and b themselves could overflow
    return _apply(Operation.MULTIPLY, large, _apply(Operation.SQRT, 1.0 + ratio * ratio))


def look_up(array: Floats, index: Traced) -> Traced:
    return Traced(index.graph, index.graph.take(array, [index.place])[0])


@cache
def _powers_of(base: int) -> tuple[int, Floats]:
    """The exponent of the least power that a float holds, and the nearest floats to them all."""
    least, most = math.ceil(math.log(5e-324, base)), int(1023.5 / math.log2(base))
    return least, np.array([float(Fraction(base) ** k) for k in range(least, most + 1)])


def _log_to_base(base: int) -> Callable[[Traced], Traced]:
    """Exact at the powers of the base, so that the floor of log10(1000) is 3."""

    def logarithm(x: Traced) -> Traced:
        least, powers = _powers_of(base)
        near = _apply(Operation.LOG, x) / math.log(base)
        whole = _apply(Operation.RINT, where(x > 0, near, 0.0)).clip(least, least + len(powers) - 1)
        return where(look_up(powers, whole - least) == x, _unsigned_zero(whole), near)

    return logarithm


# For x from 0 up, ndtr(-x) is exp(-x^2 / 2) t P(2t - 1), where t = 5 / (5 + x). P interpolates at Chebyshev's points,
# to 2e-16. Its coefficients run from the highest power down.
NORMAL_TAIL = (
    *(-1.6332385248857972e-10, -1.0074604252759712e-10, 1.8893655039354733e-09, 1.0031299879715714e-09),
    *(-1.356511062658231e-08, -7.163680103086447e-09, 8.68052518965955e-08, 6.621396143053724e-08),
    *(-5.538675742087709e-07, -7.955825281186485e-07, 3.3362198231726934e-06, 9.952354237958437e-06),
    *(-1.1875134657297732e-05, -0.000108979766180186, -0.00015957388189616128, 0.000598675347644644),
    *(0.004159013360188323, 0.013823727741762866, 0.033004073234068565, 0.06270663133424276),
    *(0.09906112319399536, 0.13307650057801154, 0.15383860995001258),
)


def _ndtr(x: Traced) -> Traced:
    t = 5.0 / (5.0 + abs(x))
    y, polynomial = 2.0 * t - 1.0, lift(x.graph, NORMAL_TAIL[0])
    for coefficient in NORMAL_TAIL[1:]:
        polynomial = polynomial * y + coefficient
    tail = polynomial * t * _apply(Operation.EXP, -0.5 * x * x)
    return where(x > 0, 1.0 - tail, tail)


# The functions that users call by name, which an error lists.
NAMED_UFUNCS: dict[str, Callable[..., Traced]] = {
    "absolute": lambda x: x if x.logical else _apply(Operation.ABSOLUTE, x),
    "ceil": lambda x: x if x.logical else -_apply(Operation.FLOOR, -x),
    "copysign": _number(Operation.COPY_SIGN),
    "cos": _number(Operation.COS),
    "exp": _number(Operation.EXP),
    "expm1": _number(Operation.EXPM1),
    "floor": _number(Operation.FLOOR),
    "hypot": _hypot,
    "isfinite": lambda x: abs(x) < np.inf,
    "isinf": lambda x: abs(x) == np.inf,
    "isnan": lambda x: x != x,
    "log": _number(Operation.LOG),
    "log1p": _number(Operation.LOG1P),
    "log2": _log_to_base(2),
    "log10": _log_to_base(10),
    "logaddexp": _logaddexp,
    "maximum": _number_or_condition(Operation.MAXIMUM, Operation.OR),
    "minimum": _number_or_condition(Operation.MINIMUM, Operation.AND),
    "rint": _number(Operation.RINT),
    "sign": lambda x: where(abs(x) > 0, _apply(Operation.COPY_SIGN, 1.0, x), abs(x)),
    "sin": _number(Operation.SIN),
    "sqrt": _number(Operation.SQRT),
    "square": lambda x: _apply(Operation.MULTIPLY, x, x),
    "tanh": _tanh,
    "trunc": _trunc,
}
SCIPY_UFUNCS: dict[str, Callable[..., Traced]] = {
    "expit": lambda x: 1.0 / (1.0 + _apply(Operation.EXP, -x)),
    "ndtr": _ndtr,
    "xlogy": lambda x, y: where((x == 0) & (y == y), 0.0, x * _apply(Operation.LOG, y)),
}
UFUNCS: dict[str, Callable[..., Traced]] = {
    **NAMED_UFUNCS,
    **SCIPY_UFUNCS,
    "add": _number_or_condition(Operation.ADD, Operation.OR),
    "subtract": _number(Operation.SUBTRACT),
    "multiply": _number_or_condition(Operation.MULTIPLY, Operation.AND),
    "divide": _number(Operation.DIVIDE),
    "floor_divide": _floor_divide,
    "remainder": _number(Operation.REMAINDER),
    "power": _power,
    "float_power": _power,
    "negative": lambda x: x * -1.0,
    "positive": lambda x: x,
    "reciprocal": lambda x: 1.0 / x,
    "fabs": _number(Operation.ABSOLUTE),
    "less": _condition(Operation.LESS),
    "less_equal": _condition(Operation.LESS_EQUAL),
    "greater": lambda a, b: _apply(Operation.LESS, b, a, logical=True),
    "greater_equal": lambda a, b: _apply(Operation.LESS_EQUAL, b, a, logical=True),
    "equal": _condition(Operation.EQUAL),
    "not_equal": _condition(Operation.NOT_EQUAL),
    "logical_and": _logical(Operation.AND),
    "logical_or": _logical(Operation.OR),
    "logical_xor": _logical(Operation.NOT_EQUAL),
    "logical_not": _logical_not,
    "bitwise_and": _logical(Operation.AND),
    "bitwise_or": _logical(Operation.OR),
    "bitwise_xor": _logical(Operation.NOT_EQUAL),
    "invert": _logical_not,
}
# Where integers differ from whole floats: they have no -0, and a division by 0 gives 0.
INTEGER_UFUNCS: dict[str, Callable[..., Traced]] = {
    "negative": lambda x: 0.0 - x,
    "multiply": lambda a, b: _unsigned_zero(a * b),
    "remainder": lambda a, b: where(b == 0, 0.0, _unsigned_zero(a % b)),
    "floor_divide": lambda a, b: where(b == 0, 0.0, _unsigned_zero((a - a % b) / b)),
}
