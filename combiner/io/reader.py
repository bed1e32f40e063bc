"""The one reader of tables.

A table is gone through twice. The first pass surveys its cells and settles each column's type and
conventions; the second converts them. So a row's values never depend on the batch it falls in.
"""

import os
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import BinaryIO

import pandas as pd
import pyarrow as pa

from combiner.io.tables.column_types import DATE, NUMBER, TEXT, ColumnType, infer_kind
from combiner.io.tables.conventions import Conventions
from combiner.io.tables.convert import convert
from combiner.io.tables.grid import Batch, Grid
from combiner.io.tables.names import find_listed, name_columns
from combiner.io.tables.options import MAX_CELLS, ReadingOptions
from combiner.io.tables.rows import data_rows
from combiner.io.tables.source import open_bytes, peek
from combiner.io.tables.survey import Survey

_Parsed = dict[str, "pa.Array | None"]  # The columns of a batch that the survey read as numbers.


def read_table(path: str | os.PathLike[str], options: ReadingOptions | None = None) -> pd.DataFrame:
    """Read a whole table.

    Parameters
    ----------
    path : path-like
        CSV or a relative, xlsx or Parquet, possibly gzipped; "-" is standard input.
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
    with open_bytes(path) as stream:
        with _damage_refused():
            grid = _open_grid(stream, options, expected)
        yield TableReader(grid, options)


def _open_grid(stream: BinaryIO, options: ReadingOptions, expected: Collection[str]) -> Grid:
    # Each format's library is imported only for its own files.
    signature = peek(stream, 4)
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
def _damage_refused() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The libraries raise all kinds; our refusals are plain ValueErrors.
        if type(error) is ValueError or isinstance(error, MemoryError | ImportError | Warning):
            raise
        raise ValueError(f"The file is damaged or cut off ({error}).") from error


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
        self.types = self._settle(used, known)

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

    def _settle(
        self, surveys: list[Survey], known: Mapping[str, ColumnType]
    ) -> dict[str, ColumnType]:
        options = self.options
        asked = {TEXT: options.text, NUMBER: options.numeric, DATE: options.dates}
        forced = {name: kind for kind in asked for name in find_listed(asked[kind], self.names)}
        forced |= {name: column.kind for name, column in known.items()}
        kinds = {survey.name: forced.get(survey.name) or infer_kind(survey) for survey in surveys}
        valued = [survey for survey in surveys if kinds[survey.name] != TEXT]
        conventions = Conventions(valued, self.grid.separator, options.decimal, options.date_order)
        types = dict.fromkeys(kinds, ColumnType(TEXT))
        for survey in valued:
            settle = (
                conventions.date_type if kinds[survey.name] == DATE else conventions.number_type
            )
            types[survey.name] = settle(survey, known.get(survey.name))
            if survey.infinite:
                warnings.warn(f"{survey.infinite} is not finite, so it is missing.", stacklevel=3)
        return types

    def _batches(self, notes: bool) -> Iterator[Batch]:
        with _damage_refused():
            batches = self.grid.batches()
            yield from batches if self.grid.is_typed else data_rows(batches, notes)

    def _convert(self, batch: Batch, parsed: _Parsed) -> pd.DataFrame:
        values = {}
        for name, cells in zip(self.names, batch.columns, strict=True):
            if column := self.types.get(name):
                known = parsed.get(name) if column.kind == NUMBER else None
                values[name] = convert(cells, batch.rows, name, column) if known is None else known
        frame: pd.DataFrame = pa.table(values).to_pandas(use_threads=False)
        frame.index = pd.Index(batch.rows)
        return frame
