"""Checks and small operations on rows, shared by the conformal predictors."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from combiner.engine import inputs
from combiner.typing import Array, Table


def check_table(predictor: BaseEstimator, X: Any, *, reset: bool) -> Table:
    """Check X's columns. A DataFrame stays one, and its cells are for the model to judge."""
    if not reset:
        check_is_fitted(predictor, "measure_")
    table = inputs.check_table(X)
    validate_data(predictor, table, reset=reset, skip_check_array=True)
    return table


def check_column(values: Any, n_rows: int, name: str = "y") -> Array:
    """Return one value for each row, read by position."""
    if values is None:
        raise ValueError("A predictor requires y to be passed, but the target y is None.")
    column = np.asarray(values)
    if column.ndim == 2 and column.shape[1] > 1:
        raise ValueError(f"{name} has {column.shape[1]} columns; give one value for each row.")
    if column.ndim != 1:
        column = column_or_1d(column, warn=True)
    if len(column) != n_rows:
        raise ValueError(f"X has {n_rows} rows but {name} has {len(column)}; give one for each.")
    return column


def check_targets(y: Any, n_rows: int) -> Array:
    """Return one finite number for each row."""
    targets = check_column(y, n_rows)
    if targets.dtype != np.float64 or not np.isfinite(targets).all():
        targets = check_array(targets, dtype=np.float64, ensure_2d=False, input_name="y")
    return targets


def stack(X: Table, more: Table) -> Table:
    """Return X with more rows below it, in X's own kind of table."""
    if isinstance(X, pd.DataFrame):
        return pd.concat([X, pd.DataFrame(more, columns=X.columns)], ignore_index=True)
    return np.concatenate([X, np.asarray(more)])


def hull(pieces: Array) -> tuple[float, float]:
    """Return the least interval around ascending intervals, or NaN if there are none."""
    return (pieces[0, 0], pieces[-1, 1]) if len(pieces) else (np.nan, np.nan)
