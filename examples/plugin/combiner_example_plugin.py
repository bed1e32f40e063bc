"""A whole plugin: one model and one reliability estimator."""

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

from combiner import Plugin, hookimpl


class Quadratic(RegressorMixin, BaseEstimator):
    """Ridge regression on each feature and its square."""

    takes_encoding = True  # so text and gaps arrive as standardised numbers

    def __init__(self, alpha=1.0):
        self.alpha = alpha

    def fit(self, X, y):
        terms = np.hstack([X, X**2])
        self.centre_, self.intercept_ = terms.mean(axis=0), y.mean()
        terms = terms - self.centre_
        gram = terms.T @ terms + self.alpha * np.eye(terms.shape[1])
        self.coef_ = np.linalg.solve(gram, terms.T @ (y - self.intercept_))
        return self

    def predict(self, X):
        return self.intercept_ + (np.hstack([X, X**2]) - self.centre_) @ self.coef_


class Spread(BaseEstimator):
    """A member is less reliable the farther it stands from the pool's median."""

    def fit(self, reference):
        return self

    def estimate(self, rows):
        return abs(rows.predictions - np.median(rows.predictions, axis=1, keepdims=True))


@hookimpl
def combiner_models():
    yield Plugin(name="quadratic", summary="Ridge on features and squares", factory=Quadratic)


@hookimpl
def combiner_reliability_estimators():
    yield Plugin(name="spread", summary="Distance from the pool's median", factory=Spread)
