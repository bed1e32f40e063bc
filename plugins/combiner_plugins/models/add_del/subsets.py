"""Subsets of a linear model's columns: their evidence, and the moves between them.

All is computed from G = X'X and X'y of standardised data, so a step does not depend on the rows.
"""

from dataclasses import dataclass
from math import lgamma, log
from typing import NamedTuple

import numpy as np

from combiner.kernels.compiling import compiled
from combiner.typing import Array
from combiner_plugins.models.add_del.belsley import EPSILON, choose_deletion

NEAR_COPY = 0.95  # The correlation from which a column counts as a copy of an earlier one.
SWAPS_TRIED = 4


class Subset(NamedTuple):
    """A ridge fit on the columns `active`, with its re-estimated hyperparameters."""

    structure: Array
    active: Array
    criterion: float
    condition: float
    weights: Array
    covariance: Array
    alpha: float
    beta: float


@dataclass
class Subsets:
    """Fits any subset of the columns, and proposes a subset's neighbours."""

    gram: Array
    moment: Array
    n_rows: int
    n_offered: int  # Columns before any screening, since the choice was made among them all.
    complexity: float
    copy_cost: float
    max_weights: int
    max_condition: float
    literal: bool

    def __post_init__(self) -> None:
        copies = np.tril(abs(self.gram) > NEAR_COPY * self.n_rows, -1).any(axis=1)
        self.surcharges = np.where(self.gram.diagonal() > 0, self.copy_cost * copies, np.inf)

    def fit(self, structure: Array) -> Subset:
        """Fit the columns marked in `structure`."""
        fit = _evidence(self.gram, self.moment, self.surcharges, structure, self.n_rows)
        active, misfit = fit[:2]
        n, k = self.n_offered, len(active)
        choices = lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)
        return Subset(structure, active, misfit + self.complexity * choices, *fit[2:])

    def add(self, subset: Subset) -> Subset | None:
        """Add the most promising column."""
        if len(subset.active) >= self.max_weights:
            return None
        changes = self._changes(subset, swaps=False)[0]
        column = changes.argmin()
        return self._flip(subset, column) if changes[column] < np.inf else None

    def delete(self, subset: Subset) -> Subset | None:
        """Delete the cheapest column: of a near dependency, while there is one."""
        if not len(active := subset.active):
            return None
        costs = _costs(subset.weights, subset.covariance, subset.alpha) - self.surcharges[active]
        if self.literal or subset.condition > self.max_condition:
            gram = self.gram[active[:, None], active]
            return self._flip(subset, active[choose_deletion(gram, costs, self.literal)])
        return self._flip(subset, active[costs.argmin()])

    def swap(self, subset: Subset) -> Subset | None:
        """Exchange a column for another, if one of the most promising exchanges is a gain."""
        changes = self._changes(subset, swaps=True)
        for flat in np.argsort(changes, axis=None)[:SWAPS_TRIED]:
            position, column = divmod(int(flat), changes.shape[1])
            if changes[position, column] > log(2):  # The scores hold alpha and beta fixed.
                break
            swapped = self._flip(subset, [subset.active[position], column])
            if swapped.criterion < subset.criterion and swapped.condition <= self.max_condition:
                return swapped
        return None

    def _flip(self, subset: Subset, columns: np.intp | list[int]) -> Subset:
        structure = subset.structure.copy()
        structure[columns] = ~structure[columns]
        return self.fit(structure)

    def _changes(self, subset: Subset, swaps: bool) -> Array:
        fit = subset.active, subset.weights, subset.covariance, subset.alpha, subset.beta
        return np.asarray(_changes(self.gram, self.moment, self.surcharges, *fit, swaps))


@compiled()
def _evidence(
    gram: Array, moment: Array, surcharges: Array, structure: Array, n_rows: int
) -> tuple[Array, float, float, Array, Array, float, float]:
    """Return the columns, F without ln C(n, k), the condition index, w, V, alpha and beta."""
    active = np.flatnonzero(structure)
    size, freedom = len(active), max(n_rows - 1, 1)
    values, vectors, condition = np.empty(0), np.empty((0, 0)), 1.0
    if size:
        values, vectors = np.linalg.eigh(gram[active][:, active])
        condition = np.sqrt(values[-1] / max(values[0], EPSILON * values[-1]))
    # In the eigenbasis a ridge fit is a division, so the iterations cost next to nothing.
    pulls, rotated = np.zeros(size), np.zeros(size)
    for g in range(size):
        values[g] = max(values[g], 0.0)
        for j in range(size):
            pulls[g] += vectors[j, g] * moment[active[j]]
    alpha, beta, norm, rss = 1.0, 1.0, 0.0, 0.0
    for _ in range(8):
        gamma, norm, rss = 0.0, 0.0, float(n_rows)
        for g in range(size):
            rotated[g] = beta * pulls[g] / (beta * values[g] + alpha)
            gamma += beta * values[g] / (beta * values[g] + alpha)
            norm += rotated[g] ** 2
            rss -= rotated[g] * (2 * pulls[g] - values[g] * rotated[g])
        rss = max(rss, 1e-10 * n_rows)
        alpha, beta = (gamma + 1) / (norm + 1), (freedom - gamma) / rss
    misfit = (alpha * norm + beta * rss - freedom * log(beta) + alpha - log(alpha) - 1) / 2
    weights, covariance = np.zeros(size), np.zeros((size, size))
    for g in range(size):
        misfit += log(1 + beta * values[g] / alpha) / 2 + surcharges[active[g]]
        for j in range(size):
            weights[j] += vectors[j, g] * rotated[g]
            share = vectors[j, g] / (beta * values[g] + alpha)
            for i in range(size):
                covariance[j, i] += share * vectors[i, g]
    return active, misfit, condition, weights, covariance, alpha, beta


@compiled()
def _costs(weights: Array, covariance: Array, alpha: float) -> Array:
    """Return the change in F from deleting each weight: w^2 / 2V + ln(alpha V) / 2."""
    costs = np.empty(len(weights))
    for j in range(len(weights)):
        costs[j] = (weights[j] ** 2 / covariance[j, j] + log(alpha * covariance[j, j])) / 2
    return costs


@compiled()
def _changes(
    gram: Array,
    moment: Array,
    surcharges: Array,
    active: Array,
    weights: Array,
    covariance: Array,
    alpha: float,
    beta: float,
    swaps: bool,
) -> Array:
    """Return the change in F from adding each column: one row, or one for each column it ousts.

    With b = beta X'x, s = beta x'x - b'Vb + alpha and q = beta x'r, that of adding x alone is
    ln(s / alpha) / 2 - q^2 / 2s.
    """
    size, costs = len(active), _costs(weights, covariance, alpha)
    changes, reach = np.empty((size if swaps else 1, len(moment))), np.empty(size)
    for column in range(len(moment)):
        s, q = beta * gram[column, column] + alpha, beta * moment[column]
        surcharge = surcharges[column]
        for j in range(size):
            reach[j] = 0.0
            for i in range(size):
                reach[j] += covariance[j, i] * beta * gram[column, active[i]]
            s -= reach[j] * beta * gram[column, active[j]]
            q -= weights[j] * beta * gram[column, active[j]]
            if active[j] == column:
                surcharge = np.inf
        for j in range(len(changes)):
            lost = reach[j] / covariance[j, j] if swaps else 0.0
            s_j = max(s + lost * reach[j] if swaps else s, alpha)
            q_j = q + lost * weights[j] if swaps else q
            changes[j, column] = (log(s_j / alpha) - q_j**2 / s_j) / 2 + surcharge
            if swaps:
                changes[j, column] += costs[j] - surcharges[active[j]]
    return changes
