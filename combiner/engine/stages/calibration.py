"""Conformal calibration: turns each row's rough shape into a distribution that holds."""

from typing import Self

import numpy as np

from combiner.engine.distribution import Distribution
from combiner.engine.evidence import Evidence
from combiner.engine.prediction import Prediction, Stage
from combiner.kernels.ranks import nested_ends
from combiner.typing import Array


class Calibration(Stage):
    """Keeps the scores of rows that the prediction did not learn from."""

    gives = "distribution"

    def fit_predict(self, evidence: Evidence, held_out: Prediction) -> Distribution:
        reference = evidence.reference
        scores = self.fit_scores(np.zeros(0)).predict(held_out).scores(reference.y)
        return self.fit_scores(_as_if_unweighted(scores, reference.row_weights)).predict(held_out)

    def fit_scores(self, scores: Array) -> Self:
        self.ends_ = nested_ends(scores)
        return self

    def predict(self, prediction: Prediction) -> Distribution:
        shape = prediction.shape.kept_inside(prediction.support, prediction.centre).widened(
            prediction.spread
        )
        return Distribution(prediction.centre, shape, self.ends_, prediction.support)


def _as_if_unweighted(scores: Array, weights: Array) -> Array:
    """Return as many scores, whose plain quantiles are the weighted ones of these.

    A conformal rank allows for the next row as one more of the rows. Here it counts as one more of
    their effective number.
    """
    if not np.ptp(weights):
        return scores
    effective = weights.sum() ** 2 / (weights @ weights)
    offsets = np.arange(1, len(scores) + 1) / (len(scores) + 1) - 0.5
    levels = (0.5 + offsets * (1 + 2 / effective)).clip(0, 1)
    return np.asarray(np.quantile(scores, levels, weights=weights, method="inverted_cdf"))
