"""How far rows lie outside the rows that something was learnt from."""

import numpy as np

from combiner.typing import Array


class BoundingBox:
    """The box that holds some standardised rows, at least one standard deviation wide."""

    def __init__(self, inputs: Array) -> None:
        low, high = inputs.min(axis=0), inputs.max(axis=0)
        self.middle, self.width = (low + high) / 2, np.maximum(high - low, 1)

    def excess(self, inputs: Array) -> Array:
        """Return how far each row lies outside the box, in widths of the box."""
        reach = (np.abs(inputs - self.middle) / self.width).max(axis=1)
        return np.asarray((reach - 0.5).clip(0, 1e30))
