"""What comes back from a model file."""

import json
from importlib.metadata import version
from importlib.util import find_spec
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, linear_model, model_selection, preprocessing
from sklearn.base import BaseEstimator
from sklearn.compose import (
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR, LinearSVR, NuSVR

import combiner
from combiner import Column, Combiner, conformal
from combiner.io.model_file import read_model
from combiner.registry import plugins

random = np.random.default_rng(0)
NUMBERS = pd.DataFrame(random.normal(size=(60, 3)), columns=["a", "b", "c"])
TABLE = NUMBERS.assign(town=random.choice(["north end", "south end", "docks"], 60))
Y = 10 + NUMBERS["a"] + np.sin(2 * NUMBERS["b"]) + random.normal(scale=0.2, size=60)
PLAIN = {"rule": "mean", "reliability": [], "cv": 2, "random_state": 0}


def built_in(kind):
    names = [e.plugin.name for e in plugins().entries if (e.kind, e.provider) == (kind, "combiner")]
    return [pytest.param(n, marks=[pytest.mark.extras] if find_spec(n) else []) for n in names]


@pytest.fixture
def reopened(tmp_path):
    """Save and load a fitted model, and assert that it answers as before."""

    def reopen(model, X, trusted=()):
        combiner.save(model, tmp_path / "model.combiner")
        loaded = combiner.load(tmp_path / "model.combiner", trusted)
        for method in ("predict", "predict_interval", "predict_weights", "predict_reliability"):
            if hasattr(model, method):
                now, before = (getattr(m, method)(X[:12]) for m in (loaded, model))
                np.testing.assert_allclose(now, before, rtol=1e-12, atol=1e-12)
        return loaded

    return reopen


@pytest.mark.parametrize("name", built_in("model"))
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_every_built_in_model_loads_with_no_flag(name, reopened):
    reopened(Combiner([name], **PLAIN).fit(TABLE, Y), TABLE)


@pytest.mark.parametrize("name", built_in("reliability"))
def test_every_built_in_estimator_loads_with_no_flag(name, reopened):
    pool = ["gp" if name == "posterior_std" else "ridge", "tree"]
    model = Combiner(pool, **PLAIN).set_params(reliability=[name])
    reopened(model.fit(TABLE, Y), TABLE)


@pytest.mark.parametrize("name", built_in("rule"))
def test_every_built_in_rule_loads_with_no_flag(name, reopened):
    reopened(Combiner(["ridge", "knn"], rule=name, cv=3).fit(TABLE, Y), TABLE)


@pytest.mark.slow
def test_the_default_model_loads_with_no_flag(reopened):
    reopened(Combiner(random_state=0).fit(TABLE, Y), TABLE)


@pytest.mark.parametrize("name", [name for name in dir(conformal) if name.endswith("Regressor")])
def test_every_conformal_regressor_loads_with_no_flag(name, reopened):
    model = getattr(conformal, name)().fit(NUMBERS[:40], Y[:40])
    if hasattr(model, "conformalize"):
        model.conformalize(NUMBERS[40:], Y[40:])
    reopened(model, NUMBERS)


@pytest.mark.parametrize(
    "cv",
    [
        model_selection.KFold(3, shuffle=True, random_state=np.random.RandomState(0)),
        model_selection.GroupKFold(3),
        model_selection.RepeatedKFold(n_splits=2, n_repeats=2),
        model_selection.TimeSeriesSplit(3),
        model_selection.PredefinedSplit(np.arange(60) % 3),
        list(model_selection.KFold(3).split(Y)),
    ],
    ids=lambda cv: type(cv).__name__,
)
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_splitters_and_seeds_load_with_no_flag(cv, reopened):
    model = Combiner(["ridge"], **PLAIN).set_params(cv=cv, random_state=np.random.RandomState(1))
    loaded = reopened(model.fit(NUMBERS, Y, groups=np.arange(60)), NUMBERS)
    assert type(loaded.cv) is type(cv)
    assert loaded.random_state.rand() == model.random_state.rand()


ON_NUMBERS = [
    linear_model.LinearRegression(),
    linear_model.RidgeCV(),
    linear_model.LassoCV(cv=2),
    linear_model.BayesianRidge(),
    linear_model.PoissonRegressor(),
    linear_model.TweedieRegressor(power=1.5),
    linear_model.SGDRegressor(),
    linear_model.RANSACRegressor(),
    KernelRidge(kernel="rbf"),
    PLSRegression(),
    SVR(),
    SVR(epsilon=100),
    NuSVR(kernel="linear"),
    LinearSVR(),
    KNeighborsRegressor(p=3),
    KNeighborsRegressor(algorithm="ball_tree", metric="manhattan"),
    ensemble.RandomForestRegressor(3, max_leaf_nodes=5, ccp_alpha=0.01),
    ensemble.GradientBoostingRegressor(n_estimators=3, loss="huber"),
    ensemble.HistGradientBoostingRegressor(max_iter=3, loss="quantile", quantile=0.5),
    ensemble.AdaBoostRegressor(n_estimators=3),
    ensemble.BaggingRegressor(n_estimators=3, max_features=2),
    ensemble.StackingRegressor([("ridge", Ridge()), ("svr", SVR())], Ridge(), cv=2),
    ensemble.VotingRegressor([("ridge", Ridge()), ("svr", SVR())]),
    model_selection.GridSearchCV(Ridge(), {"alpha": [1, 2]}, cv=2),
    model_selection.GridSearchCV(Ridge(), {"alpha": [1]}, scoring="neg_mean_absolute_error", cv=2),
    TransformedTargetRegressor(Ridge(), func=np.log1p, inverse_func=np.expm1),
    make_pipeline(SimpleImputer(), preprocessing.PolynomialFeatures(), PCA(3), Ridge()),
    make_pipeline(preprocessing.SplineTransformer(), SelectKBest(f_regression, k=5), Ridge()),
    make_pipeline(preprocessing.PowerTransformer().set_output(transform="pandas"), Ridge()),
    FrozenEstimator(Ridge().fit(NUMBERS, Y)),
    Combiner(["ridge"], **PLAIN),
    Column("c"),
]
ON_TEXT = [
    make_pipeline(
        make_column_transformer(
            (preprocessing.OneHotEncoder(), make_column_selector(dtype_exclude=np.number)),
            remainder="passthrough",
            sparse_threshold=1,
        ),
        Ridge(),
    ),
    make_pipeline(make_column_transformer((TfidfVectorizer(), "town"), sparse_threshold=1), SVR()),
    make_pipeline(make_column_transformer((preprocessing.TargetEncoder(), ["town"])), Ridge()),
    ensemble.HistGradientBoostingRegressor(
        max_iter=3, categorical_features=["town"], min_samples_leaf=2
    ),
]


@pytest.mark.parametrize(
    ("member", "X"),
    [(member, NUMBERS) for member in ON_NUMBERS] + [(member, TABLE) for member in ON_TEXT],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.filterwarnings("ignore")
def test_ordinary_members_load_with_no_flag(member, X, reopened):
    reopened(Combiner([member], **PLAIN).fit(X, Y), X)


def test_a_compiled_loss_keeps_its_setting(reopened):
    model = linear_model.TweedieRegressor(power=1.5).fit(NUMBERS, Y)
    assert reopened(model, NUMBERS).score(NUMBERS, Y) == model.score(NUMBERS, Y)


def test_a_pipeline_that_ends_in_a_combiner_loads_without_its_cache(reopened, tmp_path):
    steps = preprocessing.StandardScaler(), Combiner(["ridge"], **PLAIN)
    pipeline = make_pipeline(*steps, memory=str(tmp_path / "cache")).fit(NUMBERS, Y)
    assert reopened(pipeline, NUMBERS).memory is None


class Hoarder(BaseEstimator):
    """A stranger's estimator that keeps all that it is shown."""

    def fit(self, reference):
        self.reference_, self.itself_ = reference, self
        return self

    def estimate(self, rows):
        self.last_rows_ = rows
        _, nearest = rows.neighbours(self.reference_.index(), 3)
        return np.abs(self.reference_.residuals)[nearest].mean(axis=1)


def test_a_plugin_may_keep_the_whole_reference(reopened):
    X = TABLE.assign(day=pd.date_range("2024-03-01", periods=60, tz="Europe/Paris"))
    X = X.astype({"town": "category", "a": "Float64"}).set_axis(range(10, 15), axis=1)
    model = Combiner(["ridge", "tree"], reliability=[Hoarder()], rule="inverse", cv=2).fit(X, Y)
    loaded = reopened(model, X, trusted=[Hoarder])
    kept, before = (
        m.chain_.stages_["scores"].scorers_["hoarder"].estimator for m in (loaded, model)
    )
    pd.testing.assert_frame_equal(kept.reference_.X, before.reference_.X)
    assert kept.itself_ is kept
    assert kept.reference_.members[1].model is loaded.estimators_[1]


def test_the_file_describes_itself_and_returns_the_metadata(tmp_path):
    model = Combiner(["ridge"], **PLAIN).set_params(reliability=["cnk"]).fit(TABLE, Y)
    combiner.save(model, tmp_path / "model", {"target": "prix €", "codes": [1, None]})
    assert read_model(tmp_path / "model")[1] == {"target": "prix €", "codes": [1, None]}
    with ZipFile(tmp_path / "model") as file:
        manifest = json.loads(file.read("manifest.json"))
    assert manifest["format"] == 2
    assert manifest["columns"] == TABLE.dtypes.astype(str).to_dict()
    assert [plugin["name"] for plugin in manifest["plugins"]] == ["ridge", "cnk", "mean"]
    assert manifest["versions"]["scikit-learn"] == version("scikit-learn")
