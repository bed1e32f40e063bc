"""What the commands say: notes and errors of one line, and tables, all as plain text."""

import gc
import io
import signal
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from math import isnan
from typing import Any

import click

from combiner.text import visible

_LONGEST_LINE = 1000
_INTERRUPTED = 128 + signal.SIGINT


class Refusal(click.ClickException):
    """A user's mistake."""

    exit_code = 2

    def format_message(self) -> str:
        return _one_line(self.message)


def note(text: str) -> None:
    """Write one line to standard error."""
    click.echo(_one_line(text), err=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a table to standard output. Floats are rounded and right-aligned, and NaN is blank."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    def cell(value: Any) -> Text:
        if not isinstance(value, float):
            return Text(_one_line(str(value)))
        return Text("" if isnan(value) else format(value, ",.0f" if abs(value) >= 1e3 else ".4g"))

    rows = list(rows)
    numeric = {place for row in rows for place, value in enumerate(row) if isinstance(value, float)}
    columns = [
        Column(cell(name), justify="right" if place in numeric else "left", overflow="fold")
        for place, name in enumerate(header)
    ]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(cell, row))
    # A pipe has no width, and a program that reads it wants each row on one line.
    Console(width=None if sys.stdout.isatty() else 10 * _LONGEST_LINE).print(table)


@contextmanager
def one_line_messages() -> Iterator[None]:
    """Show each warning once, as a note, and turn bad input into a `Refusal`."""
    shown = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            note(f"Note: {message}")

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    # Being told to end then unwinds as Ctrl-C does, which removes a half-written file.
    handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = show
            yield
    except (BrokenPipeError, click.exceptions.NoArgsIsHelpError):
        raise
    except click.UsageError as error:
        raise Refusal(error.format_message()) from error
    except OSError as error:
        place = f": {error.filename}" if error.filename else ""
        raise Refusal(f"{error.strerror or error}{place}") from error
    except (ValueError, TypeError, ImportError) as error:
        raise Refusal(str(error)) from error
    except MemoryError as error:
        raise Refusal("There is not enough memory. Use fewer rows, columns or members.") from error
    except KeyboardInterrupt:
        note("Interrupted.")
        sys.exit(_INTERRUPTED)
    finally:
        signal.signal(signal.SIGTERM, handler)


def _one_line(text: str) -> str:
    line = visible(" ".join(part.strip() for part in text.replace("\t", " ").split("\n")))
    return line if len(line) <= _LONGEST_LINE else line[: _LONGEST_LINE - 3] + "..."


@contextmanager
def loading() -> Iterator[None]:
    """Pause the garbage collector, which would spend a sixth of the start on objects that stay."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def print_board(board: Any, rmse_heading: str) -> None:
    """Print a leaderboard's errors and weights."""
    headings = {
        "rmse": rmse_heading,
        "mae": "MAE",
        "loss": board.attrs["measure"],
        "expected_error": "expected MAE",
        "mean_weight": "mean weight",
    }
    shown = board.filter(headings).rename(columns=headings)
    print_table(["model", *shown], shown.itertuples(name=None))
