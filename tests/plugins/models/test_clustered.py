import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression

from combiner_plugins.models.clustered import ClusteredRegressor


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "x": rng.normal(size=300),
            "metal": rng.choice(["Pt", "Pd", None], 300),
            "support": rng.integers(2, size=300),
            "batch": [f"b{row}" for row in range(300)],
        },
        index=rng.permutation(300),
    )
    slope = np.where(X["metal"] == "Pt", 2, -1) * (1 + X["support"])
    return X, slope * X["x"] + 5 * X["metal"].isna() + X["support"]


def test_discrete_columns_are_found_and_each_group_gets_its_own_fit(data):
    model = ClusteredRegressor(LinearRegression(), min_group_size=20).fit(*data)
    assert model.columns_ == [1, 2]
    assert ("", "1") in model.groups_
    np.testing.assert_allclose(model.predict(data[0]), data[1], atol=1e-9)


def test_detection_stops_before_the_groups_get_too_small(data):
    assert ClusteredRegressor(DummyRegressor(), min_group_size=70).fit(*data).columns_ == [1]


@pytest.mark.parametrize("columns", [["metal"], "metal", [1]])
def test_small_and_unseen_groups_get_the_pooled_model(data, columns):
    X, y = data
    X.iloc[:5, 1] = "Rh"
    model = ClusteredRegressor(DummyRegressor(), columns).fit(X, y)
    queries = X[:3].assign(metal=["Rh", "Au", "Pt"], x=np.nan)
    expected = [y.mean(), y.mean(), y[X["metal"] == "Pt"].mean()]
    np.testing.assert_allclose(model.predict(queries), expected)


def test_a_gap_does_not_change_which_group_an_integer_names(data):
    X, y = data
    model = ClusteredRegressor(DummyRegressor(), ["support"]).fit(X, y)
    expected = [y[X["support"] == 1].mean(), y.mean()]
    np.testing.assert_allclose(model.predict(X[:2].assign(support=[1.0, np.nan])), expected)


def test_an_array_or_a_list_gives_what_the_table_gives(data):
    X, y = data
    model = ClusteredRegressor(LinearRegression(), [1])
    expected = model.fit(X, y).predict(X)
    for rows in (X.to_numpy(), X.to_numpy().tolist()):
        np.testing.assert_allclose(model.fit(rows, y).predict(rows), expected)


def test_only_the_largest_groups_get_models(data):
    model = ClusteredRegressor(DummyRegressor(), ["support"], max_groups=1).fit(*data)
    assert model.groups_ == [(str(data[0]["support"].mode()[0]),)]


def test_an_unknown_column_is_refused(data):
    with pytest.raises(ValueError, match=r"no column 'Metal'.*'metal'"):
        ClusteredRegressor(columns=["Metal"]).fit(*data)
