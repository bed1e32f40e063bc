"""Rows as members and plugins see them, with or without their targets."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from combiner.kernels.neighbours import Metric, Neighbours
from combiner.typing import Array, Table


def take_rows(X: Table, positions: Array | slice) -> Table:
    return X.iloc[positions] if isinstance(X, pd.DataFrame) else X[positions]


def row_labels(X: Table) -> pd.Index:
    return X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(X.shape[0])


def take_columns(X: Table, positions: Array) -> Table:
    """Return the columns at these ascending positions, with no copy if they are all."""
    if len(positions) == X.shape[1]:
        return X
    return X.iloc[:, positions] if isinstance(X, pd.DataFrame) else X[:, positions]


def stack_rows(X: Table, more: Table) -> Table:
    """Return X with more rows below it, in X's own kind of table."""
    if sparse.issparse(X):
        return sparse.vstack([X, more], format="csr")  # type: ignore[no-any-return]
    if not isinstance(X, pd.DataFrame):
        return np.concatenate([X, np.asarray(more)])
    if not len(X) and isinstance(more, pd.DataFrame):
        return more.set_axis(X.columns, axis=1)
    joined = pd.concat([X, pd.DataFrame(more).set_axis(X.columns, axis=1)])
    # Categories that differ between the two would otherwise turn into plain text.
    categorical = [name for name, kind in X.dtypes.items() if isinstance(kind, pd.CategoricalDtype)]
    return joined.astype(dict.fromkeys(categorical, "category")) if len(categorical) else joined


def read_only(array: Array) -> Array:
    """Plugins share these arrays, so a write into one would change what the others see."""
    if not array.flags.writeable:
        return array
    view = array.view()
    view.flags.writeable = False
    return view


class Rows:
    """The rows that a reliability estimator or a rule is asked about. Their targets are not known.

    The engine builds these and shares them among plugins, so the arrays must not be written into.

    Attributes
    ----------
    X : DataFrame or ndarray
        The rows as the user gave them, less the members' prediction columns.
    features : ndarray of shape (rows, features)
        The shared encoding, which is finite and standardised.
    predictions : ndarray of shape (rows, members)
        The members' predictions, which are finite and in the target's units.
    times : ndarray of shape (rows,) or None
        Each row's time as a number, with dates in days, if the model was fitted with `time`.
    """

    def __init__(
        self,
        X: Table | Callable[[], Table],
        features: Array,
        predictions: Array,
        times: Array | None = None,
    ) -> None:
        self._X, self.times = X, times
        self.features = read_only(features)
        self.predictions = read_only(predictions)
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
    """Labelled rows. `X` and `features` are as in `Rows`; the rest is None if not given."""

    X: Table
    features: Array
    y: Array
    sample_weight: Array | None = None
    groups: Array | None = None
    _indexes: dict[Metric, Neighbours] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        self.features, self.y = read_only(self.features), read_only(self.y)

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
        """Return a copy that holds only the rows at these positions."""
        return replace(self, **self._taken(positions))

    def _taken(self, positions: Array) -> dict[str, Any]:
        weight = self.sample_weight
        return {
            "X": take_rows(self.X, positions),
            "features": self.features[positions],
            "y": self.y[positions],
            "sample_weight": None if weight is None else weight[positions],
            "groups": None if self.groups is None else self.groups[positions],
        }
