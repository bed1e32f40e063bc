"""The median of the members' predictions, as weights."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from combiner import Reference, Rows
from combiner.protocols import Scores
from combiner.typing import Array

RESERVE = 1e-15


class Median(BaseEstimator):
    """All weight on the middle prediction, or half on each of the middle two. Equals share it."""

    default_reliability = ("local_error",)

    def fit(self, reference: Reference, scores: Scores) -> Self:
        return self

    def weights(self, rows: Rows, scores: Scores) -> Array:
        predictions = rows.predictions
        ordered, count = np.sort(predictions, axis=1), predictions.shape[1]
        low, high = ordered[:, [(count - 1) // 2]], ordered[:, [count // 2]]
        # A failed member stands in at the others' median, and the engine takes its weight away.
        # Where the middle may be such a stand-in, the two around it hold a reserve to take over.
        below = predictions.max(axis=1, keepdims=True, where=predictions < low, initial=-np.inf)
        above = predictions.min(axis=1, keepdims=True, where=predictions > high, initial=np.inf)
        with np.errstate(invalid="ignore"):
            reserve = RESERVE * ((below + above) / 2 == low)
        middle = _halves(predictions, low, high)
        return np.asarray(middle + reserve * _halves(predictions, below, above))

    def held_out_weights(self, reference: Reference, scores: Scores) -> Array:
        return self.weights(reference.rows, scores)


def _halves(predictions: Array, first: Array, second: Array) -> Array:
    """Share half a weight among the predictions equal to each of two values."""
    equal = np.stack([predictions == first, predictions == second])
    return np.asarray((equal / equal.sum(axis=2, keepdims=True).clip(1)).mean(axis=0))
