"""Conformal calibration: turns each row's expected spread into bounds at any level."""

from dataclasses import dataclass

import numpy as np

from combiner.conformal.ranks import conformal_quantile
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
    """

    expected: Array
    below: Array
    above: Array

    def nonconformity(self, residuals: Array) -> Array:
        """Return each residual over the scale on its side."""
        return np.asarray(np.maximum(-residuals / self.below, residuals / self.above))


class Calibration:
    """The sorted scores of held-out rows.

    One score serves both sides, so skewed bounds need no more rows than symmetric ones.
    """

    def __init__(self, residuals: Array, spread: Spread) -> None:
        self.scores = np.sort(spread.nonconformity(residuals))

    def interval(self, prediction: Array, spread: Spread, confidence_level: float) -> Array:
        reach = conformal_quantile(self.scores, confidence_level)
        steps = reach * np.column_stack([-spread.below, spread.above])
        # A target whose score ties with the quantile stays inside, whatever the rounding.
        margin = 2 * np.finfo(float).eps * (np.abs(steps) + np.abs(prediction)[:, None])
        return np.asarray(prediction[:, None] + steps + margin * [-1, 1])
