import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_friedman1
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.neural_network import MLPRegressor

from combiner import Combiner, make_model


@pytest.mark.parametrize("name", ["tree", "forest"])
def test_trees_give_the_same_answer_in_any_units(name):
    X, y = make_friedman1(200, random_state=0)
    usual, tiny = (make_model(name, random_state=0).fit(X, y * unit) for unit in (1, 2.0**-40))
    assert_allclose(tiny.predict(X) * 2.0**40, usual.predict(X))


@pytest.mark.parametrize(
    ("given", "columns", "tried"),
    [(0.6, 3, 2), (0.5, 3, 2), (0.5, 4, 2), (0.28, 25, 7), (1.0, 3, 3), (1, 3, 1), ("sqrt", 8, 2)],
)
def test_a_forests_share_of_the_features_rounds_up(given, columns, tried):
    X = np.random.default_rng(0).normal(size=(100, columns))
    y, options = X.sum(axis=1), {"n_estimators": 5, "min_samples_leaf": 2, "random_state": 0}
    forest = make_model("forest", max_features=given, **options).fit(X[:60], y[:60])
    plain = ExtraTreesRegressor(max_features=tried, **options).fit(X[:60], y[:60])
    assert_allclose(forest.predict(X[60:]), plain.predict(X[60:]))
    assert forest.get_params()["max_features"] is given


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("before_1_7", [False, True])
@pytest.mark.parametrize("wrapped", [False, True])
def test_mlp_obeys_weights_on_any_scikit_learn(before_1_7, wrapped, monkeypatch):
    if before_1_7:
        fit = MLPRegressor.fit
        monkeypatch.setattr(MLPRegressor, "fit", lambda self, X, y: fit(self, X, y))
    X = np.random.default_rng(0).normal(size=(400, 1))
    y, weights = np.resize([10.0, 20.0], 400), np.resize([1.0, 3.0], 400)
    member = make_model("mlp", hidden_layer_sizes=(4,), learning_rate_init=0.03)
    member = make_model("log_target", estimator=member) if wrapped else member
    model = Combiner([member], rule="mean", reliability=[], cv=2, random_state=0)
    fitted = model.fit(X, y, sample_weight=weights).estimators_[0]
    if wrapped:  # The wrapper's own factor would hide weights that never reached the network.
        assert fitted.estimator_.predict(X).mean() == pytest.approx(
            np.average(np.log(y + fitted.shift_), weights=weights), abs=0.06
        )
    assert fitted.predict(X).mean() == pytest.approx(np.average(y, weights=weights), abs=0.8)
