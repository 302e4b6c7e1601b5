"""Where the names in pickles from 0.1.0 and 0.2.0 are now. Those pickles name the module that defined each class."""

import importlib
import sys
from functools import partial
from types import ModuleType
from typing import Any

# For each module of today, the earlier ones whose names it has. All are under `suprema`.
MOVED = {
    "certify": "certify.ab_monitor certify.bands certify.best certify.comparison certify.deviation "
    "certify.ensembles certify.estimates certify.long_frames certify.margins certify.means certify.metrics "
    "certify.planning certify.progressive certify.quantile_monitor certify.quantiles certify.race "
    "certify.ramp_margins certify.ranking certify.results certify.risk_control certify.sample_sizes "
    "certify.sampled_margins certify.shortfall certify.simultaneous certify.thresholds certify.winning",
    "certify._means.leaderboard": "_inference.families.pairs",
    "certify._streams.mean": "certify.sequence_state certify.sequences",
    "_core.scores": "_engine.scores",
    "_core.table": "_engine.table",
    "_old_pickles": "_inference.spending",
    "complexity": "complexity.linear complexity.thresholds",
    "martingales": "martingales.continuous martingales.crossing martingales.decomposition martingales.simulation "
    "martingales.processes.hitting martingales.processes.simulation",
    "plot": "plot.ranks plot.votes",
    "martingales._laws.laws": "martingales.laws",
    "martingales._laws.tables": "martingales.tables",
    "martingales._walks.scales": "martingales.scales",
    "martingales._processes.program": "martingales.processes.graph martingales.processes.program",
    "martingales._processes.tracing": "martingales.processes.tracing",
}


class Share:
    """A stored leaderboard's share of alpha, which began with its purpose in words."""

    def __new__(cls, purpose: str, *fields: Any) -> Any:
        return _find("certify._multiple", "Share")(*fields)


def _find(module: str, name: str) -> Any:
    if name.startswith("_"):  # tools that scan `sys.modules` ask for such names, and must not cause an import
        raise AttributeError(name)
    return getattr(importlib.import_module(f"suprema.{module}"), name)


def register() -> None:
    """Put a stand-in for each earlier module where `pickle` will look for it."""
    for module, earlier in MOVED.items():
        for name in earlier.split():
            stand_in = sys.modules[f"suprema.{name}"] = ModuleType(f"suprema.{name}")
            vars(stand_in)["__getattr__"] = partial(_find, module)
