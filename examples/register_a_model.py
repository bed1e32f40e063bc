"""Register a model of your own, and use it by name beside the built-in ones. Simulated data."""

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

import combiner


class Wave(RegressorMixin, BaseEstimator):
    """A sine wave of known frequency in the first column."""

    def __init__(self, frequency=6.0):
        self.frequency = frequency

    def fit(self, X, y):
        self.amplitude_ = np.linalg.lstsq(np.sin(self.frequency * X[:, :1]), y)[0]
        return self

    def predict(self, X):
        return np.sin(self.frequency * X[:, :1]) @ self.amplitude_


class MyPlugins:
    @combiner.hookimpl
    def combiner_models(self):
        yield combiner.Plugin(name="wave", summary="A sine wave", factory=Wave)


combiner.register(MyPlugins())

# The target is a wave where the second column is positive, and a slope elsewhere.
random = np.random.default_rng(0)
X = random.uniform(-1, 1, (600, 2))
y = np.where(X[:, 1] > 0, np.sin(6 * X[:, 0]), X[:, 1]) + random.normal(0, 0.1, len(X))

model = combiner.Combiner(["wave", "ridge"], random_state=0).fit(X, y)
print(model.leaderboard().round(3))
print(model.predict_weights(np.array([[0.25, 0.8], [0.25, -0.8]])).round(2))
