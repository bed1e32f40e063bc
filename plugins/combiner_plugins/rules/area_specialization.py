"""FAKE-GAME's area specialization, on held-out errors and in the target's scale."""

from numbers import Integral
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar

from combiner import Reference, Rows
from combiner.kernels.neighbours import Metric
from combiner.protocols import Scores
from combiner.typing import Array
from combiner_plugins.options import check_positive


class AreaSpecialization(BaseEstimator):
    """Each of the k nearest reference rows votes for the member that was best on it.

    A vote is a Gaussian of the voter's target minus that member's prediction here.

    Parameters
    ----------
    k : int, default=7
    width : float, default=1.0
        The Gaussian's standard deviation, as a multiple of the target's.
    metric : str or callable, default="euclidean"
    """

    default_reliability = ("local_error",)

    def __init__(self, k: int = 7, *, width: float = 1.0, metric: Metric = "euclidean") -> None:
        self.k = k
        self.width = width
        self.metric = metric

    def fit(self, reference: Reference, scores: Scores) -> Self:
        check_scalar(self.k, "k", Integral, min_val=1)
        check_positive("width", self.width)
        self.index_, self.width_ = reference.index(self.metric), self.width * reference.scale
        self.targets_, self.row_weights_ = reference.y, reference.row_weights
        self.best_ = np.abs(reference.residuals).argmin(axis=1)
        return self

    def weights(self, rows: Rows, scores: Scores) -> Array:
        _, voters = rows.neighbours(self.index_, self.k)
        ballots = np.arange(len(rows))[:, None], self.best_[voters]
        squares = ((self.targets_[voters] - rows.predictions[ballots]) / self.width_) ** 2
        # Only the votes' ratios matter, and far from the data they would all underflow.
        votes = np.exp((squares.min(axis=1, keepdims=True) - squares) / 2)
        weights = np.zeros(rows.predictions.shape)
        np.add.at(weights, ballots, votes * self.row_weights_[voters])
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))
