from itertools import product
from math import comb

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from combiner_plugins.models.add_del.belsley import belsley
from combiner_plugins.models.add_del.linear import AddDelLinear
from combiner_plugins.models.add_del.subsamples import subsample_covariance


def collinear(seed, n_rows=100):
    rng = np.random.default_rng(seed)
    true = rng.normal(size=(n_rows, 3))
    copies = np.tile(true, 2) + rng.normal(0, 0.05, (n_rows, 6))
    X = np.hstack([true, copies, rng.normal(size=(n_rows, 11))])
    return X, 0.3 * true.sum(axis=1) + rng.uniform(size=n_rows)


def factors(seed, n_columns):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(60, 3)) @ rng.normal(size=(3, n_columns))
    X += rng.normal(size=X.shape) * rng.choice([0.02, 0.3, 1], n_columns)
    return X, X[:, :4] @ rng.normal(size=4) + rng.normal(0, 0.2, 60)


def literal_criterion(X, y, support):
    (m, n), k = X.shape, sum(support)
    Z, t = ((X - X.mean(axis=0)) / X.std(axis=0))[:, support], (y - y.mean()) / y.std()
    e, alpha, beta = np.linalg.eigvalsh(Z.T @ Z), 1, 1
    if k and e[-1] > 900 * e[0]:
        return np.inf
    for _ in range(8):
        w = np.linalg.solve(Z.T @ Z + alpha / beta * np.eye(k), Z.T @ t)
        gamma, rss = np.sum(beta * e / (beta * e + alpha)), np.sum((t - Z @ w) ** 2)
        alpha, beta = (gamma + 1) / (w @ w + 1), (m - 1 - gamma) / rss
    fit = alpha * w @ w + beta * rss + np.log1p(beta * e / alpha).sum() - (m - 1) * np.log(beta)
    return (fit + alpha - np.log(alpha) - 1) / 2 + np.log(comb(n, k))


def test_the_search_finds_the_exhaustive_optimum_of_the_stated_criterion():
    hits = 0
    for X, y in (factors(seed, 7) for seed in range(20)):
        model = AddDelLinear(copy_cost=0).fit(X, y)
        assert model.criterion_ == pytest.approx(literal_criterion(X, y, model.support_))
        optimum = min(literal_criterion(X, y, list(s)) for s in product([False, True], repeat=7))
        hits += model.criterion_ < optimum + 1e-6
    assert hits >= 18


def test_one_column_of_each_group_is_chosen_and_mostly_the_first():
    supports = np.array([AddDelLinear().fit(*collinear(seed)).support_ for seed in range(50)])
    assert (supports[:, :9].reshape(-1, 3, 3).sum(axis=1) == 1).all(axis=1).mean() >= 0.9
    assert supports[:, :3].mean() > 0.9
    assert supports[:, 9:].mean() < 0.02


@pytest.mark.parametrize(("deletion", "bound"), list(product(["cost", "literal"], [3, 30])))
def test_the_condition_index_is_within_its_bound(deletion, bound):
    for X, y in (factors(seed, 12) for seed in range(15)):
        model = AddDelLinear(deletion=deletion, max_condition=bound).fit(X, y)
        index = belsley(X[:, model.support_], centre=True)["condition_index"].max()
        assert model.condition_ == pytest.approx(index)
        assert index <= bound


def test_coefficients_are_in_the_tables_units_and_it_selects_in_a_pipeline():
    X, y = collinear(0, 2000)
    X = np.delete(X, range(3, 9), axis=1)
    X = pd.DataFrame(np.column_stack([np.ones(2000), X * np.arange(1, 15) + 50])).add_prefix("c")
    pipeline = make_pipeline(AddDelLinear(), LinearRegression()).fit(X, y)
    selector, least_squares = pipeline
    assert list(selector.get_feature_names_out()) == ["c1", "c2", "c3"]
    np.testing.assert_allclose(selector.coef_[1:4], least_squares.coef_, rtol=2e-3)
    assert np.count_nonzero(selector.coef_) == 3
    np.testing.assert_allclose(selector.predict(X), pipeline.predict(X), atol=0.01)


def test_noise_gives_an_empty_model():
    rng = np.random.default_rng(0)
    fits = [AddDelLinear().fit(rng.normal(size=(50, 300)), rng.normal(size=50)) for _ in range(20)]
    assert np.mean([fit.support_.any() for fit in fits]) <= 0.2


def test_a_wide_table_is_screened_and_the_cap_holds():
    X = np.random.default_rng(0).normal(size=(100, 2500))
    y = X[:, [7, 1200, 2400]] @ [3, 2, 2.5]
    assert list(AddDelLinear().fit(X, y).get_support(indices=True)) == [7, 1200, 2400]
    assert AddDelLinear(max_weights=2).fit(X, y).path_["size"].max() == 2


def test_the_path_walks_the_hypercube_and_ends_on_a_cycle_without_change():
    model = AddDelLinear().fit(*collinear(1))
    path = pd.DataFrame(model.path_)
    structures = np.array(list(path["structure"]))
    first = (path["cycle"] == 1) & (path["move"] == "add")
    assert (np.diff(structures[first].astype(int), axis=0).sum(axis=1) == 1).all()
    np.testing.assert_array_equal(path["hamming"][first], path["size"][first])
    shares = path["size"][first] / 20
    np.testing.assert_allclose(path["entropy"][first], -shares * np.log(shares))
    np.testing.assert_array_equal(structures[-1], model.support_)
    assert list(path.iloc[-1][["move", "hamming", "entropy"]]) == ["keep", 0, 0]


@pytest.mark.parametrize("covariance", ["hessian", "subsamples", "jackknife"])
def test_every_covariance_estimates_that_of_least_squares(covariance):
    X, y = collinear(0, 4000)
    X = X[:, :3] * [1, 10, 100]
    model = AddDelLinear(covariance=covariance, n_subsamples=100).fit(X, y)
    expected = np.linalg.inv(np.cov(X.T) * 4000) / 12
    np.testing.assert_allclose(model.covariance_.diagonal(), expected.diagonal(), rtol=0.35)


def test_the_jackknife_equals_refitting_without_each_group():
    X, y = factors(0, 4)

    def ridge(rows):
        return np.linalg.solve(X[rows].T @ X[rows] + rows.mean() * np.eye(4), y[rows] @ X[rows])

    def equations(rows):
        return X[rows].T @ X[rows], (y - X @ weights)[rows] @ X[rows]

    weights = ridge(np.ones(60, dtype=bool))
    refits = [ridge(np.arange(60) % 5 != group) for group in range(5)]
    covariance = subsample_covariance(equations, weights, np.ones(4), 5, jackknife=True)
    np.testing.assert_allclose(covariance, 4 * np.cov(np.transpose(refits), bias=True))


@pytest.mark.parametrize(
    "option",
    [{"deletion": "x"}, {"max_weights": 10**6}, {"n_subsamples": 101, "covariance": "jackknife"}],
)
def test_a_bad_option_is_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        AddDelLinear(**option).fit(*collinear(0))
