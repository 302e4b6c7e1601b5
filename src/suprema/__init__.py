"""Concentration inequalities, with the hot loops in Cython."""

from . import certify, complexity, inequalities, martingales
from ._kernels import bindings as _bindings
from .certify import best_set, compare, confidence_sequence, ensemble_bound, margin_bound, progressive_sample, sample_size, sampled_margin_bound, mean_interval, simultaneous_bounds, uniform_deviation
from .complexity import chaining_bound, farthest_first, rademacher
from .martingales import crossing_probability, doob, simulate

__version__ = "0.1.0"
__all__ = [
    "certify",
    "best_set",
    "compare",
    "confidence_sequence",
    "ensemble_bound",
    "margin_bound",
    "progressive_sample",
    "sample_size",
    "sampled_margin_bound",
    "chaining_bound",
    "farthest_first",
    "crossing_probability",
    "doob",
    "inequalities",
    "martingales",
    "simulate",
    "complexity",
    "instruction_set",
    "mean_interval",
    "rademacher",
    "simultaneous_bounds",
    "uniform_deviation",
]


def instruction_set() -> str:
    """The build of the kernels in use. The environment variable SUPREMA_ISA forces one.

    >>> instruction_set() in ("baseline", "avx2", "skylake", "avx512")
    True
    """
    return _bindings.selected()
