"""Exact Euclidean neighbours in many dimensions.

With 16 to 50 features, `predict` under `dw` is about twice as fast with this as with
scikit-learn's brute force. Trees, ours and SciPy's, are slower than either there.
"""

import numpy as np

from combiner.kernels.compiling import compiled
from combiner.typing import Array

BLOCK_QUERIES, BLOCK_POINTS, RUN = 256, 4096, 32


class BruteForce:
    """A float32 matrix product rules out most points, and the rest are measured.

    The product gives |p|^2 - 2 p.q. Lowering |p|^2 and |q|^2 by the most that rounding can add
    makes their sum a lower bound on the squared distance, so no true neighbour is ruled out.
    """

    def __init__(self, points: Array) -> None:
        self.points, self.centre = points, points.mean(axis=0)
        centred = points - self.centre
        self.unit = float(np.abs(centred).max()) or 1.0
        self.safety = 1 - 2 * (points.shape[1] + 4) * float(np.finfo(np.float32).eps)
        centred /= self.unit
        self.factors = np.empty((points.shape[1] + 1, len(points)), np.float32)
        self.factors[:-1], self.factors[-1] = -2 * centred.T, self._squares(centred)

    def _squares(self, rows: Array) -> Array:
        return np.asarray(self.safety * np.einsum("ij,ij->i", rows, rows))

    def search(self, queries: Array, best: Array, found: Array) -> None:
        """Fill `best`, which starts at infinity, with squared distances, and `found` with rows."""
        for start in range(0, len(queries), BLOCK_QUERIES):
            part = slice(start, start + BLOCK_QUERIES)
            self._search_block(queries[part], best[part], found[part])

    def _search_block(self, queries: Array, best: Array, found: Array) -> None:
        centred = (queries - self.centre) / self.unit
        # Beyond float32's range, at either end, nothing can be ruled out.
        squares = self._squares(centred) - 1e-30
        huge = squares > 1e30
        centred[huge], squares[huge] = 0, -np.inf
        factors = np.ones((len(queries), len(self.factors)), np.float32)
        factors[:, :-1] = centred
        step = BLOCK_POINTS * (BLOCK_QUERIES // len(queries))
        for first in range(0, len(self.points), step):
            bounds = factors @ self.factors[:, first : first + step]
            _measure(queries, self.points, first, bounds, squares, self.unit**-2, best, found)


@compiled(nogil=True, fastmath={"reassoc", "contract"})
def _measure(
    queries: Array,
    points: Array,
    first: int,
    bounds: Array,
    squares: Array,
    scale: float,
    best: Array,
    found: Array,
) -> None:
    hits = np.empty(bounds.shape[1], np.uint32)
    for row in range(len(queries)):
        line, done = bounds[row], -np.inf
        # Measuring the likely points first leaves little or nothing for the second pass.
        guess = _guess_reach(line, best.shape[1]) if first == 0 else np.inf
        for reach in (guess, np.inf):
            limit = best[row, -1] * scale - squares[row]
            if limit > done:
                for hit in range(_find(line, np.float32(min(reach, limit)), hits)):
                    if done < line[hits[hit]] <= best[row, -1] * scale - squares[row]:
                        position, square = first + hits[hit], 0.0
                        for j in range(queries.shape[1]):
                            square += (points[position, j] - queries[row, j]) ** 2
                        _insert(best, found, row, square, position)
            done = reach


@compiled(inline="always")
def _guess_reach(line: Array, k: int) -> float:
    """Return a value that somewhat more than k entries lie below: the mean of 2k minima."""
    lanes = np.full(16 * (k // 8 + 1), np.inf, np.float32)
    for start in range(0, len(line) - len(lanes) + 1, len(lanes)):
        for lane in range(len(lanes)):
            lanes[lane] = min(lanes[lane], line[np.uint64(start + lane)])
    return np.float64(np.float32(lanes.mean()))


@compiled(inline="always")
def _find(line: Array, top: np.float32, hits: Array) -> int:
    """Write the positions of entries up to `top` into `hits`, and return their number."""
    count = 0
    # Unsigned positions spare numba's check for negative ones, and let the loops vectorise.
    for start in range(0, len(line), RUN):
        some = start + RUN > len(line)
        if not some:
            for slot in range(RUN):
                some |= line[np.uint64(start + slot)] <= top
        if some:
            for slot in range(start, min(start + RUN, len(line))):
                hits[count] = slot
                count += line[np.uint64(slot)] <= top
    return count


@compiled(inline="always")
def _insert(best: Array, found: Array, row: int, square: float, position: int) -> None:
    """Put a point into a query's sorted list if it belongs there.

    Ties go by position, as the order of arrival depends on rounding, and so on the other queries.
    """
    last = rank = best.shape[1] - 1
    if square < best[row, last] or (square == best[row, last] and position < found[row, last]):
        while rank > 0 and (
            best[row, rank - 1] > square
            or (best[row, rank - 1] == square and found[row, rank - 1] > position)
        ):
            best[row, rank], found[row, rank] = best[row, rank - 1], found[row, rank - 1]
            rank -= 1
        best[row, rank], found[row, rank] = square, position
