"""Least squared error over weights that are non-negative and sum to 1."""

import numpy as np
from scipy.optimize import nnls

from combiner.kernels.compiling import compiled
from combiner.typing import Array

# Added to each variance, in its own units. It makes identical members share their weight, and
# covers the rounding of covariances that were summed in single precision.
RIDGE = 1e-6


def convex_weights(residuals: Array, row_weights: Array) -> Array:
    """Return the convex weights whose blend of the residual columns is smallest.

    Minimising |R v|^2 + (sum v - 1)^2 over v >= 0 gives a multiple of the constrained optimum.
    """
    weighted = residuals * np.sqrt(row_weights / row_weights.sum())[:, None]
    size = np.linalg.norm(weighted, axis=0)
    if not size.all():
        return np.asarray((size == 0) / np.sum(size == 0))
    count = len(size)
    system = np.vstack([np.linalg.qr(weighted / size, mode="r"), np.sqrt(RIDGE) * np.eye(count)])
    system = np.vstack([system, size.min() / size])
    solution = nnls(system, np.eye(len(system))[-1], maxiter=100 * count)[0] / size
    return np.asarray(solution / solution.sum())


@compiled(nogil=True)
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


@compiled(nogil=True, error_model="numpy")
def local_weights(packed: Array, start: Array) -> Array:
    """Minimise w'Cw on the simplex for each row's packed C, by active sets from `start`."""
    count = len(start)
    if packed.shape[1] != count * (count + 1) // 2:
        raise ValueError("The packed matrices do not match the number of members.")
    weights = np.empty((len(packed), count))
    covariance, factor = np.empty((count, count)), np.empty((count, count))
    active, goal = np.empty(count, np.int64), np.empty(count)
    for row in range(len(packed)):
        position, size = 0, 0
        for i in range(count):
            for j in range(i, count):
                covariance[i, j] = covariance[j, i] = packed[row, position]
                position += 1
            covariance[i, i] = (1 + RIDGE) * covariance[i, i] + 1e-100
            weights[row, i] = start[i]
            if start[i] > 0:
                active[size] = i
                size += 1
        for _ in range(5 * count):
            error = _best_on_plane(covariance, active, size, factor, goal)
            # Go toward the goal until a weight reaches zero, and release that member.
            step, blocker = 1.0, -1
            for a in range(size):
                weight = weights[row, active[a]]
                if goal[a] < 0 and weight < step * (weight - goal[a]):
                    step, blocker = weight / (weight - goal[a]), a
            for a in range(size):
                weight = weights[row, active[a]]
                weights[row, active[a]] = max(weight + step * (goal[a] - weight), 0.0)
            if blocker >= 0:
                weights[row, active[blocker]] = 0.0
                size -= 1
                active[blocker] = active[size]
                continue
            # At the goal, admit the member that would lower the error fastest, if any would.
            newcomer, steepest = -1, (1 - 1e-8) * error
            for i in range(count):
                if weights[row, i] == 0:
                    slope = 0.0
                    for a in range(size):
                        slope += covariance[i, active[a]] * goal[a]
                    if slope < steepest:
                        newcomer, steepest = i, slope
            if newcomer < 0 or size == count:
                break
            active[size] = newcomer
            size += 1
    return weights


@compiled(nogil=True, error_model="numpy", inline="always")
def _best_on_plane(
    covariance: Array, active: Array, size: int, factor: Array, goal: Array
) -> float:
    """Write C^-1 1 / (1' C^-1 1) for the active members into `goal`, and return its w'Cw.

    C = L D L'. The factor holds L below its diagonal, 1 / D on it, and L D above it.
    """
    for a in range(size):
        pivot, forward = covariance[active[a], active[a]], 1.0
        for b in range(a):
            entry = covariance[active[a], active[b]]
            for c in range(b):
                entry -= factor[c, a] * factor[b, c]
            factor[b, a], factor[a, b] = entry, entry * factor[b, b]
            pivot -= entry * factor[a, b]
            forward -= factor[a, b] * goal[b]
        factor[a, a] = 1 / max(pivot, 0.5 * RIDGE * covariance[active[a], active[a]])
        goal[a] = forward
    total = 0.0
    for a in range(size - 1, -1, -1):
        value = goal[a] * factor[a, a]
        for b in range(a + 1, size):
            value -= factor[b, a] * goal[b]
        goal[a] = value
        total += value
    for a in range(size):
        goal[a] /= total
    return 1 / total
