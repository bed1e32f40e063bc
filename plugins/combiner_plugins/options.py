"""The one check of a parameter that `sklearn.utils.check_scalar` lacks: it lets NaN pass."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array, check_consistent_length

from combiner.typing import Array


def check_positive(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise ValueError(f"{name} must be a finite number above 0, not {value!r}.")


def weighted_rows(X: Array, y: Array, sample_weight: Any) -> tuple[Array, Array, Array]:
    """Return the rows of positive weight, with weights whose mean is 1."""
    weights = np.ones(len(y)) if sample_weight is None else sample_weight
    weights = check_array(weights, ensure_2d=False, dtype=float, ensure_non_negative=True)
    check_consistent_length(y, weights)
    if weights.ndim > 1 or not weights.any():
        raise ValueError("sample_weight must be one weight a row, and not all zero.")
    kept = weights > 0
    return X[kept], y[kept], weights[kept] / weights[kept].mean()
