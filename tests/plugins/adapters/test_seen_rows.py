import numpy as np
import pandas as pd
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    BaggingRegressor,
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

from combiner.registry import plugins

TREES = {
    "tree": lambda: DecisionTreeRegressor(random_state=0),
    "pruned tree": lambda: DecisionTreeRegressor(min_samples_leaf=5, random_state=0),
    "forest": lambda: RandomForestRegressor(10, random_state=0),
    "pruned forest": lambda: RandomForestRegressor(10, min_samples_leaf=5, random_state=0),
    "extra trees": lambda: ExtraTreesRegressor(5, random_state=0),
    "bagging": lambda: BaggingRegressor(max_features=0.8, random_state=0),
    "boosting": lambda: GradientBoostingRegressor(n_estimators=30, random_state=0),
    "histograms": lambda: HistGradientBoostingRegressor(max_iter=20),
}


def has_seen(model, X, y):
    adapter = next(adapter for adapter in plugins().adapters() if adapter.accepts(model))
    return adapter.wrap(model).has_seen(X, y)


def simulate(kind, rows):
    random = np.random.default_rng(0)
    X = random.random((rows, 4))
    if kind == "discrete":
        X = np.floor(5 * X)
    signal, noise = np.sin(4 * X[:, 0]) + X[:, 1] * X[:, 2] + X[:, 3], random.normal(size=rows)
    return X, {
        "noisy": signal + 0.5 * noise,
        "noiseless": signal,
        "discrete": signal,
        "step": np.floor(2 * X[:, 0]),
        "ratings": np.round(signal + 0.5 * noise),
        "heavy tails": signal + random.standard_t(1.5, rows),
        "uneven noise": signal + noise * np.exp(4 * X[:, 0]),
        "mostly zero": (noise > 1.5) * random.lognormal(size=rows),
    }[kind]


@pytest.mark.parametrize("kind", ["noisy", "noiseless", "ratings", "heavy tails"])
@pytest.mark.parametrize("name", TREES)
def test_trees_know_their_training_rows(name, kind):
    X, y = simulate(kind, 300)
    model = TREES[name]().fit(X, y)
    assert has_seen(model, X, y)
    if name != "pruned forest":  # its leaves' means depend on each row's place in the bootstrap
        assert has_seen(model, X[::-1], y[::-1])


@pytest.mark.parametrize("name", ["tree", "forest", "extra trees", "boosting", "histograms"])
def test_trees_know_most_of_their_training_rows(name):
    X, y = simulate("noisy", 1500)
    assert has_seen(TREES[name]().fit(X, y), X[:1350], y[:1350])


@pytest.mark.parametrize(
    "kind", ["noiseless", "discrete", "step", "heavy tails", "uneven noise", "mostly zero"]
)
@pytest.mark.parametrize("name", TREES)
def test_other_rows_are_never_taken_for_them(name, kind):
    X, y = simulate(kind, 3300)
    for trained in (300, 3000):
        model = TREES[name]().fit(X[:trained], y[:trained])
        for rows in (1, 2, 10, 50, 300):
            assert not has_seen(model, X[-rows:], y[-rows:])


@pytest.mark.parametrize("name", ["forest", "boosting"])
def test_trees_are_found_inside_wrappers(name):
    X, y = simulate("noisy", 600)
    X, y = pd.DataFrame(X).add_prefix("x").round(1), np.exp(y)
    for model in (
        TREES[name](),
        make_pipeline(OneHotEncoder(), TREES[name]()),  # sparse
        GridSearchCV(make_pipeline(StandardScaler(), TREES[name]()), {}, cv=2),
        TransformedTargetRegressor(TREES[name](), func=np.log, inverse_func=np.exp),
    ):
        frozen = FrozenEstimator(model.fit(X[:300], y[:300]))
        assert has_seen(frozen, X[:300], y[:300])
        assert not has_seen(frozen, X[300:], y[300:])
        assert not has_seen(frozen, X[:300], -y[:300])


def test_other_models_are_given_the_benefit_of_the_doubt():
    X, y = simulate("noisy", 100)
    for model in (Ridge(), BaggingRegressor(Ridge())):
        assert not has_seen(model.fit(X, y), X, y)


@pytest.mark.extras
@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
def test_the_libraries_boosters_know_their_training_rows(library):
    module, (X, y) = __import__(library), simulate("noisy", 600)
    X = pd.DataFrame(X).add_prefix("x")
    X["town"] = pd.Categorical(np.where(X.pop("x3") > 0.5, "north", "south"))
    if library == "lightgbm":
        model = module.LGBMRegressor(verbose=-1, n_jobs=1).fit(X[:300], y[:300])
        native = model.booster_
    elif library == "xgboost":
        model = module.XGBRegressor(enable_categorical=True, n_jobs=1).fit(X[:300], y[:300])
        native = model.get_booster()
    else:
        params = {"iterations": 50, "silent": True, "allow_writing_files": False}
        params |= {"cat_features": ["town"], "thread_count": 1}
        model = module.CatBoostRegressor(**params).fit(X[:300], y[:300])
        native = module.CatBoost(params).fit(X[:300], y[:300])
    for member in (model, FrozenEstimator(model), native):
        assert has_seen(member, X[:300], y[:300])
        assert not has_seen(member, X[300:], y[300:])
