import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import combiner
from combiner import Combiner, make_model
from combiner.registry import member_from_file, plugins

NUMBERS = ["a", "floor area", "c"]
CATEGORIES = {"town": "category", "zone": "category"}
libraries = pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])


def regressor(library, **params):
    module = __import__(library)
    if library == "lightgbm":
        return module.LGBMRegressor(n_estimators=10, colsample_bytree=0.5, n_jobs=1, **params)
    if library == "xgboost":
        return module.XGBRegressor(n_estimators=10, subsample=0.5, n_jobs=1, **params)
    return module.CatBoostRegressor(iterations=10, thread_count=1, **params)


def native(library, X, y):
    """Return a booster from the library's own training call, and its own way to predict."""
    module = __import__(library)
    if library == "lightgbm":
        params = {"verbose": -1, "min_data_per_group": 5, "min_data_in_leaf": 5}
        booster = module.train(params, module.Dataset(X, y), 20)
        return booster, booster.predict
    if library == "xgboost":
        booster = module.train({}, module.DMatrix(X, y, enable_categorical=True), 10)
        return booster, lambda X: booster.predict(module.DMatrix(X, enable_categorical=True))
    booster = module.CatBoost({"iterations": 10, "verbose": False, "allow_writing_files": False})
    booster.fit(
        X, y, cat_features=[name for name in getattr(X, "columns", ()) if name in CATEGORIES]
    )
    return booster, booster.predict


def test_fitting_and_saving_import_no_optional_library(tmp_path):
    script = """
import sys, numpy, combiner
X = numpy.random.default_rng(0).normal(size=(30, 2))
model = combiner.Combiner(["ridge"], rule="mean", reliability=[]).fit(X, X[:, 0])
combiner.save(model, "model.combiner")
print({"lightgbm", "xgboost", "catboost", "statsmodels", "onnxruntime"} & set(sys.modules))
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert run.stdout.strip() == b"set()", run.stderr


def test_a_booster_is_offered_only_with_its_library(monkeypatch):
    from combiner_plugins import models

    monkeypatch.setattr(models, "find_spec", lambda name: name == "xgboost")
    names = {plugin.name for plugin in models.combiner_models()}
    assert names & {"lightgbm", "xgboost", "catboost"} == {"xgboost"}


def test_a_file_whose_library_is_missing_says_what_to_install(tmp_path, monkeypatch):
    plugins()  # Built now, so that other tests still find the library.
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    (tmp_path / "model.txt").write_text("tree\nversion=v4\n")
    with pytest.raises(ValueError, match=r"combiner\[lightgbm\]"):
        member_from_file(tmp_path / "model.txt")


def test_a_pickle_is_not_opened(tmp_path):
    (tmp_path / "model.pkl").write_bytes(b"\x80\x04K\x01.")
    with pytest.raises(ValueError, match="No adapter reads"):
        member_from_file(tmp_path / "model.pkl")


@pytest.mark.extras
@libraries
@pytest.mark.parametrize("form", ["name", "class", "pipeline"])
def test_trainable_boosters_are_seeded_quiet_and_write_nothing(
    library, form, simulated, alone, travels, tmp_path, monkeypatch, capfd
):
    X, y, _, _ = simulated
    monkeypatch.chdir(tmp_path)
    if form == "name":
        member = make_model(library, n_estimators=10)
    else:
        X, member = X[NUMBERS], regressor(library)
    if form == "pipeline":
        member = make_pipeline(StandardScaler(), member)
    before = repr(member.get_params())
    model = alone(member, X, y)
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())
    assert repr(member.get_params()) == before
    assert model.score(X, y) > 0.2
    travels(model, X, y)
    if form != "name":
        assert not np.allclose(alone(member, X, y, random_state=1).predict(X), model.predict(X))


@pytest.mark.extras
@libraries
def test_the_users_own_seed_and_the_weights_are_used(library, simulated, tmp_path, monkeypatch):
    X, y, _, _ = simulated
    monkeypatch.chdir(tmp_path)
    X, weights = X[NUMBERS], np.linspace(0.1, 3, len(y))
    model = Combiner([regressor(library, random_state=5)], rule="mean", reliability=[], cv=2)
    direct = regressor(library, random_state=5).fit(X, y, sample_weight=weights)
    np.testing.assert_allclose(model.fit(X, y, weights).predict(X), direct.predict(X), rtol=1e-6)


@pytest.mark.extras
@libraries
def test_named_boosters_take_parameters_and_any_target(library, simulated):
    X, y, _, _ = simulated
    X, model = X[NUMBERS].to_numpy(), make_model(library, n_estimators=10, random_state=0)
    plain = clone(model).fit(X, y).predict(X)
    np.testing.assert_allclose(clone(model).fit(X, y * 1e-9).predict(X) * 1e9, plain, rtol=1e-4)
    np.testing.assert_allclose(clone(model).fit(X, y + 1e9).predict(X) - 1e9, plain, rtol=1e-4)
    np.testing.assert_allclose(clone(model).fit(X, 0 * y + 7).predict(X), 7)
    stumps = clone(model).set_params(max_depth=1, n_estimators=1).fit(X, y)
    assert len(np.unique(stumps.predict(X))) == 2


@pytest.mark.extras
def test_lightgbm_trained_on_categories_predicts_from_a_csv(simulated, alone):
    X, y, fresh, _ = simulated
    member = regressor("lightgbm", random_state=0, min_data_per_group=5, verbose=-1)
    expected = clone(member).fit(X.astype(CATEGORIES), y).predict(fresh.astype(CATEGORIES))
    as_read = pd.read_csv(io.StringIO(fresh.to_csv(index=False)))
    np.testing.assert_allclose(alone(member, X.astype(CATEGORIES), y).predict(as_read), expected)


@pytest.mark.extras
def test_catboost_keeps_its_category_columns(simulated, alone, travels):
    X, y, _, _ = simulated
    model = alone(regressor("catboost", cat_features=["town"]), X, y)
    assert not model.pool_.members[0].unfitted().model.is_fitted()
    assert model.estimators_[0].get_cat_feature_indices() == [3]
    travels(model, X, y)


@pytest.mark.extras
@libraries
def test_frozen_and_prefit_estimators_stay_fitted(
    library, simulated, alone, travels, tmp_path, monkeypatch
):
    X, y, fresh, target = simulated
    monkeypatch.chdir(tmp_path)
    fitted, fresh = regressor(library).fit(X[NUMBERS], y), fresh[NUMBERS]
    for model in (
        alone(FrozenEstimator(fitted), fresh, target),
        alone(fitted, fresh, target, cv="prefit"),
    ):
        np.testing.assert_allclose(model.predict(fresh), fitted.predict(fresh))
        travels(model, fresh, target)


@pytest.mark.extras
def test_a_frozen_booster_inside_a_trainable_member_is_left_alone(simulated, alone):
    X, y, fresh, target = simulated
    fitted = regressor("xgboost").fit(X[NUMBERS], y)
    inner = Combiner([FrozenEstimator(fitted), regressor("lightgbm")], rule="mean", reliability=[])
    alone(inner, fresh[NUMBERS], target)
    assert fitted.random_state is None
    assert inner.estimators[1].random_state is None


@pytest.mark.extras
@libraries
def test_a_classifier_is_refused(library, simulated, alone):
    name = {"lightgbm": "LGBM", "xgboost": "XGB", "catboost": "CatBoost"}[library] + "Classifier"
    with pytest.raises(TypeError, match="classifier"):
        alone(getattr(__import__(library), name)(), *simulated[:2])


@pytest.mark.extras
@libraries
def test_native_boosters_pick_their_columns_by_name(library, simulated, alone, travels):
    X, y, fresh, target = simulated
    booster, predict = native(library, X[NUMBERS], y)
    shuffled = fresh[fresh.columns[::-1]]
    model = alone(booster, shuffled, target)
    np.testing.assert_allclose(model.predict(shuffled), predict(fresh[NUMBERS]))
    travels(model, shuffled, target)
    with pytest.raises(ValueError, match=r"'it'.*needs the columns \['c'\]"):
        alone(booster, fresh.drop(columns="c"), target)


@pytest.mark.extras
@libraries
def test_boosters_trained_on_arrays_read_by_position(library, simulated, alone):
    X, y, fresh, target = simulated
    booster, predict = native(library, X[NUMBERS].to_numpy(), y)
    for rows in (fresh[NUMBERS], fresh[NUMBERS].to_numpy()):
        expected = predict(np.asarray(rows))
        np.testing.assert_allclose(alone(booster, rows, target).predict(rows), expected)


@pytest.mark.extras
@pytest.mark.parametrize(
    ("library", "name"),
    [
        ("lightgbm", "model.txt"),
        ("xgboost", "model.json"),
        ("xgboost", "model.ubj"),
        ("catboost", "model.cbm"),
    ],
)
def test_saved_boosters_read_plain_text_and_codes_as_their_categories(
    library, name, simulated, alone, travels, tmp_path
):
    X, y, fresh, target = simulated
    booster, predict = native(library, X.astype(CATEGORIES), y)
    booster.save_model(str(tmp_path / name))
    expected = predict(fresh.astype(CATEGORIES))
    if library == "xgboost" and not hasattr(booster, "get_categories"):
        pytest.skip("XGBoost stores its categories since 3.1")
    for member in (booster, member_from_file(tmp_path / name)):
        model = alone(member, fresh, target)
        one_level = ((fresh["town"] == "south") & (fresh["zone"] == 20)).to_numpy()
        np.testing.assert_allclose(model.predict(fresh), expected)
        np.testing.assert_allclose(model.predict(fresh[one_level]), expected[one_level])
        assert np.isfinite(model.predict(fresh.assign(town="east"))).all()
        travels(model, fresh, target)
    content = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) // 2])
    with pytest.raises(ValueError, match=f"cannot read .*{name}"):
        member_from_file(tmp_path / name)


@pytest.mark.extras
def test_catboost_json_files_open(simulated, tmp_path):
    X, y, _, _ = simulated
    booster, predict = native("catboost", X[NUMBERS], y)
    booster.save_model(str(tmp_path / "model.json"), format="json")
    opened = member_from_file(tmp_path / "model.json")
    np.testing.assert_allclose(opened.predict(X[NUMBERS]), predict(X[NUMBERS]))


@pytest.mark.extras
def test_a_loaded_booster_forgets_the_folder_that_it_wrote_to(simulated, alone, tmp_path):
    X, y, _, _ = simulated
    member = regressor("catboost", train_dir=str(tmp_path / "log"))
    combiner.save(alone(member, X[NUMBERS], y), tmp_path / "model.combiner")
    loaded = combiner.load(tmp_path / "model.combiner")
    assert "train_dir" in member.get_params()
    assert "train_dir" not in loaded.estimators_[0].get_params()


@pytest.mark.extras
def test_boosters_are_fitted_alike_in_other_processes(simulated):
    X, y, _, _ = simulated
    pool = [make_model(name, n_estimators=5) for name in ("lightgbm", "xgboost", "catboost")]
    model = Combiner(pool, rule="mean", reliability=[], cv=2, random_state=0)
    here, there = (clone(model).set_params(n_jobs=n).fit(X, y).predict(X) for n in (1, 2))
    np.testing.assert_allclose(here, there)


@pytest.mark.extras
@libraries
@pytest.mark.parametrize("form", ["name", "class", "pipeline", "search", "target"])
def test_early_stopping_gets_rows_of_its_own(library, form, simulated, alone, travels, capfd):
    X, y, fresh, _ = simulated
    X, params = X[NUMBERS], {"n_estimators": 400, "learning_rate": 0.5, "early_stopping_rounds": 3}
    booster = regressor(library)
    if library == "catboost":
        params["iterations"] = params.pop("n_estimators")
    booster.set_params(**params)
    member, inner = {
        "name": (make_model(library, **params), lambda m: m.model_),
        "class": (booster, lambda m: m),
        "pipeline": (make_pipeline(StandardScaler(), booster), lambda m: m[-1].estimator_),
        "search": (
            GridSearchCV(booster, {"max_depth": [2]}, cv=2),
            lambda m: m.best_estimator_.estimator_,
        ),
        "target": (TransformedTargetRegressor(booster), lambda m: m.regressor_.estimator_),
    }[form]
    model = alone(member, X, y)
    assert capfd.readouterr() == ("", "")
    fitted = inner(model.estimators_[0])
    assert 0 < getattr(fitted, "best_iteration" + "_" * (library != "xgboost")) < 100
    assert form != "search" or fitted.get_params()["max_depth"] == 2
    travels(model, X, y)
    again = model.pool_.members[0].refit(X, y.to_numpy())
    assert type(inner(again.model)) is type(fitted)
    if form == "search":  # it takes no weights
        return
    weighted = clone(model).fit(X, y, sample_weight=np.linspace(0.1, 3, len(y)))
    assert np.isfinite(weighted.predict(fresh[NUMBERS])).all()


@pytest.mark.extras
def test_wrappers_of_a_fitted_lightgbm_find_their_columns_by_name(simulated, alone):
    X, y, fresh, target = simulated
    booster = regressor("lightgbm", verbose=-1)
    for wrapper in (
        make_pipeline(booster),
        make_pipeline(StandardScaler(), booster),
        GridSearchCV(booster, {}, cv=2),
        TransformedTargetRegressor(booster),
        VotingRegressor([("one", booster)]),
    ):
        fitted, shuffled = wrapper.fit(X[NUMBERS], y), fresh[NUMBERS[::-1]]
        model = alone(FrozenEstimator(fitted), shuffled, target)
        np.testing.assert_allclose(model.predict(shuffled), fitted.predict(fresh[NUMBERS]))
        with pytest.raises(ValueError, match=r"needs the columns \['c'\]|missing:\n- c"):
            alone(FrozenEstimator(fitted), shuffled.rename(columns={"c": "d"}), target)


@pytest.mark.extras
def test_lightgbm_obeys_every_alias(simulated):
    import lightgbm

    X, y = simulated[0][NUMBERS].to_numpy(), simulated[1]
    groups = lightgbm.basic._ConfigAliases._get_all_param_aliases()
    own = lightgbm.LGBMRegressor().get_params()
    expected = {
        alias: name
        for names in groups.values()
        for name in own.keys() & names
        for alias in set(names) - {name}
    }
    assert make_model("lightgbm").aliases == expected
    aliases = {"shrinkage_rate": 0.3, "max_leaves": 3, "nrounds": 7, "min_data": 30, "loss": "l1"}
    direct = lightgbm.train({"verbose": -1, **aliases}, lightgbm.Dataset(X, y))
    named = make_model("lightgbm", **aliases).fit(X, y)
    np.testing.assert_allclose(named.predict(X), direct.predict(X))
    with pytest.raises(ValueError, match="eta and learning_rate are one parameter"):
        make_model("lightgbm", eta=0.1, learning_rate=0.2).fit(X, y)


@pytest.mark.extras
@pytest.mark.parametrize("library", ["xgboost", "catboost"])
def test_a_constraint_on_a_column_of_any_name_is_saved(library, simulated, alone, tmp_path):
    X, y, _, _ = simulated
    X = X[NUMBERS[:2]].set_axis(["profile", "machine_age"], axis=1)
    signs = {"profile": 1, "machine_age": -1}
    quiet = {"allow_writing_files": False} if library == "catboost" else {}
    member = regressor(library, monotone_constraints=signs, **quiet)
    combiner.save(alone(member, X, y), tmp_path / "model.combiner")
    loaded = combiner.load(tmp_path / "model.combiner")
    assert loaded.estimators_[0].get_params()["monotone_constraints"] == signs
