"""A learned kernel: rows are near each other where they share the leaves of a forest."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

from combiner.kernels.growing import MAX_ROWS, random_tree
from combiner.kernels.trees import Tree, Trees, as_inputs, leaf_means
from combiner.typing import Array

# Leaves grow so that a tree stores about this many numbers at most.
NUMBERS_PER_TREE = 30_000


class GroupedRows(Protocol):
    """What the kernel reads of a `Reference`."""

    groups: Array
    seed: int

    @property
    def row_weights(self) -> Array: ...


def forest_means(
    reference: GroupedRows,
    inputs: Array,
    targets: Array,
    values: Array,
    *,
    min_leaf: int = 4,
    pairs: int | None = None,
    share_tried: float = 0.5,
    cuts: int = 1,
    emphasis: Array | float = 1.0,
) -> tuple[Trees, Array]:
    """Grow a forest that separates `targets`, and store the means of `values` in its leaves.

    Parameters
    ----------
    inputs, targets, values : ndarray of shape (reference rows, any)
    pairs : int, optional
        The trees of a pair see complementary halves of the groups, so that every row is held out
        of exactly half of the forest.
    min_leaf, share_tried, cuts
        See `random_tree`.
    emphasis : ndarray of shape (reference rows,)
        Multiplies the row weights in the means.

    Returns
    -------
    trees : Trees
        Gives the kernel mean of the values at new inputs.
    held_out : ndarray of the shape of `values`
        The same at each reference row, from the trees that did not see its group.
    """
    inputs, values = as_inputs(inputs), as_inputs(values)
    pairs = pairs or pairs_for(len(inputs), 20)
    halved = min(len(np.unique(reference.groups)) // 2, MAX_ROWS)
    min_leaf = max(min_leaf, halved * values.shape[1] // NUMBERS_PER_TREE)
    weights, held_out = reference.row_weights * emphasis, np.zeros(values.shape, np.float32)
    trees, stored = [], []
    for tree, seen, unseen in paired_trees(
        reference, inputs, targets, pairs, min_leaf=min_leaf, share_tried=share_tried, cuts=cuts
    ):
        leaves = tree.leaves(inputs)
        means = leaf_means(leaves, seen, values, weights, len(tree.child), 0.0)
        held_out[unseen] += means[leaves[unseen]]
        trees.append(tree)
        stored.append(means / (2 * pairs))
    return Trees(trees, stored, inputs.shape[1]), held_out.astype(float) / pairs


def pairs_for(rows: int, usual: int) -> int:
    """Return more pairs where they are cheap, unless the rows' own noise would drown the trees'."""
    return int(usual * np.clip(min(4000 / rows, rows / 50), 1, 4))


def paired_trees(
    reference: GroupedRows, inputs: Array, targets: Array, pairs: int, **settings: Any
) -> Iterator[tuple[Tree, Array, Array]]:
    """Yield trees with the rows that each saw and did not see. Those of a pair swap the two."""
    random = np.random.default_rng(reference.seed)
    columns, targets = inputs.T.copy(), as_inputs(targets / (targets.std() + 1e-12))
    _, groups = np.unique(reference.groups, return_inverse=True)
    for _ in range(pairs):
        in_half = (random.permutation(groups.max() + 1) % 2 == 0)[groups]
        halves = np.flatnonzero(in_half), np.flatnonzero(~in_half)
        for seen, unseen in (halves, halves[::-1]):
            yield random_tree(columns, targets, seen, random, **settings), seen, unseen
