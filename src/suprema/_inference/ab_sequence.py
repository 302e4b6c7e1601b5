"""A confidence sequence for a treatment's effect: its bets, its limits and its stored state.

docs/theory/racing.md has the proof.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from .._engine import checks
from .._engine.stored import Stored, require_possible, stored_array
from .._engine.threads import cached_property
from .._engine.types import Floats, Side, Support
from .._kernels.monitors import Effects
from .beta_binomial import BetaBinomial

if TYPE_CHECKING:
    from .._kernels.monitors import Assignments, Bets, Share

# The best stake falls like one over the root of the units, so each of these serves twice as many as the one before.
# Most of the weight is on the first ten. The stored format depends on both arrays.
STAKES = 0.8 * 2 ** (-np.arange(24) / 2)
WEIGHTS = np.arange(1, 25) * 0.7 ** np.arange(24)
LARGEST_LOSS = 0.9  # the share of a stake's wealth that one unit can cost

# The bets depend on the order of the units, and the difference of the means does not. So each limit is kept this share
# of the width from that difference: about two standard errors. In the order of assignment it is further anyway.
LEAST_MARGIN = 1 / 3

FALSE_REFUSAL = 1e-6  # the chance that assignments drawn with the declared share are ever refused
SHARE_PRIOR_STRENGTH = 10  # a weak prior, so that a grossly wrong share is refused within about thirty units
RATIO_ROUNDING = 1e-3  # of the logarithm of a stored ratio, which was multiplied up unit by unit
MOST_EXTREME_SHARE = 1e-9  # UNITS_PER_LOG in pyx/monitors/effects.pxd relies on it
BYTES_PER_COLUMN = 8 * (4 * len(STAKES) + 2)
CONTROL, TREATED = range(2)  # the places of their totals
LOGARITHM, RECENT = range(2)  # the parts of the struct Wealth


@dataclass(frozen=True)
class ABSettings:
    share_treated: float
    alpha: float
    side: Side
    low: float
    high: float
    n_columns: int

    @classmethod
    def checked(cls, share_treated: float, alpha: float, side: Side, support: Support, n_columns: int) -> Self:
        share = checks.number("share_treated", share_treated, 0, 1, strict=True)
        if not MOST_EXTREME_SHARE <= share <= 1 - MOST_EXTREME_SHARE:
            raise ValueError(f"share_treated must be at least {MOST_EXTREME_SHARE:g} from 0 and from 1, not {share!r}")
        checks.n_sides(side)
        m = checks.count("n_columns", n_columns)
        checks.result_fits(f"a monitor with n_columns={m:,}", BYTES_PER_COLUMN * m, "watch fewer columns")
        return cls(share, checks.any_level(alpha), side, *checks.support_ends(support), m)

    @cached_property
    def _u(self) -> float:
        return math.log(checks.n_sides(self.side) * self.n_columns) - math.log(self.alpha)

    def _state(self, seen: "Assignments", totals: Floats, wealth: Floats) -> Effects:
        bets: Bets = {
            "stakes": STAKES,
            "log_weights": np.log(WEIGHTS / WEIGHTS.sum()),
            "least_guess": 1 - LARGEST_LOSS * (1 - self.share_treated) / STAKES,
            "most_guess": LARGEST_LOSS * self.share_treated / STAKES,
        }
        share: Share = {
            "treated": self.share_treated,
            "control": 1 - self.share_treated,
            "strength": SHARE_PRIOR_STRENGTH,
            "threshold": 1 / FALSE_REFUSAL,
        }
        return Effects(share, bets, self.low, self.high, seen, totals, wealth)

    def start(self) -> Effects:
        wealth = np.zeros((self.n_columns, 2, 2, len(STAKES)))
        wealth[:, :, RECENT] = 1
        return self._state({"n_units": 0, "n_treated": 0, "ratio": 1.0}, np.zeros((self.n_columns, 2)), wealth)

    def limits(self, state: Effects, column: int) -> tuple[float, float]:
        # If they have crossed, one of them has missed, and swapping them only loosens both.
        lower, upper = sorted(state.limits(column, self._u))
        n_units, n_treated = state.seen["n_units"], state.seen["n_treated"]
        if 0 < n_treated < n_units:
            totals = state.totals[column].tolist()
            estimate = totals[TREATED] / n_treated - totals[CONTROL] / (n_units - n_treated)
            margin = LEAST_MARGIN * (upper - lower)
            lower, upper = min(lower, estimate - margin), max(upper, estimate + margin)
        lower = -1.0 if self.side == "upper" else max(lower, -1.0)
        upper = 1.0 if self.side == "lower" else min(upper, 1.0)
        return lower * (self.high - self.low), upper * (self.high - self.low)

    def to_stored(self, state: Effects) -> Stored:
        return {**state.seen, "totals": state.totals.tolist(), "wealth": state.wealth.tolist()}

    def from_stored(self, stored: Stored) -> Effects:
        n, n_treated = (checks.count(key, stored[key], 0) for key in ("n_units", "n_treated"))
        ratio = checks.number("ratio", stored["ratio"])
        require_possible(n_treated <= n and 0 < ratio < 1 / FALSE_REFUSAL)
        mixture = BetaBinomial(hit=self.share_treated, miss=1 - self.share_treated, strength=SHARE_PRIOR_STRENGTH)
        require_possible(abs(math.log(ratio) - mixture.log_ratio(n_treated, n)) <= RATIO_ROUNDING + mixture.rounding(n))
        totals = stored_array(stored, "totals", (self.n_columns, 2))
        require_possible(((totals >= 0) & (totals <= [n - n_treated, n_treated])).all())
        wealth = stored_array(stored, "wealth", (self.n_columns, 2, 2, len(STAKES)))
        require_possible((wealth[:, :, RECENT] > 0).all())
        log_wealth = wealth[:, :, LOGARITHM] + np.log(wealth[:, :, RECENT])
        largest_gain = np.log1p(STAKES / min(self.share_treated, 1 - self.share_treated))
        # One more unit than were seen leaves room for rounding.
        least, most = (n + 1) * math.log1p(-LARGEST_LOSS), (n + 1) * largest_gain
        require_possible(((least <= log_wealth) & (log_wealth <= most)).all())
        return self._state({"n_units": n, "n_treated": n_treated, "ratio": ratio}, totals, wealth)
