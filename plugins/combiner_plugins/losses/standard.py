"""The usual losses. Each is NaN or infinite where it is not defined, which the engine finds out."""

import numpy as np
from scipy.special import xlogy

from combiner.typing import Array


class AbsoluteError:
    def __call__(self, y: Array, prediction: Array) -> Array:
        return np.asarray(np.abs(y - prediction))


class SquaredLogError:
    is_relative = True

    def __call__(self, y: Array, prediction: Array) -> Array:
        squares = (np.log1p(y) - np.log1p(prediction)) ** 2
        return np.where((y >= 0) & (prediction >= 0), squares, np.nan)


class AbsolutePercentageError:
    """A share, so that 0.1 is 10%."""

    is_relative = True

    def __call__(self, y: Array, prediction: Array) -> Array:
        return np.asarray(np.abs((y - prediction) / y))


class Poisson:
    is_relative = True

    def __call__(self, y: Array, prediction: Array) -> Array:
        deviance = 2 * (xlogy(y, y) - xlogy(y, prediction) - y + prediction)
        return np.where(prediction >= 0, deviance, np.nan)
