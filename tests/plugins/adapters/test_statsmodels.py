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
    gappy = fresh.assign(a=fresh["a"].mask(np.arange(len(fresh)) < 10))
    model = Combiner([("ols", results), "ridge"], rule="mean", reliability=[]).fit(gappy, target)
    rows = fresh[:3].assign(a=[0, np.nan, 1]).set_axis([7, 7, 7])
    with pytest.warns(UserWarning, match="'ols' on 1"):
        assert model.predict_weights(rows)["ols"].tolist() == [0.5, 0, 0.5]


def test_what_cannot_predict_from_rows_is_refused(sm, simulated, alone):
    X, y, _, _ = simulated
    with pytest.raises(TypeError, match="not fitted"):
        alone(sm.OLS(y, X[NUMBERS]), X, y)
    with pytest.raises(TypeError, match="time steps"):
        alone(sm.tsa.AutoReg(y.to_numpy(), 1).fit(), X, y)


@pytest.fixture
def claims(simulated):
    X, random = simulated[0][NUMBERS], np.random.default_rng(0)
    X = X.assign(years=random.uniform(1, 30, len(X)), shift=random.normal(0, 0.3, len(X)))
    return X, random.poisson(X["years"] * np.exp(0.3 * X["a"]) * random.gamma(4, 0.25, len(X)))


@pytest.mark.parametrize("kind", ["NegativeBinomial", "NegativeBinomialP", "GeneralizedPoisson"])
@pytest.mark.parametrize("table", [True, False])
def test_a_dispersion_is_not_taken_for_a_column(kind, table, sm, claims, alone, travels):
    X, y = claims[0][NUMBERS], claims[1]
    X = X if table else X.to_numpy()
    results = getattr(sm, kind)(y, sm.add_constant(X)).fit(disp=0)
    model = alone(results, X, y)
    np.testing.assert_allclose(model.predict(X), results.predict())
    travels(model, X, y)


def test_an_exposure_is_found_by_its_name(sm, claims, alone, travels):
    X, y = claims
    design, family = sm.add_constant(X[NUMBERS]), sm.families.Poisson()
    results = sm.GLM(y, design, family, exposure=X["years"]).fit()
    if not hasattr(results.model, "_exposure_name"):
        pytest.skip("This statsmodels keeps no name")
    model = alone(results, X, y)
    np.testing.assert_allclose(model.predict(X), results.fittedvalues)
    travels(model, X, y)
    with pytest.raises(ValueError, match=r"an exposure.*the column 'years'"):
        alone(results, X[NUMBERS], y)
    with pytest.raises(ValueError, match=r"an exposure.*the column 'exposure'"):
        alone(sm.GLM(y, design, family, exposure=X["years"].to_numpy()).fit(), X, y)


@pytest.mark.parametrize("kind", ["glm", "poisson", "negativebinomial"])
@pytest.mark.parametrize("terms", ["exposure", "logged offset", "both"])
def test_a_formula_finds_its_exposure_and_offset_by_their_values(kind, terms, sm, claims, alone):
    X, y = claims
    given = {
        "exposure": {"exposure": X["years"].to_numpy()},
        "logged offset": {"offset": np.log(X["years"])},
        "both": {"exposure": X["years"], "offset": X["shift"]},
    }[terms]
    given |= {"family": sm.families.Poisson()} if kind == "glm" else {}
    gappy = X.assign(a=X["a"].mask(X.index == 3))
    results = getattr(sm.formula, kind)("y ~ a", gappy.assign(y=y), **given).fit(disp=0)
    member = alone(results, X, y).pool_.members[0]
    np.testing.assert_allclose(member.predict(gappy), np.insert(results.predict(), 3, np.nan))


def test_an_exposure_or_offset_that_cannot_be_found_is_refused(sm, claims, alone):
    X, y = claims
    design, family = sm.add_constant(X[NUMBERS]), sm.families.Poisson()
    for model in (
        sm.GLM(y, design, family, offset=np.log(X["years"])),
        sm.Poisson(y, design, exposure=X["years"]),
        sm.formula.glm("y ~ a", X.assign(y=y), family=family, exposure=X["years"] / 12),
    ):
        with pytest.raises(TypeError, match="does not say which column"):
            alone(model.fit(disp=0), X, y)
    slim = sm.Poisson(y, design, exposure=X["years"]).fit(disp=0)
    slim.remove_data()
    with pytest.raises(TypeError, match="does not say which column"):
        alone(slim, X, y)
