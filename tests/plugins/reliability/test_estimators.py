"""Each estimator against a slow, literal version of its formula, on simulated data."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import BayesianRidge, Ridge
from sklearn.neighbors import KernelDensity, KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

from combiner import Combiner, Reference, Rows
from combiner.rows import Sample
from combiner_plugins.adapters.scikit_learn import SklearnMember
from combiner_plugins.reliability.bagv import Bagv
from combiner_plugins.reliability.cnk import Cnk
from combiner_plugins.reliability.dens import Dens
from combiner_plugins.reliability.disagreement import Disagreement
from combiner_plugins.reliability.lcv import Lcv
from combiner_plugins.reliability.local_error import LocalError
from combiner_plugins.reliability.mahalanobis import Mahalanobis
from combiner_plugins.reliability.sensitivity import EPSILONS, SeBias, SeVar

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(60, 3))
Y = X[:, 0] ** 2 + X[:, 1] + RANDOM.normal(size=60)
QUERIES = np.vstack([RANDOM.normal(size=(2, 3)), X[:1]])
WEIGHTS = RANDOM.uniform(0.1, 4, size=60)
MODELS = [Ridge(), KNeighborsRegressor(3), DecisionTreeRegressor(max_depth=3, random_state=0)]
WEIGHTED = pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])


def fit(model, X, y, weights):
    ignored = weights is None or isinstance(model, KNeighborsRegressor)
    return clone(model).fit(X, y, **({} if ignored else {"sample_weight": weights}))


def predictions(weights=None, queries=QUERIES):
    return np.column_stack([fit(model, X, Y, weights).predict(queries) for model in MODELS])


def scores(estimator, weights=None):
    sample = {"X": X, "features": X, "y": Y, "sample_weight": weights}
    reference = Reference(
        **sample,
        predictions=predictions(weights, X),
        members=[SklearnMember(model).refit(X, Y, weights) for model in MODELS],
        training=Sample(**sample),
        **dict.fromkeys(["folds", "groups", "parts"], np.arange(60)),
    )
    return estimator.fit(reference).estimate(Rows(QUERIES, QUERIES, predictions(weights)))


def by_row_and_model(formula):
    return np.array([[formula(x, model) for model in MODELS] for x in QUERIES])


def at(weights, positions):
    return None if weights is None else weights[positions]


def assert_equal(actual, expected):
    np.testing.assert_allclose(actual, np.broadcast_to(expected, actual.shape), atol=1e-8, rtol=0)


@WEIGHTED
def test_sevar_and_sebias(weights):
    def both(x, model):
        y = fit(model, X, Y, weights).predict([x])[0]
        more = None if weights is None else [*weights, weights.mean()]

        def refit(eps):
            return fit(model, [*X, x], [*Y, y + eps * np.ptp(Y)], more).predict([x])[0]

        pairs = [(refit(eps), refit(-eps)) for eps in EPSILONS]
        return np.mean([(up - down, ((up - y) + (down - y)) / 2) for up, down in pairs], axis=0)

    expected = by_row_and_model(both)
    assert_equal(scores(SeVar(), weights), expected[..., 0])
    assert_equal(scores(SeVar(shortcuts=False), weights), expected[..., 0])
    assert_equal(scores(SeBias(signed=True), weights), expected[..., 1])
    assert_equal(scores(SeBias(), weights), abs(expected[..., 1]))
    assert not scores(SeBias(), weights)[:, 0].any()


@WEIGHTED
@pytest.mark.parametrize(("k", "metric"), [(None, "euclidean"), (9, "cityblock")])
def test_lcv(weights, k, metric):
    def lcv(x, model):
        distances = cdist([x], X, metric)[0]
        near = distances.argsort()[: k or 5]
        errors = []
        for i in near:
            rest = near[near != i]
            errors.append(
                abs(Y[i] - fit(model, X[rest], Y[rest], at(weights, rest)).predict(X[[i]]))
            )
        closeness = 1 / (distances[near] + 1e-15) * (1 if weights is None else weights[near])
        return np.average(np.ravel(errors), weights=closeness)

    expected = by_row_and_model(lcv)
    for shortcuts in (True, False):
        assert_equal(scores(Lcv(k, metric=metric, shortcuts=shortcuts), weights), expected)


@WEIGHTED
def test_bagv(weights):
    draws = [np.random.default_rng([0, bag]).integers(60, size=60) for bag in range(6)]
    bagged = [[fit(m, X[d], Y[d], at(weights, d)).predict(QUERIES) for m in MODELS] for d in draws]
    assert_equal(scores(Bagv(6), weights), np.var(bagged, axis=0).T)


@WEIGHTED
def test_cnk_and_local_error(weights):
    near = cdist(QUERIES, X).argsort()[:, :5]
    means = np.array([[np.average(Y[n], weights=at(weights, n))] for n in near])
    assert_equal(scores(Cnk(signed=True), weights), means - predictions(weights))
    assert_equal(scores(Cnk(), weights), abs(means - predictions(weights)))
    errors = abs(Y[:, None] - predictions(weights, X))
    local = [np.average(errors[n], axis=0, weights=at(weights, n)) for n in near]
    assert_equal(scores(LocalError(5), weights), local)


def test_disagreement():
    expected = [[abs(p - row).sum() / 2 for p in row] for row in predictions()]
    assert_equal(scores(Disagreement()), expected)


@WEIGHTED
@pytest.mark.parametrize("metric", ["euclidean", "chebyshev"])
def test_dens(weights, metric):
    def density(points):
        return np.average(np.exp(-(cdist(points, X, metric) ** 2) / 0.5), axis=1, weights=weights)

    expected = density(X).max() - density(QUERIES)
    assert_equal(scores(Dens(0.5, metric=metric), weights), expected[:, None])


def test_log_dens_equals_scikit_learns_with_scotts_bandwidth():
    peer = KernelDensity(bandwidth=np.sqrt(X.var(axis=0).mean()) * 60 ** (-1 / 7)).fit(X)
    expected = peer.score_samples(X).max() - peer.score_samples(QUERIES)
    assert_equal(scores(Dens(log=True)), expected[:, None])


@WEIGHTED
def test_mahalanobis(weights):
    centre = np.average(X, axis=0, weights=weights)
    precision = np.linalg.inv(np.cov(X.T, aweights=weights))
    expected = cdist(QUERIES, [centre], "mahalanobis", VI=precision)
    assert_equal(scores(Mahalanobis(), weights), expected)


def test_members_own_spread_and_bags():
    forest = RandomForestRegressor(5, random_state=0)
    pool = [("bayes", BayesianRidge()), ("forest", forest)]
    model = Combiner(pool, reliability=["posterior_std", Bagv(2)], rule="mean").fit(X, Y)
    table = model.predict_reliability(QUERIES)
    spread = BayesianRidge().fit(X, Y).predict(QUERIES, return_std=True)[1]
    assert_equal(table["posterior_std", "bayes"].to_numpy(), spread)
    assert pd.isna(table["posterior_std", "forest"]).all()
    trees = [tree.predict(QUERIES) for tree in forest.fit(X, Y).estimators_]
    assert_equal(table["bagv", "forest"].to_numpy(), np.var(trees, axis=0))
