"""Options that several commands share. Each group reaches its command as one argument."""

import codecs
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from typing import Any

import click

from combiner.io.tables.options import ReadingOptions

Command = Callable[..., None]

EXISTING_FILE = click.Path(exists=True, dir_okay=False)
TABLE = click.Path(exists=True, dir_okay=False, allow_dash=True)
NEW_FILE = click.Path(dir_okay=False)

_MARKS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "bar": "|", "space": " "}


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """What to fit, and how to hold rows out. Lists are as typed, with their commas."""

    models: tuple[str, ...] = ()
    prediction_columns: tuple[str, ...] = ()
    predictions: tuple[str, ...] = ()
    key: str | None = None
    ignore: tuple[str, ...] = ()
    rule: str | None = None
    reliability: tuple[str, ...] = ()
    loss: str = "squared_error"
    bounds: Any = "auto"
    group: str | None = None
    time: str | None = None
    fold_column: str | None = None
    folds: int = 5
    jobs: int = -1
    scheduler: str | None = None
    seed: int = 0


def _bundle(name: str, record: type, *options: Any) -> Callable[[Command], Command]:
    """Make a decorator that adds the options, and passes them on as one `record` called `name`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def bundled(**given: Any) -> None:
            values = {
                field.name: given.pop(field.name) for field in fields(record) if field.name in given
            }
            command(**given, **{name: record(**values)})

        decorated: Command = bundled
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


def columns_option(name: str, purpose: str) -> Any:
    """Make an option that takes comma-separated columns, and may be repeated."""
    return click.option(name, multiple=True, metavar="COL,...", help=purpose)


def _separator(text: str) -> str:
    mark = _MARKS.get(text, text)
    if len(mark) != 1 or mark in '"\r\n' or not mark.isascii():
        raise click.BadParameter(
            "give one ASCII character, or comma, semicolon, tab, bar or space."
        )
    return mark


def _decimal(text: str) -> str:
    if (mark := {"point": ".", "comma": ","}.get(text, text)) not in (".", ","):
        raise click.BadParameter("give point or comma.")
    return mark


def _encoding(text: str) -> str:
    try:
        "a".encode(text)
    except LookupError:
        raise click.BadParameter(
            f"{text!r} is no text encoding. Try utf-8, utf-16 or cp1252."
        ) from None
    return codecs.lookup(text).name


def _bounds(text: str) -> Any:
    words = [word.strip().lower() for word in text.split(",")]
    if words in (["auto"], ["none"]):
        return "auto" if words == ["auto"] else None
    if len(words) != 2:
        raise click.BadParameter("give LOW,HIGH, as in 0,100. Leave an open end empty, as in '0,'.")
    return tuple(None if word in ("", "none") else float(click.FLOAT(word)) for word in words)


_DIALECT = (
    click.option("--encoding", type=_encoding, metavar="NAME", help="Such as utf-8 or cp1251."),
    click.option(
        "--separator", type=_separator, metavar="CHAR", help="A character, or tab or space."
    ),
    click.option(
        "--decimal",
        type=_decimal,
        metavar="[point|comma]",
        help="The decimal mark where a number such as 25.461 leaves it open.",
    ),
    click.option(
        "--date-order",
        type=click.Choice(["day-first", "month-first"]),
        help="The order where a date such as 01/02/2024 leaves it open.",
    ),
    click.option("--header/--no-header", default=None, help="Whether a row names the columns."),
    click.option(
        "--skip-rows", type=click.IntRange(0, 10_000), metavar="N", help="Rows above the table."
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
)

# For a table whose column types are known already.
dialect_options = _bundle("reading", ReadingOptions, *_DIALECT)

reading_options = _bundle(
    "reading",
    ReadingOptions,
    *_DIALECT,
    columns_option("--text", "Read these columns as categories."),
    columns_option("--numeric", "Read these columns as numbers."),
    columns_option("--dates", "Read these columns as dates."),
)

predictions_option = click.option(
    "--predictions",
    multiple=True,
    type=EXISTING_FILE,
    help="A file of one model's predictions, with a --key. Repeat it for each model.",
)
key_option = click.option(
    "--key", metavar="COL", help="The column that joins the rows to those of --predictions."
)

training_options = _bundle(
    "training",
    TrainingOptions,
    click.option(
        "--models",
        multiple=True,
        metavar="MODEL,...",
        help="Plugins, as in 'ridge,knn(n_neighbors=5)', or saved ONNX and booster files.",
    ),
    columns_option("--prediction-columns", "Columns that hold other models' predictions."),
    predictions_option,
    key_option,
    columns_option("--ignore", "Columns to leave out."),
    click.option("--rule", metavar="RULE", help="The plugin that turns evidence into weights."),
    click.option("--reliability", multiple=True, metavar="NAME,...", help="Reliability plugins."),
    click.option(
        "--loss",
        default="squared_error",
        metavar="NAME",
        help="What predictions are judged by, such as absolute_error; squared_error by default.",
    ),
    click.option(
        "--bounds",
        type=_bounds,
        default="auto",
        metavar="LOW,HIGH",
        help="The target's range, as in 0,100 or '0,'; none for no range. By default, inferred.",
    ),
    click.option("--group", metavar="COL", help="Keep the rows of each group in one fold."),
    click.option(
        "--time", metavar="COL", help="Each row's date or step, for a model that is updated."
    ),
    click.option(
        "--fold-column", metavar="COL", help="Each row's fold, as for out-of-fold predictions."
    ),
    click.option(
        "--folds", type=click.IntRange(2), default=5, metavar="N", help="Folds; 5 by default."
    ),
    click.option(
        "--jobs", type=int, default=-1, metavar="N", help="Jobs at once; by default, one a core."
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Run the jobs on this dask cluster."),
    click.option(
        "--seed",
        type=click.IntRange(0, 2**32 - 1),
        default=0,
        metavar="N",
        help="Seeds all randomness; 0 by default.",
    ),
)


def _level(text: str) -> float:
    if not 0 < (level := float(click.FLOAT(text))) < 1:
        raise click.BadParameter(f"it lies between 0 and 1, such as 0.9, and not {level:g}.")
    return level


confidence_option = click.option(
    "--confidence",
    type=_level,
    default="0.9",
    metavar="LEVEL",
    help="The share of targets that the intervals should hold; 0.9 by default.",
)
quantiles_option = click.option(
    "--quantiles",
    type=lambda text: tuple(map(_level, text.split(","))),
    metavar="LEVEL,...",
    help="Add the target's quantiles at these levels, as in 0.1,0.5,0.9.",
)
target_option = click.option(
    "--target", metavar="COL", help="The target's column, if not as at `combiner fit`."
)
trust_option = click.option(
    "--trust",
    multiple=True,
    metavar="TYPE,...",
    help="Types in the model file to load, although they are not built in.",
)


def plugin_option(command: Command) -> Command:
    """Add `--plugin`. Its files are loaded before the command runs, and passed as `plugin`."""

    @wraps(command)
    def loaded(plugin: tuple[str, ...], **given: Any) -> None:
        from combiner.registry import register_file

        for path in plugin:
            register_file(path)
        command(plugin=plugin, **given)

    return click.option(
        "--plugin",
        multiple=True,
        type=EXISTING_FILE,
        metavar="FILE.py",
        help="Run this file and add its plugins.",
    )(loaded)
