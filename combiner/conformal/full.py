"""`FullConformalRegressor`."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from combiner.conformal.bags import Bags, Examples
from combiner.conformal.base import MeasuredRegressor
from combiner.conformal.measures import Measure
from combiner.conformal.search import candidate_grid, hulls, search_sets, trials_per_row
from combiner.engine.inputs import check_columns, check_target
from combiner.kernels import ranks
from combiner.typing import Array, Table


class FullConformalRegressor(MeasuredRegressor):
    """Give any regressor intervals without holding rows out, by refitting it for each candidate.

    This suits tables with too few rows to spare any. P-values are exact. Sets are found by search,
    so a piece that lies between two grid points can be missed. For ridge regression,
    `RidgeConformalRegressor` is exact and needs no refit.

    Parameters
    ----------
    estimator : name or model, default=None
        A model plugin's name or a trainable model. None is "ridge".
    distance : callable, default=None
        A function `distance(y, prediction)` of arrays. None is the absolute difference.
    deleted : bool, default=False
        Whether to score each row by a model fitted without it, at n + 1 fits a candidate. Models
        that interpolate need this, since their ordinary residuals are all zero.
    measure : object, default=None
        In place of `estimator` and `distance`: anything with `fit`, `predict` and `nonconformity`.
    grid : int or array-like, default=41
        The candidate targets, or how many to spread around each prediction, densest near it and out
        to 40 times the range of y. Each edge found is then bisected 12 times.
    max_fits : int, default=100_000
        A call that needs more refits is refused.
    random_state : int, RandomState or None, default=None
        The seed of any unseeded model, which is the same in every refit.

    Attributes
    ----------
    measure_ : object
        The measure, fitted on the training rows.

    Examples
    --------
    On simulated data, a target far from the prediction gets the least possible p-value, 1 / 20.

    >>> from sklearn.datasets import make_regression
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> from combiner.conformal import FullConformalRegressor
    >>> X, y = make_regression(20, 2, noise=1.0, random_state=0)
    >>> model = FullConformalRegressor(KNeighborsRegressor(3)).fit(X[:19], y[:19])
    >>> model.p_value(X[19:], y[19:] + 10_000).round(2).tolist()
    [0.05]
    >>> model.predict_interval(X[19:], confidence_level=0.8).shape
    (1, 2)
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        distance: Callable[[Array, Array], Array] | None = None,
        deleted: bool = False,
        measure: Measure | None = None,
        grid: int | ArrayLike = 41,
        max_fits: int = 100_000,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.distance = distance
        self.deleted = deleted
        self.measure = measure
        self.grid = grid
        self.max_fits = max_fits
        self.random_state = random_state

    def fit(self, X: Table, y: ArrayLike) -> Self:
        """Keep the rows, and fit the model that gives point predictions."""
        X = check_columns(self, X, reset=True)
        measure = self._new_measure(check_random_state(self.random_state))
        self.examples_ = Examples(measure, X, check_target(y, len(X)))
        self.measure_ = measure
        return self

    def partial_fit(self, X: Table, y: ArrayLike) -> Self:
        """Learn more rows; the result is that of `fit` on all rows so far."""
        if not hasattr(self, "measure_"):
            return self.fit(X, y)
        X = check_columns(self, X, reset=False)
        self.examples_.add(X, check_target(y, len(X)))
        return self

    def p_value(self, X: Table, y: ArrayLike, *, tau: ArrayLike | None = None) -> Array:
        """Return the p-value of each row's target. `tau`, a uniform draw a row, smooths it."""
        X = check_columns(self, X, reset=False)
        bags = Bags(self.examples_, X, tau, self.deleted)
        bags.check_cost(1, self.max_fits)
        return bags.p_values(np.arange(len(X)), check_target(y, len(X)))

    def predict_set(
        self, X: Table, confidence_level: float = 0.9, *, tau: ArrayLike | None = None
    ) -> list[Array]:
        """Return each row's set as ascending intervals, of shape (pieces, 2)."""
        return self._search(X, confidence_level, tau)[0]

    def predict_interval(
        self, X: Table, confidence_level: float = 0.9, *, tau: ArrayLike | None = None
    ) -> Array:
        """Return the smallest interval around each row's set, of shape (rows, 2).

        Without `tau`, it also holds the prediction. With `tau`, an empty set gives NaN.
        """
        sets, predictions = self._search(X, confidence_level, tau)
        return hulls(sets, predictions if tau is None else None)

    def _search(
        self, X: Table, confidence_level: float, tau: ArrayLike | None
    ) -> tuple[list[Array], Array]:
        predictions = self.predict(X)
        targets = self.examples_.y
        if tau is None and len(targets) < ranks.rows_needed(confidence_level):
            ranks.warn_too_few(len(targets), confidence_level, "training rows")
            return [np.array([[-np.inf, np.inf]]) for _ in predictions], predictions
        candidates = candidate_grid(self.grid, predictions, float(np.ptp(targets)))
        bags = Bags(self.examples_, check_columns(self, X, reset=False), tau, self.deleted)
        bags.check_cost(trials_per_row(candidates), self.max_fits)
        return search_sets(bags.p_values, candidates, confidence_level), predictions
