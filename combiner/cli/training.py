"""From a table and the shared options to everything that a `Combiner` needs."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import joblib
import pandas as pd
from sklearn.model_selection import PredefinedSplit

from combiner.cli.categories import Categories
from combiner.cli.options import TrainingOptions
from combiner.cli.schema import Schema, opened, table_name
from combiner.cli.screening import note_copies, useless_columns
from combiner.cli.specs import build_spec, build_specs
from combiner.cli.terminal import note
from combiner.engine.folds import Fold, forward_folds
from combiner.io.tables.column_types import TEXT
from combiner.io.tables.names import find_listed
from combiner.io.tables.options import ReadingOptions
from combiner.members import Column
from combiner.text import find_columns
from combiner.typing import Array

_CONNECTION_SECONDS = 10
_MOST_NAMED_FOLDS = 100


@dataclass
class Problem:
    """A table made ready for fitting.

    Attributes
    ----------
    X, y
        The rows that have a target; under `--time`, in order of time.
    members : list of (name, model), or None for the default pool
    groups, times : ndarray or None
    cv : int or list of (train, test)
    schema : Schema
    """

    X: pd.DataFrame
    y: "pd.Series[Any]"
    members: list[tuple[str, Any]] | None
    groups: Array | None
    times: Array | None
    cv: Any
    schema: Schema


def load_problem(
    path: str, target: str, reading: ReadingOptions, training: TrainingOptions
) -> Problem:
    """Read a table for fitting, with notes on what was read and what was left out."""
    if training.group and training.time:
        raise ValueError("--group and --time each decide the folds. Give one of them.")
    if training.fold_column and training.time:
        raise ValueError("--fold-column and --time each decide the folds. Give one of them.")
    members = build_specs("model", training.models)
    with opened(path, reading) as table:
        [target] = find_columns([target], table.names)
        group, time, fold = (
            name and find_columns([name], table.names)[0]
            for name in (training.group, training.time, training.fold_column)
        )
        folding = [name for name in (group, time, fold) if name]
        given = find_listed(training.prediction_columns, table.names)
        ignored = find_listed(training.ignore, table.names)
        roles = Counter([target, *given, *{*folding, *ignored}])
        if clash := [name for name, count in roles.items() if count > 1]:
            raise ValueError(f"Column {clash[0]!r} is given two roles. Give it one.")
        text = (*reading.text, *(name for name in (group, fold) if name))
        table.options = replace(reading, numeric=(*reading.numeric, target, *given), text=text)
        frame = table.read({*table.names} - {*ignored} | {*folding})
        note(f"Read {table_name(path)}: {table.describe()}.")
        frame = _with_target(frame, target)
        for name in folding:
            if (gaps := frame[name].isna()).any():
                raise ValueError(f"Row {gaps.idxmax()} has no {name!r}, which the folds need.")
        if time and table.types[time].kind == TEXT:
            raise ValueError(f"--time needs dates or numbers, and column {time!r} is text.")
    frame = (frame.sort_values(time, kind="stable") if time else frame).reset_index(drop=True)
    y, features = frame[target], frame.drop(columns=list(roles), errors="ignore")
    useless = useless_columns(features, y, table.unnamed if table.grid.layout.header else ())
    X = frame.drop(columns=[target, group, fold, *ignored, *useless], errors="ignore")
    if X.columns.empty:
        raise ValueError(f"No column is left to predict {target!r} from.")
    members += [(name, Column(name)) for name in given]
    groups, times = (frame[name].to_numpy() if name else None for name in (group, time))
    if not folding:
        note_copies(X, y)
    cv: Any = training.folds if times is None else forward_folds(times, training.folds)
    if fold:
        cv = _named_folds(frame[fold])
    return Problem(X, y, members or None, groups, times, cv, Schema.of_table(table, X, target))


def _named_folds(column: "pd.Series[Any]") -> list[Fold]:
    codes, names = pd.factorize(column, sort=True)
    if not 2 <= len(names) <= _MOST_NAMED_FOLDS:
        raise ValueError(
            f"--fold-column needs 2 to {_MOST_NAMED_FOLDS} folds, and {column.name!r} has "
            f"{len(names):,}. For subjects or other groups, use --group."
        )
    return list(PredefinedSplit(codes).split())


def load_rows(
    path: str, reading: ReadingOptions, schema: Schema
) -> tuple[pd.DataFrame, "pd.Series[Any]"]:
    """Read more rows, with their targets, the way that the training table was read."""
    with opened(path, replace(reading, text=(), numeric=(), dates=()), schema) as table:
        types = schema.match(table, with_target=True)
        frame = table.read(types, types)[list(types)]
        note(f"Read {table_name(path)}: {table.describe()}.")
        target = str(schema.target)
        frame = _with_target(frame.set_axis([*schema.features, target], axis=1), target)
    categories = Categories(schema)
    X = categories.respell(frame.drop(columns=target))
    categories.report()
    return X, frame[target]


def _with_target(frame: pd.DataFrame, target: str) -> pd.DataFrame:
    """Leave out the rows that have no target, and count them in a note."""
    gaps = frame[target].isna()
    if gaps.all():
        raise ValueError(f"The target {target!r} is empty in every row.")
    if not gaps.any():
        return frame
    note(f"Note: Skipped {gaps.sum():,} row(s) with no target, the first in row {gaps.idxmax()}.")
    return frame[~gaps]


def combiner_settings(training: TrainingOptions) -> dict[str, Any]:
    """Return the keyword arguments of `Combiner` that do not depend on the table."""
    reliability = () if training.reliability == ("auto",) else training.reliability
    return {
        "reliability": build_specs("reliability", reliability) or "auto",
        "rule": build_spec("rule", training.rule or "auto")[1],
        "n_jobs": training.jobs,
        "random_state": training.seed,
        "verbose": True,
    }


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Send joblib's jobs to the dask scheduler at an address, if there is one."""
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise ImportError("--scheduler needs dask: pip install 'combiner[dask]'.") from None
    with Client(address, timeout=_CONNECTION_SECONDS) as client:
        if sum(client.nthreads().values()) < 2:  # joblib then sends it nothing.
            note("Note: The cluster has fewer than two threads, so the jobs may run here.")
        with joblib.parallel_config(backend="dask", n_jobs=-1):
            yield
