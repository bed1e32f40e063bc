"""Turn a batch of cells into the numbers, dates or text of a known column type."""

import unicodedata
from contextlib import suppress
from datetime import datetime
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from combiner.io.tables.arrays import as_text, each_distinct, swap_marks, trim_all, without_empty
from combiner.io.tables.cells import FLAGS, Kind, look_of, split_number, trim
from combiner.io.tables.column_types import DATE, NUMBER, TEXT, ColumnType
from combiner.io.tables.dates import parse_date
from combiner.io.tables.survey import Cell
from combiner.text import GAPS_IN_TEXT
from combiner.typing import Array

_TYPES = {NUMBER: pa.float64(), DATE: pa.timestamp("us")}
_KNOWN_TO_ARROW = {
    NUMBER: r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$",
    DATE: r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?$",
}


def convert(cells: pa.Array, rows: Array, name: str, column: ColumnType) -> pa.Array:
    """Return the values of one batch of a column, with nulls for its gaps."""
    if column.kind == TEXT:
        text = trim_all(as_text(cells))
        if not pc.all(pc.string_is_ascii(text)).as_py():
            # macOS stores accents as separate characters; they must name the same category.
            text = each_distinct(text, partial(unicodedata.normalize, "NFC"), pa.string())
        return pc.if_else(pc.is_in(text, pa.array(GAPS_IN_TEXT)), None, text)
    stored_kind = DATE if pa.types.is_timestamp(cells.type) else NUMBER
    if pa.types.is_string(cells.type) or stored_kind != column.kind:
        cells = _parse(as_text(cells), rows, name, column)
    values = cells.cast(_TYPES[column.kind], safe=False)
    return values if column.kind == DATE else pc.if_else(pc.is_finite(values), values, None)


def _parse(cells: pa.Array, rows: Array, name: str, column: ColumnType) -> pa.Array:
    """Cast the cells whose spelling Arrow knows, and parse each other spelling once."""

    def parse_or_refuse(text: str) -> float | datetime | None:
        try:
            return _value(trim(text), column)
        except (ValueError, OverflowError):
            cell = Cell(int(rows[pc.index(cells, text).as_py()]), name, text)
            raise cell.refusal(column.kind, may_be_text=column.kind == DATE) from None

    target = _TYPES[column.kind]
    plain = swap_marks(cells) if column.decimal == "," else cells
    with suppress(pa.ArrowInvalid):
        return without_empty(plain).cast(target)
    plain = pc.ascii_trim(plain, " Z" if column.kind == DATE else " ")
    is_plain = pc.match_substring_regex(plain, _KNOWN_TO_ARROW[column.kind])
    try:
        values = pc.if_else(is_plain, plain, None).cast(target)
    except pa.ArrowInvalid:  # Such as the 30th of February, which the parser will point to.
        return each_distinct(cells, parse_or_refuse, target)
    others = each_distinct(pc.if_else(is_plain, "", cells), parse_or_refuse, target)
    return pc.coalesce(values, others)


def _value(text: str, column: ColumnType) -> float | datetime | None:
    if look_of(text).kind is Kind.GAP:
        return None
    if column.kind == DATE:
        return parse_date(text, column.date_order)
    if text.lower() in FLAGS:
        return FLAGS[text.lower()]
    if number := split_number(text):
        return number.value(column.decimal or ".")
    raise ValueError(text)
