"""The fitted members, and the way from a user's table to the rows that plugins see."""

import warnings

import numpy as np
import pandas as pd

from combiner.engine.schema import Schema
from combiner.members import Member
from combiner.rows import Rows
from combiner.typing import Array, Table

MIN_TESTED = 20


class Pool:
    """The members, fitted on all rows.

    A member that gave a number on hardly any held-out row is untested, and counts as failing.
    """

    def __init__(
        self, schema: Schema, members: list[Member], held_out: Array | None = None
    ) -> None:
        self.schema = schema
        self.members = members
        self.untested = np.zeros(len(members), dtype=bool)
        if held_out is not None:
            self.untested = np.isfinite(held_out).sum(axis=0) < min(MIN_TESTED, len(held_out) / 2)

    @property
    def names(self) -> list[str]:
        return [member.name for member in self.members]

    def rows(self, X: Table) -> tuple[Rows, Array]:
        """Return the rows with every member's predictions, and a mask of the usable ones."""
        inputs, features, given = self.schema.read(X)
        predictions = np.empty((len(features), len(self.members)))
        rows = Rows(inputs, features, predictions)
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
        return member.checked_predict(member.shown(self.schema.fill_gaps(rows.X)))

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
