"""The shared encoding: any table to finite, standardised numbers, without looking at the target."""

from typing import Any, Self

import numpy as np
import pandas as pd

from combiner.columns import (
    FEW_LEVELS,
    as_dates,
    as_labels,
    as_numbers,
    column_at,
    column_kind,
    is_text,
    level_codes,
    plain_numbers,
)
from combiner.typing import Array, Table

MAX_LEVELS = 100
MAX_INDICATORS = 1000
RARE_LEVEL = "(rare)"
_CYCLES_IN_DAYS = (1.0, 7.0, 365.2425)


def many_levelled(X: Table) -> list[int]:
    """Return the positions of the categories that have too many levels for 0/1 columns to suit."""
    return [
        position
        for position, (_, column) in enumerate(pd.DataFrame(X).items())
        if column_kind(column) == "category"
        and np.sum(np.bincount(as_labels(column)[0]) > 1) > FEW_LEVELS
    ]


class Encoding:
    """Numbers and dates first, in the table's order; then cycles, gap marks and categories.

    Gaps take the median. A category gets one 0/1 column for each of its commonest levels. A level
    seen once gets none, so a unique identifier is no feature.
    """

    def fit(self, X: Table) -> Self:
        labels = X.columns if isinstance(X, pd.DataFrame) else range(X.shape[1])
        self.names_ = [str(label) for label in labels]
        if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
            columns, self.kinds_ = [], ["number"] * X.shape[1]
        else:
            columns = [column for _, column in pd.DataFrame(X).items()]
            self.kinds_ = [column_kind(column) for column in columns]
        self.all_numbers_ = set(self.kinds_) <= {"number"}
        self.empty_ = np.asarray(np.all(np.asarray(pd.isna(X)), axis=0))
        # Where the numbers came as text, a stray word is a gap, now and later.
        self.as_text_ = [j for j, column in enumerate(columns) if is_text(column)]
        numbers = self.numbers(X)
        gaps = np.isnan(numbers)
        self.gap_columns_ = np.flatnonzero(gaps.any(axis=0) & ~gaps.all(axis=0))
        self.fill_ = np.nanmedian(np.where(gaps.all(axis=0), 0.0, numbers), axis=0)
        numbers = np.where(gaps, self.fill_, numbers)
        self.centre_ = numbers.mean(axis=0)
        # A column that was constant says nothing, whatever it holds later.
        self.scale_ = np.where(np.ptp(numbers, axis=0) > 0, numbers.std(axis=0), np.inf)
        numeric_kinds = [kind for kind in self.kinds_ if kind != "category"]
        self.cycles_ = [
            (position, days)
            for position, kind in enumerate(numeric_kinds)
            if kind == "date"
            for days in _CYCLES_IN_DAYS
            if np.ptp(numbers[:, position]) >= days and np.ptp(numbers[:, position] % days) > 0
        ]
        categories = self._categories(X)
        most = int(np.clip(MAX_INDICATORS // max(len(categories), 1), 2, MAX_LEVELS))
        self.levels_ = [_commonest(*as_labels(pd.Series(column)), most) for column in categories]
        return self

    def transform(self, X: Table) -> Array:
        pairs = zip(self._categories(X), self.levels_, strict=True)
        return self.encode(self.numbers(X), [level_codes(*pair) for pair in pairs])

    def encode(self, numbers: Array, codes: list[Array]) -> Array:
        """Return the features, given the numbers and each category's positions in `levels_`."""
        gaps = np.isnan(numbers)
        numbers = np.where(gaps, self.fill_, numbers)
        blocks = [(numbers - self.centre_) / self.scale_]
        for position, days in self.cycles_:
            angle = 2 * np.pi * numbers[:, [position]] / days
            blocks += [np.sin(angle), np.cos(angle)]
        if len(self.gap_columns_):
            blocks.append(gaps[:, self.gap_columns_])
        for code, levels in zip(codes, self.levels_, strict=True):
            blocks.append(code[:, None] == np.arange(len(levels)))
        features = np.hstack(blocks) if len(blocks) > 1 else blocks[0]
        return np.ascontiguousarray(features) if features.shape[1] else np.zeros((len(numbers), 1))

    def sources(self) -> Array:
        """Return the position of the column that each feature comes from."""
        is_category = np.array(self.kinds_, dtype=str) == "category"
        numeric = np.flatnonzero(~is_category)
        cycles = np.repeat(numeric[[position for position, _ in self.cycles_]], 2)
        levels = np.repeat(np.flatnonzero(is_category), np.array([*map(len, self.levels_)], int))
        return np.concatenate([numeric, cycles, numeric[self.gap_columns_], levels])

    def new_gap_medians(self) -> dict[int, float]:
        """Return the median of each column of numbers that had no gap at fit, by its position."""
        numeric = [position for position, kind in enumerate(self.kinds_) if kind != "category"]
        return {
            position: float(self.fill_[place])
            for place, position in enumerate(numeric)
            if self.kinds_[position] == "number" and place not in self.gap_columns_
        }

    def inverse_transform(self, features: Array) -> pd.DataFrame:
        """Return the columns under their names and in their units, as far as they were kept.

        A level without an indicator reads "(rare)", and a duration counts days.
        """
        count = len(self.centre_)
        scale = np.nan_to_num(self.scale_, posinf=0)
        # Rounding to twelve digits lets a 4 come back as the same 4 from every encoding.
        steps = 10 ** (12 - np.ceil(np.log10(np.abs(self.centre_) + scale + 1e-200)))
        numbers = np.round((features[:, :count] * scale + self.centre_) * steps) / steps
        sizes = [count + 2 * len(self.cycles_), len(self.gap_columns_), *map(len, self.levels_)]
        _, gaps, *blocks, _ = np.split(features, np.cumsum(sizes), axis=1)
        numbers[:, self.gap_columns_] = np.where(gaps, np.nan, numbers[:, self.gap_columns_])
        numeric, categories = iter(numbers.T), zip(blocks, self.levels_, strict=True)
        columns: dict[int, Any] = {}
        for position, kind in enumerate(self.kinds_):
            if kind == "category":
                block, levels = next(categories)
                codes = (block @ np.arange(1, len(levels) + 1)).astype(int)
                columns[position] = np.array([RARE_LEVEL, *levels], dtype=object)[codes]
            elif kind == "date":
                columns[position] = as_dates(next(numeric)).tz_convert(None).round("s")
            else:
                columns[position] = next(numeric)
        return pd.DataFrame(columns, index=range(len(features))).set_axis(self.names_, axis=1)

    def numbers(self, X: Table) -> Array:
        """Return the columns of numbers and dates as floats, with NaN for gaps."""
        numbers = None
        if isinstance(X, np.ndarray) and "date" not in self.kinds_:
            numbers = plain_numbers(
                X if self.all_numbers_ else X[:, np.not_equal(self.kinds_, "category")]
            )
        if numbers is None:
            columns = [
                # A column that was empty at fit has no type to break.
                np.full(len(X), np.nan)
                if self.empty_[j]
                else as_numbers(column, self.kinds_[j], lenient=j in self.as_text_)
                for j, (_, column) in enumerate(pd.DataFrame(X).items())
                if self.kinds_[j] != "category"
            ]
            numbers = np.column_stack(columns) if columns else np.empty((len(X), 0))
        if np.isinf(numbers).any():
            names = zip(pd.DataFrame(X).columns, self.kinds_, strict=True)
            numeric = [name for name, kind in names if kind != "category"]
            name = numeric[np.isinf(numbers).any(axis=0).argmax()]
            raise ValueError(f"Column {name!r} holds infinity. Write NaN for a missing value.")
        return numbers

    def _categories(self, X: Table) -> list[pd.Series | Array]:
        if self.all_numbers_:
            return []
        return [column_at(X, j) for j, kind in enumerate(self.kinds_) if kind == "category"]


def _commonest(codes: Array, labels: list[str], most: int) -> list[str]:
    counts = np.bincount(codes)
    ranked = sorted((-counts[code], labels[code]) for code in np.flatnonzero(counts > 1))
    return [label for _, label in ranked[:most]]
