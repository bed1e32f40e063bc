"""How sure a held-out gain is."""

import numpy as np

from combiner.typing import Array


def mean_and_error(values: Array, groups: Array) -> tuple[float, float, int]:
    """Return the mean, its standard error and degrees of freedom, with groups as the units."""
    _, codes = np.unique(groups, return_inverse=True)
    mean, freedom = float(values.mean()), max(int(codes.max()), 1)
    by_group = np.bincount(codes, values - mean)
    return mean, float(np.sqrt(by_group @ by_group * (1 + 1 / freedom)) / len(values)), freedom


def belief(gains: Array, groups: Array, doubt: float) -> float:
    """Return max(0, 1 - doubt / t^2): how much of a step to take, given the rows' gains."""
    mean, error, _ = mean_and_error(gains, groups)
    return max(0.0, 1 - doubt * (error / mean) ** 2) if mean > 0 else 0.0
