"""Reads from fitted trees, of any library, what shows whether they were grown on given rows."""

from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    BaggingRegressor,
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.tree import DecisionTreeRegressor

from combiner.kernels.memorisation import booster_has_seen, forest_has_seen
from combiner.typing import Array
from combiner_plugins.adapters.libraries import booster_library
from combiner_plugins.adapters.pipelines import fitted_steps, transform

# Residuals cancel only over all the rows, so a long table gets fewer trees, not fewer rows.
MOST_CELLS, FEWEST_TREES, MOST_TREES = 300_000, 3, 100
MOST_COLUMNS, MOST_DRAWS = 200, 20_000_000
LIBRARIES = ("sklearn", "lightgbm", "xgboost", "catboost")


def has_seen(model: Any, X: Any, y: Array) -> bool:
    """Return True if the model is made of trees that were surely grown on these rows."""
    *transformers, model = fitted_steps(model)
    if getattr(model.predict, "__module__", "").partition(".")[0] not in LIBRARIES:
        return False  # A subclass may give its trees other rows than X.
    if isinstance(model, TransformedTargetRegressor):
        with np.errstate(all="ignore"):
            target = np.ravel(model.transformer_.transform(y[:, None]))
        inputs = transform(transformers, X)
        return bool(np.isfinite(target).all()) and has_seen(model.regressor_, inputs, target)
    count = int(np.clip(MOST_CELLS // len(y), FEWEST_TREES, MOST_TREES))
    if trees := _bagged_trees(model)[:count]:
        return _forest_has_seen(model, trees, transform(transformers, X), y)
    if read := _stage_reader(model):
        inputs = transform(transformers, X)
        stages = read(model, inputs, count)
        return bool(stages) and booster_has_seen(np.column_stack(stages), y, _numbers(inputs))
    return False


def _bagged_trees(model: Any) -> list[Any]:
    bagged = isinstance(model, RandomForestRegressor | ExtraTreesRegressor | BaggingRegressor)
    parts = model.estimators_ if bagged else [model]
    return [part for part in parts if isinstance(part, DecisionTreeRegressor)]


def _forest_has_seen(model: Any, trees: list[Any], X: Any, y: Array) -> bool:
    if trees[0] is not model:  # the trees of an ensemble know no column names
        X = X.tocsr() if issparse(X) else _numbers(X, X.shape[1]).astype(np.float32)
    columns = getattr(model, "estimators_features_", None)
    totals = np.array([tree.tree_.n_node_samples[0] for tree in trees])
    # scikit-learn draws every tree's sample anew to answer, which is dear for a huge forest.
    affordable = totals.max() * len(getattr(model, "estimators_", ())) <= MOST_DRAWS
    samples = getattr(model, "estimators_samples_", None) if affordable else None
    nodes, outputs, sizes, draws = np.ones((4, len(y), len(trees)))
    for j, tree in enumerate(trees):
        nodes[:, j] = found = tree.apply(X if columns is None else X[:, columns[j]])
        outputs[:, j], sizes[:, j] = tree.tree_.value[found, 0, 0], tree.tree_.n_node_samples[found]
        if samples is not None:
            draws[:, j] = np.bincount(samples[j], minlength=len(y))[: len(y)]
    return forest_has_seen(nodes, outputs, sizes, totals, draws, y)


def _stage_reader(model: Any) -> Any:
    if isinstance(model, GradientBoostingRegressor | HistGradientBoostingRegressor):
        return _staged
    readers = {"lightgbm": _lightgbm_stages, "xgboost": _xgboost_stages, "catboost": _staged}
    return readers.get(booster_library(model) or "")


def _staged(model: Any, X: Any, count: int) -> list[Array]:
    return list(islice(model.staged_predict(X), count))


def _lightgbm_stages(model: Any, X: Any, count: int) -> list[Array]:
    booster = getattr(model, "booster_", model)
    steps = [
        booster.predict(X, start_iteration=tree, num_iteration=1, raw_score=True)
        for tree in range(min(count, booster.current_iteration()))
    ]
    return list(np.cumsum(steps, axis=0))


def _xgboost_stages(model: Any, X: Any, count: int) -> list[Array]:
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    if '"name":"gbtree"' not in booster.save_config():
        return []
    predict = booster.inplace_predict if booster is model else model.predict
    trees = min(count, booster.num_boosted_rounds())
    return [predict(X, iteration_range=(0, tree + 1)) for tree in range(trees)]


def _numbers(X: Any, most: int = MOST_COLUMNS) -> Array:
    """Return the first columns as numbers, with codes for text."""
    table = pd.DataFrame(X.tocsr()[:, :most].toarray() if issparse(X) else X).iloc[:, :most]
    return np.column_stack([_as_numbers(column) for _, column in table.items()])


def _as_numbers(column: "pd.Series[Any]") -> Array:
    try:
        return column.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError):
        return pd.factorize(column)[0]
