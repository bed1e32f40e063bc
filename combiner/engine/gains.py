"""How gains over constant weights are measured, and when they count."""

import numpy as np

from combiner.losses import Loss
from combiner.typing import Array

SIGNIFICANCE = 0.05
# Each of two rows helps to predict the other, so their held-out errors are dependent. That can
# double the variance of a mean gain, and show a false gain of about OPTIMISM * folds / rows.
VARIANCE_FACTOR = 2.0
OPTIMISM = 0.3
SMALLEST_GAIN = 0.005


def reported(loss: Loss, means: Array) -> Array:
    """Return mean losses as they are shown: the squared error by its root, others unchanged."""
    return np.sqrt(means) if loss.is_squared else means


def measure_name(loss: Loss) -> str:
    return "RMSE" if loss.is_squared else f"mean {loss.name}"
