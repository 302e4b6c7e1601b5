"""Whatever a user may pass as a law."""

import math
from collections.abc import Sized

from .._engine.types import Floats, Foreign
from .continuous import Continuous
from .distributions import is_discrete, is_distribution, name_of, tabulate
from .laws import Discrete, Drawing, Law, Normal
from .tables import Sampler

TABLE_ERROR = 1e-6  # in standard deviations: how far SciPy's rounding may move a table's mean, as for poisson(1e6)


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
        return self.law._drawing(None)._replace(shape=None if tilt is None else tilt * self.variance)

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
            f"{name} is {name_of(law)}, whose mean is {centred.shift:.6g}, not 0. To draw it as it is, pass "
            f"suprema.martingales.{kind}(distribution, centred=False); to take its mean away, {kind}(distribution)"
        )
    known = as_law(centred)
    return Normal() if isinstance(known, _Gaussian) and known.variance == 1 else known


def sampler_of(law: Law | Foreign) -> Sampler:
    """A scipy.stats distribution is drawn as it is. A `Law` is drawn as centred; its `shift` says by how much."""
    return tabulate(law).sampler if is_distribution(law) else as_law(law)._table()
