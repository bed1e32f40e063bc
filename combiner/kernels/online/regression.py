"""Least squares with exponential forgetting."""

import numpy as np

from combiner.typing import Array

# The half-life, in steps, of what is meant to last.
MEMORY = 500.0


class ForgettingRidge:
    """One ridge regression for each pair of a half-life, in steps, and a penalty.

    The rows of a step share much of their error, so the penalty grows with the root of their count.
    """

    def __init__(self, width: int, half_lives: tuple[float, ...], penalties: tuple[float, ...]):
        self.keep, self.penalties = 0.5 ** (1 / np.array(half_lives)), np.array(penalties)
        self.gram = np.zeros((len(half_lives), width, width))
        self.moment = np.zeros((len(half_lives), width))
        self.coefficients = np.zeros((len(half_lives) * len(penalties), width))
        self.rows, self.steps = 0, 0

    def predict(self, design: Array) -> Array:
        """Return shape (rows, regressions). The penalty varies fastest."""
        return np.asarray(design @ self.coefficients.T)

    def update(self, design: Array, y: Array, elapsed: float, units: Array | float = 1.0) -> None:
        """Add a step's rows. The penalty applies as if each column were divided by its unit."""
        keep = self.keep**elapsed
        self.gram = keep[:, None, None] * self.gram + design.T @ design
        self.moment = keep[:, None] * self.moment + y @ design
        self.rows, self.steps = self.rows + len(y), self.steps + 1
        identity = np.eye(design.shape[1])
        penalty = self.penalties[:, None, None] * np.sqrt(self.rows / self.steps) * units**2
        # A little more on the diagonal keeps collinear columns solvable, however small the units.
        systems = (self.gram * (1 + 1e-9 * identity))[:, None] + penalty * identity
        solutions = np.linalg.solve(systems, self.moment[:, None, :, None])
        self.coefficients = solutions.reshape(self.coefficients.shape)


class Shrinkage:
    """Moves from a safe forecast toward a bold one, as far as the record supports.

    The share of the way is the least-squares slope less one standard error, clustered by step.
    """

    def __init__(self) -> None:
        self.product, self.square, self.variance, self.share = 0.0, 0.0, 0.0, 0.0

    def predict(self, safe: Array, bold: Array) -> Array:
        return np.asarray(safe + self.share * (bold - safe))

    def update(self, safe: Array, bold: Array, y: Array) -> None:
        keep, move = 0.5 ** (1 / MEMORY), bold - safe
        self.variance = keep**2 * self.variance + float(move @ (y - self.predict(safe, bold))) ** 2
        self.product = keep * self.product + float(move @ (y - safe))
        self.square = keep * self.square + float(move @ move)
        slope = (self.product - self.variance**0.5) / (self.square + 1e-18)
        self.share = min(max(slope, 0.0), 1.0)
