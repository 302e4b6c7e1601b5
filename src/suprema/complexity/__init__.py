"""How rich a class of functions is."""

from .averages import RademacherResult, rademacher
from .chaining import ChainingBound, Level, chaining_bound
from .classes import FunctionClass, Intervals, Kernel, Linear, Stumps
from .nets import Traversal, farthest_first

__all__ = [
    "ChainingBound",
    "FunctionClass",
    "Intervals",
    "Kernel",
    "Level",
    "Linear",
    "RademacherResult",
    "Stumps",
    "Traversal",
    "chaining_bound",
    "farthest_first",
    "rademacher",
]
