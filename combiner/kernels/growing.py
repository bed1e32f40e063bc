"""Grows one extremely randomised tree (Geurts, Ernst and Wehenkel 2006) for several targets."""

import numpy as np

from combiner.kernels.compiling import compiled
from combiner.kernels.trees import Tree
from combiner.typing import Array

# Past these sizes a tree's splits hardly improve, so its cost stops growing.
MAX_ROWS = 6000
MAX_TRIED = 24


def random_tree(
    columns: Array,
    targets: Array,
    rows: Array,
    random: np.random.Generator,
    *,
    min_leaf: int,
    share_tried: float,
    share_of_rows: float = 1.0,
    max_depth: int = 40,
    cuts: int = 1,
) -> Tree:
    """Grow a tree that lowers the squared error of all the targets on the given rows.

    Parameters
    ----------
    columns : float32 ndarray of shape (features, all rows)
    targets : float32 ndarray of shape (all rows, targets)
    share_of_rows : float
        The tree is grown on a sample of `rows`.
    share_tried, cuts
        Each node tries this share of the features, each at this many random thresholds.
    """
    count = min(int(np.ceil(share_of_rows * len(rows))), MAX_ROWS)
    tried = min(MAX_TRIED, int(np.ceil(share_tried * len(columns))))
    settings = (count, min_leaf, max_depth, tried, cuts, int(random.integers(2**31)))
    return Tree(*_grow(columns, targets, rows.astype(np.uint32, copy=False), *settings))


@compiled(nogil=True, fastmath=True, error_model="numpy")
def _grow(
    columns: Array,
    targets: Array,
    candidates: Array,
    count: int,
    min_leaf: int,
    max_depth: int,
    tried: int,
    cuts: int,
    seed: int,
) -> tuple[Array, Array, Array, int]:
    np.random.seed(seed)
    # One row from each of `count` even stretches: a sample that stays in the order of memory.
    rows = np.empty(count, np.uint32)
    for i in range(count):
        position = int((i + np.random.random()) * (len(candidates) / count))
        rows[i] = candidates[min(position, len(candidates) - 1)]
    most = 2 * max(len(rows) // min_leaf, 1)
    feature, child = np.zeros(most, np.uint32), np.arange(most).astype(np.uint32)
    threshold = np.full(most, np.float32(np.inf))
    start, stop = np.zeros(most, np.int64), np.zeros(most, np.int64)
    depth, order = np.zeros(most, np.int64), np.arange(len(columns))
    values = np.empty(len(rows), np.float32)
    centred = np.empty((targets.shape[1], len(rows)), np.float32)
    stop[0], nodes, node = len(rows), 1, -1
    while node + 1 < nodes:
        node += 1
        inside = rows[start[node] : stop[node]]
        size = len(inside)
        if size < 2 * min_leaf or depth[node] >= max_depth:
            continue
        for output in range(len(centred)):
            mean = np.float32(0)
            for i in range(size):
                centred[output, i] = targets[inside[i], output]
                mean += centred[output, i]
            mean /= np.float32(size)
            for i in range(size):
                centred[output, i] -= mean

        best, best_gain, best_cut = -1, 1e-14, np.float32(0)
        for place in range(min(len(order), 4 * tried)):
            if place >= tried and best >= 0:
                break
            other = place + int(np.random.random() * (len(order) - place))
            order[place], order[other] = order[other], order[place]
            candidate = order[place]
            for i in range(size):
                values[i] = columns[candidate, inside[i]]
            # The range of a few rows keeps the cuts where the data is, however skewed a feature.
            low = high = values[0]
            for i in range(0, size, 1 + size // 16):
                low, high = min(low, values[i]), max(high, values[i])
            if low == high:  # a rare level, or a constant
                for i in range(size):
                    low, high = min(low, values[i]), max(high, values[i])
            for stratum in range(cuts):
                cut = np.float32(low + (stratum + np.random.random()) / cuts * (high - low))
                above = np.int32(0)
                for i in range(size):
                    above = np.int32(above + np.int32(values[i] > cut))
                if not min_leaf <= above <= size - min_leaf:
                    continue
                gain = 0.0
                for output in range(len(centred)):
                    total = np.float32(0)
                    for i in range(size):
                        total += centred[output, i] * np.float32(values[i] > cut)
                    gain += total * total / (above * (size - above))
                # The margin keeps rounding from choosing between two equal splits.
                if gain > 1.001 * best_gain:
                    best, best_gain, best_cut = candidate, gain, cut
        if best < 0:
            continue

        below = 0
        for i in range(size):
            row = inside[i]
            inside[i], inside[below] = inside[below], row
            below += columns[best, row] <= best_cut
        feature[node], threshold[node], child[node] = best, best_cut, nodes
        start[nodes], stop[nodes] = start[node], start[node] + below
        start[nodes + 1], stop[nodes + 1] = stop[nodes], stop[node]
        depth[nodes] = depth[nodes + 1] = depth[node] + 1
        nodes += 2
    return feature[:nodes].copy(), threshold[:nodes].copy(), child[:nodes].copy(), depth[nodes - 1]
