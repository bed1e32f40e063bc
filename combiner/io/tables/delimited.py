"""CSV and its relatives."""

import codecs
import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, count, islice
from operator import length_hint
from typing import BinaryIO, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from combiner.io.tables.dialect import NO_SEPARATOR, SEPARATORS, detect_encoding, detect_separator
from combiner.io.tables.grid import SAMPLE_ROWS, Batch, Grid, batch_rows
from combiner.io.tables.layout import Layout, find_layout
from combiner.io.tables.options import MAX_LINE_CHARACTERS, ReadingOptions


def open_delimited(stream: BinaryIO, options: ReadingOptions, expected: Collection[str]) -> Grid:
    """Open a table of text."""
    encoding = codecs.lookup(options.encoding or detect_encoding(stream)).name
    skipped = options.skip_rows or 0
    with _decoded(stream, encoding) as text:
        lines = list(islice(_lines(text), skipped, skipped + SAMPLE_ROWS))
    separator = options.separator or detect_separator(lines)
    with _decoded(stream, encoding) as text:
        sample = list(islice(_rows(_lines(text), separator, 1), skipped + SAMPLE_ROWS))
    layout = find_layout(sample, options, expected)
    name = "none" if separator == NO_SEPARATOR else SEPARATORS.get(separator, repr(separator))
    batches = partial(_batches, stream, encoding, separator, layout)
    return Grid(layout, batches, [f"encoding {encoding}", f"separator {name}"], separator)


def _batches(stream: BinaryIO, encoding: str, separator: str, layout: Layout) -> Iterator[Batch]:
    """Read a file in blocks of whole lines: tidy ones with Arrow, which is ten times faster."""
    with _decoded(stream, encoding) as text:
        first = 1 + sum(1 for _ in islice(_rows(_lines(text), separator, 1), layout.start))
        while block := text.read(_block_size(layout.width)):
            block += next(_lines(text), "")
            if columns := _parse_tidy(block, separator, layout.width):
                yield Batch(np.arange(first, first + len(columns[0])), columns)
                first += len(columns[0])
                continue
            numbers = count(first)
            rows = _parse_untidy(block, text, separator, first)
            numbered = ((next(numbers), row) for row in rows)
            yield from batch_rows(numbered, layout.width, partial(pa.array, type=pa.string()))
            first = next(numbers)


def _block_size(width: int) -> int:
    return max(2**22, 4096 * width)  # A wide table needs more, to repay the work on each column.


def _parse_tidy(block: str, separator: str, width: int) -> list[pa.Array] | None:
    """Return a block's columns, if its rows are complete and nothing pads its quotes."""
    if separator == " " or ('"' in block and re.search(re.escape(separator) + ' +"', block)):
        return None
    # An empty row is added: it comes out as one unless the block ends within quotes.
    ending = ("" if block[-1] in "\r\n" else "\n") + '""' + separator * (width - 1) + "\n"
    data = (block + ending).encode()
    names = [str(place) for place in range(width)]
    with suppress(pa.ArrowInvalid):
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data)),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
        if table.columns[-1][-1].as_py() == "":
            return [column.chunk(0)[:-1] for column in table.combine_chunks().columns]
    return None


def _parse_untidy(block: str, rest: TextIO, separator: str, first: int) -> Iterator[list[str]]:
    """Yield a block's rows, reading on to the end of a quoted cell that the block cuts."""
    buffer = io.StringIO(block, newline="")
    for row in _rows(chain(buffer, _lines(rest)), separator, first):
        yield row
        if buffer.tell() == len(block):
            return


def _rows(lines: Iterable[str], separator: str, number: int) -> Iterator[list[str]]:
    """Split lines into cells; `number` is that of the first row."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip(" \r\n") + "\n" for line in lines)
    # The parser asks for a line past the last one only while a quote is open.
    end = iter(["", ""])
    reader = csv.reader(chain(lines, end), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if row and not length_hint(end):
                raise csv.Error
            yield row
            number += 1
    except csv.Error:
        raise ValueError(
            f"Row {number} opens a quote that is not closed, or has a cell of more than "
            f"{csv.field_size_limit():,} characters. Correct the row."
        ) from None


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
