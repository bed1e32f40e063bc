"""The (member x fold) loop: fits each trainable member on each fold, and on all rows."""

import warnings
from copy import copy
from dataclasses import dataclass

import numpy as np
import pandas as pd

from combiner.engine.folds import Fold
from combiner.evidence import Sample
from combiner.members import Member
from combiner.parallel import run_jobs
from combiner.typing import Array

TRIAL_ROWS = 200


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
        if len(sample) > (limit := getattr(member.model, "row_limit", np.inf)):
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
    members = [_with_suitable_input(member, sample) for member in members]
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
        # Each fit gets its own rows, so that a model that writes into X harms no other.
        fitted = member.refit(member.view(rows).copy(), rows.y.copy(), rows.sample_weight)
        if fold is None:
            return fitted, np.empty(0)
        return fitted, fitted.checked_predict(member.view(sample.take(fold[1])))
    except Exception as error:
        message = f"The member {member.name!r} failed to fit: {type(error).__name__}: {error}"
        if optional:
            return message
        raise ValueError(message) from error


def _with_suitable_input(member: Member, sample: Sample) -> Member:
    """Give the encoding to a model that cannot take the table's text or gaps, found by trying."""
    if member.takes_encoding:
        return member
    table = pd.DataFrame(sample.X)
    gaps = table.isna().to_numpy()
    if not gaps.any() and all(map(pd.api.types.is_numeric_dtype, table.dtypes)):
        return member
    spread = np.linspace(0, len(sample) - 1, TRIAL_ROWS).astype(int)
    trial = sample.take(np.union1d(spread, gaps.argmax(axis=0)))
    encoded = copy(member)
    encoded.takes_encoding = True
    # Some models fail on few rows whatever they hold, and then all rows must settle it.
    attempts = ((form, rows) for rows in (trial, sample) for form in (member, encoded))
    return next((form for form, rows in attempts if _works(form, rows)), member)


def _works(member: Member, trial: Sample) -> bool:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            X = member.view(trial)
            return bool(
                np.isfinite(member.refit(X.copy(), trial.y.copy()).checked_predict(X)).all()
            )
        except Exception:
            return False
