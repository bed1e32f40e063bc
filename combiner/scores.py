"""The reliability scores of some rows, as rules and stages receive them."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from combiner.typing import Array


def tells_bias(estimator: Any) -> bool:
    return callable(getattr(estimator, "bias", None))


class Scores(Mapping[str, Array]):
    """Each estimator's name, and its scores of shape (rows, members), computed when first read."""

    def __init__(self, estimators: Mapping[str, Any], read: Callable[[str], Array]) -> None:
        self._estimators, self._compute = estimators, read
        self._readings: dict[str, Array] = {}

    def __getitem__(self, name: str) -> Array:
        reading = self.reading(name)
        return np.abs(reading) if tells_bias(self._estimators[name]) else reading

    def __iter__(self) -> Iterator[str]:
        return iter(self._estimators)

    def __len__(self) -> int:
        return len(self._estimators)

    @property
    def signed(self) -> list[str]:
        """The estimators that also say which way a member errs."""
        return [
            name
            for name, estimator in self._estimators.items()
            if tells_bias(estimator) or getattr(estimator, "signed", False)
        ]

    def bias(self, name: str) -> Array:
        """Return a signed estimator's guess at the target minus each prediction; 0 for none."""
        reading = self.reading(name)
        return np.where(np.isfinite(reading), reading, 0.0)

    def take(self, positions: Array) -> "Scores":
        return Scores(self._estimators, lambda name: self.reading(name)[positions])

    def reading(self, name: str) -> Array:
        """Return what the estimator gave: its `bias` if it has one, else its `estimate`."""
        if name not in self._readings:
            self._readings[name] = self._compute(name)
        return self._readings[name]
