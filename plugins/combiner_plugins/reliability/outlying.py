"""How far a member stands from the rest, against how far it ever stood on held-out rows."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from combiner import Reference, Rows
from combiner.evidence import bounded
from combiner.typing import Array
from combiner_plugins.options import check_positive

AS_GOOD = 1.05  # times the best member's held-out RMSE


class Outlying(BaseEstimator):
    """A member's distance from the pool's median, over its limit. Above 1 it has run wild.

    Of two members, only the one that is farther from the usual targets is scored. Beyond the
    training range the members are meant to differ, so there one that is about as good as the best
    may follow its trend.

    Parameters
    ----------
    factor : float, default=2.0
        The limit is this many times the member's greatest distance on the held-out rows.
    """

    vetoes = True

    def __init__(self, factor: float = 2.0) -> None:
        self.factor = factor

    def pays(self, reference: Reference) -> bool:
        return len(reference.members) > 1

    def fit(self, reference: Reference) -> Self:
        check_positive("factor", self.factor)
        errors = np.sqrt(reference.row_weights @ reference.bounded_residuals**2 / len(reference))
        distances = np.abs(bounded(reference.predictions - _median(reference.predictions)))
        # A member that has always been the median may still differ from it by its usual error.
        self.limits_ = self.factor * np.maximum(distances.max(axis=0), errors * reference.scale)
        self.limits_ += 1e-9 * reference.scale
        is_trained = np.array([member.column is None for member in reference.members])
        self.leading_ = (errors <= AS_GOOD * errors.min()) & is_trained
        features = reference.training.features
        self.low_, self.high_ = features.min(axis=0), features.max(axis=0)
        self.centre_ = float(np.median(reference.y))
        return self

    def estimate(self, rows: Rows) -> Array:
        predictions = rows.predictions
        scores = np.abs(predictions - _median(predictions)) / self.limits_
        if scores.max() > 1:
            if len(self.limits_) == 2:
                sizes = np.abs(predictions - self.centre_)
                scores = np.where(sizes < sizes[:, ::-1], scores.clip(max=1), scores)
            beyond = ((rows.features < self.low_) | (rows.features > self.high_)).any(axis=1)
            scores = np.where(beyond[:, None] & self.leading_, scores.clip(max=1), scores)
        return np.asarray(scores)

    def held_out_scores(self, reference: Reference) -> Array:
        return self.estimate(reference.rows)


def _median(predictions: Array) -> Array:
    """`np.median` costs more than the rest of a row's prediction."""
    ordered, count = np.sort(predictions, axis=1), predictions.shape[1]
    return np.asarray((ordered[:, (count - 1) // 2] + ordered[:, count // 2])[:, None] / 2)
