"""Where each row's target is expected to lie."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from combiner.kernels.ranks import conformal_quantile
from combiner.typing import Array

NORMAL_MEAN_SIZE = float(np.sqrt(2 / np.pi))


@dataclass
class Spread:
    """How far predictions are expected to miss, in the target's units.

    Attributes
    ----------
    expected : ndarray of shape (rows,)
        The expected absolute error.
    below, above : ndarray of shape (rows,)
        Positive scales for a target below and above the prediction.
    by_member : ndarray of shape (rows, members)
        Each member's own expected absolute error.
    added : ndarray of shape (rows, 2)
        The standard deviation, below and above, of a normal error that surprises add.
    remoteness : ndarray of shape (rows,)
        The distance to the nearest training row, over what 99% of held-out rows stayed within.
    """

    expected: Array
    below: Array
    above: Array
    by_member: Array | float = np.nan
    added: Array | float = 0.0
    remoteness: Array | float = 1.0

    def nonconformity(self, residuals: Array) -> Array:
        """Return each residual over the scale on its side, as if nothing were added.

        One score serves both sides, so skewed bounds need no more rows than symmetric ones.
        """
        return np.asarray(np.maximum(-residuals / self.below, residuals / self.above))

    def widened(self, added: Array) -> Self:
        """Return the spread with a further, independent error."""
        size = NORMAL_MEAN_SIZE * np.sqrt(np.mean(added**2, axis=1))
        return replace(
            self, expected=np.hypot(self.expected, size), added=np.hypot(self.added, added)
        )


@dataclass
class Distribution:
    """Predictions with their spread, calibrated on the scores of other rows.

    Attributes
    ----------
    scores : ndarray
        Those scores, ascending.
    normal_scores : ndarray of shape (2, knots), optional
        Scores, and the sizes of a standard normal error that are as rare as each. Only a spread
        with an added error needs them.
    """

    value: Array
    spread: Spread
    scores: Array
    normal_scores: Array | None = None

    def interval(self, confidence_level: float) -> Array:
        """Return lower and upper bounds, of shape (rows, 2)."""
        steps = self._reach(np.array(conformal_quantile(self.scores, confidence_level)))
        # A target whose score ties with the quantile stays inside, whatever the rounding.
        steps += 2 * np.finfo(float).eps * (steps + np.abs(self.value)[:, None])
        return np.asarray(self.value[:, None] + steps * [-1, 1])

    def nonconformity(self, y: Array) -> Array:
        """Return the least score at which each row's bounds hold its target."""
        residuals = y - self.value
        high = self.spread.nonconformity(residuals)
        if not np.any(self.spread.added):
            return high
        low, on_side = np.zeros(len(y)), (np.arange(len(y)), (residuals > 0).astype(int))
        for _ in range(60):
            middle = (low + high) / 2
            holds = self._reach(middle[:, None])[on_side] >= np.abs(residuals)
            low, high = np.where(holds, low, middle), np.where(holds, middle, high)
        return high

    def _reach(self, score: Array) -> Array:
        """Return how far below and above the prediction a score reaches."""
        reach = score * np.column_stack([self.spread.below, self.spread.above])
        if self.normal_scores is None or not np.any(self.spread.added) or np.isinf(score).all():
            return np.asarray(reach)
        scores, sizes = self.normal_scores
        size = np.interp(score, scores, sizes) * np.maximum(score / scores[-1], 1) ** 0.5
        return np.asarray(np.hypot(reach, size * self.spread.added))
