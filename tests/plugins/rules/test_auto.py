"""The parts of the default rule, each against a formula or a known answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime

from combiner import Column
from combiner.engine.crossfit import cross_fit
from combiner.losses import Loss
from combiner.objective import Objective
from combiner.panel import Panel
from combiner.scores import Scores
from combiner_plugins.rules import gate
from combiner_plugins.rules.auto import Auto
from combiner_plugins.rules.gate import FeatureGate, ScoreGate
from combiner_plugins.rules.local_covariance import LocalCovariance


def two_experts(regional=True):
    """The first is good where x0 > 0, and the scores say so. Return the reference and new rows."""
    random = np.random.default_rng(0)
    x, y = random.uniform(-1, 1, (1600, 2)), random.normal(0, 3, 1600)
    sizes = np.where((x[:, [0]] > 0) == [True, False], 0.1, 1.0) if regional else np.ones((1600, 2))
    table = np.c_[x, y[:, None] + random.normal(0, sizes)]
    pool, evidence = cross_fit([Column(2), Column(3)], table[:800], y[:800])
    reference, rows = evidence.reference, pool.rows(table[800:])[0]
    known = {"size": sizes[evidence.positions]}
    panel, outputs = Panel().fit(reference, known), {"size": "unsigned"}
    old = reference, Scores(outputs, panel, reference.predictions, known)
    return old, (rows, Scores(outputs, panel, rows.predictions, {"size": sizes[800:]}))


def weight_of_the_good_one(weights, rows):
    return np.where(rows.X[:, 0] > 0, weights[:, 0], weights[:, 1]).mean()


@pytest.mark.parametrize("source", [ScoreGate(), FeatureGate(), LocalCovariance((0.03,))], ids=repr)
def test_each_source_finds_the_regions_on_held_out_rows_and_new_ones(source):
    old, new = two_experts()
    (held_out,) = source.fit_weights(*old)
    weights = source.weights(*new, shares=np.ones(1))
    assert_allclose(weights.sum(axis=1), 1)
    assert weight_of_the_good_one(held_out, old[0]) > 0.85
    assert weight_of_the_good_one(weights, new[0]) > 0.85


def test_the_covariance_shrunk_all_the_way_gives_the_global_weights():
    old, new = two_experts()
    source = LocalCovariance((1.0,))
    source.fit_weights(*old)
    covariance = old[0].residuals.T @ old[0].residuals
    best = np.linalg.solve(covariance, np.ones(2))
    assert_allclose(source.weights(*new, np.ones(1))[0], best / best.sum(), atol=1e-4)


def test_auto_leaves_the_global_weights_only_where_locality_helps():
    old, new = two_experts()
    assert weight_of_the_good_one(Auto().fit(*old).weights(*new), new[0]) > 0.9
    bare = Auto(covariance=False, score_gate=False, feature_gate=False).fit(*old)
    assert_allclose(bare.weights(*new)[0], old[0].global_weights)
    old, new = two_experts(regional=False)
    moves = Auto().fit(*old).weights(*new) - old[0].global_weights
    # Both members err by 1 everywhere, so a move adds its square to an error variance of a half.
    assert (moves**2).sum(axis=1).mean() < 0.05 * 0.5


@pytest.mark.parametrize("shared", [True, False])
def test_the_gates_loss_and_gradient(shared):
    random = np.random.default_rng(0)
    covariates, residuals = (
        random.normal(size=(1 if shared else 3, 2, 40)),
        random.normal(size=(3, 40)),
    )
    base, flat = random.normal(size=3), random.normal(size=12)

    def literal(flat):
        common, own = flat[:3], flat[3:].reshape(3, 3)
        total = gate.SHARED_PENALTY * common @ common + gate.PENALTY * (own**2).sum()
        for row in range(40):
            x = np.c_[np.ones(3), np.broadcast_to(covariates[:, :, row], (3, 2))]
            odds = np.exp(base + ((common + own) * x).sum(axis=1))
            total += (odds @ residuals[:, row] / odds.sum()) ** 2
        return total / 40

    objective = Objective(Loss(), np.zeros(40), 1.0, np.ones(40))
    value, gradient = gate.penalised_error(flat, covariates, residuals, base, objective)
    assert value == pytest.approx(literal(flat))
    assert_allclose(gradient, approx_fprime(flat, literal), atol=1e-5)
