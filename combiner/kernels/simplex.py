"""Least squared error over weights that are non-negative and sum to 1."""

import numpy as np
from numba import njit
from scipy.optimize import nnls

from combiner.typing import Array


def convex_weights(residuals: Array, row_weights: Array) -> Array:
    """Return the convex weights whose blend of the residual columns is smallest.

    Minimising |R v|^2 + (sum v - 1)^2 over v >= 0 gives a multiple of the constrained optimum.
    """
    weighted = residuals * np.sqrt(row_weights / row_weights.sum())[:, None]
    size = np.linalg.norm(weighted, axis=0)
    if not size.all():
        return np.asarray((size == 0) / np.sum(size == 0))
    count = len(size)
    # The slight ridge makes identical members share their weight, whatever the rounding.
    system = np.vstack([np.linalg.qr(weighted / size, mode="r"), 1e-4 * np.eye(count)])
    system = np.vstack([system, size.min() / size])
    solution = nnls(system, np.eye(len(system))[-1], maxiter=100 * count)[0] / size
    return np.asarray(solution / solution.sum())


@njit(cache=True, nogil=True)
def outer_products(residuals: Array) -> Array:
    """Return each row's r r' as its upper triangle, the packing that `local_weights` reads."""
    rows, count = residuals.shape
    packed = np.empty((rows, count * (count + 1) // 2))
    for row in range(rows):
        position = 0
        for i in range(count):
            for j in range(i, count):
                packed[row, position] = residuals[row, i] * residuals[row, j]
                position += 1
    return packed


@njit(cache=True, nogil=True)
def local_weights(packed: Array, start: Array) -> Array:
    """Minimise w'Cw on the simplex for each row's packed C, by pairwise coordinate descent."""
    count = len(start)
    weights = np.empty((len(packed), count))
    covariance, gradient = np.empty((count, count)), np.empty(count)
    for row in range(len(packed)):
        position = 0
        for i in range(count):
            for j in range(i, count):
                covariance[i, j] = covariance[j, i] = packed[row, position]
                position += 1
        w = weights[row]
        for i in range(count):
            w[i] = start[i]
            gradient[i] = 0.0
            for j in range(count):
                gradient[i] += covariance[i, j] * start[j]
        for _ in range(20 * count):
            # Move weight from the member that adds most error to the one that adds least.
            giver, taker, error = -1, 0, 0.0
            for i in range(count):
                error += w[i] * gradient[i]
                if w[i] > 0 and (giver < 0 or gradient[i] > gradient[giver]):
                    giver = i
                if gradient[i] < gradient[taker]:
                    taker = i
            gap = gradient[giver] - gradient[taker]
            if not gap > 1e-4 * abs(error):
                break
            curvature = covariance[giver, giver] + covariance[taker, taker]
            curvature -= 2 * covariance[giver, taker]
            step = gap / curvature if gap < w[giver] * curvature else w[giver]
            w[giver] -= step
            w[taker] += step
            for i in range(count):
                gradient[i] += step * (covariance[taker, i] - covariance[giver, i])
    return weights
