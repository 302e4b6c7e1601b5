"""The stand-in for an array of paths. NumPy hands it every operation, and it writes them into a graph."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, wraps
from typing import NoReturn, TypeAlias

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike, DTypeLike

from ..._core import checks
from ..._core.entries import as_float, real_number
from ..._kernels.process import Operation
from .program import Graph

Operand: TypeAlias = "Traced | float"

LARGEST_MULTIPLIED_POWER = 8  # up to here a few products are as accurate as the kernel's power, and far quicker
BOOL, INTEGER, FLOAT = np.dtype(np.bool_), np.dtype(np.int64), np.dtype(np.float64)
FIXED_LAWS = (
    "A law's parameters must be constants. For a location or a scale, write s.mean + s.scale * s.draw(Normal()), and "
    "for a coin, s.draw(scipy.stats.uniform()) < s.p. Neither serves for a shape, such as a Poisson rate: draw from "
    "a law for each of its values, and choose with np.where"
)


def _in_place(ufunc: np.ufunc) -> Callable[["Traced", object], "Traced"]:
    """`s.x += 1` makes a new value, so another name for the old one keeps it, as with Python's numbers."""

    def update(old: "Traced", other: object) -> "Traced":
        new = old.__array_ufunc__(ufunc, "__call__", old, other)
        if old.graph.value_of(new.place) is None:  # a constant is folded into its readers, so it would look unused
            old.update = new.place
        return new

    return update


class Traced(NDArrayOperatorsMixin):
    """One number for each path, not yet known.

    The kernel holds a float. `logical` and `integer` say that NumPy would hold bools or integers, whose arithmetic
    has rules of its own.
    """

    def __init__(self, graph: Graph, place: int, logical: bool = False, integer: bool = False):
        self.graph, self.place, self.logical, self.integer = graph, place, logical, integer
        self.update: int | None = None  # the node that += or the like made from this value

    @property
    def dtype(self) -> np.dtype[np.generic]:
        return BOOL if self.logical else INTEGER if self.integer else FLOAT

    def _as(self, dtype: np.dtype[np.generic]) -> "Traced":
        return Traced(self.graph, self.place, logical=dtype.kind == "b", integer=dtype.kind in "iu")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: object, **options: object) -> "Traced":
        name = _library_name(ufunc)
        if method != "__call__" or name not in UFUNCS:
            raise _unsupported(ufunc, method)
        if options:
            raise TypeError(f"np.{name} cannot take {', '.join(options)}= in a step; assign the result or use np.where")
        operands = [lift(self.graph, value) for value in inputs]
        dtype = _result_type(ufunc, *(x.dtype for x in operands))
        known = [self.graph.value_of(x.place) for x in operands]
        # The rules in the tables are written for floats, except where conditions give a condition.
        operands = [x._as(FLOAT) if x.integer or (x.logical and dtype.kind != "b") else x for x in operands]
        if dtype.kind == "i" and name in INTEGER_UFUNCS:
            result = INTEGER_UFUNCS[name](*operands)
        elif None in known:
            result = UFUNCS[name](*operands)
        else:
            with np.errstate(all="ignore"):
                numbers = (bool(value) if x.logical else value for x, value in zip(operands, known, strict=True))
                result = lift(self.graph, ufunc(*numbers))
        return result._as(dtype)

    def __array_function__(
        self, function: Callable[..., object], types: object, arguments: Sequence[object], options: dict[str, object]
    ) -> "Traced":
        name = _library_name(function)
        if name not in FUNCTIONS:
            raise _unsupported(function)
        return FUNCTIONS[name](*arguments, **options)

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

    def clip(self, min: "Operand | None" = None, max: "Operand | None" = None) -> "Traced":
        return _clip(self, min, max)

    def copy(self) -> "Traced":
        return lift(self.graph, self)._as(self.dtype)

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a step runs on many paths at once, so Python's if, while, and, or, not, min, max and a < x < b cannot "
            "test its values; use np.where(condition, a, b), the operators & | ~, np.minimum and np.maximum"
        )

    def __float__(self) -> NoReturn:
        raise TypeError(
            "a value in a step differs from path to path, so it is no Python number. Use NumPy's functions, not "
            f"math's, and look entries up with np.take(array, index). {FIXED_LAWS}"
        )

    __int__ = __index__ = __round__ = __floor__ = __ceil__ = __trunc__ = __float__

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise TypeError(
            "a value in a step cannot become an array, an array's index or a distribution's parameter. Keep a "
            f"variable for each component, and look entries up with np.take(array, index). {FIXED_LAWS}"
        )

    def __getitem__(self, *_: object) -> NoReturn:
        raise TypeError("a value in a step cannot be indexed or looped over; use np.where(condition, a, b)")

    __setitem__ = __len__ = __iter__ = __getitem__

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"a value in a step has no .{name}; use NumPy's elementwise functions on it")

    def __repr__(self) -> str:
        return f"<a traced {'condition' if self.logical else 'number'}>"


def lift(graph: Graph, value: object) -> Traced:
    """A traced value as it is, and a number as a constant."""
    if isinstance(value, Traced):
        if value.graph is not graph or graph.closed:
            raise ValueError("a value was kept from an earlier call of the step; keep what must last in the state")
        if value.update is not None:
            graph.passed_over.add(value.update)
        return value
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, bool | np.bool_):
        return Traced(graph, graph.constant(float(value)), logical=True)
    number = None if value is None else real_number(value)
    if number is None:
        raise TypeError(
            f"a step works with single real numbers, not {value!r:.60}. Put one number per path in start, keep a "
            "variable for each component of a vector, and look entries up with np.take(array, index)"
        )
    return Traced(graph, graph.constant(as_float(number)), integer=isinstance(number, int | np.integer))


def _library_name(function: Callable[..., object]) -> str | None:
    """Its name in NumPy or scipy.special. A user's own function may have such a name and do anything."""
    name = function.__name__
    if getattr(np, name, None) is function or getattr(sys.modules.get("scipy.special"), name, None) is function:
        return name
    return None


def _unsupported(function: Callable[..., object], method: str = "__call__") -> TypeError:
    name = function.__name__
    owner = "np." if getattr(np, name, None) is function else "the function "
    return TypeError(
        f"{owner}{name if method == '__call__' else f'{name}.{method}'} is not supported in a step. Build it from "
        "arithmetic, comparisons and these functions of NumPy's own, or tabulate it for np.take: "
        f"{', '.join(sorted({*NAMED_UFUNCS, *FUNCTIONS}))}"
    )


@cache
def _result_type(ufunc: np.ufunc, *dtypes: np.dtype[np.generic]) -> np.dtype[np.generic]:
    """What NumPy makes of arrays of these types, unless it refuses them or the kernel would not do the same."""
    name = ufunc.__name__
    if name.startswith(("bitwise", "invert")) and set(dtypes) != {BOOL}:
        raise TypeError(
            "& | ^ and ~ need conditions, not numbers. Put comparisons in brackets, as in (a > 0) & (b > 0), "
            "and start a true-or-false variable at False or True"
        )
    try:
        result: np.dtype[np.generic] = ufunc.resolve_dtypes((*dtypes, None))[-1]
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
    return lambda *operands: _apply(operation, *operands)


def _condition(operation: Operation) -> Callable[..., Traced]:
    return lambda *operands: _apply(operation, *operands, logical=True)


def _number_or_condition(on_numbers: Operation, on_conditions: Operation) -> Callable[..., Traced]:
    """In NumPy the sum of two bools is their `or`, and so on."""

    def function(*operands: Traced) -> Traced:
        logical = all(x.logical for x in operands)
        return _apply(on_conditions if logical else on_numbers, *operands, logical=logical)

    return function


def truth(x: Traced) -> Traced:
    return x if x.logical else _apply(Operation.NOT_EQUAL, x, 0.0, logical=True)


def _logical(operation: Operation) -> Callable[..., Traced]:
    return lambda a, b: _apply(operation, truth(a), truth(b), logical=True)


def _logical_not(x: Traced) -> Traced:
    return _apply(Operation.EQUAL, x, 0.0, logical=True)


def where(condition: object, yes: object = None, no: object = None) -> Traced:
    if yes is None or no is None:
        raise TypeError("np.where needs three arguments in a step: np.where(condition, a, b)")
    graph = next(x.graph for x in (condition, yes, no) if isinstance(x, Traced))
    a, b = lift(graph, yes), lift(graph, no)
    return _apply(Operation.WHERE, truth(lift(graph, condition)), a, b)._as(np.promote_types(a.dtype, b.dtype))


def _select(condlist: Sequence[Operand], choicelist: Sequence[Operand], default: Operand = 0) -> Traced:
    graph = next(x.graph for x in (*condlist, *choicelist, default) if isinstance(x, Traced))
    result = lift(graph, default)
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        result = where(condition, choice, result)
    return result


def _clip(
    a: Operand,
    a_min: "Operand | None" = None,
    a_max: "Operand | None" = None,
    *,
    min: "Operand | None" = None,
    max: "Operand | None" = None,
) -> Traced:
    result = lift(next(x.graph for x in (a, a_min, a_max, min, max) if isinstance(x, Traced)), a)
    for ufunc, limits in ((np.maximum, (a_min, min)), (np.minimum, (a_max, max))):
        for limit in limits:
            if limit is not None:
                result = result.__array_ufunc__(ufunc, "__call__", result, limit)
    return result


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


def _round(a: Traced, decimals: int = 0) -> Traced:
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


def _take(a: ArrayLike, indices: Traced, axis: int | None = None, *, mode: str = "raise") -> Traced:
    array = checks.reals("the array of np.take", a, finite=False)
    if array.ndim == 0 or array.size == 0 or (axis is not None and array.ndim > 1):
        raise ValueError(f"np.take needs a 1-D array with entries in a step, not one of shape {array.shape}")
    if checks.choice("mode", mode, ("raise", "clip", "wrap")) == "clip":
        indices = indices.clip(0, array.size - 1)
    elif mode == "wrap":
        indices = indices % array.size
    graph = indices.graph
    return Traced(graph, graph.take(array.ravel(), lift(graph, indices).place))._as(np.asarray(a).dtype)


def _filled(value: float) -> Callable[..., Traced]:
    return lambda model: lift(model.graph, value)._as(model.dtype)


# The functions that users call by name, which an error lists.
NAMED_UFUNCS: dict[str, Callable[..., Traced]] = {
    "absolute": lambda x: x if x.logical else _apply(Operation.ABSOLUTE, x),
    "ceil": lambda x: x if x.logical else -_apply(Operation.FLOOR, -x),
    "copysign": _number(Operation.COPY_SIGN),
    "exp": _number(Operation.EXP),
    "expm1": _number(Operation.EXPM1),
    "floor": _number(Operation.FLOOR),
    "hypot": _hypot,
    "isfinite": lambda x: abs(x) < np.inf,
    "isinf": lambda x: abs(x) == np.inf,
    "isnan": lambda x: x != x,
    "log": _number(Operation.LOG),
    "log1p": _number(Operation.LOG1P),
    "logaddexp": _logaddexp,
    "maximum": _number_or_condition(Operation.MAXIMUM, Operation.OR),
    "minimum": _number_or_condition(Operation.MINIMUM, Operation.AND),
    "rint": _number(Operation.RINT),
    "sign": lambda x: where(abs(x) > 0, _apply(Operation.COPY_SIGN, 1.0, x), abs(x)),
    "sqrt": _number(Operation.SQRT),
    "square": lambda x: _apply(Operation.MULTIPLY, x, x),
    "tanh": _tanh,
    "trunc": _trunc,
}
UFUNCS: dict[str, Callable[..., Traced]] = {
    **NAMED_UFUNCS,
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
    "expit": lambda x: 1.0 / (1.0 + _apply(Operation.EXP, -x)),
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
FUNCTIONS: dict[str, Callable[..., Traced]] = {
    "clip": _clip,
    "ones_like": _filled(1.0),
    "round": _round,
    "select": _select,
    "where": where,
    "zeros_like": _filled(0.0),
}

_replacing_take = threading.RLock()


def _renew_lock() -> None:
    """The thread that held it is not in a forked child. If that thread's wrapper stays, it does no harm."""
    global _replacing_take
    _replacing_take = threading.RLock()


os.register_at_fork(after_in_child=_renew_lock)


@contextmanager
def take_traced() -> Iterator[None]:
    """Let `np.take` see a traced index.

    NumPy offers `take` to the array's type alone, never to the index's, so for as long as a step is being traced the
    name stands for a wrapper. It passes every other call on, so other threads see no difference.
    """
    with _replacing_take:
        original: Callable[..., object] = np.take

        @wraps(original)
        def take(a: ArrayLike, indices: object, *arguments: object, **options: object) -> object:
            chosen: Callable[..., object] = _take if isinstance(indices, Traced) else original
            return chosen(a, indices, *arguments, **options)

        vars(np)["take"] = take
        try:
            yield
        finally:
            vars(np)["take"] = original
