"""The threads that help a kernel's caller.

`concurrent.futures.ThreadPoolExecutor` does not serve here. Ctrl-C inside its `submit` can leave a thread that it does
not know of, which keeps the process from ending, and it takes no work once the main thread has returned.
Each step below is one call into C, and an interrupt between two of them costs at most an idle thread.
"""

import _thread
import atexit
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, Generic, TypeVar, cast

from .._kernels.runtime import dismiss_helpers

# SciPy is imported on first use, and from version 1.18 it imports this module. That fails once the main thread has
# returned, since the module registers an exit handler. So it is imported now, unless it is too late already.
with suppress(RuntimeError):
    import concurrent.futures.thread  # noqa: F401

MAX_THREADS = 256

Value = TypeVar("Value")


class cached_property(Generic[Value]):
    """As that of functools from Python 3.12 on, with no lock.

    Python 3.11's holds one lock for all the objects of a class. Calls in different threads would take turns, and a
    child that was forked meanwhile would wait for ever.
    """

    def __init__(self, compute: Callable[[Any], Value]):
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> Value:
        if instance is None:
            return cast("Value", self)
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value


class Helper:
    """A daemon thread's work, and the lock that it holds while doing it."""

    def __init__(self) -> None:
        self.inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self.busy = threading.Lock()

    def serve(self) -> None:
        while True:
            call = self.inbox.get()
            with self.busy:
                call()
            del call
            _idle.append(self)


_helpers: list[Helper] = []
_idle: list[Helper] = []
_exiting = False


def submit(function: Callable[..., None], *arguments: object) -> None:
    """Offer a call to a helper. If none can be had it is dropped, and the kernel's caller does that share too."""
    if _exiting:
        return
    call = partial(function, *arguments)
    try:
        helper = _idle.pop()
    except IndexError:
        _start_helper(call)
    else:
        helper.inbox.put(call)


def _start_helper(call: Callable[[], None]) -> None:
    if len(_helpers) >= MAX_THREADS:
        return
    helper = Helper()
    helper.inbox.put(call)
    _helpers.append(helper)
    try:
        _thread.start_new_thread(helper.serve, ())
    except RuntimeError:  # the system has no thread to spare, or Python is shutting down
        _helpers.remove(helper)


def _forget_helpers() -> None:
    """A forked child has none of its parent's threads."""
    _helpers.clear()
    _idle.clear()


def _wait_for_helpers() -> None:
    """Python is about to kill its daemon threads. If one is in a kernel, the job on its stack goes with it."""
    global _exiting
    _exiting = True
    dismiss_helpers()
    for helper in _helpers.copy():
        with helper.busy:
            pass


os.register_at_fork(after_in_child=_forget_helpers)
atexit.register(_wait_for_helpers)
