"""Turn a batch of cells into the numbers, dates or text of a known column type."""

import unicodedata
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from combiner.io.tables.arrays import as_text, swap_marks, trim_all, without_empty
from combiner.io.tables.cells import FLAGS, Kind, look_of, trim
from combiner.io.tables.column_types import DATE, NUMBER, ColumnType
from combiner.io.tables.dates import parse_date
from combiner.io.tables.numbers import split_number
from combiner.io.tables.survey import Cell
from combiner.text import GAPS_IN_TEXT
from combiner.typing import Array

MOMENT = pa.timestamp("us")
_PLAIN_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_PLAIN_DATE = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?$"


def convert(cells: pa.Array, rows: Array, name: str, column: ColumnType) -> pa.Array:
    """Return the values of one batch of a column, with nulls for its gaps."""
    if column.kind == NUMBER:
        if pa.types.is_string(cells.type) or pa.types.is_timestamp(cells.type):
            cells = _numbers(as_text(cells), rows, name, column.decimal or ".")
        numbers = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        return pa.array(numbers, mask=~np.isfinite(numbers))
    if column.kind == DATE:
        if pa.types.is_timestamp(cells.type):
            return cells.cast(MOMENT, safe=False)
        return _dates(as_text(cells), rows, name, column.date_order)
    text = trim_all(as_text(cells))
    if not pc.all(pc.string_is_ascii(text)).as_py():
        # macOS stores accents as separate characters; they must name the same category.
        text = _each_distinct(text, lambda cell: unicodedata.normalize("NFC", cell), pa.string())
    return pc.if_else(pc.is_in(text, pa.array(GAPS_IN_TEXT)), None, text)


def _numbers(cells: pa.Array, rows: Array, name: str, decimal: str) -> pa.Array:
    def parse(text: str) -> float:
        if text.lower() in FLAGS:
            return FLAGS[text.lower()]
        if number := split_number(text):
            return number.value(decimal)
        raise ValueError(text)

    plain = swap_marks(cells) if decimal == "," else cells
    return _parse(cells, plain, _PLAIN_NUMBER, pa.float64(), parse, rows, name, NUMBER)


def _dates(cells: pa.Array, rows: Array, name: str, order: str | None) -> pa.Array:
    def parse(text: str) -> datetime:
        return parse_date(text, order)

    return _parse(cells, cells, _PLAIN_DATE, MOMENT, parse, rows, name, DATE)


def _parse(
    cells: pa.Array,
    plain: pa.Array,
    pattern: str,
    target: pa.DataType,
    parse: Callable[[str], Any],
    rows: Array,
    name: str,
    kind: str,
) -> pa.Array:
    """Cast the cells whose `plain` spelling Arrow knows, and parse each other spelling once."""

    def parse_or_refuse(text: str) -> Any:
        try:
            return None if look_of(trim(text)).kind is Kind.GAP else parse(trim(text))
        except (ValueError, OverflowError):
            cell = Cell(int(rows[pc.index(cells, text).as_py()]), name, text)
            raise cell.refusal(kind) from None

    with suppress(pa.ArrowInvalid):
        return without_empty(plain).cast(target)
    plain = pc.ascii_trim(plain, " Z" if kind == DATE else " ")
    is_plain = pc.match_substring_regex(plain, pattern)
    try:
        values = pc.if_else(is_plain, plain, None).cast(target)
    except pa.ArrowInvalid:  # Such as the 30th of February, which the parser will point to.
        return _each_distinct(cells, parse_or_refuse, target)
    others = _each_distinct(pc.if_else(is_plain, "", cells), parse_or_refuse, target)
    return pc.coalesce(values, others)


def _each_distinct(cells: pa.Array, function: Callable[[str], Any], target: pa.DataType) -> Any:
    distinct = cells.dictionary_encode()
    values = [function(text) for text in distinct.dictionary.to_pylist()]
    return pa.array(values, target).take(distinct.indices)
