"""Fitted LightGBM, XGBoost and CatBoost boosters, and their files, as members used as they are."""

from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from combiner import Member
from combiner.typing import Array, Table
from combiner_plugins.adapters.libraries import (
    comes_from,
    first_bytes,
    pick_columns,
    require,
    with_levels,
)
from combiner_plugins.adapters.seen_rows import has_seen


class NativeMember(Member):
    def inputs(self, X: Table) -> Any:
        """Return the rows as the booster takes them."""
        raise NotImplementedError

    def predict(self, X: Table) -> Any:
        return self.model.predict(self.inputs(X))

    def has_seen(self, X: Table, y: Array) -> bool:
        """Return True if the booster was surely trained on these rows."""
        return has_seen(self.model, self.inputs(X), y)


class LightGBMMember(NativeMember):
    def inputs(self, X: Table) -> Any:
        X = pick_columns(X, _real_names(self.model.feature_name(), "Column_"))
        levels = self.model.pandas_categorical
        if not levels or not isinstance(X, pd.DataFrame):
            # Without stored levels LightGBM would code categories anew in each batch.
            return _numbers(X)
        labels = [label for label in X if not pd.api.types.is_numeric_dtype(X[label])]
        if len(labels) != len(levels):  # Some categories are numbers, as a CSV file gives them.
            params = self.model.params
            positions = params.get("categorical_column") or params.get("categorical_feature") or []
            coded = {X.columns[int(position)] for position in positions}
            labels = [label for label in X if label in coded or label in labels]
        if len(labels) != len(levels):
            raise ValueError(f"it has {len(levels)} category columns, and X has {labels}.")
        return with_levels(X, dict(zip(labels, levels, strict=True)))


class XGBoostMember(NativeMember):
    def predict(self, X: Table) -> Any:
        return self.model.inplace_predict(self.inputs(X))

    def inputs(self, X: Table) -> Any:
        X = pick_columns(X, self.model.feature_names)
        kinds = self.model.feature_types or []
        if "c" not in kinds or not isinstance(X, pd.DataFrame):
            return _numbers(X)
        levels = {}
        if hasattr(self.model, "get_categories"):  # XGBoost stores the levels since 3.1.
            stored = self.model.get_categories(export_to_arrow=True).to_arrow() or []
            levels = {
                label: known.to_pylist()
                for label, (_, known) in zip(X.columns, stored, strict=False)
                if known is not None
            }
        return with_levels(X, levels)


class CatBoostMember(NativeMember):
    def inputs(self, X: Table) -> Any:
        return pick_columns(X, _real_names(self.model.feature_names_, ""))


def _real_names(names: list[str], prefix: str) -> list[str] | None:
    """Return None for the names that a library makes up for the columns of an array."""
    return None if names == [f"{prefix}{position}" for position in range(len(names))] else names


def _numbers(X: Table) -> Any:
    if isinstance(X, pd.DataFrame):
        return X.to_numpy(dtype=float, na_value=np.nan)
    return X.astype(float, copy=False)


class _NativeAdapter:
    library: ClassVar[str]
    member: ClassVar[type[Member]]

    def accepts(self, model: Any) -> bool:
        return comes_from(model, self.library, "Booster")

    def wrap(self, model: Any) -> Member:
        return self.member(model)

    def open(self, path: Path) -> Any:
        if not self.recognises(first_bytes(path)):
            return None
        library = require(self.library)
        try:
            return self.read(library, path)
        except Exception as error:  # Each library has its own class, with a trace in the text.
            reason = str(error).strip().partition("\n")[0]
            raise ValueError(f"{self.library} cannot read {path}: {reason}") from error

    def recognises(self, start: bytes) -> bool:
        raise NotImplementedError

    def read(self, library: Any, path: Path) -> Any:
        raise NotImplementedError


class LightGBMAdapter(_NativeAdapter):
    library, member = "lightgbm", LightGBMMember

    def recognises(self, start: bytes) -> bool:
        return start.split()[:1] == [b"tree"] and b"version=" in start

    def read(self, library: Any, path: Path) -> Any:
        # LightGBM ends the whole process when it meets half a tree.
        if b"\nend of parameters" not in path.read_bytes():
            raise ValueError("the file is cut off.")
        return library.Booster(model_file=path)


class XGBoostAdapter(_NativeAdapter):
    library, member = "xgboost", XGBoostMember

    def recognises(self, start: bytes) -> bool:
        return start.startswith(b"{") and b"learner" in start

    def read(self, library: Any, path: Path) -> Any:
        # From a path, XGBoost would take the extension for the format.
        return library.Booster(model_file=bytearray(path.read_bytes()))


class CatBoostAdapter(_NativeAdapter):
    library, member = "catboost", CatBoostMember

    def accepts(self, model: Any) -> bool:
        # Its subclasses are scikit-learn estimators, and can be refitted.
        is_base = comes_from(model, "catboost") and type(model).__name__ == "CatBoost"
        return is_base and bool(model.is_fitted())

    def recognises(self, start: bytes) -> bool:
        is_json = start.startswith(b"{") and (b"features_info" in start or b"ctr_data" in start)
        return is_json or start.startswith(b"CBM1")

    def read(self, library: Any, path: Path) -> Any:
        kind = "cbm" if first_bytes(path).startswith(b"CBM1") else "json"
        return library.CatBoost().load_model(str(path), format=kind)
