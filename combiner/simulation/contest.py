"""One split: every method learns from the same evidence and is scored on the same rows."""

import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from combiner.engine.chain import Chain
from combiner.engine.evidence import Evidence
from combiner.engine.pool import Pool
from combiner.engine.prediction import Prediction
from combiner.engine.stages.reliability import Scorer
from combiner.evidence import Reference
from combiner.rows import Rows, take_rows
from combiner.simulation import measures
from combiner.simulation.intervals import conformal_interval
from combiner.simulation.plan import Plan
from combiner.simulation.splits import Dataset
from combiner.simulation.statistics import CONSTANT_WIDTH, ORACLE
from combiner.simulation.unseen import LEVELS, UnseenRows
from combiner.typing import Array


class KnownScores:
    """Stands in for an estimator that has scored this split, so that no rule repeats the work."""

    def __init__(self, chain: Chain, prediction: Prediction, name: str) -> None:
        self.held_out, self.new = (p.scores.readings[name] for p in (chain.held_out_, prediction))
        self.scorer: Scorer = chain.stages_["scores"].scorers_[name]
        self.predictions, can = prediction.said.predictions, self.scorer.abilities
        self.signed, self.pays, self.vetoes = can.signed, can.pays, can.vetoes
        self.bias = self.estimate if can.bias else None

    def __sklearn_clone__(self) -> Self:
        return self

    def fit(self, reference: Reference) -> Self:
        return self

    def held_out_scores(self, reference: Reference) -> Array:
        return self.held_out.copy()

    def estimate(self, rows: Rows) -> Array:
        # A veto changes the rows' predictions, and then they must be scored again.
        is_same = np.array_equal(rows.predictions, self.predictions)
        return self.new.copy() if is_same else self.scorer.read(rows)


class Contest:
    """Runs a plan on one split. It looks up no plugin, so it can run in any process.

    Attributes
    ----------
    records : list of dict
        One for each method.
    unseen : UnseenRows or None
        The test rows as the lead rule saw them, unless it failed.
    """

    def __init__(self, plan: Plan, data: Dataset, pool: Pool, evidence: Evidence) -> None:
        self.plan, self.data, self.pool, self.evidence = plan, data, pool, evidence
        self.y = data.y[data.test]
        (self.cases,) = pool.cases(take_rows(data.X, data.test))
        self.members = self.cases.mean(self.cases.rows.predictions)
        self.features = pool.schema.features(self.cases.cells)
        self.loss = evidence.reference.loss
        self.records: list[dict[str, Any]] = []
        self.unseen: UnseenRows | None = None
        self._scores: dict[str, KnownScores] = {}

    def run(self) -> None:
        for name, chain in self.plan.estimators.items():
            self._score_estimator(name, clone(chain))
        for name, chain in self.plan.rules.items():
            self._score_rule(name, clone(chain))
        for name, method in self.plan.intervals.items():
            self._score_regressor(name, clone(method, safe=False))
        for name, prediction in zip(self.pool.names, self.members.T, strict=True):
            self._note("member", name, **measures.accuracy(self.y, prediction, self.loss))
        if self.data.truth is not None:
            test, regions = self.data.test, self.data.regions
            regions = np.zeros(len(test)) if regions is None else regions[test]
            best = measures.oracle_prediction(self.members, self.data.truth[test], regions)
            self._note(ORACLE[0], ORACLE[1], **measures.accuracy(self.y, best, self.loss))

    def _score_estimator(self, name: str, chain: Chain) -> None:
        with self._attempt("reliability", name) as record:
            drawn = chain.fit(self.evidence).predict(self.cases.rows, self.cases.usable)
            prediction = self.cases.joined(drawn)
            record |= measures.accuracy(self.y, prediction.value, self.loss)
            record["error_correlation"] = measures.error_correlation(
                np.where(
                    prediction.usable | prediction.wild, prediction.scores.sizes(name), np.nan
                ),
                self.y[:, None] - self.members,
            )
            self._scores[name] = KnownScores(chain, drawn, name)

    def _score_rule(self, name: str, chain: Chain) -> None:
        scoring = chain.stage("scores")
        scoring.estimators = {
            e: self._scores.get(e, estimator)
            for e, estimator in scoring.estimators.items()
            if e in self._scores or e not in self.plan.estimators  # Else it has failed.
        }
        with self._attempt("rule", name) as record:
            # Rows remember what was computed for them, which would flatter a later rule's time.
            known = self.cases.rows
            rows = Rows(known.X, known.features, known.predictions)
            prediction = replace(self.cases, rows=rows).predict(chain.fit(self.evidence))
            record |= measures.accuracy(self.y, prediction.value, self.loss)
            record |= measures.uncorrected(self.y, prediction.blend, self.loss)
            record |= self._quality(prediction.distribution.interval(self.plan.confidence_level))
            record["error_correlation"] = measures.error_correlation(
                prediction.expected_error, self.y - prediction.value
            )
        if name == self.plan.lead and "failure" not in record:
            self._score_intervals(chain, prediction)
            self.unseen = self._unseen(prediction)

    def _score_intervals(self, chain: Chain, prediction: Prediction) -> None:
        level = self.plan.confidence_level
        bounds = prediction.distribution.interval(level)
        self._note("interval", "expected error", **self._quality(bounds))
        scales = {
            f"scaled by {name}": name
            for name in prediction.scores
            if name not in prediction.scores.vetoing
        }
        for name, estimator in {CONSTANT_WIDTH[1]: None, **scales}.items():
            with self._attempt("interval", name) as record:
                record |= self._quality(conformal_interval(chain, prediction, estimator, level))

    def _score_regressor(self, name: str, method: Any) -> None:
        training = self.evidence.reference.training
        with self._attempt("interval", name) as record:
            method.fit(training.features.copy(), training.y.copy())
            bounds = method.predict_interval(self.features, self.plan.confidence_level)
            record |= self._quality(np.asarray(bounds, dtype=float))

    def _quality(self, bounds: Array) -> dict[str, float]:
        return measures.interval_quality(self.y, bounds, self.plan.confidence_level)

    def _unseen(self, prediction: Prediction) -> UnseenRows:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The answer is unbounded")
            covered = [
                measures.holds(self.y, prediction.distribution.interval(level)) for level in LEVELS
            ]
        return UnseenRows.build(
            self.pool,
            self.data.test,
            features=self.features,
            predictions=self.members,
            weights=prediction.weights,
            covered=np.column_stack(covered),
            actual=self.y,
            group=self.data.test if self.data.groups is None else self.data.groups[self.data.test],
            prediction=prediction.value,
            expected_error=prediction.expected_error,
        )

    def _note(self, kind: str, method: str, **values: Any) -> None:
        self.records.append({"kind": kind, "method": method, **values})

    @contextmanager
    def _attempt(self, kind: str, method: str) -> Iterator[dict[str, Any]]:
        """Time a method, and keep its failure from ending the comparison."""
        record: dict[str, Any] = {}
        start = time.perf_counter()
        try:
            yield record
            record["seconds"] = time.perf_counter() - start
        except Exception as error:
            record.clear()
            record["failure"] = f"{type(error).__name__}: {error}"
        self._note(kind, method, **record)
