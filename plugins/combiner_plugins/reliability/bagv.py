"""BAGV, the variance of a bagged model (Bosnic and Kononenko 2008)."""

import warnings
from numbers import Integral
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar

from combiner import Member, Reference, Rows
from combiner.parallel import run_jobs
from combiner.rows import Sample, take_rows
from combiner.typing import Array, Table
from combiner_plugins.reliability.refits import seconds_to_refit, warn_if_long


class Bagv(BaseEstimator):
    """The variance of the member's refits on bootstrap samples, in the units of y squared.

    Parameters
    ----------
    bags : int, default=50
        Bag b holds the rows that `default_rng([seed, b]).integers(n, size=n)` draws.
    shortcuts : bool, default=True
        Whether a forest's own trees serve as its bags, so that it needs no refit.
    """

    needs_refit = True
    uses_nearby_residuals = False

    def __init__(self, bags: int = 50, *, shortcuts: bool = True) -> None:
        self.bags = bags
        self.shortcuts = shortcuts

    def fit(self, reference: Reference) -> Self:
        check_scalar(self.bags, "bags", Integral, min_val=2)
        self.members_, training = reference.members, reference.training
        bagged = self._without_bags(reference)
        long = self._announce(bagged, reference, times=1)
        jobs = [
            (blank, training, [reference.seed, bag])
            for blank in (member.unfitted() for member in bagged)
            for bag in range(self.bags)
        ]
        progress = "Refitting for bagv" if reference.verbose or long else None
        fitted = iter(run_jobs(_fit_bag, jobs, n_jobs=reference.n_jobs, progress=progress))
        self.bags_ = [
            [next(fitted) for _ in range(self.bags)] if member in bagged else []
            for member in self.members_
        ]
        return self

    def affordable_rows(self, reference: Reference) -> int:
        """Allow all rows: the cost lies in bagging each fold again, which is announced here."""
        self._announce(self._without_bags(reference), reference, len(np.unique(reference.folds)))
        return len(reference)

    def estimate(self, rows: Rows) -> Array:
        scores = []
        for member, bags in zip(self.members_, self.bags_, strict=True):
            X = member.view(rows)
            if bags:
                predictions = np.column_stack([_predict_where_able(bag, X) for bag in bags])
            else:
                predictions = np.asarray(member.bag_predictions(X))
            scores.append(np.ma.masked_invalid(predictions).var(axis=1).filled(np.nan))
        return np.column_stack(scores)

    def _without_bags(self, reference: Reference) -> list[Member]:
        row = reference.take(np.arange(1))
        return [
            member
            for member in self.members_
            if not self.shortcuts or member.bag_predictions(member.view(row)) is None
        ]

    def _announce(self, members: list[Member], reference: Reference, times: int) -> bool:
        refits = times * self.bags
        seconds = {m.name: refits * seconds_to_refit(m, reference.training) for m in members}
        return warn_if_long("bagv", seconds, reference.n_jobs)


def _fit_bag(member: Member, training: Sample, seed: list[int]) -> Member:
    drawn = np.random.default_rng(seed).integers(len(training), size=len(training))
    with warnings.catch_warnings(action="ignore"):  # the member's own fit has given them once
        return member.refit_on(training.take(drawn))


def _predict_where_able(bag: Member, X: Table) -> Array:
    """Give NaN on just the rows that a bag refuses, such as those of a category it did not draw."""
    try:
        return bag.checked_predict(X)
    except ValueError:
        if len(X) == 1:
            return np.full(1, np.nan)
    halves = slice(len(X) // 2), slice(len(X) // 2, None)
    return np.concatenate([_predict_where_able(bag, take_rows(X, half)) for half in halves])
