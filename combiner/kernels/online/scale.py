"""The expected absolute error of each row, and the scores that turn it into intervals."""

import numpy as np

from combiner.kernels.online.regression import ForgettingRidge
from combiner.typing import Array

HALF_LIVES = (60.0, 1000.0)
PENALTY = 20.0
LARGEST_RATIO = 6.0
MAX_SCORES = 3000
MISS_RATE = 0.1
LEVEL_RATE = 0.02


class RecentScale:
    """The recent mean absolute error, times a factor from an online gamma regression."""

    def __init__(self, width: int) -> None:
        self.typical, self.mass = np.ones(2), np.ones(2)  # recent, and long-run
        self.regression = ForgettingRidge(width, HALF_LIVES[1:], (PENALTY,))
        self.floor, self.largest_exponent = 0.15, 3.0
        self.scores, self.targets, self.log_level = np.zeros(0), np.zeros(0), 0.0

    def covariates(self, terms: Array, sizes: Array) -> Array:
        """Join unit-free terms to the logs of sizes, which are zero at the typical error."""
        return np.hstack([terms, np.log(self.floor + (1 - self.floor) * sizes / self.typical[0])])

    def predict(self, covariates: Array, freshness: Array) -> Array:
        typical = freshness * self.typical[0] + (1 - freshness) * self.typical[1]
        return np.asarray(typical * np.exp(self._exponent(covariates)))

    def update(self, covariates: Array, errors: Array, elapsed: float) -> None:
        # One step of iteratively reweighted least squares, whose weights are 1 for a gamma.
        exponent = self._exponent(covariates)
        ratios = np.minimum(errors / (self.typical[0] * np.exp(exponent)), LARGEST_RATIO)
        self.regression.update(covariates, exponent + ratios - 1, elapsed)
        # Counted in updates, so that after a gap the scale does not rest on a single row.
        self.mass = 0.5 ** (1 / np.array(HALF_LIVES)) * self.mass + len(errors)
        change = np.sum(errors[:, None] - self.typical, axis=0) / self.mass
        self.typical = np.maximum(self.typical + change, 1e-9)

    def calibrate(self, scores: Array, targets: Array) -> None:
        """Add a step's signed scores, and widen after misses as in Gibbs and Candes (2021)."""
        if len(self.scores) * MISS_RATE >= 1:
            reach = np.exp(self.log_level) * np.quantile(np.abs(self.scores), 1 - MISS_RATE)
            step = LEVEL_RATE * (np.mean(np.abs(scores) > reach) - MISS_RATE)
            # Never narrower than the scores themselves: a lucky run is no reason to cover less.
            self.log_level = float(np.clip(self.log_level + step, 0.0, 1.0))
        self.scores = np.append(self.scores, scores)[-MAX_SCORES:]
        self.targets = np.append(self.targets, targets)[-MAX_SCORES:]

    def _exponent(self, covariates: Array) -> Array:
        bound = self.largest_exponent
        return np.asarray(self.regression.predict(covariates)[:, 0].clip(-bound, bound))
