"""Settles, by trying, which form of the table each member receives."""

import warnings
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from combiner.abilities import ModelAbilities
from combiner.columns import as_labels, column_kind, is_text
from combiner.engine.schema import Schema
from combiner.members import Member
from combiner.rows import Sample
from combiner.typing import Table

TRIAL_ROWS = 200


def with_suitable_inputs(members: list[Member], schema: Schema, sample: Sample) -> list[Member]:
    """Return the members, each set to take the encoding or what it can use of the table."""
    left_out = np.flatnonzero(~np.isin(schema.inputs, schema.encoded)).tolist()
    settled = []
    for member in members:
        if schema.reduction:
            member = _for_sparse(member, sample)
        elif member.column is None and not member.takes_encoding:
            settle = _trainable if member.trainable else _frozen
            member = settle(member, sample, left_out)
            if not member.trainable and not member.hidden:
                schema.optional = []  # It was fitted elsewhere, perhaps on those very columns.
        settled.append(member)
    return settled


def _for_sparse(member: Member, sample: Sample) -> Member:
    """Give a sparse matrix or texts as they are, and the dense view to a model that needs one."""
    declined = member.takes_encoding and not ModelAbilities.of(member.model).takes_sparse
    if declined or not member.trainable:
        return member
    trial = sample.take(np.unique(np.linspace(0, len(sample) - 1, TRIAL_ROWS).astype(int)))
    raw, encoded = (_changed(member, takes_encoding=choice) for choice in (False, True))
    return encoded if not _works(raw, trial) and _works(encoded, trial) else raw


def _frozen(member: Member, sample: Sample, left_out: list[int]) -> Member:
    """Hide the left-out columns only from a model that fails with them and works without."""
    if not left_out:
        return member
    trial, hiding = _trial_rows(sample), _changed(member, hidden=tuple(left_out))
    return hiding if not _works(member, trial) and _works(hiding, trial) else member


def _trainable(member: Member, sample: Sample, left_out: list[int]) -> Member:
    """Hide row numbers, and give the encoding to a model that cannot take text or gaps.

    Text that differs in every row stays in the table, since the model may vectorise it.
    """
    table = pd.DataFrame(sample.X)
    numeric = tuple(j for j in left_out if column_kind(table.iloc[:, j]) == "number")
    member = _changed(member, hidden=numeric) if numeric else member
    table = pd.DataFrame(member.view(sample))
    if not table.isna().any(axis=None) and all(map(pd.api.types.is_numeric_dtype, table.dtypes)):
        return member
    encoded = _changed(member, takes_encoding=True)
    # Some models fail on few rows whatever they hold, and then all rows must settle it.
    for rows in (_trial_rows(sample), sample):
        if _works(member, replace(rows, X=_with_lettered_codes(rows.X))):
            return member
        if _works(encoded, rows):
            return encoded
    return member


def _trial_rows(sample: Sample) -> Sample:
    """Return some rows from all over the table, and the first gap of each column."""
    spread = np.linspace(0, len(sample) - 1, TRIAL_ROWS).astype(int)
    return sample.take(np.union1d(spread, pd.DataFrame(sample.X).isna().to_numpy().argmax(axis=0)))


def _with_lettered_codes(X: Table) -> Table:
    """Put a letter before codes such as 007, so that a model that reads them as numbers fails."""
    table = pd.DataFrame(X).copy()
    for position, (_, column) in enumerate(pd.DataFrame(X).items()):
        if is_text(column) and column_kind(column) == "category":
            codes, labels = as_labels(column)
            if pd.to_numeric(pd.Series([text for text in labels if text]), "coerce").notna().all():
                cells = np.array([f"c{text}" if text else None for text in labels])[codes]
                kind: Any = "category" if column.dtype == "category" else column.dtype
                table.isetitem(position, pd.array(cells, dtype=kind))
    return table if isinstance(X, pd.DataFrame) else table.to_numpy()


def _changed(member: Member, **attributes: Any) -> Member:
    member = copy(member)
    vars(member).update(attributes)
    return member


def _works(member: Member, trial: Sample) -> bool:
    with warnings.catch_warnings(action="ignore"):
        try:
            fitted = (
                member.refit_on(replace(trial, sample_weight=None)) if member.trainable else member
            )
            return bool(np.isfinite(fitted.checked_predict(member.view(trial))).all())
        except Exception:
            return False
