"""Models that prepare the target or the categories for another model, or average its fits."""

from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.model_selection import KFold
from sklearn.preprocessing import TargetEncoder
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from combiner import make_model
from combiner.abilities import ModelAbilities, unchecked_predict
from combiner.columns import as_cells, as_labels, column_at, level_codes
from combiner.encoding import Encoding, many_levelled
from combiner.rows import take_columns
from combiner.typing import Array, Table
from combiner_plugins.models.random_boosting import RandomBoosting

FOLDS = 10
MOST_AVERAGED = 5


class Wrapper(RegressorMixin, BaseEstimator):
    def __init__(self, estimator: Any = None, *, random_state: Any = None) -> None:
        self.estimator = estimator
        self.random_state = random_state

    @classmethod
    def make(cls, estimator: Any = None, *, random_state: Any = None) -> Self:
        """Build a named model at once, since a worker process may not know the name."""
        wrapper = cls(estimator, random_state=random_state)
        if isinstance(estimator, str):
            wrapper.estimator = wrapper._inner()
        return wrapper

    @property
    def takes_sample_weight(self) -> bool:
        inner = self._inner()
        declared = ModelAbilities.of(inner).takes_sample_weight
        return bool(has_fit_parameter(inner, "sample_weight") if declared is None else declared)

    def settled(self) -> Self:
        """Return an unfitted copy, whose model keeps what this one's has tuned."""
        settled = ModelAbilities.of(self.estimator_).settled
        return type(self)(settled() if settled else self.estimator, random_state=self.random_state)

    def _inner(self) -> Any:
        if self.estimator is None:
            return RandomBoosting(random_state=self.random_state)
        if isinstance(self.estimator, str):
            model = make_model(self.estimator)
            seeded = "random_state" in model.get_params()
            return model.set_params(random_state=self.random_state) if seeded else model
        return clone(self.estimator)

    def _fit_inner(self, X: Table, y: Array, sample_weight: Array | None) -> None:
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        self.estimator_ = self._inner().fit(X, y, **weights)


def _unchecked(model: Any, X: Array) -> Array:
    return np.asarray((unchecked_predict(model) or model.predict)(X))


class FoldMean(Wrapper):
    """In a combiner, predicts with the mean of up to five folds' models, and needs no last fit.

    That suits a model whose fits differ much by chance, such as a network. Alone, it fits once.

    Parameters
    ----------
    estimator : regressor or name, optional
        By default, `random_boosting`.
    """

    @cached_property
    def takes_encoding(self) -> bool:
        return ModelAbilities.of(self._inner()).takes_encoding

    def fit(self, X: Table, y: Array, sample_weight: Array | None = None) -> Self:
        self._fit_inner(X, y, sample_weight)
        self.others_: list[Any] = []
        return self

    def averaged_with(self, others: list[Self]) -> Self:
        mean = copy(self)
        mean.others_ = [other.estimator_ for other in others[: MOST_AVERAGED - 1]]
        return mean

    def predict(self, X: Table) -> Array:
        if not hasattr(self, "estimator_"):
            check_is_fitted(self)
        return np.asarray(np.mean([m.predict(X) for m in (self.estimator_, *self.others_)], axis=0))

    def predict_unchecked(self, X: Array) -> Array:
        models = self.estimator_, *self.others_
        return np.asarray(sum(_unchecked(model, X) for model in models) / len(models))


class LogTarget(Wrapper):
    """Fits a model to the logarithm of the target, and rescales its predictions to the right mean.

    Parameters
    ----------
    estimator : regressor or name, optional
        Takes numbers. By default, `random_boosting`.
    """

    takes_encoding = True

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> Self:
        y = np.asarray(y, dtype=float)
        self.shift_ = 0.0 if y.min() > 0 else (0.05 * (y.mean() - y.min()) or 1.0) - y.min()
        logs = np.log(y + self.shift_)
        self._fit_inner(X, logs, sample_weight)
        self.ceiling_ = logs.max() + 1
        # The mean of a logarithm is below the logarithm of the mean.
        means = np.average(
            [y + self.shift_, self._exp(self.estimator_.predict(X))], axis=1, weights=sample_weight
        )
        self.factor_ = means[0] / means[1]
        return self

    def predict(self, X: Array) -> Array:
        check_is_fitted(self)
        return np.asarray(self.factor_ * self._exp(self.estimator_.predict(X)) - self.shift_)

    def predict_unchecked(self, X: Array) -> Array:
        return np.asarray(self.factor_ * self._exp(_unchecked(self.estimator_, X)) - self.shift_)

    def _exp(self, logs: Array) -> Array:
        return np.asarray(np.exp(np.minimum(logs, self.ceiling_)))


class TargetEncoded(Wrapper):
    """Gives a model each many-levelled category as one column: the level's shrunk mean target.

    The model trains on means from other folds, so that no row's column holds its own target.

    Parameters
    ----------
    estimator : regressor or name, optional
        Takes numbers. By default, `random_boosting`.
    """

    def fit(self, X: Table, y: Array, sample_weight: Array | None = None) -> Self:
        table, y = pd.DataFrame(X), np.asarray(y, dtype=float)
        self.columns_ = many_levelled(table)
        self.levels_ = [as_labels(table.iloc[:, position])[1] for position in self.columns_]
        self.encoding_ = Encoding().fit(self._others(table))
        features = self.encoding_.transform(self._others(table))
        if self.columns_:
            codes, scores = self._codes(table), (y - y.mean()) / (y.std() or 1.0)
            encoder, means = TargetEncoder(target_type="continuous"), np.empty(codes.shape)
            folds = KFold(min(FOLDS, len(y)), shuffle=True, random_state=self.random_state)
            for seen, unseen in folds.split(codes):
                means[unseen] = encoder.fit(codes[seen], scores[seen]).transform(codes[unseen])
            self.encoder_ = encoder.fit(codes, scores)
            features = np.hstack([features, means])
        self._fit_inner(features, y, sample_weight)
        return self

    def predict(self, X: Table) -> Array:
        if not hasattr(self, "estimator_"):
            check_is_fitted(self)
        table = as_cells(X)
        features = self.encoding_.transform(self._others(table))
        if self.columns_:
            # As the encoder's own `transform`, whose checks cost far more than a row does.
            fitted = zip(self.encoder_.encodings_, self._codes(table).T, strict=True)
            means = [np.append(known, self.encoder_.target_mean_)[codes] for known, codes in fitted]
            features = np.column_stack([features, *means])
        return _unchecked(self.estimator_, features)

    def _codes(self, table: Table) -> Array:
        pairs = zip(self.columns_, self.levels_, strict=True)
        return np.column_stack([level_codes(column_at(table, at), levels) for at, levels in pairs])

    def _others(self, table: Table) -> Table:
        return take_columns(table, np.delete(np.arange(table.shape[1]), self.columns_))
