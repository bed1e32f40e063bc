"""Gradient boosting of extremely randomised trees."""

from collections.abc import Iterator
from itertools import islice
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from combiner.kernels.growing import random_tree
from combiner.kernels.trees import Tree, Trees, as_inputs, leaf_means
from combiner.losses import Loss
from combiner.objective import Objective
from combiner.seeds import draw_seed
from combiner.typing import Array
from combiner_plugins.options import weighted_rows

SHARE_OF_ROWS = 0.8
SHARE_OF_FEATURES = 0.8
SHALLOWEST = 3
MAX_HELD_OUT = 1000
# On a longer table, the rows held out are too few to be worth a second fit.
REFIT_BELOW = 8000


class RandomBoosting(RegressorMixin, BaseEstimator):
    """Boosted trees with random thresholds and random depths, which make the fit smooth.

    The number of trees is found on held-out rows. A short table is then fitted again, whole.

    Parameters
    ----------
    learning_rate : float, default=0.05
    max_trees : int, default=1500
    n_trees : int, optional
        Grows exactly so many, with no search.
    max_depth : int, default=9
        Each tree draws its depth from 3 up to this.
    cuts : int, default=3
        Random thresholds tried for each feature. More is nearer to ordinary boosting.
    loss : callable, optional
        Gives each row's loss(y, prediction). By default, the squared error.
    random_state : int or RandomState, optional
    """

    takes_encoding = True

    def __init__(
        self,
        *,
        learning_rate: float = 0.05,
        max_trees: int = 1500,
        n_trees: int | None = None,
        max_depth: int = 9,
        cuts: int = 3,
        loss: Any = None,
        random_state: Any = None,
    ) -> None:
        self.learning_rate = learning_rate
        self.max_trees = max_trees
        self.n_trees = n_trees
        self.max_depth = max_depth
        self.cuts = cuts
        self.loss = loss
        self.random_state = random_state

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> Self:
        """Fit on finite numeric X of shape (rows, features)."""
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        check_scalar(self.learning_rate, "learning_rate", Real, min_val=1e-4, max_val=1)
        for name in ("max_trees", "max_depth", "cuts"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        X, y, weights = weighted_rows(as_inputs(X), y, sample_weight)
        self.centre_, self.unit_ = np.average(y, weights=weights), y.std() or 1.0
        objective = Objective(self._loss(y), y, self.unit_, weights)
        if not objective.loss.is_squared:
            starts = np.quantile(y, np.linspace(0.02, 0.98, 25))
            totals = [objective.losses((y - start) / self.unit_).sum() for start in starts]
            self.centre_ = starts[np.argmin(totals)]
        data = X, (y - self.centre_) / self.unit_, objective
        random = np.random.default_rng(draw_seed(self.random_state))
        if self.n_trees is not None:
            check_scalar(self.n_trees, "n_trees", Integral, min_val=1)
        steps = [] if self.n_trees else self._stop_early(*data, random)
        if self.n_trees or len(y) < REFIT_BELOW:
            again = islice(
                self._boost(*data, np.arange(len(y)), random), self.n_trees or len(steps)
            )
            steps = [(tree, values) for tree, values, _ in again]
        trees, values = zip(*steps, strict=True)
        self.trees_ = Trees(list(trees), list(values), X.shape[1]).rounded()
        return self

    def settled(self) -> Self:
        """Return an unfitted copy that grows as many trees, and a few more for more rows."""
        return clone(self).set_params(n_trees=int(1.1 * len(self.trees_.roots)))  # type: ignore[no-any-return]

    def predict(self, X: Array) -> Array:
        check_is_fitted(self)
        return self.predict_unchecked(validate_data(self, X, dtype=np.float64, reset=False))

    def predict_unchecked(self, X: Array) -> Array:
        """Predict for a finite float array, without the checks that cost more than a row does."""
        return np.asarray(self.centre_ + self.unit_ * self.trees_(X)[:, 0])

    def _loss(self, y: Array) -> Loss:
        if self.loss is None or isinstance(self.loss, Loss):
            return self.loss or Loss()
        if not callable(self.loss):
            raise ValueError(f"loss must be a function of (y, prediction), not {self.loss!r}.")
        return Loss(self.loss, "loss").limited_for(y)

    def _stop_early(
        self, X: Array, y: Array, objective: Objective, random: np.random.Generator
    ) -> list[tuple[Tree, Array]]:
        """Boost on most of the rows, and return as many trees as suit the others."""
        held_out, rows = np.split(random.permutation(len(y)), [min(len(y) // 5, MAX_HELD_OUT)])
        # A fifth of a small table can favour no trees by chance, so some are always grown.
        fewest, least, best, steps = int(3 / self.learning_rate), np.inf, 0, []
        boosting = self._boost(X, y, objective, np.sort(rows), random)
        judged = objective.take(held_out)
        for tree, values, residuals in islice(boosting, self.max_trees):
            steps.append((tree, values))
            loss = judged.losses(residuals[held_out, 0]).sum()
            if loss + 1e-4 * abs(loss) < least:
                least, best = loss, len(steps)
            if len(steps) > 1.2 * best + fewest:
                break
        return steps[: max(int(1.1 * best), fewest)]

    def _boost(
        self, X: Array, y: Array, objective: Objective, rows: Array, random: np.random.Generator
    ) -> Iterator[tuple[Tree, Array, Array]]:
        """Yield each tree fitted on `rows`, its leaves' values, and the residuals of all rows."""
        columns, residuals = X.T.copy(), y[:, None].astype(np.float32)
        rows, shallowest = rows.astype(np.uint32), min(SHALLOWEST, self.max_depth)
        targets, weights, is_squared = residuals, objective.row_weights, objective.loss.is_squared
        while True:
            if not is_squared:  # The splits follow the slope, and each leaf takes a weighted mean.
                emphasis = objective.emphasis(residuals[:, 0])
                weights = objective.row_weights * emphasis
                targets = residuals * emphasis[:, None].astype(np.float32)
            tree = random_tree(
                columns,
                targets,
                rows,
                random,
                min_leaf=3,
                share_of_rows=SHARE_OF_ROWS,
                share_tried=SHARE_OF_FEATURES,
                max_depth=int(random.integers(shallowest, self.max_depth + 1)),
                cuts=self.cuts,
            )
            leaves = tree.leaves(X)
            values = leaf_means(leaves, rows, residuals, weights, len(tree.child), 1.0)
            values *= self.learning_rate
            residuals -= values.take(leaves, axis=0)
            yield tree, values, residuals
