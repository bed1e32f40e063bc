"""A learned kernel: rows are near each other where they share the leaves of a forest."""

import numpy as np

from combiner.kernels.trees import Trees, as_inputs, grow, leaf_means, walk
from combiner.typing import Array

MAX_ROWS_GROWN = 8000
MAX_INPUTS_GROWN = 64


def forest_means(
    inputs: Array,
    targets: Array,
    values: Array,
    *,
    groups: Array,
    row_weights: Array,
    min_leaf: int,
    n_trees: int = 100,
    share_tried: float = 0.5,
    seed: int = 0,
) -> tuple[Trees, Array]:
    """Grow a forest that separates `targets`, and store the means of `values` in its leaves.

    Parameters
    ----------
    inputs, targets, values : ndarray of shape (rows, any)
    groups : ndarray of shape (rows,)
        Integer codes. Each tree sees a random half of the groups.
    row_weights : ndarray of shape (rows,)
    min_leaf : int
        The fewest rows in a leaf, of those that a tree is grown on.

    Returns
    -------
    trees : Trees
        Gives the kernel mean of the values at new inputs.
    held_out : ndarray of the shape of `values`
        The same at each given row, from the trees that did not see its group.
    """
    random = np.random.default_rng(seed)
    inputs, targets, values = as_inputs(inputs), as_inputs(targets), as_inputs(values)
    _, groups = np.unique(groups, return_inverse=True)
    held_out = np.zeros(values.shape, np.float32)
    trees, stored = [], []
    for _ in range(n_trees // 2):
        # Trees come in complementary pairs, so every row is held out of exactly half of them.
        in_half = (random.permutation(groups.max() + 1) % 2 == 0)[groups]
        halves = np.flatnonzero(in_half), np.flatnonzero(~in_half)
        for seen, unseen in (halves, halves[::-1]):
            tree = random_tree(inputs, targets, seen, min_leaf, 40, share_tried, random)
            leaves = walk(inputs, *tree[:3], 0, tree[3])
            means = leaf_means(leaves, seen, values, row_weights, len(tree[0]), 0.0)
            held_out[unseen] += means[leaves[unseen]]
            trees.append(tree)
            stored.append(means / (2 * (n_trees // 2)))
    return Trees(trees, stored, inputs.shape[1]), held_out.astype(float) / (n_trees // 2)


def random_tree(
    inputs: Array,
    targets: Array,
    rows: Array,
    min_leaf: int,
    max_depth: int,
    share_tried: float,
    random: np.random.Generator,
) -> tuple[Array, Array, Array, int]:
    """Grow one tree on a capped sample of the rows."""
    rows = random.choice(rows, min(len(rows), MAX_ROWS_GROWN), replace=False)
    seed = int(random.integers(2**31))
    feature, threshold, child, depth = grow(
        inputs, targets, rows, min_leaf, max_depth, share_tried, seed
    )
    return feature, threshold, child, depth
