"""Quantiles, chances and bounds, on simulated targets whose true distribution is known."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from combiner import Column, Combiner, load, save
from combiner.engine.shape import KNOT_LEVELS, Shape
from combiner.kernels.quantile_forest import QuantileForest
from combiner.kernels.ranks import interval_p_values, nested_ends

pytestmark = pytest.mark.filterwarnings("ignore::combiner.SurpriseWarning")

LEVELS = np.arange(1, 100) / 100
TARGETS = {
    "normal": lambda a, b, r: 3 * a + (0.2 + b) * r.normal(size=len(a)),
    "skewed": lambda a, b, r: 3 * a - 5 + (0.2 + b) * r.exponential(size=len(a)),
    "counts": lambda a, b, r: r.poisson(np.exp(4 * a - 2.5)).astype(float),
    "claims": lambda a, b, r: (r.random(len(a)) < 0.05 + 0.6 * a) * r.lognormal(5 + b, 0.7),
    "amounts": lambda a, b, r: r.exponential(np.exp(2 * a)),
    "capped": lambda a, b, r: (160 * a - 30 + 15 * r.normal(size=len(a))).clip(0, 100),
    "shares": lambda a, b, r: 100 / (1 + np.exp(5 - 10 * a + r.normal(size=len(a)))),
    "summer": lambda a, b, r: 15 + 12 * a + 2 * r.normal(size=len(a)),
    "whole degrees": lambda a, b, r: np.round(15 + 12 * a + 2 * r.normal(size=len(a))),
    "refunds": lambda a, b, r: (r.random(len(a)) < 0.2 + 0.5 * a) * r.normal(1, 3, len(a)),
}


def draw(kind, rows, seed=0):
    random = np.random.default_rng(seed)
    X = random.random((rows, 3))
    return X, TARGETS[kind](X[:, 0], X[:, 1], random)


def fitted(kind, rows=1500, **options):
    return Combiner(["ridge", "tree"], random_state=0, **options).fit(*draw(kind, rows))


@pytest.fixture(scope="module", params=TARGETS)
def case(request):
    return request.param, fitted(request.param), *draw(request.param, 6000, seed=1)


def levels_of_targets(model, X, y):
    """The probability integral transform, drawn at random within a point mass."""
    below, up_to = model.predict_cdf(X, y - 1e-6), model.predict_cdf(X, y)
    return below + np.random.default_rng(2).random(len(y)) * (up_to - below)


def test_the_views_agree_and_never_cross(case):
    _, model, X, _ = case
    X = X[:300]
    quantiles = model.predict_quantiles(X, LEVELS)
    assert np.isfinite(quantiles).all() and (np.diff(quantiles) >= 0).all()
    assert_array_equal(model.predict_quantiles(X, LEVELS[::-1]), quantiles[:, ::-1])
    for level, ends in {0.9: [4, 94], 0.5: [24, 74], 0.98: [0, 98]}.items():
        assert_array_equal(model.predict_interval(X, level), quantiles[:, ends])
    for place in (0, 9, 49, 89, 98):
        assert (model.predict_cdf(X, quantiles[:, place]) >= LEVELS[place] - 1e-9).all()
        assert (model.predict_cdf(X, quantiles[:, place] - 1e-6) <= LEVELS[place] + 2e-3).all()
    assert_array_equal(model.predict_cdf(X[:2], [-np.inf, np.inf]), [0, 1])


def test_the_targets_levels_are_uniform_overall_and_in_each_third_of_the_expected_error(case):
    _, model, X, y = case
    levels = levels_of_targets(model, X, y)
    assert stats.kstest(levels, "uniform").statistic < 0.04
    for third in np.array_split(np.argsort(model.predict_error(X)), 3):
        assert stats.kstest(levels[third], "uniform").statistic < 0.07


def test_no_answer_is_impossible_and_no_end_is_made_up(case):
    kind, model, X, _ = case
    ends = {"capped": (0, 100), "shares": (0, 100)}
    ends |= dict.fromkeys(["counts", "claims", "amounts"], (0, np.inf))
    low, high = ends.get(kind, (-np.inf, np.inf))
    support = model.chain_.bounds_.support_
    assert (support.low, support.high) == (low, high)
    answers = np.c_[model.predict(X), model.predict_quantiles(X, [0.001, 0.05, 0.95, 0.999])]
    assert low <= answers.min() and answers.max() <= high
    explained = model.explain(X[:500]).groupby("row")["contribution"].sum()
    assert_allclose(explained, answers[:500, 0], atol=1e-9)


def test_a_saved_model_gives_the_same_distribution(case, tmp_path):
    _, model, X, y = case
    save(model, tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict_cdf(X, y), model.predict_cdf(X, y))


def test_the_chance_of_no_claim_follows_the_truth():
    model, (X, _) = fitted("claims", 3000), draw("claims", 2000, seed=1)
    truth, chance = 0.95 - 0.6 * X[:, 0], model.predict_cdf(X, 0)
    assert abs(chance.mean() - truth.mean()) < 0.03 and np.abs(chance - truth).mean() < 0.08
    assert not model.predict_quantiles(X[truth > 0.8], [0.5]).any()
    assert not model.predict_cdf(X, -1e-9).any()


def test_quantiles_of_counts_are_counts_with_about_the_true_chances():
    model, (X, _) = fitted("counts", 3000), draw("counts", 1000, seed=1)
    assert not np.any(model.predict_quantiles(X, LEVELS) % 1)
    truth = stats.poisson.cdf(2, np.exp(4 * X[:, 0] - 2.5))
    assert np.abs(model.predict_cdf(X, 2) - truth).mean() < 0.04
    assert_array_equal(model.predict_cdf(X, 2), model.predict_cdf(X, 2.9))


def test_a_positive_target_far_from_zero_is_free_to_go_below_it():
    X, y = draw("summer", 600)
    model = Combiner(["ridge"], random_state=0).fit(X, y)
    assert y.min() > 5 and model.predict([[-2, 0.5, 0.5]])[0] < -5


def test_a_trend_that_has_only_reached_a_round_number_goes_on():
    X = np.linspace(0, 1, 200)[:, None]
    y = 10 + 89 * X[:, 0] + np.random.default_rng(0).normal(0, 0.3, 200)
    assert Combiner(["ridge"], rule="mean").fit(X, y).predict([[1.2]])[0] > 110


def test_the_weighted_sum_stays_as_it_is_without_correction_and_none_turns_bounds_off():
    X, y = draw("counts", 600)
    plain = Combiner(["ridge"], correct_bias=False, random_state=0).fit(X, y)
    assert_allclose(plain.predict(X), plain.estimators_[0].predict(plain.pool_.rows(X)[0].features))
    assert plain.predict(X).min() < 0 == plain.predict_interval(X).min()
    assert Combiner(["ridge"], rule="mean").fit(X, y).predict(X).min() == 0
    free = Combiner(["ridge"], rule="mean", bounds=None, random_state=0).fit(X, y)
    assert free.predict(X).min() < 0 and (free.predict_interval(X) % 1).any()


def test_given_bounds_hold_and_a_target_beyond_them_is_refused_by_its_row():
    X, y = draw("summer", 300)
    model = Combiner(["ridge"], bounds=(0, 40), random_state=0).fit(X, y)
    far = model.predict_table([[-2, 0.5, 0.5], [2.9, 0.5, 0.5]])
    assert far[["prediction", "lower", "upper"]].stack().agg(["min", "max"]).tolist() == [0, 40]
    X, y = pd.DataFrame(X, index=np.arange(300) + 1000), np.where(np.arange(300) == 7, 41, y)
    for call in (model.conformalize, model.fit):
        with pytest.raises(ValueError, match="41 in row 1007 lies outside the bounds 0 to 40"):
            call(X, y)


@pytest.mark.parametrize("bounds", ["positive", (1, 0), (0,), (0, "1"), 0, (np.nan, 1)])
def test_bad_bounds_are_refused(bounds):
    with pytest.raises(ValueError, match="bound"):
        fitted("summer", 50, bounds=bounds)


@pytest.mark.parametrize("levels", [[], [0], [0.5, 1], [50], ["a"], [[0.5]], [np.nan], None])
def test_bad_levels_are_refused(levels):
    with pytest.raises(ValueError, match="strictly between 0 and 1"):
        fitted("summer", 50).predict_quantiles(np.zeros((1, 3)), levels)


def test_bad_thresholds_are_refused():
    model, X = fitted("summer", 50), np.full((3, 3), 0.5)
    for y, message in [(np.nan, "must be a number"), ("a", "must be a number"), ([1, 2], "3 rows")]:
        with pytest.raises(ValueError, match=message):
            model.predict_cdf(X, y)


def test_a_later_target_beyond_an_inferred_end_lifts_it():
    model, (X, y) = fitted("counts", 600), draw("counts", 1000, seed=1)
    y = np.where(np.arange(1000) % 5, y, -1.5)
    lower, upper = model.conformalize(X[:500], y[:500]).predict_interval(X[500:]).T
    assert np.mean((lower <= y[500:]) & (y[500:] <= upper)) > 0.87
    assert lower.min() < 0


@pytest.mark.parametrize("kind", ["skewed", "claims", "counts", "capped"])
@pytest.mark.parametrize("rows", [9, 24])
def test_conformalize_keeps_its_guarantee_on_few_rows(kind, rows):
    model, (X, y) = fitted(kind, 200), draw(kind, 300 * (rows + 10), seed=1)
    covered = []
    for part in np.split(np.arange(len(y)), 300):
        known, new = part[:rows], part[rows:]
        lower, upper = model.conformalize(X[known], y[known]).predict_interval(X[new]).T
        covered.append(np.mean((lower <= y[new]) & (y[new] <= upper)))
    exact, error = np.ceil(0.9 * (rows + 1)) / (rows + 1), 3 * stats.sem(covered)
    assert np.mean(covered) > exact - error
    assert kind != "skewed" or np.mean(covered) < exact + error


def test_conformalize_gives_a_predictive_system_even_after_a_shift():
    model, (X, y) = fitted("skewed", 300), draw("skewed", 6000, seed=1)
    before, y = model.predict(X), y + 1.5
    model.conformalize(X[:2000], y[:2000])
    assert stats.kstest(model.predict_cdf(X[2000:], y[2000:]), "uniform").statistic < 0.04
    assert_array_equal(model.predict(X), before)


def test_a_level_beyond_the_rows_is_unbounded_and_says_so():
    model = fitted("amounts", 200)
    with pytest.warns(UserWarning, match="level 0.001 needs at least 499 calibration rows"):
        assert_array_equal(model.predict_quantiles([[0.5] * 3], [0.001, 0.999]), [[0, np.inf]])


@pytest.mark.parametrize("kind", ["normal", "claims"])
def test_a_blank_widens_the_whole_distribution(kind):
    model, (X, y) = fitted(kind), draw(kind, 1500, seed=1)
    X[:, 0] = np.nan
    assert stats.kstest(levels_of_targets(model, X, y), "uniform").statistic < 0.08


def test_predict_table_gives_the_same_views():
    model, (X, _) = fitted("claims", 300), draw("claims", 20, seed=1)
    table = model.predict_table(X, quantiles=[0.1, 0.9], above=[0, 250.5])
    assert_array_equal(
        table[["quantile_0.1", "quantile_0.9"]], model.predict_quantiles(X, [0.1, 0.9])
    )
    assert_array_equal(table["above_250.5"], 1 - model.predict_cdf(X, 250.5))


@pytest.mark.parametrize("kind", ["skewed", "claims"])
def test_update_keeps_the_distribution_calibrated_as_the_noise_grows(kind):
    X, y = draw(kind, 4000)
    day = np.arange(4000) // 20
    table, y = pd.DataFrame({"a": X[:, 0], "day": day, "guess": X[:, 0]}), y * (1 + day / 100)
    table["guess"] = np.polyval(np.polyfit(X[:, 0], y, 1), X[:, 0])
    model, levels = Combiner([Column("guess")], time="day").fit(table[:1000], y[:1000]), []
    for rows in np.split(np.arange(1000, 4000), 75):
        levels.append(levels_of_targets(model, table.iloc[rows], y[rows]))
        model.update(table.iloc[rows], y[rows])
    assert stats.kstest(np.concatenate(levels), "uniform").statistic < 0.05
    if kind == "claims":
        assert model.predict_interval(table[-20:]).min() == 0
        model.update(table[-20:].assign(day=200), np.full(20, -300.0))
        assert model.chain_.bounds_.support_.low == -np.inf


@pytest.mark.parametrize("count", [1, 2, 9, 20, 21])
def test_each_nested_interval_holds_its_share_of_all_ranks(count):
    scores = np.random.default_rng(count).beta(2, 5, count + 1)
    held = np.zeros(count)
    for left_out, score in enumerate(scores):
        ends = nested_ends(np.delete(scores, left_out))
        inside = (ends[:count][::-1] <= score) & (score <= ends[count:])
        assert interval_p_values(ends, score) == pytest.approx((inside.sum() + 1) / (count + 1))
        held += inside
    assert_array_equal(held, np.arange(1, count + 1))


def test_a_shapes_quantiles_invert_its_levels():
    random = np.random.default_rng(0)
    knots, centre = np.sort(random.normal(size=(50, len(KNOT_LEVELS)))), random.normal(size=50)
    shape = Shape(knots, np.array([-0.5, 1.0]), 0.4 * random.random((50, 2)))
    levels = np.array([1e-7, 1e-3, 0.2, 0.5, 0.77, 0.999])
    for level, y in zip(levels, shape.quantiles(centre, levels, np.zeros(6)).T, strict=True):
        assert (shape.level(centre, y, inclusive=False) <= level + 1e-9).all()
        assert (shape.level(centre, y) >= level - 1e-9).all()


def test_the_quantile_forest_matches_the_weights_of_its_leaves():
    class Rows:
        groups, seed, row_weights = np.arange(60), 0, np.ones(60)

    X, y = draw("normal", 60)
    is_class, forest = (X[:, [2]] > 0.8), QuantileForest()
    forest.fit_predict(Rows, X, y[:, None], y, is_class, KNOT_LEVELS, pairs=3)
    near = forest.predict(X[:5], KNOT_LEVELS)
    values = np.sort(y[~is_class[:, 0]])  # So few have a bin each.
    for row, leaves in enumerate(forest.trees.leaves(X[:5]).T):
        weights = np.zeros(len(values) + 1)
        for leaf in leaves:
            listed = forest.bins[forest.starts[leaf] : forest.starts[leaf + 1]]
            np.add.at(weights, listed, 1 / len(listed) / 6)
        assert near.shares[row, 1] == pytest.approx(weights[-1], abs=1e-6)
        expected = np.quantile(values, KNOT_LEVELS, weights=weights[:-1], method="inverted_cdf")
        assert_allclose(np.delete(near.quantiles[row], 5), np.delete(expected, 5))  # 1/2 may tie
