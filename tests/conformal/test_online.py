import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge

from combiner import Column
from combiner.conformal import (
    ConformalClassifier,
    FullConformalRegressor,
    InductiveConformalRegressor,
    PosteriorMeasure,
    RidgeConformalRegressor,
    run_online,
)

pytestmark = pytest.mark.filterwarnings("error")

SCHEDULE = {"retrain_at": [20, 100, 400, 1600]}
PREDICTORS = {
    "ridge": (RidgeConformalRegressor(), {}),
    "deleted ridge": (RidgeConformalRegressor(deleted=True), {}),
    "two-tailed ridge": (RidgeConformalRegressor(two_tailed=True), {}),
    "inductive": (InductiveConformalRegressor(Ridge()), SCHEDULE),
    "recent rows kept": (InductiveConformalRegressor(Ridge()), SCHEDULE | {"keep_recent": 10}),
    "classifier": (ConformalClassifier(), {}),
    "inductive classifier": (ConformalClassifier(inductive=True), SCHEDULE),
}


def stream(n_rows, name, tied, seed=0):
    """Simulate rows that no linear model fits; tied ones take a handful of values."""
    rng = np.random.default_rng(seed)
    X = rng.integers(2, size=(n_rows, 2)) * 0.1 if tied else rng.standard_t(3, (n_rows, 2))
    noise = rng.integers(2, size=n_rows) * 0.3 if tied else rng.exponential(size=n_rows)
    y = X[:, 0] ** 2 + noise
    return X, (y > 0.305 if "classifier" in name else y)


def check_the_theorem(name, tied, n_rows):
    predictor, options = PREDICTORS[name]
    X, y = stream(n_rows, name, tied)
    smooth = run_online(predictor, X, y, 0.8, smoothed=True, sets=False, random_state=0, **options)
    p, errors = smooth["p_value"].to_numpy(), smooth["error"].to_numpy()
    assert stats.binomtest(errors.sum(), len(errors), 0.2).pvalue > 0.001
    assert stats.kstest(p, "uniform").pvalue > 0.001
    for lag in (1, 2, 10):
        assert stats.pearsonr(errors[lag:] * 1, errors[:-lag] * 1).pvalue > 0.001
    # The plain predictor errs only where the smoothed one does, and so at most as often.
    plain = run_online(predictor, X, y, 0.8, sets=False, **options)
    assert (plain["p_value"] >= p - 1e-12).all()
    return errors


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("name", ["ridge", "deleted ridge", "two-tailed ridge"])
def test_smoothed_ridge_errs_independently_at_rate_eps(name, tied):
    check_the_theorem(name, tied, 1500)


@pytest.mark.slow
@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("name", list(PREDICTORS)[3:])
def test_other_smoothed_predictors_err_independently_at_rate_eps(name, tied):
    check_the_theorem(name, tied, 2000)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ridge", "deleted ridge", "two-tailed ridge", "classifier"])
@pytest.mark.parametrize("tied", [False, True])
def test_the_first_errors_are_jointly_independent(name, tied):
    # Small samples are where a miscount by one shows. Each of the 16 patterns is equally likely.
    patterns = []
    for seed in range(800):
        X, y = stream(5, name, tied, seed)
        record = run_online(
            PREDICTORS[name][0], X, y, 0.5, smoothed=True, sets=False, random_state=seed
        )
        patterns.append(record["error"].to_numpy() @ [1, 2, 4, 8])
    assert stats.chisquare(np.bincount(patterns, minlength=16)).pvalue > 0.001


@pytest.mark.filterwarnings("ignore:The answer is unbounded")
@pytest.mark.parametrize(
    ("predictor", "name"),
    [
        (RidgeConformalRegressor(), ""),
        (FullConformalRegressor(), ""),
        (ConformalClassifier(), "classifier"),
        (ConformalClassifier(PosteriorMeasure(LogisticRegression())), "classifier"),
    ],
)
def test_each_step_equals_a_fit_on_the_rows_before_it(predictor, name):
    X, y = stream(12, name, tied=False)
    table = pd.DataFrame(X, index=[*"abcdefghijkl"])
    record = run_online(predictor, table, y, sets=False)
    expected = [clone(predictor).fit(X[:n], y[:n]).p_value(X[[n]], y[[n]])[0] for n in range(1, 12)]
    assert_allclose(record["p_value"], expected)
    assert list(record.index) == [*"bcdefghijkl"]


@pytest.mark.parametrize("keep_recent", [0, 9])
def test_the_inductive_predictor_retrains_on_schedule(linear, keep_recent):
    X, y = linear(80)
    predictor = InductiveConformalRegressor(Ridge())
    options = {"retrain_at": [20, 50, 500], "keep_recent": keep_recent}
    record = run_online(predictor, X, y, **options)
    assert_frame_equal(record.loc[:19], run_online(RidgeConformalRegressor(), X, y).loc[:19])
    for n in range(20, 80):
        m = (20 if n < 50 else 50) - keep_recent
        scores = abs(y - Ridge().fit(X[:m], y[:m]).predict(X))[m : n + 1]
        assert record.loc[n, "p_value"] == pytest.approx(np.mean(scores >= scores[-1]))
        assert np.isinf(record.loc[n, "upper"]) == (n - m < 9)
    assert_array_equal(record["error"], (y[1:] < record["lower"]) | (y[1:] > record["upper"]))
    assert_frame_equal(run_online(predictor, X, y, start=55, **options), record.loc[55:])


def test_a_classifier_records_the_size_of_each_set():
    X, y = stream(60, "classifier", tied=False)
    record = run_online(ConformalClassifier(), X, y)
    assert (record.loc[:8, "size"] == 2).all()
    assert (
        record.loc[59, "size"]
        == ConformalClassifier().fit(X[:59], y[:59]).predict_set(X[59:]).sum()
    )


def test_a_small_score_after_large_ones_has_p_of_one_at_every_step():
    X, y = np.zeros((40, 1)), np.repeat([0.9, 0.01], 20)
    record = run_online(InductiveConformalRegressor(Column(0)), X, y, retrain_at=[1])
    assert (record["p_value"] == 1).all()


@pytest.mark.parametrize(
    ("predictor", "options", "message"),
    [
        (InductiveConformalRegressor(), {}, "needs retrain_at"),
        (RidgeConformalRegressor(), {"retrain_at": [5]}, "takes neither"),
        (InductiveConformalRegressor(), {"retrain_at": [9, 5]}, "m_1 < m_2"),
        (InductiveConformalRegressor(), {"retrain_at": [5], "keep_recent": 5}, "keep_recent < m_1"),
        (RidgeConformalRegressor(), {"start": 0}, "start must be"),
        (RidgeConformalRegressor(), {"confidence_level": 90}, "between 0 and 1"),
    ],
)
def test_bad_settings_are_refused(linear, predictor, options, message):
    with pytest.raises(ValueError, match=message):
        run_online(predictor, *linear(20), **options)
