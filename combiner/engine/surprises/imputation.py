"""Multiple imputation: an unknown cell is drawn from what the row's other cells suggest."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from combiner.kernels.quick_model import QuickModel
from combiner.typing import Array

MAX_MODELS = 100  # Less important columns are drawn without regard to the row.
MAX_FORESTS = 12
MAX_INPUTS = 40
LEAVES = (1, 8)  # for a column that the others settle, and for one that they only hint at
ROWS_PER_BIN, MAX_BINS = 60, 16
BLUR = 0.2  # of the residuals' standard deviation
FEW_VALUES = 30
PRIOR_ROWS = 5


class Conditional:
    """One column given the others: a prediction, plus the residuals of rows predicted alike.

    Training rows are binned by their held-out predictions, and each bin keeps the means of equal
    slices of its sorted residuals. A draw then takes the nearest value that the column can hold.
    """

    def __init__(
        self,
        scores: Array,
        column: int,
        values: Array,
        inputs: Array,
        *,
        forest: bool,
        draws: int,
        is_number: bool,
    ) -> None:
        known = ~np.isnan(values)
        scores, values, target = scores[known], values[known], scores[known, column]
        self.inputs, self.model = inputs, QuickModel()
        means = self.model.fit_predict(scores[:, inputs], target, forest=forest, leaves=LEAVES)
        # A held-out prediction leans slightly away from its own row. Among rows that are otherwise
        # predicted alike that would sort them by their values, so smaller differences are blurred.
        blur = BLUR * np.std(target - means)
        keys = means + np.random.default_rng(0).normal(0, blur, len(means))
        count = min(len(values) // ROWS_PER_BIN, MAX_BINS) if means.std() > blur else 1
        bins = np.array_split(np.argsort(keys, kind="stable"), max(count, 1))
        self.cuts = np.array([keys[rows[0]] for rows in bins[1:]])
        self.residuals = np.array([_slices((target - means)[rows], draws) for rows in bins])
        self.marginal = _slices(target, draws)
        self.grid, first = np.unique(target, return_index=True)
        self.values = values[first]
        self.is_measured = is_number and len(first) > FEW_VALUES
        if self.is_measured:  # Its scores are its values on another scale, so the ends tell all.
            self.grid, self.values = self.grid[[0, -1]], self.values[[0, -1]]

    def draw(self, scores: Array, rows: Array, ranks: Array) -> Array:
        """Return the conditional draw of each rank, for these rows of the scores."""
        means = self.model.predict(scores[np.ix_(rows, self.inputs)])
        return self._value(means + self.residuals[np.searchsorted(self.cuts, means), ranks])

    def draw_alone(self, ranks: Array) -> Array:
        """Return the draws of these ranks, whatever the other cells hold."""
        return self._value(self.marginal[ranks])

    def _value(self, scores: Array) -> Array:
        if self.is_measured:
            return np.asarray(np.interp(scores, self.grid, self.values))
        return np.asarray(
            self.values[np.searchsorted((self.grid[1:] + self.grid[:-1]) / 2, scores)]
        )


class Imputer(BaseEstimator):
    """Draws unknown cells. A row's draws are fixed, and do not depend on any other row.

    Parameters
    ----------
    draws : int
        How many times a row with an unknown cell is predicted.
    """

    def __init__(self, draws: int = 16) -> None:
        self.draws = draws

    def fit(
        self, cells: Array, given: Array, y: Array, levels: dict[int, int], ranked: Array
    ) -> Self:
        """Learn each column from the others, and from the predictions that stand in the table.

        `levels` gives each category's number of levels, and `ranked` lists the columns from the
        most important one down.
        """
        # A category enters as its levels' shrunk mean targets.
        self.level_scores_ = {j: _level_means(cells[:, j], y, count) for j, count in levels.items()}
        numbers = self._numbers(cells, given)
        self.centre_ = np.ma.masked_invalid(numbers).mean(axis=0).filled(0)
        filled = np.where(np.isfinite(numbers), numbers, self.centre_)
        self.limits_, spread = (filled.min(axis=0), filled.max(axis=0)), filled.std(axis=0)
        self.scale_ = np.where(spread > 0, spread, 1)
        scores = self._scores(numbers, slice(None))
        random = np.random.default_rng(0)
        self.conditionals_: dict[int, Conditional] = {}
        self.ranks_ = np.array([random.permutation(self.draws) for _ in range(cells.shape[1])])
        for place, column in enumerate(ranked.tolist()):
            if np.isnan(cells[:, column]).all():
                continue
            likeness = np.abs(scores[:, column] @ scores) if place < MAX_MODELS else np.zeros(0)
            inputs = np.setdiff1d(np.argsort(-likeness)[: MAX_INPUTS + 1], [column])
            forest = place < MAX_FORESTS and len(inputs) > 0
            self.conditionals_[column] = Conditional(
                scores,
                column,
                cells[:, column],
                inputs,
                forest=forest,
                draws=self.draws,
                is_number=column not in levels,
            )
        return self

    def draw(self, cells: Array, given: Array, unknown: Array) -> Array:
        """Return `draws` copies of each row, one after another, with the unknown cells drawn.

        `unknown` is as in `Surprises`.
        """
        cells, given, unknown = (np.repeat(a, self.draws, axis=0) for a in (cells, given, unknown))
        draw_of_row = np.arange(len(cells)) % self.draws
        unknown = unknown * self.draws > draw_of_row[:, None]
        cells[unknown] = np.nan
        scores = self._scores(self._numbers(cells, given), slice(None))
        columns = [j for j in self.conditionals_ if unknown[:, j].any()]
        several = unknown.sum(axis=1) > 1
        for column in columns:  # Cells that are unknown together start from their own spread.
            rows = np.flatnonzero(unknown[:, column] & several)
            ranks = self.ranks_[column - 1, draw_of_row[rows]]
            self._put(cells, scores, rows, column, self.conditionals_[column].draw_alone(ranks))
        for column in columns:
            rows = np.flatnonzero(unknown[:, column])
            values = self.conditionals_[column].draw(
                scores, rows, self.ranks_[column, draw_of_row[rows]]
            )
            self._put(cells, scores, rows, column, values)
        return cells

    def _put(self, cells: Array, scores: Array, rows: Array, column: int, values: Array) -> None:
        cells[rows, column] = values
        scores[rows, column] = self._scores(self._as_number(values, column), column)

    def _numbers(self, cells: Array, given: Array) -> Array:
        numbers = np.hstack([cells, given])
        for column in self.level_scores_:
            numbers[:, column] = self._as_number(cells[:, column], column)
        return numbers

    def _as_number(self, values: Array, column: int) -> Array:
        if column not in self.level_scores_:
            return values
        means = np.append(self.level_scores_[column], np.nan)
        return np.asarray(means[np.nan_to_num(values, nan=-1).astype(int)])

    def _scores(self, numbers: Array, columns: int | slice) -> Array:
        held = numbers.clip(self.limits_[0][columns], self.limits_[1][columns])
        return np.asarray(np.nan_to_num((held - self.centre_[columns]) / self.scale_[columns]))


def _slices(values: Array, count: int) -> Array:
    """Return the means of equal slices. Unlike quantiles, they keep the mean and the tails."""
    return np.asarray(np.repeat(np.sort(values), count).reshape(count, -1).mean(axis=1))


def _level_means(codes: Array, y: Array, count: int) -> Array:
    known = codes >= 0
    levels = codes[known].astype(int)
    sums = np.bincount(levels, (y - y.mean())[known], count)
    means = sums / (np.bincount(levels, minlength=count) + PRIOR_ROWS)
    return np.asarray(means + 1e-9 * np.arange(count))  # No two levels may share a score.
