"""k nearest neighbours, where a refit only changes who is among the nearest."""

import numpy as np
import pandas as pd

from combiner.typing import Array
from combiner_plugins.adapters.closed_forms.base import ClosedForm
from combiner_plugins.batches import in_batches

_ORDERS = {"euclidean": 2, "l2": 2, "manhattan": 1, "l1": 1, "cityblock": 1, "chebyshev": np.inf}
# Rows past the k-th that are fetched, to see where a tie ends.
SPARE_ROWS = 8
TIE = 1e-9


class NeighboursForm(ClosedForm):
    def is_exact(self) -> bool:
        model = self.model
        known = model.metric in ("minkowski", *_ORDERS) and not model.metric_params
        return known and model.weights in ("uniform", "distance", None)

    def predict_if_added(self, X: Array, targets: Array) -> Array:
        count = min(self.model.n_neighbors + SPARE_ROWS, len(self.y))
        return in_batches(
            lambda rows, wanted: self._with_new_row(rows, wanted, count),
            X,
            targets,
            cells_per_row=count * X.shape[1],
        )

    def _with_new_row(self, X: Array, targets: Array, count: int) -> Array:
        named = getattr(self.model, "feature_names_in_", None)
        queries = X if named is None else pd.DataFrame(X, columns=named)
        nearest = self.model.kneighbors(queries, count, return_distance=False)
        # The new row comes first, at distance 0. Its NaN target makes any tie with it count.
        distances = np.pad(self._length(self.inputs[nearest] - X[:, None]), ((0, 0), (1, 0)))
        known = np.pad(self.y[nearest], ((0, 0), (1, 0)), constant_values=np.nan)
        shares = self._shares(distances, known, complete=count == len(self.y))
        return np.asarray(shares[:, :1] * targets + (shares * known)[:, 1:].sum(1, keepdims=True))

    def leave_one_out(self, subsets: Array) -> Array:
        if subsets.shape[1] <= self.model.n_neighbors:
            return np.full(subsets.shape, np.nan)
        cells = subsets.shape[1] ** 2 * self.inputs.shape[1]
        return in_batches(self._leave_one_out, subsets, cells_per_row=cells)

    def _leave_one_out(self, subsets: Array) -> Array:
        points, y = self.inputs[subsets], self.y[subsets]
        distances = self._length(points[:, :, None] - points[:, None])
        distances[:, np.eye(subsets.shape[1], dtype=bool)] = np.inf
        shares = self._shares(distances, y[:, None], complete=True)
        return np.asarray(y - (shares * y[:, None]).sum(axis=2))

    def _length(self, offsets: Array) -> Array:
        order = _ORDERS.get(self.model.metric, self.model.p)
        return np.asarray(np.linalg.norm(offsets, ord=order, axis=-1))

    def _shares(self, distances: Array, y: Array, *, complete: bool) -> Array:
        """Return each candidate's share of the prediction, or NaN where a tie would decide it."""
        k = self.model.n_neighbors
        edge = np.partition(distances, k - 1)[..., k - 1 : k]
        tied = np.abs(distances - edge) <= TIE * edge
        inside = (distances < edge) & ~tied
        # Tied rows split the places that are left, which is exact if they have the same target.
        places, rivals = k - inside.sum(-1, keepdims=True), tied.sum(-1, keepdims=True)
        shares = inside + tied * places / rivals
        alike = np.where(tied, y, np.inf).min(-1) == np.where(tied, y, -np.inf).max(-1)
        settled = (alike | (places == rivals)[..., 0]) & (complete | ~tied[..., -1])
        if self.model.weights == "distance":
            least = distances.min(axis=-1, keepdims=True)
            shares *= np.divide(least, distances, out=np.ones_like(shares), where=distances > 0)
            settled |= ((least == 0) & (edge > 0))[..., 0]
        return np.where(settled[..., None], shares / shares.sum(axis=-1, keepdims=True), np.nan)
