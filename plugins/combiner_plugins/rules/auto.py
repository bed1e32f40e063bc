"""The default rule: local weights, as far as held-out rows support them."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from combiner import Reference, Rows
from combiner.kernels.simplex import convex_weights
from combiner.scores import Scores
from combiner.typing import Array
from combiner_plugins.rules.gate import FeatureGate, ScoreGate
from combiner_plugins.rules.local_covariance import LocalCovariance

# A candidate below this share is not worth its time at prediction.
SMALLEST_SHARE = 0.03


class Auto(BaseEstimator):
    """A convex blend of candidate weights, fitted to the candidates' held-out errors.

    The candidates are the global weights, the local error covariance at two shrinkages, and
    gates on the reliability scores and on the features. Where locality does not help, the global
    weights win.
    """

    wants_correction = True
    default_reliability = ("disagreement", "boosting_opinion", "rbf_opinion")

    def fit(self, reference: Reference, scores: Scores) -> Self:
        self.global_weights_ = reference.global_weights
        self.covariance_, self.gates_ = LocalCovariance(), [ScoreGate(scores), FeatureGate()]
        candidates = np.stack(
            [
                reference.held_out_global_weights,
                *(gate.fit(reference, scores) for gate in self.gates_),
                *self.covariance_.fit(reference, scores),
            ]
        )
        errors = np.einsum("cij,ij->ic", candidates, reference.bounded_residuals)

        def choose(rows: Array) -> Array:
            shares = convex_weights(errors[rows], reference.row_weights[rows])
            shares[shares < SMALLEST_SHARE] = 0
            return np.asarray(shares / shares.sum())

        self.shares_, shares = reference.cross_fit(choose)
        self.held_out_ = np.einsum("cij,ic->ij", candidates, shares)
        return self

    def weights(self, rows: Rows, scores: Scores) -> Array:
        weights = self.shares_[0] * self.global_weights_
        weights = weights + self.covariance_(rows, scores, self.shares_[3:])
        for gate, share in zip(self.gates_, self.shares_[1:3], strict=True):
            if share:
                weights += share * gate(rows, scores)
        return np.asarray(weights)

    def held_out_weights(self, reference: Reference, scores: Scores) -> Array:
        return self.held_out_
