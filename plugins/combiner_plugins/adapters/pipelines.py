"""Looks inside scikit-learn's wrappers, and says what a refit would change there."""

from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import Binarizer, FunctionTransformer, Normalizer, PolynomialFeatures

from combiner.typing import Table

_ROW_BY_ROW = (Binarizer, Normalizer, PolynomialFeatures, FrozenEstimator)


def behaves_as(model: Any, kind: type) -> bool:
    """Return whether the model is of this class, or of a subclass that overrides no method."""
    if not isinstance(model, kind):
        return False
    added = {name for cls in type(model).__mro__ if cls not in kind.__mro__ for name in vars(cls)}
    # scikit-learn writes the set_*_request methods anew into every subclass.
    return not any(
        callable(getattr(kind, name, None))
        for name in added
        if not name.startswith("__") and not name.endswith("_request")
    )


def steps(model: Any) -> list[Any]:
    """Return the steps of nested pipelines in order, or a bare model as the only step."""
    if not behaves_as(model, Pipeline):
        return [model]
    used = [step for _, step in model.steps if step is not None and not isinstance(step, str)]
    return [inner for step in used for inner in steps(step)]


def fitted_steps(model: Any) -> list[Any]:
    """Return the steps that predict, also from inside a frozen model or a finished search."""
    *transformers, last = steps(model)
    if behaves_as(last, FrozenEstimator):
        return [*transformers, *fitted_steps(last.estimator)]
    if behaves_as(last, GridSearchCV) or behaves_as(last, RandomizedSearchCV):
        return [*transformers, *fitted_steps(last.best_estimator_)]
    return [*transformers, last]


def transform(transformers: list[Any], X: Table) -> Any:
    if transformers:
        X = X.copy()  # a step with copy=False would write into rows that others share
    for transformer in transformers:
        X = transformer.transform(X)
    return X


def learns_nothing(step: Any) -> bool:
    """Return whether a transformer maps each row alike, whatever rows it is fitted on or given."""
    if isinstance(step, str):
        return True  # "drop" or "passthrough"
    if behaves_as(step, Pipeline):
        return all(map(learns_nothing, steps(step)))
    if behaves_as(step, FunctionTransformer):
        return step.func is None or isinstance(step.func, np.ufunc)
    if behaves_as(step, ColumnTransformer):
        return learns_nothing(step.remainder) and all(
            learns_nothing(inner) and not callable(columns)
            for _, inner, columns in step.transformers
        )
    return any(behaves_as(step, kind) for kind in _ROW_BY_ROW)
