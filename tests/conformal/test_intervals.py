"""Inputs that break intervals elsewhere, against every regressor that gives intervals."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, clone

from combiner import Column, Combiner
from combiner.conformal import (
    FullConformalRegressor,
    InductiveConformalRegressor,
    RidgeConformalRegressor,
)

PREDICTORS = {
    "ridge": RidgeConformalRegressor(),
    "deleted ridge": RidgeConformalRegressor(deleted=True),
    "full": FullConformalRegressor(grid=9, random_state=0),
    "inductive": InductiveConformalRegressor(reliability="local_error", random_state=0),
    "combiner": Combiner(["ridge", "knn"], random_state=0),
}


def each(*names):
    names = names or PREDICTORS
    return pytest.mark.parametrize("predictor", [PREDICTORS[name] for name in names], ids=names)


class Fixed(BaseEstimator):
    """A reliability estimator that repeats the given scores."""

    def __init__(self, scores):
        self.scores = scores

    def fit(self, reference):
        return self

    def estimate(self, rows):
        return np.resize(self.scores, len(rows))


def rows_inside(model, X, y, level):
    lower, upper = model.predict_interval(X, level).T
    return np.sum((lower - 1e-9 <= y) & (y <= upper + 1e-9))


@each("inductive", "combiner")
def test_nine_calibration_rows_bound_ninety_percent_and_eight_do_not(linear, predictor):
    model, (X, y) = clone(predictor).fit(*linear(80)), linear(9, seed=1)
    bounds = model.conformalize(X, y).predict_interval(X)
    assert rows_inside(model, X, y, 0.9) == 9
    assert np.abs(bounds - y[:, None]).min() < 1e-9  # the largest score is on the boundary
    with pytest.warns(UserWarning, match="at least 9 calibration rows, and there are 8"):
        bounds = model.conformalize(X[:8], y[:8]).predict_interval(X[:1])
    assert_array_equal(bounds, [[-np.inf, np.inf]])


@each("ridge", "full")
def test_nine_training_rows_bound_ninety_percent_and_eight_do_not(linear, predictor):
    X, y = linear(9)
    centre = X.mean(axis=0, keepdims=True)
    assert np.isfinite(clone(predictor).fit(X, y).predict_interval(centre)).all()
    with pytest.warns(UserWarning, match="at least 9 training rows, and there are 8"):
        bounds = clone(predictor).fit(X[:8], y[:8]).predict_interval(centre)
    assert_array_equal(bounds, [[-np.inf, np.inf]])


@each("inductive", "combiner")
@pytest.mark.filterwarnings("ignore:The answer is unbounded")
@pytest.mark.parametrize("step", [19, pytest.param(1, marks=pytest.mark.slow)])
def test_the_rank_is_exact_at_every_size(linear, predictor, step):
    model, (X, y) = clone(predictor).fit(*linear(80)), linear(200, seed=1)
    for size in range(200, 0, -step):
        model.conformalize(X[:size], y[:size])
        for percent in (80, 90, 95, 99):
            rank = -(-percent * (size + 1) // 100)
            # Each of the combiner's two ends is a row, so `rank` gaps lie between them.
            inside = min(rank + isinstance(model, Combiner), size)
            assert rows_inside(model, X[:size], y[:size], percent / 100) == inside
            assert np.isinf(model.predict_interval(X[:1], percent / 100)).all() == (rank > size)


@each()
def test_a_bad_level_is_refused(linear, predictor):
    X, y = linear(60)
    model = clone(predictor).fit(X, y)
    for level in (90, 0, 1):
        with pytest.raises(ValueError, match="strictly between 0 and 1"):
            model.predict_interval(X[:1], level)


@each()
@pytest.mark.filterwarnings("ignore:The answer is unbounded")
def test_intervals_hold_the_prediction_and_grow_with_the_level(linear, predictor):
    model = clone(predictor).fit(*linear(60))
    X = 3 * linear(1 if isinstance(model, FullConformalRegressor) else 200, seed=1)[0]
    is_skewed = isinstance(model, Combiner)  # Its intervals close in on the median.
    lower = upper = model.predict_quantiles(X, [0.5])[:, 0] if is_skewed else model.predict(X)
    for level in (0.001, 0.3, 0.8, 0.9, 0.999):
        bounds = model.predict_interval(X, level)
        assert (bounds[:, 0] <= lower).all()
        assert (upper <= bounds[:, 1]).all()
        lower, upper = bounds.T


@each()
def test_float32_and_large_units_change_only_the_units(linear, predictor):
    X, y = (values.astype(np.float32) for values in linear(61))

    def bounds(X, y):
        return clone(predictor).fit(X[1:], y[1:]).predict_interval(X[:1])

    expected = bounds(X.astype(float), y.astype(float))
    assert_allclose(bounds(X, y), expected, rtol=1e-3)
    for unit in (1e9, 1e-9):
        assert_allclose(bounds(X.astype(float), unit * y.astype(float)), unit * expected, rtol=1e-3)


@each("inductive", "combiner")
@pytest.mark.parametrize("scores", [[0.0], [-1.0], [0, -3, 2], [np.nan, np.inf, -np.inf, 0, 1]])
def test_a_difficulty_of_zero_or_below_gives_a_proper_interval(linear, predictor, scores):
    X, y = linear(120)
    model = clone(predictor).set_params(reliability=Fixed(scores)).fit(X[:80], y[:80])
    bounds = model.conformalize(X[80:], y[80:]).predict_interval(X)
    assert np.isfinite(bounds).all()
    assert (np.diff(bounds) > 0).all()


def test_a_model_with_no_error_at_fit_gives_a_proper_interval(linear):
    X, _ = linear(100)
    y = X[:, 0] + np.repeat([0, 1], 50) * X[:, 1]
    models = (
        Combiner([Column(0)]),
        InductiveConformalRegressor(Column(0), reliability="local_error"),
    )
    for model in models:
        with pytest.warns(UserWarning, match="reproduces y"):
            model.fit(X[:50], y[:50])
        inside = rows_inside(model.conformalize(X[50:], y[50:]), X[50:], y[50:], 0.9)
        assert inside == 46 + isinstance(model, Combiner)


def test_a_group_not_seen_in_calibration_is_unbounded(linear):
    X, y = linear(60)
    model = InductiveConformalRegressor().fit(X, y, groups=["old"] * 60)
    with pytest.warns(UserWarning, match="at least 9 calibration rows of group 'new'"):
        bounds = model.predict_interval(X[:2], groups=["old", "new"])
    assert_array_equal(np.isinf(bounds), [[False, False], [True, True]])
    assert model.p_value(X[:1], [1e9], groups=["new"]) == 1


def test_a_category_not_seen_in_calibration_has_a_width(linear):
    X, y = linear(120)
    table = pd.DataFrame(X).add_prefix("x").assign(kind=["a", "b"] * 60)
    for name in ("inductive", "combiner"):
        model = clone(PREDICTORS[name]).fit(table[:80], y[:80]).conformalize(table[80:], y[80:])
        assert (np.diff(model.predict_interval(table.assign(kind="new"))) > 0.5).all()


@each()
def test_a_series_with_a_shuffled_index_is_read_by_position(linear, predictor):
    X, y = linear(60)
    shuffled, bounds = pd.Series(y, index=np.random.default_rng(0).permutation(60)), []
    for target in (y, shuffled):
        model = clone(predictor).fit(pd.DataFrame(X), target)
        if hasattr(model, "conformalize"):
            model.conformalize(pd.DataFrame(X[::-1]), target)
        bounds.append(model.predict_interval(pd.DataFrame(X[:1])))
    assert_array_equal(*bounds)


@each("ridge", "deleted ridge", "inductive")
def test_a_shifted_target_or_a_repeated_column_keeps_the_width(linear, predictor):
    X, y = linear(200)

    def widths(X, y):
        return np.diff(clone(predictor).fit(X, y).predict_interval(X))

    assert_allclose(widths(X, y + 1000), widths(X, y), rtol=1e-8)
    assert widths(X[:, [0, 1, 2, 0]], y).mean() == pytest.approx(widths(X, y).mean(), rel=0.1)


@pytest.mark.slow
@each("ridge", "deleted ridge", "inductive", "combiner")
def test_memory_does_not_grow_as_queries_times_rows(linear, predictor):
    model, (X, y) = clone(predictor).fit(*linear(10_000)), linear(100_000, seed=1)
    model.predict_interval(X[:10])  # loads compiled code
    tracemalloc.start()
    bounds = model.predict_interval(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # the product would take 8 GB
    assert np.mean((bounds[:, 0] <= y) & (y <= bounds[:, 1])) == pytest.approx(0.9, abs=0.02)
