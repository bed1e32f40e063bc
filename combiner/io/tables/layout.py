"""Find the table among a file's rows: below any title, with or without a header and units."""

import re
import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from combiner.io.tables.cells import Kind, Marks, is_symbol, look_of, trim
from combiner.io.tables.options import ReadingOptions, check_width
from combiner.text import loosely

Rows = Sequence[Sequence[str]]
_VALUES = (Kind.NUMBER, Kind.CODE, Kind.FLAG, Kind.DATE, Kind.UNSURE_DATE)


@dataclass(frozen=True)
class Layout:
    """Where a table lies: its header, if any, and the number of rows above its data."""

    header: list[str] | None
    width: int
    start: int
    skipped: int = 0  # Rows of titles and units.
    margin: int = 0  # Columns at the right with no name and, so far, no cells.


def find_layout(sample: Rows, options: ReadingOptions, expected: Collection[str] = ()) -> Layout:
    """Lay out a table from its first rows. A row with the `expected` names is the header."""
    rows = {
        index: [trim(cell) for cell in row]
        for index, row in enumerate(sample)
        if index >= (options.skip_rows or 0) and any(map(trim, row))
    }
    if not rows:
        raise ValueError("The table is empty.")
    check_width(max(len(row) - (not row[-1]) for row in rows.values()))
    body = _Body([row for row in rows.values() if not is_remark(row)] or list(rows.values()))
    if options.skip_rows is None:
        top, is_header = _find_top(rows, body, {loosely(name) for name in expected})
    else:
        top = min(rows)
        is_header = body.is_header(rows[top])
    titles = sum(index < top for index in rows)
    if not (is_header if options.header is None else options.header):
        return Layout(None, body.width, top, titles, body.margin)
    header = _fit_header(rows[top], body)
    if 1 < len(header) == body.width - 1 and body.has_row_names:  # As R writes it.
        warnings.warn(
            "The header is one name short, so column 1 is taken as row names.", stacklevel=2
        )
        header = ["", *header]
    header += [""] * (body.width - len(header))
    has_units = top + 1 in rows and top + 1 != max(rows) and body.is_units(rows[top + 1])
    margin = 0 if header[-1] else min(body.margin, 1)
    return Layout(header, len(header), top + 1 + has_units, titles + has_units, margin)


def is_remark(row: Sequence[str]) -> bool:
    """Say whether a row is a comment, a code fence or a spreadsheet's "sep=" line."""
    return bool(re.match(r"#( |$)|```|sep=", row[0]))


class _Body:
    """What the later rows of a sample, which are surely data, have in common."""

    def __init__(self, rows: Rows) -> None:
        rows = rows[len(rows) // 2 :]
        lengths = [len(row) for row in rows]
        self.width = max(lengths, key=lambda length: (lengths.count(length), length))
        columns = list(zip(*(row for row in rows if len(row) == self.width), strict=True))
        self.used = [place for place, column in enumerate(columns) if any(column)]
        self.margin = self.width - 1 - self.used[-1]
        first = columns[0]
        has_marks = any(look_of(cell).marks is not Marks.NONE for cell in first)
        self.has_row_names = len(set(first)) == len(first) and not has_marks and not self.margin
        self.valued = set()  # The columns of numbers and dates.
        for place, column in enumerate(columns):
            values, words = _tally(column)
            if values >= max(1, 4 * words):
                self.valued.add(place)

    def is_full(self, row: Sequence[str]) -> bool:
        """Say whether a row spans the table, as titles and "Source:" lines do not."""
        filled = [cell for cell in row if cell]
        n_named = len(filled) + (len(row) == 2 and not row[0])  # An index has no name.
        return 2 * n_named > len(self.used) and not filled[0].endswith(":")

    def tally(self, row: Sequence[str]) -> tuple[int, int]:
        """Count the values and the words that a row has in the columns of numbers and dates."""
        return _tally([cell for place, cell in enumerate(row) if place in self.valued])

    def is_header(self, row: Sequence[str]) -> bool:
        filled = [cell for cell in row if cell]
        counts_up = len(filled) > 2 and filled == [str(place) for place in range(len(filled))]
        return counts_up or not self.valued or self.tally(row)[1] > 0

    def is_units(self, row: Sequence[str]) -> bool:
        """Say whether the row below a header holds units or a rule, and not data."""
        if all(re.fullmatch(r"(:?[-=]{3,}:?)?", cell) for cell in row):
            return True
        has_value = any(look_of(cell).kind in _VALUES for cell in row)
        has_label = any(cell for place, cell in enumerate(row) if place not in self.valued)
        return not has_value and self.tally(row)[1] > has_label


def _tally(cells: Sequence[str]) -> tuple[int, int]:
    """Count values and words. A cell such as "2nd" or "12 kg" may be either, and is a word."""
    looks = [look for look in map(look_of, cells) if look.kind is not Kind.GAP]
    values = sum(kind in _VALUES and (not unit or is_symbol(unit)) for kind, _, unit in looks)
    return values, len(looks) - values


def _find_top(rows: dict[int, list[str]], body: _Body, expected: set[str]) -> tuple[int, bool]:
    """Return the table's first row, and whether that is a header."""
    for index, row in rows.items():
        if expected and len(row) >= body.width - 1 and expected <= {loosely(cell) for cell in row}:
            return index, True
    above: list[int] = []
    for index, row in rows.items():
        values, words = body.tally(row)
        is_data = values > words or (body.valued and not words and body.is_full(row))
        if is_data and len(row) == body.width and not is_remark(row):
            if above:
                break
            if body.is_full(row) or not (words or any(cell.endswith(":") for cell in row)):
                return index, body.is_header(row)
        elif body.is_full(row):
            above.append(index)
            if not body.valued and not is_remark(row):
                break

    def merit(index: int) -> tuple[bool, int, int, bool]:
        row = _fit_header(rows[index], body)
        words = body.tally(row)[1]
        return len(row) <= body.width, words, len(set(row) - {""}), index + 1 in rows

    return max(above or rows, key=merit), True


def _fit_header(header: list[str], body: _Body) -> list[str]:
    """Line a header up with the data."""
    if header[0] == "#" and len(header) > body.width:  # As numpy.savetxt writes it.
        header = header[1:]
    while len(header) > body.width and not header[-1]:
        header = header[:-1]
    return header
