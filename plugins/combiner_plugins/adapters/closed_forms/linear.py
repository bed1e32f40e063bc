"""Ridge and least squares. Both follow from a row's leverage h = w x'(X'WX + aI)^-1 x.

Leaving a row out divides its residual by 1 - h. Adding one moves its prediction h / (1 + h) of the
way to its target.
"""

import numpy as np

from combiner.typing import Array
from combiner_plugins.adapters.closed_forms.base import ClosedForm
from combiner_plugins.batches import in_batches

# Nearer to a leverage of 1 than this, rounding takes more digits than the forms can spare.
LEAST_FREEDOM = 1e-6
# The share of the largest singular value from which every solver counts a direction.
CLEAR_DIRECTION = 1e-5


def centre(values: Array, weights: Array) -> Array:
    """Return the weighted mean of (..., rows, columns) over the rows, keeping that axis."""
    return np.asarray((weights / weights.sum(axis=-1, keepdims=True))[..., None, :] @ values)


def pulled(predictions: Array, leverage: Array, targets: Array) -> Array:
    """Return the predictions after their rows join the fit with these targets."""
    return np.asarray(predictions + (leverage / (1 + leverage))[:, None] * (targets - predictions))


class LinearForm(ClosedForm):
    def new_leverage(self, design: Array, X: Array) -> Array:
        """Return x'(X'X + aI)^-1 x for new rows, given the centred and weighted design."""
        raise NotImplementedError

    def smoother(self, designs: Array) -> tuple[Array, Array]:
        """Return A and B of a stack of such designs, whose hat matrices are A B'."""
        raise NotImplementedError

    def predict_if_added(self, X: Array, targets: Array) -> Array:
        intercept = self.model.fit_intercept
        mean = centre(self.inputs, self.weights) * intercept
        design = (self.inputs - mean) * np.sqrt(self.weights)[:, None]
        leverage = self.new_leverage(design, X - mean) + intercept / self.weights.sum()
        predictions = X @ np.ravel(self.model.coef_) + self.model.intercept_
        return pulled(predictions[:, None], self.weights.mean() * leverage, targets)

    def leave_one_out(self, subsets: Array) -> Array:
        cells = subsets.shape[1] * self.inputs.shape[1]
        return in_batches(self._leave_one_out, subsets, cells_per_row=4 * cells)

    def _leave_one_out(self, subsets: Array) -> Array:
        designs, y, weights = self.inputs[subsets], self.y[subsets, None], self.weights[subsets]
        roots, leverage = np.sqrt(weights), np.zeros(subsets.shape)
        if self.model.fit_intercept:
            designs -= centre(designs, weights)
            y -= centre(y, weights)
            leverage += weights / weights.sum(axis=1, keepdims=True)
        designs *= roots[..., None]
        y *= roots[..., None]
        left, right = self.smoother(designs)
        freedom = 1 - leverage - np.einsum("qij,qij->qi", left, right)
        residuals = (y - left @ (right.mT @ y))[..., 0] / roots
        return np.asarray(residuals / np.where(freedom > LEAST_FREEDOM, freedom, np.nan))


class RidgeForm(LinearForm):
    def is_exact(self) -> bool:
        # The other solvers iterate, and stop at a tolerance.
        direct = self.model.solver in ("auto", "cholesky", "svd") and not self.model.positive
        # A penalty that is lost in rounding leaves a singular system to the solver's discretion.
        size = np.max(self.weights @ (self.inputs - self.inputs[0] * self.model.fit_intercept) ** 2)
        return bool(direct and np.ndim(self.model.alpha) == 0 and self.model.alpha > 1e-15 * size)

    def new_leverage(self, design: Array, X: Array) -> Array:
        alpha = self.model.alpha
        if design.shape[1] <= len(design):
            return np.asarray(np.einsum("ij,ij->i", X @ self._inverse(design), X))
        _, spreads, axes = np.linalg.svd(design, full_matrices=False)
        along = X @ axes.T
        across = ((X - along @ axes) ** 2).sum(axis=1)
        return np.asarray(along**2 @ (1 / (spreads**2 + alpha)) + across / alpha)

    def smoother(self, designs: Array) -> tuple[Array, Array]:
        if designs.shape[2] > designs.shape[1]:  # only the rows' inner products matter
            designs = np.asarray(np.linalg.qr(designs.mT, mode="r")).mT
        return designs @ self._inverse(designs), designs

    def _inverse(self, designs: Array) -> Array:
        return np.linalg.inv(designs.mT @ designs + self.model.alpha * np.eye(designs.shape[-1]))


class LeastSquaresForm(LinearForm):
    def is_exact(self) -> bool:
        return not self.model.positive

    def new_leverage(self, design: Array, X: Array) -> Array:
        _, spreads, axes = np.linalg.svd(design, full_matrices=False)
        counted = self._counted(spreads, max(design.shape))
        along = (X @ axes.T) * counted
        # A row outside the span of the others changes the rank.
        inside = np.linalg.norm(X - along @ axes, axis=1) <= 1e-12 * np.linalg.norm(X, axis=1)
        leverage = ((along / np.where(counted > 0, spreads, 1)) ** 2).sum(axis=1)
        return np.where(inside & (leverage < 1 / LEAST_FREEDOM), leverage, np.nan)

    def smoother(self, designs: Array) -> tuple[Array, Array]:
        basis, spreads, _ = np.linalg.svd(designs, full_matrices=False)
        return basis * self._counted(spreads, max(designs.shape[1:]))[:, None, :], basis

    def _counted(self, spreads: Array, size: int) -> Array:
        """Return 1 for a direction that the solver counts, 0 for one that it drops, else NaN."""
        largest = spreads[..., :1]
        clear = max(CLEAR_DIRECTION, 10 * getattr(self.model, "tol", 0)) * largest
        absent = spreads <= size * np.finfo(float).eps / 2 * largest
        return np.where(absent, 0.0, np.where(spreads > clear, 1.0, np.nan))
