"""The beta-binomial mixture: evidence, valid at every row, against a known chance of a hit."""

import math
from dataclasses import dataclass

ROUNDING_PER_ROW = 1e-13  # a generous limit on the error of `log_ratio`, which subtracts terms that grow with the rows


@dataclass(frozen=True)
class BetaBinomial:
    """The likelihood ratio against the chance `hit`, averaged over the prior Beta(strength * hit, strength * miss).

    It ever reaches exp(u) with probability at most exp(-u). If `one_sided`, the prior is cut off below `hit`, so that
    only many hits raise it. `miss` is 1 - hit, given apart so that a small chance keeps its digits.
    """

    hit: float
    miss: float
    strength: float
    one_sided: bool = False

    def log_ratio(self, hits: int, rows: int) -> float:
        evidence = self._log_integral(hits, rows - hits) - self._log_integral(0, 0)
        return evidence - hits * math.log(self.hit) - (rows - hits) * math.log(self.miss)

    def rounding(self, rows: int) -> float:
        return ROUNDING_PER_ROW * (rows + self.strength)

    def _log_integral(self, hits: int, misses: int) -> float:
        a, b = self.strength * self.hit + hits, self.strength * self.miss + misses
        whole = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
        if not self.one_sided:
            return whole
        from scipy.special import betainc, betaincc

        return whole + math.log(betaincc(a, b, self.hit) if self.hit < self.miss else betainc(b, a, self.miss))
