"""The textbook rules against their formulas, and what every rule must survive. Simulated data."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.base import BaseEstimator

from combiner import Column, Combiner
from combiner_plugins.rules.area_specialization import AreaSpecialization
from combiner_plugins.rules.by_score import Inverse, Softmax
from combiner_plugins.rules.dynamic import DynamicWeighting
from combiner_plugins.rules.local_stacking import LocalStacking

LOCAL = ["inverse", "softmax", "ds", "dw", "dws", "local_stacking", "area_specialization"]
RULES = ["mean", "median", "best", "global", *LOCAL]
pytestmark = pytest.mark.filterwarnings("ignore:The (member|column)", "error::RuntimeWarning")

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(130, 2))
Y = X.sum(axis=1)
GIVEN = Y[:, None] + RANDOM.normal(size=(130, 4)) * np.exp(np.tanh(np.hstack([X, -X])))
OLD, NEW = slice(120), slice(120, None)
RESIDUALS = (Y[:, None] - GIVEN)[OLD]
DISTANCES = cdist(X[NEW], X[OLD], "seuclidean", V=X[OLD].var(axis=0))
NEAREST = DISTANCES.argsort()
ERRORS = abs(RESIDUALS)[NEAREST[:, :20]].mean(axis=1)


def fit(rule, given=GIVEN, y=Y, features=X, rows=OLD, sample_weight=None, **options):
    members = [Column(j) for j in range(given.shape[1])]
    model = Combiner(members, rule=rule, cv="prefit", random_state=0, **options)
    return model.fit(np.hstack([given, features])[rows], y[rows], sample_weight)


def weights(rule, given=GIVEN, y=Y, features=X, **options):
    model = fit(rule, given, y, features, **options)
    return model.predict_weights(np.hstack([given, features])[NEW]).to_numpy()


def assert_proportional(actual, expected, atol=1e-12):
    np.testing.assert_allclose(actual, expected / np.sum(expected, 1, keepdims=True), atol=atol)


def test_dynamic_rules_and_inverse():
    assert_proportional(weights("ds"), ERRORS.argsort().argsort() == 0)
    assert_proportional(weights("dw"), 1 / ERRORS)
    assert_proportional(weights("dws"), (ERRORS.argsort().argsort() < 2) / ERRORS)
    assert_proportional(weights("inverse"), 1 / ERRORS)
    assert_proportional(weights(Inverse(power=2)), 1 / ERRORS**2)


def test_local_stacking():
    expected = []
    for distances, near in zip(np.sort(DISTANCES)[:, :40], NEAREST[:, :40], strict=True):
        kernel = 1 - (distances / (1.001 * distances[-1])) ** 2

        def loss(w, near=near, kernel=kernel):
            squares = (RESIDUALS @ w) ** 2
            return 0.7 * np.average(squares[near], weights=kernel) + 0.3 * squares.mean()

        total = {"type": "eq", "fun": lambda w: w.sum() - 1}
        expected.append(minimize(loss, [0.25] * 4, bounds=[(0, 1)] * 4, constraints=total).x)
    assert_proportional(weights("local_stacking"), expected, atol=3e-3)


def test_area_specialization():
    expected = np.zeros((10, 4))
    for row, voters in enumerate(NEAREST[:, :7]):
        for voter in voters:
            best = abs(RESIDUALS[voter]).argmin()
            gap = (Y[voter] - GIVEN[NEW][row, best]) / Y[OLD].std()
            expected[row, best] += np.exp(-(gap**2) / 2)
    assert_proportional(weights("area_specialization"), expected)


@pytest.mark.filterwarnings("ignore:Members gave NaN")
@pytest.mark.parametrize("members", [1, 2, 3, 4, 7])
def test_median_with_ties_and_failed_members(members):
    random = np.random.default_rng(members)
    given = Y[:, None] + random.normal(size=(130, members))
    given[::2] = given[::2].round()
    given[:, 1:][random.random((130, members - 1)) < 0.3] = np.nan
    predictions = fit("median", given).predict(np.hstack([given, X]))
    np.testing.assert_allclose(predictions, np.nanmedian(given, axis=1), atol=1e-12)


class Fixed(BaseEstimator):
    def __init__(self, values):
        self.values = values

    def fit(self, reference):
        return self

    def estimate(self, rows):
        return np.tile(self.values, (len(rows), 1))


@pytest.mark.parametrize(
    ("rule", "scores", "expected"),
    [
        ("softmax", [2, 3, 4, 2], softmax(-np.array([2, 3, 4, 2]) / (0.25 * 2))),
        (Softmax(3), [2, 3, 4, 2], softmax(-np.array([2, 3, 4, 2]) / (3 * 2))),
        ("inverse", [1, np.nan, 3, np.inf], [1, 1 / 2, 1 / 3, 0]),
        *[
            (rule, scores, expected)
            for rule in ("inverse", "softmax")
            for scores, expected in [
                ([0, 0, 1, 2], [1, 1, 0, 0]),
                ([-1, -3, 0, 2], [0, 1, 0, 0]),
                ([0] * 4, [1] * 4),
                ([np.nan] * 4, [1] * 4),
                ([np.inf] * 4, [1] * 4),
            ]
        ],
    ],
)
def test_score_rules(rule, scores, expected):
    assert_proportional(weights(rule, reliability=[Fixed(scores)]), np.tile(expected, (10, 1)))


def test_several_estimators_count_equally_whatever_their_units():
    pair = [Fixed([1, 1, 1, 1]), Fixed([1e9, 1e9, 2e9, 2e9])]
    assert_proportional(weights("inverse", reliability=pair), np.tile([7, 7, 5, 5], (10, 1)))


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("rule", RULES[2:])
def test_a_hopeless_member_gets_no_weight(rule, noise):
    given = Y[:, None] + [0, 100] + noise * np.random.default_rng(0).normal(size=(130, 2))
    assert weights(rule, given)[:, 0].min() > 0.99


@pytest.mark.parametrize("rule", RULES)
def test_units_do_not_matter(rule):
    expected = weights(rule)
    for scale, shift in ((1e-9, 0), (1e9, 0), (1, 1e6)):
        actual = weights(rule, GIVEN * scale + shift, Y * scale + shift)
        np.testing.assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize("rule", RULES)
def test_awkward_input(rule):
    far = np.vstack([X[OLD], X[NEW] + 1e6])
    for options in (
        {"given": np.column_stack([Y, Y])},
        {"given": GIVEN[:, :1]},
        {"given": GIVEN * 0, "y": Y * 0},
        {"features": X * 0},
        {"rows": slice(10)},
        {"features": far, "given": GIVEN + far[:, :1] - X[:, :1]},
    ):
        shares = weights(rule, **options)
        assert shares.min() >= 0
        np.testing.assert_allclose(shares.sum(axis=1), 1)


@pytest.mark.parametrize("rule", LOCAL)
def test_sample_weights_decide_between_members(rule):
    heavy = np.arange(130) % 3 > 0
    given = Y[:, None] + np.column_stack([~heavy * 9.0, heavy * 1.0])
    shares = weights(rule, given, sample_weight=np.where(heavy, 1, 1e-30)[OLD])
    assert shares[:, 0].min() > 0.99


@pytest.mark.parametrize("rule", RULES)
def test_no_gain_is_claimed_on_noise(rule):
    random = np.random.default_rng(1)
    model = Combiner(["ridge", "knn", "tree"], rule=rule, random_state=0)
    model.fit(random.normal(size=(400, 3)), random.normal(size=400))
    assert not model.leaderboard().loc["combination", "locality_helped"]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (Inverse(0), "power"),
        (Softmax(-1), "temperature"),
        (DynamicWeighting(0), "k == 0, must be >= 1"),
        (LocalStacking(shrinkage=2), "shrinkage"),
        (AreaSpecialization(width=0), "width"),
    ],
)
def test_bad_settings_are_refused(rule, message):
    with pytest.raises(ValueError, match=message):
        fit(rule)


def test_a_score_rule_needs_scores():
    with pytest.raises(ValueError, match="at least one estimator"):
        fit("inverse", reliability=[])
