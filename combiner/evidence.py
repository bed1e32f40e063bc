"""What plugins learn from: labelled rows, with predictions from models that did not see them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from combiner.losses import Loss
from combiner.members import Member
from combiner.objective import Objective
from combiner.rows import Rows, Sample, read_only
from combiner.typing import Array

MAX_RUNS = 500


def bounded(residuals: Array) -> Array:
    """Pull in the wild residuals of each column, so that no single row decides a fit."""
    # More large residuals than this are a pattern, which a fit must answer for.
    wild = min(len(residuals) - 1, 1 if len(residuals) < 100 else 2 + len(residuals) // 5000)
    high = np.partition(np.abs(residuals), -1 - wild, axis=0)[-1 - wild]
    bound = 3 * np.maximum(high, np.median(high))
    return np.asarray(np.clip(residuals, -bound, bound) if bound.all() else residuals)


@dataclass(eq=False, kw_only=True)
class Reference(Sample):
    """What reliability estimators and rules learn from: rows with held-out predictions.

    The engine builds one and passes it to a plugin's `fit`. Each row has its target, and a
    prediction from each member that was made without seeing the row.

    Attributes
    ----------
    X, features
        The table and its shared encoding, as in `Rows`.
    y : ndarray of shape (rows,)
        The targets.
    predictions : ndarray of shape (rows, members)
        The held-out predictions, which are finite and in the target's units.
    members : list of Member
        The fitted members that will predict the rows to be judged.
    training : Sample
        The rows that those members were fitted on, where they could be fitted.
    folds : ndarray of shape (rows,)
        Rows of one fold were predicted by the same models.
    groups : ndarray of shape (rows,)
        Integer codes. Rows of one group must not vouch for each other.
    parts : ndarray of shape (rows,)
        A division into a few parts of whole groups, for `splits`.
    times : ndarray of shape (rows,) or None
        Each row's time as a number, if the rows have times.
    loss : Loss
        What the user is judged by. `objective` applies it to these rows.
    stopped : tuple of str
        The classes of the default pool's models that were tried and left out.
    seed, n_jobs, verbose
        The user's settings, for plugins that draw, work in parallel or show progress.
    """

    predictions: Array
    members: list[Member]
    training: Sample
    folds: Array
    groups: Array
    parts: Array
    times: Array | None = None
    loss: Loss = Loss()
    stopped: tuple[str, ...] = ()
    seed: int = 0
    n_jobs: int | None = None
    verbose: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.predictions = read_only(self.predictions)

    @cached_property
    def residuals(self) -> Array:
        """The target minus each prediction, of shape (rows, members)."""
        return read_only(self.y[:, None] - self.predictions)

    @cached_property
    def row_weights(self) -> Array:
        """The sample weights with a mean of 1, or ones."""
        weight = self.sample_weight
        return np.ones(len(self)) if weight is None else np.asarray(weight / weight.mean())

    @cached_property
    def scale(self) -> float:
        """A robust spread of the target. Dividing by it keeps constants free of y's units."""
        if np.ptp(self.y) > 0:
            return float(bounded(self.y[:, None] - np.median(self.y)).std())
        return float(np.abs(self.residuals).mean() or abs(self.y[0]) or 1.0)

    @cached_property
    def bounded_residuals(self) -> Array:
        """The residuals over `scale`, with wild ones pulled in so that no single row decides."""
        return bounded(self.residuals / self.scale)

    @cached_property
    def objective(self) -> Objective:
        """The loss on these rows, which takes residuals over `scale`."""
        return Objective(self.loss, self.y, self.scale, self.row_weights)

    def tamed(self, residuals: Array) -> Array:
        """Return residuals for the objective, with wild ones pulled in under the squared error.

        Under any other loss they are left as they are, since clipping would bias the fit.
        """
        return bounded(residuals) if self.loss.is_squared else residuals

    @cached_property
    def member_residuals(self) -> Array:
        """The members' residuals, as the objective takes them."""
        return self.tamed(self.residuals / self.scale)

    @property
    def global_weights(self) -> Array:
        """The best constant weights, of shape (members,). They are non-negative and sum to 1."""
        return self._global_weights[0]

    @property
    def held_out_global_weights(self) -> Array:
        """For each row, the global weights of the other parts."""
        return self._global_weights[1]

    @cached_property
    def _global_weights(self) -> tuple[Array, Array]:
        residuals, objective = self.member_residuals, self.objective
        return self.cross_fit(lambda rows: objective.take(rows).best_blend(residuals[rows]))

    @cached_property
    def rows(self) -> Rows:
        """The same rows without their targets."""
        return Rows(self.X, self.features, self.predictions, self.times)

    def splits(self) -> Iterator[tuple[Array, Array]]:
        """Yield training and test positions that cross-fit a stage, keeping groups whole."""
        for part in np.unique(self.parts):
            yield np.flatnonzero(self.parts != part), np.flatnonzero(self.parts == part)

    def steps(self) -> list[Array]:
        """Return the positions of each time's rows, earliest first.

        Rows without times are cut into short runs, which keep groups whole.
        """
        if self.times is None:
            _, first, codes = np.unique(self.groups, return_index=True, return_inverse=True)
            moments = first[codes] // (1 + len(self) // MAX_RUNS)
        else:
            moments = self.times
        order = np.argsort(moments, kind="stable")
        return np.split(order, 1 + np.flatnonzero(np.diff(moments[order])))

    def cross_fit(self, fit: Callable[[Array], Array]) -> tuple[Array, Array]:
        """Return the parameters that `fit(positions)` finds on all rows, and each row's own.

        A row's own parameters are those found on the other parts.
        """
        parameters = fit(np.arange(len(self)))
        by_row = np.repeat(parameters[None], len(self), axis=0)
        for train, test in self.splits():
            if len(train):
                by_row[test] = fit(train)
        return parameters, by_row

    def _taken(self, positions: Array) -> dict[str, Any]:
        return super()._taken(positions) | {
            "predictions": self.predictions[positions],
            "folds": self.folds[positions],
            "groups": self.groups[positions],
            "parts": self.parts[positions],
            "times": None if self.times is None else self.times[positions],
        }
