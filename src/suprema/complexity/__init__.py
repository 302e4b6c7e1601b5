"""How rich a class of functions is."""

from .averages import RademacherResult, rademacher
from .chaining import ChainingBound, Level, chaining_bound
from .nets import Traversal, farthest_first

__all__ = ["ChainingBound", "Level", "Traversal", "chaining_bound", "farthest_first", "RademacherResult", "rademacher"]
