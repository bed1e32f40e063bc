"""Count, for every candidate at once, the rows that score above and below the query."""

import numpy as np

from combiner.conformal.ridge.solution import ROUNDING
from combiner.typing import Array


def sweep(a: Array, b: Array, signed: bool, tolerance: float) -> tuple[Array, Array, Array]:
    """Cut the line where a row's score a_i - b_i t crosses the query's score t.

    Absolute scores compare as the sign of (a - (b + 1) t)(a - (b - 1) t), and signed scores as
    that of the first factor. So each row has one sign far to the left and flips it at each root.
    This covers all shapes alike: an interval, a point, one ray, two rays, everything and nothing.

    Returns
    -------
    cuts : ndarray of shape (m,)
        The distinct roots, ascending.
    greater, less : ndarray of shape (2 m + 1,)
        The counts in each cell: left of the first cut, on it, between it and the next, and so on.
    """
    a = np.where(np.abs(a) <= tolerance, 0.0, a)
    slopes = np.array([b + 1] if signed else [b + 1, b - 1])
    flat = np.abs(slopes) <= ROUNDING
    left_sign = np.where(flat, np.sign(a), np.sign(slopes)).prod(axis=0)
    roots = np.full((2, len(a)), np.inf)
    np.divide(a, slopes, out=roots[: len(slopes)], where=~flat)
    roots.sort(axis=0)

    finite = np.sort(roots[np.isfinite(roots)])
    cuts = finite[np.diff(finite, prepend=-np.inf) > tolerance + ROUNDING * np.abs(finite)]
    n_cells = 2 * len(cuts) + 1
    first, second = np.where(
        np.isfinite(roots), 2 * np.searchsorted(cuts, roots, side="right") - 1, n_cells
    )

    def count(sign: int) -> Array:
        outside, between = left_sign == sign, (left_sign == -sign) & (first < second)
        starts = np.concatenate([second[outside], first[between]]) + 1
        stops = np.concatenate([first[outside], second[between]])
        steps = np.bincount(starts, minlength=n_cells + 2)
        steps -= np.bincount(stops, minlength=n_cells + 2)
        return np.asarray(outside.sum() + steps.cumsum()[:n_cells])

    return cuts, count(1), count(-1)


def kept_intervals(cuts: Array, kept: Array) -> Array:
    """Return the closure of the kept cells as disjoint intervals, of shape (pieces, 2)."""
    closed = kept.copy()
    closed[1::2] |= kept[:-1:2] | kept[2::2]
    edges = np.concatenate([[-np.inf], np.repeat(cuts, 2), [np.inf]])
    return np.asarray(edges[np.diff(closed, prepend=False, append=False)].reshape(-1, 2))
