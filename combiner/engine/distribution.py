"""Where each row's target is expected to lie."""

from dataclasses import dataclass

import numpy as np

from combiner.kernels.ranks import conformal_quantile
from combiner.typing import Array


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
    """

    expected: Array
    below: Array
    above: Array
    by_member: Array | float = np.nan

    def nonconformity(self, residuals: Array) -> Array:
        """Return each residual over the scale on its side.

        One score serves both sides, so skewed bounds need no more rows than symmetric ones.
        """
        return np.asarray(np.maximum(-residuals / self.below, residuals / self.above))


@dataclass
class Distribution:
    """Predictions with their spread, and the ascending scores of the calibration rows."""

    value: Array
    spread: Spread
    scores: Array

    def interval(self, confidence_level: float) -> Array:
        """Return lower and upper bounds, of shape (rows, 2)."""
        reach = conformal_quantile(self.scores, confidence_level)
        steps = reach * np.column_stack([-self.spread.below, self.spread.above])
        # A target whose score ties with the quantile stays inside, whatever the rounding.
        margin = 2 * np.finfo(float).eps * (np.abs(steps) + np.abs(self.value)[:, None])
        return np.asarray(self.value[:, None] + steps + margin * [-1, 1])
