"""The public methods, and the properties that hold among them."""

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import spearmanr
from sklearn.base import BaseEstimator, clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from combiner import Column, Combiner, make_model
from combiner.engine import estimator

RESAMPLES = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")],
    "Repeating a row changes the random folds and samples, so it cannot equal weighting it.",
)


@parametrize_with_checks(
    [Combiner(["ridge", "tree"], cv=3), make_model("random_boosting", max_trees=50)],
    expected_failed_checks=lambda _: RESAMPLES,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
@parametrize_with_checks([Combiner()], expected_failed_checks=lambda _: RESAMPLES)
def test_scikit_learns_checks_with_the_default_pool(estimator, check):
    check(estimator)


@pytest.fixture
def model(curve):
    return Combiner(["ridge", "knn", "tree"], random_state=0).fit(*curve[:2])


def test_the_prediction_is_the_weighted_members_plus_the_correction(model, curve):
    fresh = curve[2]
    parts = model.explain(fresh)
    assert_allclose(parts.groupby("row")["contribution"].sum(), model.predict(fresh))
    members = parts[parts["member"] != "correction"]
    assert_allclose(members["weight"], model.predict_weights(fresh).to_numpy().ravel())
    assert_allclose(members["contribution"], members["weight"] * members["prediction"])
    assert (members["weight"] >= 0).all() and (members["expected_error"] > 0).all()
    assert parts["contribution"][parts["member"] == "correction"].abs().max() > 0


@pytest.mark.parametrize("options", [{"correct_bias": False}, {"rule": "dw"}])
def test_without_the_correction_only_weights_remain(curve, options):
    X, y, fresh = curve
    parts = Combiner(["ridge", "tree"], random_state=0, **options).fit(X, y).explain(fresh)
    assert (parts["contribution"][parts["member"] == "correction"] == 0).all()


@pytest.mark.filterwarnings("ignore:.*far off the scale")
def test_the_correction_serves_any_rule(curve):
    X, y, fresh = curve
    model = Combiner([lambda X: X[:, 0] + 5], rule="mean", correct_bias=True, random_state=0)
    truth = fresh[:, 0] + np.sin(2 * fresh[:, 1])
    assert np.abs(model.fit(X, y).predict(fresh) - truth).mean() < 0.4


def test_a_row_gets_the_same_answer_in_any_company(model, monkeypatch):
    rows = np.random.default_rng(5).normal(size=(10_000, 3))
    whole = model.predict_table(rows, weights=True).to_numpy()
    monkeypatch.setattr(estimator, "CHUNK_ROWS", 777)
    for picked in ([7], [9, 2], np.random.default_rng(0).permutation(len(rows))):
        assert_allclose(model.predict_table(rows[picked], weights=True), whole[picked], atol=1e-6)
    assert model.predict(rows[:1]).shape == model.predict_error(rows[:1]).shape == (1,)
    assert model.predict_interval(rows[:1]).shape == (1, 2)
    assert model.predict_reliability(rows[:1]).columns.names == ["estimator", "member"]


@pytest.mark.filterwarnings("ignore::combiner.SurpriseWarning")
def test_far_from_the_data_the_error_grows_and_the_correction_fades(model, curve):
    X = curve[0]
    far = np.array([[18, 18, 18], [0, 0, 18], [0, -18, 0]])  # Farther still, a cell is unknown.
    assert_allclose(model.predict_weights(np.vstack([X[:1], far])).sum(axis=1), 1)
    assert model.predict_error(far).min() > model.predict_error(X).max()
    parts = model.explain(far)
    assert parts["contribution"][parts["member"] == "correction"].abs().max() < 0.1 * curve[1].std()


@pytest.mark.parametrize(("factor", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e6)])
def test_the_units_of_y_do_not_matter(curve, factor, shift):
    X, y, _ = curve
    noise = np.random.default_rng(1).normal(size=(len(y), 3)) * np.exp(X) / 3
    results = []
    for a, b in ((1, 0), (factor, shift)):
        table = np.c_[X, a * (y[:, None] + noise) + b]
        model = Combiner([Column(3), Column(4), Column(5)], cv="prefit", random_state=0)
        result = model.fit(table[:150], a * y[:150] + b).predict_table(table[150:], weights=True)
        result[["prediction", "lower", "upper"]] -= b
        result[["prediction", "lower", "upper", "expected_error"]] /= a
        results.append(result)
    assert_allclose(*results, atol=1e-5)


@pytest.mark.filterwarnings("ignore:The (member|column)")
def test_an_exact_member_takes_the_weight_from_a_biased_one(curve):
    X, y, _ = curve
    table = np.c_[X, y, y + 100]
    model = Combiner([Column(3), Column(4)], random_state=0).fit(table[:150], y[:150])
    assert model.predict_weights(table[150:])["3"].min() > 0.99


@pytest.mark.parametrize("wild", ["prediction", "target"])
def test_one_wild_value_does_not_decide_the_weights(curve, wild):
    X, y, _ = curve
    noise = np.random.default_rng(1).normal(size=(len(y), 2)) * [0.1, 1]
    table = np.c_[X, y[:, None] + noise]
    (table[:, 3] if wild == "prediction" else y)[0] = 1e9
    model = Combiner([Column(3), Column(4)], random_state=0).fit(table[:150], y[:150])
    assert np.sqrt(np.mean((model.predict(table[150:]) - y[150:]) ** 2)) < 0.15
    assert model.predict_error(table[150:]).mean() < 0.3


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["loky", "threading", "multiprocessing"])
def test_jobs_do_not_change_the_result(curve, backend):
    X, y, fresh = curve
    model = Combiner(["ridge", make_model("forest", n_estimators=10)], random_state=4)
    expected = model.fit(X, y).predict_table(fresh)
    with joblib.parallel_config(backend=backend):
        model = clone(model).set_params(n_jobs=2).fit(X, y)
    assert_allclose(model.predict_table(fresh), expected)


class Hint(BaseEstimator):
    """Knows which member is good on a row, from the row's label, which no feature shows."""

    def __init__(self, low=0.0, high=1.0):
        self.low, self.high = low, high

    def fit(self, reference):
        return self

    def estimate(self, rows):
        good = rows.X.index.to_numpy()[:, None] % 2 == [0, 1]
        return np.where(good, self.low, self.high)


@pytest.mark.parametrize("scores", [(0.1, 1), (0, 1), (-3, -1), (1000, 1001), (1e-9, 1e-8)])
def test_a_third_partys_scores_move_the_default_weights(scores):
    random, rows = np.random.default_rng(0), 1300
    X = pd.DataFrame(random.normal(size=(rows, 10))).add_prefix("x")
    y = random.normal(0, 3, rows)
    sizes = np.where(np.arange(rows)[:, None] % 2 == [0, 1], 0.1, 1.0)
    X[["a", "b"]] = y[:, None] + random.normal(0, sizes)
    model = Combiner([Column("a"), Column("b")], reliability=[Hint(*scores)], random_state=0)
    model.fit(X[:300], y[:300])
    assert np.sqrt(np.mean((model.predict(X[300:]) - y[300:]) ** 2)) < 0.12


def test_the_expected_error_follows_the_noise_and_the_bounds_its_skew():
    random = np.random.default_rng(0)
    X = random.uniform(size=(4000, 3))
    size = 0.1 + X[:, 1]
    y = X[:, 0] + size * (random.exponential(size=len(X)) - 1)
    table = Combiner(["ridge"], random_state=0).fit(X[:2000], y[:2000]).predict_table(X[2000:])
    assert spearmanr(table.expected_error, size[2000:])[0] > 0.9
    assert table.expected_error.mean() == pytest.approx(size.mean() * 2 / np.e, rel=0.1)
    assert (table.upper - table.prediction).mean() > 1.5 * (table.prediction - table.lower).mean()


def test_the_tables_match_their_formulas(curve):
    X, y, _ = curve
    model = Combiner(["ridge", "knn"], reliability=["cnk"], random_state=0).fit(X, y)
    held_out, reference = model.chain_.held_out_, model.chain_.evidence_.reference
    errors = np.abs(reference.y - reference.predictions[:, 0])
    board = model.leaderboard()
    assert list(board.index) == ["ridge", "knn", "global weights", "combination"]
    assert_allclose(board.loc["ridge", "rmse"], np.sqrt(np.mean(errors**2)))
    ranking = model.reliability_ranking().loc["cnk", "ridge"]
    assert_allclose(ranking.correlation, spearmanr(held_out.scores["cnk"][:, 0], errors)[0])
    assert ranking.p_value < 0.001
