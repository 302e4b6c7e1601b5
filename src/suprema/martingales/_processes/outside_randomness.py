"""Noticing a step that draws its own random numbers. Tracing would freeze them into constants."""

import dis
import inspect
import pickle
import random
import sys
from collections import ChainMap, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from types import CodeType, FrameType, FunctionType, MethodType, ModuleType

import numpy as np

# The search for generators is a courtesy: beyond its reach, traces that differ still give the step away.
MOST_OBJECTS, MOST_ITEMS, DEEPEST = 2_000, 100, 5
CURE = "which would be frozen into one value for every path and step; draw in the step, with s.rng or s.draw(law)"
KINDS = (np.random.Generator, np.random.RandomState, np.random.BitGenerator, random.Random)
UNKNOWN = object()


def _names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _referred_to(holder: object) -> list[object]:
    if isinstance(holder, FunctionType):
        found = [holder.__globals__.get(name) for name in sorted(_names_in(holder.__code__))]
        for cell in holder.__closure__ or ():
            try:
                found.append(cell.cell_contents)
            except ValueError:  # a variable that has no value yet
                continue
        return [*found, holder.__defaults__, holder.__kwdefaults__]
    if isinstance(holder, MethodType):
        return [holder.__self__, holder.__func__]
    if isinstance(holder, partial):
        return [holder.func, holder.args, holder.keywords]
    if isinstance(holder, dict | list | tuple):
        return list(islice(holder.values() if isinstance(holder, dict) else holder, MOST_ITEMS))
    if isinstance(holder, ModuleType | type):
        return []
    if type(holder).__name__ in ("builtin_function_or_method", "cython_function_or_method"):
        return [getattr(holder, "__self__", None)]
    attributes = vars(holder) if type(holder).__dictoffset__ else {}
    return [*islice(attributes.values(), MOST_ITEMS), type(holder).__call__ if callable(holder) else None]


def _reached_from(function: object) -> list[object]:
    """A function's globals, closure and defaults, and what those hold."""
    seen = {id(function): function}
    waiting = deque([(function, 0)])
    while waiting and len(seen) < MOST_OBJECTS:
        holder, depth = waiting.popleft()
        for held in _referred_to(holder):
            if id(held) not in seen:
                seen[id(held)] = held
                if depth < DEEPEST and not isinstance(held, KINDS):
                    waiting.append((held, depth + 1))
    return list(seen.values())


def _owner(method: object) -> object:
    return getattr(method, "__self__", None) if inspect.isroutine(method) else None


def _state_of(generator: object) -> object:
    if generator is _owner(np.random.random):
        # Another thread may have it. In a forked child that thread is gone, and reading the state would wait forever.
        lock = np.random.mtrand.get_bit_generator().lock
        if not lock.acquire(blocking=False):
            return object()
        lock.release()
    return pickle.dumps(generator)


def _frames_run_by(call: Callable[[], object]) -> list[FrameType]:
    """Those of this thread alone."""
    frames: list[FrameType] = []
    debugger = sys.gettrace()
    sys.settrace(lambda frame, *_: frames.append(frame))
    try:
        with suppress(Exception):  # the traces that are compared report this
            call()
    finally:
        sys.settrace(debugger)
    return frames


def _looked_up(frame: FrameType) -> Iterator[tuple[str, object]]:
    """Each name in a frame's code, and what it stands for: `random`, `normal` and so on, in `np.random.normal`."""
    scope, value = ChainMap(dict(frame.f_locals), frame.f_globals), UNKNOWN
    for instruction in dis.get_instructions(frame.f_code):
        operation, name = instruction.opname, instruction.argval
        if operation in ("LOAD_ATTR", "LOAD_METHOD"):
            is_plain = isinstance(value, (ModuleType, *KINDS))  # anything else may have properties, which run code
            value = (getattr if is_plain else inspect.getattr_static)(value, name, UNKNOWN)
            if inspect.isdatadescriptor(value):
                value = UNKNOWN
            yield name, value
        elif "LOAD_" in operation and instruction.opcode not in dis.hasconst:
            for each in name if isinstance(name, tuple) else [name]:  # one instruction may load two names
                value = scope.get(each, UNKNOWN)
                yield "", value
        elif operation != "EXTENDED_ARG":
            value = UNKNOWN


@contextmanager
def refusing_outside_draws(function: object, role: str, call: Callable[[], object]) -> Iterator[None]:
    """Raise if `function` moves on a global generator, or one that it refers to, while the body runs.

    Any thread may have moved a generator. So `call` then runs the function once more, and it takes the blame only if
    the code that it ran could call that generator.
    """
    reached = _reached_from(function)
    shared = {
        _owner(np.random.random): "numpy.random's global generator",
        _owner(random.random): "Python's random module",
    }
    own = [x for x in reached if isinstance(x, KINDS) and not isinstance(x, random.SystemRandom)]  # that has no state
    before = {generator: _state_of(generator) for generator in (*shared, *own)}
    yield
    moved = [generator for generator, state in before.items() if _state_of(generator) != state]
    if not moved:
        return
    frames = {frame.f_code: frame for frame in _frames_run_by(call)}
    looked_up = [pair for frame in frames.values() for pair in _looked_up(frame)]
    owners = [_owner(value) for value in (*reached, *(value for _, value in looked_up))]
    called = [owner for owner in owners if isinstance(owner, KINDS)]
    called += [owner.bit_generator for owner in called if isinstance(owner, np.random.Generator)]
    # Such as `normal` in `generators[k].normal()`, which may be a method of any generator that the function holds.
    unplaced = {name for name, value in looked_up if value is UNKNOWN and not name.startswith("_")}
    for generator in moved:
        if generator in called or (generator not in shared and unplaced.intersection(dir(generator))):
            source = shared.get(generator, f"a {type(generator).__name__} of its own")
            raise ValueError(f"{role} takes random numbers from {source}, {CURE}")
