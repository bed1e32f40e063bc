"""Gives a fitted booster its rows as it had them in training: the columns and their categories."""

import re
from itertools import combinations
from math import comb
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_float_dtype, is_numeric_dtype

from combiner.typing import Array, Table
from combiner_plugins.adapters.libraries import pick_columns, real_names

MOST_GUESSES = 10_000


def lightgbm_inputs(booster: Any, X: Table) -> Any:
    X = pick_columns(X, real_names(booster.feature_name(), "Column_"))
    levels = booster.pandas_categorical or []
    if not levels or _holds_codes(X, levels):
        return as_floats(X)
    table = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).infer_objects()
    return _coded(table, dict(zip(_category_columns(booster, table), levels, strict=True)))


def xgboost_inputs(booster: Any, X: Table) -> Any:
    X = pick_columns(X, booster.feature_names)
    positions = [j for j, kind in enumerate(booster.feature_types or []) if kind == "c"]
    if not positions:
        return as_floats(X)
    if X.shape[1] != booster.num_features():
        raise ValueError(f"it takes {booster.num_features()} columns, and X has {X.shape[1]}.")
    levels = {}
    if hasattr(booster, "get_categories"):  # XGBoost stores the levels since 3.1.
        stored = booster.get_categories(export_to_arrow=True).to_arrow() or []
        for j, (_, known) in enumerate(stored):
            if known is not None:
                levels[j] = _xgboost_levels(known, X, j)
    if _holds_codes(X, list(levels.values())):
        return as_floats(X)
    table = pd.DataFrame(X)
    for j in set(positions) - set(levels):
        if isinstance(table.dtypes.iloc[j], pd.CategoricalDtype):
            levels[j] = list(table.iloc[:, j].cat.categories)
    return _coded(table, levels)


def _xgboost_levels(stored: Any, X: Table, position: int) -> list[Any]:
    """Read a column's levels. XGBoost counts letters but cuts bytes, so only ASCII survives."""
    if stored.type != "string":
        return list(stored.to_pylist())
    pieces = stored.cast("binary").to_pylist()
    levels, content = [piece.decode(errors="replace") for piece in pieces], b"".join(pieces)
    if content.isascii() or not (isinstance(X, pd.DataFrame) or X.dtype.kind in "OU"):
        return levels
    column = pd.DataFrame(X).iloc[:, position]
    if isinstance(column.dtype, pd.CategoricalDtype):
        own = list(map(str, column.cat.categories))
        fits = list(map(len, own)) == list(map(len, pieces))
        if fits and "".join(own).encode().startswith(content):
            return own
    if not column.dropna().isin(levels).all():
        raise ValueError(
            f"XGBoost does not keep categories with letters beyond ASCII, as {column.name!r} has. "
            "Give that column the type 'category', with exactly the levels of training."
        )
    return levels


def catboost_inputs(booster: Any, X: Table) -> Any:
    X = pick_columns(X, real_names(booster.feature_names_, ""))
    positions = booster.get_cat_feature_indices()
    if not positions or not isinstance(X, pd.DataFrame | np.ndarray):
        return X
    table = pd.DataFrame(X).copy()
    for j in positions:
        # CatBoost takes neither 10.0 for 10 nor a gap, and one gap makes a file's integers floats.
        column = table.iloc[:, j]
        if column.hasnans or is_float_dtype(column) or column.dtype in ("object", "category"):
            table.isetitem(j, np.array(list(map(_catboost_level, column)), dtype=object))
    return table if isinstance(X, pd.DataFrame) else table.astype(object).to_numpy()


def _catboost_level(value: Any) -> Any:
    if pd.isna(value):
        return "nan"
    if isinstance(value, float | np.floating):
        return int(value) if value.is_integer() else str(value)
    return value


def as_floats(X: Any) -> Any:
    if isinstance(X, pd.DataFrame):
        return X.to_numpy(dtype=float, na_value=np.nan)
    return X.astype(float, copy=False)


def _holds_codes(X: Table, levels: list[list[Any]]) -> bool:
    """Say whether X is a matrix of numbers, where the libraries expect codes 0, 1, 2 and so on."""
    if isinstance(X, pd.DataFrame) or X.dtype.kind in "OUS":
        return False
    for known in levels:
        if not any(isinstance(level, str) for level in known) and known != list(range(len(known))):
            raise ValueError(
                f"it was trained on the categories {known[:5]}, and an array does not say whether "
                "it holds those or their codes. Pass a DataFrame."
            )
    return True


def _coded(table: pd.DataFrame, levels: dict[int, list[Any]]) -> Array:
    """Return numbers, with codes in the columns at these positions."""
    return np.column_stack(
        [
            _codes(column, levels[j]) if j in levels else column.to_numpy(float, na_value=np.nan)
            for j, (_, column) in enumerate(table.items())
        ]
    )


def _codes(column: "pd.Series[Any]", known: list[Any]) -> Array:
    """Return each value's position among the levels of training. Any other value is a gap."""
    levels, values = pd.Index(known, dtype=object), column.to_numpy(dtype=object)
    codes = levels.get_indexer(pd.Index(values, dtype=object))
    lost, are_text = (codes < 0) & ~pd.isna(values), any(isinstance(v, str) for v in known)
    # A file of text loses the difference between 7 and "7". Between texts, "07" is another level.
    lost[lost] = [isinstance(value, str) != are_text for value in values[lost]]
    if lost.any():
        numbers = pd.to_numeric(pd.Series(levels), errors="coerce").dropna()
        if numbers.empty:
            raise ValueError(
                f"its column {column.name!r} held categories such as {known[:3]}, "
                "and X has numbers there. Pass the categories themselves."
            )
        by_number = {number: code for code, number in numbers.items()}
        found = pd.to_numeric(pd.Series(values[lost]), errors="coerce")
        codes[lost] = [by_number.get(number, -1) for number in found]
    return np.where(codes < 0, np.nan, codes)


def _category_columns(booster: Any, table: pd.DataFrame) -> list[int]:
    """Find the columns that LightGBM's lists of levels belong to, which it does not store.

    It records which columns it split as categories, but those leave out ordered categories and may
    include plain integers. It also records each column's range, which for codes fits the levels.
    """
    levels = booster.pandas_categorical
    sure = {j for j, dtype in enumerate(table.dtypes) if not is_numeric_dtype(dtype)}
    if len(sure) == len(levels):
        return sorted(sure)
    text = booster.model_to_string(num_iteration=1)
    ranges = text.partition("\nfeature_infos=")[2].partition("\n")[0].split()
    listed = re.search(r"\[categorical_feature: ([\d,]+)\]", text)
    declared = set(map(int, listed[1].split(","))) if listed else set()
    declared |= {j for j, span in enumerate(ranges) if span[0] != "[" and span != "none"}
    # LightGBM writes "none" for a column that it could not split, and then any guess is harmless.
    tops = [-1 if span == "none" else _top_code(span) for span in ranges]
    if len(sure | declared) <= len(levels):
        sure |= declared
        declared = {j for j, top in enumerate(tops) if top < np.inf}
    others, needed = sorted(declared - sure), len(levels) - len(sure)
    guesses = {}
    if needed >= 0 and len(ranges) == table.shape[1] and comb(len(others), needed) <= MOST_GUESSES:
        for chosen in combinations(others, needed):
            pairs = list(zip(sorted(sure.union(chosen)), levels, strict=True))
            if all(tops[j] < len(known) for j, known in pairs):
                effect = tuple((j, tuple(known)) for j, known in pairs if tops[j] >= 0)
                guesses[effect] = [j for j, _ in pairs]
    if len(guesses) != 1:
        raise ValueError(
            f"it was trained on {len(levels)} category columns, with levels such as "
            f"{[known[:3] for known in levels[:5]]}, and LightGBM does not store which they were. "
            "Give those columns, and no others, the type 'category'."
        )
    return next(iter(guesses.values()))


def _top_code(span: str) -> float:
    """Read "[0:2]" or "-1:2:0:1". Return the largest code, or infinity if these are not codes."""
    values = np.array(span.strip("[]").split(":"), dtype=float)
    least = 0 if span[0] == "[" else -1
    return float(values.max()) if values.min() >= least and (values % 1 == 0).all() else np.inf
