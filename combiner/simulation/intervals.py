"""Other ways to put an interval round the same prediction."""

import numpy as np

from combiner.engine.chain import Chain
from combiner.engine.prediction import Prediction, weighted
from combiner.kernels.ranks import conformal_quantile
from combiner.typing import Array

# Added to a score, as a share of its mean, so that a score of zero gives no empty interval.
FLOOR = 0.5


def conformal_interval(
    chain: Chain, prediction: Prediction, estimator: str | None, confidence_level: float
) -> Array:
    """Calibrate on the held-out residuals, scaled by one estimator's scores or by nothing."""
    residuals = chain.evidence_.reference.y - chain.held_out_.value
    known, new = np.ones(len(residuals)), np.ones(len(prediction.rows))
    if estimator is not None:
        known, new = (
            weighted(each.weights, each.scores.sizes(estimator))
            for each in (chain.held_out_, prediction)
        )
        scored = np.isfinite(known)
        residuals, known = residuals[scored], known[scored]
        lowest = known.min(initial=0.0)
        typical = (known.mean() - lowest) or 1.0
        new = np.where(np.isnan(new), typical, np.maximum(new - lowest, 0)) + FLOOR * typical
        known = known - lowest + FLOOR * typical
    reach = new * conformal_quantile(np.sort(np.abs(residuals) / known), confidence_level)
    return prediction.support.nearest(prediction.value[:, None] + reach[:, None] * [-1, 1])
