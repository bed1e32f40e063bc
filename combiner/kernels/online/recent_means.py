"""Exponentially weighted means that are local in the inputs as well as in time."""

from functools import partial

import numpy as np

from combiner.kernels.compiling import compiled
from combiner.kernels.growing import random_tree
from combiner.kernels.trees import Trees, as_inputs
from combiner.typing import Array

WINDOW = 6000
LONGEST_WAIT = 50
FEWEST_IN_SPAN, LEAVES_IN_SPAN = 200, 8
# Indicators split off one level at a time, so telling many series apart takes a deep tree.
MAX_DEPTH = 120


class RecentMeans:
    """Fading means of per-row values, in the leaves of a forest that is regrown as rows arrive.

    Parameters
    ----------
    width : int
        The number of values a row.
    half_lives : tuple of float
        In steps.
    n_trees : int
        With none, every row is near every other.
    min_leaf : int or None
        With None, a leaf holds about one series, such as a station or an hour of the day.
    guides : int, optional
        The trees separate this many of the first values. By default, all.
    span : int, optional
        The trees are grown often, on the rows of so many latest steps, and have a few large leaves.
        They then find a region soon after it has changed. By default, they use the whole window.
    prior : float
        The default counts as this many rows in each leaf.
    """

    def __init__(
        self,
        width: int,
        half_lives: tuple[float, ...],
        *,
        n_trees: int = 16,
        min_leaf: int | None = 5,
        guides: int | None = None,
        span: int | None = None,
        prior: float = 0.5,
    ) -> None:
        self.keep = 0.5 ** (1 / np.array(half_lives))
        self.n_trees, self.min_leaf, self.guides, self.prior = n_trees, min_leaf, guides, prior
        self.span = span
        self.trees: Trees | None = None
        self.sums = np.zeros((1, len(half_lives), width + 1))  # the last column counts the rows
        self.inputs, self.values = np.zeros((0, 0), np.float32), np.zeros((0, width))
        self.ages, self.steps, self.due = np.zeros(0), 0, 2

    def means(self, inputs: Array, default: Array | float = 0.0) -> Array:
        """Return shape (rows, half-lives, width). `default` broadcasts to (rows, width)."""
        default = np.zeros((len(inputs), self.values.shape[1])) + default
        return np.asarray(_shrunk_means(self.sums, self._leaves(inputs), default, self.prior))

    def update(self, inputs: Array, values: Array, elapsed: float = 1.0) -> None:
        """Add the finite values of one step's rows, `elapsed` steps after the last."""
        self.sums *= (self.keep**elapsed)[:, None]
        _add(self.sums, self._leaves(inputs), values, np.ones((len(values), len(self.keep))))
        if not self.n_trees or not inputs.shape[1]:
            return
        earlier = self.inputs.reshape(-1, inputs.shape[1])
        self.inputs = np.vstack([earlier, as_inputs(inputs)])[-WINDOW:]
        self.values = np.vstack([self.values, values])[-WINDOW:]
        self.ages = np.append(self.ages + elapsed, np.zeros(len(values)))[-WINDOW:]
        self.steps += 1
        if self.steps >= self.due:
            self._regrow()
            wait = self.span // 4 if self.span else LONGEST_WAIT
            self.due = self.steps + min(1 + self.steps // 3, wait)

    def _leaves(self, inputs: Array) -> Array:
        """Return where each row's leaves lie in `sums`, in shape (trees, rows)."""
        if self.trees is None:
            return np.zeros((1, len(inputs)), np.int64)
        return np.asarray(self.trees.values[self.trees.leaves(inputs), 0], dtype=np.int64)

    def _regrow(self) -> None:
        columns, min_leaf = self.inputs.T.copy(), self.min_leaf
        if min_leaf is None:
            columns[~_names_series(self.inputs, self.ages)] = 0
            min_leaf = max(1, int(0.6 * len(np.unique(self.ages))))
        targets = self.values[:, : self.guides]
        targets = as_inputs(targets / (targets.std() or 1.0))
        random, rows, tried = np.random.default_rng(self.steps), np.arange(len(targets)), 0.5
        if self.span:
            rows = rows[-max(int(np.sum(self.ages < self.span)), FEWEST_IN_SPAN) :]
            min_leaf, tried = max(min_leaf, len(rows) // LEAVES_IN_SPAN), 1.0
        grow = partial(
            random_tree, min_leaf=min_leaf, share_tried=tried, max_depth=MAX_DEPTH, cuts=3
        )
        trees = [grow(columns, targets, rows, random) for _ in range(self.n_trees)]
        # Each leaf stores its place in `sums`.
        is_leaf = np.concatenate([np.isinf(tree.threshold) for tree in trees])
        self.trees = Trees(trees, [np.cumsum(is_leaf)[:, None] - 1], len(columns))
        self.sums = np.zeros((is_leaf.sum(), *self.sums.shape[1:]))
        _add(self.sums, self._leaves(self.inputs), self.values, self.keep ** self.ages[:, None])


def _names_series(inputs: Array, ages: Array) -> Array:
    """Mark the inputs whose variance lies within steps, as a station's does. Failing any, all."""
    _, step, counts = np.unique(ages, return_inverse=True, return_counts=True)
    step_means = np.array([np.bincount(step, column) / counts for column in inputs.T])
    within = step_means[:, step].var(axis=1) < 0.1 * inputs.var(axis=0, dtype=float) - 1e-12
    return np.asarray(within | ~within.any())


@compiled(nogil=True, boundscheck=True)
def _add(sums: Array, leaves: Array, values: Array, weights: Array) -> None:
    for tree in range(len(leaves)):
        for row in range(len(values)):
            for rate in range(sums.shape[1]):
                total, weight = sums[leaves[tree, row], rate], weights[row, rate]
                total[-1] += weight
                for column in range(values.shape[1]):
                    total[column] += weight * values[row, column]


@compiled(nogil=True, boundscheck=True)
def _shrunk_means(sums: Array, leaves: Array, default: Array, prior: float) -> Array:
    means = np.zeros((len(default), sums.shape[1], default.shape[1]))
    for tree in range(len(leaves)):
        for row in range(len(default)):
            for rate in range(sums.shape[1]):
                total = sums[leaves[tree, row], rate]
                share = 1 / ((total[-1] + prior) * len(leaves))
                for column in range(default.shape[1]):
                    means[row, rate, column] += share * (
                        total[column] + prior * default[row, column]
                    )
    return means
