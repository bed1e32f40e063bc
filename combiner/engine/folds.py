"""Turns the user's `cv` and groups into folds, and says which rows may vouch for each other."""

from functools import reduce
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from sklearn.model_selection import PredefinedSplit, check_cv

from combiner.typing import Array, Table

Fold: TypeAlias = tuple[Array, Array]

PARTS = 5
MAX_FOLDS = 10
STRETCHES_PER_FOLD = 3


def is_prefit(cv: Any) -> bool:
    return isinstance(cv, str) and cv == "prefit"


def lists_positions(cv: Any) -> bool:
    return isinstance(cv, PredefinedSplit) or not hasattr(cv, "split")


def make_folds(cv: Any, X: Table, y: Array, groups: Array | None, seed: int) -> list[Fold]:
    """Return each fold's training and held-out positions."""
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
    pairs = check_cv(cv).split(X, y, groups) if hasattr(cv, "split") else cv
    folds = _filled([(everything[train], everything[test]) for train, test in pairs])
    if any(np.isin(units[test], units[train]).any() for train, test in folds):
        raise ValueError(
            "cv puts a row or a group on both sides of a fold, which would flatter the members. "
            "With groups, use a number or a splitter such as GroupKFold."
        )
    return folds


def restricted(folds: list[Fold], kept: Array) -> list[Fold]:
    """Return the folds as positions among the rows that the mask keeps."""
    position = np.cumsum(kept) - 1
    return _filled([(position[a[kept[a]]], position[b[kept[b]]]) for a, b in folds])


def coarsened(folds: list[Fold]) -> list[Fold]:
    """Merge folds until each holds out about a tenth of the rows.

    Models that differ by a few rows differ by those rows' targets, so their predictions give the
    held-out targets away, and the stages would read them.
    """
    held_out = np.mean([len(test) / (len(train) + len(test)) for train, test in folds])
    count = max(round(len(folds) * held_out * MAX_FOLDS), 1)
    if count >= len(folds) or _run_forward(folds):
        return folds
    merged = []
    for batch in np.array_split(np.arange(len(folds)), count):
        trains, tests = zip(*(folds[fold] for fold in batch), strict=True)
        merged.append((reduce(np.intersect1d, trains), np.unique(np.concatenate(tests))))
    return _filled(merged)


def _filled(folds: list[Fold]) -> list[Fold]:
    folds = [(train, test) for train, test in folds if len(train) and len(test)]
    if not folds:
        raise ValueError("cv gave no fold with rows on both sides.")
    return folds


def _run_forward(folds: list[Fold]) -> bool:
    return len(folds) > 1 and not any(np.isin(b[1], a[0]).any() for a, b in pairwise(folds))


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
    if _run_forward(folds):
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
