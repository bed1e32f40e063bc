"""Extremely randomised regression trees, as flat arrays.

scikit-learn's trees try one feature at a time and predict one tree a call. These try all features
in one vectorised pass and walk all trees in one call, which the default rule's speed depends on.
"""

import numpy as np
from numba import njit

from combiner.typing import Array

BLOCK = 256


@njit(cache=True, nogil=True, fastmath=True)
def grow(
    inputs: Array,
    targets: Array,
    rows: Array,
    min_leaf: int,
    max_depth: int,
    share_tried: float,
    seed: int,
) -> tuple[Array, Array, Array, int]:
    """Grow one tree on `rows`, to lower the squared error of all the target columns.

    Returns each node's feature, threshold and left child, and the depth. The right child follows
    the left. A leaf is its own left child and has an infinite threshold, so a walk stays there.
    """
    np.random.seed(seed)  # noqa: NPY002 (numba's own generator, not NumPy's global one)
    rows, width, outputs = rows.copy(), inputs.shape[1], targets.shape[1]
    most = 2 * max(len(rows) // min_leaf, 1)
    feature, child = np.zeros(most, np.uint32), np.arange(most).astype(np.uint32)
    threshold = np.full(most, np.float32(np.inf))
    start, stop, depth = (
        np.zeros(most, np.int64),
        np.zeros(most, np.int64),
        np.zeros(most, np.int64),
    )
    low, high = np.empty(width, np.float32), np.empty(width, np.float32)
    cuts, counts = np.empty(width, np.float32), np.empty(width, np.float32)
    sums, totals = np.empty((outputs, width), np.float32), np.empty(outputs)
    stop[0], nodes, node = len(rows), 1, -1
    while node + 1 < nodes:
        node += 1
        first, size = start[node], stop[node] - start[node]
        if size < 2 * min_leaf or depth[node] >= max_depth:
            continue
        # The range of a few rows keeps the cuts where the data is, however skewed a feature.
        for j in range(width):
            low[j] = high[j] = inputs[rows[first], j]
        for position in range(first, first + size, 1 + size // 32):
            row = rows[position]
            for j in range(width):
                low[j], high[j] = min(low[j], inputs[row, j]), max(high[j], inputs[row, j])
        for j in range(width):
            cuts[j] = low[j] + np.random.random() * (high[j] - low[j])  # noqa: NPY002
        counts[:], sums[:], totals[:] = 0, 0, 0
        for position in range(first, first + size):
            row = rows[position]
            for j in range(width):
                counts[j] += np.float32(inputs[row, j] > cuts[j])
            for output in range(outputs):
                value = targets[row, output]
                totals[output] += value
                for j in range(width):
                    sums[output, j] += value * np.float32(inputs[row, j] > cuts[j])
        best, best_gain = -1, 0.0
        for j in range(width):
            tried = np.random.random() < share_tried  # noqa: NPY002
            if min_leaf <= counts[j] <= size - min_leaf:
                gain = 0.0
                for output in range(outputs):
                    gain += (sums[output, j] - totals[output] * counts[j] / size) ** 2
                # A feature that is not tried still serves where no other can split.
                gain *= (1.0 if tried else 1e-9) / (counts[j] * (size - counts[j]))
                # The margin keeps rounding from choosing between two equal splits.
                if gain > 1.001 * best_gain:
                    best, best_gain = j, gain
        if best < 0:
            continue
        middle = first
        for position in range(first, first + size):
            row = rows[position]
            rows[position], rows[middle] = rows[middle], row
            middle += inputs[row, best] <= cuts[best]
        feature[node], threshold[node], child[node] = best, cuts[best], nodes
        start[nodes], stop[nodes] = first, middle
        start[nodes + 1], stop[nodes + 1] = middle, first + size
        depth[nodes] = depth[nodes + 1] = depth[node] + 1
        nodes += 2
    return feature[:nodes].copy(), threshold[:nodes].copy(), child[:nodes].copy(), depth[nodes - 1]


@njit(cache=True, nogil=True)
def walk(
    inputs: Array, feature: Array, threshold: Array, child: Array, root: int, depth: int
) -> Array:
    """Return the leaf that each row reaches. Rows step together, so that none waits on a branch."""
    nodes = np.full(len(inputs), np.uint32(root))
    for _ in range(depth):
        for row in range(len(inputs)):
            node = nodes[row]
            nodes[row] = child[node] + np.uint32(inputs[row, feature[node]] > threshold[node])
    return nodes


@njit(cache=True, nogil=True)
def leaf_means(
    leaves: Array, rows: Array, values: Array, weights: Array, nodes: int, prior: float
) -> Array:
    """Average the rows' values in each node, pulled to zero by `prior` rows' worth of weight."""
    means, mass = np.zeros((nodes, values.shape[1]), np.float32), np.full(nodes, prior + 1e-30)
    for row in rows:
        mass[leaves[row]] += weights[row]
    for row in rows:
        leaf = leaves[row]
        share = np.float32(weights[row] / mass[leaf])
        for column in range(values.shape[1]):
            means[leaf, column] += share * values[row, column]
    return means


@njit(cache=True, nogil=True)
def _sum_of_leaves(
    inputs: Array,
    feature: Array,
    threshold: Array,
    child: Array,
    roots: Array,
    depths: Array,
    values: Array,
) -> Array:
    sums = np.zeros((len(inputs), values.shape[1]), np.float32)
    for tree in range(len(roots)):
        for first in range(0, len(inputs), BLOCK):
            block = inputs[first : first + BLOCK]
            leaves = walk(block, feature, threshold, child, roots[tree], depths[tree])
            for row in range(len(leaves)):
                total, leaf = sums[first + row], values[leaves[row]]
                for column in range(len(total)):
                    total[column] += leaf[column]
    return sums


class Trees:
    """Trees whose leaves hold vectors. Calling it sums the leaves that each row reaches."""

    def __init__(
        self, trees: list[tuple[Array, Array, Array, int]], values: list[Array], width: int
    ) -> None:
        features, thresholds, children, depths = zip(*trees, strict=True)
        self.roots = np.cumsum([0, *map(len, features)])[:-1]
        self.feature = np.concatenate(features)
        self.threshold = np.concatenate(thresholds)
        self.child = np.concatenate(
            [child + np.uint32(root) for child, root in zip(children, self.roots, strict=True)]
        )
        self.depths = np.array(depths)
        self.values = np.concatenate(values).astype(np.float32)
        self.width = width

    def __call__(self, inputs: Array) -> Array:
        if inputs.shape[1] != self.width:
            raise ValueError(f"The trees take {self.width} inputs, not {inputs.shape[1]}.")
        arrays = (self.feature, self.threshold, self.child, self.roots, self.depths, self.values)
        return np.asarray(_sum_of_leaves(as_inputs(inputs), *arrays), dtype=float)

    def __setstate__(self, state: dict[str, object]) -> None:
        # Compiled code trusts these indices, so a damaged model file must stop here.
        vars(self).update(state)
        nodes = len(self.feature)
        leaves = self.child == np.arange(nodes)
        if not (
            self.feature.dtype == self.child.dtype == np.uint32
            and self.feature.shape == self.threshold.shape == self.child.shape == (nodes,)
            and self.values.shape[:-1] == (nodes,)
            and self.roots.shape == self.depths.shape == (len(self.roots),)
            and np.all((self.roots >= 0) & (self.roots < nodes) & (self.depths <= nodes))
            and np.all(self.feature < self.width)
            and np.all(np.where(leaves, self.threshold == np.inf, self.child < nodes - 1))
        ):
            raise ValueError("A tree's node indices are out of bounds.")


def as_inputs(inputs: Array) -> Array:
    """Return the array in the form that the trees read: finite float32, a row at a time."""
    if inputs.dtype != np.float32:
        inputs = inputs.clip(-1e30, 1e30)
    return np.ascontiguousarray(inputs, dtype=np.float32)
