"""Weights from the members' local error covariance, which knows who errs together."""

import numpy as np

from combiner import Reference, Rows
from combiner.evidence import bounded
from combiner.kernels.context import Panel, ScoreScaler, context
from combiner.kernels.forest import forest_means
from combiner.kernels.simplex import convex_weights, local_weights, outer_products
from combiner.scores import Scores
from combiner.typing import Array

SHRINKAGES = (1.0, 0.03)
# How much the members' own errors count, beside coming close to the panel's estimate.
CAUTION = 0.1


class LocalCovariance:
    """Minimises w'Cw, where C is a forest-kernel mean of r r' shrunk toward the overall mean.

    The panel also holds the signed estimators' opinions, which can take no weight. So the best
    blend of the whole panel becomes an aim, and the members' weights come as close to it as they
    can at a small error of their own.
    """

    doubts = (1.0, 1.0)  # one for each of the shrinkages

    def fit(self, reference: Reference, scores: Scores) -> list[Array]:
        """Return the reference rows' held-out weights at each of `SHRINKAGES`."""
        self.panel, self.scaler = Panel(reference, scores), ScoreScaler(scores)
        panel, row_weights = self.panel(reference.rows, scores), reference.row_weights
        residuals = bounded(self.panel.standardise(reference.y)[:, None] - panel)
        self.start = convex_weights(residuals, row_weights)
        products = outer_products(residuals)
        self.overall, overall = reference.cross_fit(
            lambda rows: np.average(products[rows], axis=0, weights=row_weights[rows])
        )
        second = np.triu_indices(panel.shape[1])[1]
        self.among_members = np.flatnonzero(second < len(self.panel.members))

        # The trees split by the blend's error, and by how it would change with each one's weight.
        error = (residuals @ self.start)[:, None]
        slopes = (residuals - error) * error
        slopes = np.sign(slopes) * np.sqrt(np.abs(slopes))
        targets = np.hstack([part / (np.linalg.norm(part) + 1e-6) for part in (slopes, error)])
        inputs = self._inputs(reference.rows, scores)
        self.trees, local = forest_means(reference, inputs, targets, products)
        return [self._weights(panel, (1 - s) * local + s * overall) for s in SHRINKAGES]

    def __call__(self, rows: Rows, scores: Scores, shares: Array) -> Array:
        """Return the sum of the weights at each shrinkage times its share."""
        total = np.zeros(rows.predictions.shape)
        panel = self.panel(rows, scores)
        local = np.zeros((len(rows), len(self.overall)))
        if shares[1:].any():
            local = self.trees(self._inputs(rows, scores))
        for s, share in zip(SHRINKAGES, shares, strict=True):
            if share:
                total += share * self._weights(panel, (1 - s) * local + s * self.overall)
        return total

    def _inputs(self, rows: Rows, scores: Scores) -> Array:
        panel = self.panel(rows, scores)
        scaled = self.scaler(rows, scores)[:, self.panel.members].reshape(len(rows), -1)
        return context(rows, panel, panel @ self.start, scaled)

    def _weights(self, panel: Array, covariance: Array) -> Array:
        members, best = self.panel.members, local_weights(covariance, self.start)
        if panel.shape[1] > len(members):
            misses = (best * panel).sum(axis=1, keepdims=True) - panel[:, : len(members)]
            cost = outer_products(misses) + CAUTION * covariance[:, self.among_members]
            start = self.panel.global_weights[members]
            best = local_weights(cost, start / start.sum())
        weights = np.zeros((len(panel), len(self.panel.global_weights)))
        weights[:, members] = best
        return weights
