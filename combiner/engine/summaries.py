"""Tables about a fitted combiner: its errors on held-out rows or new ones, and its reasons."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import stats

from combiner.engine.chain import Chain
from combiner.engine.folds import MAX_FOLDS, PARTS
from combiner.engine.gains import (
    OPTIMISM,
    SIGNIFICANCE,
    SMALLEST_GAIN,
    VARIANCE_FACTOR,
    measure_name,
)
from combiner.engine.pool import Pool
from combiner.engine.prediction import Prediction, weighted
from combiner.engine.regions import find_regions
from combiner.engine.stages.weighting import as_shares
from combiner.engine.stream.stream import Stream
from combiner.engine.surprises.mixture import Cases
from combiner.engine.surprises.notes import column_name
from combiner.engine.surprises.shifts import shifted_columns
from combiner.kernels.significance import mean_and_error, rank_correlation
from combiner.losses import Loss
from combiner.typing import Array


class Scored(NamedTuple):
    """Targets in one column, and predictions with NaN for none.

    Those are each member's, then global weights', the combination's, and its weighted sum's.
    """

    y: Array
    predictions: Array
    row_weights: Array
    loss: Loss

    def mean(self, measure: Callable[[Array, Array], Array]) -> Array:
        is_known = ~np.isnan(self.predictions)
        values = np.where(
            is_known, measure(self.y, np.where(is_known, self.predictions, self.y)), 0
        )
        with np.errstate(invalid="ignore"):
            return np.asarray(self.row_weights @ values / (self.row_weights @ is_known))


def leaderboard(pool: Pool, chain: Chain | Stream) -> pd.DataFrame:
    """See `Combiner.leaderboard`."""
    evidence, held_out, constant = chain.evidence_, chain.held_out_, chain.constant_blend_
    reference = evidence.reference
    members = np.where(held_out.usable, reference.predictions, np.nan)
    predictions = np.column_stack([members, constant, held_out.value, held_out.blend])
    scored = Scored(reference.y[:, None], predictions, reference.row_weights, reference.loss)
    optimism = OPTIMISM * np.clip(evidence.n_folds, PARTS, MAX_FOLDS) / len(set(evidence.positions))
    margin = SMALLEST_GAIN + optimism
    board = _board(pool, scored, held_out.weights, reference.groups, margin, VARIANCE_FACTOR)
    added = pool.guard.rehearsal.added_by_subjects() if pool.guard else {}
    board.attrs["rmse_on_new_levels"] = {
        column_name(pool, column): float(np.hypot(board["rmse"].iloc[-1], error))
        for column, error in added.items()
    }
    return board


class Outcome(NamedTuple):
    """What `evaluation` needs of some rows. The predictions are as in `Scored`."""

    predictions: Array
    expected_errors: Array
    weights: Array
    bounds: Array
    cells: Array

    @classmethod
    def of(
        cls, cases: Cases, prediction: Prediction, constant: Array, confidence_level: float
    ) -> Self:
        # A member that ran wild is charged with it, and so are constant weights.
        said, gave = prediction.said.predictions, prediction.usable | prediction.wild
        blends = (
            weighted(as_shares(constant, gave, constant), said),
            prediction.value,
            prediction.blend,
        )
        spread, unknown = prediction.spread, np.full(len(said), np.nan)
        return cls(
            np.column_stack([np.where(gave, said, np.nan), *blends]),
            np.column_stack([spread.by_member, unknown, prediction.expected_error]),
            prediction.weights,
            prediction.distribution.interval(confidence_level),
            cases.cells,
        )


def evaluation(
    pool: Pool, pieces: list[Outcome], y: Array, loss: Loss, confidence_level: float
) -> pd.DataFrame:
    """See `Combiner.evaluate`."""
    outcome, ones = Outcome(*map(np.concatenate, zip(*pieces, strict=True))), np.ones(len(y))
    scored, (lower, upper) = Scored(y[:, None], outcome.predictions, ones, loss), outcome.bounds.T
    board = _board(
        pool, scored, outcome.weights, np.arange(len(y)), SMALLEST_GAIN, variance_factor=1
    )
    board["expected_error"] = outcome.expected_errors.mean(axis=0)
    board.loc["combination", "coverage"] = np.mean((lower <= y) & (y <= upper))
    board.loc["combination", "width"] = np.mean(upper - lower)
    domain = pool.domain
    shifted = shifted_columns(domain.sample_, outcome.cells, domain.kinds_) if domain else []
    board.attrs |= {
        "rows": len(y),
        "confidence_level": confidence_level,
        "shifted": [column_name(pool, column) for column in shifted],
    }
    return board


def _board(
    pool: Pool, scored: Scored, weights: Array, groups: Array, margin: float, variance_factor: float
) -> pd.DataFrame:
    """Score each line where its error is known, and test for gains above `margin`."""
    loss = scored.loss
    measures = {
        "rmse": np.sqrt(scored.mean(Loss())),
        "mae": scored.mean(lambda y, prediction: np.abs(y - prediction)),
    }
    if not loss.is_squared:
        measures["loss"] = scored.mean(loss)
    judged = measures.get("loss", measures["rmse"])
    with np.errstate(invalid="ignore", divide="ignore"):
        gain = np.where(judged == judged[-3], 0.0, (judged[-3] - judged) / abs(judged[-3]))
    board = pd.DataFrame(
        {**measures, "mean_weight": [*weights.mean(axis=0), *[np.nan] * 3], "gain": gain}
    ).iloc[:-1]
    board.index = pd.Index([*pool.names, "global weights", "combination"], name="model")

    constant, combined, uncorrected = loss(scored.y, scored.predictions[:, -3:]).T
    # Under the squared error a gain is one of roots.
    to_beat = constant * (1 - margin) ** (2 if loss.is_squared else 1)
    p_value, weights_p_value = (
        _p_value(scored.row_weights * (to_beat - losses), groups, variance_factor)
        for losses in (combined, uncorrected)
    )
    board.loc["combination", "gain_of_weights"] = gain[-1]
    board.loc["combination", "gain_of_correction"] = gain[-2] - gain[-1]
    board.loc["combination", "p_value"] = p_value
    board["locality_helped"] = (board["p_value"] < SIGNIFICANCE) & (weights_p_value < SIGNIFICANCE)
    board.attrs = {"measure": measure_name(loss), "weight_spread": float(weights.std(axis=0).max())}
    return board


def _p_value(saved: Array, groups: Array, variance_factor: float) -> float:
    mean, error, freedom = mean_and_error(saved, groups)
    error *= np.sqrt(variance_factor)
    return float(stats.t.sf(mean / error, freedom) if error > 0 else mean <= 0 or len(saved) < 2)


def regions(pool: Pool, chain: Chain | Stream) -> pd.DataFrame:
    """See `Combiner.regions`."""
    evidence, held_out = chain.evidence_, chain.held_out_
    once = np.unique(evidence.positions, return_index=True)[1]  # under repeated folds too
    reference = evidence.reference.take(once)
    said = np.where(held_out.usable[once], reference.predictions, np.nan)
    return find_regions(
        pool.schema.in_users_terms(reference.features),
        pd.DataFrame(said, columns=pool.names),
        held_out.weights[once],
        reference.y,
        reference.groups,
        reference.loss,
        reference.row_weights,
    )


def reliability_ranking(chain: Chain | Stream) -> pd.DataFrame:
    """See `Combiner.reliability_ranking`."""
    reference, held_out = chain.evidence_.reference, chain.held_out_
    errors, records = np.abs(reference.residuals), []
    for estimator in held_out.scores:
        scores = held_out.scores.sizes(estimator)
        for position, member in enumerate(reference.members):
            known = held_out.usable[:, position] & ~np.isnan(scores[:, position])
            pair = scores[known, position], errors[known, position]
            test = rank_correlation(*pair, reference.groups[known])
            records.append((estimator, member.name, *test, int(known.sum())))
    columns = ["estimator", "member", "correlation", "p_value", "rows"]
    return pd.DataFrame(records, columns=columns).set_index(["estimator", "member"])


def explanation_parts(prediction: Prediction) -> np.ndarray:
    """Return (rows, members + correction, prediction + expected error + weight + contribution)."""
    predictions, usable = prediction.rows.predictions, prediction.usable
    parts = np.full((len(predictions), predictions.shape[1] + 1, 4), np.nan)
    parts[:, :-1, 0] = np.where(usable | prediction.wild, prediction.said.predictions, np.nan)
    parts[:, :-1, 1] = np.where(usable, prediction.spread.by_member, np.nan)
    parts[:, :-1, 2] = prediction.weights
    parts[:, :-1, 3] = prediction.weights * predictions
    parts[:, -1, 3] = prediction.value - prediction.blend
    return parts


def explanation(parts: np.ndarray, index: pd.Index, names: list[str]) -> pd.DataFrame:
    """See `Combiner.explain`."""
    columns = ["prediction", "expected_error", "weight", "contribution"]
    table = pd.DataFrame(parts.reshape(-1, len(columns)), columns=columns)
    table.insert(0, "row", index.to_flat_index().repeat(len(names) + 1))
    table.insert(1, "member", np.tile([*names, "correction"], len(index)))
    return table
