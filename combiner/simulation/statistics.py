"""From one score a split to paired differences, their uncertainty, and a sentence."""

import numpy as np
import pandas as pd
from scipy import stats

from combiner.engine.estimator import Combiner
from combiner.engine.summaries import SIGNIFICANCE
from combiner.text import listed
from combiner.typing import Array

GLOBAL, BEST, ORACLE = ("rule", "global"), ("rule", "best"), ("oracle", "oracle")
CONSTANT_WIDTH = ("interval", "constant width")
STEADY = 0.01
MEASURES = [
    "rmse",
    "mae",
    "loss",
    "coverage",
    "width",
    "interval_score",
    "error_correlation",
    "seconds",
]


def paired_gain(scores: Array, baseline: Array, overlap: float) -> tuple[float, ...]:
    """Return the share of the baseline's mean that is saved, its bounds and a two-sided p-value.

    Splits of one table share rows, so their scores agree more than fresh samples would. With
    `overlap` = test rows / training rows, the variance of the mean of J differences is taken as
    (1 / J + overlap) times theirs (Nadeau and Bengio, 2003).
    """
    known = np.isfinite(scores) & np.isfinite(baseline)
    if not known.any() or not baseline[known].any():
        return (np.nan,) * 4
    # Rounding keeps two ways to the same numbers from differing significantly.
    saved = np.round((baseline[known] - scores[known]) / abs(baseline[known].mean()), 12)
    gain, count = float(saved.mean()), len(saved)
    if count < 2:
        return gain, np.nan, np.nan, np.nan
    error = np.sqrt(saved.var(ddof=1) * (1 / count + overlap))
    reach = error * stats.t.isf(SIGNIFICANCE / 2, count - 1)
    p_value = 2 * stats.t.sf(abs(gain) / error, count - 1) if error else float(gain == 0)
    return gain, gain - reach, min(gain + reach, 1.0), p_value


def judged(scores: pd.DataFrame) -> pd.Series:
    """Return the column that gains are measured in."""
    return scores["loss" if "loss" in scores else "rmse"]


def summarise(results: pd.DataFrame, overlap: float) -> pd.DataFrame:
    """See `Comparison.summary`."""
    keys = ["kind", "method"]
    is_interval = results["kind"] == "interval"
    results = results.assign(score=results["interval_score"].where(is_interval, judged(results)))
    results["rank"] = results.groupby(["split", "kind"])["score"].rank()
    methods = results.groupby(keys, sort=False)
    means = methods[[name for name in [*MEASURES, "rank"] if name in results]].mean()
    losses = results.pivot(index="split", columns=keys, values="score")

    def gains(baselines: list[tuple[str, str]], name: str) -> pd.DataFrame:
        aligned = losses.reindex(columns=baselines).to_numpy().T
        values = [
            paired_gain(losses[method].to_numpy(), baseline, overlap)
            for method, baseline in zip(means.index, aligned, strict=True)
        ]
        columns = [name, f"{name}_low", f"{name}_high", "p_value"]
        return pd.DataFrame(values, index=means.index, columns=columns)

    kinds = means.index.get_level_values("kind")
    over_global = gains([CONSTANT_WIDTH if k == "interval" else GLOBAL for k in kinds], "gain")
    over_best = gains([BEST] * len(means), "gain_over_best").iloc[:, :3].loc[kinds != "interval"]
    errors = list(means).index("coverage")
    summary = means.iloc[:, :errors].join([over_global, over_best, means.iloc[:, errors:]])
    if ORACLE in losses:
        above = losses.sub(losses[ORACLE], axis=0).mean()
        summary["regret"] = above.reindex(means.index[kinds != "interval"])
    summary["splits"] = methods["score"].count()
    order = np.lexsort((methods["score"].mean(), pd.factorize(kinds)[0]))
    return summary.iloc[order]


def say_p(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"


def say_gain(
    gain: float, helped: bool, sureness: str, weight_spread: float, measure: str = "RMSE"
) -> str:
    """Answer in one sentence whether local weighting helped, by how much, and how surely.

    `weight_spread` is the largest standard deviation of a member's weight.
    """
    size = f"its error ({measure}) was {abs(gain):.1%} {'lower' if gain > 0 else 'higher'} than"
    size = f"its error ({measure}) was the same as" if abs(gain) < 0.0005 else size
    if helped and weight_spread < STEADY:
        opening = "Combining helped, though the weights hardly change from row to row"
    elif helped:
        opening = "Local weighting helped"
    elif gain >= 0.0005:
        opening = "Local weighting did not clearly help"
    else:
        opening = "Local weighting did not help"
    return f"{opening}: {size} with the best fixed weights ({sureness})."


def say_verdict(model: Combiner) -> str:
    """Give that answer for a fitted model, and what to expect of new subjects."""
    board, rows = model.leaderboard(), len(np.unique(model.chain_.evidence_.positions))
    spread = model.chain_.held_out_.weights.std(axis=0).max()
    subjects = [
        f"For a {column!r} that the model has not seen, expect an RMSE of about {rmse:.4g}, "
        f"and not {board['rmse'].iloc[-1]:.4g}."
        for column, rmse in board.attrs["rmse_on_new_levels"].items()
    ]
    return " ".join([_say_board(board, f"{rows:,} held-out rows", spread), *subjects])


def say_evaluation(board: pd.DataFrame) -> list[str]:
    """Put what `Combiner.evaluate` found into sentences."""
    line, about = board.iloc[-1], board.attrs
    level, expected = 100 * about["confidence_level"], line["expected_error"]
    shifted = f"The values of {listed(about['shifted'], 12)} have" if about["shifted"] else None
    return [
        _say_board(board, f"{about['rows']:,} new rows", about["weight_spread"]),
        f"The {level:.4g}% intervals held {line['coverage']:.1%} of the targets.",
        f"The mean absolute error was {line['mae']:.4g}, where {expected:.4g} was expected.",
        f"{shifted or 'No column has'} shifted since training.",
    ]


def _say_board(board: pd.DataFrame, rows: str, weight_spread: float) -> str:
    if len(board) == 3:
        return "There is one member, so there was nothing to weigh it against."
    line = board.iloc[-1]
    sureness = f"on {rows}, {say_p(line['p_value'])}"
    return say_gain(
        line["gain"], bool(line["locality_helped"]), sureness, weight_spread, board.attrs["measure"]
    )
