"""Settle each column's type, unit, decimal mark and order of dates, refusing what is ambiguous."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from combiner.io.tables.cells import Kind, Marks, is_symbol
from combiner.io.tables.dates import DAY_FIRST, MONTH_FIRST
from combiner.io.tables.options import ReadingOptions
from combiner.io.tables.survey import Survey

NUMBER, DATE, TEXT = "number", "date", "text"
_NUMBERS = (Kind.NUMBER, Kind.CODE)
_DATES = (Kind.DATE, Kind.UNSURE_DATE)
_STRAYS = {NUMBER: (Kind.TEXT, *_DATES), DATE: (Kind.TEXT, Kind.FLAG)}
_COMMAS = (Marks.COMMA, Marks.COMMA_GROUPED)
_UNSURE = (Marks.UNSURE_POINT, Marks.UNSURE_COMMA)


@dataclass(frozen=True)
class ColumnType:
    """How a column is read. The conventions are None where no cell depends on them."""

    kind: str
    unit: str = ""
    decimal: str | None = None
    date_order: str | None = None
    is_told: bool = False  # The user settled the decimal mark, which the cells left open.


def settle_types(
    surveys: Iterable[Survey],
    asked: Mapping[str, str],
    known: Mapping[str, ColumnType],
    options: ReadingOptions,
    separator: str | None,
) -> dict[str, ColumnType]:
    """Return each column's type, given the kinds that were asked for and the types from `fit`."""
    forced = {**asked, **{name: column.kind for name, column in known.items()}}
    kinds = {survey: forced.get(survey.name) or _infer_kind(survey) for survey in surveys}
    valued = {survey: kind for survey, kind in kinds.items() if kind != TEXT}
    marks = {look.marks for survey in valued for look in survey.examples}
    orders = {order for survey in valued for order in survey.date_orders}
    table_order = options.date_order or (orders.pop() if len(orders) == 1 else None)
    types = {survey.name: ColumnType(TEXT) for survey in kinds}
    for survey, kind in valued.items():
        if stray := survey.first(*_STRAYS[kind]):
            raise stray.refusal(kind, may_be_text=kind == DATE or survey.name not in forced)
        before = known.get(survey.name)
        if kind == DATE:
            order = _date_order(survey, table_order or (before.date_order if before else None))
            types[survey.name] = ColumnType(DATE, date_order=order)
        else:
            types[survey.name] = _number_type(survey, before, options.decimal, marks, separator)
        if survey.infinite:
            warnings.warn(f"{survey.infinite} is not finite, so it is missing.", stacklevel=2)
    return types


def _infer_kind(survey: Survey) -> str:
    """Say whether a column holds numbers, dates or text."""
    numbers, dates, flags = survey.count(*_NUMBERS), survey.count(*_DATES), survey.count(Kind.FLAG)
    filled = numbers + dates + flags + survey.count(Kind.TEXT)
    if dates and 2 * dates >= filled:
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
        return NUMBER
    if (numbers == filled or 5 * (plain + dates) >= filled) and (
        cell := survey.first(*_NUMBERS, *_DATES)
    ):
        warnings.warn(
            f"Column {survey.name!r} is read as text, although it has cells such as {cell.text!r}.",
            stacklevel=2,
        )
    return TEXT


def _number_type(
    survey: Survey,
    before: ColumnType | None,
    given: str | None,
    table_marks: set[Marks],
    separator: str | None,
) -> ColumnType:
    """Take the decimal mark from the column, else from the user, else from the table."""
    usual = before.decimal if before else None
    given = given or (usual if before and before.is_told else None)
    point, comma = survey.first(Marks.POINT), survey.first(*_COMMAS)
    if point and comma:
        raise ValueError(f"{point} and {comma} have different decimal marks. Use one.")
    unsure, has_point = survey.first(*_UNSURE), bool(survey.first(Marks.UNSURE_POINT))
    decimal = "." if point else "," if comma else None
    # Beside 27,3, the number 25.461 may come from a tool with other habits.
    if unsure and (not decimal or (comma and has_point and not survey.first(Marks.COMMA_GROUPED))):
        decimal = given or _table_decimal(table_marks, separator, has_point, usual)
        if not decimal:
            raise ValueError(
                f"{unsure} is ambiguous: its mark may stand before decimals or between thousands. "
                "Pass --decimal comma if 1.234 means 1234 and 1,234 a little over one, or "
                "--decimal point for the reverse."
            )
        if comma and decimal == ".":
            raise ValueError(f"{comma} does not have a decimal point. Use one mark.")
    is_told = bool(given and unsure and not point)
    return ColumnType(NUMBER, _unit(survey, before), decimal, is_told=is_told)


def _table_decimal(
    marks: set[Marks], separator: str | None, has_point: bool, usual: str | None
) -> str | None:
    """Return the decimal mark that the table implies for 1.234, if `has_point`, or for 1,234."""
    if marks.intersection(_COMMAS):
        is_clear = Marks.POINT not in marks and (not has_point or Marks.COMMA_GROUPED in marks)
        return "," if is_clear else usual
    if Marks.POINT in marks:
        return "."
    if separator == ";":  # Chosen mostly where the comma is the decimal mark.
        return usual or (None if has_point else ",")
    return usual or ("." if has_point or separator == "," else None)


def _unit(survey: Survey, stored: ColumnType | None) -> str:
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


def _date_order(survey: Survey, otherwise: str | None) -> str | None:
    """Return the order of day and month, if any cell depends on it."""
    if not (unsure := survey.first(Kind.UNSURE_DATE)):
        return None
    if len(survey.date_orders) > 1:
        raise ValueError(
            f"{survey.date_orders[DAY_FIRST]} has the day first, but "
            f"{survey.date_orders[MONTH_FIRST]} the month. Use one order."
        )
    if order := next(iter(survey.date_orders), otherwise):
        return order
    raise ValueError(
        f"{unsure} is ambiguous. Pass --date-order {DAY_FIRST} or --date-order {MONTH_FIRST}."
    )
