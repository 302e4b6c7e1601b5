"""What a step is given, whether it is being traced or run in plain Python."""

import inspect
import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ..._core.public import public
from ..._core.types import Foreign
from ..._kernels.process import Operation
from .._laws.laws import Law, sampler_of
from .._laws.tables import Sampler
from .arrays import graph_of
from .generator import Size, Source, StepGenerator, shape_of
from .starts import RESERVED, Variable
from .values import FIXED_LAWS, StandIn, Value

Step: TypeAlias = Callable[["State"], object]

SHIFT_ROUNDING = 1e-12  # in standard deviations: a mean that was meant to be 0 may be computed as this
LAW_EFFORT = 40  # in operations: to make a law, or to find the table of one of SciPy's


def _scale_of(law: Law) -> float:
    return math.sqrt(law.variance) if math.isfinite(law.variance) else 1.0


@public
class State:
    """What a step is given. Each variable of `start` is an attribute, ``s.x``, and an item, ``s["x"]``.

    Write the step for one path: a variable is a number, or an array if it starts as an `Array`. A number changes only
    when it is assigned to, as in ``s.x = s.x + 1`` or ``s.x += 1``; after ``y = s.x``, ``y += 1`` changes ``y`` alone.
    An array also changes in place, as in NumPy, and assigning one stores a copy.

    `s.step` counts the steps from 1. `s.rng` has the common methods of `numpy.random.Generator`, whose parameters may
    depend on the state, and `s.draw(law)` draws from any law with fixed parameters.

    Examples
    --------
    >>> import suprema as sp
    >>> def count(s):
    ...     s.total = s.total + s.step
    >>> sp.simulate_process(count, {"total": 0}, 4, 1).state["total"]
    array([10.])
    """

    __slots__ = ("__source", "__step", "__stored", "__values", "__variables")

    def __init__(
        self,
        variables: list[Variable],
        values: dict[str, Value],
        step: Value,
        stored: Callable[[Variable, object], Value],
        source: Source,
    ):
        fields = source, step, stored, values, {variable.name: variable for variable in variables}
        for slot, value in zip(self.__slots__, fields, strict=True):
            object.__setattr__(self, f"_State{slot}", value)

    @property
    def step(self) -> Value:
        """The number of this step, counted from 1."""
        return self.__step.copy()

    def draw(self, law: Law | Foreign, size: Size = None) -> Value:
        """A fresh random number, or an array of them.

        Parameters
        ----------
        law : Law or scipy.stats distribution
            What to draw from. A `scipy.stats` distribution is drawn as it is, with no centring.
            ``scipy.stats.uniform()`` is uniform on [0, 1], and ``Uniform()`` on [-1, 1].
        size : int or tuple, optional
            The shape of an array of independent draws.
        """
        if graph_of([*getattr(law, "args", ()), *getattr(law, "kwds", {}).values()]):
            raise TypeError(f"s.draw was given a law that depends on the state. {FIXED_LAWS}")
        if isinstance(law, Law) and abs(law.shift) > SHIFT_ROUNDING * _scale_of(law):
            raise ValueError(
                f"{law!r} was centred, so its draws are {law.shift:g} below the values given. To draw those, pass "
                "Discrete(values, probabilities, centred=False) or a scipy.stats distribution"
            )
        if isinstance(self.__step, StandIn) and not isinstance(law, Law | Sampler):
            self.__step.graph.effort += LAW_EFFORT
        return self.__source(Operation.DRAW, law if isinstance(law, Sampler) else sampler_of(law), shape_of(size))

    def __getattr__(self, name: str) -> Value:
        if name in self.__values:
            return self.__values[name]
        if name == "rng":
            return StepGenerator(self.__source)
        raise AttributeError(f"the state has no variable {name!r}; give it a first value in start")

    def __setattr__(self, name: str, value: object) -> None:
        if name not in self.__values:
            if name in (*RESERVED, "rng"):
                raise AttributeError(f"s.{name} cannot be assigned to; keep a variable of your own in start")
            raise AttributeError(f"the state has no variable {name!r}; give it a first value in start")
        if value is not self.__values[name]:  # after s.w += 1, the views of s.w must still be its views
            self.__values[name] = self.__stored(self.__variables[name], value)

    __getitem__, __setitem__ = __getattr__, __setattr__

    def __repr__(self) -> str:
        return f"State(step={self.__step}, {', '.join(f'{name}={value}' for name, value in self.__values.items())})"


def check_is_function(function: object, role: str) -> None:
    is_lazy = inspect.isgeneratorfunction(function) or inspect.iscoroutinefunction(function)
    if not callable(function) or is_lazy or inspect.isclass(function):
        raise TypeError(f"{role} must be a plain function of the state, not {function!r:.60}")


def check_assignment(variable: Variable, array: Value) -> None:
    name, shape = variable.name, variable.shape
    if variable.logical and array.dtype != np.bool_:
        raise TypeError(f"{name!r} starts as True or False, but is assigned a number; start it at 0 or 1")
    if array.shape and (
        array.ndim > len(shape) or any(k not in (1, n) for k, n in zip(array.shape[::-1], shape[::-1], strict=False))
    ):
        cure = "shapes are fixed" if shape else "to keep an array, start it as sp.martingales.Array(values)"
        raise ValueError(f"{name!r} has the shape {shape}, but is assigned an array of shape {array.shape}; {cure}")


def check_stop(returned: Value) -> None:
    if returned is None or isinstance(returned, bool):
        return
    if not isinstance(returned, StandIn | np.ndarray | np.generic) or getattr(returned, "dtype", None) != np.bool_:
        raise TypeError(
            "step must return a condition that stops the path, such as s.x > 4, or nothing; "
            "to change a variable, assign to it"
        )
    if np.ndim(returned):
        raise TypeError("step must return one condition, not an array of them; use .any() or .all()")
