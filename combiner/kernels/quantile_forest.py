"""A quantile regression forest (Meinshausen 2006) that can hold each of its own rows out."""

from typing import NamedTuple

import numpy as np

from combiner.kernels.compiling import compiled
from combiner.kernels.forest import GroupedRows, paired_trees, pairs_for
from combiner.kernels.trees import Trees, as_inputs
from combiner.typing import Array

BINS = 200
MAX_STORED = 6000  # rows in a tree's leaves


class Neighbourhood(NamedTuple):
    """The values near some rows.

    Attributes
    ----------
    quantiles : ndarray of shape (rows, levels)
        Of the neighbours that have no class.
    shares : ndarray of shape (rows, 1 + classes)
        Of those neighbours, and then of each class.
    """

    quantiles: Array
    shares: Array


class QuantileForest:
    """Each leaf lists its rows, and each row has a value, which is binned, or else a class.

    Attributes
    ----------
    starts, bins, shares : ndarray
        Node n holds the entries from starts[n] to starts[n + 1], each with its share of the leaf.
    means : ndarray
        The value of each bin. The classes are numbered on from the bins.
    """

    def fit_predict(
        self,
        reference: GroupedRows,
        inputs: Array,
        targets: Array,
        values: Array,
        classes: Array,
        levels: Array,
        *,
        pairs: int | None = None,
    ) -> Neighbourhood:
        """Grow trees that separate `targets`, and answer for each row from those that lack it.

        `classes` is a mask of shape (rows, classes).
        """
        inputs, weights = as_inputs(inputs), reference.row_weights
        pairs = pairs or pairs_for(len(inputs), 20)
        self.means, bin_of_row = _binned(values, classes)
        self.n_classes = classes.shape[1]
        trees, counts, bins, shares = [], [], [], []
        leaves_held_out, first = np.empty((pairs, len(inputs)), np.uint32), 0
        random = np.random.default_rng(reference.seed)
        # Rows that have a class add nothing to the quantiles, so then a leaf needs more rows.
        settings = {"min_leaf": 7 if self.n_classes else 3, "share_tried": 1.0, "cuts": 2}
        grown = paired_trees(reference, inputs, targets, pairs, **settings)
        for number, (tree, seen, unseen) in enumerate(grown):
            leaves = tree.leaves(inputs)
            leaves_held_out[number // 2, unseen] = first + leaves[unseen]
            kept = random.permutation(seen)[:MAX_STORED]
            kept = kept[np.argsort(leaves[kept], kind="stable")]
            mass = np.bincount(leaves[kept], weights[kept])
            trees.append(tree)
            counts.append(np.bincount(leaves[kept], minlength=len(tree.child)))
            bins.append(bin_of_row[kept])
            shares.append(weights[kept] / mass[leaves[kept]])
            first += len(tree.child)
        self.trees = Trees(trees, [np.empty((first, 0))], inputs.shape[1])
        self.starts = np.append(0, np.concatenate(counts).cumsum()).astype(np.uint32)
        self.bins, self.shares = np.concatenate(bins), np.concatenate(shares).astype(np.float32)
        return self._read(leaves_held_out, levels)

    def predict(self, inputs: Array, levels: Array) -> Neighbourhood:
        return self._read(self.trees.leaves(inputs), levels)

    def _read(self, leaves: Array, levels: Array) -> Neighbourhood:
        stored = self.starts, self.bins, self.shares, self.means, self.n_classes
        return Neighbourhood(*_neighbourhoods(leaves, *stored, levels))


def _binned(values: Array, classes: Array) -> tuple[Array, Array]:
    """Return the bins' means and each row's bin. The bins are narrowest in the tails."""
    plain = np.flatnonzero(~classes.any(axis=1))
    order = plain[np.argsort(values[plain], kind="stable")]
    angles = np.arccos(1 - (2 * np.arange(len(order)) + 1) / max(len(order), 1))
    codes = np.unique((angles / np.pi * BINS).astype(int), return_inverse=True)[1]
    means = np.bincount(codes, values[order]) / np.bincount(codes)
    bins = (len(means) + classes @ np.arange(classes.shape[1])).astype(np.uint8)
    bins[order] = codes
    return means, bins


@compiled(nogil=True, boundscheck=True)
def _neighbourhoods(
    leaves: Array,
    starts: Array,
    bins: Array,
    shares: Array,
    means: Array,
    n_classes: int,
    levels: Array,
) -> tuple[Array, Array]:
    rows = leaves.shape[1]
    quantiles, found = np.zeros((rows, len(levels))), np.zeros((rows, 1 + n_classes))
    mass = np.zeros(len(means) + n_classes)
    for row in range(rows):
        total = 0.0
        for tree in range(len(leaves)):
            for entry in range(starts[leaves[tree, row]], starts[leaves[tree, row] + 1]):
                mass[bins[entry]] += shares[entry]
                total += shares[entry]
        plain = total
        for kind in range(n_classes):
            plain -= mass[len(means) + kind]
            found[row, 1 + kind] = mass[len(means) + kind] / (total + 1e-30)
            mass[len(means) + kind] = 0
        found[row, 0] = max(plain, 0.0) / (total + 1e-30)
        below, level = 0.0, 0
        for place in range(len(means)):
            below += mass[place]
            mass[place] = 0
            while level < len(levels) and below >= levels[level] * plain - 1e-9:
                quantiles[row, level] = means[place]
                level += 1
    return quantiles, found
