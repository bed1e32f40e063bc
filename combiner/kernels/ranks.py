"""Ranks and p-values: the counting that every conformal predictor shares.

A candidate's p-value is the share of the n + 1 scores, its own included, that are at least its
own. A prediction set holds the candidates with p > eps, where eps = 1 - confidence level. The
smoothed form counts each tie as `tau`, drawn uniformly from [0, 1]; tau = 1 is the plain form.
"""

import math
import warnings
from fractions import Fraction
from functools import lru_cache
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from combiner.typing import Array


def significance(confidence_level: float) -> Fraction:
    """Return eps = 1 - `confidence_level` as the fraction that was meant, or refuse the level."""
    if not isinstance(confidence_level, Real) or not 0 < confidence_level < 1:
        raise ValueError(
            "confidence_level must be one number strictly between 0 and 1, such as 0.9 for 90%; "
            f"got {confidence_level!r}."
        )
    return _complement(str(confidence_level))


@lru_cache(maxsize=256)
def _complement(level: str) -> Fraction:
    # Floats miss ranks: int((1 - 0.9) * 10) is 0. The nearest simple fraction also recovers
    # computed levels, such as 2 / 3 and 1 - 0.7.
    typed = Fraction(level)
    simple = typed.limit_denominator(10**12)
    return 1 - (simple if 0 < simple < 1 else typed)


def conformal_rank(n_scores: int, confidence_level: float) -> int:
    """Return ceil(confidence_level * (n_scores + 1)), exactly; above `n_scores` no bound exists."""
    eps = significance(confidence_level)
    return n_scores + 1 - eps.numerator * (n_scores + 1) // eps.denominator


def rows_needed(confidence_level: float, tails: int = 1) -> int:
    """Return the fewest scores that give a finite bound at this level."""
    eps = significance(confidence_level)
    return (tails * eps.denominator - 1) // eps.numerator


def warn_too_few(
    n_scores: int, confidence_level: float, what: str = "calibration rows", tails: int = 1
) -> None:
    """Say why the answer is unbounded, and how many rows would bound it."""
    warnings.warn(
        f"The answer is unbounded: confidence_level={confidence_level} needs at least "
        f"{rows_needed(confidence_level, tails)} {what}, and there are {n_scores}. "
        "Add rows or lower the level.",
        UserWarning,
        stacklevel=4,
    )


def conformal_quantile(sorted_scores: Array, confidence_level: float) -> float:
    """Return the score that a fresh exchangeable score exceeds with probability at most eps.

    Parameters
    ----------
    sorted_scores : ndarray of shape (n_scores,)
        Calibration scores in ascending order.
    confidence_level : float
        Strictly between 0 and 1.

    Returns
    -------
    float
        The score of rank ceil(confidence_level * (n_scores + 1)). With too few scores, infinity
        and a warning.
    """
    rank = conformal_rank(len(sorted_scores), confidence_level)
    if rank > len(sorted_scores):
        warn_too_few(len(sorted_scores), confidence_level)
        return math.inf
    return float(sorted_scores[rank - 1])


def nested_ends(scores: Array) -> Array:
    """Return the 2n ascending ends of n nested intervals, for n scores between 0 and 1.

    The kth interval from the middle holds a fresh exchangeable score with probability k / (n + 1).
    Each takes in one more score than the last, on alternate sides. The widest is symmetric about
    1/2, so two tails need no more rows than one.
    """
    if not len(scores):
        return scores
    ordered = np.sort(scores)
    low, high = min(ordered[0], 1 - ordered[-1]), max(ordered[-1], 1 - ordered[0])
    return np.delete(np.concatenate([[low], np.repeat(ordered, 2)[1:], [high]]), len(scores))


def interval_p_values(ends: Array, scores: Array) -> Array:
    """Return p-values that exceed eps where the interval of level 1 - eps holds the score."""
    at_most = np.searchsorted(ends, scores + 1e-12, side="right")
    at_least = len(ends) - np.searchsorted(ends, scores - 1e-12)
    count = len(ends) // 2
    return np.asarray((np.minimum(at_most, at_least).clip(max=count) + 1) / (count + 1))


def p_from_counts(
    greater: Array, equal: Array, n_scores: int | Array, tau: Array | float = 1.0
) -> Array:
    """Return p-values from how many of the `n_scores` other scores exceed and equal one's own."""
    return np.asarray((greater + tau * (equal + 1)) / (n_scores + 1))


def p_values(sorted_scores: Array, scores: Array, tau: Array | float = 1.0) -> Array:
    """Return the p-value of each of `scores` among the ascending calibration scores."""
    margin = tie_margin(scores)
    below = np.searchsorted(sorted_scores, scores - margin, side="left")
    at_most = np.searchsorted(sorted_scores, scores + margin, side="right")
    return p_from_counts(len(sorted_scores) - at_most, at_most - below, len(sorted_scores), tau)


def conforms(p: Array, confidence_level: float) -> Array:
    """Return whether each p-value puts its candidate in the prediction set."""
    # Equal fractions round to equal floats, so p = 1/10 is correctly left out at 90%.
    return np.asarray(p > float(significance(confidence_level)))


def counts_needed(
    n_scores: int | Array, confidence_level: float, tau: Array, tails: int = 1
) -> Array:
    """Return how many scores must exceed one's own for p > eps, where none equals it."""
    eps = significance(confidence_level)
    # Python's integers do not overflow, so the threshold is whole exactly when it should be.
    threshold = eps.numerator * (np.asarray(n_scores, object) + 1) / (eps.denominator * tails)
    return np.asarray(np.floor(np.asarray(threshold, float) - tau) + 1, dtype=np.intp)


def tie_margin(scores: Array) -> Array:
    """Return how near to each score another must be to tie with it.

    Equal scores often come by different arithmetic. Were rounding to settle their order, data
    with many repeated rows would lose its coverage.
    """
    return np.where(np.isfinite(scores), 1e-12 * np.abs(scores), 0.0)


def count_ranks(scores: Array, own: Array | float, tolerance: Array | float) -> tuple[Array, Array]:
    """Count, along the last axis, the scores that exceed `own` and those that tie with it."""
    greater = (scores > own + tolerance).sum(axis=-1)
    return greater, (scores >= own - tolerance).sum(axis=-1) - greater


def tie_weights(tau: ArrayLike | None, n_rows: int) -> Array:
    """Return one checked `tau` for each row; None is the plain form, where ties count in full."""
    if tau is None:
        return np.ones(n_rows)
    weights = np.asarray(tau, dtype=float)
    if weights.shape not in {(), (n_rows,)} or not ((weights >= 0) & (weights <= 1)).all():
        raise ValueError(
            f"tau must hold one number from 0 to 1 for each of the {n_rows} rows, such as "
            "rng.random(len(X)), or be None for no smoothing."
        )
    return np.full(n_rows, weights)


def hull(pieces: Array) -> tuple[float, float]:
    """Return the least interval around ascending intervals, or NaN if there are none."""
    return (pieces[0, 0], pieces[-1, 1]) if len(pieces) else (np.nan, np.nan)
