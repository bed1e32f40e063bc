"""Dynamic selection and weighting by local error (Rooney et al. 2004)."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from combiner import Reference, Rows
from combiner.kernels.neighbours import Metric
from combiner.protocols import Scores
from combiner.typing import Array
from combiner_plugins.reliability.local_error import LocalError
from combiner_plugins.rules.by_score import inverse_shares


class DynamicRule(BaseEstimator):
    """Judges each member by its mean absolute held-out error on the k nearest reference rows."""

    default_reliability = ("local_error",)

    def __init__(self, k: int = 20, *, metric: Metric = "euclidean") -> None:
        self.k = k
        self.metric = metric

    def shares(self, errors: Array) -> Array:
        raise NotImplementedError

    def fit(self, reference: Reference, scores: Scores) -> Self:
        self.errors_ = LocalError(self.k, metric=self.metric).fit(reference)
        return self

    def weights(self, rows: Rows, scores: Scores) -> Array:
        return self.shares(self.errors_.estimate(rows))


class DynamicSelection(DynamicRule):
    """All weight on the member with the lowest error on the k nearest reference rows."""

    def shares(self, errors: Array) -> Array:
        return np.asarray(np.eye(errors.shape[1])[errors.argmin(axis=1)])


class DynamicWeighting(DynamicRule):
    """Weights in proportion to the inverse of the error on the k nearest reference rows."""

    def shares(self, errors: Array) -> Array:
        return inverse_shares(errors)


class DynamicWeightingWithSelection(DynamicRule):
    """As `DynamicWeighting`, among the members whose local error is at most the median."""

    def shares(self, errors: Array) -> Array:
        better = errors <= np.median(errors, axis=1, keepdims=True)
        return inverse_shares(np.where(better, errors, np.inf))
