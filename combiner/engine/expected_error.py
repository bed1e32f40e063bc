"""How far each prediction is expected to miss."""

import numpy as np

from combiner.engine.calibration import Spread
from combiner.evidence import Reference, Rows
from combiner.kernels.forest import forest_means
from combiner.kernels.scaling import Context
from combiner.protocols import Scores
from combiner.typing import Array


class ExpectedError:
    def fit(
        self, reference: Reference, scores: Scores, weights: Array, prediction: Array
    ) -> Spread:
        self.context = Context(reference, np.arange(weights.shape[1]))
        self.scale = reference.scale
        errors = (
            np.abs(np.column_stack([reference.y - prediction, reference.residuals])) / self.scale
        )
        self.trees, held_out = forest_means(
            self.context(reference.rows, prediction)[0],
            errors[:, :1],
            errors,
            groups=reference.groups,
            row_weights=reference.row_weights,
            min_leaf=8,
            seed=reference.seed,
        )
        return self._spread(held_out)

    def __call__(self, rows: Rows, scores: Scores, weights: Array, prediction: Array) -> Spread:
        return self._spread(self.trees(self.context(rows, prediction)[0]))

    def _spread(self, means: Array) -> Spread:
        means = (means + 1e-12) * self.scale
        return Spread(means[:, 0], means[:, 0], means[:, 0])

    def by_member(self, rows: Rows, scores: Scores, weights: Array, prediction: Array) -> Array:
        return self.trees(self.context(rows, prediction)[0])[:, 1:] * self.scale
