import numpy as np
import pytest

from combiner import Column, Combiner
from combiner_plugins.reliability.conformal_width import ConformalWidth


def table(n_rows, seed):
    """Simulate a target and two models' predictions: one uneven, one heavy-tailed."""
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(size=n_rows), rng.normal(size=n_rows)
    errors = (0.1 + x) * rng.normal(size=n_rows), 0.3 * rng.standard_t(2, size=n_rows)
    return np.column_stack([x, y + errors[0], y + errors[1]]), y


def widths(estimator, X, y, queries):
    model = Combiner([Column(1), Column(2)], reliability=[estimator], rule="mean", random_state=0)
    return model.fit(X, y).predict_reliability(queries).to_numpy()


@pytest.mark.parametrize("level", [0.6, 0.9])
def test_each_member_covers_fresh_rows_at_the_level(level):
    fresh, truth = table(4000, seed=1)
    found = widths(ConformalWidth(level), *table(1500, seed=0), fresh)
    coverage = (abs(fresh[:, 1:] - truth[:, None]) <= found / 2).mean(axis=0)
    assert coverage == pytest.approx([level, level], abs=0.03)
    assert np.corrcoef(found[:, 0], fresh[:, 0])[0, 1] > 0.8


@pytest.mark.parametrize("n_rows", [2, 5])
def test_too_few_rows_for_the_level_still_give_finite_scores(n_rows):
    X, y = table(n_rows, seed=0)
    found = widths("conformal_width", X, y, X)
    assert ((found > 0) & np.isfinite(found)).all()


@pytest.mark.filterwarnings("ignore:The member .* reproduces y")
def test_a_perfect_member_has_no_width():
    X, _ = table(60, seed=0)
    found = widths("conformal_width", X, X[:, 1], X)
    assert (found[:, 0] == 0).all()
    assert (found[:, 1] > 0).all()
