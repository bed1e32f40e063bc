"""`RidgeConformalRegressor`."""

from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from combiner.conformal import ranks
from combiner.conformal.ridge.bounds import blocks, quick_bounds
from combiner.conformal.ridge.solution import ROUNDING, Queries, RidgeSolution
from combiner.conformal.ridge.sweep import kept_intervals, sweep
from combiner.conformal.rows import check_targets, hull
from combiner.typing import Array, Table


class RidgeConformalRegressor(RegressorMixin, BaseEstimator):
    """Ridge regression with exact full conformal sets: no split, no grid and no refits.

    Parameters
    ----------
    alpha : float, default=1.0
        The ridge penalty. Tuning it, or scaling X, on the training rows makes coverage approximate.
    fit_intercept : bool, default=True
        Whether to fit an unpenalised intercept.
    deleted : bool, default=False
        Score each row by a model fitted without it. Needs alpha > 0.
    two_tailed : bool, default=False
        Rank signed residuals and allow half of the errors in each tail, which suits skewed noise.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : float

    Notes
    -----
    Pass `tau`, one uniform draw for each row, to any method for its smoothed form. Keep a row's
    draw the same across methods, candidates and levels.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        *,
        deleted: bool = False,
        two_tailed: bool = False,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.deleted = deleted
        self.two_tailed = two_tailed

    def fit(self, X: Table, y: ArrayLike) -> Self:
        """Learn from numeric rows X and their targets y."""
        if not isinstance(self.alpha, Real) or not 0 <= self.alpha < np.inf:
            raise ValueError(f"alpha must be a finite number, 0 or more; got {self.alpha!r}.")
        if self.deleted and self.alpha == 0:
            raise ValueError("deleted=True needs alpha > 0, so that every reduced fit is unique.")
        features = validate_data(self, X, dtype=np.float64)
        targets = check_targets(y, len(features))
        self.solution_ = RidgeSolution(features, targets, self.alpha, bool(self.fit_intercept))
        return self

    def partial_fit(self, X: Table, y: ArrayLike) -> Self:
        """Learn more rows by rank-one updates; the result is that of `fit` on all rows so far."""
        if not hasattr(self, "solution_"):
            return self.fit(X, y)
        features = self._features(X)
        self.solution_.add(features, check_targets(y, len(features)))
        return self

    @property
    def coef_(self) -> Array:
        return np.asarray(self.solution_.coef[: self.n_features_in_])

    @property
    def intercept_(self) -> float:
        return float(self.solution_.queries(np.zeros((1, self.n_features_in_))).prediction[0])

    def predict(self, X: Table) -> Array:
        """Return the ridge predictions, of shape (n_rows,)."""
        return self._queries(X).prediction

    def p_value(self, X: Table, y: ArrayLike, *, tau: ArrayLike | None = None) -> Array:
        """Return the p-value of each row's candidate target, of shape (n_rows,)."""
        queries, solution = self._queries(X), self.solution_
        n_queries, growth = len(queries.leverage), 1 + queries.leverage
        own = (check_targets(y, n_queries) - queries.prediction) / growth
        tolerance = solution.tolerance / growth + ROUNDING * np.abs(own)
        counts = np.empty((2, n_queries))
        for part in blocks(n_queries, len(solution.targets)):
            a, b = solution.lines(queries.take(part), self.deleted)
            t = own[part, None]
            scores = (a - b * t, t) if self.two_tailed else (np.abs(a - b * t), np.abs(t))
            counts[:, part] = ranks.count_ranks(*scores, tolerance[part, None])
        return self._p(counts[0], counts[1], self._tie_weights(tau, n_queries))

    def predict_set(
        self, X: Table, confidence_level: float = 0.9, *, tau: ArrayLike | None = None
    ) -> list[Array]:
        """Return each row's exact set: disjoint closed intervals, of shape (n_pieces, 2)."""
        bounds, swept = self._sets(X, confidence_level, tau)
        return [swept.get(row, ends[None]) for row, ends in enumerate(bounds)]

    def predict_interval(
        self, X: Table, confidence_level: float = 0.9, *, tau: ArrayLike | None = None
    ) -> Array:
        """Return the hull of each row's set, of shape (n_rows, 2); NaN for an empty set."""
        return self._sets(X, confidence_level, tau)[0]

    def _sets(
        self, X: Table, confidence_level: float, tau: ArrayLike | None
    ) -> tuple[Array, dict[int, Array]]:
        """Return all hulls, and by row the sets that needed a sweep."""
        tails = 2 if self.two_tailed else 1
        queries, solution = self._queries(X), self.solution_
        weights = self._tie_weights(tau, len(queries.leverage))
        n_rows, growth = len(solution.targets), 1 + queries.leverage
        needed = ranks.counts_needed(n_rows, confidence_level, weights, tails)
        if tau is None and needed[0, 0] == 0:
            ranks.warn_too_few(n_rows, confidence_level, "training rows", tails)

        offsets = quick_bounds(solution, queries, needed, self.deleted, self.two_tailed)
        offsets *= growth[:, None]
        # The margin keeps a target that ties with a training row inside, whatever the rounding.
        margin = np.array([-solution.tolerance, solution.tolerance])
        bounds = queries.prediction[:, None] + offsets + margin
        swept = {}
        # Whether a set of no width is a point or empty hangs on the ties, which the sweep counts.
        for row in np.flatnonzero(~(offsets[:, 1] - offsets[:, 0] > solution.tolerance)):
            a, b = solution.lines(queries.take(slice(row, row + 1)), self.deleted)
            cuts, greater, less = sweep(a[0], b[0], self.two_tailed, margin[1] / growth[row])
            p = self._p(greater, n_rows - greater - less, weights[:, row])
            pieces = kept_intervals(cuts, ranks.conforms(p, confidence_level))
            swept[row] = queries.prediction[row] + growth[row] * pieces + margin
            bounds[row] = hull(swept[row])
        return bounds, swept

    def _p(self, greater: Array, equal: Array, weights: Array) -> Array:
        n_rows = len(self.solution_.targets)
        upper = ranks.p_from_counts(greater, equal, n_rows, weights[1])
        if not self.two_tailed:
            return upper
        lower = ranks.p_from_counts(n_rows - greater - equal, equal, n_rows, weights[0])
        return np.asarray(np.minimum(2 * np.minimum(lower, upper), 1))

    def _tie_weights(self, tau: ArrayLike | None, n_queries: int) -> Array:
        """Return the weight of a tie at the lower and at the upper end, as (2, queries)."""
        upper = ranks.tie_weights(tau, n_queries)
        # With tau and 1 - tau the two tails' p-values sum to 1, so twice the smaller is uniform.
        return np.array([1 - upper if self.two_tailed and tau is not None else upper, upper])

    def _queries(self, X: Table) -> Queries:
        features = self._features(X)
        return self.solution_.queries(features)

    def _features(self, X: Table) -> Array:
        # scikit-learn's checks take longer than a whole online step, so clean arrays skip them.
        if (
            type(X) is np.ndarray
            and hasattr(self, "solution_")
            and not hasattr(self, "feature_names_in_")
            and (X.dtype, X.shape[1:]) == (np.float64, (self.n_features_in_,))
            and len(X) > 0
            and np.isfinite(X).all()
        ):
            return X
        check_is_fitted(self, "solution_")
        return np.asarray(validate_data(self, X, dtype=np.float64, reset=False))
