"""Certificates for fitted scikit-learn ensembles, from their training data alone."""

from collections.abc import Hashable, Sequence

import numpy as np

from .._engine import checks
from .._engine.docstrings import with_shared_parameters
from .._engine.types import Foreign, SupportsArray, TableLike
from .._engine.underflow import allows_underflow
from .._inference.voting.boosted import boosted_bound
from .._inference.voting.fitted import is_bagged, refusal, training_rows
from .._inference.voting.out_of_bag import out_of_bag_bound
from .._inference.voting.oversampling import n_copies
from .margins import RiskBound, risk_bound

UNDETECTABLE = (
    "Assumes what cannot be checked: i.i.d. rows, and no oversampling, tuning, choice of seed, feature "
    "selection or fitted preprocessing on these rows."
)


@allows_underflow
@with_shared_parameters
def ensemble_bound(
    model: Foreign,
    X: TableLike,
    y: SupportsArray | Sequence[Hashable],
    *,
    alpha: float = 0.05,
    n_classes: int | None = None,
    allow_repeats: bool = False,
) -> RiskBound:
    """Bound the true error rate of a fitted scikit-learn ensemble of trees, from its training rows alone.

    AdaBoost is bounded by its margins. Random forests, extra trees and bagging are bounded by each tree's errors on the
    rows that it did not see. A holdout is far tighter, if you can spare the rows.

    Parameters
    ----------
    model : AdaBoostClassifier, RandomForestClassifier, ExtraTreesClassifier or BaggingClassifier
        Fitted on `X` and `y`.
    X : table
        The training rows, in the order they had in `fit`. A frame's columns are matched to the model's by name.
    y : array
        Their labels. A pandas `y` is matched to a pandas `X` by index.
    :shared: alpha
    n_classes : int, optional
        The number of labels in the population, if `y` lacks some. It matters for AdaBoost.
    allow_repeats : bool, default False
        Rows that look oversampled are refused. Pass True if they are independent draws that happen to be equal, as from
        a finite population with replacement. The bound is then on the error in that population.

    Returns
    -------
    RiskBound
        `value` bounds the error rate, and `vacuous` says whether that is no better than guessing the commonest label.

    Raises
    ------
    ValueError
        Where no theorem applies: for other models, pipelines, voters that are not trees, and oversampled rows. For
        AdaBoost, also if the trees have neither `max_depth` nor `max_leaf_nodes`. For the others, also with class or
        sample weights, `warm_start`, several outputs, rows other than the training rows, or a tree that saw all but 7
        rows or fewer.

    Notes
    -----
    The rows must be independent draws from one population. The bound is void after any tuning, choice of seed, feature
    selection, fitted preprocessing or synthetic oversampling on the same rows, none of which can be detected.

    References
    ----------
    Masegosa, Lorenzen, Igel and Seldin (2020), "Second order PAC-Bayesian bounds for the weighted majority vote".

    Examples
    --------
    >>> import suprema as sp
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> 0.3 < sp.ensemble_bound(RandomForestClassifier(random_state=0).fit(X, y), X, y).value < 0.4
    True
    """
    alpha, allow_repeats = checks.level(alpha), checks.flag("allow_repeats", allow_repeats)
    bagged = is_bagged(model)
    features, labels = training_rows(model, X, y, bagged)
    fewest_classes = max(len(model.classes_), 2)
    n_classes = fewest_classes if n_classes is None else checks.count("n_classes", n_classes, fewest_classes)
    notes: tuple[str, ...] = (UNDETECTABLE,)
    if bagged:
        risk = out_of_bag_bound(model, features, labels, alpha)
    else:
        risk = boosted_bound(model, features, labels, alpha, n_classes)
        notes += (f"Assumes that the population has {n_classes} labels.",)
    if not allow_repeats and (copies := n_copies(features, labels)):
        raise refusal(
            f"{copies:,} of the {len(labels):,} rows are copies of others, as after oversampling. Fit on the "
            "original rows, or pass allow_repeats=True if the copies are independent draws"
        )
    return risk_bound(risk, alpha, notes, n_classes, guessing_error=1 - float(np.bincount(labels).max()) / len(labels))
