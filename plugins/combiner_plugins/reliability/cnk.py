"""CNK, the local model of the error (Bosnic and Kononenko 2008)."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from combiner import Reference, Rows
from combiner.kernels.neighbours import Metric
from combiner.typing import Array


class Cnk(BaseEstimator):
    """The mean target of the k nearest training rows minus the prediction, absolute by default."""

    uses_nearby_residuals = False

    def __init__(self, k: int = 5, *, signed: bool = False, metric: Metric = "euclidean") -> None:
        self.k = k
        self.signed = signed
        self.metric = metric

    def fit(self, reference: Reference) -> Self:
        self.index_ = reference.training.index(self.metric)
        self.targets_ = reference.training.y
        return self

    def estimate(self, rows: Rows) -> Array:
        _, nearest = rows.neighbours(self.index_, self.k)
        difference = self.targets_[nearest].mean(axis=1, keepdims=True) - rows.predictions
        return np.asarray(difference if self.signed else np.abs(difference))
