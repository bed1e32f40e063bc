"""The prediction that costs least under a loss other than the squared error."""

from typing import Self

import numpy as np

from combiner.engine.distribution import level_grid
from combiner.engine.evidence import Evidence
from combiner.engine.prediction import Decided, Prediction, Stage, weighted
from combiner.engine.stages.weighting import as_shares
from combiner.kernels.significance import shrinkage
from combiner.losses import Loss
from combiner.typing import Array

LEVELS, CHANCES = level_grid(41, 2.8)
# Of constant weights, the centre and the reading, before held-out rows say otherwise.
PRIOR_SHARES = np.array([0.0, 0.5, 0.5])
SIDES = np.array([-1.0, 1.0])  # The furthest shifts, in expected errors.


class Decision(Stage):
    """Blends constant weights, the centre, and the best prediction read from the distribution.

    Under a lopsided loss the first two fall short, and so would their blend. It is therefore
    shifted, by a share of the row's expected error.

    It keeps the levels that it reads, so `conformalize` changes no prediction.

    Parameters
    ----------
    threshold : float
        The move from the prior shares is shrunk by 1 - threshold / t^2, as in `Correction`.
    """

    gives = "decision"
    scores_: Array

    def __init__(self, *, threshold: float = 0.5) -> None:
        self.threshold = threshold

    def is_needed(self, evidence: Evidence) -> bool:
        return not evidence.reference.loss.is_squared

    def fit_predict(self, evidence: Evidence, held_out: Prediction) -> Decided:
        reference = evidence.reference
        self.assume(reference.loss, reference.global_weights, held_out.distribution.ends)
        if reference.loss.abilities.is_relative:
            self.least_ = float(reference.y.min())
        candidates = self.candidates(held_out, reference.held_out_global_weights)
        errors = (reference.y[:, None] - candidates) / reference.scale
        stride = held_out.spread.expected / reference.scale

        def share_out(rows: Array) -> Array:
            objective, groups = reference.objective.take(rows), reference.groups[rows]
            best = objective.best_blend(errors[rows])
            saved = objective.saved(errors[rows] @ PRIOR_SHARES, errors[rows] @ best)
            shares = PRIOR_SHARES + (best - PRIOR_SHARES) * shrinkage(saved, groups, self.threshold)
            left = errors[rows] @ shares
            shift = objective.best_blend(left[:, None] - stride[rows, None] * SIDES) @ SIDES
            saved = objective.saved(left, left - shift * stride[rows])
            # One number is chosen here, and not two, so less evidence will do.
            return np.append(shares, shift * shrinkage(saved, groups, self.threshold / 4))

        chosen, by_row = reference.cross_fit(share_out)
        self.shares_, self.shift_ = chosen[:-1], float(chosen[-1])
        return _decided(held_out, candidates, by_row[:, :-1], by_row[:, -1])

    def assume(
        self, loss: Loss, constant: Array, ends: Array, shares: Array = PRIOR_SHARES
    ) -> Self:
        """Take the constant weights, the calibration's ends and the shares as given."""
        self.loss_, self.global_weights_, self.shares_ = loss, constant, shares
        self.scores_ = np.quantile(ends[1:-1], LEVELS) if len(ends) > 2 else LEVELS
        self.chances_, self.shift_, self.least_ = CHANCES, 0.0, -np.inf
        return self

    def predict(self, prediction: Prediction) -> Decided:
        candidates = self.candidates(prediction, self.global_weights_)
        # Only the reading knows what a surprise has added to the spread.
        usual = prediction.spread.usual_share[:, None]
        shares = usual * self.shares_ + (1 - usual) * [0, 0, 1]
        return _decided(prediction, candidates, shares, usual[:, 0] * self.shift_)

    def candidates(self, prediction: Prediction, constant: Array) -> Array:
        # A wide distribution may reach toward zero, where no target was. Under a relative loss
        # that sliver would drag the prediction down to it.
        floor = np.minimum(self.least_, prediction.centre)[:, None]
        quantiles = np.maximum(prediction.distribution.at(self.scores_), floor)
        weights = as_shares(constant, prediction.usable, self.global_weights_)
        blend = weighted(weights, prediction.rows.predictions)
        values = np.column_stack(
            [blend, prediction.centre, least_loss(self.loss_, quantiles, self.chances_)]
        )
        return prediction.confined(values)


def _decided(prediction: Prediction, candidates: Array, shares: Array, shift: Array) -> Decided:
    value = weighted(shares, candidates) + shift * prediction.spread.expected
    return Decided(prediction.confined(value), candidates)


def least_loss(loss: Loss, quantiles: Array, chances: Array) -> Array:
    """Return the prediction with the least mean loss over each row's ascending quantiles.

    Bisection finds where the slope turns, first among the quantiles and then, where those lie far
    apart, between them. A secant gives the place.
    """
    targets, rows = loss.admitted(quantiles), np.arange(len(quantiles))
    size = np.abs(targets - targets[:, [len(chances) // 2]]) @ chances
    step = 1e-6 * size + 1e-13 * np.abs(targets[:, -1]) + 1e-300

    def slope(start: Array, sign: int, among: Array | slice = slice(None)) -> Array:
        here, there = (
            loss(targets[among], p[:, None]) for p in (start, start + sign * step[among])
        )
        with np.errstate(invalid="ignore"):  # A quantile may be a target that the loss refuses.
            change = np.where(np.isfinite(here + there), there - here, 0)
        return np.asarray(sign * change @ chances)

    low, high = np.zeros(len(rows), dtype=int), np.full(len(rows), len(chances) - 1)
    for _ in range(len(chances).bit_length()):
        middle = (low + high + 1) // 2
        falls = slope(targets[rows, middle], 1) < 0
        low, high = np.where(falls, middle, low), np.where(falls, high, middle)
    left, right = targets[rows, low], targets[rows, high]
    while len(wide := np.flatnonzero(right - left > size / 4 + step)):
        middle = (left[wide] + right[wide]) / 2
        falls = slope(middle, 1, wide) < 0
        left[wide[falls]], right[wide[~falls]] = middle[falls], middle[~falls]
    falling, rising = -slope(left, 1).clip(max=0), slope(right, -1).clip(min=0)
    return np.asarray(left + (right - left) * falling / (falling + rising + 1e-300))
