"""The user's loss, as rules and reliability estimators meet it in `reference.loss`.

A loss of your own needs neither class here. Any function `loss(y, prediction)` will do.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from combiner.abilities import LossAbilities
from combiner.typing import Array

# Where a loss is undefined at zero, predictions stay this share of the mean target away from it.
MARGIN = 1e-3


class SquaredError:
    """The default loss, whose best prediction is the mean."""

    is_squared_error = True

    def __call__(self, y: Array, prediction: Array) -> Array:
        return np.asarray((y - prediction) ** 2)


@dataclass(frozen=True)
class Loss:
    """A loss function under its name, with the slopes and checks that follow from its values.

    The engine asks a loss only through this. Call it as `loss(y, prediction)` for each row's loss.

    Attributes
    ----------
    function : callable
        It takes targets and predictions, both of shape (rows,), and gives each row's loss.
    name : str
        What messages and tables call it.
    low, high : float
        The range of predictions at which it is finite. Any other counts as the nearer of these.
    """

    function: Callable[[Array, Array], Any] = SquaredError()
    name: str = "squared_error"
    low: float = -np.inf
    high: float = np.inf

    @property
    def abilities(self) -> LossAbilities:
        return LossAbilities.of(self.function)

    @property
    def is_squared(self) -> bool:
        """Whether this is the squared error, for which the engine has closed forms."""
        return self.abilities.is_squared_error

    def __call__(self, y: Array, prediction: Array) -> Array:
        """Return the losses, in the shape that the two broadcast to."""
        return self._values(y, self.admitted(prediction))

    def admitted(self, prediction: Array) -> Array:
        """Return the predictions, clipped to the range from `low` to `high`."""
        return np.asarray(np.clip(prediction, self.low, self.high))

    def slopes(self, y: Array, prediction: Array, step: Array | float) -> Array:
        """Return the derivative in the prediction, as a difference over `step` to each side."""
        return np.asarray((self(y, prediction + step) - self(y, prediction - step)) / (2 * step))

    def weights(self, y: Array, prediction: Array, least: float) -> Array:
        """Return the row weights under which the squared error has this loss's slope.

        A miss counts as at least `least`, or a row that happens to be hit would get all the weight.
        """
        if self.is_squared:
            return np.ones(len(y))
        miss = self.admitted(prediction) - y
        miss = np.copysign(np.maximum(np.abs(miss), least), miss)
        miss = np.where(y + miss < self.low, -miss, miss)
        return np.asarray(np.maximum(self.slopes(y, y + miss, 1e-4 * least) / (2 * miss), 0))

    def check(self, y: Array, labels: Sequence[Any] | Any = None) -> None:
        """Refuse targets that no prediction can be scored against, naming the first one's row."""
        if self.is_squared:
            return
        guesses = [y, *(np.full(len(y), value) for value in (y.mean(), np.abs(y).mean()))]
        refused = np.flatnonzero(~np.isfinite(self._values(y, np.array(guesses))).any(axis=0))
        if len(refused):
            first = refused[0]
            others = f", and {len(refused) - 1:,} more row(s) like it" * (len(refused) > 1)
            raise ValueError(
                f"The loss {self.name!r} is not defined for the target {y[first]:g} in row "
                f"{first if labels is None else labels[first]}{others}. Correct or remove such "
                "rows, or choose another loss."
            )

    def limited_for(self, y: Array) -> Self:
        """Return the loss with the range of predictions at which it is finite on these targets."""
        if self.is_squared:
            return self
        least, most, mean = float(y.min()), float(y.max()), float(y.mean())
        far = max(2 * float(np.abs(y).max()), 2.0)
        lows = sorted([-far, 0.0, MARGIN * mean, least, least + MARGIN * (mean - least)])
        highs = [far, most, most - MARGIN * (most - mean)]
        low, high = self._first_finite(y, lows), self._first_finite(y, highs)
        return replace(
            self, low=-np.inf if low == -far else low, high=np.inf if high == far else high
        )

    def _first_finite(self, y: Array, predictions: list[float]) -> float:
        for prediction in predictions:
            if np.isfinite(self._values(y, np.array(prediction))).all():
                return prediction
        raise ValueError(
            f"The loss {self.name!r} is NaN or infinite for a prediction of {prediction:g}, which "
            "lies among the targets. It must be finite there."
        )

    def _values(self, y: Array, prediction: Array) -> Array:
        y, prediction = np.broadcast_arrays(y, prediction)
        with np.errstate(all="ignore"):
            values = np.asarray(self.function(y.flatten(), prediction.flatten()), dtype=float)
        if values.shape != (y.size,):
            raise ValueError(
                f"The loss {self.name!r} returned shape {values.shape} for {y.size} rows. It must "
                "give one number for each row, and not their mean."
            )
        return values.reshape(y.shape)
