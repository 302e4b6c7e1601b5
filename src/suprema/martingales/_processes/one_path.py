"""One path of a process in plain Python. It defines what a step means, and the kernel is tested against it."""

import math
from functools import partial
from typing import Any

import numpy as np

from ..._core import checks
from ..._core.public import public
from ..._core.types import Seed
from ..._kernels.process import Operation
from .._laws.tables import Sampler
from .arrays import constant_array
from .functions import take_for_steps
from .generator import Shape
from .program import became_nan
from .starts import StartLike, Starts, Variable
from .state import State, Step, check_assignment, check_is_function, check_stop
from .values import Value


class _Entries(np.ndarray[Any, Any]):
    """A variable's array. An index without axes, as np.where gives, is a number to it, and so picks a view."""

    def __getitem__(self, key: Value) -> Value:
        return super().__getitem__(tuple(map(_as_number, key)) if isinstance(key, tuple) else _as_number(key))

    def __array_wrap__(self, array: Value, context: Value = None, return_scalar: bool = False, /) -> Value:
        return _as_number(super().__array_wrap__(array, context))


def _as_number(value: Value) -> Value:
    return np.asarray(value)[()] if isinstance(value, np.ndarray) and value.ndim == 0 else value


def _copy(variable: Variable, value: Value) -> Value:
    return _as_number(np.broadcast_to(value, variable.shape).astype(variable.dtype).view(_Entries))


def _draws(words: "np.random.SFC64", operation: Operation, law: Sampler, shape: Shape, *parameters: Value) -> Value:
    """Those that the kernel makes from the same stream."""
    from ...reference import martingales, variates  # here, since the twins load SciPy

    keys = words.random_raw(math.prod(shape))
    columns = [np.broadcast_to(each, shape).ravel() for each in parameters]
    if operation == Operation.DRAW:
        found = martingales.draws_from_words(law, keys)
    elif operation in (Operation.GAMMA, Operation.LOG_GAMMA):
        found = variates.gammas(law, keys, columns[0], logarithms=operation == Operation.LOG_GAMMA)
    else:
        found = variates.counts(keys, *columns)
    return found.reshape(shape)[()]


def _stored(variable: Variable, value: object) -> Value:
    """Numbers are NumPy's, since Python's ~True is -2. An array is copied, so that variables never share memory."""
    array = constant_array(value)
    check_assignment(variable, array)
    return _copy(variable, array) if variable.shape else _as_number(array)


@public
def run_path(step: Step, start: StartLike, max_steps: int, *, rng: Seed = None, path: int = 0) -> dict[str, Value]:
    """Run one path in plain Python, so that `print` and a debugger show real numbers.

    Parameters
    ----------
    step : callable
        One step, as for `simulate_process`. Here it is called once for each step, on NumPy's numbers and arrays.
    start : dict
        As for `simulate_process`.
    max_steps : int
        The path ends after this many steps, unless the step stops it sooner.
    :shared: rng
    path : int, default 0
        Which path of `simulate_process` to repeat, with the same `rng`: for instance, one that an error names. The
        draws are the same. Sums of arrays and functions such as `np.exp` may round differently, and integers are
        NumPy's, which overflow past 2^63 and have no negative powers.

    Returns
    -------
    dict
        The last value of each variable.

    Raises
    ------
    ValueError, IndexError
        If a variable becomes NaN, a parameter of `s.rng` is outside its range, or an index is outside its array.

    Examples
    --------
    >>> import suprema as sp
    >>> def double(s):
    ...     s.x = 2 * s.x
    ...     print(s.step, s.x)
    ...     return s.x > 5
    >>> last = sp.martingales.run_path(double, {"x": 1}, 10)
    1 2.0
    2 4.0
    3 8.0
    """
    from ...reference.streams import stream

    max_steps, path, starts = checks.count("max_steps", max_steps), checks.count("path", path, 0), Starts.read(start)
    check_is_function(step, "step")
    source = partial(_draws, stream(checks.draw_seed(rng), path))
    values: dict[str, Value] = starts.of_path(path)
    with take_for_steps(), np.errstate(all="ignore"):  # np.where computes both of its choices, also in the kernel
        for number in range(1, max_steps + 1):
            values = {each.name: _copy(each, values[each.name]) for each in starts.variables}
            returned = step(State(starts.variables, values, np.int64(number), _stored, source))
            check_stop(returned)
            for variable in starts.variables:
                if (is_nan := np.isnan(values[variable.name])).any():
                    raise became_nan(variable.labels()[is_nan.argmax()], f" at step {number}")
            if returned:
                break
    return {each.name: np.array(values[each.name], each.dtype)[()] for each in starts.variables}
