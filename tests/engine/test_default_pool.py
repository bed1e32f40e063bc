"""The default pool's race, and the quick ways to a prediction. All data is simulated."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import ExtraTreesRegressor

from combiner import Column, Combiner, compare, make_model
from combiner.engine import crossfit, training

pytestmark = pytest.mark.filterwarnings("ignore::combiner.SurpriseWarning")


def table(rows, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.uniform(-1, 1, (rows, 2)), columns=["a", "b"])
    town = random.integers(0, 15, rows)
    X = X.assign(town=[f"t{code}" for code in town], rooms=random.integers(1, 5, rows))
    return X, np.exp(np.sin(3 * X["a"]) * X["b"] + town % 3 / 2 + random.normal(0, 0.1, rows))


@pytest.mark.slow
def test_the_race_stops_losers_at_little_cost_and_the_leaderboard_holds(monkeypatch):
    (X, y), fresh = table(1000), table(4000, seed=1)
    raced = Combiner(random_state=0).fit(X, y)
    monkeypatch.setattr(training, "LEAST_WEIGHTS", (0, 0, 0))
    whole = Combiner(random_state=0).fit(X, y)
    assert {"ridge"} < set(raced.named_estimators_) < set(whole.named_estimators_)
    ours, theirs = (model.evaluate(*fresh).loc["combination"] for model in (raced, whole))
    assert ours["rmse"] < 1.03 * theirs["rmse"] and ours["coverage"] > 0.88
    assert ours["mae"] < 1.08 * raced.leaderboard().loc["combination", "mae"]
    # A few rows take another way through the schema, the encodings and the trees.
    odd = fresh[0][:60].assign(town=lambda X: X["town"].mask(X.index == 2, "T3"))
    for rows in (odd, odd.astype({"town": "category"}), odd.astype(object)):
        singly = pd.concat([whole.predict_table(rows[i : i + 1]) for i in range(5)])
        assert_allclose(singly, whole.predict_table(odd)[:5], rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("ridge", {}),
        ("svr", {}),
        ("svr", {"kernel": "linear"}),
        ("boosting", {"max_iter": 20}),
        ("boosting", {"max_iter": 20, "loss": "poisson"}),
        ("log_target", {"estimator": "ridge"}),
        ("add_del_network", {}),
    ],
)
def test_the_unchecked_prediction_is_the_librarys(name, settings):
    X = np.random.default_rng(0).normal(size=(400, 3))
    model = make_model(name, **settings)
    for y in (np.exp(X[:, 0]), np.abs(X[:, 1])):  # The second fit must forget the first.
        model.fit(X[:200], y[:200])
        for rows in (X, X[:1]):
            assert_allclose(model.predict_unchecked(rows), model.predict(rows), atol=1e-9)


def test_a_subclass_that_overrides_predict_is_not_bypassed():
    class Raised(type(make_model("ridge"))):
        def predict(self, X):
            return super().predict(X) + 5

    X = np.random.default_rng(0).normal(size=(60, 2))
    model = Combiner([Raised(alpha=1e-9)], correct_bias=False).fit(X, X @ [10, 8])
    assert_allclose(model.predict(X), X @ [10, 8] + 5)


@pytest.mark.slow
def test_a_model_added_to_the_default_pool_meets_the_same_folds(monkeypatch):
    held_out = []

    def train(members, sample, folds, **options):
        held_out.append([test.tolist() for _, test in folds])
        return training.train(members[:2], sample, folds, **options)

    monkeypatch.setattr(crossfit, "train", train)
    X, y = table(220)
    compare(X.assign(mine=1.0), y, rules=["mean"], splits=2, add_models=[Column("mine")])
    assert len(held_out[0]) == 15 and held_out[0] == held_out[1]


def test_extra_trees_are_as_accurate_as_scikit_learns():
    X = np.random.default_rng(0).normal(size=(3000, 6))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2]
    models = make_model("extra_trees", random_state=0), ExtraTreesRegressor(40, max_features=0.5)
    ours, theirs = (np.std(m.fit(X[:1000], y[:1000]).predict(X[1000:]) - y[1000:]) for m in models)
    assert ours < 1.1 * theirs
