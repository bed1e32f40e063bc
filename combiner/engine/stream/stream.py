"""Feeds rows to a learner in order of time, however they arrive."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone

from combiner.abilities import RuleAbilities
from combiner.engine.chain import Chain, make_chain
from combiner.engine.evidence import Evidence
from combiner.engine.prediction import Prediction
from combiner.engine.shape import find_atoms
from combiner.engine.spread import Spread
from combiner.engine.stages.bounds import Bounds
from combiner.engine.stream.learner import Learner
from combiner.engine.stream.ledger import Ledger
from combiner.engine.stream.outlook import Outlook
from combiner.kernels.online.tracker import Tracker
from combiner.rows import Rows
from combiner.scores import Scores
from combiner.typing import Array

KEPT_ROWS, KEPT_STEPS = 20_000, 3000
FEWEST_TIMES = 3
# The first rows only set the learner up, and are never judged.
FIRST_SHARE, FIRST_ROWS, MOST_FIRST_STEPS = 0.2, 30, 100
MAX_TIES = 4
# A mistyped year must not make all that was learnt look old. So the last few steps wait for
# company while each stands so many usual steps after the one before.
LONE_GAP, MOST_LONE = 100, 3
RECENT_ERROR = "recent_error"


class Stream(BaseEstimator):
    """Answers as a `Chain` does, but judges every stage forward in time, and goes on learning.

    The rows since a snapshot of the learner are open. When one arrives out of order, they are all
    learnt again from the snapshot, so the result is that of rows which came in order.

    Parameters
    ----------
    chain : Chain
        The slow stages, unfitted.
    bounds : Bounds
        Unfitted.
    weighs, corrects : bool
        As for `Tracker`.
    open_steps, open_rows : int
        At least the latest so many steps stay open, as far as they hold no more than so many rows.
    """

    def __init__(
        self,
        chain: Chain,
        bounds: Bounds,
        *,
        weighs: bool,
        corrects: bool,
        open_steps: int = 100,
        open_rows: int = 10_000,
    ) -> None:
        self.chain = chain
        self.bounds = bounds
        self.weighs = weighs
        self.corrects = corrects
        self.open_steps = open_steps
        self.open_rows = open_rows

    def stage(self, gives: str) -> Any:
        return self.chain.stage(gives)

    def fit(self, evidence: Evidence) -> Self:
        """Walk through the evidence step by step, as a forecaster would have."""
        reference = evidence.reference
        rows = self.ledger(reference.rows, evidence.usable, reference.y, evidence.positions)
        # Features of few values, such as the hour or the station, order the rows of one time.
        variety = np.array([len(np.unique(column[:1000])) for column in rows.features.T])
        self.ties_ = np.argsort(np.where(variety > 2, variety, np.inf), kind="stable")[:MAX_TIES]
        rows = _latest(rows.in_order(self.ties_))
        times = np.unique(rows.times)
        if len(times) < FEWEST_TIMES:
            raise ValueError(
                f"The members predicted only {len(times)} different time(s) without having seen "
                f"them, and {FEWEST_TIMES} are needed. Give a longer history."
            )
        first = _first_rows(rows)
        tracker = Tracker(weighs=self.weighs, corrects=self.corrects)
        step, trend = float(np.median(np.diff(times))), np.array(evidence.trend, dtype=int)
        bounds = clone(self.bounds).fit(reference)
        atoms = find_atoms(rows.y, bounds.support_.step)
        self.learner_ = Learner(
            self.chain,
            tracker,
            Outlook(bounds, atoms, np.mean(rows.y[:first, None] == atoms, axis=0)),
            reference.members,
            rows.take(slice(first)),
            step=step,
            trend=trend,
            seed=reference.seed,
        )
        closed = max(first, self._first_open(rows))
        self.closed_, self.open_ = rows.take(slice(closed)), rows.take(slice(closed, None))
        _learn(self.learner_, rows.take(slice(0)), self.closed_, start=first)
        self.snapshot_ = self.learner_.copy()
        self._catch_up(self.learner_, self.open_)
        self._warn_of_lone(self.open_)
        self.given_scores_: Array | None = None
        self.next_position_ = int(evidence.positions.max()) + 1
        return self

    def ledger(self, rows: Rows, usable: Array, y: Array, positions: Array) -> Ledger:
        return Ledger.of(rows, usable, y, positions, len(self.stage("scores").estimators))

    def predict(self, rows: Rows, usable: Array) -> Prediction:
        return self.learner_.predict(rows, usable, self.given_scores_)

    def calibrate(self, scores: Array) -> None:
        """Use these scores in place of the recent ones, until the next update."""
        self.snapshot_.outlook.bounds.support_ = self.bounds_.support_  # which they may have lifted
        self.given_scores_ = scores

    def update(self, rows: Rows, usable: Array, y: Array) -> None:
        """Learn the rows that are new. After any failure, everything is as it was."""
        new = self._unseen(self.ledger(rows, usable, y, self.next_position_ + np.arange(len(y))))
        if not len(new):
            return
        learner, still_open = self.learner_, self.open_.joined(new.in_order(self.ties_))
        try:
            if new.times.min() <= self.open_.times.max(initial=-np.inf):
                still_open = still_open.in_order(self.ties_)
            if new.times.min() <= learner.last:
                learner = self.snapshot_.copy()
            self._catch_up(learner, still_open)
            closing = self._close(still_open)
        except BaseException:
            self.learner_ = self.snapshot_.copy()
            self._catch_up(self.learner_, self.open_)
            raise
        self.snapshot_, self.closed_, self.open_ = closing
        self.learner_, self.given_scores_ = learner, None
        self.next_position_ += len(y)
        self._warn_of_lone(new)

    def _catch_up(self, learner: Learner, rows: Ledger) -> None:
        """Learn the open rows that are later than all it knows, but for lone last steps."""
        times = np.unique(np.append(rows.times, self.snapshot_.last))[-1 - MOST_LONE :]
        is_near = np.diff(times, prepend=np.inf) <= LONE_GAP * learner.step
        start, stop = np.searchsorted(rows.times, [learner.last, times[is_near][-1]], "right")
        _learn(learner, self.closed_, rows.take(slice(stop)), start=int(start))

    def _warn_of_lone(self, rows: Ledger) -> None:
        if count := np.sum(rows.times > self.learner_.last):
            warnings.warn(
                f"{count:,} row(s) lie more than {LONE_GAP} steps after all the others. In case "
                "their time is mistyped, they are learnt only once another step follows them.",
                stacklevel=4,
            )

    def _unseen(self, rows: Ledger) -> Ledger:
        is_new = ~np.isin(rows.keys, self.open_.keys)
        is_closed = rows.times <= self.snapshot_.last
        # What is older than the ledger is taken as sent again: it would have faded in any case.
        too_late = is_closed & (rows.times >= self.closed_.times[0])
        if too_late.any() and (count := np.sum(too_late & ~np.isin(rows.keys, self.closed_.keys))):
            warnings.warn(
                f"{count:,} row(s) came more than {self.open_steps} steps or {self.open_rows:,} "
                "rows late, and are skipped. To learn from them, fit the model again.",
                stacklevel=4,
            )
        return rows.take(is_new & ~is_closed)

    def _close(self, rows: Ledger) -> tuple[Learner, Ledger, Ledger]:
        """Return the snapshot, the closed rows and the open ones. Rows close half at a time."""
        count = self._first_open(rows)
        if count < len(rows) / 2:
            return self.snapshot_, self.closed_, rows
        snapshot, closing = self.snapshot_.copy(), rows.take(slice(count))
        _learn(snapshot, self.closed_, closing)
        return (
            snapshot,
            _latest(self.closed_.joined(closing)),
            rows.take(np.arange(count, len(rows))),
        )

    def _first_open(self, rows: Ledger) -> int:
        return _start_of_latest(rows.times, self.open_steps, self.open_rows)

    @property
    def stages_(self) -> dict[str, Any]:
        return self.learner_.chain.stages_

    @property
    def bounds_(self) -> Bounds:
        return self.learner_.outlook.bounds

    @property
    def global_weights_(self) -> Array:
        return self.learner_.tracker.weights.constant

    @property
    def judged_(self) -> Ledger:
        """The kept rows that were predicted before they were learnt."""
        rows = self.closed_.joined(self.open_)
        return rows.take(~np.isnan(rows.value))

    @property
    def constant_blend_(self) -> Array:
        return self.judged_.constant

    @property
    def evidence_(self) -> Evidence:
        return self.judged_.evidence(self.learner_.members, self.learner_.loss, self.learner_.seed)

    @property
    def held_out_(self) -> Prediction:
        rows, scoring = self.judged_, self.stages_["scores"]
        record = Prediction(rows.rows, rows.usable, {})
        readings = dict(zip(scoring.outputs_, np.moveaxis(rows.readings, 2, 0), strict=True))
        record.scores = Scores(scoring.outputs_, scoring.panel_, rows.predictions, readings)
        record.weights, record.spread = rows.weights, Spread(rows.scale, rows.scale, rows.scale)
        record.centre = rows.value
        return record


def make_stream(
    reliability: Any = "auto", rule: Any = "auto", correct_bias: Any = "auto", bounds: Any = "auto"
) -> Stream:
    """Return the stream that these parameters of `Combiner` ask for."""
    chain = make_chain(reliability, rule, correct_bias, bounds)
    parts = {stage.gives: stage for stage in chain.stages}
    weighs = RuleAbilities.of(parts["weights"].rule).wants_tracking
    slow = ["scores", "weights", "correction"] if weighs else ["scores", "weights"]
    if weighs and isinstance(reliability, str) and reliability == "auto":
        # Beside the tracker, the rule's own estimators would earn little for most of the cost.
        parts["scores"], slow = make_chain(RECENT_ERROR).stage("scores"), ["scores"]
    parts["scores"].fallback = None  # A ledger has the same estimators throughout.
    stages = [parts[name] for name in slow if name in parts]
    return Stream(Chain(stages), parts["support"], weighs=weighs, corrects="correction" in parts)


def _learn(learner: Learner, before: Ledger, rows: Ledger, start: int = 0) -> None:
    """Learn the rows from `start` on. Those `before` them serve the slow stages."""
    for step in rows.steps(start):
        learner.learn(rows.take(step), lambda: before.joined(rows.take(slice(step.stop))))  # noqa: B023


def _first_rows(rows: Ledger) -> int:
    stops = [step.stop for step in rows.steps()]
    enough = np.searchsorted(stops, FIRST_ROWS)
    steps = min(max(int(FIRST_SHARE * len(stops)), int(enough)), MOST_FIRST_STEPS, len(stops) // 2)
    return int(stops[max(steps, 2) - 1])


def _latest(rows: Ledger) -> Ledger:
    return rows.take(np.arange(_start_of_latest(rows.times, KEPT_STEPS, KEPT_ROWS), len(rows)))


def _start_of_latest(times: Array, most_steps: int, most_rows: int) -> int:
    """Return the first row of the latest whole steps within both limits. A few always count."""
    starts = np.flatnonzero(np.diff(times, prepend=-np.inf))[-most_steps:]
    return int(
        min(starts[starts >= len(times) - most_rows].min(initial=len(times)), starts[-10:][0])
    )
