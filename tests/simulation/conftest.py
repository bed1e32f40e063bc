import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def table():
    """Simulated: a line on the left, and steps on the right."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.uniform(-1, 1, (150, 2)), columns=["a", "b"])
    y = np.where(X["a"] < 0, 2 * X["b"], np.sign(X["b"])) + random.normal(0, 0.1, len(X))
    return X, y
