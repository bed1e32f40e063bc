"""The one reader of tables.

A table is gone through twice. The first pass surveys its cells and settles each column's type and
conventions; the second converts them. So a row's values never depend on the batch it falls in.
"""

import gzip
import os
import sys
import tempfile
import warnings
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, cast

import pandas as pd
import pyarrow as pa

from combiner.io.tables.column_types import DATE, NUMBER, TEXT, ColumnType, settle_types
from combiner.io.tables.convert import convert
from combiner.io.tables.grid import Batch, Grid, data_rows
from combiner.io.tables.names import find_listed, name_columns
from combiner.io.tables.options import MAX_CELLS, ReadingOptions, check_size
from combiner.io.tables.survey import Survey

_Parsed = dict[str, "pa.Array | None"]  # The columns of a batch that the survey read as numbers.


def read_table(path: str | os.PathLike[str], options: ReadingOptions | None = None) -> pd.DataFrame:
    """Read a whole table.

    Parameters
    ----------
    path : path-like
        CSV or a relative, ARFF, xlsx or Parquet, possibly gzipped; "-" is standard input.
    options : ReadingOptions, optional
        Whatever should not be found from the file.

    Returns
    -------
    DataFrame
        Floats, moments and text, indexed by each row's number in the file.
    """
    with open_table(path, options) as table:
        return table.read(table.names)


@contextmanager
def open_table(
    path: str | os.PathLike[str],
    options: ReadingOptions | None = None,
    expected: Collection[str] = (),
) -> Iterator["TableReader"]:
    """Open a table, to read some of its columns or to stream it.

    `path` and `options` are as in `read_table`; `expected` names help to find the header.
    """
    options = options or ReadingOptions()
    with _open_bytes(path) as stream, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # On styles and other unread parts.
        with _damage_refused():
            grid = _open_grid(stream, options, expected)
        yield TableReader(grid, options)


@contextmanager
def _open_bytes(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a file, or standard input for "-", as a seekable stream with gzip undone."""
    with ExitStack() as stack:
        stream = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
        if path == "-" or not stream.seekable():
            copy = stack.enter_context(tempfile.TemporaryFile())
            copy.writelines(_limited(stream))
            stream = copy
        check_size(stream.seek(0, os.SEEK_END))
        if _signature(stream).startswith(b"\x1f\x8b"):
            stream = cast(BinaryIO, stack.enter_context(gzip.GzipFile(fileobj=stream, mode="rb")))
            with _damage_refused("gzip file"):  # Before any of it is parsed.
                deque(_limited(stream), maxlen=0)
        yield stream


def _limited(stream: BinaryIO) -> Iterator[bytes]:
    """Yield the rest of a stream, refusing it as soon as it passes the limit on size."""
    size = 0
    while block := stream.read(2**16):
        check_size(size := size + len(block))
        yield block


def _signature(stream: BinaryIO) -> bytes:
    stream.seek(0)
    signature = stream.read(4)
    stream.seek(0)
    return signature


def _open_grid(stream: BinaryIO, options: ReadingOptions, expected: Collection[str]) -> Grid:
    # Each format's library is imported only for its own files.
    signature = _signature(stream)
    if signature == b"PK\x03\x04":
        from combiner.io.tables.workbook import open_workbook

        return open_workbook(stream, options, expected)
    if signature == b"PAR1":
        from combiner.io.tables.parquet import open_parquet

        return open_parquet(stream)
    if signature == b"\xd0\xcf\x11\xe0":
        raise ValueError("This is an xls or a password-protected workbook. Save it as plain xlsx.")
    from combiner.io.tables.delimited import open_delimited

    return open_delimited(stream, options, expected)


@contextmanager
def _damage_refused(what: str = "file") -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The libraries raise all kinds; our refusals are plain ValueErrors.
        if type(error) is ValueError or isinstance(error, MemoryError | ImportError | Warning):
            raise
        raise ValueError(f"The {what} is damaged or cut off ({error}).") from error


class TableReader:
    """An open table.

    Attributes
    ----------
    names : list of str
        The columns.
    unnamed : set of str
        Those that the file does not name.
    types : dict of ColumnType
        How each surveyed column is read.
    n_rows : int
        The number of rows, once surveyed.
    """

    def __init__(self, grid: Grid, options: ReadingOptions) -> None:
        self.grid, self.options = grid, options
        header = grid.layout.header or [""] * grid.layout.width
        self.names = name_columns(header)
        self.unnamed = {name for name, cell in zip(self.names, header, strict=True) if not cell}
        self.types: dict[str, ColumnType] = {}
        self.n_rows = 0

    def read(
        self, columns: Iterable[str], known: Mapping[str, ColumnType] | None = None
    ) -> pd.DataFrame:
        """Read some columns whole; those in `known` take the types given there."""
        held: list[tuple[Batch, _Parsed]] = []
        self.survey(columns, known or {}, held)
        parts = [self._convert(*held.pop(0)) for _ in range(len(held))]
        return pd.concat(parts) if len(parts) > 1 else parts[0]

    def chunks(self, keep: Iterable[str] = ()) -> Iterator[tuple[pd.DataFrame, list[pa.Array]]]:
        """Yield the surveyed columns in chunks, each with the `keep` columns' untouched cells."""
        places = [self.names.index(name) for name in keep]
        for batch in self._batches(notes=False):
            yield self._convert(batch, {}), [batch.columns[place] for place in places]

    def survey(
        self,
        columns: Iterable[str],
        known: Mapping[str, ColumnType],
        held: list[tuple[Batch, _Parsed]] | None = None,
    ) -> None:
        """Go through the table and settle `types`, putting the batches into `held` if given."""
        wanted = set(columns)
        surveys = {place: Survey(name) for place, name in enumerate(self.names) if name in wanted}
        self.n_rows = 0
        for batch in self._batches(notes=True):
            self.n_rows += len(batch.rows)
            parsed = {s.name: s.add(batch.columns[at], batch.rows) for at, s in surveys.items()}
            if held is not None:
                held.append((batch, parsed))
                if self.n_rows * len(self.names) > MAX_CELLS:
                    raise ValueError(f"The table has over {MAX_CELLS:,} cells. Sample its rows.")
        if not self.n_rows:
            raise ValueError("The table has no rows of data.")
        # A trailing separator or a margin makes a column with neither a name nor cells.
        used = [
            survey
            for survey in surveys.values()
            if survey.name in known or survey.name not in self.unnamed or not survey.is_empty()
        ]
        options = self.options
        lists = {TEXT: options.text, NUMBER: options.numeric, DATE: options.dates}
        asked = {name: kind for kind in lists for name in find_listed(lists[kind], self.names)}
        self.types = settle_types(used, asked, known, options, self.grid.separator)

    def describe(self) -> str:
        """Say in one line what was read, and how."""
        kinds = Counter(column.kind for column in self.types.values())
        counts = ", ".join(
            f"{kinds[kind]:,} {kind}" for kind in (NUMBER, TEXT, DATE) if kinds[kind]
        )
        phrases = [*self.grid.dialect]
        if not self.grid.is_typed:
            marks = {column.decimal for column in self.types.values()}
            words = [word for mark, word in ((".", "point"), (",", "comma")) if mark in marks]
            phrases.append("decimal " + " and ".join(words or ["point"]))
        orders = {column.date_order for column in self.types.values()}
        phrases += [f"dates {order}" for order in sorted(filter(None, orders))]
        if self.grid.layout.header is None:
            phrases.append("no header")
        if self.grid.layout.skipped:
            phrases.append(f"{self.grid.layout.skipped} row(s) of titles or units skipped")
        return f"{self.n_rows:,} rows, {len(self.types):,} columns ({counts}); {', '.join(phrases)}"

    def _batches(self, notes: bool) -> Iterator[Batch]:
        with _damage_refused():
            yield from self.grid.batches() if self.grid.is_typed else data_rows(self.grid, notes)

    def _convert(self, batch: Batch, parsed: _Parsed) -> pd.DataFrame:
        values = {}
        for name, cells in zip(self.names, batch.columns, strict=True):
            if column := self.types.get(name):
                known = parsed.get(name) if column.kind == NUMBER else None
                values[name] = convert(cells, batch.rows, name, column) if known is None else known
        frame: pd.DataFrame = pa.table(values).to_pandas(use_threads=False)
        frame.index = pd.Index(batch.rows)
        return frame
