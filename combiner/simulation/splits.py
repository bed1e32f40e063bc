"""The paired splits of a comparison: of a user's table, or fresh draws of a scenario."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from combiner.columns import as_numbers, column_kind
from combiner.engine.copies import copy_groups
from combiner.engine.folds import Fold, divide, forward_folds, make_folds, restricted
from combiner.engine.inputs import check_groups, check_input, check_target
from combiner.engine.reduction import Reduction, needs_reduction
from combiner.engine.schema import Schema, read_times, time_column
from combiner.members import Column
from combiner.rows import take_rows
from combiner.typing import Array, Table

FOLDS = 5
MIN_ROWS = 10
MIN_MOMENTS = 10
MAX_SPLITS = 1000


@dataclass(kw_only=True)
class Dataset:
    """Rows to learn from and rows to test on. A scenario is a function that returns one.

    Attributes
    ----------
    X : DataFrame or ndarray of shape (rows, columns)
    y : ndarray of shape (rows,)
    test : ndarray
        The rows to test on, as a mask or as positions.
    train : ndarray, optional
        The rows to learn from. By default, all the others.
    truth : ndarray of shape (rows,), optional
        The target without its noise. With it, the comparison includes an oracle.
    regions : ndarray of shape (rows,), optional
        Labels of the parts between which the best weights differ. The oracle gives each part the
        convex weights that come nearest to `truth` on its test rows.
    estimators : list, optional
        The members, unless `compare` is given others.
    groups, cv : optional
        As for `Combiner`, within the training rows.
    time : optional
        As for `Combiner`. The test rows, which must be the later ones, are then backtested.
    stretches : int, default=1
        How many stretches of time those are scored in.
    """

    X: Table
    y: Array
    test: Array
    train: Array | None = None
    truth: Array | None = None
    regions: Array | None = None
    estimators: Any = None
    groups: Array | None = None
    cv: Any = 5
    time: Any = None
    stretches: int = 1

    def __post_init__(self) -> None:
        self.X = check_input(self.X)
        rows = np.arange(self.X.shape[0])
        self.y = check_target(self.y, len(rows))
        self.groups = check_groups(self.groups, len(rows))
        self.test = rows[self.test]
        self.train = np.setdiff1d(rows, self.test) if self.train is None else rows[self.train]
        if not len(self.test) or not len(self.train) or np.isin(self.test, self.train).any():
            raise ValueError("A split needs training rows and test rows, and none may be both.")
        for name in ("truth", "regions"):
            if (values := getattr(self, name)) is not None:
                if np.shape(values) != rows.shape:
                    raise ValueError(f"{name} must hold one value for each of {len(rows)} rows.")
                setattr(self, name, np.asarray(values))

    def training(self) -> tuple[Table, Array, Array | None]:
        """Return X, y and the groups of the training rows."""
        rows = np.asarray(self.train)
        groups = None if self.groups is None else self.groups[rows]
        return take_rows(self.X, rows), self.y[rows], groups


def check_splits(splits: Any) -> int:
    if not isinstance(splits, int | np.integer) or not 2 <= splits <= MAX_SPLITS:
        raise ValueError(f"splits must be a number from 2 to {MAX_SPLITS}, not {splits!r}.")
    return int(splits)


def split_table(
    X: Any, y: Any, *, groups: Any, time: Any, splits: Any, cv: Any, seed: int
) -> tuple[list[Dataset], str]:
    """Return the splits, and a phrase that says how they were made."""
    X = check_input(X)
    y, groups = check_target(y, X.shape[0]), check_groups(groups, X.shape[0])
    if len(y) < MIN_ROWS:
        raise ValueError(f"A comparison needs at least {MIN_ROWS} rows, and there are {len(y)}.")
    if time is not None:
        if groups is not None:
            raise ValueError("Split by groups or by time, not by both.")
        return [_in_time(X, y, time, check_splits(splits), cv, seed)], "stretches of a backtest"
    if hasattr(splits, "split") and not isinstance(splits, str):
        folds, how = make_folds(splits, X, y, groups, seed), "given splits"
    else:
        if groups is None and isinstance(cv, int):
            table = Reduction().fit(X, seed).transform(X) if needs_reduction(X) else X
            groups = copy_groups(Schema(table, []).read(table).cells, y)
        units = np.arange(len(y)) if groups is None else groups
        if units.max() < 2:
            raise ValueError("A comparison needs three groups: one to test, two to learn from.")
        folds = list(_repeated_folds(units, check_splits(splits), seed))
        how = "random splits" if groups is None else "splits by group"
    datasets = [Dataset(X=X, y=y, train=a, test=b, groups=groups) for a, b in folds]
    return [_with_folds(data, cv, seed) for data in datasets], how


def _with_folds(data: Dataset, cv: Any, seed: int) -> Dataset:
    """Give a split the members' folds. Positions in the whole table become its own positions."""
    if not isinstance(cv, list | tuple):
        return replace(data, cv=cv)
    kept = np.isin(np.arange(len(data.y)), np.asarray(data.train))
    folds = make_folds(cv, data.X, data.y, data.groups, seed)
    return replace(data, train=kept, cv=restricted(folds, kept))


def _repeated_folds(units: Array, count: int, seed: int) -> Iterator[Fold]:
    """Deal the units into folds, again and again, so that all rows are tested equally often."""
    folds = min(FOLDS, units.max() + 1)
    # With a fold for each group, a second deal would only repeat the first.
    for split in range(count if units.max() >= FOLDS else min(count, folds)):
        tested = divide(units, folds, seed + split // folds) == split % folds
        yield np.flatnonzero(~tested), np.flatnonzero(tested)


def _in_time(X: Table, y: Array, time: Any, count: int, cv: Any, seed: int) -> Dataset:
    """Test on the later half. Times that stand in no column join X as one that is no feature."""
    if not isinstance(time, Hashable):
        if np.shape(time) != y.shape or pd.isna(np.asarray(time)).any():
            raise ValueError(f"time must hold one date or number for each of the {len(y)} rows.")
        X, time = _with_times(X, pd.Series(time).reset_index(drop=True))
    moments = read_times(X, *time_column(X, time))
    if (distinct := len(np.unique(moments))) < MIN_MOMENTS:
        raise ValueError(f"time has {distinct} distinct values; {MIN_MOMENTS} are needed.")
    ((train, test),) = forward_folds(moments, 1, first=0.5)
    return _with_folds(
        Dataset(X=X, y=y, train=train, test=test, time=time, stretches=count), cv, seed
    )


def _with_times(X: Table, times: pd.Series) -> tuple[Table, Any]:
    if (kind := column_kind(times)) == "category":
        times = pd.Series(pd.factorize(times, sort=True)[0])
    for label, column in pd.DataFrame(X).items():
        if np.array_equal(column.to_numpy(), times.to_numpy()):
            return X, label
    if not isinstance(X, pd.DataFrame):
        return np.column_stack(
            [X, as_numbers(times, "date" if kind == "date" else "number")]
        ), Column(X.shape[1])
    name = "time" + "_" * max(len(str(label)) for label in X)
    return X.assign(**{name: times.array}), Column(name)
