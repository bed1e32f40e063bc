"""Plots of how good the predictions, the expected errors and the intervals were."""

import numpy as np
from matplotlib.axes import Axes

from combiner.report.drawing import COLOURS, GREY, axes, labels, legend_above, some_rows
from combiner.report.findings import BINS, Source, find

MAX_LINES = 16
WORST_GAIN_SHOWN = -0.5


def plot_leaderboard(source: Source, *, ax: Axes | None = None) -> Axes:
    """Draw each method's gain over global weights, with its confidence interval if it has one.

    Parameters
    ----------
    source : Combiner or Comparison
    ax : Axes, optional
        By default, new axes, whose figure is `ax.figure`.
    """
    findings = find(source)
    board = findings.board.assign(lead=np.arange(len(findings.board)) == findings.lead)
    is_member = board["kind"] == "member"
    board = board[~is_member | (is_member.cumsum() <= max(3, MAX_LINES - (~is_member).sum()))]
    board = board[np.isfinite(board["gain"])]
    ax, lines = axes(ax, 1.2 + 0.24 * len(board)), np.arange(len(board))
    # One hopeless member must not squeeze the differences that matter.
    left = min(WORST_GAIN_SHOWN, -2 * board["gain"].max()) if len(board) else WORST_GAIN_SHOWN
    colours = np.where(
        board["kind"] == "rule", np.where(board["lead"], COLOURS[0], COLOURS[4]), GREY
    )
    ax.barh(lines, board["gain"].clip(lower=left), height=0.7, color=colours)
    if "gain_low" in board:
        low, high = (board[side].clip(lower=left) for side in ("gain_low", "gain_high"))
        ax.hlines(lines, low, high, color="black", linewidth=1.2)
    for line in lines[board["gain"] < left]:
        ax.text(left, line, f" ◂ {board['gain'].iloc[line]:.0%}", va="center", fontsize="small")
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set_yticks(lines, labels(board.index))
    ax.set(ylim=(len(board) - 0.4, -0.6), xlabel="Error saved against constant weights")
    ax.xaxis.set_major_formatter(lambda gain, _: f"{round(100 * gain, 6) + 0:g}%")
    ax.locator_params(axis="x", nbins=5)
    return ax


def plot_errors(source: Source, *, ax: Axes | None = None) -> Axes:
    """Draw each unseen row's actual error against its expected error, and the means by tenths.

    The parameters are those of `plot_leaderboard`.
    """
    outcomes, ax = find(source).rows.outcomes, axes(ax)
    expected = outcomes["expected_error"]
    actual = (outcomes["actual"] - outcomes["prediction"]).abs()
    count = int(np.clip(len(outcomes) // 15, 2, BINS))
    tenths = (expected.rank(method="first") - 1) * count // len(expected)
    means = expected.groupby(tenths).mean(), actual.groupby(tenths).mean()
    rows = some_rows(outcomes)
    ax.scatter(expected.loc[rows], actual.loc[rows], 8, GREY, linewidths=0, label="one row")
    ax.plot(*means, "o-", color=COLOURS[0], label="group mean")
    ax.axline((0, 0), slope=1, color="black", linestyle="--", linewidth=1, label="ideal")
    ax.set_xlim(0, 1.1 * max(expected.quantile(0.99), means[0].max()) or 1)
    ax.set_ylim(0, 1.1 * max(actual.quantile(0.98), means[1].max()) or 1)
    ax.set(xlabel="Expected error", ylabel="Actual error")
    ax.locator_params(nbins=5)
    legend_above(ax)
    return ax


def plot_coverage(source: Source, *, ax: Axes | None = None) -> Axes:
    """Draw the share of unseen rows inside their intervals against the level that was asked for.

    The thirds with the least and the greatest expected error are drawn as well: a calibration
    can be right on average and wrong for both. The parameters are those of `plot_leaderboard`.
    """
    rows, ax = find(source).rows, axes(ax)
    order = rows.outcomes["expected_error"].to_numpy().argsort()
    third = -(-len(order) // 3)
    parts = {"all rows": order, "easiest third": order[:third], "hardest third": order[-third:]}
    levels = rows.covered.columns.to_numpy(dtype=float)
    for (name, part), colour, style in zip(
        parts.items(), COLOURS, ["o-", "^:", "s:"], strict=False
    ):
        ax.plot(levels, rows.covered.iloc[part].mean(), style, color=colour, label=name)
    ax.plot([0.45, 1], [0.45, 1], "k--", linewidth=1, label="ideal", zorder=1)
    ax.set(xlabel="Confidence level asked for", ylabel="Rows inside their interval")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter("{x:.0%}")
    legend_above(ax)
    return ax
