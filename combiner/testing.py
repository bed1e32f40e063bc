"""Checks that plugin authors run in their own tests.

Each takes a plugin's name or an instance, and raises `AssertionError` if the plugin fails. All but
`check_adapter` run it inside a real `Combiner`, on small simulated tables.
"""

import pickle
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import BayesianRidge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

from combiner.abilities import EstimatorAbilities, RuleAbilities
from combiner.engine.estimator import Combiner
from combiner.engine.prediction import Prediction
from combiner.engine.specs import build, make_loss
from combiner.typing import Array, Table

__all__ = [
    "check_adapter",
    "check_loss",
    "check_model",
    "check_reliability_estimator",
    "check_rule",
]

TRAINING_ROWS = 80
LEAK_ROWS, NUDGINGS, NUDGE, LEAK_Z_SCORE = 400, 16, 1.0, 4.0


def check_model(model: Any) -> None:
    """Check that a model serves as a member: finite, repeatable, and better than the mean."""
    for name, X, y in _tables():
        combiner = Combiner([model], rule="mean", reliability=[], cv=3, random_state=0)
        predictions = _check(combiner, Combiner.predict, name, X, y)
        _require(np.isfinite(predictions).all(), f"On {name}, some predictions are not finite.")
        if name == "plain numbers":
            error = np.mean((predictions - y[TRAINING_ROWS:]) ** 2)
            _require(error < y.var(), "The model is no better than the mean on a simple table.")


def check_reliability_estimator(estimator: Any) -> None:
    """Check that the scores are repeatable, survive awkward tables, and leak no target."""
    for name, X, y in _tables():
        combiner = Combiner(_members(), reliability=[estimator], rule="mean", cv=3, random_state=0)
        scores = _check(combiner, Combiner.predict_reliability, name, X, y)
        _require(not np.isinf(scores).any(), f"On {name}, some scores are infinite.")
        _require(not np.isnan(scores).all(), f"On {name}, every score is NaN.")
    instance = build("reliability", estimator, ("fit", "estimate"))
    if EstimatorAbilities.of(instance).held_out_scores:
        combiner = Combiner(_steady_members(), reliability=[("it", estimator)], rule="mean")
        _check_shortcut("held_out_scores", combiner, lambda record: record.scores.readings["it"])


def check_rule(rule: Any) -> None:
    """Check that the weights are repeatable shares, free of y's units, that leak no target."""
    for name, X, y in _tables():
        combiner = Combiner(_members(), rule=rule, cv=3, random_state=0)
        weights = _check(combiner, Combiner.predict_weights, name, X, y)
        if name == "plain numbers":
            rescaled = clone(combiner).fit(X[:TRAINING_ROWS], 1024 * y[:TRAINING_ROWS])
            message = "The weights change with the units of y."
            other = rescaled.predict_weights(X[TRAINING_ROWS:])
            assert_allclose(other, weights, atol=0.01, err_msg=message)
    if RuleAbilities.of(build("rule", rule, ("fit", "weights"))).held_out_weights:
        combiner = Combiner(_steady_members(), rule=rule, correct_bias=False)
        _check_shortcut("held_out_weights", combiner, lambda record: record.weights)


def check_loss(loss: Any) -> None:
    """Check that the loss scores each row alone, is least at the target, and steers a fit."""
    function, random = make_loss(loss), np.random.default_rng(0)
    X = random.normal(size=(2000, 3))
    y = 0.5 * np.exp(0.2 * X[:, 0] + random.normal(0, 0.1, len(X)))
    y = y.clip(0.05, 0.95)  # Positive shares, which hardly any loss refuses.
    guesses = random.permutation(y)
    values = function(y, guesses)
    _require(np.isfinite(values).all(), "Some losses are not finite, on targets between 0 and 1.")
    _require(
        np.allclose(function(y[:9], guesses[:9]), values[:9]), "A row's loss depends on others."
    )
    exact, halfway = function(y, y), function(y, (y + guesses) / 2)
    _require(
        np.all((exact <= halfway + 1e-12) & (halfway <= values + 1e-12)) and np.any(exact < values),
        "The loss must grow as the prediction leaves the target. Negate a score that is maximised.",
    )
    if function.is_squared:
        assert_allclose(values, (y - guesses) ** 2, err_msg="is_squared_error is not true of it.")
    model = Combiner(_members(), loss=loss, cv=3, random_state=0).fit(X[:400], y[:400])
    with warnings.catch_warnings(action="ignore"):
        fitted = function(y[400:], model.predict(X[400:])).mean()
    constant = function(y[400:], np.quantile(y, np.linspace(0, 1, 21))[:, None]).mean(axis=1).min()
    _require(fitted < constant, "A fit under the loss is no better than the best constant.")


def check_adapter(adapter: Any, model: Any, X: Table, y: Array) -> None:
    """Check an adapter with a model that it accepts, and rows that the model can take."""
    adapter = build("adapter", adapter, ("accepts", "wrap"))
    _require(adapter.accepts(model), "The adapter does not accept the model.")
    _require(not adapter.accepts(object()), "The adapter accepts anything, even object().")
    member = adapter.wrap(model)
    if member.column is not None:
        return
    fitted = member.refit(X, y) if member.trainable else member
    predictions = fitted.checked_predict(X)
    _require(np.isfinite(predictions).all(), "Some predictions are not finite.")
    if member.trainable:
        member.refit(X, np.asarray(y)[::-1])
        assert_allclose(fitted.checked_predict(X), predictions, err_msg="A refit changed another.")


def _check(
    combiner: Combiner, method: Callable[[Combiner, Table], Any], name: str, X: Table, y: Array
) -> Array:
    """Fit on one table, check what holds for every kind of plugin, and return the output."""

    def output(model: Combiner, rows: Table) -> Array:
        return np.asarray(method(model, rows), dtype=float)

    training, fresh = (X[:TRAINING_ROWS], y[:TRAINING_ROWS]), X[TRAINING_ROWS:]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        result = output(combiner.fit(*training), fresh)
        others = {
            "the same seed gives another result": output(clone(combiner).fit(*training), fresh),
            "pickling changes the result": output(pickle.loads(pickle.dumps(combiner)), fresh),
            "a row's result depends on the other rows": np.concatenate(
                [output(combiner, fresh[:1]), output(combiner, fresh[1:][::-1])[::-1]]
            ),
        }
    for fault, other in others.items():
        assert_allclose(other, result, rtol=1e-5, atol=1e-8, err_msg=f"On {name}, {fault}.")
    return result


def _check_shortcut(method: str, combiner: Combiner, read: Callable[[Prediction], Array]) -> None:
    """Nudge some targets up or down at random, and see whether those rows' own values follow.

    An honest value may move, since the other rows' targets did, but not with its own row's nudge.
    """
    random = np.random.default_rng(0)
    X, y = random.normal(size=(LEAK_ROWS, 3)), random.normal(size=LEAK_ROWS)

    def held_out(targets: Array) -> tuple[Array, Array]:
        with warnings.catch_warnings(action="ignore"):
            chain = combiner.set_params(cv=3, random_state=0).fit(X, targets).chain_
        order = np.argsort(chain.evidence_.positions)
        return read(chain.held_out_)[order], chain.evidence_.reference.predictions[order]

    before, predictions = held_out(y)
    # A leak may follow the target, a member's error, or the pull of a member on the blend.
    offsets = predictions - predictions.mean(axis=1, keepdims=True)
    directions = np.sign([np.ones(before.shape), y[:, None] - predictions, offsets])
    agreements = []
    for nudged in np.split(random.permutation(LEAK_ROWS), NUDGINGS):
        nudge = np.zeros(LEAK_ROWS)
        nudge[nudged] = random.choice([-NUDGE, NUDGE], len(nudged))
        moves = np.nan_to_num(np.sign(held_out(y + nudge)[0] - before))
        agreements.append((directions * moves * nudge[:, None])[:, nudged].sum(axis=2))
    by_row = np.hstack(agreements)
    z_scores = np.abs(by_row.sum(axis=1)) / np.sqrt((by_row**2).sum(axis=1) + 1e-12)
    _require(
        z_scores.max() < LEAK_Z_SCORE,
        f"{method} reads a row's own target: it followed random changes to those targets by "
        f"{z_scores.max():.1f} standard errors. Judge each row with something fitted without it, "
        "as reference.cross_fit does, or leave that method out.",
    )


def _require(condition: Any, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def _members() -> list[Any]:
    return [BayesianRidge(), DecisionTreeRegressor(min_samples_leaf=5)]


def _steady_members() -> list[Any]:
    """A tree would change all its predictions for one nudge, and drown a small leak."""
    return [BayesianRidge(), KNeighborsRegressor(30)]


def _tables() -> Iterator[tuple[str, Table, Array]]:
    random = np.random.default_rng(0)
    X = random.normal(size=(TRAINING_ROWS + 12, 3))
    y = 2 * X[:, 0] + np.abs(X[:, 1]) + random.normal(0, 0.2, len(X))
    yield "plain numbers", X, y
    mixed = pd.DataFrame({"size": X[:, 0], "gappy": np.where(X[:, 2] > 1, np.nan, X[:, 1])})
    yield "text and gaps", mixed.assign(kind=np.where(X[:, 2] > 0, "a", "b")), y
    repeated = np.arange(len(X)) % 20
    yield "duplicated rows", X[repeated], y[repeated]
    yield "a constant target", X, np.full(len(X), 5.0)
