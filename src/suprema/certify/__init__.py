"""Answers for users: which numbers can be trusted, and how far.

A feature's call, result and statistics lie together. Each loads on first use, so that one call does not pay for all.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .._core.scores import Scores as Scores
    from ._cdf_band import CdfBand as CdfBand
    from ._cdf_band import cdf_band as cdf_band
    from ._classifiers.metrics import metric_interval as metric_interval
    from ._classifiers.thresholds import Threshold as Threshold
    from ._classifiers.thresholds import ThresholdCurve as ThresholdCurve
    from ._classifiers.thresholds import choose_threshold as choose_threshold
    from ._learning.deviation import Deviation as Deviation
    from ._learning.deviation import uniform_deviation as uniform_deviation
    from ._learning.ensembles import ensemble_bound as ensemble_bound
    from ._learning.margins import RiskBound as RiskBound
    from ._learning.margins import margin_bound as margin_bound
    from ._learning.margins import sampled_margin_bound as sampled_margin_bound
    from ._long import from_long as from_long
    from ._means.best_set import BestSet as BestSet
    from ._means.best_set import best_set as best_set
    from ._means.compare import Comparison as Comparison
    from ._means.compare import compare as compare
    from ._means.compare_samples import compare_samples as compare_samples
    from ._means.corrected_mean import CorrectedMean as CorrectedMean
    from ._means.corrected_mean import corrected_mean as corrected_mean
    from ._means.leaderboard import Leaderboard as Leaderboard
    from ._means.leaderboard import leaderboard as leaderboard
    from ._means.mean_interval import mean_interval as mean_interval
    from ._means.simultaneous_bounds import simultaneous_bounds as simultaneous_bounds
    from ._means.winner import Winner as Winner
    from ._means.winner import winner as winner
    from ._planning import rows_to_detect as rows_to_detect
    from ._planning import sample_size as sample_size
    from ._progressive import ProgressiveSample as ProgressiveSample
    from ._progressive import Stage as Stage
    from ._progressive import progressive_sample as progressive_sample
    from ._quantiles import quantile_interval as quantile_interval
    from ._ratios import ratio_interval as ratio_interval
    from ._results import Bounds as Bounds
    from ._results import Estimates as Estimates
    from ._risk import RiskControl as RiskControl
    from ._risk import control_risk as control_risk
    from ._shortfall import shortfall_interval as shortfall_interval
    from ._streams.ab import ABMonitor as ABMonitor
    from ._streams.mean import ConfidenceSequence as ConfidenceSequence
    from ._streams.mean import MeanMonitor as MeanMonitor
    from ._streams.mean import confidence_sequence as confidence_sequence
    from ._streams.quantile import QuantileMonitor as QuantileMonitor
    from ._streams.race import Race as Race

_FEATURES = {
    "_cdf_band": ["CdfBand", "cdf_band"],
    "_classifiers.metrics": ["metric_interval"],
    "_classifiers.thresholds": ["Threshold", "ThresholdCurve", "choose_threshold"],
    "_learning.deviation": ["Deviation", "uniform_deviation"],
    "_learning.ensembles": ["ensemble_bound"],
    "_learning.margins": ["RiskBound", "margin_bound", "sampled_margin_bound"],
    "_long": ["Scores", "from_long"],
    "_means.best_set": ["BestSet", "best_set"],
    "_means.compare": ["Comparison", "compare"],
    "_means.compare_samples": ["compare_samples"],
    "_means.corrected_mean": ["CorrectedMean", "corrected_mean"],
    "_means.leaderboard": ["Leaderboard", "leaderboard"],
    "_means.mean_interval": ["mean_interval"],
    "_means.simultaneous_bounds": ["simultaneous_bounds"],
    "_means.winner": ["Winner", "winner"],
    "_planning": ["rows_to_detect", "sample_size"],
    "_progressive": ["ProgressiveSample", "Stage", "progressive_sample"],
    "_quantiles": ["quantile_interval"],
    "_ratios": ["ratio_interval"],
    "_results": ["Bounds", "Estimates"],
    "_risk": ["RiskControl", "control_risk"],
    "_shortfall": ["shortfall_interval"],
    "_streams.ab": ["ABMonitor"],
    "_streams.mean": ["ConfidenceSequence", "MeanMonitor", "confidence_sequence"],
    "_streams.quantile": ["QuantileMonitor"],
    "_streams.race": ["Race"],
}
_HOMES = {name: module for module, names in _FEATURES.items() for name in names}
if not TYPE_CHECKING:  # a type checker cannot read this list, and goes by the imports above
    __all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return globals().setdefault(name, getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name))


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
