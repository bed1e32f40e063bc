"""What a new subject, a later date or an extrapolation costs, measured with a stand-in model.

Random folds never show such rows. So a quick model is made to hold out whole levels and the ends of
columns, and the error that this adds to its ordinary held-out error is charged to rows like them.
"""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from combiner.engine.folds import divide
from combiner.engine.surprises.domain import SIDES, Problem, Surprises
from combiner.kernels.quick_model import QuickModel
from combiner.kernels.significance import mean_and_error
from combiner.typing import Array

FEWEST_ROWS = 30
MAX_INPUTS = 150
STRONG_NUMBERS, SUBJECT_COLUMNS, DATE_COLUMNS = 8, 4, 3
FEWEST_LEVELS, FEWEST_NUMBERED_SUBJECTS = 4, 15
SUBJECT_RATIO = 1.5  # of the error on new levels to the ordinary one
# The share of a column that is kept for training, and the share after it that is tested.
NUMBER_CUTS = ((0.7, 0.3), (0.85, 0.15))
DATE_CUTS = ((0.4, 0.25), (0.55, 0.25), (0.7, 0.25), (0.85, 0.15))


class StandIn:
    """A quick model of the target, and its ordinary held-out errors."""

    def __init__(self, inputs: Array, y: Array, sources: Array) -> None:
        """`sources` gives the column that each input comes from, or -1."""
        centred = inputs - inputs.mean(axis=0)
        strength = np.abs(y @ centred) / (np.linalg.norm(centred, axis=0) + 1e-12)
        self.used = np.sort(np.argsort(-strength, kind="stable")[:MAX_INPUTS])
        self.inputs, self.y, self.model = inputs[:, self.used], y, QuickModel()
        self.sources = sources[self.used]
        self.errors = y - self.model.fit_predict(self.inputs, y)
        self.explained = strength[self.used] ** 2 / len(y)

    def importances(self, n_columns: int) -> Array:
        """Return what shuffling each column costs, plus a little for what it explains alone."""
        rows, found = self.inputs[:300], np.zeros(n_columns)
        before, order = self.model.predict(rows), np.random.default_rng(0).permutation(len(rows))
        for column in np.unique(self.sources[self.sources >= 0]):
            own = self.sources == column
            change = self.model.predict(np.where(own, rows[order], rows)) - before
            found[column] = np.mean(change**2) / 2 + 0.1 * self.explained[own].max()
        return found

    def added_squares(
        self, train: Array, test: Array, trend: float = 1.0, without: int | None = None
    ) -> Array:
        """Return how much more the test rows' squared errors are when only `train` is learnt.

        `trend` is the share of a straight line that the pool follows beyond the training range,
        and `without` is a column that the model does not get.
        """
        inputs = self.inputs * (self.sources != without)
        model, known, new = QuickModel(), inputs[train], inputs[test]
        model.fit_predict(known, self.y[train])
        level = model.predict(new.clip(known.min(axis=0), known.max(axis=0)))
        predicted = level + trend * (model.predict(new) - level)
        return np.asarray((self.y[test] - predicted) ** 2 - self.errors[test] ** 2)


class Rehearsal(BaseEstimator):
    """The standard deviation that each kind of novelty adds to a row's error.

    Parameters
    ----------
    power : float
        The error grows with this power of the distance beyond the training range.

    Attributes
    ----------
    new_level_ : ndarray of shape (columns,)
        What a new level adds, in the target's units.
    beyond_ : ndarray of shape (2, columns)
        What lying one range below, and one range above, the training range adds.
    subjects_ : list of int
        The columns whose new levels are much harder to predict than the known ones.
    """

    def __init__(self, power: float = 0.5) -> None:
        self.power = power

    def fit(
        self,
        stand_in: StandIn,
        cells: Array,
        kinds: Array,
        spans: Array,
        ranked: Array,
        *,
        unit: float,
        trend: float,
    ) -> Self:
        """Rehearse the `ranked` columns, which start with the most important."""
        self.new_level_, self.beyond_ = np.zeros(len(kinds)), np.zeros((2, len(kinds)))
        self.subjects_: list[int] = []
        if len(cells) < FEWEST_ROWS:
            return self
        numbers, dates = (
            [j for j in ranked if kinds[j] == kind and spans[j]] for kind in ("number", "date")
        )
        for column in [*numbers[:STRONG_NUMBERS], *dates[:DATE_COLUMNS]]:
            cuts = DATE_CUTS if kinds[column] == "date" else NUMBER_CUTS
            for side, sign in enumerate(SIDES[:, 0]):
                values = sign * cells[:, column] / spans[column]
                added = _beyond(stand_in, values, cuts, self.power, trend)
                self.beyond_[side, column] = unit * added
        for column in _may_name_subjects(cells, kinds, stand_in.y, ranked):
            # A new level tells nothing, but a new number still has its place among the others.
            without = column if kinds[column] == "category" else None
            added, is_subject = _new_levels(stand_in, cells[:, column], without)
            self.subjects_ += [column] * is_subject
            self.new_level_[column] = unit * added
        return self

    def added_by_subjects(self) -> dict[int, float]:
        """Return what a new level adds in each column that names subjects."""
        return {column: float(self.new_level_[column]) for column in self.subjects_}

    def added_errors(self, found: Surprises) -> tuple[Array, Array]:
        """Return what each row's new levels add, and what its place beyond the ranges adds.

        Columns that move together tell of one novelty, so each row takes its largest.
        """
        new = (self.new_level_ * (found.problems == Problem.NEW_LEVEL)).max(axis=1)
        rows, columns = np.nonzero(found.excess)
        excess, beyond = found.excess[rows, columns], np.zeros(len(new))
        sizes = self.beyond_[(excess > 0).astype(int), columns] * np.abs(excess) ** self.power
        np.maximum.at(beyond, rows, sizes)
        return new, beyond


def _beyond(
    stand_in: StandIn,
    values: Array,
    cuts: tuple[tuple[float, float], ...],
    power: float,
    trend: float,
) -> float:
    """Return c such that lying a distance d above the rest adds c * d^power to the error."""
    squares = distances = 0.0
    for kept, tested in cuts:
        edge, end = np.nanquantile(values, [kept, min(kept + tested, 1)], method="lower")
        if edge == np.nanmax(values):  # So many rows share the last value that they are the end.
            edge = values[values < edge].max(initial=-np.inf)
        train, test = values <= edge, (values > edge) & (values <= end)
        if train.sum() >= FEWEST_ROWS / 2 and test.any():
            squares += stand_in.added_squares(train, test, trend).sum()
            distances += np.sum((values[test] - edge) ** (2 * power))
    return float(np.sqrt(max(squares, 0) / distances)) if distances else 0.0


def _may_name_subjects(cells: Array, kinds: Array, y: Array, columns: Array) -> list[int]:
    """Return the columns of repeated levels or whole numbers that explain most of the target."""
    explained = {}
    for column in columns.tolist():
        values = cells[:, column]
        if kinds[column] == "date" or not np.array_equal(values, values.round(), equal_nan=True):
            continue
        levels, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
        # A count also repeats its values, but many of them come only once.
        is_numbering = len(levels) >= FEWEST_NUMBERED_SUBJECTS and np.mean(counts == 1) < 0.25
        is_named = kinds[column] == "category" and FEWEST_LEVELS <= len(levels) <= 0.8 * len(values)
        if is_numbering or is_named:
            within = y - (np.bincount(codes, y) / counts)[codes]
            explained[column] = y.var() - within @ within / (len(y) - len(levels))
    return sorted(explained, key=lambda column: -explained[column])[:SUBJECT_COLUMNS]


def _new_levels(stand_in: StandIn, values: Array, without: int | None) -> tuple[float, bool]:
    """Return the error that a level never learnt adds, and whether that is large and sure."""
    parts, squares = divide(values, 4, seed=0), np.zeros(len(values))
    for part in np.unique(parts):
        if np.sum(parts != part) > 1:
            squares[parts == part] = stand_in.added_squares(
                parts != part, parts == part, without=without
            )
    # Absolute errors keep a few wild rows from deciding it.
    ordinary = np.abs(stand_in.errors)
    mean, error, _ = mean_and_error(np.sqrt(squares + ordinary**2) - ordinary, values)
    is_subject = mean > max((SUBJECT_RATIO - 1) * ordinary.mean(), 2 * error)
    return float(np.sqrt(max(squares.mean(), 0))), bool(is_subject)
