"""Decide a column's type and unit from its survey, refusing stray cells."""

import warnings
from dataclasses import dataclass

from combiner.io.tables.cells import Kind
from combiner.io.tables.numbers import Marks, is_symbol
from combiner.io.tables.survey import Survey

NUMBER, DATE, TEXT = "number", "date", "text"
_NUMBERS = (Kind.NUMBER, Kind.CODE)
_DATES = (Kind.DATE, Kind.UNSURE_DATE)


@dataclass(frozen=True)
class ColumnType:
    """How a column is read. The conventions are None where no cell depends on them."""

    kind: str
    unit: str = ""
    decimal: str | None = None
    date_order: str | None = None
    is_told: bool = False  # The user settled the decimal mark, which the cells left open.


def infer_kind(survey: Survey) -> str:
    """Say whether a column holds numbers, dates or text. A stray cell is refused."""
    numbers, dates, flags = survey.count(*_NUMBERS), survey.count(*_DATES), survey.count(Kind.FLAG)
    filled = numbers + dates + flags + survey.count(Kind.TEXT)
    if dates and 2 * dates >= filled:
        _refuse_stray(survey, "dates", Kind.TEXT, Kind.FLAG)
        return DATE
    # Digits such as 007 are codes, unless the column also has decimals.
    if (code := survey.first(Kind.CODE)) and not survey.first(*set(Marks) - {Marks.NONE}):
        if numbers == filled:
            warnings.warn(
                f"Column {survey.name!r} is read as text, for its codes such as {code.text!r}; "
                "--numeric reads it as numbers.",
                stacklevel=2,
            )
        return TEXT
    # "12 kg" counts as a number only if nearly every cell is in kilograms; "2nd" is a word.
    has_one_unit = len(survey.units()) == 1 and numbers >= 0.9 * filled
    plain = sum(
        count
        for (kind, _, unit), count in survey.counts.items()
        if kind in _NUMBERS and (not unit or is_symbol(unit) or has_one_unit)
    )
    if 2 * plain >= filled or flags + plain == filled:
        _refuse_stray(survey, "numbers", Kind.TEXT, *_DATES)
        return NUMBER
    if (numbers == filled or 5 * (plain + dates) >= filled) and (
        cell := survey.first(*_NUMBERS, *_DATES)
    ):
        warnings.warn(
            f"Column {survey.name!r} is read as text, although it has cells such as {cell.text!r}.",
            stacklevel=2,
        )
    return TEXT


def _refuse_stray(survey: Survey, content: str, *strays: Kind) -> None:
    if cell := survey.first(*strays):
        raise ValueError(
            f"{cell} stands among {content}. Correct or empty the cell, or pass "
            f"--text {survey.name!r} to read the column as categories."
        )


def settle_unit(survey: Survey, stored: ColumnType | None) -> str:
    """Return the one unit of a column of numbers, refusing a cell in another."""
    units = survey.units()
    unit = stored.unit if stored else next(iter(units), "")
    if not unit:  # A spreadsheet adds a currency sign for display, and may do so for some cells.
        unit = next((found for found in units if is_symbol(found) and found != "%"), "")
    # A spreadsheet stores 12% as 0.12, so a whole column may come either way.
    if stored and not unit and set(units) == {"%"}:
        unit = "%"
    if unit == "%" and set(units) == {""}:
        warnings.warn(f"Column {survey.name!r} lacks its % signs; 0.12 is 12%.", stacklevel=2)
        return ""
    for found, cell in units.items():
        if found != unit and (found or unit == "%"):
            expected = f"a number in {unit}" if unit else "a plain number"
            cure = "" if stored else f", or pass --text {survey.name!r} to read it as categories"
            raise ValueError(f"{cell} is not {expected}. Correct the column{cure}.")
    return unit
