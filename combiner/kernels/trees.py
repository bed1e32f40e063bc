"""Extremely randomised regression trees, as flat arrays.

scikit-learn's trees are grown and asked one Python call at a time. The default rule grows thousands
of small trees and must answer in microseconds, so these are compiled and all walked in one call.
"""

from typing import NamedTuple, Self

import numpy as np

from combiner.kernels.compiling import compiled
from combiner.kernels.walking import all_leaves, sum_of_leaves, walk
from combiner.typing import Array


class Tree(NamedTuple):
    """Each node's feature, threshold and left child. The right child follows the left.

    A leaf is its own left child and has an infinite threshold, so a walk that reaches it stays.
    """

    feature: Array
    threshold: Array
    child: Array
    depth: int

    def leaves(self, inputs: Array) -> Array:
        nodes = np.zeros(len(inputs), np.uint32)
        walk(inputs, self.feature, self.threshold, self.child, self.depth, nodes)
        return nodes


@compiled(nogil=True)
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


class Trees:
    """Trees whose leaves hold vectors. Calling it sums the leaves that each row reaches."""

    def __init__(
        self, trees: list[Tree], values: list[Array], width: int, precision: type = np.float32
    ) -> None:
        features, thresholds, children, depths = zip(*trees, strict=True)
        self.roots = np.cumsum([0, *map(len, features)])[:-1]
        self.feature = np.concatenate(features)
        self.threshold = np.concatenate(thresholds)
        self.child = np.concatenate(
            [child + np.uint32(root) for child, root in zip(children, self.roots, strict=True)]
        )
        self.depths = np.array(depths)
        self.values: Array = np.concatenate(values).astype(precision)
        self.width = width

    def __call__(self, inputs: Array) -> Array:
        arrays = (self.feature, self.threshold, self.child, self.roots, self.depths, self.values)
        return np.asarray(sum_of_leaves(self._checked(inputs), *arrays), dtype=float)

    def rounded(self, bits: int = 8) -> Self:
        """Round the leaves to so many significant bits, which halves their size in a file.

        A leaf's mean of a few rows is far less certain than that.
        """
        dropped = 24 - bits
        whole = (self.values.view(np.uint32) + np.uint32(1 << (dropped - 1))) >> dropped << dropped
        self.values = whole.view(np.float32)
        return self

    def leaves(self, inputs: Array) -> Array:
        """Return the node that each row reaches in each tree, of shape (trees, rows)."""
        arrays = (self.feature, self.threshold, self.child, self.roots, self.depths)
        return np.asarray(all_leaves(self._checked(inputs), *arrays))

    def _checked(self, inputs: Array) -> Array:
        if inputs.shape[1] != self.width:
            raise ValueError(f"The trees take {self.width} inputs, not {inputs.shape[1]}.")
        return (
            as_inputs(inputs) if self.threshold.dtype == np.float32 else np.array(inputs, order="C")
        )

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
        inputs = np.minimum(np.maximum(inputs, -1e30), 1e30)
    return np.ascontiguousarray(inputs, dtype=np.float32)
