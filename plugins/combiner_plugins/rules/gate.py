"""Gates: weights as a softmax of a linear function, fitted to the blend's squared error."""

import numpy as np
from scipy.optimize import minimize

from combiner import Reference, Rows
from combiner.kernels.context import ScoreScaler
from combiner.scores import Scores
from combiner.typing import Array

MAX_NUMBERS = 15_000
MAX_FEATURES = 100
PENALTY = 1.0
SHARED_PENALTY = 0.1
STEPS = 20


class Gate:
    """w = softmax(log(0.9 w0 + 0.1 / m) + a + clues . (b + D)), for m members' global weights w0.

    All members share b, and each has its own a and row of D. Arrays hold the rows last, where
    NumPy sums over a few members fastest.
    """

    doubts = (4.0,)

    def clues(self, rows: Rows, scores: Scores) -> Array:
        """Return an array of shape (members or 1, clues, rows)."""
        raise NotImplementedError

    def fit(self, reference: Reference, scores: Scores) -> list[Array]:
        """Return the one candidate that a gate offers: the reference rows' held-out weights."""
        start, clues = reference.global_weights, self.clues(reference.rows, scores)
        self.base = _base(start)
        residuals = reference.bounded_residuals.T * np.sqrt(reference.row_weights)
        residuals = residuals / (np.sqrt(np.mean((start @ residuals) ** 2)) + 1e-9)

        def train(rows: Array, base: Array) -> Array:
            rows = rows[:: 1 + len(rows) // max(MAX_NUMBERS // len(start), 2000)]
            return _train(clues.take(rows, axis=2), residuals.take(rows, axis=1), base)

        self.parameters = train(np.arange(len(reference)), self.base)
        weights = np.empty_like(residuals)
        for seen, unseen in reference.splits():
            base = _base(reference.held_out_global_weights[unseen[0]])
            weights[:, unseen] = _gate(clues[:, :, unseen], train(seen, base), base)
        return [weights.T]

    def __call__(self, rows: Rows, scores: Scores, shares: Array) -> Array:
        return shares * _gate(self.clues(rows, scores), self.parameters, self.base).T


class ScoreGate(Gate):
    """The direct way from any plugin's reliability scores to the weights."""

    def __init__(self, scores: Scores) -> None:
        self.scaler = ScoreScaler(scores)

    def clues(self, rows: Rows, scores: Scores) -> Array:
        return self.scaler(rows, scores).transpose(1, 2, 0)


class FeatureGate(Gate):
    """Draws the slanted borders between members' regions that trees can only approach in steps."""

    def clues(self, rows: Rows, scores: Scores) -> Array:
        return rows.features[:, :MAX_FEATURES].clip(-4, 4).T[None]


def _base(weights: Array) -> Array:
    return np.asarray(np.log(0.9 * weights + 0.1 / len(weights)))


def _gate(clues: Array, parameters: Array, base: Array) -> Array:
    """Return weights of shape (members, rows). Each row of parameters is a, then b + D."""
    slopes = parameters[:, 1:]
    logits = slopes @ clues[0] if len(clues) == 1 else np.einsum("jk,jki->ji", slopes, clues)
    logits += (base + parameters[:, 0])[:, None]
    weights = np.exp(np.maximum(logits - logits.max(axis=0), -50))
    return np.asarray(weights / weights.sum(axis=0))


def _train(clues: Array, residuals: Array, base: Array) -> Array:
    members, rows = residuals.shape
    shape = (1 + members, 1 + clues.shape[1])
    penalties = np.append(SHARED_PENALTY, np.full(members, PENALTY))[:, None]

    def objective(flat: Array) -> tuple[float, Array]:
        parameters = flat.reshape(shape)  # the shared row, then each member's own
        weights = _gate(clues, parameters[0] + parameters[1:], base)
        error = (weights * residuals).sum(axis=0)
        push = 2 * error * weights * (residuals - error)
        by_clue = push @ clues[0].T if len(clues) == 1 else np.einsum("ji,jki->jk", push, clues)
        own = np.column_stack([push.sum(axis=1), by_clue])
        gradient = np.vstack([own.sum(axis=0), own]) + 2 * penalties * parameters
        return (error @ error + np.sum(penalties * parameters**2)) / rows, gradient.ravel() / rows

    start, options = np.zeros(np.prod(shape)), {"maxiter": STEPS}
    result = minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
    parameters = result.x.reshape(shape)
    return np.asarray(parameters[0] + parameters[1:])
