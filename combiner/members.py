"""A member: one model of the pool, behind the interface that its adapter gives it."""

from collections.abc import Hashable
from copy import copy
from dataclasses import dataclass
from inspect import signature
from typing import Any, Self

import numpy as np
import pandas as pd

from combiner.abilities import ModelAbilities, unchecked_predict
from combiner.rows import Rows, Sample, take_columns
from combiner.typing import Array, Table


@dataclass(frozen=True)
class Column:
    """A member whose predictions already stand in a column of X.

    Use it for forecasts or out-of-fold predictions that another tool made. The column is then no
    member's feature. As the `time` of a `Combiner`, it names a time that members do not see.

    Parameters
    ----------
    key : str or int
        The column's label in a DataFrame, or its position in an array.
    """

    key: Hashable


class Member:
    """One model of the pool, behind the interface that the combiner uses for every library.

    An adapter returns a subclass of this. As it stands, it wraps any fitted object with `predict`.
    To let the combiner train the model, set `trainable = True` and write `fit_model`.

    Attributes
    ----------
    model : object
        The user's own object.
    name : str
        Its name in the pool.
    trainable : bool
        Whether `fit_model` works. The engine turns it off under `cv="prefit"`.
    takes_sample_weight : bool
        Whether `fit_model` can use weights.
    takes_encoding : bool
        Whether it receives the shared encoding rather than the user's table.
    column : label or None
        For a member that only reads a column of X, that column.
    hidden : tuple of int
        The positions of columns that are no features, and that it is not shown.
    seed : int
        The seed for a model that would otherwise draw its own, so that every refit draws alike.
    """

    trainable = False
    takes_sample_weight = False
    column: Hashable = None
    hidden: tuple[int, ...] = ()

    def __init__(self, model: Any) -> None:
        self.model = model
        self.name = type(model).__name__
        self.takes_encoding = bool(ModelAbilities.of(model).takes_encoding)
        self.seed = 0

    @property
    def kind(self) -> str:
        """The name of the model's class. A mean of a model's fits is of that model's kind."""
        model = self.model
        is_mean = ModelAbilities.of(model).averaged_with
        return type(getattr(model, "estimator", model) if is_mean else model).__name__

    def predict(self, X: Table) -> Any:
        """Return the model's prediction for each row, of shape (rows,)."""
        return self.model.predict(X)

    def fit_model(self, X: Table, y: Array, sample_weight: Array | None) -> Any:
        """Return a fitted copy of the model, leaving this one as it is."""
        raise NotImplementedError

    def posterior_std(self, X: Table) -> Array | None:
        """Return the model's own predictive standard deviation, if it has one."""
        if not offers_std(self.model):
            return None
        return np.asarray(self.model.predict(X, return_std=True)[1], dtype=float)

    def has_seen(self, X: Table, y: Array) -> bool:
        """Return True if the fitted model was surely trained on these rows, and False in doubt."""
        return False

    def bag_predictions(self, X: Table) -> Array | None:
        """Return what the model's own bags predict, of shape (rows, bags), if it has bags."""
        return None

    def predict_if_added(self, training: Sample, X: Table, targets: Array) -> Array | None:
        """Return exactly what refits would predict, if there is a way without refitting.

        Entry (i, j) is the prediction for row i after it joins `training`, on which this member
        was fitted, with `targets[i, j]` and the mean sample weight. NaN asks for a real refit.
        """
        return None

    def leave_one_out(self, training: Sample, subsets: Array) -> Array | None:
        """Return exactly the residuals of refits, if there is a way without refitting.

        Each row of `subsets` holds positions in `training`. Entry (i, j) is the residual at
        `subsets[i, j]` after a fit on the rest of `subsets[i]` alone. NaN asks for a real refit.
        """
        return None

    def unfitted(self) -> Self:
        """Return a member that refits as this one does, and is light to send to a worker."""
        return self

    def view(self, rows: Rows | Sample) -> Table:
        """Return the form of these rows that the model takes."""
        return rows.features if self.takes_encoding else self.shown(rows.X)

    def shown(self, X: Table) -> Table:
        """Return the table without what the hidden columns hold."""
        if not self.hidden:
            return X
        if not self.trainable:
            return take_columns(X, np.setdiff1d(np.arange(X.shape[1]), self.hidden))
        # Its settings may name columns by position, so each keeps its place.
        table = pd.DataFrame(X).copy()
        for position in self.hidden:
            table.isetitem(position, np.zeros(len(table)))
        return table if isinstance(X, pd.DataFrame) else table.to_numpy()

    def refit(self, X: Table, y: Array, sample_weight: Array | None = None) -> Self:
        """Return a new member, fitted on these rows."""
        member = copy(self)
        member.model = self.fit_model(X, y, sample_weight if self.takes_sample_weight else None)
        return member

    def refit_on(self, sample: Sample) -> Self:
        """Return a new member, fitted on a copy of the sample, which a model may write into."""
        return self.refit(self.view(sample).copy(), sample.y.copy(), sample.sample_weight)

    def predict_rows(self, rows: Rows) -> Array:
        """Predict rows that the engine has prepared. Their encoding needs no second check."""
        unchecked = self.takes_encoding and unchecked_predict(self.model)
        return unchecked(rows.features) if unchecked else self.checked_predict(self.view(rows))

    def checked_predict(self, X: Table) -> Array:
        """Predict, and return floats of shape (rows,) or an error that names the member."""
        try:
            values = np.asarray(self.predict(X.copy()), dtype=float)  # a model may write into X
        except Exception as error:
            raise ValueError(f"The member {self.name!r} failed to predict: {error}") from error
        if values.shape not in ((X.shape[0],), (X.shape[0], 1)):
            raise ValueError(
                f"The member {self.name!r} returned shape {values.shape} for {X.shape[0]} rows. "
                "It must return one number a row."
            )
        return values.reshape(X.shape[0])


def offers_std(model: Any) -> bool:
    """Return whether the model has `predict(X, return_std=True)`."""
    try:
        return "return_std" in signature(model.predict).parameters
    except (AttributeError, ValueError):  # no such method, or a compiled one with no signature
        return False
