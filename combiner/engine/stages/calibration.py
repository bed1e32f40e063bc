"""Conformal calibration: turns each row's expected spread into bounds at any level."""

from typing import Self

import numpy as np

from combiner.engine.distribution import Distribution
from combiner.engine.evidence import Evidence
from combiner.engine.prediction import Prediction, Stage
from combiner.typing import Array


class Calibration(Stage):
    """Keeps the nonconformity scores of rows that the prediction did not learn from."""

    gives = "distribution"

    def fit_predict(self, evidence: Evidence, held_out: Prediction) -> Distribution:
        residuals = evidence.reference.y - held_out.value
        return self.fit_scores(held_out.spread.nonconformity(residuals)).predict(held_out)

    def fit_scores(self, scores: Array) -> Self:
        self.scores_ = np.sort(scores)
        return self

    def predict(self, prediction: Prediction) -> Distribution:
        return Distribution(prediction.value, prediction.spread, self.scores_)
