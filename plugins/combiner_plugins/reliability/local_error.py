"""How large each member's held-out errors are on the nearest rows."""

from numbers import Integral
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar

from combiner import Reference, Rows
from combiner.kernels.neighbours import Metric, neighbour_mean
from combiner.typing import Array


class LocalError(BaseEstimator):
    """The mean absolute held-out residual of the k nearest reference rows, in the units of y."""

    def __init__(self, k: int = 20, *, metric: Metric = "euclidean") -> None:
        self.k = k
        self.metric = metric

    def fit(self, reference: Reference) -> Self:
        check_scalar(self.k, "k", Integral, min_val=1)
        self.index_ = reference.index(self.metric)
        self.errors_ = np.abs(reference.residuals)
        self.row_weights_ = reference.row_weights
        return self

    def estimate(self, rows: Rows) -> Array:
        _, nearest = rows.neighbours(self.index_, self.k)
        return neighbour_mean(self.errors_, nearest, self.row_weights_[nearest])
