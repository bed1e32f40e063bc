"""Checks on loaded objects, since compiled code reads wherever an index points.

They must read the attributes that scikit-learn predicts from, private ones among them, since the
public ones are copies. If a release renames one that is read, the file is refused.
"""

import re
from collections.abc import Callable
from inspect import getattr_static
from types import FunctionType
from typing import Any

import numpy as np
from scipy import sparse

from combiner.abilities import ModelAbilities
from combiner.typing import Array

# The boosting libraries' settings that name a file, a folder or another machine.
_OUTSIDE = re.compile(
    r"file|_dir$|_path$|_borders$|machine|^(fs|forced_splits|mlist|nodes|workers)$"
)
# The keys within these settings are the user's columns, which may have any name.
_BY_COLUMN = re.compile(r"^(monotone_constraints|feature_weights|\w+_penalties)$")


def cleaned_state(instance: Any, state: Any) -> Any:
    """Drop the settings by which a refit, which some estimators run, would reach outside."""
    if not isinstance(state, dict):
        return state
    kind = type(instance)
    package = kind.__module__.partition(".")[0]
    if (ModelAbilities.of(kind).uses_library or package) in ("catboost", "lightgbm", "xgboost"):
        return _without_places(state)
    if any(base.__module__.startswith("sklearn.") for base in kind.__mro__[:-1]):
        _require(
            not any(isinstance(getattr_static(kind, key, None), FunctionType) for key in state),
            "an attribute hides a method",
        )
    if package == "sklearn" and "memory" in state:
        return state | {"memory": None}  # A pipeline's cache is a folder of pickles.
    return state


def _without_places(settings: dict[Any, Any]) -> dict[Any, Any]:
    return {
        key: _without_places(value)
        if type(value) is dict and not _BY_COLUMN.match(str(key))
        else value
        for key, value in settings.items()
        if isinstance(value, bool) or not _OUTSIDE.search(str(key))
    }


def check_object(instance: Any) -> None:
    """Raise ValueError if a fitted object's arrays do not agree with each other."""
    if sparse.issparse(instance) and instance.format == "csr":
        instance.check_format(full_check=True)
    packages = {".".join(base.__module__.split(".")[:2]) for base in type(instance).__mro__}
    for package, attribute, check in _CHECKS:
        if package in packages and hasattr(instance, attribute):
            check(instance)


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(f"it is damaged: {fault}.")


def _between(values: Array, low: Any, high: int) -> bool:
    return bool(np.all((values >= low) & (values < high)))


def _check_nodes(is_split: Array, left: Array, right: Array, feature: Array, width: int) -> None:
    # Children that come after their parent also rule out a walk without end.
    after = np.flatnonzero(is_split) + 1
    _require(
        len(is_split) > 0
        and _between(left[is_split], after, len(is_split))
        and _between(right[is_split], after, len(is_split))
        and _between(feature[is_split], 0, width),
        "a tree's node indices are out of bounds",
    )


def _check_tree(model: Any) -> None:
    tree = model.tree_
    _require(0 < tree.node_count == tree.capacity, "a tree miscounts its nodes")
    left = tree.children_left
    _check_nodes(left != -1, left, tree.children_right, tree.feature, model.n_features_in_)


def _check_ensemble(model: Any) -> None:
    if not hasattr(type(model), "apply"):
        return  # Only forests and boosting skip their trees' own checks of the input.
    if not hasattr(type(model), "decision_path"):  # Boosting keeps its trees in a matrix.
        shape = model.estimators_.shape
        _require(shape[1:] == (model.n_trees_per_iteration_,), "trees are missing")
    trees = np.ravel(np.asarray(model.estimators_, dtype=object))
    _require(
        all(tree.n_features_in_ == model.n_features_in_ for tree in trees),
        "an ensemble and its trees differ in width",
    )
    for tree in trees:
        _check_tree(tree)


def _check_histogram_boosting(model: Any) -> None:
    bins, width = model._bin_mapper, model.n_features_in_
    categorical = bins.is_categorical_.astype(bool)
    _require(
        categorical.shape == (width,)
        and all(_between(bins.bin_thresholds_[j], 0, 256) for j in np.flatnonzero(categorical)),
        "the bins do not fit the features",
    )
    for tree in (tree for step in model._predictors for tree in step):
        nodes, sets = tree.nodes, tree.raw_left_cat_bitsets
        is_split = nodes["is_leaf"] == 0
        _check_nodes(is_split, nodes["left"], nodes["right"], nodes["feature_idx"], width)
        by_category = nodes[is_split & (nodes["is_categorical"] != 0)]
        _require(
            sets.shape[1:] == (8,)
            and _between(by_category["bitset_idx"], 0, len(sets))
            and categorical[by_category["feature_idx"]].all(),
            "a tree's category indices are out of bounds",
        )


def _check_support_vectors(model: Any) -> None:
    count, given = len(model.support_), model.kernel == "precomputed" or callable(model.kernel)
    classes = len(getattr(model, "classes_", "ab"))  # libsvm counts two in a regression
    _require(
        model._n_support.shape == (classes,)
        and _between(model._n_support, 0, count + 1)
        and model._dual_coef_.shape == (classes - 1, count)
        and model._intercept_.shape == (classes * (classes - 1) // 2,)
        and _between(model.support_, 0, model.shape_fit_[0])
        and (given or model.support_vectors_.shape == (count, model.n_features_in_)),
        "the support vectors and their coefficients differ in size",
    )


def _check_width(points: Any, model: Any) -> None:
    _require(points.shape[1:] == (model.n_features_in_,), "the stored points have the wrong width")


def _check_stacking(model: Any) -> None:
    methods = {"predict", "predict_proba", "decision_function", "drop"}
    _require(set(model.stack_method_) <= methods, "a stack calls an unknown method")


def _check_scorer(scorer: Any) -> None:
    _require(scorer._response_method == "predict", "a scorer calls an unknown method")


def _check_vectorizer(model: Any) -> None:
    if model.input != "content":
        raise ValueError("a text vectorizer in it reads files. Give it input='content'.")


# The package that a class or its base comes from, the attribute that marks it, and its check.
_CHECKS: list[tuple[str, str, Callable[[Any], None]]] = [
    ("sklearn.tree", "tree_", _check_tree),
    ("sklearn.ensemble", "estimators_", _check_ensemble),
    ("sklearn.ensemble", "n_iter_", _check_histogram_boosting),
    ("sklearn.ensemble", "stack_method_", _check_stacking),
    ("sklearn.svm", "support_", _check_support_vectors),
    ("sklearn.neighbors", "n_samples_fit_", lambda m: _check_width(m._fit_X, m)),
    ("sklearn.cluster", "cluster_centers_", lambda m: _check_width(m.cluster_centers_, m)),
    ("sklearn.metrics", "_response_method", _check_scorer),
    ("sklearn.feature_extraction", "input", _check_vectorizer),
]
