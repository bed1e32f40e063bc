"""The table that `combiner predict` writes, made one chunk at a time."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd
import pyarrow as pa

from combiner.cli.prediction_files import Join
from combiner.cli.reading import TableFormat, renamed
from combiner.io.reader import TableReader
from combiner.io.tables.arrays import as_text
from combiner.typing import Table

# What a spreadsheet shows again as typed: no leading or trailing zero, and at most 15 digits.
_EXACT_NUMBER = re.compile(r"0|-?(?=.{1,15}$)([1-9]\d*|(0|[1-9]\d*)\.\d*[1-9])", re.ASCII)


def results(
    model: Any,
    known: TableFormat,
    table: TableReader,
    matched: dict[str, str],
    join: Join,
    keep: list[str],
    extension: str,
    answer: Callable[[Table], pd.DataFrame],
    notes: bool,
) -> Iterator[pd.DataFrame]:
    """Yield the kept columns and the answers, for a file with the given extension."""
    for frame, kept in table.chunks([*keep, *join.key]):
        frame = renamed(frame, matched)
        if join.key:
            frame = join.added_to(frame, as_text(kept.pop()).to_pylist())
        rows = known.for_model(model, frame.reset_index(drop=True))
        predicted = answer(rows)
        if notes:
            predicted["notes"] = _notes(model, rows, list(known.features))
        copied = {
            _unused(name, predicted.columns, keep): _as_typed(cells, table.grid.is_typed, extension)
            for name, cells in zip(keep, kept, strict=True)
        }
        parts = [pd.DataFrame(copied)] if copied else []
        yield pd.concat([*parts, predicted.reset_index(drop=True)], axis=1)


def _notes(model: Any, rows: Table, names: list[str]) -> "pd.Series[str]":
    """Join each row's lines of `diagnose`, under the names that the columns have in files."""
    shown = dict(zip(model.pool_.schema.labels, names, strict=True))
    texts: list[list[str]] = [[] for _ in range(len(rows))]
    for row, column, problem in model.diagnose(rows).itertuples(index=False):
        texts[row].append(f"{shown[column]}: {problem}" if column in shown else problem)
    return pd.Series(["; ".join(parts) for parts in texts], dtype=str)


def _unused(name: str, results: "pd.Index[str]", keep: list[str]) -> str:
    new = name
    while new in results or (new != name and new in keep):
        new = f"input_{new}"
    return new


def _as_typed(cells: pa.Array, is_typed: bool, extension: str) -> "pd.Series[Any]":
    if is_typed and extension == ".parquet":
        return pd.Series(pd.arrays.ArrowExtensionArray(cells))
    if extension != ".xlsx":
        return pd.Series(pd.arrays.ArrowExtensionArray(as_text(cells)))
    if pa.types.is_timestamp(cells.type) or pa.types.is_floating(cells.type):
        return pd.Series(cells.to_pylist(), dtype=object)
    texts = as_text(cells).to_pylist()
    return pd.Series([float(t) if _EXACT_NUMBER.fullmatch(t) else t for t in texts], dtype=object)
