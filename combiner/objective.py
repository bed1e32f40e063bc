"""A loss on some labelled rows: what every rule and stage minimises."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import minimize

from combiner.kernels.simplex import convex_weights
from combiner.losses import Loss
from combiner.typing import Array

# For reweighted least squares, a miss counts as at least this share of the median one.
LEAST_MISS = 0.5
SLOPE_STEP = 1e-6


@dataclass(frozen=True)
class Objective:
    """Takes residuals, which are the target minus a prediction, over `unit`.

    Its losses and slopes include the row weights.
    """

    loss: Loss
    y: Array
    unit: float
    row_weights: Array

    def take(self, rows: Array) -> Self:
        return replace(self, y=self.y[rows], row_weights=self.row_weights[rows])

    def losses(self, residuals: Array) -> Array:
        """Return each row's loss. The rows are the last axis."""
        if self.loss.is_squared:
            return np.asarray(self.row_weights * residuals**2)
        return np.asarray(self.row_weights * self.loss(self.y, self._predictions(residuals)))

    def slopes(self, residuals: Array) -> Array:
        """Return the derivative of each row's loss in its residual."""
        if self.loss.is_squared:
            return np.asarray(2 * self.row_weights * residuals)
        slopes = self.loss.slopes(self.y, self._predictions(residuals), SLOPE_STEP * self.unit)
        return np.asarray(-self.unit * self.row_weights * slopes)

    def emphasis(self, residuals: Array) -> Array:
        """Return factors of mean 1, by which least squares follows the loss near these values."""
        if self.loss.is_squared:
            return np.ones(len(residuals))
        sizes = np.abs(residuals)
        least = self.unit * (LEAST_MISS * (np.median(sizes) + 0.1 * sizes.mean()) + SLOPE_STEP)
        weights = self.loss.weights(self.y, self._predictions(residuals), least)
        weights = np.minimum(weights, np.quantile(weights, 0.99))
        return np.asarray(weights / weights.mean() + 1e-6 if weights.any() else weights + 1)

    def best_blend(self, residuals: Array) -> Array:
        """Return the convex weights whose blend of the residual columns has the least loss."""
        start = convex_weights(residuals, self.row_weights)
        if self.loss.is_squared or len(start) == 1:
            return start
        corners = np.vstack([start, np.eye(len(start))])
        start = corners[self.losses(corners @ residuals.T).sum(axis=1).argmin()]
        size = np.abs(self.losses(residuals @ start)).sum() or 1.0
        found = minimize(
            lambda weights: self.losses(residuals @ weights).sum() / size,
            start,
            jac=lambda weights: (
                self.slopes(residuals @ weights) @ (residuals - residuals @ start[:, None]) / size
            ),
            method="SLSQP",
            bounds=[(0, 1)] * len(start),
            constraints={"type": "eq", "fun": lambda w: w.sum() - 1, "jac": np.ones_like},
            options={"ftol": 1e-7, "maxiter": 50},
        ).x
        found = np.where(found > 1e-9, found, 0)
        found /= found.sum() or 1.0
        is_better = found.any() and self.saved(residuals @ start, residuals @ found).sum() > 0
        return np.asarray(found if is_better else start)

    def saved(self, before: Array, after: Array) -> Array:
        """Return how much loss each row saves by going from one residual to the other."""
        return np.asarray(self.losses(before) - self.losses(after))

    def _predictions(self, residuals: Array) -> Array:
        return np.asarray(self.y - self.unit * residuals)
