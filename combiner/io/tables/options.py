"""What a user can say about a table, and the sizes past which one is refused."""

from dataclasses import dataclass

from combiner.limits import MAX_COLUMNS

MAX_BYTES = 4 * 2**30  # After decompression.
MAX_LINE_CHARACTERS = 2**20
MAX_CELLS = 250_000_000  # Of a table held whole; one that is streamed may have more.


@dataclass(frozen=True, kw_only=True)
class ReadingOptions:
    """How to read a table. Whatever is left out is found from the file.

    Parameters
    ----------
    encoding : str, optional
        Any codec that Python knows.
    separator : str, optional
        One character. A space stands for any run of blanks.
    decimal : {".", ","}, optional
        The decimal mark of numbers that can be read both ways, such as ``25.461``.
    date_order : {"day-first", "month-first"}, optional
        The order of dates that can be read both ways, such as ``01/02/2024``.
    header : bool, optional
        Whether a row names the columns. Without one they are named "1", "2" and so on.
    skip_rows : int, optional
        The number of rows above the table.
    sheet : str, optional
        The name of a workbook's sheet.
    text, numeric, dates : tuple of str
        Columns that have that type, whatever they look like.
    """

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    sheet: str | None = None
    text: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    dates: tuple[str, ...] = ()


def check_size(size: int) -> None:
    """Refuse a table of more than `MAX_BYTES`."""
    if size > MAX_BYTES:
        raise ValueError(
            f"The table is larger than the limit of {MAX_BYTES / 2**30:g} GiB after "
            "decompression. Split it, or take a sample of its rows."
        )


def check_width(width: int) -> None:
    """Refuse a table of more than `MAX_COLUMNS`."""
    if width > MAX_COLUMNS:
        raise ValueError(
            f"The table has {width:,} columns, and the limit is {MAX_COLUMNS:,}. Remove some."
        )
