"""Bounds the memory of work that needs a large temporary array for each row."""

from collections.abc import Callable

import numpy as np

from combiner.typing import Array

# A few megabytes, which also keeps the work in the processor's cache.
BATCH_CELLS = 2**18
BLOCK_ROWS = 4096


def blocks(n_rows: int, size: int = BLOCK_ROWS) -> list[slice]:
    """Cut the rows into slices. `sklearn.utils.gen_batches` costs more than predicting a row."""
    return [slice(start, start + size) for start in range(0, n_rows, size)]


def in_batches(compute: Callable[..., Array], *arrays: Array, cells_per_row: int) -> Array:
    """Call `compute` on matching slices of the arrays' rows, and join the results."""
    parts = blocks(len(arrays[0]), max(1, BATCH_CELLS // cells_per_row))
    return np.concatenate([compute(*(array[rows] for array in arrays)) for rows in parts])
