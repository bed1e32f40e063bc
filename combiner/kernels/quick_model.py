"""A regression that takes milliseconds: ridge, and a small forest on what ridge leaves."""

from dataclasses import dataclass

import numpy as np

from combiner.kernels.forest import forest_means
from combiner.kernels.trees import Trees
from combiner.typing import Array

PENALTIES = (1e-6, 1e-4, 1e-3, 1e-2, 0.1, 1.0)  # as shares of the number of rows
PAIRS = 8
LEAST_GAIN = 0.03  # of the squared error, below which the forest is not worth storing


@dataclass
class _Ungrouped:
    groups: Array
    row_weights: Array
    seed: int = 0


class QuickModel:
    """Fitted on standardised inputs. `fit_predict` returns each row's held-out prediction."""

    def fit_predict(
        self, inputs: Array, target: Array, *, forest: bool = True, leaves: tuple[int, ...] = (2,)
    ) -> Array:
        """Fit a forest for each least size of a leaf in `leaves`, and keep the best."""
        linear = self._fit_ridge(inputs, target)
        self.trees: Trees | None = None
        self.share = 0.0
        if not forest or len(target) < 20:
            return linear
        rows, left = _Ungrouped(np.arange(len(target)), np.ones(len(target))), target - linear
        # Held-out values would give each row's own target away to the rows in its leaf.
        both = np.column_stack([inputs, self.linear(inputs)])
        least, best = (1 - LEAST_GAIN) * (left @ left), linear
        for size in leaves:
            trees, means = forest_means(
                rows, both, left[:, None], left[:, None], min_leaf=size, pairs=PAIRS, cuts=2
            )
            step = means[:, 0]
            share = float(np.clip(left @ step / (step @ step + 1e-300), 0, 1.5))
            if (error := np.sum((left - share * step) ** 2)) < least:
                self.trees, self.share, least, best = (
                    trees.rounded(),
                    share,
                    error,
                    linear + share * step,
                )
        return best

    def linear(self, inputs: Array) -> Array:
        return np.asarray(inputs @ self.slopes + self.intercept)

    def predict(self, inputs: Array) -> Array:
        linear = self.linear(inputs)
        if self.trees is None:
            return linear
        return np.asarray(linear + self.share * self.trees(np.column_stack([inputs, linear]))[:, 0])

    def _fit_ridge(self, inputs: Array, target: Array) -> Array:
        """Choose the penalty by the exact leave-one-out error, and return those predictions."""
        centre, mean, count = inputs.mean(axis=0), target.mean(), len(target)
        variances, axes = np.linalg.eigh((inputs - centre).T @ (inputs - centre))
        rotated = (inputs - centre) @ axes
        inverses = 1 / (variances.clip(0)[:, None] + count * np.array(PENALTIES))
        slopes = inverses * ((target - mean) @ rotated)[:, None]
        leverages = rotated**2 @ inverses + 1 / count
        errors = ((target - mean)[:, None] - rotated @ slopes) / np.maximum(1 - leverages, 1e-9)
        best = int((errors**2).sum(axis=0).argmin())
        self.slopes = axes @ slopes[:, best]
        self.intercept = float(mean - centre @ self.slopes)
        return np.asarray(target - errors[:, best])
