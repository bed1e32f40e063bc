"""LightGBM, XGBoost and CatBoost by name. Each library is imported when its model is fitted."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyRegressor
from sklearn.utils.validation import check_is_fitted, validate_data

from combiner.seeds import draw_seed
from combiner.typing import Array
from combiner_plugins.adapters.booster_estimators import calm_settings
from combiner_plugins.adapters.early_stopping import fit_booster
from combiner_plugins.adapters.libraries import require

_OBJECTIVES = ("objective", "loss_function")
# LGBMRegressor passes on its own parameters even at their defaults, and they overrule an alias.
_LIGHTGBM_ALIASES = {
    "boosting_type": "boosting boost",
    "num_leaves": "num_leaf max_leaves max_leaf max_leaf_nodes",
    "learning_rate": "eta shrinkage_rate",
    "n_estimators": "num_iterations num_iteration n_iter num_tree num_trees num_round num_rounds "
    "nrounds num_boost_round max_iter",
    "subsample_for_bin": "bin_construct_sample_cnt",
    "objective": "objective_type app application loss",
    "min_split_gain": "min_gain_to_split",
    "min_child_weight": "min_sum_hessian_in_leaf min_sum_hessian_per_leaf min_sum_hessian "
    "min_hessian",
    "min_child_samples": "min_data_in_leaf min_data_per_leaf min_data min_samples_leaf",
    "subsample": "bagging_fraction sub_row bagging",
    "subsample_freq": "bagging_freq",
    "colsample_bytree": "feature_fraction sub_feature",
    "reg_alpha": "lambda_l1 l1_regularization",
    "reg_lambda": "lambda_l2 lambda l2_regularization",
    "random_state": "seed random_seed",
    "n_jobs": "num_threads num_thread nthread nthreads",
}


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
    # Other names for the regressor's parameters, which it would not obey.
    aliases: ClassVar[dict[str, str]] = {}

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
        library, regressor, given = type(self).uses_library, type(self).regressor, self._given()
        seed = draw_seed(self.random_state)
        settings = {names[0]: v for names, v in self.defaults.items() if not given.keys() & names}
        settings |= calm_settings(library, given, seed) | given
        self.centre_, self.unit_ = 0.0, 1.0
        if not given.keys() & _OBJECTIVES:
            self.centre_, self.unit_ = float(y.mean()), float(y.std()) or 1.0
        target = (y - self.centre_) / self.unit_
        if np.ptp(y) == 0 or not np.ptp(X, axis=0).any():  # CatBoost refuses both.
            self.model_ = DummyRegressor().fit(X, target, sample_weight)
        else:
            booster = getattr(require(library), regressor)(**settings)
            self.model_ = fit_booster(booster, X, target, sample_weight, seed)
        return self

    def _given(self) -> dict[str, Any]:
        """Return the user's parameters under the names that the regressor obeys."""
        names: dict[str, str] = {}
        for name in self._params:
            main = self.aliases.get(name, name)
            if names.setdefault(main, name) != name:
                raise ValueError(f"{names[main]} and {name} are one parameter. Give only one.")
        return {main: self._params[name] for main, name in names.items()}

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
        ("n_estimators",): 200,
        ("learning_rate",): 0.05,
        ("min_child_samples",): 10,
    }
    aliases: ClassVar = {
        alias: name for name, others in _LIGHTGBM_ALIASES.items() for alias in others.split()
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
