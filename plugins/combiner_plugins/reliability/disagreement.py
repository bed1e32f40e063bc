"""How far each member stands from the pool."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from combiner import Reference, Rows
from combiner.typing import Array


class Disagreement(BaseEstimator):
    """The mean absolute distance of a member's prediction from the others', in the units of y."""

    def fit(self, reference: Reference) -> Self:
        return self

    def estimate(self, rows: Rows) -> Array:
        predictions = rows.predictions
        total = np.zeros_like(predictions)
        for other in predictions.T:
            total += np.abs(predictions - other[:, None])
        return np.asarray(total / max(predictions.shape[1] - 1, 1))

    def held_out_scores(self, reference: Reference) -> Array:
        return self.estimate(reference.rows)
