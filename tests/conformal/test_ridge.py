from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge

from combiner.conformal import RidgeConformalRegressor

MODES = [
    {"deleted": deleted, "two_tailed": two_tailed, "fit_intercept": intercept}
    for deleted in (False, True)
    for two_tailed in (False, True)
    for intercept in (False, True)
]
modes = pytest.mark.parametrize("mode", MODES, ids=lambda mode: "+".join(filter(mode.get, mode)))


def solve(matrix, right):
    """Gauss-Jordan elimination, which keeps fractions exact."""
    table = np.column_stack([matrix, right])
    for i in range(len(table)):
        table[i] = table[i] / table[i, i]
        others = np.arange(len(table)) != i
        table[others] -= np.outer(table[others, i], table[i])
    return table[:, len(table) :]


def refitted_p(model, X, y, x, candidates, tau=None, number=float):
    """The p-values by their definition: refit with each candidate, score every row, count."""
    convert = np.vectorize(number, otypes=[float if number is float else object])
    design, penalty = np.vstack([X, x]), [model.alpha] * X.shape[1]
    if model.fit_intercept:
        design, penalty = np.column_stack([design, np.ones(len(design))]), [*penalty, 0.0]
    design, penalty = convert(design), convert(np.diag(penalty))
    targets = convert(np.vstack([np.tile(y[:, None], len(candidates)), candidates]))

    def coef(rows):
        return solve(design[rows].T @ design[rows] + penalty, design[rows].T @ targets[rows])

    rows = np.arange(len(design))
    if model.deleted:
        scores = np.array([targets[i] - design[i] @ coef(rows != i) for i in rows])
    else:
        scores = targets - design @ coef(rows)

    def tail(scores, tie):
        return (scores > scores[-1]).mean(axis=0) + tie * (scores == scores[-1]).mean(axis=0)

    upper, lower = (1, 1) if tau is None else (tau, 1 - tau)
    if model.two_tailed:
        return np.minimum(1, 2 * np.minimum(tail(scores, upper), tail(-scores, lower)))
    return tail(abs(scores), upper)


def holds(pieces, candidates):
    return ((pieces[:, :1] <= candidates) & (candidates <= pieces[:, 1:])).any(axis=0)


def p_of(model, x, candidates, tau=None):
    return model.p_value(np.tile(x, (len(candidates), 1)), candidates, tau=tau)


@modes
def test_sets_and_p_values_equal_refitting(mode):
    rng = np.random.default_rng(0)
    disconnected = unbounded = 0
    for trial in range(60):
        n, d = rng.integers(6, 22), rng.integers(1, 16)
        X, y = rng.standard_t(2, size=(n, d)), rng.normal(size=n)
        x, tau = 3 * rng.standard_t(2, size=(1, d)), rng.random() if trial % 2 else None
        model = RidgeConformalRegressor(10 ** rng.uniform(-2, 1), **mode).fit(X, y)
        pieces = model.predict_set(x, 0.6, tau=tau)[0]
        ends = pieces[np.isfinite(pieces)]
        beside = np.outer(ends, [1 - 1e-5, 1 + 1e-5]).ravel()
        candidates = np.concatenate([beside, 10 * rng.standard_cauchy(200), [-1e7, 1e7]])

        expected = refitted_p(model, X, y, x, candidates, tau)
        assert_allclose(p_of(model, x, candidates, tau), expected, atol=1e-12)
        assert_array_equal(holds(pieces, candidates), expected > 0.4 + 1e-12)
        assert (np.diff(pieces.ravel()) > 0).all()
        hull = pieces.ravel()[[0, -1]] if len(pieces) else [np.nan, np.nan]
        assert_array_equal(model.predict_interval(x, 0.6, tau=tau)[0], hull)
        disconnected += len(pieces) > 1
        unbounded += np.isinf(pieces).any()
    if not mode["deleted"]:
        assert disconnected > 0
        assert unbounded > 0


@modes
@pytest.mark.filterwarnings("ignore:The answer is unbounded")
def test_ties_equal_exact_arithmetic(mode):
    rng = np.random.default_rng(1)
    candidates = np.arange(-3, 5.5, 0.5)
    for _ in range(25):
        n, d = rng.integers(1, 9), rng.integers(1, 3)
        X, y = rng.integers(-1, 2, (n, d)) * 1.0, rng.integers(0, 3, n) * 1.0
        x = rng.integers(-3, 4, (1, d)) * 1.0 if rng.random() < 0.5 else X[:1]
        model = RidgeConformalRegressor(**mode).fit(X, y)
        expected = refitted_p(model, X, y, x, candidates, number=Fraction)
        assert_allclose(p_of(model, x, candidates), expected)
        for level in (0.25, 0.5, 0.75):
            inside = holds(model.predict_set(x, level)[0], candidates)
            assert_array_equal(inside, expected > 1 - level + 1e-12)
        smoothed = refitted_p(model, X, y, x, candidates, 0.3, number=Fraction)
        assert_allclose(p_of(model, x, candidates, 0.3), smoothed)
        assert holds(model.predict_set(x, 0.5, tau=0.3)[0], candidates)[smoothed > 0.501].all()


@modes
@pytest.mark.parametrize("n_rows", [12, 60, 1500])
@pytest.mark.parametrize("smoothed", [False, True])
def test_a_batch_equals_its_rows_alone(mode, n_rows, smoothed):
    rng = np.random.default_rng(n_rows)
    X, queries = rng.standard_t(2, (n_rows, 5)), rng.standard_t(1.5, (100, 5))
    model = RidgeConformalRegressor(**mode).fit(X, X[:, 0] + rng.exponential(size=n_rows))
    tau = rng.random(100) if smoothed else [None] * 100
    alone = [
        model.predict_interval(x[None], 0.8, tau=t)[0] for x, t in zip(queries, tau, strict=True)
    ]
    together = model.predict_interval(queries, 0.8, tau=tau if smoothed else None)
    assert_allclose(together, alone, rtol=1e-8)


@modes
def test_updates_equal_one_fit(mode):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(300, 4)) * [1e-3, 1, 1, 1e4] + [0, 0, 50, 1e6]
    y = X[:, 1] + rng.normal(size=300)
    updated = RidgeConformalRegressor(**mode)
    for rows in np.split(np.arange(250), [1, 2, 3, 6, 100, *range(101, 250)]):
        updated.partial_fit(X[rows], y[rows])
    whole = RidgeConformalRegressor(**mode).fit(X[:250], y[:250])
    assert_allclose(updated.predict_interval(X[250:]), whole.predict_interval(X[250:]), atol=1e-8)


@modes
@pytest.mark.parametrize("smoothed", [False, True])
@pytest.mark.filterwarnings("ignore:The answer is unbounded")
def test_a_replay_equals_the_loop(mode, smoothed):
    rng = np.random.default_rng(3)
    X, y = rng.standard_t(1, (220, 3)).round(), rng.integers(4, size=220) * 1.0
    tau = rng.random(220) if smoothed else np.full(220, None)
    model, p, bounds = RidgeConformalRegressor(**mode).fit(X[:1], y[:1]), [], []
    for row in np.arange(1, 220)[:, None]:
        p.extend(model.p_value(X[row], y[row], tau=tau[row[0]]))
        bounds.extend(model.predict_interval(X[row], 0.7, tau=tau[row[0]]))
        model.partial_fit(X[row], y[row])
    replayed = model.fit(X[:1], y[:1]).replay(X[1:], y[1:], 0.7, tau[1:] if smoothed else None)
    assert_allclose(replayed[0], p)
    assert_allclose(replayed[1], bounds, atol=1e-9)


@pytest.mark.parametrize("fit_intercept", [False, True])
def test_the_model_is_ridge(linear, fit_intercept):
    X, y = linear(50)
    ours = RidgeConformalRegressor(3.0, fit_intercept).fit(X + 2, y)
    theirs = Ridge(3.0, fit_intercept=fit_intercept).fit(X + 2, y)
    assert_allclose(ours.predict(X), theirs.predict(X))
    assert_allclose([*ours.coef_, ours.intercept_], [*theirs.coef_, theirs.intercept_])


def test_a_constant_target_gives_a_point_or_nothing(linear):
    X, _ = linear(30)
    model = RidgeConformalRegressor().fit(X, np.full(30, 0.1))
    lower, upper = model.predict_interval(X).T
    assert ((lower <= 0.1) & (upper >= 0.1) & (upper - lower < 1e-12)).all()
    assert [len(pieces) for pieces in model.predict_set(X[:2], tau=[0.05, 0.5])] == [0, 1]


def test_two_tails_need_twice_the_rows(linear):
    X, y = linear(19)
    model = RidgeConformalRegressor(two_tailed=True)
    assert np.isfinite(model.fit(X, y).predict_interval(X[:1])).all()
    with pytest.warns(UserWarning, match="confidence_level=0.9 needs at least 19 training rows"):
        assert np.isinf(model.fit(X[1:], y[1:]).predict_interval(X[:1])).all()


def test_bad_input_is_refused(linear):
    X, y = linear(20)
    for params, message in [
        ({"alpha": -1}, "alpha must be"),
        ({"alpha": 0, "deleted": True}, "needs alpha > 0"),
        ({"alpha": 0}, "collinear.*Raise alpha"),
    ]:
        with pytest.raises(ValueError, match=message):
            RidgeConformalRegressor(**params).fit(np.hstack([X, X]), y)
    with pytest.raises(ValueError, match="the limit is 5,000"):
        RidgeConformalRegressor().fit(np.zeros((20, 5001)), y)
    model = RidgeConformalRegressor().fit(pd.DataFrame(X).add_prefix("x"), y)
    with pytest.raises(ValueError, match="same order"):
        model.predict_interval(pd.DataFrame(X).add_prefix("x").iloc[:, ::-1])
    with pytest.raises(ValueError, match="tau must hold"):
        model.fit(X, y).predict_interval(X, tau=[0.5, 0.5])
    with pytest.raises(ValueError, match="20 rows but y has 1"):
        model.p_value(X, [1.0])


@pytest.mark.extras
@pytest.mark.parametrize(("n_rows", "level"), [(40, 0.8), (200, 0.9), (1000, 0.95)])
def test_two_tails_equal_online_cp(linear, n_rows, level):
    from online_cp import ConformalRidgeRegressor

    X, y = linear(n_rows + 30)
    ours = RidgeConformalRegressor(0.5, False, two_tailed=True).fit(X[30:], y[30:])
    theirs = ConformalRidgeRegressor(a=0.5)
    theirs.learn_initial_training_set(X[30:], y[30:])
    sets = [theirs.predict(x, epsilon=1 - level) for x in X[:30]]
    assert_allclose(ours.predict_interval(X[:30], level), [(s.lower, s.upper) for s in sets])
    p = [theirs.compute_p_value(X[i], y[i], smoothed=False) for i in range(30)]
    assert_allclose(ours.p_value(X[:30], y[:30]), p)
