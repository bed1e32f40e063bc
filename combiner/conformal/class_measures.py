"""Nonconformity measures for classification."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_array

from combiner.kernels.neighbours import Neighbours
from combiner.typing import Array, Table


class _LabelMeasure(BaseEstimator):
    def label_scores(self, X: Table, labels: Array) -> Array:
        """Return the score of each row under each label, of shape (rows, labels)."""
        raise NotImplementedError

    def nonconformity(self, X: Table, y: Array) -> Array:
        """Return the score of each row under its own label."""
        labels, codes = np.unique(y, return_inverse=True)
        return np.asarray(self.label_scores(X, labels)[np.arange(len(y)), codes])


class NearestNeighbourMeasure(_LabelMeasure):
    """Score a label by how near the row is to that class, compared with the other classes.

    The score is the distance to the nearest row of the same class, over that to the nearest of
    another. A class with no row is infinitely far. Equal distances score 1, two zeros and two
    infinities included, and any other distance over zero scores infinity. Distances are Euclidean
    on X as given, so its columns should share a scale.
    """

    def fit(self, X: Table, y: Array) -> Self:
        self.points_, self.labels_ = check_array(X, dtype=np.float64), y
        self.nearest_: Array | None = None
        return self

    def label_scores(self, X: Table, labels: Array) -> Array:
        classes = np.unique(self.labels_)
        queries = check_array(X, dtype=np.float64)
        distances = np.array([self._index(label).query(queries, 1)[0][:, 0] for label in classes])
        return np.column_stack([_ratio(*_nearest(distances, classes == label)) for label in labels])

    def bag_scores(self, x: Table, label: Any) -> Array:
        """Return the scores of the fitted rows and then of (x, label), each among all others."""
        return _ratio(*self._nearest_with(np.asarray(x, dtype=float), label))

    def partial_fit(self, X: Table, y: Array) -> Self:
        """Learn more rows, each in one pass over the others."""
        for point, label in zip(check_array(X, dtype=np.float64), y, strict=True):
            self.nearest_ = self._nearest_with(point[None], label)
            self.points_ = np.vstack([self.points_, point])
            self.labels_ = np.append(self.labels_, label)
        return self

    def _index(self, label: Any) -> Neighbours:
        return Neighbours(self.points_[self.labels_ == label])

    def _nearest_with(self, point: Array, label: Any) -> Array:
        """Return each row's distances to its own and to another class, with the point added."""
        if not np.isfinite(point).all():
            raise ValueError("X holds NaN or infinity. Fill the gaps first.")
        if self.nearest_ is None:
            self.nearest_ = self._nearest_among_fitted()
        distances, same = cdist(point, self.points_)[0], self.labels_ == label
        offered = np.where([same, ~same], distances, np.inf)
        return np.column_stack([np.minimum(self.nearest_, offered), offered.min(axis=1)])

    def _nearest_among_fitted(self) -> Array:
        nearest = np.full((2, len(self.labels_)), np.inf)
        for label in np.unique(self.labels_):
            index, same = self._index(label), self.labels_ == label
            distances = index.query(self.points_, 2)[0]
            nearest[1, ~same] = np.minimum(nearest[1, ~same], distances[~same, 0])
            if len(index) > 1:  # a row is its own nearest, so it takes the second
                nearest[0, same] = distances[same, 1]
        return nearest


def _nearest(distances: Array, same: Array) -> tuple[Array, Array]:
    return distances[same].min(axis=0, initial=np.inf), distances[~same].min(axis=0, initial=np.inf)


def _ratio(same: Array, other: Array) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(same == other, 1.0, same / other)


class _OutputMeasure(_LabelMeasure):
    classifier: Any

    def fit(self, X: Table, y: Array) -> Self:
        if not hasattr(self.classifier, "predict_proba"):
            raise TypeError(f"{type(self).__name__} needs a classifier with predict_proba.")
        # Most classifiers refuse a single class, which the first online steps are bound to meet.
        classes = np.unique(y)
        single = len(classes) == 1 and not hasattr(self.classifier, "classes_")
        self.classifier_ = None if single else clone(self.classifier).fit(X, y)
        self.classes_ = getattr(self.classifier_, "classes_", classes)
        return self

    def _outputs(self, X: Table, labels: Array) -> tuple[Array, Array]:
        """Return the output for each label, zero for one never seen, and each row's total."""
        model = self.classifier_
        outputs = np.ones((len(X), 1)) if model is None else np.asarray(model.predict_proba(X))
        columns = pd.Index(self.classes_).get_indexer(pd.Index(labels))
        return np.where(columns >= 0, outputs[:, columns], 0.0), outputs.sum(axis=1, keepdims=True)


class NetworkMeasure(_OutputMeasure):
    """Score a label by the sum of the other classes' outputs, over its own output plus `gamma`.

    Parameters
    ----------
    classifier : estimator
        Its `predict_proba` gives the outputs, which need not sum to 1.
    gamma : float, default=0.0
        At least 0. Where the outputs do sum to 1, it changes no rank and so no p-value.
    """

    def __init__(self, classifier: Any, gamma: float = 0.0) -> None:
        self.classifier = classifier
        self.gamma = gamma

    def label_scores(self, X: Table, labels: Array) -> Array:
        if not 0 <= self.gamma < np.inf:
            raise ValueError(f"gamma must be a finite number, 0 or more; got {self.gamma!r}.")
        own, total = self._outputs(X, labels)
        return _ratio(total - own, own + self.gamma)


class PosteriorMeasure(_OutputMeasure):
    """Score a label by minus its posterior probability, so that a likely label conforms.

    Parameters
    ----------
    classifier : estimator
        Its `predict_proba` gives the posterior. It need not be calibrated, or even right.
    """

    def __init__(self, classifier: Any) -> None:
        self.classifier = classifier

    def label_scores(self, X: Table, labels: Array) -> Array:
        return -self._outputs(X, labels)[0]
