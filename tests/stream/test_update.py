"""A model with `time` follows what happens, sees nothing early, and is safe to run unattended."""

import pickle
from copy import deepcopy
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.base import BaseEstimator
from sklearn.model_selection import KFold, TimeSeriesSplit

import combiner
from combiner import Column, Combiner
from combiner.engine.stream import learner, stream
from combiner.kernels.online import recent_means, scale

SETTINGS = {
    "default": {},
    "trained member": {"members": ["ridge"]},
    "textbook rule": {"rule": "dw"},
    "online rule": {"rule": "mlpol"},
    "own estimators": {"reliability": ["cnk", "recent_error"]},
    "uncorrected": {"correct_bias": False},
}


def answer(model, days):
    return model.predict_table(days[-1][0], weights=True)


def test_weights_follow_a_switch_in_one_region_only(days):
    table = days.follow(days.fitted())[-80:]
    is_east, y = days.is_east[-80:], days.y[-80:]
    assert table["weight_new"][is_east].mean() > 0.8 > 0.2 > table["weight_new"][~is_east].mean()
    assert np.sqrt(np.mean((table["prediction"] - y) ** 2)) < 0.5
    assert np.mean((table["lower"] <= y) & (y <= table["upper"])) > 0.85


@pytest.mark.parametrize("name", SETTINGS)
def test_changing_later_targets_changes_no_earlier_prediction(days, make_days, name):
    other = make_days()
    other.y = other.y + 5 * (other.day >= 50)
    first, second = (each.follow(each.fitted(**SETTINGS[name]), last=53) for each in (days, other))
    assert_frame_equal(first[:44], second[:44])  # with day 50 itself
    assert not np.allclose(first[44:], second[44:])
    # The same holds within `fit`, for what the leaderboard scores.
    first, second = (each.fitted(55, **SETTINGS[name]).chain_.judged_ for each in (days, other))
    early = first.times <= first.times[-1] - 4
    assert_allclose(first.value[early], second.value[early])
    assert_allclose(first.scale[early], second.scale[early])
    assert not np.allclose(first.scale, second.scale)


@pytest.mark.parametrize("name", SETTINGS)
def test_the_leaderboard_scores_what_was_predicted_and_the_parts_sum_to_it(days, name):
    model = days.fitted(**SETTINGS[name])
    table, judged = days.follow(model, last=55), model.chain_.judged_
    assert_allclose(np.sort(judged.value[-60:]), np.sort(table["prediction"]))
    rmse = np.sqrt(np.mean((judged.y - judged.value) ** 2))
    assert model.leaderboard().loc["combination", "rmse"] == pytest.approx(rmse)
    parts = model.explain(days[55][0])
    assert_allclose(parts.groupby("row")["contribution"].sum(), model.predict(days[55][0]))
    is_corrected = parts.query("member == 'correction'")["contribution"].any()
    assert not is_corrected or name in ("default", "trained member", "own estimators")
    assert model.reliability_ranking()["correlation"].notna().all()


@pytest.mark.parametrize("seed", range(4))
def test_a_stream_of_pure_noise_brings_no_claim(seed):
    random = np.random.default_rng(seed)
    X = np.c_[np.arange(900) // 6, random.normal(size=(900, 5))]
    y = random.normal(size=900) + random.normal(size=150).repeat(6)  # A step's rows share a shock.
    X[:, 3:] *= 0.1
    model = Combiner([Column(3), Column(4), Column(5)], time=0).fit(X, y)
    board = model.leaderboard()
    assert not board["locality_helped"].any() and abs(board["gain"].iloc[-1]) < 0.02


def test_predicting_changes_nothing(days):
    model = days.fitted()
    untouched = deepcopy(model)
    for method in (model.predict_table, model.explain, model.predict_reliability, model.diagnose):
        method(days[40:50][0])
    assert_frame_equal(days.follow(model, last=44), days.follow(untouched, last=44))


@pytest.mark.parametrize("name", ["default", "textbook rule"])
def test_rows_count_by_their_time_however_they_come(days, name):
    start = days.fitted(**SETTINGS[name])
    expected = answer(deepcopy(start).update(*days[40:60]), days)
    X, y = days[40:60]
    shuffled = np.random.default_rng(0).permutation(len(y))
    ways = {
        "day by day": [days[day] for day in range(40, 60)],
        "late and in pieces": [(X.iloc[rows], y[rows]) for rows in np.array_split(shuffled, 5)],
        "twice": [days[40:50], days[30:55], days[40:60], days[59]],
        "first without targets": [(X, np.where(shuffled % 2, y, np.nan)), (X, y * np.nan), (X, y)],
    }
    for batches in ways.values():
        model = deepcopy(start)
        for batch in batches:
            model.update(*batch)
        assert_frame_equal(answer(model, days), expected)


def test_rows_that_are_too_late_are_counted_in_a_warning(make_days):
    days = make_days(160)
    X, y = days[:150]
    is_late = (days.day[:600] == 30) & (X["station"] == "a")
    model = Combiner([Column("old"), Column("new")], time="day").fit(X[~is_late], y[~is_late])
    before = answer(model, days)
    with pytest.warns(UserWarning, match=r"^1 row\(s\) came more than 100 steps"):
        model.update(X, y)
    assert_frame_equal(answer(model, days), before)


def test_a_mistyped_year_does_no_harm_and_a_real_break_is_learnt_with_its_second_step(days):
    model, untouched = days.fitted(), days.fitted()
    later = [
        days[day][0].assign(day=lambda X: X["day"] + pd.DateOffset(years=1)) for day in (40, 41)
    ]
    with pytest.warns(UserWarning, match=r"^4 row\(s\) lie more than 100 steps after"):
        model.update(later[0], days[40][1])
    assert_frame_equal(days.follow(model, last=50), days.follow(untouched, last=50))
    model.update(later[1], days[41][1])
    assert len(model.chain_.judged_) == len(untouched.chain_.judged_) + 8


@pytest.mark.filterwarnings("ignore::combiner.SurpriseWarning")
def test_one_of_two_members_may_run_wild(days):
    X, y = days[40]
    table = days.fitted().predict_table(X.assign(old=-999), weights=True)
    assert not table["weight_old"].any() and np.abs(table["prediction"] - y).max() < 6


class Fragile(BaseEstimator):
    """A stranger's estimator with a cheap update, which refuses one weather."""

    updates: ClassVar[list] = []

    def fit(self, reference):
        self.updates.append("fit")
        return self

    def update(self, reference):
        self.updates.append(len(reference))
        if (reference.X["weather"] == 0.123456).any():
            raise ValueError("bad weather")

    def estimate(self, rows):
        return np.ones(len(rows))


def test_a_refused_batch_leaves_the_model_as_it_was(days):
    model = days.fitted(reliability=[Fragile()], rule="ewa")
    untouched, (X, y) = deepcopy(model), days[40:45]
    is_last = np.arange(20) == 19
    for batch, reason in [
        ((X.assign(weather=X["weather"].mask(is_last, 0.123456)), y), "bad weather"),
        ((X.assign(day=X["day"].mask(is_last)), y), "Row 179 has no time in column 'day'"),
        ((X, np.where(is_last, np.inf, y)), "infinity"),
        ((X.drop(columns="old"), y), "no column 'old'"),
        ((X, y[1:]), "20 rows but y has 19"),
    ]:
        with pytest.raises(ValueError, match=reason):
            model.update(*batch)
    assert_frame_equal(days.follow(model, last=46), days.follow(untouched, last=46))


def test_a_plugin_with_a_cheap_update_gets_each_step_and_is_not_refitted(days):
    model = days.fitted(reliability=[Fragile()], rule="ewa")
    Fragile.updates.clear()
    model.update(*days[40:100])
    assert Fragile.updates == [4] * 60


class LatestBest(BaseEstimator):
    """A stranger's rule that knows nothing of streams."""

    default_reliability = ()

    def fit(self, reference, scores):
        self.best_ = np.abs(reference.residuals[-20:]).mean(axis=0).argmin()
        return self

    def weights(self, rows, scores):
        return np.eye(2)[[self.best_] * len(rows)]


def test_a_strangers_rule_is_refitted_as_rows_come(make_days):
    days = make_days(130)
    days.X.loc[days.day >= 60, "old"] += 5
    table = days.follow(days.fitted(rule=LatestBest()), last=130)
    assert table["weight_old"].iloc[0] == 1 == table["weight_new"].iloc[-1]


@pytest.mark.parametrize("name", SETTINGS)
def test_saving_between_updates_changes_no_result(days, name, tmp_path):
    model = days.fitted(**SETTINGS[name])
    loaded = pickle.loads(pickle.dumps(model))
    for batch in (days[42:55], days[40:42], days[55:60]):
        combiner.save(loaded, tmp_path / "model")
        loaded = combiner.load(tmp_path / "model").update(*batch)
    assert_frame_equal(answer(loaded, days), answer(model.update(*days[40:60]), days))
    assert_frame_equal(loaded.leaderboard(), model.leaderboard())


@pytest.mark.slow
def test_the_model_stops_growing(make_days, monkeypatch):
    for module, limit in [
        (stream, "KEPT_ROWS"),
        (recent_means, "WINDOW"),
        (scale, "MAX_SCORES"),
        (learner, "WINDOW_ROWS"),
    ]:
        monkeypatch.setattr(module, limit, 200)
    days = make_days(640)
    model = days.fitted()
    sizes = [len(pickle.dumps(model.update(*days[day : day + 200]))) for day in (40, 240, 440)]
    assert max(sizes[1:]) < 1.05 * sizes[0]


@pytest.mark.filterwarnings("ignore:Members gave NaN")
def test_members_may_come_and_go(days):
    days.X["late"] = np.where(days.day < 50, np.nan, days.y + 0.05 * days.X["weather"])
    days.X.loc[days.day >= 80, "old"] = np.nan
    table = days.follow(days.fitted(members=[Column("late")]))
    assert not table["weight_late"][:40].any() and not table["weight_old"][-80:].any()
    assert table["weight_late"][-40:].mean() > 0.7 and np.isfinite(table).all(axis=None)


@pytest.mark.filterwarnings("ignore::combiner.SurpriseWarning")
def test_blanks_new_stations_and_wild_forecasts_do_no_harm(days):
    model, (X, y) = days.fitted(members=["ridge"]), days[40]
    odd = X.assign(weather=[np.nan, *X["weather"][1:]], station=["a", "z", "c", "d"])
    odd.iloc[2, odd.columns.get_loc("old")] = 1e9
    table = model.predict_table(odd, weights=True)
    assert np.abs(table["prediction"] - y).max() < 3 and table["weight_old"].iloc[2] == 0
    after = days.follow(model.update(odd, y), 41, 55)
    assert np.sqrt(np.mean((after["prediction"] - days[41:55][1]) ** 2)) < 0.4


def test_a_model_that_is_not_updated_widens_its_intervals_but_not_without_end(days):
    model, X = days.fitted(), days[40][0]
    errors = [
        model.predict_error(X.assign(day=X["day"] + pd.Timedelta(weeks=w))).mean()
        for w in (0, 52, 5200)
    ]
    assert errors[0] < errors[1] and errors[2] < 3 * errors[0]


def test_as_a_column_the_time_is_no_members_feature(days):
    def columns(time):
        model = days.fitted(
            members=[("seen", lambda X: np.full(len(X), 10.0 + X.shape[1]))], time=time
        )
        return model.explain(days[40][0])["prediction"][2] - 10

    assert (columns("day"), columns(Column("day"))) == (3, 2)


def test_mistakes_are_refused_by_name(days):
    with pytest.raises(ValueError, match="update needs a model that was fitted with time"):
        days.fitted(time=None).update(*days[40])
    for options, reason in [
        ({"time": "date"}, "time reads the column 'date'"),
        ({"time": "station"}, "dates or numbers"),
        ({"time": days.day}, "must name the column"),
        ({"days": 2}, "only 2 different time"),
        ({"cv": KFold(3), "members": ["ridge"]}, "train on earlier times"),
    ]:
        with pytest.raises((TypeError, ValueError), match=reason):
            days.fitted(**options)
    with pytest.raises(ValueError, match="groups and time"):
        Combiner(["ridge"], time="day").fit(*days[:40], groups=days.day[:160])
    assert days.fitted(cv=TimeSeriesSplit(3), members=["ridge"]).leaderboard()["rmse"].notna().all()


def test_mlpol_gives_the_weights_of_its_formula():
    random = np.random.default_rng(0)
    y = random.normal(size=80)
    advice = y[:, None] + random.normal(0, [0.5, 0.7, 1], (80, 3))
    X = np.c_[np.arange(80), advice]
    model = Combiner([Column(1), Column(2), Column(3)], rule="mlpol", time=0).fit(X[:50], y[:50])
    regret, squares, largest = np.zeros(3), np.zeros(3), 0.0
    for row in range(80):
        shares = np.maximum(regret, 0) / (squares + largest) if regret.max() > 0 else np.ones(3)
        weights = shares / shares.sum()
        if row >= 50:
            assert_allclose(model.predict_weights(X[[row]]).iloc[0], weights)
            assert_allclose(model.predict(X[[row]]), weights @ advice[row])
            model.update(X[[row]], y[[row]])
        gain = 2 * (weights @ advice[row] - y[row]) * (weights @ advice[row] - advice[row])
        regret, squares, largest = regret + gain, squares + gain**2, max(largest, max(gain**2))


def test_ewa_gives_the_weights_of_its_formula(days):
    model = days.fitted(rule="ewa").update(*days[40:50])
    regret, variance = np.zeros(2), 0.0
    for day in range(51):
        odds = np.exp(np.sqrt(2 * np.log(2) / variance) * regret) if variance else np.ones(2)
        X, y = days[day]
        advice = X[["old", "new"]].to_numpy()
        blend = advice @ odds / odds.sum()
        gain = 2 * (blend - y) @ (blend[:, None] - advice)
        regret, variance = regret + gain, variance + max(gain**2)
    assert_allclose(model.predict(X), blend)


def test_recent_error_follows_each_region(days):
    scores = days.fitted().update(*days[40:99]).predict_reliability(days[99][0])["recent_error"]
    assert ((scores["old"] > scores["new"]) == [False, False, True, True]).all()
