"""Exact Euclidean neighbours in few dimensions.

With 40,000 points of 5 to 8 features, `predict` under `dw` is two to three times as fast with this
as with SciPy's `KDTree`. With 3 features, `BruteForce` would make it ten times as slow.
"""

import numpy as np

from combiner.kernels.compiling import compiled
from combiner.typing import Array

BOX_SIZE = 64


class KDTree:
    """A k-d tree of boxes, opened only if nearer than the k-th point so far.

    Node i has the children 2i + 1 and 2i + 2, and the last nodes are the boxes that hold points.
    """

    def __init__(self, points: Array) -> None:
        boxes = [np.arange(len(points))]
        while len(boxes[-1]) > BOX_SIZE:
            boxes = [half for box in boxes for half in _halves(points, box)]
        # A multiple of 8 slots suits vector instructions. Spare ones hold NaN, which is never near.
        self.positions = np.full((len(boxes), 8 * -(-len(boxes[-1]) // 8)), -1)
        for slots, box in zip(self.positions, boxes, strict=True):
            slots[: len(box)] = box
        contents = np.where(self.positions[..., None] < 0, np.nan, points[self.positions])
        self.contents = np.ascontiguousarray(contents.transpose(0, 2, 1))
        lows, highs = [np.nanmin(contents, axis=1)], [np.nanmax(contents, axis=1)]
        while len(lows[0]) > 1:
            lows.insert(0, np.minimum(lows[0][::2], lows[0][1::2]))
            highs.insert(0, np.maximum(highs[0][::2], highs[0][1::2]))
        self.low, self.high = np.concatenate(lows), np.concatenate(highs)

    def search(self, queries: Array, best: Array, found: Array) -> None:
        """Fill `best`, which starts at infinity, with squared distances, and `found` with rows."""
        _descend(queries, self.contents, self.positions, self.low, self.high, best, found)


def _halves(points: Array, inside: Array) -> tuple[Array, Array]:
    widest = points[inside[:: max(1, len(inside) // BOX_SIZE)]].var(axis=0).argmax()
    half = len(inside) // 2
    inside = inside[np.argpartition(points[inside, widest], half)]
    return inside[:half], inside[half:]


@compiled(nogil=True)
def _descend(
    queries: Array,
    contents: Array,
    positions: Array,
    low: Array,
    high: Array,
    best: Array,
    found: Array,
) -> None:
    boxes, features, size = contents.shape
    squares, hits = np.empty(size), np.empty(size, np.uint32)
    nodes, bounds = np.empty(64, np.int64), np.empty(64)  # a stack, deeper than any tree
    for row in range(len(queries)):
        nodes[0], bounds[0], depth = 0, 0.0, 1
        while depth:
            depth -= 1
            node, limit = nodes[depth], best[row, -1]
            if bounds[depth] >= limit:
                continue
            if node < boxes - 1:
                child, left, right = 2 * node + 1, 0.0, 0.0
                for j in range(features):
                    x = queries[row, j]
                    left += max(low[child, j] - x, x - high[child, j], 0.0) ** 2
                    right += max(low[child + 1, j] - x, x - high[child + 1, j], 0.0) ** 2
                nodes[depth], bounds[depth] = child + (left <= right), max(left, right)
                nodes[depth + 1], bounds[depth + 1] = child + (left > right), min(left, right)
                depth += 2
                continue
            box, count = node - (boxes - 1), 0
            squares[:] = 0.0
            for j in range(features):
                x = queries[row, j]
                for slot in range(size):
                    squares[slot] += (contents[box, j, slot] - x) ** 2
            for slot in range(size):  # no branch here, as the processor could not predict it
                hits[count] = slot
                count += squares[slot] < limit
            for hit in range(count):
                square, rank = squares[hits[hit]], best.shape[1] - 1
                if square < best[row, rank]:
                    while rank > 0 and best[row, np.uint64(rank - 1)] > square:
                        # Unsigned, to spare numba's check for a negative index.
                        here, before = np.uint64(rank), np.uint64(rank - 1)
                        best[row, here], found[row, here] = best[row, before], found[row, before]
                        rank -= 1
                    best[row, rank], found[row, rank] = square, positions[box, hits[hit]]
