"""The columns that a model was fitted on, and the way from any later table back to them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from combiner.columns import (
    FEW_ROWS,
    as_dates,
    as_labels,
    as_numbers,
    column_kind,
    is_text,
    label,
    plain_numbers,
)
from combiner.encoding import Encoding
from combiner.engine.reduction import Reduction, needs_reduction
from combiner.members import Column, Member
from combiner.rows import take_columns, take_rows
from combiner.text import GAPS_IN_TEXT, find_columns, loosely
from combiner.typing import Array, Table


class Reading(NamedTuple):
    """A table as the members need it.

    Attributes
    ----------
    inputs : callable
        Returns the table in its types at fit, less the prediction columns.
    cells : ndarray of shape (rows, encoded columns)
        Numbers, dates in days, and each level's position among those of fit. A gap is NaN unless
        it is a known level, and a new level is -1.
    given : dict
        The predictions that stand in the table, by member.
    times : ndarray or None
        Each row's time as a number, with dates in days.
    """

    inputs: Callable[[], Table]
    cells: Array
    given: dict[str, Array]
    times: Array | None


class Schema:
    """Each column's name, type and role. Columns are known by their positions at fit.

    Attributes
    ----------
    template : DataFrame or ndarray
        The table at fit, without its rows.
    given : dict
        The column that holds a member's predictions, by member.
    inputs : ndarray
        The other columns.
    encoded : ndarray
        The inputs that are features.
    optional : list
        The inputs that a later table may lack.
    encoding : Encoding
    levels : dict
        The labels that each category had.
    time : (int, str) or None
        The column of times, and whether it holds a "number" or a "date".
    reduction : Reduction or None
        Where X is sparse or texts, what makes the table that all of the above describe.
    """

    reduction: Reduction | None = None

    def __init__(
        self, X: Table, members: list[Member], left_out: Collection[int] = (), time: Any = None
    ) -> None:
        self.template = take_rows(X, slice(0)).copy()
        self.given = given_columns(X, members)
        self.time = None if time is None else time_column(X, time)
        apart = [
            *self.given.values(),
            *([self.time[0]] if self.time and isinstance(time, Column) else []),
        ]
        self.inputs = np.setdiff1d(np.arange(X.shape[1]), apart)
        self.encoded = np.setdiff1d(self.inputs, list(left_out))
        self.optional = list(left_out)
        self.encoding = Encoding().fit(take_columns(X, self.encoded))
        self.levels = {
            position: as_labels(pd.DataFrame(X).iloc[:, position])[1]
            for position, kind in self.kinds.items()
            if kind == "category"
        }

    @cached_property
    def labels(self) -> list[Any]:
        return list(pd.DataFrame(self.template).columns)

    @cached_property
    def kinds(self) -> dict[int, str]:
        """Whether each feature is a "number", a "date" or a "category"."""
        return dict(zip(self.encoded.tolist(), self.encoding.kinds_, strict=True))

    def match(self, X: Table) -> Table:
        """Return the columns of fit in their order: by name where both tables have names."""
        if self.reduction:
            return self.reduction.matched(X)  # type: ignore[no-any-return]
        if needs_reduction(X):
            if X.ndim == 1:
                raise ValueError("The model was fitted on a table, and X is a list of texts.")
            X = sparse.csr_array(X).toarray()
        if not (isinstance(X, pd.DataFrame) and isinstance(self.template, pd.DataFrame)):
            return X
        if X.columns.equals(self.template.columns):
            return X
        names = [str(name) for name in X.columns]
        found = find_columns(map(str, self.labels), names, [*map(self.name, self.optional)])
        matched = X.set_axis(names, axis=1).reindex(columns=found)
        return matched.set_axis(self.template.columns, axis=1)

    def name(self, position: int) -> str:
        return str(self.labels[position])

    def read(self, X: Table) -> Reading:
        """Read a table whose columns have been matched."""
        if self.reduction:
            return Reading(lambda: X, self.reduction.transform(X).to_numpy(), {}, None)
        times = None if self.time is None else read_times(X, *self.time)
        numbers = self._plainly(X)
        if numbers is not None:
            # The table itself is restored only if something asks for it.
            return Reading(
                lambda: take_columns(X if self._is_as_fitted(X) else self.restore(X), self.inputs),
                np.asarray(take_columns(numbers, self.encoded)),
                {name: numbers[:, position] for name, position in self.given.items()},
                times,
            )
        restored = self.restore(X)
        table = pd.DataFrame(restored)
        return Reading(
            lambda: take_columns(restored, self.inputs),
            self._cells(restored),
            {name: as_numbers(table.iloc[:, position]) for name, position in self.given.items()},
            times,
        )

    def _plainly(self, X: Table) -> Array | None:
        """Convert plain numbers and known levels in one step, which is most of a small call."""
        if self.encoding.all_numbers_:
            values = X.to_numpy() if isinstance(X, pd.DataFrame) else X
            return plain_numbers(values) if len(X) <= FEW_ROWS or values.dtype != object else None
        if len(X) > FEW_ROWS or "date" in self.encoding.kinds_:
            return None
        cells = (
            X.to_numpy(dtype=object, copy=True) if isinstance(X, pd.DataFrame) else X.astype(object)
        )
        cells[:, self._unread] = 0
        for position, (known, _) in self._spellings.items():
            cells[:, position] = [known.get(label(cell)) for cell in cells[:, position]]
        return plain_numbers(cells)

    def _is_as_fitted(self, X: Table) -> bool:
        is_named = isinstance(X, pd.DataFrame) and isinstance(self.template, pd.DataFrame)
        return is_named and self._is_plain and X.dtypes.tolist() == self._types  # type: ignore[union-attr]

    @cached_property
    def _is_plain(self) -> bool:
        """Whether equal types mean equal tables. A category's codes also depend on its order."""
        return not any(isinstance(kind, pd.CategoricalDtype) for kind in self._types)

    @cached_property
    def _unread(self) -> Array:
        return np.setdiff1d(np.arange(len(self.labels)), [*self.encoded, *self.given.values()])

    def shown_times(self, times: Array) -> Array:
        """Return times that `read` gave as dates, if they were."""
        is_date = self.time is not None and self.time[1] == "date"
        return as_dates(times).tz_convert(None).to_numpy() if is_date else times

    @property
    def time_cells(self) -> list[int]:
        """Where the times stand among the cells, if they are a feature."""
        return np.flatnonzero(self.encoded == self.time[0]).tolist() if self.time else []

    def features(self, cells: Array) -> Array:
        """Return the shared encoding of cells that `read` gave."""
        if not self.levels:
            return self.encoding.encode(cells, [])
        levels = np.nan_to_num(cells[:, self._is_category], nan=-1).astype(int)
        codes = [places[column] for places, column in zip(self._indicators, levels.T, strict=True)]
        return self.encoding.encode(cells[:, ~self._is_category], codes)

    def in_users_terms(self, features: Array) -> pd.DataFrame:
        """Return the table that these features encode, with the user's names and units."""
        table = self.encoding.inverse_transform(features)
        if self.encoding.names_ == [str(j) for j in range(table.shape[1])]:
            return table.set_axis([f"column {j}" for j in self.encoded], axis=1)
        return table

    def with_cells(self, reading: Reading, rows: Array, cells: Array, changed: Array) -> Reading:
        """Return a reading of these rows, in which the `changed` cells hold the given ones."""

        def inputs() -> Table:
            original = take_rows(reading.inputs(), rows)
            table = pd.DataFrame(original).copy()
            for column in np.flatnonzero(changed.any(axis=0)):
                position = int(self.encoded[column])
                place = int(np.searchsorted(self.inputs, position))
                typed = self._typed(
                    table.iloc[:, place], cells[:, column], changed[:, column], position
                )
                table.isetitem(place, typed)
            return table if isinstance(original, pd.DataFrame) else table.to_numpy()

        given = {name: values[rows] for name, values in reading.given.items()}
        return Reading(inputs, cells, given, None if reading.times is None else reading.times[rows])

    def _typed(self, column: pd.Series, cells: Array, changed: Array, position: int) -> Any:
        kind, fitted = self.kinds[position], self._types[position]
        if kind == "category":
            values = column.to_numpy(dtype=object, copy=True)
            values[changed] = np.array(self.levels[position], dtype=object)[
                cells[changed].astype(int)
            ]
            return self._as_levels(pd.Series(values, column.index, dtype=object), position)
        if kind == "date":
            return _as_values(pd.Series(as_dates(cells), column.index), kind, fitted)
        # A model that was trained on whole numbers may take nothing else.
        cells = np.where(changed, cells.round(), cells) if fitted.kind in "biu" else cells
        return _as_values(pd.Series(cells, column.index), kind, fitted)

    def _cells(self, restored: Table) -> Array:
        table = take_columns(restored, self.encoded)
        cells = np.empty(table.shape)
        cells[:, ~self._is_category] = self.encoding.numbers(table)
        for column, position in zip(
            np.flatnonzero(self._is_category).tolist(), self.levels, strict=True
        ):
            codes, labels = as_labels(pd.DataFrame(table).iloc[:, column])
            known = self._spellings[position][0]
            cells[:, column] = np.array([known.get(t, -1 if t else np.nan) for t in labels])[codes]
        return cells

    def restore(self, X: Table) -> Table:
        """Return each feature in the type, and each level in the spelling, that it had at fit."""
        is_array = isinstance(self.template, np.ndarray)
        if is_array and isinstance(X, np.ndarray) and X.dtype.kind in "biuf" and not self.levels:
            return X
        table = pd.DataFrame(X).set_axis(pd.DataFrame(self.template).columns, axis=1)
        types, unused = table.dtypes.tolist(), self.encoding.empty_
        for (position, kind), is_unused in zip(self.kinds.items(), unused, strict=True):
            fitted = self._types[position]
            if kind == "category":
                table.isetitem(position, self._as_levels(table.iloc[:, position], position))
            elif not is_unused and types[position] != fitted:
                table.isetitem(position, _as_values(table.iloc[:, position], kind, fitted))
        return table.to_numpy() if is_array else table

    def fill_gaps(self, inputs: Table) -> Table:
        """Return the inputs with medians in the gaps of number columns that had none at fit."""
        table = pd.DataFrame(inputs).copy()
        for feature, median in self.encoding.new_gap_medians().items():
            place = int(np.searchsorted(self.inputs, self.encoded[feature]))
            if (column := table.iloc[:, place]).hasnans:
                table.isetitem(place, np.nan_to_num(as_numbers(column), nan=median))
        return table if isinstance(inputs, pd.DataFrame) else table.to_numpy()

    def respell(self, labels: list[str], position: int) -> list[str]:
        """Return each label, or the one known level that differs from it only in spelling."""
        known, spellings = self._spellings[position]
        matches = ([text] if text in known else spellings.get(_bare(text), []) for text in labels)
        return [
            found[0] if len(found) == 1 else text
            for text, found in zip(labels, matches, strict=True)
        ]

    def _as_levels(self, column: pd.Series, position: int) -> Any:
        fitted, (codes, labels) = self._types[position], as_labels(column)
        levels = self.respell(labels, position)
        if levels == labels and column.dtype == fitted and fitted != "category":
            return column
        if not isinstance(fitted, pd.CategoricalDtype):
            cells = np.array([level or np.nan for level in levels], dtype=object)[codes]
            is_string = isinstance(fitted, pd.StringDtype)
            return pd.Series(cells, column.index, dtype=fitted if is_string else object)
        # The categories of fit keep their codes, and new ones follow.
        known = {label(value): value for value in fitted.categories}
        firsts = column.iloc[np.unique(codes, return_index=True)[1]]
        new = {text: v for text, v in zip(levels, firsts, strict=True) if text not in {"", *known}}
        categories = pd.Index([*known.values(), *new.values()]) if new else fitted.categories
        places = pd.Index([*known, *new]).get_indexer(pd.Index(levels))
        return pd.Categorical.from_codes(places[codes], categories, fitted.ordered)

    @cached_property
    def _is_category(self) -> Array:
        return np.array([kind == "category" for kind in self.encoding.kinds_], dtype=bool)

    @cached_property
    def _indicators(self) -> list[Array]:
        """For each category, the 0/1 column of each level and, last, of a new one; -1 for none."""
        pairs = zip(self.encoding.levels_, self.levels.values(), strict=True)
        return [
            np.append(pd.Index(common).get_indexer(pd.Index(every)), -1) for common, every in pairs
        ]

    @cached_property
    def _types(self) -> list[Any]:
        return pd.DataFrame(self.template).dtypes.tolist()

    @cached_property
    def _spellings(self) -> dict[int, tuple[dict[str, int], dict[str, list[str]]]]:
        found = {}
        for position, levels in self.levels.items():
            spellings = defaultdict(list)
            for level in levels:
                spellings[_bare(level)].append(level)
            found[position] = {level: code for code, level in enumerate(levels)}, dict(spellings)
        return found


def given_columns(X: Table, members: list[Member]) -> dict[str, int]:
    """Return the position of each `Column` member's predictions, by member."""
    return {
        member.name: _position(X, member.column, f"The member {member.name!r}")
        for member in members
        if member.column is not None
    }


def time_column(X: Table, time: Any) -> tuple[int, str]:
    """Return the position and the kind of the column that the parameter `time` names."""
    key = time.key if isinstance(time, Column) else time
    if not isinstance(key, Hashable):
        raise TypeError(
            "time must name the column of X that holds the times, not hold them itself."
        )
    position = _position(X, key, "time")
    column = pd.DataFrame(X).iloc[:, position]
    kind = column_kind(column)
    if kind == "category":
        raise ValueError(
            f"time needs dates or numbers, and column {key!r} holds neither. Convert text with "
            "pandas.to_datetime, and periods with .dt.to_timestamp()."
        )
    return position, kind


def read_times(X: Table, position: int, kind: str) -> Array:
    column = pd.DataFrame(X).iloc[:, position]
    times = as_numbers(column, kind)
    if not np.isfinite(times).all():
        row = column.index[int(np.isfinite(times).argmin())]
        raise ValueError(f"Row {row} has no time in column {column.name!r}. Every row needs one.")
    return times


def _position(X: Table, key: Any, reader: str) -> int:
    if isinstance(X, pd.DataFrame):
        if key in X.columns:
            return int(X.columns.get_indexer(pd.Index([key]))[0])
        found = f"X has the columns {list(X.columns[:20])}"
    elif isinstance(key, int | np.integer) and -X.shape[1] <= key < X.shape[1]:
        return int(key % X.shape[1])
    else:
        found = f"X is an array, whose columns are the positions 0 to {X.shape[1] - 1}"
    raise ValueError(f"{reader} reads the column {key!r}, but {found}.")


def _bare(text: str) -> str:
    """Drop what a retyped level may lose or gain: case, spaces, and a code's leading zeros."""
    text = "" if text.strip() in GAPS_IN_TEXT else loosely(text)
    return text.lstrip("0") or "0" if text.isdigit() else text


def _as_values(column: pd.Series, kind: str, fitted: Any) -> Any:
    """Return a column of numbers or dates in its type at fit, as far as that loses nothing."""
    if pd.api.types.is_string_dtype(fitted) and (is_text(column) or kind == "number"):
        return column
    values: pd.Series[Any]
    if kind == "date":
        is_moments = column.dtype.kind == "M"
        dates = (
            pd.to_datetime(column, utc=True) if is_moments else as_dates(as_numbers(column, kind))
        )
        zone = fitted.tz if isinstance(fitted, pd.DatetimeTZDtype) else None
        values = pd.Series(pd.DatetimeIndex(dates).tz_convert(zone), column.index)
    else:
        values = pd.Series(as_numbers(column), column.index)
        values = pd.to_timedelta(values, "D") if fitted.kind == "m" else values
    with suppress(TypeError, ValueError, OverflowError), np.errstate(all="ignore"):
        if (cast := values.astype(fitted)).astype(values.dtype).equals(values):
            return cast
    return values
