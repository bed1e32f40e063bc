"""Numbers as people write them: decimal commas, thousands marks, brackets and units."""

import re
import unicodedata
from decimal import Decimal
from enum import Enum, auto
from typing import NamedTuple


class Marks(Enum):
    """What the points and commas in a number say about its decimal mark."""

    NONE = auto()  # 1234
    POINT = auto()  # 1.5 and 1,234.5
    COMMA = auto()  # 1,5
    COMMA_GROUPED = auto()  # 1.234,5
    UNSURE_POINT = auto()  # 1.234
    UNSURE_COMMA = auto()  # 1,234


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
