"""Weights, a value and an expected error for each row of a stream, learnt a step at a time."""

from collections.abc import Callable
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from combiner.kernels.online.aggregation import convex
from combiner.kernels.online.correction import Corrected, RecentCorrection
from combiner.kernels.online.regression import Shrinkage
from combiner.kernels.online.scale import RecentScale
from combiner.kernels.online.weights import RecentWeights, Weights
from combiner.typing import Array

MAX_FEATURES = 128
MAX_LINEAR = 30
LEVEL_STEPS = 10
# Errors are clipped at a multiple of a quantile of the latest ones. That keeps one spike from
# being learnt, and admits a lasting change within a few steps.
CAP_MULTIPLE, CAP_QUANTILE, CAP_STEPS, CAP_ROWS = 3.0, 0.98, 100, 3000
LEAST_MISS = 0.2  # of the usual error

# From targets, predictions and the least miss that counts, to row weights that stand for a loss.
Emphasis: TypeAlias = Callable[[Array, Array, float], Array]


def unweighted(y: Array, prediction: Array, least: float) -> Array:
    return np.ones(len(y))


class Forecast(NamedTuple):
    """Convex weights, the prediction, its expected absolute error, and each member's."""

    weights: Array
    value: Array
    scale: Array
    member_errors: Array


class Advice(NamedTuple):
    """What is known of some rows beforehand. The slow weights and value are the plugins'."""

    features: Array
    predictions: Array
    usable: Array
    slow_weights: Array | None = None
    slow_value: Array | None = None


class _Working(NamedTuple):
    """What the update needs of a prediction, in the tracker's own units."""

    inputs: Array
    members: Array
    weights: Weights
    corrected: Corrected
    covariates: Array
    moves: list[tuple[Shrinkage, Array, Array]]
    recent: Array
    lasting: Array


class Tracker:
    """Combines forecasts by what has been happening near each row.

    It leaves MLpol only as far as that has paid. Far ahead of the last update it falls back on
    constant weights and a lasting linear correction.

    Parameters
    ----------
    weighs : bool
        Whether the weights are its own. If not, they are the slow ones, as soon as those are given.
    corrects : bool
        Whether the value may leave the weighted sum of the members.
    local_half_lives : tuple of float
        Of the local means of residuals and errors, in steps.
    half_lives, penalties : tuple of float
        Of the ridge regressions on those means. The data chooses among all pairs.
    horizon : float
        What is recent counts half, this many steps after the next.
    drift : float
        How much larger errors are expected to be, far ahead.
    """

    def __init__(
        self,
        *,
        weighs: bool = True,
        corrects: bool = True,
        local_half_lives: tuple[float, ...] = (0.7, 4.0, 30.0),
        half_lives: tuple[float, ...] = (15.0, 80.0, 500.0),
        penalties: tuple[float, ...] = (1.5, 10.0, 70.0),
        horizon: float = 10.0,
        drift: float = 0.4,
    ) -> None:
        self.weighs, self.corrects = weighs, corrects
        self.local_half_lives, self.half_lives = local_half_lives, half_lives
        self.penalties, self.horizon, self.drift = penalties, horizon, drift

    def start(
        self,
        features: Array,
        predictions: Array,
        y: Array,
        steps: Array,
        emphasis: Emphasis = unweighted,
    ) -> Self:
        """Fix the units, then learn from these rows, whose times in steps are `steps`."""
        self.centre = float(y.mean())
        sizes = np.abs(predictions - y[:, None]).mean(), y.std(), abs(self.centre), 1.0
        self.unit = float(next(size for size in sizes if size > 1e-12 * abs(self.centre)))
        self.spread = max(float(y.std()) / self.unit, 1.0)
        self.columns = np.argsort(-features.var(axis=0).round(6), kind="stable")[:MAX_FEATURES]
        self.linear = min(len(self.columns), MAX_LINEAR)
        self.term_limit, self.term_size, self.wild_multiple = 4.0, 0.3, 3.0
        terms, members = 2 + self.linear, predictions.shape[1]
        self.weights = RecentWeights(members)
        rates = self.local_half_lives, self.half_lives, self.penalties
        self.correction = RecentCorrection(terms, members, *rates)
        self.scale = RecentScale(terms + 3 * len(self.local_half_lives) + 3)
        self.to_slow, self.to_recent = Shrinkage(), Shrinkage()
        self.lasting_to_linear, self.lasting_to_slow = Shrinkage(), Shrinkage()
        self.transient, self.member_error, self.member_limit, self.steps = 0.0, 1.0, np.inf, 0
        self.level = 0.0  # of the latest targets
        self.latest = np.zeros((0, 3))  # each row's step, error, and worst member's error
        times = np.unique(steps)
        for time, elapsed in zip(times, np.diff(times, prepend=times[0] - 1), strict=True):
            rows = steps == time
            usable = np.ones((rows.sum(), members), bool)
            self.update(
                Advice(features[rows], predictions[rows], usable), y[rows], elapsed, emphasis
            )
        return self

    def predict(self, advice: Advice, ahead: Array | float) -> Forecast:
        """Predict rows that lie `ahead` steps after the last update. Nothing changes."""
        return self._forecast(advice, ahead)[0]

    def update(
        self,
        advice: Advice,
        y: Array,
        elapsed: float,
        emphasis: Emphasis = unweighted,
    ) -> Forecast:
        """Learn from one step's rows, at least one, and return what was predicted for them."""
        forecast, working = self._forecast(advice, elapsed)
        self.scale.calibrate((y - forecast.value) / forecast.scale, y)
        targets, least = y, LEAST_MISS * self.unit * self.scale.typical[1]

        def weigh(values: Array) -> Array:
            return emphasis(targets, self.centre + self.unit * values, least)

        worst = np.abs(advice.predictions - y[:, None]).max(axis=1) / self.unit
        residuals = self._clip((y - self.centre) / self.unit - working.recent, worst)
        y, errors, inputs = working.recent + residuals, np.abs(residuals), working.inputs
        self.weights.update(
            working.weights, inputs, working.members, advice.usable, y, elapsed, weigh
        )
        unit = 2 * self.scale.typical[1]
        self.correction.update(working.corrected, inputs, y, errors, unit, elapsed)
        for shrinkage, safe, bold in working.moves:
            shrinkage.update(safe, bold, y)
        self.scale.update(working.covariates, errors, elapsed)
        transient = float(np.abs(working.recent - working.lasting).mean())
        member_error = float(np.abs(working.members - y[:, None]).mean())
        self.transient += (transient - self.transient) / min(self.steps, CAP_STEPS)
        self.member_error += (member_error - self.member_error) / min(self.steps, CAP_STEPS)
        self.level += (float(y.mean()) - self.level) / min(self.steps, LEVEL_STEPS)
        return forecast

    def constant_weights(self, usable: Array) -> Array:
        """Return the best constant weights so far, among each row's usable members."""
        return convex(self.weights.constant, usable)

    def wild(self, predictions: Array) -> Array:
        """Mark the members that stand from the others far beyond any recent error."""
        voters = predictions
        if predictions.shape[1] == 2:  # The latest targets break the tie.
            level = np.full(len(predictions), self.centre + self.unit * self.level)
            voters = np.column_stack([predictions, level])
        distances = np.abs(predictions - np.median(voters, axis=1, keepdims=True))
        limit = self.wild_multiple * max(self.member_limit, self.member_error) * self.unit
        return np.asarray(distances > limit)

    def residuals(self, without: Array) -> Array:
        """Return the recent residuals over their scales, but for targets of these values."""
        return np.asarray(self.scale.scores[~np.isin(self.scale.targets, without)])

    @property
    def widening(self) -> float:
        """The factor by which recent misses ask for wider intervals."""
        return float(np.exp(self.scale.log_level))

    def _forecast(self, advice: Advice, ahead: Array | float) -> tuple[Forecast, _Working]:
        features, predictions, usable, slow_weights, slow_value = advice
        members, inputs, terms = self._standardise(features, predictions)
        weights = self.weights.predict(inputs, usable, slow_weights)
        taken = weights
        if slow_weights is not None and not self.weighs:
            taken = weights._replace(recent=slow_weights, mlpol=slow_weights, lasting=slow_weights)
        blend, mlpol, constant = (np.sum(part * members, axis=1) for part in taken[:3])
        typical = self.scale.typical[0]
        corrected = self.correction.predict(inputs, terms, members, blend, typical)

        moves = []

        def move(shrinkage: Shrinkage, safe: Array, bold: Array) -> Array:
            moves.append((shrinkage, safe, bold))
            return shrinkage.predict(safe, bold)

        recent, lasting = (
            corrected.recent,
            move(self.lasting_to_linear, constant, corrected.lasting),
        )
        if slow_value is not None and self.weighs:
            slow = (slow_value - self.centre) / self.unit
            slow = slow.clip(recent - self.member_limit, recent + self.member_limit)
            recent = move(self.to_slow, recent, slow)
            lasting = move(self.lasting_to_slow, lasting, slow)
        recent = move(self.to_recent, mlpol, recent)
        recent_weights = self.to_recent.predict(taken.mlpol, taken.recent)
        if not self.corrects:
            said = (predictions - self.centre) / self.unit
            moves = [(self.to_recent, mlpol, blend)]
            recent, lasting = (np.sum(w * said, axis=1) for w in (recent_weights, taken.lasting))

        freshness = self.horizon / (self.horizon + np.maximum(ahead, np.ones(len(inputs))) - 1)
        fresh = freshness[:, None]
        local_errors = fresh * corrected.local_errors + (1 - fresh) * typical
        disagreement = members.std(axis=1), corrected.experts.std(axis=1), abs(recent - blend)
        covariates = self.scale.covariates(terms, np.column_stack([local_errors, *disagreement]))
        # The part of the forecast that has faded becomes error.
        faded = self.transient * np.sqrt(1 - freshness**2)
        scale = np.hypot(self.scale.predict(covariates, freshness), faded)
        forecast = Forecast(
            fresh * recent_weights + (1 - fresh) * taken.lasting,
            self.centre + self.unit * (lasting + freshness * (recent - lasting)),
            self.unit * scale * (1 + self.drift * (1 - freshness) ** 2),
            self.unit * self.member_error * weights.relative_errors,
        )
        working = _Working(inputs, members, weights, corrected, covariates, moves, recent, lasting)
        return forecast, working

    def _standardise(self, features: Array, predictions: Array) -> tuple[Array, Array, Array]:
        """Return the members with wild values clipped, the trees' inputs, and the linear terms."""
        members = (predictions - self.centre) / self.unit
        median = np.median(members, axis=1, keepdims=True)
        members = members.clip(median - self.member_limit, median + self.member_limit)
        mean, features = members.mean(axis=1), features[:, self.columns]
        linear = self.term_size * features[:, : self.linear].clip(-self.term_limit, self.term_limit)
        terms = np.column_stack([np.ones(len(mean)), np.arcsinh(mean / self.spread), linear])
        return members, np.column_stack([features, mean]), terms

    def _clip(self, residuals: Array, worst: Array) -> Array:
        """Record a step's errors, and return its residuals within the cap."""
        self.steps += 1
        new = np.column_stack([np.full(len(worst), self.steps), np.abs(residuals), worst])
        kept = self.latest[self.latest[:, 0] > self.steps - CAP_STEPS]
        self.latest = np.vstack([kept, new])[-CAP_ROWS:]
        caps = CAP_MULTIPLE * np.quantile(self.latest[:, 1:], CAP_QUANTILE, axis=0, method="lower")
        self.member_limit = float(caps[1])
        return np.asarray(residuals.clip(-caps[0], caps[0]))
