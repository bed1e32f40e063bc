"""However a fitted booster comes in, it predicts what its library's own regressor does."""

import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

import combiner
from combiner.registry import member_from_file

pytestmark = pytest.mark.extras

FILES = {
    "lightgbm": ["model.txt"],
    "xgboost": ["model.json", "model.ubj"],
    "catboost": ["model.cbm"],
}
OBJECTIVES = {
    "lightgbm": ["l1", "poisson", "tweedie", "gamma", "quantile"],
    "xgboost": ["reg:absoluteerror", "count:poisson", "reg:tweedie", "reg:gamma"],
    "catboost": ["MAE", "Poisson", "Tweedie:variance_power=1.5", "Quantile:alpha=0.7"],
}
CATEGORIES = {
    "text": {"town": "category"},
    "integers": {"zone": "category"},
    "narrow integers": {"zone": pd.CategoricalDtype(np.array([10, 20, 30], np.int8))},
    "ordered": {"zone": pd.CategoricalDtype([30, 10, 20], ordered=True)},
    "digits": {"code": "category"},
    "accents": {"city": "category"},
    "flags": {"flag": "category"},
    "several": {
        "town": pd.CategoricalDtype(["west", "south", "north"], ordered=True),
        "zone": "category",
        "code": "category",
    },
}
CASES = [
    *((library, {"objective": name}, {}) for library in FILES for name in OBJECTIVES[library]),
    *((library, {"early_stopping_rounds": 2, "learning_rate": 0.9}, {}) for library in FILES),
    *((library, {}, kind) for library in FILES for kind in CATEGORIES),
    ("xgboost", {"booster": "gblinear"}, {}),
    ("xgboost", {"booster": "dart", "rate_drop": 0.3}, {}),
    ("lightgbm", {"linear_tree": True}, {}),
]


def simulate(types):
    random, rows = np.random.default_rng(0), 360
    X = pd.DataFrame(random.normal(size=(rows, 2)).round(3), columns=["a", "floor area"])
    X["rooms"] = random.integers(1, 6, rows)
    levels = {
        "town": ["south", "north", "west"],
        "zone": [20, 10, 30],
        "code": ["12", "007", "3"],
        "city": ["Zürich", "Malmö", "Évora"],
        "flag": [True, False],
    }
    log = 1 + 0.4 * X["a"] - 0.2 * X["floor area"] + 0.1 * X["rooms"]
    for name in types:
        X[name] = random.choice(levels[name], rows)
        log += 0.7 * (X[name] == levels[name][0])
    X.loc[::9, "a"] = np.nan
    return X.astype(types), np.exp(log + random.normal(0, 0.3, rows))


def regressor(library, params, types):
    module, params = __import__(library), {"n_estimators": 25, "random_state": 0, **params}
    if library == "lightgbm":
        return module.LGBMRegressor(verbose=-1, n_jobs=1, min_data_per_group=5, **params)
    if library == "xgboost":
        return module.XGBRegressor(enable_categorical=bool(types), n_jobs=1, **params)
    quiet = {"silent": True, "allow_writing_files": False, "thread_count": 1}
    return module.CatBoostRegressor(cat_features=list(types) or None, **quiet, **params)


def natives(library, fitted, folder):
    """Yield the booster inside the regressor, and what its files hold."""
    if library != "catboost":
        yield fitted.booster_ if library == "lightgbm" else fitted.get_booster()
    for name in FILES[library]:
        (fitted.booster_ if library == "lightgbm" else fitted).save_model(str(folder / name))
        yield member_from_file(folder / name)


@pytest.mark.filterwarnings("ignore:The argument 'eval_set'")
@pytest.mark.parametrize(("library", "params", "kind"), CASES, ids=str)
def test_a_booster_predicts_as_its_own_regressor(library, params, kind, alone, tmp_path):
    if (library, kind) == ("xgboost", "flags"):
        pytest.skip("XGBoost cannot train on these")
    types = CATEGORIES[kind] if kind else {}
    X, y = simulate(types)
    fitted, stops = regressor(library, params, types), "early_stopping_rounds" in params
    fitted.fit(X[:240], y[:240], **({"eval_set": [(X[240:300], y[240:300])]} if stops else {}))
    if library == "xgboost" and types and not hasattr(fitted.get_booster(), "get_categories"):
        pytest.skip("XGBoost stores its categories since 3.1")
    fresh, target, expected = X[300:], y[300:], fitted.predict(X[300:])

    def check(member, rows, expected=expected, **options):
        model = alone(member, rows, target, **options)
        np.testing.assert_allclose(model.predict(rows), expected, rtol=1e-5)
        np.testing.assert_allclose(model.predict(rows[5:6]), expected[5:6], rtol=1e-5)
        return model

    # As a file of text gives it: other types, another order, and a column to spare.
    fresh.assign(spare=1.5).iloc[:, ::-1].to_csv(tmp_path / "rows.csv", index=False)
    plain = pd.read_csv(tmp_path / "rows.csv")
    plain = plain.astype({"zone": float}) if "zone" in plain else plain
    if library == "catboost" and "code" in plain:  # It keeps only hashes, and 7 is not "007".
        plain["code"] = fresh["code"].astype(str).to_numpy()
    if library == "xgboost" and "city" in plain:  # It garbles these, and needs their type.
        with pytest.raises(ValueError, match="beyond ASCII"):
            alone(fitted.get_booster(), plain, target)
        plain = plain.astype({"city": X["city"].dtype})
    members = [FrozenEstimator(fitted), *natives(library, fitted, tmp_path)]
    models = [check(member, plain) for member in members] + [check(fitted, plain, cv="prefit")]
    check(members[-1], fresh)
    check(FrozenEstimator(make_pipeline(fitted)), plain)
    for model in models[-2:]:
        assert not model.pool_.members[0].has_seen(plain, target.to_numpy())
        combiner.save(model, tmp_path / "model.combiner")
        loaded = combiner.load(tmp_path / "model.combiner")
        np.testing.assert_allclose(loaded.predict(plain), expected, rtol=1e-5)
    if not stops:
        refitted = regressor(library, params, types).fit(fresh, target).predict(fresh)
        check(regressor(library, params, types), fresh, refitted)


@pytest.mark.parametrize("library", FILES)
@pytest.mark.parametrize("kind", ["text", "integers"])
def test_categories_in_an_array_and_gaps_among_them(library, kind, alone, tmp_path):
    (name,), (X, y) = CATEGORIES[kind], simulate(CATEGORIES[kind])
    fitted = regressor(library, {}, [name]).fit(X[:300], y[:300])
    fresh, target, expected = X[300:], y[300:], fitted.predict(X[300:])
    gappy = fresh.assign(**{name: fresh[name].mask(np.arange(60) < 6)})
    for member in (FrozenEstimator(fitted), *natives(library, fitted, tmp_path)):
        rows = fresh.to_numpy(dtype=object if kind == "text" else float)
        if kind == "integers" and library != "catboost":
            with pytest.raises(ValueError, match="those or their codes"):
                alone(member, rows, target)
        else:
            np.testing.assert_allclose(alone(member, rows, target).predict(rows), expected)
        predicted = alone(member, gappy, target).predict(gappy)
        np.testing.assert_allclose(predicted[6:], expected[6:])
        if library != "catboost":  # which refuses the gap, so there is nothing to compare with
            assert list(predicted[:6]) == list(fitted.predict(gappy)[:6])


def test_categories_that_cannot_be_placed_are_refused(alone):
    X, y = simulate(CATEGORIES["ordered"])
    X["rooms"] %= 3  # now it looks like codes too
    booster = regressor("lightgbm", {}, []).fit(X[:300], y[:300]).booster_
    with pytest.raises(ValueError, match="the type 'category'"):
        alone(booster, X[300:].astype({"zone": int}), y[300:])
    X, y = simulate(CATEGORIES["text"])
    booster = regressor("lightgbm", {}, []).fit(X[:300], y[:300]).booster_
    with pytest.raises(ValueError, match="X has numbers there"):
        alone(booster, X[300:].assign(town=1), y[300:])


@pytest.mark.parametrize("library", FILES)
@pytest.mark.parametrize("kind", ["Classifier", "Ranker"])
def test_other_tasks_are_refused_by_every_way_in(library, kind, alone, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = simulate({})
    prefix = {"lightgbm": "LGBM", "xgboost": "XGB", "catboost": "CatBoost"}[library]
    queries = {"group_id": [0] * len(y)} if library == "catboost" else {"group": [len(y)]}
    fitted = getattr(__import__(library), prefix + kind)(n_estimators=2)
    fitted.fit(X, (y > 4).astype(int), **(queries if kind == "Ranker" else {}))
    ways = natives(library, fitted, tmp_path)
    for member in [
        fitted,
        FrozenEstimator(fitted),
        *([] if library == "catboost" else [next(ways)]),
    ]:
        with pytest.raises(TypeError, match=kind.lower()):
            alone(member, X, y)
    with pytest.raises(ValueError, match=rf"model\.\w+ is a {kind.lower()}"):
        next(ways)
