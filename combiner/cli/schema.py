"""What a model remembers of its table, so that the next table is read the same way."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from combiner.cli.terminal import note
from combiner.io.reader import TableReader, open_table
from combiner.io.tables.column_types import DATE, NUMBER, TEXT, ColumnType
from combiner.io.tables.options import ReadingOptions
from combiner.text import find_columns, listed

_MOST_CATEGORIES = 1000  # Of a column with more, new ones are expected.


@contextmanager
def opened(
    path: str, reading: ReadingOptions, schema: "Schema | None" = None
) -> Iterator[TableReader]:
    """Open a table, with its name in front of any refusal."""
    expected = schema.features if schema and schema.has_header else ()
    try:
        with open_table(path, reading, expected) as table:
            yield table
    except ValueError as error:
        raise ValueError(f"{table_name(path)}: {error}") from error


def table_name(path: str) -> str:
    return "standard input" if path == "-" else Path(path).name


@dataclass
class Schema:
    """The columns that a model reads.

    Attributes
    ----------
    features : dict of ColumnType
        The model's columns, in its order.
    columns : list of str
        All the columns of the table that it was fitted on.
    categories : dict of list
        The values that each text column had.
    """

    features: dict[str, ColumnType]
    columns: list[str]
    target: str | None = None
    target_type: ColumnType = field(default_factory=lambda: ColumnType(NUMBER))
    has_header: bool = True
    separator: str | None = None
    categories: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def of_table(cls, table: TableReader, X: pd.DataFrame, target: str) -> Self:
        features = {name: table.types[name] for name in X.columns}
        values = {
            n: X[n].dropna().unique() for n, column in features.items() if column.kind == TEXT
        }
        layout = table.grid.layout
        return cls(
            features,
            table.names[: layout.width - layout.margin],
            target,
            table.types[target],
            layout.header is not None,
            table.grid.separator,
            {name: sorted(v) for name, v in values.items() if len(v) <= _MOST_CATEGORIES},
        )

    @classmethod
    def of_model(cls, model: Any, metadata: Mapping[str, Any]) -> Self:
        """Take the schema from a model file, or from the model itself if Python saved it."""
        if "table" not in metadata:
            return cls._of_python_model(model)
        stored = dict(metadata["table"])
        stored["features"] = {name: ColumnType(**kind) for name, kind in stored["features"]}
        stored["target_type"] = ColumnType(**stored["target_type"])
        return cls(**stored)

    @classmethod
    def _of_python_model(cls, model: Any) -> Self:
        probe, layout = model.probe_rows_, model.pool_.layout
        has_header = isinstance(probe, pd.DataFrame)
        names = [str(name) for name in (probe if has_header else range(1, probe.shape[1] + 1))]
        kinds = dict(zip(layout.kept, layout.encoding.kinds_, strict=True))
        read_as = {"number": NUMBER, "date": DATE, "category": TEXT}
        types = [ColumnType(read_as[kinds.get(place, "number")]) for place in range(len(names))]
        return cls(dict(zip(names, types, strict=True)), names, has_header=has_header)

    def to_metadata(self) -> dict[str, Any]:
        stored = asdict(self)
        # Pairs keep their order in any JSON.
        return {
            "target": self.target,
            "table": stored | {"features": [*stored["features"].items()]},
        }

    def match(self, table: TableReader, with_target: bool = False) -> dict[str, ColumnType]:
        """Return the types of the table's columns that the model reads, in the model's order."""
        wanted = dict(self.features)
        if with_target:
            wanted[str(self.target)] = self.target_type
        if table.grid.separator != self.separator:  # Another kind of file has its own habits.
            wanted = {name: replace(kind, decimal=None) for name, kind in wanted.items()}
        if table.grid.layout.header is None or not self.has_header:
            found = self._by_position(table, list(wanted))
        else:
            found = find_columns(wanted, table.names)
        if len(set(found)) < len(found):
            twice = Counter(found).most_common(1)[0][0]
            raise ValueError(f"Column {twice!r} matches two of the model's. Name each exactly.")
        return dict(zip(found, wanted.values(), strict=True))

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
