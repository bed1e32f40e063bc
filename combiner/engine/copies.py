"""Tells rows that were copied from rows that repeat by chance."""

import math

import numpy as np
import pandas as pd

from combiner.typing import Array

FEWEST_ORIGINALS = 30  # fewer distinct rows are the cells of a small design, not copies
BEYOND_CHANCE = 5


def copy_groups(cells: Array, y: Array) -> Array | None:
    """Return groups that keep each row with its copies, if the table has copies.

    A fresh row will have no twin in such a table. Discrete data has honest repeats, as fresh rows
    do too, so it gets no groups unless the whole table was stacked on itself.
    """
    if pd.Series(y).is_unique or not cells.shape[1]:
        return None
    places = pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(cells), index=False))[0]
    targets = pd.factorize(y)[0]
    rows: Array = pd.factorize(places * (targets.max() + 1) + targets)[0]
    if places.max() + 1 < FEWEST_ORIGINALS or rows.max() + 1 == len(y):
        return None
    twins, neighbours = _chance_of_a_tie(rows), _chance_of_a_tie(places)
    targets_agree = twins > 0.9 * neighbours
    if targets_agree and np.gcd.reduce(np.bincount(rows)) > 1:
        return rows
    by_chance = math.prod(
        [_chance_of_a_tie(pd.factorize(c, use_na_sentinel=False)[0]) for c in cells.T]
    )
    if not targets_agree:
        same_target = min(1, BEYOND_CHANCE * _chance_of_a_tie(targets))
        by_chance = max(by_chance, neighbours - twins) * same_target
    return rows if twins > BEYOND_CHANCE * by_chance else None


def _chance_of_a_tie(codes: Array) -> float:
    """Return the share of pairs of rows that have the same code."""
    counts = np.bincount(codes).astype(float)
    return float(counts @ (counts - 1) / (len(codes) * (len(codes) - 1)))
