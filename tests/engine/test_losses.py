"""The user's loss drives every stage. All data is simulated."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog
from sklearn import metrics

import combiner
from combiner import Column, Combiner, compare
from combiner.engine.specs import make_loss
from combiner.engine.stages.decision import CHANCES, LEVELS, least_loss
from combiner.objective import Objective
from combiner.report import write_report
from combiner.simulation.verdicts import say_verdict
from combiner.testing import check_loss

pytestmark = pytest.mark.filterwarnings("ignore::combiner.SurpriseWarning")

METRICS = {
    "squared_error": metrics.mean_squared_error,
    "absolute_error": metrics.mean_absolute_error,
    "squared_log_error": metrics.mean_squared_log_error,
    "absolute_percentage_error": metrics.mean_absolute_percentage_error,
    "poisson": metrics.mean_poisson_deviance,
}
OTHERS = list(METRICS)[1:]
MEMBERS = [Column("mean"), Column("median"), Column("line")]


def shortage(y, prediction):
    return np.where(prediction < y, 9 * (y - prediction), prediction - y)


def spending(rows, seed=0):
    """A lognormal target, with its true mean, its true median, and a line that goes below zero."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.random((rows, 2)), columns=["a", "b"])
    median = 10 * np.exp(2 * X["a"])
    X = X.assign(mean=median * np.exp(0.5), median=median, line=110 * X["a"] - 5)
    return X, (median * random.lognormal(size=rows)).to_numpy()


@pytest.mark.parametrize("name", METRICS)
def test_a_built_in_loss_is_scikit_learns_and_passes_the_check(name):
    X, y = spending(50)
    assert make_loss(name)(y, X["mean"]).mean() == pytest.approx(METRICS[name](y, X["mean"]))
    check_loss(name)


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda y, p: -abs(y - p), "must grow"),
        (lambda y, p: abs(y - p) / abs(y - p).mean(), "depends on others"),
        (lambda y, p: abs(y - p).mean(), "one number for each row"),
    ],
)
def test_the_check_fails_a_faulty_loss(loss, message):
    with pytest.raises((AssertionError, ValueError), match=message):
        check_loss(loss)


def test_the_best_blend_under_the_absolute_error_matches_a_linear_program():
    random = np.random.default_rng(0)
    residuals = random.exponential(size=(200, 4)) - random.random(4) - random.normal(size=(200, 1))
    objective = Objective(make_loss("absolute_error"), np.zeros(200), 1.0, np.ones(200))
    sides = np.block([[residuals, -np.eye(200)], [-residuals, -np.eye(200)]])
    is_weight = np.arange(204) < 4
    least = linprog(~is_weight, sides, np.zeros(400), [is_weight], [1]).fun
    assert np.abs(residuals @ objective.best_blend(residuals)).sum() == pytest.approx(least, 1e-3)


@pytest.mark.parametrize("loss", [*OTHERS, shortage])
def test_the_reading_of_a_distribution_matches_a_search(loss):
    quantiles = np.exp(np.outer([0.1, 0.5, 1.0], np.log(LEVELS / (1 - LEVELS))))
    quantiles, loss = np.vstack([quantiles, 1 + np.round(quantiles)]), make_loss(loss)
    for row, found in zip(quantiles, least_loss(loss, quantiles, CHANCES), strict=True):
        grid = np.geomspace(row[0], row[-1], 20_000)
        least = (loss(row, grid[:, None]) @ CHANCES).min()
        assert loss(row, found) @ CHANCES <= 1.001 * least + 1e-12


@pytest.mark.slow
@pytest.mark.parametrize("loss", OTHERS)
def test_a_fit_matches_the_best_constant_weights_and_its_leaderboard_holds(loss):
    (X, y), (X_new, y_new) = spending(3000), spending(20_000, seed=1)
    model = Combiner(MEMBERS, loss=loss, random_state=0).fit(X, y)
    shares = np.linspace(0, 1, 11)
    blends = [share * X_new["mean"] + (1 - share) * X_new["median"] for share in shares]
    ours = METRICS[loss](y_new, model.predict(X_new))
    assert ours <= 1.015 * min(METRICS[loss](y_new, blend) for blend in blends)
    assert model.leaderboard().loc["combination", "loss"] == pytest.approx(ours, rel=0.1)
    assert model.evaluate(X_new, y_new).loc["combination", "loss"] == pytest.approx(ours)
    actual = np.abs(y_new - model.predict(X_new)).mean()
    assert model.predict_error(X_new).mean() == pytest.approx(actual, rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("rule", ["auto", "global", "best", "local_stacking", "mlpol", "ewa"])
def test_the_weights_follow_the_loss(rule):
    X, y = spending(3000)
    for loss, leader in {"poisson": "mean", "absolute_error": "median"}.items():
        model = Combiner(MEMBERS[:2], rule=rule, loss=loss, correct_bias=False, random_state=0)
        weights = model.fit(X, y).predict_weights(X[:500])
        assert weights[leader].mean() > 0.6
        assert_allclose(model.predict(X[:500]), (weights * X[:500][list(weights)]).sum(axis=1))


def test_the_local_weights_follow_the_loss():
    X, y = spending(4000)
    left = X["b"] < 0.5
    X = X[["a", "b"]].assign(
        one=np.where(left, X["median"], X["mean"]), two=np.where(left, X["mean"], X["median"])
    )
    model = Combiner([Column("one"), Column("two")], loss="absolute_error", random_state=0)
    weights = model.fit(X, y).predict_weights(X)["one"]
    assert weights[left].mean() > 0.7 and weights[~left].mean() < 0.3


@pytest.mark.slow
@pytest.mark.parametrize("members", [MEMBERS, None])
def test_a_strangers_loss_puts_nine_predictions_in_ten_above_the_target(members, tmp_path):
    (X, y), (X_new, y_new) = spending(800), spending(5000, seed=1)
    model = Combiner(members, loss=shortage, random_state=0).fit(X, y)
    predictions = model.predict(X_new)
    assert np.mean(predictions > y_new) == pytest.approx(0.9, abs=0.025)
    assert_allclose(model.explain(X_new[:9]).groupby("row")["contribution"].sum(), predictions[:9])
    assert "mean shortage" in say_verdict(model)
    assert members or "loss_boosting" in model.named_estimators_
    combiner.save(model, tmp_path / "model")
    loaded = combiner.load(tmp_path / "model", trusted=[shortage])
    assert_array_equal(loaded.conformalize(X_new[:9], y_new[:9]).predict(X_new), predictions)


def test_a_strangers_loss_that_is_undefined_at_zero_gets_positive_predictions():
    def gamma_deviance(y, prediction):
        return np.log(prediction / y) + y / prediction - 1

    X, y = spending(300)
    model = Combiner([Column("line")], loss=gamma_deviance, rule="mean", bounds=None).fit(X, y)
    assert model.predict(X).min() > 0 and np.isfinite(model.leaderboard()["loss"]).all()


def test_boosting_under_a_loss_finds_its_quantile():
    (X, y), (X_new, y_new) = spending(2000), spending(5000, seed=1)
    model = combiner.make_model("random_boosting", loss=shortage, random_state=0).fit(X, y)
    best = X_new["median"] * np.exp(1.2816)
    assert shortage(y_new, model.predict(X_new)).mean() < 1.1 * shortage(y_new, best).mean()


def test_a_blank_cell_is_decided_on_the_wider_distribution():
    random = np.random.default_rng(0)
    X = random.normal(size=(2500, 2))
    y = 5 * X[:, 0] + random.normal(size=2500)
    model = Combiner(["ridge"], loss=shortage, random_state=0).fit(X[:1000], y[:1000])
    X[:, 0] = np.nan
    assert np.mean(model.predict(X[1000:]) > y[1000:]) == pytest.approx(0.9, abs=0.04)


def test_update_follows_the_loss(tmp_path):
    X, y = spending(3000)
    X["day"] = np.arange(3000) // 20
    options = {"time": "day", "random_state": 0}
    model, above = Combiner(MEMBERS, loss=shortage, **options).fit(X[:1000], y[:1000]), []
    for rows in np.split(np.arange(1000, 3000), 50):
        above.append(model.predict(X.iloc[rows]) > y[rows])
        model.update(X.iloc[rows], y[rows])
    assert np.mean(above) == pytest.approx(0.9, abs=0.03)
    model = Combiner(MEMBERS[:2], loss="absolute_error", **options).fit(X, y)
    assert model.predict_weights(X[-20:])["median"].mean() > 0.6
    combiner.save(model, tmp_path / "model")
    assert_array_equal(combiner.load(tmp_path / "model").predict(X[-20:]), model.predict(X[-20:]))


@pytest.mark.parametrize(
    ("loss", "target"), [("poisson", -1), ("squared_log_error", -0.5), (OTHERS[2], 0)]
)
def test_a_target_that_the_loss_cannot_score_is_refused_by_its_row(loss, target):
    X, y = spending(100)
    X = X.assign(day=np.arange(100)).set_axis(np.arange(100) + 500)
    bad = np.where(np.arange(100) == 7, target, y)
    model = Combiner(MEMBERS, loss=loss, time="day").fit(X, y)
    calls = model.update, model.evaluate, model.conformalize, model.fit
    for call in (*calls, lambda X, y: compare(X, y, estimators=MEMBERS, loss=loss)):
        with pytest.raises(ValueError, match=f"{loss}.* {target} in row 507"):
            call(X, bad)


@pytest.mark.parametrize("loss", ["mae", 3, None, metrics.mean_absolute_error])
def test_what_is_no_loss_is_refused(loss):
    with pytest.raises((TypeError, ValueError), match="loss"):
        Combiner(MEMBERS, loss=loss).fit(*spending(50))


@pytest.mark.parametrize("loss", ["squared_log_error", "absolute_percentage_error"])
def test_a_wide_distribution_does_not_drag_a_relative_loss_below_every_target(loss):
    random = np.random.default_rng(0)
    X = random.random((200, 2))
    y = 100 + 100 * X[:, 0] + random.normal(0, 10, 200)
    model = Combiner(["ridge", "tree"], loss=loss, random_state=0).fit(X, y)
    record = model.chain_.predict(*model.pool_.rows(X[:20]))
    record.spread = record.spread.widened(np.full((20, 2), 150.0))  # as a surprise does
    assert record.distribution.interval(0.9)[:, 0].max() < 10
    assert record.value.min() > 0.99 * y.min()


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["absolute_error", "poisson"])
def test_pure_noise_shows_no_gain_that_fresh_rows_lack(loss):
    ratios, helped = [], 0
    for seed in range(32):  # One draw's ratio varies by several percent.
        random = np.random.default_rng(seed)
        X, y = random.normal(size=(3300, 4)), random.gamma(25, size=3300)
        model = Combiner(["ridge", "knn"], loss=loss, random_state=seed).fit(X[:300], y[:300])
        line, fitted = model.leaderboard().iloc[-1], METRICS[loss](y[:300], np.full(300, 25))
        helped += line["locality_helped"]
        fresh = METRICS[loss](y[300:], model.predict(X[300:]))
        ratios.append(line["loss"] / fitted / (fresh / METRICS[loss](y[300:], np.full(3000, 25))))
    assert not helped and np.mean(ratios) > 0.975


@pytest.mark.slow
def test_compare_and_the_report_judge_by_the_loss(tmp_path):
    X, y = spending(600)
    result = compare(X, y, estimators=MEMBERS, loss=shortage, rules=["auto"], splits=3)
    summary = result.summary()
    lead, constant = summary.loc["rule", "loss"][["auto", "global"]]
    assert summary.loc[("rule", "auto"), "gain"] == pytest.approx(1 - lead / constant)
    assert "mean shortage" in result.verdict()
    for source in (result, Combiner(MEMBERS, loss=shortage).fit(X, y)):
        write_report(source, tmp_path / "report.html")
        assert "Mean loss" in (tmp_path / "report.html").read_text()
