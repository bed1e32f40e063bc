"""Learns, beside the members, all that is needed to meet a surprising row."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from combiner.engine.design import Design
from combiner.engine.folds import Fold
from combiner.engine.surprises.domain import FEWEST_EXAMPLES, Domain
from combiner.engine.surprises.imputation import Imputer
from combiner.engine.surprises.rehearsal import Rehearsal, StandIn
from combiner.evidence import Reference, bounded
from combiner.kernels.quick_model import QuickModel
from combiner.kernels.simplex import local_weights
from combiner.typing import Array

MAX_ROWS = 2000


@dataclass
class Guard:
    """The domain, the imputer and the rehearsal of one pool.

    Attributes
    ----------
    covariance : ndarray of shape (members, members)
        Of the members' held-out errors, in the target's units.
    may_fail : ndarray of shape (members,)
        Those that gave no number on enough held-out rows for the stages to know what that costs.
    """

    domain: Domain
    imputer: Imputer
    rehearsal: Rehearsal
    covariance: Array
    may_fail: Array

    @classmethod
    def fit(cls, design: Design, reference: Reference, held_out: Array, usable: Array) -> Self:
        """`held_out` gives each reference row's position in the design."""
        schema, random = design.schema, np.random.default_rng(reference.seed)
        domain = Domain().fit(design.cells, list(schema.kinds.values()))
        domain.routine_ = _mostly_new(design.cells, domain.kinds_, design.folds)
        # A stream learns new ranges, levels and absences as they come.
        follows = design.times is not None
        domain.routine_ |= follows
        # One row of each group, where groups are copies, so that none vouches for itself.
        _, distinct = np.unique(design.copies[held_out], return_index=True)
        rows = random.permutation(distinct)[:MAX_ROWS]
        cells, predictions = design.cells[held_out[rows]], reference.predictions[rows]
        centre, unit = np.median(reference.y), reference.scale
        y, predictions = (
            bounded((a - centre) / unit) for a in (reference.y[rows, None], predictions)
        )

        # What a member made without these rows it can make for a new subject or date as well.
        outside = [
            not m.trainable and (m.column is None or not design.out_of_fold)
            for m in reference.members
        ]
        inputs = np.hstack([reference.features[rows], predictions[:, outside]])
        sources = schema.encoding.sources()
        sources = np.pad(sources, (0, inputs.shape[1] - len(sources)), constant_values=-1)
        stand_in = StandIn(inputs, y[:, 0], sources)
        ranked = np.argsort(-stand_in.importances(cells.shape[1]), kind="stable")

        rehearsal = Rehearsal().fit(
            stand_in,
            cells,
            domain.kinds_,
            np.ptp(domain.edges_, axis=0),
            ranked[~domain.routine_[ranked]],
            unit=unit,
            trend=_linear_share(stand_in.inputs, predictions, reference.global_weights),
        )
        numbered = [j for j in rehearsal.subjects_ if domain.kinds_[j] == "number"]
        domain.subjects_ = {j: np.unique(design.cells[:, j]) for j in numbered}

        is_given = [member.column is not None for member in reference.members]
        given = reference.predictions[rows][:, is_given]
        levels = {
            j: len(schema.levels[p]) for j, p in enumerate(schema.kinds) if p in schema.levels
        }
        errors = reference.bounded_residuals * unit
        covariance = (errors.T * reference.row_weights) @ errors / len(errors)
        return cls(
            domain,
            Imputer().fit(cells, given, y[:, 0], levels, ranked),
            rehearsal,
            covariance,
            (np.sum(~usable, axis=0) >= FEWEST_EXAMPLES) | follows,
        )

    def best_blends(self, among: Array) -> Array:
        """Return each row's constant weights of least error, given which members it may use."""
        patterns, pattern_of_row = np.unique(among, axis=0, return_inverse=True)
        blends = np.zeros(patterns.shape)
        for blend, pattern in zip(blends, patterns, strict=True):
            count = pattern.sum()
            packed = self.covariance[np.ix_(pattern, pattern)][np.triu_indices(count)]
            blend[pattern] = local_weights(packed[None], np.full(count, 1 / count))[0]
        return np.asarray(blends[pattern_of_row])

    def squared_errors(self, weights: Array) -> Array:
        """Return the held-out mean squared error of each row's weights, taken as constant."""
        return np.asarray(np.einsum("ij,ij->i", weights @ self.covariance, weights))

    def added_by_losses(self, usable: Array, wild: Array) -> Array:
        """Return the squared error that each row gains by the members that it has lost."""
        among, added = usable | (self.may_fail & ~wild), np.zeros(len(usable))
        if (rows := ~among.all(axis=1)).any():
            whole = self.squared_errors(self.best_blends(np.ones_like(among[:1])))
            added[rows] = self.squared_errors(self.best_blends(among[rows])) - whole
        return added.clip(0)


def _mostly_new(cells: Array, kinds: Array, folds: list[Fold]) -> Array:
    """Mark the columns in which most held-out rows were new to their folds' training rows."""
    train, test = folds[-1]
    if not len(train):
        return np.zeros(len(kinds), dtype=bool)
    known, tested = cells[train], cells[test]
    is_new = (tested > np.fmax.reduce(known)) | (tested < np.fmin.reduce(known))
    for column in np.flatnonzero(kinds == "category"):
        is_new[:, column] = ~np.isin(tested[:, column], known[:, column])
    return np.asarray(is_new.mean(axis=0) > 0.5)


def _linear_share(inputs: Array, predictions: Array, weights: Array) -> float:
    """Return the weight of the members that are straight lines, which alone follow a trend."""
    share = 0.0
    for values, weight in zip(predictions.T, weights, strict=True):
        if weight > 0:
            errors = values - QuickModel().fit_predict(inputs, values, forest=False)
            share += weight * (errors.var() < 0.02 * values.var())
    return share
