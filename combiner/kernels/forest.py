"""A learned kernel: rows are near each other where they share the leaves of a forest."""

from typing import Protocol

import numpy as np

from combiner.kernels.growing import MAX_ROWS, random_tree
from combiner.kernels.trees import Trees, as_inputs, leaf_means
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
    pairs: int = 30,
    share_tried: float = 0.5,
    cuts: int = 1,
) -> tuple[Trees, Array]:
    """Grow a forest that separates `targets`, and store the means of `values` in its leaves.

    Parameters
    ----------
    inputs, targets, values : ndarray of shape (reference rows, any)
    pairs : int
        The trees of a pair see complementary halves of the groups, so that every row is held out
        of exactly half of the forest.
    min_leaf, share_tried, cuts
        See `random_tree`.

    Returns
    -------
    trees : Trees
        Gives the kernel mean of the values at new inputs.
    held_out : ndarray of the shape of `values`
        The same at each reference row, from the trees that did not see its group.
    """
    random = np.random.default_rng(reference.seed)
    inputs, values = as_inputs(inputs), as_inputs(values)
    columns, targets = inputs.T.copy(), as_inputs(targets / (targets.std() + 1e-12))
    _, groups = np.unique(reference.groups, return_inverse=True)
    min_leaf = max(min_leaf, min(len(groups) // 2, MAX_ROWS) * values.shape[1] // NUMBERS_PER_TREE)
    held_out = np.zeros(values.shape, np.float32)
    trees, stored = [], []
    for _ in range(pairs):
        in_half = (random.permutation(groups.max() + 1) % 2 == 0)[groups]
        halves = np.flatnonzero(in_half), np.flatnonzero(~in_half)
        for seen, unseen in (halves, halves[::-1]):
            tree = random_tree(
                columns,
                targets,
                seen,
                random,
                min_leaf=min_leaf,
                share_tried=share_tried,
                cuts=cuts,
            )
            leaves = tree.leaves(inputs)
            means = leaf_means(leaves, seen, values, reference.row_weights, len(tree.child), 0.0)
            held_out[unseen] += means[leaves[unseen]]
            trees.append(tree)
            stored.append(means / (2 * pairs))
    return Trees(trees, stored, inputs.shape[1]), held_out.astype(float) / pairs
