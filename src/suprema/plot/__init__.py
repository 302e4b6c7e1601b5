"""Pictures of results, on matplotlib. Each function draws on `ax`, or on a new figure, and returns the axes."""

from .bands import band
from .complexity import covering, suprema
from .martingales import paths, tails
from .means import best_set, intervals, leaderboard
from .risks import margins, precision_recall, risks
from .streams import sequence

__all__ = [
    "band",
    "best_set",
    "covering",
    "intervals",
    "leaderboard",
    "margins",
    "paths",
    "precision_recall",
    "risks",
    "sequence",
    "suprema",
    "tails",
]
