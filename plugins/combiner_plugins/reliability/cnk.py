"""CNK, the local model of the error (Bosnic and Kononenko 2008)."""

from numbers import Integral
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar

from combiner import Reference, Rows
from combiner.kernels.neighbours import Metric, neighbour_mean
from combiner.typing import Array


class Cnk(BaseEstimator):
    """The mean target of the k nearest training rows minus the prediction, absolute by default."""

    uses_nearby_residuals = False

    def __init__(self, k: int = 5, *, signed: bool = False, metric: Metric = "euclidean") -> None:
        self.k = k
        self.signed = signed
        self.metric = metric

    def fit(self, reference: Reference) -> Self:
        check_scalar(self.k, "k", Integral, min_val=1)
        self.index_ = reference.training.index(self.metric)
        self.targets_ = reference.training.y[:, None]
        self.sample_weight_ = reference.training.sample_weight
        return self

    def estimate(self, rows: Rows) -> Array:
        _, nearest = rows.neighbours(self.index_, self.k)
        weights = None if self.sample_weight_ is None else self.sample_weight_[nearest]
        difference = neighbour_mean(self.targets_, nearest, weights) - rows.predictions
        return np.asarray(difference if self.signed else np.abs(difference))
