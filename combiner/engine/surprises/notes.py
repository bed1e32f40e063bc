"""Surprises in words: a line for each in `diagnose`, and one warning for a whole call."""

import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from combiner.columns import as_dates, label
from combiner.engine.pool import Pool
from combiner.engine.prediction import Prediction
from combiner.engine.surprises.domain import Problem
from combiner.engine.surprises.mixture import Cases
from combiner.rows import take_rows
from combiner.text import listed, visible
from combiner.typing import Array, Table

# Rows like the training rows show a surprise now and then. It is warned of only if it is rarer.
SIGNIFICANCE = 0.005
FEWEST_SHIFTED_ROWS = 20
MOST_FINDINGS = 6
REMOTE = 2  # times the distance within which 99% of the held-out rows had a neighbour

_COUNTED = {
    Problem.BLANK: "is blank, as it never was in training,",
    Problem.NEW_LEVEL: "has levels that the model has not seen, such as {},",
    Problem.FAR: "is far outside its training range, as with {}, and is taken as unknown",
    Problem.OUTSIDE: "is outside its training range, as with {},",
    Problem.LATER: "is later than all the training rows",
}
_TOLD = {
    Problem.BLANK: "blank, as it never was in training",
    Problem.NEW_LEVEL: "{value} is a new level, which no training row had",
    Problem.FAR: "{value} is taken as unknown, being far outside the range of {low} to {high}",
    Problem.OUTSIDE: "{value} is outside the training range of {low} to {high}",
    Problem.LATER: "{value} is later than the last training date, {high}",
}


class SurpriseWarning(UserWarning):
    """Warns that some of the rows to predict are unlike the training rows.

    A call gives at most one, and only if chance does not explain what it found. The rows are still
    predicted. `Combiner.diagnose` says which they are, and what is unusual about each.
    """


@dataclass
class _Finding:
    example: str
    tries: int  # how many columns or members could have shown it by chance
    count: int = 0
    least_chance: float = 1.0
    most_chance: float = 0.0

    def add(self, chances: Array) -> None:
        self.count += len(chances)
        self.least_chance = min(self.least_chance, chances.min())
        self.most_chance = max(self.most_chance, chances.max())

    def p_value(self, rows: int) -> float:
        """Return how likely so many clean rows are to show one so rare, or as many."""
        # The rate is known only from the few rarest training rows, so the count is geometric.
        expected = rows * self.most_chance
        as_many = (expected / (1 + expected)) ** self.count
        return self.tries * min(rows * self.least_chance, as_many)


class Tally:
    """Counts the surprises of one call, piece by piece."""

    def __init__(self, pool: Pool) -> None:
        self.pool, self.rows = pool, 0
        self.cells: dict[tuple[int, Problem], _Finding] = {}
        self.wild: dict[str, _Finding] = {}
        self.failures: Counter[str] = Counter()
        self.off_centre: Array | int = 0
        self.shifted: list[str] = []

    def add(self, X: Table, start: int, cases: Cases, prediction: Prediction) -> None:
        """Count the cases, which are the rows of X from `start` on."""
        self.rows += len(cases.cells)
        if self.pool.domain and len(cases.cells) >= FEWEST_SHIFTED_ROWS:
            self.off_centre = self.off_centre + self.pool.domain.count_off_centre(cases.cells)
        if cases.found is not None:
            problems = cases.found.problems
            for column in np.flatnonzero(problems.any(axis=0)).tolist():
                for problem in map(Problem, np.unique(problems[problems[:, column] > 0, column])):
                    rows = np.flatnonzero(problems[:, column] == problem)
                    if (column, problem) not in self.cells:
                        tries = problems.shape[1] if problem == Problem.OUTSIDE else 1
                        value = _value(self.pool, X, start, cases, rows[0], column)
                        self.cells[column, problem] = _Finding(value, tries)
                    self.cells[column, problem].add(cases.found.chances[rows, column])
        if not prediction.usable.all():
            self._add_members(prediction)

    def _add_members(self, prediction: Prediction) -> None:
        failed = ~prediction.usable & ~prediction.wild & ~self.pool.untested
        self.failures += Counter(dict(zip(self.pool.names, failed.sum(axis=0), strict=True)))
        for place in np.flatnonzero(prediction.wild.any(axis=0)):
            vetoes = [prediction.scores[name] for name in prediction.scores.vetoing]
            scores = np.max([np.ones(failed.shape), *vetoes], axis=0)
            # A score of 1 is already beyond all held-out rows. Its tail is taken as Pareto's.
            odds = scores[prediction.wild[:, place], place] ** -2
            finding = self.wild.setdefault(self.pool.names[place], _Finding("", 1))
            finding.add(odds / (self.pool.domain.n_rows_ if self.pool.domain else np.inf))

    def warn(self) -> None:
        sentences = [say_failures(self.failures)] if self.failures else []
        findings = self._findings()
        if findings:
            more = len(findings) - MOST_FINDINGS
            shown = findings[:MOST_FINDINGS] + [f"and {more:,} more"] * (more > 0)
            sentences.append(
                f"Of {self.rows:,} row(s), some are unlike the training rows: {'; '.join(shown)}."
            )
            sentences.append(
                "Their intervals allow for it, and diagnose (or --notes) names each cell."
                if self.pool.guard or self.pool.schema.reduction
                else "This model is from release 0.1.0. Fit it again to widen their intervals."
            )
        if findings and any(problem == Problem.LATER for _, problem in self.cells):
            sentences.append("To forecast, fit with time= (or --time).")
        if sentences:
            warnings.warn(" ".join(sentences), SurpriseWarning, stacklevel=7)

    def _findings(self) -> list[str]:
        """Return everything that was counted, if any of it is more than clean rows would show."""
        shifted = self.shifted
        if self.rows >= FEWEST_SHIFTED_ROWS:
            mostly = np.flatnonzero(np.asarray(self.off_centre) > self.rows / 2).tolist()
            shifted = list(dict.fromkeys([*shifted, *(column_name(self.pool, j) for j in mostly)]))
        everything = [*self.cells.values(), *self.wild.values()]
        if not shifted and all(each.p_value(self.rows) >= SIGNIFICANCE for each in everything):
            return []
        counted = {
            f"{column_name(self.pool, j)!r} {_COUNTED[problem].format(each.example)}": each
            for (j, problem), each in self.cells.items()
        } | {
            f"the member {name!r} runs wild, and gets no weight,": each
            for name, each in self.wild.items()
        }
        ranked = sorted(counted, key=lambda text: counted[text].p_value(self.rows))
        findings = [f"{text} in {counted[text].count:,} row(s)" for text in ranked]
        return [f"the values of {listed(shifted, 12)} have shifted"] * bool(shifted) + findings


_open_tally: ContextVar[Tally | None] = ContextVar("open_tally", default=None)


@contextmanager
def one_warning(pool: Pool) -> Iterator[Tally]:
    """Count what all the predictions of this pool meet within the block, and warn at its end."""
    if (tally := _open_tally.get()) and tally.pool is pool:
        yield tally
        return
    token = _open_tally.set(tally := Tally(pool))
    try:
        yield tally
    finally:
        _open_tally.reset(token)
    if tally.cells or tally.wild or tally.failures or tally.rows >= FEWEST_SHIFTED_ROWS:
        tally.warn()


def say_failures(failures: dict[str, int]) -> str:
    counts = ", ".join(f"{name!r} on {count}" for name, count in failures.items() if count)
    return f"Members gave NaN or infinity, and get weight 0 on those rows: {counts}."


def column_name(pool: Pool, column: int) -> str:
    return pool.schema.name(int(pool.schema.encoded[column]))


def lines(
    pool: Pool, X: Table, start: int, cases: Cases, prediction: Prediction
) -> list[tuple[int, Any, str]]:
    """Return the position in X, the column or None, and the words of each surprise in the cases."""
    found: list[tuple[Any, Any, str]] = []
    schema, told = pool.schema, np.zeros(len(cases.cells), dtype=bool)
    if cases.found is not None and pool.domain:
        told = cases.found.problems.max(axis=1) > 0
        for column in np.flatnonzero(cases.found.problems.any(axis=0)).tolist():
            rows = np.flatnonzero(cases.found.problems[:, column])
            low, high = (_shown(pool, edge, column) for edge in pool.domain.edges_[:, column])
            for row, value in zip(rows, _values(pool, X, start, cases, rows, column), strict=True):
                words = _TOLD[cases.found.problems[row, column]].format(
                    value=value, low=low, high=high
                )
                found.append((row, schema.labels[schema.encoded[column]], words))
    for row, place in np.argwhere(~prediction.usable & ~pool.untested):
        member, said = pool.members[place], prediction.said.predictions[row, place]
        fault = (
            f"predicts {said:.4g}, far from the others"
            if prediction.wild[row, place]
            else "gives no number"
        )
        found.append(
            (row, member.column, f"the member {member.name!r} {fault}, and gets no weight")
        )
    # The spread is the costly part, and says nothing new of a row that has a line already.
    remoteness = 0 if told.all() else prediction.spread.remoteness
    for row in np.flatnonzero((np.asarray(remoteness) > REMOTE) & ~told):
        found.append((row, None, "far from every training row, although no one cell is unusual"))
    return sorted(((start + int(row), *rest) for row, *rest in found), key=lambda line: line[0])  # type: ignore[misc]


def _value(pool: Pool, X: Table, start: int, cases: Cases, row: int, column: int) -> str:
    return _values(pool, X, start, cases, np.array([row]), column)[0]


def _values(pool: Pool, X: Table, start: int, cases: Cases, rows: Array, column: int) -> list[str]:
    position = int(pool.schema.encoded[column])
    if pool.schema.kinds[position] != "category":
        return [_shown(pool, value, column) for value in cases.cells[rows, column]]
    cells = pd.DataFrame(take_rows(X, start + rows)).iloc[:, position]
    return [visible(repr(label(cell)[:40])) for cell in cells]


def _shown(pool: Pool, value: float, column: int) -> str:
    if pool.schema.kinds[int(pool.schema.encoded[column])] == "date" and not np.isnan(value):
        return str(as_dates(np.array([value])).tz_convert(None)[0]).removesuffix(" 00:00:00")
    return f"{value:.6g}"
