"""Finds validation rows for boosters that stop early, among the rows that they are trained on."""

from inspect import signature
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils import _safe_indexing

from combiner_plugins.adapters.libraries import booster_library, comes_from, require

VALIDATION_SHARE = 0.2
_PATIENCE = (
    "early_stopping_rounds",
    "early_stopping_round",
    "early_stopping",
    "n_iter_no_change",
    "od_wait",
    "od_pval",
    "use_best_model",
)


def stops_early(booster: Any) -> bool:
    params = booster.get_params()
    return (
        any((params.get(name) or 0) > 0 for name in _PATIENCE)
        or params.get("od_type") == "Iter"
        or any(comes_from(c, "xgboost", "EarlyStopping") for c in params.get("callbacks") or ())
    )


def copy_booster(booster: Any) -> Any:
    """Return an unfitted copy. `clone` fails on CatBoost once it has `cat_features`."""
    if booster_library(booster) == "catboost":
        return type(booster)().set_params(**booster.get_params())
    return clone(booster)


def fit_booster(booster: Any, X: Any, y: Any, sample_weight: Any, seed: int) -> Any:
    """Fit the booster in place, holding rows back at random if it needs them to stop."""
    if not stops_early(booster):
        return booster.fit(X, y, sample_weight=sample_weight)
    order = np.random.default_rng(seed).permutation(len(y))
    held, kept = (
        [
            None if data is None else _safe_indexing(data, np.sort(rows))
            for data in (X, y, sample_weight)
        ]
        for rows in np.split(order, [max(1, round(VALIDATION_SHARE * len(y)))])
    )
    return booster.fit(*kept[:2], sample_weight=kept[2], **_validation(booster, *held))


def _validation(booster: Any, X: Any, y: Any, weights: Any) -> dict[str, Any]:
    """Return the keywords by which the booster's `fit` takes validation rows."""
    library, listed = booster_library(booster), None if weights is None else [weights]
    if library == "xgboost":
        return {"eval_set": [(X, y)], "sample_weight_eval_set": listed, "verbose": False}
    if library == "catboost":
        kinds = ("cat_features", "text_features", "embedding_features")
        columns = {kind: booster.get_params().get(kind) for kind in kinds}
        return {"eval_set": require("catboost").Pool(X, y, weight=weights, **columns)}
    if "eval_X" in signature(booster.fit).parameters:  # LightGBM 4.7 deprecates eval_set.
        return {"eval_X": X, "eval_y": y, "eval_sample_weight": listed}
    return {"eval_set": [(X, y)], "eval_sample_weight": listed}


class EarlyStopped(RegressorMixin, BaseEstimator):
    """Stands in for a booster inside a pipeline or a search, where only it sees its final rows.

    Attributes
    ----------
    estimator_ : estimator
        The fitted booster.
    """

    def __init__(self, booster: Any, split_seed: int = 0) -> None:
        self.booster = booster
        self.split_seed = split_seed

    def set_params(self, **params: Any) -> Self:
        """Pass on the booster's own parameters, under which a search knows them."""
        own = self.get_params()
        super().set_params(**{k if k in own else f"booster__{k}": v for k, v in params.items()})
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        booster = copy_booster(self.booster)
        self.estimator_ = fit_booster(booster, X, y, sample_weight, self.split_seed)
        return self

    def predict(self, X: Any) -> Any:
        return self.estimator_.predict(X)

    @property
    def feature_importances_(self) -> Any:
        return self.estimator_.feature_importances_
