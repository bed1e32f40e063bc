"""The (member x fold) loop: fits each trainable member on each fold, and on all rows."""

import warnings
from dataclasses import dataclass

import numpy as np

from combiner.abilities import ModelAbilities
from combiner.engine.folds import Fold
from combiner.members import Member
from combiner.parallel import run_jobs
from combiner.rows import Sample, take_rows
from combiner.typing import Array, Table

MOST_REFUSALS = 500  # of one fold's rows or parts of them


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
    optional: bool,
    n_jobs: int | None,
    verbose: bool,
) -> dict[str, Trained]:
    """Cross-fit trainable members. One that fails is dropped if `optional`, else it is an error."""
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
    jobs = [(member, sample, fold, optional) for member in members for fold in (None, *folds)]
    progress = "Fitting members" if verbose else None
    results = iter(run_jobs(_fit, jobs, n_jobs=n_jobs, progress=progress) if jobs else ())
    trained = {}
    for member in members:
        outcomes = [next(results) for _ in range(1 + len(folds))]
        failure = next((outcome for outcome in outcomes if isinstance(outcome, str)), None)
        if failure:
            warnings.warn(f"{failure} It is left out of the default pool.", stacklevel=4)
            continue
        fitted, predictions = zip(*outcomes, strict=True)
        trained[member.name] = Trained(fitted[0], list(fitted[1:]), np.concatenate(predictions))
    return trained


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
