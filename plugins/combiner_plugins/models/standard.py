"""scikit-learn's models, with settings that suit the shared encoding and a target in any units."""

from functools import partial
from math import ceil
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import _safe_indexing, check_random_state
from sklearn.utils.validation import has_fit_parameter

from combiner.kernels.trees import Trees
from combiner.typing import Array
from combiner_plugins.models.quick_predictions import boosted_trees, support_vector_sums

# Kept beside the boosters, since their own attributes all go into a model file.
_flat_trees: WeakKeyDictionary[Any, Trees | None] = WeakKeyDictionary()


class TakesEncoding:
    """Declares that the model wants the shared encoding, not the user's table."""

    takes_encoding = True


class StandardisesTarget:
    """For models whose settings assume a target of unit size."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        y = np.asarray(y, dtype=float)
        self.centre_, self.unit_ = y.mean(), y.std() or 1.0
        weights = (
            {}
            if sample_weight is None
            else {"sample_weight": sample_weight / np.mean(sample_weight)}
        )
        super().fit(X, (y - self.centre_) / self.unit_, **weights)  # type: ignore[misc]
        return self

    def predict(self, X: Any) -> Array:
        return np.asarray(self.centre_ + self.unit_ * super().predict(X))  # type: ignore[misc]


class SplitsInAnyUnits:
    """scikit-learn's trees stop at a variance of 2e-16, so a small target is grown enlarged."""

    def fit(self: Any, X: Any, y: Any, sample_weight: Any = None) -> Any:
        y = np.asarray(y, dtype=float)
        # A power of two rounds nothing. These settings keep or read numbers in y's own units.
        fixed = ("ccp_alpha", "min_impurity_decrease", "oob_score", "warm_start")
        is_fixed = any(getattr(self, name, False) for name in fixed)
        unit = 1.0 if is_fixed else 2.0 ** min(int(np.frexp(y.std())[1]), 0)
        super().fit(X, y / unit, sample_weight=sample_weight)  # type: ignore[misc]
        for grown in getattr(self, "estimators_", [self]):
            grown.tree_.value[:] *= unit
            grown.tree_.impurity[:] *= unit**2
        return self


class RidgeModel(TakesEncoding, Ridge):
    takes_sparse = True

    def predict_unchecked(self, X: Array) -> Array:
        return np.asarray(X @ self.coef_ + self.intercept_)


class KnnModel(TakesEncoding, KNeighborsRegressor):
    pass


class SvrModel(TakesEncoding, StandardisesTarget, SVR):
    row_limit = 100_000  # its time grows with the square of the rows

    def predict_unchecked(self, X: Array) -> Array:
        if self.kernel != "rbf":
            return self.predict(X)
        return np.asarray(self.centre_ + self.unit_ * support_vector_sums(self, X))


class GpModel(TakesEncoding, GaussianProcessRegressor):
    row_limit = 10_000  # its memory grows with the square of the rows, and its time with the cube


class TreeModel(TakesEncoding, SplitsInAnyUnits, DecisionTreeRegressor):
    pass


class ForestModel(TakesEncoding, SplitsInAnyUnits, ExtraTreesRegressor):
    def _make_estimator(self, *args: Any, **kwargs: Any) -> Any:
        # scikit-learn rounds a share down, and with one feature to try, a split is blind to y.
        grown = super()._make_estimator(*args, **kwargs)
        if isinstance(self.max_features, float | np.floating):
            wanted = round(self.max_features * self.n_features_in_, 6)  # 0.28 * 25 exceeds 7
            grown.max_features = max(ceil(wanted), 1)
        return grown


class BoostingModel(TakesEncoding, HistGradientBoostingRegressor):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        _flat_trees.pop(self, None)
        return super().fit(X, y, sample_weight)  # type: ignore[no-any-return]

    def predict_unchecked(self, X: Array) -> Array:
        if self not in _flat_trees:
            _flat_trees[self] = boosted_trees(self)
        if (trees := _flat_trees[self]) is None:
            return np.asarray(self.predict(X))
        return np.asarray(self._loss.link.inverse(self._baseline_prediction[0] + trees(X)[:, 0]))


class MlpModel(TakesEncoding, StandardisesTarget, MLPRegressor):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if sample_weight is None or has_fit_parameter(MLPRegressor, "sample_weight"):
            return super().fit(X, y, sample_weight)
        # Before scikit-learn 1.7 it takes no weights, so rows are repeated in proportion to them.
        # Rounding at random keeps the light rows' share.
        copies = np.asarray(sample_weight) / np.mean(sample_weight)
        copies += check_random_state(self.random_state).uniform(size=len(copies))
        rows = np.repeat(np.arange(len(copies)), copies.astype(int))
        return super().fit(_safe_indexing(X, rows), np.asarray(y)[rows])


ridge = RidgeModel
knn = partial(KnnModel, n_neighbors=7, weights="distance")
svr = partial(SvrModel, C=3.0)
gp = partial(
    GpModel, kernel=ConstantKernel() * Matern(3.0, nu=2.5) + WhiteKernel(0.1), normalize_y=True
)
tree = partial(TreeModel, min_samples_leaf=8)
forest = partial(ForestModel, max_features=0.6, min_samples_leaf=2)
boosting = partial(BoostingModel, max_iter=150, learning_rate=0.08, min_samples_leaf=10)
mlp = partial(MlpModel, hidden_layer_sizes=(64, 64), learning_rate_init=3e-3, max_iter=500)
