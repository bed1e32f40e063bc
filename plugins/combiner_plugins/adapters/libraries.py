"""What the adapters of optional libraries share. None imports its library until it must."""

import re
from collections import defaultdict
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from combiner.typing import Table


def comes_from(model: Any, package: str, name: str | None = None) -> bool:
    """Say whether the model's class, or a base of it, is of this package and has this name."""
    return any(
        f"{base.__module__}.".startswith(f"{package}.") and name in (None, base.__name__)
        for base in type(model).__mro__
    )


def require(module: str, extra: str | None = None) -> Any:
    """Import an optional library, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ValueError(
            f"This model needs {module}. Install it, or the extra combiner[{extra or module}]."
        ) from error


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(128)


def pick_columns(X: Table, names: list[str] | None) -> Table:
    """Return the columns that a fitted model knows, in its order.

    An array, or any table for a model that knows no names, is read by position. Libraries replace
    spaces and signs in names, so a name with no exact match is matched without regard to those.
    """
    if not names or not isinstance(X, pd.DataFrame):
        return X
    exact = {str(label): position for position, label in enumerate(X.columns)}
    if list(exact) == list(names):
        return X.set_axis(names, axis=1)
    alike = defaultdict(list)
    for label, position in exact.items():
        alike[_plain(label)].append(position)
    found = [[exact[name]] if name in exact else alike[_plain(name)] for name in names]
    missing = [name for name, positions in zip(names, found, strict=True) if len(positions) != 1]
    if missing:
        raise ValueError(f"it needs the columns {missing[:20]}, and X has {list(exact)[:20]}.")
    return X.iloc[:, [positions[0] for positions in found]].set_axis(names, axis=1)


def with_levels(X: pd.DataFrame, levels: dict[Any, list[Any]]) -> pd.DataFrame:
    """Give these columns the categories of training. A level not seen then is a gap."""
    X = X.copy()
    for label, known in levels.items():
        categories = pd.Index(known)
        codes = categories.get_indexer(pd.Index(X[label].astype(object)))
        X[label] = pd.Categorical.from_codes(codes, categories)
    return X


def _plain(name: str) -> str:
    return re.sub(r"\W", "_", name)
