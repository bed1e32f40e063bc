"""The default rule."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from combiner import Reference, Rows
from combiner.kernels.forest import forest_means
from combiner.kernels.scaling import Context, ScoreScaler
from combiner.kernels.simplex import local_weights, outer_products
from combiner.protocols import Scores
from combiner.typing import Array


class Auto(BaseEstimator):
    wants_correction = True

    def fit(self, reference: Reference, scores: Scores) -> Self:
        self.start_ = reference.global_weights
        members = np.arange(len(self.start_))
        self.context_, self.scaler_ = Context(reference, members), ScoreScaler(scores, members)
        residuals = reference.bounded_residuals
        error = (residuals @ self.start_)[:, None]
        slopes = (residuals - error) * error
        products = outer_products(residuals)
        self.overall_ = products.mean(axis=0)
        self.trees_, local = forest_means(
            self._inputs(reference.rows, scores),
            np.sign(slopes) * np.sqrt(np.abs(slopes)),
            products,
            groups=reference.groups,
            row_weights=reference.row_weights,
            min_leaf=8,
            seed=reference.seed,
        )
        self.held_out_ = local_weights(local + 0.2 * self.overall_, self.start_)
        return self

    def _inputs(self, rows: Rows, scores: Scores) -> Array:
        inputs, _ = self.context_(rows, rows.predictions @ self.start_)
        return np.hstack([inputs, self.scaler_(scores, len(rows)).reshape(len(rows), -1)])

    def weights(self, rows: Rows, scores: Scores) -> Array:
        return local_weights(
            self.trees_(self._inputs(rows, scores)) + 0.2 * self.overall_, self.start_
        )

    def held_out_weights(self, reference: Reference, scores: Scores) -> Array:
        return self.held_out_
