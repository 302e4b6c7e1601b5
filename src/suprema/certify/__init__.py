"""Answers for users: which numbers can be trusted, and how far."""

from .deviation import Deviation, uniform_deviation
from .means import mean_interval
from .results import Bounds
from .simultaneous import simultaneous_bounds

__all__ = ["Bounds", "Deviation", "mean_interval", "simultaneous_bounds", "uniform_deviation"]
