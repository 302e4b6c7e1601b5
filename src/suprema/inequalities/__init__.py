"""Closed forms: tail bounds, time-uniform boundaries, and counts for VC classes."""

from .boundaries import Boundary, GammaExponentialMixture, LinearBoundary, NormalMixture, Stitched
from .counts import haussler, sauer, stump_rademacher, tree_rademacher, vc_rademacher
from .tails import (
    DKW,
    Azuma,
    Bennett,
    Bentkus,
    Bernstein,
    Bousquet,
    EfronStein,
    Freedman,
    LinearTail,
    McDiarmid,
    TailBound,
    expectation_bound,
)

__all__ = [
    "DKW",
    "Azuma",
    "Bennett",
    "Bentkus",
    "Bernstein",
    "Boundary",
    "Bousquet",
    "EfronStein",
    "Freedman",
    "GammaExponentialMixture",
    "LinearBoundary",
    "LinearTail",
    "McDiarmid",
    "NormalMixture",
    "Stitched",
    "TailBound",
    "expectation_bound",
    "haussler",
    "sauer",
    "stump_rademacher",
    "tree_rademacher",
    "vc_rademacher",
]
