"""Settles what will be fitted: the members, the rows that count, and the folds."""

import warnings
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from combiner.engine import folds as folding
from combiner.engine.default_pool import default_pool
from combiner.engine.inputs import check_groups, check_sample_weight, check_target
from combiner.engine.member_inputs import with_suitable_inputs
from combiner.engine.schema import Schema, given_columns
from combiner.engine.screening import columns_to_leave_out
from combiner.engine.specs import make_members
from combiner.members import Member
from combiner.rows import Sample, take_columns, take_rows
from combiner.typing import Array, Table

# More held-out rows than this change the stages little, and would only cost time and memory.
MAX_REFERENCE_ROWS = 50_000


@dataclass
class Design:
    """The members, and the rows of positive weight with their folds.

    Attributes
    ----------
    given : dict
        The predictions that stand in X, by member.
    positions : ndarray
        Where each row stands in the user's X.
    groups : ndarray
        Rows with the same code never serve as each other's evidence.
    """

    members: list[Member]
    schema: Schema
    sample: Sample
    given: dict[str, Array]
    positions: Array
    groups: Array
    folds: list[folding.Fold]


def make_design(
    estimators: Any, X: Table, y: Any, sample_weight: Any, groups: Any, cv: Any, seed: int
) -> Design:
    y, prefit = check_target(y, len(X)), folding.is_prefit(cv)
    weight, groups = check_sample_weight(sample_weight, len(X)), check_groups(groups, len(X))
    if estimators is None and prefit:
        raise ValueError("cv='prefit' needs fitted models or columns, listed in estimators.")
    members = [] if estimators is None else make_members(estimators, prefit=prefit, seed=seed)
    has_columns = any(member.column is not None for member in members)
    ours_to_deal = isinstance(cv, str | Integral)

    kept = np.ones(len(X), dtype=bool) if weight is None else weight > 0
    asked = None
    if not ours_to_deal and (has_columns or folding.lists_positions(cv)):
        # Such folds are about all of the user's rows, so rows are dropped from them afterwards.
        asked = folding.restricted(folding.make_folds(cv, X, y, groups, seed), kept)
    if weight is not None and not kept.all():
        X, y, weight = take_rows(X, np.flatnonzero(kept)), y[kept], weight[kept]
        groups = None if groups is None else groups[kept]

    schema = Schema(X, members, columns_to_leave_out(X, y, given_columns(X, members).values()))
    inputs, features, given = schema.read(X)
    if groups is None and ours_to_deal:
        groups = folding.copy_groups(features, y)
    asked = asked or folding.make_folds(cv, X, y, groups, seed)
    folds = _capped(folding.coarsened(asked), seed)
    if has_columns and len(folds) < len(asked):
        warnings.warn(
            f"Columns made with more than {folding.MAX_FOLDS} folds give their rows' targets away, "
            "which flatters the leaderboard and narrows the intervals. Make them with fewer folds.",
            stacklevel=4,
        )

    if estimators is None:
        fewest_rows = min(len(train) for train, _ in folds)
        members = make_members(
            default_pool(take_columns(X, schema.encoded), y, fewest_rows), prefit=False, seed=seed
        )
        weight = None if weight is None else weight / weight.mean()  # as their penalties assume
    sample = Sample(X=inputs(), features=features, y=y, sample_weight=weight)
    members = with_suitable_inputs(members, schema, sample)
    groups = folding.vouching_groups(folds, groups, len(y))
    return Design(members, schema, sample, given, np.flatnonzero(kept), groups, folds)


def _capped(folds: list[folding.Fold], seed: int) -> list[folding.Fold]:
    share = MAX_REFERENCE_ROWS / sum(len(test) for _, test in folds)
    if share >= 1:
        return folds
    random = np.random.default_rng(seed)
    return [
        (train, np.sort(random.choice(test, max(1, int(share * len(test))), replace=False)))
        for train, test in folds
    ]
