"""A layered network grown from unlike units, after the GAME models of FAKE-GAME.

The signals are the inputs and then the units' outputs, in order. A layer offers units of each
kind, on a few signals each, and keeps those that lower the error on held-out rows. It closes
with a linear unit over all signals, which later layers may read; the last one is the output.
"""

from collections.abc import Callable
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from combiner.typing import Array
from combiner_plugins.batches import blocks
from combiner_plugins.models.scaling import Scaling, compress

MAX_COLUMNS, MAX_LAYERS, MAX_CANDIDATES = 200, 100, 100
GROWTH_ROWS = 5000  # Of a longer table, a sample grows the network and all rows fit its output.
PATIENCE = 4
PENALTY = 0.3  # On a nonlinear unit's squared weights.
CONFIDENCE = 1.0  # Standard errors by which a unit, and a layer, must lower the held-out error.

# Each kind's transfer function, and its derivative given the argument and the value.
KINDS: dict[str, tuple[Callable[[Array], Array], Callable[[Array, Array], Array]]] = {
    "linear": (lambda u: u, lambda u, value: np.ones_like(u)),
    "polynomial": (lambda u: u, lambda u, value: np.ones_like(u)),
    "sigmoid": (np.tanh, lambda u, value: 1 - value**2),
    "gaussian": (lambda u: np.exp(-np.minimum(u**2, 30)), lambda u, value: -2 * u * value),
    "sine": (np.sin, lambda u, value: np.cos(u)),
    "exponential": (lambda u: np.exp(np.clip(u, -30, 3)), lambda u, value: value * (u < 3)),
}
Unit = dict[str, Any]


class GameRegressor(RegressorMixin, BaseEstimator):
    """A network of linear, polynomial, sigmoid, Gaussian, sine and exponential units.

    Parameters
    ----------
    max_layers : int, default=20
        At most 100. Growth stops sooner once four layers in a row keep no unit.
    n_candidates : int, default=8
        Units of each kind that a layer tries, at most 100. It keeps at most one of a kind.
    fan_in : int, default=4
        The signals that a nonlinear unit reads, at most 8.
    random_state : int or RandomState, optional

    Attributes
    ----------
    units_ : list of dict
        Each unit's `layer`, `kind`, `sources`, `weights` and output `limits`. A source counts the
        columns `scaling_.columns_` and then the units.
    """

    def __init__(
        self,
        max_layers: int = 20,
        *,
        n_candidates: int = 8,
        fan_in: int = 4,
        random_state: Any = None,
    ) -> None:
        self.max_layers = max_layers
        self.n_candidates = n_candidates
        self.fan_in = fan_in
        self.random_state = random_state

    def fit(self, X: Array, y: Array) -> Self:
        """Grow the network on finite numeric X of shape (n_rows, n_columns)."""
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        for name, most in (
            ("max_layers", MAX_LAYERS),
            ("n_candidates", MAX_CANDIDATES),
            ("fan_in", 8),
        ):
            check_scalar(getattr(self, name), name, Integral, min_val=1, max_val=most)
        self.scaling_ = Scaling(MAX_COLUMNS).fit(X, y)
        target, random = self.scaling_.target(y), check_random_state(self.random_state)
        sample = random.permutation(len(y))[:GROWTH_ROWS]
        self.units_ = self._grow(self._inputs(X[sample]), target[sample], random)
        signals = _signals(self._inputs(X), self.units_[:-1])
        self.units_[-1] = _linear_unit(signals, target, self.units_[-1]["layer"])
        return self

    def predict(self, X: Array) -> Array:
        """Return the last unit's output."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        outputs = [
            _signals(self._inputs(X[rows]), self.units_)[-1].copy() for rows in blocks(len(X))
        ]
        return self.scaling_.restore(np.concatenate(outputs))

    def _inputs(self, X: Array) -> Array:
        return compress(self.scaling_.scores(X), self.scaling_.knee_).T

    def _grow(self, inputs: Array, target: Array, random: np.random.RandomState) -> list[Unit]:
        cut = len(target) - len(target) // 4
        learn, held = slice(cut), slice(cut, None)
        units = [_linear_unit(inputs[:, learn], target[learn], 0)]
        signals = _signals(inputs, units)
        odds, failures = abs(inputs @ target) / len(target) + 0.1, 0
        for layer in range(1, self.max_layers + 1 if cut < len(target) else 0):
            residuals, kept = target - signals[-1], []
            # Inputs that have served are drawn more often, and so is the latest output.
            chances = np.append(2 * odds / odds.sum(), np.full(len(units), 0.5 / len(units)))
            chances[-1] += 0.3
            for kind in list(KINDS)[1:]:
                waits = random.exponential(size=(self.n_candidates, len(chances))) / chances
                sources = waits.argsort(axis=1)[:, : self.fan_in]
                terms = _terms(kind, signals[sources])
                weights = _train(kind, terms[..., learn], residuals[learn], random)
                outputs = _respond(kind, weights, terms)
                limits = np.stack([outputs[:, learn].min(axis=1), outputs[:, learn].max(axis=1)], 1)
                outputs = np.clip(outputs, limits[:, :1], limits[:, 1:])
                best = ((residuals - outputs)[:, held] ** 2).sum(axis=1).argmin()
                if _clearly_lower((residuals - outputs[best])[held], residuals[held]):
                    residuals = residuals - outputs[best]
                    odds[sources[best][sources[best] < len(odds)]] += 0.1
                    kept.append(_unit(layer, kind, sources[best], weights[best], limits[best]))
            failures += 1
            if kept:
                grown = _signals(signals, kept)
                kept.append(_linear_unit(grown[:, learn], target[learn], layer))
                grown = _signals(grown, kept[-1:])
                if _clearly_lower((target - grown[-1])[held], (target - signals[-1])[held]):
                    units, signals, failures = units + kept, grown, 0
            if failures == PATIENCE:
                break
        return units


def _clearly_lower(errors: Array, rivals: Array) -> bool:
    gains = rivals**2 - errors**2
    return bool(gains.mean() > CONFIDENCE * gains.std() / np.sqrt(len(gains)))


def _unit(layer: int, kind: str, sources: Array, weights: Array, limits: Array) -> Unit:
    return {"layer": layer, "kind": kind, "sources": sources, "weights": weights, "limits": limits}


def _terms(kind: str, signals: Array) -> Array:
    """Append a constant, and a polynomial's products, to signals of shape (..., fan_in, n_rows)."""
    parts = [signals, np.ones_like(signals[..., :1, :])]
    if kind == "polynomial":
        first, second = np.triu_indices(signals.shape[-2])
        parts.append(signals[..., first, :] * signals[..., second, :])
    return np.concatenate(parts, axis=-2)


def _respond(kind: str, weights: Array, terms: Array) -> Array:
    """Return a * transfer(w'terms) + c for weights [w, a, c], of one unit or of a stack."""
    argument = (weights[..., None, :-2] @ terms)[..., 0, :]
    return np.asarray(weights[..., -2:-1] * KINDS[kind][0](argument) + weights[..., -1:])


def _signals(known: Array, units: list[Unit]) -> Array:
    """Append each unit's output to the known signals, of shape (n_signals, n_rows)."""
    signals = np.vstack([known, np.empty((len(units), known.shape[1]))])
    for row, unit in enumerate(units, start=len(known)):
        terms = _terms(unit["kind"], signals[unit["sources"]])
        signals[row] = np.clip(_respond(unit["kind"], unit["weights"], terms), *unit["limits"])
    return signals


def _linear_unit(signals: Array, target: Array, layer: int) -> Unit:
    """Fit a ridge regression on all signals, with the penalty of least leave-one-out error."""
    ridge = RidgeCV(alphas=np.logspace(-4, 3, 8)) if len(target) > 1 else Ridge()
    ridge.fit(signals.T, target)
    weights = np.append(ridge.coef_, [ridge.intercept_, 1, 0])
    return _unit(layer, "linear", np.arange(len(signals)), weights, np.array([-np.inf, np.inf]))


def _train(kind: str, terms: Array, residuals: Array, random: np.random.RandomState) -> Array:
    """Fit a stack of candidates to the residuals at once, by Levenberg-Marquardt."""
    n_units, n_terms, n_rows = terms.shape
    transfer, slope = KINDS[kind]
    scale = residuals.std() + 1e-12
    weights = random.normal(0, 0.7, (n_units, n_terms + 2))
    weights[:, -2:] = 0.1, 0
    if kind == "polynomial":  # Linear in its weights, so one step from zero solves it.
        weights[:, :-2], weights[:, -2] = 0, 1
    damping, identity = np.full(n_units, 1e-3), np.eye(n_terms + 2)
    errors = residuals / scale - _respond(kind, weights, terms)
    jacobian = np.ones((n_units, n_terms + 2, n_rows))
    for _ in range(1 if kind == "polynomial" else 8):
        argument = (weights[:, None, :-2] @ terms)[:, 0]
        jacobian[:, -2] = value = transfer(argument)
        np.multiply(
            terms, (weights[:, -2:-1] * slope(argument, value))[:, None], out=jacobian[:, :-2]
        )
        curvature = jacobian @ jacobian.mT + identity * (PENALTY + n_rows * damping[:, None, None])
        descent = jacobian @ errors[..., None] - PENALTY * weights[..., None]
        trial = weights + np.linalg.solve(curvature, descent)[..., 0]
        trial_errors = residuals / scale - _respond(kind, trial, terms)
        better = (trial_errors**2).sum(axis=1) < (errors**2).sum(axis=1)
        weights[better], errors[better] = trial[better], trial_errors[better]
        damping *= np.where(better, 1 / 3, 6)
    weights[:, -2:] *= scale
    return weights
