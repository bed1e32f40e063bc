"""Nonconformity measures for regression, around any model that can be a member of a pool."""

from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge
from sklearn.utils import gen_batches

from combiner.conformal.difficulty import Difficulty
from combiner.conformal.ridge.solution import RidgeSolution
from combiner.engine.crossfit import cross_fit
from combiner.engine.estimator import CHUNK_ROWS
from combiner.engine.folds import is_prefit
from combiner.engine.member_inputs import with_suitable_inputs
from combiner.engine.pool import Pool
from combiner.engine.schema import Schema
from combiner.engine.specs import make_members
from combiner.engine.training import train
from combiner.members import Member
from combiner.rows import Rows, Sample, stack_rows, take_rows
from combiner.seeds import draw_seed
from combiner.typing import Array, Table


class ScaledMeasure(BaseEstimator):
    """The base of measures that score a distance from the prediction, over a scale."""

    regressor: Any
    random_state: Any

    def predict(self, X: Table) -> Array:
        return np.concatenate([rows.predictions[:, 0] for rows in self._chunks(X)])

    def locate(self, X: Table) -> tuple[Array, Array]:
        """Return each row's prediction and its positive scale."""
        parts = [(rows.predictions[:, 0], self._scale(rows)) for rows in self._chunks(X)]
        prediction, scale = np.concatenate(parts, axis=1)
        return prediction, scale

    def nonconformity(self, X: Table, y: Array) -> Array:
        prediction, scale = self.locate(X)
        return np.asarray(np.abs(y - prediction) / scale)

    @property
    def has_closed_form(self) -> bool:
        """Whether the score is abs(y - prediction) / scale, so that a set needs no search."""
        return True

    @property
    def learns(self) -> bool:
        """Whether `fit` used its rows, which then cannot calibrate."""
        return self.member_.trainable or self.member_.takes_encoding

    @property
    def member_(self) -> Member:
        return self.pool_.members[0]

    def _scale(self, rows: Rows) -> Array:
        raise NotImplementedError

    def _chunks(self, X: Table) -> Iterator[Rows]:
        for rows in gen_batches(len(X), CHUNK_ROWS):
            yield self.pool_.rows(take_rows(X, rows))[0]

    def _fit_once(self, X: Table, y: Array) -> Sample:
        """Fit the model with no folds, and return the rows as it saw them."""
        members = make_members([self.regressor], prefit=False, seed=draw_seed(self.random_state))
        schema = Schema(X, members)
        inputs, cells, *_ = schema.read(X)
        sample = Sample(X=inputs(), features=schema.features(cells), y=y)
        members = with_suitable_inputs(members, schema, sample)
        if members[0].trainable:
            trained = train(members, sample, [], default_pool_loss=None, n_jobs=1, verbose=False)
            members = [result.final for result in trained.values()]
        self.pool_ = Pool(schema, members)
        return sample


class ResidualMeasure(ScaledMeasure):
    """Score a target by its distance from the prediction, optionally over a reliability estimate.

    The regressors use this measure unless they are given another. `regressor` is their
    `estimator`, and the other parameters are as in `InductiveConformalRegressor`.
    """

    def __init__(
        self,
        regressor: Any = "ridge",
        *,
        distance: Callable[[Array, Array], Array] | None = None,
        reliability: Any = None,
        offset: float | str = "auto",
        refit: bool = False,
        cv: Any = 5,
        random_state: Any = None,
    ) -> None:
        self.regressor = regressor
        self.distance = distance
        self.reliability = reliability
        self.offset = offset
        self.refit = refit
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: Table, y: Array) -> Self:
        if self.distance is not None and not callable(self.distance):
            raise TypeError(f"distance must be a function of (y, prediction): {self.distance!r}.")
        if is_prefit(self.cv):
            raise ValueError("Wrap a fitted model in FrozenEstimator, rather than set cv='prefit'.")
        self.difficulty_: Difficulty | None = None
        self.ridge_: RidgeSolution | None = None
        self.training_: tuple[Table, Array] | None = None
        if self.reliability is None:
            sample = self._fit_once(X, y)
        else:
            self.pool_, evidence = cross_fit(
                [self.regressor], X, y, cv=self.cv, seed=draw_seed(self.random_state), guarded=False
            )
            self.difficulty_ = Difficulty(self.reliability, self.offset, evidence)
            sample = evidence.reference.training
        if self.refit:
            if not self.member_.trainable:
                raise ValueError("refit=True needs a model that can be trained.")
            inputs, model = self.member_.view(sample), self.member_.model
            if is_plain_ridge(model) and self.distance is None:
                features = np.asarray(inputs, dtype=float)
                self.ridge_ = RidgeSolution(features, sample.y, model.alpha, model.fit_intercept)
            else:
                self.training_ = (inputs.copy(), sample.y.copy())
        return self

    def nonconformity(self, X: Table, y: Array) -> Array:
        prediction, scale = self.locate(X)
        if self.training_ is not None:
            prediction = self._refitted_predictions(X, y, *self.training_)
        distances = (
            np.abs(y - prediction) if self.distance is None else self.distance(y, prediction)
        )
        if np.shape(distances) != y.shape:
            raise ValueError("distance(y, prediction) must return one number for each row.")
        return np.asarray(distances / scale)

    @property
    def has_closed_form(self) -> bool:
        return self.distance is None and self.training_ is None

    @property
    def learns(self) -> bool:
        return super().learns or self.difficulty_ is not None

    def _scale(self, rows: Rows) -> Array:
        scale = np.ones(len(rows)) if self.difficulty_ is None else self.difficulty_(rows)
        if self.ridge_ is None:
            return scale
        # Refitting ridge with a row shrinks that row's residual by 1 + its leverage.
        features = np.asarray(self.member_.view(rows), dtype=float)
        return np.asarray(scale * (1 + self.ridge_.queries(features).leverage))

    def _refitted_predictions(self, X: Table, y: Array, inputs: Table, targets: Array) -> Array:
        queries, predictions = self.member_.view(self.pool_.rows(X)[0]), np.empty(len(y))
        for row, target in enumerate(y):
            query = take_rows(queries, slice(row, row + 1))
            member = self.member_.refit(stack_rows(inputs, query), np.append(targets, target))
            predictions[row] = member.checked_predict(query)[0]
        return predictions


class PosteriorTailMeasure(ScaledMeasure):
    """Score a target by how far it lies in a tail of the model's own posterior.

    For a normal posterior the smaller tail falls as abs(y - mean) / std grows. That ratio is the
    score, because the tail itself rounds to zero and would tie all distant targets.

    Parameters
    ----------
    regressor : name or model, default="gp"
        One that gives a predictive standard deviation, such as `BayesianRidge`.
    random_state : int, RandomState or None, default=None
    """

    def __init__(self, regressor: Any = "gp", *, random_state: Any = None) -> None:
        self.regressor = regressor
        self.random_state = random_state

    def fit(self, X: Table, y: Array) -> Self:
        self._fit_once(X, y)
        self.locate(take_rows(X, slice(1)))  # refuses a model with no posterior now, not later
        return self

    def _scale(self, rows: Rows) -> Array:
        spread = self.member_.posterior_std(self.member_.view(rows))
        if spread is None:
            raise TypeError(
                f"The model {self.member_.name!r} gives no posterior. "
                "Use one that does, such as 'gp' or BayesianRidge()."
            )
        # A posterior with no spread would give 0 / 0.
        return np.asarray(np.fmax(spread, 1e-100))


def is_plain_ridge(model: Any) -> bool:
    """Whether the closed forms for ridge regression describe this model."""
    return isinstance(model, Ridge) and not model.positive and np.isscalar(model.alpha)
