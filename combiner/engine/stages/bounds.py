"""The stage that knows which values the target can take."""

from typing import Any, Self

import numpy as np

from combiner.engine.evidence import Evidence
from combiner.engine.prediction import Prediction, Stage, weighted
from combiner.engine.support import Support
from combiner.evidence import Reference
from combiner.typing import Array


class Bounds(Stage):
    """Keeps the support, and moves predictions into it.

    Parameters
    ----------
    bounds : "auto", None or (low, high)
        As for `Combiner`.
    moves : bool
        Whether predictions are moved. Intervals and quantiles always are.
    """

    gives = "support"

    def __init__(self, bounds: Any = "auto", *, moves: bool = True) -> None:
        self.bounds = bounds
        self.moves = moves

    def fit(self, reference: Reference) -> Self:
        self.support_, self.loss_ = Support.of(self.bounds), reference.loss
        if self.bounds is not None:
            blend = weighted(reference.held_out_global_weights, reference.predictions)
            self.support_ = self.support_.inferred(reference.training.y, blend, reference.y - blend)
        return self

    def fit_predict(self, evidence: Evidence, held_out: Prediction) -> Support:
        return self.fit(evidence.reference).support_

    def predict(self, prediction: Prediction) -> Support:
        return self.support_

    def check(self, y: Array, labels: Any = None) -> None:
        """Refuse targets that the loss or the user's bounds rule out."""
        self.loss_.check(y, labels)
        self.support_.check(y, labels)

    def confined(self, values: Array) -> Array:
        """Return the nearest predictions that lie within the ends, and that the loss admits."""
        if not self.moves:
            return values
        low, high = max(self.support_.low, self.loss_.low), min(self.support_.high, self.loss_.high)
        return np.asarray(np.minimum(np.maximum(values, low), high))
