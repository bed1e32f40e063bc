"""From the lines of a batch to p-values and sets, for absolute or for signed residuals."""

import numpy as np
from numpy.typing import ArrayLike

from combiner.conformal.ridge.batches import Batch
from combiner.conformal.ridge.bounds import SIDES, blocks
from combiner.conformal.ridge.solution import ROUNDING
from combiner.conformal.ridge.sweep import kept_intervals, sweep
from combiner.kernels import ranks
from combiner.kernels.ranks import hull
from combiner.typing import Array


class Scoring:
    """One batch of queries, with its ties weighted by `tau`."""

    def __init__(self, batch: Batch, two_tailed: bool, tau: ArrayLike | None) -> None:
        self.batch, self.two_tailed = batch, two_tailed
        self.prediction, self.growth = batch.queries.prediction, 1 + batch.queries.leverage
        self.tolerance = batch.solution.tolerance
        upper = ranks.tie_weights(tau, len(self.growth))
        # With tau and 1 - tau the two tails' p-values sum to 1, so twice the smaller is uniform.
        self.weights = np.array([1 - upper if two_tailed and tau is not None else upper, upper])

    def p_values(self, y: Array) -> Array:
        own = (y - self.prediction) / self.growth
        tolerance = self.tolerance / self.growth + ROUNDING * np.abs(own)
        counts = np.empty((2, len(y)))
        for part in blocks(len(y), len(self.batch.solution.targets)):
            (a, b), t = self.batch.lines(part), own[part, None]
            scores = (a - b * t, t) if self.two_tailed else (np.abs(a - b * t), np.abs(t))
            counts[:, part] = ranks.count_ranks(*scores, tolerance[part, None])
        return self._p(counts[0], counts[1], self.batch.n_rows, self.weights)

    def sets(self, confidence_level: float) -> tuple[Array, dict[int, Array]]:
        """Return all hulls, and by position the sets that needed a sweep."""
        tails = 1 + self.two_tailed
        needed = ranks.counts_needed(self.batch.n_rows, confidence_level, self.weights, tails)
        reach = self.batch.ends(needed, self.two_tailed) * self.growth
        # The tolerance keeps a target that ties with a training row inside, whatever the rounding.
        bounds = self.prediction[:, None] + SIDES * (reach.T + self.tolerance)
        # Whether a set of no width is a point or empty hangs on the ties, which the sweep counts.
        (unsettled,) = (~(reach[0] + reach[1] > self.tolerance)).nonzero()
        swept = {row: self._swept_set(row, confidence_level) for row in unsettled}
        for row, pieces in swept.items():
            bounds[row] = hull(pieces)
        return bounds, swept

    def _swept_set(self, row: int, confidence_level: float) -> Array:
        a, b = self.batch.lines(slice(row, row + 1))
        known, growth = ~np.isnan(a), self.growth[row]
        cuts, greater, less = sweep(a[known], b[known], self.two_tailed, self.tolerance / growth)
        p = self._p(greater, known.sum() - greater - less, known.sum(), self.weights[:, row])
        pieces = kept_intervals(cuts, ranks.conforms(p, confidence_level))
        return np.asarray(self.prediction[row] + growth * pieces + SIDES * self.tolerance)

    def _p(self, greater: Array, equal: Array, n_rows: int | Array, weights: Array) -> Array:
        upper = ranks.p_from_counts(greater, equal, n_rows, weights[1])
        if not self.two_tailed:
            return upper
        lower = ranks.p_from_counts(n_rows - greater - equal, equal, n_rows, weights[0])
        return np.asarray(np.minimum(2 * np.minimum(lower, upper), 1))
