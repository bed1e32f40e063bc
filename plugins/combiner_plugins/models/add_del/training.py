"""A sparse tanh network, and its training by Levenberg-Marquardt under a Gaussian prior.

With n inputs, each unit owns n + 2 consecutive weights: its input edges, its bias and its
output edge. The last weight of all is the output's bias. `inputs` has one row for each input
and a last row of ones, so that the Jacobian is gathered from contiguous rows.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from combiner.typing import Array
from combiner_plugins.batches import blocks
from combiner_plugins.models.add_del.belsley import condition_index

INPUT, BIAS, OUTPUT = range(3)  # Each kind of weight has its own prior precision.
# Each alpha is estimated as if this many more weights, of this sum of squares, had been seen.
PRIOR_COUNT, PRIOR_SQUARES = 10, 3
CONVERGED = 0.05  # The fall in S, in nats, below which training stops.


def by_unit(weights: Array, inputs: Array) -> Array:
    """View a flat vector of weights, or a structure, with one row for each unit."""
    return weights[:-1].reshape(-1, len(inputs) + 1)


def kinds(edges: Array, inputs: Array) -> Array:
    """Tell the kind of each edge. The output's bias, always the last, counts as a bias."""
    kind = np.maximum(edges % (len(inputs) + 1) - len(inputs) + 2, INPUT)
    kind[-1] = BIAS
    return np.asarray(kind)


def forward(weights: Array, inputs: Array) -> tuple[Array, Array]:
    """Return the network's output and its units' activations."""
    weights = weights.astype(inputs.dtype)
    units = by_unit(weights, inputs)
    activations = np.tanh(units[:, :-1] @ inputs)
    return units[:, -1] @ activations + weights[-1], activations


def jacobian(weights: Array, edges: Array, inputs: Array) -> Array:
    """Return the output's derivatives by the given weights, of shape (n_edges, n_rows)."""
    activations = forward(weights, inputs)[1]
    slopes = by_unit(weights, inputs)[:, -1:].astype(inputs.dtype) * (1 - activations**2)
    unit, source = np.divmod(edges, len(inputs) + 1)
    derivatives = inputs.take(source, axis=0, mode="clip")
    bounds = np.searchsorted(unit, np.arange(len(slopes) + 1))
    for slope, start, stop in zip(slopes, bounds, bounds[1:], strict=False):
        derivatives[start:stop] *= slope
    outputs = source == len(inputs)
    derivatives[outputs] = activations[unit[outputs]]
    derivatives[bounds[-1] :] = 1
    return derivatives


@dataclass(frozen=True)
class Network:
    """Weights on a structure, with the hyperparameters and the curvature that go with them."""

    structure: Array
    weights: Array
    alphas: Array
    beta: float
    damping: float
    criterion: float
    precision: Array  # H = beta J'J + A, over the edges present.
    covariance: Array  # V, its inverse.

    @cached_property
    def condition(self) -> float:
        return condition_index(self.precision)


@dataclass(frozen=True)
class Trainer:
    """Minimises S(w) = w'Aw / 2 + beta |y - f(w)|^2 / 2 while re-estimating A and beta."""

    inputs: Array
    target: Array
    edge_cost: float

    def residuals(self, weights: Array) -> Array:
        """Return y - f(w)."""
        return np.asarray(self.target - forward(weights, self.inputs)[0])

    def start(self, structure: Array, weights: Array, n_steps: int) -> Network:
        """Train from random weights, at first with the prior held, lest it flatten them."""
        nothing = np.empty((0, 0))
        blank = Network(structure, weights, np.ones(3), 10.0, 0.1, np.inf, nothing, nothing)
        held = self.train(blank, structure, weights, n_steps // 4, estimate=False)
        return self.train(held, structure, held.weights, n_steps - n_steps // 4)

    def train(
        self, parent: Network, structure: Array, weights: Array, n_steps: int, estimate: bool = True
    ) -> Network:
        """Train the weights of a structure, starting from the parent's hyperparameters."""
        edges, n_rows = np.flatnonzero(structure), len(self.target)
        kind, weights = kinds(edges, self.inputs), weights * structure
        alphas, beta, damping = parent.alphas, parent.beta, min(parent.damping, 0.1)
        residuals = self.residuals(weights)
        gram, moment = self.normal_equations(weights, edges, residuals)
        for step in range(n_steps):
            prior = alphas[kind]
            before = _error(weights[edges], prior, residuals, beta)
            for _ in range(8):
                trial = weights.copy()
                factor = _factor(beta * gram + np.diag(prior + damping * beta * n_rows))
                descent = beta * moment - prior * weights[edges]
                trial[edges] += linalg.lapack.dpotrs(factor, descent, lower=True)[0]
                trial_residuals = self.residuals(trial)
                if (gain := before - _error(trial[edges], prior, trial_residuals, beta)) > 0:
                    weights, residuals, damping = trial, trial_residuals, max(damping / 3, 1e-12)
                    gram, moment = self.normal_equations(weights, edges, residuals)
                    break
                damping *= 4
            if estimate and step % 2:
                # gamma: how far the data rather than the prior determine each weight.
                gamma = 1 - prior * _inverse(beta * gram + np.diag(prior)).diagonal()
                gamma = gamma.clip(0, 1)  # or rounding could make a prior's precision negative
                sizes = np.bincount(kind, weights[edges] ** 2, 3)
                alphas = (np.bincount(kind, gamma, 3) + PRIOR_COUNT) / (sizes + PRIOR_SQUARES)
                beta = max(n_rows - gamma.sum(), 1) / (residuals @ residuals + 1e-10 * n_rows)
            if gain < CONVERGED and step >= 2:
                break
        precision = beta * gram + np.diag(alphas[kind])
        error = _error(weights[edges], alphas[kind], residuals, beta)
        criterion = error - n_rows * np.log(beta) / 2 + self.edge_cost * len(edges)
        return Network(
            structure, weights, alphas, beta, damping, criterion, precision, _inverse(precision)
        )

    def normal_equations(
        self, weights: Array, edges: Array, residuals: Array
    ) -> tuple[Array, Array]:
        """Return J'J and J'r."""
        gram, moment = np.zeros((len(edges), len(edges))), np.zeros(len(edges))
        for rows in blocks(len(residuals)):
            derivatives = jacobian(weights, edges, self.inputs[:, rows])
            gram += derivatives @ derivatives.T
            moment += derivatives @ residuals[rows].astype(derivatives.dtype)
        # Lifting the diagonal past the rounding error keeps the matrix positive definite.
        gram[np.diag_indices_from(gram)] *= 1 + 10 * np.finfo(self.inputs.dtype).eps
        return gram, moment


def _error(weights: Array, prior: Array, residuals: Array, beta: float) -> float:
    return float(prior @ weights**2 + beta * residuals @ residuals) / 2


def _factor(matrix: Array) -> Array:
    """Return the Cholesky factor, lifting the diagonal further where rounding calls for it."""
    for lift in (0, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1):
        lifted = matrix + np.diag(lift * matrix.diagonal()) if lift else matrix
        factor, failed = linalg.lapack.dpotrf(lifted.T, lower=True)
        if not failed:
            return np.asarray(factor)
    raise np.linalg.LinAlgError("The network's Hessian is not positive definite.")


def _inverse(matrix: Array) -> Array:
    root = linalg.lapack.dtrtri(_factor(matrix), lower=True)[0]
    return np.asarray(root.T @ root)
