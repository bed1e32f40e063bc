"""Rules that turn reliability scores straight into weights."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from combiner import Reference, Rows
from combiner.protocols import Scores
from combiner.typing import Array
from combiner_plugins.options import check_positive


def inverse_shares(costs: Array, power: float = 1.0) -> Array:
    """Return weights in proportion to 1 / cost^power. Costs of 0 share all the weight."""
    least = costs.min(axis=1, keepdims=True)
    ratios = np.divide(least, costs, out=np.ones(costs.shape), where=costs > least) ** power
    return np.asarray(ratios / ratios.sum(axis=1, keepdims=True))


class ScoreRule(BaseEstimator):
    """Weights by each estimator's scores in turn, and averages those weights.

    Scores that go below 0 are first raised by the lowest on the reference rows. A missing score
    becomes the member's median there or, if it has none, the mean of the row's other scores.
    """

    uses_nearby_residuals = False
    default_reliability = ("local_error",)

    def shares(self, costs: Array, unit: float) -> Array:
        """Return one estimator's weights. `unit` is the typical cost of a row's best member."""
        raise NotImplementedError

    def fit(self, reference: Reference, scores: Scores) -> Self:
        if not scores:
            raise ValueError(
                f"The rule {type(self).__name__} weights by reliability scores, and there are "
                "none. Give at least one estimator, such as reliability=['local_error']."
            )
        self.floors_, self.medians_, self.units_ = {}, {}, {}
        for name, values in scores.items():
            known = np.ma.masked_invalid(values)
            self.floors_[name] = min(float(known.filled(0).min()), 0.0)
            columns = (column[np.isfinite(column)] for column in values.T)
            self.medians_[name] = np.array([np.median(c) if len(c) else np.nan for c in columns])
            best = known.min(axis=1).compressed() - self.floors_[name]
            self.units_[name] = float(best.mean()) if len(best) else 0.0
        return self

    def weights(self, rows: Rows, scores: Scores) -> Array:
        shares = [self.shares(self._costs(n, scores[n]), unit) for n, unit in self.units_.items()]
        return np.asarray(np.mean(shares, axis=0))

    def _costs(self, name: str, values: Array) -> Array:
        values = np.where(np.isnan(values), self.medians_[name], values)
        costs = np.maximum(values - self.floors_[name], 0)
        if np.isnan(costs).any():
            others = np.ma.masked_invalid(costs).mean(axis=1, keepdims=True).filled(0)
            costs = np.where(np.isnan(costs), others, costs)
        return np.asarray(costs)


class Inverse(ScoreRule):
    """Weights in proportion to 1 / score^power. See `ScoreRule` for odd and missing scores."""

    def __init__(self, power: float = 1.0) -> None:
        self.power = power

    def shares(self, costs: Array, unit: float) -> Array:
        check_positive("power", self.power)
        return inverse_shares(costs, self.power)


class Softmax(ScoreRule):
    """Weights in proportion to exp(-score / (temperature * unit)).

    The unit is the mean, over the reference rows, of a row's lowest score.
    """

    def __init__(self, temperature: float = 0.25) -> None:
        self.temperature = temperature

    def shares(self, costs: Array, unit: float) -> Array:
        check_positive("temperature", self.temperature)
        least = costs.min(axis=1, keepdims=True)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            odds = np.where(costs > least, np.exp((least - costs) / (self.temperature * unit)), 1)
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))
