"""Ridge after a `StandardScaler`, where a refit rescales each column too.

That is the same as keeping the columns and multiplying each one's penalty by its new variance, so
each refit is one small linear system.
"""

from functools import partial

import numpy as np

from combiner.typing import Array
from combiner_plugins.adapters.closed_forms.linear import RidgeForm, centre, pulled
from combiner_plugins.batches import in_batches

# With more, a system for each refit saves little over scikit-learn's own.
MAX_FEATURES = 100


class ScaledRidgeForm(RidgeForm):
    def is_exact(self) -> bool:
        return self.inputs.shape[1] <= MAX_FEATURES and super().is_exact()

    def predict_if_added(self, X: Array, targets: Array) -> Array:
        x_mean, y_mean, gram, products = _moments(self.inputs, self.y, self.weights)
        rows, offsets = len(self.y), X - x_mean
        # The scaler takes no weights.
        squares = rows * self.inputs.var(axis=0)
        squares = squares + (X - self.inputs.mean(axis=0)) ** 2 * rows / (rows + 1)
        solve = partial(self._solve, gram)
        solved = in_batches(solve, squares / (rows + 1), offsets, cells_per_row=gram.size)
        leverage = np.einsum("ij,ij->i", solved, offsets) + 1 / self.weights.sum()
        return pulled(y_mean + solved @ products, self.weights.mean() * leverage, targets)

    def leave_one_out(self, subsets: Array) -> Array:
        k, features = subsets.shape[1], self.inputs.shape[1]
        cells = k * features * max(k, features)
        return in_batches(self._leave_one_out, subsets, cells_per_row=cells)

    def _leave_one_out(self, subsets: Array) -> Array:
        k = subsets.shape[1]
        others = subsets[:, np.nonzero(~np.eye(k, dtype=bool))[1].reshape(k, k - 1)]
        inputs = self.inputs[others]
        x_mean, y_mean, gram, products = _moments(inputs, self.y[others], self.weights[others])
        slopes = self._solve(gram, inputs.var(axis=2), products[..., 0])
        offsets = self.inputs[subsets] - x_mean[:, :, 0]
        return np.asarray(self.y[subsets] - y_mean[..., 0, 0] - (offsets * slopes).sum(axis=2))

    def _solve(self, gram: Array, variances: Array, right: Array) -> Array:
        # The inputs are standardised, so a variance this small is a constant, which is not scaled.
        penalties = self.model.alpha * np.where(variances > 1e-24, variances, 1)
        systems = gram + penalties[..., None] * np.eye(gram.shape[-1])
        return np.asarray(np.linalg.solve(systems, right[..., None])[..., 0])


def _moments(inputs: Array, y: Array, weights: Array) -> tuple[Array, Array, Array, Array]:
    """Return the means of X and y, then X'WX and X'Wy about those means."""
    x_mean, y_mean = centre(inputs, weights), centre(y[..., None], weights)
    centred = inputs - x_mean
    weighted = (centred * weights[..., None]).mT
    return x_mean, y_mean, weighted @ centred, weighted @ (y[..., None] - y_mean)
