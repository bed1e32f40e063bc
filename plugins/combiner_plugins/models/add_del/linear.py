"""A small, well-conditioned linear model whose columns are chosen by Add-Del."""

from numbers import Integral, Real
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from combiner.typing import Array
from combiner_plugins.models.add_del.options import check_options
from combiner_plugins.models.add_del.search import Phase, add_del
from combiner_plugins.models.add_del.subsamples import subsample_covariance
from combiner_plugins.models.add_del.subsets import Subset, Subsets
from combiner_plugins.models.scaling import Scaling

MAX_COLUMNS = 2000


class AddDelLinear(RegressorMixin, SelectorMixin, BaseEstimator):
    """Bayesian ridge regression on the most probable subset of columns that is not collinear.

    It is also a feature selector: `transform` keeps the chosen columns.

    Parameters
    ----------
    max_weights : int, default=100
        The most columns to choose; at most 1,000.
    complexity : float, default=1
        The weight of ln C(n, k), the price of choosing k of n columns. Lower it for a weak signal.
    copy_cost : float, default=2
        The price in nats of a column that correlates above 0.95 with an earlier one, so that of
        near-copies the first is chosen unless the data clearly prefers another.
    max_condition : float, default=30
        The bound on Belsley's index of the chosen columns, centred.
    deletion : {"cost", "literal"}, default="cost"
        "literal" always deletes the largest variance proportion of the worst direction.
    covariance : {"hessian", "subsamples", "jackknife"}, default="hessian"
        The source of `covariance_`, and so of the posterior standard deviation.
    n_subsamples : int, default=10
    patience : int, default=10
        Steps without a gain after which Add or Del stops.
    max_cycles : int, default=20
    tol : float, default=1e-6
        The least fall in the criterion that counts.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features_in_,)
        Zero where a column is dropped.
    intercept_ : float
    support_ : ndarray of bool
    covariance_ : ndarray of shape (n_chosen, n_chosen)
        Of the chosen columns' coefficients.
    criterion_, condition_, noise_std_ : float
    path_ : dict
        The search, as columns for `pandas.DataFrame`.
    """

    def __init__(
        self,
        *,
        max_weights: int = 100,
        complexity: float = 1.0,
        copy_cost: float = 2.0,
        max_condition: float = 30.0,
        deletion: str = "cost",
        covariance: str = "hessian",
        n_subsamples: int = 10,
        patience: int = 10,
        max_cycles: int = 20,
        tol: float = 1e-6,
    ) -> None:
        self.max_weights = max_weights
        self.complexity = complexity
        self.copy_cost = copy_cost
        self.max_condition = max_condition
        self.deletion = deletion
        self.covariance = covariance
        self.n_subsamples = n_subsamples
        self.patience = patience
        self.max_cycles = max_cycles
        self.tol = tol

    def fit(self, X: Array, y: Array) -> Self:
        """Select and fit the columns of finite numeric X of shape (n_rows, n_columns)."""
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        check_options(self, len(y))
        check_scalar(self.patience, "patience", Integral, min_val=1)
        check_scalar(self.copy_cost, "copy_cost", Real, min_val=0)
        scaling = Scaling(MAX_COLUMNS).fit(X, y)
        scores, target = scaling.scores(X), scaling.target(y)
        best = self._search(scores, target, n_offered=scaling.n_varying_)

        def widen(structure: Array) -> Array:
            support = np.zeros(X.shape[1], dtype=bool)
            support[scaling.columns_] = structure
            return support

        self.path_["structure"] = [widen(structure) for structure in self.path_["structure"]]
        self.support_ = widen(best.structure)
        self.criterion_, self.condition_ = best.criterion, best.condition
        units = scaling.y_scale_ / scaling.scale_[best.active]
        self.coef_ = np.zeros(X.shape[1])
        self.coef_[self.support_] = best.weights * units
        self.means_ = scaling.mean_[best.active]
        self.intercept_ = float(scaling.y_mean_ - self.means_ @ self.coef_[self.support_])
        self.covariance_ = self._covariance(scores, target, best) * np.outer(units, units)
        self.noise_std_ = float(np.std(y) / np.sqrt(best.beta))
        self.n_rows_ = len(y)
        return self

    def predict(self, X: Array, return_std: bool = False) -> Array | tuple[Array, Array]:
        """Predict, with the posterior standard deviation of a new target if asked."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        mean: Array = X @ self.coef_ + self.intercept_
        if not return_std:
            return mean
        centred = X[:, self.support_] - self.means_
        variance = (centred @ self.covariance_ * centred).sum(axis=1)
        return mean, np.sqrt(variance + self.noise_std_**2 * (1 + 1 / self.n_rows_))

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        return self.support_

    def _search(self, scores: Array, target: Array, n_offered: int) -> Subset:
        subsets = Subsets(
            gram=scores.T @ scores,
            moment=target @ scores,
            n_rows=len(target),
            n_offered=n_offered,
            complexity=self.complexity,
            copy_cost=self.copy_cost,
            max_weights=min(self.max_weights, len(target) - 2),
            max_condition=self.max_condition,
            literal=self.deletion == "literal",
        )
        phases = [
            Phase("add", subsets.add, self.patience),
            # Del starts from Add's overshoot, where columns that help only together are present.
            Phase("del", subsets.delete, self.patience, from_best=False, prunes=True),
            Phase("swap", subsets.swap),
            Phase("del", subsets.delete),
        ]
        empty = subsets.fit(np.zeros(scores.shape[1], dtype=bool))
        best, self.path_ = add_del(empty, phases, self.max_condition, self.max_cycles, self.tol)
        return best

    def _covariance(self, scores: Array, target: Array, best: Subset) -> Array:
        if self.covariance == "hessian":
            return best.covariance
        chosen = scores[:, best.active]
        residuals = target - chosen @ best.weights
        return subsample_covariance(
            lambda rows: (chosen[rows].T @ chosen[rows], residuals[rows] @ chosen[rows]),
            best.weights,
            np.full(len(best.active), best.alpha / best.beta),
            self.n_subsamples,
            jackknife=self.covariance == "jackknife",
        )
