import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.datasets import make_friedman1
from sklearn.linear_model import Ridge

from combiner_plugins.models.game import KINDS, GameRegressor


@pytest.mark.parametrize("kind", KINDS)
def test_each_slope_matches_finite_differences(kind):
    (transfer, slope), at = KINDS[kind], np.array([-2.0, -0.3, 0.8, 2.5, 4.0])
    expected = approx_fprime(at, transfer, 1e-7).diagonal()
    np.testing.assert_allclose(slope(at, transfer(at)), expected, atol=1e-5)


def test_layers_of_unlike_units_halve_a_linear_models_error():
    X, y = make_friedman1(2000, noise=0.5, random_state=0)
    game = GameRegressor(random_state=0)
    errors = [
        np.std(m.fit(X[:1000], y[:1000]).predict(X[1000:]) - y[1000:]) for m in (game, Ridge())
    ]
    assert errors[0] < errors[1] / 2
    assert len({unit["kind"] for unit in game.units_}) >= 4
    assert all(unit["sources"].max() < 10 + place for place, unit in enumerate(game.units_))
    assert any(unit["sources"].max() >= 10 for unit in game.units_ if unit["kind"] != "linear")
