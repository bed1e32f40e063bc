"""What one column holds, and its cells as numbers or as labels."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from combiner.text import GAP
from combiner.typing import Array, Table

FEW_LEVELS = 10
FEW_ROWS = 32  # Up to so many, Python reads the cells sooner than pandas has begun.
# Text is taken for numbers if this share of its distinct cells are numbers or gaps.
MOSTLY = 0.95
_NUMBERS = {"boolean", "decimal", "empty", "floating", "integer", "mixed-integer-float"}
_DATES = {"date", "datetime", "datetime64"}
_TEXT = {"string", "mixed", "mixed-integer"}
_ISO_DATE = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?"
_EPOCH = pd.Timestamp("1970-01-01", tz="UTC")


def column_kind(column: pd.Series) -> str:
    """Return "number", "date" or "category". Text is judged by what it spells."""
    inferred = types.infer_dtype(column, skipna=True)
    if inferred == "complex":
        raise ValueError(f"Complex data not supported, in column {column.name!r}.")
    if inferred in _NUMBERS or inferred.startswith("timedelta"):
        return "number"
    if inferred in _TEXT:
        return _kind_of_text(column)
    return "date" if inferred in _DATES else "category"


def _kind_of_text(column: pd.Series) -> str:
    codes, labels = as_labels(column)
    distinct = pd.Series(labels, dtype=object).str.strip()
    is_gap = distinct.str.fullmatch(GAP)
    cells = distinct[~is_gap]
    if cells.empty or cells.str.fullmatch(r"0\d+").any():  # such as 007
        return "category"
    if cells.str.fullmatch(_ISO_DATE).all():
        return "date" if _to_dates(cells).notna().all() else "category"
    if pd.to_numeric(cells, errors="coerce").notna().mean() < MOSTLY:
        return "category"
    if not cells.str.isdigit().all() or (distinct[is_gap] != "").any():
        return "number"
    # No typed gap has turned these whole numbers into text, so they were probably made codes.
    # Codes repeat or have one width, where many of a measurement's values come once.
    once = np.mean(np.bincount(codes) == 1)
    is_measured = len(cells) > FEW_LEVELS and 0.2 < once < 1 and cells.str.len().nunique() > 1
    return "number" if is_measured else "category"


def is_text(column: pd.Series) -> bool:
    inferred = types.infer_dtype(column, skipna=True)
    return inferred in _TEXT or inferred == "categorical"


def as_numbers(column: pd.Series, kind: str = "number", *, lenient: bool = False) -> Array:
    """Return floats with NaN for gaps. Dates and durations count days.

    Text that spells no value is refused or, if `lenient`, a gap.
    """
    try:
        if is_text(column):
            return _parsed(column, kind, lenient)
        if kind == "date":
            column = pd.to_datetime(column, utc=True) - _EPOCH
        if types.infer_dtype(column, skipna=True).startswith("timedelta"):
            column = pd.to_timedelta(column) / pd.Timedelta(days=1)
        return column.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"Column {column.name!r} must hold {kind}s: {error}") from error


def _parsed(column: pd.Series, kind: str, lenient: bool) -> Array:
    codes, labels = as_labels(column)
    cells = pd.Series(labels, dtype=object).str.strip()
    cells = cells.mask(cells.str.fullmatch(GAP))
    if kind == "date":
        values = (_to_dates(cells) - _EPOCH) / pd.Timedelta(days=1)
    else:
        values = pd.to_numeric(cells, errors="coerce")
    if not lenient and len(strays := cells[values.isna() & cells.notna()]):
        form = " written as 2024-01-31" if kind == "date" else ""
        raise ValueError(f"{strays.iloc[0][:40]!r} is no {kind}{form}.")
    return np.asarray(values.to_numpy(dtype=float, na_value=np.nan)[codes])


def _to_dates(cells: pd.Series) -> pd.Series:
    """Read ISO dates. Any other form is read only if it cannot mix up the day and the month."""
    dates = pd.to_datetime(cells, utc=True, format="ISO8601", errors="coerce").dt.as_unit("us")
    if len(others := cells[dates.isna() & cells.notna()]):
        one_way, other_way = (
            pd.to_datetime(others, utc=True, format="mixed", dayfirst=first, errors="coerce")
            for first in (True, False)
        )
        dates[others.index] = one_way.where(one_way == other_way).dt.as_unit("us")
    return dates


def as_dates(days: Array) -> pd.DatetimeIndex:
    """Return the moments, in UTC and to the millisecond, that `as_numbers` counted in days."""
    return pd.to_datetime(np.round(days * 86_400_000), unit="ms", utc=True)


def as_labels(column: pd.Series) -> tuple[Array, list[str]]:
    """Return a code for each row and the text of each code. A gap has the empty text."""
    if column.dtype == object:  # whose cells may be lists, or 1 beside True
        column = column.map(label)
    codes, values = pd.factorize(column.array, use_na_sentinel=False)
    labels: dict[str, int] = {}
    merged = [labels.setdefault(label(value), len(labels)) for value in values.tolist()]
    return np.array(merged, dtype=int)[codes], list(labels)


def as_cells(X: Any) -> Table:
    """Return a table of a few rows as an array of its cells, and a longer one as a DataFrame."""
    table = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X)
    return table.to_numpy(dtype=object) if len(table) <= FEW_ROWS else table


def column_at(X: Table, position: int) -> pd.Series | Array:
    return X.iloc[:, position] if isinstance(X, pd.DataFrame) else X[:, position]


def plain_numbers(cells: Array) -> Array | None:
    """Return an array's cells as floats, unless any is infinite or needs more than a cast."""
    if cells.dtype.kind not in "biuf" and not {*map(type, cells.flat)} <= {bool, float, int}:
        return None
    numbers = cells.astype(float, copy=False)
    return None if np.isinf(numbers).any() else numbers


def level_codes(column: pd.Series | Array, levels: list[str]) -> Array:
    """Return each row's position among the levels, or -1."""
    if len(column) <= FEW_ROWS:
        texts = map(label, column.tolist())
        return np.array([levels.index(text) if text in levels else -1 for text in texts], dtype=int)
    codes, labels = as_labels(pd.Series(column))
    positions = {level: position for position, level in enumerate(levels)}
    return np.asarray(np.array([positions.get(text, -1) for text in labels], dtype=int)[codes])


def label(value: Any) -> str:
    """Return the text by which a cell is known as a level."""
    if type(value) is str:
        return value
    if types.is_scalar(value) and pd.isna(value):
        return ""
    # One gap turns a column of integer codes into floats, and 3.0 must still be the level 3.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
