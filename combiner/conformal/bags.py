"""Full conformal p-values: a candidate joins the training rows, and all of them are scored."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from combiner.abilities import MeasureAbilities
from combiner.conformal.measures import Measure, checked_scores
from combiner.kernels import ranks
from combiner.rows import stack_rows, take_rows
from combiner.typing import Array, Table


class Examples:
    """The training rows of a full predictor, and its measure, kept fitted on all of them."""

    def __init__(self, measure: Measure, X: Table, y: Array) -> None:
        self.measure, self.X, self.y = measure, X.copy(), y.copy()
        measure.fit(self.X, self.y)

    def add(self, X: Table, y: Array) -> None:
        all_X, all_y = stack_rows(self.X, X), np.concatenate([self.y, y])
        if partial_fit := MeasureAbilities.of(self.measure).partial_fit:
            partial_fit(X, y)
        else:
            self.measure.fit(all_X, all_y)
        self.X, self.y = all_X, all_y


class Bags:
    """The training rows, ready to be joined by any one query under any target."""

    def __init__(
        self, examples: Examples, queries: Table, tau: ArrayLike | None, deleted: bool
    ) -> None:
        self.measure, self.y = examples.measure, examples.y
        self.queries, self.tau, self.deleted = (
            queries,
            ranks.tie_weights(tau, len(queries)),
            deleted,
        )
        self.shortcut = MeasureAbilities.of(self.measure).bag_scores
        if self.shortcut is None:
            self.table = stack_rows(examples.X, queries)
            self.keys = pd.util.hash_pandas_object(pd.DataFrame(self.table), index=False).to_numpy()

    def check_cost(self, candidates_per_query: int, max_fits: int) -> None:
        per_candidate = 0 if self.shortcut else len(self.y) + 1 if self.deleted else 1
        check_fits(len(self.queries) * candidates_per_query * per_candidate, max_fits)

    def p_values(self, queries: Array, candidates: Array) -> Array:
        """Return the p-value of each candidate, for the query at the matching position."""
        counts = np.empty((2, len(queries)))
        for position, (query, candidate) in enumerate(zip(queries, candidates, strict=True)):
            if self.shortcut:
                scores = self.shortcut(take_rows(self.queries, slice(query, query + 1)), candidate)
            else:
                scores = self._refitted_scores(query, candidate)
            own = scores[-1]
            counts[:, position] = ranks.count_ranks(scores[:-1], own, ranks.tie_margin(own))
        return ranks.p_from_counts(counts[0], counts[1], len(self.y), self.tau[queries])

    def _refitted_scores(self, query: int, candidate: Any) -> Array:
        rows = np.append(np.arange(len(self.y)), len(self.y) + query)
        y = np.append(self.y, candidate)
        # Validity needs a model that cannot tell which row came last, and forests, networks and
        # inner folds all can. An order that depends on the rows' contents alone hides it.
        order = np.lexsort((np.unique(y, return_inverse=True)[1], self.keys[rows]))
        scores = np.empty(len(y))
        for test in order[:, None] if self.deleted else [order]:
            train = order[order != test] if self.deleted else order
            measure = clone(self.measure, safe=False)
            measure.fit(take_rows(self.table, rows[train]), y[train])
            scores[test] = checked_scores(measure, take_rows(self.table, rows[test]), y[test])
        return scores


def check_fits(n_fits: int, max_fits: int) -> None:
    """Refuse, before the first fit, a job that needs too many."""
    if n_fits > max_fits:
        raise ValueError(
            f"This call needs about {n_fits:,} model fits, above max_fits={max_fits:,}. "
            "Ask for fewer rows, use an inductive predictor that does not refit, or raise max_fits."
        )
