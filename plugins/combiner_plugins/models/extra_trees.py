"""Extremely randomised trees as flat arrays, which are quicker and smaller than scikit-learn's."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from combiner.kernels.growing import random_tree
from combiner.kernels.trees import Trees, as_inputs, leaf_means
from combiner.seeds import draw_seed
from combiner.typing import Array
from combiner_plugins.options import weighted_rows


class ExtraTrees(RegressorMixin, BaseEstimator):
    """The mean of trees with random thresholds, each grown on at most 6,000 rows.

    Parameters
    ----------
    n_trees : int, default=40
    min_leaf : int, default=1
    random_state : int or RandomState, optional
    """

    takes_encoding = True

    def __init__(self, *, n_trees: int = 40, min_leaf: int = 1, random_state: Any = None) -> None:
        self.n_trees = n_trees
        self.min_leaf = min_leaf
        self.random_state = random_state

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> Self:
        """Fit on finite numeric X of shape (rows, features)."""
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        for name in ("n_trees", "min_leaf"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        X, y, weights = weighted_rows(X, y, sample_weight)
        self.centre_, self.unit_ = y.mean(), y.std() or 1.0
        inputs, targets = as_inputs(X), as_inputs((y[:, None] - self.centre_) / self.unit_)
        random, rows = np.random.default_rng(draw_seed(self.random_state)), np.arange(len(y))
        columns = inputs.T.copy()
        trees = [
            random_tree(columns, targets, rows, random, min_leaf=self.min_leaf, share_tried=0.5)
            for _ in range(self.n_trees)
        ]
        values = [
            leaf_means(t.leaves(inputs), rows, targets, weights, len(t.child), 0.0) for t in trees
        ]
        self.trees_ = Trees(trees, values, X.shape[1]).rounded(16)
        return self

    def predict(self, X: Array) -> Array:
        check_is_fitted(self)
        return self.predict_unchecked(validate_data(self, X, dtype=np.float64, reset=False))

    def predict_unchecked(self, X: Array) -> Array:
        return np.asarray(self.centre_ + self.unit_ * self.trees_(X)[:, 0] / len(self.trees_.roots))
