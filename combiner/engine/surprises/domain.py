"""What the training rows held in each column, and which cells of a new table are unlike that."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from combiner.typing import Array

SIDES = np.array([-1.0, 1.0])[:, None]  # arrays with a row for each side hold the low one first
# The members can have learnt what a gap or a rare level means only from at least so many rows.
FEWEST_EXAMPLES = 8
COMMON_GAPS = 0.05  # of a small table's rows, which is also enough
FAR_RANGES = 3
FAR_RANGES_OF_DATES = 30
# A tail's limits are where its chance has fallen by these factors from the last training value.
OUTSIDE_ODDS, FAR_ODDS = 5, 30
LIGHTEST_TAIL = 0.02
SAMPLE_ROWS = 1000


class Problem(IntEnum):
    NONE = 0
    BLANK = 1
    NEW_LEVEL = 2
    FAR = 3
    OUTSIDE = 4
    LATER = 5


@dataclass
class Surprises:
    """The cells of some rows, against the domain. Each array has the shape (rows, columns).

    Attributes
    ----------
    problems : ndarray of Problem
    chances : ndarray
        Where there is a problem, how likely a row like the training rows is to show it.
    unknown : ndarray
        The share of a row's draws that replace the cell. It is 1 where the cell tells the members
        nothing, and a half for a number so far out that it may be a slip or real.
    excess : ndarray
        How far a known value lies above the training range or, if negative, below it, in ranges.
    """

    problems: Array
    chances: Array
    unknown: Array
    excess: Array

    def take(self, rows: Array) -> Self:
        return type(self)(*(array[rows] for array in vars(self).values()))


class Domain(BaseEstimator):
    """Each feature's range, tails, gaps and levels. It reads the cells that `Schema` gives.

    Parameters
    ----------
    sentinels : tuple of float
        Numbers that people type for a gap. They are unknown wherever they are outside the range.

    Attributes
    ----------
    sample_ : ndarray
        Some of the training rows' cells, to compare later tables with.
    subjects_ : dict
        The known values of each column of whole numbers that turned out to name subjects.
    routine_ : ndarray of bool
        The columns in which most held-out rows were already new to their fold, as under groups
        or folds that run forward. The held-out errors allow for that, so it is no surprise.
    """

    def __init__(
        self, sentinels: tuple[float, ...] = (-99, -999, -9999, -99999, 999, 9999, 99999, 999999)
    ) -> None:
        self.sentinels = sentinels

    def fit(self, cells: Array, kinds: list[str]) -> Self:
        self.n_rows_, self.kinds_ = len(cells), np.array(kinds, dtype="U8")
        self.gap_counts_ = np.isnan(cells).sum(axis=0)
        columns = [column[~np.isnan(column)] for column in cells.T]
        tails = np.array([_tails(column) for column in columns]).reshape(-1, 7).T
        self.median_, self.edges_, self.central_, self.tails_ = tails[0], *np.split(tails[1:], 3)
        self.lone_counts_ = np.array(
            [_lone_rows(c) if k == "category" else 0 for c, k in zip(columns, kinds, strict=True)],
            dtype=int,
        )
        self.learnt_gaps_ = self.gap_counts_ >= min(FEWEST_EXAMPLES, COMMON_GAPS * len(cells))
        self.learnt_rarity_ = self.lone_counts_ >= FEWEST_EXAMPLES
        self.subjects_: dict[int, Array] = {}
        self.routine_ = np.zeros(len(kinds), dtype=bool)
        self.sample_ = cells[:: 1 + len(cells) // SAMPLE_ROWS].copy()
        self._fit_limits()
        return self

    def _fit_limits(self) -> None:
        is_date, span = self.kinds_ == "date", self.edges_[1] - self.edges_[0]
        reach = np.abs(self.edges_ - self.median_)
        margin = reach * (OUTSIDE_ODDS**self.tails_ - 1)
        self.outside_ = self.edges_ + SIDES * np.where(is_date, 0, margin)
        # The short side of a skewed column is not judged by the length of its long side.
        width = np.where(reach > 0, np.minimum(4 * reach, span), span)
        suspect = np.where(is_date, FAR_RANGES_OF_DATES * span, FAR_RANGES * width)
        far = np.maximum(1.5 * suspect, reach * (FAR_ODDS**self.tails_ - 1))
        self.suspect_, self.far_ = self.edges_ + SIDES * suspect, self.edges_ + SIDES * far

    def inspect(self, cells: Array) -> Surprises | None:
        """Return the surprises, or None if every cell is within what training held."""
        low, high = self.edges_
        inside = (cells >= low) & (cells <= high)
        for column, known in self.subjects_.items():
            inside[:, column] = np.isin(cells[:, column], known)
        if inside.all():
            return None
        found = Surprises(*(np.zeros(cells.shape, kind) for kind in (np.int8, float, float, float)))
        rows, columns = np.nonzero(~inside)
        judged = self._judge(cells[rows, columns], columns)
        for array, values in zip(vars(found).values(), judged, strict=True):
            array[rows, columns] = values
        return found

    def count_off_centre(self, cells: Array) -> Array:
        """Count, for each column of numbers, the rows outside the middle 98% of training."""
        low, high = self.central_
        counts = np.count_nonzero((cells < low) | (cells > high), axis=0)
        return np.asarray(counts * (self.kinds_ == "number") * ~self.routine_)

    def _judge(self, values: Array, columns: Array) -> tuple[Array, Array, Array, Array]:
        """Return the fields of `Surprises` for cells that are not within their columns' ranges."""
        kinds, median = self.kinds_[columns], self.median_[columns]
        side = (values > median).astype(int)
        sign, edge = SIDES[side, 0], self.edges_[side, columns]
        is_blank, is_routine = np.isnan(values), self.routine_[columns]
        is_new = ~is_blank & ((kinds == "category") | np.isin(columns, list(self.subjects_)))
        is_outside = ~is_new & (sign * values > sign * self.outside_[side, columns])
        is_sentinel = np.isin(values, self.sentinels) & (is_outside | (values * edge < 0))
        is_far = ~is_new & (
            is_sentinel | (sign * values > sign * self.far_[side, columns]) & ~is_routine
        )
        is_later = is_outside & (kinds == "date") & (side == 1)

        problems = np.select(
            [
                is_blank & (self.gap_counts_[columns] == 0),
                is_far,
                is_routine,
                is_new,
                is_later,
                is_outside,
            ],
            [
                Problem.BLANK,
                Problem.FAR,
                Problem.NONE,
                Problem.NEW_LEVEL,
                Problem.LATER,
                Problem.OUTSIDE,
            ],
        )
        unknown = is_far | (is_blank & ~self.learnt_gaps_[columns])
        unknown |= is_new & ~is_routine & ~self.learnt_rarity_[columns]
        is_suspect = ~is_new & ~is_routine & (sign * values > sign * self.suspect_[side, columns])
        with np.errstate(all="ignore"):
            span = self.edges_[1, columns] - self.edges_[0, columns]
            excess = np.where(is_blank | is_new | is_far | is_routine, 0, (values - edge) / span)
            ranges = np.abs(values - edge) / span
            # Each is the chance times the number of training rows. Levels follow Good and Turing,
            # dates lie evenly, and numbers have Pareto's tail, or a heavy one if that is more.
            pareto = ((edge - median) / (values - median)) ** (1 / self.tails_[side, columns])
            odds = np.select(
                [is_blank | is_sentinel, is_new, span == 0, is_far, kinds == "date"],
                [0, self.lone_counts_[columns], 1, 0, np.exp(-self.n_rows_ * ranges)],
                np.fmax(pareto, (1 + 10 * ranges) ** -3),
            )
        return (
            problems,
            odds / self.n_rows_,
            np.maximum(unknown, is_suspect / 2),
            np.nan_to_num(excess),
        )


def _tails(values: Array) -> list[float]:
    """Return the median, and for each side the last value, the percentile and the tail index."""
    if not len(values):
        return [0.0] * 5 + [LIGHTEST_TAIL] * 2
    median, *ends = np.quantile(values, [0.5, 0, 1, 0.01, 0.99])
    return [median, *ends, _tail_index(median - values), _tail_index(values - median)]


def _tail_index(distances: Array) -> float:
    """Return Hill's estimate, from the largest distinct distances. It is 1 / Pareto's exponent."""
    largest = np.unique(distances[distances > 0])[-1 - max(5, int(len(distances) ** 0.5)) :]
    if len(largest) < 2:
        return LIGHTEST_TAIL
    # Ties count as often as they come, so that a column of few values has a light tail.
    logs = np.log(np.sort(distances[distances >= largest[0]])[-len(largest) :])
    return float(np.clip(np.mean(logs[1:] - logs[0]), LIGHTEST_TAIL, 1))


def _lone_rows(codes: Array) -> int:
    return int(np.sum(np.unique(codes, return_counts=True)[1] == 1))
