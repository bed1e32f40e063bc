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
    """Return the columns that a fitted model knows, in its order and under its names.

    An array, or any table for a model that knows no names, is read by position.
    """
    if not names or not isinstance(X, pd.DataFrame):
        return X
    return in_order(X, names).set_axis(names, axis=1)


def in_order(X: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Return the columns with these names.

    Libraries replace spaces and signs in names, so a name with no exact match is matched without
    regard to those.
    """
    exact = {str(label): position for position, label in enumerate(X.columns)}
    if list(exact) == list(names):
        return X
    alike = defaultdict(list)
    for label, position in exact.items():
        alike[_plain(label)].append(position)
    found = [[exact[name]] if name in exact else alike[_plain(name)] for name in names]
    missing = [name for name, positions in zip(names, found, strict=True) if len(positions) != 1]
    if missing:
        raise ValueError(f"it needs the columns {missing[:20]}, and X has {list(exact)[:20]}.")
    return X.iloc[:, [positions[0] for positions in found]]


def real_names(names: Any, prefix: str) -> list[str] | None:
    """Return None for the names that a library makes up for the columns of an array."""
    made_up = [f"{prefix}{position}" for position in range(len(names))]
    return None if list(names) == made_up else list(map(str, names))


def booster_library(model: Any) -> str | None:
    return next((n for n in ("lightgbm", "xgboost", "catboost") if comes_from(model, n)), None)


def _plain(name: str) -> str:
    return re.sub(r"\W", "_", name)
