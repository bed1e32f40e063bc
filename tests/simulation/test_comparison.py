import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from sklearn.base import BaseEstimator
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold

import combiner
from combiner import Combiner, Plugin, compare, hookimpl
from combiner.conformal.ridge.regressor import RidgeConformalRegressor
from combiner.registry import plugins

QUICK = {"estimators": ["ridge", "knn"], "splits": 2, "random_state": 0}


@pytest.fixture
def stranger():
    """Register, for one test, plugins that no other process can import."""

    class First(BaseEstimator):
        def fit(self, reference, scores):
            return self

        def weights(self, rows, scores):
            return np.eye(rows.predictions.shape[1])[np.zeros(len(rows), dtype=int)]

    class Broken(First):
        def weights(self, rows, scores):
            raise RuntimeError("out of order")

    class Far(BaseEstimator):
        def fit(self, reference):
            return self

        def estimate(self, rows):
            return np.abs(rows.features).sum(axis=1)

    class Stranger:
        @hookimpl
        def combiner_rules(self):
            yield Plugin("first", "The first member", First)
            yield Plugin("broken", "Raises", Broken)
            yield Plugin("unbuildable", "Cannot be built", lambda: 1 / 0)

        @hookimpl
        def combiner_reliability_estimators(self):
            yield Plugin("far", "Distance from the centre", Far)

        @hookimpl
        def combiner_models(self):
            yield Plugin("line", "Least squares", LinearRegression)

    plugins.cache_clear()
    combiner.register(Stranger())
    yield {"estimators": ["line", "knn"], "rules": ["first", "auto"], "reliability": ["far"]}
    plugins.cache_clear()


def scores(comparison):
    return comparison.results.drop(columns="seconds")


def test_the_scores_are_those_of_a_combiner_fitted_on_the_same_rows(table):
    X, y = table
    options = {"estimators": ["ridge", "knn"], "cv": KFold(4)}
    results = compare(X, y, rules=["dw"], splits=KFold(2), **options).results
    rmse = results.set_index(["split", "method"])["rmse"]
    for split, (train, test) in enumerate(KFold(2).split(X)):
        for rule in ("dw", "global", "best"):
            model = Combiner(rule=rule, **options).fit(X.iloc[train], y[train])
            errors = y[test] - model.predict(X.iloc[test])
            assert rmse[split, rule] == pytest.approx(np.sqrt(np.mean(errors**2)))


def test_members_and_estimators_are_fitted_no_more_for_more_rules(table):
    fits = []

    class Model(LinearRegression):
        def fit(self, X, y):
            fits.append("member")
            return super().fit(X, y)

    class Estimator(BaseEstimator):
        def fit(self, reference):
            fits.append("estimator")
            return self

        def estimate(self, rows):
            return np.abs(rows.predictions)

    options = QUICK | {"estimators": [Model(), "knn"], "reliability": [Estimator()]}
    compare(*table, rules=["global"], **options)
    few, fits[:] = list(fits), []
    compare(*table, rules=["auto", "inverse", "mean"], **options)
    assert fits == few and few.count("member") == 2 * (5 + 1)


def test_every_registered_rule_runs_and_a_failing_one_loses_only_itself(table, stranger):
    with pytest.warns(UserWarning, match="failed and was passed over") as caught:
        comparison = compare(*table, **QUICK)
    summary = comparison.summary()
    rules = summary.loc["rule"]
    assert set(rules.index) == set(plugins().names("rule"))
    assert set(rules.index[rules["rmse"].isna()]) == {"broken", "unbuildable"}
    assert comparison.failures["rule", "broken"] == "RuntimeError: out of order"
    assert sum("passed over" in str(warning.message) for warning in caught) == 2
    assert rules.loc["first", "rmse"] == pytest.approx(summary.loc[("member", "ridge"), "rmse"])
    assert rules.loc["global", "gain"] == rules.loc["best", "gain_over_best"] == 0
    assert comparison.lead == "auto" and comparison.overlap == 0.25


def test_a_failing_lead_rule_gives_no_verdict(table, stranger):
    with pytest.warns(UserWarning, match="out of order"):
        comparison = compare(*table, rules=["broken"], **QUICK)
    assert "no verdict" in repr(comparison) and not comparison.locality_helped


@pytest.mark.slow
def test_plugins_registered_at_run_time_give_the_same_scores_in_other_processes(table, stranger):
    alone, shared = (compare(*table, **QUICK | stranger, n_jobs=jobs) for jobs in (None, 2))
    assert not shared.failures
    pd.testing.assert_frame_equal(scores(alone), scores(shared))


@pytest.mark.extras
def test_and_on_dask(table, stranger):
    from distributed import Client

    cluster = Client(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None)
    with cluster, parallel_config(backend="dask"):
        remote = compare(*table, **QUICK | stranger, n_jobs=2)
    pd.testing.assert_frame_equal(scores(remote), scores(compare(*table, **QUICK | stranger)))


def test_a_true_estimator_ranks_errors_and_sharpens_intervals():
    class Noise(BaseEstimator):
        def fit(self, reference):
            return self

        def estimate(self, rows):
            return np.exp(3 * rows.X[:, 0])

    random = np.random.default_rng(0)
    X = random.uniform(size=(1500, 1))
    y = X[:, 0] + random.normal(0, np.exp(3 * X[:, 0]))
    options = {"rules": ["mean"], "reliability": [Noise()], "splits": 5}
    intervals = [("ridge", RidgeConformalRegressor())]
    summary = compare(X, y, intervals=intervals, **QUICK | options).summary()
    assert summary.loc[("reliability", "noise"), "error_correlation"] > 0.5
    methods = summary.loc["interval"]
    assert set(methods.index) == {"expected error", "constant width", "scaled by noise", "ridge"}
    assert methods["coverage"].between(0.87, 0.93).all()
    assert methods.loc["scaled by noise", "gain_low"] > 0.1


def test_the_rows_to_draw_are_the_users_own_each_once(table):
    X, y = table
    unseen = compare(X, y, rules=["mean"], **QUICK | {"splits": 6}).unseen
    assert sorted(unseen.outcomes.index) == list(range(len(y)))
    np.testing.assert_allclose(unseen.features.sort_index(), X)
    np.testing.assert_allclose(unseen.outcomes["actual"].sort_index(), y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rules": ["nonesuch"]}, "Choose from"),
        ({"rules": []}, "rules is empty"),
        ({"rules": [("global", "mean")]}, "baselines"),
        ({"scenario": "null"}, "either X and y, or a scenario"),
        ({"confidence_level": 90}, "between 0 and 1"),
        ({"intervals": [LinearRegression()]}, "needs fit and predict_interval"),
    ],
)
def test_mistakes_are_refused(table, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        compare(*table, **options)
