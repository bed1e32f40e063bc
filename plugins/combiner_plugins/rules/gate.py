"""A gate: the direct way from any plugin's reliability scores to the weights."""

import numpy as np
from scipy.optimize import minimize

from combiner import Reference, Rows
from combiner.kernels.context import ScoreScaler
from combiner.scores import Scores
from combiner.typing import Array

MAX_NUMBERS = 60_000
PENALTY = 1.0


class Gate:
    """w = softmax(log(0.9 w0 + 0.1 / m) + a + scores . (b + D)), fitted to the blend's error.

    w0 are the global weights of the m members. All share b, and each has its own a and row of D.
    """

    def fit(self, reference: Reference, scores: Scores) -> Array:
        """Return the reference rows' held-out weights."""
        self.scaler, start = ScoreScaler(scores), reference.global_weights
        self.base = np.log(0.9 * start + 0.1 / len(start))
        design = self._design(reference.rows, scores)
        residuals = reference.bounded_residuals * np.sqrt(reference.row_weights)[:, None]
        residuals = residuals / (np.sqrt(np.mean((residuals @ start) ** 2)) + 1e-9)
        most = max(MAX_NUMBERS // design[0].size, 1000)

        def train(rows: Array) -> Array:
            rows = rows[:: 1 + len(rows) // most]
            return _train(design[rows], residuals[rows], self.base)

        self.slopes, slopes = reference.cross_fit(train)
        return _gate(design, slopes, self.base)

    def __call__(self, rows: Rows, scores: Scores) -> Array:
        return _gate(self._design(rows, scores), self.slopes, self.base)

    def _design(self, rows: Rows, scores: Scores) -> Array:
        scaled = self.scaler(rows, scores)
        return np.concatenate([np.ones((*scaled.shape[:2], 1)), scaled], axis=2)


def _gate(design: Array, slopes: Array, base: Array) -> Array:
    logits = base + np.einsum("...jk,...jk->...j", design, slopes)
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _train(design: Array, residuals: Array, base: Array) -> Array:
    """Return each member's slopes. The parameters are the shared ones, then the members' own."""
    rows, members, width = design.shape
    penalties = PENALTY * np.vstack([np.full(width, 0.1), np.ones((members, width))])

    def objective(flat: Array) -> tuple[float, Array]:
        parameters = flat.reshape(penalties.shape)
        weights = _gate(design, parameters[0] + parameters[1:], base)
        error = np.einsum("ij,ij->i", weights, residuals)[:, None]
        own = np.einsum("ij,ijk->jk", 2 * error * weights * (residuals - error), design)
        gradient = np.vstack([own.sum(axis=0), own]) + 2 * penalties * parameters
        return (
            np.sum(error**2) + np.sum(penalties * parameters**2)
        ) / rows, gradient.ravel() / rows

    start, options = np.zeros(penalties.size), {"maxiter": 20}
    result = minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
    parameters = result.x.reshape(penalties.shape)
    return np.asarray(parameters[0] + parameters[1:])
