"""How far each prediction is expected to miss."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from combiner.typing import Array

NORMAL_MEAN_SIZE = float(np.sqrt(2 / np.pi))


@dataclass
class Spread:
    """Sizes of the error, in the target's units.

    Attributes
    ----------
    expected : ndarray of shape (rows,)
        The expected absolute error.
    below, above : ndarray of shape (rows,)
        Positive scales for a target below and above the prediction.
    by_member : ndarray of shape (rows, members)
        Each member's own expected absolute error.
    added : ndarray of shape (rows, 2)
        The standard deviation, below and above, of a normal error that surprises add.
    remoteness : ndarray of shape (rows,)
        The distance to the nearest training row, over what 99% of held-out rows stayed within.
    growth : ndarray of shape (rows,)
        The factor by which the sizes were raised, since the row lies beyond the training rows.
    """

    expected: Array
    below: Array
    above: Array
    by_member: Array | float = np.nan
    added: Array | float = 0.0
    remoteness: Array | float = 1.0
    growth: Array | float = 1.0

    @property
    def usual_share(self) -> Array:
        """The share of each row's variance that no surprise has added."""
        added = np.mean(np.atleast_2d(self.added) ** 2, axis=1) ** 0.5
        return np.asarray(1 - (NORMAL_MEAN_SIZE * added / self.expected) ** 2).clip(0)

    def standardised(self, residuals: Array) -> Array:
        """Return each residual over the scale on its side."""
        return np.asarray(residuals / np.where(residuals > 0, self.above, self.below))

    def scaled(self, standardised: Array) -> Array:
        """Undo that, for values of shape (values,) or (rows, values)."""
        sides = np.where(standardised > 0, self.above[:, None], self.below[:, None])
        return np.asarray(standardised * sides)

    def widened(self, added: Array) -> Self:
        """Return the spread with a further, independent error."""
        size = NORMAL_MEAN_SIZE * np.sqrt(np.mean(added**2, axis=1))
        return replace(
            self, expected=np.hypot(self.expected, size), added=np.hypot(self.added, added)
        )
