"""The baselines of prediction with expert advice. They weight by time alone, and never by place."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from combiner import Reference, Rows
from combiner.kernels.online.aggregation import EWA, MLpol
from combiner.protocols import Scores
from combiner.typing import Array

LEAST_MISS = 1e-3  # of the target's spread; only the slope matters here, so it can be small


class OnlineRule(BaseEstimator):
    """Learns the reference rows step by step. Rows without times are taken in their order."""

    default_reliability = ("recent_error",)

    def aggregator(self, members: int) -> MLpol | EWA:
        raise NotImplementedError

    def fit(self, reference: Reference, scores: Scores) -> Self:
        self.aggregator_, self.unit_ = self.aggregator(len(reference.members)), reference.scale
        self.forward_ = self._learn(reference)
        return self

    def update(self, reference: Reference, scores: Scores) -> Self:
        self._learn(reference)
        return self

    def weights(self, rows: Rows, scores: Scores) -> Array:
        return self.aggregator_.weights(np.ones(rows.predictions.shape, dtype=bool))

    def held_out_weights(self, reference: Reference, scores: Scores) -> Array:
        return self.forward_

    def _learn(self, reference: Reference) -> Array:
        """Return each row's weights from before its step."""
        weights = np.empty(reference.predictions.shape)
        for step in reference.steps():
            advice, y = reference.predictions[step] / self.unit_, reference.y[step] / self.unit_
            awake = np.ones(advice.shape, dtype=bool)
            weights[step] = self.aggregator_.weights(awake)
            blend = np.sum(weights[step] * reference.predictions[step], axis=1)
            emphasis = reference.loss.weights(reference.y[step], blend, LEAST_MISS * self.unit_)
            self.aggregator_.update(advice, awake, y, emphasis)
        return weights


class PolynomialWeights(OnlineRule):
    """MLpol (Gaillard, Stoltz and van Erven 2014) on the linearised loss."""

    def aggregator(self, members: int) -> MLpol:
        return MLpol(members)


class ExponentialWeights(OnlineRule):
    """The exponentially weighted average (Cesa-Bianchi and Lugosi 2006), which tunes its rate.

    Parameters
    ----------
    half_life : float, default=inf
        In steps. A finite one discounts the past.
    """

    def __init__(self, half_life: float = np.inf) -> None:
        self.half_life = half_life

    def aggregator(self, members: int) -> EWA:
        if not self.half_life > 0:
            raise ValueError(f"half_life must be above 0, not {self.half_life!r}.")
        return EWA(members, self.half_life)
