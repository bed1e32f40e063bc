"""The blend's local bias, estimated from its held-out residuals."""

import numpy as np

from combiner.evidence import Reference, Rows
from combiner.kernels.forest import forest_means
from combiner.kernels.scaling import Context
from combiner.protocols import Scores
from combiner.typing import Array


class Correction:
    def fit(
        self, reference: Reference, scores: Scores, signed: list[str], weights: Array, blend: Array
    ) -> Array:
        self.context = Context(reference, np.arange(weights.shape[1]))
        inputs, _ = self.context(reference.rows, blend)
        residuals = ((reference.y - blend) / reference.scale)[:, None]
        self.trees, held_out = forest_means(
            inputs,
            residuals,
            residuals,
            groups=reference.groups,
            row_weights=reference.row_weights,
            min_leaf=4,
            seed=reference.seed,
        )
        self.gain = reference.scale * float(
            np.clip((held_out * residuals).sum() / ((held_out**2).sum() + 1e-30), 0, 1)
        )
        return self.gain * held_out[:, 0]

    def __call__(self, rows: Rows, scores: Scores, weights: Array, blend: Array) -> Array:
        return self.gain * self.trees(self.context(rows, blend)[0])[:, 0]
