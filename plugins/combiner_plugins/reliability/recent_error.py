"""How large each member's errors have lately been near a row."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from combiner import Reference, Rows
from combiner.kernels.online.recent_means import RecentMeans
from combiner.typing import Array
from combiner_plugins.options import check_positive


class RecentError(BaseEstimator):
    """A fading mean of the absolute errors on rows that share a forest's leaves, in units of y.

    Where rows have no times, nothing fades and it is a local error.

    Parameters
    ----------
    half_life : float, default=10.0
        In steps.
    """

    def __init__(self, half_life: float = 10.0) -> None:
        self.half_life = half_life

    def fit(self, reference: Reference) -> Self:
        check_positive("half_life", self.half_life)
        members, half_lives = len(reference.members), (self.half_life,)
        self.overall_ = RecentMeans(members, half_lives, n_trees=0, prior=1e-9)
        self.local_ = RecentMeans(members, half_lives, n_trees=8, min_leaf=10, prior=2.0)
        if reference.times is None:  # The forest is first grown at the second step.
            for half in np.array_split(np.arange(len(reference)), 2):
                self._add(reference.features[half], reference.residuals[half], elapsed=0)
            return self
        return self.update(reference)

    def update(self, reference: Reference) -> Self:
        for step in reference.steps():
            self._add(reference.features[step], reference.residuals[step], elapsed=1)
        return self

    def estimate(self, rows: Rows) -> Array:
        overall = self.overall_.means(rows.features)[:, 0]
        return np.asarray(self.local_.means(rows.features, overall)[:, 0])

    def _add(self, features: Array, residuals: Array, elapsed: float) -> None:
        for means in (self.overall_, self.local_):
            means.update(features, np.abs(residuals), elapsed)
