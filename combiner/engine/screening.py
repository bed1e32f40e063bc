"""Finds the columns that should not be features, before any member sees them."""

import re
import warnings
from collections import defaultdict
from collections.abc import Collection

import numpy as np
import pandas as pd

from combiner.columns import as_labels, as_numbers, column_kind, is_text
from combiner.text import GAP, listed
from combiner.typing import Array, Table

FEWEST_ROWS = 10  # In fewer, anything may be unique or sorted.
_ID_NAME = re.compile(
    r"(?i:|#|(row|line|record|serial)?[ _.]?(id|idx|index|key|no|nr|num|number)?\.?|unnamed: \d+"
    r"|.*[ _.-](id|key)|id[ _.-].*)|.*[a-z]I[Dd]"
)

_EMPTY = "Left out, as empty: {}."
_TEXT_ID = "Left out, as text that differs in every row, like an ID: {}."
_NUMBER_ID = "Left out, as a row number or an ID: {}. If it is a measurement, rename it."
_RANK = "Left out, as a row number or an ID that follows the order of the target: {}."
_LEFT_OUT = (_EMPTY, _TEXT_ID, _NUMBER_ID, _RANK)
_COPY = "Used as a feature, but looks like a copy of the target: {}. If it is, leave it out."
_STRAY = "Read as numbers, with a gap for each cell that is no number: {}."


def columns_to_leave_out(X: Table, y: Array, given: Collection[int]) -> list[int]:
    """Return their positions, and warn of them and of the suspect columns that stay.

    `given` holds the positions of the members' predictions, which are not examined.
    """
    table, findings = pd.DataFrame(X), defaultdict(list)
    has_names = not all(str(name).isdigit() for name in table.columns)
    for position, (name, column) in enumerate(table.items()):
        # A table reader names a column that has no name by its position.
        is_named_as_id = has_names and bool(str(name).isdigit() or _ID_NAME.fullmatch(str(name)))
        if position not in given and (finding := _examine(column, y, is_named_as_id)):
            findings[finding].append(position)
    if sum(len(findings[finding]) for finding in _LEFT_OUT) == table.shape[1] and not given:
        findings[_NUMBER_ID] = findings[_RANK] = []  # a count with nothing beside it is the feature
    for finding, positions in findings.items():
        if positions:
            names = [str(table.columns[position]) for position in positions]
            warnings.warn(finding.format(listed(names)), stacklevel=5)
    return sorted(position for finding in _LEFT_OUT for position in findings[finding])


def _examine(column: pd.Series, y: Array, is_named_as_id: bool) -> str | None:
    present = column.notna().to_numpy()
    if not present.any():
        return _EMPTY
    if present.sum() < FEWEST_ROWS or (kind := column_kind(column)) == "date":
        return None
    if kind == "category":
        is_unique = len(as_labels(column[present])[1]) == present.sum() > len(column) / 2
        return _TEXT_ID if is_unique else None
    values = as_numbers(column, lenient=True)
    known = np.isfinite(values)
    if is_text(column) and not all(GAP.fullmatch(t.strip()) for t in as_labels(column[~known])[1]):
        return _STRAY
    values, y = values[known], y[known]
    is_key = (values == values.round()).all() and pd.Series(values).is_unique
    if is_key and is_named_as_id:
        return _NUMBER_ID
    if is_key and _is_rank(values, y):
        return _RANK
    with np.errstate(all="ignore"):
        return _COPY if len(y) > 1 and abs(np.corrcoef(values, y)[0, 1]) > 0.99999 else None


def _is_rank(values: Array, y: Array) -> bool:
    """Say whether the values count the rows of a table that was sorted by the target.

    A target that is a smooth function of a count also rises with it, but in even steps.
    """
    order = np.argsort(values)
    steps = np.diff(y[order])
    if len(steps) < FEWEST_ROWS or not steps.any() or (steps.min() < 0 < steps.max()):
        return False
    slopes = np.abs(steps) / np.diff(values[order])
    return bool(np.median(np.abs(np.diff(slopes))) >= 0.3 * np.median(slopes))
