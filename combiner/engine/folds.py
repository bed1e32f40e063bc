"""Turns the user's `cv` and groups into folds, and says which rows may vouch for each other."""

from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from sklearn.model_selection import check_cv

from combiner.typing import Array, Table

Fold: TypeAlias = tuple[Array, Array]

PARTS = 5
STRETCHES_PER_FOLD = 3


def is_prefit(cv: Any) -> bool:
    return isinstance(cv, str) and cv == "prefit"


def make_folds(
    cv: Any, X: Table, y: Array, groups: Array | None, kept: Array, seed: int
) -> list[Fold]:
    """Return each fold's training and held-out positions.

    `kept` marks which of the user's rows remain in X, for folds that are given as positions.
    """
    everything = np.arange(len(y))
    units = everything if groups is None else groups
    if len(np.unique(units)) < 2:
        found = f"n_samples={len(y)}" if groups is None else "one group"
        raise ValueError(f"Holding rows out needs two rows or groups, and there is {found}.")
    if is_prefit(cv):
        return [(everything[:0], everything)]
    if isinstance(cv, int | np.integer) and cv >= 2:
        parts = divide(units, int(cv), seed)
        return [(everything[parts != p], everything[parts == p]) for p in np.unique(parts)]
    if isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
        raise ValueError(f"cv must be a number from 2, a splitter or 'prefit', not {cv!r}.")
    if hasattr(cv, "split"):
        folds = list(check_cv(cv).split(X, y, groups))
    else:
        position = np.where(kept, np.cumsum(kept) - 1, -1)
        folds = [tuple(position[side][position[side] >= 0] for side in fold) for fold in cv]
    folds = [(train, test) for train, test in folds if len(train) and len(test)]
    if not folds:
        raise ValueError("cv gave no fold with rows on both sides.")
    if any(np.isin(units[test], units[train]).any() for train, test in folds):
        raise ValueError(
            "cv puts a row or a group on both sides of a fold, which would flatter the members. "
            "With groups, use a number or a splitter such as GroupKFold."
        )
    return folds


def forward_folds(times: Array, count: int, first: float | None = None) -> list[Fold]:
    """Pair even stretches of time with all that came before each. Equal times stay together.

    The earliest `first` share of the rows, by default one stretch, is never held out.
    """
    moments = np.unique(times, return_inverse=True)[1]
    order = np.argsort(moments, kind="stable")
    shares = np.linspace(1 / (count + 1) if first is None else first, 1, count, endpoint=False)
    even = moments[order][(shares * len(order)).round().astype(int).clip(max=len(order) - 1)]
    cuts = np.unique([*np.searchsorted(moments[order], np.maximum(even, 1)), len(order)])
    if len(cuts) < 2:
        raise ValueError("Folds forward in time need at least two different times.")
    return [(order[:start], order[start:stop]) for start, stop in pairwise(cuts)]


def vouching_groups(folds: list[Fold], groups: Array | None, rows: int) -> Array:
    """Return a code for each row. Rows with the same code never serve as each other's evidence."""
    if groups is not None:
        return groups
    codes = np.arange(rows)
    if len(folds) > 1 and not any(np.isin(b[1], a[0]).any() for a, b in pairwise(folds)):
        # Forward in time, the next row is no evidence that a real prediction could have had.
        for _, test in folds:
            for stretch in np.array_split(test, min(STRETCHES_PER_FOLD, len(test))):
                codes[stretch] = stretch[0]
    return codes


def divide(groups: Array, parts: int, seed: int) -> Array:
    """Deal whole groups at random into parts of about equal size, and return each row's part."""
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.random.default_rng(seed).permutation(len(sizes))
    # Dealing the large groups first, in rounds, keeps the parts even.
    order = order[np.argsort(-np.log2(sizes[order]).astype(int), kind="stable")]
    part_of_group = np.empty(len(sizes), dtype=int)
    part_of_group[order] = np.arange(len(sizes)) % parts
    return part_of_group[codes]
