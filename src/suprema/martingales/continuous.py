"""Any continuous scipy.stats distribution, as the law of a step."""

import copy
import math
import pickle
from typing import NoReturn, Self

from .._engine import checks
from .._engine.types import Floats, Foreign
from .._engine.underflow import allows_underflow
from .._kernels.paths import Draw
from .distributions import is_discrete, is_distribution, moments_of, name_of, tabulate
from .laws import Drawing, Law
from .quantiles import moved
from .tables import Sampler


class Continuous(Law):
    """A continuous `scipy.stats` distribution, minus its mean.

    Draws come from a table of its quantiles, which is built once and checked against the distribution's own functions.
    The probability beyond a draw is right to about 1e-9 of itself plus 1e-14, in either tail; if those functions
    are noisy, plus 2e-12. Tails below 2^-54 are never drawn. Nothing is known of its moment generating function, so
    tilting and `NormalMixture` refuse it, unless it is normal.

    Parameters
    ----------
    distribution : scipy.stats distribution
        With its parameters set, such as ``scipy.stats.t(5)`` or ``scipy.stats.Normal(mu=1)``.
    centred : bool, default True
        False draws the distribution as it is. It then needs no mean.

    Attributes
    ----------
    variance : float
        It may be infinite.
    shift : float
        The mean that centring took away.

    Raises
    ------
    ValueError
        If it has no mean to take away, or no table of its quantiles passes the check.

    Examples
    --------
    >>> from scipy import stats
    >>> from suprema.martingales import Continuous
    >>> claims = Continuous(stats.pareto(2.5))
    >>> print(round(claims.shift, 4), round(claims.variance, 4))
    1.6667 2.2222
    """

    sub_gaussian = False

    @allows_underflow
    def __init__(self, distribution: Foreign, *, centred: bool = True):
        centred = checks.flag("centred", centred)
        if not is_distribution(distribution):
            raise TypeError(f"Continuous takes a scipy.stats distribution such as t(5), not {distribution!r:.60}")
        if is_discrete(distribution):
            raise TypeError(f"{name_of(distribution)} is discrete; pass it to suprema.martingales.Discrete")
        self.distribution, self._name = distribution, name_of(distribution)
        table = tabulate(distribution)
        assert table.standard is not None
        mean, self.variance = moments_of(table.standard)
        if not centred:
            self.mean, self._quantiles = table.standard.loc + mean, table.sampler
        elif math.isnan(mean):
            raise ValueError(
                f"{self._name} has no mean, so it cannot be centred; "
                "draw it as it is with Continuous(distribution, centred=False)"
            )
        else:
            self.shift, self._quantiles = table.standard.loc + mean, moved(table.standard.sampler, -mean)
        self.upper = self._quantiles.high

    def __getstate__(self) -> dict[str, object]:
        """The table is all that a worker needs, so a distribution that another process may not open stays behind."""
        return vars(self) | {"distribution": self.distribution if _travels(self.distribution) else None}

    def _refuse(self, what: str, cure: str) -> NoReturn:
        raise ValueError(f"{self!r} has no known {what}, since its tails may be heavy; {cure}")

    @property
    def proxy(self) -> float:  # type: ignore[override]
        """Raises ValueError: no sub-Gaussian variance proxy is known for an arbitrary distribution."""
        self._refuse("sub-Gaussian proxy", "use a boundary other than NormalMixture, or Normal() for normal steps")

    def log_mgf(self, t: Floats) -> Floats:
        self._refuse("moment generating function to tilt by", 'use method="plain" or method="splitting"')

    def _table(self) -> Sampler:
        return self._quantiles

    def _drawing(self, tilt: Floats | None) -> Drawing:
        return Drawing(Draw.QUANTILES, table=self._quantiles)

    def _mirrored(self) -> Self:
        law = copy.copy(self)
        law._quantiles, law.mean = moved(self._quantiles, 0, sign=-1), -self.mean
        law.upper = law._quantiles.high
        return law

    def __repr__(self) -> str:
        return f"Continuous({self._name}{', centred=False' if self.mean else ''})"


def _travels(distribution: Foreign) -> bool:
    """A user's class may exist only in their notebook, and SciPy's transformed laws hold local functions."""
    if not type(getattr(distribution, "dist", distribution)).__module__.startswith("scipy."):
        return False
    try:
        pickle.dumps(distribution)
    except (pickle.PicklingError, AttributeError, TypeError):
        return False
    return True
