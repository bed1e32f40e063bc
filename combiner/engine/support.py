"""The values that a target can take: its ends, and the steps between them."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from combiner.typing import Array

# Ends that need no pile of targets on them, with how near the nearest target must come, as a share
# of the way from the mean. 1 and 100 count only for targets that also stay above 0.
NEAR_ZERO, NEAR_WHOLE = 0.25, 0.05
PILE_ROWS, PILE_SHARE = 5, 0.01
# An end is pressed if the members' errors would have carried this many targets past it.
CROSSINGS = 3
# Targets move in steps if each value has this many rows on average, and errors can span a step.
ROWS_A_VALUE, ERROR_IN_STEPS = 3, 0.1


@dataclass(frozen=True)
class Support:
    """By default, any number.

    Attributes
    ----------
    low, high : float
    step : float
        Every target is a multiple of it, unless it is 0.
    is_given : bool
        The ends are the user's, and not inferred.
    """

    low: float = -np.inf
    high: float = np.inf
    step: float = 0.0
    is_given: bool = False

    @classmethod
    def of(cls, bounds: Any) -> Self:
        """Return the ends that `Combiner`'s parameter gives. "auto" and None give none."""
        if bounds is None or (isinstance(bounds, str) and bounds == "auto"):
            return cls()
        ends = list(bounds) if isinstance(bounds, tuple | list | np.ndarray) else []
        if len(ends) != 2 or not all(end is None or isinstance(end, Real) for end in ends):
            raise ValueError(
                f"bounds must be 'auto', None or (low, high), such as (0, None); got {bounds!r}."
            )
        low, high = (
            float(open_end if end is None else end)
            for end, open_end in zip(ends, (-np.inf, np.inf), strict=True)
        )
        if not low < high:
            raise ValueError(f"The low bound must lie below the high one; got {bounds!r}.")
        return cls(low, high, is_given=True)

    def inferred(self, y: Array, predictions: Array, residuals: Array) -> Self:
        """Return it with what all targets `y` and some held-out predictions show."""
        values, sizes = np.unique(y), np.sort(np.abs(residuals))
        if len(values) < 2:
            return self
        support = replace(self, step=_step(values, len(y), sizes.mean()))
        if self.is_given:
            return support
        whole = [(1.0, NEAR_WHOLE), (100.0, NEAR_WHOLE)] if values[0] >= 0 else []
        low = _low_end(y, predictions, sizes, [(0.0, NEAR_ZERO)])
        mirrored = [(0.0, NEAR_ZERO), *((-end, near) for end, near in whole)]
        return replace(support, low=low, high=0.0 - _low_end(-y, -predictions, sizes, mirrored))

    def check(self, y: Array, labels: Any = None) -> None:
        """Refuse a target beyond the user's ends, naming its row."""
        outside = np.flatnonzero((y < self.low) | (y > self.high))
        if self.is_given and len(outside):
            first = outside[0]
            raise ValueError(
                f"The target {y[first]:g} in row {first if labels is None else labels[first]} lies "
                f"outside the bounds {self.low:g} to {self.high:g}, as {len(outside):,} row(s) do "
                "in all. Correct them, or widen the bounds."
            )

    def admitting(self, y: Array) -> Self:
        """Return it without whatever these targets disprove."""
        return replace(
            self,
            low=self.low if y.min() >= self.low else -np.inf,
            high=self.high if y.max() <= self.high else np.inf,
            step=self.step if np.array_equal(_rounded(y, self.step), y) else 0.0,
        )

    def nearest(self, values: Array) -> Array:
        """Return the nearest possible target to each value."""
        return np.asarray(_rounded(values, self.step).clip(self.low, self.high))

    def cell(self, y: Array) -> tuple[Array, Array]:
        """Return the ends of the values whose `nearest` is the greatest possible one up to y."""
        if self.step:
            steps = np.floor(y / self.step + 1e-9)
            start, stop = (steps - 0.5) * self.step, (steps + 0.5) * self.step
        else:
            start = stop = y
        stop = np.where(y >= self.high, np.inf, np.where(y < self.low, -np.inf, stop))
        return np.where(y <= self.low, -np.inf, start), stop


def _rounded(values: Array, step: float) -> Array:
    if not step:
        return values
    # Dividing by 10 gives exactly the number 0.3, which multiplying by 0.1 does not.
    parts = round(1 / step)
    return (np.round(values * parts) / parts if step < 1 else np.round(values / step) * step) + 0.0


def _step(values: Array, rows: int, mean_error: float) -> float:
    gap = float(np.diff(values).min())
    if rows < ROWS_A_VALUE * len(values) or not 1e-6 < gap <= mean_error / ERROR_IN_STEPS:
        return 0.0
    step = 1 / round(1 / gap) if gap < 1 else gap
    return step if np.array_equal(_rounded(values, step), values) else 0.0


def _low_end(
    y: Array, predictions: Array, sizes: Array, natural: list[tuple[float, float]]
) -> float:
    """Return the end that the targets press against from above, or minus infinity."""

    def crossings(end: float) -> float:
        """Count the targets that would lie below it, if any row could have any error or sign."""
        room = predictions - end
        larger = 1 - np.searchsorted(sizes, np.abs(room), "right") / len(sizes)
        return float(np.where(room >= 0, larger / 2, 1 - larger / 2).mean() * len(y))

    least, second = np.unique(y)[:2]
    pile = int(np.sum(y == least))
    # A pile says nothing unless errors reach the next value that rounding could have given.
    if (
        pile >= max(PILE_ROWS, PILE_SHARE * len(y))
        and crossings(1.5 * least - second / 2) >= CROSSINGS
    ):
        return float(least)
    for end, near in natural:
        is_near = 0 <= least - end <= near * (y.mean() - end)
        if is_near and crossings(end) + pile * (least == end) >= CROSSINGS:
            return end
    return -np.inf
