"""Excel workbooks."""

import re
import warnings
import zipfile
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import Any, BinaryIO

import numpy as np
import openpyxl
import pyarrow as pa

from combiner.io.tables.grid import SAMPLE_ROWS, Batch, Grid, keeps_ragged_row, rows_per_batch
from combiner.io.tables.layout import find_layout
from combiner.io.tables.options import ReadingOptions, check_size
from combiner.text import listed, loosely

# A program that writes formulas does not calculate them, and leaves their values out.
_UNCALCULATED = re.compile(rb'<c (?![^>]*t="str")[^>]*><f>[^<]*</f>(<v ?/>|<v></v>|</c>)')


def open_workbook(stream: BinaryIO, options: ReadingOptions, expected: Collection[str]) -> Grid:
    """Open one sheet of an xlsx file."""
    _check_archive(zipfile.ZipFile(stream))
    book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
    sheet = _choose_sheet(book.worksheets, options.sheet)
    head = list(islice(_rows(sheet), (options.skip_rows or 0) + SAMPLE_ROWS))
    width = max(map(len, head), default=0)
    sample = [[_spell(cell) for cell in row] + [""] * (width - len(row)) for row in head]
    layout = find_layout(sample, options, expected)

    def data() -> Iterator[tuple[int, list[Any]]]:
        for number, row in islice(enumerate(_rows(sheet), start=1), layout.start, None):
            if row and (len(row) <= layout.width or keeps_ragged_row(row, number, layout.width)):
                yield number, row[: layout.width] + [""] * (layout.width - len(row))

    def batches() -> Iterator[Batch]:
        numbered = data()
        while chunk := list(islice(numbered, rows_per_batch(layout.width))):
            numbers, rows = zip(*chunk, strict=True)
            yield Batch(np.array(numbers), [*map(_to_array, zip(*rows, strict=True))])

    among = f" of {len(book.worksheets)}" if len(book.worksheets) > 1 else ""
    return Grid(layout, batches, [f"sheet {sheet.title!r}{among}"])


def _check_archive(archive: zipfile.ZipFile) -> None:
    if not any(
        name.startswith("xl/workbook") and name.endswith(".xml") for name in archive.namelist()
    ):
        raise ValueError("This archive is not an xlsx workbook. Unpack it, or save it as xlsx.")
    check_size(sum(part.file_size for part in archive.infolist()))
    for name in archive.namelist():
        if name.startswith("xl/worksheets/"):
            with archive.open(name) as part:
                if _UNCALCULATED.search(part.read(2**20)):
                    warnings.warn(
                        "The workbook has formulas without values, which are read as empty. "
                        "Open it in a spreadsheet and save it to calculate them.",
                        stacklevel=2,
                    )


def _choose_sheet(sheets: list[Any], name: str | None) -> Any:
    """Return the named sheet, or else the first visible one that holds more than notes."""
    if name is not None:
        for sheet in sheets:
            if loosely(sheet.title) == loosely(name):
                return sheet
        titles = listed([sheet.title for sheet in sheets], 12)
        raise ValueError(f"The workbook has no sheet {name!r}. Its sheets: {titles}.")
    if not sheets:
        raise ValueError("The workbook has no sheet with cells.")
    sheets = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    sizes = [sum(map(len, islice(_rows(sheet), 20))) for sheet in sheets]
    return next(sheet for sheet, size in zip(sheets, sizes, strict=True) if 3 * size >= max(sizes))


def _rows(sheet: Any) -> Iterator[list[Any]]:
    sheet.reset_dimensions()  # Writers often state them wrongly.
    for values in sheet.iter_rows(values_only=True):
        row = ["" if value is None else value for value in values]
        while row and row[-1] == "":
            row.pop()
        yield row


def _to_array(cells: Sequence[Any]) -> pa.Array:
    """Keep a column's numbers or dates as they are stored, unless it mixes them with text."""
    values = [None if cell == "" else cell for cell in cells]
    types = {type(value) for value in values} - {type(None)}
    if float in types and types <= {int, float}:
        return pa.array([None if value is None else float(value) for value in values])
    if types == {datetime}:
        return pa.array(values, pa.timestamp("us"))
    # A stored 25.461 gets a fourth decimal, so that it is never taken for thousands.
    return pa.array(
        [
            re.sub(r"\.\d{3}$", r"\g<0>0", repr(cell)) if isinstance(cell, float) else _spell(cell)
            for cell in cells
        ],
        pa.string(),
    )


def _spell(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else str(value)
