"""What may be a member, what it receives, and what happens when it misbehaves."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from combiner import Column, Combiner, make_model
from combiner.engine import crossfit, design


def quick(members, **options):
    return Combiner(members, **{"rule": "global", "random_state": 0} | options)


class Broken(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        raise RuntimeError("out of order")

    def predict(self, X):
        raise AssertionError


class Plain:
    def fit(self, X, y):
        self.mean = np.mean(y)

    def predict(self, X):
        return np.full(len(X), self.mean)


def test_held_out_predictions_equal_scikit_learns(curve):
    X, y, fresh = curve
    folds, members = KFold(4, shuffle=True, random_state=3), [Ridge(), KNeighborsRegressor()]
    model = quick(members, cv=folds).fit(X, y)
    evidence = model.chain_.evidence_
    for position, member in enumerate(members):
        expected = cross_val_predict(member, X, y, cv=folds)
        assert_allclose(evidence.reference.predictions[:, position], expected[evidence.positions])
        assert_allclose(model.estimators_[position].predict(fresh), member.fit(X, y).predict(fresh))


def test_every_kind_of_member_mixes(curve):
    X, y, _ = curve
    table = pd.DataFrame(X, columns=["a", "b", "c"]).assign(given=X[:, 0])
    frozen = FrozenEstimator(Ridge().fit(table[["a", "b", "c"]][:50], y[:50]))
    members = ["knn", Plain(), Column("given"), ("f", lambda X: X["a"]), ("frozen", frozen)]
    model = quick(members).fit(table[50:], y[50:])
    assert list(model.named_estimators_) == ["knn", "plain", "given", "f", "frozen"]
    parts = model.explain(table[:1]).set_index("member")["prediction"]
    assert_allclose(parts[["plain", "given", "f"]], [y[50:].mean(), X[0, 0], X[0, 0]])
    assert not hasattr(members[1], "mean")


def test_a_prediction_column_is_nobodys_feature(curve):
    X, y, _ = curve
    model = quick([Column(1), LinearRegression()]).fit(np.c_[X[:, 0], y + X[:, 2], X[:, 1]], y)
    assert_allclose(model.estimators_[1].coef_, LinearRegression().fit(X[:, :2], y).coef_)


def test_a_column_that_is_absent_or_off_scale_is_named(curve):
    X, y, _ = curve
    table = pd.DataFrame({"a": X[:, 0], "cents": 100 * y})
    with pytest.raises(ValueError, match="reads the column 'euros'"):
        quick([Column("euros")]).fit(table, y)
    with pytest.warns(UserWarning, match="'cents' is far off the scale"):
        quick([Column("cents"), "ridge"]).fit(table, y)


def test_a_frozen_member_that_reproduces_y_is_warned_of(curve):
    X, y, _ = curve
    nearest = FrozenEstimator(KNeighborsRegressor(1).fit(X, y))
    with pytest.warns(UserWarning, match="'near' reproduces y exactly.*seen these rows"):
        quick([("near", nearest), "ridge"]).fit(X, y)


def test_fitted_members_stay_fitted_through_clone_and_search(curve):
    X, y, _ = curve
    ridge = Ridge().fit(X[:80], y[:80])
    model = quick([("r", ridge), KNeighborsRegressor().fit(X[:80], y[:80])], cv="prefit")
    assert_allclose(clone(model).fit(X[80:], y[80:]).estimators_[0].coef_, ridge.coef_)
    search = GridSearchCV(model, {"rule": ["best", "mean"]}, cv=2, error_score="raise")
    assert_allclose(search.fit(X[80:], y[80:]).best_estimator_.estimators_[0].coef_, ridge.coef_)
    with pytest.raises(ValueError, match="'r': it is used as it is"):
        model.set_params(r__alpha=3)
    with pytest.raises(ValueError, match="refits the members"):
        model.set_params(reliability=["bagv"]).fit(X[80:], y[80:])


@pytest.mark.parametrize("member", ["ridge", Ridge()])
def test_nested_parameters_reach_a_member_and_leave_the_original(curve, member):
    X, y, _ = curve
    model = quick([member])
    search = GridSearchCV(model, {"ridge__alpha": [1e5, 0.5]}, cv=2).fit(X, y)
    assert search.best_estimator_.named_estimators_.ridge.alpha == 0.5
    assert search.best_estimator_.get_params()["ridge__alpha"] == 0.5
    assert model.estimators == [member] and getattr(member, "alpha", 1) == 1


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_member_without_a_number_gets_no_weight_there(curve, bad):
    X, y, fresh = curve
    members = [("patchy", lambda X: np.where(X[:, 2] > 0, bad, X[:, 0])), "knn"]
    with pytest.warns(UserWarning, match="'patchy' on") as at_fit:
        model = Combiner(members, random_state=0).fit(X, y)
    with pytest.warns(UserWarning, match="'patchy' on") as at_predict:
        table = model.predict_table(fresh, weights=True)
    assert len(at_fit) == len(at_predict) == 1
    assert (table["weight_patchy"][fresh[:, 2] > 0] == 0).all()
    assert np.isfinite(table).all(axis=None)
    with pytest.raises(ValueError, match="nothing to combine"):
        quick(members[:1]).fit(X, y)


def test_a_failing_member_is_named_or_dropped_from_the_default_pool(curve, monkeypatch):
    X, y, _ = curve
    with pytest.raises(ValueError, match=r"'mine' failed to fit.*out of order"):
        quick([("mine", Broken()), "ridge"]).fit(X, y)
    monkeypatch.setattr(design, "default_pool", lambda *_: [Broken(), "ridge"])
    with pytest.warns(UserWarning, match="'broken' failed to fit"):
        assert list(quick(None).fit(X, y).named_estimators_) == ["ridge"]


def test_a_column_vector_is_accepted_and_a_wrong_length_refused(curve):
    X, y, fresh = curve
    assert_allclose(quick([lambda X: X[:, :1]]).fit(X, y).predict(fresh), fresh[:, 0])
    for wrong in (lambda X: X[:1, 0], lambda X: 1.0, lambda X: X[:, :2]):
        with pytest.raises(ValueError, match="one number a row"):
            quick([wrong]).fit(X, y)


def test_each_member_gets_the_input_that_it_can_take(mixed_table):
    X, y = mixed_table
    by_name = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["town"]), ("passthrough", ["size"])), Ridge()
    )
    members = [("by_name", by_name), ("bare", Ridge()), "ridge", ("made", make_model("ridge"))]
    model = quick(members).fit(X, y)
    assert list(model.named_estimators_.by_name.feature_names_in_) == list(X.columns)
    assert_allclose(model.named_estimators_.bare.coef_, model.named_estimators_.ridge.coef_)
    assert_allclose(model.named_estimators_.made.coef_, model.named_estimators_.ridge.coef_)
    assert model.predict_weights(X).index.equals(X.index)
    assert model.score(X, y) > 0.98


def test_a_member_that_writes_into_its_input_harms_nobody(curve):
    X, y, fresh = curve
    X, fresh, before = 10 + X, 10 + fresh, 10 + fresh
    careless = make_pipeline(StandardScaler(copy=False), Ridge())
    model = quick([careless, LinearRegression()], rule="mean").fit(X, y)
    alone = [clone(m).fit(X.copy(), y).predict(fresh.copy()) for m in model.estimators]
    assert_allclose(model.predict(fresh), np.mean(alone, axis=0))
    assert_allclose(fresh, before)


def test_sample_weights_go_wherever_they_can(curve):
    X, y, _ = curve
    weights = np.random.default_rng(0).uniform(0.1, 5, len(y))
    members = [("pipe", make_pipeline(Ridge())), ("near", KNeighborsRegressor()), Plain()]
    with pytest.warns(UserWarning, match=r"\['near', 'plain'\]") as caught:
        model = quick(members).fit(X, y, sample_weight=weights)
    assert len(caught) == 1
    assert_allclose(model.estimators_[0][0].coef_, Ridge().fit(X, y, weights).coef_)


def test_rows_of_weight_zero_are_dropped_before_folding(curve):
    X, y, fresh = curve
    kept, model = np.arange(len(y)) % 3 > 0, Combiner(["ridge", "tree"], random_state=0)
    weighted = clone(model).fit(X, np.where(kept, y, 1e6), sample_weight=kept)
    assert_allclose(weighted.predict_table(fresh), model.fit(X[kept], y[kept]).predict_table(fresh))


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ([], "at least one model"),
        ("ridge", "must be a list"),
        ([3], "No adapter accepts"),
        ([Ridge], "No adapter accepts"),
        ([LogisticRegression()], "is a classifier"),
        ([("a", "ridge"), ("a", "knn")], "Names must differ"),
        ([("combination", "ridge")], "results use that name"),
        (["ridge"] * 201, "limit is 200"),
    ],
)
def test_a_bad_pool_is_refused(curve, members, message):
    with pytest.raises((TypeError, ValueError), match=message):
        quick(members).fit(*curve[:2])


def test_a_model_that_cannot_scale_refuses_a_long_table():
    with pytest.raises(ValueError, match="'gp' takes at most 10,000 rows"):
        quick(["gp"]).fit(np.zeros((10_001, 1)), np.zeros(10_001))


@pytest.mark.parametrize("cv", [5, "prefit"])
def test_a_model_plugin_fitted_elsewhere_gets_the_table(curve, cv):
    X, y, fresh = curve
    ridge = make_model("ridge").fit(50 + 9 * X[:80], y[:80])
    model = quick([FrozenEstimator(ridge)], cv=cv).fit(50 + 9 * X[80:], y[80:])
    assert_allclose(model.predict(50 + 9 * fresh), ridge.predict(50 + 9 * fresh))


@pytest.mark.parametrize("rule", ["auto", "best", "mean"])
def test_a_member_that_was_never_tested_is_never_trusted(curve, rule):
    X, y, _ = curve
    with pytest.warns(UserWarning, match="'3' on 200"):
        model = quick([Column(3), "ridge"], rule=rule).fit(np.c_[X, y * np.nan], y)
    assert not model.predict_weights(np.c_[X, y + 9])["3"].any()


@pytest.mark.filterwarnings("ignore::combiner.SurpriseWarning")
def test_a_member_that_refuses_gaps_is_averaged_over_what_the_cell_may_hold(curve):
    X, y, _ = curve
    model = quick([LinearRegression()]).fit(X, y)
    mean = model.predict([[1, X[:, 1].mean(), 0]])
    assert_allclose(model.predict([[1, np.nan, 0]]), mean, atol=0.1)


def test_a_member_that_needs_many_rows_still_gets_the_encoding(mixed_table):
    X, y = (pd.concat([part] * 3) for part in mixed_table)
    assert quick([KNeighborsRegressor(250)]).fit(X, y).pool_.members[0].takes_encoding


def test_the_folds_of_a_column_survive_zero_weights(curve):
    X, y, _ = curve
    folds, kept = KFold(4, shuffle=True, random_state=0), np.arange(len(y)) % 7 > 0
    _, evidence = crossfit.cross_fit([Column(0)], X, y, sample_weight=kept, cv=folds)
    first = next(folds.split(X))[1]
    assert list(evidence.positions[evidence.reference.folds == 0]) == list(first[kept[first]])


@pytest.mark.parametrize("rule", ["auto", "best", "global"])
def test_rare_large_misses_count(rule):
    random = np.random.default_rng(0)
    x = random.uniform(size=2000)
    y = x + 1000 * (x > 0.985)
    table = np.c_[x, y + random.normal(0, 1, 2000), x + random.normal(0, 0.1, 2000)]
    model = quick([Column(1), Column(2)], rule=rule).fit(table[:1000], y[:1000])
    assert np.sqrt(np.mean((model.predict(table[1000:]) - y[1000:]) ** 2)) < 3


def test_a_member_has_no_prediction_for_a_level_that_its_fold_lacked():
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {"x": random.normal(size=100), "kind": ["rare", *random.choice(["a", "b"], 99)]}
    )
    y = X["x"] + 3 * (X["kind"] == "a") + random.normal(0, 0.1, 100)
    encoder = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    with pytest.warns(UserWarning, match="'one_hot' on 1"):
        model = quick([("one_hot", make_pipeline(encoder, Ridge())), "knn"]).fit(X, y)
    evidence = model.chain_.evidence_
    assert list(evidence.positions[~evidence.usable[:, 0]]) == [0]
    assert np.sqrt(np.mean((model.predict(X) - y) ** 2)) < 0.2


class Apart(Ridge):
    """Scores only on subjects that it was not fitted on. The subject is the first column."""

    def fit(self, X, y):
        self.subjects_ = set(X[:, 0])
        return super().fit(X, y)

    def score(self, X, y):
        assert not self.subjects_ & set(X[:, 0])
        return super().score(X, y)


@pytest.mark.parametrize("in_pipeline", [False, True])
def test_a_search_by_groups_gets_its_rows_groups(in_pipeline):
    random = np.random.default_rng(0)
    groups, x = random.integers(0, 20, 120), random.normal(size=120)
    X, y = np.c_[groups + 0.5, x], x + random.normal(0, 0.1, 120)
    search = GridSearchCV(Apart(), {"alpha": [0.1, 1e4]}, cv=GroupKFold(3), error_score="raise")
    member = make_pipeline(StandardScaler(), search) if in_pipeline else search
    model = quick([member, "knn"]).fit(X, y, groups=groups)
    assert model.leaderboard()["rmse"].iloc[0] < 0.15
