"""How sure a held-out gain is."""

import numpy as np
from scipy import stats

from combiner.typing import Array


def mean_and_error(values: Array, groups: Array) -> tuple[float, float, int]:
    """Return the mean, its standard error and degrees of freedom, with groups as the units."""
    _, codes = np.unique(groups, return_inverse=True)
    mean, freedom = float(values.mean()), max(int(codes.max()), 1)
    by_group = np.bincount(codes, values - mean)
    return mean, float(np.sqrt(by_group @ by_group * (1 + 1 / freedom)) / len(values)), freedom


def shrinkage(gains: Array, groups: Array, threshold: float) -> float:
    """Return the share of a step to take: max(0, 1 - threshold / t^2), as James and Stein shrink.

    t is the t statistic of the rows' gains from the whole step.
    """
    mean, error, _ = mean_and_error(gains, groups)
    return max(0.0, 1 - threshold * (error / mean) ** 2) if mean > 0 else 0.0


def rank_correlation(
    first: Array, second: Array, groups: Array | None = None
) -> tuple[float, float]:
    """Return Spearman's correlation and its one-sided p-value, with groups as the units."""
    if min(len(np.unique(first)), len(np.unique(second))) < 2:
        return np.nan, np.nan
    units = len(first) if groups is None else len(np.unique(groups))
    correlation = float(stats.spearmanr(first, second).statistic)
    if units < 3:
        return correlation, np.nan
    statistic = correlation * np.sqrt((units - 2) / max(1 - correlation**2, 1e-300))
    return correlation, float(stats.t.sf(statistic, units - 2))
