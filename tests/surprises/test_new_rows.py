"""Rows that are unlike the training rows get the prediction and the interval that they deserve."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import combiner
from combiner import Combiner, SurpriseWarning
from combiner.engine import estimator

quietly = pytest.mark.filterwarnings("ignore::combiner.SurpriseWarning")


def test_clean_rows_get_no_warning_and_hardly_a_note(fit, flats):
    X, y, fresh, truth = flats
    answer = fit(X, y).predict(fresh)
    assert not answer.warnings and (answer.table["notes"] != "").mean() < 0.01
    assert answer.coverage(truth) > 0.87


@pytest.mark.slow
@pytest.mark.parametrize(
    ("column", "cell", "words"),
    [
        ("area", np.nan, "blank"),
        ("area", -999, "-999 is taken as unknown"),
        ("area", 250_000, "250000 is taken as unknown"),
        ("town", "Bonn", "'Bonn' is a new level"),
        ("town", None, "blank"),
        ("lift", "maybe", "'maybe' is a new level"),
    ],
)
def test_an_unknown_cell_costs_what_lacking_the_column_does(fit, flats, column, cell, words):
    X, y, fresh, truth = flats
    model = fit(X, y)
    clean, answer = model.predict(fresh), model.predict(fresh.assign(**{column: cell}))
    without = fit(X.drop(columns=column), y).predict(fresh)
    assert 0.87 < answer.coverage(truth) < 0.98
    assert answer.rmse(truth) < 1.05 * without.rmse(truth)
    assert (answer.table["expected_error"] > clean.table["expected_error"]).mean() > 0.95
    assert answer.table["notes"].str.contains(f"{column}: {words}").all()
    (warning,) = answer.warnings
    assert repr(column) in warning and "1,000 row(s)" in warning


def test_a_respelt_level_is_the_known_one(fit, flats):
    X, y, fresh, _ = flats
    model = fit(X, y)
    respelt = model.predict(fresh.assign(lift=fresh["lift"].str.title()))
    pd.testing.assert_frame_equal(respelt.table, model.predict(fresh).table)
    assert not respelt.warnings


def test_other_units_widen_the_intervals_and_name_the_column(fit, flats):
    X, y, fresh, _ = flats
    model = fit(X, y)
    clean, answer = model.predict(fresh), model.predict(fresh.assign(area=fresh["area"] / 10.76))
    widths = [(each.table["upper"] - each.table["lower"]).mean() for each in (clean, answer)]
    assert widths[1] > 1.3 * widths[0]
    assert "the values of 'area' have shifted" in answer.warnings[0]


@pytest.mark.parametrize("others", [("ridge", "knn", "tree"), ("ridge",)])
def test_a_member_that_runs_wild_loses_its_weight_on_that_row(fit, flats, others):
    X, y, fresh, truth = flats
    noise = np.random.default_rng(1).normal(0, 10, 1600)
    model = fit(X.assign(vendor=y + noise[:600]), y, others, ["vendor"])
    vendor = (truth + noise[600:]).to_numpy() * np.r_[100, np.ones(999)]
    answer = model.predict(fresh.assign(vendor=vendor))
    first = answer.table.iloc[0]
    assert first["weight_vendor"] == 0 < answer.table["weight_vendor"][1:].min()
    assert abs(first["prediction"] - truth.iloc[0]) < 60
    assert "'vendor' predicts" in first["notes"] and "'vendor' runs wild" in answer.warnings[0]


@pytest.mark.parametrize("fault", [1e6, np.nan])
def test_losing_the_best_member_widens_the_interval(fit, flats, fault):
    X, y, fresh, truth = flats
    vendor = y + np.random.default_rng(1).normal(0, 2, 600)
    answer = fit(X.assign(vendor=vendor), y, columns=["vendor"]).predict(fresh.assign(vendor=fault))
    assert not answer.table["weight_vendor"].any() and answer.coverage(truth) > 0.85


def test_whole_numbers_with_an_order_name_no_subjects(fit):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"age": random.integers(20, 50, 400), "x": random.normal(size=400)})
    model = fit(X, X["age"] + random.normal(size=400))
    prediction = model.predict(X[:2].assign(age=[30.5, 51])).table["prediction"]
    assert_allclose(prediction, [30.5, 51], atol=1)


def test_a_member_that_does_not_need_the_broken_cell_gains_weight(fit, flats):
    X, y, fresh, truth = flats
    noise = np.random.default_rng(1).normal(0, 40, 1600)
    model = fit(X.assign(vendor=y + noise[:600]), y, columns=["vendor"])
    fresh = fresh.assign(vendor=truth + noise[600:])
    clean, answer = model.predict(fresh), model.predict(fresh.assign(area=np.nan))
    assert answer.table["weight_vendor"].mean() > clean.table["weight_vendor"].mean() + 0.2
    assert answer.rmse(truth) < 40 and answer.coverage(truth) > 0.87


def test_a_real_trend_is_still_followed(fit):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.uniform(size=(500, 2)), columns=["dose", "other"])
    X.loc[400:, "dose"] += 2
    y = 10 * X["dose"] + random.normal(0, 0.3, 500)
    answer = fit(X[:400], y[:400]).predict(X[400:])
    assert answer.rmse(y[400:]) < 0.1 * y[400:].mean() and answer.coverage(y[400:]) > 0.85
    assert answer.table["notes"].str.contains("dose: .* outside the training range").all()


def subjects(seed, name):
    """Sixty patients to learn from, each with a level of their own, and sixty more."""
    random = np.random.default_rng(seed)
    patient = np.repeat(np.arange(120), 12)
    X = pd.DataFrame({"patient": [name(p) for p in patient], "dose": random.normal(size=1440)})
    X["weight"] = random.normal(75, 10, 120).round(1)[patient]
    y = random.normal(0, 10, 120)[patient] + X["dose"] + random.normal(0, 0.3, 1440)
    is_learnt = (patient < 60) & (np.arange(1440) % 12 < 10)
    return [(X[rows], y[rows]) for rows in (is_learnt, (patient < 60) & ~is_learnt, patient >= 60)]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["p{}".format, lambda p: p * 37 % 120], ids=["text", "numbers"])
def test_new_subjects_get_their_own_error_and_known_ones_keep_theirs(fit, name):
    training, known, new = subjects(0, name)
    model = fit(*training, members=("ridge", "forest"))
    assert model.predict(known[0]).rmse(known[1]) < 1.5
    answer = model.predict(new[0])
    assert answer.coverage(new[1]) >= 0.8
    (estimate,) = model.model.leaderboard().attrs["rmse_on_new_levels"].values()
    assert estimate == pytest.approx(answer.rmse(new[1]), rel=0.3)
    assert (
        f"For a 'patient' that the model has not seen, expect an RMSE of about {estimate:.4g}"
        in model.said
    )


def walk(random, days):
    return random.normal(size=days).cumsum()


def rentals(random, days):
    season = np.sin(2 * np.pi * np.arange(days) / 365)
    return (
        (3 + season) * (1 + np.arange(days) / 500)
        + walk(random, days) / 30
        + random.normal(0, 0.3, days)
    )


@pytest.mark.slow
@pytest.mark.parametrize("series", [walk, rentals])
def test_later_dates_get_the_error_of_a_forecast(fit, series):
    coverages = []
    for seed in range(6):
        random = np.random.default_rng(seed)
        X = pd.DataFrame(
            {"day": pd.date_range("2022-01-01", periods=600), "x": random.normal(size=600)}
        )
        y = series(random, 600)
        answer = fit(X[:480], y[:480]).predict(X[480:])
        coverages.append(answer.coverage(y[480:]))
        assert "'day' is later" in answer.warnings[0] and "time" in answer.warnings[0]
    assert np.mean(coverages) >= 0.75


@pytest.fixture
def broken(flats):
    """A fitted model, and rows of which many have one or two unknown cells."""
    X, y, fresh, truth = flats
    model = Combiner(["ridge", "rbf", "tree"], random_state=0).fit(X, y)
    count = np.arange(1000)
    area, town = fresh["area"].mask(count % 2 == 0), fresh["town"].mask(count % 3 == 0, "Bonn")
    return (
        model,
        fresh.assign(area=area, town=town, age=fresh["age"] + 90 * (count % 50 == 1)),
        truth,
    )


@quietly
def test_a_surprising_row_gets_one_answer_in_any_company_and_after_saving(
    broken, monkeypatch, tmp_path
):
    model, rows, _ = broken
    whole = model.predict_table(rows, weights=True)
    for picked in ([0], [6, 1], [3, 5]):
        assert_allclose(
            model.predict_table(rows.iloc[picked], weights=True), whole.iloc[picked], atol=1e-4
        )
    combiner.save(model, tmp_path / "model")
    monkeypatch.setattr(estimator, "CHUNK_ROWS", 300)
    loaded = combiner.load(tmp_path / "model")
    assert_allclose(loaded.predict_table(rows, weights=True), whole, atol=1e-4)
    pd.testing.assert_frame_equal(loaded.diagnose(rows), model.diagnose(rows))
    assert_allclose(model.explain(rows).groupby("row")["contribution"].sum(), whole["prediction"])
    assert np.isfinite(model.predict_reliability(rows)).all(axis=None)


def test_one_call_gives_one_warning_however_it_is_cut_up(broken, monkeypatch):
    model, rows, _ = broken
    monkeypatch.setattr(estimator, "CHUNK_ROWS", 300)
    with pytest.warns(
        SurpriseWarning, match="'area' is blank.* in 500 row.*'Bonn', in 334"
    ) as caught:
        model.predict(rows)
    assert len(caught) == 1


@quietly
@pytest.mark.parametrize("level", [0.5, 0.8, 0.95])
def test_every_level_holds_and_conformalize_keeps_its_guarantee(broken, level):
    model, rows, truth = broken

    def held(X, y):
        lower, upper = model.predict_interval(X, level).T
        return np.sum((lower <= y) & (y <= upper))

    assert held(rows, truth) / 1000 > level - 0.04
    model.conformalize(rows[:499], truth[:499])
    assert held(rows[:499], truth[:499]) == 500 * level + 1  # the rank, and both ends


def test_diagnose_names_rows_by_their_labels_and_sees_a_strange_combination():
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        random.normal(size=(400, 1)) + random.normal(0, 0.05, (400, 2)), columns=["a", "b"]
    )
    model = Combiner(["ridge", "tree"], random_state=0).fit(X, X["a"] + random.normal(size=400))
    rows = pd.DataFrame({"a": [0, 2, np.nan], "b": [0, -2, 0]}, index=["usual", "odd", "blank"])
    lines = model.diagnose(rows)
    assert list(lines) == ["row", "column", "problem"] and list(lines["row"]) == ["odd", "blank"]
    assert "far from every training row" in lines["problem"][0] and lines["column"][1] == "a"
    assert model.diagnose(rows[:1]).empty


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(4))
def test_skewed_and_gappy_clean_rows_give_no_warning(seed):
    random = np.random.default_rng(seed)
    X = np.c_[random.lognormal(size=(1500, 3)), random.poisson(2, 1500), random.normal(size=1500)]
    y = np.log(X[:, 0]) + X[:, 4] + random.normal(0, 0.3, 1500)
    X[random.random(1500) < 0.05, 4] = np.nan
    model = Combiner(["ridge", "tree"], random_state=0).fit(X[:500], y[:500])
    assert np.isfinite(model.predict(X[500:])).all()


@pytest.mark.slow
def test_the_extrapolation_scenario_is_covered():
    result = combiner.compare(scenario="extrapolation", rules=["auto"], splits=10, random_state=0)
    assert result.summary().loc[("rule", "auto"), "coverage"] >= 0.87


@pytest.mark.filterwarnings("ignore::combiner.SurpriseWarning")
@pytest.mark.parametrize("shift", [0, 150])
def test_a_blank_keeps_its_whole_spread_where_the_other_columns_have_few_values(shift):
    random = np.random.default_rng(0)
    town = random.integers(0, 3, 1500)
    area = random.uniform(20, 150, 1500) + shift * (town == 1)
    X = pd.DataFrame({"area": area, "town": np.array(list("abc"))[town]})
    y = 9 * area + 300 * (town == 0) + random.normal(0, 40, 1500)
    model = Combiner(["ridge", "tree"], random_state=0).fit(X[:900], y[:900])
    lower, upper = model.predict_interval(X[900:].assign(area=np.nan)).T
    assert np.mean((lower <= y[900:]) & (y[900:] <= upper)) > 0.87
