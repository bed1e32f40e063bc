"""Gates: weights as a softmax of a linear function, fitted to the blend's loss."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from sklearn.base import BaseEstimator

from combiner import Reference, Rows
from combiner.objective import Objective
from combiner.scores import Scores
from combiner.typing import Array

MAX_NUMBERS = 15_000
PENALTY = 1.0
SHARED_PENALTY = 0.1
STEPS = 20


class Gate(BaseEstimator):
    """w = softmax(log(0.9 w0 + 0.1 / m) + a + x . (b + D)), for m members' global weights w0.

    x holds the covariates. All members share b, and each has its own a and row of D. Arrays hold
    the rows last, where NumPy sums over a few members fastest.
    """

    thresholds = (4.0,)

    def covariates(self, rows: Rows, scores: Scores) -> Array:
        """Return an array of shape (members or 1, covariates, rows)."""
        raise NotImplementedError

    def fit_weights(self, reference: Reference, scores: Scores) -> list[Array]:
        """Return the one candidate that a gate offers: the reference rows' held-out weights."""
        start, covariates = reference.global_weights, self.covariates(reference.rows, scores)
        self.base_ = _base(start)
        residuals, objective = reference.member_residuals.T, reference.objective
        # The penalties are set against a mean loss of 1.
        size = np.abs(objective.losses(start @ residuals)).mean() + 1e-18
        objective = replace(objective, row_weights=objective.row_weights / size)

        def train(rows: Array, base: Array) -> Array:
            rows = rows[:: 1 + len(rows) // max(MAX_NUMBERS // len(start), 2000)]
            known = covariates.take(rows, axis=2), residuals.take(rows, axis=1)
            return _train(*known, base, objective.take(rows))

        self.parameters_ = train(np.arange(len(reference)), self.base_)
        weights = np.empty_like(residuals)
        for seen, unseen in reference.splits():
            base = _base(reference.held_out_global_weights[unseen[0]])
            weights[:, unseen] = _gate(covariates[:, :, unseen], train(seen, base), base)
        return [weights.T]

    def weights(self, rows: Rows, scores: Scores, shares: Array) -> Array:
        return shares * _gate(self.covariates(rows, scores), self.parameters_, self.base_).T


class ScoreGate(Gate):
    """The direct way from any plugin's reliability scores to the weights."""

    def covariates(self, rows: Rows, scores: Scores) -> Array:
        return scores.scaled.transpose(1, 2, 0)


class FeatureGate(Gate):
    """Draws the slanted borders between members' regions that trees can only approach in steps."""

    def __init__(self, max_features: int = 100) -> None:
        self.max_features = max_features

    def covariates(self, rows: Rows, scores: Scores) -> Array:
        return rows.features[:, : self.max_features].clip(-4, 4).T[None]


def _base(weights: Array) -> Array:
    return np.asarray(np.log(0.9 * weights + 0.1 / len(weights)))


def _gate(covariates: Array, parameters: Array, base: Array) -> Array:
    """Return weights of shape (members, rows). Each row of parameters is a, then b + D."""
    slopes = parameters[:, 1:]
    logits = (
        slopes @ covariates[0]
        if len(covariates) == 1
        else np.einsum("jk,jki->ji", slopes, covariates)
    )
    logits += (base + parameters[:, 0])[:, None]
    weights = np.exp(np.maximum(logits - logits.max(axis=0), -50))
    return np.asarray(weights / weights.sum(axis=0))


def _train(covariates: Array, residuals: Array, base: Array, objective: Objective) -> Array:
    shape = (1 + len(residuals), 1 + covariates.shape[1])
    result = minimize(
        penalised_error,
        np.zeros(np.prod(shape)),
        args=(covariates, residuals, base, objective),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": STEPS},
    )
    parameters = result.x.reshape(shape)
    return np.asarray(parameters[0] + parameters[1:])


def penalised_error(
    flat: Array, covariates: Array, residuals: Array, base: Array, objective: Objective
) -> tuple[float, Array]:
    """Return the loss and its gradient. `flat` holds the shared row, then each member's own."""
    members, rows = residuals.shape
    parameters = flat.reshape(1 + members, -1)
    penalties = np.append(SHARED_PENALTY, np.full(members, PENALTY))[:, None]
    weights = _gate(covariates, parameters[0] + parameters[1:], base)
    error = (weights * residuals).sum(axis=0)
    push = objective.slopes(error) * weights * (residuals - error)
    shared = len(covariates) == 1
    slopes = push @ covariates[0].T if shared else np.einsum("ji,jki->jk", push, covariates)
    own = np.column_stack([push.sum(axis=1), slopes])
    gradient = np.vstack([own.sum(axis=0), own]) + 2 * penalties * parameters
    loss = objective.losses(error).sum() + np.sum(penalties * parameters**2)
    return loss / rows, gradient.ravel() / rows
