"""What one cell holds, and numbers as people write them: with marks, brackets and units."""

import re
import unicodedata
from decimal import Decimal
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from combiner.io.tables.dates import date_fields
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


class Marks(Enum):
    """What the points and commas in a number say about its decimal mark."""

    NONE = auto()  # 1234
    POINT = auto()  # 1.5 and 1,234.5
    COMMA = auto()  # 1,5
    COMMA_GROUPED = auto()  # 1.234,5
    UNSURE_POINT = auto()  # 1.234
    UNSURE_COMMA = auto()  # 1,234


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


class Number(NamedTuple):
    """A written number, taken apart."""

    negative: bool
    digits: str
    marks: Marks
    unit: str

    def value(self, decimal: str) -> float:
        """Return the value under a decimal mark; a percentage is a fraction."""
        plain = re.sub(rf"[^\deE+\-{decimal}]", "", self.digits).replace(",", ".")
        size = float(Decimal(plain).scaleb(-2)) if self.unit == "%" else float(plain)
        return -size if self.negative else size


CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₽₹₩₴₺₪]|(?:USD|EUR|GBP|CHF|CZK) )"
_NUMBER = re.compile(
    rf"(?P<before>[-+]? ?(?P<currency>{CURRENCY})? ?[-+]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*[\d.])?(?:[eE][-+]?\d{1,3})?)"
    r"(?P<after>-?) ?(?P<unit>[%$€£¥₽₹₩₴₺₪]|°?[^\W\d_]{1,8}[23.]?(?:/[^\W\d_]{1,4}[23]?)?|°)?"
)


def _written_with(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}' ]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
    return rf"(?:\d*|{grouped})(?:[{decimal}]\d*)?(?:[eE][-+]?\d+)?"


# The first pattern that fits decides.
_MARKS = {
    Marks.NONE: re.compile(r"(?:\d+|[1-9]\d{0,2}(?:[' ]\d{3})+)(?:[eE][-+]?\d+)?"),
    Marks.UNSURE_POINT: re.compile(r"[1-9]\d{0,2}\.\d{3}"),
    Marks.UNSURE_COMMA: re.compile(r"[1-9]\d{0,2},\d{3}"),
    Marks.POINT: re.compile(_written_with(".", ",")),
    Marks.COMMA: re.compile(_written_with(",", " ")),
    Marks.COMMA_GROUPED: re.compile(_written_with(",", ".")),
}
# The minus sign, the en dash and the typographic apostrophe.
_PLAIN_SIGNS = str.maketrans("\u2212\u2013\u2019", "--'")


def split_number(text: str) -> Number | None:
    """Take a cell apart as a number, or return None if it is not one."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_PLAIN_SIGNS)
    bracketed = text.startswith("(") and text.endswith(")")
    if not (found := _NUMBER.fullmatch(text[1:-1] if bracketed else text)):
        return None
    digits = found["digits"]
    marks = next((marks for marks, pattern in _MARKS.items() if pattern.fullmatch(digits)), None)
    minuses = bracketed + (found["before"] + found["after"]).count("-")
    # A minus between digits and a word is a hyphen, as in "4-door".
    if marks is None or minuses > 1 or (found["after"] and (found["unit"] or "").isalpha()):
        return None
    unit = (found["currency"] or "").strip() + (found["unit"] or "")
    return Number(minuses == 1, digits, marks, unit)


def is_symbol(unit: str) -> bool:
    """Say whether a unit is a currency or a percent sign, which no code or name ends in."""
    return unit == "%" or bool(re.fullmatch(CURRENCY, unit) or re.fullmatch(CURRENCY, unit + " "))
