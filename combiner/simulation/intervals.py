"""Other ways to put an interval round the same prediction."""

import numpy as np

from combiner.engine.blend import Outcome, weighted
from combiner.engine.calibration import Calibration, Spread
from combiner.typing import Array

# Added to a score, as a share of its mean, so that a score of zero gives no empty interval.
FLOOR = 0.5


def conformal_interval(outcome: Outcome, estimator: str | None, confidence_level: float) -> Array:
    """Calibrate on the held-out residuals, scaled by one estimator's scores or by nothing."""
    held_out = outcome.blend.held_out
    residuals = held_out.y - held_out.prediction
    known, new = np.ones(len(residuals)), np.ones(len(outcome.rows))
    if estimator is not None:
        known = weighted(held_out.weights, held_out.scores(estimator))
        scores = outcome.scores[estimator]
        new = weighted(outcome.weights, np.abs(scores) if estimator in held_out.signed else scores)
        scored = np.isfinite(known)
        residuals, known = residuals[scored], known[scored]
        lowest = known.min(initial=0.0)
        typical = (known.mean() - lowest) or 1.0
        new = np.where(np.isnan(new), typical, np.maximum(new - lowest, 0)) + FLOOR * typical
        known = known - lowest + FLOOR * typical
    calibration = Calibration(residuals, Spread(known, known, known))
    return calibration.interval(outcome.prediction, Spread(new, new, new), confidence_level)
