"""The (member x fold) loop: fits each trainable member on each fold, and on all rows."""

import warnings
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from combiner.abilities import ModelAbilities
from combiner.engine.folds import Fold
from combiner.engine.racing import likely_weights
from combiner.losses import Loss
from combiner.members import Member
from combiner.parallel import run_jobs
from combiner.rows import Sample, take_rows
from combiner.typing import Array, Table

MOST_REFUSALS = 500  # of one fold's rows or parts of them
FEWEST_RACE_ROWS = 200
MOST_ROWS = 0.6  # A model that saw this share of the rows is much like one that saw all.
LEAST_WEIGHTS = (0.02, 0.03, 0.03)  # to go on after each checkpoint
ALWAYS_KEPT = "ridge"  # It costs nothing, and alone follows a trend beyond the rows.


@dataclass
class Trained:
    """One member: fitted on all rows, fitted on each fold, and its held-out predictions."""

    final: Member
    by_fold: list[Member]
    held_out: Array


def train(
    members: list[Member],
    sample: Sample,
    folds: list[Fold],
    *,
    default_pool_loss: Loss | None,
    n_jobs: int | None,
    verbose: bool,
) -> dict[str, Trained]:
    """Cross-fit trainable members.

    In the default pool, a member is dropped if it fails, or is plainly losing after a fold or two.
    """
    loss = default_pool_loss
    for member in members:
        if len(sample) > (limit := ModelAbilities.of(member.model).row_limit):
            raise ValueError(
                f"The member {member.name!r} takes at most {limit:,} rows, and there are "
                f"{len(sample):,}. Give it fewer, or choose a model that scales, such as 'rbf'."
            )
    if sample.sample_weight is not None:
        unweighted = [member.name for member in members if not member.takes_sample_weight]
        if unweighted:
            warnings.warn(
                f"These members take no sample_weight and are fitted without it: {unweighted}.",
                stacklevel=4,
            )
    ends = [0, *([] if loss is None else _checkpoints(sample, folds))]
    # Each round fits some folds. None stands for all rows.
    rounds: list[Sequence[Fold | None]] = [folds[start:stop] for start, stop in pairwise(ends)]
    rounds.append([*folds[ends[-1] :], None])
    results: dict[str, list[tuple[Member, Array]]] = {member.name: [] for member in members}
    averaged = {m.name for m in members if _is_averaged(m, len(sample), folds)}
    progress = "Fitting members" if verbose else None
    for number, stage in enumerate(rounds):
        jobs = [
            (member, sample, fold, loss is not None)
            for member in members
            for fold in stage
            if fold is not None or member.name not in averaged
        ]
        outcomes = run_jobs(_fit, jobs, n_jobs=n_jobs, progress=progress) if jobs else []
        for (member, *_), outcome in zip(jobs, outcomes, strict=True):
            if isinstance(outcome, str) and results.pop(member.name, None) is not None:
                warnings.warn(f"{outcome} It is left out of the default pool.", stacklevel=4)
            elif not isinstance(outcome, str) and member.name in results:
                results[member.name].append(outcome)
        members = [member for member in members if member.name in results]
        if members and loss and number < len(rounds) - 1:
            rows = sample.take(np.concatenate([test for _, test in folds[: ends[number + 1]]]))
            said = [np.concatenate([values for _, values in results[m.name]]) for m in members]
            weights = likely_weights(rows, np.column_stack(said), loss)
            members = [
                _settled(member, results[member.name][0][0]) if ends[number + 1] == 1 else member
                for member, weight in zip(members, weights, strict=True)
                if weight >= LEAST_WEIGHTS[number] or member.name == ALWAYS_KEPT
            ]
    trained = {}
    for member in members:
        fitted, predictions = zip(*results[member.name], strict=True)
        final = _mean_of(*fitted) if member.name in averaged else fitted[-1]
        by_fold = list(fitted[: len(folds)])
        trained[member.name] = Trained(final, by_fold, np.concatenate(predictions))
    return trained


def _checkpoints(sample: Sample, folds: list[Fold]) -> list[int]:
    """Return after how many folds the losers are stopped.

    A fold tells enough if it is large, and was trained on nearly as many rows as the final members.
    Smaller ones must first have held out every row.
    """
    train, test = folds[0]
    units = len(test) if sample.groups is None else len(np.unique(sample.groups[test]))
    if len(folds) > 2 and units >= FEWEST_RACE_ROWS and len(train) >= MOST_ROWS * len(sample):
        return [1, 2, len(folds)]
    held_out = np.cumsum([len(test) for _, test in folds])
    return [1 + int(np.argmax(held_out >= len(sample)))] if held_out[-1] > len(sample) else []


def _is_averaged(member: Member, rows: int, folds: list[Fold]) -> bool:
    """The folds' models will do if each saw most rows, and together they saw all."""
    if not ModelAbilities.of(member.model).averaged_with:
        return False
    seen = [train for train, _ in folds]
    return min(map(len, seen)) >= MOST_ROWS * rows and len(np.unique(np.concatenate(seen))) == rows


def _mean_of(first: Member, *others: Member) -> Member:
    member = copy(first)
    if averaged_with := ModelAbilities.of(first.model).averaged_with:
        member.model = averaged_with([other.model for other in others])
    return member


def _settled(member: Member, fitted: Member) -> Member:
    if settled := ModelAbilities.of(fitted.model).settled:
        member = copy(member)
        member.model = settled()
    return member


def _fit(
    member: Member, sample: Sample, fold: Fold | None, optional: bool
) -> tuple[Member, Array] | str:
    rows = sample if fold is None else sample.take(fold[0])
    try:
        fitted = member.refit_on(rows)
        if fold is None:
            return fitted, np.empty(0)
        return fitted, _predict_where_it_can(fitted, member.view(sample.take(fold[1])))
    except Exception as error:
        message = f"The member {member.name!r} failed to fit: {type(error).__name__}: {error}"
        if optional:
            return message
        raise ValueError(message) from error


def _predict_where_it_can(member: Member, X: Table) -> Array:
    """Give NaN for the few rows that the member refuses, such as a level that its fold lacked."""
    values, parts = np.full(X.shape[0], np.nan), [np.arange(X.shape[0])]
    refusals: list[ValueError] = []
    while parts and len(refusals) < MOST_REFUSALS:
        rows = parts.pop()
        try:
            values[rows] = member.checked_predict(take_rows(X, rows) if refusals else X)
        except ValueError as error:
            refusals.append(error)
            parts += np.array_split(rows, 2) if len(rows) > 1 else []
    # A refusal that no row explains, or that most rows meet, is the member's own fault.
    if refusals and (parts or not 0 < np.isnan(values).mean() <= 0.5):
        raise refusals[0]
    return values
