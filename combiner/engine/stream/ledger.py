"""Labelled rows in order of time, with what was predicted for each before its target was known."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from combiner.engine.evidence import Evidence
from combiner.engine.folds import PARTS
from combiner.evidence import Reference
from combiner.losses import Loss
from combiner.members import Member
from combiner.rows import Rows, Sample, stack_rows, take_rows
from combiner.typing import Array, Table

# Errors that are close in time are alike, so rows vouch for each other only across stretches.
STRETCHES = 20


@dataclass(eq=False)
class Ledger:
    """The fields up to `positions` are as in `Evidence`. The others are NaN until a row is learnt.

    Attributes
    ----------
    keys : ndarray
        A hash of each row's time, features, predictions and target.
    weights, value, scale : ndarray
        The forecast that was made for the row.
    constant : ndarray
        What the best constant weights so far predicted.
    p_values : ndarray
        The row's conformal p-value among the scores of that time.
    readings : ndarray of shape (rows, members, estimators)
    """

    X: Table
    features: Array
    predictions: Array
    usable: Array
    y: Array
    times: Array
    positions: Array
    keys: Array
    weights: Array
    value: Array
    scale: Array
    constant: Array
    p_values: Array
    readings: Array

    @classmethod
    def of(cls, rows: Rows, usable: Array, y: Array, positions: Array, n_estimators: int) -> Self:
        times, shape = np.asarray(rows.times), rows.predictions.shape
        # Single precision, since a member's last digits may depend on the size of the batch.
        known = np.column_stack([rows.features, rows.predictions]).astype(np.float32)
        content = np.column_stack([known, times, y])
        keys = pd.util.hash_array(np.array([row.tobytes() for row in content], dtype=object))
        # Equal rows of one batch are different rows, which happen to be alike.
        keys += pd.Series(keys).groupby(keys).cumcount().to_numpy(np.uint64)
        sizes = (shape, len(y), len(y), len(y), len(y), (*shape, n_estimators))
        blanks = (np.full(size, np.nan) for size in sizes)
        return cls(
            rows.X, rows.features, rows.predictions, usable, y, times, positions, keys, *blanks
        )

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Any) -> Self:
        """Return these rows. With a slice, writing into them writes into this ledger."""
        return type(self)(*(take_rows(values, rows) for values in vars(self).values()))  # type: ignore[arg-type]

    def joined(self, later: Self) -> Self:
        pairs = zip(vars(self).values(), vars(later).values(), strict=True)
        return type(self)(*(stack_rows(*pair) for pair in pairs))  # type: ignore[arg-type]

    def in_order(self, ties: Array) -> Self:
        """Sort by time, then by these features, so that the order of arrival changes nothing."""
        return self.take(np.lexsort((self.keys, *self.features[:, ties[::-1]].T, self.times)))

    def steps(self, start: int = 0) -> Iterator[slice]:
        """Yield the rows of each time, from a row on."""
        changes = start + 1 + np.flatnonzero(np.diff(self.times[start:]))
        edges = [start, *changes.tolist(), len(self)] if start < len(self) else []
        return (slice(*pair) for pair in pairwise(edges))

    @property
    def rows(self) -> Rows:
        return Rows(self.X, self.features, self.predictions, self.times)

    @property
    def stretches(self) -> Array:
        """Each row's stretch of time, numbered from 0."""
        moments = np.unique(self.times, return_inverse=True)[1]
        return np.asarray(moments * min(STRETCHES, moments[-1] + 1) // (moments[-1] + 1))

    def evidence(
        self, members: list[Member], loss: Loss, seed: int, features: Array | None = None
    ) -> Evidence:
        """Return the rows as stages and plugins learn from them, with these features if given."""
        features = self.features if features is None else features
        groups = self.stretches
        count = groups[-1] + 1
        reference = Reference(
            X=self.X,
            features=features,
            y=self.y,
            predictions=self.predictions,
            members=members,
            training=Sample(X=self.X, features=features, y=self.y),
            folds=np.zeros(len(self), dtype=int),
            groups=groups,
            parts=groups * min(PARTS, count) // count,
            times=self.times,
            loss=loss,
            seed=seed,
        )
        return Evidence(reference, self.usable, self.positions)
