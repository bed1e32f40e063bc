"""Settles what will be fitted: the members, the rows that count, and the folds."""

import warnings
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from combiner.engine import folds as folding
from combiner.engine.copies import copy_groups
from combiner.engine.default_pool import default_pool, sparse_members
from combiner.engine.inputs import check_groups, check_sample_weight, check_target
from combiner.engine.member_inputs import with_suitable_inputs
from combiner.engine.reduction import Reduction, needs_reduction
from combiner.engine.schema import Schema, given_columns, read_times, time_column
from combiner.engine.screening import columns_to_leave_out
from combiner.engine.specs import make_members
from combiner.engine.wild_targets import wild_targets
from combiner.losses import Loss
from combiner.members import Member
from combiner.rows import Sample, row_labels, take_columns, take_rows
from combiner.typing import Array, Table

# More held-out rows than this change the stages little, and would only cost time and memory.
MAX_REFERENCE_ROWS = 50_000
# On so few rows the deal of the folds moves the weights, so the default pool takes several deals.
REPEATED_ROWS, REPEATS = range(100, 1000), 3


@dataclass
class Design:
    """The members, and the rows of positive weight with their folds.

    Attributes
    ----------
    cells, given, times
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
    times: Array | None
    positions: Array
    groups: Array
    copies: Array
    folds: list[folding.Fold]
    out_of_fold: bool
    loss: Loss


def make_design(
    estimators: Any,
    X: Table,
    y: Any,
    sample_weight: Any,
    groups: Any,
    cv: Any,
    seed: int,
    time: Any = None,
    loss: Loss = Loss(),
    repeats: bool = False,
) -> Design:
    raw, reduction = X, Reduction().fit(X, seed) if needs_reduction(X) else None
    X = reduction.transform(raw) if reduction else X
    y, prefit = check_target(y, len(X)), folding.is_prefit(cv)
    weight, groups = check_sample_weight(sample_weight, len(X)), check_groups(groups, len(X))
    if estimators is None and prefit:
        raise ValueError("cv='prefit' needs fitted models or columns, listed in estimators.")
    members = [] if estimators is None else make_members(estimators, prefit=prefit, seed=seed)
    has_columns = any(member.column is not None for member in members)
    if reduction and (has_columns or time is not None):
        raise ValueError("time and Column members need X to be a table, not sparse or texts.")
    ours_to_deal = isinstance(cv, str | Integral)

    kept = np.ones(len(X), dtype=bool) if weight is None else weight > 0
    loss.check(y[kept], row_labels(X)[kept])
    given_positions = list(given_columns(X, members).values())
    everything = raw, y
    if time is not None:
        position, kind = time_column(X, time)
        cv = _forward(cv, read_times(X, position, kind), members, groups)
        ours_to_deal, has_columns = isinstance(cv, str), False
    kept = _without_wild_targets(X, y, kept, given_positions)
    asked = None
    if not ours_to_deal and (has_columns or folding.lists_positions(cv)):
        # Such folds are about all of the user's rows, so rows are dropped from them afterwards.
        asked = folding.restricted(folding.make_folds(cv, X, y, groups, seed), kept)
    if not kept.all():
        X, raw, y = (take_rows(each, np.flatnonzero(kept)) for each in (X, raw, y))
        weight, groups = (None if values is None else values[kept] for values in (weight, groups))

    unscreened = given_positions if time is None else [*given_positions, position]
    schema = Schema(X, members, [] if reduction else columns_to_leave_out(X, y, unscreened), time)
    schema.reduction = reduction
    inputs, cells, given, times = schema.read(raw)
    copies = copy_groups(cells, y) if time is None else None  # Copies share a time, and so a fold.
    if copies is not None and groups is None:
        _warn_of_copies(copies, ours_to_deal)
        groups = copies if ours_to_deal else None
    asked = asked or folding.make_folds(cv, X, y, groups, seed)
    folds = _capped(folding.coarsened(asked), seed) if times is None else _latest(asked, times)
    if repeats and ours_to_deal and times is None and len(y) in REPEATED_ROWS:
        for repeat in range(1, REPEATS):
            folds += folding.coarsened(
                folding.make_folds(cv, X, y, groups, (seed + repeat) % 2**31)
            )
    if has_columns and len(folds) < len(asked):
        warnings.warn(
            f"Columns made with more than {folding.MAX_FOLDS} folds give their rows' targets away, "
            "which flatters the leaderboard and narrows the intervals. Make them with fewer folds.",
            stacklevel=4,
        )

    loss = loss.limited_for(y)
    if estimators is None:
        fewest_rows = min(len(train) for train, _ in folds)
        pool = default_pool(take_columns(X, schema.encoded), y, fewest_rows, loss)
        pool += sparse_members(raw) if reduction else []
        members = make_members(pool, prefit=False, seed=seed)
        weight = None if weight is None else weight / weight.mean()  # as their penalties assume
    sample = Sample(
        X=inputs(), features=schema.features(cells), y=y, sample_weight=weight, groups=groups
    )
    members = with_suitable_inputs(members, schema, sample)
    _refuse_members_that_saw(members, schema, *everything)
    return Design(
        members=members,
        schema=schema,
        sample=sample,
        cells=cells,
        given=given,
        times=times,
        positions=np.flatnonzero(kept),
        groups=folding.vouching_groups(folds, groups, len(y)),
        copies=np.arange(len(y)) if copies is None else copies,
        folds=folds,
        out_of_fold=not ours_to_deal and time is None,
        loss=loss,
    )


def _without_wild_targets(X: Table, y: Array, kept: Array, given: list[int]) -> Array:
    rows = np.flatnonzero(kept)
    wild = rows[wild_targets(X if kept.all() else take_rows(X, rows), y[rows], given)]
    if len(wild):
        labels = row_labels(X)[wild]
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


def _forward(cv: Any, times: Array, members: list[Member], groups: Array | None) -> Any:
    """Return the `cv` under which no member is trained on a row as late as one that it predicts."""
    if groups is not None:
        raise ValueError(
            "groups and time each decide the folds. Give time alone, and keep the column that "
            "names each series in X."
        )
    if folding.is_prefit(cv) or (members and not any(member.trainable for member in members)):
        return "prefit"
    if isinstance(cv, Integral) and int(cv) >= 2:
        return folding.forward_folds(times, int(cv))
    folds = folding.make_folds(cv, times[:, None], times, None, seed=0)
    held_out = np.concatenate([test for _, test in folds])
    if any(times[a].max() >= times[b].min() for a, b in folds) or len(set(held_out)) < len(
        held_out
    ):
        raise ValueError(
            "With time, each fold of cv must train on earlier times than it tests, and test a row "
            "only once. Give a number of folds."
        )
    return folds


def _latest(folds: list[folding.Fold], times: Array) -> list[folding.Fold]:
    since = np.sort(times)[-MAX_REFERENCE_ROWS:][0]
    kept = [(train, test[times[test] >= since]) for train, test in folds]
    return [(train, test) for train, test in kept if len(test)]


def _capped(folds: list[folding.Fold], seed: int) -> list[folding.Fold]:
    share = MAX_REFERENCE_ROWS / sum(len(test) for _, test in folds)
    if share >= 1:
        return folds
    random = np.random.default_rng(seed)
    return [
        (train, np.sort(random.choice(test, max(1, int(share * len(test))), replace=False)))
        for train, test in folds
    ]
