"""Takes rows to their leaves, in trees that are laid out as `Tree` describes."""

import numpy as np

from combiner.kernels.compiling import compiled
from combiner.typing import Array

BLOCK = 256  # rows, which stay in the processor's nearest cache while all trees see them
FEW_ROWS = 16  # Below this, the trees step together, and not the rows.
SWEPT_LEVELS = 4  # They have so few nodes that testing every row at each is quickest.
SHORT_WALK = 6  # After so many steps, enough rows have arrived to be worth leaving out.


@compiled(nogil=True, inline="always")
def walk(
    inputs: Array, feature: Array, threshold: Array, child: Array, steps: int, nodes: Array
) -> None:
    """Move each row's entry of `nodes` down. Rows step together, so none waits on a branch."""
    count = len(inputs)
    for _ in range(min(steps, SHORT_WALK)):
        for row in range(count):
            node = nodes[row]
            nodes[row] = child[node] + np.uint32(inputs[row, feature[node]] > threshold[node])
    if steps <= SHORT_WALK:
        return
    moving = np.empty(count, np.uint32)
    for row in range(count):
        moving[row] = row
    for _ in range(steps - SHORT_WALK):
        kept = np.uint64(0)
        for place in range(count):
            mover = moving[place]
            node = nodes[mover]
            node = np.uint32(child[node] + (inputs[mover, feature[node]] > threshold[node]))
            nodes[mover], moving[kept] = node, mover
            kept += np.uint64(child[node] != node)
        count = int(kept)


@compiled(nogil=True, inline="always")
def _sweep(
    columns: Array, feature: Array, threshold: Array, child: Array, root: int, nodes: Array
) -> None:
    """Write where each row is after the top levels. Whole columns compare many rows at once."""
    for row in range(columns.shape[1]):
        nodes[row] = root
    waiting = np.empty(2 ** (SWEPT_LEVELS + 1), np.uint32)
    waiting[0], start, stop = root, 0, 1
    for _ in range(SWEPT_LEVELS):
        level, start = range(start, stop), stop
        for place in level:
            node = waiting[place]
            left, column, cut = child[node], columns[feature[node]], threshold[node]
            if left == node:
                continue
            for row in range(len(column)):
                here, below = nodes[row], np.uint32(left + np.uint32(column[row] > cut))
                nodes[row] = below if here == node else here
            waiting[stop], waiting[stop + 1] = left, left + 1
            stop += 2


@compiled(nogil=True)
def _leaves_of_block(
    inputs: Array, feature: Array, threshold: Array, child: Array, roots: Array, depths: Array
) -> Array:
    leaves = np.empty((len(roots), len(inputs)), np.uint32)
    if len(inputs) < FEW_ROWS:
        nodes = np.empty(len(roots), np.uint32)
        for row in range(len(inputs)):
            for tree in range(len(roots)):
                nodes[tree] = roots[tree]
            for _ in range(depths.max()):
                for tree in range(len(roots)):
                    node = nodes[tree]
                    nodes[tree] = child[node] + np.uint32(
                        inputs[row, feature[node]] > threshold[node]
                    )
            for tree in range(len(roots)):
                leaves[tree, row] = nodes[tree]
        return leaves
    columns = inputs.T.copy()
    for tree in range(len(roots)):
        _sweep(columns, feature, threshold, child, roots[tree], leaves[tree])
        walk(inputs, feature, threshold, child, depths[tree] - SWEPT_LEVELS, leaves[tree])
    return leaves


def all_leaves(inputs: Array, *trees: Array) -> Array:
    """Return the node that each row reaches in each tree, of shape (trees, rows)."""
    starts = range(0, len(inputs) or 1, BLOCK)
    return np.hstack([_leaves_of_block(inputs[start : start + BLOCK], *trees) for start in starts])


@compiled(nogil=True)
def sum_of_leaves(
    inputs: Array,
    feature: Array,
    threshold: Array,
    child: Array,
    roots: Array,
    depths: Array,
    values: Array,
) -> Array:
    """Return the sum over the trees of the values that each row reaches."""
    sums = np.zeros((len(inputs), values.shape[1]), values.dtype)
    for start in range(0, len(inputs), BLOCK):
        block = inputs[start : start + BLOCK]
        leaves = _leaves_of_block(block, feature, threshold, child, roots, depths)
        totals, singles = sums[start:].ravel(), values.ravel()
        for tree in range(len(roots)):
            reached = leaves[tree]
            if values.shape[1] == 1:  # A loop of one step a row would cost a fifth of the time.
                for row in range(len(block)):
                    totals[row] += singles[reached[row]]
                continue
            for row in range(len(block)):
                total, leaf = sums[start + row], values[reached[row]]
                for column in range(len(total)):
                    total[column] += leaf[column]
    return sums
