"""The reliability scores of some rows, as rules and stages receive them."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from combiner.panel import Panel
from combiner.typing import Array

# What an estimator gives: scores, scores with a sign, a bias whose size is the score, or a veto.
Output: TypeAlias = Literal["unsigned", "signed", "bias", "veto"]


class Scores(Mapping[str, Array]):
    """Each estimator's name, and its scores of shape (rows, members), computed when first read.

    Attributes
    ----------
    panel : Panel
    signed : list of str
        The estimators that also say which way a member errs.
    """

    def __init__(
        self,
        outputs: Mapping[str, Output],
        panel: Panel,
        predictions: Array,
        read: Mapping[str, Array] | Callable[[str], Array],
    ) -> None:
        self.outputs, self.panel, self.predictions = outputs, panel, predictions
        self.signed = [name for name, output in outputs.items() if output in ("signed", "bias")]
        self.readings = dict(read) if isinstance(read, Mapping) else _Lazy(read)

    @property
    def vetoing(self) -> list[str]:
        """The estimators whose scores above 1 take a member's weight away."""
        return [name for name, output in self.outputs.items() if output == "veto"]

    def __getitem__(self, name: str) -> Array:
        return np.abs(self.readings[name]) if self.outputs[name] == "bias" else self.readings[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.outputs)

    def __len__(self) -> int:
        return len(self.outputs)

    def sizes(self, name: str) -> Array:
        """Return an estimator's scores, without their sign if they have one."""
        return np.abs(self.readings[name]) if name in self.signed else self.readings[name]

    def bias(self, name: str) -> Array:
        """Return a signed estimator's guess at the target minus each prediction; 0 for none."""
        reading = self.readings[name]
        return np.where(np.isfinite(reading), reading, 0.0)

    @cached_property
    def panel_predictions(self) -> Array:
        """What the panel predicts for these rows. See `Panel.predictions`."""
        return self.panel.predictions(self.predictions, [self.bias(name) for name in self.signed])

    @cached_property
    def scaled(self) -> Array:
        """The unsigned scores on one scale. See `Panel.scaled_scores`."""
        return self.panel.scaled_scores(self, len(self.predictions))

    def take(self, positions: Array) -> "Scores":
        predictions = self.predictions[positions]
        return Scores(self.outputs, self.panel, predictions, lambda n: self.readings[n][positions])


class _Lazy(dict[str, Array]):
    def __init__(self, compute: Callable[[str], Array]) -> None:
        self._compute = compute

    def __missing__(self, name: str) -> Array:
        return self.setdefault(name, self._compute(name))
