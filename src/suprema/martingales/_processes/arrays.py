"""The stand-in for an array in a step. It holds a node for each entry, so NumPy supplies broadcasting and views."""

import math
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ..._core.containers import read_dense
from ..._core.types import Floats, Indices
from ..._kernels.process import Operation
from .graph import Check, Graph, check_size
from .values import (
    BOOL,
    FLOAT,
    INTEGER,
    SINGLE_NUMBERS,
    DType,
    StandIn,
    Traced,
    Value,
    are_numbers,
    check_current,
    lift,
    typed,
)

# Those of NumPy's methods that only call the function of the same name.
METHODS = (
    *("all", "any", "argmax", "argmin", "clip", "cumprod", "cumsum", "diagonal", "dot", "max", "mean", "min"),
    *("prod", "ravel", "repeat", "round", "squeeze", "std", "sum", "swapaxes", "trace", "var"),
)
MASK_CURE = (
    "a condition picks a different number of entries on each path. In place of x[mask] += 1 write x += mask or "
    "x = np.where(mask, x + 1, x), and in place of x[mask].sum(), np.where(mask, x, 0).sum()"
)


class Row(NamedTuple):
    """That an array with these `cells` is the row at `position` of a constant matrix."""

    matrix: Floats
    position: Traced
    cells: Indices


class TracedArray(StandIn):
    """An array of a fixed shape for each path, not yet known.

    `cells` holds the node of each entry, and a view shares them with its parent. A view through a traced index keeps
    every entry that the index could name: `cells` then has an extra leading axis for each of `choices`, which says
    for each position on that axis whether it is the one.
    """

    def __init__(self, graph: Graph, cells: Indices, dtype: DType, choices: tuple[list[int], ...] = ()):
        self.graph, self.cells, self.dtype, self.choices = graph, cells, dtype, choices
        self.row: Row | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.cells.shape[len(self.choices) :]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def read(self) -> Indices:
        """The node of each entry. It may be `cells` itself."""
        cells = self.cells
        for conditions in self.choices:
            chosen = cells[-1]
            for condition, entries in zip(conditions[:-1], cells[:-1], strict=True):
                chosen = self._where(condition, entries, chosen)
            cells = np.asarray(chosen)
        return cells

    def write(self, value: Value) -> None:
        """As ``self[...] = value``."""
        if not self.cells.flags.writeable:
            raise TypeError("this array is read-only, as the state is outside the step; change its .copy()")
        new = np.empty(self.shape, np.intp)
        new[...] = as_array(self.graph, value).astype(self.dtype).cells
        if not self.choices:
            self.cells[...] = new
            return
        for position in np.ndindex(self.cells.shape[: len(self.choices)]):
            conditions = (each[k] for each, k in zip(self.choices, position, strict=True))
            chosen = reduce(partial(self.graph.apply, Operation.AND), conditions)
            self.cells[position] = self._where(chosen, new, self.cells[position])

    def _where(self, condition: int, yes: Indices, no: Indices) -> Indices:
        pairs = zip(yes.ravel().tolist(), no.ravel().tolist(), strict=True)
        places = [a if a == b else self.graph.apply(Operation.WHERE, condition, a, b) for a, b in pairs]
        return np.array(places, np.intp).reshape(yes.shape)

    def _view(self, cells: Indices) -> "TracedArray":
        return TracedArray(self.graph, cells, self.dtype, self.choices)

    def rearranged(self, function: Callable[[Indices], Indices]) -> Value:
        """What a function that only moves entries makes of this array: a view if it gives one."""
        if not self.choices:
            return unwrapped(self._view(np.asarray(function(self.cells))))
        # Find what it does to the entries of the first choice, and do the same to those of every other.
        n_leading = len(self.choices)
        first = self.cells[(0,) * n_leading]
        moved = np.asarray(function(first))
        if not np.may_share_memory(moved, first):
            return self.copy().rearranged(function)
        shape, strides = self.cells.shape[:n_leading] + moved.shape, self.cells.strides[:n_leading] + moved.strides
        return unwrapped(self._view(np.lib.stride_tricks.as_strided(moved, shape, strides)))

    def picked(self, axis: int, index: Traced) -> "TracedArray":
        """The view at a traced position on one axis."""
        size, graph = self.shape[axis], self.graph
        message = f"an array of length {size} got the index {{value}}{{place}}; it must be whole, from {-size} up"
        graph.check(Check(Operation.CHECK_INDEX, -size, size - 1, f"{message} to {size - 1}"), index.place)
        position = np.where(index < 0, index + size, index)
        conditions = [(position == k).place for k in range(size)]
        cells = np.moveaxis(self.cells, len(self.choices) + axis, len(self.choices))
        return TracedArray(graph, cells, self.dtype, (*self.choices, conditions))

    def _after_traced_indices(self, key: object) -> tuple["TracedArray", tuple[Value, ...]]:
        """The view that the traced numbers in a key pick, and the rest of the key."""
        parts = key if isinstance(key, tuple) else (key,)
        if any(isinstance(part, slice) and graph_of([part.start, part.stop, part.step]) for part in parts):
            raise TypeError("shapes are fixed, so in place of x[:k].sum() write (x * (np.arange(len(x)) < k)).sum()")
        traced = [k for k, part in enumerate(parts) if isinstance(part, StandIn)]
        if not traced:
            return self, parts
        if any(parts[k].dtype != INTEGER for k in traced):
            raise TypeError("an index must be an integer, and variables hold floats; write s.w[s.k.astype(int)]")
        if not all(isinstance(part, Traced) or _is_basic(part) for part in parts):
            raise TypeError("an array of indices cannot share its brackets with a traced index; write x[i][columns]")
        np.empty(self.shape, np.bool_)[tuple(0 if k in traced else part for k, part in enumerate(parts))]  # may raise
        view = self
        for k in reversed(traced):  # so that the axes before it keep their numbers
            takes_axis = [part is not None and part is not Ellipsis for part in parts]
            from_end = any(part is Ellipsis for part in parts[:k])
            axis = self.ndim - sum(takes_axis[k:]) if from_end else sum(takes_axis[:k])
            view = view.picked(axis, lift(self.graph, parts[k]))
        return view, tuple(part for k, part in enumerate(parts) if k not in traced)

    def _basic_view(self, parts: tuple[Value, ...]) -> "TracedArray":
        ellipsis = () if any(part is Ellipsis for part in parts) else (...,)  # keeps a single entry a view
        return self._view(self.cells[(*[slice(None)] * len(self.choices), *parts, *ellipsis)])

    def __getitem__(self, key: Value) -> Value:
        if isinstance(key, Traced | TracedArray) and key.dtype == BOOL:
            raise TypeError(MASK_CURE)
        if isinstance(key, TracedArray):
            check_size(key.size * self.size)
            return np.stack([self[index] for index in key.ravel()]).reshape(key.shape + self.shape[1:])
        view, parts = self._after_traced_indices(key)
        if all(map(_is_basic, parts)):
            return unwrapped(view._basic_view(parts))
        return unwrapped(TracedArray(self.graph, np.asarray(self.read()[parts]), self.dtype))

    def __setitem__(self, key: Value, value: Value) -> None:
        if isinstance(key, Traced | TracedArray) and key.dtype == BOOL:
            if key.shape != self.shape[: key.ndim] or as_array(self.graph, value).ndim > self.ndim - key.ndim:
                raise TypeError(MASK_CURE)
            mask = as_array(self.graph, key).reshape(key.shape + (1,) * (self.ndim - key.ndim))
            self.write(np.where(mask, value, self))
        elif isinstance(key, TracedArray):
            check_size(key.size * self.size)
            rows: Value = np.broadcast_to(as_array(self.graph, value).copy(), key.shape + self.shape[1:])
            for index, row in zip(key.flatten(), rows.reshape(key.size, *self.shape[1:]), strict=True):
                self[index] = row
        else:
            view, parts = self._after_traced_indices(key)
            if all(map(_is_basic, parts)):
                view._basic_view(parts).write(value)
            else:
                changed = self.copy()
                changed.cells[parts] = as_array(self.graph, value).astype(self.dtype).cells
                self.write(changed)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Value]:
        return (self[k] for k in range(len(self)))

    def entries(self) -> list[Traced]:
        return [typed(self.graph, place, self.dtype) for place in self.read().ravel().tolist()]

    def copy(self) -> "TracedArray":
        return TracedArray(self.graph, self.read().copy(), self.dtype)

    def astype(self, dtype: DTypeLike) -> "TracedArray":
        if np.dtype(dtype) == self.dtype:
            return self.copy()
        return as_array(self.graph, elementwise(self.graph, lambda x: x.astype(dtype), self))

    def reshape(self, *shape: Value) -> Value:
        return self.rearranged(lambda cells: cells.reshape(*shape))

    def transpose(self, *axes: Value) -> Value:
        return self.rearranged(lambda cells: cells.transpose(*axes))

    T = property(transpose)

    def flatten(self) -> Value:
        return self.copy().reshape(-1)

    def fill(self, value: Value) -> None:
        self.write(lift(self.graph, value))

    def sort(self, axis: int = -1) -> None:
        self.write(np.sort(self, axis))

    def __getattr__(self, name: str) -> Value:
        if name not in METHODS:
            raise AttributeError(f"an array in a step has no .{name}; its methods include {', '.join(METHODS)}")
        return partial(getattr(np, name), self)

    def __repr__(self) -> str:
        return f"<a traced array of shape {self.shape}>"


def _is_basic(part: object) -> bool:
    """Whether this part of a key gives a view."""
    return part is None or part is Ellipsis or (isinstance(part, slice | int | np.integer) and type(part) is not bool)


def unwrapped(array: TracedArray) -> Value:
    """An array without axes is a number, as NumPy's indexing and ufuncs have it."""
    return array if array.ndim else typed(array.graph, int(array.read()), array.dtype)


def graph_of(value: object) -> Graph | None:
    """That of a traced value, or of the first in a nested list. None for constants."""
    if isinstance(value, list | tuple):
        return next(filter(None, map(graph_of, value)), None)
    return value.graph if isinstance(value, StandIn) else None


def constant_array(value: object) -> Value:
    """As bools, integers or floats."""
    if value is None or isinstance(value, str | bytes | dict | set):
        raise TypeError(f"a step works with real numbers and arrays of them, not {value!r:.60}")
    array = read_dense(value, "an array in the step")
    return array.astype({"b": BOOL, "i": INTEGER, "u": INTEGER}.get(array.dtype.kind, FLOAT), copy=False)


def as_array(graph: Graph, value: object) -> TracedArray:
    """Any number, array or nested list. A traced array is given back as it is."""
    if isinstance(value, TracedArray):
        check_current(graph, value)
        return value
    if isinstance(value, SINGLE_NUMBERS):
        number = lift(graph, value)
        return TracedArray(graph, np.array(number.place, np.intp), number.dtype)
    if isinstance(value, list | tuple) and graph_of(value):
        parts = [as_array(graph, each) for each in value]
        return TracedArray(graph, np.stack([part.read() for part in parts]), np.result_type(*(x.dtype for x in parts)))
    array = constant_array(value)
    check_size(array.size)
    places = [graph.constant(number) for number in array.ravel().tolist()]
    return TracedArray(graph, np.array(places, np.intp).reshape(array.shape), array.dtype)


def elementwise(graph: Graph, function: Callable[..., Traced], *operands: object) -> Value:
    """A function of traced numbers, with NumPy's broadcasting."""
    if are_numbers(operands):
        return function(*[lift(graph, operand) for operand in operands])
    arrays = [as_array(graph, operand) for operand in operands]
    cells = np.broadcast_arrays(*(array.read() for array in arrays))
    check_size(cells[0].size)
    columns = [TracedArray(graph, each, array.dtype).entries() for each, array in zip(cells, arrays, strict=True)]
    results = list(map(function, *columns))
    # An empty result has a type too.
    dtype = (results[0] if results else function(*(lift(graph, 1)._as(array.dtype) for array in arrays))).dtype
    return unwrapped(TracedArray(graph, np.array([x.place for x in results], np.intp).reshape(cells[0].shape), dtype))
