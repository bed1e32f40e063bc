"""What the plain mean of the members has lately missed, overall and near each row."""

from typing import NamedTuple

import numpy as np

from combiner.kernels.online.aggregation import EWA
from combiner.kernels.online.recent_means import RecentMeans
from combiner.kernels.online.regression import MEMORY, ForgettingRidge, Shrinkage
from combiner.typing import Array


class Corrected(NamedTuple):
    """Two forecasts, and the working that the scale and the update need."""

    recent: Array
    lasting: Array
    local_errors: Array
    design: Array
    experts: Array
    linear: Array
    forest_inputs: Array
    with_forest: Array


class RecentCorrection:
    """Ridge regressions on recent local residuals, blended by EWA, then a forest on what is left.

    The residuals are the plain mean's: those of a blend that learns would keep changing meaning.
    """

    def __init__(
        self,
        terms: int,
        members: int,
        local_half_lives: tuple[float, ...],
        half_lives: tuple[float, ...],
        penalties: tuple[float, ...],
    ) -> None:
        # Each holds the mean's residual, the mean itself, and the final absolute error.
        self.overall = RecentMeans(3, local_half_lives, n_trees=0)
        self.by_series = RecentMeans(3, local_half_lives, n_trees=8, min_leaf=None, guides=1)
        self.by_inputs = RecentMeans(3, local_half_lives, guides=1)
        self.terms, self.last_residual = terms, 0.0
        self.lasting = ForgettingRidge(terms + members, (MEMORY,), (max(penalties),))
        width = terms + members + 6 * len(local_half_lives) + 2
        self.ridges = ForgettingRidge(width, half_lives, penalties)
        self.choice = EWA(len(self.ridges.coefficients) + 2, MEMORY)
        self.forest, self.shrinkage = RecentMeans(1, (MEMORY,), n_trees=24, prior=3.0), Shrinkage()

    def predict(
        self, inputs: Array, terms: Array, members: Array, blend: Array, typical_error: float
    ) -> Corrected:
        """The last of the `inputs` is the plain mean, and the others are the features."""
        mean, ones = inputs[:, -1], np.ones(len(inputs))
        default = np.column_stack([0 * ones, mean, typical_error * ones])
        near = [means.means(seen, default) for means, seen in self._neighbourhoods(inputs)]
        residuals, levels, errors = np.concatenate(near, axis=1).transpose(2, 0, 1)
        # A recent residual plus a recent level is a recent target, so persistence is in reach.
        offsets = np.column_stack([levels, blend]) - mean[:, None]
        recent = np.column_stack([residuals, offsets, self.last_residual * ones])
        deviations = members - mean[:, None]
        steady = np.hstack([terms, deviations])
        design = np.hstack([steady, recent])
        experts = np.column_stack([mean[:, None] + self.ridges.predict(design), mean, blend])
        linear = np.sum(self.choice.weights(np.ones(experts.shape, bool)) * experts, axis=1)
        seen = np.column_stack([inputs, linear, linear - mean, deviations, recent])
        with_forest = linear + self.forest.means(seen)[:, 0, 0]
        value = self.shrinkage.predict(linear, with_forest)
        lasting = mean + self.lasting.predict(steady)[:, 0]
        return Corrected(value, lasting, errors, design, experts, linear, seen, with_forest)

    def update(
        self, given: Corrected, inputs: Array, y: Array, errors: Array, unit: float, elapsed: float
    ) -> None:
        """`errors` are final and absolute. `unit` sizes the columns in the target's units."""
        residuals = y - inputs[:, -1]
        for means, seen in self._neighbourhoods(inputs):
            means.update(seen, np.column_stack([residuals, inputs[:, -1], errors]), elapsed)
        self.last_residual = float(residuals[-1])
        units = np.where(np.arange(given.design.shape[1]) < self.terms, 1.0, unit)
        for ridge in (self.ridges, self.lasting):
            width = ridge.coefficients.shape[1]
            ridge.update(given.design[:, :width], residuals, elapsed, units[:width])
        self.choice.update(given.experts, np.ones(given.experts.shape, bool), y)
        self.forest.update(given.forest_inputs, (y - given.linear)[:, None], elapsed)
        self.shrinkage.update(given.linear, given.with_forest, y)

    def _neighbourhoods(self, inputs: Array) -> list[tuple[RecentMeans, Array]]:
        return [(self.overall, inputs), (self.by_series, inputs[:, :-1]), (self.by_inputs, inputs)]
