import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from sklearn.linear_model import GammaRegressor

from combiner.kernels import log_linear
from combiner.kernels.bounding_box import BoundingBox
from combiner.kernels.significance import shrinkage

random = np.random.default_rng(0)
COVARIATES = random.normal(size=(5000, 2))
ONES = np.ones(5000)
SCALE = np.exp(0.3 + COVARIATES @ [0.5, 0.2])
NOISE = SCALE * random.normal(size=5000)


def test_the_mean_is_a_penalised_gamma_regression():
    peer = GammaRegressor(alpha=log_linear.MEAN_PENALTY / 5000).fit(COVARIATES, np.abs(NOISE))
    found = log_linear.fit_mean(COVARIATES, np.abs(NOISE), np.zeros(2), ONES)
    assert_allclose(found, [peer.intercept_, *peer.coef_], atol=1e-3)
    assert log_linear.fit_mean(-COVARIATES, np.abs(NOISE), np.zeros(2), 1 + SCALE)[1:].tolist() == [
        0,
        0,
    ]


def test_the_quantile_is_passed_at_its_rate():
    bound = log_linear.predict(COVARIATES, log_linear.fit_quantile(COVARIATES, NOISE, ONES))
    assert np.mean(bound >= NOISE) == pytest.approx(log_linear.QUANTILE, abs=0.02)


@pytest.mark.parametrize(
    "fit",
    [
        lambda: log_linear.fit_mean(COVARIATES, np.abs(NOISE), np.zeros(2), 1 + SCALE),
        lambda: log_linear.fit_quantile(COVARIATES, NOISE, 1 + SCALE),
    ],
    ids=["mean", "quantile"],
)
def test_the_gradients_match_finite_differences(fit, monkeypatch):
    objectives, minimize = [], log_linear.minimize
    monkeypatch.setattr(
        log_linear, "minimize", lambda f, *a, **k: objectives.append(f) or minimize(f, *a, **k)
    )
    fit()
    step = np.array([0.1, -0.2, 0.3])
    assert_allclose(
        objectives[0](step)[1], approx_fprime(step, lambda s: objectives[0](s)[0]), atol=1e-5
    )


def test_shrinkage_follows_the_t_statistic():
    gains = 0.05 + random.normal(size=5000)
    t = gains.mean() / (gains.std(ddof=1) / np.sqrt(5000))
    assert shrinkage(gains, np.arange(5000), 2) == pytest.approx(1 - 2 / t**2)
    assert shrinkage(-gains, np.arange(5000), 2) == 0


def test_the_excess_over_a_bounding_box_counts_widths():
    box = BoundingBox(np.array([[0.0, 0], [2, 4]]))
    assert box.excess(np.array([[1.0, 1], [6, 1], [1, -2]])).tolist() == [0, 2, 0.5]
