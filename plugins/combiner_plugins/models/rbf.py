"""A network of Gaussian radial basis functions that tunes itself.

The model is f(x) = sum_k w_k exp(-|s * (x - c_k)|^2 / 2) + a'x + b, with one inverse width s for
each column. The penalty on w is the function's own roughness, w'Kw with K the units' values at
the centres, so that more centres do not mean more overfitting.
"""

from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import linalg, optimize, sparse
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from combiner.typing import Array
from combiner_plugins.batches import blocks
from combiner_plugins.models.scaling import Scaling, compress

MAX_CENTRES = 2048
TUNING_ROWS = 4000  # Of a longer table, a sample tunes the network and all rows set its weights.
PILOT_CENTRES = 100  # The small network on which the widths are learnt.
CACHED_ROWS = 128  # So few that their units' values stay in the processor's cache.
SIZES = (8, 32, 128, 512)
PENALTIES = np.logspace(-7, 4, 23)
LINEAR_PENALTY = 100.0  # Relative to the units', which should explain what they can.


class RBFRegressor(RegressorMixin, BaseEstimator):
    """Gaussian units at k-means centres, with a linear part.

    Each column's width maximises the Bayesian evidence. The number of centres, a common factor
    on the widths and the penalty minimise the exact leave-one-out error.

    Parameters
    ----------
    n_centres : int, optional
        At most 2,048, and cut to the number of distinct rows. By default it is chosen among 8,
        32, 128 and 512, and is at most half of the distinct rows.
    narrowing : float, optional
        The common factor on the inverse widths. By default it is chosen among 1, 1.6 and 2.5.
    max_columns : int, default=500
        Of a wider table, the columns most correlated with the target are kept.
    covariance : bool, default=True
        Whether to keep the weights' covariance, which is most of a saved network. Without it, the
        posterior standard deviation is that of the noise alone.
    random_state : int or RandomState, optional
        Seeds the centres.

    Attributes
    ----------
    n_centres_ : int
    centres_ : ndarray of shape (n_centres_, n_kept_columns)
        In the standardised, compressed coordinates of the columns `scaling_.columns_`.
    inverse_widths_ : ndarray of shape (n_kept_columns,)
        In the same coordinates. Near zero for a column that the units ignore.
    penalty_ : float
    """

    def __init__(
        self,
        n_centres: int | None = None,
        *,
        narrowing: float | None = None,
        max_columns: int = 500,
        covariance: bool = True,
        random_state: Any = None,
    ) -> None:
        self.max_columns = max_columns
        self.n_centres = n_centres
        self.narrowing = narrowing
        self.covariance = covariance
        self.random_state = random_state

    def fit(self, X: Array, y: Array) -> Self:
        """Tune and fit the network on finite numeric X of shape (n_rows, n_columns)."""
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        if self.n_centres is not None:
            check_scalar(self.n_centres, "n_centres", Integral, min_val=1, max_val=MAX_CENTRES)
        check_scalar(self.max_columns, "max_columns", Integral, min_val=1, max_val=MAX_CENTRES)
        self.scaling_ = Scaling(self.max_columns).fit(X, y)
        scores, target = self.scaling_.scores(X), self.scaling_.target(y)
        sample = check_random_state(self.random_state).permutation(len(y))[:TUNING_ROWS]
        self._tune(scores[sample], target[sample])
        self._solve(scores, target)
        return self

    def settled(self) -> Self:
        """Return an unfitted copy that keeps this size and narrowing, and learns the rest anew."""
        return clone(self).set_params(n_centres=self.n_centres_, narrowing=self.narrowing_)  # type: ignore[no-any-return]

    def predict(self, X: Array, return_std: bool = False) -> Array | tuple[Array, Array]:
        """Predict, with the posterior standard deviation of a new target if asked."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        if not return_std:
            return self.predict_unchecked(X)
        parts = [X[rows] for rows in blocks(len(X))]
        # Unclipped, so that the spread keeps growing with the distance from the data.
        designs = (self._design(self.scaling_.scores(x, clip=False)) for x in parts)
        leverage = np.concatenate([((d @ self.covariance_root_) ** 2).sum(axis=1) for d in designs])
        return self.predict_unchecked(X), self.noise_std_ * np.sqrt(1 + leverage)

    def predict_unchecked(self, X: Array) -> Array:
        """Predict for a finite float array, without the checks that cost more than a row does."""
        scores, size = self.scaling_.scores(X), self.n_centres_
        points, centres = (
            compress(scores, self.scaling_.knee_) * self.inverse_widths_,
            self.centres_ * self.inverse_widths_,
        )
        mean = scores @ self.weights_[size:-1] + self.weights_[-1]
        for rows in blocks(len(X), CACHED_ROWS):
            mean[rows] += gaussians(points[rows], centres) @ self.weights_[:size]
        return self.scaling_.restore(mean)

    def _design(self, scores: Array) -> Array:
        return design_matrix(scores, self.centres_, self.inverse_widths_, self.scaling_.knee_)

    def _tune(self, scores: Array, target: Array) -> None:
        points = compress(scores)
        # The rows are shuffled, so the first distinct ones are a random start for k-means.
        seeds = points[np.sort(np.unique(points, axis=0, return_index=True)[1])]
        sizes = sorted({min(size, max(len(seeds) // 2, 1)) for size in SIZES})
        sizes = [self.n_centres] if self.n_centres else sizes
        pilot = seeds[: min(PILOT_CENTRES, sizes[-1])]
        inverse_widths = learn_inverse_widths(scores, target, pilot)

        def trial(centres: Array, factor: float) -> tuple[float, float, Array, Array]:
            scaled = inverse_widths * factor
            design = design_matrix(scores, centres, scaled)
            errors = leave_one_out(design, target, roughness(centres, scaled))
            return errors.min(), PENALTIES[errors.argmin()], centres, scaled

        self.narrowing_ = self.narrowing or 1.0
        trials = [trial(k_means(points, seeds[:n], inverse_widths), self.narrowing_) for n in sizes]
        best = min(trials, key=lambda trial: trial[0])
        # More centres than the pilot's can carry narrower units.
        for factor in () if self.narrowing else (1.6, 2.5):
            if (narrower := trial(best[2], factor))[0] >= best[0]:
                break
            best, self.narrowing_ = narrower, factor
        error, self.penalty_, self.centres_, self.inverse_widths_ = best
        self.n_centres_ = len(self.centres_)
        self.noise_std_ = self.scaling_.y_scale_ * np.sqrt(error)

    def _solve(self, scores: Array, target: Array) -> None:
        precision = self.penalty_ * roughness(self.centres_, self.inverse_widths_)
        moment = np.zeros(len(precision))
        for rows in blocks(len(target)):
            design = self._design(scores[rows])
            precision += design.T @ design
            moment += target[rows] @ design
        root = _inverse_root(precision)
        self.weights_ = root @ (moment @ root)
        self.covariance_root_ = root if self.covariance else np.zeros((len(root), 0))


def gaussians(points: Array, centres: Array) -> Array:
    """Return exp(-|point - centre|^2 / 2), of shape (n_points, n_centres)."""
    # Two more coordinates let one product give the whole exponent.
    left, right = (np.ones((len(each), each.shape[1] + 2)) for each in (points, centres))
    left[:, 2:], left[:, 0] = points, np.einsum("ij,ij->i", points, points) / -2
    right[:, 2:], right[:, 1] = centres, np.einsum("ij,ij->i", centres, centres) / -2
    exponent = left @ right.T
    # The floor avoids subnormal numbers, which are very slow to multiply.
    return np.asarray(np.exp(np.clip(exponent, -60, 0, out=exponent), out=exponent))


def design_matrix(
    scores: Array, centres: Array, inverse_widths: Array, knee: float | None = None
) -> Array:
    """Return the units' values, the linear inputs and a constant, side by side."""
    units = gaussians(compress(scores, knee) * inverse_widths, centres * inverse_widths)
    return np.column_stack([units, scores, np.ones(len(scores))])


def roughness(centres: Array, inverse_widths: Array) -> Array:
    """Return the matrix of the quadratic penalty on the weights of `design_matrix`."""
    size, n_columns = centres.shape
    matrix = np.diag(np.repeat([1e-5, LINEAR_PENALTY, 1.0], [size, n_columns, 1]))
    matrix[:size, :size] += gaussians(centres * inverse_widths, centres * inverse_widths)
    return matrix


def k_means(points: Array, seeds: Array, inverse_widths: Array) -> Array:
    """Take two of Lloyd's steps: the centres need only cover the data, not converge."""
    centres, n_points = seeds.copy(), len(points)
    for _ in range(2):
        scaled = centres * inverse_widths
        closeness = points @ (scaled * inverse_widths).T
        closeness -= (scaled**2).sum(axis=1) / 2
        nearest = closeness.argmax(axis=1), np.arange(n_points)
        members = sparse.coo_array((np.ones(n_points), nearest), shape=(len(centres), n_points))
        counts = members.sum(axis=1)[:, None]
        np.divide(members @ points, counts, out=centres, where=counts > 0)
    return centres


def leave_one_out(design: Array, target: Array, penalty_matrix: Array) -> Array:
    """Return the mean squared leave-one-out error at each of `PENALTIES`."""
    eigenvalues, vectors = linalg.eigh(design.T @ design, penalty_matrix)
    rotated = design @ vectors
    shrinkage = 1 / (np.maximum(eigenvalues, 0)[:, None] + PENALTIES)
    residuals = target[:, None] - rotated @ (shrinkage * (target @ rotated)[:, None])
    leverage = np.square(rotated, out=rotated) @ shrinkage
    return np.asarray(((residuals / np.maximum(1 - leverage, 1e-12)) ** 2).mean(axis=0))


def learn_inverse_widths(scores: Array, target: Array, seeds: Array) -> Array:
    """Maximise the evidence, and then again with centres that suit the widths found."""
    n_columns = scores.shape[1]
    logs = np.append(np.full(n_columns, -np.log(n_columns) / 2), -2.0)
    bounds = [(-7, 3)] * n_columns + [(-13, 8)]
    for _ in range(2):
        centres = k_means(compress(scores), seeds, np.exp(logs[:-1]))
        logs = optimize.minimize(
            negative_log_evidence,
            logs,
            args=(scores, target, centres),
            method="L-BFGS-B",
            jac=True,
            bounds=bounds,
            options={"maxfun": 10},
        ).x
    return np.asarray(np.exp(logs[:-1]))


def negative_log_evidence(
    logs: Array, scores: Array, target: Array, centres: Array
) -> tuple[float, Array]:
    """Return the loss and its gradient at the logarithms of the inverse widths and the penalty.

    With design D, penalty matrix P and H = D'D + P, the loss is
    (m ln(RSS + w'Pw) + ln|H| - ln|P|) / 2, plus a standard normal prior on each log width.
    """
    (n_rows, n_columns), size = scores.shape, len(centres)
    inverse_widths = np.exp(logs[:-1])
    design = design_matrix(scores, centres, inverse_widths)
    prior = np.exp(logs[-1]) * roughness(centres, inverse_widths)
    root, prior_root = _inverse_root(design.T @ design + prior), _inverse_root(prior)
    covariance = root @ root.T
    weights = covariance @ (target @ design)
    residuals = target - design @ weights
    misfit = (residuals @ residuals + weights @ prior @ weights) / n_rows + 1e-12
    shift = logs[:-1] + np.log(n_columns) / 2
    loss = n_rows * np.log(misfit) / 2 + shift @ shift / 2
    loss += np.log(prior_root.diagonal() / root.diagonal()).sum()

    # Derivatives by the logarithm of each entry of D and P; d ln(unit) / d ln(s) = -(s (x - c))^2.
    by_design = design @ covariance[:, :size] - np.outer(residuals / misfit, weights[:size])
    by_design *= design[:, :size]
    by_prior = (np.outer(weights, weights / misfit) + covariance - prior_root @ prior_root.T) / 2
    by_prior *= prior
    gaps = _squared_gaps(by_design, compress(scores), centres)
    gaps += _squared_gaps(by_prior[:size, :size], centres, centres)
    gradient = np.append(shift - inverse_widths**2 * gaps, by_prior.sum())
    # L-BFGS-B first steps by the whole gradient, which at this scale is a sensible distance.
    return 10 * loss / n_rows, 10 * gradient / n_rows


def _squared_gaps(weights: Array, points: Array, centres: Array) -> Array:
    """Return sum_ik weights_ik (point_i - centre_k)^2 for each column."""
    squares = weights.sum(axis=1) @ points**2 + weights.sum(axis=0) @ centres**2
    return np.asarray(squares - 2 * (points * (weights @ centres)).sum(axis=0))


def _inverse_root(matrix: Array) -> Array:
    """Return the triangular R for which RR' inverts a positive definite matrix."""
    # Rounding can leave the Gram matrix of very wide units slightly indefinite.
    lifted = matrix + np.diag(1e-13 * matrix.diagonal())
    return np.asarray(linalg.lapack.dtrtri(linalg.cholesky(lifted))[0])
