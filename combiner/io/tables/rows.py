"""Leave out the rows that hold no data: empty ones, and a closing row of totals."""

import re
import warnings
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from combiner.io.tables.arrays import as_text, trim_all
from combiner.io.tables.cells import Kind, look_of, trim
from combiner.io.tables.grid import Batch
from combiner.typing import Array

_TOTAL = re.compile(r"(grand )?totals?|sum|summe|gesamt|celkem|итого|всего", re.IGNORECASE)


def data_rows(batches: Iterable[Batch], notes: bool) -> Iterator[Batch]:
    """Yield the batches without such rows, saying so of totals if `notes` is set."""
    last = None
    for batch in batches:
        if (filled := _filled(batch)).any():
            if last is not None:
                yield last
            last = _select(batch, filled)
    if last is None:
        return
    if _ends_in_totals(last):
        if notes:
            warnings.warn(f"Row {last.rows[-1]} holds totals, and is skipped.", stacklevel=2)
        last = _select(last, last.rows < last.rows[-1])
    if len(last.rows):
        yield last


def _filled(batch: Batch) -> Array:
    filled = np.zeros(len(batch.rows), dtype=bool)
    for cells in batch.columns:
        is_text = pa.types.is_string(cells.type)
        present = pc.not_equal(trim_all(cells), "") if is_text else pc.is_valid(cells)
        filled |= present.to_numpy(zero_copy_only=False)
        if filled.all():
            break
    return filled


def _select(batch: Batch, chosen: Array) -> Batch:
    if chosen.all():
        return batch
    return Batch(batch.rows[chosen], [cells.filter(chosen) for cells in batch.columns])


def _ends_in_totals(batch: Batch) -> bool:
    """Say whether the last row has a label such as "Total", new to its column, and numbers."""
    cells = [trim(as_text(column[-1:])[0].as_py()) for column in batch.columns]
    words = [place for place, cell in enumerate(cells) if look_of(cell).kind is Kind.TEXT]
    if batch.rows[-1] < 4 or len(words) != 1 or not _TOTAL.fullmatch(cells[words[0]].rstrip(":")):
        return False
    labels = batch.columns[words[0]]
    return not any(cells[: words[0]]) and not pc.any(pc.equal(labels[:-1], labels[-1])).as_py()
