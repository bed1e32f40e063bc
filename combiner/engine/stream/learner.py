"""All that a stream has learnt up to some time."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from combiner.engine.chain import Chain
from combiner.engine.prediction import Prediction, weighted
from combiner.engine.spread import Spread
from combiner.engine.stream.ledger import Ledger
from combiner.engine.stream.outlook import Outlook
from combiner.kernels.online.tracker import Advice, Forecast, Tracker
from combiner.kernels.ranks import interval_p_values
from combiner.losses import Loss
from combiner.members import Member
from combiner.rows import Rows
from combiner.typing import Array

# The slow stages learn from a window of the latest rows, and are fitted again once a share of it
# is new or some steps have passed. So the mean cost of a step does not grow.
WINDOW_ROWS, NEW_SHARE, LONGEST_WAIT = 3000, 0.25, 50


class Learner:
    """A tracker, which learns at every step, and the slow stages that hold the plugins.

    Attributes
    ----------
    chain : Chain
        The slow stages. Without a rule among them, the tracker alone gives the weights.
    step, last : float
        The usual time between two steps, and the latest time that was learnt.
    trend : ndarray
        The features that only count time. They are hidden, since every later row is beyond them.
    rows_due, steps_due : float
        How many more of either bring the next refit.
    """

    rows_due: float
    steps_due: float

    def __init__(
        self,
        chain: Chain,
        tracker: Tracker,
        outlook: Outlook,
        members: list[Member],
        first: Ledger,
        *,
        step: float,
        trend: Array,
        seed: int,
    ) -> None:
        self.members, self.step, self.trend, self.seed = members, step, trend, seed
        self.last, self.chain, self.outlook = float(first.times[-1]), chain, outlook
        self.tracker = tracker.start(
            self._timeless(first.features),
            first.predictions,
            first.y,
            first.times / step,
            self.loss.weights,
        )
        self._refit(first)

    @property
    def loss(self) -> Loss:
        return self.outlook.bounds.loss_

    def copy(self) -> Self:
        return deepcopy(self, {id(shared): shared for shared in [*self.members, self.loss]})

    def predict(self, rows: Rows, usable: Array, scores: Array | None = None) -> Prediction:
        """Return the record of rows with times, calibrated on these scores or the recent ones."""
        slow, advice = self._slow(rows, usable)
        forecast = self.tracker.predict(advice, (np.asarray(rows.times) - self.last) / self.step)
        return self._record(slow, forecast, self.outlook.stages(self.tracker, scores))

    def _record(self, slow: Prediction, forecast: Forecast, stages: dict[str, Any]) -> Prediction:
        prediction = Prediction(slow.rows, slow.usable, stages)
        prediction.said, prediction.wild, prediction.scores = slow.said, slow.wild, slow.scores
        prediction.weights, scale = forecast.weights, forecast.scale
        if self.tracker.corrects:
            stages["correction"] = self.tracker
            prediction.correction = forecast.value - prediction.blend
        prediction.spread = Spread(
            scale, scale, scale, forecast.member_errors, remoteness=np.ones(len(scale))
        )
        return prediction

    def learn(self, step: Ledger, history: Callable[[], Ledger]) -> None:
        """Learn one time's rows, and write into them what was predicted beforehand.

        `history` returns the rows up to and with these, and is called only for a refit.
        """
        slow, advice = self._slow(step.rows, step.usable)
        for place, name in enumerate(slow.scores):
            step.readings[:, :, place] = slow.scores.readings[name]
        stages = self.outlook.stages(self.tracker, None)
        elapsed = (step.times[0] - self.last) / self.step
        step.constant[:] = weighted(self.tracker.constant_weights(step.usable), step.predictions)
        forecast = self.tracker.update(advice, step.y, elapsed, self.loss.weights)
        record = self._record(slow, forecast, stages)
        step.weights[:], step.value[:] = record.weights, record.value
        step.scale[:], distribution = record.expected_error, record.distribution
        scores = distribution.scores(step.y)
        step.p_values[:] = interval_p_values(distribution.ends, scores)
        self.outlook.learn(record, step.y, scores, elapsed)
        self.last = float(step.times[0])

        evidence = step.evidence(self.members, self.loss, self.seed, self._timeless(step.features))
        # Every stage gets its chance to follow, whatever the others can do.
        followed = [stage.update(evidence, slow) for stage in self.chain.stages_.values()]
        self.rows_due, self.steps_due = self.rows_due - len(step), self.steps_due - 1
        if not all(followed) and min(self.rows_due, self.steps_due) <= 0:
            self._refit(history())

    def _slow(self, rows: Rows, usable: Array) -> tuple[Prediction, Advice]:
        """Return the slow stages' record, and what the tracker takes of it."""
        timeless = Rows(lambda: rows.X, self._timeless(rows.features), rows.predictions, rows.times)
        slow = self.chain.predict(timeless, usable, self.tracker.wild(rows.predictions))
        weights, value = (slow.weights, slow.centre) if "weights" in slow.stages else (None, None)
        return slow, Advice(timeless.features, slow.rows.predictions, slow.usable, weights, value)

    def _refit(self, history: Ledger) -> None:
        times = history.times
        # The window holds whole steps, and at least two, so that one can be held out.
        since = min(times[max(len(times) - WINDOW_ROWS, 0)], times[times < times[-1]][-1])
        window = history.take(times >= since)
        evidence = window.evidence(
            self.members, self.loss, self.seed, self._timeless(window.features)
        )
        self.chain = clone(self.chain).fit(evidence)
        del self.chain.evidence_, self.chain.held_out_  # The ledger has these rows.
        self.rows_due, self.steps_due = NEW_SHARE * len(window), LONGEST_WAIT

    def _timeless(self, features: Array) -> Array:
        features = features.copy()
        features[:, self.trend] = 0
        return features
