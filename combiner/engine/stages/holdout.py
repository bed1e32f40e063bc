"""Divisions of the reference rows, in which a plugin judges rows without seeing their targets.

Leaving a row out is not enough. Its neighbours in other folds were predicted by models that were
trained on it, so their residuals carry its target. A row's evidence must come from its own fold.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from combiner.engine.evidence import Evidence
from combiner.engine.folds import PARTS, divide
from combiner.evidence import Reference
from combiner.members import Member
from combiner.rows import Rows, Sample
from combiner.typing import Array

MIN_REFERENCE_ROWS = 50


@dataclass
class Trial:
    """Reference rows at `test`, to be judged from `reference`, which holds those at `train`."""

    reference: Reference
    rows: Rows
    train: Array
    test: Array

    @contextmanager
    def blaming(self, plugin: str) -> Iterator[None]:
        """Explain a failure, which would puzzle a user who never saw so few rows."""
        try:
            yield
        except ValueError as error:
            raise ValueError(
                f"The {plugin} failed when it was tried on {len(self.reference)} of the rows, to "
                f"judge others without a leak: {error}"
            ) from error


class HoldOut:
    """The trials of one fit. Plugins share them, and so share neighbour searches and refits."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.reference = evidence.reference
        self._trials: dict[tuple[bool, int, bool], list[Trial]] = {}

    def trials(self, own_fold: bool, most_rows: int, refits: bool = False) -> list[Trial]:
        """Return trials that test at most so many rows.

        `own_fold` is for a plugin that reads single rows' residuals, and `refits` for one that
        refits the members, which must then be those of the trial's own training rows.
        """
        key = own_fold, min(most_rows, len(self.reference)), refits and not self.evidence.fold_fits
        if key not in self._trials:
            self._trials[key] = list(self._make_trials(*key))
        return self._trials[key]

    def _make_trials(self, own_fold: bool, most_rows: int, refit: bool) -> Iterator[Trial]:
        reference = self.reference
        random = np.random.default_rng(reference.seed)
        wanted = random.permutation(len(reference)) < most_rows
        whole = not own_fold and self.evidence.n_folds > 2
        for fold in np.unique(reference.folds):
            inside = np.flatnonzero(reference.folds == fold)
            members, training = self._fit_of(fold)
            parts = divide(reference.groups[inside], 1 if whole else PARTS, reference.seed)
            for part in np.unique(parts[wanted[inside]]):
                others = ~np.isin(reference.groups, reference.groups[inside[parts == part]])
                if own_fold:
                    train, known = _own_fold(reference, others, fold, random)
                else:
                    train = np.flatnonzero(others)
                    known = reference.take(train)
                known = replace(
                    known,
                    members=[m.refit_on(known) for m in members] if refit else members,
                    training=training or known,
                    parts=divide(known.groups, PARTS, reference.seed),
                )
                test = inside[(parts == part) & wanted[inside]]
                yield Trial(known, reference.take(test).rows, train, test)

    def _fit_of(self, fold: int) -> tuple[list[Member], Sample | None]:
        """Return the members that predicted a fold and their training rows, as far as known."""
        if not self.evidence.fold_fits:
            return self.reference.members, None
        members, positions = self.evidence.fold_fits[fold]
        return members, self.reference.training.take(positions)


def _own_fold(
    reference: Reference, allowed: Array, fold: int, random: np.random.Generator
) -> tuple[Array, Reference]:
    """Take the allowed rows of one fold, and pad them if they are too few for a plugin to fit.

    The padding comes from other folds, so its residuals are shuffled: they keep their size and
    lose their place, which is what would leak.
    """
    own = np.flatnonzero(allowed & (reference.folds == fold))
    foreign = random.permutation(np.flatnonzero(allowed & (reference.folds != fold)))
    padding = foreign[: max(0, MIN_REFERENCE_ROWS - len(own))]
    train = np.concatenate([own, padding])
    shuffled = reference.residuals[np.roll(foreign, 1)[: len(padding)]]
    predictions = np.vstack([reference.predictions[own], reference.y[padding, None] - shuffled])
    return train, replace(reference.take(train), predictions=predictions)
