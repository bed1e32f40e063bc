"""Plots of how the weights and the coverage moved, for a model or a backtest with times."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from combiner.report.drawing import COLOURS, GREY, axes, labels, legend_above
from combiner.report.findings import Source, find
from combiner.simulation.unseen import UnseenRows

MAX_POINTS = 200
COVERAGE_ROWS = 200  # Fewer would show mostly chance.


def plot_weights_over_time(source: Source, *, ax: Axes | None = None) -> Axes:
    """Draw each member's mean weight as time passed, one band above another.

    Parameters
    ----------
    source : Combiner or Comparison
        Fitted or run with `time`.
    ax : Axes, optional
        By default, new axes, whose figure is `ax.figure`.
    """
    rows, ax = find(source).rows, axes(ax)
    means = _by_time(rows, rows.weights)
    leading = means.mean().nlargest(len(COLOURS)).index
    bands, names = [means[name] for name in leading], labels(leading)
    if len(leading) < means.shape[1]:
        bands, names = [*bands, means.drop(columns=leading).sum(axis=1)], [*names, "others"]
    ax.stackplot(means.index, bands, labels=names, colors=[*COLOURS, GREY])
    ax.set(ylabel="Weight", ylim=(0, 1))
    return _along_time(ax)


def plot_coverage_over_time(source: Source, *, ax: Axes | None = None) -> Axes:
    """Draw the rolling share of rows inside their 90% intervals.

    The parameters are those of `plot_weights_over_time`.
    """
    rows, ax = find(source).rows, axes(ax)
    held = _by_time(rows, rows.covered[[0.9]])[0.9]
    share = max(COVERAGE_ROWS / len(rows.covered), 0.1)
    window = int(np.clip(np.ceil(share * len(held)), 1, max(len(held) // 2, 1)))
    ax.plot(held.rolling(window).mean(), color=COLOURS[0], label="rolling coverage")
    ax.axhline(0.9, color="black", linestyle="--", linewidth=1, label="asked for")
    ax.set(ylabel="Rows inside their interval", ylim=(min(ax.get_ylim()[0], 0.7), 1))
    ax.yaxis.set_major_formatter("{x:.0%}")
    return _along_time(ax)


def _by_time(rows: UnseenRows, table: pd.DataFrame) -> pd.DataFrame:
    """Average over each time or, where there are many, over even stretches of them."""
    if "time" not in rows.outcomes:
        raise ValueError("These rows have no times. Fit or compare with time=.")
    moments, times = pd.factorize(rows.outcomes["time"], sort=True)
    stride = 1 + len(times) // MAX_POINTS
    return table.groupby(moments // stride).mean().set_axis(times[::stride])


def _along_time(ax: Axes) -> Axes:
    ax.margins(x=0)
    ax.tick_params(axis="x", labelrotation=30)
    ax.set_xlabel("Time")
    legend_above(ax)
    return ax
