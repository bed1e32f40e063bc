import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import combiner
from combiner import Combiner


@pytest.fixture
def simulated():
    """Rows for training a member, their targets, and the same for rows that it has not seen."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(240, 3)), columns=["a", "floor area", "c"])
    X["town"] = random.choice(["north", "south", "west"], 240)
    X["zone"] = random.choice([10, 20, 30], 240)
    y = 20 + 2 * X["a"] - X["floor area"] + 3 * (X["town"] == "south") + 2 * (X["zone"] == 20)
    y += random.normal(scale=0.3, size=240)
    return X[:160], y[:160], X[160:], y[160:]


@pytest.fixture
def alone():
    """Fit a pool of one, whose predictions are that member's."""

    def fit(member, X, y, **options):
        model = Combiner([("it", member)], rule="mean", reliability=[], cv=2, random_state=0)
        return model.set_params(**options).fit(X, y)

    return fit


@pytest.fixture
def travels(tmp_path):
    """Assert that a fitted Combiner predicts alike after cloning, pickling and a model file."""

    def check(model, X, y, saved=True):
        copies = [clone(model).fit(X, y), pickle.loads(pickle.dumps(model))]
        if saved:
            combiner.save(model, tmp_path / "model.combiner")
            loaded = combiner.load(tmp_path / "model.combiner")
            copies += [loaded, clone(loaded).fit(X, y)]
        for copy in copies:
            np.testing.assert_allclose(copy.predict(X), model.predict(X), rtol=1e-12)

    return check
