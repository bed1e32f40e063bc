"""Files of other models' predictions, which join a table's rows by a key."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from combiner.cli.reading import TableFormat, opened, table_name
from combiner.cli.terminal import note
from combiner.engine.estimator import Combiner
from combiner.io.reader import TableReader
from combiner.io.tables.column_types import NUMBER
from combiner.io.tables.options import ReadingOptions
from combiner.text import find_columns, listed

# Words that tell which rows a file is about, and not which model made it.
_ROLES = re.compile(r"oof|cv|train|val(id)?|test|sub(mission)?|pred(iction)?s?|csv|parquet|gz")


@dataclass
class PredictionFile:
    """One model's predictions, indexed by their keys."""

    path: str
    values: "pd.Series[float]"

    @property
    def name(self) -> str:
        return Path(self.path.removesuffix(".gz")).stem


def read_files(
    paths: Sequence[str], key: str | None, reading: ReadingOptions, others: Collection[str]
) -> list[PredictionFile]:
    """Read the files. `others` names columns, such as the target, that they may merely repeat."""
    if bool(paths) != bool(key):
        raise ValueError("--predictions and --key go together: the key says which row is which.")
    return [_read(path, str(key), reading, others) for path in paths]


def _read(path: str, key: str, reading: ReadingOptions, others: Collection[str]) -> PredictionFile:
    options = ReadingOptions(encoding=reading.encoding, decimal=reading.decimal, text=(key,))
    with opened(path, options) as table:
        [key] = find_columns([key], table.names)
        frame = table.read(table.names)
        numbers = [name for name, kind in table.types.items() if kind.kind == NUMBER]
        # A submission's only column has the target's name, where another file repeats the target.
        own = [name for name in numbers if name not in others] or numbers
        if len(own) != 1:
            found = f"has {listed(own)}" if own else "has none"
            raise ValueError(f"It needs one column of numbers beside {key!r}, and {found}.")
        return PredictionFile(path, frame[own[0]].set_axis(as_keys(frame[key])))


def as_keys(cells: "pd.Series[Any]", seen: Collection[str] = ()) -> "pd.Index[str]":
    """Return the keys, with 7.0 as 7, and refuse a blank or repeated one."""
    keys = cells.fillna("").astype(str).str.strip().str.replace(r"^(\d+)\.0+$", r"\1", regex=True)
    if (is_blank := keys == "").any():
        raise ValueError(f"Row {is_blank.idxmax()} has no key.")
    if len(repeated := keys[keys.duplicated() | keys.map(seen.__contains__)]):
        raise ValueError(f"The key {repeated.iloc[0]!r} stands in more than one row.")
    return pd.Index(keys)


def joined(
    frame: pd.DataFrame, keys: "pd.Index[str]", files: dict[str, PredictionFile]
) -> pd.DataFrame:
    """Return the frame, whose rows have these keys, with a column for each file."""
    frame = frame.copy()
    for name, file in files.items():
        rows = file.values.index.get_indexer(keys)
        if len(missing := keys[rows < 0]):
            raise ValueError(f"{table_name(file.path)} has no row for the key {missing[0]!r}.")
        frame[name] = file.values.to_numpy()[rows]
    return frame


def named_as_new(files: list[PredictionFile], taken: Collection[str]) -> dict[str, PredictionFile]:
    """Name each member after its file, or after the whole path where files share a name."""
    names = [file.name for file in files]
    named = {f.path if names.count(f.name) > 1 or f.name in taken else f.name: f for f in files}
    if len(named) < len(files):
        raise ValueError("A file is given twice after --predictions.")
    return named


def named_as_members(files: list[PredictionFile], members: list[str]) -> dict[str, PredictionFile]:
    """Pair files with members by name, and those that are left by order. A note says how."""
    if len(files) != len(members):
        raise ValueError(
            f"--predictions names {len(files)} file(s), but the table lacks the predictions of "
            f"{len(members)} member(s): {listed(members)}."
        )
    named, left = {}, list(files)
    for member in members:
        alike = [f for f in left if _model_in(member) in (_model_in(f.name), _model_in(f.path))]
        if len(alike) == 1 and [*map(_model_in, members)].count(_model_in(member)) == 1:
            named[member] = alike[0]
            left = [file for file in left if file is not alike[0]]
    for member in members:
        how = "name" if member in named else "order"
        named[member] = named.get(member) or left.pop(0)
        note(f"Member {member!r} takes {named[member].path}, by {how}.")
    return named


class Join:
    """Brings a fitted model the predictions that a streamed table lacks.

    Attributes
    ----------
    key : list of str
        The table's key column, or nothing if there are no files.
    """

    def __init__(
        self,
        model: Combiner,
        known: TableFormat,
        table: TableReader,
        paths: Sequence[str],
        key: str | None,
        reading: ReadingOptions,
    ) -> None:
        files = read_files(paths, key, reading, [*table.names, *known.columns])
        self.key = find_columns([key], table.names) if key else []
        names = list(known.features)
        given = [names[position] for position in model.pool_.schema.given.values()]
        lacking = [name for name in given if name not in table.names]
        self.files = named_as_members(files, lacking) if files else {}
        self.seen: set[str] = set()

    def added_to(self, frame: pd.DataFrame, cells: list[str]) -> pd.DataFrame:
        """Return the next chunk of the table, whose keys are `cells`, with the predictions."""
        keys = as_keys(pd.Series(cells, index=frame.index, dtype=object), self.seen)
        self.seen.update(keys)
        return joined(frame, keys, self.files)


def _model_in(name: str) -> list[str]:
    return [word for word in re.findall(r"[^\W_]+", name.lower()) if not _ROLES.fullmatch(word)]
