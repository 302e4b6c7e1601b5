"""Answers for users: which numbers can be trusted, and how far."""

from .best import BestSet, best_set
from .comparison import Comparison, compare
from .deviation import Deviation, uniform_deviation
from .ensembles import ensemble_bound
from .margins import RiskBound, margin_bound, sampled_margin_bound
from .means import mean_interval
from .progressive import ProgressiveSample, Stage, progressive_sample, sample_size
from .results import Bounds
from .sequences import ConfidenceSequence, MeanMonitor, confidence_sequence
from .simultaneous import simultaneous_bounds

__all__ = [
    "BestSet",
    "Bounds",
    "Comparison",
    "ConfidenceSequence",
    "Deviation",
    "MeanMonitor",
    "ProgressiveSample",
    "RiskBound",
    "Stage",
    "best_set",
    "compare",
    "confidence_sequence",
    "ensemble_bound",
    "margin_bound",
    "mean_interval",
    "progressive_sample",
    "sample_size",
    "sampled_margin_bound",
    "simultaneous_bounds",
    "uniform_deviation",
]
