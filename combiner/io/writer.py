"""Write a table chunk by chunk, atomically, in the format that its extension names."""

import gzip
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from combiner.atomic import atomic_path
from combiner.io.tables.cells import split_number
from combiner.text import visible

MAX_SHEET_ROWS = 2**20 - 1
_SEPARATORS = {"": ",", ".csv": ",", ".txt": ",", ".tsv": "\t"}


def write_table(
    chunks: pd.DataFrame | Iterable[pd.DataFrame], path: str | os.PathLike[str] | None = None
) -> None:
    """Write a table, without its index, so that no text in it becomes a formula.

    Parameters
    ----------
    chunks : DataFrame or iterable of DataFrame
        The table, or its consecutive parts.
    path : path-like, optional
        Ends in .csv or .tsv (with .gz or without), .xlsx or .parquet. By default, and for "-",
        CSV goes to standard output.
    """
    chunks = [chunks] if isinstance(chunks, pd.DataFrame) else chunks
    if path is None or path == "-":
        _write_text(chunks, sys.stdout, ",", shown=True)
        sys.stdout.flush()
        return
    extension = table_format(path)
    with atomic_path(path) as temporary:
        if extension == ".xlsx":
            _write_workbook(chunks, temporary)
        elif extension == ".parquet":
            _write_parquet(chunks, temporary)
        else:
            opener: Any = gzip.open if Path(path).suffix.lower() == ".gz" else open
            with opener(temporary, "wt", encoding="utf-8", newline="") as file:
                _write_text(chunks, file, _SEPARATORS[extension], shown=False)


def table_format(path: str | os.PathLike[str]) -> str:
    """Return the extension that decides how `path` is written, refusing an unknown one."""
    name = Path(path).name.lower()
    if name.endswith((".xlsx", ".parquet")):
        return Path(name).suffix
    if (extension := Path(name.removesuffix(".gz")).suffix) not in _SEPARATORS:
        raise ValueError(f"Cannot write {path}: use .csv, .tsv, .csv.gz, .xlsx or .parquet.")
    return extension


def _write_text(chunks: Iterable[pd.DataFrame], file: TextIO, separator: str, shown: bool) -> None:
    def spell(value: Any) -> str:
        if not isinstance(value, str):
            return "" if pd.isna(value) else str(value)
        text = visible(value) if shown else value
        if _starts_formula(text):
            text = "'" + text
        # Other separators are quoted too, since a spreadsheet may split at them.
        return '"' + text.replace('"', '""') + '"' if re.search('[,;\t"\r\n]', text) else text

    def spell_all(column: "pd.Series[Any]") -> Iterable[str]:
        if column.dtype == np.float64 and not column.hasnans:
            return map(repr, column.tolist())
        return map(spell, column.tolist())

    for index, chunk in enumerate(chunks):
        if index == 0:
            file.write(separator.join(map(spell, chunk.columns)) + "\n")
        rows = zip(*(spell_all(column) for _, column in chunk.items()), strict=True)
        file.writelines((separator.join(row) or '""') + "\n" for row in rows)


def _starts_formula(text: str) -> bool:
    starts = text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@"))
    if not starts or text.strip() == "-":
        return False
    number = split_number(text.strip())
    return number is None or any(map(str.isalpha, number.unit))


def _write_workbook(chunks: Iterable[pd.DataFrame], path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def to_cell(value: Any) -> Any:
        if pd.isna(value) or value == "":
            return None
        if isinstance(value, float) and np.isinf(value):
            value = str(value)  # A workbook has no infinity.
        if not isinstance(value, str):
            return value
        cell = WriteOnlyCell(sheet, visible(value.replace("\r\n", "\n")))
        cell.data_type = "s"  # Or text that starts with "=" would be stored as a formula.
        return cell

    n_rows = 0
    try:
        for index, chunk in enumerate(chunks):
            check_length(path, n_rows := n_rows + len(chunk))
            if index == 0:
                sheet.append([to_cell(name) for name in chunk.columns])
            for row in chunk.itertuples(index=False, name=None):
                sheet.append([to_cell(value) for value in row])
    finally:
        sheet.close()
    book.save(path)


def check_length(path: str | os.PathLike[str], n_rows: int) -> None:
    """Refuse more rows than the format of `path` can hold."""
    if n_rows > MAX_SHEET_ROWS and table_format(path) == ".xlsx":
        raise ValueError(f"An xlsx sheet holds {MAX_SHEET_ROWS:,} rows. Write .csv or .parquet.")


def _write_parquet(chunks: Iterable[pd.DataFrame], path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet

    tables = (pa.Table.from_pandas(chunk, preserve_index=False) for chunk in chunks)
    first = next(tables).replace_schema_metadata()
    with pyarrow.parquet.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table.cast(first.schema))
