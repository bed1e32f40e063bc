"""Finds a set of targets that has no closed form: try a grid, then bisect each edge."""

import warnings
from collections.abc import Callable
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from combiner.kernels.ranks import conforms, hull, significance
from combiner.typing import Array

BISECTIONS = 12
# The default grid reaches this many target ranges to either side of the prediction.
REACH = 40.0


def candidate_grid(grid: int | ArrayLike, predictions: Array, targets_range: float) -> Array:
    """Return ascending candidates of shape (rows, points), each row's prediction among them."""
    if isinstance(grid, Integral) and int(grid) >= 3:
        # Even steps near the prediction and geometric ones beyond suit sets of any width.
        half = int(grid) // 2
        steps = np.sinh(9 * np.arange(-half, half + 1) / half) / np.sinh(9)
        return np.asarray(predictions[:, None] + REACH * (targets_range or 1.0) * steps)
    values = np.asarray(grid, dtype=float)
    if values.ndim != 1 or len(values) < 2 or not np.isfinite(values).all():
        raise ValueError("grid must be a count of at least 3, or two or more finite targets.")
    return np.sort(np.column_stack([np.tile(values, (len(predictions), 1)), predictions]))


def trials_per_row(candidates: Array) -> int:
    """Return how many p-values the search needs for a set that is one interval."""
    return int(candidates.shape[1] + 2 * BISECTIONS)


def search_sets(
    p_values: Callable[[Array, Array], Array],
    candidates: Array,
    confidence_level: float,
    warn: Array | bool = True,
) -> list[Array]:
    """Return each row's set as ascending intervals, of shape (pieces, 2).

    `p_values(rows, targets)` judges each target for the row at that position.
    Every doubt is settled outwards: an edge is the nearest target known to be outside, and a
    piece that reaches the end of the grid goes on for ever, with a warning if `warn` holds there.
    """
    significance(confidence_level)
    everyone = np.arange(len(candidates))
    p = np.column_stack([p_values(everyone, column) for column in candidates.T])
    kept = conforms(p, confidence_level)
    if unbounded := ((kept[:, 0] | kept[:, -1]) & warn).sum():
        warnings.warn(
            f"The answer is unbounded for {unbounded} of the rows: the grid's last target still "
            "conforms. Widen the grid; if the model follows any target that it is fitted on, as "
            "a grown tree does, score rows that it has not seen (deleted=True, or refit=False).",
            stacklevel=4,
        )
    kept = np.pad(kept, ((0, 0), (1, 1)))
    padded = np.pad(candidates, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
    rows, left = np.nonzero(np.diff(kept))
    leaving = kept[rows, left]
    inside, outside = padded[rows, left + ~leaving], padded[rows, left + leaving]
    edges = np.flatnonzero(np.isfinite(outside))
    for _ in range(BISECTIONS if len(edges) else 0):
        middle = (inside[edges] + outside[edges]) / 2
        held = conforms(p_values(rows[edges], middle), confidence_level)
        inside[edges[held]], outside[edges[~held]] = middle[held], middle[~held]
    return np.split(outside.reshape(-1, 2), np.searchsorted(rows[::2], everyone[1:]))


def hulls(sets: list[Array], predictions: Array | None) -> Array:
    """Return the least interval around each set and, if given, its prediction."""
    lower, upper = np.transpose([hull(pieces) for pieces in sets])
    if predictions is not None:
        lower, upper = np.fmin(lower, predictions), np.fmax(upper, predictions)
    return np.column_stack([lower, upper])
