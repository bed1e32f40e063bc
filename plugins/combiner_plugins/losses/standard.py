"""The usual losses. Each is NaN or infinite where it is not defined, which the engine finds out."""

import numpy as np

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
        with np.errstate(divide="ignore", invalid="ignore"):  # SciPy's xlogy is much slower.
            logs = np.where(y == 0, 0, y * (np.log(y) - np.log(prediction)))
        return np.where(prediction >= 0, 2 * (logs - y + prediction), np.nan)
