"""Which fitted scikit-learn ensembles a theorem covers, and their training rows as their trees read them."""

import math

import numpy as np

from ..._engine import checks
from ..._engine.entries import decoded
from ..._engine.labels import aligned, is_instance, positions
from ..._engine.schedule import optional
from ..._engine.types import Foreign, Indices, TableLike


def refusal(reason: str) -> ValueError:
    return ValueError(
        f"ensemble_bound does not apply: {reason}. Score the model on a holdout instead: "
        "suprema.mean_interval(model.predict(X_holdout) != y_holdout)"
    )


def is_bagged(model: Foreign) -> bool:
    """True for bagged trees and False for boosted ones. Anything else is refused: a subclass may fit otherwise."""
    ensemble, validation = optional("sklearn.ensemble", "sklearn"), optional("sklearn.utils.validation", "sklearn")
    from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

    bagged = type(model) in (ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier, ensemble.BaggingClassifier)
    if not bagged and type(model) is not ensemble.AdaBoostClassifier:
        raise refusal(
            f"it knows AdaBoost, random forest, extra trees and bagging classifiers, not {type(model).__name__}"
        )
    validation.check_is_fitted(model)
    if any(type(tree) not in (DecisionTreeClassifier, ExtraTreeClassifier) for tree in model.estimators_):
        raise refusal("the voters are not decision trees")
    if getattr(model, "n_outputs_", 1) != 1:
        raise refusal("the model has several outputs")
    return bagged


def training_rows(model: Foreign, X: TableLike, y: Foreign, bagged: bool) -> tuple[Foreign, Indices]:
    """The features as a float32 array or CSR matrix, and each label's place among the model's classes."""
    validation = optional("sklearn.utils.validation", "sklearn")
    _check_sizes(model, X, y, bagged)
    y = aligned(decoded(y), X, "the rows of y and of X (to pair them by position, pass y.to_numpy())")
    X = _in_fitted_order(model, X)
    finite = "allow-nan" if bagged else True
    with np.errstate(over="ignore"):  # scikit-learn then reports the overflow itself
        X = validation.validate_data(
            model, X, reset=False, dtype=np.float32, accept_sparse="csr", ensure_all_finite=finite
        )
    y = validation.column_or_1d(y)
    validation.check_consistent_length(X, y)
    known = {label: k for k, label in enumerate(model.classes_.tolist())}
    if not known.keys() >= set(y.tolist()):
        raise refusal("y has labels that the model was not fitted on")
    seen, place = np.unique(y, return_inverse=True)
    return X, np.array([known[label] for label in seen.tolist()])[place]


def _check_sizes(model: Foreign, X: object, y: object, bagged: bool) -> None:
    """Before scikit-learn copies anything."""
    shape = getattr(X, "shape", ())
    if not hasattr(X, "nnz"):
        checks.result_fits("a copy of X", 4 * math.prod(shape), "train and bound on fewer rows")
    checks.result_fits("a copy of y", 8 * math.prod(getattr(y, "shape", ())), "train and bound on fewer rows")
    if bagged:
        n, n_trees = getattr(model, "_n_samples", 0), len(model.estimators_)
        checks.result_fits(f"{n_trees:,} trees", 12 * n_trees * n + 20 * n_trees**2, "use fewer trees")


def _in_fitted_order(model: Foreign, X: Foreign) -> Foreign:
    named = is_instance(X, "pandas", "DataFrame") or is_instance(X, "polars", "DataFrame")
    if not named or not hasattr(model, "feature_names_in_"):
        return X
    fitted = model.feature_names_in_.tolist()
    return X if positions(list(X.columns), fitted, "the columns of X and of the fitted model") is None else X[fitted]
