"""All that is known of the members' errors: kept with the model, and open to more rows."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from combiner.engine.folds import PARTS, divide
from combiner.evidence import Reference
from combiner.members import Member
from combiner.rows import Rows, Sample, stack_rows
from combiner.typing import Array


class FoldFit(NamedTuple):
    """The members that predicted one fold, and the training rows' positions that they saw."""

    members: list[Member]
    training: Array


@dataclass(eq=False)
class Evidence:
    """The reference rows, and what the engine needs to judge them without leaks.

    Attributes
    ----------
    reference : Reference
    usable : ndarray of shape (rows, members)
        Where a member's prediction was finite.
    positions : ndarray of shape (rows,)
        Where each reference row stands among all the rows that the user has given.
    fold_fits : list of FoldFit
        One for each fold, or none once the evidence is `kept`.
    trend : tuple of int
        The features that only count the rows' times.
    """

    reference: Reference
    usable: Array
    positions: Array
    fold_fits: list[FoldFit] = field(default_factory=list)
    trend: tuple[int, ...] = ()

    @cached_property
    def n_folds(self) -> int:
        return len(np.unique(self.reference.folds))

    def kept(self) -> Self:
        """Return what a model keeps: not the folds' members, nor rows that were never held out."""
        held_out = self.reference
        training = Sample(
            X=held_out.X,
            features=held_out.features,
            y=held_out.y,
            sample_weight=held_out.sample_weight,
            groups=held_out.groups,
        )
        return type(self)(replace(held_out, training=training), self.usable, self.positions)

    def append(
        self,
        rows: Rows,
        usable: Array,
        y: Array,
        *,
        groups: Array | None = None,
        times: Array | None = None,
    ) -> Self:
        """Return kept evidence with more rows, which the final members did not see, as a new fold.

        `groups` holds codes from 0 up, which name new groups. By default each row is its own.
        """
        old, count = self.reference, len(rows)
        if (times is None) != (old.times is None):
            raise ValueError("Either all rows of the evidence have times, or none has.")
        new_groups = old.groups.max() + 1 + (np.arange(count) if groups is None else groups)
        weight = old.sample_weight
        reference = replace(
            old,
            X=stack_rows(old.X, rows.X),
            features=np.vstack([old.features, rows.features]),
            y=np.append(old.y, y),
            sample_weight=None if weight is None else np.append(weight, [weight.mean()] * count),
            predictions=np.vstack([old.predictions, rows.predictions]),
            folds=np.append(old.folds, np.full(count, old.folds.max() + 1)),
            groups=np.append(old.groups, new_groups),
            parts=np.append(old.parts, divide(new_groups, PARTS, old.seed)),
            times=None if times is None or old.times is None else np.append(old.times, times),
        )
        positions = np.append(self.positions, self.positions.max() + 1 + np.arange(count))
        return type(self)(reference, np.vstack([self.usable, usable]), positions).kept()
