"""Rules that give every row the same weights: the baselines that a local rule must beat."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from combiner import Reference, Rows
from combiner.kernels.simplex import convex_weights
from combiner.protocols import Scores
from combiner.typing import Array


class ConstantRule(BaseEstimator):
    # The rule reads no scores. One cheap estimator keeps `predict_reliability` useful.
    default_reliability = ("local_error",)

    def choose(self, residuals: Array, row_weights: Array) -> Array:
        raise NotImplementedError

    def fit(self, reference: Reference, scores: Scores) -> Self:
        self.weights_ = self.choose(reference.bounded_residuals, reference.row_weights)
        return self

    def weights(self, rows: Rows, scores: Scores) -> Array:
        return np.tile(self.weights_, (len(rows), 1))

    def held_out_weights(self, reference: Reference, scores: Scores) -> Array:
        residuals, row_weights = reference.bounded_residuals, reference.row_weights
        return reference.cross_fit(lambda rows: self.choose(residuals[rows], row_weights[rows]))[1]


class Mean(ConstantRule):
    """Equal weights."""

    def choose(self, residuals: Array, row_weights: Array) -> Array:
        return np.full(residuals.shape[1], 1 / residuals.shape[1])


class Best(ConstantRule):
    """All weight on the member with the least held-out squared error."""

    def choose(self, residuals: Array, row_weights: Array) -> Array:
        return np.asarray(np.eye(residuals.shape[1])[np.argmin(row_weights @ residuals**2)])


class Global(ConstantRule):
    """The constant convex weights with the least held-out squared error."""

    def choose(self, residuals: Array, row_weights: Array) -> Array:
        return convex_weights(residuals, row_weights)
