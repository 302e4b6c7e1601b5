"""How rich a class of functions is."""

from .averages import RademacherResult, rademacher
from .chaining import ChainingBound, Level, chaining_bound
from .classes import FunctionClass
from .linear import Kernel, Linear
from .nets import Traversal, farthest_first
from .thresholds import Intervals, Stumps

__all__ = ["FunctionClass", "Kernel", "Linear", "Intervals", "Stumps", "ChainingBound", "Level", "Traversal", "chaining_bound", "farthest_first", "RademacherResult", "rademacher"]
