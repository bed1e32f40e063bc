"""Which columns of a table are distributed otherwise than in training."""

import numpy as np
from scipy.stats import chi2_contingency

from combiner.typing import Array

BINS = 10
SIGNIFICANCE = 0.001  # for all the columns together
LEAST_SHIFT = 0.15  # the share of the rows that would have to change bins


def shifted_columns(training: Array, new: Array, kinds: Array) -> list[int]:
    """Return the columns whose shift is both sure and large, the largest first."""
    shifts = {}
    for column, kind in enumerate(kinds):
        both = np.concatenate([training[:, column], new[:, column]])
        bins = np.unique(_bins(both, kind), return_inverse=True)[1]
        counts = np.array(
            [
                np.bincount(part, minlength=bins.max() + 1)
                for part in np.split(bins, [len(training)])
            ]
        )
        shares = counts / counts.sum(axis=1, keepdims=True)
        shift = np.abs(shares[0] - shares[1]).sum() / 2
        if shift > LEAST_SHIFT and chi2_contingency(counts).pvalue < SIGNIFICANCE / len(kinds):
            shifts[column] = shift
    return sorted(shifts, key=lambda column: -shifts[column])


def _bins(values: Array, kind: str) -> Array:
    """Number the commonest levels, or the tenths of the numbers. Gaps and the rest come apart."""
    known = values[~np.isnan(values)]
    if kind == "category":
        levels, counts = np.unique(known, return_counts=True)
        bins = np.where(np.isin(values, levels[np.argsort(-counts)[: BINS - 1]]), values, -2)
    else:
        cuts = np.quantile(known, np.arange(1, BINS) / BINS) if len(known) else known
        bins = np.searchsorted(cuts, values) + np.searchsorted(cuts, values, side="right")
    return np.asarray(np.where(np.isnan(values), -3, bins))
