import numpy as np
import pytest


@pytest.fixture
def linear():
    """Simulate rows with a linear target and unit noise."""

    def simulate(n_rows, seed=0):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n_rows, 3))
        return X, X @ [2.0, -1.0, 0.0] + rng.normal(size=n_rows)

    return simulate
