"""Stacking on the nearest rows."""

from numbers import Integral
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar

from combiner import Reference, Rows
from combiner.kernels.neighbours import Metric, epanechnikov
from combiner.kernels.simplex import local_weights
from combiner.protocols import Scores
from combiner.typing import Array
from combiner_plugins.batches import in_batches


class LocalStacking(BaseEstimator):
    """The convex weights w that minimise w'Cw, C being the local mean of the residuals' r r'.

    Parameters
    ----------
    k : int, default=40
        The nearest reference rows, which an Epanechnikov kernel weights.
    shrinkage : float, default=0.3
        The share of C that comes from all reference rows. At 1 the weights are the global ones.
    metric : str or callable, default="euclidean"
    """

    default_reliability = ("local_error",)

    def __init__(
        self, k: int = 40, *, shrinkage: float = 0.3, metric: Metric = "euclidean"
    ) -> None:
        self.k = k
        self.shrinkage = shrinkage
        self.metric = metric

    def fit(self, reference: Reference, scores: Scores) -> Self:
        check_scalar(self.k, "k", Integral, min_val=1)
        if not 0 <= self.shrinkage <= 1:
            raise ValueError(f"shrinkage must lie between 0 and 1, not {self.shrinkage!r}.")
        self.index_, self.start_ = reference.index(self.metric), reference.global_weights
        residuals, self.row_weights_ = reference.member_residuals, reference.row_weights
        emphasis = reference.objective.emphasis(residuals @ self.start_)
        self.residuals_ = residuals * np.sqrt(emphasis)[:, None]
        self.overall_ = (self.residuals_.T * self.row_weights_) @ self.residuals_ / len(reference)
        return self

    def weights(self, rows: Rows, scores: Scores) -> Array:
        members = len(self.start_)
        cells = members * max(members, self.k)
        return in_batches(self._solve, *rows.neighbours(self.index_, self.k), cells_per_row=cells)

    def _solve(self, distances: Array, nearest: Array) -> Array:
        kernel, residuals = epanechnikov(distances), self.residuals_[nearest]
        kernel *= self.row_weights_[nearest]
        kernel *= (1 - self.shrinkage) / kernel.sum(axis=1, keepdims=True)
        covariance = (residuals.mT * kernel[:, None]) @ residuals + self.shrinkage * self.overall_
        packed = np.ascontiguousarray(covariance[:, *np.triu_indices(len(self.start_))])
        return np.asarray(local_weights(packed, self.start_))
