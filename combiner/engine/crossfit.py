"""From a table and members to the fitted pool, and the held-out evidence about it."""

import warnings
from typing import Any

import numpy as np

from combiner.engine.design import make_design
from combiner.engine.evidence import Evidence, FoldFit
from combiner.engine.folds import PARTS, divide
from combiner.engine.pool import Pool
from combiner.engine.specs import make_loss
from combiner.engine.surprises.guard import Guard
from combiner.engine.surprises.notes import say_failures
from combiner.engine.training import Trained, train
from combiner.evidence import Reference
from combiner.members import Member
from combiner.typing import Array, Table


def cross_fit(
    estimators: Any,
    X: Table,
    y: Any,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    cv: Any = 5,
    time: Any = None,
    loss: Any = "squared_error",
    seed: int = 0,
    n_jobs: int | None = None,
    verbose: bool = False,
    guarded: bool = True,
    repeats: bool = False,
) -> tuple[Pool, Evidence]:
    """Fit the members, and collect their predictions on rows that they did not see.

    `guarded` says whether the pool should also learn to meet surprising rows. `repeats` deals a
    small table's folds several times, as the default pool always does.
    """
    repeats |= estimators is None
    design = make_design(
        estimators, X, y, sample_weight, groups, cv, seed, time, make_loss(loss), repeats
    )
    members, sample, folds, given = design.members, design.sample, design.folds, design.given
    held_out = np.concatenate([test for _, test in folds])
    rows = sample.take(held_out)
    trained = train(
        [member for member in members if member.trainable],
        sample,
        folds,
        default_pool_loss=design.loss if estimators is None else None,
        n_jobs=n_jobs,
        verbose=verbose,
    )
    for member in members:
        if not member.trainable:
            values = (
                given[member.name][held_out]
                if member.name in given
                else member.checked_predict(member.view(rows))
            )
            _warn_if_suspect(member, values, rows.y)
            trained[member.name] = Trained(member, [member] * len(folds), values)
    results = [trained[member.name] for member in members if member.name in trained]
    if not results:
        raise ValueError("No member of the default pool could be fitted to this table.")

    predictions = np.column_stack([result.held_out for result in results])
    # In a stream, a member that has given nothing yet may still come.
    tested_on = predictions if time is None else None
    pool = Pool(design.schema, [result.final for result in results], tested_on)
    usable = pool.fill_failures(predictions)
    if not usable.all():
        failures = dict(zip(pool.names, (~usable).sum(axis=0), strict=True))
        warnings.warn(say_failures(failures), stacklevel=3)
    fold_of_row = np.repeat(np.arange(len(folds)), [len(test) for _, test in folds])
    vouching = design.groups[held_out]
    if len(np.unique(vouching)) < 2:
        raise ValueError("cv holds out only one row or group, and at least two are needed.")
    reference = Reference(
        X=rows.X,
        features=rows.features,
        y=rows.y,
        sample_weight=rows.sample_weight,
        predictions=predictions,
        members=pool.members,
        training=sample,
        folds=fold_of_row,
        groups=vouching,
        parts=_parts(fold_of_row, vouching, seed),
        times=None if design.times is None else design.times[held_out],
        loss=design.loss,
        stopped=tuple(m.kind for m in members if m.name not in trained),
        seed=seed,
        n_jobs=n_jobs,
        verbose=verbose,
    )
    if guarded and not design.schema.reduction:  # The view's columns are not the user's cells.
        pool.guard = Guard.fit(design, reference, held_out, usable)
        pool.domain = pool.guard.domain
    fold_fits = [
        FoldFit([result.by_fold[fold] for result in results], training)
        for fold, (training, _) in enumerate(folds)
    ]
    # A column's first feature is its value, and any others are its calendar's cycles.
    sources = design.schema.encoding.sources().tolist()
    trend = tuple(sources.index(column) for column in design.schema.time_cells)
    return pool, Evidence(reference, usable, design.positions[held_out], fold_fits, trend)


def _parts(folds: Array, groups: Array, seed: int) -> Array:
    """Follow the members' folds where that keeps groups whole, else divide the groups anew.

    A stage can recognise a fold's model by its predictions, and learn quirks that the final
    model does not have. Holding out whole folds keeps that from looking like a gain.
    """
    pairs = np.unique(groups * (folds.max() + 1) + folds)
    if folds.max() >= 2 and len(pairs) == len(np.unique(groups)):
        return divide(folds, PARTS, seed)
    return divide(groups, PARTS, seed)


def _warn_if_suspect(member: Member, predictions: Array, y: Array) -> None:
    finite = np.isfinite(predictions)
    if finite.sum() < 5 or not np.ptp(y):
        return
    residuals = (y - predictions)[finite] / y.std()
    if np.mean(np.abs(residuals) < 1e-9) > 0.9:
        warnings.warn(
            f"The member {member.name!r} reproduces y exactly, so it has probably seen these rows "
            "in training and will get too much trust. Fit the combiner on rows that it has not "
            "seen, or let the combiner train it.",
            stacklevel=4,
        )
    elif abs(np.median(residuals)) > 1 or np.median(np.abs(residuals)) > 3:
        warnings.warn(
            f"The member {member.name!r} is far off the scale of y. "
            "Check that it predicts y, in the same units.",
            stacklevel=4,
        )
