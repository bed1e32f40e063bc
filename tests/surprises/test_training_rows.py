"""Training rows cannot mislead the model silently."""

import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.frozen import FrozenEstimator

from combiner import Combiner
from combiner.cli import main
from combiner.engine.copies import copy_groups
from combiner.engine.wild_targets import wild_targets


@pytest.mark.slow
@pytest.mark.parametrize("members", [("ridge", "tree"), pytest.param(None, marks=pytest.mark.slow)])
def test_a_wild_target_is_left_out_and_named(fit, flats, members):
    X, y, fresh, _ = flats
    model = fit(X, y.mask(y.index == 17, 99999), members)
    assert "99999 in row 17" in model.said or "99999 in row 19" in model.said  # as the file counts
    clean = fit(X.drop(17), y.drop(17), members)
    pd.testing.assert_frame_equal(model.predict(fresh).table, clean.predict(fresh).table)


TAILS = {
    "lognormal": lambda random, rows: random.lognormal(0, 2, rows),
    "Pareto": lambda random, rows: random.pareto(1.2, rows),
    "claims": lambda random, rows: (random.random(rows) < 0.1) * random.lognormal(7, 1.5, rows),
}


@pytest.mark.parametrize("tail", TAILS)
def test_a_real_tail_keeps_its_largest_values(tail):
    random = np.random.default_rng(0)
    X = random.normal(size=(600, 3))
    assert sum(len(wild_targets(X, TAILS[tail](random, 600), [])) > 0 for _ in range(300)) <= 2


def test_a_lognormal_target_keeps_its_mean(fit):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(1000, 2)), columns=["a", "b"])
    y = np.exp(X["a"] + random.normal(0, 1.2, 1000))
    model = fit(X, y)
    assert "wild" not in model.said
    assert model.predict(X).table["prediction"].mean() == pytest.approx(y.mean(), rel=0.15)


def test_a_large_target_stays_if_some_model_expected_it():
    random = np.random.default_rng(0)
    X = random.uniform(size=(600, 2))
    y, far = X[:, 0] + random.normal(0, 0.1, 600), np.arange(600) == 5
    assert wild_targets(X, y + 500 * far, []).tolist() == [5]
    assert not len(wild_targets(X + 500 * far[:, None], y + 500 * far, []))
    assert not len(wild_targets(np.c_[X, y + 400 * far], y + 500 * far, [2]))
    assert not len(wild_targets(X, y + 500 * (X[:, 1] > 0.99), []))
    assert wild_targets(X, np.where(np.arange(600) % 100 == 7, -9999, y), []).tolist() == [
        *range(7, 600, 100)
    ]


@pytest.mark.parametrize("name", ["row", "flat"])
def test_a_row_number_in_a_table_sorted_by_the_target_is_left_out(fit, flats, name):
    X, y, fresh, truth = flats
    order = np.argsort(y.to_numpy())
    model = fit(X.iloc[order].assign(**{name: range(600)}), y.iloc[order])
    assert "row number" in model.said and repr(name) in model.said
    answer = model.predict(fresh.assign(**{name: range(600, 1600)}))
    assert answer.coverage(truth) > 0.87 and not answer.warnings
    assert answer.rmse(truth) < 1.1 * model.model.leaderboard()["rmse"].iloc[-1]


@pytest.mark.parametrize("more", [{}, {"idle": np.resize([0.5, 1.5, 2.0], 100)}])
def test_a_count_that_the_target_follows_is_still_a_feature(fit, more):
    X = pd.DataFrame({"x": range(100), **more})
    model = fit(X, X["x"] ** 2)
    assert "Left out" not in model.said and model.predict(X).rmse(X["x"] ** 2) < 300


def test_copies_are_held_out_together(fit):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(1450, 3)), columns=list("abc"))
    y, copied = X["a"] + random.normal(size=1450), np.r_[np.arange(450), np.arange(150)]
    model = fit(X.iloc[copied], y.iloc[copied].to_numpy())
    claim = model.model.leaderboard().iloc[-1]
    assert "150 rows repeat others" in model.said and not claim["locality_helped"]
    assert claim["rmse"] == pytest.approx(model.predict(X[450:]).rmse(y[450:]), rel=0.08)


@pytest.mark.parametrize("noise", [0, 0.4, 2])
@pytest.mark.parametrize("levels", [3, 6, 12])
def test_honest_repeats_in_discrete_data_are_no_copies(levels, noise):
    random = np.random.default_rng(0)
    X = random.integers(levels, size=(600, 3)).astype(float)
    assert copy_groups(X, (X.sum(axis=1) + random.normal(0, noise, 600)).round()) is None


@pytest.mark.parametrize(
    "model", [RandomForestRegressor(30), HistGradientBoostingRegressor()], ids=type
)
def test_a_frozen_member_that_saw_the_rows_is_refused_and_no_other(flats, model):
    X, y, fresh, truth = flats
    X, fresh = X.select_dtypes("number"), fresh.select_dtypes("number")
    members = [("mine", FrozenEstimator(model.set_params(random_state=0).fit(X, y))), "ridge"]
    with pytest.raises(ValueError, match="'mine' was trained on these rows"):
        Combiner(members).fit(X, y)
    assert (
        Combiner(members, rule="global").fit(fresh, truth).named_estimators_.mine is members[0][1]
    )


@pytest.mark.extras
def test_a_booster_file_that_saw_the_rows_is_refused(flats, tmp_path):
    import lightgbm

    X, y = flats[0].select_dtypes("number"), flats[1]
    lightgbm.train({"verbose": -1}, lightgbm.Dataset(X, y)).save_model(tmp_path / "mine.txt")
    options = [
        "--target",
        "y",
        "--models",
        str(tmp_path / "mine.txt"),
        "-o",
        str(tmp_path / "model"),
    ]
    result = CliRunner().invoke(
        main, ["fit", "-", *options], input=X.assign(y=y).to_csv(index=False)
    )
    assert result.exit_code == 2 and "'mine' was trained on these rows" in result.stderr


@pytest.mark.slow
def test_numbers_left_as_text_for_one_question_mark_are_numbers(fit, flats):
    X, y, fresh, _ = flats
    gappy = X.assign(area=X["area"].mask(X.index == 3))
    typed = pd.read_csv(io.StringIO(gappy.to_csv(index=False, na_rep="?")))
    assert typed["area"].dtype.kind == "O"
    members = ("ridge", "rbf", "target_encoded")
    found, expected = (fit(table, y, members).predict(fresh).table for table in (typed, gappy))
    assert_allclose(found["prediction"], expected["prediction"])


def test_codes_are_a_category_throughout(fit, flats):
    X, y, fresh, _ = flats
    X = X[["area"]].assign(code=X["lift"].map({"yes": "007", "no": "012"}))
    rows = fresh[["area"]][:4].assign(area=900.0, code=["007", "012", "A17", None])
    yes, no, new, blank = fit(X, y, ("rbf", "ridge")).predict(rows).table["prediction"]
    assert yes - no == pytest.approx(60, abs=20) and no < new < yes and no < blank < yes


@pytest.mark.slow
def test_unequal_weights_count_in_the_expected_error_and_the_intervals():
    found = []
    for random in np.random.default_rng(0).spawn(6):
        X, is_heavy = random.normal(size=(5000, 3)), random.random(5000) < 0.15
        y = X[:, 0] + random.normal(0, np.where(is_heavy, 3, 1))
        weights = np.where(is_heavy, 100, 1)
        model = Combiner(["ridge", "tree"], random_state=0).fit(X[:1000], y[:1000], weights[:1000])
        table, y = model.predict_table(X[1000:]), y[1000:]
        covered, errors = (table.lower <= y) & (y <= table.upper), abs(y - table.prediction)
        found.append(np.average([covered, table.expected_error, errors], 1, weights[1000:]))
    coverage, expected, actual = np.mean(found, axis=0)
    assert 0.87 < coverage < 0.94
    assert expected == pytest.approx(actual, rel=0.1)
