"""LightGBM, XGBoost and CatBoost by name. Each library is imported when its model is fitted."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyRegressor
from sklearn.utils.validation import check_is_fitted, validate_data

from combiner.seeds import draw_seed
from combiner.typing import Array
from combiner_plugins.adapters.booster_estimators import calm_settings
from combiner_plugins.adapters.libraries import require

_OBJECTIVES = ("objective", "loss_function")


class BoostedTrees(RegressorMixin, BaseEstimator):
    """A library's regressor on the shared encoding: seeded, quiet, and writing no files.

    Parameters
    ----------
    random_state : int, RandomState or None
    **params
        Any parameters of the library's own regressor.

    Attributes
    ----------
    model_ : estimator
        The library's regressor. Unless an objective is given, it sees a standardised target,
        since single precision would lose a target that is tiny or far from zero.
    """

    takes_encoding = True
    uses_library: ClassVar[str]
    regressor: ClassVar[str]
    # The first name is set, unless the user gives the setting by any of its names.
    defaults: ClassVar[dict[tuple[str, ...], Any]]

    def __init__(self, *, random_state: Any = None, **params: Any) -> None:
        self.random_state = random_state
        self._params = params

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"random_state": self.random_state, **self._params}

    def set_params(self, **params: Any) -> Self:
        self.random_state = params.pop("random_state", self.random_state)
        self._params = self._params | params
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, dtype=float, ensure_all_finite="allow-nan", y_numeric=True)
        # From the class, so that a model file cannot choose what is imported and called.
        library, regressor, given = type(self).uses_library, type(self).regressor, self._params
        seed = draw_seed(self.random_state)
        settings = {names[0]: v for names, v in self.defaults.items() if not given.keys() & names}
        settings |= calm_settings(library, given, seed) | given
        self.centre_, self.unit_ = 0.0, 1.0
        if not given.keys() & _OBJECTIVES:
            self.centre_, self.unit_ = float(y.mean()), float(y.std()) or 1.0
        if np.ptp(y) == 0 or not np.ptp(X, axis=0).any():  # CatBoost refuses both.
            self.model_ = DummyRegressor()
        else:
            self.model_ = getattr(require(library), regressor)(**settings)
        self.model_.fit(X, (y - self.centre_) / self.unit_, sample_weight=sample_weight)
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, dtype=float, ensure_all_finite="allow-nan")
        # LightGBM's wrapper makes up column names, then warns that an array lacks them.
        model = getattr(self.model_, "booster_", self.model_)
        return np.asarray(self.centre_ + self.unit_ * model.predict(X).astype(float))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class LightGBMModel(BoostedTrees):
    uses_library, regressor = "lightgbm", "LGBMRegressor"
    defaults: ClassVar = {
        ("n_estimators", "num_iterations"): 200,
        ("learning_rate", "eta"): 0.05,
        ("min_child_samples", "min_data_in_leaf"): 10,
    }


class XGBoostModel(BoostedTrees):
    uses_library, regressor = "xgboost", "XGBRegressor"
    defaults: ClassVar = {
        ("n_estimators",): 200,
        ("learning_rate", "eta"): 0.05,
        ("max_depth",): 5,
        ("subsample",): 0.8,
    }


class CatBoostModel(BoostedTrees):
    uses_library, regressor = "catboost", "CatBoostRegressor"
    # CatBoost chooses the learning rate to suit the number of trees and rows.
    defaults: ClassVar = {("iterations", "n_estimators", "num_boost_round", "num_trees"): 300}
