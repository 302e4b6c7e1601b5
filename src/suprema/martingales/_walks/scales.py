"""Rules that set the scale of a step from the past."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ..._core import checks
from ..._core.public import public
from ..._core.types import Floats

PERSISTENCE_ROUNDING = 1e-12  # a + b that was meant to be 1 may fall this far short of it

RuleFunction: TypeAlias = Callable[[int, Floats, Floats], ArrayLike]


@public
class Switching:
    """A scale for `simulate` that depends on where the running total is.

    Parameters
    ----------
    thresholds : array
        Rising numbers that cut the line into intervals. A total equal to one belongs to the interval above it.
    scales : array
        The scale in each interval, from the lowest: one more than there are thresholds.

    Raises
    ------
    ValueError
        If the thresholds do not rise, a scale is negative, or the lengths do not match.

    Examples
    --------
    >>> from suprema.martingales import Switching
    >>> Switching([0], [2, 1])  # bold while behind
    Switching([0.0], [2.0, 1.0])
    """

    def __init__(self, thresholds: ArrayLike, scales: ArrayLike):
        self.thresholds = np.array(checks.reals("thresholds", thresholds), ndmin=1)
        self.scales = np.array(checks.reals("scales", scales, 0), ndmin=1)
        if self.thresholds.ndim > 1 or (np.diff(self.thresholds) <= 0).any():
            raise ValueError("thresholds must be a strictly increasing list")
        if self.scales.shape != (len(self.thresholds) + 1,):
            raise ValueError(
                f"scales needs one entry more than thresholds: {len(self.thresholds) + 1}, not {self.scales.shape}"
            )

    def __repr__(self) -> str:
        return f"Switching({self.thresholds.tolist()}, {self.scales.tolist()})"


@public
@dataclass(frozen=True)
class Garch:
    """A scale for `simulate` that rises after large steps, as volatility does.

    The squared scale is ``omega + a * (last step)^2 + b * (last scale)^2``.

    Parameters
    ----------
    omega : float
        The constant term.
    a : float
        The weight of the last step's square.
    b : float
        The weight of the last squared scale.
    initial : float, optional
        The first squared scale; by default its long-run mean. It must be given if that mean is infinite or 0, as when
        ``a * variance + b >= 1`` or ``omega == 0``.

    Raises
    ------
    ValueError
        If a parameter is negative or not finite.

    Examples
    --------
    >>> from suprema.martingales import Garch
    >>> Garch(0.1, 0.1, 0.8).start(variance=1.0)
    1.0...
    """

    omega: float
    a: float
    b: float
    initial: float | None = None

    def __post_init__(self) -> None:
        for name in ("omega", "a", "b"):
            checks.number(name, getattr(self, name), 0)
        if self.initial is not None:
            checks.number("initial", self.initial, 0)

    def start(self, variance: float) -> float:
        """The first squared scale.

        Parameters
        ----------
        variance : float
            The variance of the law that is scaled.

        Returns
        -------
        float
        """
        if self.initial is not None:
            return self.initial
        persistence = self.a * variance + self.b if self.a else self.b  # the variance may be infinite
        if persistence >= 1 - PERSISTENCE_ROUNDING:
            cause = f"a * variance + b is {persistence:.6g}, not below 1"
        elif self.omega == 0:
            cause = "omega is 0"
        else:
            return self.omega / (1 - persistence)
        raise ValueError(
            f"this Garch has no positive stationary variance to start from, since {cause}; "
            "pass the first squared scale as initial="
        )


# A scipy.LowLevelCallable is a tuple, so it passes for an array.
Scale: TypeAlias = ArrayLike | Switching | Garch | RuleFunction


@dataclass
class PythonRule:
    """Stands between the kernel's raw buffers and a user's `rule(step, total, variance)`."""

    rule: RuleFunction

    def __call__(self, step: int, total: bytearray, variance: bytearray) -> Floats:
        count = len(total) // 8
        scales = np.asarray(self.rule(step, np.frombuffer(total), np.frombuffer(variance)))
        if scales.dtype.kind not in "biuf" or scales.shape not in ((), (count,)):
            raise ValueError(
                f"the scale rule must return one real number, or one for each of {count} paths; "
                f"at step {step} it returned {scales.dtype} of shape {scales.shape}"
            )
        return np.ascontiguousarray(scales, np.float64) if scales.ndim else np.full(count, scales, np.float64)
