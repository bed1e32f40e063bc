"""Queries and the rows that they are compared with: all the same rows, or each its own past."""

from collections.abc import Iterator
from math import isqrt

import numpy as np

from combiner.conformal.ridge.bounds import BLOCK, pruned_ends, ranked_ends
from combiner.conformal.ridge.solution import Queries, RidgeSolution
from combiner.typing import Array

# With fewer queries, ruling rows out costs more than it saves.
WORTH_PRUNING = 4


class Batch:
    """Queries that all face the rows of one solution."""

    def __init__(self, solution: RidgeSolution, X: Array, deleted: bool) -> None:
        self.solution, self.deleted = solution, deleted
        self.queries = solution.queries(X)
        self.n_rows: int | Array = len(solution.targets)

    def lines(self, part: slice) -> tuple[Array, Array]:
        """Return a and b for some queries: row i scores a_i - b_i t, or NaN if it is not known."""
        return self.solution.lines(self.queries.take(part), self.deleted)

    def ends(self, needed: Array, signed: bool) -> Array:
        """Return what `ranked_ends` gives for all the queries."""
        if needed.shape[1] < WORTH_PRUNING:
            return ranked_ends(*self.solution.lines(self.queries, self.deleted), needed, signed)
        return pruned_ends(self.solution, self.queries, needed, self.deleted, signed)


class Stretch(Batch):
    """Successive rows, each facing the rows before it. Building it teaches them to the solution.

    Only the updates must go one at a time. Ranking a stretch at once is several times faster.
    """

    def __init__(self, solution: RidgeSolution, X: Array, y: Array, deleted: bool) -> None:
        self.solution, before, steps = solution, len(solution.targets), []
        self.n_rows = before + np.arange(len(y))
        shape = len(y), before + len(y)
        self.a, self.b = np.full(shape, np.nan), np.zeros(shape)
        for step in range(len(y)):
            row, known = slice(step, step + 1), slice(before + step)
            steps.append(solution.queries(X[row]))
            self.a[row, known], self.b[row, known] = solution.lines(steps[-1], deleted)
            solution.add(X[row], y[row])
        self.queries = Queries(*map(np.concatenate, zip(*steps, strict=True)))

    def lines(self, part: slice) -> tuple[Array, Array]:
        return self.a[part], self.b[part]

    def ends(self, needed: Array, signed: bool) -> Array:
        return ranked_ends(self.a, self.b, needed, signed)


def stretches(n_known: int, n_new: int) -> Iterator[slice]:
    """Split the new rows so that each part, times the rows known by its end, is about a block."""
    start = 0
    while start < n_new:
        size = 1 + BLOCK // (n_known + start + isqrt(BLOCK))
        yield slice(start, start + size)
        start += size
