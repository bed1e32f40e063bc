"""Each shortcut of the adapter against real refits, and the cases where it must decline."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingRegressor, RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.linear_model import BayesianRidge, Lasso, LinearRegression, Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    PolynomialFeatures,
    StandardScaler,
)

from combiner import make_model
from combiner.rows import Sample
from combiner_plugins.adapters.scikit_learn import SklearnMember
from combiner_plugins.reliability.lcv import leave_each_out
from combiner_plugins.reliability.sensitivity import refit_with_row

EXACT = {
    "ridge": Ridge(2.0),
    "ridge without intercept": Ridge(0.3, fit_intercept=False, solver="svd"),
    "least squares": LinearRegression(),
    "least squares without intercept": LinearRegression(fit_intercept=False),
    "uniform knn": KNeighborsRegressor(4),
    "one neighbour": KNeighborsRegressor(1, p=3),
    "weighted knn": KNeighborsRegressor(3, weights="distance", metric="manhattan"),
    "gp": GaussianProcessRegressor(RBF(2.0, "fixed"), alpha=0.1),
    "normalised gp": GaussianProcessRegressor(
        RBF(2.0) + WhiteKernel(0.2), optimizer=None, normalize_y=True
    ),
    "built-in ridge": make_model("ridge"),
    "built-in knn": make_model("knn"),
    "built-in gp, untuned": make_model("gp", optimizer=None),
    "scaled ridge": make_pipeline(StandardScaler(), Ridge(3.0)),
    "scaled least squares": make_pipeline(StandardScaler(copy=False), LinearRegression()),
    "nested": make_pipeline(PolynomialFeatures(2), make_pipeline(StandardScaler(), Ridge())),
    "row by row": make_pipeline(
        FunctionTransformer(np.tanh), "passthrough", Normalizer(), KNeighborsRegressor(3)
    ),
    "chosen columns": make_pipeline(make_column_transformer(("passthrough", [0, 2])), Ridge()),
}


class ClippedRidge(Ridge):
    def predict(self, X):
        return super().predict(X).clip(0)


class TrimmedRidge(Ridge):
    def fit(self, X, y):
        return super().fit(X, y.clip(-1, 1))


INEXACT = {
    "own predict": ClippedRidge(),
    "own fit": TrimmedRidge(),
    "iterative": Ridge(solver="lsqr"),
    "positive": Ridge(positive=True),
    "positive least squares": LinearRegression(positive=True),
    "tuned ridge": RidgeCV(),
    "lasso": Lasso(),
    "tuned gp": GaussianProcessRegressor(RBF(), alpha=0.5),
    "own weights": KNeighborsRegressor(weights=np.ones_like),
    "cosine": KNeighborsRegressor(metric="cosine"),
    "scaled knn": make_pipeline(StandardScaler(), KNeighborsRegressor()),
    "scaled, no intercept": make_pipeline(StandardScaler(), Ridge(fit_intercept=False)),
    "other scaler": make_pipeline(MinMaxScaler(), Ridge()),
    "scaled first": make_pipeline(StandardScaler(), PolynomialFeatures(), Ridge()),
    "any function": make_pipeline(FunctionTransformer(lambda X: X - X.mean(0)), Ridge()),
    "search": GridSearchCV(Ridge(), {"alpha": [1, 10]}, cv=2),
}


def simulate(kind):
    """Return simulated training rows and three queries."""
    random = np.random.default_rng(0)
    X = random.normal(1, 1, size=(43, 60 if kind == "wide" else 3))
    if kind == "grid":
        X = X.round()
    if kind == "collinear":
        X = np.column_stack([X, X[:, 0] - X[:, 1], np.full(43, 0.1)])
    y = 5 + np.sin(X[:, 0]) + X[:, 1] + random.normal(size=43)
    if kind == "duplicates":
        X[20:40], y[20:40], X[40] = X[:20], y[:20], X[0]
    table = pd.DataFrame(X, columns=list("abc")) if kind == "table" else X
    weight = random.uniform(0.2, 5, 40) if kind == "weighted" else None
    return Sample(X=table[:40], features=X[:40], y=y[:40], sample_weight=weight), table[40:]


def fitted(model, sample):
    member = SklearnMember(model)
    return member.refit(member.view(sample).copy(), sample.y, sample.sample_weight)


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize(
    "kind", ["plain", "weighted", "table", "duplicates", "grid", "collinear", "wide"]
)
@pytest.mark.parametrize("name", EXACT)
def test_closed_forms_equal_refits(name, kind):
    sample, queries = simulate(kind)
    member = fitted(EXACT[name], sample)
    if member.takes_encoding:
        queries = np.asarray(queries)
    targets = np.array([[-20.0, 3], [0, 9], [40, 5]])
    subsets = np.r_[0:8, 20:24][None]
    added = member.predict_if_added(sample, queries, targets)
    left_out = member.leave_one_out(sample, subsets)
    if (name, kind) == ("nested", "wide"):
        assert added is None
        return
    if kind in ("plain", "weighted", "table") or "ridge" in name or "gp" in name:
        assert np.isfinite(added).all()
        assert np.isfinite(left_out).all()
    refits = [refit_with_row(member, sample, queries[i : i + 1], targets[i]) for i in range(3)]
    slow = np.append(refits, leave_each_out(member, sample, None, subsets[0]))
    fast = np.append(added, left_out)
    # scikit-learn's brute-force search puts a row about 1e-7 from itself.
    rounded = name == "built-in knn" and kind in ("wide", "duplicates")
    known = ~np.isnan(fast)
    np.testing.assert_allclose(fast[known], slow[known], rtol=0, atol=1e-5 if rounded else 1e-8)


@pytest.mark.parametrize("name", INEXACT)
def test_no_closed_form_where_it_would_be_wrong(name):
    sample, queries = simulate("plain")
    member = fitted(INEXACT[name], sample)
    assert member.predict_if_added(sample, queries, np.zeros((3, 2))) is None
    assert member.leave_one_out(sample, np.arange(12)[None]) is None


def test_no_closed_form_when_routing_may_weight_the_scaler():
    sample, queries = simulate("weighted")
    with config_context(enable_metadata_routing=True):
        steps = [step.set_fit_request(sample_weight=True) for step in (StandardScaler(), Ridge())]
        member = fitted(make_pipeline(*steps), sample)
        assert member.predict_if_added(sample, queries, np.zeros((3, 2))) is None


def test_a_tie_matters_only_between_different_targets():
    X = np.array([[-1.0], [1.0], [9.0], [11.0], [30.0]])
    sample = Sample(X=X, features=X, y=np.array([1.0, 2, 4, 4, 0]))
    member = fitted(KNeighborsRegressor(2), sample)
    added = member.predict_if_added(sample, np.array([[0.0], [10.0]]), np.full((2, 1), 6.0))
    np.testing.assert_array_equal(added, [[np.nan], [5]])


@pytest.mark.parametrize(
    "model",
    [
        make_model("forest", n_estimators=5),
        BaggingRegressor(Ridge(), n_estimators=5, max_features=2),
        make_pipeline(StandardScaler(), RandomForestRegressor(5)),
        make_pipeline(OneHotEncoder(handle_unknown="ignore"), RandomForestRegressor(5)),
    ],
)
def test_own_bags_average_to_the_prediction(model):
    sample, _ = simulate("table")
    member = fitted(model, sample)
    bags = member.bag_predictions(member.view(sample))
    assert bags.shape == (40, 5)
    np.testing.assert_allclose(bags.mean(axis=1), member.predict(member.view(sample)))


def test_posterior_std_reaches_through_wrappers():
    sample, queries = simulate("table")
    pipeline = make_pipeline(StandardScaler(), BayesianRidge()).fit(sample.X, sample.y)
    search = GridSearchCV(pipeline, {}, cv=2).fit(sample.X, sample.y)
    expected = pipeline.predict(queries, return_std=True)[1]
    for model in (pipeline, FrozenEstimator(pipeline), search):
        np.testing.assert_allclose(SklearnMember(model).posterior_std(queries), expected)
    assert fitted(Ridge(), sample).posterior_std(queries) is None
    assert fitted(Ridge(), sample).bag_predictions(queries) is None
