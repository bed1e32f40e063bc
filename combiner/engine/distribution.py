"""Where each row's target is expected to lie. Intervals, quantiles and chances are its views."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr

from combiner.engine.shape import Shape
from combiner.engine.support import Support
from combiner.kernels.ranks import conformal_rank, rows_needed, warn_too_few
from combiner.typing import Array


def level_grid(count: int, reach: float) -> tuple[Array, Array]:
    """Return levels that stand in for a distribution, and the chance of lying nearest to each."""
    normal = np.linspace(-reach, reach, count)
    return ndtr(normal), np.diff(ndtr((normal[1:] + normal[:-1]) / 2), prepend=0, append=1)


_LEVELS, _CHANCES = level_grid(16, 2.6)


@dataclass
class Distribution:
    """A split conformal predictive system (Vovk, Shen, Manokhin and Xie 2019).

    A target's score is its level under the row's shape. The scores of other rows say which levels
    to read, so the shape may be wrong and the answers still hold on average.

    Attributes
    ----------
    ends : ndarray
        Those scores, as `nested_ends` arranges them.
    """

    centre: Array
    shape: Shape
    ends: Array
    support: Support

    def interval(self, confidence_level: float) -> Array:
        """Return lower and upper bounds, of shape (rows, 2)."""
        count = len(self.ends) // 2
        rank = conformal_rank(count, confidence_level)
        if rank > count:
            warn_too_few(count, confidence_level)
        return self._at_ranks(np.array([-rank, rank]))

    def quantiles(self, levels: Array) -> Array:
        """Return shape (rows, levels). Each is an end of the interval that leaves its tail out."""
        count, covered = len(self.ends) // 2, np.abs(2 * levels - 1).round(13).tolist()
        ranks = np.array([conformal_rank(count, level) if level else 0 for level in covered])
        if ranks.max() > count:
            warnings.warn(
                f"The answer is unbounded: the level {levels[ranks.argmax()]:g} needs at least "
                f"{rows_needed(max(covered))} calibration rows, and there are {count}. "
                "Add rows or ask for levels nearer 0.5.",
                stacklevel=4,
            )
        return self._at_ranks(np.where(levels < 0.5, -ranks, ranks))

    def cdf(self, y: Array) -> Array:
        """Return the chance that each row's target is at most y."""
        top = self.support.cell(y)[1]
        # A lower quantile is moved down past any rounding, and must still count as reached.
        finite = np.where(np.isinf(top), self.centre, top)
        room = 2 * self.shape.rounding(self.centre, (finite - self.centre)[:, None])[:, 0]
        scores = self.shape.level(self.centre, finite + room)
        chances = (np.searchsorted(self.ends, scores + 2e-15) + 1) / (len(self.ends) + 2)
        return np.where(np.isinf(top), top > 0, chances)

    def scores(self, y: Array) -> Array:
        """Return the targets' levels. One with a chance of its own gets a level drawn from it."""
        start, stop = self.support.cell(y)
        low = self.shape.level(self.centre, start, inclusive=False)
        high = self.shape.level(self.centre, stop)
        # Fixed draws would tie a row's draw to its position, and so break the guarantee.
        seed = np.unique(y, return_inverse=True)[1][:100]
        return np.asarray(low + np.random.default_rng(seed).random(len(y)) * (high - low))

    def mean_distances(self, points: list[Array]) -> Array:
        """Return the target's mean distance from each array of points, by the shape alone."""
        targets = self.at(_LEVELS)
        return np.array([np.abs(targets - point[:, None]) @ _CHANCES for point in points])

    def at(self, scores: Array, outward: Any = 0) -> Array:
        """Return the targets that have these scores, of shape (rows, scores)."""
        return self.support.nearest(self.shape.quantiles(self.centre, scores, outward))

    def _at_ranks(self, ranks: Array) -> Array:
        """Return the upper end of the interval of each rank, or the lower for a negative one."""
        count, sides = len(self.ends) // 2, np.sign(ranks)
        places = (count + ranks - (ranks > 0)).clip(0, len(self.ends) - 1)
        ends = self.ends[places] if count else np.full(len(ranks), 0.5)
        values = self.at(ends, sides)
        is_open = np.abs(ranks) > count
        values[:, is_open] = np.where(sides < 0, self.support.low, self.support.high)[is_open]
        return values


def check_levels(levels: Any) -> Array:
    """Return the levels of some quantiles as an array, or refuse them."""
    values = np.atleast_1d(np.asarray(levels))
    is_numbers = values.ndim == 1 and len(values) and values.dtype.kind in "fiu"
    if not (is_numbers and np.all((values > 1e-12) & (values < 1 - 1e-12))):
        raise ValueError(
            "levels must be numbers strictly between 0 and 1, such as [0.1, 0.5, 0.9]; "
            f"got {levels!r}."
        )
    return np.asarray(values.astype(str), dtype=float)  # 0.1 in single precision is still 0.1
