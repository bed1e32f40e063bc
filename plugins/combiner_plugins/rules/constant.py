"""Rules that give every row the same weights: the baselines that a local rule must beat."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from combiner import Reference, Rows
from combiner.objective import Objective
from combiner.protocols import Scores
from combiner.typing import Array


class ConstantRule(BaseEstimator):
    # The rule reads no scores. One cheap estimator keeps `predict_reliability` useful.
    default_reliability = ("local_error",)

    def choose(self, residuals: Array, objective: Objective) -> Array:
        raise NotImplementedError

    def fit(self, reference: Reference, scores: Scores) -> Self:
        self.weights_ = self.choose(reference.member_residuals, reference.objective)
        return self

    def weights(self, rows: Rows, scores: Scores) -> Array:
        return np.tile(self.weights_, (len(rows), 1))

    def held_out_weights(self, reference: Reference, scores: Scores) -> Array:
        residuals, objective = reference.member_residuals, reference.objective
        return reference.cross_fit(lambda rows: self.choose(residuals[rows], objective.take(rows)))[
            1
        ]


class Mean(ConstantRule):
    """Equal weights."""

    def choose(self, residuals: Array, objective: Objective) -> Array:
        return np.full(residuals.shape[1], 1 / residuals.shape[1])


class Best(ConstantRule):
    """All weight on the member with the least held-out loss."""

    def choose(self, residuals: Array, objective: Objective) -> Array:
        return np.asarray(
            np.eye(residuals.shape[1])[objective.losses(residuals.T).sum(axis=1).argmin()]
        )


class Global(ConstantRule):
    """The constant convex weights with the least held-out loss."""

    def choose(self, residuals: Array, objective: Objective) -> Array:
        return objective.best_blend(residuals)
