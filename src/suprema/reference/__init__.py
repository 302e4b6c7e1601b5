"""A plain NumPy twin of every kernel: the oracle of the tests and the baseline of the benchmarks.

The twins check nothing, and import no kernel.
"""

from .martingales import coin_walks, draws, simulate
from .nets import farthest_first, farthest_first_by_products, level_sum, nested
from .streams import signs, stream
from .sums import moments, rademacher

__all__ = ["farthest_first", "farthest_first_by_products", "level_sum", "nested", "coin_walks", "draws", "simulate", "moments", "rademacher", "signs", "stream"]
