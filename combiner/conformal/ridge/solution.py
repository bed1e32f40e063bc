"""A ridge fit that knows how one more row would change it."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from combiner.typing import Array

# Differences below this share of the targets' spread are rounding, and count as ties.
ROUNDING = 1e-11
EVERY_ROW = slice(None)


class Queries(NamedTuple):
    """What the closed forms need to know of new rows z."""

    prediction: Array
    direction: Array  # M^-1 z, so that c = design @ direction
    leverage: Array  # g

    def take(self, rows: Array | slice) -> "Queries":
        return Queries(self.prediction[rows], self.direction[rows], self.leverage[rows])


class RidgeSolution:
    """Ridge regression with an unpenalised intercept, its residuals and its leverages."""

    def __init__(self, X: Array, y: Array, alpha: float, fit_intercept: bool) -> None:
        self.alpha, self.fit_intercept = alpha, fit_intercept
        # A free intercept absorbs any shift, so centring changes nothing but the rounding.
        self.x_offset = X.mean(axis=0) * fit_intercept
        self.y_offset = float(y.mean()) * fit_intercept
        self.design, self.targets = self._design(X), y - self.y_offset
        self._solve()

    def queries(self, X: Array) -> Queries:
        """Return the prediction, direction and leverage of each row."""
        design = self._design(X)
        whitened = design.dot(self.root)
        leverage = np.vecdot(whitened, whitened)
        return Queries(design.dot(self.coef) + self.y_offset, whitened.dot(self.root.T), leverage)

    def lines(
        self, queries: Queries, deleted: bool, rows: Array | slice = EVERY_ROW
    ) -> tuple[Array, Array]:
        """Return a and b, each (queries, rows): row i scores a_i - b_i t, the query t."""
        influence = queries.direction @ self.design[rows].T
        if not deleted:
            return self.residuals[None, rows], influence
        scale = deleted_scale(queries.leverage[:, None], self.leverages[rows], influence)
        return self.residuals[rows] / scale, influence / scale

    def add(self, X: Array, y: Array) -> None:
        """Learn more rows, in O(nd) a row."""
        design, targets = self._design(X), y - self.y_offset
        n_before = len(self.targets)
        self.design = np.concatenate([self.design, design])
        self.targets = np.concatenate([self.targets, targets])
        # Solving afresh whenever the rows have doubled costs little and stops any drift.
        if len(y) > design.shape[1] or len(self.targets) >= 2 * self.n_solved:
            self._solve()
        else:
            for row in range(n_before, len(self.targets)):
                self._update(row)

    def _design(self, X: Array) -> Array:
        design = np.empty((len(X), X.shape[1] + self.fit_intercept))
        design[:, -1] = 1  # overwritten where there is no intercept
        np.subtract(X, self.x_offset, out=design[:, : X.shape[1]])
        return design

    def _solve(self) -> None:
        # QR of the stacked problem: unlike Z'Z, it does not square the condition number.
        n_columns = self.design.shape[1]
        penalty = np.sqrt(self.alpha) * np.eye(len(self.x_offset), n_columns + 1)
        stacked = np.vstack([np.column_stack([self.design, self.targets]), penalty])
        upper = np.asarray(np.linalg.qr(stacked, mode="r"))[:n_columns]
        if (np.abs(upper.diagonal()) <= 1e-13 * np.linalg.norm(upper[:, :-1], axis=0)).any():
            raise ValueError(
                f"With alpha={self.alpha} the fit is not unique: the columns are collinear, or "
                f"outnumber the rows (n_samples={len(self.targets)}). Raise alpha."
            )
        self.root = solve_triangular(upper[:, :-1], np.eye(n_columns))  # M^-1 = root root'
        self.coef = self.root @ upper[:, -1]
        self.residuals = self.targets - self.design @ self.coef
        whitened = self.design @ self.root
        self.leverages = np.vecdot(whitened, whitened)
        self.n_solved = len(self.targets)
        spread = np.abs(self.targets).mean()
        self.tolerance = float(ROUNDING * spread + 4 * np.spacing(abs(self.y_offset)))

    def _update(self, row: int) -> None:
        # A step is mostly call overhead, which `dot` and plain floats keep low.
        point = self.design[row]
        whitened = point.dot(self.root)
        direction = self.root.dot(whitened)
        growth = 1 + float(whitened.dot(whitened))
        influence = self.design[:row].dot(direction)
        residual = float(self.targets[row] - point.dot(self.coef)) / growth
        self.coef = self.coef + residual * direction
        residuals, leverages = np.empty((2, row + 1))
        np.subtract(self.residuals, residual * influence, out=residuals[:row])
        np.subtract(self.leverages, influence * influence / growth, out=leverages[:row])
        residuals[row], leverages[row] = residual, 1 - 1 / growth
        self.residuals, self.leverages = residuals, leverages
        # Sherman-Morrison on the square root (Potter's form) keeps M^-1 positive definite.
        self.root = self.root - direction[:, None] * (whitened / (growth + growth**0.5))


def deleted_scale(query_leverage: Array, leverages: Array, influence: Array | float) -> Array:
    """Return s = (1 + g)(1 - h) + c^2, which turns ordinary residuals into deleted ones."""
    slack = np.maximum(1 - leverages, np.finfo(float).eps)
    return np.asarray((1 + query_leverage) * slack + influence**2)
