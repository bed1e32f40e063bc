"""Settle the decimal mark and the order of dates, refusing what is ambiguous."""

from collections.abc import Collection

from combiner.io.tables.cells import Kind
from combiner.io.tables.column_types import DATE, NUMBER, ColumnType, settle_unit
from combiner.io.tables.dates import DAY_FIRST, MONTH_FIRST
from combiner.io.tables.numbers import Marks
from combiner.io.tables.survey import Survey

_COMMAS = (Marks.COMMA, Marks.COMMA_GROUPED)
_UNSURE = (Marks.UNSURE_POINT, Marks.UNSURE_COMMA)


class Conventions:
    """The decimal mark and date order of a table, for columns that do not show their own.

    Parameters
    ----------
    surveys : collection of Survey
        The columns of numbers and dates.
    separator : str or None
        The separator, if the table is text.
    decimal, date_order : str or None
        What the user said.
    """

    def __init__(
        self,
        surveys: Collection[Survey],
        separator: str | None,
        decimal: str | None,
        date_order: str | None,
    ) -> None:
        self.separator, self.given_decimal, self.given_order = separator, decimal, date_order
        self.marks = {look.marks: cell for s in surveys for look, cell in s.examples.items()}
        self.orders = {order for survey in surveys for order in survey.date_orders}

    def number_type(self, survey: Survey, before: ColumnType | None) -> ColumnType:
        """Return the type of a column of numbers; `before` is what such a file had there."""
        if stray := survey.first(Kind.TEXT, Kind.DATE, Kind.UNSURE_DATE):
            raise stray.refusal(NUMBER)
        usual = before.decimal if before else None
        given = self.given_decimal or (usual if before and before.is_told else None)
        decimal = self._decimal(survey, given, usual)
        is_told = bool(given and survey.first(*_UNSURE) and not survey.first(Marks.POINT))
        return ColumnType(NUMBER, settle_unit(survey, before), decimal, is_told=is_told)

    def _decimal(self, survey: Survey, given: str | None, usual: str | None) -> str | None:
        point, comma = survey.first(Marks.POINT), survey.first(*_COMMAS)
        if point and comma:
            raise ValueError(f"{point} and {comma} have different decimal marks. Use one.")
        if not (unsure := survey.first(*_UNSURE)):
            return "." if point else "," if comma else None
        has_point = bool(survey.first(Marks.UNSURE_POINT))
        if point:
            return "."
        if comma and (not has_point or survey.first(Marks.COMMA_GROUPED)):
            return ","
        if mark := given or self._shown(has_point, usual):
            if comma and mark == ".":
                raise ValueError(f"{comma} does not have a decimal point. Use one mark.")
            return mark
        raise ValueError(
            f"{unsure} is ambiguous: its mark may stand before decimals or between thousands. "
            "Pass --decimal comma if 1.234 means 1234 and 1,234 a little over one, or "
            "--decimal point for the reverse."
        )

    def _shown(self, has_point: bool, usual: str | None) -> str | None:
        points, commas = Marks.POINT in self.marks, any(mark in self.marks for mark in _COMMAS)
        if points and commas:
            return usual
        if points:
            return "."
        if commas:
            # Beside 27,3, the number 25.461 may come from a tool with other habits.
            return "," if not has_point or Marks.COMMA_GROUPED in self.marks else usual
        if usual:
            return usual
        if self.separator == ";":  # Chosen mostly where the comma is the decimal mark.
            return None if has_point else ","
        return "." if has_point or self.separator == "," else None

    def date_type(self, survey: Survey, before: ColumnType | None) -> ColumnType:
        """Return the type of a column of dates; `before` is what such a file had there."""
        if stray := survey.first(Kind.TEXT, Kind.FLAG):
            raise stray.refusal(DATE)
        usual = before.date_order if before else None
        if not (unsure := survey.first(Kind.UNSURE_DATE)):
            return ColumnType(DATE)
        if len(survey.date_orders) > 1:
            raise ValueError(
                f"{survey.date_orders[DAY_FIRST]} has the day first, but "
                f"{survey.date_orders[MONTH_FIRST]} the month. Use one order."
            )
        elsewhere = next(iter(self.orders)) if len(self.orders) == 1 else None
        if order := next(iter(survey.date_orders), None) or self.given_order or elsewhere or usual:
            return ColumnType(DATE, date_order=order)
        raise ValueError(
            f"{unsure} is ambiguous. Pass --date-order {DAY_FIRST} or --date-order {MONTH_FIRST}."
        )
