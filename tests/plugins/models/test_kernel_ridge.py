"""All data is simulated."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from combiner import make_model
from combiner_plugins.models import kernel_ridge
from combiner_plugins.models.kernel_ridge import bumps

RANDOM = np.random.default_rng(0)
X, FRESH = RANDOM.normal(size=(400, 8)), RANDOM.normal(size=(1000, 8))


def literal(points, centres):
    return (1 + cdist(points, centres) / 8) ** -8


def ridge_along_a_diagonal(X):
    return np.sin(X[:, 0] + X[:, 1] - X[:, 2])


def test_the_kernel_is_its_formula():
    assert_allclose(bumps(FRESH, X.T.astype(np.float32, order="C")), literal(FRESH, X), rtol=1e-5)
    with pytest.raises(ValueError, match="coordinates"):
        bumps(FRESH[:, :3], X.T.astype(np.float32, order="C"))


def test_the_gradients_are_central_differences():
    points, heights = X[:30, :3], FRESH[:30, 0]
    steps = [
        (literal(points + step, points) - literal(points - step, points)) @ heights / 2e-6
        for step in 1e-6 * np.eye(3)
    ]
    found = kernel_ridge._gradients(points, literal(points, points), heights)
    assert_allclose(found, np.transpose(steps), atol=1e-6)


@pytest.mark.parametrize("n_centres", [400, 399])
def test_with_a_bump_at_nearly_every_row_it_is_weighted_kernel_ridge(monkeypatch, n_centres):
    monkeypatch.setattr(kernel_ridge, "PENALTIES", np.array([0.5]))
    y, weights = ridge_along_a_diagonal(X), np.tile([0.5, 1.5], 200)
    model = make_model("kernel_ridge", n_centres=n_centres, n_rounds=0, random_state=0)
    model.fit(X, y, weights)
    known, asked = (model._inputs(rows) @ model.projection_ for rows in (X, FRESH))
    heights = np.linalg.solve(literal(known, known) + np.diag(0.5 / weights), y - y.mean())
    gaps = model.predict(FRESH) - y.mean() - literal(asked, known) @ heights
    assert np.abs(gaps).mean() < (1e-5 if n_centres == len(X) else 1e-2)


def test_learning_the_distance_finds_a_slanted_direction():
    def error(**settings):
        model = make_model("kernel_ridge", random_state=0, **settings)
        model.fit(X, ridge_along_a_diagonal(X))
        return np.std(model.predict(FRESH) - ridge_along_a_diagonal(FRESH))

    assert max(error(), error(n_centres=200)) < 0.6 * error(n_rounds=0)


@pytest.mark.parametrize("rows", [X[:1], np.ones((20, 8)), np.repeat(X[:3], 50, axis=0)])
def test_rows_that_say_nothing_give_their_target(rows):
    model = make_model("kernel_ridge").fit(rows, np.full(len(rows), 7.0))
    assert_allclose(model.predict(FRESH), 7.0)
