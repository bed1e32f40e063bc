"""What the regressors that take any measure have in common."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

from combiner.abilities import MeasureAbilities
from combiner.conformal.measures import seeded_copy
from combiner.conformal.regression_measures import ResidualMeasure
from combiner.engine.inputs import check_columns
from combiner.typing import Array, Table


class MeasuredRegressor(RegressorMixin, BaseEstimator):
    """A conformal regressor whose measure is its `measure`, or the residual of its `estimator`."""

    measure_: Any

    def predict(self, X: Table) -> Array:
        """Return the model's own predictions, of shape (rows,)."""
        X = check_columns(self, X, reset=False)
        return np.asarray(self.measure_.predict(X), dtype=float).reshape(len(X))

    def _new_measure(self, random: np.random.RandomState) -> Any:
        defaults = ResidualMeasure(None).get_params(deep=False)
        own = self.get_params(deep=False) | {"regressor": self.estimator, "random_state": None}
        given = {
            key: own[key] for key in defaults if key in own and _differs(own[key], defaults[key])
        }
        if self.measure is None:
            return seeded_copy(ResidualMeasure(**given), random)
        if given:
            names = ", ".join(given).replace("regressor", "estimator")
            raise ValueError(f"measure takes the place of {names}. Give one or the other.")
        measure = seeded_copy(self.measure, random)
        if not MeasureAbilities.of(measure).predict:
            raise TypeError("A measure for regression needs predict(X), where its search starts.")
        return measure

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = self.measure is None
        return tags


def _differs(value: Any, default: Any) -> bool:
    return type(value) is not type(default) or value != default
