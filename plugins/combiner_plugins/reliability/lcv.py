"""LCV, local cross-validation (Bosnic and Kononenko 2008)."""

from contextlib import suppress
from numbers import Integral
from typing import Self

import numpy as np
from sklearn.utils import check_scalar

from combiner import Member, Reference, Rows
from combiner.kernels.neighbours import Metric
from combiner.rows import Sample
from combiner.typing import Array, Table
from combiner_plugins.reliability.refits import RowRefits, seconds_to_refit

MIN_NEIGHBOURS, MAX_NEIGHBOURS = 5, 50


def leave_each_out(member: Member, training: Sample, row: Table, plan: Array) -> Array:
    """Return each neighbour's residual under the member fitted on the other neighbours."""
    residuals = np.full(len(plan), np.nan)
    for rank in range(len(plan)):
        others, left_out = training.take(np.delete(plan, rank)), training.take(plan[[rank]])
        # So few rows can defeat a model, as when they lack the category of the one left out.
        with suppress(ValueError):
            prediction = member.refit_on(others).checked_predict(member.view(left_out))
            residuals[rank] = left_out.y[0] - prediction[0]
    return residuals


class Lcv(RowRefits):
    """The leave-one-out error among the k nearest training rows, averaged with weights 1/distance.

    Where neighbours lie at distance 0, only they count. A neighbour on which the member fails
    does not count.

    Parameters
    ----------
    k : int, optional
        By default a twentieth of the training rows, from 5 to 50, and doubled for a member until
        it can be fitted on so few.
    metric : str or callable, default="euclidean"
    max_rows, shortcuts
        As for `SeVar`.
    """

    label = "lcv"
    refit_row = staticmethod(leave_each_out)

    def __init__(
        self,
        k: int | None = None,
        *,
        metric: Metric = "euclidean",
        max_rows: int = 100,
        shortcuts: bool = True,
    ) -> None:
        self.k = k
        self.metric = metric
        self.max_rows = max_rows
        self.shortcuts = shortcuts

    def fit(self, reference: Reference) -> Self:
        if self.k is not None:
            check_scalar(self.k, "k", Integral, min_val=2)
        super().fit(reference)
        self.index_ = reference.training.index(self.metric)
        self.sizes_ = [self._workable_size(member) for member in self.members_]
        return self

    def _workable_size(self, member: Member) -> int:
        rows = len(self.training_)
        k = min(self.k or int(np.clip(rows // 20, MIN_NEIGHBOURS, MAX_NEIGHBOURS)), rows)
        while True:
            try:
                seconds_to_refit(member, self._spread_sample(k - 1))
                return k
            except Exception as error:
                if self.k is not None or k == rows:
                    raise ValueError(
                        f"'lcv' fits the member {member.name!r} on k - 1 = {k - 1} rows, which "
                        f"failed. It needs a larger k or more rows. The failure: {error}"
                    ) from error
            k = min(2 * k, rows)

    def _spread_sample(self, size: int) -> Sample:
        return self.training_.take(np.linspace(0, len(self.training_) - 1, size).astype(int))

    def typical_sample(self, plan: Array) -> Sample:
        return self._spread_sample(plan.shape[1] - 1)

    def plan(self, position: int, rows: Rows) -> Array:
        return rows.neighbours(self.index_, self.sizes_[position])[1]

    def shortcut(self, member: Member, X: Table, plan: Array) -> Array | None:
        return member.leave_one_out(self.training_, plan)

    def estimate(self, rows: Rows) -> Array:
        scores, weight = [], self.training_.sample_weight
        for residuals, k in zip(self.outcomes(rows), self.sizes_, strict=True):
            distances, nearest = rows.neighbours(self.index_, k)
            known = np.isfinite(residuals)
            distances = np.where(known, distances, np.inf)
            with np.errstate(divide="ignore", invalid="ignore"):
                least = distances.min(axis=1, keepdims=True)
                closeness = np.where(distances == 0, 1.0, least / distances)
                closeness *= 1 if weight is None else weight[nearest]
                total = np.sum(closeness * np.abs(np.where(known, residuals, 0)), axis=1)
                scores.append(total / closeness.sum(axis=1))
        return np.column_stack(scores)
