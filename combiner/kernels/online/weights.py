"""Convex weights that follow who has lately been right, overall and near each row."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from combiner.kernels.online.aggregation import EWA, MLpol, convex
from combiner.kernels.online.recent_means import RecentMeans
from combiner.kernels.online.regression import MEMORY
from combiner.kernels.simplex import local_weights, outer_products
from combiner.typing import Array

HALF_LIVES, SPAN = (4.0, 30.0), 20


class Weights(NamedTuple):
    """Each of shape (rows, members), but for the candidates that `recent` blends."""

    recent: Array
    mlpol: Array
    lasting: Array
    candidates: Array
    awake: Array
    relative_errors: Array


class RecentWeights:
    """Blends MLpol, the best constant weights, inverse recent local errors and slow weights."""

    def __init__(self, members: int) -> None:
        self.mlpol, self.choice = MLpol(members), EWA(len(HALF_LIVES) + 3, MEMORY)
        self.errors = RecentMeans(
            members, HALF_LIVES, n_trees=8, min_leaf=10 + members, span=SPAN, prior=2.0
        )
        self.power = 4.0
        self.covariance = np.zeros((1, members * (members + 1) // 2))
        self.constant = np.full(members, 1 / members)

    def predict(self, inputs: Array, usable: Array, slow: Array | None) -> Weights:
        mlpol, lasting = self.mlpol.weights(usable), convex(self.constant, usable)
        errors = self.errors.means(inputs, default=1.0)
        local = errors**-self.power
        others = np.stack([mlpol, lasting, lasting if slow is None else slow], axis=1)
        candidates = convex(np.concatenate([local, others], axis=1), usable[:, None])
        awake = np.ones(candidates.shape[:2], bool)
        awake[:, -1] = slow is not None
        recent = np.einsum("rc,rcm->rm", self.choice.weights(awake), candidates)
        return Weights(recent, mlpol, lasting, candidates, awake, errors[:, -1])

    def update(
        self,
        given: Weights,
        inputs: Array,
        members: Array,
        usable: Array,
        y: Array,
        elapsed: float,
        weigh: Callable[[Array], Array] = np.ones_like,
    ) -> None:
        """`weigh` gives the row weights that stand for the loss at some predictions."""
        recent, mlpol, lasting = (weigh(np.sum(each * members, axis=1)) for each in given[:3])
        self.choice.update(
            np.einsum("rcm,rm->rc", given.candidates, members), given.awake, y, recent
        )
        self.mlpol.update(members, usable, y, mlpol)
        residuals = y[:, None] - members
        self.covariance = 0.5 ** (1 / MEMORY) * self.covariance + lasting @ outer_products(
            residuals
        )
        self.constant = local_weights(self.covariance, self.constant)[0]
        # Relative errors make the trees look for who is best, and not for where all are bad.
        errors = np.abs(residuals) + 1e-9
        self.errors.update(inputs, errors / errors.mean(axis=1, keepdims=True), elapsed)
