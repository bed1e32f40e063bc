"""A real Dask cluster of two worker processes, on this machine's loopback."""

import os

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, RegressorMixin

import combiner
from combiner import Combiner, Plugin, hookimpl

pytestmark = [pytest.mark.extras, pytest.mark.usefixtures("fresh_registry")]


@pytest.fixture(scope="module")
def client():
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def fitted_in(tmp_path):
    """Register a model that no worker can import, and return a reader of where it ran."""
    log = tmp_path / "processes"
    log.touch()

    class Line(RegressorMixin, BaseEstimator):
        takes_encoding = True

        def fit(self, X, y):
            with log.open("a") as file:
                print(os.getpid(), file=file)
            self.slopes_ = np.linalg.lstsq(X, y)[0]
            return self

        def predict(self, X):
            return X @ self.slopes_

    class Plugins:
        @hookimpl
        def combiner_models(self):
            yield Plugin("line", "A line that notes where it was fitted", Line)

    def read():
        processes = list(map(int, log.read_text().split()))
        log.write_text("")
        return processes

    combiner.register(Plugins())
    return read


def fit(X, y):
    return Combiner(["line", "knn"], random_state=0).fit(X, y).predict_table(X)


def refit(X, y):
    model = Combiner(["line"], reliability=["bagv", "sevar"], rule="mean", random_state=0)
    return model.fit(X[:40], y[:40]).predict_reliability(X[40:60])


def compare(X, y):
    options = {"rules": ["dw"], "reliability": ["cnk"], "splits": 4, "random_state": 0}
    return combiner.compare(X, y, estimators=["line", "knn"], **options).results["rmse"]


@pytest.mark.parametrize("job", [fit, refit, compare])
def test_the_workers_do_the_work_and_the_result_is_the_local_one(client, fitted_in, curve, job):
    local = job(*curve[:2])
    assert set(fitted_in()) == {os.getpid()}
    with joblib.parallel_config(backend="dask"):
        remote = job(*curve[:2])
    processes = fitted_in()
    in_workers = np.isin(processes, list(client.run(os.getpid).values()))
    # The refitting estimators time a few fits here, to warn of a long run.
    assert in_workers.mean() > 0.9 if job is refit else in_workers.mean() == 1
    assert_allclose(remote, local)


@pytest.mark.parametrize("job", [fit, compare])
def test_the_table_leaves_this_process_once(client, fitted_in, curve, job):
    departures = []

    class Marked(str):
        def __reduce__(self):
            departures.append(1)
            return str, (str(self),)

    X, y, _ = curve
    labels = pd.Series([Marked("a"), *"ab" * 99, "b"], dtype=object)
    with joblib.parallel_config(backend="dask"):
        job(pd.DataFrame(X).add_prefix("x").assign(label=labels), y)
    assert len(departures) == 1
