"""The form that every kind of file is brought to, and which of its rows hold data."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from combiner.io.tables.arrays import as_text, trim_all
from combiner.io.tables.cells import Kind, look_of, trim
from combiner.io.tables.layout import Layout, is_remark
from combiner.typing import Array

SAMPLE_ROWS = 60
_TOTAL = re.compile(r"(grand )?totals?|sum|summe|gesamt|celkem|итого|всего", re.IGNORECASE)


class Batch(NamedTuple):
    """Some rows of a table: their numbers in the file, and their cells column by column."""

    rows: Array
    columns: list[pa.Array]

    def take(self, places: Array) -> "Batch":
        """Return the rows at the given places."""
        return Batch(self.rows[places], [cells.take(places) for cells in self.columns])

    def part(self, start: int, stop: int | None) -> "Batch":
        """Return a stretch of rows, without copying them."""
        return Batch(self.rows[start:stop], [cells[start:stop] for cells in self.columns])


@dataclass(frozen=True)
class Grid:
    """An open table, whose batches can be gone through any number of times."""

    layout: Layout
    batches: Callable[[], Iterator[Batch]]
    dialect: list[str]  # Phrases that say how it is read.
    separator: str | None = None
    is_typed: bool = False  # The file stores types and holds nothing but data.


def rows_per_batch(width: int) -> int:
    """Return a number of rows that takes little memory, yet repays the work on each column."""
    return max(200, 250_000 // width)


def keeps_ragged_row(row: Sequence[Any], number: int, width: int) -> bool:
    """Judge a row of the wrong length: spare separators are harmless, and remarks are skipped."""
    cells = [trim(str(cell)) for cell in row]
    if not any(cells) or is_remark(cells):
        return False
    if len(cells) > width and not any(cells[width:]):
        return True
    raise ValueError(
        f"Row {number} has {len(cells)} cell(s), but the table has {width} column(s). Correct the "
        "row or its quotes, delete it if it is a title or a note, or pass --separator or "
        "--skip-rows if those were misjudged."
    )


def data_rows(grid: Grid, notes: bool) -> Iterator[Batch]:
    """Yield the batches without empty rows and closing totals, noting those if `notes` is set."""
    last = None
    for batch in map(_without_empty_rows, grid.batches()):
        if len(batch.rows):
            _refuse_second_header(batch, grid.layout.header or [])
            if last is not None:
                yield last
            last = batch
    if last is not None and _ends_in_totals(last):
        if notes:
            warnings.warn(f"Row {last.rows[-1]} holds totals, and is skipped.", stacklevel=2)
        last = last.part(0, -1)
    if last is not None and len(last.rows):
        yield last


def _without_empty_rows(batch: Batch) -> Batch:
    filled = np.zeros(len(batch.rows), dtype=bool)
    for cells in batch.columns:
        is_text = pa.types.is_string(cells.type)
        present = pc.not_equal(trim_all(cells), "") if is_text else pc.is_valid(cells)
        filled |= present.to_numpy(zero_copy_only=False)
        if filled.all():
            return batch
    return batch.take(np.flatnonzero(filled))


def _refuse_second_header(batch: Batch, header: list[str]) -> None:
    # Data may well equal a single name, or names that are numbers.
    names = {place: name for place, name in enumerate(header) if look_of(name).kind is Kind.TEXT}
    if len(names) < 2:
        return
    for place, name in names.items():
        is_name = pc.equal(trim_all(as_text(batch.columns[place])), name)
        if not is_name.true_count:
            return
        batch = batch.take(np.flatnonzero(is_name))
    raise ValueError(
        f"Row {batch.rows[0]} repeats the header, so the file holds two tables. To read "
        "them as one, delete that row and any title above it; or save each in its own file."
    )


def _ends_in_totals(batch: Batch) -> bool:
    """Say whether the last row has a label such as "Total", new to its column, and numbers."""
    cells = [trim(as_text(column[-1:])[0].as_py()) for column in batch.columns]
    words = [place for place, cell in enumerate(cells) if look_of(cell).kind is Kind.TEXT]
    if batch.rows[-1] < 4 or len(words) != 1 or not _TOTAL.fullmatch(cells[words[0]].rstrip(":")):
        return False
    labels = batch.columns[words[0]]
    return not any(cells[: words[0]]) and not pc.any(pc.equal(labels[:-1], labels[-1])).as_py()
