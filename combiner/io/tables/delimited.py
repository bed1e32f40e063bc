"""CSV and its relatives. Arrow splits every row; blanks that it would misread are removed first."""

import codecs
import io
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, BinaryIO, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from combiner.io.tables import arff
from combiner.io.tables.dialect import QUOTED, SEPARATORS, detect_encoding, detect_separator
from combiner.io.tables.grid import SAMPLE_ROWS, Batch, Grid, keeps_ragged_row
from combiner.io.tables.layout import Layout, find_layout
from combiner.io.tables.options import MAX_LINE_CHARACTERS, ReadingOptions, check_width

_Ragged = dict[int, list[str]]  # The cells of rows that are too long or too short, by row number.
_SAMPLE_BLOCK_SIZE = 2**14
_SPARE_BLANKS = re.compile(r" +(?=[ \r\n])|(?<=[\r\n]) +")


def open_delimited(stream: BinaryIO, options: ReadingOptions, expected: Collection[str]) -> Grid:
    """Open a table of text."""
    encoding = codecs.lookup(options.encoding or detect_encoding(stream)).name
    with _decoded(stream, encoding) as text:
        declared = arff.read_header(_lines(text))
    skipped = declared.start if declared else options.skip_rows or 0
    with _decoded(stream, encoding) as text:
        head = "".join(islice(_lines(text), skipped, skipped + SAMPLE_ROWS))
    separator = options.separator or detect_separator(arff.as_csv(head) if declared else head)

    def blocks(size: int) -> Iterator[str]:
        with _decoded(stream, encoding) as text:
            while block := text.read(size) + next(_lines(text), ""):
                yield arff.as_csv(block) if declared else block

    def batches() -> Iterator[Batch]:
        for batch, ragged in _split(blocks(_block_size(layout.width)), separator, layout.width):
            yield _data_of(batch, ragged, layout)

    sample = islice(_rows(blocks(_SAMPLE_BLOCK_SIZE), separator), skipped + SAMPLE_ROWS)
    layout = declared or find_layout(list(sample), options, expected)
    name = SEPARATORS.get(separator, repr(separator))
    return Grid(layout, batches, [f"encoding {encoding}", f"separator {name}"], separator)


def _block_size(width: int) -> int:
    return max(2**22, 4096 * width)  # A wide table needs more, to repay the work on each column.


def _rows(blocks: Iterator[str], separator: str) -> Iterator[list[str]]:
    """Yield every row, whatever its length."""
    for batch, ragged in _split(blocks, separator, width=1):
        rows = ragged | dict(zip(batch.rows, _as_rows(batch.columns), strict=True))
        yield from (rows[number] for number in sorted(rows))


def _data_of(batch: Batch, ragged: _Ragged, layout: Layout) -> Batch:
    """Drop the rows above the data, and put back those that only had spare separators."""
    kept = {
        number: row
        for number, row in sorted(ragged.items())
        if number > layout.start and keeps_ragged_row(row, number, layout.width)
    }
    if kept:
        rows = np.concatenate([batch.rows, list(kept)])
        columns = [
            pa.concat_arrays([cells, pa.array([row[place] for row in kept.values()])])
            for place, cells in enumerate(batch.columns)
        ]
        batch = Batch(rows, columns).take(np.argsort(rows))
    return batch.part(int(np.searchsorted(batch.rows, layout.start, side="right")), None)


def _split(blocks: Iterator[str], separator: str, width: int) -> Iterator[tuple[Batch, _Ragged]]:
    """Yield each block's rows of `width` cells, and its other rows."""
    # This last line always makes too long a row. If a block ends within quotes, the line closes
    # them, and so Arrow hands back the unfinished row with it.
    closing = '\x7f"' + separator * width
    n_before, unfinished = 0, ""
    for block in blocks:
        block = _without_padding(unfinished + block, separator)
        columns, (*others, last) = _parse(block + closing, separator, width)
        unfinished = last.text.removesuffix(closing)
        numbers = np.delete(np.arange(1, last.number), [row.number - 1 for row in others])
        yield Batch(n_before + numbers, columns), _split_ragged(others, separator, n_before)
        n_before += last.number - 1
        if len(unfinished) > MAX_LINE_CHARACTERS:
            break
    if unfinished:
        raise ValueError(
            f"Row {n_before + 1} opens a quote that is not closed within "
            f"{MAX_LINE_CHARACTERS:,} characters. Correct the row."
        )


def _split_ragged(rows: list[Any], separator: str, n_before: int) -> _Ragged:
    """Parse the rows that Arrow set aside, those of one length together."""
    by_width = defaultdict(list)
    for row in rows:
        by_width[row.actual_columns].append(row)
    ragged: _Ragged = {}
    for width, alike in by_width.items():
        check_width(width - alike[0].text.endswith(separator))
        columns, _ = _parse("\n".join(row.text for row in alike), separator, width)
        ragged.update(zip((n_before + row.number for row in alike), _as_rows(columns), strict=True))
    return ragged


def _parse(text: str, separator: str, width: int) -> tuple[list[pa.Array], list[Any]]:
    """Return the columns of the rows that have `width` cells, and Arrow's record of each other."""
    others = []

    def set_aside(row: Any) -> str:
        others.append(row)
        return "skip"

    data = f"{text}\n".encode()
    names = [str(place) for place in range(width)]
    table = pyarrow.csv.read_csv(
        pa.py_buffer(data),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data)),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), check_utf8=False
        ),
    )
    return [column.chunk(0) for column in table.combine_chunks().columns], others


def _as_rows(columns: list[pa.Array]) -> Iterator[list[str]]:
    return map(list, zip(*(cells.to_pylist() for cells in columns), strict=True))


def _without_padding(block: str, separator: str) -> str:
    """End the last line, and remove the blanks that would make empty cells or hide a quote."""
    if not block.endswith(("\r", "\n")):
        block += "\n"
    if separator == " ":
        parts = re.split(rf"(?<!\S)({QUOTED})", block.lstrip(" \t"))
        parts[::2] = [_SPARE_BLANKS.sub("", part.replace("\t", " ")) for part in parts[::2]]
        return "".join(parts)
    cell_start = rf"(?<![^{re.escape(separator)}\r\n])"
    if '"' in block and ' "' in block and re.search(f'{cell_start} +"', block):  # Quickest first.
        return "".join(re.split(f"{cell_start} *({QUOTED})", block))
    return block


def _lines(text: TextIO) -> Iterator[str]:
    while line := text.readline(MAX_LINE_CHARACTERS + 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise ValueError(
                f"A line is longer than the limit of {MAX_LINE_CHARACTERS:,} characters."
            )
        yield line


@contextmanager
def _decoded(stream: BinaryIO, encoding: str) -> Iterator[TextIO]:
    stream.seek(0)
    text = io.TextIOWrapper(stream, encoding, newline="")
    try:
        if text.read(1) != "\N{BYTE ORDER MARK}":
            text.seek(0)
        yield text
    except UnicodeError:
        raise ValueError(
            f"This is not text in the encoding {encoding}. Name its encoding with --encoding, "
            "or save the table as CSV, xlsx or Parquet."
        ) from None
    finally:
        if not stream.closed:
            text.detach()  # Or it would close the stream.
