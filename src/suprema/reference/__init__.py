"""A plain NumPy twin of every kernel: the oracle of the tests and the baseline of the benchmarks.

The twins check nothing, and import no kernel.
"""

from .classes import intervals, stumps, stumps_in_blocks
from .sequences import betting_limit, closed_form_sequence
from .martingales import coin_walks, draws, simulate
from .nets import farthest_first, farthest_first_by_products, level_sum, nested
from .streams import signs, stream
from .sums import block_means, moments, rademacher, step_down

__all__ = ["intervals", "stumps", "stumps_in_blocks", "betting_limit", "closed_form_sequence", "block_means", "step_down", "farthest_first", "farthest_first_by_products", "level_sum", "nested", "coin_walks", "draws", "simulate", "moments", "rademacher", "signs", "stream"]
