"""The usual case, quickly: a set that is one interval, with each end an order statistic.

Where s_i > |c_i| for every row, row i conforms up to t = |e_i| / (s_i + sign(e_i) c_i), and the
set ends at the k-th largest of those values; likewise downwards. As |c_i| <= sqrt(h_i g), most rows
are known to lie above or below that rank before c is computed, for all queries of like leverage.
Only the few rows between are ever looked at.
"""

from collections.abc import Iterator

import numpy as np

from combiner.conformal.ridge.solution import ROUNDING, Queries, RidgeSolution, deleted_scale
from combiner.typing import Array

# Cells of one (queries, rows) block: it stays in the cache, and memory stays flat.
BLOCK = 2**16
# With fewer queries, ruling rows out costs more than it saves.
WORTH_PRUNING = 4


def blocks(n_queries: int, n_rows: int) -> Iterator[slice]:
    """Split the queries so that each part, times the rows, fills about one block."""
    size = max(1, BLOCK // n_rows)
    return (slice(start, start + size) for start in range(0, n_queries, size))


def quick_bounds(
    solution: RidgeSolution, queries: Queries, needed: Array, deleted: bool, signed: bool
) -> Array:
    """Return the two ends in t, or NaN for a query whose set may have another shape.

    `needed`, of shape (2, queries), says how many rows must conform at the lower and upper end.
    """
    residuals = solution.residuals
    if signed:
        reach, turn = np.array([-residuals, residuals]), np.ones((2, len(residuals)))
    else:
        sign = np.copysign(1.0, residuals)
        reach, turn = np.abs([residuals, residuals]), np.array([-sign, sign])

    ends = np.empty(needed.shape)
    if len(queries.leverage) < WORTH_PRUNING:
        ends = _ranked(solution, queries, slice(None), reach, turn, needed, deleted)
    else:
        octaves = np.frexp(queries.leverage)[1]
        for octave in np.unique(octaves):
            alike = np.flatnonzero(octaves == octave)
            group, ranks = queries.take(alike), needed[:, alike]
            rows, above = _undecided(solution, group.leverage, reach, ranks, deleted)
            kept = reach[:, rows], turn[:, rows]
            for part in blocks(len(alike), len(rows) + 1):
                ends[:, alike[part]] = _ranked(
                    solution, group.take(part), rows, *kept, ranks[:, part] - above, deleted
                )
    ends[0] *= -1
    return ends.T


def _undecided(
    solution: RidgeSolution, leverage: Array, reach: Array, ranks: Array, deleted: bool
) -> tuple[Array, Array]:
    """Return the rows that might hold a wanted rank, and how many others surely rank above."""
    influence = np.sqrt(np.abs(solution.leverages) * leverage.max()) + 1e-9
    least, most = 1 - influence, 1 + influence
    if deleted:
        least = deleted_scale(leverage.min(), solution.leverages, 0.0) - influence
        most = deleted_scale(leverage.max(), solution.leverages, influence) + influence
    regular = least > 0
    extremes = reach / np.where(regular, least, 1), reach / most
    low = np.where(regular, np.minimum(*extremes), -np.inf)
    high = np.where(regular, np.maximum(*extremes), np.inf)

    n_rows = len(regular)
    last, first = n_rows - np.clip([ranks.max(), ranks.min()], 1, n_rows)
    above = low > np.partition(high, first)[:, [first]]
    below = high < np.partition(low, last)[:, [last]]
    decided = (above | below).all(axis=0)
    return np.flatnonzero(~decided), (above & decided).sum(axis=1, keepdims=True)


def _ranked(
    solution: RidgeSolution,
    queries: Queries,
    rows: Array | slice,
    reach: Array,
    turn: Array,
    ranks: Array,
    deleted: bool,
) -> Array:
    """Return the `ranks`-th largest of reach / (s + turn c) among `rows`, as (2, queries)."""
    influence = queries.direction @ solution.design[rows].T
    slopes = turn[:, None] * influence
    if deleted:
        slopes += deleted_scale(queries.leverage[:, None], solution.leverages[rows], influence)
    else:
        slopes += 1
    regular = slopes.min(axis=(0, 2)) > ROUNDING
    if not regular.all():
        slopes[:, ~regular] = 1
    ends = np.divide(reach[:, None], slopes, out=slopes)

    n_rows = ends.shape[2]
    found = np.where(ranks < 1, np.inf, np.nan)
    for rank in range(max(ranks.min(), 1), min(ranks.max(), n_rows) + 1):
        ends.partition(n_rows - rank)
        np.copyto(found, ends[..., n_rows - rank], where=ranks == rank)
    return np.where(regular, found, np.nan)
