"""Belsley's collinearity diagnostics, and the Del step that rests on them."""

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from combiner.typing import Array, Table

MAX_COLUMNS = 2000
INVOLVED = 0.5  # Belsley's proportion from which a weight takes part in a near dependency.
EPSILON = float(np.finfo(float).eps)


def belsley(X: Table, *, intercept: bool = True, centre: bool = False) -> pd.DataFrame:
    """Tabulate the condition indices and variance proportions of a table's columns.

    An index above 30 with two or more proportions above 0.5 marks a near dependency among
    those columns. An exact dependency shows as an index above 1e14.

    Parameters
    ----------
    X : DataFrame or array of shape (n_rows, n_columns)
        Finite numbers, in at most 2,000 columns, which are scaled to unit length.
    intercept : bool, default=True
        Add a column of ones, as a regression would.
    centre : bool, default=False
        Subtract the means first, as `AddDelLinear` does. No intercept is then added.

    Returns
    -------
    DataFrame
        One row for each direction, the worst last. `condition_index` is followed by each
        column's proportions, which sum to 1.
    """
    design = check_array(X, dtype=np.float64, input_name="X")
    n_rows, n_columns = design.shape
    if n_columns > MAX_COLUMNS:
        raise ValueError(f"X has {n_columns} columns; pass at most {MAX_COLUMNS} at a time.")
    names = list(X.columns) if isinstance(X, pd.DataFrame) else [f"x{j}" for j in range(n_columns)]
    if centre:
        design = (design - design.mean(axis=0)) * (np.ptp(design, axis=0) > 0)
    elif intercept:
        design, names = np.column_stack([np.ones(n_rows), design]), ["intercept", *names]
    lengths = np.linalg.norm(design, axis=0)
    # An SVD, because forming X'X would lose half the digits of the indices that matter.
    _, singular, rows = np.linalg.svd(
        design / np.where(lengths > 0, lengths, 1), full_matrices=n_rows < len(names)
    )
    eigenvalues = np.pad(singular**2, (0, len(names) - len(singular)))
    indices, proportions = _decompose(eigenvalues, rows.T, floor=EPSILON**2)
    return pd.DataFrame(
        np.column_stack([indices, proportions.T]),
        index=pd.RangeIndex(1, len(names) + 1, name="direction"),
        columns=["condition_index", *names],
    )


def diagnose(precision: Array) -> tuple[Array, Array]:
    """Return a precision matrix's indices (rising) and proportions (weights by directions)."""
    eigenvalues, vectors = np.linalg.eigh(_unit_diagonal(precision))
    return _decompose(eigenvalues[::-1], vectors[:, ::-1], floor=EPSILON)


def condition_index(precision: Array) -> float:
    """Return a precision matrix's largest condition index."""
    eigenvalues = np.linalg.eigvalsh(_unit_diagonal(precision))
    return float(np.sqrt(eigenvalues[-1] / max(eigenvalues[0], EPSILON)))


def choose_deletion(precision: Array, costs: Array, literal: bool) -> int:
    """Pick the weight to delete from the worst-conditioned direction; never one of infinite cost.

    The literal rule takes the largest proportion, whatever that does to the fit. The other takes
    the cheapest of the weights involved, which are at least the top two.
    """
    proportions = np.where(np.isfinite(costs), diagnose(precision)[1][:, -1], -1)
    ranking = np.argsort(-proportions, kind="stable")
    involved = ranking[: 1 if literal else max(2, int(np.sum(proportions >= INVOLVED)))]
    return int(involved[costs[involved].argmin()])


def _unit_diagonal(precision: Array) -> Array:
    scale = np.sqrt(precision.diagonal())
    return np.asarray(precision / scale / scale[:, None])


def _decompose(eigenvalues: Array, vectors: Array, floor: float) -> tuple[Array, Array]:
    eigenvalues = np.maximum(eigenvalues, floor)
    variances = vectors**2 / eigenvalues
    return np.sqrt(eigenvalues[0] / eigenvalues), variances / variances.sum(axis=1, keepdims=True)
