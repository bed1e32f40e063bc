"""Bounds the memory of work that needs a large temporary array for each row."""

from collections.abc import Callable

import numpy as np

from combiner.typing import Array

# A few megabytes, which also keeps the work in the processor's cache.
BATCH_CELLS = 2**18


def in_batches(compute: Callable[..., Array], *arrays: Array, cells_per_row: int) -> Array:
    """Call `compute` on matching slices of the arrays' rows, and join the results."""
    size = max(1, BATCH_CELLS // cells_per_row)
    starts = range(0, len(arrays[0]), size)
    return np.concatenate([compute(*(a[s : s + size] for a in arrays)) for s in starts])
