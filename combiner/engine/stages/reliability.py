"""The stage that runs the reliability estimators."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from combiner.abilities import EstimatorAbilities
from combiner.engine.evidence import Evidence
from combiner.engine.prediction import Prediction, Stage
from combiner.engine.stages.holdout import HoldOut
from combiner.evidence import Reference
from combiner.panel import Panel
from combiner.rows import Rows
from combiner.scores import Output, Scores
from combiner.typing import Array


class Scorer:
    """A reliability estimator under its name. The engine asks an estimator only through this."""

    def __init__(self, name: str, estimator: Any) -> None:
        self.name, self.estimator = name, estimator

    @cached_property
    def abilities(self) -> EstimatorAbilities:
        return EstimatorAbilities.of(self.estimator)

    @property
    def output(self) -> Output:
        if self.abilities.vetoes:
            return "veto"
        return "bias" if self.abilities.bias else "signed" if self.abilities.signed else "unsigned"

    def __getstate__(self) -> dict[str, Any]:
        # The abilities hold methods that are bound to this copy of the estimator.
        return {"name": self.name, "estimator": self.estimator}

    def suits(self, reference: Reference) -> bool:
        """Say whether it can judge this pool, and is worth its cost there."""
        pays = self.abilities.pays
        return not self._unrefittable(reference) and (not pays or bool(pays(reference)))

    def fitted(self, reference: Reference) -> Self:
        """Return a fitted copy."""
        if frozen := self._unrefittable(reference):
            raise ValueError(
                f"The reliability estimator {self.name!r} refits the members, and {frozen} cannot "
                "be refitted. Choose one that needs no refit, such as 'local_error' or 'cnk'."
            )
        estimator = clone(self.estimator, safe=False)
        estimator.fit(reference)
        return type(self)(self.name, estimator)

    def read(self, rows: Rows) -> Array:
        """Return the estimator's `bias` if it has one, and else its `estimate`."""
        return self._checked((self.abilities.bias or self.estimator.estimate)(rows), rows)

    def fit_held_out(self, hold_out: HoldOut) -> tuple[Self, Array]:
        """Return a fitted copy, and the reference rows' readings without their own targets."""
        reference = hold_out.reference
        fitted = self.fitted(reference)
        can = fitted.abilities
        if can.held_out_scores:
            return fitted, self._checked(can.held_out_scores(reference), reference.rows)
        readings = np.full(reference.predictions.shape, np.nan)
        most_rows = can.affordable_rows(reference) if can.affordable_rows else len(reference)
        for trial in hold_out.trials(can.uses_nearby_residuals, most_rows, can.needs_refit):
            with trial.blaming(f"reliability estimator {self.name!r}"):
                readings[trial.test] = self.fitted(trial.reference).read(trial.rows)
        return fitted, readings

    def _unrefittable(self, reference: Reference) -> list[str]:
        needed = self.abilities.needs_refit
        return [member.name for member in reference.members if needed and not member.trainable]

    def _checked(self, values: Any, rows: Rows) -> Array:
        """Accept one score for each member, or one for each row that holds for all members."""
        scores, shape = np.asarray(values, dtype=float), rows.predictions.shape
        if scores.shape in ((len(rows),), (len(rows), 1)):
            return np.repeat(scores.reshape(-1, 1), shape[1], axis=1)
        if scores.shape != shape:
            raise ValueError(
                f"The reliability estimator {self.name!r} returned shape {scores.shape}, "
                f"not (rows, members) = {shape}."
            )
        return scores


class Reliability(Stage):
    """Scores each member on each row, and sets up the panel that the later stages share.

    Parameters
    ----------
    estimators : dict
        Unfitted reliability estimators, by name.
    fallback : dict, optional
        If given, the estimators that do not suit the pool are left out, and these stand in when
        none remains.
    """

    gives = "scores"

    def __init__(self, estimators: dict[str, Any], fallback: dict[str, Any] | None = None) -> None:
        self.estimators = estimators
        self.fallback = fallback

    def fit_predict(self, evidence: Evidence, held_out: Prediction) -> Scores:
        reference, hold_out = evidence.reference, HoldOut(evidence)
        self.scorers_: dict[str, Scorer] = {}
        readings = {}
        for scorer in self._chosen(reference):
            self.scorers_[scorer.name], readings[scorer.name] = scorer.fit_held_out(hold_out)
        self.outputs_ = {name: scorer.output for name, scorer in self.scorers_.items()}
        unsigned = {name: readings[name] for name in readings if self.outputs_[name] == "unsigned"}
        self.panel_ = Panel().fit(reference, unsigned)
        return Scores(self.outputs_, self.panel_, reference.predictions, readings)

    def predict(self, prediction: Prediction) -> Scores:
        rows, said = prediction.rows, prediction.said

        def read(name: str) -> Array:
            return self.scorers_[name].read(said if self.outputs_[name] == "veto" else rows)

        return Scores(self.outputs_, self.panel_, rows.predictions, read)

    def update(self, evidence: Evidence, prediction: Prediction) -> bool:
        updates = [scorer.abilities.update for scorer in self.scorers_.values()]
        for update in filter(None, updates):
            update(evidence.reference)
        return all(updates)

    def vetoes(self, rows: Rows) -> Array:
        """Return where a member has run wild."""
        wild = np.zeros(rows.predictions.shape, dtype=bool)
        for name, output in self.outputs_.items():
            if output == "veto":
                wild |= self.scorers_[name].read(rows) > 1
        return wild

    def _chosen(self, reference: Reference) -> list[Scorer]:
        scorers = [Scorer(*named) for named in self.estimators.items()]
        if self.fallback is None:
            return scorers
        suitable = [scorer for scorer in scorers if scorer.suits(reference)]
        if any(scorer.output != "veto" for scorer in suitable):
            return suitable
        return [*(Scorer(*named) for named in self.fallback.items()), *suitable]
