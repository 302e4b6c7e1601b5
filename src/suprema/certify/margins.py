"""A bound on an error rate: the result that the verbs on votes share."""

from dataclasses import dataclass

from .._engine.digits import at_most
from .._engine.display import Printable, Report
from .._engine.docstrings import with_shared_parameters
from .._engine.types import Floats
from .._inference.notes import FINITE_SAMPLE
from .._inference.voting.margins import Risk

VACUOUS = "This bound is vacuous: it says nothing beyond guessing. Use mean_interval on a holdout."


@with_shared_parameters
@dataclass(frozen=True, eq=False, repr=False)
class RiskBound(Printable):
    """An upper confidence limit on a vote's true error rate.

    Attributes
    ----------
    value : float
        With probability at least 1 - `alpha`, the true error rate is at most this. It is capped at 1.
    method : str
        The theorem used.
    terms : dict
        The quantities that it was made from, by name.
    margin : float or None
        For a bound from margins, the margin that gave the least bound.
    margins : ndarray or None
        The margins of the training rows.
    curve : ndarray or None
        Two rows: the margins tried, and the bound at each.
    n_classes : int
        The number of labels.
    guessing_error : float or None
        The share of the training rows on which always guessing the commonest label errs, if the labels were given.
    :fields: alpha, notes, guarantee

    Examples
    --------
    >>> import suprema as sp
    >>> sp.margin_bound([0.1] * 10, complexity=0.3).vacuous
    True
    """

    value: float
    method: str
    terms: dict[str, float]
    alpha: float
    notes: tuple[str, ...]
    margin: float | None = None
    margins: Floats | None = None
    curve: Floats | None = None
    n_classes: int = 2
    guarantee: str = FINITE_SAMPLE
    guessing_error: float | None = None

    @property
    def vacuous(self) -> bool:
        """Whether guessing would do as well: the commonest label, or at random if only margins were given."""
        return self.value >= (1 - 1 / self.n_classes if self.guessing_error is None else self.guessing_error)

    def _report(self) -> Report:
        at = "" if self.margin is None else f" at margin {self.margin:g}"
        title = f"True error rate <= {at_most(self.value)}, alpha={self.alpha:g} ({self.method}{at}; {self.guarantee})"
        if self.guessing_error is not None:
            guess = f"Always guessing the commonest label errs on {self.guessing_error:.1%} of the rows."
        else:
            guess = "It is of use only if it is under the error of always guessing the commonest label."
        notes = (VACUOUS, guess, *self.notes) if self.vacuous else (guess, *self.notes)
        return Report(title, list(self.terms.items()), notes=notes)


def risk_bound(
    risk: Risk, alpha: float, notes: tuple[str, ...], n_classes: int = 2, guessing_error: float | None = None
) -> RiskBound:
    return RiskBound(
        value=min(risk.value, 1.0),
        method=risk.method,
        terms=risk.terms,
        alpha=alpha,
        notes=notes,
        margin=risk.margin,
        margins=risk.margins,
        curve=risk.curve,
        n_classes=n_classes,
        guessing_error=guessing_error,
    )
