"""Checks what the user passes, and reads it by position from there on."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array, column_or_1d

from combiner.limits import MAX_COLUMNS
from combiner.typing import Array, Table


def check_table(X: Any) -> Table:
    """Return a DataFrame as it is, and anything else as a two-dimensional array."""
    if sparse.issparse(X):
        raise TypeError("Sparse input is not supported. Convert it with X.toarray().")
    if not isinstance(X, pd.DataFrame) and hasattr(X, "to_pandas"):
        X = X.to_pandas()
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


def check_target(y: Any, rows: int) -> Array:
    if y is None:
        raise ValueError("Combiner requires y to be passed, but the target y is None.")
    shape = np.asarray(y).shape
    if len(shape) == 2 and shape[1] > 1:
        raise ValueError(
            f"y has {shape[1]} columns, and Combiner predicts one. "
            "Wrap it in sklearn.multioutput.MultiOutputRegressor."
        )
    return _per_row(check_array(y, ensure_2d=False, dtype=float, input_name="y"), rows, "y")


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
    return _per_row(weights, rows, "sample_weight")


def check_groups(groups: Any, rows: int) -> Array | None:
    """Return integer codes, in the groups' sorted order."""
    if groups is None:
        return None
    codes = pd.factorize(_per_row(np.asarray(groups), rows, "groups"), sort=True)[0]
    if codes.min() < 0:
        raise ValueError(f"groups is missing at position {codes.argmin()}. Every row needs one.")
    return codes


def _per_row(values: Array, rows: int, name: str) -> Array:
    values = column_or_1d(values, warn=name == "y")
    if len(values) != rows:
        raise ValueError(f"X has {rows} rows but {name} has {len(values)}.")
    return values
