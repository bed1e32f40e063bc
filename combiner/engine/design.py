"""Settles what will be fitted: the members, the rows that count, and the folds."""

import warnings
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from combiner.engine import folds as folding
from combiner.engine.copies import copy_groups
from combiner.engine.default_pool import default_pool
from combiner.engine.inputs import check_groups, check_sample_weight, check_target
from combiner.engine.member_inputs import with_suitable_inputs
from combiner.engine.schema import Schema, given_columns
from combiner.engine.screening import columns_to_leave_out
from combiner.engine.specs import make_members
from combiner.engine.wild_targets import wild_targets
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
    cells, given
        As `Schema.read` gives them.
    positions : ndarray
        Where each row stands in the user's X.
    groups : ndarray
        Rows with the same code never serve as each other's evidence.
    copies : ndarray
        Rows with the same code are copies of one row.
    out_of_fold : bool
        Whether the folds are the user's, as they are for columns that were made from these rows.
    """

    members: list[Member]
    schema: Schema
    sample: Sample
    cells: Array
    given: dict[str, Array]
    positions: Array
    groups: Array
    copies: Array
    folds: list[folding.Fold]
    out_of_fold: bool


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
    given_positions = list(given_columns(X, members).values())
    everything = X, y
    kept = _without_wild_targets(X, y, kept, given_positions)
    asked = None
    if not ours_to_deal and (has_columns or folding.lists_positions(cv)):
        # Such folds are about all of the user's rows, so rows are dropped from them afterwards.
        asked = folding.restricted(folding.make_folds(cv, X, y, groups, seed), kept)
    if not kept.all():
        X, y = take_rows(X, np.flatnonzero(kept)), y[kept]
        weight, groups = (None if values is None else values[kept] for values in (weight, groups))

    schema = Schema(X, members, columns_to_leave_out(X, y, given_positions))
    inputs, cells, given = schema.read(X)
    copies = copy_groups(cells, y)
    if copies is not None and groups is None:
        _warn_of_copies(copies, ours_to_deal)
        groups = copies if ours_to_deal else None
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
    sample = Sample(X=inputs(), features=schema.features(cells), y=y, sample_weight=weight)
    members = with_suitable_inputs(members, schema, sample)
    _refuse_members_that_saw(members, schema, *everything)
    return Design(
        members=members,
        schema=schema,
        sample=sample,
        cells=cells,
        given=given,
        positions=np.flatnonzero(kept),
        groups=folding.vouching_groups(folds, groups, len(y)),
        copies=np.arange(len(y)) if copies is None else copies,
        folds=folds,
        out_of_fold=not ours_to_deal,
    )


def _without_wild_targets(X: Table, y: Array, kept: Array, given: list[int]) -> Array:
    rows = np.flatnonzero(kept)
    wild = rows[wild_targets(X if kept.all() else take_rows(X, rows), y[rows], given)]
    if len(wild):
        labels = X.index[wild] if isinstance(X, pd.DataFrame) else wild
        named = ", ".join(
            f"{y[r]:g} in row {label}" for r, label in zip(wild[:5], labels, strict=False)
        )
        others = np.delete(y, [*wild, *np.flatnonzero(~kept)])
        warnings.warn(
            f"Left out {len(wild):,} row(s) with a wild target: {named}. The others lie between "
            f"{others.min():g} and {others.max():g}, and no model expected these. Correct them, "
            "or transform the target if they are real.",
            stacklevel=5,
        )
    return kept & ~np.isin(np.arange(len(y)), wild)


def _warn_of_copies(copies: Array, kept_together: bool) -> None:
    count = len(copies) - copies.max() - 1
    if count > 0.01 * len(copies):
        outcome = "and are held out with them" if kept_together else "which flatters these folds"
        warnings.warn(
            f"{count:,} rows repeat others, {outcome}. If that is a mistake, remove them.",
            stacklevel=5,
        )


def _refuse_members_that_saw(members: list[Member], schema: Schema, X: Table, y: Array) -> None:
    """Ask with all the rows in the user's order, which is how a bootstrap would have drawn them."""
    frozen = [member for member in members if not member.trainable and member.column is None]
    inputs = schema.read(X).inputs() if frozen else X
    for member in frozen:
        member.checked_predict(member.shown(take_rows(inputs, slice(1))))  # to word any failure
        if member.has_seen(member.shown(inputs), y):
            raise ValueError(
                f"The member {member.name!r} was trained on these rows, so its errors on them are "
                "too small, and it would get all the trust. Fit the combiner on other rows, or "
                "pass the model unfrozen, so that the combiner trains it."
            )


def _capped(folds: list[folding.Fold], seed: int) -> list[folding.Fold]:
    share = MAX_REFERENCE_ROWS / sum(len(test) for _, test in folds)
    if share >= 1:
        return folds
    random = np.random.default_rng(seed)
    return [
        (train, np.sort(random.choice(test, max(1, int(share * len(test))), replace=False)))
        for train, test in folds
    ]
