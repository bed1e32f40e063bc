"""The fitted members, and the way from a user's table to the rows that plugins see."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from combiner.engine.prediction import with_medians
from combiner.engine.schema import Reading, Schema
from combiner.engine.surprises.domain import Domain
from combiner.engine.surprises.guard import Guard
from combiner.engine.surprises.mixture import Cases
from combiner.members import Member
from combiner.rows import Rows
from combiner.typing import Array, Table

MIN_TESTED = 20
MOST_DRAWN_ROWS = 10_000


class Pool:
    """The members, fitted on all rows.

    A member that gave a number on hardly any held-out row is untested, and counts as failing.

    Attributes
    ----------
    domain : Domain or None
        Without it, nothing is a surprise.
    guard : Guard or None
        Without it, surprises are told of but change no answer.
    """

    def __init__(
        self, schema: Schema, members: list[Member], held_out: Array | None = None
    ) -> None:
        self.schema = schema
        self.members = members
        self.domain: Domain | None = None
        self.guard: Guard | None = None
        self.untested = np.zeros(len(members), dtype=bool)
        if held_out is not None:
            self.untested = np.isfinite(held_out).sum(axis=0) < min(MIN_TESTED, len(held_out) / 2)

    @property
    def names(self) -> list[str]:
        return [member.name for member in self.members]

    def cases(self, X: Table, most_rows: float = np.inf) -> Iterator[Cases]:
        """Yield the table in pieces, of about so many rows at most once they have been drawn."""
        return self._cases(self.schema.read(X), most_rows)

    def _cases(self, reading: Reading, most_rows: float) -> Iterator[Cases]:
        found = self.domain.inspect(reading.cells) if self.domain else None
        if found is None or self.guard is None or not found.unknown.any():
            yield Cases(reading.cells, found, *self._rows(reading), None, self.guard)
            return
        imputer, is_drawn = self.guard.imputer, found.unknown.max(axis=1) > 0
        counts = np.where(is_drawn, imputer.draws, 1)
        pieces = (counts.cumsum() - counts) // most_rows
        given = np.column_stack([np.empty((len(counts), 0)), *reading.given.values()])
        for piece in np.split(np.arange(len(counts)), 1 + np.flatnonzero(np.diff(pieces))):
            rows, drawn = np.repeat(piece, counts[piece]), piece[is_drawn[piece]]
            cells = reading.cells[rows]
            cells[is_drawn[rows]] = imputer.draw(
                reading.cells[drawn], given[drawn], found.unknown[drawn]
            )
            filled = self.schema.with_cells(reading, rows, cells, found.unknown[rows] > 0)
            yield Cases(
                reading.cells[piece],
                found.take(piece),
                *self._rows(filled),
                counts[piece],
                self.guard,
            )

    def rows(self, X: Table) -> tuple[Rows, Array]:
        """Return the rows as they are, with the members' predictions and which are usable."""
        return self._rows(self.schema.read(X))

    def settled_rows(self, X: Table) -> tuple[Rows, Array]:
        """Return rows to learn from. Where a cell is unknown, members give their draws' mean."""
        reading = self.schema.read(X)
        pieces = list(self._cases(reading, MOST_DRAWN_ROWS))
        predictions = np.vstack([cases.mean(cases.rows.predictions) for cases in pieces])
        features = np.vstack([cases.mean(cases.rows.features) for cases in pieces])
        usable = np.vstack([cases.mean(cases.usable) > 0 for cases in pieces])
        return Rows(reading.inputs, features, predictions, reading.times), usable

    def _rows(self, reading: Reading) -> tuple[Rows, Array]:
        inputs, cells, given, times = reading
        features = self.schema.features(cells)
        predictions = np.empty((len(features), len(self.members)))
        rows = Rows(inputs, features, predictions, times)
        for position, member in enumerate(self.members):
            predictions[:, position] = (
                given[member.name] if member.name in given else self._predict(member, rows)
            )
        return rows, self.fill_failures(predictions)

    def _predict(self, member: Member, rows: Rows) -> Array:
        try:
            return member.predict_rows(rows)
        except ValueError:
            if member.takes_encoding or self.schema.reduction or not pd.isna(rows.X).any(axis=None):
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
            predictions[:] = with_medians(predictions, usable)
        return np.asarray(usable)
