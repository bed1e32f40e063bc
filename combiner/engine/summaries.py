"""Tables about a fitted combiner, built on request from its held-out results."""

import numpy as np
import pandas as pd
from scipy import stats

from combiner.engine.chain import Chain
from combiner.engine.folds import MAX_FOLDS, PARTS
from combiner.engine.prediction import Prediction
from combiner.kernels.significance import mean_and_error, rank_correlation

SIGNIFICANCE = 0.05
# Each of two rows helps to predict the other, so their held-out errors are dependent. That can
# double the variance of a mean gain, and show a false gain of about OPTIMISM * folds / rows.
VARIANCE_FACTOR = 2.0
OPTIMISM = 0.3
SMALLEST_GAIN = 0.005


def leaderboard(chain: Chain) -> pd.DataFrame:
    """See `Combiner.leaderboard`."""
    evidence, held_out, reference = chain.evidence_, chain.held_out_, chain.evidence_.reference
    names = [member.name for member in reference.members]
    predictions = [reference.predictions, chain.stages_["weights"].constant_blend_, held_out.value]
    errors = np.abs(reference.y[:, None] - np.column_stack(predictions))
    # A member is scored only on the rows where it gave a number.
    counted = np.column_stack([held_out.usable, np.ones((len(errors), 2))])
    counted *= reference.row_weights[:, None]
    with np.errstate(invalid="ignore", divide="ignore"):
        rmse = np.sqrt((counted * errors**2).sum(axis=0) / counted.sum(axis=0))
        mae = (counted * errors).sum(axis=0) / counted.sum(axis=0)
        gain = np.where(rmse == rmse[-2], 0.0, 1 - rmse / rmse[-2])
    rows = len(np.unique(evidence.positions))
    margin = SMALLEST_GAIN + OPTIMISM * np.clip(evidence.n_folds, PARTS, MAX_FOLDS) / rows
    saved = ((1 - margin) * errors[:, -2]) ** 2 - errors[:, -1] ** 2
    mean, error, freedom = mean_and_error(saved * reference.row_weights, reference.groups)
    error *= np.sqrt(VARIANCE_FACTOR)
    p_value = float(stats.t.sf(mean / error, freedom)) if error > 0 else float(mean <= 0)
    others = len(names) + 1
    return pd.DataFrame(
        {
            "rmse": rmse,
            "mae": mae,
            "mean_weight": [*held_out.weights.mean(axis=0), np.nan, np.nan],
            "gain": gain,
            "p_value": [np.nan] * others + [p_value],
            "locality_helped": [False] * others + [p_value < SIGNIFICANCE],
        },
        index=pd.Index([*names, "global weights", "combination"], name="model"),
    )


def reliability_ranking(chain: Chain) -> pd.DataFrame:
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
    parts[:, :-1, 0] = np.where(usable, predictions, np.nan)
    parts[:, :-1, 1] = np.where(usable, prediction.spread.by_member, np.nan)
    parts[:, :-1, 2] = prediction.weights
    parts[:, :-1, 3] = prediction.weights * predictions
    parts[:, -1, 3] = prediction.correction
    return parts


def explanation(parts: np.ndarray, index: pd.Index, names: list[str]) -> pd.DataFrame:
    """See `Combiner.explain`."""
    columns = ["prediction", "expected_error", "weight", "contribution"]
    table = pd.DataFrame(parts.reshape(-1, len(columns)), columns=columns)
    table.insert(0, "row", index.to_flat_index().repeat(len(names) + 1))
    table.insert(1, "member", np.tile([*names, "correction"], len(index)))
    return table
