"""Checks what the user passes, and reads it by position from there on."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from combiner.limits import MAX_COLUMNS
from combiner.typing import Array, Table


def check_table(X: Any) -> Table:
    """Return a DataFrame for anything with named columns, and else a two-dimensional array."""
    if sparse.issparse(X):
        raise TypeError("Sparse input is not supported. Convert it with X.toarray().")
    if not isinstance(X, pd.DataFrame) and hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if isinstance(X, dict) or (isinstance(X, list | tuple) and X and isinstance(X[0], dict)):
        X = pd.DataFrame(X)
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
        X = np.array(X, dtype=object)  # or the numbers beside the text would become text too
    is_plain = type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "fiu"
    if not (isinstance(X, pd.DataFrame) or is_plain) or 0 in X.shape:
        X = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
    if X.shape[1] > MAX_COLUMNS:
        raise ValueError(f"X has {X.shape[1]:,} columns, and the limit is {MAX_COLUMNS:,}.")
    if isinstance(X, pd.DataFrame) and not X.columns.is_unique:
        repeated = list(X.columns[X.columns.duplicated()].unique())
        raise ValueError(f"X has several columns named {repeated}. Give each its own name.")
    return X  # type: ignore[no-any-return]


def check_input(X: Any) -> Any:
    """Return a table as `check_table` does, a CSR matrix, or a one-dimensional array of texts."""
    if sparse.issparse(X):
        return check_array(X, accept_sparse="csr", ensure_all_finite="allow-nan", input_name="X")
    is_column = isinstance(X, list | tuple) or getattr(X, "ndim", None) == 1
    if is_column and len(X) and pd.api.types.infer_dtype(X, skipna=True) == "string":
        return pd.Series(X, dtype=object).fillna("").to_numpy(dtype=object)
    return check_table(X)


def check_columns(estimator: BaseEstimator, X: Any, *, reset: bool) -> Table:
    """Return the table, once scikit-learn has noted its columns or compared them with fit's."""
    if not reset:
        check_is_fitted(estimator)
    table = check_table(X)
    validate_data(estimator, table, reset=reset, skip_check_array=True)
    return table


def check_per_row(values: Any, rows: int, name: str = "y") -> Array:
    """Return one value for each row."""
    if values is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    column = np.asarray(values)
    if column.ndim == 2 and column.shape[1] > 1:
        cure = " For several, use sklearn.multioutput.MultiOutputRegressor." * (name == "y")
        raise ValueError(
            f"{name} has {column.shape[1]} columns; give one value for each row.{cure}"
        )
    if column.ndim != 1:
        column = column_or_1d(column, warn=name == "y")
    if len(column) != rows:
        raise ValueError(f"X has {rows} rows but {name} has {len(column)}; give one for each.")
    return column


def check_target(y: Any, rows: int) -> Array:
    """Return one finite number for each row."""
    targets = check_per_row(y, rows)
    if targets.dtype == np.float64 and np.isfinite(targets).all():
        return targets  # scikit-learn's check costs more than an online step does
    numbers = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
    return np.asarray(numbers).reshape(rows)


def check_thresholds(values: Any, rows: int) -> Array:
    """Return one number for each row, given that or one for all. They may be infinite."""
    column = np.full(rows, values) if np.ndim(values) == 0 else check_per_row(values, rows)
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    if np.isnan(numbers).any():
        raise ValueError(f"A threshold must be a number, and not {column[np.isnan(numbers)][0]}.")
    return np.asarray(numbers)


def check_sample_weight(sample_weight: Any, rows: int) -> Array | None:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(rows, sample_weight)
    weights = check_array(
        sample_weight,
        ensure_2d=False,
        dtype=float,
        ensure_non_negative=True,
        input_name="sample_weight",
    )
    if not weights.any():
        raise ValueError("Every sample weight is zero. At least one must be positive.")
    return check_per_row(weights, rows, "sample_weight")


def check_groups(groups: Any, rows: int) -> Array | None:
    """Return integer codes, in the groups' sorted order."""
    if groups is None:
        return None
    codes = pd.factorize(check_per_row(groups, rows, "groups"), sort=True)[0]
    if codes.min() < 0:
        raise ValueError(f"groups is missing at position {codes.argmin()}. Every row needs one.")
    return codes
