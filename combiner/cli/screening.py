"""Find columns that should not be features, and rows that are copies of each other."""

import re
from collections import defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from combiner.cli.terminal import note
from combiner.text import listed

_FEWEST_ROWS = 5  # In fewer, anything may be unique or rise by one.
_ID_NAME = re.compile(r"(?i:(\b|_)(id|key|index|no|nr|number|code)(\b|_))|[a-z]I[Dd]$")
_DATE_NAME = re.compile(r"(?i:(\b|_)(date|datum|day|time|datetime|timestamp)(\b|_))|[a-z]Date$")

_EMPTY = "Left out, as empty: {}."
_TEXT_ID = "Left out, as text that differs in every row, like an ID: {}."
_INDEX = "Left out, as row numbers without a name: {}."
_NUMBER_ID = "Used as a feature, but looks like a row number or an ID (see --ignore): {}."
_SERIAL = "Read as numbers, but looks like dates (see --dates): {}."
_COPY = "Used as a feature, but looks like a copy of the target (see --ignore): {}."


def useless_columns(X: pd.DataFrame, y: "pd.Series[Any]", unnamed: Collection[str]) -> list[str]:
    """Return the columns to leave out, with a note on those and on the suspect ones."""
    findings = defaultdict(list)
    for name in X.columns:
        if finding := _examine(X[name], y, name in unnamed):
            findings[finding].append(name)
    for finding, names in findings.items():
        note("Note: " + finding.format(listed(names)))
    return findings[_EMPTY] + findings[_TEXT_ID] + findings[_INDEX]


def note_copies(X: pd.DataFrame, y: "pd.Series[Any]") -> None:
    """Point out repeated rows, since only the user knows whether new rows will repeat too."""
    features = pd.util.hash_pandas_object(X, index=False)
    copies = pd.concat([features, y], axis=1).duplicated().sum()
    if copies > 0.01 * len(X):
        note(f"Note: {copies:,} rows repeat others. If that is a mistake, remove them.")


def _examine(column: "pd.Series[Any]", y: "pd.Series[Any]", is_unnamed: bool) -> str | None:
    present = column.notna().to_numpy()
    cells = column[present]
    if cells.empty:
        return _EMPTY
    if len(cells) < _FEWEST_ROWS or column.dtype.kind == "M":
        return None
    if column.dtype.kind != "f":
        return _TEXT_ID if cells.is_unique and 2 * len(cells) > len(column) else None
    values, target = cells.to_numpy(), y.to_numpy()[present]
    with np.errstate(all="ignore"):
        if abs(np.corrcoef(values, target)[0, 1]) > 0.99999:
            return _COPY
    # A spreadsheet's count of days, or yyyymmdd, from 1950 to 2100.
    if _DATE_NAME.search(str(column.name)) and any(
        cells.between(*span).all() for span in ((18_264, 73_051), (19_500_101, 21_000_101))
    ):
        return _SERIAL
    if not (values == values.round()).all() or not cells.is_unique:
        return None
    if is_unnamed:
        return _INDEX
    # Rows without a target leave holes in a count, and sorting shuffles it.
    is_count = np.median(np.diff(np.sort(values))) == 1
    return _NUMBER_ID if is_count or _ID_NAME.search(str(column.name)) else None
