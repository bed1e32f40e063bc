"""What plugins see: the rows to judge, and the labelled reference rows to learn from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from combiner.kernels.neighbours import Metric, Neighbours
from combiner.kernels.simplex import convex_weights
from combiner.members import Member
from combiner.typing import Array, Table


def take_rows(X: Table, positions: Array | slice) -> Table:
    return X.iloc[positions] if isinstance(X, pd.DataFrame) else X[positions]


def _read_only(array: Array) -> Array:
    """Plugins share these arrays, so a write into one would change what the others see."""
    view = array.view()
    view.flags.writeable = False
    return view


def bounded(residuals: Array) -> Array:
    """Pull in the wild residuals of each column, so that no single row decides a fit."""
    # More large residuals than this are a pattern, which a fit must answer for.
    wild = min(len(residuals) - 1, 1 if len(residuals) < 100 else 2 + len(residuals) // 5000)
    high = np.partition(np.abs(residuals), -1 - wild, axis=0)[-1 - wild]
    bound = 3 * np.maximum(high, np.median(high))
    return np.asarray(np.clip(residuals, -bound, bound) if bound.all() else residuals)


class Rows:
    """Rows whose targets are not known.

    Attributes
    ----------
    X : DataFrame or ndarray
        As the user gave them, less the members' prediction columns.
    features : ndarray of shape (rows, features)
        The shared encoding: finite, and standardised.
    predictions : ndarray of shape (rows, members)
        Finite, in the target's units.
    """

    def __init__(self, X: Table | Callable[[], Table], features: Array, predictions: Array) -> None:
        self._X = X
        self.features = _read_only(features)
        self.predictions = _read_only(predictions)
        self._shared: dict[Any, Any] = {}

    @cached_property
    def X(self) -> Table:
        # Slicing a DataFrame costs more than predicting one row, and few plugins want it.
        return self._X() if callable(self._X) else self._X

    def __len__(self) -> int:
        return len(self.features)

    def shared(self, key: Any, compute: Callable[[], Any]) -> Any:
        """Compute something once for these rows, however many plugins ask for it."""
        if key not in self._shared:
            self._shared[key] = compute()
        return self._shared[key]

    def neighbours(self, index: Neighbours, k: int) -> tuple[Array, Array]:
        """Return the distances and positions of the k nearest indexed rows, nearest first."""
        k = min(k, len(index))
        if index not in self._shared or self._shared[index][0].shape[1] < k:
            self._shared[index] = index.query(self.features, k)
        distances, positions = self._shared[index]
        return distances[:, :k], positions[:, :k]


@dataclass(eq=False, kw_only=True)
class Sample:
    """Labelled rows. `X` and `features` are as in `Rows`; `sample_weight` is None if not given."""

    X: Table
    features: Array
    y: Array
    sample_weight: Array | None = None
    _indexes: dict[Metric, Neighbours] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        for name in ("features", "y", "predictions"):
            if hasattr(self, name):
                setattr(self, name, _read_only(getattr(self, name)))

    def __len__(self) -> int:
        return len(self.y)

    def __sizeof__(self) -> int:
        # Dask sends an argument to each worker once only if it looks large.
        return self.features.nbytes

    def index(self, metric: Metric = "euclidean") -> Neighbours:
        """Return the neighbour index of these rows, which all plugins share."""
        if metric not in self._indexes:
            self._indexes[metric] = Neighbours(self.features, metric)
        return self._indexes[metric]

    def take(self, positions: Array) -> Self:
        return replace(self, **self._taken(positions))

    def _taken(self, positions: Array) -> dict[str, Any]:
        weight = self.sample_weight
        return {
            "X": take_rows(self.X, positions),
            "features": self.features[positions],
            "y": self.y[positions],
            "sample_weight": None if weight is None else weight[positions],
        }


@dataclass(eq=False, kw_only=True)
class Reference(Sample):
    """Labelled rows with predictions from models that did not see them.

    Attributes
    ----------
    predictions : ndarray of shape (rows, members)
        Held out, finite, in the target's units.
    members : list of Member
        Fitted, and the ones that will predict the rows to be judged.
    training : Sample
        The rows that those members were fitted on, where they could be fitted.
    folds : ndarray of shape (rows,)
        Rows of one fold were predicted by the same models.
    groups : ndarray of shape (rows,)
        Integer codes. Rows of one group must not vouch for each other.
    parts : ndarray of shape (rows,)
        A division into a few parts of whole groups, for `splits`.
    seed, n_jobs, verbose
        The user's settings, for plugins that draw, work in parallel or show progress.
    """

    predictions: Array
    members: list[Member]
    training: Sample
    folds: Array
    groups: Array
    parts: Array
    seed: int = 0
    n_jobs: int | None = None
    verbose: bool = False

    @cached_property
    def residuals(self) -> Array:
        """The target minus each prediction."""
        return _read_only(self.y[:, None] - self.predictions)

    @cached_property
    def row_weights(self) -> Array:
        """The sample weights with a mean of 1, or ones."""
        weight = self.sample_weight
        return np.ones(len(self)) if weight is None else np.asarray(weight / weight.mean())

    @cached_property
    def scale(self) -> float:
        """The target's unit: dividing by it keeps constants free of the user's units."""
        if np.ptp(self.y) > 0:
            return float(bounded(self.y[:, None] - np.median(self.y)).std())
        return float(np.abs(self.residuals).mean() or abs(self.y[0]) or 1.0)

    @cached_property
    def bounded_residuals(self) -> Array:
        """The residuals over `scale`, with wild ones pulled in so that no single row decides."""
        return bounded(self.residuals / self.scale)

    @property
    def global_weights(self) -> Array:
        """The constant convex weights with the least squared error."""
        return self._global_weights[0]

    @property
    def held_out_global_weights(self) -> Array:
        """For each row, the global weights of the other parts."""
        return self._global_weights[1]

    @cached_property
    def _global_weights(self) -> tuple[Array, Array]:
        residuals, weights = self.bounded_residuals, self.row_weights
        return self.cross_fit(lambda rows: convex_weights(residuals[rows], weights[rows]))

    @cached_property
    def rows(self) -> Rows:
        """The same rows without their targets."""
        return Rows(self.X, self.features, self.predictions)

    def splits(self) -> Iterator[tuple[Array, Array]]:
        """Yield training and test positions that cross-fit a stage, keeping groups whole."""
        for part in np.unique(self.parts):
            yield np.flatnonzero(self.parts != part), np.flatnonzero(self.parts == part)

    def cross_fit(self, fit: Callable[[Array], Array]) -> tuple[Array, Array]:
        """Return the parameters that `fit(positions)` finds on all rows, and each row's own.

        A row's own parameters are those found on the other parts.
        """
        parameters = fit(np.arange(len(self)))
        by_row = np.repeat(parameters[None], len(self), axis=0)
        for train, test in self.splits():
            if len(train):
                by_row[test] = fit(train)
        return parameters, by_row

    def _taken(self, positions: Array) -> dict[str, Any]:
        per_row = ("predictions", "folds", "groups", "parts")
        return super()._taken(positions) | {key: getattr(self, key)[positions] for key in per_row}
