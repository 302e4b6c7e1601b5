"""A plain NumPy twin of every kernel: the oracle of the tests, written to be read and not to be quick.

The twins check nothing, and import no kernel.
"""

from .bounds import best_set, holm, paired_bounds, union_bounds
from .classes import intervals, stumps
from .gaffke import gaffke_closed_form, gaffke_lower, gaffke_pvalue, power_sums
from .limits import (
    anchored_width,
    clopper_pearson_lower,
    hinge_upper,
    kl_upper,
    moment_log_pvalue,
    moment_lower,
    variance_upper,
)
from .martingales import draws, lattice_crossing, simulate
from .monitors import beta_binomial_log_ratio, effect_lower, quantile_sequence, quantile_sequence_ranks
from .nets import farthest_first, level_sum, massart, nested
from .order_statistics import auc_lower, band_crossing, shortfall, shortfall_by_bet
from .pairs import pair_gaffke_limits, pair_gaffke_pvalues, pair_sign_pvalues
from .processes import simulate_process
from .sequences import betting_limit, closed_form_sequence, mixture_sequence, widened_for_drift
from .streams import buckets, expand_batch, key, signs, split_mix, stream
from .sums import block_means, column_shapes, moments, pair_maxima, rademacher, standardise, step_down
from .tails import (
    bennett_log_tail,
    bentkus_log_tail,
    bernstein_log_tail,
    bousquet_quantile,
    cantelli_log_tail,
    gamma_boundary,
    gaussian_log_tail,
    linear_boundary,
    linear_log_tail,
    normal_boundary,
    stitched_boundary,
)
from .weighted import weighted_log_pvalue, weighted_lower
from .winner import rivals_beaten

__all__ = [
    "anchored_width",
    "auc_lower",
    "band_crossing",
    "bennett_log_tail",
    "bentkus_log_tail",
    "bernstein_log_tail",
    "best_set",
    "beta_binomial_log_ratio",
    "betting_limit",
    "block_means",
    "bousquet_quantile",
    "buckets",
    "cantelli_log_tail",
    "clopper_pearson_lower",
    "closed_form_sequence",
    "column_shapes",
    "draws",
    "effect_lower",
    "expand_batch",
    "farthest_first",
    "gaffke_closed_form",
    "gaffke_lower",
    "gaffke_pvalue",
    "gamma_boundary",
    "gaussian_log_tail",
    "hinge_upper",
    "holm",
    "intervals",
    "key",
    "kl_upper",
    "lattice_crossing",
    "level_sum",
    "linear_boundary",
    "linear_log_tail",
    "massart",
    "mixture_sequence",
    "moment_log_pvalue",
    "moment_lower",
    "moments",
    "nested",
    "normal_boundary",
    "pair_gaffke_limits",
    "pair_gaffke_pvalues",
    "pair_maxima",
    "pair_sign_pvalues",
    "paired_bounds",
    "power_sums",
    "quantile_sequence",
    "quantile_sequence_ranks",
    "rademacher",
    "rivals_beaten",
    "shortfall",
    "shortfall_by_bet",
    "signs",
    "simulate",
    "simulate_process",
    "split_mix",
    "standardise",
    "step_down",
    "stitched_boundary",
    "stream",
    "stumps",
    "union_bounds",
    "variance_upper",
    "weighted_log_pvalue",
    "weighted_lower",
    "widened_for_drift",
]
