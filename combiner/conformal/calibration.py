"""The calibration scores of an inductive predictor, kept apart by group where there are groups."""

from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from combiner.kernels import ranks
from combiner.typing import Array


def split_rows(n_rows: int, calibration_size: float, random_state: Any) -> tuple[Array, Array]:
    """Draw the positions of the training rows and of the calibration rows."""
    if not isinstance(calibration_size, Real) or not 0 <= calibration_size < 1:
        raise ValueError(
            "calibration_size is the share of rows that fit holds out: at least 0 and below 1; "
            f"got {calibration_size!r}."
        )
    held_out = random_state.permutation(n_rows) < min(round(calibration_size * n_rows), n_rows - 1)
    return np.flatnonzero(~held_out), np.flatnonzero(held_out)


class CalibrationScores:
    """Ascending scores, and the group of each. Groups are either always given or never."""

    def __init__(self) -> None:
        self.scores = np.empty(0)
        self.groups: Array | None = None

    def add(self, scores: Array, groups: Array | None = None) -> None:
        self._check(groups)
        scores = np.concatenate([self.scores, scores])
        order = np.argsort(scores, kind="stable")
        if groups is not None:
            groups = groups.astype(object)
            known = groups[:0] if self.groups is None else self.groups
            self.groups = np.concatenate([known, groups])[order]
        self.scores = scores[order]

    def p_values(self, scores: Array, tau: Array, groups: Array | None = None) -> Array:
        """Return the p-value of each score within its group."""
        p = np.empty(len(scores))
        for rows, calibration, _ in self._by_group(groups):
            p[rows] = ranks.p_values(calibration, scores[rows], tau[rows])
        return p

    def limits(self, confidence_level: float, tau: Array, groups: Array | None = None) -> Array:
        """Return the highest conforming score for each row: inf if all conform, NaN if none."""
        limits = np.empty(len(tau))
        for rows, calibration, what in self._by_group(groups):
            needed = ranks.counts_needed(len(calibration), confidence_level, tau[rows])
            limits[rows] = np.concatenate([[np.inf], calibration[::-1], [np.nan]])[needed]
            if len(calibration) < ranks.rows_needed(confidence_level):
                ranks.warn_too_few(len(calibration), confidence_level, what)
        return limits

    def _by_group(self, groups: Array | None) -> Iterator[tuple[Array | slice, Array, str]]:
        """Yield each group's positions among the queries, its scores, and its name in warnings."""
        self._check(groups)
        if groups is None or self.groups is None:
            yield slice(None), self.scores, "calibration rows"
            return
        codes, names = pd.factorize(np.concatenate([self.groups, groups]), use_na_sentinel=False)
        known, asked = np.split(codes, [len(self.groups)])
        known_rows = _positions(known)
        for code, rows in _positions(asked).items():
            scores = self.scores[known_rows.get(code, [])]
            yield rows, scores, f"calibration rows of group {names[code]!r}"

    def _check(self, groups: Array | None) -> None:
        if len(self.scores) and (groups is None) != (self.groups is None):
            raise ValueError(
                "Calibration was by group, so pass each row's group as groups=."
                if groups is None
                else "Calibration was not by group. Pass groups= to fit or conformalize first."
            )


def _positions(codes: Array) -> dict[Any, Any]:
    return dict(pd.Series(codes).groupby(codes).indices)
