import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from combiner.kernels.online import recent_means
from combiner.kernels.online.aggregation import EWA, MLpol
from combiner.kernels.online.recent_means import RecentMeans
from combiner.kernels.online.regression import ForgettingRidge, Shrinkage
from combiner.kernels.online.tracker import Advice, Tracker
from combiner.kernels.ranks import conformal_quantile

FIRST = 5


def stream(steps=60, rows=8, members=3, seed=0):
    """Features, predictions and targets, by step. The members are unbiased and equally good."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(steps, rows, 2))
    truth = 3 * X[..., 1]
    P = truth[..., None] + 0.5 * random.normal(size=(steps, rows, members))
    return X, P, truth + random.normal(size=(steps, rows))


def started(X, P, y, first=FIRST):
    steps = np.repeat(np.arange(first), y.shape[1])
    return Tracker().start(*(np.concatenate(part[:first]) for part in (X, P, y)), steps)


def follow(X, P, y, usable=None, slow=None, first=FIRST):
    """Return the tracker, then weights, values, scales and scores for the steps after `first`."""
    tracker, forecasts, scores = started(X, P, y, first), [], []
    usable = np.ones(P.shape, bool) if usable is None else usable
    for t in range(first, len(y)):
        scores.append(np.sort(np.abs(tracker.residuals(without=[]))) * tracker.widening)
        value = None if slow is None else slow[t]
        made = tracker.update(Advice(X[t], P[t], usable[t], None, value), y[t], 1)
        forecasts.append((made.weights, made.value, made.scale))
    return tracker, *map(np.array, zip(*forecasts, strict=True)), scores


def ask(tracker, X, P, ahead=1):
    return tracker.predict(Advice(X, P, np.ones(P.shape, bool)), ahead)


def rmse(errors):
    return np.sqrt(np.mean(errors**2))


def sleepy(shape):
    usable = np.random.default_rng(1).random(shape) < 0.7
    usable[..., 0] |= ~usable.any(axis=-1)
    return usable


def test_mlpol_equals_the_literal_rule_with_sleeping_experts():
    _, P, y = stream(20, 4)
    rule, regret, squares, largest = MLpol(3), np.zeros(3), np.zeros(3), 0.0

    def weights(awake):
        shares = [
            regret[k] / (squares[k] + largest) if awake[k] and regret[k] > 0 else 0
            for k in range(3)
        ]
        return np.divide(shares, sum(shares)) if any(shares) else awake / awake.sum()

    for advice, usable, targets in zip(P, sleepy(P.shape), y, strict=True):
        assert_allclose(rule.weights(usable), [weights(row) for row in usable], atol=1e-12)
        rule.update(np.where(usable, advice, np.nan), usable, targets)
        for row, awake, target in zip(advice, usable, targets, strict=True):
            blend = weights(awake) @ row
            for k in np.flatnonzero(awake):
                gain = 2 * (blend - target) * (blend - row[k])
                regret[k] += gain
                squares[k] += gain**2
                largest = max(largest, gain**2)


@pytest.mark.parametrize("half_life", [np.inf, 5.0])
def test_ewa_equals_the_literal_rule_with_sleeping_experts(half_life):
    _, P, y = stream(20, 4)
    rule, past = EWA(3, half_life), np.zeros((0, 3))
    for advice, usable, targets in zip(P, sleepy(P.shape), y, strict=True):
        discount = 0.5 ** (np.arange(len(past))[::-1] / half_life)
        rate = np.sqrt(2 * np.log(3) / (discount @ np.max(past**2, axis=1))) if len(past) else 0
        weights = usable * np.exp(rate * discount @ past)
        weights /= weights.sum(axis=1, keepdims=True)
        assert_allclose(rule.weights(usable), weights)
        rule.update(np.where(usable, advice, np.nan), usable, targets)
        blend = np.sum(weights * advice, axis=1, keepdims=True)
        gains = usable * 2 * (blend - targets[:, None]) * (blend - advice)
        past = np.vstack([past, gains.sum(axis=0)])


def test_forgetting_ridge_equals_weighted_ridge_regression():
    X, _, y = stream(10, 4)
    times, units = np.cumsum(np.arange(10) % 3 + 1), np.array([1.0, 2.0])
    ridge = ForgettingRidge(2, (3.0, 50.0), (0.5, 5.0))
    for design, targets, elapsed in zip(X, y, np.diff(times, prepend=0), strict=True):
        ridge.update(design, targets, elapsed, units)
    A, expected = np.concatenate(X), []
    for half_life in (3, 50):
        weighted = A.T * np.repeat(0.5 ** ((times[-1] - times) / half_life), 4)
        for penalty in (0.5, 5):
            system = weighted @ A + penalty * np.sqrt(4) * np.diag(units**2)
            expected.append(np.linalg.solve(system, weighted @ y.ravel()))
    assert_allclose(ridge.coefficients, expected, rtol=1e-6)


@pytest.mark.parametrize(("slope", "share"), [(-1, 0), (0, 0), (0.5, 0.5), (2, 1)])
def test_shrinkage_finds_the_share_of_a_move_that_pays(slope, share):
    shrinkage = Shrinkage()
    for move, noise in np.random.default_rng(0).normal(size=(200, 2, 20)):
        shrinkage.update(np.zeros(20), move, slope * move + noise)
    assert shrinkage.share == pytest.approx(share, abs=0.05)


@pytest.mark.parametrize("n_trees", [0, 3])
def test_recent_means_equal_literal_fading_means_in_each_leaf(n_trees):
    X, P, _ = stream(20)
    means, times = RecentMeans(3, (2.0, 9.0), n_trees=n_trees), np.cumsum(np.arange(20) % 2 + 1)
    for inputs, values, elapsed in zip(X, P, np.diff(times, prepend=0), strict=True):
        means.update(inputs, values, elapsed)
    weights = 0.5 ** (np.repeat(times[-1] - times, 8) / np.array([[2], [9]]))
    leaves = means._leaves(np.concatenate(X))
    for row, found in enumerate(means.means(X[0], default=7.0)):
        near = [weights * (tree == tree[row]) for tree in leaves]
        each = [(w @ np.concatenate(P) + 0.5 * 7) / (w.sum(1, keepdims=True) + 0.5) for w in near]
        assert_allclose(found, np.mean(each, axis=0))


def test_recent_means_tell_series_apart_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(recent_means, "WINDOW", 300)
    random = np.random.default_rng(0)
    means, bias = RecentMeans(1, (5.0,), min_leaf=None, prior=0.01), random.normal(size=(12, 1))
    for _ in range(80):
        inputs = np.column_stack([np.eye(12), np.full(12, random.normal())])
        means.update(inputs, bias)
    assert_allclose(means.means(inputs)[:, 0], bias, atol=0.02)
    assert len(means.inputs) == len(means.values) == len(means.ages) == 300


def test_later_targets_change_no_earlier_prediction():
    X, P, y = stream()
    changed = y + 5 * (np.arange(60) >= 40)[:, None]
    before, after = follow(X, P, y), follow(X, P, changed)
    for ours, theirs in zip(before[1:], after[1:], strict=True):
        for t in range(41 - FIRST):
            assert_array_equal(ours[t], theirs[t])
    assert not np.allclose(before[2][-1], after[2][-1])


def test_predict_changes_nothing_treats_rows_alone_and_equals_what_update_returns():
    X, P, y = stream()
    tracker = follow(X[:-1], P[:-1], y[:-1] + X[:-1, :, 0])[0]
    state, ahead = pickle.dumps(tracker), np.arange(1, 9)
    together = ask(tracker, X[-1], P[-1], ahead)
    for row in range(8):
        alone = ask(tracker, X[-1, [row]], P[-1, [row]], ahead[[row]])
        for part, whole in zip(alone, together, strict=True):
            assert_allclose(part[0], whole[row])
    assert pickle.dumps(tracker) == state
    expected = ask(tracker, X[-1], P[-1], 3)
    for twin in (copy.deepcopy(tracker), pickle.loads(state)):
        given = twin.update(Advice(X[-1], P[-1], np.ones((8, 3), bool)), y[-1], 3)
        for part, wanted in zip(given, expected, strict=True):
            assert_array_equal(part, wanted)


@pytest.mark.parametrize(("factor", "shift"), [(1e-9, 0), (1e9, 0), (1.8, 320)])
def test_results_do_not_depend_on_the_units(factor, shift):
    X, P, y = stream()
    y = y + X[..., 0]
    _, weights, value, scale, _ = follow(X, P, y)
    other = follow(X, factor * P + shift, factor * y + shift)
    assert_allclose(other[1], weights, atol=1e-6)
    assert_allclose((other[2] - shift) / factor, value, atol=1e-6)
    assert_allclose(other[3] / factor, scale, atol=1e-6)


def test_pure_noise_gives_no_gain_and_the_stated_coverage():
    X, P, _ = stream(300)
    y = P.mean(axis=2) + np.random.default_rng(1).normal(size=(300, 8))
    _, _, value, scale, scores = follow(X, P, y)
    errors = np.abs(y[FIRST:] - value)
    assert 0.998 < rmse(errors) / rmse((y - P.mean(axis=2))[FIRST:]) < 1.02
    assert scale.mean() == pytest.approx(errors.mean(), rel=0.05)
    for level in (0.5, 0.9):
        reach = np.array([conformal_quantile(step, level) for step in scores])
        assert np.mean(errors <= reach[:, None] * scale) == pytest.approx(level, abs=0.025)


def test_weights_follow_a_regime_that_switches_in_one_region():
    X, _, y = stream(160, 20)
    switched = (X[..., 0] > 0) & (np.arange(160) >= 100)[:, None]
    sizes = np.where(switched[..., None], [2, 0.2], [0.2, 2])
    P = y[..., None] + sizes * np.random.default_rng(1).normal(size=sizes.shape)
    _, weights, value, _, _ = follow(X, P, y)
    late, first = switched[-30:], weights[-30:, :, 0]
    assert first[late].mean() < 0.3
    assert first[~late].mean() > 0.7
    assert rmse((value - y[FIRST:])[-30:]) < 0.6  # constant weights give 1


def test_a_bias_in_one_region_is_corrected_there_and_fades_far_ahead():
    X, P, y = stream(160, 20)
    y[140:] += 4 * (X[140:, :, 0] > 0)
    tracker = follow(X, P, y)[0]
    rows, members = np.array([[1.0, 0], [-1, 0]]), np.zeros((2, 3))
    soon, far = ask(tracker, rows, members), ask(tracker, rows, members, 1000)
    assert_allclose(soon.value, [4, 0], atol=0.8)
    assert far.value[0] < 1.5
    assert np.all(far.scale > soon.scale)


def test_members_may_come_and_go():
    X, P, y = stream()
    usable = sleepy(P.shape)
    usable[:30, :, 2] = False
    usable[..., 0] |= ~usable.any(axis=-1)
    P = np.where(usable, P, np.nanmedian(np.where(usable, P, np.nan), axis=2, keepdims=True))
    _, weights, value, _, _ = follow(X, P, y, usable)
    assert weights.min() >= 0
    assert not weights[~usable[FIRST:]].any()
    assert_allclose(weights.sum(axis=2), 1)
    assert rmse(value - y[FIRST:]) < 1.2


def test_a_slow_learner_is_followed_only_if_it_helps():
    X, P, y = stream()
    assert rmse((follow(X, P, y, slow=y)[2] - y[FIRST:])[20:]) < 0.2
    assert rmse((follow(X, P, y, slow=-P[..., 0])[2] - y[FIRST:])[20:]) < 1.15


@pytest.mark.parametrize("wild", ["target", "member"])
def test_one_wild_value_is_soon_forgotten(wild):
    X, P, y = stream(100)
    y += 2
    (y if wild == "target" else P[..., 0])[50, 0] = 1e9
    _, _, value, scale, _ = follow(X, P, y)
    assert rmse((value - y[FIRST:])[-40:]) < 1.2
    assert scale[-40:].mean() < 1.1


@pytest.mark.parametrize(
    ("rows", "members", "features", "constant"),
    [(1, 1, 2, None), (1, 3, 0, None), (300, 2, 2, None), (3, 2, 2, 0.0), (3, 3, 2, 0.1)],
)
def test_awkward_streams_give_finite_answers(rows, members, features, constant):
    X, P, y = stream(15, rows, members)
    if constant is not None:
        P[:], y[:] = constant, constant
    _, weights, value, scale, _ = follow(X[..., :features], P, y, first=1)
    assert_allclose(weights.sum(axis=2), 1)
    assert np.isfinite([value, scale]).all()
    assert scale.min() > 0
    if constant is not None:
        assert_allclose(value, constant, atol=1e-12)
