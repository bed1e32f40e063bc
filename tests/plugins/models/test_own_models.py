"""What the RBF, clustered, Add-Del and GAME models all promise."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

import combiner
from combiner_plugins.models.add_del.linear import AddDelLinear
from combiner_plugins.models.add_del.network import AddDelNetwork
from combiner_plugins.models.clustered import ClusteredRegressor
from combiner_plugins.models.game import GameRegressor
from combiner_plugins.models.rbf import RBFRegressor

MODELS = {
    "linear": AddDelLinear(),
    "rbf": RBFRegressor(random_state=0),
    "clustered": ClusteredRegressor(random_state=0),
    "network": AddDelNetwork(random_state=0),
    "game": GameRegressor(random_state=0),
}


@pytest.fixture(params=MODELS)
def model(request):
    return clone(MODELS[request.param])


def simulate(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=(n_rows, 3)), rng.integers(2, size=n_rows)])
    return X, X[:, 0] + np.sin(X[:, 1]) + X[:, 3] + rng.normal(0, 0.5, n_rows)


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks(model):
    check_estimator(model)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e6)])
def test_predictions_follow_the_targets_units(model, scale, shift):
    X, y = simulate(150)
    expected = model.fit(X, y).predict(X)
    predicted = model.fit(X, y * scale + shift).predict(X)
    np.testing.assert_allclose((predicted - shift) / scale, expected, atol=1e-3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", ["one row", "two rows", "flat X", "flat y", "copies", "exact"])
def test_degenerate_tables(model, case):
    X, y = simulate(60)
    X, y, expected, tolerance = {
        "one row": (X[:1], y[:1], y[0], 0.01),
        "two rows": (X[:2], y[:2], y[:2].mean(), np.ptp(y[:2])),
        "flat X": (np.full_like(X, 0.1), y, y.mean(), 0.05),
        "flat y": (X, np.full(60, 0.1), 0.1, 1e-9),
        "copies": (np.tile(X[:2], (30, 2)), np.tile(y[:2], 30), np.tile(y[:2], 30), 0.01),
        "exact": (X, X[:, 0], X[:, 0], 0.3),
    }[case]
    np.testing.assert_allclose(model.fit(X, y).predict(X), expected, atol=tolerance)


def test_noise_is_not_learnt(model):
    rng = np.random.default_rng(0)
    model.fit(rng.normal(size=(500, 10)), rng.normal(size=500))
    assert model.predict(rng.normal(size=(1000, 10))).std() < 0.4


def test_a_model_file_needs_no_trust(model, tmp_path):
    X, y = simulate(100)
    combiner.save(model.fit(X, y), tmp_path / "model")
    np.testing.assert_allclose(combiner.load(tmp_path / "model").predict(X), model.predict(X))


@pytest.mark.parametrize("model", ["rbf", "clustered", "network", "game"], indirect=True)
def test_a_far_row_stays_near_the_targets_range(model):
    X, y = simulate(150)
    far = model.fit(X, y).predict(np.vstack([np.eye(4), -np.eye(4)]) * 1e6)
    assert abs(far - (y.min() + y.max()) / 2).max() <= 0.61 * np.ptp(y)


@pytest.mark.parametrize("model", ["linear", "rbf", "clustered", "network"], indirect=True)
def test_the_posterior_covers_fresh_rows_and_widens_far_away(model):
    X, y = simulate(3000, seed=1)
    mean, std = model.fit(*simulate(600)).predict(X, return_std=True)
    assert 0.86 < np.mean(abs(y - mean) < 1.645 * std) < 0.94
    assert model.predict([[1e3, 1e3, 0, 0]], return_std=True)[1] > np.median(std)
