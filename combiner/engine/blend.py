"""Everything after the members: scores, weights, correction, expected error and calibration."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from combiner.engine.calibration import Calibration, Spread
from combiner.engine.correction import Correction
from combiner.engine.crossfit import Evidence
from combiner.engine.expected_error import ExpectedError
from combiner.engine.holdout import HoldOut, check_scores, check_weights
from combiner.engine.specs import build, named
from combiner.evidence import Reference, Rows
from combiner.scores import Scores, tells_bias
from combiner.typing import Array

DEFAULT_RELIABILITY = ("local_error", "disagreement")
# Where nothing else pays, this costs almost nothing and leaves the user some scores to read.
CHEAPEST = "disagreement"


@dataclass
class HeldOut:
    """What each stage gave on the reference rows, without their targets, in arrays by row."""

    folds: int
    positions: Array
    groups: Array
    row_weights: Array
    features: Array
    y: Array
    predictions: Array
    usable: Array
    readings: dict[str, Array]
    signed: list[str]
    weights: Array
    global_prediction: Array
    prediction: Array
    expected_error: Array
    nonconformity: Array

    def scores(self, estimator: str) -> Array:
        """Return one estimator's scores, without their sign if they have one."""
        reading = self.readings[estimator]
        return np.abs(reading) if estimator in self.signed else reading


class Blend:
    """The stages, in order. The parameters are `Combiner`'s; names are resolved at once."""

    def __init__(
        self, reliability: Any = "auto", rule: Any = "auto", correct_bias: Any = "auto"
    ) -> None:
        self.rule = build("rule", rule, ("fit", "weights"))
        self.fallback = None
        if isinstance(reliability, str) and reliability == "auto":
            reliability = list(getattr(self.rule, "default_reliability", DEFAULT_RELIABILITY))
            self.fallback = {CHEAPEST: build("reliability", CHEAPEST, ())}
        elif not isinstance(reliability, list | tuple):
            reliability = [] if reliability is None else [reliability]
        self.estimators = {
            name: build("reliability", spec, ("fit", "estimate"))
            for name, spec in named(reliability)
        }
        if correct_bias not in ("auto", True, False):
            raise ValueError(f"correct_bias must be 'auto', True or False, not {correct_bias!r}.")
        if correct_bias == "auto":
            correct_bias = getattr(self.rule, "wants_correction", False)
        self.correction = Correction() if correct_bias else None

    def fit(self, evidence: Evidence) -> Self:
        reference, hold_out = evidence.reference, HoldOut(evidence)
        self.global_weights = reference.global_weights
        if self.fallback:
            paying = {name: e for name, e in self.estimators.items() if _pays(e, reference)}
            self.estimators = paying or self.fallback
        readings = {name: self._fit_estimator(name, hold_out) for name in self.estimators}
        scores = Scores(self.estimators, readings.__getitem__)

        template = clone(self.rule, safe=False)
        self.rule.fit(reference, scores)
        weights = self.normalise(hold_out.weights(template, self.rule, scores), evidence.usable)
        prediction = weighted(weights, reference.predictions)

        if self.correction:
            prediction = prediction + self.correction.fit(reference, scores, prediction)

        self.error = ExpectedError()
        spread = self.error.fit(reference, scores, weights, prediction)
        self.calibration = Calibration(reference.y - prediction, spread)

        constant = self.normalise(reference.held_out_global_weights, evidence.usable)
        self.held_out = HeldOut(
            folds=len(evidence.folds),
            positions=evidence.positions,
            groups=reference.groups,
            row_weights=reference.row_weights,
            features=reference.features,
            y=reference.y,
            predictions=reference.predictions,
            usable=evidence.usable,
            readings=readings,
            signed=scores.signed,
            weights=weights,
            global_prediction=weighted(constant, reference.predictions),
            prediction=prediction,
            expected_error=spread.expected,
            nonconformity=spread.nonconformity(reference.y - prediction),
        )
        return self

    def _fit_estimator(self, name: str, hold_out: HoldOut) -> Array:
        estimator, reference = self.estimators[name], hold_out.reference
        frozen = [member.name for member in reference.members if not member.trainable]
        if frozen and getattr(estimator, "needs_refit", False):
            raise ValueError(
                f"The reliability estimator {name!r} refits the members, and {frozen} cannot be "
                "refitted. Choose one that needs no refit, such as 'local_error' or 'cnk'."
            )
        template = clone(estimator, safe=False)
        estimator.fit(reference)
        return hold_out.scores(name, template, estimator, _method(estimator))

    def normalise(self, weights: Array, usable: Array) -> Array:
        """Take the weight off failed members, and make each row sum to 1."""
        weights = weights * usable
        total = weights.sum(axis=1, keepdims=True)
        if not total.all():
            weights = np.where(total > 0, weights, (self.global_weights + 1e-9) * usable)
            total = weights.sum(axis=1, keepdims=True)
        return np.asarray(weights / total)


def weighted(weights: Array, predictions: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", weights, predictions))


def _pays(estimator: Any, reference: Reference) -> bool:
    if getattr(estimator, "needs_refit", False) and not all(m.trainable for m in reference.members):
        return False
    return not hasattr(estimator, "pays") or bool(estimator.pays(reference))


def _method(estimator: Any) -> str:
    return "bias" if tells_bias(estimator) else "estimate"


def _read(estimators: dict[str, Any], rows: Rows, name: str) -> Array:
    estimator = estimators[name]
    return check_scores(name, getattr(estimator, _method(estimator))(rows), rows)


class Outcome:
    """The stages applied to new rows. Each is computed when it is first read."""

    def __init__(self, blend: Blend, rows: Rows, usable: Array) -> None:
        self.blend, self.rows, self.usable = blend, rows, usable
        self.scores = Scores(blend.estimators, partial(_read, blend.estimators, rows))

    @cached_property
    def weights(self) -> Array:
        weights = check_weights(self.blend.rule.weights(self.rows, self.scores), self.rows)
        return self.blend.normalise(weights, self.usable)

    @cached_property
    def uncorrected(self) -> Array:
        return weighted(self.weights, self.rows.predictions)

    @cached_property
    def correction(self) -> Array:
        if not self.blend.correction:
            return np.zeros(len(self.rows))
        return self.blend.correction(self.rows, self.scores, self.uncorrected)

    @cached_property
    def prediction(self) -> Array:
        return np.asarray(self.uncorrected + self.correction)

    @cached_property
    def spread(self) -> Spread:
        return self.blend.error(self.rows, self.scores, self.weights, self.prediction)

    @cached_property
    def member_errors(self) -> Array:
        return self.blend.error.by_member(self.rows, self.scores, self.weights, self.prediction)

    def interval(self, confidence_level: float) -> Array:
        return self.blend.calibration.interval(self.prediction, self.spread, confidence_level)
