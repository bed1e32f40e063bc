"""The moves that change a network's structure, scored by rank-one formulas and not by refits."""

from dataclasses import dataclass

import numpy as np

from combiner.typing import Array
from combiner_plugins.models.add_del.belsley import choose_deletion
from combiner_plugins.models.add_del.training import (
    INPUT,
    OUTPUT,
    Network,
    Trainer,
    by_unit,
    forward,
    jacobian,
    kinds,
)

RETRAINING_STEPS = 5
UNIT_CANDIDATES, UNIT_INPUTS = 64, 4
EDGE_CANDIDATES = 150


@dataclass
class Moves:
    """Proposes and trains a network's neighbours. Additions are rationed, so the search ends."""

    trainer: Trainer
    max_weights: int
    max_condition: float
    literal: bool
    random: np.random.RandomState
    additions_left: int

    def first(self, n_units: int, n_steps: int) -> Network:
        """Train a dense network or, if that is past the cap, one with likely edges drawn."""
        inputs = self.trainer.inputs
        structure = np.ones(n_units * (len(inputs) + 1) + 1, dtype=bool)
        fan_in = min((self.max_weights - 1) // n_units - 2, len(inputs) - 1)
        by_unit(structure, inputs)[:, :-2] = self._draw_inputs(n_units, fan_in)
        weights = self.random.normal(0, 0.3, len(structure))
        by_unit(weights, inputs)[:, :-2] *= 1.7 / np.sqrt(fan_in)
        return self.trainer.start(structure, weights, n_steps)

    def delete_edges(self, network: Network) -> Network | None:
        """Delete the cheapest edges, up to a fifth of them, or one that Belsley's table blames."""
        forced = self.literal or network.condition > self.max_condition
        batch = self._deletions(network, forced)
        while batch:
            structure = network.structure.copy()
            structure[[edge for edge, _ in batch]] = False
            # The compensating shift is linear, and far from a minimum it can do harm.
            starts = [self._drop_idle_units(structure, w) for w in (network.weights, batch[-1][1])]
            start = min(starts, key=lambda pair: np.sum(self.trainer.residuals(pair[1]) ** 2))
            if forced:
                return self.trainer.train(network, *start, RETRAINING_STEPS)
            if (pruned := self._if_better(network, *start)) is not None:
                return pruned
            batch = batch[: len(batch) // 3]
        return None

    def add_edges(self, network: Network) -> Network | None:
        """Add the edges whose gain exceeds their cost, at most one to a unit."""
        inputs, residuals = self.trainer.inputs, self.trainer.residuals(network.weights)
        structure = network.structure.copy()
        present = by_unit(structure, inputs)
        absent = np.flatnonzero(~present & present[:, -1:])
        room = self.max_weights - structure.sum()
        if not len(absent) or room < 1 or not self.additions_left:
            return None
        # The exact gain needs a product with the Jacobian, so a rough one makes a shortlist.
        slopes = 1 - forward(network.weights, inputs)[1] ** 2
        pulls = ((slopes * residuals.astype(inputs.dtype)) @ inputs.T) ** 2
        pulls /= slopes**2 @ inputs.T**2 + 1e-12
        promise = pulls[np.divmod(absent, len(inputs) + 1)]
        absent = np.sort(absent[np.argsort(-promise)[:EDGE_CANDIDATES]])
        gains = self._gains(
            network, jacobian(network.weights, absent, inputs), network.alphas[INPUT]
        )
        ranked = absent[np.argsort(-gains)[: np.sum(gains > self.trainer.edge_cost)]]
        # The gains of one unit's edges overlap, so each unit takes its best alone.
        firsts = np.sort(np.unique(ranked // (len(inputs) + 1), return_index=True)[1])
        if not len(firsts):
            return None
        structure[ranked[firsts][:room]] = True
        self.additions_left -= 1
        return self._if_better(network, structure, network.weights)

    def add_unit(self, network: Network) -> Network | None:
        """Add the best of some random sparse units, whole: no one edge of it has a gradient."""
        inputs = self.trainer.inputs
        structure, weights = network.structure.copy(), network.weights.copy()
        vacant = np.flatnonzero(~by_unit(structure, inputs)[:, -1])
        fan_in = min(UNIT_INPUTS, len(inputs) - 1, self.max_weights - structure.sum() - 2)
        if not len(vacant) or fan_in < 1 or not self.additions_left:
            return None
        in_use = abs(by_unit(weights, inputs)[:, :-2]).max(axis=0)
        drawn = self._draw_inputs(UNIT_CANDIDATES, fan_in, in_use / (in_use.sum() + 1e-12))
        drawn = np.column_stack([drawn, np.ones(UNIT_CANDIDATES, dtype=bool)])
        candidates = self.random.normal(size=drawn.shape) * drawn
        activations = np.tanh(candidates.astype(inputs.dtype) @ inputs)
        best = self._gains(network, activations, network.alphas[OUTPUT]).argmax()
        by_unit(structure, inputs)[vacant[0]] = np.append(drawn[best], True)
        by_unit(weights, inputs)[vacant[0]] = np.append(candidates[best], 0)
        self.additions_left -= 1
        return self._if_better(network, structure, weights)

    def _deletions(self, network: Network, forced: bool) -> list[tuple[int, Array]]:
        """List edges to delete in turn, each with the weights that make up for the loss so far."""
        edges = np.flatnonzero(network.structure)
        weights, covariance = network.weights, network.covariance.copy()
        # A unit's output edge stays until the unit has no inputs, and then the unit goes whole.
        free = kinds(edges, self.trainer.inputs) != OUTPUT
        free[-1] = False
        batch = []
        for _ in range(min(int(free.sum()), 1 if forced else max(len(edges) // 5, 1))):
            costs = np.full(len(edges), np.inf)
            np.divide(weights[edges] ** 2, 2 * covariance.diagonal(), out=costs, where=free)
            j = int(costs.argmin())
            if forced:
                j = choose_deletion(network.precision, costs, self.literal)
            elif costs[j] > self.trainer.edge_cost:
                break
            shift, weights = covariance[j] / covariance[j, j], weights.copy()
            weights[edges] -= shift * weights[edges[j]]
            covariance -= np.outer(shift, covariance[j])
            free[j] = False
            batch.append((edges[j], weights))
        return batch

    def _gains(self, network: Network, columns: Array, alpha: float) -> Array:
        """Return the fall in S, q^2 / 2s, from each new column of the Jacobian."""
        edges = np.flatnonzero(network.structure)
        derivatives = jacobian(network.weights, edges, self.trainer.inputs)
        overlap = network.beta * (columns @ derivatives.T).astype(float)
        novelty = network.beta * (columns**2).sum(axis=1, dtype=float)
        novelty -= (overlap @ network.covariance * overlap).sum(axis=1)
        pull = network.beta * (columns @ self.trainer.residuals(network.weights))
        return np.asarray(pull**2 / (2 * (np.maximum(novelty, 0) + alpha)))

    def _if_better(self, network: Network, structure: Array, weights: Array) -> Network | None:
        trained = self.trainer.train(network, structure, weights, RETRAINING_STEPS)
        return trained if trained.criterion < network.criterion else None

    def _draw_inputs(self, n_units: int, fan_in: int, favour: Array | float = 0) -> Array:
        """Draw each unit's inputs without replacement, favouring those correlated with y."""
        target = self.trainer.target
        odds = abs(self.trainer.inputs[:-1] @ target) / len(target) + 0.05
        odds = odds / odds.sum() + favour
        waits = self.random.exponential(size=(n_units, len(odds))) / odds
        return np.asarray(waits.argsort(axis=1).argsort(axis=1) < fan_in)

    def _drop_idle_units(self, structure: Array, weights: Array) -> tuple[Array, Array]:
        """Fold each unit without inputs, which is a constant, into the output's bias."""
        structure, weights = structure.copy(), weights * structure
        present, units = (by_unit(flat, self.trainer.inputs) for flat in (structure, weights))
        idle = ~present[:, :-2].any(axis=1)
        weights[-1] += units[idle, -1] @ np.tanh(units[idle, -2])
        present[idle], units[idle] = False, 0
        return structure, weights
