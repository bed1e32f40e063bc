import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn.base import clone
from sklearn.linear_model import BayesianRidge, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

from combiner.conformal import FullConformalRegressor, PosteriorTailMeasure, RidgeConformalRegressor
from combiner.conformal.search import search_sets


class FromTheMean:
    """A user's measure, with no base class."""

    def fit(self, X, y):
        self.mean = y.mean()

    def predict(self, X):
        return np.full(len(X), self.mean)

    def nonconformity(self, X, y):
        return abs(y - self.mean)


@pytest.mark.parametrize(("deleted", "tau"), [(False, None), (False, 0.4), (True, None)])
def test_the_search_finds_the_exact_ridge_interval(linear, deleted, tau):
    X, y = linear(13)
    exact = RidgeConformalRegressor(deleted=deleted).fit(X[3:], y[3:])
    general = FullConformalRegressor(Ridge(), deleted=deleted, grid=21).fit(X[3:], y[3:])
    assert_allclose(general.p_value(X[:3], y[:3], tau=tau), exact.p_value(X[:3], y[:3], tau=tau))
    found, true = (model.predict_interval(X[:1], 0.7, tau=tau) for model in (general, exact))
    assert_allclose(found, true, atol=2e-3)
    assert found[0, 0] <= true[0, 0] < true[0, 1] <= found[0, 1]


@pytest.mark.parametrize("deleted", [False, True])
def test_p_values_follow_the_definition_with_any_distance(linear, deleted):
    def distance(y, prediction):
        return np.maximum(3 * (y - prediction), prediction - y)

    (X, y), knn = linear(12), KNeighborsRegressor(3)
    model = FullConformalRegressor(knn, distance=distance, deleted=deleted).fit(X[:-1], y[:-1])
    for y[-1] in [-4, -1, 0.5, 2, 5]:
        seen = [np.arange(12) != (i if deleted else -1) for i in range(12)]
        fitted = [clone(knn).fit(X[rows], y[rows]).predict(X)[i] for i, rows in enumerate(seen)]
        scores = distance(y, np.array(fitted))
        assert model.p_value(X[-1:], y[-1:]) == pytest.approx(np.mean(scores >= scores[-1]))


def test_a_model_that_heeds_row_order_cannot_tell_which_row_is_new(linear):
    class FirstHalf(FromTheMean):
        def fit(self, X, y):
            self.mean = y[: len(y) // 2].mean()

    # Each row of one bag takes its turn as the new one. Validity is that all ranks then occur.
    X, y = linear(12)
    for params in ({"measure": FirstHalf()}, {"estimator": ExtraTreeRegressor(max_depth=2)}):
        model = FullConformalRegressor(**params, random_state=0)
        p = [
            model.fit(np.delete(X, i, 0), np.delete(y, i)).p_value(X[[i]], y[[i]])[0]
            for i in range(12)
        ]
        assert (np.sort(p) >= np.arange(1, 13) / 12 - 1e-12).all()
        assert min(p) < 0.2


def test_the_bayesian_measure_ranks_by_the_smaller_tail(linear):
    X, y = linear(20)
    model = FullConformalRegressor(measure=PosteriorTailMeasure(BayesianRidge())).fit(X[1:], y[1:])
    for y[0] in [-3, 0, 0.5, 1, 2]:
        posterior = norm(*BayesianRidge().fit(X, y).predict(X, return_std=True))
        tails = np.minimum(posterior.cdf(y), posterior.sf(y))
        assert model.p_value(X[:1], y[:1]) == pytest.approx(np.mean(tails <= tails[0]))


def test_the_search_keeps_pieces_apart():
    def p_values(rows, y):
        return np.where(rows == 0, (abs(abs(y) - 2) <= 0.7) | (y >= 4.2), 0.0)

    with pytest.warns(UserWarning, match="unbounded for 1 of the rows"):
        pieces, nothing = search_sets(p_values, np.tile(np.arange(-5.0, 6), (2, 1)), 0.9)
    assert_allclose(pieces, [[-2.7, -1.3], [1.3, 2.7], [4.2, np.inf]], atol=3e-4)
    assert nothing.shape == (0, 2)


def test_a_grid_that_is_too_short_never_cuts_a_set(linear):
    X, y = linear(30)
    model = FullConformalRegressor(measure=FromTheMean(), grid=[0, 1, 100]).fit(X, y)
    with pytest.warns(UserWarning, match="Widen the grid"):
        lower, upper = model.predict_interval(X[:1])[0]
    assert lower == -np.inf
    assert upper == pytest.approx(model.set_params(grid=41).predict_interval(X[:1])[0, 1], abs=0.03)


def test_an_interpolating_model_says_why_its_set_is_everything(linear):
    X, y = linear(16)
    model = FullConformalRegressor(DecisionTreeRegressor(), grid=5).fit(X[1:], y[1:])
    with pytest.warns(UserWarning, match="deleted=True"):
        assert_array_equal(model.predict_interval(X[:1]), [[-np.inf, np.inf]])


def test_a_table_with_text_and_gaps_is_encoded():
    X = pd.DataFrame(
        {"kind": ["a", "b"] * 15, "size": [np.nan, *range(29)]}, index=range(30, 0, -1)
    )
    y = 10.0 * (X["kind"] == "b") + np.random.default_rng(0).normal(size=30)
    model = FullConformalRegressor().fit(X[:10], y[:10]).partial_fit(X[10:], y[10:])
    assert_array_equal(model.p_value(X[2:4], [0, 0]) > 0.1, [True, False])


def test_bad_requests_are_refused(linear):
    X, y = linear(200)
    with pytest.raises(ValueError, match="2,613,000 model fits, above max_fits"):
        FullConformalRegressor(deleted=True).fit(X, y).predict_interval(X)
    with pytest.raises(ValueError, match="grid must be"):
        FullConformalRegressor(grid=1).fit(X, y).predict_interval(X[:1])
    with pytest.raises(ValueError, match="measure takes the place of estimator"):
        FullConformalRegressor(Ridge(), measure=FromTheMean()).fit(X, y)
    with pytest.raises(TypeError, match="measure must be an object"):
        FullConformalRegressor(measure=Ridge()).fit(X, y)
    with pytest.raises(TypeError, match="gives no posterior"):
        FullConformalRegressor(measure=PosteriorTailMeasure(Ridge())).fit(X, y)
    with pytest.raises(ValueError, match="no NaN"):
        FullConformalRegressor(distance=lambda y, p: y * np.nan).fit(X, y).p_value(X[:1], y[:1])
