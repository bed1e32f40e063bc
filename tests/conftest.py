import os

import numpy as np
import pandas as pd
import pytest

from combiner import registry

# The tests run side by side on small arrays, where threads only get in each other's way.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        yield


@pytest.fixture
def fresh_registry():
    """Forget afterwards whatever the test registers."""
    registry.plugins.cache_clear()
    yield
    registry.plugins.cache_clear()


@pytest.fixture
def curve():
    """A smooth simulated table: 200 rows to learn from, and 50 more."""
    random = np.random.default_rng(0)
    X = random.normal(size=(250, 3))
    y = X[:, 0] + np.sin(2 * X[:, 1]) + random.normal(0, 0.2, len(X))
    return X[:200], y[:200], X[200:]


@pytest.fixture
def mixed_table():
    """A simulated table with text, a category, a date, gaps and a shuffled index."""
    random, rows = np.random.default_rng(1), 150
    X = pd.DataFrame(
        {
            "size": random.normal(size=rows),
            "gappy": np.where(random.random(rows) < 0.1, np.nan, random.normal(size=rows)),
            "town": random.choice(["a", "b", "c"], rows),
            "grade": pd.Categorical(random.choice(["low", "high"], rows)),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, rows), "D"),
        },
        index=random.permutation(rows) + 1000,
    )
    return X, 2 * X["size"] + 3 * (X["town"] == "b") + random.normal(0, 0.2, rows)
