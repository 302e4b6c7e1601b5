"""The laws that a step is drawn from."""

import copy
import math
import pickle
from abc import ABC, abstractmethod
from collections.abc import Sized
from typing import NamedTuple, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from ..._core import checks
from ..._core.entries import minus, shared_offset
from ..._core.labels import aligned
from ..._core.public import allows_underflow, public
from ..._core.types import Array, Floats, Foreign
from ..._kernels.paths import Atoms, Draw
from .distributions import describe, is_discrete, is_distribution, moments_of, tabulate
from .tables import COIN_SAMPLER, MAX_ATOMS, UNIFORM_SAMPLER, Sampler, alias_table, moved, normal_table

NEGLIGIBLE_ROUNDING = 1e-14  # of a law's range: no more than arithmetic on the centred values adds anyway
SPARE_DIGITS = 2  # a decimal must be this much shorter than the precision, or any number would pass for one
EXACT_POWERS_OF_TEN = 22  # float64 rounds larger ones
MAX_ATOM = 1e150  # its square is still finite
TABLE_ERROR = 1e-6  # in standard deviations: how far SciPy's rounding may move a table's mean, as for poisson(1e6)
SERIES_BELOW = 0.01  # there the closed form of the uniform law's log_mgf cancels, and three terms of its series suffice
LEAST_UNIFORM_TILT = 1e-8  # smaller tilts would be lost in rounding


class Drawing(NamedTuple):
    """How `simulate`'s kernel draws from a law; see `Process` in pyx/paths/api.pxd."""

    draw: Draw
    shape: Floats | None = None
    table: Sampler | None = None


@public
class Law(ABC):
    """The base of the distributions that a simulation draws its steps from.

    Attributes
    ----------
    mean : float
        0, unless the law was made with ``centred=False``.
    variance : float
        The variance of a draw.
    upper : float
        The largest value that can be drawn.
    shift : float
        The mean that centring took away from what was given.
    sub_gaussian : bool
        Whether the tails are no heavier than those of some normal distribution.
    proxy : float
        If so, that distribution's variance: ``E exp(t (X - mean)) <= exp(proxy t^2 / 2)``.

    Examples
    --------
    >>> import suprema as sp
    >>> sp.martingales.Bernoulli(0.25).proxy
    0.25
    """

    variance: float
    proxy: float
    upper: float
    mean = 0.0
    shift = 0.0
    sub_gaussian = True
    _omitted = 0.0  # the most probability that was left out of a law with too many atoms to list

    @abstractmethod
    def log_mgf(self, t: Floats) -> Floats:
        """The logarithm of the moment generating function, ``ln E exp(t (X - mean))``.

        Parameters
        ----------
        t : ndarray
            At least 0.

        Returns
        -------
        ndarray
        """

    @abstractmethod
    def _table(self) -> Sampler:
        """For a kernel that takes one word to a draw."""

    @abstractmethod
    def _drawing(self, tilt: Floats | None) -> Drawing:
        """With the density times exp(tilt x); `tilt` has a last axis of length 1, and may have a row per step."""

    def _mirrored(self) -> Self:
        """The law of minus a draw."""
        return self

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


@public
class Normal(Law):
    """The standard normal law, drawn out to 10 standard deviations.

    Examples
    --------
    >>> from suprema.martingales import Normal
    >>> Normal().variance
    1.0
    """

    variance, proxy, upper = 1.0, 1.0, math.inf

    def log_mgf(self, t: Floats) -> Floats:
        return t * t / 2

    def _table(self) -> Sampler:
        return normal_table()

    def _drawing(self, tilt: Floats | None) -> Drawing:
        return Drawing(Draw.QUANTILES, tilt, normal_table())


@public
class Uniform(Law):
    """The uniform law on [-1, 1].

    Examples
    --------
    >>> from suprema.martingales import Uniform
    >>> round(Uniform().variance, 4)
    0.3333
    """

    variance, proxy, upper = 1 / 3, 1 / 3, 1.0

    def log_mgf(self, t: Floats) -> Floats:
        large, square = np.maximum(t, SERIES_BELOW), t * t
        series = square / 6 * (1 - square / 30 * (1 - square * 4 / 63))
        return np.where(t < SERIES_BELOW, series, large + np.log(-np.expm1(-2 * large) / (2 * large)))

    def _table(self) -> Sampler:
        return UNIFORM_SAMPLER

    def _drawing(self, tilt: Floats | None) -> Drawing:
        if tilt is None or not tilt.any():
            return Drawing(Draw.UNIFORM)
        tilt = np.maximum(tilt, LEAST_UNIFORM_TILT)
        return Drawing(Draw.TILTED_UNIFORM, np.concatenate([tilt, np.exp(-2 * tilt)], axis=-1))


def _rounding_of(values: Array) -> float:
    """How far a difference of `values` may be from the one that was meant. Whole numbers are meant as they are."""
    if values.dtype.kind != "f" or (values == np.rint(values)).all():
        return 0.0
    return float(np.spacing(np.abs(values).max()))


def _as_decimals(atoms: Floats, rounding: float) -> Floats:
    """The short decimals that the rising `atoms` are within `rounding` of, if all are; otherwise `atoms`.

    In floats, (1e7 + 0.4) - (1e7 + 0.3) is 0.0999999996, and such steps would miss the levels that 0.1 meets.
    """
    digits = math.floor(-math.log10(rounding)) - SPARE_DIGITS
    if not 0 <= digits <= EXACT_POWERS_OF_TEN:
        return atoms
    decimals = atoms.round(digits)
    return decimals if np.abs(decimals - atoms).max() <= rounding and np.diff(decimals).all() else atoms


def _atoms_of(distribution: Foreign, probabilities: ArrayLike | None) -> tuple[Floats, Floats, float]:
    if probabilities is not None:
        raise TypeError("a scipy.stats distribution has probabilities of its own; pass it alone")
    if not is_discrete(distribution):
        raise TypeError(f"{describe(distribution)} is continuous; pass it to suprema.martingales.Continuous")
    table = tabulate(distribution)
    assert table.atoms is not None
    return *table.atoms, table.omitted


@public
class Discrete(Law):
    """The law that takes `values` with `probabilities`, minus its mean. A draw takes constant time.

    Parameters
    ----------
    values : array or discrete scipy.stats distribution
        Up to 2^20 different numbers, such as a history to resample. A distribution with no last value, such as
        ``scipy.stats.poisson(3)``, is cut where 2^-56 of its probability is left.
    probabilities : array, optional
        Equal by default. Two pandas series are matched by their index.
    centred : bool, default True
        False draws the values as they are, so that a walk keeps their drift.

    Attributes
    ----------
    values, probabilities : arrays
        The values that are drawn, sorted and without repeats.
    shift : float
        The mean that centring took away.

    Raises
    ------
    ValueError
        If a value is not finite, or the probabilities do not match the values or do not sum to 1.

    Examples
    --------
    >>> from suprema.martingales import Discrete
    >>> Discrete([0, 5], [0.8, 0.2]).values
    array([-1.,  4.])
    >>> Discrete([0, 5], centred=False).mean
    2.5
    """

    _rounding = 0.0  # how far the rounding of the arguments may have moved an atom, unless that is negligible
    _alias: Sampler | None = None  # built on first use

    @allows_underflow
    def __init__(self, values: ArrayLike | Foreign, probabilities: ArrayLike | None = None, *, centred: bool = True):
        centred = checks.flag("centred", centred)
        if is_distribution(values):
            values, probabilities, self._omitted = _atoms_of(values, probabilities)
        atoms = checks.reals("values", values, -MAX_ATOM, MAX_ATOM)
        if probabilities is None:
            if atoms.ndim != 1 or not atoms.size:
                raise ValueError(f"values must be a list of at least one number, not shape {atoms.shape}")
            probabilities = np.full(atoms.size, 1 / atoms.size)
        probabilities = aligned(probabilities, values, "probabilities and values")
        weights = checks.reals("probabilities", probabilities, 0, 1)
        if atoms.ndim != 1 or atoms.shape != weights.shape:
            raise ValueError(
                f"values and probabilities must be 1-D and equally long, not {atoms.shape} and {weights.shape}"
            )
        single = np.asarray(probabilities).dtype == np.float32
        if abs(weights.sum() - 1) > (1e-6 if single else 1e-9):
            raise ValueError(f"probabilities must sum to 1, not {weights.sum():.12g}")
        given = np.asarray(values)
        given = (given if given.dtype.kind in "iuf" else atoms)[weights > 0]
        atoms, place = np.unique(minus(given, shared_offset(given.min(), given.max())), return_inverse=True)
        if len(atoms) > MAX_ATOMS:
            raise ValueError(f"a law may have {MAX_ATOMS:,} different values, not {len(atoms):,}; round them")
        self.probabilities: Floats = np.bincount(place, weights[weights > 0]) / weights.sum()
        atoms = atoms - atoms[self.probabilities.argmax()]
        rounding = _rounding_of(given)
        if len(atoms) > 1 and rounding > NEGLIGIBLE_ROUNDING * (atoms[-1] - atoms[0]):
            atoms, self._rounding = _as_decimals(atoms, rounding), rounding
        if single:  # the mean is then no more precise than the probabilities
            self._rounding += float(np.finfo(np.float32).eps) * float(np.abs(atoms) @ self.probabilities)
        self.values: Floats = atoms - math.fsum(atoms * self.probabilities)
        self.variance = float(np.cumsum(self.values**2 * self.probabilities)[-1])
        self.proxy = float(atoms[-1] - atoms[0]) ** 2 / 4
        as_given = np.empty(len(atoms))
        as_given[place] = given
        mean = float(as_given[0] - self.values[0])
        if abs(mean) <= NEGLIGIBLE_ROUNDING * (atoms[-1] - atoms[0]):
            mean = 0.0
        if centred:
            self.shift = mean
        else:
            self.values, self.mean = as_given, mean
        self.upper = float(self.values[-1])

    def _weights(self, tilt: Floats) -> Floats:
        """The tilted probabilities, up to a factor. Measured from the top value, they cannot overflow."""
        weights: Floats = self.probabilities * np.exp(tilt * (self.values - self.upper))
        return weights

    def log_mgf(self, t: Floats) -> Floats:
        result: Floats = t * (self.upper - self.mean) + np.log(self._weights(np.asarray(t)[..., None]).sum(-1))
        return result

    def _table(self) -> Sampler:
        if self._alias is None:
            self._alias = alias_table(self.values, self.probabilities)
        return self._alias

    def _drawing(self, tilt: Floats | None) -> Drawing:
        many = len(self.values) > Atoms.FEW_ATOMS
        if many and tilt is None:
            return Drawing(Draw.ALIAS, table=self._table())
        weights = self.probabilities if tilt is None else self._weights(tilt)
        if many and weights.ndim == 1:
            return Drawing(Draw.ALIAS, table=alias_table(self.values, weights / weights.sum()))
        cumulative = np.cumsum(weights, axis=-1)
        return Drawing(Draw.DISCRETE, cumulative / cumulative[..., -1:])

    def _mirrored(self) -> Self:
        law = copy.copy(self)
        law.values, law.probabilities, law._alias = -self.values[::-1], self.probabilities[::-1].copy(), None
        law.upper, law.mean = float(law.values[-1]), -self.mean
        return law

    def __repr__(self) -> str:
        return f"Discrete({len(self.values)} values from {self.values[0]:g} to {self.upper:g})"


@public
class Bernoulli(Discrete):
    """A step that is ``1 - p`` with probability `p`, and otherwise ``-p``: a coin, minus its mean.

    Parameters
    ----------
    p : float
        The probability of the higher value.
    centred : bool, default True
        False draws 1 and 0 themselves.

    Raises
    ------
    ValueError
        If `p` is not from 0 to 1.

    Examples
    --------
    >>> from suprema.martingales import Bernoulli
    >>> Bernoulli(0.25).values
    array([-0.25,  0.75])
    """

    def __init__(self, p: float, *, centred: bool = True):
        self.p = checks.number("p", p, 0, 1)
        super().__init__([0, 1], [1 - self.p, self.p], centred=centred)

    def __repr__(self) -> str:
        return f"Bernoulli({self.p:g}{', centred=False' if self.mean else ''})"


@public
class Rademacher(Discrete):
    """A step of +1 or -1, equally likely.

    Examples
    --------
    >>> from suprema.martingales import Rademacher
    >>> Rademacher().values
    array([-1.,  1.])
    """

    def __init__(self) -> None:
        self.values, self.probabilities = np.array([-1.0, 1.0]), np.array([0.5, 0.5])
        self.variance = self.proxy = self.upper = 1.0

    def _table(self) -> Sampler:
        return COIN_SAMPLER

    def _drawing(self, tilt: Floats | None) -> Drawing:
        return Drawing(Draw.RADEMACHER) if tilt is None else super()._drawing(tilt)

    __repr__ = Law.__repr__


@public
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
            raise TypeError(f"{describe(distribution)} is discrete; pass it to suprema.martingales.Discrete")
        self.distribution, self._name = distribution, describe(distribution)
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
            self.shift, self._quantiles = table.standard.loc + mean, moved(table.standard.fit.sampler, -mean)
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


class _Gaussian(Law):
    """A `Continuous` law that is known to be normal, so that it can be tilted."""

    upper = math.inf

    def __init__(self, law: Continuous):
        self.law, self.mean, self.shift = law, law.mean, law.shift
        given = law.distribution  # whose variance is exact, as the table's is not
        self.variance = self.proxy = float(given.var() if hasattr(given, "var") else given.variance())

    def log_mgf(self, t: Floats) -> Floats:
        return t * self.variance * t / 2

    def _table(self) -> Sampler:
        return self.law._table()

    def _drawing(self, tilt: Floats | None) -> Drawing:
        return self.law._drawing(tilt=None)._replace(shape=None if tilt is None else tilt * self.variance)

    def _mirrored(self) -> "_Gaussian":
        return _Gaussian(self.law._mirrored())

    def __repr__(self) -> str:
        return repr(self.law)


def _is_normal(law: Continuous) -> bool:
    """Whether it is SciPy's own, of either style, with a variance that a float holds. A subclass may draw anything."""
    kind = type(getattr(law.distribution, "dist", law.distribution))
    is_scipys = kind.__module__.startswith("scipy.stats.") and kind.__name__ in ("norm_gen", "Normal", "StandardNormal")
    return is_scipys and 1e-300 < law.variance < 1e300


def _has_mean_zero(distribution: Foreign, centred: Law) -> bool:
    if not centred.shift:
        return True
    # SciPy's own mean may take long to integrate, so it is asked only about a shift that could be the table's error.
    return abs(centred.shift) <= TABLE_ERROR * math.sqrt(centred.variance) and float(distribution.mean()) == 0


def as_law(law: Law | Foreign, name: str = "a law") -> Law:
    """A bare scipy.stats distribution must have the mean 0, where it is the same whether centred or not."""
    if isinstance(law, Continuous) and _is_normal(law):
        return _Gaussian(law)
    if isinstance(law, Law):
        return law
    if not is_distribution(law):
        if isinstance(law, Sized) and not isinstance(law, str):
            raise TypeError(
                f"{name} must be a scipy.stats distribution or a law, not data ({type(law).__name__}); to resample "
                "values, pass suprema.martingales.Discrete(values), with centred=False to keep their mean"
            )
        raise TypeError(
            f"{name} must be a scipy.stats distribution, or a law such as suprema.martingales.Normal(), not {law!r:.60}"
        )
    centred = Discrete(law) if is_discrete(law) else Continuous(law)
    if not _has_mean_zero(law, centred):
        kind = type(centred).__name__
        raise ValueError(
            f"{name} is {describe(law)}, whose mean is {centred.shift:.6g}, not 0. To draw it as it is, pass "
            f"suprema.martingales.{kind}(distribution, centred=False); to take its mean away, {kind}(distribution)"
        )
    known = as_law(centred)
    return Normal() if isinstance(known, _Gaussian) and known.variance == 1 else known


def sampler_of(law: Law | Foreign) -> Sampler:
    """A scipy.stats distribution is drawn as it is. A `Law` is drawn as centred; its `shift` says by how much."""
    return tabulate(law).sampler if is_distribution(law) else as_law(law)._table()
