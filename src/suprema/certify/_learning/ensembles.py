"""Certificates for fitted scikit-learn ensembles, from their training data alone."""

import math
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from ..._core import checks
from ..._core.entries import decoded
from ..._core.labels import aligned, is_instance, positions
from ..._core.parallel import optional
from ..._core.public import public
from ..._core.types import Array, Floats, Foreign, Indices, SupportsArray, TableLike
from ..._kernels.limits import kl_upper
from ...inequalities import stump_rademacher, tree_rademacher
from .._multiple import equally
from .margins import FEWEST_ROWS, Risk, RiskBound, checked_margins, ramp_bound, risk_bound

UNDETECTABLE = (
    "Assumes what cannot be checked: i.i.d. rows, and no oversampling, tuning, choice of seed, feature "
    "selection or fitted preprocessing on these rows."
)


@public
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


# Which fitted scikit-learn ensembles a theorem covers, and their training rows as their trees read them.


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


# AdaBoost, bounded by its margins over every tree within its size limit.

DEEPEST = 99  # such a tree has more leaves than any table has rows, so a deeper one changes nothing


def boosted_bound(model: Foreign, X: Foreign, labels: Indices, alpha: float, n_classes: int) -> Risk:
    first = model.estimators_[0]
    n_leaves = min(
        math.inf if first.max_depth is None else 2 ** min(first.max_depth, DEEPEST), first.max_leaf_nodes or math.inf
    )
    if n_leaves == math.inf:
        raise refusal("the trees have neither max_depth nor max_leaf_nodes")
    if getattr(model, "algorithm", None) == "SAMME.R":
        raise refusal("SAMME.R is not a weighted vote")
    weights = model.estimator_weights_[: len(model.estimators_)]  # an early stop leaves zeros after these
    weight_right = np.zeros(len(labels))
    for tree, weight in zip(model.estimators_, weights, strict=True):
        votes = np.searchsorted(model.classes_, tree.classes_)[tree.tree_.value[:, 0].argmax(1)]
        weight_right += weight * (votes[tree.apply(X, check_input=False)] == labels)
    n, n_features = X.shape
    stumps = n_leaves == 2 and n_classes == 2
    complexity = stump_rademacher(n, n_features) if stumps else tree_rademacher(n, n_features, int(n_leaves), n_classes)
    return ramp_bound(checked_margins(2 * weight_right / weights.sum() - 1), complexity, alpha)


# Bagged trees, bounded on the rows that each did not see. Source: Masegosa, Lorenzen, Igel and Seldin (2020).

MOST_SINGLE_COUNT = 2**24  # float32 counts exactly up to here, and multiplies twice as fast
COUNT_TOLERANCE = 1e-3  # a leaf's counts are whole numbers, which scikit-learn stores as shares


def out_of_bag_bound(model: Foreign, X: Foreign, labels: Indices, alpha: float) -> Risk:
    """The smaller of the first-order and tandem bounds. The second needs rows that both trees of every pair missed."""
    _refuse_unproved(model, len(labels))
    losses, outside = _out_of_bag_losses(model, X, labels)
    shared = outside @ outside.T
    n_single, n_pair = int(shared.diagonal().min()), int(shared.min())
    if n_single < FEWEST_ROWS:
        raise refusal(f"a tree has only {n_single} out-of-bag rows, and {FEWEST_ROWS} are needed (is bootstrap=False?)")
    has_tandem = n_pair >= FEWEST_ROWS
    u = equally(alpha, 2 if has_tandem else 1).u
    single = float(np.mean(losses.sum(1) / shared.diagonal()))
    bounds = {"first-order": 2 * out_of_bag_upper(single, n_single, u)}
    terms = {"mean tree loss": single, "fewest out-of-bag rows": n_single}
    if has_tandem:
        tandem = float(np.mean(losses @ losses.T / shared))
        bounds["tandem"] = 4 * out_of_bag_upper(tandem, n_pair, u)
        terms |= {"mean tandem loss": tandem, "fewest shared rows": n_pair}
    method = min(bounds, key=bounds.__getitem__)
    return Risk(bounds[method], method, terms | bounds)


def _refuse_unproved(model: Foreign, n: int) -> None:
    if not hasattr(model, "_sample_weight"):
        raise refusal(
            "this model does not show whether it was fitted with sample weights; refit it with a newer scikit-learn"
        )
    class_weights = [getattr(part, "class_weight", None) for part in [model, *model.estimators_]]
    if model._sample_weight is not None or any(weight is not None for weight in class_weights):
        raise refusal("class_weight or sample_weight makes the bags depend on the data")
    if model.warm_start:
        raise refusal("with warm_start the trees may have been fitted on other data")
    if model._n_samples != n:
        raise refusal(f"the model was fitted on {model._n_samples:,} rows, not these {n:,}")


def _out_of_bag_losses(model: Foreign, X: Foreign, labels: Indices) -> tuple[Floats, Array]:
    """For each tree and row: the loss if the row is out of the tree's bag, else 0; and 1 if it is, else 0."""
    trees, n = model.estimators_, len(labels)
    losses = np.empty((len(trees), n))
    outside = np.empty((len(trees), n), dtype=np.float32 if n < MOST_SINGLE_COUNT else np.float64)
    features = getattr(model, "estimators_features_", [None] * len(trees))
    for k, (tree, bag, used) in enumerate(zip(trees, model.estimators_samples_, features, strict=True)):
        leaves = tree.apply(X if used is None else X[:, used], check_input=False)
        shares = np.zeros((tree.tree_.node_count, len(model.classes_)))
        shares[:, tree.classes_.astype(np.intp)] = tree.tree_.value[:, 0]
        cells, draws = leaves * shares.shape[1] + labels, np.bincount(bag, minlength=n)
        counts = shares * (tree.tree_.weighted_n_node_samples * (tree.tree_.children_left < 0))[:, None]
        if np.abs(np.bincount(cells, draws, shares.size) - counts.ravel()).max() > COUNT_TOLERANCE:
            raise refusal("X and y are not the training rows in their training order, or the leaves were constrained")
        outside[k] = draws == 0
        np.multiply((1 - shares).take(cells), outside[k], out=losses[k])
    return losses, outside


def out_of_bag_upper(loss: float, n: int, u: float) -> float:
    """PAC-Bayes-kl. The trees have equal weights, so no divergence is added to `u`."""
    return kl_upper(loss, (math.log(2 * math.sqrt(n)) + u) / n)


# Telling copied training rows from rows that are equal by chance.
#
# Discrete features repeat by chance, and so does a row of zeros. Copies show as rows that are equal although one
# feature nearly identifies a row, and although the rest of a row is no smooth function of that feature.

MOST_COPIES = 0.1  # the share of the rows that may be copies
NEARLY_ALL = 0.9  # the share of the distinct rows on which a feature must differ
FEWEST_TURNS = 8  # a threshold, a one-hot code or a smooth curve has fewer peaks and troughs
FEWEST_TIES = 8  # when chance would give fewer, their absence shows nothing
SAMPLE_ROWS, SAMPLE_FEATURES = 2000, 64  # enough to measure a share of turns


def n_copies(X: Foreign, labels: Indices) -> int:
    """How many rows of a float32 array or CSR matrix are copies; 0 if they are few, or chance explains them."""
    n, sparse = len(labels), not isinstance(X, np.ndarray)
    if not sparse and len(np.unique(X[:, 0])) >= (1 - MOST_COPIES) * n:
        return 0
    _, first, counts = np.unique(_hashes(X, labels), return_index=True, return_counts=True)
    if n - len(first) <= MOST_COPIES * n:
        return 0
    distinct = X[first].tocsc() if sparse else X[first]
    n_stored = np.diff(distinct.indptr) if sparse else np.count_nonzero(distinct, axis=0)

    def feature(j: int) -> NDArray[np.float32]:
        return np.ravel(distinct[:, [j]].toarray() if sparse else distinct[:, j])

    n_values = {j: len(np.unique(feature(j))) for j in np.flatnonzero(n_stored + 1 >= NEARLY_ALL * len(first)).tolist()}
    if max(n_values.values(), default=0) < NEARLY_ALL * len(first):
        return 0
    _, holder, group, sizes = np.unique(
        feature(max(n_values, key=n_values.__getitem__)), return_index=True, return_inverse=True, return_counts=True
    )
    alone = holder[sizes == 1]  # the distinct rows that this feature identifies, in its order
    copies = int((counts[alone] - 1).sum() - (counts[alone] - 1).max())  # the commonest may be a row of zeros
    if copies <= MOST_COPIES * n:
        return 0

    # Rows that agree in the feature by chance would differ elsewhere about as often as its neighbours do.
    sample, fullest = alone[:SAMPLE_ROWS], np.argsort(-n_stored, kind="stable")[:SAMPLE_FEATURES]
    turns = max(map(_n_turns, [labels[first][sample], *(feature(j)[sample] for j in fullest)]))
    ties = int(counts[sizes[group] > 1].sum() - np.count_nonzero(sizes > 1))
    expected_ties = turns / len(sample) * (copies + ties)
    if turns < FEWEST_TURNS or expected_ties < FEWEST_TIES or ties > expected_ties / 2:
        return 0
    return n - len(first)


def _hashes(X: Foreign, labels: Indices) -> NDArray[np.uint64]:
    """A random linear hash of each row's bits and label, modulo 2**64."""
    keys = np.random.default_rng(0).integers(2**64, size=X.shape[1] + 1, dtype=np.uint64)
    if isinstance(X, np.ndarray):
        sums = np.einsum("ij,j->i", X.view(np.uint32), keys[1:])
    else:
        sums = type(X)((X.data.view(np.uint32), X.indices, X.indptr), shape=X.shape) @ keys[1:]
    hashes: NDArray[np.uint64] = sums + labels.astype(np.uint64) * keys[0]
    return hashes


def _n_turns(values: Array) -> int:
    """How many entries are above both neighbours, or below both."""
    left, middle, right = values[:-2], values[1:-1], values[2:]
    return int(np.count_nonzero(((middle > left) & (middle > right)) | ((middle < left) & (middle < right))))
