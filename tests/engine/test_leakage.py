"""Whatever a fitted combiner claims must hold on fresh rows."""

from typing import ClassVar

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    RepeatedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
)
from sklearn.neighbors import KNeighborsRegressor

from combiner import Column, Combiner, compare, make_model


def rmse(prediction, y):
    return np.sqrt(np.mean((prediction - y) ** 2))


def covered(model, X, y):
    lower, upper = model.predict_interval(X).T
    return np.mean((lower <= y) & (y <= upper))


def on_pure_noise(seed, rows, reliability="auto"):
    """Return whether a gain is claimed, the RMSE over global weights', and the coverage."""
    random = np.random.default_rng(seed)
    X, y = random.normal(size=(rows + 3000, 5)), random.normal(size=rows + 3000)
    members = ["ridge", KNeighborsRegressor(5), make_model("forest", n_estimators=20)]
    model, constant = (
        Combiner(members, rule=rule, reliability=reliability, random_state=seed).fit(
            X[:rows], y[:rows]
        )
        for rule in ("auto", "global")
    )
    X, y = X[rows:], y[rows:]
    ratio = rmse(model.predict(X), y) / rmse(constant.predict(X), y)
    return model.leaderboard()["locality_helped"].any(), ratio, covered(model, X, y)


@pytest.mark.parametrize("reliability", ["auto", ["local_error", "cnk"]])
def test_pure_noise_brings_no_claim_and_no_loss(reliability):
    claimed, ratio, coverage = on_pure_noise(0, 1000, reliability)
    assert not claimed
    assert ratio < 1.01
    assert 0.87 < coverage < 0.93


@pytest.mark.slow
@pytest.mark.parametrize("rows", [60, 150, 600])
def test_pure_noise_over_many_draws(rows):
    claimed, ratio, coverage = np.mean([on_pure_noise(seed, rows) for seed in range(20)], axis=0)
    assert claimed <= 0.05
    assert ratio < 1.005
    # On very few rows the cross-fitted stages are noisier than the final ones, so it covers more.
    assert 0.88 < coverage < (0.95 if rows < 100 else 0.93)


def test_a_claimed_gain_holds_on_fresh_rows():
    random = np.random.default_rng(0)
    X = random.uniform(-1, 1, (6000, 4))
    y = np.where(X[:, 0] > 0, 3 * X[:, 1], np.sin(5 * X[:, 2])) + random.normal(0, 0.3, len(X))
    model = Combiner(["ridge", "knn", "tree"], random_state=0).fit(X[:1500], y[:1500])
    claim = model.leaderboard().loc["combination"]
    assert claim.locality_helped
    assert rmse(model.predict(X[1500:]), y[1500:]) < 1.03 * claim.rmse
    assert 0.88 < covered(model, X[1500:], y[1500:]) < 0.94


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_repeated_subjects_do_not_flatter_the_leaderboard():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 10)
    X = random.normal(size=(60, 4))[groups] + random.normal(0, 0.01, (600, 4))
    y = random.normal(size=60)[groups]
    for cv in (5, GroupKFold(4)):
        model = Combiner(["ridge", "knn"], cv=cv, random_state=0).fit(X, y, groups=groups)
        assert model.leaderboard().loc["combination", "rmse"] > 0.9 * y.std()
    with pytest.raises(ValueError, match="both sides of a fold"):
        Combiner(["ridge"], cv=KFold(3, shuffle=True, random_state=0)).fit(X, y, groups=groups)


def test_forward_in_time_a_random_walk_is_not_interpolated():
    y = np.random.default_rng(0).normal(size=800).cumsum()
    X = np.arange(800.0)[:, None]
    model = Combiner(["ridge", "knn"], cv=TimeSeriesSplit(3), random_state=0).fit(X, y)
    assert model.chain_.evidence_.positions.min() == 200
    # Reading the neighbouring moments would give an error near 1.
    assert model.leaderboard().loc["combination", "rmse"] > 4


class Witness(BaseEstimator):
    """Notes, at each trial, whose true residuals it could read and which rows it scored."""

    trials: ClassVar[list] = []

    def fit(self, reference):
        self.reference_ = reference
        return self

    def estimate(self, rows):
        self.trials.append((self.reference_, rows))
        return np.zeros(len(rows))


class Remembers(BaseEstimator):
    """Predicts a code from which a test can tell which rows it was trained on."""

    seen: ClassVar[list] = []

    def fit(self, X, y):
        self.code_ = len(self.seen)
        self.seen.append(set(X[:, 0]))
        return self

    def predict(self, X):
        return np.full(len(X), float(self.code_))


@pytest.mark.parametrize(
    "cv",
    [
        5,
        LeaveOneOut(),
        RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
        TimeSeriesSplit(3),
        ShuffleSplit(3, random_state=0),
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_no_residual_in_a_rows_evidence_comes_from_a_model_that_saw_it(cv):
    Witness.trials.clear()
    rows = 60 if isinstance(cv, LeaveOneOut) else 400
    X, y = np.arange(float(rows))[:, None], np.random.default_rng(0).normal(size=rows)
    Combiner([Remembers()], reliability=[Witness()], cv=cv, random_state=0).fit(X, y)
    assert Witness.trials
    shuffled = total = 0
    for reference, scored in Witness.trials:
        judged = set(scored.X[:, 0])
        assert not judged & set(reference.X[:, 0])
        assert not judged & set(reference.training.X[:, 0])
        assert not judged & Remembers.seen[reference.members[0].model.code_]
        # A whole number is a model's own prediction; anything else is shuffled padding.
        codes = reference.predictions[:, 0]
        genuine = codes[codes == codes.round()].astype(int)
        assert all(not judged & Remembers.seen[code] for code in set(genuine))
        shuffled, total = shuffled + len(codes) - len(genuine), total + len(codes)
    assert (shuffled == 0) == (cv == 5 or isinstance(cv, RepeatedKFold | TimeSeriesSplit))


@pytest.mark.parametrize("cv", [LeaveOneOut(), 50])
def test_many_folds_do_not_give_the_target_away(cv):
    results = []
    for seed in range(8):
        random = np.random.default_rng(seed)
        X, y = np.eye(5)[random.integers(5, size=2150)], random.normal(size=2150)
        model = Combiner(["ridge", "tree"], cv=cv, random_state=seed).fit(X[:150], y[:150])
        results.append((model.leaderboard()["gain"].iloc[-1], covered(model, X[150:], y[150:])))
    gain, coverage = np.mean(results, axis=0)
    assert gain < 0.04 and coverage > 0.87
    with pytest.warns(UserWarning, match="more than 10 folds"):
        Combiner([Column(0)], cv=LeaveOneOut(), rule="mean").fit(X[:150], y[:150])


def test_a_table_stacked_on_itself_does_not_flatter_the_members():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(2200, 3)), random.normal(size=2200)
    twice = np.tile(X[:200], (2, 1)), np.tile(y[:200], 2)
    model = Combiner(["ridge", "knn"], random_state=0).fit(*twice)
    assert model.leaderboard()["rmse"].min() > 0.9
    assert covered(model, X[200:], y[200:]) > 0.85
    comparison = compare(*twice, estimators=["knn"], rules=["mean"], splits=2, random_state=0)
    assert comparison.results["rmse"].min() > 0.8
