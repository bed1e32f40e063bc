"""A stream's last stages: from the tracker's forecast to a distribution, and a decision."""

from copy import copy
from typing import Any

import numpy as np

from combiner.engine.prediction import Prediction, weighted
from combiner.engine.shape import MIDDLE, Shape, typical_knots
from combiner.engine.stages.bounds import Bounds
from combiner.engine.stages.calibration import Calibration
from combiner.engine.stages.decision import Decision
from combiner.kernels.online.aggregation import EWA
from combiner.kernels.online.recent_means import RecentMeans
from combiner.kernels.online.regression import MEMORY
from combiner.kernels.online.tracker import Tracker
from combiner.typing import Array

HALF_LIFE = 100.0  # of the chances of point masses, in steps
SHIFT_RATE, SHIFT_KEPT, MOST_INDEPENDENT = 0.04, 0.99, 50
_AWAKE = np.ones((1, 3), dtype=bool)  # the candidates of a `Decision`


class Outlook:
    """Learns the chances of the point masses, and the shares of the decision, step by step.

    Parameters
    ----------
    atoms, shares : ndarray
        The point masses, and how often each was the target before the first step.
    """

    def __init__(self, bounds: Bounds, atoms: Array, shares: Array) -> None:
        self.bounds, self.atoms, self.shares = copy(bounds), atoms, shares
        self.chances = RecentMeans(len(atoms), (HALF_LIFE,), prior=1.0)
        self.choice, self.shift = EWA(_AWAKE.size, MEMORY), 0.0

    def stages(self, tracker: Tracker, scores: Array | None) -> dict[str, Any]:
        """Return the stages for the present step, calibrated on these scores or the recent ones."""
        residuals = tracker.residuals(without=self.atoms)
        knots = typical_knots(residuals)
        # After misses the tracker asks for more room than the residuals alone would give.
        residuals, knots = (
            knots[MIDDLE] + (each - knots[MIDDLE]) * tracker.widening for each in (residuals, knots)
        )
        recent = Shape(knots[None]).level(np.zeros(1), residuals)
        calibration = Calibration().fit_scores(recent)
        stages = {
            "support": self.bounds,
            "shape": _RecentShape(self, knots + self.shift),
            "distribution": calibration,
        }
        if tracker.corrects and not self.bounds.loss_.is_squared:
            constant, shares = tracker.weights.constant, self.choice.weights(_AWAKE)[0]
            stages["decision"] = Decision().assume(
                self.bounds.loss_, constant, calibration.ends_, shares
            )
        if scores is not None:
            calibration.fit_scores(scores)
        return stages

    def learn(self, prediction: Prediction, y: Array, scores: Array, elapsed: float) -> None:
        """Learn from what was predicted for one step's rows, and their targets' scores."""
        # Under drift the residuals of the past lag, so the shape moves to where the scores lean.
        lean = float(scores.mean() - 0.5) * SHIFT_RATE * min(len(y), MOST_INDEPENDENT) ** 0.5
        self.shift = SHIFT_KEPT * self.shift + lean
        if len(self.atoms):
            at_atom = (y[:, None] == self.atoms).astype(float)
            self.chances.update(_inputs(prediction), at_atom, elapsed)
        if decided := prediction.decision:
            least = 1e-3 * float(prediction.spread.expected.mean())
            awake = _AWAKE.repeat(len(y), axis=0)
            blend = weighted(self.choice.weights(awake), decided.candidates)
            self.choice.update(
                decided.candidates, awake, y, self.bounds.loss_.weights(y, blend, least)
            )
        self.bounds.support_ = self.bounds.support_.admitting(y)


class _RecentShape:
    """The shape of the recent residuals, stretched by each row's spread."""

    def __init__(self, outlook: Outlook, knots: Array) -> None:
        self.outlook, self.knots = outlook, knots

    def predict(self, prediction: Prediction) -> Shape:
        outlook, knots = self.outlook, prediction.spread.scaled(self.knots)
        if not len(outlook.atoms):
            return Shape(knots)
        chances = outlook.chances.means(_inputs(prediction), outlook.shares)[:, 0]
        return Shape.with_masses(knots, outlook.atoms, chances)


def _inputs(prediction: Prediction) -> Array:
    return np.column_stack([prediction.rows.features, prediction.centre])
