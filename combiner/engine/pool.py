"""The fitted members, and the way from a user's table to the rows that plugins see."""

import warnings
from functools import partial

import numpy as np
import pandas as pd

from combiner.encoding import Encoding, as_numbers
from combiner.evidence import Rows
from combiner.members import Member
from combiner.typing import Array, Table

MIN_TESTED = 20


class Layout:
    """Which columns of X hold members' predictions, and how the others are encoded."""

    def __init__(self, X: Table, members: list[Member]) -> None:
        self.given = {m.name: _position(X, m) for m in members if m.column is not None}
        self.kept = np.setdiff1d(np.arange(X.shape[1]), list(self.given.values()))
        self.encoding = Encoding().fit(self.inputs(X))

    def inputs(self, X: Table) -> Table:
        """Return X without the prediction columns."""
        if not self.given:
            return X
        return X.iloc[:, self.kept] if isinstance(X, pd.DataFrame) else X[:, self.kept]

    def read(self, X: Table) -> tuple[Array, dict[str, Array]]:
        """Return the encoded features, and the predictions that stand in X, by member."""
        numbers = _plain_numbers(X) if self.encoding.all_numbers_ else None
        if numbers is not None:
            given = {name: numbers[:, position] for name, position in self.given.items()}
            if not np.isinf(inputs := self.inputs(numbers)).any():  # else name the column below
                return self.encoding.transform(inputs), given
        table = pd.DataFrame(X)
        given = {name: as_numbers(table.iloc[:, position]) for name, position in self.given.items()}
        return self.encoding.transform(self.inputs(X)), given


def _plain_numbers(X: Table) -> Array | None:
    """Convert a table of plain numbers in one step, which is most of the cost of a small call."""
    values = X.to_numpy() if isinstance(X, pd.DataFrame) else X
    return values.astype(float, copy=False) if values.dtype.kind in "biuf" else None


def _position(X: Table, member: Member) -> int:
    key = member.column
    if isinstance(X, pd.DataFrame):
        if key in X.columns:
            return int(X.columns.get_indexer(pd.Index([key]))[0])
        found = f"X has the columns {list(X.columns[:20])}"
    elif isinstance(key, int | np.integer) and -X.shape[1] <= key < X.shape[1]:
        return int(key % X.shape[1])
    else:
        found = f"X is an array, whose columns are the positions 0 to {X.shape[1] - 1}"
    raise ValueError(f"The member {member.name!r} reads the column {key!r}, but {found}.")


class Pool:
    """The members, fitted on all rows.

    A member that gave a number on hardly any held-out row is untested, and counts as failing.
    """

    def __init__(
        self, layout: Layout, members: list[Member], held_out: Array | None = None
    ) -> None:
        self.layout = layout
        self.members = members
        self.untested = np.zeros(len(members), dtype=bool)
        if held_out is not None:
            self.untested = np.isfinite(held_out).sum(axis=0) < min(MIN_TESTED, len(held_out) / 2)

    @property
    def names(self) -> list[str]:
        return [member.name for member in self.members]

    def rows(self, X: Table) -> tuple[Rows, Array]:
        """Return the rows with every member's predictions, and a mask of the usable ones."""
        features, given = self.layout.read(X)
        predictions = np.empty((len(features), len(self.members)))
        rows = Rows(partial(self.layout.inputs, X), features, predictions)
        for position, member in enumerate(self.members):
            predictions[:, position] = (
                given[member.name] if member.name in given else self._predict(member, rows)
            )
        return rows, self.fill_failures(predictions)

    def _predict(self, member: Member, rows: Rows) -> Array:
        try:
            return member.checked_predict(member.view(rows))
        except ValueError:
            if member.takes_encoding or not pd.isna(rows.X).any(axis=None):
                raise
        # A model that met no gap in training may refuse one, and then it gets the median.
        return member.checked_predict(self.layout.encoding.fill_gaps(rows.X))

    def fill_failures(self, predictions: Array) -> Array:
        """Put the row's median in place of each failure, and return where there was none."""
        usable = np.isfinite(predictions) & ~self.untested
        if not usable.all():
            hopeless = ~usable.any(axis=1)
            if hopeless.any():
                raise ValueError(
                    f"Every member's prediction is NaN or infinite on {hopeless.sum()} of the "
                    "rows, so there is nothing to combine there."
                )
            medians = np.nanmedian(np.where(usable, predictions, np.nan), axis=1, keepdims=True)
            np.copyto(predictions, medians, where=~usable)
        return np.asarray(usable)


def warn_of_failures(names: list[str], failures: Array) -> None:
    """Warn once, given the number of rows on which each member failed."""
    if failures.any():
        counts = ", ".join(f"{n!r} on {c}" for n, c in zip(names, failures, strict=True) if c)
        warnings.warn(
            f"Members gave NaN or infinity, and get weight 0 on those rows: {counts}.", stacklevel=4
        )
