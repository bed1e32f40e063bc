"""The units in which the models work, and the limits that keep them from running away."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from combiner.typing import Array

MARGIN = 0.1  # How far inputs and predictions may leave the training range, as a share of it.
KNEE = 1.5  # Standard deviations beyond which a column's tail is compressed.


def standardise(values: Array) -> tuple[Array, Array, Array]:
    """Return standard scores, means and scales. A constant column becomes exactly zero."""
    values = np.asarray(values, dtype=float)
    mean = values.mean(axis=0)
    varies = np.ptp(values, axis=0) > 1e-14 * abs(mean)
    scale = np.where(varies, values.std(axis=0), 1.0)
    return (values - mean) * (varies / scale), mean, scale


def _limits(values: Array) -> Array:
    margin = MARGIN * np.ptp(values, axis=0)
    return np.array([values.min(axis=0) - margin, values.max(axis=0) + margin])


class Scaling(BaseEstimator):
    """Standardise a table and its target, and hold both near their training range.

    Parameters
    ----------
    max_columns : int
        Of a wider table, the columns most correlated with the target are kept.
    """

    def __init__(self, max_columns: int) -> None:
        self.max_columns = max_columns

    def fit(self, X: Array, y: Array) -> Self:
        """Choose the columns, and learn their scales and limits."""
        scores, mean, scale = standardise(X)
        target, self.y_mean_, self.y_scale_ = standardise(y)
        varies = scores.any(axis=0)
        ranking = np.lexsort((-abs(target @ scores), ~varies))
        self.knee_ = KNEE
        self.n_varying_ = int(varies.sum())
        self.columns_ = np.sort(ranking[: min(max(self.n_varying_, 1), self.max_columns)])
        self.mean_, self.scale_ = mean[self.columns_], scale[self.columns_]
        self.limits_, self.y_limits_ = _limits(scores[:, self.columns_]), _limits(target)
        return self

    def scores(self, X: Array, clip: bool = True) -> Array:
        """Return the kept columns' standard scores."""
        scores: Array = (X[:, self.columns_] - self.mean_) / self.scale_
        return np.clip(scores, self.limits_[0], self.limits_[1]) if clip else scores

    def target(self, y: Array) -> Array:
        """Return the target's standard scores."""
        return np.asarray((y - self.y_mean_) / self.y_scale_)

    def restore(self, prediction: Array) -> Array:
        """Return a standardised prediction in the target's units."""
        return np.asarray(self.y_mean_ + self.y_scale_ * np.clip(prediction, *self.y_limits_))


def compress(scores: Array, knee: float | None = None) -> Array:
    """Pull in long tails, so that a few far rows do not claim units of their own."""
    knee = knee or KNEE
    return np.asarray(knee * np.arcsinh(scores / knee))
