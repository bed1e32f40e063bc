"""SEvar and SEbias, from local sensitivity analysis (Bosnic and Kononenko 2008).

The row is added to the training rows with its own prediction y as the target, shifted up or down by
epsilon times the range of the targets. The refitted member then predicts y_eps or y_-eps for it.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np

from combiner import Member, Reference, Rows
from combiner.rows import Sample, stack_rows
from combiner.typing import Array, Table
from combiner_plugins.options import check_positive
from combiner_plugins.reliability.refits import RowRefits

EPSILONS = (0.01, 0.1, 0.5, 1.0, 2.0)


def refit_with_row(member: Member, training: Sample, row: Table, plan: Array) -> Array:
    """Return the refitted member's prediction for the row, for each target that the plan gives."""
    X, weight = stack_rows(member.view(training), row), training.sample_weight
    weight = None if weight is None else np.append(weight, weight.mean())
    refits = (member.refit(X.copy(), np.append(training.y, target), weight) for target in plan)
    return np.concatenate([refit.checked_predict(row) for refit in refits])


class Sensitivity(RowRefits):
    epsilons: Sequence[float]
    refit_row = staticmethod(refit_with_row)

    def fit(self, reference: Reference) -> Self:
        if np.ndim(self.epsilons) != 1 or not len(self.epsilons):
            raise ValueError(f"epsilons must be a list of numbers above 0, not {self.epsilons!r}.")
        for epsilon in self.epsilons:
            check_positive("Each of epsilons", epsilon)
        shifts = np.ptp(reference.training.y) * np.asarray(self.epsilons, dtype=float)
        self.shifts_ = np.concatenate([shifts, -shifts])
        return super().fit(reference)

    def plan(self, position: int, rows: Rows) -> Array:
        return np.asarray(rows.predictions[:, [position]] + self.shifts_)

    def shortcut(self, member: Member, X: Table, plan: Array) -> Array | None:
        return member.predict_if_added(self.training_, X, plan)

    def changes(self, rows: Rows) -> tuple[Array, Array]:
        """Return the means over epsilon of y_eps - y and of y_-eps - y, by row and member."""
        key = ("sensitivity", tuple(self.shifts_), self.shortcuts, *map(id, self.members_))
        refitted = np.stack(rows.shared(key, lambda: self.outcomes(rows)), axis=1)
        up, down = np.split(refitted - rows.predictions[..., None], 2, axis=2)
        return up.mean(axis=2), down.mean(axis=2)


class SeVar(Sensitivity):
    """The mean over epsilon of y_eps - y_-eps: how far one new target could pull the prediction.

    Parameters
    ----------
    epsilons : sequence of float, default=(0.01, 0.1, 0.5, 1, 2)
    max_rows : int, default=100
        About how many reference rows `fit` may score by refitting. The others get NaN.
    shortcuts : bool, default=True
        Whether to use a member's exact closed form where it has one.
    """

    label = "sevar"

    def __init__(
        self, epsilons: Sequence[float] = EPSILONS, *, max_rows: int = 100, shortcuts: bool = True
    ) -> None:
        self.epsilons = epsilons
        self.max_rows = max_rows
        self.shortcuts = shortcuts

    def estimate(self, rows: Rows) -> Array:
        up, down = self.changes(rows)
        return np.asarray(up - down)


class SeBias(Sensitivity):
    """The mean over epsilon of ((y_eps - y) + (y_-eps - y)) / 2, absolute unless `signed`.

    The other parameters are those of `SeVar`, whose refits it shares.
    """

    label = "sebias"

    def __init__(
        self,
        epsilons: Sequence[float] = EPSILONS,
        *,
        signed: bool = False,
        max_rows: int = 100,
        shortcuts: bool = True,
    ) -> None:
        self.epsilons = epsilons
        self.signed = signed
        self.max_rows = max_rows
        self.shortcuts = shortcuts

    def estimate(self, rows: Rows) -> Array:
        up, down = self.changes(rows)
        bias = (up + down) / 2
        # A linear member's bias is 0, and later stages would take its rounding for a signal.
        bias[np.abs(bias) < 1e-13 * (np.abs(rows.predictions) + self.shifts_.max())] = 0
        return np.asarray(bias if self.signed else np.abs(bias))
