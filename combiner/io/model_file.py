"""Save a fitted model, and open it again without pickle."""

import json
import os
import shutil
import warnings
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import BadZipFile, ZipFile

from sklearn.exceptions import InconsistentVersionWarning
from sklearn.utils.validation import check_is_fitted

from combiner.abilities import AdapterAbilities
from combiner.atomic import atomic_path
from combiner.engine.estimator import Combiner
from combiner.io.stored import archive, format_1, format_1_states, manifest, probe, trust
from combiner.io.stored.graph import Flattener, Upgrade, rebuild
from combiner.parts import Part
from combiner.registry import plugins


class _Refusal(ValueError):
    """A reason that comes with its own cure, which library versions have no part in."""


def save(model: Any, path: str | os.PathLike[str], metadata: dict[str, Any] | None = None) -> None:
    """Write a fitted model to a file, completely or not at all.

    The file holds no pickle, and is opened again before it replaces an old one. It holds training
    rows, so share it only with those who may see them.

    Parameters
    ----------
    model : Combiner or another fitted estimator
    path : path-like
    metadata : dict, optional
        Anything that JSON can hold. `combiner.io.model_file.read_model` returns it with the model.

    Raises
    ------
    ValueError
        If some part, which the message names, could not be loaded again.

    Examples
    --------
    Save a model of simulated data, and open it again.

    >>> from sklearn.datasets import make_friedman1
    >>> import combiner
    >>> X, y = make_friedman1(100, random_state=0)
    >>> model = combiner.Combiner(["ridge", "knn"], rule="global").fit(X, y)
    >>> combiner.save(model, "friedman.model")
    >>> combiner.load("friedman.model").predict(X[:3]).shape
    (3,)
    """
    if isinstance(model, str | os.PathLike):
        raise TypeError("save takes the model first, and then the path.")
    if isinstance(model, Combiner):
        check_is_fitted(model)
    json.dumps(metadata)
    rows = probe.probe_rows(model)
    try:
        flat = _flatten((model, rows, probe.answers(model, rows)))
    except Exception as error:  # A member's own `__getstate__` may raise anything.
        raise ValueError(f"Cannot save {_culprit(model)}: {error}") from error
    described = manifest.describe(model, flat.records, rows) | {"metadata": metadata or {}}
    # The draft stands apart, since `path` may be a pipe and cannot then be read back.
    with atomic_path(path) as target, TemporaryDirectory() as folder:
        draft = target if target.is_file() else Path(folder, "draft")
        archive.write(draft, described, flat.records, flat.arrays)
        try:
            with ZipFile(draft) as file:
                archive.check_size(file)
                _build(flat.records, archive.read_arrays(file))
        except Exception as error:
            raise ValueError(f"Cannot save {_culprit(model)}: {error}") from error
        if draft != target:
            with draft.open("rb") as source, target.open("wb") as sink:
                shutil.copyfileobj(source, sink)


def load(path: str | os.PathLike[str], trusted: Iterable[Any] = ()) -> Any:
    """Open a file that `save` wrote, and check that the model still predicts as it did.

    Parameters
    ----------
    path : path-like
    trusted : list, optional
        Classes and functions, or their dotted names, that the file may use beyond the built-ins
        and the usual scikit-learn estimators. Their code will run on the file's data. Load
        without this first, and the refusal lists the names that are needed.

    Returns
    -------
    Combiner or another fitted estimator
        The model that was saved. `save` has an example.

    Raises
    ------
    ValueError
        If the file is damaged or foreign, or needs something to be installed or trusted.
    """
    return read_model(path, trusted)[0]


def read_model(
    path: str | os.PathLike[str], trusted: Iterable[Any] = ()
) -> tuple[Any, dict[str, Any]]:
    """Return the model, as `load` does, and the metadata that was saved with it."""
    if isinstance(trusted, bool):
        raise TypeError("trusted takes a list of names. Load without it to see which are needed.")
    trusted = [trusted] if isinstance(trusted, str) or callable(trusted) else list(trusted or ())
    others: list[str] = []
    try:
        with ZipFile(path) as file:
            if archive.MANIFEST not in file.namelist():
                raise BadZipFile
            archive.check_size(file)
            archive.check_entries(file)
            described = json.loads(file.read(archive.MANIFEST))
            others = manifest.other_versions(described)
            manifest.check_format(described)
            records = json.loads(file.read(archive.RECORDS))
            is_first = described["format"] == 1
            records = format_1.migrate(records) if is_first else records
            records = trust.as_imported(records, trusted)
            _check_needs(records, described, trusted)
            if is_first:
                upgrade = partial(format_1_states.upgraded, metadata=described["metadata"])
                model, rows = _build(records, format_1.read_arrays(file), upgrade)
            else:
                model, rows = _build(records, archive.read_arrays(file))
            if others and rows is None:
                raise ValueError("it has no probe rows to show that it works under these versions.")
            return model, dict(described["metadata"])
    except (FileNotFoundError, IsADirectoryError, PermissionError):
        raise
    except BadZipFile as error:
        raise ValueError(
            f"{path} is not a model file, or is cut off. Only files that `combiner fit` or "
            "`combiner.save` wrote can be opened, and never a pickle."
        ) from error
    except Exception as error:  # Whatever a damaged file makes a library raise.
        reason = str(error) if isinstance(error, ValueError) else f"{error!r}."
        if others and not isinstance(error, _Refusal):
            reason += f" Install the versions that saved it: {' '.join(others)}"
        # The reason quotes the file, which must not steer the terminal.
        reason = "".join(letter if letter.isprintable() else " " for letter in reason)
        raise ValueError(f"Cannot open {path}: {reason}") from error


def _check_needs(records: list[Any], described: dict[str, Any], trusted: list[Any]) -> None:
    needs = [manifest.how_to_get(package, described) for package in trust.missing_packages(records)]
    reasons = [f"it needs code that is missing here: {'; '.join(needs)}."] if needs else []
    if untrusted := trust.audit(records, trusted):
        flags = " ".join(f"--trust {name}" for name in untrusted)
        reasons.append(
            "it uses code that is not built in. If you trust that code and the file's author, "
            f"pass trusted={untrusted}, or on the command line {flags}"
        )
    if reasons:
        raise _Refusal(" Also, ".join(reasons))


def _build(
    records: list[Any], arrays: list[Any], upgrade: Upgrade = Part.upgraded
) -> tuple[Any, Any]:
    """Return the model and its probe rows, once it has answered them rightly."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InconsistentVersionWarning)  # The probe decides that.
        model, rows, answers = rebuild(records, arrays, upgrade)
    probe.check_answers(model, rows, answers)
    return model, rows


def _flatten(value: Any) -> Flattener:
    offers = [(adapter, AdapterAbilities.of(adapter).storable) for adapter in plugins().adapters()]

    def storable(part: Any) -> Any:
        return next(
            (make(part) for adapter, make in offers if make and adapter.accepts(part)), part
        )

    return Flattener(value, storable)


def _culprit(model: Any) -> str:
    """Name the first part that does not come back from its records."""
    for kind, name, part in manifest.plugins_in(model):
        try:
            flat = _flatten(part)
            rebuild(flat.records, flat.arrays)
        except Exception:
            return f"the {kind} {name!r}"
    return "the model"
