"""One answer for each of the user's rows, from the predictions for its draws."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from combiner.engine.chain import Chain
from combiner.engine.prediction import Prediction, weighted
from combiner.engine.shape import Shape
from combiner.engine.spread import NORMAL_MEAN_SIZE, Spread
from combiner.engine.stream.stream import Stream
from combiner.engine.surprises.domain import Surprises
from combiner.engine.surprises.guard import Guard
from combiner.rows import Rows
from combiner.scores import Scores
from combiner.typing import Array


@dataclass
class Cases:
    """Some of the user's rows, as the members have predicted them.

    Attributes
    ----------
    cells : ndarray of shape (the user's rows, columns)
    found : Surprises or None
    rows, usable
        A row with an unknown cell stands here once for each draw, and any other once.
    counts : ndarray or None
        How often each of the user's rows stands there. None is once each.
    """

    cells: Array
    found: Surprises | None
    rows: Rows
    usable: Array
    counts: Array | None
    guard: Guard | None

    def predict(self, chain: Chain | Stream) -> Prediction:
        return self.joined(chain.predict(self.rows, self.usable))

    def joined(self, drawn: Prediction) -> Prediction:
        """Return the record of the user's rows, given that of `rows`."""
        if self.guard is None or (self.found is None and drawn.usable.all()):
            return drawn
        mixed = drawn if self.counts is None else Mixture(drawn, self, self.guard)
        return Widened(mixed, self.found, self.guard)

    def mean(self, values: Array) -> Array:
        """Average something about `rows` over each of the user's rows."""
        if self.counts is None:
            return values
        sums = np.add.reduceat(values, self.counts.cumsum() - self.counts, dtype=float)
        return np.asarray((sums.T / self.counts).T)

    def each(self, values: Array) -> Array:
        """Repeat something about the user's rows for each of `rows`."""
        return values if self.counts is None else np.repeat(values, self.counts, axis=0)


class Mixture(Prediction):
    """The mean of each row's draws. Their differences widen its spread.

    A member that does not read the unknown cells is not blurred by them. So weight moves to the
    best blend of such members, by v / (v + g): v is the variance that the draws give the blend,
    and g is how much greater the other blend's held-out squared error is.
    """

    def __init__(self, drawn: Prediction, cases: Cases, guard: Guard) -> None:
        self.drawn, self.cases, self.stages = drawn, cases, drawn.stages
        self.usable, self.wild = cases.mean(drawn.usable) > 0, cases.mean(drawn.wild) == 1
        means = cases.mean(drawn.rows.predictions)
        weights = cases.mean(drawn.weights)
        self.moved, steady = self._move(means, weights, guard)
        self.weights = weights + self.moved[:, None] * (steady - weights)
        self.rows = Rows(lambda: drawn.rows.X, cases.mean(drawn.rows.features), means)
        self.said = Rows(
            lambda: drawn.rows.X, self.rows.features, cases.mean(drawn.said.predictions)
        )
        if "correction" in self.stages:  # It also takes how the weights vary with the draws.
            left = cases.mean(drawn.centre) - weighted(weights, means)
            self.correction = (1 - self.moved) * left

    def _move(self, means: Array, weights: Array, guard: Guard) -> tuple[Array, Array]:
        """Return the share of each row's weight that moves, and the blend that it moves to."""
        offsets = self.drawn.rows.predictions - self.cases.each(means)
        is_steady = (self.cases.mean(np.abs(offsets)) <= 1e-12 * np.abs(means)) & self.usable
        variance = self.cases.mean(weighted(self.cases.each(weights), offsets) ** 2)
        moved, steady = np.zeros(len(means)), weights.copy()
        rows = np.flatnonzero(is_steady.any(axis=1) & ~is_steady.all(axis=1) & (variance > 0))
        if len(rows):
            steady[rows] = guard.best_blends(is_steady[rows])
            worse = guard.squared_errors(steady[rows]) - guard.squared_errors(weights[rows])
            moved[rows] = variance[rows] / (variance[rows] + worse.clip(0))
        return moved, steady

    @cached_property
    def scores(self) -> Scores:
        drawn = self.drawn.scores
        return Scores(
            drawn.outputs,
            drawn.panel,
            self.rows.predictions,
            lambda name: self.cases.mean(drawn.readings[name]),
        )

    @cached_property
    def spread(self) -> Spread:
        mean, drawn = self.cases.mean, self.drawn.spread
        offsets = self.drawn.centre - self.cases.each(self.centre)
        offsets *= self.cases.each(np.asarray(self.cases.counts) > 1)  # Else they are rounding.
        members = self.drawn.rows.predictions - self.cases.each(self.rows.predictions)
        by_member = np.hypot(mean(np.asarray(drawn.by_member)), mean(np.abs(members)))
        plain = Spread(mean(drawn.expected), mean(drawn.below), mean(drawn.above), by_member)
        plain.remoteness = mean(np.asarray(drawn.remoteness))
        sides = np.column_stack([offsets.clip(max=0), offsets.clip(min=0)])
        return plain.widened(np.sqrt(2 * mean(sides**2)))

    @cached_property
    def shape(self) -> Shape:
        mean, drawn = self.cases.mean, self.drawn.shape
        chances = mean(drawn.chances) if len(drawn.atoms) else drawn.chances[:1]
        return Shape(mean(drawn.knots), drawn.atoms, chances)


class Widened(Prediction):
    """A prediction whose spread allows for novelty, and for the members that it has lost."""

    def __init__(self, plain: Prediction, found: Surprises | None, guard: Guard) -> None:
        self.plain, self.found, self.guard = plain, found, guard
        self.rows, self.said, self.usable, self.wild = (
            plain.rows,
            plain.said,
            plain.usable,
            plain.wild,
        )
        self.stages = plain.stages

    def _part(self, name: str) -> Any:
        if name in ("distribution", "decision"):
            return super()._part(name)
        return self._spread() if name == "spread" else getattr(self.plain, name)

    def _spread(self) -> Spread:
        spread, lost = self.plain.spread, self.guard.added_by_losses(self.usable, self.wild)
        new_level, beyond = self.guard.rehearsal.added_errors(self.found) if self.found else (0, 0)
        # The draws of a new level already show some of what it adds.
        undrawn = (new_level**2 - np.mean(np.atleast_2d(spread.added) ** 2, axis=1)).clip(0)
        # Beyond the range members do run wild, and the rehearsal has measured that cost too.
        lost = np.where(np.greater(beyond, 0) & self.wild.any(axis=1), 0, lost)
        added = np.sqrt(undrawn + beyond**2 + lost)
        wider = spread.widened(np.column_stack([added, added]))
        return replace(
            wider, by_member=np.hypot(spread.by_member, NORMAL_MEAN_SIZE * added[:, None])
        )
