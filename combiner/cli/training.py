"""From a table and the shared options to everything that a `Combiner` needs."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import joblib
import pandas as pd
from sklearn.model_selection import PredefinedSplit

from combiner.cli import prediction_files
from combiner.cli.options import TrainingOptions
from combiner.cli.reading import TableFormat, opened, table_name, with_target
from combiner.cli.specs import build_spec, build_specs
from combiner.cli.terminal import note
from combiner.engine.folds import Fold
from combiner.io.tables.column_types import TEXT
from combiner.io.tables.names import find_listed
from combiner.io.tables.options import ReadingOptions
from combiner.members import Column
from combiner.text import find_columns, listed
from combiner.typing import Array

_CONNECTION_SECONDS = 10
_MOST_NAMED_FOLDS = 100
_DATE_NAME = re.compile(r"(?i:(\b|_)(date|datum|day|time|datetime|timestamp)(\b|_))|[a-z]Date$")


@dataclass
class Problem:
    """A table made ready for fitting.

    Attributes
    ----------
    X, y
        The rows that have a target, under their numbers in the file.
    members : list of (name, model), or None for the default pool
    groups : ndarray or None
    time : as for `Combiner`
    cv : int or list of (train, test)
    format : TableFormat
    """

    X: pd.DataFrame
    y: "pd.Series[Any]"
    members: list[tuple[str, Any]] | None
    groups: Array | None
    time: Any
    cv: Any
    format: TableFormat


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
        group, time, fold, key = (
            name and find_columns([name], table.names)[0]
            for name in (training.group, training.time, training.fold_column, training.key)
        )
        folding = [name for name in (group, time, fold) if name]
        given = find_listed(training.prediction_columns, table.names)
        ignored = find_listed(training.ignore, table.names)
        keyed = [key] if key else []
        roles = Counter([target, *given, *{*folding, *keyed, *ignored}])
        if clash := [name for name, count in roles.items() if count > 1]:
            raise ValueError(f"Column {clash[0]!r} is given two roles. Give it one.")
        text = (*reading.text, *(name for name in (group, fold, key) if name))
        table.options = replace(reading, numeric=(*reading.numeric, target, *given), text=text)
        frame = table.read({*table.names} - {*ignored} | {*folding, *keyed})
        note(f"Read {table_name(path)}: {table.describe()}.")
        frame = with_target(frame, target)
        for name in folding:
            if (gaps := frame[name].isna()).any():
                raise ValueError(f"Row {gaps.idxmax()} has no {name!r}, which the folds need.")
        if time and table.types[time].kind == TEXT:
            raise ValueError(f"--time needs dates or numbers, and column {time!r} is text.")
        keys = prediction_files.as_keys(frame[key]) if key else None
    files = prediction_files.read_files(training.predictions, key, reading, table.names)
    if keys is not None:
        named = prediction_files.named_as_new(files, table.names)
        frame, given = prediction_files.joined(frame, keys, named), [*given, *named]
    X, y = (
        frame.drop(columns=[target, group, fold, key, *({*ignored} - {time})], errors="ignore"),
        frame[target],
    )
    # As plain text, the model would judge anew whether they are numbers.
    told = find_listed(reading.text, table.names)
    X = X.astype({name: "category" for name in told if name in X})
    _note_serial_dates(X)
    if X.columns.empty:
        raise ValueError(f"No column is left to predict {target!r} from.")
    members += [(name, Column(name)) for name in given]
    groups = frame[group].to_numpy() if group else None
    times = Column(time) if time in ignored else time
    cv = _named_folds(frame[fold]) if fold else training.folds
    return Problem(X, y, members or None, groups, times, cv, TableFormat.of_table(table, X, target))


def _note_serial_dates(X: pd.DataFrame) -> None:
    """Point out a spreadsheet's counts of days, or yyyymmdd, from 1950 to 2100."""
    spans = (18_264, 73_051), (19_500_101, 21_000_101)
    numbers = {name: X[name].dropna() for name in X if X[name].dtype.kind == "f"}
    if names := [
        str(name)
        for name, cells in numbers.items()
        if _DATE_NAME.search(str(name))
        and len(cells)
        and any(cells.between(*s).all() for s in spans)
    ]:
        note(f"Note: Read as numbers, but looks like dates (see --dates): {listed(names)}.")


def _named_folds(column: "pd.Series[Any]") -> list[Fold]:
    codes, names = pd.factorize(column, sort=True)
    if not 2 <= len(names) <= _MOST_NAMED_FOLDS:
        raise ValueError(
            f"--fold-column needs 2 to {_MOST_NAMED_FOLDS} folds, and {column.name!r} has "
            f"{len(names):,}. For subjects or other groups, use --group."
        )
    return list(PredefinedSplit(codes).split())


def combiner_settings(training: TrainingOptions) -> dict[str, Any]:
    """Return the keyword arguments of `Combiner` that do not depend on the table."""
    reliability = () if training.reliability == ("auto",) else training.reliability
    return {
        "reliability": build_specs("reliability", reliability) or "auto",
        "rule": build_spec("rule", training.rule or "auto")[1],
        "loss": build_spec("loss", training.loss)[1],
        "bounds": training.bounds,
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
