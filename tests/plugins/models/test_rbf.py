import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from sklearn.datasets import make_friedman1

from combiner_plugins.models import rbf
from combiner_plugins.models.rbf import RBFRegressor


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(40, 3))
    return scores, np.sin(2 * scores[:, 0]) + rng.normal(0, 0.1, 40), rng.normal(size=(6, 3))


def test_units_are_gaussians(problem):
    points, _, centres = problem
    expected = np.exp(-cdist(points, centres, "sqeuclidean") / 2)
    np.testing.assert_allclose(rbf.gaussians(points, centres), expected)


def test_leave_one_out_matches_refitting(problem):
    scores, y, centres = problem
    design = rbf.design_matrix(scores, centres, np.ones(3))
    roughness = rbf.roughness(centres, np.ones(3))

    def residual(row, penalty):
        D, t = np.delete(design, row, axis=0), np.delete(y, row)
        return y[row] - design[row] @ np.linalg.solve(D.T @ D + penalty * roughness, D.T @ t)

    expected = [np.mean([residual(row, p) ** 2 for row in range(40)]) for p in rbf.PENALTIES]
    np.testing.assert_allclose(rbf.leave_one_out(design, y, roughness), expected)


def test_evidence_gradient_matches_finite_differences(problem):
    logs = np.array([0.2, -0.5, -1.0, -2.0])
    expected = approx_fprime(logs, lambda at: rbf.negative_log_evidence(at, *problem)[0], 1e-6)
    np.testing.assert_allclose(rbf.negative_log_evidence(logs, *problem)[1], expected, atol=1e-4)


def test_learns_a_smooth_function_and_which_columns_matter():
    X, y = make_friedman1(1500, noise=0.5, random_state=0)
    model = RBFRegressor(random_state=0).fit(X[:500], y[:500])
    assert np.std(model.predict(X[500:]) - y[500:]) < 0.75
    assert model.inverse_widths_[:3].min() > 2 * model.inverse_widths_[5:].max()


def test_a_fixed_size_is_kept_up_to_the_distinct_rows(problem):
    X, y = np.tile(problem[0], (2, 1)), np.tile(problem[1], 2)
    assert RBFRegressor(7).fit(X, y).n_centres_ == 7
    assert RBFRegressor(100).fit(X, y).n_centres_ == 40
    with pytest.raises(ValueError, match="n_centres"):
        RBFRegressor(10**6).fit(X, y)


def test_rows_beyond_the_tuning_sample_still_count(monkeypatch):
    monkeypatch.setattr(rbf, "TUNING_ROWS", 100)
    X, y = make_friedman1(5000, n_features=5, noise=1, random_state=0)
    model = RBFRegressor(20, random_state=0).fit(X, y)
    assert abs(np.mean(model.predict(X) - y)) < 0.01
    assert model.predict(X, return_std=True)[1].mean() < 1.01 * model.noise_std_
