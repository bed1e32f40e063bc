"""The stage that runs the rule."""

from typing import Any

import numpy as np
from sklearn.base import clone

from combiner.abilities import RuleAbilities
from combiner.engine.evidence import Evidence
from combiner.engine.prediction import Prediction, Stage, weighted
from combiner.engine.stages.holdout import HoldOut
from combiner.evidence import Reference
from combiner.rows import Rows
from combiner.scores import Scores
from combiner.typing import Array


class Weighting(Stage):
    """Asks a rule for weights, takes them off the members that failed, and makes them shares.

    Attributes
    ----------
    constant_blend_ : ndarray
        What the global weights predicted on the reference rows, which the rule is measured against.
    """

    gives = "weights"

    def __init__(self, rule: Any) -> None:
        self.rule = rule

    def fit_predict(self, evidence: Evidence, held_out: Prediction) -> Array:
        reference, scores = evidence.reference, held_out.scores
        self.global_weights_ = reference.global_weights
        constant = reference.held_out_global_weights
        constant = as_shares(constant, held_out.usable, self.global_weights_)
        self.constant_blend_ = weighted(constant, reference.predictions)
        self.rule_ = self._fitted_rule(reference, scores)
        can = RuleAbilities.of(self.rule_)
        if can.held_out_weights:
            weights = _checked(can.held_out_weights(reference, scores), reference.rows)
            return as_shares(weights, held_out.usable, self.global_weights_)
        weights = np.empty(reference.predictions.shape)
        for trial in HoldOut(evidence).trials(can.uses_nearby_residuals, len(reference)):
            with trial.blaming("rule"):
                rule = self._fitted_rule(trial.reference, scores.take(trial.train))
                values = rule.weights(trial.rows, scores.take(trial.test))
            weights[trial.test] = _checked(values, trial.rows)
        return as_shares(weights, held_out.usable, self.global_weights_)

    def predict(self, prediction: Prediction) -> Array:
        weights = _checked(self.rule_.weights(prediction.rows, prediction.scores), prediction.rows)
        return as_shares(weights, prediction.usable, self.global_weights_)

    def update(self, evidence: Evidence, prediction: Prediction) -> bool:
        if update := RuleAbilities.of(self.rule_).update:
            update(evidence.reference, prediction.scores)
        return bool(update)

    def _fitted_rule(self, reference: Reference, scores: Scores) -> Any:
        rule = clone(self.rule, safe=False)
        rule.fit(reference, scores)
        return rule


def as_shares(weights: Array, usable: Array, fallback: Array) -> Array:
    """Make each row's weights of usable members sum to 1. A row with none gets the fallback."""
    weights = weights * usable
    total = weights.sum(axis=1, keepdims=True)
    if not total.all():
        weights = np.where(total > 0, weights, (fallback + 1e-9) * usable)
        total = weights.sum(axis=1, keepdims=True)
    return np.asarray(weights / total)


def _checked(values: Any, rows: Rows) -> Array:
    weights = np.asarray(values, dtype=float)
    if weights.shape != rows.predictions.shape:
        raise ValueError(
            f"The rule returned weights of shape {weights.shape}, "
            f"not (rows, members) = {rows.predictions.shape}."
        )
    if not (weights.min() >= 0 and weights.max() < np.inf):
        raise ValueError("The rule returned weights that are negative, infinite or NaN.")
    return weights
