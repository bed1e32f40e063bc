"""Count the kinds of cell in a column, batch by batch, keeping an example of each."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from combiner.io.tables.arrays import shapes, swap_marks, without_empty
from combiner.io.tables.cells import Kind, Look, Marks, look_of, trim
from combiner.io.tables.dates import DAY_FIRST, MONTH_FIRST
from combiner.typing import Array

# Numbers and dates never take this many shapes, so the rarer ones of a batch are free text.
_MAX_SHAPES = 5000


class Cell(NamedTuple):
    """A cell that a message can point to."""

    row: int
    column: str
    text: str

    def __str__(self) -> str:
        shown = self.text if len(self.text) <= 40 else self.text[:37] + "..."
        return f"{shown!r} in row {self.row} of column {self.column!r}"

    def refusal(self, kind: str, may_be_text: bool) -> ValueError:
        """Return the error for a cell that should be a number or a date."""
        cure = f", or fit with --text {self.column!r} to read the column as categories"
        return ValueError(
            f"{self} is not a {kind}. Correct or empty the cell{cure if may_be_text else ''}."
        )


@dataclass(eq=False)
class Survey:
    """The cells of one column that have been seen so far."""

    name: str
    counts: Counter[Look] = field(default_factory=Counter)
    examples: dict[Look, Cell] = field(default_factory=dict)
    date_orders: dict[str, Cell] = field(default_factory=dict)
    infinite: Cell | None = None

    def add(self, cells: pa.Array, rows: Array) -> pa.Array | None:
        """Take in the next batch, whose cells stand in the given rows of the file.

        Returns the cells as numbers, if that was the quickest way to check them.
        """
        if pa.types.is_string(cells.type):
            if (numbers := self._add_decimals(cells)) is not None:
                return numbers
            self._add_text(cells, rows)
        elif cells.null_count < len(cells):
            first = int(pc.is_valid(cells).to_numpy(zero_copy_only=False).argmax())
            look = Look(Kind.DATE if pa.types.is_timestamp(cells.type) else Kind.NUMBER)
            self.counts[look] += len(cells) - cells.null_count
            self.examples.setdefault(look, self._cell(cells, rows, first))
        return None

    def count(self, *kinds: Kind) -> int:
        """Return the number of cells of the given kinds."""
        return sum(count for look, count in self.counts.items() if look.kind in kinds)

    def is_empty(self) -> bool:
        """Say whether every cell is a gap."""
        return all(look.kind is Kind.GAP for look in self.counts)

    def first(self, *wanted: Kind | Marks) -> Cell | None:
        """Return the first cell that has one of the given kinds or marks."""
        found = (cell for look, cell in self.examples.items() if {*look} & {*wanted})
        return min(found, default=None)

    def units(self) -> dict[str, Cell]:
        """Return the units of the numbers, commonest first, with a cell of each."""
        units: dict[str, Cell] = {}
        for look, _ in self.counts.most_common():
            if look.kind in (Kind.NUMBER, Kind.CODE):
                units.setdefault(look.unit, self.examples[look])
        return units

    def _add_decimals(self, cells: pa.Array) -> pa.Array | None:
        """Once a column has shown its decimal mark, more plain numbers can tell nothing new."""
        for marks in (Marks.POINT, Marks.COMMA):
            if (look := Look(Kind.NUMBER, marks)) in self.counts:
                with suppress(pa.ArrowInvalid):
                    plain = swap_marks(cells) if marks is Marks.COMMA else cells
                    numbers = without_empty(plain).cast(pa.float64())
                    if not pc.is_finite(numbers).false_count:
                        self.counts[look] += len(numbers) - numbers.null_count
                        return numbers
        return None

    def _add_text(self, cells: pa.Array, rows: Array) -> None:
        shape = shapes(cells).indices.to_numpy()
        counts = np.bincount(shape)
        # Shapes are numbered as they appear, so each one's first cell raises the running maximum.
        firsts = np.searchsorted(np.maximum.accumulate(shape), np.arange(len(counts)))
        common = np.sort(np.argsort(-counts, kind="stable")[:_MAX_SHAPES])
        unsure_dates = False
        for index, text in zip(common, cells.take(firsts[common]).to_pylist(), strict=True):
            look = look_of(trim(text))
            self.counts[look] += int(counts[index])
            cell = Cell(int(rows[firsts[index]]), self.name, text)
            self.examples.setdefault(look, cell)
            unsure_dates |= look.kind is Kind.UNSURE_DATE
            if look.kind is Kind.GAP and ("inf" in text.lower() or "∞" in text):
                self.infinite = self.infinite or cell
        if rest := int(counts.sum() - counts[common].sum()):
            self.counts[Look(Kind.TEXT)] += rest
        if unsure_dates:
            self._add_date_orders(cells, rows)

    def _add_date_orders(self, cells: pa.Array, rows: Array) -> None:
        no_month = r"(1[3-9]|[23]\d)"
        proofs = {DAY_FIRST: rf"^\D*{no_month}[-/]", MONTH_FIRST: rf"^\D*\d\d?[-/]{no_month}[-/]"}
        for order, pattern in proofs.items():
            if (index := pc.index(pc.match_substring_regex(cells, pattern), True).as_py()) >= 0:
                self.date_orders.setdefault(order, self._cell(cells, rows, index))

    def _cell(self, cells: pa.Array, rows: Array, index: int) -> Cell:
        return Cell(int(rows[index]), self.name, str(cells[index].as_py()))
