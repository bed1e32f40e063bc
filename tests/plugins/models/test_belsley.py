import numpy as np
import pandas as pd
import pytest

from combiner_plugins.models.add_del.belsley import belsley, choose_deletion, diagnose


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(60, 4)), columns=list("abcd"))
    return table.assign(c=table["a"] + table["b"] + rng.normal(0, 0.01, 60))


@pytest.mark.extras
def test_longley_has_the_published_indices():
    from statsmodels.datasets import longley

    expected = [1, 9.1417, 12.2557, 25.3366, 230.4239, 1048.0803, 43275.04]
    indices = belsley(longley.load_pandas().exog)["condition_index"]
    np.testing.assert_allclose(indices, expected, rtol=1e-5)


def test_two_columns_follow_the_closed_form(table):
    r = abs(table["a"].corr(table["c"]))
    expected = [[1, (1 - r) / 2, (1 - r) / 2], [np.sqrt((1 + r) / (1 - r)), *[(1 + r) / 2] * 2]]
    np.testing.assert_allclose(belsley(table[["a", "c"]], centre=True), expected)


def test_the_worst_direction_names_the_dependent_columns(table):
    result = belsley(table)
    assert list(result.columns) == ["condition_index", "intercept", *"abcd"]
    np.testing.assert_allclose(result.iloc[:, 1:].sum(), 1)
    worst = result.iloc[-1]
    assert worst["condition_index"] > 30
    assert list(worst.index[1:][worst.iloc[1:] > 0.5]) == list("abc")


def test_units_do_not_matter_and_a_precision_matrix_agrees(table):
    expected, X = belsley(table, intercept=False).to_numpy(), table.to_numpy() * [1e-6, 1, 1e6, 3]
    np.testing.assert_allclose(belsley(X, intercept=False), expected, atol=1e-8)
    indices, proportions = diagnose(X.T @ X)
    np.testing.assert_allclose(np.column_stack([indices, proportions.T]), expected, atol=1e-6)


@pytest.mark.parametrize(
    "flaw", [lambda t: t.assign(d=t["a"]), lambda t: t.assign(d=0), pd.DataFrame.head]
)
def test_an_exact_dependency_is_finite_and_huge(table, flaw):
    result = belsley(flaw(table.assign(e=table["a"] ** 2)))
    assert np.isfinite(result.to_numpy()).all()
    assert result["condition_index"].max() > 1e14


def test_del_takes_the_cheapest_involved_or_the_largest_proportion(table):
    gram, costs = table.to_numpy().T @ table.to_numpy(), np.array([2.0, 3, 4, 1])
    assert choose_deletion(gram, costs, literal=False) == 0
    assert choose_deletion(gram, costs, literal=True) == 2


@pytest.mark.parametrize(("X", "cause"), [([[np.nan]], "NaN"), (np.ones((2, 2001)), "2000")])
def test_bad_input_is_refused(X, cause):
    with pytest.raises(ValueError, match=cause):
        belsley(X)
