"""scikit-learn's compiled objects as plain arrays, and its estimators' states across releases."""

from functools import cache
from inspect import Parameter, signature
from pkgutil import resolve_name
from typing import Any

import numpy as np
import sklearn
from sklearn.base import BaseEstimator
from sklearn.ensemble._hist_gradient_boosting.common import PREDICTOR_RECORD_DTYPE
from sklearn.ensemble._hist_gradient_boosting.predictor import TreePredictor
from sklearn.tree._tree import NODE_DTYPE, Tree

from combiner.typing import Array

__all__ = ["CompiledLoss", "Tree"]

# What trees and forests have had since 1.10, when they learnt to split by category.
_FOR_CATEGORIES = (
    "is_categorical_",
    "_preprocessor",
    "_categorical_encoder",
    "_categorical_counts",
)
_CATEGORY_FIELDS = ("split_kind", "left_cat_bitset")


def for_this_release(instance: Any, state: Any) -> Any:
    """Give the state that another release saved what this one expects to find."""
    if type(state) is not dict:
        return state
    if isinstance(instance, TreePredictor):
        nodes = {name: state["nodes"][name] for name in state["nodes"].dtype.names}
        return state | {"nodes": _nodes(PREDICTOR_RECORD_DTYPE, nodes)}
    # A subclass does not note the release that saved it, so the installed signature must tell.
    exact: type = type(instance)
    new = {name: value for name, value in _default_settings(exact).items() if name not in state}
    if "categorical_features" in new and "n_outputs_" in state:
        new |= dict.fromkeys(_FOR_CATEGORIES)
    return new | state


@cache
def _default_settings(kind: Any) -> dict[str, Any]:
    """Return the defaults of a constructor that scikit-learn wrote."""
    is_theirs = getattr(kind.__init__, "__module__", "").startswith("sklearn.")
    if not (is_theirs and issubclass(kind, BaseEstimator)):
        return {}
    settings = signature(kind.__init__).parameters.values()
    return {each.name: each.default for each in settings if each.default is not Parameter.empty}


def split_tree(tree: Any) -> list[Any]:
    _, sizes, state = tree.__reduce__()
    return tree_fields(sizes, state)


def tree_fields(sizes: tuple[Any, ...], state: dict[str, Any]) -> list[Any]:
    """Return the arguments of `join_tree`, from what any release would pickle."""
    n_features, n_classes, n_outputs, *n_categories = sizes
    has_categories = bool(n_categories) and bool((n_categories[0] >= 0).any())
    nodes = {
        name: np.ascontiguousarray(state["nodes"][name])
        for name in state["nodes"].dtype.names
        if has_categories or name not in _CATEGORY_FIELDS
    }
    categories = n_categories[0] if has_categories else None
    return [
        n_features,
        n_classes,
        n_outputs,
        categories,
        state["max_depth"],
        nodes,
        state["values"],
    ]


def join_tree(
    n_features: int,
    n_classes: Array,
    n_outputs: int,
    n_categories: Array | None,
    max_depth: int,
    nodes: dict[str, Array],
    values: Array,
) -> Any:
    sizes = [n_features, n_classes.astype(np.intp), n_outputs]
    if n_classes.shape != (n_outputs,) or (
        n_categories is not None and n_categories.shape != (n_features,)
    ):
        raise ValueError("it is damaged: a tree's sizes disagree.")
    if "split_kind" in NODE_DTYPE.names:
        sizes.append(np.full(n_features, -1, np.intp) if n_categories is None else n_categories)
        nodes = {"split_kind": np.where(nodes["left_child"] < 0, -1, 0)} | nodes
    elif n_categories is not None:
        raise ValueError(
            f"its trees split by category, which scikit-learn {sklearn.__version__} cannot."
        )
    tree, table = Tree(*sizes), _nodes(NODE_DTYPE, nodes)
    tree.__setstate__(
        {"max_depth": max_depth, "node_count": len(table), "nodes": table, "values": values}
    )
    return tree


def _nodes(dtype: Any, fields: dict[str, Array]) -> Array:
    """Lay the nodes' fields out as this release does. One that is new to it stays zero."""
    nodes = np.zeros(len(next(iter(fields.values()))), dtype)
    for name in fields.keys() & set(dtype.names):
        nodes[name] = fields[name]
    return nodes


def split_search_tree(tree: Any) -> list[Any]:
    """Keep only the points. The tree is grown anew, so that no file supplies its indices."""
    points, _, _, _, leaf_size, *_, metric, weights = tree.__getstate__()
    name = type(metric).__name__.partition("Distance")[0].lower()
    power, scales, *_ = metric.__getstate__()
    if name not in ("euclidean", "manhattan", "chebyshev", "minkowski", "haversine") or any(scales):
        raise TypeError(f"its search tree has a {name} metric. Give it algorithm='brute'.")
    return [points, leaf_size, name, power, weights]


def join_search_tree(
    kind: type, points: Array, leaf_size: int, metric: str, power: float, weights: Array | None
) -> Any:
    options = {"p": power} if metric == "minkowski" else {}
    return kind(points, leaf_size, metric, sample_weight=weights, **options)


class CompiledLoss:
    """Stands for the compiled losses, whose module's name differs between releases."""


def split_loss(loss: Any) -> list[Any]:
    settings = [getattr(loss, n) for n in ("quantile", "delta", "power") if hasattr(loss, n)]
    return [type(loss).__name__.removeprefix("Cy"), *map(float, settings)]


def join_loss(name: str, *settings: float) -> Any:
    if not name.isalpha():
        raise ValueError(f"it names an unknown loss, {name!r}.")
    return resolve_name(f"sklearn._loss._loss:Cy{name}")(*settings)
