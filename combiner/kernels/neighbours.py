"""Exact nearest neighbours, in memory that does not grow with queries times rows."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from sklearn.neighbors import NearestNeighbors

from combiner.kernels.brute_force import BruteForce
from combiner.kernels.compiling import compiled
from combiner.kernels.kd_tree import KDTree
from combiner.typing import Array

Metric: TypeAlias = str | Callable[[Array, Array], float]


class Neighbours:
    """An index of points, for any metric that scikit-learn's `NearestNeighbors` takes.

    Only the points are stored with a model. What speeds up the search is built on first use.
    """

    def __init__(self, points: Array, metric: Metric = "euclidean") -> None:
        self.points = points
        self.metric = metric

    def __len__(self) -> int:
        return len(self.points)

    def __getstate__(self) -> dict[str, object]:
        return {"points": self.points, "metric": self.metric}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Compiled code trusts the search structure, so a file must not be able to supply one.
        self.points, self.metric = state["points"], state["metric"]

    def query(self, queries: Array, k: int) -> tuple[Array, Array]:
        """Return the distances and positions of each query's k nearest points, nearest first."""
        k = min(k, len(self))
        if k < 1:
            raise ValueError("The number of neighbours must be at least 1.")
        if queries.shape[1] != self.points.shape[1]:
            raise ValueError(f"Expected {self.points.shape[1]} features, not {queries.shape[1]}.")
        queries = np.ascontiguousarray(queries, dtype=float)
        if self.metric != "euclidean":
            search = NearestNeighbors(n_neighbors=k, metric=self.metric).fit(self.points)
            distances, positions = search.kneighbors(queries)
            return distances, positions
        if not hasattr(self, "_euclidean"):
            points = np.ascontiguousarray(self.points, dtype=float)
            # A tree rules out little unless there are points enough to split every feature.
            few_features = len(points) >= 2 ** (points.shape[1] + 2)
            self._euclidean = KDTree(points) if few_features else BruteForce(points)
        squares = np.full((len(queries), k), np.inf)
        positions = np.zeros((len(queries), k), np.int64)
        self._euclidean.search(queries, squares, positions)
        return np.sqrt(squares), positions


def epanechnikov(distances: Array) -> Array:
    """Return weights that fall to nearly zero at each row's farthest neighbour, and sum to 1."""
    radius = np.maximum(1.001 * distances[:, -1:], 1e-100)
    weights = 1 - (distances / radius) ** 2
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def neighbour_mean(values: Array, positions: Array, weights: Array | None = None) -> Array:
    """Average `values` of shape (points, columns) over each query's neighbours."""
    weights = np.ones(positions.shape) if weights is None else weights
    if positions.size and positions.max() >= len(values):
        raise ValueError("The neighbours lie outside the values.")
    means = _weighted_sums(*(np.ascontiguousarray(a) for a in (values, positions, weights)))
    return np.asarray(means / weights.sum(axis=1, keepdims=True))


@compiled(nogil=True)
def _weighted_sums(values: Array, positions: Array, weights: Array) -> Array:
    sums = np.zeros((len(positions), values.shape[1]))
    for row in range(len(positions)):
        for rank in range(positions.shape[1]):
            for column in range(values.shape[1]):
                sums[row, column] += weights[row, rank] * values[positions[row, rank], column]
    return sums
