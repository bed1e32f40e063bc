"""The usual case, quickly: a set that is one interval, with each end an order statistic.

Where every |b_i| < 1, row i conforms up to t = |a_i| / (1 + sign(a_i) b_i), and the set ends at the
k-th largest of those values; likewise downwards. As |c_i| <= sqrt(h_i g), most rows are known to
lie above or below that rank before c is computed, for all queries of like leverage. In a batch,
only the few rows between are ever looked at.
"""

from collections.abc import Iterator

import numpy as np

from combiner.conformal.ridge.solution import ROUNDING, Queries, RidgeSolution, deleted_scale
from combiner.typing import Array

# Cells of one (queries, rows) block: it stays in the cache, and memory stays flat.
BLOCK = 2**15
SIDES = np.array([-1.0, 1.0])


def blocks(n_queries: int, n_rows: int) -> Iterator[slice]:
    """Split the queries so that each part, times the rows, fills about one block."""
    size = max(1, BLOCK // n_rows)
    return (slice(start, start + size) for start in range(0, n_queries, size))


def ranked_ends(a: Array, b: Array, needed: Array, signed: bool) -> Array:
    """Return how far in t each set reaches down and up, or NaN where it may have another shape.

    `needed` says how many rows must conform at each end. It and the result are (2, queries).
    """
    sides = SIDES[:, None, None]
    if signed:
        reach, slopes = sides * a, 1 + b[None]
    else:
        reach, slopes = np.abs(a), 1 + sides * (np.copysign(1.0, a) * b)
    n_rows, ranks = b.shape[1], set(needed.ravel().tolist())
    if slopes.min() <= ROUNDING or min(ranks) < 1 or max(ranks) > n_rows:
        regular = slopes.min(axis=(0, 2)) > ROUNDING
        found = _largest(reach, np.where(regular[:, None], slopes, 1), needed.clip(1, n_rows))
        return np.where(regular & (needed <= n_rows), np.where(needed < 1, np.inf, found), np.nan)
    return _largest(reach, slopes, needed)


def _largest(reach: Array, slopes: Array, ranks: Array) -> Array:
    # Negated, the largest come first, and the NaN of unknown rows still come last.
    ends, distinct = -reach / slopes, set(ranks.ravel().tolist())
    last = max(distinct) - 1
    ends.partition(last)
    if len(distinct) == 1:
        return np.asarray(-ends[..., last])
    ends[..., :last].sort()
    return -np.take_along_axis(ends, ranks[..., None] - 1, axis=2)[..., 0]


def pruned_ends(
    solution: RidgeSolution, queries: Queries, needed: Array, deleted: bool, signed: bool
) -> Array:
    """Return what `ranked_ends` would, from only the rows that matter."""
    residuals = solution.residuals
    reach = SIDES[:, None] * residuals if signed else np.abs(residuals)[None]
    ends, octaves = np.empty(needed.shape), np.frexp(queries.leverage)[1]
    for octave in np.unique(octaves):
        alike = np.flatnonzero(octaves == octave)
        group, ranks = queries.take(alike), needed[:, alike]
        rows, above = _undecided(solution, group.leverage, reach, ranks, deleted)
        for part in blocks(len(alike), len(rows)):
            a, b = solution.lines(group.take(part), deleted, rows)
            ends[:, alike[part]] = ranked_ends(a, b, ranks[:, part] - above, signed)
    return ends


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
