import numpy as np
import pytest

import combiner
from combiner import Combiner

pytestmark = pytest.mark.extras

NUMBERS = ["a", "floor area", "c"]


@pytest.fixture
def sm():
    import statsmodels.api

    return statsmodels.api


@pytest.mark.parametrize("kind", ["OLS", "RLM", "QuantReg", "log", "inverse"])
@pytest.mark.filterwarnings("ignore:The InversePower link")
def test_results_find_their_columns_and_add_the_constant(kind, sm, simulated, alone, travels):
    X, y, fresh, target = simulated
    design = sm.add_constant(X[NUMBERS])
    families = {"log": sm.families.Poisson, "inverse": sm.families.Gamma}
    model = (
        sm.GLM(y, design, families[kind]()) if kind in families else getattr(sm, kind)(y, design)
    )
    results, shuffled = model.fit(), fresh[fresh.columns[::-1]]
    fitted = alone(results, shuffled, target)
    expected = results.predict(sm.add_constant(fresh[NUMBERS]))
    np.testing.assert_allclose(fitted.predict(shuffled), expected)
    np.testing.assert_allclose(fitted.predict(shuffled[:1]), expected[:1])
    travels(fitted, shuffled, target)


@pytest.mark.parametrize("constant", ["first", "last", "none"])
def test_results_from_arrays_read_by_position(constant, sm, simulated, alone):
    X, y, fresh, target = simulated

    def design(rows):
        values = rows[NUMBERS].to_numpy()
        return values if constant == "none" else sm.add_constant(values, constant == "first")

    results = sm.OLS(y, design(X)).fit()
    for rows in (fresh[NUMBERS], fresh[NUMBERS].to_numpy(), design(fresh)):
        fitted = alone(results, rows, target)
        np.testing.assert_allclose(fitted.predict(rows), results.predict(design(fresh)))


def test_a_formula_works_but_is_refused_at_save(sm, simulated, alone, travels, tmp_path):
    X, y, fresh, target = simulated
    formula = "y ~ a + I(c ** 2) + Q('floor area') + town + C(zone)"
    results = sm.formula.ols(formula, X.assign(y=y)).fit()
    model = alone(results, fresh, target)
    np.testing.assert_allclose(model.predict(fresh), results.predict(fresh))
    travels(model, fresh, target, saved=False)
    with pytest.raises(ValueError, match=r"member 'it'.*formula is Python code"):
        combiner.save(model, tmp_path / "model.combiner")
    assert not list(tmp_path.iterdir())


def test_a_formula_gets_no_weight_on_a_row_with_a_gap(sm, simulated):
    X, y, fresh, target = simulated
    results = sm.formula.ols("y ~ a + town", X.assign(y=y)).fit()
    model = Combiner([("ols", results), "ridge"], rule="mean", reliability=[]).fit(fresh, target)
    rows = fresh[:3].assign(a=[0, np.nan, 1]).set_axis([7, 7, 7])
    with pytest.warns(UserWarning, match="'ols' on 1"):
        assert model.predict_weights(rows)["ols"].tolist() == [0.5, 0, 0.5]


def test_what_cannot_predict_from_rows_is_refused(sm, simulated, alone):
    X, y, _, _ = simulated
    with pytest.raises(TypeError, match="not fitted"):
        alone(sm.OLS(y, X[NUMBERS]), X, y)
    with pytest.raises(TypeError, match="time steps"):
        alone(sm.tsa.AutoReg(y.to_numpy(), 1).fit(), X, y)
