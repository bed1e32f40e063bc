"""Weights from the members' local error covariance, which knows who errs together."""

import numpy as np
from sklearn.base import BaseEstimator

from combiner import Reference, Rows
from combiner.kernels.forest import forest_means
from combiner.kernels.simplex import local_weights, outer_products
from combiner.kernels.trees import Trees
from combiner.panel import kernel_inputs
from combiner.scores import Scores
from combiner.typing import Array


class LocalCovariance(BaseEstimator):
    """Minimises w'Cw, where C is a forest-kernel mean of r r' shrunk toward the overall mean.

    The panel also holds the signed estimators' opinions, which can take no weight. So the best
    blend of the whole panel becomes an aim, and the members' weights come as close to it as they
    can at a small error of their own.

    Parameters
    ----------
    shrinkages : tuple of float
        Each offers a candidate, with this share of the overall mean in C.
    caution : float
        How much the members' own errors count, beside coming close to the aim.
    """

    def __init__(self, shrinkages: tuple[float, ...] = (1.0, 0.03), caution: float = 0.1) -> None:
        self.shrinkages = shrinkages
        self.caution = caution

    @property
    def thresholds(self) -> tuple[float, ...]:
        return (1.0,) * len(self.shrinkages)

    def fit_weights(self, reference: Reference, scores: Scores) -> list[Array]:
        """Return the reference rows' held-out weights at each shrinkage."""
        panel, row_weights = scores.panel_predictions, reference.row_weights
        residuals = reference.tamed(scores.panel.standardise(reference.y)[:, None] - panel)
        self.start_ = reference.objective.best_blend(residuals)
        residuals = (
            residuals * np.sqrt(reference.objective.emphasis(residuals @ self.start_))[:, None]
        )
        products = outer_products(residuals)
        self.overall_, overall = reference.cross_fit(
            lambda rows: np.average(products[rows], axis=0, weights=row_weights[rows])
        )
        second = np.triu_indices(panel.shape[1])[1]
        self.among_members_ = np.flatnonzero(second < len(scores.panel.members_))

        # The trees split by the blend's error, and by how it would change with each one's weight.
        error = (residuals @ self.start_)[:, None]
        slopes = (residuals - error) * error
        slopes = np.sign(slopes) * np.sqrt(np.abs(slopes))
        targets = np.hstack([part / (np.linalg.norm(part) + 1e-6) for part in (slopes, error)])
        inputs = self._inputs(reference.rows, scores)
        trees, local = forest_means(reference, inputs, targets, products)
        # Members that err alike differ only in the later digits.
        self.trees_: Trees | None = trees.rounded(16)
        return [self._solve(scores, (1 - s) * local + s * overall) for s in self.shrinkages]

    def keep_for(self, shares: Array) -> None:
        """Forget the forest, which is large, if no candidate with a share reads it."""
        if not any(share and s < 1 for s, share in zip(self.shrinkages, shares, strict=True)):
            self.trees_ = None

    def weights(self, rows: Rows, scores: Scores, shares: Array) -> Array:
        """Return the sum of the weights at each shrinkage times its share."""
        used = [(s, share) for s, share in zip(self.shrinkages, shares, strict=True) if share]
        local = np.zeros((len(rows), len(self.overall_)))
        if self.trees_ and any(s < 1 for s, _ in used):
            local = self.trees_(self._inputs(rows, scores))
        total = np.zeros(rows.predictions.shape)
        for s, share in used:
            total += share * self._solve(scores, (1 - s) * local + s * self.overall_)
        return total

    def _inputs(self, rows: Rows, scores: Scores) -> Array:
        panel, scaled = scores.panel_predictions, scores.scaled[:, scores.panel.members_]
        return kernel_inputs(rows, panel, panel @ self.start_, scaled.reshape(len(rows), -1))

    def _solve(self, scores: Scores, covariance: Array) -> Array:
        panel, members = scores.panel_predictions, scores.panel.members_
        best = local_weights(covariance, self.start_)
        if panel.shape[1] > len(members):
            misses = (best * panel).sum(axis=1, keepdims=True) - panel[:, : len(members)]
            cost = outer_products(misses) + self.caution * covariance[:, self.among_members_]
            start = scores.panel.global_weights_[members]
            best = local_weights(cost, start / start.sum())
        weights = np.zeros(scores.predictions.shape)
        weights[:, members] = best
        return weights
