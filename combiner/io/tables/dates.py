"""Dates as people write them. Nothing here guesses between day and month."""

import re
from datetime import datetime, timedelta
from functools import lru_cache

DAY_FIRST, MONTH_FIRST = "day-first", "month-first"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAME = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?)\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_DAYS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        r"(?P<year>\d{4})[-/](?P<month>\d\d)",
        r"(?P<month>\d\d)/(?P<year>\d{4})",
        rf"(?P<first>\d\d?)(?P<mark>[-/])(?P<second>\d\d?)(?P=mark){_YEAR}",
        r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})",
        r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",
        rf"{_DAY}[- /]?{_NAME}[- /,]*{_YEAR}",
        rf"{_NAME}[- ]{_DAY}(?:, ?|[- ]){_YEAR}",
        rf"{_NAME}[- ](?P<year>\d{{4}})",
        rf"{_NAME}-(?P<year>\d\d)",
        rf"(?P<year>\d{{4}})[- ]{_NAME}[- ]{_DAY}",
    )
]
_MOMENT = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<day>.{6,20}?)"
    r"(?:(?:T|,?\s+)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r"(?:\s?(?P<half>[ap])\.?m\.?)?"
    r" ?(?:Z|UTC|GMT)?(?:(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?",
    re.IGNORECASE,
)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)


def date_fields(text: str) -> dict[str, str] | None:
    """Return the fields of a cell's day, or None if it does not look like a date.

    Where the order of day and month is open, the fields are "first" and "second".
    """
    moment = _MOMENT.fullmatch(text)
    return _day_fields(moment["day"]) if moment else None


@lru_cache(maxsize=2**14)
def _day_fields(text: str) -> dict[str, str] | None:
    return next((found.groupdict() for form in _DAYS if (found := form.fullmatch(text))), None)


def parse_date(text: str, order: str | None) -> datetime:
    """Return the moment in a cell, in UTC if it has an offset; raise ValueError if it has none."""
    if re.fullmatch(r"\d{5}(\.\d+)?", text):
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(float(text) * 86400))
    if re.fullmatch(r"\d{8}", text):
        return datetime.fromisoformat(text)
    moment = _MOMENT.fullmatch(text)
    if not moment or not (fields := _day_fields(moment["day"])):
        raise ValueError(text)
    return _midnight(fields, order) + _time_of_day(moment)


def _midnight(fields: dict[str, str], order: str | None) -> datetime:
    if "first" in fields:
        day, month = fields["first"], fields["second"]
        if order == MONTH_FIRST:
            day, month = month, day
    else:
        day, month = fields.get("day", "1"), fields["month"]
    year = int(fields["year"])
    if len(fields["year"]) == 2:  # The POSIX pivot.
        year += 1900 if year >= 69 else 2000
    month_number = int(month) if month.isdigit() else _MONTHS.index(month[:3].lower()) + 1
    return datetime(year, month_number, int(day))


def _time_of_day(moment: re.Match[str]) -> timedelta:
    hour, minute = int(moment["hour"] or 0), int(moment["minute"] or 0)
    second = float((moment["second"] or "0").replace(",", "."))
    if hour > 24 or minute > 59 or second >= 61:
        raise ValueError(moment[0])
    if moment["half"]:
        hour = hour % 12 + 12 * (moment["half"].lower() == "p")
    offset = 60 * int(moment["hours"] or 0) + int(moment["minutes"] or 0)
    minute += offset if moment["sign"] == "-" else -offset
    return timedelta(hours=hour, minutes=minute, seconds=second)
