"""The variables of a process, and their first values. The kernel has a variable for each entry of an array."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ..._core import checks, types
from ..._core.containers import read_dense
from ..._core.labels import aligned, index_of, is_dict, is_instance, positions
from ..._core.public import public
from ..._core.types import Floats, Foreign
from .graph import check_size
from .values import BOOL, FLOAT, DType

RESERVED = ("draw", "step")


@public
@dataclass(frozen=True, eq=False)
class Array:
    """In `start`, a variable that is an array on each path. It keeps its shape.

    Parameters
    ----------
    values : array
        The first value, of any shape. If it holds True and False, so does the variable; otherwise it holds floats.
    per_path : bool, default False
        Whether the first axis of `values` has a start for each path. By default all paths start alike.

    Raises
    ------
    TypeError
        If `per_path` is not True or False. The call that is given `values` checks them.

    Examples
    --------
    >>> import suprema as sp
    >>> def tally(s):
    ...     s.counts[s.step % 3] += 1
    >>> sp.simulate_process(tally, {"counts": sp.martingales.Array([0, 0, 0])}, 4, 1).state["counts"]
    array([[1., 2., 1.]])
    """

    values: ArrayLike
    per_path: bool = False

    def __post_init__(self) -> None:
        checks.flag("per_path", self.per_path)


StartLike: TypeAlias = Mapping[str, ArrayLike | Array]


def entry_labels(name: str, shape: tuple[int, ...]) -> list[str]:
    return [f"{name}{list(at)}" for at in np.ndindex(shape)] if shape else [name]


class Variable(NamedTuple):
    """`entries` are its numbers among the kernel's variables."""

    name: str
    logical: bool
    shape: tuple[int, ...]
    entries: range

    @property
    def dtype(self) -> DType:
        return BOOL if self.logical else FLOAT

    @property
    def span(self) -> slice:
        return slice(self.entries.start, self.entries.stop)

    def labels(self) -> list[str]:
        return entry_labels(self.name, self.shape)

    def as_start(self, entries: Floats) -> ArrayLike | Array:
        values = entries.reshape(self.shape).astype(self.dtype)
        return Array(values) if self.shape else values

    def from_rows(self, rows: Floats) -> types.Array:
        """From a row for each entry, to the variable's own axes after the others."""
        array = np.moveaxis(rows, 0, -1).reshape(*rows.shape[1:], *self.shape)
        return array != 0 if self.logical else array


def laid_out(names: tuple[str, ...], logical: tuple[bool, ...], shapes: tuple[tuple[int, ...], ...]) -> list[Variable]:
    ends = list(accumulate(map(math.prod, shapes), initial=0))
    check_size(ends[-1])
    entries = [range(*pair) for pair in pairwise(ends)]
    return [Variable(*fields) for fields in zip(names, logical, shapes, entries, strict=True)]


def labels_of(variables: list[Variable]) -> tuple[str, ...]:
    return tuple(label for variable in variables for label in variable.labels())


@dataclass(frozen=True)
class Starts:
    """Each of `values` has its variable's shape, if all paths share it, or a first axis more, for the paths.

    `index` labels the paths, if given.
    """

    variables: list[Variable]
    values: tuple[Floats, ...]
    index: Foreign = None

    @classmethod
    def read(cls, start: StartLike) -> "Starts":
        if not (is_dict(start) or is_instance(start, "pandas", "DataFrame")):
            raise TypeError(f'start must be a dict of the variables\' first values, like {{"x": 0}}, not {start!r:.60}')
        given = dict(start.items())
        if not given:
            raise ValueError('start must name at least one variable, as in {"x": 0}')
        arrays = {name: value for name, value in given.items() if isinstance(value, Array)}
        shared = {name: array.values for name, array in arrays.items() if not array.per_path}
        # The labels of a shared array name its entries, not the paths.
        by_path = {name: arrays[name].values if name in arrays else given[name] for name in given if name not in shared}
        in_order = aligned(by_path, by_path, "the series in start") | _entries_aligned(shared)
        logical, shapes, values = [], [], []
        for name in given:
            if not isinstance(name, str):
                raise TypeError(f"the names in start must be strings, not {name!r:.60}")
            if name in RESERVED or name.startswith("__"):
                raise ValueError(f"start cannot have a variable {name!r}, since s.{name} is taken; rename it")
            array = checks.reals(f"start[{name!r}]", in_order[name], finite=False)
            shape = array.shape if name in shared else array.shape[1:]
            if shape and name not in arrays:
                raise ValueError(
                    f"start[{name!r}] must be a number or one per path, not shape {array.shape}. For an array on each "
                    "path write sp.martingales.Array(values), with per_path=True if the first axis is the path"
                )
            if name in arrays and not (shape and all(shape)):
                raise ValueError(f"the Array in start[{name!r}] must give each path an axis with entries, not {shape}")
            logical.append(read_dense(in_order[name], name).dtype == np.bool_)
            shapes.append(shape)
            values.append(array)
        return cls(laid_out(tuple(given), tuple(logical), tuple(shapes)), tuple(values), index_of(by_path))

    def _per_path(self) -> dict[str, Floats]:
        pairs = zip(self.variables, self.values, strict=True)
        return {variable.name: array for variable, array in pairs if array.ndim > len(variable.shape)}

    def check_count(self, n_paths: int) -> None:
        for name, array in self._per_path().items():
            if len(array) != n_paths:
                raise ValueError(
                    f"start[{name!r}] must be one number, or one for each of the {n_paths:,} paths, not {len(array):,} "
                    "values. For a vector on each path, write sp.martingales.Array(values)"
                )

    def shared(self) -> Floats:
        """The first value of each entry, where the paths must be alike."""
        for name in self._per_path():
            raise ValueError(
                f"start[{name!r}] must be one number, or one Array for all paths; "
                "for a random start, draw it where s.step == 1"
            )
        return np.array(self.part(0, 1))

    def in_order(self, variables: list[Variable]) -> "Starts":
        """For a process that was traced earlier, with those variables."""
        names = [[variable.name for variable in each] for each in (self.variables, variables)]
        order = positions(names[0], names[1], "start and the traced process")
        places = list(range(len(variables))) if order is None else order.tolist()
        for (name, logical, shape, _), k in zip(variables, places, strict=True):
            if self.variables[k].shape != shape:
                raise ValueError(f"start[{name!r}] must have the shape {shape}, as it had when the process was traced")
            if logical and not np.isin(self.values[k], (0, 1)).all():
                raise ValueError(f"start[{name!r}] must be True or False, as it was when the process was traced")
        return Starts(variables, tuple(self.values[k] for k in places), self.index)

    def of_path(self, path: int) -> dict[str, Floats]:
        values = {variable.name: array for variable, array in zip(self.variables, self.values, strict=True)}
        for name, array in self._per_path().items():
            if path >= len(array):
                raise ValueError(f"start[{name!r}] has values for {len(array):,} paths, so there is no path {path:,}")
            values[name] = array[path]
        return values

    def part(self, first: int, count: int) -> list[Floats]:
        """For each entry, one number or one for each of those paths."""
        columns: list[Floats] = []
        for variable, array in zip(self.variables, self.values, strict=True):
            is_shared = array.ndim == len(variable.shape)
            columns.extend(array.ravel() if is_shared else array[first : first + count].reshape(count, -1).T)
        return columns


def _entries_aligned(shared: dict[str, Foreign]) -> dict[str, Foreign]:
    """Arrays whose entries have the same labels, such as the weights and prices of some assets, in one order."""
    models: dict[frozenset[object], Foreign] = {}
    found = dict(shared)
    for name, values in shared.items():
        if is_instance(values, "pandas", "Series"):
            found[name] = aligned(values, models.setdefault(frozenset(values.index), values), "the arrays in start")
    return found
