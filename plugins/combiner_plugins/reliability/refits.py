"""What the estimators that refit members share: shortcuts first, then parallel refits."""

import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar

from combiner import Member, Reference, Rows
from combiner.parallel import run_jobs
from combiner.rows import Sample, take_rows
from combiner.typing import Array, Table

LONG_SECONDS = 120
JOBS_PER_MEMBER = 100
PROBE_ROWS = 200


def seconds_to_refit(member: Member, sample: Sample) -> float:
    """Time one refit and one prediction, which raise if the member cannot use this sample."""
    with warnings.catch_warnings(action="ignore"):
        start = time.perf_counter()
        member.refit_on(sample).checked_predict(take_rows(member.view(sample), slice(1)))
        return time.perf_counter() - start


def warn_if_long(name: str, seconds: dict[str, float], n_jobs: int | None) -> bool:
    """Warn if refits that take each named member these seconds add up to minutes."""
    total = sum(seconds.values()) / effective_n_jobs(n_jobs)
    if total > LONG_SECONDS:
        warnings.warn(
            f"The reliability estimator {name!r} will refit members for about {total / 60:.0f} "
            f"minutes, longest {max(seconds, key=seconds.__getitem__)!r}. To save time, raise "
            "n_jobs, or choose an estimator that needs no refit, such as 'local_error'.",
            stacklevel=2,
        )
    return bool(total > LONG_SECONDS)


class RowRefits(BaseEstimator):
    """The base of estimators that refit a member several times for each row.

    A subclass says what each row needs (`plan`, with one column for each refit), and how to get
    one value for each refit: from the member's `shortcut`, or for one row by `refit_row`.
    """

    needs_refit = True
    uses_nearby_residuals = False
    label: str
    shortcuts: bool
    max_rows: int
    refit_row: Callable[[Member, Sample, Table, Array], Array]

    def plan(self, position: int, rows: Rows) -> Array:
        raise NotImplementedError

    def shortcut(self, member: Member, X: Table, plan: Array) -> Array | None:
        raise NotImplementedError

    def typical_sample(self, plan: Array) -> Sample:
        """Return as many rows as one refit takes, to time it."""
        return self.training_

    def fit(self, reference: Reference) -> Self:
        check_scalar(self.max_rows, "max_rows", Integral, min_val=1)
        self.members_ = reference.members
        self.training_: Sample = reference.training
        if all(member.takes_encoding for member in self.members_):  # the table need not be stored
            self.training_ = replace(self.training_, X=self.training_.features)
        self.n_jobs_, self.verbose_ = reference.n_jobs, reference.verbose
        return self

    def affordable_rows(self, reference: Reference) -> int:
        """Return how many rows can be scored if about `max_rows` of them may need refits."""
        positions = np.unique(np.linspace(0, len(reference) - 1, PROBE_ROWS).astype(int))
        plans, _, pending = self._try_shortcuts(reference.take(positions).rows)
        share = max(map(len, pending)) / len(positions)
        rows = min(len(reference), int(self.max_rows / share)) if share else len(reference)
        self._announce(plans, [len(left) * rows / len(positions) for left in pending])
        return rows

    def outcomes(self, rows: Rows) -> list[Array]:
        """Return, for each member, the value of each refit of each row."""
        plans, outcomes, pending = self._try_shortcuts(rows)
        long = self._announce(plans, [len(left) for left in pending])
        places, jobs = [], []
        for position, member in enumerate(self.members_):
            if len(left := pending[position]):
                blank, X, plan = member.unfitted(), member.view(rows), plans[position]
                for part in np.array_split(left, min(len(left), JOBS_PER_MEMBER)):
                    places.append((position, part))
                    batch = take_rows(X, part), plan[part]
                    jobs.append((self.refit_row, blank, self.training_, *batch))
        if jobs:
            progress = f"Refitting for {self.label}" if self.verbose_ or long else None
            results = run_jobs(_refit_rows, jobs, n_jobs=self.n_jobs_, progress=progress)
            for (position, part), values in zip(places, results, strict=True):
                outcomes[position][part] = values
        return outcomes

    def _try_shortcuts(self, rows: Rows) -> tuple[list[Array], list[Array], list[Array]]:
        """Return for each member its plan, the values so far, and the rows that need refits."""
        plans, outcomes = [], []
        for position, member in enumerate(self.members_):
            plan = self.plan(position, rows)
            values = self.shortcut(member, member.view(rows), plan) if self.shortcuts else None
            plans.append(plan)
            outcomes.append(np.full(plan.shape, np.nan) if values is None else values)
        return plans, outcomes, [np.flatnonzero(np.isnan(o).any(axis=1)) for o in outcomes]

    def _announce(self, plans: list[Array], row_counts: list[float]) -> bool:
        seconds = {}
        for member, plan, count in zip(self.members_, plans, row_counts, strict=True):
            if count:
                once = seconds_to_refit(member, self.typical_sample(plan))
                seconds[member.name] = once * count * plan.shape[1]
        return bool(seconds) and warn_if_long(self.label, seconds, self.n_jobs_)


def _refit_rows(
    refit_row: Callable[..., Array], member: Member, training: Sample, X: Table, plan: Array
) -> Array:
    # Whatever a member has to say about its fit, it would say thousands of times.
    with warnings.catch_warnings(action="ignore"):
        rows = (take_rows(X, slice(row, row + 1)) for row in range(len(plan)))
        return np.array(
            [refit_row(member, training, x, p) for x, p in zip(rows, plan, strict=True)]
        )
