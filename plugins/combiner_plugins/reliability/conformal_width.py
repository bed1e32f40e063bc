"""The width of each member's normalised conformal interval."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, clone

from combiner import Reference, Rows
from combiner.kernels.neighbours import Metric
from combiner.kernels.ranks import conformal_rank
from combiner.typing import Array
from combiner_plugins.reliability.local_error import LocalError

# The least scale, as a share of a member's mean error, so that no residual is divided by zero.
FLOOR = 0.1


class ConformalWidth(BaseEstimator):
    """How wide an interval around each member must be to hold the target, in the units of y.

    Held-out residuals are divided by their local error, and the conformal quantile of the ratios
    scales the local error at a new row. So a member with heavy tails scores worse than one with
    the same mean error. With too few rows for the level, the largest ratio stands in for infinity.

    Parameters
    ----------
    confidence_level : float, default=0.9
    k : int, default=20
        The neighbours that give the local error.
    metric : str or callable, default="euclidean"
    """

    def __init__(
        self, confidence_level: float = 0.9, *, k: int = 20, metric: Metric = "euclidean"
    ) -> None:
        self.confidence_level = confidence_level
        self.k = k
        self.metric = metric

    def fit(self, reference: Reference) -> Self:
        rank = min(conformal_rank(len(reference), self.confidence_level), len(reference))
        self.local_error_ = LocalError(self.k, metric=self.metric).fit(reference)
        errors = np.abs(reference.residuals)
        self.floor_ = FLOOR * np.abs(reference.bounded_residuals).mean(axis=0) * reference.scale
        # A row's own error must not be in its scale, or the ratios would be too small.
        scales = np.tile(errors.mean(axis=0), (len(errors), 1))
        for train, test in reference.splits():
            if len(train):
                others = clone(self.local_error_).fit(reference.take(train))
                scales[test] = others.estimate(reference.take(test).rows)
        scales += self.floor_
        ratios = np.divide(errors, scales, out=np.zeros_like(errors), where=scales > 0)
        self.quantiles_ = np.sort(ratios, axis=0)[rank - 1]
        return self

    def estimate(self, rows: Rows) -> Array:
        return np.asarray(2 * self.quantiles_ * (self.local_error_.estimate(rows) + self.floor_))
