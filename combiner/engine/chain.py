"""The stages in their order: from the scores and the weights to the distribution."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone

from combiner.abilities import RuleAbilities
from combiner.engine.evidence import Evidence
from combiner.engine.prediction import Prediction, Stage, with_medians
from combiner.engine.specs import build, named
from combiner.engine.stages.bounds import Bounds
from combiner.engine.stages.calibration import Calibration
from combiner.engine.stages.correction import Correction
from combiner.engine.stages.decision import Decision
from combiner.engine.stages.expected_error import ExpectedError
from combiner.engine.stages.local_shape import LocalShape
from combiner.engine.stages.reliability import Reliability
from combiner.engine.stages.weighting import Weighting
from combiner.engine.support import Support
from combiner.rows import Rows
from combiner.typing import Array

# Where nothing else pays, this costs almost nothing and leaves the user some scores to read.
CHEAPEST = "disagreement"


class Chain(BaseEstimator):
    """Fits stages in turn, each on what those before it gave on the held-out rows.

    Attributes
    ----------
    stages_ : dict
        The fitted stages, by the parts that they give.
    evidence_ : Evidence
        What they learnt from.
    held_out_ : Prediction
        What they gave on the evidence's rows, each without its own target.
    """

    def __init__(self, stages: list[Stage]) -> None:
        self.stages = stages

    def fit(self, evidence: Evidence) -> Self:
        fitted: dict[str, Any] = {}
        held_out = Prediction(evidence.reference.rows, evidence.usable, fitted)
        for stage in (clone(stage) for stage in self.stages if stage.is_needed(evidence)):
            setattr(held_out, stage.gives, stage.fit_predict(evidence, held_out))
            fitted[stage.gives] = stage
        self.stages_, self.evidence_, self.held_out_ = fitted, evidence.kept(), held_out
        held_out.rows = self.evidence_.reference.rows  # without what plugins have cached on them
        return self

    def predict(self, rows: Rows, usable: Array, wild: Array | bool = False) -> Prediction:
        """Return the record of new rows. A member that runs wild on one counts as failing there."""
        wild = (self.stages_["scores"].vetoes(rows) | wild) & usable
        if not wild.any():
            return Prediction(rows, usable, self.stages_)
        wild &= (usable & ~wild).any(axis=1, keepdims=True)
        tamed = Rows(
            lambda: rows.X,
            rows.features,
            with_medians(rows.predictions, usable & ~wild),
            rows.times,
        )
        prediction = Prediction(tamed, usable & ~wild, self.stages_)
        prediction.said, prediction.wild = rows, wild
        return prediction

    def calibrate(self, scores: Array) -> None:
        """Replace the calibration's scores."""
        self.stages_["distribution"].fit_scores(scores)

    @property
    def bounds_(self) -> Bounds:
        return self.stages_["support"]  # type: ignore[no-any-return]

    @property
    def global_weights_(self) -> Array:
        return np.asarray(self.stages_["weights"].global_weights_)

    @property
    def constant_blend_(self) -> Array:
        return np.asarray(self.stages_["weights"].constant_blend_)

    def stage(self, gives: str) -> Any:
        """Return the unfitted stage that gives this part."""
        return next(stage for stage in self.stages if stage.gives == gives)


def make_chain(
    reliability: Any = "auto", rule: Any = "auto", correct_bias: Any = "auto", bounds: Any = "auto"
) -> Chain:
    """Return the chain that these parameters of `Combiner` ask for, with all names resolved."""
    rule = build("rule", rule, ("fit", "weights"))
    wishes = RuleAbilities.of(rule)
    if correct_bias not in ("auto", True, False):
        raise ValueError(f"correct_bias must be 'auto', True or False, not {correct_bias!r}.")
    if isinstance(reliability, str) and reliability == "auto":
        scoring = Reliability(_estimators(wishes.default_reliability), _estimators(CHEAPEST))
    else:
        scoring = Reliability(_estimators(reliability))
    corrects = wishes.wants_correction if correct_bias == "auto" else correct_bias
    Support.of(bounds)  # Refuses bad ones before any work.
    support = Bounds(bounds, moves=bool(correct_bias))
    correction, decision = ([Correction()], [Decision()]) if corrects else ([], [])
    errors = [ExpectedError(), LocalShape(), Calibration()]
    return Chain([scoring, Weighting(rule), *correction, support, *errors, *decision])


def _estimators(listed: Any) -> dict[str, Any]:
    if not isinstance(listed, list | tuple):
        listed = [] if listed is None else [listed]
    return {name: build("reliability", spec, ("fit", "estimate")) for name, spec in named(listed)}
