"""Scores as text, for the terminal and the report. A newcomer's words head the columns."""

from typing import Any

import pandas as pd

HEADINGS = {
    "loss": "Mean loss",
    "rmse": "RMSE",
    "gain": "Gain",
    "range": "95% interval",
    "gain_of_weights": "By weights",
    "gain_of_correction": "By correction",
    "gain_over_best": "Gain over best member",
    "regret": "Regret",
    "mae": "MAE",
    "mean_weight": "Mean weight",
    "rank": "Mean rank",
    "kind": "Kind",
    "coverage": "Coverage",
    "width": "Width",
    "interval_score": "Interval score",
    "error_correlation": "Error correlation",
    "seconds": "Seconds",
}
FORMATS = {
    "gain": "{:+z.1%}",
    "gain_of_weights": "{:+z.1%}",
    "gain_of_correction": "{:+z.1%}",
    "gain_over_best": "{:+z.1%}",
    "mean_weight": "{:.0%}",
    "coverage": "{:.1%}",
    "rank": "{:.1f}",
    "error_correlation": "{:z.2f}",
    "seconds": "{:.2f}",
}


def cell(value: Any, pattern: str | None = None) -> str:
    """Write a value with about four significant digits, and a gap as nothing."""
    if pd.isna(value):
        return ""
    if not isinstance(value, float):
        return str(value).removesuffix(" 00:00:00")
    return (pattern or ("{:,.0f}" if 1000 <= abs(value) < 1e12 else "{:z.4g}")).format(value)


def readable(scores: pd.DataFrame) -> pd.DataFrame:
    """Format the measured columns of a leaderboard or of a comparison's summary."""
    if "gain_low" in scores:
        bounds = zip(scores["gain_low"], scores["gain_high"], strict=True)
        ranges = [f"{low:+z.1%} to {high:+z.1%}" if low < high else "" for low, high in bounds]
        scores = scores.assign(range=ranges)
    columns = {
        heading: [cell(value, FORMATS.get(name)) for value in scores[name]]
        for name, heading in HEADINGS.items()
        if name in scores and scores[name].notna().any()
    }
    return pd.DataFrame(columns, index=scores.index).rename_axis("Method")
