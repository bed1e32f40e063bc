"""DENS, how sparse the training rows are around a row (Bosnic and Kononenko 2008)."""

from numbers import Integral
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import pairwise_distances
from sklearn.utils import check_scalar

from combiner import Reference, Rows
from combiner.kernels.neighbours import Metric
from combiner.typing import Array
from combiner_plugins.batches import in_batches
from combiner_plugins.options import check_positive

SPACING_ROWS = 256


class Dens(BaseEstimator):
    """The highest density p at any training row, minus p here. It is the same for all members.

    p(x) is the mean over training rows of exp(-distance^2 / 2 bandwidth^2). The Gaussian's constant
    factor is left out, because it underflows in many dimensions, so scores lie in [-1, 1].

    Parameters
    ----------
    bandwidth : float, optional
        By default Scott's, but at least half the median distance between nearest distinct rows.
    log : bool, default=False
        Whether to subtract log densities, which keeps rows in order however far out they lie.
    max_rows : int or None, default=4000
        With more training rows, a random sample of this size stands for them.
    metric : str or callable, default="euclidean"
    """

    uses_nearby_residuals = False

    def __init__(
        self,
        bandwidth: float | None = None,
        *,
        log: bool = False,
        max_rows: int | None = 4000,
        metric: Metric = "euclidean",
    ) -> None:
        self.bandwidth = bandwidth
        self.log = log
        self.max_rows = max_rows
        self.metric = metric

    def fit(self, reference: Reference) -> Self:
        if self.max_rows is not None:
            check_scalar(self.max_rows, "max_rows", Integral, min_val=1)
        training = reference.training
        chosen = np.random.default_rng(reference.seed).permutation(len(training))[: self.max_rows]
        weight = training.sample_weight
        shares = np.ones(len(chosen)) if weight is None else weight[chosen]
        self.centres_, self.shares_ = training.features[chosen], shares / shares.sum()
        self.squared_norms_ = (self.centres_**2).sum(axis=1)
        self.bandwidth_ = self._default_bandwidth() if self.bandwidth is None else self.bandwidth
        check_positive("bandwidth", self.bandwidth_)
        self.peak_ = float(self._density(self.centres_).max())
        return self

    def estimate(self, rows: Rows) -> Array:
        scores = self.peak_ - self._density(rows.features)
        return np.repeat(scores[:, None], rows.predictions.shape[1], axis=1)

    def _default_bandwidth(self) -> float:
        rows, features = self.centres_.shape
        scott = np.sqrt(self.centres_.var(axis=0).mean()) * rows ** (-1 / (features + 4))
        # In many dimensions no row lies within Scott's width of another, and every p would be 0.
        spacing = in_batches(self._spacing, self.centres_[:SPACING_ROWS], cells_per_row=rows)
        spacing = spacing[np.isfinite(spacing)]
        return float(max(scott, np.median(spacing) / 2)) if len(spacing) else 1.0

    def _spacing(self, points: Array) -> Array:
        squares = self._squared_distances(points)
        return np.asarray(np.sqrt(squares.min(axis=1, where=squares > 1e-9, initial=np.inf)))

    def _density(self, points: Array) -> Array:
        logs = in_batches(self._log_density, points, cells_per_row=len(self.centres_))
        return logs if self.log else np.exp(logs)

    def _log_density(self, points: Array) -> Array:
        exponents = self._squared_distances(points)
        exponents *= -0.5 / self.bandwidth_**2
        largest = exponents.max(axis=1)
        exponents -= largest[:, None]
        return np.asarray(largest + np.log(np.exp(exponents, out=exponents) @ self.shares_))

    def _squared_distances(self, points: Array) -> Array:
        if self.metric != "euclidean":
            return np.asarray(pairwise_distances(points, self.centres_, self.metric) ** 2)
        squares = (-2 * points) @ self.centres_.T
        squares += self.squared_norms_
        squares += (points**2).sum(axis=1, keepdims=True)
        return np.asarray(squares)
