"""`RidgeConformalRegressor`."""

from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from combiner.conformal.ridge.batches import Batch, Stretch, stretches
from combiner.conformal.ridge.scoring import Scoring
from combiner.conformal.ridge.solution import RidgeSolution
from combiner.engine.inputs import check_target
from combiner.kernels import ranks
from combiner.typing import Array, Table

# A fit takes memory as the square of the columns, and time as their cube.
MAX_COLUMNS = 5_000


class RidgeConformalRegressor(RegressorMixin, BaseEstimator):
    """Ridge regression with exact full conformal sets.

    No row is held out, and a formula takes the place of the refits. X must be numeric, with no
    gaps and at most 5,000 columns.

    Parameters
    ----------
    alpha : float, default=1.0
        The ridge penalty. Tuning it, or scaling X, on the training rows makes coverage approximate.
    fit_intercept : bool, default=True
        Whether to fit an unpenalised intercept.
    deleted : bool, default=False
        Whether to score each row by a model fitted without it. This needs alpha > 0.
    two_tailed : bool, default=False
        Whether to rank signed residuals and allow half of the errors in each tail, which suits
        skewed noise.

    Attributes
    ----------
    coef_ : ndarray of shape (features,)
    intercept_ : float

    Notes
    -----
    Pass `tau`, one uniform draw for each row, to get a method's smoothed form. Keep a row's draw
    the same across methods, candidates and levels.

    Examples
    --------
    Fit on simulated data, learn more rows, and give the last five their intervals.

    >>> from sklearn.datasets import make_regression
    >>> from combiner.conformal import RidgeConformalRegressor
    >>> X, y = make_regression(105, 3, noise=1.0, random_state=0)
    >>> model = RidgeConformalRegressor(alpha=0.1).fit(X[:80], y[:80])
    >>> model = model.partial_fit(X[80:100], y[80:100])
    >>> model.predict_interval(X[100:], confidence_level=0.9).shape
    (5, 2)
    """

    solution_: RidgeSolution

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
        if features.shape[1] > MAX_COLUMNS:
            raise ValueError(f"X has {features.shape[1]:,} columns; the limit is {MAX_COLUMNS:,}.")
        targets = check_target(y, len(features))
        self.solution_ = RidgeSolution(features, targets, self.alpha, bool(self.fit_intercept))
        return self

    def partial_fit(self, X: Table, y: ArrayLike) -> Self:
        """Learn more rows by rank-one updates; the result is that of `fit` on all rows so far."""
        if not hasattr(self, "solution_"):
            return self.fit(X, y)
        features = self._features(X)
        self.solution_.add(features, check_target(y, len(features)))
        return self

    @property
    def coef_(self) -> Array:
        return np.asarray(self.solution_.coef[: self.n_features_in_])

    @property
    def intercept_(self) -> float:
        return float(self.solution_.queries(np.zeros((1, self.n_features_in_))).prediction[0])

    def predict(self, X: Table) -> Array:
        """Return the ridge predictions, of shape (rows,)."""
        features = self._features(X)
        return self.solution_.queries(features).prediction

    def p_value(self, X: Table, y: ArrayLike, *, tau: ArrayLike | None = None) -> Array:
        """Return the p-value of each row's candidate target, of shape (rows,)."""
        scoring = self._scoring(X, tau)
        return scoring.p_values(check_target(y, len(scoring.prediction)))

    def predict_set(
        self, X: Table, confidence_level: float = 0.9, *, tau: ArrayLike | None = None
    ) -> list[Array]:
        """Return each row's exact set: disjoint closed intervals, of shape (pieces, 2)."""
        bounds, swept = self._sets(X, confidence_level, tau)
        return [swept.get(row, ends[None]) for row, ends in enumerate(bounds)]

    def predict_interval(
        self, X: Table, confidence_level: float = 0.9, *, tau: ArrayLike | None = None
    ) -> Array:
        """Return the smallest interval around each row's set, of shape (rows, 2); NaN if empty."""
        return self._sets(X, confidence_level, tau)[0]

    def replay(
        self, X: Table, y: ArrayLike, confidence_level: float, tau: Array | None = None
    ) -> tuple[Array, Array]:
        """Return each row's p-value and interval from the rows before it, learning all of them.

        This is the loop of `p_value`, `predict_interval` and `partial_fit`, several times faster.
        """
        ranks.significance(confidence_level)
        features = self._features(X)
        targets, weights = check_target(y, len(features)), ranks.tie_weights(tau, len(features))
        before, p, bounds = len(self.solution_.targets), [], []
        for part in stretches(before, len(targets)):
            batch = Stretch(self.solution_, features[part], targets[part], self.deleted)
            scoring = Scoring(batch, self.two_tailed, None if tau is None else weights[part])
            p.append(scoring.p_values(targets[part]))
            bounds.append(scoring.sets(confidence_level)[0])
        return np.concatenate(p), np.concatenate(bounds)

    def _sets(
        self, X: Table, confidence_level: float, tau: ArrayLike | None
    ) -> tuple[Array, dict[int, Array]]:
        sets = self._scoring(X, tau).sets(confidence_level)
        n_rows, tails = len(self.solution_.targets), 1 + self.two_tailed
        if tau is None and n_rows < ranks.rows_needed(confidence_level, tails):
            ranks.warn_too_few(n_rows, confidence_level, "training rows", tails)
        return sets

    def _scoring(self, X: Table, tau: ArrayLike | None) -> Scoring:
        features = self._features(X)
        return Scoring(Batch(self.solution_, features, self.deleted), self.two_tailed, tau)

    def _features(self, X: Table) -> Array:
        # scikit-learn's checks take longer than a whole online step, so clean arrays skip them.
        if (
            type(X) is np.ndarray
            and hasattr(self, "solution_")
            and not hasattr(self, "feature_names_in_")
            and X.dtype == np.float64
            and X.shape[1:] == (self.n_features_in_,)
            and len(X) > 0
            and np.isfinite(X).all()
        ):
            return X
        check_is_fitted(self, "solution_")
        return np.asarray(validate_data(self, X, dtype=np.float64, reset=False))
