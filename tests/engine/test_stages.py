"""Each stage alone, on a record whose earlier parts are written by hand."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import spearmanr
from sklearn.base import BaseEstimator, clone

from combiner import Column
from combiner.engine.chain import Chain, make_chain
from combiner.engine.crossfit import cross_fit
from combiner.engine.prediction import Prediction, Stage
from combiner.engine.spread import Spread
from combiner.engine.stages.calibration import Calibration
from combiner.engine.stages.correction import Correction
from combiner.engine.stages.expected_error import ExpectedError
from combiner.engine.stages.reliability import Reliability
from combiner.engine.stages.weighting import Weighting
from combiner.panel import Panel

ROWS = 1000


def problem(bias=lambda x: 0, noise=lambda x: 0.3, seed=0):
    """Two columns of predictions that share a bias. Return the evidence, and as many new rows."""
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, (2 * ROWS, 2))
    y = 3 * x[:, 1] + bias(x) + random.normal(0, noise(x), len(x))
    table = np.c_[x, 3 * x[:, [1]] + random.normal(0, 0.05, (len(x), 2))]
    pool, evidence = cross_fit([Column(2), Column(3)], table[:ROWS], y[:ROWS])
    return evidence, pool.rows(table[ROWS:]), x[ROWS:], y[ROWS:]


def alone(stage, evidence, new):
    """Fit one stage after equal weights and no scores. Return its held-out part and its new one."""
    scoring = Reliability({})
    held_out, fresh = Prediction(evidence.reference.rows, evidence.usable, {}), Prediction(*new, {})
    held_out.scores = scoring.fit_predict(evidence, held_out)
    fresh.scores = scoring.predict(fresh)
    held_out.weights = fresh.weights = np.full((ROWS, 2), 0.5)
    return stage.fit_predict(evidence, held_out), stage.predict(fresh)


class Constant(BaseEstimator):
    def __init__(self, values, worth_it=True):
        self.values = values
        self.worth_it = worth_it

    def fit(self, *_):
        return self

    def pays(self, reference):
        return self.worth_it

    def estimate(self, rows, scores=None):
        return np.tile(self.values, (len(rows), 1))

    weights = estimate


def test_reliability_leaves_out_what_does_not_pay_only_if_it_has_a_fallback():
    evidence, new, *_ = problem()
    dear, cheap = {"dear": Constant([1, 2], worth_it=False)}, {"cheap": Constant([3, 4])}
    assert list(alone(Reliability(dear), evidence, new)[1]) == ["dear"]
    held_out, scores = alone(Reliability(dear, cheap), evidence, new)
    assert_array_equal([held_out["cheap"][0], scores["cheap"][0]], [[3, 4], [3, 4]])


def test_weighting_makes_shares_among_the_usable_members():
    evidence, (rows, usable), *_ = problem()
    usable[0] = True, False
    held_out, weights = alone(Weighting(Constant([1.0, 3.0])), evidence, (rows, usable))
    assert_allclose([held_out[0], *weights[:2]], [[0.25, 0.75], [1, 0], [0.25, 0.75]])


def test_correction_finds_a_local_bias_and_invents_none():
    evidence, new, x, _ = problem(bias=lambda x: 0.8 * np.sign(x[:, 0]))
    correction = alone(Correction(), evidence, new)[1]
    assert np.abs(correction - 0.8 * np.sign(x[:, 0])).mean() < 0.2 * 0.8
    evidence, new, *_ = problem()
    assert np.abs(alone(Correction(), evidence, new)[1]).mean() < 0.02


def test_expected_error_is_the_mean_absolute_error_held_out_and_new():
    evidence, new, x, _ = problem(noise=lambda x: 0.6 + 0.5 * x[:, 0])
    held_out, spread = alone(ExpectedError(), evidence, new)
    truth = (0.6 + 0.5 * x[:, 0]) * np.sqrt(2 / np.pi)
    assert spearmanr(spread.expected, truth)[0] > 0.9
    assert_allclose([held_out.expected.mean(), spread.expected.mean()], truth.mean(), rtol=0.1)
    assert_allclose(spread.by_member.mean(axis=0), truth.mean(), rtol=0.15)


def test_calibration_takes_the_conformal_rank_of_the_scores():
    evidence, *_ = problem()
    record = Prediction(evidence.reference.rows, evidence.usable, {})
    record.centre, record.spread = np.zeros(ROWS), Spread(*np.outer([1, 1, 2], np.ones(ROWS)))
    y = evidence.reference.y
    bounds = Calibration().fit_predict(evidence, record).interval(0.9)
    assert_allclose(bounds[0], np.sort(y)[[49, 950]])  # ceil(0.9 * 1001) gaps apart


def test_the_panel_holds_the_leading_members_and_the_opinions():
    reference = problem()[0].reference
    worse = replace(reference, predictions=reference.predictions + np.array([9, 0]))
    panel = Panel(max_members=1).fit(worse, {"flat": np.ones((ROWS, 2))})
    values = panel.predictions(worse.predictions, [worse.residuals])
    expected = np.c_[worse.predictions[:, 1], worse.y]
    assert_allclose(values, (expected - np.median(worse.y)) / worse.scale, atol=1e-9)
    assert panel.scaled_scores({}, ROWS).shape == (ROWS, 2, 0)


class Shift(Stage):
    gives = "correction"

    def fit_predict(self, evidence, held_out):
        self.shift_ = np.mean(evidence.reference.y - held_out.blend)
        return self.predict(held_out)

    def predict(self, prediction):
        return np.full(len(prediction.rows), self.shift_)


def test_a_stage_can_be_replaced_and_fitting_leaves_the_settings_alone():
    evidence, new, _, y = problem(bias=lambda x: 1.0)
    stages = [Reliability({}), Weighting(Constant([1, 1])), Shift(), ExpectedError(), Calibration()]
    prediction = Chain(stages).fit(evidence).predict(*new)
    lower, upper = prediction.distribution.interval(0.9).T
    assert prediction.correction[0] == pytest.approx(1, abs=0.05)
    assert np.mean((lower <= y) & (y <= upper)) == pytest.approx(0.9, abs=0.03)
    assert not any(name.endswith("_") for stage in stages for name in vars(stage))


def test_a_chain_refitted_on_appended_evidence_learns_from_it():
    evidence, *_ = problem()
    _, (rows, usable), _, y = problem(bias=lambda x: 1.0, seed=1)
    chain = make_chain([], "mean", correct_bias=True).fit(evidence)
    longer = chain.evidence_.append(rows, usable, y)
    assert len(chain.evidence_.reference) == ROWS and longer.n_folds == 6
    assert_array_equal(longer.reference.y, np.r_[evidence.reference.y, y])
    assert len(set(longer.reference.groups)) == len(set(longer.positions)) == 2 * ROWS
    later = problem(seed=2)[1]
    assert chain.predict(*later).correction.mean() == pytest.approx(0, abs=0.05)
    assert clone(chain).fit(longer).predict(*later).correction.mean() == pytest.approx(
        0.5, abs=0.15
    )
    with pytest.raises(ValueError, match="have times"):
        longer.append(rows, usable, y, times=np.arange(ROWS))


class OwnPrediction(BaseEstimator):
    needs_refit = True

    def fit(self, reference):
        self.member_ = reference.members[0]
        return self

    def estimate(self, rows):
        return self.member_.checked_predict(self.member_.view(rows))


def test_on_kept_evidence_an_estimator_that_refits_gets_members_that_did_not_see_the_row():
    random = np.random.default_rng(0)
    _, evidence = cross_fit(["knn"], random.normal(size=(300, 2)), random.normal(size=300))
    chain = make_chain([("own", OwnPrediction())], "mean").fit(evidence.kept())
    assert abs(np.corrcoef(chain.held_out_.scores["own"][:, 0], evidence.reference.y)[0, 1]) < 0.2
