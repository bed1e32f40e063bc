"""A tanh network of one hidden layer whose edges and units are chosen by Add-Del."""

from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from combiner.typing import Array
from combiner_plugins.batches import blocks
from combiner_plugins.models.add_del.moves import RETRAINING_STEPS, Moves
from combiner_plugins.models.add_del.options import COVARIANCES, check_options
from combiner_plugins.models.add_del.search import Phase, add_del
from combiner_plugins.models.add_del.subsamples import subsample_covariance
from combiner_plugins.models.add_del.training import Network, Trainer, forward, jacobian, kinds
from combiner_plugins.models.scaling import Scaling, compress

MAX_COLUMNS = 500
SEARCH_ROWS = 10_000  # Of a longer table, a sample picks the structure and all rows train it.
FIRST_STEPS = 32


class AddDelNetwork(RegressorMixin, BaseEstimator):
    """A sparse Bayesian neural network, pruned and regrown until its structure settles.

    Parameters
    ----------
    n_hidden : int, default=24
        The most hidden units.
    n_networks : int, default=1
        Networks from this many random starts are averaged.
    max_weights : int, default=300
        The cap on a network's weights: at least `3 * n_hidden + 1` and at most 1,000. A short
        table lowers it to a quarter of the rows, but not below `4 * n_hidden + 1`.
    complexity : float, default=0.6
        The price of a weight, in units of ln(max(n_rows, n_columns ** 3)) / 2.
    max_condition : float, default=inf
        Delete weights until Belsley's index is within this. It costs much accuracy.
    deletion : {"cost", "literal"}, default="cost"
        "literal" always deletes the largest variance proportion of the worst direction.
    covariance : {"hessian", "subsamples", "jackknife"} or None, default="hessian"
        The source of `covariances_`, which are most of a saved network. With None, the posterior
        standard deviation leaves out the uncertainty of the weights.
    n_subsamples : int, default=10
    max_cycles : int, default=5
    max_additions : int, default=12
        The most tries at adding a batch of edges or a unit, in all cycles together.
    tol : float, default=1e-3
        The least fall in the criterion that counts.
    random_state : int or RandomState, optional

    Attributes
    ----------
    weights_, structures_ : ndarray of shape (n_networks, n_hidden * (n_kept_columns + 2) + 1)
        Each unit's input edges, bias and output edge in turn, then the output's bias, and which
        of them are present. The inputs are the standardised columns `scaling_.columns_`.
    covariances_ : list of ndarray
        For each network, over the weights present.
    paths_ : list of dict
        Each network's search, as columns for `pandas.DataFrame`. `path_` is the first.
    n_weights_ : float
        The mean number of weights in a network.
    """

    def __init__(
        self,
        n_hidden: int = 24,
        *,
        n_networks: int = 1,
        max_weights: int = 300,
        complexity: float = 0.6,
        max_condition: float = np.inf,
        deletion: str = "cost",
        covariance: str | None = "hessian",
        n_subsamples: int = 10,
        max_cycles: int = 5,
        max_additions: int = 12,
        tol: float = 1e-3,
        random_state: Any = None,
    ) -> None:
        self.n_hidden = n_hidden
        self.n_networks = n_networks
        self.max_weights = max_weights
        self.complexity = complexity
        self.max_condition = max_condition
        self.deletion = deletion
        self.covariance = covariance
        self.n_subsamples = n_subsamples
        self.max_cycles = max_cycles
        self.max_additions = max_additions
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: Array, y: Array) -> Self:
        """Select and train the networks on finite numeric X of shape (n_rows, n_columns)."""
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        check_options(self, len(y), (*COVARIANCES, None))
        for name in ("n_hidden", "n_networks", "max_additions"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        if self.max_weights <= 3 * self.n_hidden:
            raise ValueError("A unit needs three weights: raise max_weights or lower n_hidden.")
        self.scaling_ = Scaling(MAX_COLUMNS).fit(X, y)
        # Single precision halves the cost of J'J, which is most of the work.
        inputs = self._inputs(X).astype(np.float32, order="C")
        target = self.scaling_.target(y).astype(np.float32).astype(float)
        # The best of many useless inputs gains about ln(n), so an edge must cost about as much.
        edge_cost = self.complexity * np.log(max(len(y), len(self.scaling_.columns_) ** 3)) / 2
        trainer = Trainer(inputs, target, edge_cost)
        random = check_random_state(self.random_state)
        searches = [self._search(trainer, random) for _ in range(self.n_networks)]
        networks = [network for network, _ in searches]
        self.paths_ = [path for _, path in searches]
        self.path_ = self.paths_[0]
        self.weights_ = np.array([network.weights for network in networks])
        self.structures_ = np.array([network.structure for network in networks])
        self.n_weights_ = float(self.structures_.sum(axis=1).mean())
        self.covariances_ = [self._covariance(trainer, n) for n in networks if self.covariance]
        self.noise_std_ = self.scaling_.y_scale_ * np.sqrt(np.mean([1 / n.beta for n in networks]))
        return self

    def predict(self, X: Array, return_std: bool = False) -> Array | tuple[Array, Array]:
        """Predict, with the posterior standard deviation of a new target if asked."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        if not return_std:
            return self.predict_unchecked(X)
        outputs = self._outputs(inputs := self._inputs(X))
        mean, variance = self.scaling_.restore(outputs.mean(axis=0)), outputs.var(axis=0)
        for weights, structure, covariance in zip(
            self.weights_, self.structures_, self.covariances_, strict=False
        ):
            for rows in blocks(len(mean)):
                slopes = jacobian(weights, np.flatnonzero(structure), inputs[:, rows])
                variance[rows] += (covariance @ slopes * slopes).sum(axis=0) / len(outputs)
        return mean, np.sqrt(self.noise_std_**2 + self.scaling_.y_scale_**2 * variance)

    def predict_unchecked(self, X: Array) -> Array:
        return self.scaling_.restore(self._outputs(self._inputs(X)).mean(axis=0))

    def _outputs(self, inputs: Array) -> Array:
        return np.array([forward(weights, inputs)[0] for weights in self.weights_])

    def _inputs(self, X: Array) -> Array:
        return np.vstack(
            [compress(self.scaling_.scores(X), self.scaling_.knee_).T, np.ones(len(X))]
        )

    def _search(
        self, trainer: Trainer, random: np.random.RandomState
    ) -> tuple[Network, dict[str, Any]]:
        n_rows = len(trainer.target)
        long = n_rows > SEARCH_ROWS
        moves = Moves(
            _on_rows(trainer, random.permutation(n_rows)[:SEARCH_ROWS]) if long else trainer,
            # With nearly as many weights as rows, the search would select on noise.
            max_weights=min(self.max_weights, max(n_rows // 4, 4 * self.n_hidden + 1)),
            max_condition=self.max_condition,
            literal=self.deletion == "literal",
            random=random,
            additions_left=self.max_additions,
        )
        phases = [
            Phase("del", moves.delete_edges, prunes=True),
            Phase("add", moves.add_edges),
            Phase("add unit", moves.add_unit),
        ]
        start = moves.first(self.n_hidden, FIRST_STEPS)
        best, path = add_del(start, phases, self.max_condition, self.max_cycles, self.tol)
        if long:
            best = trainer.train(best, best.structure, best.weights, RETRAINING_STEPS)
        return best, path

    def _covariance(self, trainer: Trainer, network: Network) -> Array:
        if self.covariance == "hessian":
            return network.covariance
        edges, residuals = np.flatnonzero(network.structure), trainer.residuals(network.weights)
        return subsample_covariance(
            lambda rows: _on_rows(trainer, rows).normal_equations(
                network.weights, edges, residuals[rows]
            ),
            network.weights[edges],
            network.alphas[kinds(edges, trainer.inputs)] / network.beta,
            self.n_subsamples,
            jackknife=self.covariance == "jackknife",
        )


def _on_rows(trainer: Trainer, rows: Array | slice) -> Trainer:
    inputs = np.ascontiguousarray(trainer.inputs[:, rows])
    return replace(trainer, inputs=inputs, target=trainer.target[rows])
