"""How rich a class of functions is."""

from .averages import RademacherResult, rademacher

__all__ = ["RademacherResult", "rademacher"]
