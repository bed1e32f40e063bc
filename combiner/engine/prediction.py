"""The record that carries a prediction's parts from stage to stage."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator

from combiner.engine.distribution import Distribution
from combiner.engine.evidence import Evidence
from combiner.engine.shape import Shape
from combiner.engine.spread import Spread
from combiner.engine.support import Support
from combiner.rows import Rows
from combiner.scores import Scores
from combiner.typing import Array


class Stage(BaseEstimator):
    """Makes one part of a prediction, from the parts before it.

    Attributes
    ----------
    gives : str
        The name of its part in `Prediction`.
    """

    gives: ClassVar[str]

    def is_needed(self, evidence: Evidence) -> bool:
        """Say whether a chain should fit it on this evidence."""
        return True

    def fit_predict(self, evidence: Evidence, held_out: "Prediction") -> Any:
        """Learn, and return the part on the reference rows, each free of its own target."""
        raise NotImplementedError

    def predict(self, prediction: "Prediction") -> Any:
        """Return the part on new rows."""
        raise NotImplementedError

    def update(self, evidence: Evidence, prediction: "Prediction") -> bool:
        """Learn one more step's rows if that is cheap. Return whether all of the stage has."""
        return False


@dataclass
class Decided:
    """The prediction under a loss, and the candidates that it blends."""

    value: Array
    candidates: Array


@dataclass(eq=False)
class Prediction:
    """The parts of the prediction for some rows. A stage runs when its part is first read.

    Attributes
    ----------
    rows : Rows
        With each member's predictions.
    usable : ndarray of shape (rows, members)
        Where those count. Elsewhere the row's median stands in.
    stages : mapping
        The fitted stages, by the parts that they give.
    """

    rows: Rows
    usable: Array
    stages: Mapping[str, Any]

    @cached_property
    def said(self) -> Rows:
        """The rows with what each member said, also where it ran wild."""
        return self.rows

    @cached_property
    def wild(self) -> Array:
        """Where a member ran wild."""
        return np.zeros(self.usable.shape, dtype=bool)

    @cached_property
    def scores(self) -> Scores:
        return self._part("scores")  # type: ignore[no-any-return]

    @cached_property
    def weights(self) -> Array:
        return np.asarray(self._part("weights"))

    @cached_property
    def blend(self) -> Array:
        """The weighted sum of the members."""
        return weighted(self.weights, self.rows.predictions)

    @cached_property
    def correction(self) -> Array:
        if "correction" not in self.stages:
            return np.zeros(len(self.rows))
        return np.asarray(self._part("correction"))

    @cached_property
    def support(self) -> Support:
        return self._part("support") if "support" in self.stages else Support()

    def confined(self, values: Array) -> Array:
        """Return the nearest values that may be predicted."""
        return self.stages["support"].confined(values) if "support" in self.stages else values

    @cached_property
    def centre(self) -> Array:
        """The corrected blend, from which the spread and the shape measure residuals."""
        return self.confined(self.blend + self.correction)

    @cached_property
    def spread(self) -> Spread:
        return self._part("spread")  # type: ignore[no-any-return]

    @cached_property
    def shape(self) -> Shape:
        return self._part("shape") if "shape" in self.stages else Shape.normal(self.spread)

    @cached_property
    def distribution(self) -> Distribution:
        return self._part("distribution")  # type: ignore[no-any-return]

    @cached_property
    def decision(self) -> Decided | None:
        return self._part("decision") if "decision" in self.stages else None

    @property
    def value(self) -> Array:
        """What `predict` returns."""
        return self.decision.value if self.decision else self.centre

    @cached_property
    def expected_error(self) -> Array:
        """What `predict_error` returns."""
        expected = self.spread.expected
        if "shape" not in self.stages:
            return expected
        # The spread ranks rows a little better, and the shape knows of point masses and steps.
        points = [self.centre, self.value] if self.decision else [self.centre]
        misses = self.distribution.mean_distances(points) + 1e-3 * expected
        return np.asarray(np.sqrt(expected * misses[0]) * misses[-1] / misses[0])

    def _part(self, name: str) -> Any:
        return self.stages[name].predict(self)


def weighted(weights: Array, values: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", weights, values))


def with_medians(predictions: Array, usable: Array) -> Array:
    """Return the predictions with each row's median of the usable ones in place of the others."""
    filled, rows = predictions.copy(), ~usable.all(axis=1)
    known = np.where(usable[rows], predictions[rows], np.nan)
    filled[rows] = np.where(usable[rows], known, np.nanmedian(known, axis=1, keepdims=True))
    return filled
