"""Scores and weights for the reference rows, from plugins that did not see their targets.

Leaving a row out is not enough. Its neighbours in other folds were predicted by models that were
trained on it, so their residuals carry its target. A row's evidence must come from its own fold.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from combiner.engine.crossfit import Evidence
from combiner.engine.folds import PARTS, divide
from combiner.evidence import Reference, Rows
from combiner.protocols import Scores
from combiner.typing import Array

MIN_REFERENCE_ROWS = 50


@dataclass
class Trial:
    """Reference rows at `test`, to be judged from `reference`, which holds those at `train`."""

    reference: Reference
    rows: Rows
    train: Array
    test: Array


class HoldOut:
    """The trials of one fit. Plugins share them, and so share neighbour searches and refits."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.reference = evidence.reference
        self._trials: dict[tuple[bool, int], list[Trial]] = {}

    def scores(self, name: str, template: Any, fitted: Any, method: str = "estimate") -> Array:
        """Score the reference rows with copies of an estimator, or by its own shortcut."""
        reference = self.reference
        if hasattr(fitted, "held_out_scores"):
            return check_scores(name, fitted.held_out_scores(reference), reference.rows)
        scores = np.full(reference.predictions.shape, np.nan)
        most = fitted.affordable_rows(reference) if hasattr(fitted, "affordable_rows") else None
        for trial in self.trials(template, most):
            estimator = clone(template, safe=False)
            with _on_trial(f"reliability estimator {name!r}", trial):
                estimator.fit(trial.reference)
                values = getattr(estimator, method)(trial.rows)
            scores[trial.test] = check_scores(name, values, trial.rows)
        return scores

    def weights(self, template: Any, fitted: Any, scores: Scores) -> Array:
        """Weight the reference rows with copies of a rule, or by its own shortcut."""
        reference = self.reference
        if hasattr(fitted, "held_out_weights"):
            return check_weights(fitted.held_out_weights(reference, scores), reference.rows)
        weights = np.empty(reference.predictions.shape)
        for trial in self.trials(template):
            rule = clone(template, safe=False)
            with _on_trial("rule", trial):
                rule.fit(trial.reference, scores.take(trial.train))
                values = rule.weights(trial.rows, scores.take(trial.test))
            weights[trial.test] = check_weights(values, trial.rows)
        return weights

    def trials(self, plugin: Any, most_rows: int | None = None) -> list[Trial]:
        key = (
            bool(getattr(plugin, "uses_nearby_residuals", True)),
            len(self.reference) if most_rows is None else min(most_rows, len(self.reference)),
        )
        if key not in self._trials:
            self._trials[key] = list(self._make_trials(*key))
        return self._trials[key]

    def _make_trials(self, own_fold: bool, most_rows: int) -> Iterator[Trial]:
        reference, evidence = self.reference, self.evidence
        random = np.random.default_rng(reference.seed)
        wanted = random.permutation(len(reference)) < most_rows
        for fold, members in enumerate(evidence.fold_members):
            inside = np.flatnonzero(reference.folds == fold)
            fitted_on = evidence.folds[fold][0]
            training = reference.training.take(fitted_on)
            whole = not own_fold and len(evidence.folds) > 2
            parts = divide(reference.groups[inside], 1 if whole else PARTS, reference.seed)
            for part in np.unique(parts[wanted[inside]]):
                others = ~np.isin(reference.groups, reference.groups[inside[parts == part]])
                if own_fold:
                    train, known = _own_fold(reference, others, fold, random)
                else:
                    train = np.flatnonzero(others)
                    known = reference.take(train)
                known = replace(
                    known,
                    members=members,
                    training=training if len(fitted_on) else known,
                    parts=divide(known.groups, PARTS, reference.seed),
                )
                test = inside[(parts == part) & wanted[inside]]
                yield Trial(known, reference.take(test).rows, train, test)


@contextmanager
def _on_trial(plugin: str, trial: Trial) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(
            f"The {plugin} failed when it was tried on {len(trial.reference)} of the rows, to "
            f"judge others without a leak: {error}"
        ) from error


def _own_fold(
    reference: Reference, allowed: Array, fold: int, random: np.random.Generator
) -> tuple[Array, Reference]:
    """Take the allowed rows of one fold, and pad them if they are too few for a plugin to fit.

    The padding comes from other folds, so its residuals are shuffled: they keep their size and
    lose their place, which is what would leak.
    """
    own = np.flatnonzero(allowed & (reference.folds == fold))
    foreign = random.permutation(np.flatnonzero(allowed & (reference.folds != fold)))
    padding = foreign[: max(0, MIN_REFERENCE_ROWS - len(own))]
    train = np.concatenate([own, padding])
    shuffled = reference.residuals[np.roll(foreign, 1)[: len(padding)]]
    predictions = np.vstack([reference.predictions[own], reference.y[padding, None] - shuffled])
    return train, replace(reference.take(train), predictions=predictions)


def check_scores(name: str, scores: Any, rows: Rows) -> Array:
    """Accept one score for each member, or one for each row that holds for all members."""
    scores, shape = np.asarray(scores, dtype=float), rows.predictions.shape
    if scores.shape in ((len(rows),), (len(rows), 1)):
        return np.repeat(scores.reshape(-1, 1), shape[1], axis=1)
    if scores.shape != shape:
        raise ValueError(
            f"The reliability estimator {name!r} returned shape {scores.shape}, "
            f"not (rows, members) = {shape}."
        )
    return scores  # type: ignore[no-any-return]


def check_weights(weights: Any, rows: Rows) -> Array:
    weights = np.asarray(weights, dtype=float)
    if weights.shape != rows.predictions.shape:
        raise ValueError(
            f"The rule returned weights of shape {weights.shape}, "
            f"not (rows, members) = {rows.predictions.shape}."
        )
    if not (weights.min() >= 0 and weights.max() < np.inf):
        raise ValueError("The rule returned weights that are negative, infinite or NaN.")
    return weights  # type: ignore[no-any-return]
