"""`ConformalClassifier`."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets, unique_labels

from combiner.abilities import MeasureAbilities
from combiner.conformal.bags import Bags, Examples
from combiner.conformal.calibration import CalibrationScores, split_rows
from combiner.conformal.class_measures import NearestNeighbourMeasure
from combiner.conformal.measures import Measure, checked_scores, seeded_copy
from combiner.engine.inputs import check_columns, check_per_row
from combiner.kernels import ranks
from combiner.rows import take_rows
from combiner.typing import Array, Table


class ConformalClassifier(ClassifierMixin, BaseEstimator):
    """Give each row the set of class labels that cannot be ruled out, and each label's p-value.

    Parameters
    ----------
    measure : object, default=None
        Anything with `fit(X, y)` and `nonconformity(X, y)`. None is `NearestNeighbourMeasure()`.
    inductive : bool, default=False
        Whether to fit the measure once and rank among held-out rows. Otherwise the predictor is
        full, and refits for every candidate.
    calibration_size : float, default=0.25
        The share of rows that `fit` holds out, if the predictor is inductive.
    deleted : bool, default=False
        Whether a full predictor scores each row by a measure fitted without it. The
        nearest-neighbour measure always does.
    max_fits : int, default=100_000
        A full predictor refuses a call that needs more refits than this.
    random_state : int, RandomState or None, default=None
        The seed of the split, and of any unseeded model in the measure.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        Every label met so far, in the order of the columns of `p_values` and `predict_set`.
    measure_ : object
        The fitted measure.

    Examples
    --------
    Of two simulated clusters, only one is plausible for a row at its centre.

    >>> from sklearn.datasets import make_blobs
    >>> from combiner.conformal import ConformalClassifier
    >>> X, y = make_blobs(60, centers=[[0, 0], [9, 9]], random_state=0)
    >>> ConformalClassifier().fit(X, y).predict_set([[9, 9]], confidence_level=0.95).tolist()
    [[False, True]]
    """

    classes_: Array

    def __init__(
        self,
        measure: Measure | None = None,
        *,
        inductive: bool = False,
        calibration_size: float = 0.25,
        deleted: bool = False,
        max_fits: int = 100_000,
        random_state: Any = None,
    ) -> None:
        self.measure = measure
        self.inductive = inductive
        self.calibration_size = calibration_size
        self.deleted = deleted
        self.max_fits = max_fits
        self.random_state = random_state

    def fit(self, X: Table, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Learn from rows X and labels y. `classes` adds labels that y may lack."""
        X, labels = self._check(X, y, classes, reset=True)
        random = check_random_state(self.random_state)
        measure = NearestNeighbourMeasure() if self.measure is None else self.measure
        self.measure_ = seeded_copy(measure, random)
        if not self.inductive:
            self.examples_ = Examples(self.measure_, X, labels)
            return self
        train, held_out = split_rows(len(X), self.calibration_size, random)
        self.measure_.fit(take_rows(X, train), labels[train])
        self.calibration_ = CalibrationScores()
        if len(held_out):
            rows = take_rows(X, held_out)
            self.calibration_.add(checked_scores(self.measure_, rows, labels[held_out]))
        return self

    def partial_fit(self, X: Table, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Learn more rows. An inductive predictor adds them to its calibration rows."""
        if not hasattr(self, "measure_"):
            return self.fit(X, y, classes)
        X, labels = self._check(X, y, classes, reset=False)
        if self.inductive:
            self.calibration_.add(checked_scores(self.measure_, X, labels))
        else:
            self.examples_.add(X, labels)
        return self

    def conformalize(self, X: Table, y: ArrayLike) -> Self:
        """Replace the calibration rows with these, which the measure must not have seen."""
        if not self.inductive:
            raise ValueError("A full predictor has no calibration rows. Set inductive=True.")
        X, labels = self._check(X, y, None, reset=False)
        calibration = CalibrationScores()
        calibration.add(checked_scores(self.measure_, X, labels))
        self.calibration_ = calibration
        return self

    def predict(self, X: Table) -> Array:
        """Return each row's least strange label."""
        scores = self._label_scores(check_columns(self, X, reset=False))
        return np.asarray(self.classes_[scores.argmin(axis=1)])

    def p_value(self, X: Table, y: ArrayLike, *, tau: ArrayLike | None = None) -> Array:
        """Return the p-value of one label for each row. `tau`, a uniform draw a row, smooths it."""
        X = check_columns(self, X, reset=False)
        labels, weights = check_per_row(y, len(X)), ranks.tie_weights(tau, len(X))
        if self.inductive:
            return self.calibration_.p_values(checked_scores(self.measure_, X, labels), weights)
        return self._full_p_values(X, labels[:, None], weights)[:, 0]

    def p_values(self, X: Table, *, tau: ArrayLike | None = None) -> Array:
        """Return the p-value of every label, of shape (rows, classes)."""
        X = check_columns(self, X, reset=False)
        weights = ranks.tie_weights(tau, len(X))
        if self.inductive:
            scores = self._label_scores(X).T
            return np.column_stack([self.calibration_.p_values(s, weights) for s in scores])
        return self._full_p_values(X, np.tile(self.classes_, (len(X), 1)), weights)

    def predict_set(
        self, X: Table, confidence_level: float = 0.9, *, tau: ArrayLike | None = None
    ) -> Array:
        """Return whether each label is in each row's set, of shape (rows, classes)."""
        needed = ranks.rows_needed(confidence_level)
        p = self.p_values(X, tau=tau)
        n_scores = len(self.calibration_.scores if self.inductive else self.examples_.y)
        if n_scores < needed:
            what = "calibration rows" if self.inductive else "training rows"
            ranks.warn_too_few(n_scores, confidence_level, what)
        return ranks.conforms(p, confidence_level)

    def count_outcomes(
        self, X: Table, y: ArrayLike, confidence_level: float = 0.9, *, tau: ArrayLike | None = None
    ) -> dict[str, int]:
        """Count the rows, and the sets that miss the label, hold several labels, or hold none."""
        sets = self.predict_set(X, confidence_level, tau=tau)
        hits = sets & (check_per_row(y, len(sets))[:, None] == self.classes_)
        sizes = sets.sum(axis=1)
        return {
            "rows": len(sets),
            "errors": len(sets) - int(hits.sum()),
            "multiple": int((sizes > 1).sum()),
            "empty": int((sizes == 0).sum()),
        }

    def _check(self, X: Table, y: Any, classes: Any, *, reset: bool) -> tuple[Table, Array]:
        X = check_columns(self, X, reset=reset)
        labels = check_per_row(y, len(X))
        check_classification_targets(labels)
        known = [] if reset else [self.classes_]
        self.classes_ = unique_labels(labels, *known, *([] if classes is None else [classes]))
        return X, labels

    def _label_scores(self, X: Table) -> Array:
        if label_scores := MeasureAbilities.of(self.measure_).label_scores:
            return np.asarray(label_scores(X, self.classes_))
        columns = (np.repeat([label], len(X)) for label in self.classes_)
        return np.column_stack([checked_scores(self.measure_, X, y) for y in columns])

    def _full_p_values(self, X: Table, candidates: Array, tau: Array) -> Array:
        bags = Bags(self.examples_, X, tau, self.deleted)
        bags.check_cost(candidates.shape[1], self.max_fits)
        return np.column_stack([bags.p_values(np.arange(len(X)), y) for y in candidates.T])
