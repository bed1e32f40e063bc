"""The built-in plugins pass the conformance checks, and faulty ones do not."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge

from combiner import Column, testing
from combiner.registry import plugins

# These refit the members hundreds of times, or train slowly.
SLOW = {
    "sevar",
    "sebias",
    "bagv",
    "lcv",
    "mlp",
    "boosting",
    "forest",
    "catboost",
    "xgboost",
    "game",
}


def built_in(kind):
    names = [e.plugin.name for e in plugins().entries if (e.kind, e.provider) == (kind, "combiner")]
    return [pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW)) for name in names]


@pytest.mark.parametrize("name", built_in("model"))
def test_models(name):
    testing.check_model(name)


@pytest.mark.parametrize("name", built_in("reliability"))
def test_reliability_estimators(name):
    testing.check_reliability_estimator(name)


@pytest.mark.parametrize("name", built_in("rule"))
def test_rules(name):
    testing.check_rule(name)


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("sklearn", Ridge()),
        ("object", Ridge()),
        ("function", lambda X: X[:, 0]),
        ("column", Column(0)),
    ],
)
def test_adapters(name, model, curve):
    testing.check_adapter(name, model, *curve[:2])


class Faulty(BaseEstimator):
    def __init__(self, output):
        self.output = output

    def fit(self, *_):
        return self

    def estimate(self, rows, scores=None):
        return self.output(rows.predictions)

    weights = estimate


def centred(predictions):
    return predictions - predictions.mean()


def overwrites(predictions):
    predictions -= 1
    return predictions


def in_units(predictions):
    return 1 + np.abs(predictions) * [1, 0]


@pytest.mark.parametrize(
    ("check", "plugin", "message"),
    [
        (testing.check_reliability_estimator, Faulty(centred), "depends on the other rows"),
        (testing.check_reliability_estimator, Faulty(np.transpose), "returned shape"),
        (testing.check_reliability_estimator, Faulty(overwrites), "read-only"),
        (testing.check_rule, Faulty(np.negative), "negative"),
        (testing.check_rule, Faulty(in_units), "units of y"),
        (testing.check_model, DummyRegressor(strategy="constant", constant=9), "no better"),
    ],
)
def test_faults_are_found(check, plugin, message):
    with pytest.raises((AssertionError, ValueError), match=message):
        check(plugin)


class Peeking(BaseEstimator):
    """Honest on new rows, with a shortcut that reads the reference rows' own targets."""

    def __init__(self, peek):
        self.peek = peek

    def fit(self, *_):
        return self

    def estimate(self, rows, scores=None):
        return np.ones(rows.predictions.shape)

    def held_out_scores(self, reference, scores=None):
        return self.peek(reference)

    weights, held_out_weights = estimate, held_out_scores


def true_errors(reference):
    return np.abs(reference.residuals)


def errors_nearby_and_own(reference):
    nearest = reference.rows.neighbours(reference.index(), 30)[1]
    return true_errors(reference)[nearest].mean(axis=1)


def distance_from_nearby_targets_and_own(reference):
    nearest = reference.rows.neighbours(reference.index(), 10)[1]
    return reference.y[nearest].mean(axis=1, keepdims=True) - reference.predictions


def the_best_member(reference):
    return np.eye(2)[true_errors(reference).argmin(axis=1)]


def inverse_errors_nearby_and_own(reference):
    return 1 / (errors_nearby_and_own(reference) + 1e-9 * reference.scale)


@pytest.mark.parametrize(
    ("check", "peek"),
    [
        (testing.check_reliability_estimator, true_errors),
        (testing.check_reliability_estimator, errors_nearby_and_own),
        (testing.check_reliability_estimator, distance_from_nearby_targets_and_own),
        (testing.check_rule, the_best_member),
        (testing.check_rule, inverse_errors_nearby_and_own),
    ],
)
def test_a_shortcut_that_reads_a_rows_own_target_is_found(check, peek):
    with pytest.raises(AssertionError, match="reads a row's own target"):
        check(Peeking(peek))
