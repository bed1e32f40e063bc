"""Whether trees were grown on given rows.

A small error proves nothing, since a model may simply be good. What gives training rows away is
that a leaf's value was computed from them: it fits them better than sampling noise lets any value
fit fresh rows. Each test here is built to stay silent when in doubt.
"""

import numpy as np
from scipy import sparse
from scipy.stats import beta

from combiner.typing import Array

EXACT = 1e-4  # in standard errors, and loose enough for single precision
FEWEST_LEAVES, MOST_LEAVES, SMALLEST_LEAF = 12, 600, 5
EARLY_TREES = 20  # later ones may be left with nothing but rounding to fit
FALSE_ALARM = 1e-8
RIDGE = 1.0


def forest_has_seen(
    nodes: Array, outputs: Array, sizes: Array, totals: Array, draws: Array, y: Array
) -> bool:
    """Return whether trees that each predict the target were grown on these rows.

    Parameters
    ----------
    nodes, outputs, sizes : arrays of shape (rows, trees)
        The leaf that each row falls in, its value, and its number of distinct training rows.
    totals : array of shape (trees,)
        Each tree's number of distinct training rows.
    draws : array of shape (rows, trees)
        How often each tree drew each row, supposing these are the training rows in their order.
    y : array of shape (rows,)
    """
    leaves, residuals = _leaves(nodes, 0.0), y[:, None] - outputs
    hits = np.abs(residuals) <= 1e-9 * y.std() + 1e-14 * np.abs(y)[:, None]
    return (
        _cancel_exactly(leaves, residuals, draws)
        or _fill_every_leaf(leaves, hits, sizes, totals)
        or _recall_lone_rows(leaves, hits, sizes)
    )


def booster_has_seen(stages: Array, y: Array, features: Array) -> bool:
    """Return whether trees that were boosted on squared error were grown on these rows.

    Parameters
    ----------
    stages : array of shape (rows, trees)
        The predictions after one tree, two trees and so on, in the library's own precision.
    y : array of shape (rows,)
    features : array of shape (rows, columns)
        The rows as numbers, to tell a random sample from a designed one.
    """
    if stages.shape[1] < 2 or not np.isfinite(stages).all():
        return False
    rounding = 2 * float(np.finfo(stages.dtype).eps * np.abs(stages).max())
    steps, residuals = np.diff(stages.astype(float)), y[:, None] - stages[:, :-1]
    leaves, early = _leaves(steps, rounding), np.s_[:, :EARLY_TREES]
    left = _left_by_steps(leaves[early], steps[early], residuals[early])
    if _cancel_exactly(leaves[early], left, np.ones(left.shape)):
        return True
    # A grid has less sampling noise than a random sample, so residuals cancel on a fresh one too.
    if any(map(_is_regular, features.T)):
        return False
    return _chance_of_cancelling(leaves, _left_by_steps(leaves, steps, residuals)) < FALSE_ALARM


def _leaves(outputs: Array, rounding: float) -> Array:
    """Number the leaves of all trees from 0, taking the rows with one output for one leaf."""
    order = outputs.argsort(axis=0)
    starts = np.diff(np.take_along_axis(outputs, order, 0), axis=0, prepend=-np.inf) > rounding
    leaves = np.empty(outputs.shape, int)
    np.put_along_axis(leaves, order, starts.T.cumsum().reshape(starts.T.shape).T - 1, 0)
    return leaves


def _sums(leaves: Array, values: Array) -> Array:
    return np.bincount(leaves.ravel(), np.broadcast_to(values, leaves.shape).ravel())


def _distinct(leaves: Array) -> Array:
    """Mark the last of the leaves that hold the same rows, as the others add no evidence."""
    tags = _sums(leaves, np.random.default_rng(0).random((len(leaves), 1)))
    last = len(tags) - 1 - np.unique(tags[::-1], return_index=True)[1]
    return np.isin(np.arange(len(tags)), last)


def _fill_every_leaf(leaves: Array, hits: Array, sizes: Array, totals: Array) -> bool:
    """Say whether these rows account for each training row of each leaf, with few to spare.

    Fresh rows, if they are no more numerous, leave about a third of the smallest leaves short.
    """
    rows = np.bincount(leaves.ravel())
    size = _sums(leaves, sizes) / rows
    if totals.mean() < 0.58 * len(leaves) or size.sum() < totals.sum() or (rows < size).any():
        return False
    small, matched = (size <= 2) & _distinct(leaves), _sums(leaves, hits) >= size
    # Leaves of different trees share their rows, so the evidence is counted tree by tree.
    per_tree = ((size <= 2) & matched).sum() / len(totals)
    return bool(per_tree >= FEWEST_LEAVES and matched[small].mean() >= 0.9)


def _recall_lone_rows(leaves: Array, hits: Array, sizes: Array) -> bool:
    """Say whether leaves of one training row give many targets exactly, and hardly any is missed.

    A fresh row can repeat a training row, as in a discrete table without noise. But where many
    repeat a row that training held once, many others are new (Good and Turing), and are missed.
    """
    recalled = hits.mean(axis=1) >= 0.25  # a bootstrap sample holds 63% of the rows
    alone = recalled & ((hits & (sizes == 1)).sum(axis=1) >= 0.75 * hits.sum(axis=1))
    _, place, counts = np.unique(leaves, axis=0, return_inverse=True, return_counts=True)
    # Rows that no tree tells apart get their mean, seen or not.
    shared = (counts[place] > 1) & (sizes.max(axis=1) > 1)
    missed = ~recalled & ~shared
    lone = len(np.unique(place[alone]))
    return bool(lone**2 >= 15 * len(leaves) and missed.sum() <= 0.02 * lone)


def _left_by_steps(leaves: Array, steps: Array, residuals: Array) -> Array:
    """Subtract from the residuals the mean that their leaf's step implies.

    A step is rate * sum / (rows + penalty). Files need not hold those two, so they are fitted.
    """
    rows = np.bincount(leaves.ravel())
    step, mean, root = _sums(leaves, steps) / rows, _sums(leaves, residuals) / rows, np.sqrt(rows)
    terms = np.column_stack([step, step / rows])
    implied = terms @ np.linalg.lstsq(terms * root[:, None], mean * root)[0]
    return np.asarray(residuals - implied[leaves])


def _cancel_exactly(leaves: Array, residuals: Array, weights: Array) -> bool:
    """Say whether the residuals sum to zero in nearly every leaf, without being zero."""
    unit, rows = residuals.std(), _sums(leaves, weights)
    cancels = np.abs(_sums(leaves, weights * residuals)) <= EXACT * unit * np.sqrt(rows)
    varies = _sums(leaves, weights * residuals**2) > (100 * EXACT * unit) ** 2 * rows
    telling = cancels & varies & _distinct(leaves)
    return bool(telling.sum() >= FEWEST_LEAVES and telling.sum() >= 10 * (~cancels).sum())


def _chance_of_cancelling(leaves: Array, residuals: Array) -> float:
    """Return how likely random fresh rows are to cancel as well as these do in the leaves.

    This is the lower tail of Hotelling's test that each leaf's residuals have mean zero. A wrong
    model only raises that statistic. Being a share f of the training rows multiplies it by 1 - f.
    """
    rows, squares = len(leaves), _sums(leaves, residuals**2)
    usable = (np.bincount(leaves.ravel()) >= SMALLEST_LEAF) & (squares > 0) & _distinct(leaves)
    chosen = np.flatnonzero(usable)[::-1][: min(MOST_LEAVES, rows)]
    if len(chosen) < FEWEST_LEAVES:
        return 1.0
    cells = (np.repeat(np.arange(rows), leaves.shape[1]), leaves.ravel())
    by_leaf = sparse.csc_array((residuals.ravel(), cells))[:, chosen] / np.sqrt(squares[chosen])
    variances, axes = np.linalg.eigh((by_leaf.T @ by_leaf).toarray())
    # The ridge mutes the small differences between like leaves, which subsampling would swamp.
    explained = ((by_leaf.sum(axis=0) @ axes) ** 2 / (variances + RIDGE)).sum() / rows
    shares = variances / (variances + RIDGE)
    # On fresh rows that follows a beta law of this mean and variance, less the two fitted terms.
    mean = (shares.sum() - 2) / rows
    variance = 2 * ((shares**2).sum() / rows - (shares.sum() / rows) ** 2) / (rows + 2)
    if shares.sum() < FEWEST_LEAVES or variance <= 0:
        return 1.0
    size = mean * (1 - mean) / variance - 1
    return float(beta.cdf(explained, mean * size, (1 - mean) * size))


def _is_regular(column: Array) -> bool:
    """Say whether a column's values are spread more evenly than chance would spread them."""
    levels, counts = np.unique(column[np.isfinite(column)], return_counts=True)
    if len(levels) < 3:
        return False
    if counts.mean() >= 2:
        return bool(counts.var() < 0.05 * counts.mean())
    gaps = np.diff(levels)
    return bool(gaps.std() < 0.75 * gaps.mean())  # random gaps vary by their mean, or more
