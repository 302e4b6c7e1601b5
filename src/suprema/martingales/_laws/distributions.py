"""Reading a scipy.stats distribution, of the old style or the new, into atoms or a quantile table."""

import copy
import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from ..._core.labels import is_instance
from ..._core.types import Bools, Floats, Foreign
from .inversion import Density, Probabilities, inverted
from .tables import (
    ACCURACY,
    COARSE_GRAIN,
    MAX_ATOMS,
    NEGLIGIBLE_MASS,
    VALUE_ROUNDING,
    NoTable,
    Probes,
    Quantile,
    QuantileFit,
    QuantileFunctions,
    Sampler,
    TooRough,
    alias_table,
    moved,
    quantile_table,
)

N_CACHED = 16  # laws: 400 KiB each as a rule, and 48 MiB at most
NEGLIGIBLE_SHARE = 1e-10  # of a moment: if the table misses no more, its own moment serves, and SciPy is not asked
# A quantile that is worked out from 1 - p may be lost at these.
ROUNDED_TAILS: Floats = np.ldexp(1.0, np.arange(-53, -47))
COARSEST_SPACING = 1e-6  # of the floats at a law's median, as a share of its mean deviation
CHECK_STRIDE = 17  # cells: some four to an octave of each tail, since a distribution function may be slow
CDF_ROUNDING = 1e-14  # of a distribution function that is a formula
QUADRATURE_ERROR = 1e-6  # of a distribution function that integrates the density anew for each point, and is slow
MAX_TABLE = 2**24  # points at which a function is tabulated: 128 MiB for each of the few arrays of that size
MASS_TOLERANCE = 1e-6  # listed probabilities that miss 1 by more have left some atoms out
MAX_WHOLE = 2**53  # float64 holds every whole number below this
NEW_STYLE_NAMES = {"sf": "ccdf", "ppf": "icdf", "isf": "iccdf"}
# SciPy's quantiles of these families are a search for each point, and a table can take minutes.
SEARCHED_FAMILIES = "invgauss", "ksone", "kstwo", "skewnorm"
# Every function of these is an integral for each point, and its noise would take minutes to show.
INTEGRATED_FAMILIES = "levy_stable", "studentized_range"


Atoms = tuple[Floats, Floats]  # values and their probabilities


def is_distribution(candidate: object) -> bool:
    return hasattr(candidate, "support") and hasattr(candidate, "cdf")


def describe(distribution: Foreign) -> str:
    family = getattr(distribution, "dist", None)
    if family is None:
        return " ".join(str(getattr(distribution, "name", None) or distribution).split())[:80]
    arguments = [*map(str, distribution.args), *(f"{name}={value}" for name, value in distribution.kwds.items())]
    return f"{family.name}({', '.join(arguments)})"


@dataclass(frozen=True)
class Standard:
    """A continuous law and its table, before `loc` is added. A large one would round away their digits."""

    distribution: Foreign
    loc: float
    fit: QuantileFit


@dataclass(frozen=True)
class Tabulated:
    """A discrete law has `atoms`, and a continuous one a `standard` form."""

    sampler: Sampler
    atoms: Atoms | None = None
    omitted: float = 0.0  # the most probability that the atoms leave out
    standard: Standard | None = None


@dataclass(frozen=True)
class _Keyed:
    key: object
    distribution: Foreign = field(compare=False)  # also keeps its id from being used again


def tabulate(distribution: Foreign) -> Tabulated:
    """Cached by its parameters if it is one of SciPy's named families in the old style.

    Any other law may have been changed since it was last seen, so its table is reused only while it answers as it did.
    """
    marginal = Marginal("the law", distribution)  # refuses invalid parameters, and arrays of them
    family = _family_of(distribution)
    parameters = (*enumerate(getattr(distribution, "args", ())), *getattr(distribution, "kwds", {}).items())
    key = marginal.low, marginal.high, tuple((name, tuple(np.ravel(value).tolist())) for name, value in parameters)
    with np.errstate(all="ignore"):  # formulas overflow in tails that no user asked about; the results are checked
        if family is not None:
            return _by_parameters(_Keyed((family, key), distribution))
        if is_discrete(distribution):  # to ask it again is to tabulate it again
            return _tabulate(distribution)
        seen = _by_identity(_Keyed((id(distribution), key), distribution))
        if not seen or seen[-1][1] != _answers(seen[-1][0], distribution):
            table = _tabulate(distribution)
            seen[:] = [(table, _answers(table, distribution))]
            return table
        return seen[-1][0]


def _family_of(distribution: Foreign) -> str | None:
    """The name of a frozen law's family, if that is one of SciPy's own."""
    family = getattr(distribution, "dist", None)
    if family is None:
        return None
    name = str(family.name)
    return name if type(getattr(sys.modules["scipy.stats"], name, None)) is type(family) else None


@lru_cache(N_CACHED)
def _by_parameters(keyed: _Keyed) -> Tabulated:
    return _tabulate(keyed.distribution)


@lru_cache(N_CACHED)
def _by_identity(keyed: _Keyed) -> list[tuple[Tabulated, bytes]]:
    """A place for one law's latest table, and its answers at that time."""
    return []


def _answers(table: Tabulated, distribution: Foreign) -> bytes:
    """What one of the law's own functions says in every cell of its table."""
    assert table.standard is not None
    law, probes = _without_loc(distribution)[0], table.standard.fit.probes
    if _defines(law, "pdf"):  # the others are more often slow
        return np.asarray(law.pdf(probes.values)).tobytes()
    if _defines(law, "cdf"):
        return _tails(law, probes.values, probes.upper).tobytes()
    return np.asarray(_function(law, "ppf")(np.r_[probes.tails, 1 - probes.tails])).tobytes()


def _tabulate(distribution: Foreign) -> Tabulated:
    if is_discrete(distribution):
        atoms, omitted = _atoms(distribution)
        return Tabulated(alias_table(*atoms), atoms=atoms, omitted=omitted)
    law, loc = _without_loc(distribution)
    fit = _checked_table(law, describe(distribution))
    if np.spacing(abs(fit.moments.median)) > COARSEST_SPACING * fit.moments.deviation:
        raise ValueError(
            f"{describe(distribution)} is too narrow for float64 to tell its values apart near "
            f"{fit.moments.median:g}; take that offset out of it, or give it as `loc`, as in scipy.stats.norm(loc)"
        )
    return Tabulated(moved(fit.sampler, loc), standard=Standard(law, loc, fit))


def moments_of(standard: Standard) -> tuple[float, float]:
    """A continuous law's mean without `loc`, or NaN if it has none, and its variance, which may be infinite.

    The table's are exact for what is drawn. But a heavy tail holds a share of them even where it is never drawn, and
    then only the law's own mean leaves the draws those of the centred law.
    """
    law, table = standard.distribution, standard.fit.moments
    if table.mean_missed == math.inf:
        return math.nan, math.inf
    mean, variance = table.mean, table.variance
    # From a density alone, SciPy would integrate over the roots of integrals.
    can_ask = any(_defines(law, name) for name in ("stats", "munp", "ppf", "cdf"))
    with np.errstate(all="ignore"):
        if table.mean_missed > NEGLIGIBLE_SHARE:
            mean += table.mean_beyond
            own = float(law.mean()) if can_ask else mean
            if not math.isfinite(own):
                return math.nan, math.inf
            # SciPy's integral may overlook a part of the law that the table has.
            if table.mean_missed >= 1 or abs(own - mean) <= (table.mean_missed + ACCURACY) * table.deviation:
                mean = own
        if table.variance_missed > NEGLIGIBLE_SHARE:
            if can_ask and table.variance_missed < math.inf:
                variance = float(law.var() if hasattr(law, "var") else law.variance())
            else:
                variance *= 1 + table.variance_missed
    if abs(mean) <= NEGLIGIBLE_SHARE * table.deviation:  # the rounding of a symmetric law's
        mean = 0.0
    return mean, max(variance, table.variance) if variance >= 0 else math.inf


def is_discrete(distribution: Foreign) -> bool:
    # SciPy does not export the base class of its new discrete laws, and its new continuous ones have a pmf too.
    bases = {base.__name__ for base in type(getattr(distribution, "dist", distribution)).__mro__}
    return bool(bases & {"rv_discrete", "DiscreteDistribution"})


def _atoms(distribution: Foreign) -> tuple[Atoms, float]:
    """Widen a window round the median until its outer parts hold next to nothing."""
    marginal = Marginal("the law", distribution)
    law, shapes, options = marginal.law, marginal.shapes, marginal.options
    if marginal.high - marginal.low < MAX_ATOMS or hasattr(law, "xk"):
        atoms = marginal.atoms()
        if atoms is None:
            raise ValueError(f"the probabilities of {describe(distribution)} do not sum to 1")
        return atoms, 0.0
    # A law that starts somewhere and is not small there needs no median, which SciPy may find by a long sum.
    centre = marginal.low
    if not law.pmf(centre, *shapes, **options) > NEGLIGIBLE_MASS:
        centre = float(law.median(*shapes, **options))
    reach = 64
    while reach <= MAX_ATOMS and np.isfinite(centre):
        values = np.arange(max(centre - reach, marginal.low), min(centre + reach, marginal.high + 1))
        masses = law.pmf(values, *shapes, **options)
        outer = masses[np.abs(values - centre) > 0.75 * reach].sum()
        # What is missing may be rounding, or values beyond a gap. Those are sought as far as a table could reach.
        missing = 1 - masses.sum()
        if abs(missing) <= MASS_TOLERANCE and _defines(law, "cdf"):
            missing = law.cdf(values[0] - 1, *shapes, **options) + _function(law, "sf")(values[-1], *shapes, **options)
        allowed = MASS_TOLERANCE if reach == MAX_ATOMS else COARSE_GRAIN
        if outer <= NEGLIGIBLE_MASS / 4 and -MASS_TOLERANCE <= missing <= allowed:
            kept = (masses > 0) & (np.minimum(masses.cumsum(), masses[::-1].cumsum()[::-1]) > NEGLIGIBLE_MASS / 4)
            if kept.sum() <= MAX_ATOMS:
                omitted = max(NEGLIGIBLE_MASS, float(missing) + NEGLIGIBLE_MASS / 2)
                return (values[kept] + marginal.loc, masses[kept] / masses[kept].sum()), omitted
        reach *= 2
    raise ValueError(
        f"{describe(distribution)} is spread over more than {MAX_ATOMS:,} values, or its probabilities do not sum "
        "to 1; use a continuous law, or pass a truncated one to suprema.martingales.Discrete"
    )


def _without_loc(distribution: Foreign) -> tuple[Foreign, float]:
    """The law as it would be with a `loc` of 0, and its `loc`. Only a frozen law of the old style has one."""
    if not hasattr(distribution, "dist"):
        return distribution, 0.0
    law, n_shapes = copy.copy(distribution), distribution.dist.numargs
    law.args = distribution.args[:n_shapes]
    law.kwds = dict(zip(("loc", "scale"), distribution.args[n_shapes:], strict=False)) | distribution.kwds
    return law, float(law.kwds.pop("loc", 0))


def _function(law: Foreign, name: str) -> Foreign:
    """One of a law's functions, by its name in the old style."""
    return getattr(law, name if hasattr(law, name) else NEW_STYLE_NAMES[name])


def _defines(law: Foreign, name: str) -> bool:
    """Whether a law has its own function, such as "cdf". SciPy's stand-ins find a root or an integral for each."""
    if name == "ppf" and _family_of(law) in SEARCHED_FAMILIES:
        return False
    if hasattr(law, "components"):  # a mixture solves for all its quantiles at once
        return all(_defines(part, "cdf" if name == "ppf" else name) for part in law.components)
    while hasattr(law, "_dist"):  # a transformed law of the new style calls the one inside it
        law = law._dist
    law = getattr(law, "dist", law)
    methods = name, f"_{name}", f"_{NEW_STYLE_NAMES.get(name, name)}_formula", f"_log{name}_formula"
    return any(hasattr(law, method) and not _is_stand_in(getattr(law, method), method) for method in methods)


def _is_stand_in(function: Foreign, name: str) -> bool:
    """Whether a method is the one of that name in SciPy's base classes, of the old style or the new."""
    module = str(getattr(function, "__module__", ""))
    return module.startswith("scipy.") and module.endswith("_infrastructure") and function.__name__ == name


def _checked_table(law: Foreign, name: str) -> QuantileFit:
    """The table from the first of the law's own functions to give one that passes its check."""
    routes: list[tuple[str, str, Callable[[Foreign], QuantileFit]]] = [
        ("ppf", "quantile function", _from_quantiles),
        ("pdf", "density", _from_density),
        ("cdf", "distribution function", _from_probabilities),
    ]
    reasons = []
    if _family_of(law) in INTEGRATED_FAMILIES:
        routes, reasons = [], ["SciPy's functions for it are numerical integrals, and too noisy"]
    for function, words, route in routes:
        if _defines(law, function):
            try:
                return route(law)
            except NoTable as reason:
                reasons.append(f"its {words} {reason}")
            except ArithmeticError as error:
                reasons.append(f"its {words} raised {error!r:.80}")
    raise ValueError(
        f"{name} cannot be tabulated: {'; '.join(reasons) or 'it defines no _pdf, _cdf or _ppf'}. "
        "A large sample of it can be passed to suprema.martingales.Discrete"
    )


def _from_quantiles(law: Foreign) -> QuantileFit:
    lower, upper = _finite(_function(law, "ppf")), _finite(_function(law, "isf"))
    fit = _fitted(QuantileFunctions(lower, upper, *map(float, law.support())))
    if _defines(law, "cdf"):
        _check(law, fit.probes, 2 * fit.grain + CDF_ROUNDING)
    elif _defines(law, "pdf"):
        raise NoTable("has no distribution function to be checked against")
    else:
        values, tails, in_upper, _ = fit.probes
        rising = values[np.lexsort((np.where(in_upper, -tails, tails), in_upper))]
        if (np.diff(rising) < -VALUE_ROUNDING * (np.abs(rising[1:]) + fit.moments.deviation)).any():
            raise NoTable("falls")
    return fit


def _from_density(law: Foreign) -> QuantileFit:
    fit = _fitted(_inverted(law, Density(law.pdf)))
    if _defines(law, "cdf"):
        # The total has vouched for the density. This finds a law at odds with itself, where an integral can be trusted.
        central = fit.probes.where((fit.probes.tails > 0.01) & ~fit.probes.split)
        _check(law, central, QUADRATURE_ERROR, excuse_failures=True)
    return fit


def _from_probabilities(law: Foreign) -> QuantileFit:
    fit = _fitted(_inverted(law, Probabilities(law.cdf, _function(law, "sf"))))
    _check(law, fit.probes, 2 * fit.grain + CDF_ROUNDING)
    return fit


def _inverted(law: Foreign, source: Density | Probabilities) -> QuantileFunctions:
    low, high = map(float, law.support())
    return inverted(source, low, high, unit=float(getattr(law, "kwds", {}).get("scale", 1)))


def _fitted(quantiles: QuantileFunctions) -> QuantileFit:
    """A table that follows the quantiles to their own grain, or failing that to a coarse one."""
    try:
        return quantile_table(quantiles)
    except TooRough:
        if quantiles.grain == COARSE_GRAIN:
            raise
        return _fitted(replace(quantiles, grain=COARSE_GRAIN))


def _tails(law: Foreign, values: Floats, upper: Bools) -> Floats:
    """The probability beyond each value, in the lower or the `upper` tail."""
    tails = np.empty(len(values))
    for name, chosen in ("cdf", ~upper), ("sf", upper):
        if chosen.any():
            tails[chosen] = _function(law, name)(values[chosen])
    return np.where(np.isfinite(tails), np.maximum(tails, 0), np.nan)


def _check(law: Foreign, probes: Probes, tolerance: float, *, excuse_failures: bool = False) -> None:
    """Refuse a table unless the law finds the right probability beyond its values, or within rounding of them."""
    # An error that is confined to a few cells is too abrupt for their cubics, so it has split them.
    probes = probes.where(probes.split | (np.arange(len(probes.split)) % CHECK_STRIDE == 0))
    slack = 2 * ACCURACY * probes.tails + tolerance  # beside a kink, the error may peak between the points fitted
    errors = np.abs(_tails(law, probes.values, probes.upper) - probes.tails)
    doubtful = np.where(np.isfinite(errors), errors > slack, not excuse_failures)
    (values, tails, upper, _), slack = probes.where(doubtful), slack[doubtful]
    outward = np.where(upper, 1, -1) * (2 * VALUE_ROUNDING * np.abs(values) + np.finfo(float).tiny)
    least, most = _tails(law, values + outward, upper), _tails(law, values - outward, upper)
    wrong = np.flatnonzero(~((least <= tails + slack) & (tails - slack <= most)))
    if len(wrong):
        k = wrong[tails[wrong].argmax()]
        raise NoTable(
            f"puts a probability of {tails[k]:.10g} {'above' if upper[k] else 'below'} {values[k]:g}, "
            f"where the law itself finds {least[k]:.10g}"
        )


def _finite(quantile: Quantile) -> Quantile:
    """Many laws work out the upper tail from 1 - p, which rounds to 1 in the last octaves."""

    def mended(tails: Floats) -> Floats:
        values = np.array(quantile(tails), np.float64)
        lost = ~np.isfinite(values) & (tails < ROUNDED_TAILS[-1])
        if lost.any():
            furthest = quantile(ROUNDED_TAILS)
            values[lost] = furthest[np.isfinite(furthest).argmax()]
        return values

    return mended


class Marginal:
    """One input's law.

    SciPy mishandles a discrete law whose `loc` is not whole: `rvs` truncates, and `pmf` is 0 wherever taking `loc`
    away again rounds. So `law` is called with `shapes` and `options` alone, and `loc` is added here.
    """

    def __init__(self, name: str, distribution: Foreign):
        self.law, self.shapes, self.options = distribution, (), {}
        loc = 0
        family = getattr(distribution, "dist", None)
        if family is not None and is_instance(family, "scipy.stats", "rv_discrete"):
            self.law, self.shapes = family, distribution.args[: family.numargs]
            self.options = dict(distribution.kwds)
            loc = distribution.args[-1] if len(distribution.args) > family.numargs else self.options.pop("loc", 0)
        try:
            self.low, self.high = (float(end) for end in self.law.support(*self.shapes, **self.options))
            self.loc = float(loc)
        except (AttributeError, TypeError):
            raise TypeError(f"{name} must be one scipy.stats distribution with its parameters set") from None
        if not self.low <= self.high or not np.isfinite(self.loc):
            raise ValueError(f"{name} has invalid parameters")
        if self._loses_values():
            raise ValueError(
                f"{name} has values too large for float64 to tell apart; "
                "take the offset out of the distribution, and add it inside the function"
            )

    def _loses_values(self) -> bool:
        if hasattr(self.law, "xk"):
            return bool((np.diff(self.law.xk + self.loc) == 0).any())
        if not is_instance(self.law, "scipy.stats", "rv_discrete"):
            return False
        narrow = self.high - self.low < MAX_TABLE
        return abs(self.loc) >= MAX_WHOLE or (narrow and max(-self.low - self.loc, self.high + self.loc) >= MAX_WHOLE)

    def atoms(self) -> Atoms | None:
        """Those of a finite law that is small enough to list."""
        if hasattr(self.law, "xk"):
            values, weights = self.law.xk, self.law.pk
        elif hasattr(self.law, "pmf") and self.high - self.low < MAX_TABLE:
            values = self.low + np.arange(round(self.high - self.low) + 1)
            weights = self.law.pmf(values, *self.shapes, **self.options)
        else:
            return None
        total, possible = float(weights.sum()), weights > 0
        if not abs(total - 1) <= MASS_TOLERANCE:
            return None
        return np.asarray(values[possible], np.float64) + self.loc, weights[possible] / total

    def draw(self, shape: tuple[int, int], generator: "np.random.Generator") -> Floats:
        if hasattr(self.law, "rvs"):
            draws = self.law.rvs(*self.shapes, **self.options, size=shape, random_state=generator)
        else:
            draws = self.law.sample(shape, rng=generator)
        return np.asarray(draws, np.float64) + self.loc


def joint_atoms(marginals: Sequence[Marginal]) -> list[Atoms] | None:
    """Each law's atoms, or None as soon as it is plain that they make over MAX_TABLE points together."""
    laws, size = [], 1
    for marginal in marginals:
        atoms = marginal.atoms()
        if atoms is None:
            return None
        size *= len(atoms[0])
        if size > MAX_TABLE:
            return None
        laws.append(atoms)
    return laws
