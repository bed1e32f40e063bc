"""Conformal calibration: turns each row's expected spread into bounds at any level."""

from typing import Self

import numpy as np
from scipy.special import ndtri

from combiner.engine.distribution import Distribution
from combiner.engine.evidence import Evidence
from combiner.engine.prediction import Prediction, Stage
from combiner.typing import Array

KNOT_LEVELS = (0.25, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99)


class Calibration(Stage):
    """Keeps the nonconformity scores of rows that the prediction did not learn from."""

    gives = "distribution"

    def fit_predict(self, evidence: Evidence, held_out: Prediction) -> Distribution:
        reference = evidence.reference
        scores = held_out.spread.nonconformity(reference.y - held_out.value)
        return self.fit_shape(_as_if_unweighted(scores, reference.row_weights)).predict(held_out)

    def fit_shape(self, scores: Array) -> Self:
        """Keep the scores, and the sizes of a normal error that are as rare as some of them.

        Those stay when `fit_scores` replaces the scores, so that the new ones share one definition.
        """
        self.fit_scores(scores)
        levels = np.array([0, *KNOT_LEVELS])
        knots = np.append(0, np.quantile(self.scores_, KNOT_LEVELS)) + 1e-12 * np.arange(
            len(levels)
        )
        self.normal_scores_ = np.array([knots, ndtri((1 + levels) / 2)])
        return self

    def fit_scores(self, scores: Array) -> Self:
        self.scores_ = np.sort(scores)
        return self

    def predict(self, prediction: Prediction) -> Distribution:
        return Distribution(prediction.value, prediction.spread, self.scores_, self.normal_scores_)


def _as_if_unweighted(scores: Array, weights: Array) -> Array:
    """Return as many scores, whose plain quantiles are the weighted ones of these.

    A conformal rank allows for the next row as one more of the rows. Here it counts as one more of
    their effective number.
    """
    if not np.ptp(weights):
        return scores
    effective = weights.sum() ** 2 / (weights @ weights)
    levels = np.arange(1, len(scores) + 1) / (len(scores) + 1) * (1 + 1 / effective)
    return np.asarray(
        np.quantile(scores, levels.clip(max=1), weights=weights, method="inverted_cdf")
    )
