"""From one score a split to paired differences and their uncertainty."""

import numpy as np
import pandas as pd
from scipy import stats

from combiner.engine.gains import SIGNIFICANCE
from combiner.typing import Array

GLOBAL, BEST, ORACLE = ("rule", "global"), ("rule", "best"), ("oracle", "oracle")
CONSTANT_WIDTH = ("interval", "constant width")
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
# The error of a rule's weighted sum, without its correction, in the measure of the gains.
UNCORRECTED = "uncorrected"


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


def summarise(results: pd.DataFrame, overlap: float, lead: str) -> pd.DataFrame:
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
    baselines = {"interval": CONSTANT_WIDTH, "addition": ("rule", lead)}
    over_global = gains([baselines.get(kind, GLOBAL) for kind in kinds], "gain")
    over_best = gains([BEST] * len(means), "gain_over_best").iloc[:, :3].loc[kinds != "interval"]
    errors = list(means).index("coverage")
    summary = means.iloc[:, :errors].join([over_global, over_best, means.iloc[:, errors:]])
    if ORACLE in losses:
        above = losses.sub(losses[ORACLE], axis=0).mean()
        summary["regret"] = above.reindex(means.index[kinds != "interval"])
    uncorrected = results.pivot(index="split", columns=keys, values=UNCORRECTED)
    alone = pd.DataFrame(
        [
            paired_gain(
                uncorrected[m].to_numpy(),
                losses.reindex(columns=[GLOBAL]).to_numpy()[:, 0],
                overlap,
            )
            for m in means.index
        ],
        index=means.index,
    ).loc[kinds == "rule"]
    summary["gain_of_weights"], summary["weights_p_value"] = alone[0], alone[3]
    summary["gain_of_correction"] = summary["gain"] - summary["gain_of_weights"]
    summary["splits"] = methods["score"].count()
    order = np.lexsort((methods["score"].mean(), pd.factorize(kinds)[0]))
    return summary.iloc[order]
