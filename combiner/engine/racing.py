"""Finds the members that are plainly losing, so that their other folds need not be fitted."""

import numpy as np

from combiner.evidence import bounded
from combiner.losses import Loss
from combiner.objective import Objective
from combiner.rows import Sample
from combiner.typing import Array

RESAMPLES, MAX_ROWS = 30, 3000


def likely_weights(rows: Sample, predictions: Array, loss: Loss) -> Array:
    """Return each member's best constant weight, as its mean over bootstrap resamples of the rows.

    A member that only chance keeps out of the best blend has weight in some resample.
    """
    random, unit = np.random.default_rng(0), float(rows.y.std()) or 1.0
    kept = random.permutation(np.flatnonzero(np.isfinite(predictions).all(axis=1)))[:MAX_ROWS]
    if len(kept) < len(rows) / 2 and len(kept) < MAX_ROWS:
        return np.ones(predictions.shape[1])
    residuals = (rows.y[kept, None] - predictions[kept]) / unit
    residuals = bounded(residuals) if loss.is_squared else residuals
    weights = np.ones(len(kept)) if rows.sample_weight is None else rows.sample_weight[kept]
    groups = np.arange(len(kept)) if rows.groups is None else rows.groups[kept]
    draws = random.exponential(size=(RESAMPLES, groups.max() + 1))[:, groups]
    blends = [Objective(loss, rows.y[kept], unit, weights * d).best_blend(residuals) for d in draws]
    return np.asarray(np.mean(blends, axis=0))
