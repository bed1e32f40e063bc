"""The estimators as users meet them: by name, on awkward simulated tables, and in parallel."""

import pickle
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from combiner import Column, Combiner
from combiner_plugins.reliability import refits
from combiner_plugins.reliability.bagv import Bagv
from combiner_plugins.reliability.cnk import Cnk
from combiner_plugins.reliability.dens import Dens
from combiner_plugins.reliability.lcv import Lcv
from combiner_plugins.reliability.sensitivity import SeBias, SeVar

PLAIN = ["cnk", "dens", "mahalanobis", "local_error", "disagreement"]
REFITTING = [SeVar([1], max_rows=2), SeBias([1], max_rows=2), Lcv(max_rows=2), Bagv(3)]


class Average:
    """A member of no library, which counts its fits."""

    fits = 0

    def fit(self, X, y):
        Average.fits += 1
        self.mean = y.mean()

    def predict(self, X):
        return np.full(len(X), self.mean)


def simulate(rows=60, features=3):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, features))
    return X, X[:, 0] + random.normal(size=rows)


def fit(members, reliability, X, y, **options):
    return Combiner(members, reliability=reliability, rule="mean", random_state=0, **options).fit(
        X, y
    )


@pytest.mark.filterwarnings("ignore:The member")
@pytest.mark.parametrize("case", ["duplicates", "one point", "constant y", "wide", "ten rows"])
def test_awkward_tables_give_finite_scores(case):
    X, y = simulate(10 if case == "ten rows" else 60, 100 if case == "wide" else 3)
    if case == "duplicates":
        X, y = np.tile(X[:20], (3, 1)), np.tile(y[:20], 3)
    X, y = X * (case != "one point"), y * (case != "constant y")
    model = fit(["ridge", KNeighborsRegressor(3), "tree"], PLAIN + REFITTING, X, y)
    scores = model.predict_reliability(np.vstack([X[:1], X[:1] + 0.3, X[:1] + 1e6]))
    assert np.isfinite(scores).all(axis=None)
    assert (scores.drop(columns="dens", level=0) >= 0).all(axis=None)


@pytest.mark.parametrize("features", [2, 100])
@pytest.mark.parametrize("copies", [1, 3])
def test_scores_grow_with_the_distance_from_the_data(features, copies):
    X, y = simulate(60, features)
    estimators = ["dens", ("log", Dens(log=True)), "mahalanobis", "sevar"]
    model = fit(["ridge"], estimators, np.tile(X, (copies, 1)), np.tile(y, copies))
    queries = np.array([[0], [1], [2], [3], [50], [100]]) * np.ones(features)
    steps = model.predict_reliability(queries).diff()[1:]
    assert (steps[:3] > 0).all(axis=None)
    assert (steps >= 0).all(axis=None)
    assert (steps["log"] > 0).all(axis=None)


@pytest.mark.parametrize("dtype", [object, "category"])
def test_refits_keep_a_table_with_text(dtype):
    X, y = simulate()
    kind = pd.Series(["rare"] * 6 + ["a", "b"] * 27, dtype=dtype)
    table = pd.DataFrame({"x": X[:, 0], "kind": kind}).set_axis(np.arange(60)[::-1])
    encoder = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    model = fit([make_pipeline(encoder, Ridge())], REFITTING, table, y)
    queries = pd.DataFrame({"x": [0.1, 2.0], "kind": pd.Series(["a", "b"], dtype=dtype)})
    scores = model.predict_reliability(queries)
    assert np.isfinite(scores).all(axis=None)
    encoded = fit([Ridge()], [SeVar([1])], encoder.fit_transform(table), y)
    expected = encoded.predict_reliability(encoder.transform(queries))
    np.testing.assert_allclose(scores["sevar"], expected, atol=1e-8)


def test_a_bag_that_lacks_a_category_is_left_out_only_there():
    X, y = simulate(40)
    table = pd.DataFrame({"kind": ["rare"] + ["a", "b", "c"] * 13})
    member = make_pipeline(OneHotEncoder(), Ridge())
    model = fit([member], [Bagv(8)], table, y + X[:, 0], cv=[(range(30), range(30, 40))])
    together = model.predict_reliability(table[:3])
    assert (together > 0).all(axis=None)
    np.testing.assert_allclose(together[1:], model.predict_reliability(table[1:3]))


def test_sevar_and_sebias_share_their_refits():
    X, y = simulate()
    counts = []
    for names in (["sevar"], ["sevar", "sebias"]):
        model = fit([Average()], names, X, y)
        Average.fits = 0
        model.predict_reliability(X[:4])
        counts.append(Average.fits)
    assert counts[0] == counts[1] >= 40


def test_only_refits_limit_the_reference_rows():
    X, y = simulate()
    for member, rows in (("ridge", 60), (Average(), 7)):
        model = fit([member], [SeVar(max_rows=7), Lcv(max_rows=7)], X, y)
        assert model.reliability_ranking()["rows"].tolist() == [rows, rows]


def test_lcv_widens_its_default_for_a_member_that_needs_more_rows():
    X, y = simulate()
    widened, given = (fit(["knn"], [e], X, y).predict_reliability(X + 1) for e in (Lcv(), Lcv(10)))
    np.testing.assert_array_equal(widened, given)
    with pytest.raises(ValueError, match=r"'knn'.*larger k"):
        fit(["knn"], [Lcv(5)], X, y)


@pytest.mark.parametrize("estimator", REFITTING)
def test_a_long_run_is_announced_before_it_starts(estimator, monkeypatch):
    monkeypatch.setattr(refits, "LONG_SECONDS", 0)
    Average.fits = 0
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning, match="minutes"):
        fit([Average()], [estimator], *simulate())
    assert Average.fits <= 8  # the folds, the final fit and the probes


def test_verbose_draws_progress(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    fit([Average()], REFITTING[:1], *simulate(), verbose=True)
    assert "Refitting for sevar" in capsys.readouterr().err


def parallel_and_serial_scores():
    X, y = simulate()
    models = [fit(["tree"], REFITTING, X, y, n_jobs=n_jobs) for n_jobs in (2, 1)]
    return [pickle.loads(pickle.dumps(m)).predict_reliability(X[:3] + 0.1) for m in models]


def test_parallel_refits_give_the_same_scores():
    with parallel_config("threading"):
        pd.testing.assert_frame_equal(*parallel_and_serial_scores())


@pytest.mark.extras
def test_refits_run_on_dask():
    from distributed import Client

    with Client(processes=False, n_workers=2, dashboard_address=None), parallel_config("dask"):
        pd.testing.assert_frame_equal(*parallel_and_serial_scores())


def test_memory_does_not_grow_as_queries_times_rows():
    X, y = simulate(10_000)
    model = fit(["ridge"], ["dens", "cnk"], X[:4000], y[:4000], cv=2)
    tracemalloc.start()
    model.predict_reliability(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * 10_000 * 8 / 10


def test_frozen_members_get_only_what_needs_no_refit():
    X, y = simulate()
    assert fit([Column(0)], PLAIN, X, y, cv="prefit").predict_reliability(X).shape == (60, 5)
    for name in ("sevar", "sebias", "lcv", "bagv"):
        with pytest.raises(ValueError, match="cannot be refitted"):
            fit([Column(0)], [name], X, y)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        ("posterior_std", "return_std"),
        (SeVar([0.1, -1]), "epsilons"),
        (SeBias([]), "epsilons"),
        (SeVar(max_rows=0), "max_rows"),
        (Lcv(1), "k == 1, must be >= 2"),
        (Cnk(2.5), "k must be an instance of int"),
        (Bagv(1), "bags"),
        (Dens(0), "bandwidth"),
    ],
)
def test_bad_settings_are_refused(estimator, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit(["ridge"], [estimator], *simulate())
