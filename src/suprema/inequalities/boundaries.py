"""Curves that a martingale stays under at every step: with probability 1 - alpha, S_k < boundary(V_k) for all k.

Their tuning constants must be fixed in advance. Source: Howard, Ramdas, McAuliffe and Sekhon (2021).
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal, Self

from numpy.typing import ArrayLike

from .._core import checks
from .._core.formulas import evaluate
from .._core.public import public, with_shared_parameters
from .._kernels import tails as formulas
from .._kernels.tails import Elementwise
from .broadcasting import Numbers
from .tails import LinearTail


@public
class Boundary(ABC):
    """The base of the curves that a martingale stays under at every step, with probability 1 - alpha.

    A boundary is a function of the accumulated variance: the sum of the steps' variances so far, each given the steps
    before it. Call it on that variance, or pass it to `simulate` as `boundary`. Its constants must be fixed in advance.

    References
    ----------
    Howard, Ramdas, McAuliffe and Sekhon (2021), "Time-uniform, nonparametric, nonasymptotic confidence sequences".

    Examples
    --------
    >>> import suprema as sp
    >>> sp.inequalities.NormalMixture(10)([0, 100]).round(1)
    array([ 7.7, 30.4])
    """

    alpha: float

    @abstractmethod
    def _formula(self) -> tuple[Elementwise, tuple[float, ...]]:
        """The compiled formula and its arguments after the variance. Raises for bad constants."""

    def __post_init__(self) -> None:
        checks.level(self.alpha)
        self._formula()

    def __call__(self, variance: ArrayLike) -> Numbers:
        """The height of the boundary.

        Parameters
        ----------
        variance : float or array
            The accumulated variance, at least 0.

        Returns
        -------
        float or array
        """
        formula, arguments = self._formula()
        return evaluate(formula, checks.reals("variance", variance, 0), *arguments, strided=True)[()]


def _tuned_rho(variance: float, alpha: float) -> float:
    u = -math.log(checks.level(alpha))
    return checks.number("variance", variance, 0, strict=True) / (2 * u + math.log1p(2 * u))


@public
@dataclass(frozen=True)
class LinearBoundary(Boundary):
    """A straight line in the accumulated variance V that a martingale stays under at every step.

    It is ``epsilon V + LinearTail(epsilon, bound, form).isf(alpha)``. Call it on V to get its height.

    Parameters
    ----------
    epsilon : float
        The slope, above 0. A smaller one starts higher, and is tighter at large V.
    :shared: bound, alpha, form

    Raises
    ------
    ValueError
        If a parameter is outside its range.

    Notes
    -----
    Each step must have the mean 0 given the steps before it, and the parameters must be fixed in advance.

    Examples
    --------
    >>> from suprema.inequalities import LinearBoundary
    >>> print(round(LinearBoundary(epsilon=0.25, bound=1, alpha=0.05)(100), 4))
    31.9532
    """

    epsilon: float
    bound: float
    alpha: float = 0.05
    form: Literal["sharp", "simple"] = "sharp"

    def _formula(self) -> tuple[Elementwise, tuple[float, ...]]:
        epsilon, bound = checks.number("epsilon", self.epsilon, 0, strict=True), checks.number("bound", self.bound, 0)
        return formulas.linear_boundary, (epsilon, float(LinearTail(epsilon, bound, self.form).isf(self.alpha)))


@public
@dataclass(frozen=True)
class Stitched(Boundary):
    """A curve that a martingale stays under at every step, and that grows as slowly as any can.

    It joins straight lines, one for each stretch of the accumulated variance V, and grows as ``sqrt(V ln ln V)``. Call
    it on V to get its height.

    Parameters
    ----------
    :shared: bound, alpha
    v_min : float, default 1
        The curve is flat below this variance. Set it to the least V that matters to you.
    eta : float, default 2
        Each stretch ends at this multiple of its start. It must exceed 1.
    s : float, default 1.4
        Stretch k gets a share of `alpha` proportional to ``k^-s``. It must exceed 1.

    Raises
    ------
    ValueError
        If a parameter is outside its range.

    Notes
    -----
    Each step must have the mean 0 given the steps before it, and the parameters must be fixed in advance. The paper's
    sub-gamma scale c is ``bound / 3``.

    References
    ----------
    Howard, Ramdas, McAuliffe and Sekhon (2021), "Time-uniform, nonparametric, nonasymptotic confidence sequences".

    Examples
    --------
    >>> from suprema.inequalities import Stitched
    >>> print(round(Stitched(bound=1.5, alpha=0.05)(25), 4))
    22.7468
    """

    bound: float
    alpha: float = 0.05
    v_min: float = 1.0
    eta: float = 2.0
    s: float = 1.4

    def _formula(self) -> tuple[Elementwise, tuple[float, ...]]:
        from scipy.special import zeta

        eta, s = checks.number("eta", self.eta, 1, strict=True), checks.number("s", self.s, 1, strict=True)
        level = math.log(zeta(s)) - math.log(self.alpha) - s * math.log(math.log(eta))
        k1, k2 = (eta**0.25 + eta**-0.25) / math.sqrt(2), (math.sqrt(eta) + 1) / 2
        v_min, c = checks.number("v_min", self.v_min, 0, strict=True), checks.number("bound", self.bound, 0) / 3
        return formulas.stitched_boundary, (v_min, math.log(eta), s, level, k1, k2 * c)


@public
@dataclass(frozen=True)
class NormalMixture(Boundary):
    """A curve that the absolute value of a martingale with sub-Gaussian steps stays under at every step.

    It is ``sqrt((v + rho) (ln(1 + v / rho) + 2 ln(1 / alpha)))``. Call it on v to get its height.

    Parameters
    ----------
    rho : float
        Above 0. A larger one is tighter at larger v; `tuned` picks it for you.
    :shared: alpha

    Raises
    ------
    ValueError
        If a parameter is outside its range.

    Notes
    -----
    Here v is not the sum of the variances, for which the bound is false. It adds up the steps' sub-Gaussian variance
    proxies: ``c^2 / 4`` for a step within an interval of length c, and the variance for a normal step. `simulate` uses
    the law's `proxy`. Each step must have the mean 0 given the steps before it, and `rho` must be fixed in advance.

    References
    ----------
    Howard, Ramdas, McAuliffe and Sekhon (2021), "Time-uniform, nonparametric, nonasymptotic confidence sequences".

    Examples
    --------
    >>> from suprema.inequalities import NormalMixture
    >>> print(round(NormalMixture(rho=10, alpha=0.05)(10_000), 4))
    359.3483
    """

    rho: float
    alpha: float = 0.05

    @classmethod
    @with_shared_parameters
    def tuned(cls, variance: float, alpha: float = 0.05) -> Self:
        """The mixture that is tightest near a given v.

        Parameters
        ----------
        variance : float
            The sum of variance proxies at which you most want a low boundary, chosen in advance.
        :shared: alpha

        Returns
        -------
        NormalMixture
        """
        return cls(_tuned_rho(variance, alpha), alpha)

    def _formula(self) -> tuple[Elementwise, tuple[float, ...]]:
        return formulas.normal_boundary, (checks.number("rho", self.rho, 0, strict=True), -math.log(self.alpha))


@public
@dataclass(frozen=True)
class GammaExponentialMixture(Boundary):
    """A curve that a martingale with steps bounded above stays under at every step; usually the tightest here.

    Call it on the accumulated variance V to get its height.

    Parameters
    ----------
    rho : float
        Above 0. A larger one is tighter at larger V; `tuned` picks it for you.
    :shared: bound, alpha

    Raises
    ------
    ValueError
        If a parameter is outside its range.

    Notes
    -----
    Each step must have the mean 0 given the steps before it, and the parameters must be fixed in advance. The paper's
    sub-exponential scale c is ``bound / 2``.

    References
    ----------
    Howard, Ramdas, McAuliffe and Sekhon (2021), "Time-uniform, nonparametric, nonasymptotic confidence sequences".

    Examples
    --------
    >>> from suprema.inequalities import GammaExponentialMixture
    >>> print(round(GammaExponentialMixture(rho=10, bound=1, alpha=0.05)(25), 4))
    15.4487
    """

    rho: float
    bound: float
    alpha: float = 0.05

    @classmethod
    @with_shared_parameters
    def tuned(cls, variance: float, bound: float, alpha: float = 0.05) -> Self:
        """A mixture that is close to the tightest near a given accumulated variance.

        Parameters
        ----------
        variance : float
            The accumulated variance at which you most want a low boundary, chosen in advance.
        :shared: bound, alpha

        Returns
        -------
        GammaExponentialMixture
        """
        return cls(_tuned_rho(variance, min(2 * checks.level(alpha), 0.5)), bound, alpha)

    def _formula(self) -> tuple[Elementwise, tuple[float, ...]]:
        from scipy.special import gammainc

        rho = checks.number("rho", self.rho, 0, strict=True)
        c = max(checks.number("bound", self.bound, 0) / 2, 1e-7 * math.sqrt(rho))  # raising c is valid
        r = checks.number("4 rho / bound^2", rho / c / c, 1e-100)
        return formulas.load_gamma_boundary(), (rho, c, -math.log(self.alpha), math.log(gammainc(r, r)))
