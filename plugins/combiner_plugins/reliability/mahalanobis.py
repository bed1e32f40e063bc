"""How far a row lies from the centre of the training rows."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from combiner import Reference, Rows
from combiner.typing import Array

LEAST_VARIANCE = 1e-9


class Mahalanobis(BaseEstimator):
    """The distance from the training mean in units of the covariance, the same for all members.

    A direction in which the training rows do not vary gets a billionth of the largest variance.
    A row that leaves their span is then very far, where a pseudo-inverse would not notice it.
    """

    uses_nearby_residuals = False

    def fit(self, reference: Reference) -> Self:
        features, weight = reference.training.features, reference.training.sample_weight
        shares = np.ones(len(features)) if weight is None else weight
        shares = shares / shares.sum()
        self.centre_ = shares @ features
        triangle = np.linalg.qr((features - self.centre_) * np.sqrt(shares)[:, None], mode="r")
        _, spreads, self.axes_ = np.linalg.svd(triangle, full_matrices=False)
        variances = spreads**2 / (1 - shares @ shares or 1.0)
        self.floor_ = LEAST_VARIANCE * float(variances[0] if np.ptp(features, axis=0).any() else 1)
        self.variances_ = np.maximum(variances, self.floor_)
        return self

    def estimate(self, rows: Rows) -> Array:
        offsets = rows.features - self.centre_
        along = offsets @ self.axes_.T
        squares = (along**2 / self.variances_).sum(axis=1, keepdims=True)
        if len(self.axes_) < len(self.centre_):  # fewer rows than features
            across = offsets - along @ self.axes_
            squares += (across**2).sum(axis=1, keepdims=True) / self.floor_
        return np.repeat(np.sqrt(squares), rows.predictions.shape[1], axis=1)
