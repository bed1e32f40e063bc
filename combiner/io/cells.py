"""What one cell looks like, and the same for a whole column at once."""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from combiner.io.dates import date_fields
from combiner.io.numbers import Marks, split_number

# Among numbers or dates these are gaps. Among text only the first few are, since "NA" and
# "None" name a region and a choice.
GAPS_IN_TEXT = ("", "?", "#N/A")
_GAP = re.compile(
    r"|\?+|[-\u2012-\u2015\u2212]+|\.+|\\n|n[./]? ?a\.?|[-+]?nan|nat|null|none|nil|missing"
    r"|unknown|undefined|not available|n[./]?d\.?|<na>|\(blank\)|\(null\)|[-+]?(inf|infinity|∞)"
    r"|#(n/a|na|div/0!|value!|ref!|name\?|num!|null!|nv|\u043d/\u0434)|\u043d/\u0434",
    re.IGNORECASE,
)
FLAGS = {"true": 1.0, "false": 0.0}
_LONGEST_VALUE = 400  # A float written out in full; the patterns never see a longer cell.
_SPACES = " \t\r\n\0\xa0\u2007\u202f\u3000\u200b\ufeff"


class Kind(Enum):
    """What a cell holds."""

    GAP = auto()
    NUMBER = auto()
    CODE = auto()  # Digits behind a zero, such as 007.
    FLAG = auto()
    DATE = auto()
    UNSURE_DATE = auto()  # The order of day and month is open.
    TEXT = auto()


class Look(NamedTuple):
    """A cell's kind and, for a number, its marks and unit."""

    kind: Kind
    marks: Marks = Marks.NONE
    unit: str = ""


@lru_cache(maxsize=2**14)
def look_of(text: str) -> Look:
    """Classify one trimmed cell."""
    if len(text) > _LONGEST_VALUE:
        return Look(Kind.TEXT)
    if _GAP.fullmatch(text):
        return Look(Kind.GAP)
    if text.lower() in FLAGS:
        return Look(Kind.FLAG)
    if re.fullmatch(r"0\d+", text):
        return Look(Kind.CODE)
    if number := split_number(text):
        return Look(Kind.NUMBER, number.marks, number.unit)
    if fields := date_fields(text):
        return Look(Kind.UNSURE_DATE if "first" in fields else Kind.DATE)
    return Look(Kind.TEXT)


def trim(text: str) -> str:
    """Strip the blanks and padding around a cell."""
    return text.strip(_SPACES)


def trim_all(cells: pa.Array) -> pa.Array:
    """Strip the blanks and padding around every cell."""
    return pc.utf8_trim(cells, _SPACES)


def as_text(cells: pa.Array) -> pa.Array:
    """Spell a column of any type as text, with empty cells for its gaps."""
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
    text = cells.cast(pa.string())
    if pa.types.is_timestamp(cells.type):
        text = pc.replace_substring_regex(text, r"( 00:00:00(\.0+)?|\.0+)$", "")
    return text.fill_null("") if text.null_count else text


def shapes(cells: pa.Array) -> pa.DictionaryArray:
    """Group text cells that differ only in their digits.

    A million numbers have a few dozen shapes, so a column is classified by looking at one cell
    of each shape. A zero that starts a run of digits is kept, since 007 and 0.125 say more
    than 997 and 9.125.
    """
    _, offsets, data = cells.buffers()
    starts = np.frombuffer(offsets, np.int32)[cells.offset : cells.offset + len(cells) + 1]
    text = np.frombuffer(data or b"", np.uint8)[starts[0] : starts[-1]]
    starts = starts - starts[0]
    digit = text - np.uint8(ord("0")) < 10
    follows_digit = np.zeros(len(text) + 1, dtype=bool)
    follows_digit[1:] = digit
    follows_digit[starts] = False
    masked = digit & (follows_digit[:-1] | (text != ord("0")))
    shaped = text + masked * (np.uint8(ord("9")) - text)
    buffers = [None, pa.py_buffer(starts), pa.py_buffer(shaped)]
    return pa.Array.from_buffers(pa.string(), len(cells), buffers).dictionary_encode()
