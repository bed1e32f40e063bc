"""The form that every kind of file is brought to: a layout and batches of cells."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from combiner.io.tables.cells import trim
from combiner.io.tables.layout import Layout, is_remark
from combiner.typing import Array

SAMPLE_ROWS = 60


class Batch(NamedTuple):
    """Some rows of a table: their numbers in the file, and their cells column by column."""

    rows: Array
    columns: list[pa.Array]


@dataclass(frozen=True)
class Grid:
    """An open table, whose batches can be gone through any number of times."""

    layout: Layout
    batches: Callable[[], Iterator[Batch]]
    dialect: list[str] = field(default_factory=list)  # Phrases that say how it is read.
    separator: str | None = None
    is_typed: bool = False  # The file stores types and holds nothing but data.


def batch_rows(
    rows: Iterable[tuple[int, Sequence[Any]]],
    width: int,
    to_array: Callable[[Sequence[Any]], pa.Array],
) -> Iterator[Batch]:
    """Gather numbered rows into batches."""
    kept = (
        (number, row[:width])
        for number, row in rows
        if len(row) == width or _keeps_ragged_row(row, number, width)
    )
    while chunk := list(islice(kept, rows_per_batch(width))):
        numbers, cells = zip(*chunk, strict=True)
        yield Batch(np.array(numbers), [to_array(column) for column in zip(*cells, strict=True)])


def rows_per_batch(width: int) -> int:
    """Return a number of rows that takes little memory, yet repays the work on each column."""
    return max(200, 250_000 // width)


def _keeps_ragged_row(row: Sequence[Any], number: int, width: int) -> bool:
    """Judge a row of the wrong length: spare separators are harmless, and remarks are skipped."""
    cells = [trim(str(cell)) for cell in row]
    if not any(cells) or is_remark(cells):
        return False
    if len(cells) > width and not any(cells[width:]):
        return True
    raise ValueError(
        f"Row {number} has {len(cells)} cell(s), but the table has {width} column(s). Correct the "
        "row or its quotes, or pass --separator or --skip-rows if those were misjudged."
    )
