"""Exact nearest neighbours, in memory that does not grow with queries times rows."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numba import njit
from sklearn.neighbors import NearestNeighbors

from combiner.typing import Array

Metric: TypeAlias = str | Callable[[Array, Array], float]

BOX_SIZE = 64
# With more features the boxes exclude little, and scikit-learn's matrix products are faster.
MAX_BOXED_FEATURES = 32


class Neighbours:
    """An index of points, for any metric that scikit-learn's `NearestNeighbors` takes.

    Euclidean search sorts the points into small boxes, and opens only those that are nearer than
    the k-th point so far. Only the points are stored with a model; the boxes are built on first use.
    """

    def __init__(self, points: Array, metric: Metric = "euclidean") -> None:
        self.points = points
        self.metric = metric

    def __len__(self) -> int:
        return len(self.points)

    def __getstate__(self) -> dict[str, object]:
        return {"points": self.points, "metric": self.metric}

    def query(self, queries: Array, k: int) -> tuple[Array, Array]:
        """Return the distances and positions of each query's k nearest points, nearest first."""
        k = min(k, len(self))
        if k < 1:
            raise ValueError("The number of neighbours must be at least 1.")
        if queries.shape[1] != self.points.shape[1]:
            raise ValueError(f"Expected {self.points.shape[1]} features, not {queries.shape[1]}.")
        queries = np.ascontiguousarray(queries, dtype=float)
        if self.metric == "euclidean" and queries.shape[1] <= MAX_BOXED_FEATURES:
            if not hasattr(self, "_boxes"):
                self._boxes = _sort_into_boxes(self.points)
            distances, positions = _search(queries, k, *self._boxes)
            return distances, positions
        search = NearestNeighbors(n_neighbors=k, metric=self.metric).fit(self.points)
        distances, positions = search.kneighbors(queries)
        if self.metric == "euclidean":
            # Matrix products leave rounding where a duplicate must be at exactly zero.
            for rank in range(k):
                distances[:, rank] = np.linalg.norm(
                    queries - self.points[positions[:, rank]], axis=1
                )
        return distances, positions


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


@njit(cache=True, nogil=True)
def _weighted_sums(values: Array, positions: Array, weights: Array) -> Array:
    sums = np.zeros((len(positions), values.shape[1]))
    for row in range(len(positions)):
        for rank in range(positions.shape[1]):
            for column in range(values.shape[1]):
                sums[row, column] += weights[row, rank] * values[positions[row, rank], column]
    return sums


def _sort_into_boxes(points: Array) -> tuple[Array, Array, Array, Array]:
    boxes, pending = [], [np.arange(len(points))]
    while pending:
        inside = pending.pop()
        if len(inside) <= BOX_SIZE:
            boxes.append(np.pad(inside, (0, BOX_SIZE - len(inside)), constant_values=-1))
            continue
        widest = points[inside[:: len(inside) // BOX_SIZE]].var(axis=0).argmax()
        half = BOX_SIZE * ((len(inside) // BOX_SIZE + 1) // 2)
        inside = inside[np.argpartition(points[inside, widest], half)]
        pending += [inside[:half], inside[half:]]
    positions = np.array(boxes)
    contents = np.where(positions[..., None] < 0, np.nan, points[positions]).astype(float)
    low, high = np.nanmin(contents, axis=1).T.copy(), np.nanmax(contents, axis=1).T.copy()
    return np.ascontiguousarray(contents.transpose(0, 2, 1)), positions, low, high


@njit(cache=True, nogil=True)
def _search(
    queries: Array, k: int, contents: Array, positions: Array, low: Array, high: Array
) -> tuple[Array, Array]:
    best = np.full((len(queries), k), np.inf)
    found = np.zeros((len(queries), k), np.int64)
    bounds, squares = np.empty(len(contents)), np.empty(BOX_SIZE)
    for row in range(len(queries)):
        query, nearest, where = queries[row], best[row], found[row]
        bounds[:] = 0.0
        for j in range(len(query)):
            for box in range(len(bounds)):
                bounds[box] += max(max(low[j, box] - query[j], query[j] - high[j, box]), 0.0) ** 2
        # Near boxes first, in rounds of growing reach: sorting them all would cost more.
        done, reach = -1.0, bounds.min()
        while done < nearest[k - 1]:
            next_bound = np.inf
            for box in range(len(bounds)):
                if bounds[box] > reach:
                    next_bound = min(next_bound, bounds[box])
                elif done < bounds[box] < nearest[k - 1]:
                    squares[:] = 0.0
                    for j in range(len(query)):
                        for slot in range(BOX_SIZE):
                            squares[slot] += (contents[box, j, slot] - query[j]) ** 2
                    for slot in range(BOX_SIZE):
                        if squares[slot] < nearest[k - 1]:
                            rank = k - 1
                            while rank > 0 and nearest[rank - 1] > squares[slot]:
                                nearest[rank], where[rank] = nearest[rank - 1], where[rank - 1]
                                rank -= 1
                            nearest[rank], where[rank] = squares[slot], positions[box, slot]
            done, reach = reach, max(next_bound, 3 * reach)
    return np.sqrt(best), found
