"""Kernel ridge regression that learns its own distance.

The distance follows the recursive feature machine of Radhakrishnan, Beaglehole, Pandit and Belkin
(2024): fit, stretch the directions along which the fit is steep, and fit again.
"""

from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import linalg
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from combiner.kernels.compiling import compiled
from combiner.seeds import draw_seed
from combiner.typing import Array
from combiner_plugins.batches import blocks
from combiner_plugins.models.scaling import Scaling, compress
from combiner_plugins.options import weighted_rows

MAX_CENTRES = 5000
PENALTIES = np.logspace(-3, 0.5, 8)
ROUGH_PENALTY = 0.05  # while the distance is learnt
TUNING_ROWS = 300
CACHED_ROWS = 32  # So few that their bumps' values stay in the processor's cache.
REACH = 3.0  # The kernel's width, in typical distances between rows.
# Each round takes the slopes' word only in part, or it would fit noise.
POWER, DIAGONAL_SHARE = 0.35, 0.3


class LearnedKernelRidge(RegressorMixin, BaseEstimator):
    """A sum of pointed bumps at some of the rows, which follows finer detail than Gaussians do.

    Parameters
    ----------
    n_centres : int, default=1200
        So many rows are drawn to learn the distance and carry the bumps. All set their heights.
    n_rounds : int, default=3
        How often the distance is learnt anew.
    max_columns : int, default=128
        Of a wider table, the columns most correlated with the target are kept.
    random_state : int or RandomState, optional
    """

    takes_encoding = True

    def __init__(
        self,
        n_centres: int = 1200,
        *,
        n_rounds: int = 3,
        max_columns: int = 128,
        random_state: Any = None,
    ) -> None:
        self.n_centres = n_centres
        self.n_rounds = n_rounds
        self.max_columns = max_columns
        self.random_state = random_state

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> Self:
        """Fit on finite numeric X of shape (rows, features)."""
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        for name in ("n_centres", "max_columns"):
            check_scalar(getattr(self, name), name, Integral, min_val=1, max_val=MAX_CENTRES)
        check_scalar(self.n_rounds, "n_rounds", Integral, min_val=0)
        X, y, weights = weighted_rows(X, y, sample_weight)
        self.scaling_ = Scaling(self.max_columns).fit(X, y)
        inputs, target = self._inputs(X), self.scaling_.target(y)
        drawn = np.random.default_rng(draw_seed(self.random_state)).permutation(len(y))
        drawn = drawn[: self.n_centres]
        self.projection_ = _of_usual_reach(inputs[drawn], np.eye(inputs.shape[1]))
        for _ in range(self.n_rounds):
            self.projection_ = _stretched(inputs[drawn], target[drawn], self.projection_)
        points = inputs @ self.projection_
        self.centres_ = np.ascontiguousarray(points[drawn].T, dtype=np.float32)
        self.heights_ = self._solve(points, target, weights / weights.mean(), drawn)
        return self

    def predict(self, X: Array) -> Array:
        check_is_fitted(self)
        return self.predict_unchecked(validate_data(self, X, dtype=np.float64, reset=False))

    def predict_unchecked(self, X: Array) -> Array:
        points, sums = self._inputs(X) @ self.projection_, np.empty(len(X))
        for rows in blocks(len(X), CACHED_ROWS):
            sums[rows] = bumps(points[rows], self.centres_) @ self.heights_
        return self.scaling_.restore(sums)

    def _inputs(self, X: Array) -> Array:
        return compress(self.scaling_.scores(X), self.scaling_.knee_)

    def _solve(self, points: Array, target: Array, weights: Array, drawn: Array) -> Array:
        """Minimise the squared error plus a penalty on roughness, by Nyström's method."""
        among = bumps(points[drawn], self.centres_)
        penalty = _best_penalty(among[:TUNING_ROWS, :TUNING_ROWS], target[drawn[:TUNING_ROWS]])
        if len(drawn) == len(target):  # With a bump at every row, the equations are shorter.
            return _solved(among.astype(float), penalty / weights[drawn], target[drawn])
        precision, moment = penalty * among.astype(float), np.zeros(len(drawn))
        for rows in blocks(len(target)):
            root = np.sqrt(weights[rows])
            design = bumps(points[rows], self.centres_) * root[:, None]
            precision += design.T @ design
            moment += (root * target[rows]) @ design
        return _solved(precision, 1e-4, moment)


@compiled(nogil=True, fastmath=True, error_model="numpy")
def bumps(points: Array, centres: Array) -> Array:
    """Return (1 + distance / 8)^-8 for each point and each column of `centres`.

    That is close to the Laplace kernel exp(-distance), and several times quicker.
    """
    if points.shape[1] != len(centres):
        raise ValueError("The points and the centres differ in their number of coordinates.")
    values = np.zeros((len(points), centres.shape[1]), np.float32)
    for row in range(len(points)):
        squares = values[row]
        for axis in range(len(centres)):
            coordinate = np.float32(points[row, axis])
            for centre in range(len(squares)):
                squares[centre] += (centres[axis, centre] - coordinate) ** 2
        for centre in range(len(squares)):
            squares[centre] = (np.float32(8) / (np.float32(8) + np.sqrt(squares[centre]))) ** 8
    return values


def _stretched(inputs: Array, target: Array, projection: Array) -> Array:
    """Return a projection that follows the mean outer product of a fit's gradients."""
    points = inputs @ projection
    kernel = bumps(points, np.ascontiguousarray(points.T, dtype=np.float32))
    heights = _solved(kernel.copy(), ROUGH_PENALTY, target.astype(np.float32))
    gradients = _gradients(points, kernel, heights) @ projection.T
    products = gradients.T @ gradients
    if not products.any():
        return projection
    products += DIAGONAL_SHARE * (np.diag(products.diagonal()) - products)
    variances, axes = np.linalg.eigh(products)
    return _of_usual_reach(inputs, axes * variances.clip(0) ** POWER)


def _gradients(points: Array, kernel: Array, heights: Array) -> Array:
    """Return the fit's gradient at each centre, leaving out the tips of the bumps right there."""
    base = np.sqrt(np.sqrt(np.sqrt(kernel)))
    distances = 8 / base - 8
    distances[distances < 0.01 / REACH] = np.inf
    pulls = kernel * base * heights / distances
    return np.asarray(pulls @ points.astype(pulls.dtype) - pulls.sum(axis=1)[:, None] * points)


def _of_usual_reach(inputs: Array, projection: Array) -> Array:
    typical = np.sqrt(2 * (inputs @ projection).var(axis=0).sum())
    return np.asarray(projection / (REACH * typical or 1.0))


def _best_penalty(kernel: Array, target: Array) -> float:
    """Return the penalty with the least leave-one-out error."""
    eigenvalues, vectors = linalg.eigh(kernel, driver="evd")
    inverses = 1 / (eigenvalues.clip(0)[:, None] + PENALTIES)
    residuals = vectors @ (inverses * (target @ vectors)[:, None]) / (vectors**2 @ inverses)
    return float(PENALTIES[(residuals**2).sum(axis=0).argmin()])


def _solved(matrix: Array, ridge: Array | float, right: Array) -> Array:
    """Solve (matrix + diag(ridge)) x = right, overwriting the matrix."""
    matrix[np.diag_indices_from(matrix)] += ridge
    factor = linalg.cho_factor(matrix.T, overwrite_a=True, check_finite=False)
    return np.asarray(linalg.cho_solve(factor, right, check_finite=False))
