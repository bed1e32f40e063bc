"""One model for each combination of discrete values, as in Demut's catalyst experiment."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils import Tags, check_array, check_consistent_length, check_scalar, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from combiner.columns import as_labels, column_kind
from combiner.encoding import Encoding
from combiner.typing import Array, Table
from combiner_plugins.models.rbf import RBFRegressor

MAX_NUMERIC_LEVELS = 10  # A numeric column with more values is not taken for discrete.
MAX_TRIED = 20  # Discrete columns that detection tries, each in a pass over the rows.
COVERED = 0.8  # Detection keeps at least this share of the rows in groups with their own model.


class ClusteredRegressor(RegressorMixin, BaseEstimator):
    """Group the rows by discrete columns and fit a model in each group.

    A model of all rows answers for the groups that are small or were never seen. The table may
    hold text, dates and gaps: every model receives its numeric encoding.

    Parameters
    ----------
    estimator : regressor, optional
        Cloned for each group. By default `RBFRegressor`.
    columns : list of labels or positions, optional
        The columns to group by. By default, categories and numbers with at most ten values are
        taken, those that tell most about the target first, while 80% of the rows keep a model
        of their own group.
    min_group_size : int, default=40
        The fewest rows from which a group gets its own model.
    max_groups : int, default=50
        The most models to fit beside the pooled one; the largest groups get them.
    random_state : int or RandomState, optional
        Seeds the default estimator.

    Attributes
    ----------
    columns_ : list of int
        Positions of the columns grouped by.
    groups_ : list of tuple of str
        The values, as text, of each group with its own model. A gap is the empty text.
    estimators_ : list of regressors
        One for each of `groups_`.
    pooled_ : regressor
    """

    def __init__(
        self,
        estimator: Any = None,
        columns: Sequence[Any] | None = None,
        *,
        min_group_size: int = 40,
        max_groups: int = 50,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.columns = columns
        self.min_group_size = min_group_size
        self.max_groups = max_groups
        self.random_state = random_state

    def fit(self, X: Table, y: Array) -> Self:
        """Fit the pooled model and each large group's."""
        table = self._table(X, reset=True)
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=float, input_name="y")
        check_consistent_length(table, y)
        check_scalar(self.min_group_size, "min_group_size", Integral, min_val=1)
        check_scalar(self.max_groups, "max_groups", Integral, min_val=1)
        self.encoding_ = Encoding().fit(table)
        features = self.encoding_.transform(table)
        self.columns_ = (
            self._detect(table, y) if self.columns is None else _locate(table, self.columns)
        )
        groups = _group_rows(table, self.columns_)
        self.groups_ = self._large(groups)
        default = RBFRegressor(random_state=self.random_state)
        template = default if self.estimator is None else self.estimator
        self.pooled_ = clone(template).fit(features, y)
        self.estimators_ = [
            clone(template).fit(features[groups[key]], y[groups[key]]) for key in self.groups_
        ]
        return self

    def predict(self, X: Table, return_std: bool = False) -> Array | tuple[Array, Array]:
        """Predict each row by its group's model; `return_std` needs an estimator that has it."""
        check_is_fitted(self)
        table = self._table(X, reset=False)
        features, groups = self.encoding_.transform(table), _group_rows(table, self.columns_)
        owners = np.full(len(table), -1)
        for owner, key in enumerate(self.groups_):
            owners[groups.get(key, [])] = owner
        models = [*self.estimators_, self.pooled_]
        options = {"return_std": True} if return_std else {}
        answers = np.empty((1 + return_std, len(table)))
        for owner in np.unique(owners):
            rows = owners == owner
            answer = models[owner].predict(features[rows], **options)
            answers[:, rows] = np.reshape(answer, (len(answers), -1))
        return (answers[0], answers[1]) if return_std else answers[0]

    def _table(self, X: Table, reset: bool) -> pd.DataFrame:
        if not isinstance(X, pd.DataFrame):
            # Rows that mix text and numbers must not all turn to text.
            mixed = isinstance(X, list | tuple)
            X = check_array(X, dtype=object if mixed else None, ensure_all_finite=False)
        validate_data(self, X, skip_check_array=True, reset=reset)
        return pd.DataFrame(X)

    def _detect(self, table: pd.DataFrame, y: Array) -> list[int]:
        explained = {}
        for position, (_, column) in enumerate(table.items()):
            if column_kind(column) == "category" or column.nunique() <= MAX_NUMERIC_LEVELS:
                codes = as_labels(column)[0]
                sums = np.bincount(codes, y - y.mean())
                explained[position] = np.sum(sums**2 / np.bincount(codes))
        chosen: list[int] = []
        n_groups = 1
        for position in sorted(explained, key=explained.__getitem__, reverse=True)[:MAX_TRIED]:
            groups = _group_rows(table, [*chosen, position])
            large = self._large(groups)
            if len(large) > n_groups and sum(len(groups[key]) for key in large) >= COVERED * len(y):
                chosen, n_groups = [*chosen, position], len(large)
        return sorted(chosen)

    def _large(self, groups: dict[tuple[str, ...], Array]) -> list[tuple[str, ...]]:
        ranked = sorted(groups, key=lambda key: (-len(groups[key]), key))[: self.max_groups]
        return [key for key in ranked if len(groups[key]) >= self.min_group_size]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _group_rows(table: pd.DataFrame, positions: list[int]) -> dict[tuple[str, ...], Array]:
    """Map each combination of values in the given columns to its rows."""
    labelled = [as_labels(table.iloc[:, position]) for position in positions]
    columns = ([labels[code] for code in codes] for codes, labels in labelled)
    groups: dict[tuple[str, ...], list[int]] = {}
    for row, key in enumerate(zip(*columns, strict=True)):
        groups.setdefault(key, []).append(row)
    return {key: np.array(rows) for key, rows in groups.items()}


def _locate(table: pd.DataFrame, columns: Any) -> list[int]:
    """Turn labels into positions. A number that is no label is a position already."""
    labels, positions = list(table.columns), []
    for column in [columns] if np.ndim(columns) == 0 else columns:
        if column not in labels and column not in range(len(labels)):
            raise ValueError(f"X has no column {column!r} to group by; it has {labels[:20]}.")
        positions.append(labels.index(column) if column in labels else int(column))
    return positions
