"""A backtest: each method predicts a step, and learns it once its targets would have come."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from combiner.engine.evidence import Evidence
from combiner.engine.pool import Pool
from combiner.engine.prediction import weighted
from combiner.engine.stream.ledger import Ledger
from combiner.engine.stream.stream import Stream
from combiner.kernels.ranks import conformal_quantile, interval_p_values
from combiner.rows import take_rows
from combiner.simulation import measures
from combiner.simulation.plan import Plan
from combiner.simulation.splits import Dataset
from combiner.simulation.statistics import CONSTANT_WIDTH, ORACLE
from combiner.simulation.unseen import UnseenRows, covered_at_levels
from combiner.typing import Array

RECENT_ROWS = 3000  # whose errors set the constant width


@dataclass
class Walk:
    """What one method said of each test row, in order of time."""

    value: Array
    weights: Array
    expected: Array
    bounds: Array
    constant_width: Array
    p_values: Array
    scores: Array


class Backtest:
    """Runs a plan on one dataset with times. The attributes are those of `Contest`.

    The test rows are scored in `data.stretches` stretches of time, which stand for splits.
    """

    def __init__(self, plan: Plan, data: Dataset, pool: Pool, evidence: Evidence) -> None:
        self.plan, self.data, self.pool, self.evidence = plan, data, pool, evidence
        self.rows, self.usable = pool.settled_rows(take_rows(data.X, data.test))
        self.loss = evidence.reference.loss
        self.records: list[dict[str, Any]] = []
        self.unseen: UnseenRows | None = None

    def run(self) -> None:
        for kind, methods in (("reliability", self.plan.estimators), ("rule", self.plan.rules)):
            for name, stream in methods.items():
                try:
                    self._score(kind, name, clone(stream))
                except Exception as error:
                    failure = f"{type(error).__name__}: {error}"
                    self.records.append({"kind": kind, "method": name, "failure": failure})

    def _score(self, kind: str, name: str, stream: Stream) -> None:
        start, is_lead = time.perf_counter(), (kind, name) == ("rule", self.plan.lead)
        test = stream.fit(self.evidence).ledger(
            self.rows, self.usable, self.data.y[self.data.test], self.data.test
        )
        test = test.in_order(stream.ties_)
        walk = self._walk(stream, test, is_lead)
        seconds = (time.perf_counter() - start) / self.data.stretches
        for split, rows in self._stretches(test):
            y, record = (
                test.y[rows],
                {"split": split, "kind": kind, "method": name, "seconds": seconds},
            )
            record |= measures.accuracy(y, walk.value[rows], self.loss)
            if kind == "rule":
                blend = weighted(walk.weights[rows], test.predictions[rows])
                record |= self._quality(y, walk.bounds[rows]) | measures.uncorrected(
                    y, blend, self.loss
                )
                pair = walk.expected[rows], y - walk.value[rows]
            else:
                pair = walk.scores[rows], y[:, None] - test.predictions[rows]
            self.records.append(record | {"error_correlation": measures.error_correlation(*pair)})
        if is_lead:
            self._score_the_rest(test, walk)

    def _walk(self, stream: Stream, test: Ledger, is_lead: bool) -> Walk:
        steps, delay, level = list(test.steps()), self.plan.delay, self.plan.confidence_level
        learner, before = stream.learner_, stream.closed_.joined(stream.open_)
        judged = stream.judged_
        errors, parts = np.abs(judged.y - judged.value), []
        for number, rows in enumerate(steps):
            step = test.take(rows)
            prediction = learner.predict(step.rows, step.usable)
            bounds = (distribution := prediction.distribution).interval(level)
            reach = conformal_quantile(np.sort(errors), level) if is_lead else np.nan
            p = interval_p_values(distribution.ends, distribution.scores(step.y))
            sizes = [prediction.scores.sizes(name) for name in list(prediction.scores)[:1]]
            scores = sizes[0] if sizes else np.full(step.usable.shape, np.nan)
            constant = prediction.value[:, None] + np.array([-reach, reach])
            parts.append(
                (
                    prediction.value,
                    prediction.weights,
                    prediction.expected_error,
                    bounds,
                    constant,
                    p,
                    scores,
                )
            )
            if number >= delay:
                known = steps[number - delay]
                learner.learn(test.take(known), lambda: before.joined(test.take(slice(known.stop))))  # noqa: B023
                errors = np.append(errors, np.abs(test.y[known] - parts[number - delay][0]))[
                    -RECENT_ROWS:
                ]
        return Walk(*map(np.concatenate, zip(*parts, strict=True)))

    def _score_the_rest(self, test: Ledger, walk: Walk) -> None:
        """Score the members, the oracle and the other intervals, and keep rows for the report."""
        training, level = self.evidence.reference.training, self.plan.confidence_level
        intervals = {"expected error": walk.bounds, CONSTANT_WIDTH[1]: walk.constant_width}
        for name, method in self.plan.intervals.items():
            fitted = clone(method, safe=False)
            fitted.fit(training.features.copy(), training.y.copy())
            intervals[name] = np.asarray(fitted.predict_interval(test.features, level), float)
        points = {
            ("member", n): p for n, p in zip(self.pool.names, test.predictions.T, strict=True)
        }
        if (truth := self.data.truth) is not None:
            regions = np.zeros(len(truth)) if self.data.regions is None else self.data.regions
            points[ORACLE] = measures.oracle_prediction(
                test.predictions, truth[test.positions], regions[test.positions]
            )
        for split, rows in self._stretches(test):
            for name, bounds in intervals.items():
                quality = self._quality(test.y[rows], bounds[rows])
                self.records.append({"split": split, "kind": "interval", "method": name, **quality})
            for (kind, name), values in points.items():
                accuracy = measures.accuracy(test.y[rows], values[rows], self.loss)
                self.records.append({"split": split, "kind": kind, "method": name, **accuracy})
        self.unseen = UnseenRows.build(
            self.pool,
            test.positions,
            features=test.features,
            predictions=test.predictions,
            weights=walk.weights,
            covered=covered_at_levels(walk.p_values),
            actual=test.y,
            group=test.stretches,
            prediction=walk.value,
            expected_error=walk.expected,
            time=self.pool.schema.shown_times(test.times),
        )

    def _stretches(self, test: Ledger) -> Iterator[tuple[int, Array]]:
        moments = np.unique(test.times, return_inverse=True)[1]
        stretches = moments * min(self.data.stretches, moments[-1] + 1) // (moments[-1] + 1)
        return ((int(split), stretches == split) for split in np.unique(stretches))

    def _quality(self, y: Array, bounds: Array) -> dict[str, float]:
        return measures.interval_quality(y, bounds, self.plan.confidence_level)
