import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import BayesianRidge, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

from combiner import Column
from combiner.conformal import InductiveConformalRegressor, PosteriorTailMeasure
from combiner.registry import plugins


def uneven(n_rows, seed=0):
    """Simulate rows whose noise grows with the first column."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(n_rows, 2))
    return X, 3 * X[:, 1] + (0.05 + X[:, 0] ** 2) * rng.normal(size=n_rows)


def calibrated(X, y, *args, **params):
    """Train on the first 40 rows and calibrate on the next 19."""
    model = InductiveConformalRegressor(*args, calibration_size=0, **params)
    return model.fit(X[:40], y[:40]).conformalize(X[40:59], y[40:59])


def covered(bounds, y):
    return (bounds[:, 0] <= y) & (y <= bounds[:, 1])


def test_bounds_and_p_values_follow_the_definition(linear):
    X, y = linear(100)
    prediction = Ridge().fit(X[:40], y[:40]).predict(X)
    scores, model = abs(y - prediction), calibrated(X, y, Ridge())
    reach = np.sort(scores[40:59])[17]
    assert_allclose(model.predict_interval(X), prediction[:, None] + [-reach, reach])
    assert_allclose(model.p_value(X, y), (1 + (scores[40:59] >= scores[:, None]).sum(1)) / 20)


@pytest.mark.parametrize("level", [0.02, 0.5, 0.83])
@pytest.mark.parametrize("params", [{}, {"distance": lambda y, p: abs(y - p) + (y - p) / 2}])
def test_smoothed_bounds_hold_the_targets_whose_p_value_is_high(linear, level, params):
    X, y = linear(400)
    model, tau = calibrated(X, y, **params), np.random.default_rng(0).random(341)
    inside = covered(model.predict_interval(X[59:], level, tau=tau), y[59:])
    assert_array_equal(inside, model.p_value(X[59:], y[59:], tau=tau) > 1 - level)


def test_the_score_that_refits_follows_the_definition(linear):
    X, y = linear(62)
    seen = [[*range(40), i] for i in range(40, 62)]
    scores = abs(y[40:] - [Ridge().fit(X[rows], y[rows]).predict(X)[rows[-1]] for rows in seen])
    expected = (1 + (scores[:19] >= scores[19:, None]).sum(1)) / 20
    closed = calibrated(X, y, Ridge(), refit=True)
    searched = calibrated(X, y, make_pipeline(Ridge()), refit=True)
    for model in (closed, searched):
        assert_allclose(model.calibration_.scores, np.sort(scores[:19]))
        assert_allclose(model.p_value(X[59:], y[59:]), expected)
    assert_allclose(closed.predict_interval(X[60:]), searched.predict_interval(X[60:]), atol=1e-3)
    with pytest.raises(ValueError, match="above max_fits"):
        searched.set_params(max_fits=100).predict_interval(X)


def test_the_bayesian_measure_scales_by_the_posterior(linear):
    X, y = linear(70)
    model = calibrated(X, y, measure=PosteriorTailMeasure(BayesianRidge()))
    mean, std = BayesianRidge().fit(X[:40], y[:40]).predict(X, return_std=True)
    reach = np.sort((abs(y - mean) / std)[40:59])[17]
    assert_allclose(model.predict_interval(X), mean[:, None] + np.outer(std, [-reach, reach]))
    assert model.p_value(X[:1], [1e6]) == 1 / 20


def test_reliability_moves_width_to_where_the_noise_is():
    (X, y), (fresh, truth) = uneven(3000), uneven(4000, seed=1)
    noisy, bounds = fresh[:, 0] > 0.7, {}
    for reliability in (None, "local_error"):
        model = InductiveConformalRegressor(reliability=reliability, random_state=0).fit(X, y)
        bounds[reliability] = model.predict_interval(fresh)
    assert covered(bounds[None], truth)[noisy].mean() < 0.8
    assert covered(bounds["local_error"], truth)[noisy].mean() > 0.86
    assert covered(bounds["local_error"], truth).mean() == pytest.approx(0.9, abs=0.03)
    assert np.diff(bounds["local_error"]).mean() < 0.9 * np.diff(bounds[None]).mean()


@pytest.mark.parametrize("name", plugins().names("reliability"))
def test_every_reliability_plugin_gives_finite_widths(name):
    X, y = uneven(60)
    estimator = BayesianRidge() if name == "posterior_std" else "ridge"
    model = InductiveConformalRegressor(estimator, reliability=name, cv=2, random_state=0)
    widths = np.diff(model.fit(X, y).predict_interval(X[:5]))
    assert ((widths > 0) & (widths < 20)).all()


def test_a_given_offset_divides_by_the_score_plus_that_share_of_its_median():
    class FirstColumn:
        def fit(self, reference):
            return self

        def estimate(self, rows):
            return rows.X[:, 0]

    X, y = uneven(70)
    widths = np.diff(calibrated(X, y, reliability=FirstColumn(), offset=0.5).predict_interval(X))
    ratios = widths[:, 0] / (X[:, 0] + 0.5 * np.median(X[:40, 0]))
    assert_allclose(ratios, ratios[0])


def test_each_group_is_calibrated_on_its_own_rows():
    X, y = uneven(300)
    groups = np.where(X[:, 0] > 0.5, "noisy", "quiet")
    frozen = InductiveConformalRegressor(FrozenEstimator(Ridge().fit(*uneven(50, seed=1))))
    model = clone(frozen).fit(X[:100], y[:100], groups[:100])
    model.partial_fit(X[100:], y[100:], pd.Series(groups[100:], index=range(200, 0, -1)))
    bounds, p = model.predict_interval(X, groups=groups), model.p_value(X, y, groups=groups)
    for rows in (groups == "noisy", groups == "quiet"):
        alone = clone(frozen).fit(X[rows], y[rows])
        assert_allclose(bounds[rows], alone.predict_interval(X[rows]))
        assert_allclose(p[rows], alone.p_value(X[rows], y[rows]))
    with pytest.raises(ValueError, match="pass each row's group"):
        model.predict_interval(X)
    with pytest.raises(ValueError, match="was not by group"):
        alone.predict_interval(X, groups=groups)


def test_predictions_from_elsewhere_use_every_row_for_calibration():
    table = pd.DataFrame({"model": np.zeros(9)})
    model = InductiveConformalRegressor(Column("model")).fit(table, np.arange(9))
    assert_allclose(model.predict_interval(table[:1]), [[-8, 8]])


def test_calibration_rows_are_unseen_even_by_a_model_that_memorises():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(5000, 3)), rng.normal(size=5000)
    model = InductiveConformalRegressor(DecisionTreeRegressor(), reliability="cnk", random_state=0)
    bounds = model.fit(X[:2000], y[:2000]).predict_interval(X[2000:])
    assert covered(bounds, y[2000:]).mean() == pytest.approx(0.9, abs=0.04)


def test_a_target_that_ties_with_the_limit_is_inside():
    for prediction, target in np.random.default_rng(0).uniform(0, [9, 0.3], (20, 2)):
        X = np.full((9, 1), prediction)
        model = InductiveConformalRegressor(Column(0)).fit(X, np.full(9, target))
        assert covered(model.predict_interval(X), target).all()


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"calibration_size": 25}, "share of rows"),
        ({"reliability": "nope"}, "Choose from"),
        ({"reliability": "cnk", "offset": 0}, "offset must be"),
        ({"cv": "prefit"}, "FrozenEstimator"),
        ({"estimator": Column(0), "refit": True}, "can be trained"),
        ({"measure": PosteriorTailMeasure(), "reliability": "cnk"}, "place of reliability"),
    ],
)
def test_bad_settings_are_refused(linear, params, message):
    with pytest.raises(ValueError, match=message):
        InductiveConformalRegressor(**params).fit(*linear(30))


@pytest.mark.extras
@pytest.mark.parametrize(("n_calibration", "level"), [(19, 0.8), (100, 0.9), (333, 0.95)])
def test_bounds_equal_mapie(linear, n_calibration, level):
    from mapie.regression import SplitConformalRegressor

    (X, y), held_out = linear(80), linear(n_calibration, seed=1)
    theirs = SplitConformalRegressor(Ridge(), confidence_level=level, prefit=False)
    ours = InductiveConformalRegressor(Ridge(), calibration_size=0)
    expected = theirs.fit(X, y).conformalize(*held_out).predict_interval(X)[1][:, :, 0]
    assert_allclose(ours.fit(X, y).conformalize(*held_out).predict_interval(X, level), expected)
