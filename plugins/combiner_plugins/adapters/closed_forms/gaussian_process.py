"""Gaussian processes whose kernel is not tuned, so that a refit is only a conditioning."""

import numpy as np
from scipy.linalg import cho_solve, solve_triangular

from combiner.typing import Array
from combiner_plugins.adapters.closed_forms.base import ClosedForm
from combiner_plugins.batches import blocks

BLOCK_ROWS = 256
# The share of a row's prior variance that the others must leave unexplained, or rounding decides.
LEAST_NOVELTY = 1e-7


class GaussianProcessForm(ClosedForm):
    def is_exact(self) -> bool:
        model = self.model
        fixed = model.optimizer is None or model.kernel_.n_dims == 0
        return bool(fixed and np.ndim(model.alpha) == 0)

    def predict_if_added(self, X: Array, targets: Array) -> Array:
        mean = self.y.mean() * self.model.normalize_y
        # The posterior mean is linear in the targets and in the prior mean.
        columns = np.column_stack([self.y - mean, np.ones(len(self.y))])
        solved = cho_solve((self.model.L_, True), columns)
        parts = blocks(len(X), BLOCK_ROWS)
        posterior = np.concatenate([self._posterior(X[rows], solved) for rows in parts])
        fitted, reach, gain = posterior.T[..., None]
        moved = (targets - mean) / (len(self.y) + 1) * self.model.normalize_y
        before = mean + fitted + moved * (1 - reach)
        return np.asarray(before + gain * (targets - before))

    def _posterior(self, X: Array, solved: Array) -> Array:
        """Return k'K^-1 of each solved column, then the latent over the predictive variance."""
        kernel = self.model.kernel_
        across = kernel(X, self.inputs)
        explained = (solve_triangular(self.model.L_, across.T, lower=True) ** 2).sum(axis=0)
        # A white-noise term is in the kernel's diagonal, but not in the covariance of two sets.
        latent, noisy = np.diag(kernel(X, X)), kernel.diag(X) + self.model.alpha
        total = np.where(noisy - explained > LEAST_NOVELTY * noisy, noisy - explained, np.nan)
        return np.column_stack([across @ solved, (latent - explained) / total])

    def leave_one_out(self, subsets: Array) -> Array:
        return np.array([self._leave_one_out(subset) for subset in subsets])

    def _leave_one_out(self, subset: Array) -> Array:
        y, k = self.y[subset], len(subset)
        covariance = self.model.kernel_(self.inputs[subset]) + self.model.alpha * np.eye(k)
        try:
            precision = np.linalg.inv(covariance)
        except np.linalg.LinAlgError:
            return np.full(k, np.nan)
        means = (y.sum() - y) / (k - 1) * self.model.normalize_y
        residuals = (precision * (y - means[:, None])).sum(axis=1) / np.diag(precision)
        novelty = 1 / (np.diag(precision) * np.diag(covariance))
        return np.where(novelty > LEAST_NOVELTY, residuals, np.nan)
