"""What a model remembers of its table's file, so that the next file is read the same way."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from combiner.cli.terminal import note
from combiner.engine.estimator import Combiner
from combiner.io.model_file import read_model
from combiner.io.reader import TableReader, open_table
from combiner.io.tables.column_types import DATE, NUMBER, TEXT, ColumnType
from combiner.io.tables.options import ReadingOptions
from combiner.text import find_columns, listed
from combiner.typing import Table


@contextmanager
def opened(
    path: str, reading: ReadingOptions, known: "TableFormat | None" = None
) -> Iterator[TableReader]:
    """Open a table, with its name in front of any refusal."""
    expected = known.features if known and known.has_header else ()
    try:
        with open_table(path, reading, expected) as table:
            yield table
    except ValueError as error:
        raise ValueError(f"{table_name(path)}: {error}") from error


def table_name(path: str) -> str:
    return "standard input" if path == "-" else Path(path).name


@dataclass
class TableFormat:
    """How the cells of a model's columns were written.

    Attributes
    ----------
    features : dict of ColumnType
        The model's columns, in its order.
    columns : list of str
        All the columns of the table that it was fitted on.
    optional : list of str
        The model's columns that a table may lack.
    """

    features: dict[str, ColumnType]
    columns: list[str]
    target: str | None = None
    target_type: ColumnType = field(default_factory=lambda: ColumnType(NUMBER))
    has_header: bool = True
    separator: str | None = None
    optional: list[str] = field(default_factory=list)

    @classmethod
    def of_table(cls, table: TableReader, X: pd.DataFrame, target: str) -> Self:
        features = {name: table.types.get(name, ColumnType(NUMBER)) for name in X.columns}
        layout = table.grid.layout
        return cls(
            features,
            table.names[: layout.width - layout.margin],
            target,
            table.types[target],
            layout.header is not None,
            table.grid.separator,
        )

    @classmethod
    def of_model(cls, model: Combiner, metadata: Mapping[str, Any]) -> Self:
        """Take the format from a model file, or from the model itself if Python saved it."""
        schema = model.pool_.schema
        has_header = isinstance(schema.template, pd.DataFrame)
        names = [schema.name(j) if has_header else str(j + 1) for j in range(len(schema.labels))]
        optional = [names[position] for position in schema.optional]
        if "table" in metadata:
            stored = {
                key: metadata["table"][key]
                for key in ("columns", "target", "has_header", "separator")
            }
            features = {name: ColumnType(**kind) for name, kind in metadata["table"]["features"]}
            target_type = ColumnType(**metadata["table"]["target_type"])
            return cls(features, target_type=target_type, optional=optional, **stored)
        kinds = (
            schema.kinds
            | dict.fromkeys(schema.given.values(), "number")
            | dict([schema.time] if schema.time else [])
        )
        is_number = [dtype.kind in "biuf" for dtype in pd.DataFrame(schema.template).dtypes]
        read_as = {"number": NUMBER, "date": DATE, "category": TEXT}
        features = {
            name: ColumnType(read_as[kinds.get(j, "number" if is_number[j] else "category")])
            for j, name in enumerate(names)
        }
        return cls(features, names, has_header=has_header, optional=optional)

    def to_metadata(self) -> dict[str, Any]:
        stored = asdict(self)
        del stored["optional"]  # The model knows it.
        # Pairs keep their order in any JSON.
        stored["features"] = [*stored["features"].items()]
        return {"target": self.target, "table": stored}

    def match(self, table: TableReader, with_target: bool = False) -> dict[str, str]:
        """Return the table's column for each of the model's that it has."""
        wanted = [*self.features, *([str(self.target)] if with_target else [])]
        if table.grid.layout.header is None or not self.has_header:
            wanted = [name for name in wanted if name not in self.optional]
            return dict(zip(wanted, self._by_position(table, wanted), strict=True))
        found = zip(wanted, find_columns(wanted, table.names, self.optional), strict=True)
        return {name: column for name, column in found if column in table.names}

    def types(self, table: TableReader, matched: Mapping[str, str]) -> dict[str, ColumnType]:
        """Return how to read each matched column. One that is no feature may hold anything."""
        known = self.features | {str(self.target): self.target_type}
        known |= dict.fromkeys(self.optional, ColumnType(TEXT))
        if table.grid.separator != self.separator:  # Another kind of file has its own habits.
            known = {name: replace(kind, decimal=None) for name, kind in known.items()}
        return {column: known[name] for name, column in matched.items()}

    def without(self, names: Collection[str]) -> Self:
        """Return the format of a table that leaves these of the model's columns to other files."""
        return replace(self, features={n: k for n, k in self.features.items() if n not in names})

    def with_target(self, target: str | None) -> Self:
        """Return the format with the target under this name, if one is given."""
        if not (target or self.target):
            raise ValueError("This model was saved from Python. Name its target with --target.")
        return replace(self, target=target or self.target)

    def for_model(self, model: Combiner, frame: pd.DataFrame) -> Table:
        """Return columns that are named as here under the labels that the model knows."""
        X, template = frame.reindex(columns=list(self.features)), model.pool_.schema.template
        is_named = isinstance(template, pd.DataFrame)
        return X.set_axis(model.pool_.schema.labels, axis=1) if is_named else X.to_numpy()

    def _by_position(self, table: TableReader, wanted: list[str]) -> list[str]:
        without_target = [name for name in self.columns if name != self.target]
        used = [name for name in self.columns if name in wanted]
        layout = table.grid.layout
        for width in (layout.width, layout.width - layout.margin):
            for columns in (self.columns, without_target, used):
                if len(columns) == width and set(wanted) <= set(columns):
                    if self.has_header:
                        note(
                            f"Note: There is no header; the columns are taken as {listed(columns)}."
                        )
                    names = dict(zip(columns, table.names, strict=False))
                    return [names[name] for name in wanted]
        raise ValueError(
            f"Without a header the columns go by position, but there are {layout.width} of them "
            f"and the model reads {len(wanted)} of {len(self.columns)}: {listed(used)}."
        )


def open_model(path: str, trust: Iterable[str]) -> tuple[Combiner, TableFormat, dict[str, Any]]:
    """Return the model in a file, the format of its tables, and the file's metadata."""
    trusted = [name.strip() for names in trust for name in names.split(",")]
    model, metadata = read_model(path, trusted=trusted)
    if not isinstance(model, Combiner):
        raise ValueError(f"{path} holds a {type(model).__name__}, and not a Combiner.")
    return model, TableFormat.of_model(model, metadata), metadata


def read_labelled(
    path: str, reading: ReadingOptions, known: TableFormat
) -> tuple[pd.DataFrame, "pd.Series[Any]"]:
    """Read more rows, and their targets with any gaps, the way that the training table was read."""
    with opened(path, replace(reading, text=(), numeric=(), dates=()), known) as table:
        matched = known.match(table, with_target=True)
        types = known.types(table, matched)
        frame = renamed(table.read(types, types), matched)
        note(f"Read {table_name(path)}: {table.describe()}.")
    return frame.drop(columns=known.target), frame[str(known.target)]


def labelled_rows(
    path: str, reading: ReadingOptions, known: TableFormat
) -> tuple[pd.DataFrame, "pd.Series[Any]"]:
    """Read the rows that have a target."""
    frame, y = read_labelled(path, reading, known)
    y = with_target(y.to_frame(), str(known.target))[str(known.target)]
    return frame.loc[y.index], y


def renamed(frame: pd.DataFrame, matched: Mapping[str, str]) -> pd.DataFrame:
    return frame[list(matched.values())].set_axis(list(matched), axis=1)


def with_target(frame: pd.DataFrame, target: str) -> pd.DataFrame:
    """Leave out the rows that have no target, and count them in a note."""
    gaps = frame[target].isna()
    if gaps.all():
        raise ValueError(f"The target {target!r} is empty in every row.")
    if not gaps.any():
        return frame
    note(f"Note: Skipped {gaps.sum():,} row(s) with no target, the first in row {gaps.idxmax()}.")
    return frame[~gaps]
