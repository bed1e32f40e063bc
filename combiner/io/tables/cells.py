"""What one cell looks like."""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from combiner.io.tables.dates import date_fields
from combiner.io.tables.numbers import Marks, split_number
from combiner.text import GAP

FLAGS = {"true": 1.0, "false": 0.0}
_LONGEST_VALUE = 400  # A float written out in full; the patterns never see a longer cell.
SPACES = " \t\r\n\0\x1a\xa0\u2007\u202f\u3000\u200b\ufeff"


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
    if GAP.fullmatch(text):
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
    return text.strip(SPACES)
