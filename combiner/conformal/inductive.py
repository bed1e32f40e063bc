"""`InductiveConformalRegressor`."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from combiner.abilities import MeasureAbilities
from combiner.conformal.bags import check_fits
from combiner.conformal.base import MeasuredRegressor
from combiner.conformal.calibration import CalibrationScores, split_rows
from combiner.conformal.measures import Measure, checked_scores
from combiner.conformal.search import candidate_grid, hulls, search_sets, trials_per_row
from combiner.engine.inputs import check_columns, check_per_row, check_target
from combiner.kernels import ranks
from combiner.rows import take_rows
from combiner.typing import Array, Table


class InductiveConformalRegressor(MeasuredRegressor):
    """Give any regressor intervals, from its errors on calibration rows that it did not see.

    The model is fitted only once, so this is the quick choice where there are rows to spare.

    Parameters
    ----------
    estimator : name or model, default=None
        Anything that can be a member of `Combiner`. None is "ridge". Wrap a fitted model in
        `FrozenEstimator`, and give only rows that it has not seen.
    reliability : name or reliability estimator, default=None
        Its score scales each residual, and so each width. None gives one width for all rows.
    offset : float or "auto", default="auto"
        What is added to the reliability score, in units of its median, so that no scale is zero.
        "auto" fits it, and whether to take the score's root, on the training rows.
    distance : callable, default=None
        A function `distance(y, prediction)` of arrays. None is the absolute difference.
    refit : bool, default=False
        Whether to score a row by a model refitted with that row included. Ridge has a closed form.
    measure : object, default=None
        In place of all the above: anything with `fit`, `predict` and `nonconformity`.
    calibration_size : float, default=0.25
        The share of rows that `fit` holds out; use 0 if `conformalize` follows. Where there is
        nothing to train, all rows calibrate.
    cv : int or splitter, default=5
        The folds of the training rows from which `reliability` learns.
    grid, max_fits
        As in `FullConformalRegressor`, for scores whose sets have no closed form.
    random_state : int, RandomState or None, default=None
        The seed of the split, the folds and any unseeded model.

    Attributes
    ----------
    measure_ : object
        The fitted measure.

    Notes
    -----
    With `groups`, one label for each row, every group is calibrated on its own rows and has its
    own guarantee. `tau`, one uniform draw for each row, gives the smoothed form.

    Examples
    --------
    On simulated data, let each interval's width follow the model's errors on nearby rows.

    >>> from sklearn.datasets import make_friedman1
    >>> from combiner.conformal import InductiveConformalRegressor
    >>> X, y = make_friedman1(205, random_state=0)
    >>> model = InductiveConformalRegressor("ridge", reliability="local_error", random_state=0)
    >>> model.fit(X[:200], y[:200]).predict_interval(X[200:], confidence_level=0.9).shape
    (5, 2)
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        reliability: Any = None,
        offset: float | str = "auto",
        distance: Callable[[Array, Array], Array] | None = None,
        refit: bool = False,
        measure: Measure | None = None,
        calibration_size: float = 0.25,
        cv: Any = 5,
        grid: int | ArrayLike = 41,
        max_fits: int = 100_000,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.reliability = reliability
        self.offset = offset
        self.distance = distance
        self.refit = refit
        self.measure = measure
        self.calibration_size = calibration_size
        self.cv = cv
        self.grid = grid
        self.max_fits = max_fits
        self.random_state = random_state

    def fit(self, X: Table, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Split the rows at random, train on one part and calibrate on the other."""
        X = check_columns(self, X, reset=True)
        targets, labels = check_target(y, len(X)), _check_groups(groups, len(X))
        random = check_random_state(self.random_state)
        measure = self._new_measure(random)
        train, held_out = split_rows(len(X), self.calibration_size, random)
        measure.fit(take_rows(X, train), targets[train])
        self.measure_, self.calibration_ = measure, CalibrationScores()
        self.targets_range_ = float(np.ptp(targets))
        if not MeasureAbilities.of(measure).learns:
            held_out = np.arange(len(X))
        if len(held_out):
            scores = checked_scores(measure, take_rows(X, held_out), targets[held_out])
            self.calibration_.add(scores, None if labels is None else labels[held_out])
        return self

    def conformalize(self, X: Table, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Replace the calibration rows with these, which the model must not have seen."""
        scores, calibration = self._scores(X, y), CalibrationScores()
        calibration.add(scores, _check_groups(groups, len(scores)))
        self.calibration_ = calibration
        return self

    def partial_fit(self, X: Table, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Add rows to the calibration rows, leaving the model as it is."""
        if not hasattr(self, "measure_"):
            return self.fit(X, y, groups)
        scores = self._scores(X, y)
        self.calibration_.add(scores, _check_groups(groups, len(scores)))
        return self

    def p_value(
        self,
        X: Table,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        tau: ArrayLike | None = None,
    ) -> Array:
        """Return the p-value of each row's candidate target, of shape (rows,)."""
        scores = self._scores(X, y)
        weights, labels = ranks.tie_weights(tau, len(scores)), _check_groups(groups, len(scores))
        return self.calibration_.p_values(scores, weights, labels)

    def predict_interval(
        self,
        X: Table,
        confidence_level: float = 0.9,
        *,
        groups: ArrayLike | None = None,
        tau: ArrayLike | None = None,
    ) -> Array:
        """Return lower and upper bounds, of shape (rows, 2); NaN for an empty smoothed set."""
        table = check_columns(self, X, reset=False)
        weights, labels = ranks.tie_weights(tau, len(table)), _check_groups(groups, len(table))
        limits = self.calibration_.limits(confidence_level, weights, labels)
        can = MeasureAbilities.of(self.measure_)
        if can.has_closed_form:
            prediction, scale = self.measure_.locate(table)
            reach = limits * scale
            # A target whose score ties with the limit stays inside, whatever the rounding.
            reach += 2 * np.finfo(float).eps * (reach + np.abs(prediction))
            return np.column_stack([prediction - reach, prediction + reach])

        def p_values(rows: Array, targets: Array) -> Array:
            scores = checked_scores(self.measure_, take_rows(table, rows), targets)
            group = None if labels is None else labels[rows]
            return self.calibration_.p_values(scores, weights[rows], group)

        prediction = self.predict(X)
        candidates = candidate_grid(self.grid, prediction, self.targets_range_)
        if can.refit:
            check_fits(len(table) * trials_per_row(candidates), self.max_fits)
        sets = search_sets(p_values, candidates, confidence_level, warn=np.isfinite(limits))
        return hulls(sets, prediction if tau is None else None)

    def _scores(self, X: Table, y: ArrayLike) -> Array:
        X = check_columns(self, X, reset=False)
        return checked_scores(self.measure_, X, check_target(y, len(X)))


def _check_groups(groups: ArrayLike | None, n_rows: int) -> Array | None:
    return None if groups is None else check_per_row(groups, n_rows, "groups")
