"""How good predictions, intervals and error estimates were on test rows."""

import numpy as np

from combiner.engine.gains import reported
from combiner.kernels.significance import rank_correlation
from combiner.kernels.simplex import convex_weights
from combiner.losses import Loss
from combiner.simulation.statistics import UNCORRECTED
from combiner.typing import Array


def accuracy(y: Array, prediction: Array, loss: Loss = Loss()) -> dict[str, float]:
    errors = np.abs(y - prediction)
    other = {} if loss.is_squared else {"loss": float(loss(y, prediction).mean())}
    return {"rmse": float(np.sqrt(np.mean(errors**2))), "mae": float(errors.mean()), **other}


def uncorrected(y: Array, blend: Array, loss: Loss) -> dict[str, float]:
    return {UNCORRECTED: float(reported(loss, loss(y, blend).mean()))}


def holds(y: Array, bounds: Array) -> Array:
    return np.asarray((bounds[:, 0] <= y) & (y <= bounds[:, 1]))


def interval_quality(y: Array, bounds: Array, confidence_level: float) -> dict[str, float]:
    """The interval score is the width plus 2 / (1 - level) times the distance of a miss."""
    if bounds.shape != (len(y), 2):
        raise ValueError(f"The intervals have shape {bounds.shape}, not {(len(y), 2)}.")
    width = float(np.mean(bounds[:, 1] - bounds[:, 0]))
    missed_by = float(np.abs(y - np.clip(y, bounds[:, 0], bounds[:, 1])).mean())
    return {
        "coverage": float(holds(y, bounds).mean()),
        "width": width,
        "interval_score": width + 2 * missed_by / (1 - confidence_level),
    }


def error_correlation(scores: Array, errors: Array) -> float:
    """Return Spearman's correlation with the absolute errors, averaged over the columns."""
    columns = zip(np.atleast_2d(scores.T), np.abs(np.atleast_2d(errors.T)), strict=True)
    found = [rank_correlation(s[~np.isnan(s)], e[~np.isnan(s)])[0] for s, e in columns]
    return np.nan if np.isnan(found).all() else float(np.nanmean(found))


def oracle_prediction(predictions: Array, truth: Array, regions: Array) -> Array:
    """Blend with the convex weights that come nearest to the truth in each region."""
    blend = np.empty(len(truth))
    for region in np.unique(regions):
        inside = regions == region
        residuals = truth[inside, None] - predictions[inside]
        blend[inside] = predictions[inside] @ convex_weights(residuals, np.ones(inside.sum()))
    return blend
